"""Tells the logger "reticle" while a session gets no answer, and when it gets one again."""

import logging
import math
import threading
import time
from collections.abc import Callable
from typing import TypeVar

_T = TypeVar("_T")

# It has no handler of its own, so Python prints its warnings where no logging has been set up.
_logger = logging.getLogger("reticle")

HEARTBEAT_SECONDS = 0.5
"""A busy node is asked to speak this often, so that a warning can tell it from a frozen one."""
SILENCE_SECONDS = 1.25
"""A node or a name server that is silent for this long is worth a warning."""

# Most moves take less than this, and need no mention.
_QUIET_SECONDS = 0.5
_FIRST_REMINDER_SECONDS = 10.0
_LAST_REMINDER_SECONDS = 600.0
_MOST_CAUSE_CHARACTERS = 300


class OutageLog:
    """One client's warnings. Its sessions share it, so that a thousand say no more than one."""

    def __init__(self, pool: str, now: Callable[[], float] = time.monotonic) -> None:
        self.now = now
        self._pool = pool
        # There is no lock, which a fork or Ctrl-C could leave held. A race costs one more line.
        self._next_warning = -math.inf

    def warn(self, seconds: float, cause: str) -> bool:
        """False if it is too soon after the last. The gaps grow with the outage."""
        if (now := self.now()) < self._next_warning:
            return False
        gap = min(max(seconds, _FIRST_REMINDER_SECONDS), _LAST_REMINDER_SECONDS)
        self._next_warning = now + gap
        # The cause may be a node's words. With %r they cannot start a line or drive a terminal.
        _logger.warning(
            "Reticle has waited %.1f s for %s, and is still trying: %r",
            seconds,
            self._pool,
            cause[:_MOST_CAUSE_CHARACTERS],
        )
        return True

    def end(self, seconds: float, address: str | None) -> None:
        """Of an outage that was warned of. `address` is the node that answered, if one did."""
        self._next_warning = self.now() + _QUIET_SECONDS
        if address is not None:
            # Also a warning, so that whoever saw the first sees this.
            _logger.warning("Reticle has an answer from %s after %.1f s", address, seconds)


class OutageWatch:
    """How long one session's present call has been without a working node."""

    def __init__(self, log: OutageLog) -> None:
        self._log = log
        self._since: float | None = None
        self._has_warned = False

    def trouble(self, cause: str, seconds: float = 0.0) -> None:
        """A node has failed, or has been silent for that many seconds."""
        now, since = self._log.now(), self._since
        if since is None:
            since = self._since = now - seconds
        if now - since >= _QUIET_SECONDS and self._log.warn(now - since, cause):
            self._has_warned = True

    def end(self, address: str | None) -> None:
        """The node at `address` has served the call; or, with None, the call has failed."""
        if (since := self._since) is None:
            return
        has_warned, self._since, self._has_warned = self._has_warned, None, False
        if has_warned:
            self._log.end(self._log.now() - since, address)

    def during_lookup(self, look_up: Callable[[], _T]) -> _T:
        """A lookup cannot be given a timeout, so another thread warns if it is slow."""
        cause = "the name is still being looked up"
        timer = threading.Timer(SILENCE_SECONDS, self.trouble, (cause, SILENCE_SECONDS))
        timer.daemon = True
        try:
            timer.start()
            return look_up()
        finally:
            timer.cancel()
