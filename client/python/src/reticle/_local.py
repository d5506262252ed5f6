"""A `reticled` of this process's own, for a client with no target and no engine."""

import os
import shutil
import subprocess
import tempfile
import threading
import weakref
from collections import deque
from queue import SimpleQueue
from typing import IO

from ._address import MOST_SOCKET_PATH_BYTES, Endpoint, resolve, unix_address
from ._fork import notify_after_fork
from ._transport import BackendOptions
from .errors import LocalServerError

# A shell holds the server, and stops it when its standard input closes, which happens however this
# process ends. Linux's parent-death signal would follow the thread that started it instead.
# USR1 ends the server at once, where a drain would make gRPC print a warning here for each open
# connection. TERM is for a process that inherits USR1 as ignored.
_KEEPER = """
folder=$1
shift
"$@" &
trap '' USR1 TERM
exec 2>&-
read -r _
kill -USR1 0
kill -TERM 0
wait
rm -rf -- "$folder"
"""

_lifelines: weakref.WeakSet[IO[bytes]] = weakref.WeakSet()


def _close_lifelines() -> None:
    for lifeline in _lifelines:
        lifeline.close()


# A forked child must not keep its parent's servers alive.
os.register_at_fork(after_in_child=_close_lifelines)


class LocalServer:
    """Starts at the first use, and again if it has died. Thread-safe."""

    def __init__(self, backend: BackendOptions) -> None:
        self._backend = backend
        self._lock = threading.Lock()
        self._process: _Process | None = None
        notify_after_fork(self)

    def endpoints(self) -> list[Endpoint]:
        with self._lock:
            if self._process is None or not self._process.is_alive():
                self._process = _Process(self._backend)
            return resolve(self._process.address)

    def stop(self) -> None:
        with self._lock:
            if self._process:
                self._process.stop()

    def _after_fork(self) -> None:
        """A child starts its own server. Another thread may have held the lock."""
        self._lock = threading.Lock()


class _Process:
    """One run of the server, on a socket that only this user can reach. Dropping it stops it."""

    def __init__(self, backend: BackendOptions) -> None:
        program = shutil.which("reticled")
        if program is None:
            raise LocalServerError(
                "there is no target, and no reticled on PATH. Name a server with target= or "
                "RETICLE_TARGET; or, in Reticle's source, run `pip install .` for the package that "
                "holds the engine, or run `make` and add its build/bin to PATH"
            )
        program = os.path.abspath(program)
        folder = os.path.realpath(tempfile.mkdtemp(prefix="reticle-"))
        path = f"{folder}/socket"
        self.address = unix_address(path)
        # If the path is too long for a socket, or needs escapes, the server runs in its folder.
        is_plain = self.address == f"unix:{path}" and len(path) <= MOST_SOCKET_PATH_BYTES
        flags = ["--listen", self.address if is_plain else "unix:socket", "--metrics-listen", "off"]
        flags += ["--max-session-age", "0", "--drain-timeout", "0"]
        flags += ["--backend", backend.name, "--device", str(backend.device)]
        flags += ["--threads", str(backend.threads)]
        keeper = subprocess.Popen(
            ["/bin/sh", "-c", _KEEPER, "reticled-keeper", folder, program, *flags],
            cwd=None if is_plain else folder,
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.PIPE,
            # Away from the terminal's Ctrl-C, and in a process group that `kill 0` may end.
            start_new_session=True,
        )
        assert keeper.stdin
        _lifelines.add(keeper.stdin)
        self.stop = weakref.finalize(self, _stop, keeper, keeper.stdin)

        failure: SimpleQueue[str | None] = SimpleQueue()
        self._follower = threading.Thread(
            target=_follow, args=(keeper.stderr, failure), name="reticled-log", daemon=True
        )
        self._follower.start()
        if (last_words := failure.get()) is not None:
            self.stop()
            raise LocalServerError(f"{program} did not start: {last_words}")

    def is_alive(self) -> bool:
        return self.stop.alive and self._follower.is_alive()


def _stop(keeper: "subprocess.Popen[bytes]", lifeline: IO[bytes]) -> None:
    lifeline.close()
    keeper.wait()


def _follow(log: IO[bytes], failure: SimpleQueue[str | None]) -> None:
    """Reads the log to its end, so that the server never blocks on it."""
    tail: deque[bytes] = deque(maxlen=5)
    with log:
        for line in log:
            tail.append(line)
            if b" listening on " in line:
                failure.put(None)
    failure.put(b"".join(tail).decode(errors="replace").strip() or "it logged nothing")
