"""Which node one session tries next, and when it gives up."""

import random
import time
from collections.abc import Callable
from dataclasses import dataclass, field

from ._address import Endpoint
from ._network import Network
from ._status import SilenceError, StallError
from .errors import LimitError, NodeError, ReticleError, UnavailableError

_FIRST_PAUSE = 0.02
_LONGEST_PAUSE = 1.0
# A busy node may hold a request for longer than the whole budget, and then fail. The budget starts
# again after that, but only so often, so that a request which is never answered still ends.
_MOST_EXTENSIONS = 3


class OnRetryError(Exception):
    """Carries a ReticleError out of `on_retry`, past the code that handles a node's errors."""

    def __init__(self, raised: ReticleError) -> None:
        super().__init__(raised)
        self.raised = raised


@dataclass
class _Search:
    """The failures since the last renewal."""

    untried: list[Endpoint] = field(default_factory=list)
    """In this pass. The next is at the end."""
    deadline: float | None = None
    pause: float = _FIRST_PAUSE
    stalled: bool = False
    extensions: int = 0
    cause: str = ""

    struck_off: set[str] = field(default_factory=set)
    refusal: LimitError | NodeError | None = None
    refuser: str = ""


class Router:
    """Goes through the pool in shuffled passes, with a pause that grows from one to the next."""

    def __init__(
        self,
        network: Network,
        now: Callable[[], float] = time.monotonic,
        sleep: Callable[[float], None] = time.sleep,
        uniform: Callable[[], float] | None = None,
    ) -> None:
        """`uniform` gives numbers from 0 up to, but not including, 1."""
        self.network = network
        self._now = now
        self._sleep = sleep
        # A generator of its own. With the global one, simulations that seed `random` alike would
        # all choose the same node.
        self._uniform = uniform or random.Random().random
        self._current = ""
        self._reached: float | None = None
        self._has_heartbeats = False
        self._demoted = ""
        self.renew()

    def renew(self) -> None:
        """Starts afresh, with a whole retry budget and no node struck off."""
        self._search = _Search()

    def next(self) -> Endpoint:
        """May pause. The methods below are about the node that it last gave.

        Once the budget is spent it raises the latest cause: as a LimitError if a node has refused
        with one, and otherwise as an UnavailableError.
        """
        search = self._search
        # Every node is tried once however long that takes. Later passes stop when the budget is
        # spent, and so does the first if the client is what is slow.
        if (
            (search.pause > _FIRST_PAUSE or search.stalled)
            and search.deadline is not None
            and self._now() >= search.deadline
        ):
            search.untried = []
        while not search.untried:
            self._wait()
            self._refill()
        endpoint = search.untried.pop()
        self._current, self._reached = endpoint.address, None
        return endpoint

    def reached(self, has_heartbeats: bool) -> None:
        """It has opened the session."""
        self._reached, self._has_heartbeats = self._now(), has_heartbeats

    def failed(self, cause: NodeError) -> None:
        """It goes last in the next pass, unless it only sent the session on."""
        search = self._search
        search.cause = f"{self._current}: {cause}"
        # A node that moved the session on keeps its place. If all the sessions that reach their
        # maximum age avoided the node that they left, the load would swing between nodes.
        self._demoted = "" if cause.orderly else self._current
        if search.deadline is not None:
            search.stalled |= isinstance(cause, StallError)
            if search.extensions < _MOST_EXTENSIONS and self._worked_long(cause):
                search.extensions += 1
                search.deadline, search.untried = None, []
        self._report(self._current, cause)

    def refused(self, cause: LimitError | NodeError) -> None:
        """It is too small, and is struck off."""
        search = self._search
        search.struck_off.add(self._current)
        search.untried = self._not_struck_off(search.untried)
        if isinstance(cause, LimitError) or not isinstance(search.refusal, LimitError):
            search.refusal, search.refuser = cause, self._current
        self._report(self._current, NodeError(str(cause)))

    def is_last_left(self) -> bool:
        """Whether every other address of the pool has been struck off."""
        try:
            endpoints = self._not_struck_off(self.network.endpoints())
        except ReticleError:
            return False
        return all(endpoint.address == self._current for endpoint in endpoints)

    def _not_struck_off(self, endpoints: list[Endpoint]) -> list[Endpoint]:
        return [e for e in endpoints if e.address not in self._search.struck_off]

    def _worked_long(self, cause: NodeError) -> bool:
        """Whether the node that has just failed had been at work for long before that."""
        silent, timeout = isinstance(cause, SilenceError), self.network.timeout
        if (
            self._reached is None
            or isinstance(cause, StallError)
            or (silent and not self._has_heartbeats)
        ):
            return False
        worked = self._now() - self._reached - (timeout if silent else 0)
        return worked >= min(timeout, self.network.retry_budget or timeout)

    def _wait(self) -> None:
        search = self._search
        if search.deadline is None:
            search.deadline = self._now() + self.network.retry_budget
            search.pause = _FIRST_PAUSE
        elif (left := search.deadline - self._now()) > 0:
            self._sleep(min(search.pause * (1 + self._uniform()) / 2, left))
            search.pause = min(2 * search.pause, _LONGEST_PAUSE)
        else:
            raise self._give_up()

    def _give_up(self) -> ReticleError:
        search = self._search
        spent = f"served the session within {self.network.retry_budget:g} s"
        if search.cause:
            spent += f"; the last failure: {search.cause}"
        if not search.refusal:
            return UnavailableError(f"no node {spent}")
        kind = LimitError if isinstance(search.refusal, LimitError) else UnavailableError
        return kind(f"{search.refuser}: {search.refusal}; and no other node {spent}")

    def _refill(self) -> None:
        search = self._search
        try:
            endpoints = self._not_struck_off(self.network.endpoints())
        except NodeError as cause:
            search.cause = str(cause)
            self._report(self.network.target, cause)
            return
        if not endpoints and isinstance(search.refusal, LimitError):
            raise search.refusal
        # Not random.shuffle, whose order the C++ library could not follow in the tests they share.
        for last in reversed(range(1, len(endpoints))):
            other = int(self._uniform() * (last + 1))
            endpoints[last], endpoints[other] = endpoints[other], endpoints[last]
        search.untried = sorted(endpoints, key=lambda endpoint: endpoint.address != self._demoted)

    def _report(self, address: str, cause: NodeError) -> None:
        self.network.watch.trouble(f"{address}: {cause}")
        try:
            if self.network.on_retry:
                self.network.on_retry(address, cause)
        except ReticleError as error:
            raise OnRetryError(error) from None
