"""One ProcessScene call, with a bound on every wait.

grpcio's own waits have no bound, and a KeyboardInterrupt within it can leave a channel that never
closes. So other threads do all the calling, and the caller's touches only SimpleQueues, which are
safe to interrupt. Those threads do not refer to the Stream, so that dropping it ends the call.
"""

import math
import threading
import time
import weakref
from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from queue import Empty, SimpleQueue

import grpc
from google.protobuf.message import DecodeError

from . import _wire
from ._credentials import Metadata
from ._grpc_threads import CallThread
from ._status import BreakError, SilenceError
from .errors import NodeError, ReticleError

# A response; why the call ended; or None, when gRPC can take another request.
_Event = bytes | ReticleError | None

_GOODBYE_SECONDS = 0.2
_SHORTEST_WAIT_SECONDS = 1e-6
_SECONDS_BETWEEN_REPORTS = 0.25


@dataclass
class _Heartbeat:
    """When the last one came. They are not queued, so none pile up while the caller is away."""

    time: float = -math.inf


class Stream:
    """A wait in which nothing happens for `timeout`, not even a heartbeat, ends the stream."""

    def __init__(
        self,
        connect: Callable[[], grpc.Channel],
        metadata: Metadata,
        on_silence: Callable[[float, float], None],
    ) -> None:
        """A wait tells `on_silence`, a few times a second, its silence and its timeout."""
        self._on_silence = on_silence
        self._outbox: SimpleQueue[bytes | None] = SimpleQueue()
        self._events: SimpleQueue[_Event] = SimpleQueue()
        self._inbox: deque[bytes] = deque()
        self._heartbeat = _Heartbeat()
        self._writable = False
        self._end: ReticleError | None = None

        stop: SimpleQueue[None] = SimpleQueue()
        holder = CallThread(
            _hold_call, connect, metadata, self._outbox, self._events, self._heartbeat, stop
        )
        self._cancel = weakref.finalize(self, _stop, holder, stop)
        holder.start()

    @property
    def has_response(self) -> bool:
        """Whether `receive` would not wait."""
        self._catch_up()
        return bool(self._inbox or self._end)

    def send(self, request: bytes, timeout: float) -> bool:
        """Waits for the previous request to leave. If False, `receive` will say why."""
        self._catch_up()
        self._await(lambda: self._writable, timeout)
        if self._end:
            return False
        self._writable = False
        self._outbox.put(request)
        return True

    def receive(self, timeout: float) -> _wire.Message:
        """The next response. After the last, it raises the reason for the end."""
        self._await(lambda: bool(self._inbox), timeout)
        if self._end and not self._inbox:
            raise self._end
        try:
            return _wire.Response.FromString(self._inbox.popleft())
        except DecodeError:
            raise NodeError("the node's reply cannot be parsed") from None

    def close(self) -> None:
        """Says goodbye, so that the node's log tells a client that finished from one that died."""
        self._outbox.put(None)
        deadline = time.monotonic() + _GOODBYE_SECONDS
        while not self._end and (left := deadline - time.monotonic()) > 0:
            self._step(left)
        self.cancel()

    def cancel(self) -> None:
        self._cancel()

    def _catch_up(self) -> None:
        # Not by a timeout of zero, with which Python 3.10's SimpleQueue can wait for ever.
        while not self._events.empty():
            self._step(_SECONDS_BETWEEN_REPORTS)

    def _await(self, done: Callable[[], bool], timeout: float) -> None:
        silence = 0.0
        while not self._end and not done():
            wait = min(timeout - silence, _SECONDS_BETWEEN_REPORTS)
            if self._step(wait):
                silence = 0.0
                continue
            # The waits are added up, so that a stop of this process does not count as silence.
            silence = min(silence + wait, time.monotonic() - self._heartbeat.time)
            self._on_silence(silence, timeout)
            if timeout - silence < _SHORTEST_WAIT_SECONDS:
                self._end = SilenceError(f"silent for {timeout:.3g} s")
                self.cancel()

    def _step(self, timeout: float) -> bool:
        """Handles one event. False if none came in time."""
        try:
            event = self._events.get(timeout=timeout)
        except Empty:
            return False
        if event is None:
            self._writable = True
        elif isinstance(event, bytes):
            self._inbox.append(event)
        else:
            self._end = self._end or event
        return True


def _stop(holder: CallThread, stop: SimpleQueue[None]) -> None:
    holder.is_ending = True
    stop.put(None)


def _hold_call(
    connect: Callable[[], grpc.Channel],
    metadata: Metadata,
    outbox: SimpleQueue[bytes | None],
    events: SimpleQueue[_Event],
    heartbeat: _Heartbeat,
    stop: SimpleQueue[None],
) -> None:
    try:
        channel = connect()
    except ReticleError as error:
        events.put(error)
        return
    writers: list[threading.Thread] = []
    # Closing waits for a write that may be stuck in a full socket until keepalive ends it.
    with channel:
        method: grpc.StreamStreamMultiCallable[bytes, bytes]
        method = channel.stream_stream(_wire.PROCESS_SCENE)
        call = method(_write(outbox, events, writers), metadata=metadata)
        reader = threading.Thread(
            target=_read, args=(call, events, heartbeat), name="reticle-stream", daemon=True
        )
        reader.start()
        stop.get()
        call.cancel()
        outbox.put(None)
    for thread in reader, *writers:
        thread.join()


def _write(
    outbox: SimpleQueue[bytes | None], events: SimpleQueue[_Event], writers: list[threading.Thread]
) -> Iterator[bytes]:
    """It runs on a thread of grpcio's, which it adds to `writers`."""
    writers.append(threading.current_thread())
    events.put(None)
    for request in iter(outbox.get, None):
        yield request
        events.put(None)


def _read(call: Iterator[bytes], events: SimpleQueue[_Event], heartbeat: _Heartbeat) -> None:
    try:
        for response in call:
            if _wire.is_heartbeat(response):
                heartbeat.time = time.monotonic()
            else:
                events.put(response)
        events.put(BreakError("the stream ended"))
    except grpc.RpcError as error:
        events.put(_wire.from_rpc_error(error))
        # The error is the call itself. In a cycle with its traceback, it would be destroyed on
        # whichever thread next collects garbage, and would swallow a Ctrl-C that landed there.
        error.__traceback__ = None
