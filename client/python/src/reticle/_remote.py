"""A session on a pool of servers: it sends what has changed, through the failover."""

import functools
import itertools
from collections import deque
from collections.abc import Callable, Iterator
from typing import Any, Concatenate, NamedTuple, ParamSpec, TypeVar

import numpy as np
from numpy.typing import NDArray

from ._arguments import Rects, Shape, check_limit
from ._failover import Connect, Failover
from ._journal import Frame, Journal
from ._limit_checks import check_sample_count
from ._node import Limits, SessionStatus, Timings
from ._remote_stack import RemoteStack
from ._router import OnRetryError, Router
from ._samples import AttachedSet, Samples
from ._scene_copy import SceneCopy, Windows
from ._stacks import Block
from ._transport import OpenRequest
from ._wire import ENVELOPE_BYTES, work_bytes
from ._work import Band, Work
from .errors import ReticleError

_P = ParamSpec("_P")
_T = TypeVar("_T")


def _interruptible(
    method: Callable[Concatenate["RemoteTransport", _P], _T],
) -> Callable[Concatenate["RemoteTransport", _P], _T]:
    """Lets a method be cut short anywhere, as by Ctrl-C.

    The next call does the recovery, so that a second Ctrl-C cannot leave that half done either.
    """

    @functools.wraps(method)
    def guarded(self: "RemoteTransport", /, *args: _P.args, **kwargs: _P.kwargs) -> _T:
        if self._interrupted:
            self._recover()
        self._interrupted = True
        try:
            result = method(self, *args, **kwargs)
        except ReticleError:
            self._interrupted = False
            raise
        except OnRetryError as error:
            self._failover.disconnect()
            raise error.raised from error.raised.__cause__
        except BaseException:
            # This stops the node from working on a frame that nobody wants.
            self._failover.disconnect()
            raise
        self._interrupted = False
        return result

    return guarded


class RemoteTransport:
    """A Transport over gRPC."""

    def __init__(self, connect: Connect, router: Router, request: OpenRequest) -> None:
        self._shape = request.shape
        self._journal = Journal(request.shape, request.dtype)
        try:
            self._failover = Failover(connect, router, request, self._journal)
        except OnRetryError as error:
            raise error.raised from error.raised.__cause__
        self._scene = SceneCopy(np.zeros(request.shape, request.dtype))
        self._submitted: deque[Frame] = deque()
        self._started: deque[Frame] = deque()  # By `start`. It has all that are unanswered.
        self._frame_ids = itertools.count(1)
        self._timings = Timings()
        self._interrupted = False
        self.sets = self._failover.sets

    @property
    def uncollected(self) -> int:
        return len(self._submitted)

    @property
    def status(self) -> SessionStatus:
        return self._failover.status(self._timings)

    @property
    def limits(self) -> Limits:
        return self._failover.limits

    @_interruptible
    def attach(self, attached: AttachedSet) -> None:
        self._failover.attach(attached)

    @_interruptible
    def release(self, attached: AttachedSet) -> None:
        self._failover.release(attached)

    @_interruptible
    def process(
        self, scene: NDArray[Any], work: Work, changed: Rects | None
    ) -> NDArray[np.float64]:
        frame = self._send(scene, work, changed)
        self._failover.await_all()
        return self._deliver(frame)

    @_interruptible
    def process_stack(
        self, blocks: Iterator[Block], samples: Samples, finish: Callable[[Block], None]
    ) -> None:
        work = Work(samples)

        def send(pixels: NDArray[Any], frame_id: int | None) -> Frame:
            if pixels.ndim == 2:
                frame = self._send(pixels, work, None, frame_id)
                # The caller's next rectangles will be relative to a scene that the node has lost.
                self._scene.mark_all_stale()
                return frame
            frame = Frame(frame_id or next(self._frame_ids), [], work, pixels)
            self._failover.send(frame)
            return frame

        _check_work(work, self.limits)
        self._failover.await_all()
        try:
            RemoteStack(self._failover, samples, send, self._deliver).run(blocks, finish)
        except ReticleError:
            self._failover.withdraw_all()  # The parts in flight refer to the caller's memory.
            raise

    @_interruptible
    def start(self, scene: NDArray[Any], work: Work, changed: Rects | None) -> "_InFlight":
        while self._started and self._started[0].outcome is not None:
            self._started.popleft()
        frame = self._send(scene, work, changed)
        self._started.append(frame)
        return _InFlight(self, frame)

    @_interruptible
    def has_answered(self, frame: Frame) -> bool:
        """Takes in the answers that have come, up to this frame's."""
        while frame.outcome is None and self._failover.has_response:
            self._failover.await_oldest()
        return frame.outcome is not None

    @_interruptible
    def finish(self, frame: Frame) -> NDArray[np.float64]:
        while frame.outcome is None:
            self._failover.await_oldest()
        return self._deliver(frame)

    @_interruptible
    def submit(self, scene: NDArray[Any], work: Work, changed: Rects | None) -> None:
        self._submitted.append(self._send(scene, work, changed))

    @_interruptible
    def collect(self) -> NDArray[np.float64]:
        while self._submitted[0].outcome is None:
            self._failover.await_oldest()
        return self._deliver(self._submitted.popleft())

    def close(self) -> None:
        self._submitted.clear()
        self._started.clear()
        self._failover.close()

    def _send(
        self,
        scene: NDArray[Any],
        work: Work,
        changed: Rects | None,
        frame_id: int | None = None,
    ) -> Frame:
        _check_work(work, self.limits)
        if changed is None:
            self._scene.mark_all_stale()
        for rect in changed or ():
            self._scene.mark_stale(*rect)
        self._failover.make_room()
        windows = _windows(work.wanted, self._shape)
        patches = self._scene.update(scene, windows, self.limits.rects_per_frame)
        frame = Frame(frame_id or next(self._frame_ids), patches, work)
        self._failover.send(frame)
        return frame

    def _deliver(self, frame: Frame) -> NDArray[np.float64]:
        assert frame.outcome is not None
        self._timings = frame.timings
        if isinstance(frame.outcome, ReticleError):
            raise frame.outcome
        return frame.outcome

    def _recover(self) -> None:
        """Makes the link and the scene's copy anew, and withdraws the last frames if unwanted."""
        frames = sorted([*self._submitted, *self._started], key=lambda frame: frame.id)
        while frames and frames[-1].is_abandoned:
            frames.pop()
            self._started.pop()
        scene = self._journal.keep_only(frames)
        self._failover.disconnect()
        self._scene = SceneCopy(scene)


class _InFlight(NamedTuple):
    """A Pending on a node."""

    transport: RemoteTransport
    frame: Frame

    def is_ready(self) -> bool:
        return self.transport.has_answered(self.frame)

    def result(self) -> NDArray[np.float64]:
        return self.transport.finish(self.frame)

    def abandon(self) -> None:
        self.frame.is_abandoned = True


def _check_work(work: Work, limits: Limits) -> None:
    if isinstance(work.wanted, Samples):
        check_sample_count(work.wanted.count, limits.samples_per_frame)
    what = f"bytes of samples {'and layers ' if work.layers else ''}in a message"
    size = work_bytes(work) + ENVELOPE_BYTES
    check_limit(what, size, limits.message_bytes, "--max-message-bytes")


def _windows(wanted: Samples | Band, scene: Shape) -> Windows:
    if isinstance(wanted, Band):
        top, left = np.array([[wanted.first], [0]], np.int64)
        return Windows(top, left, (wanted.height, wanted.width))
    whole = wanted if wanted.has_whole_offsets else wanted.neighbours
    return Windows.at_offsets(scene, wanted.set.source.shape, whole.dx, whole.dy)
