"""Whether any node could take a set, which is asked before the set is read."""

import itertools
import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace

from ._arguments import byte_size
from ._limit_checks import check_one_more_set, check_set
from ._node import Node, ServerInfo
from ._sets import SetSize
from ._transport import OpenRequest, Transport
from .errors import LimitError

AskNodes = Callable[[str | None], Iterable[ServerInfo | None]]
"""Asks the node at an address, or with None the whole pool. None is one that did not answer."""


class Room:
    """For one attach. It refuses only what is sure to fail, and leaves the rest to the nodes."""

    def __init__(
        self, transport: Transport, request: OpenRequest, ask: AskNodes | None, is_new: bool
    ) -> None:
        """With no `ask` the session is in place, and there is no other node.

        `is_new` says that the set cannot be one that is attached already, and so needs a slot.
        """
        self._is_new = is_new
        self._transport = transport
        self._request = request
        self._ask = ask
        self._heard: list[Node | None] = []
        self._unheard = _present_node_first(transport, ask)

    def check(self, size: SetSize) -> None:
        """May be called again as more is learnt of the set. What the nodes said is kept."""
        if self._is_new:
            check_one_more_set(len(self._transport.sets), self._transport.status.node.limits)
        refusals = {}
        for node in itertools.chain(self._heard.copy(), self._unheard):
            if node not in self._heard:
                self._heard.append(node)
            if node is None:
                return
            try:
                return self._check_on(node, size)
            except LimitError as refusal:
                refusals[node.session_device_bytes] = str(refusal)
        raise LimitError(refusals[max(refusals)])

    def _check_on(self, node: Node, size: SetSize) -> None:
        if size.template:
            check_set(size.template, 1, node.limits)
        check_set(size.shape, size.reticles, node.limits)
        needed = size.bytes(size.bits if "compact-sets" in node.features else 32)
        if self._ask or node.backend != "cpu":
            needed += math.prod(self._request.shape) * self._request.dtype.itemsize
        elif size.is_lent:
            return
        if needed > node.session_device_bytes:
            raise LimitError(
                f"the set and the scene need at least {byte_size(needed)} of the device memory, "
                f"and a session can have at most {byte_size(node.session_device_bytes)} "
                "(reticled --device-memory, or --max-tenant-memory)"
            )


def _present_node_first(transport: Transport, ask: AskNodes | None) -> Iterator[Node | None]:
    """Each with its `session_device_bytes`. Nothing is asked until it is needed."""
    status = transport.status
    if status.node.session_device_bytes:
        yield status.node
    else:
        yield from map(_node_of, ask(status.address)) if ask else [None]
    if ask:
        yield from map(_node_of, ask(None))


def _node_of(info: ServerInfo | None) -> Node | None:
    if info is None:
        return None
    # An older node does not say what a session may have, but it is no more than the whole budget.
    most = info.node.session_device_bytes or info.device_memory.budget_bytes
    return replace(info.node, session_device_bytes=most)
