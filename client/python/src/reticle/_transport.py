"""What a Client and a Session ask of whoever does the computing."""

from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from ._arguments import Rects, Shape
from ._node import Limits, ServerInfo, SessionStatus
from ._samples import AttachedSet, Samples
from ._stacks import Block
from ._work import Work
from .errors import ReticleError

Outcome = NDArray[np.float64] | ReticleError
"""A frame's radiances, or why it has none."""


class BackendOptions(NamedTuple):
    """Where a client with no target computes."""

    name: str
    device: int
    threads: int


@dataclass(frozen=True)
class OpenRequest:
    shape: Shape
    dtype: np.dtype[Any]
    edge: str = "error"
    label: str = ""
    numerics_version: int = 0
    required_features: tuple[str, ...] = ()
    missing: str = "nan"


class Pending(Protocol):
    """A frame in flight, whose answer goes only to whoever holds this."""

    def is_ready(self) -> bool:
        """Whether its answer has come. It does not wait."""

    def result(self) -> NDArray[np.float64]: ...

    def abandon(self) -> None:
        """Its answer is not wanted. A finalizer may call this, on any thread and at any time."""


class Transport(Protocol):
    """One open session: over gRPC (`_remote`), or in this process (`_direct`).

    The arguments have been checked, and Session says what each call does. `changed` is None if the
    scene may have changed anywhere. Any call may be interrupted, and the next must still be right.
    """

    @property
    def sets(self) -> Collection[AttachedSet]: ...

    @property
    def uncollected(self) -> int: ...

    @property
    def status(self) -> SessionStatus: ...

    @property
    def limits(self) -> Limits:
        """Those in `status`, which takes longer to make."""

    def attach(self, attached: AttachedSet) -> None: ...

    def release(self, attached: AttachedSet) -> None: ...

    def process(
        self, scene: NDArray[Any], work: Work, changed: Rects | None
    ) -> NDArray[np.float64]: ...

    def process_stack(
        self, blocks: Iterator[Block], samples: Samples, finish: Callable[[Block], None]
    ) -> None:
        """Fills in the rows of each block, and then passes it to `finish`, in order."""

    def start(self, scene: NDArray[Any], work: Work, changed: Rects | None) -> Pending:
        """As `submit`, but `collect` and `uncollected` know nothing of the frame."""

    def submit(self, scene: NDArray[Any], work: Work, changed: Rects | None) -> None: ...

    def collect(self) -> NDArray[np.float64]: ...

    def close(self) -> None: ...


class Pool(Protocol):
    """Where a Client's sessions are served. Thread-safe."""

    def open(self, request: OpenRequest) -> Transport: ...

    def survey(self) -> dict[str, ServerInfo | ReticleError]: ...

    def close(self) -> None: ...
