"""Carries a session from one node to the next."""

import math
from collections.abc import Callable
from dataclasses import replace

from ._address import Endpoint
from ._blame import MAX_DEATHS, Blame
from ._credentials import Metadata
from ._fallbacks import feature_lacked
from ._journal import Frame, Journal
from ._limit_checks import check_attach
from ._link import Link, Traffic
from ._node import Limits, Node, SessionStatus, Timings
from ._router import Router
from ._samples import AttachedSet, Samples
from ._stack_parts import most_part_frames, new_part_frames
from ._status import BreakError, SilenceError
from ._transport import OpenRequest, Outcome
from .errors import (
    AuthenticationError,
    FrameLostError,
    LimitError,
    NodeError,
    ReticleError,
    UnavailableError,
)

Connect = Callable[[Endpoint, OpenRequest, Traffic], Link]
"""Opens the session on one node. Tests give a scripted link in place of gRPC's."""


class OtherTermsError(ReticleError):
    """The session has moved to a node that does not take this stack as it was cut."""


class Failover:
    """Offers what a Link does, on whichever node will do it. It raises no NodeError."""

    def __init__(
        self, connect: Connect, router: Router, opening: OpenRequest, journal: Journal
    ) -> None:
        self._connect = connect
        self._opening = opening
        self._frame_bytes = math.prod(opening.shape) * opening.dtype.itemsize
        self._journal = journal
        self._router = router
        self._traffic = Traffic()
        self._status: SessionStatus
        self._opens = 0
        self._blame = Blame()
        self._last_death = ""  # Where and how, for an error's message.
        self._home = ""  # The address of the last node that had room for the whole session.
        self.sets: set[AttachedSet] = set()

        # The present link, or the last.
        self._link: Link | None = None
        self._endpoint: Endpoint
        self._token: Metadata = ()
        self._part_bytes = 0
        self._sent = 0  # It has taken so many of the unanswered frames, from the oldest on.

        self._run_on_some_node(lambda link: None)

    @property
    def limits(self) -> Limits:
        return self._status.node.limits

    @property
    def has_room(self) -> bool:
        """Whether the node takes another frame before it has answered more."""
        limits, frames = self.limits, len(self._journal.unanswered)
        return not frames or (
            frames < limits.frames_in_flight
            and self._journal.unanswered_bytes < limits.bytes_in_flight
        )

    @property
    def has_response(self) -> bool:
        """Whether the node has sent something that is yet to be read."""
        return self._link is not None and self._link.has_response

    def status(self, timings: Timings) -> SessionStatus:
        return replace(self._status, timings=timings, **vars(self._traffic))

    def attach(self, attached: AttachedSet) -> None:
        # Refused here, so that the session does not move in search of a node that would take it.
        check_attach(attached.source, len(self.sets), self.limits)
        refusal: ReticleError | None = None

        def step(link: Link) -> None:
            nonlocal refusal
            refusal = link.attach(attached)
            # The session stays on the last node to refuse the set.
            if isinstance(refusal, NodeError) or (
                isinstance(refusal, LimitError) and not self._router.is_last_left()
            ):
                raise refusal

        self.await_all()
        self._run_on_some_node(step)
        if refusal:
            raise refusal
        self.sets.add(attached)

    def release(self, attached: AttachedSet) -> None:
        self.await_all()
        served_by = None
        try:
            if self._link:
                self._link.release(attached)
                served_by = self._endpoint.address
        except ReticleError:
            self.disconnect()  # The node then frees the whole session, and the set with it.
        finally:
            self._router.network.watch.end(served_by)
        self.sets.remove(attached)

    def part_frames(self, samples: Samples) -> int:
        """The most that a new part of a stack should have. With 0, frames must go alone."""
        return new_part_frames(self._status.node, self._part_bytes, self._frame_bytes, samples)

    def make_room(self) -> None:
        while not self.has_room:
            self.await_oldest()

    def send(self, frame: Frame) -> None:
        """If it cannot go now, it goes when its answer is waited for."""
        self._journal.add(frame)
        self._transmit()

    def await_oldest(self) -> None:
        """Gives the oldest unanswered frame its outcome. If no node will serve, all get that."""
        frame = self._journal.unanswered[0]

        def step(link: Link) -> None:
            if frame.outcome is not None:
                return  # _reopen has judged it.
            if self._needs_other_terms(frame):
                self._settle_oldest(OtherTermsError())
                return
            if not self._sent:
                _check_node_takes(link.node, frame)
                self._transmit()
            answer = link.next_answer(frame.products)
            fits = (
                isinstance(answer.outcome, ReticleError)
                or len(answer.outcome) == frame.scenes * frame.work.wanted.count
            )
            if answer.id != frame.id or not fits:
                raise NodeError("the node's answer is not to the frame that was due")
            frame.timings = answer.timings
            self._settle_oldest(answer.outcome)
            self._transmit()

        try:
            self._run_on_some_node(step)
        except ReticleError as error:
            # The frame may have brought down the whole pool. The frames after it get a budget of
            # their own.
            if isinstance(error, UnavailableError) and self._judge_oldest():
                return
            while self._journal.unanswered:
                self._settle_oldest(error)

    def await_all(self) -> None:
        while self._journal.unanswered:
            self.await_oldest()

    def withdraw_all(self) -> None:
        """Forgets the unanswered frames, and sends none of them again."""
        unanswered = list(self._journal.unanswered)
        # The journal's scene would keep edits that the node never had.
        if any(frame.stack is None for frame in unanswered[self._sent :]):
            self.disconnect()
        try:
            for frame in unanswered[: self._sent]:
                assert self._link
                self._link.next_answer(frame.products)
        except ReticleError:
            self.disconnect()
        for _ in unanswered:
            self._settle_oldest(ReticleError("the frame was withdrawn"))

    def disconnect(self) -> None:
        """Drops the link, with no blame on its frames. The next call makes another."""
        link, self._link, self._sent = self._link, None, 0
        if link:
            link.cancel()

    def close(self) -> None:
        if self._link:
            self._link.close()
        self._link = None

    def _run_on_some_node(self, step: Callable[[Link], None]) -> None:
        """Runs `step` on one node after another, until it works or must not be repeated."""
        self._router.renew()
        served_by = None
        try:
            self._try_nodes(step)
            served_by = self._endpoint.address
        finally:
            self._router.network.watch.end(served_by)

    def _try_nodes(self, step: Callable[[Link], None]) -> None:
        while True:
            moving = not self._link and self._opens > 0
            if not self._link:
                self._endpoint = self._router.next()
            try:
                link = self._link or self._reopen()
                moving = False
                return step(link)
            except ReticleError as cause:
                self._drop_failed_link(cause)
                if not self._try_another(cause, moving):
                    raise

    def _try_another(self, cause: ReticleError, failed_to_move: bool) -> bool:
        """Whether another node might do better. If so, it tells the router."""
        if isinstance(cause, LimitError) and failed_to_move:
            # Another node has held this session, so it is not too large for the pool. That node's
            # address is never struck off: it may be a load balancer's.
            if self._endpoint.address == self._home:
                self._router.failed(NodeError(str(cause)))
            else:
                self._router.refused(NodeError(str(cause)))
        elif isinstance(cause, LimitError) and not self._router.is_last_left():
            self._router.refused(cause)
        elif isinstance(cause, NodeError):
            self._router.failed(cause)
        elif isinstance(cause, AuthenticationError) and self._read_token() != self._token:
            self._router.failed(NodeError(str(cause)))
        else:
            return False
        return True

    def _read_token(self) -> Metadata:
        """One that cannot be read counts as unchanged."""
        try:
            return self._router.network.credentials.metadata()
        except ReticleError:
            return self._token

    def _reopen(self) -> Link:
        """Makes a link to `_endpoint`, and brings its node up to date."""
        endpoint = self._endpoint
        self._token = self._read_token()
        try:
            link = self._link = self._connect(endpoint, self._opening, self._traffic)
        except (BreakError, SilenceError):
            self._blame.missed(endpoint)
            raise
        self._blame.met(endpoint, link.node)
        # The verdict waits until now, when it is known that the client can still reach a node.
        # Until then the deaths could all be one proxy's.
        lost = self._judge_oldest()
        # Older nodes ignore the list of required features, so check what this one says that it has.
        for feature in self._opening.required_features:
            if feature not in link.node.features:
                raise _lacks(feature)
        # Nor is a node given the sets if it could not take the next frame.
        if self._journal.unanswered and not lost:
            _check_node_takes(link.node, self._journal.unanswered[0])
        self._router.reached("heartbeats" in link.node.features)
        self._opening = replace(self._opening, numerics_version=link.numerics_version)
        self._status = SessionStatus(
            endpoint.address, link.node, link.numerics_version, self._opens, 0, 0, Timings()
        )
        self._opens += 1
        self._part_bytes = link.part_bytes
        for attached in sorted(self.sets, key=lambda attached: attached.id):
            if refusal := link.attach(attached):
                raise refusal
        self._home = endpoint.address
        if restoration := self._journal.restoration(self.limits.rects_per_frame):
            link.send_frame(0, restoration, None, 0)
        # What follows a lost frame waits to be asked for. The rest of a stack never is.
        if not lost:
            self._transmit()
        return link

    def _transmit(self) -> None:
        """Gives the link, if there is one, the frames that may go now."""
        link, unanswered = self._link, self._journal.unanswered
        if not link or self._sent == len(unanswered):
            return
        # A frame that a node died under goes alone, so that the next death is not blamed on its
        # neighbours.
        deaths = self._blame.deaths(unanswered[0].id)
        end = len(unanswered) if not deaths else 1 if deaths < MAX_DEATHS else 0
        due = unanswered[0].products
        while self._sent < end:
            frame = unanswered[self._sent]
            if self._needs_other_terms(frame) or feature_lacked(link.node, frame.work):
                return
            if frame.stack is None:
                taken = link.send_frame(frame.id, frame.patches, frame.work, due)
            else:
                taken = link.send_stack(frame.id, frame.stack, frame.work, due)
            if not taken:
                return
            self._sent += 1

    def _needs_other_terms(self, frame: Frame) -> bool:
        """Whether it is a stack that the present node does not take."""
        if frame.stack is None:
            return False
        samples = frame.work.wanted
        assert isinstance(samples, Samples)
        return frame.scenes > most_part_frames(self._status.node, self._frame_bytes, samples)

    def _settle_oldest(self, outcome: Outcome) -> None:
        self._journal.settle_oldest(outcome)
        self._sent = max(0, self._sent - 1)

    def _drop_failed_link(self, cause: ReticleError) -> None:
        # A node that sends no heartbeats may be silent only because it is busy.
        if self._sent and (
            isinstance(cause, BreakError)
            or (isinstance(cause, SilenceError) and "heartbeats" in self._status.node.features)
        ):
            unanswered = self._journal.unanswered
            ids = unanswered[0].id, unanswered[self._sent - 1].id
            self._blame.accuse(self._endpoint, self._status.node, *ids)
            self._last_death = f"{self._endpoint.address}: {cause}"
        self.disconnect()

    def _judge_oldest(self) -> bool:
        """Gives up the oldest frame, if enough nodes died under it and none can be found alive."""
        unanswered = self._journal.unanswered
        if not unanswered or not self._blame.condemns(unanswered[0].id):
            return False
        in_use = self._endpoint.address if self._link else ""
        self._blame.confirm(unanswered[0].id, in_use, self._visit)
        if not self._blame.condemns(unanswered[0].id):
            return False
        self._settle_oldest(
            FrameLostError(
                f"{MAX_DEATHS} nodes took this frame and none answered; "
                f"the last failure: {self._last_death}"
            )
        )
        return True

    def _visit(self, endpoint: Endpoint) -> Node:
        smallest = replace(self._opening, shape=(1, 1), numerics_version=0, required_features=())
        link = self._connect(endpoint, smallest, self._traffic)
        link.close()
        return link.node


def _check_node_takes(node: Node, frame: Frame) -> None:
    if feature := feature_lacked(node, frame.work):
        raise _lacks(feature)


def _lacks(feature: str) -> NodeError:
    return NodeError(f'this node lacks the feature "{feature}"')
