"""A session on one node: the protocol, with no thought of failover."""

import functools
import math
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from . import _wire
from ._address import Endpoint
from ._edits import Patch, split, wire_bytes
from ._fallbacks import AsNeighbours, takes_offsets, without_nans
from ._network import Network
from ._node import Timings
from ._outage import HEARTBEAT_SECONDS, SILENCE_SECONDS
from ._recipe import Recipe, resampling_products
from ._samples import AttachedSet, Samples
from ._stream import Stream
from ._transport import OpenRequest, Outcome
from ._wire import ENVELOPE_BYTES, Message, Request
from ._work import Work
from .errors import NodeError, ReticleError

_CHUNK_BYTES = 1 << 20
# The time that a node with no heartbeats is allowed for each multiplication: about thirty times
# what one core takes.
_SECONDS_PER_PRODUCT = 10e-9
# The time that a pixel may take to upload, in products.
_UPLOAD_PRODUCTS = 10


@dataclass
class Traffic:
    frame_bytes: int = 0
    upload_bytes: int = 0


class Answer(NamedTuple):
    id: int
    outcome: Outcome
    timings: Timings


class Link:
    """It takes only frames that `feature_lacked` passes. After raising an error it is useless."""

    def __init__(
        self, network: Network, endpoint: Endpoint, opening: OpenRequest, traffic: Traffic
    ) -> None:
        """Opens the session. It adds to `traffic` all that it sends later."""
        self._stream = Stream(
            lambda: network.connect(endpoint),
            network.credentials.metadata(),
            functools.partial(_report_silence, network, endpoint.address),
        )
        self._timeout = network.timeout
        self._traffic = traffic
        try:
            request = _wire.open_request(opening, min(self._timeout / 4, HEARTBEAT_SECONDS))
            self._stream.send(_wire.encode(request), self._timeout / 2)
            opened = self._expect("opened", self._timeout / 2)
        except BaseException:
            self.cancel()
            raise
        self.node = _wire.parse_node(opened.node)
        self.numerics_version: int = opened.numerics_version
        self.part_bytes: int = opened.part_bytes
        self._opening = opening
        self._must_clear_nans = (
            opening.missing == "skip"
            and opening.dtype.kind == "f"
            and "skip-missing" not in self.node.features
        )
        # For each frame that is due an answer, oldest first. None if it went as it was.
        self._stand_ins: deque[AsNeighbours | None] = deque()

    @property
    def has_response(self) -> bool:
        return self._stream.has_response

    def attach(self, attached: AttachedSet) -> ReticleError | None:
        """Returns the node's refusal, which is no error of the link. No frame may be unanswered."""
        source = attached.source
        content = source.template if isinstance(source, Recipe) else source
        # A node that lacks compact sets is given the same reticles as float32.
        table = content._table if "compact-sets" in self.node.features else None
        name = {
            "count": content.count,
            "shape": _wire.shape_fields(content.shape),
            "digest": content._encoded_digest if table else content.digest,
            "values": table.values.tolist() if table else [],
        }
        # The first reply may wait for another client to upload the set.
        products = content.count * math.prod(content.shape) * _UPLOAD_PRODUCTS
        if isinstance(source, Recipe):
            products += source.count * resampling_products(source)
            recipe = {
                "pattern": name,
                "shape": _wire.shape_fields(source.shape),
                "count": source.count,
                "interpolation": f"INTERPOLATION_{source.interpolation.upper()}",
            }
            request = Request(attach={"set_id": attached.id, "recipe": recipe})
        else:
            request = Request(attach={"set_id": attached.id, "reticles": name})

        self._stream.send(_wire.encode(request), self._timeout)
        while True:
            reply = self._expect("attachment", self._timeout_for(products))
            if reply.state == _wire.Attachment.STATE_READY:
                return None
            if reply.state != _wire.Attachment.STATE_SEND_PIXELS:
                return _wire.from_error(reply.error)
            self._upload(
                content.blocks() if content._table and not table else content._encoded_blocks()
            )

    def release(self, attached: AttachedSet) -> None:
        """No frame may be unanswered."""
        self._stream.send(_wire.encode(Request(release={"set_id": attached.id})), self._timeout)
        self._expect("released", self._timeout)

    def send_frame(
        self, frame_id: int, patches: list[Patch], work: Work | None, products: int
    ) -> bool:
        """Sends the patches, in as many messages as they need, and then any work.

        An id of 0 wants no answer. `products` is the work of the frame that is due. False if the
        stream has ended; `next_answer` then says why.
        """
        stand_in = None
        if work and isinstance(work.wanted, Samples) and not takes_offsets(self.node, work.wanted):
            stand_in = AsNeighbours(work.wanted, self._opening)
            work = Work(stand_in.whole)
        limits = self.node.limits
        room = limits.message_bytes - ENVELOPE_BYTES
        parts = split(patches, limits.rects_per_frame, room)
        if work and parts[-1] and wire_bytes(parts[-1]) + _wire.work_bytes(work) > room:
            parts.append([])
        for part in parts:
            rects = [n for top, left, pixels in part for n in (top, left, *pixels.shape)]
            request = Request(frame={"rects": rects})
            if work and part is parts[-1]:
                request.frame.id = frame_id
                _wire.write_work(work, request.frame)
            if not self._send_pixels(request, [patch.pixels for patch in part], products):
                return False
        if work:
            self._stand_ins.append(stand_in)
        return True

    def send_stack(self, stack_id: int, scenes: NDArray[Any], work: Work, products: int) -> bool:
        """The same for contiguous scenes that fit one message, and samples that the node takes."""
        request = Request(stack={"id": stack_id, "frames": len(scenes)})
        _wire.write_work(work, request.stack)
        if not self._send_pixels(request, [scenes], products):
            return False
        self._stand_ins.append(None)
        return True

    def next_answer(self, products: int) -> Answer:
        answer = self._expect("answer", self._timeout_for(products))
        outcome: Outcome
        if answer.error.code != 0:
            outcome = _wire.from_error(answer.error)
        elif rows := answer.rows:
            outcome = np.frombuffer(rows, "<f8", len(rows) // 8)
        else:
            outcome = np.fromiter(answer.radiances, np.float64, len(answer.radiances))
        if self._stand_ins and (stand_in := self._stand_ins.popleft()):
            outcome = stand_in.finish(outcome)
        return Answer(answer.id, outcome, _wire.parse_timings(answer.timings))

    def close(self) -> None:
        self._stream.close()

    def cancel(self) -> None:
        self._stream.cancel()

    def _send_pixels(self, request: Message, pixels: list[NDArray[Any]], products: int) -> bool:
        if self._must_clear_nans:
            pixels = list(map(without_nans, pixels))
        encoded = _wire.encode(request, pixels)
        sent = self._stream.send(encoded, self._timeout_for(products))
        self._traffic.frame_bytes += len(encoded) if sent else 0
        return sent

    def _upload(self, blocks: Iterator[NDArray[Any]]) -> None:
        request = Request(chunk={})
        room = self.node.limits.message_bytes - ENVELOPE_BYTES
        step = max(4, min(_CHUNK_BYTES, room, self.part_bytes or room) // 4 * 4)
        for block in blocks:
            pixels = block.reshape(-1).view(np.uint8)
            for start in range(0, len(pixels), step):
                encoded = _wire.encode(request, [pixels[start : start + step]])
                if not self._stream.send(encoded, self._timeout):
                    return  # The next reply says why the stream ended.
                self._traffic.upload_bytes += len(encoded)

    def _expect(self, kind: str, timeout: float) -> Message:
        while True:
            response = self._stream.receive(timeout)
            found = response.WhichOneof("kind")
            if found == "answer" and response.answer.id == 0:
                continue
            if found != kind:
                raise NodeError("the node's reply is not to the request that was due")
            return getattr(response, kind)

    def _timeout_for(self, products: int) -> float:
        if "heartbeats" in self.node.features:
            return self._timeout
        return self._timeout + products * _SECONDS_PER_PRODUCT


def _report_silence(network: Network, address: str, seconds: float, timeout: float) -> None:
    # What a node with no heartbeats is allowed for its work does not count as silence.
    allowance = max(0, timeout - network.timeout)
    if seconds >= min(SILENCE_SECONDS + allowance, timeout):
        network.watch.trouble(f"{address}: silent for {seconds:.3g} s", seconds)
