"""Sessions on the engine in this process, with no gRPC and no deadline."""

import os
from collections import deque
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple, get_args

import numpy as np
from numpy.typing import NDArray

from . import _engine
from ._arguments import Rects
from ._fork import USE_SPAWN, is_forked_child
from ._node import Limits, MemoryUse, Node, ServerInfo, SessionInfo, SessionStatus, Timings
from ._recipe import Interpolation, Recipe
from ._samples import AttachedSet, Samples
from ._stacks import Block
from ._transport import BackendOptions, OpenRequest, Outcome
from ._work import Band, Work
from .errors import InvalidArgumentError, LocalServerError, ReticleError

ADDRESS = "this process"
_NO_TIMINGS = Timings()


class DirectPool:
    """The engine starts at its first use. A forked child starts another."""

    def __init__(self, backend: BackendOptions) -> None:
        self._backend = backend
        self._engines: dict[int, _engine.Engine] = {}  # By process.

    def open(self, request: OpenRequest) -> "DirectTransport":
        return DirectTransport(self._started(), request)

    def survey(self) -> dict[str, ServerInfo | ReticleError]:
        fields = _engine.describe(self._started())
        fields["node"] = _node(fields["node"])
        fields["sessions"] = tuple(SessionInfo(**session) for session in fields["sessions"])
        for memory in "device_memory", "host_memory":
            fields[memory] = MemoryUse(*fields[memory])
        return {ADDRESS: ServerInfo(**fields)}

    def close(self) -> None:
        self._engines.clear()

    def _started(self) -> "_engine.Engine":
        if (engine := self._engines.get(os.getpid())) is not None:
            return engine
        try:
            engine = _engine.start(*self._backend)
        except ReticleError as error:
            message = f"the engine did not start: {error}"
            if self._backend.name == "cuda" and is_forked_child():
                message += f"; CUDA does not survive a fork, so if the parent used it, {USE_SPAWN}"
            raise LocalServerError(message) from None
        # If two threads got here, both take the first's. A lock could be held across a fork.
        return self._engines.setdefault(os.getpid(), engine)


class DirectTransport:
    """A Transport whose every call does its work at once, on the calling thread."""

    def __init__(self, engine: "_engine.Engine", request: OpenRequest) -> None:
        self._session, self._numerics_version, node = _engine.open(
            engine,
            request.shape,
            request.dtype.name,
            request.edge == "zero",
            request.missing == "skip",
            request.label,
            request.numerics_version,
            request.required_features,
        )
        self._node = _node(node)
        self.limits = self._node.limits
        self._submitted: deque[tuple[Outcome, float]] = deque()  # With the seconds that each took.
        self._seconds: float | None = None  # Of the radiances last returned.
        self._frame_bytes = 0
        self._upload_bytes = 0
        self.sets: set[AttachedSet] = set()

    @property
    def uncollected(self) -> int:
        return len(self._submitted)

    @property
    def status(self) -> SessionStatus:
        return SessionStatus(
            ADDRESS,
            self._node,
            self._numerics_version,
            0,
            self._frame_bytes,
            self._upload_bytes,
            _NO_TIMINGS if self._seconds is None else Timings(0.0, self._seconds, 1),
        )

    def attach(self, attached: AttachedSet) -> None:
        source, recipe = attached.source, None
        if isinstance(source, Recipe):
            recipe = source.shape, source.count, get_args(Interpolation).index(source.interpolation)
            source = source.template
        digest = None if source._is_private else source._encoded_digest
        name = source.shape, source.count, digest, source._table.values if source._table else None
        lent = source._encoded if source._is_private and not source._table else None
        try:
            if _engine.attach(self._session, attached.id, *name, lent, recipe):
                for block in source._encoded_blocks():
                    _engine.upload(self._session, block)
                    self._upload_bytes += block.nbytes
            self.sets.add(attached)
        except BaseException:
            self.release(attached)
            raise

    def release(self, attached: AttachedSet) -> None:
        self.sets.discard(attached)
        _engine.release(self._session, attached.id)

    def process(
        self, scene: NDArray[Any], work: Work, changed: Rects | None
    ) -> NDArray[np.float64]:
        radiances, self._seconds = self._compute(scene, work, changed)
        return radiances

    def process_stack(
        self, blocks: Iterator[Block], samples: Samples, finish: Callable[[Block], None]
    ) -> None:
        for block in blocks:
            self._seconds, self._frame_bytes = _engine.process_stack(
                self._session, block.pixels, len(block.pixels), samples._list, block.rows
            )
            finish(block)

    def start(self, scene: NDArray[Any], work: Work, changed: Rects | None) -> "_Computed":
        return _Computed(self.process(scene, work, changed))

    def submit(self, scene: NDArray[Any], work: Work, changed: Rects | None) -> None:
        try:
            self._submitted.append(self._compute(scene, work, changed))
        except InvalidArgumentError as error:
            # A server finds a bad sample after `submit` has returned, so `collect` reports it.
            self._submitted.append((error.with_traceback(None), 0.0))

    def collect(self) -> NDArray[np.float64]:
        outcome, self._seconds = self._submitted.popleft()
        if isinstance(outcome, ReticleError):
            raise outcome
        return outcome

    def close(self) -> None:
        self._submitted.clear()
        _engine.close(self._session)

    def _compute(
        self, scene: NDArray[Any], work: Work, changed: Rects | None
    ) -> tuple[NDArray[np.float64], float]:
        wanted, layers = work
        radiances = np.empty(wanted.count)
        seconds, self._frame_bytes = _engine.process(
            self._session,
            np.ascontiguousarray(scene),
            None if changed is None else np.array(changed, np.int32),
            None if isinstance(wanted, Band) else wanted._list,
            layers.columns if layers else None,
            (wanted.first, wanted.height) if isinstance(wanted, Band) else None,
            radiances,
        )
        return radiances, seconds


class _Computed(NamedTuple):
    """A Pending whose work is done."""

    radiances: NDArray[np.float64]

    def is_ready(self) -> bool:
        return True

    def result(self) -> NDArray[np.float64]:
        return self.radiances

    def abandon(self) -> None:
        pass


def _node(fields: dict[str, Any]) -> Node:
    return Node(**{**fields, "limits": Limits(*fields["limits"])})
