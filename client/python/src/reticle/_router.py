"""Which node one session tries next, and when it gives up."""

import random
import time
from collections.abc import Callable

from ._address import Endpoint
from ._network import Network
from .errors import NodeError, UnavailableError

_FIRST_PAUSE = 0.02
_LONGEST_PAUSE = 1.0


class Router:
    """Goes through the pool in shuffled passes, with a pause that grows from one to the next."""

    def __init__(
        self,
        network: Network,
        now: Callable[[], float] = time.monotonic,
        sleep: Callable[[float], None] = time.sleep,
        seed: int | None = None,
    ) -> None:
        self._network = network
        self._now = now
        self._sleep = sleep
        # A generator of its own. With the global one, simulations that seed `random` alike would
        # all choose the same node.
        self._random = random.Random(seed)
        self._current = ""
        self._demoted = ""
        self._cause = ""
        self.renew()

    def renew(self) -> None:
        """Starts afresh, with a whole retry budget."""
        self._pass: list[Endpoint] = []  # The next is at the end.
        self._deadline: float | None = None
        self._pause = _FIRST_PAUSE

    def next(self) -> Endpoint:
        """May pause. Raises UnavailableError, with the latest cause, once the budget is spent."""
        # Every node is tried once however long that takes. Later passes stop when the budget is
        # spent.
        if (
            self._deadline is not None
            and self._pause > _FIRST_PAUSE
            and self._now() >= self._deadline
        ):
            self._pass = []
        while not self._pass:
            self._wait()
            self._refill()
        endpoint = self._pass.pop()
        self._current = endpoint.address
        return endpoint

    @property
    def tried_all(self) -> bool:
        """Whether a pass has been made to its end since the last renewal."""
        return self._deadline is not None and not self._pass

    def failed(self, cause: NodeError) -> None:
        """The last node given has failed. Unless it only sent the session on, it goes last."""
        # A node that moved the session on keeps its place. If all the sessions that reach their
        # maximum age avoided the node that they left, the load would swing between nodes.
        self._demoted = "" if cause.orderly else self._current
        self._report(self._current, cause)

    def _wait(self) -> None:
        if self._deadline is None:
            self._deadline = self._now() + self._network.retry_budget
        elif (left := self._deadline - self._now()) > 0:
            self._sleep(min(self._random.uniform(self._pause / 2, self._pause), left))
            self._pause = min(2 * self._pause, _LONGEST_PAUSE)
        else:
            raise UnavailableError(
                f"no node served the session within {self._network.retry_budget:g} s; "
                f"the last failure: {self._cause}"
            )

    def _refill(self) -> None:
        try:
            endpoints = self._network.endpoints()
        except NodeError as cause:
            self._report(self._network.target, cause)
            return
        shuffled = self._random.sample(endpoints, len(endpoints))
        self._pass = sorted(shuffled, key=lambda endpoint: endpoint.address != self._demoted)

    def _report(self, address: str, cause: NodeError) -> None:
        self._cause = f"{address}: {cause}"
        if self._network.on_retry:
            self._network.on_retry(address, cause)
