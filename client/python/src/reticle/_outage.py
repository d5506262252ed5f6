"""Tells the logger "reticle" while a session gets no answer, and when it gets one again."""

import logging
import math
import time
from collections.abc import Callable

from ._status import Status, retry_cause
from .errors import NodeError

# The logger has no handler, so Python prints its warnings in a program that sets up no logging.
_logger = logging.getLogger("reticle")

# Most moves to another node take less than this, and need no warning.
_QUIET_SECONDS = 0.5
_FIRST_REMINDER_SECONDS = 10.0
_LAST_REMINDER_SECONDS = 600.0
_MOST_CAUSE_CHARACTERS = 300


class OutageLog:
    """Limits the rate of a client's warnings, so a thousand sessions say no more than one."""

    def __init__(self, pool: str, now: Callable[[], float] = time.monotonic) -> None:
        self.now = now
        self._pool = pool
        self.has_local = any(member.strip().lower() == "local:" for member in pool.split(","))
        # There is no lock, which a fork or Ctrl-C could leave held. A race costs one more line.
        self._next_warning = -math.inf
        self._refusals: set[str] = set()

    def refused(self, address: str, cause: str) -> None:
        """Says once for each node that it has failed, since the client goes on without it."""
        if address not in self._refusals:
            self._refusals.add(address)
            _logger.warning(
                "Reticle is going on without %s: %r", address, cause[:_MOST_CAUSE_CHARACTERS]
            )

    def warn(self, seconds: float, cause: str) -> bool:
        """Returns False if it is too soon after the last warning. The gaps grow with the outage."""
        if (now := self.now()) < self._next_warning:
            return False
        gap = min(max(seconds, _FIRST_REMINDER_SECONDS), _LAST_REMINDER_SECONDS)
        self._next_warning = now + gap
        # The cause may come from a node. With %r it cannot forge a line or drive a terminal.
        _logger.warning(
            "Reticle has waited %.1f s for %s, and is still trying: %r",
            seconds,
            self._pool,
            cause[:_MOST_CAUSE_CHARACTERS],
        )
        return True

    def end(self, seconds: float, address: str | None) -> None:
        """Ends an outage that was warned of. `address` is the node that answered, if one did."""
        self._next_warning = self.now() + _QUIET_SECONDS
        if address is not None:
            # This is a warning too, so that whoever saw the outage begin sees it end.
            _logger.warning("Reticle has an answer from %s after %.1f s", address, seconds)


class OutageWatch:
    """Times how long a session's call has had no working node. `_native` calls its methods."""

    def __init__(
        self, log: OutageLog, on_retry: Callable[[str, NodeError], object] | None = None
    ) -> None:
        self._log = log
        self._on_retry = on_retry
        self._since: float | None = None
        self._has_warned = False

    def failed(self, address: str, status: Status) -> None:
        """A node has failed, and the library is about to try again."""
        self._note_outage(f"{address}: {status[1]}", 0)
        if self._log.has_local and status[0] != "ABORTED":
            self._log.refused(address, status[1])
        if self._on_retry:
            self._on_retry(address, retry_cause(status))

    def silent(self, awaited: str, seconds: float) -> None:
        self._note_outage(f"{awaited}: silent for {seconds:.1f} s", seconds)

    def _note_outage(self, cause: str, seconds: float) -> None:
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
