"""Where a Client's sessions are served: by a pool of nodes, or by the engine in this process."""

import os

from . import _native
from ._fork import USE_SPAWN, is_forked_child
from ._outage import OutageLog, OutageWatch
from ._settings import Settings
from .errors import LocalServerError, ReticleError


class Pool:
    """Making one starts and connects nothing. Threads, and forked children, may share it."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._outages = OutageLog(settings.target or "")
        # It is made now, since it reads the environment.
        self._remote = _connect(settings) if settings.target else None
        self._engines: dict[int, _native.Client] = {}  # By process.

    @property
    def is_in_place(self) -> bool:
        return self._remote is None

    def client(self) -> "_native.Client":
        """The engine starts at its first use. A forked child starts another."""
        if (client := self._remote or self._engines.get(os.getpid())) is not None:
            return client
        settings = self._settings
        try:
            engine = _native.start_engine(settings.backend, settings.device, settings.threads)
        except ReticleError as error:
            message = f"the engine did not start: {error}"
            if settings.backend == "cuda" and is_forked_child():
                message += f"; CUDA does not survive a fork, so if the parent used it, {USE_SPAWN}"
            raise LocalServerError(message) from None
        # If two threads got here, both take the first's. A lock could be held across a fork.
        return self._engines.setdefault(os.getpid(), engine)

    def new_watch(self) -> OutageWatch:
        return OutageWatch(self._outages, self._settings.on_retry)

    def close(self) -> None:
        self._engines.clear()


def _connect(settings: Settings) -> "_native.Client":
    texts = settings.target, settings.token, settings.token_file, *settings.tls_files()
    return _native.connect(
        tuple(os.fsencode(text or "") for text in texts),
        settings.insecure,
        settings.timeout,
        settings.retry_budget,
        settings.keepalive,
    )
