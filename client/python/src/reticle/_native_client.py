"""Holds the C++ Client behind a Python one: of a pool of nodes, or of an engine in place."""

import os

from . import _native
from ._outage import OutageLog, OutageWatch
from ._settings import Settings
from .errors import LocalServerError, ReticleError, StateError

USE_SPAWN = 'start processes with multiprocessing.get_context("spawn")'
_IMPORTING_PROCESS = os.getpid()


class NativeClient:
    """Making one starts and connects nothing. Threads, and forked children, may share it."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._outages = OutageLog(settings.target or "")
        # A remote client reads the environment as it is made, so that is not put off.
        self._remote = _connect(settings) if settings.target else None
        self._engines: dict[int, _native.Client] = {}  # The key is a process id.

    @property
    def is_in_place(self) -> bool:
        return not self._settings.target

    @property
    def has_engine(self) -> bool:
        """Whether this process computes, alone or as a member of the pool."""
        return self.is_in_place or self._outages.has_local

    def get(self) -> "_native.Client":
        """Returns the C++ Client. An engine starts at its first use in each process."""
        if (client := self._remote or self._engines.get(os.getpid())) is not None:
            return client
        settings = self._settings
        if settings.target:
            raise StateError("the client is closed")
        try:
            engine = _native.start_engine(settings.backend, settings.device, settings.threads)
        except ReticleError as error:
            message = f"the engine did not start: {error}"
            if settings.backend == "cuda" and os.getpid() != _IMPORTING_PROCESS:
                message += f"; CUDA does not survive a fork, so if the parent used it, {USE_SPAWN}"
            raise LocalServerError(message) from None
        # Racing threads all take the first engine. There is no lock, which a fork could leave held.
        return self._engines.setdefault(os.getpid(), engine)

    def new_watch(self) -> OutageWatch:
        return OutageWatch(self._outages, self._settings.on_retry)

    def close(self) -> None:
        self._remote = None
        self._engines.clear()


def _connect(settings: Settings) -> "_native.Client":
    texts = settings.target, settings.token, settings.token_file, *settings.tls_files()
    times = settings.timeout, settings.retry_budget, settings.keepalive
    encoded = tuple(os.fsencode(text or "") for text in texts)
    engine = settings.backend, settings.device, settings.threads
    return _native.connect(encoded, settings.insecure, *times, *engine)
