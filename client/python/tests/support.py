"""Real servers, and an independent reference."""

import contextlib
import os
import signal
import subprocess
import sys
import threading
import time
import tracemalloc
from pathlib import Path
from traceback import walk_stack

import numpy as np

ROOT = Path(__file__).resolve().parents[3]
PACKAGE = ROOT / "client/python"
BIN = Path(os.getenv("RETICLE_BIN_DIR", ROOT / "build/bin"))
SHARED = Path(os.getenv("RETICLE_SHARED_DIR", ROOT.parent / "shared"))
WHEEL = next(ROOT.glob("build/dist/*.whl"), Path())
"""The one that is being tested. See scripts/test-python."""


def wait_until(condition, seconds=20):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.01)
    return result


@contextlib.contextmanager
def peak_memory(most_bytes):
    """Fails if Python and NumPy ever hold more than this much of what they allocate meanwhile."""
    tracemalloc.start()
    try:
        yield
        assert tracemalloc.get_traced_memory()[1] < most_bytes
    finally:
        tracemalloc.stop()


@contextlib.contextmanager
def ctrl_c_while_in(function, after=0):
    """Repeats SIGINT until one lands there: one that comes just before a wait does not end it.

    Nor does one that lands in a finalizer, where Python discards any exception. The first
    comes `after` that many seconds.
    """
    landed, done, main = threading.Event(), threading.Event(), threading.get_ident()

    def handle(number, frame):
        if not landed.is_set() and any(f.f_code.co_name == function for f, _ in walk_stack(frame)):
            landed.set()
            raise KeyboardInterrupt

    def press():
        done.wait(after)
        while not done.wait(0.1):
            if not landed.is_set():
                signal.pthread_kill(main, signal.SIGINT)

    def discard(unraisable):
        if unraisable.exc_type is KeyboardInterrupt:
            landed.clear()
        else:
            previous_hook(unraisable)

    previous = signal.signal(signal.SIGINT, handle)
    previous_hook, sys.unraisablehook = sys.unraisablehook, discard
    presser = threading.Thread(target=press)
    presser.start()
    try:
        yield
    finally:
        done.set()
        presser.join()
        sys.unraisablehook = previous_hook
        signal.signal(signal.SIGINT, previous)


class Server:
    """A reticled on loopback, which keeps its address when it is started again."""

    BACKEND = "cpu"
    FLAGS = ("--metrics-listen", "off")
    THREADS = 1

    def __init__(self, log, *flags, address="127.0.0.1:0", threads=None):
        self._log = log
        self._flags = ["--backend", self.BACKEND, *self.FLAGS, *flags]
        if threads := threads or self.THREADS:
            self._flags += ["--threads", threads]
        self.address = address
        self.start()

    def start(self):
        with self._log.open("w") as log:
            command = [BIN / "reticled", "--listen", self.address, *map(str, self._flags)]
            self.process = subprocess.Popen(command, stderr=log)

        def address():
            assert self.process.poll() is None, self.log()
            line, newline, _ = self.log().partition("listening on ")[2].partition("\n")
            return newline and line

        self.address = wait_until(address)

    def log(self):
        return self._log.read_text()

    def freeze(self):
        self.process.send_signal(signal.SIGSTOP)
        os.waitpid(self.process.pid, os.WUNTRACED)

    def thaw(self):
        self.process.send_signal(signal.SIGCONT)

    def drain(self):
        self.process.terminate()
        assert self.process.wait(20) == 0

    def kill(self):
        self.process.kill()
        self.process.wait()


def target_of(servers):
    return ",".join(server.address for server in servers)


def serving(session, servers):
    return next(server for server in servers if server.address == session.status.address)


def naming(flag, session):
    """A pattern for a limit's message, which names the flag only if a server could take it."""
    return flag if flag and session.status.address != "this process" else r"^(?!.*(reticled|--))"


def whole_numbers(rng, shape, dtype=np.float32):
    """Small enough that every order of summation gives the same sum."""
    return rng.integers(0, 100, shape).astype(dtype)


def reference(scene, masks, indices, dx=0, dy=0):
    """Radiances by the definition, with darkness outside the scene."""
    (height, width), (h, w) = scene.shape, masks.shape[1:]
    radiances = []
    for index, x, y in zip(*np.broadcast_arrays(indices, dx, dy), strict=True):
        rows = np.arange(h)[:, None] + (height - h) // 2 - y
        columns = np.arange(w) + (width - w) // 2 + x
        inside = (rows >= 0) & (rows < height) & (columns >= 0) & (columns < width)
        window = np.where(inside, scene[rows % height, columns % width], 0)
        radiances.append(np.sum(window.astype(np.float64) * masks[index]))
    return np.array(radiances)


def assert_same_bits(actual, expected):
    actual, expected = np.asarray(actual), np.asarray(expected, np.float64)
    assert actual.dtype == np.float64
    assert actual.shape == expected.shape
    np.testing.assert_array_equal(actual.view(np.uint64), expected.view(np.uint64))
