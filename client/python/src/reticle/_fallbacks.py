"""What the library does itself, to the same bits, for a node that lacks a feature."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._node import Node
from ._offsets import MOST_NEIGHBOURS
from ._samples import Samples
from ._transport import OpenRequest, Outcome
from ._work import Work
from .errors import InvalidArgumentError, NodeError, ReticleError

# On the wire, at most: a neighbour's angle and offsets, and the rest of its message.
_NEIGHBOUR_BYTES = 14
_OTHER_BYTES = 128


def feature_lacked(node: Node, work: Work) -> str | None:
    """None if the node can take the frame, as it is or with the help of this module."""
    if work.needs_layers and "layers" not in node.features:
        return "layers"
    if not isinstance(work.wanted, Samples) or takes_offsets(node, work.wanted):
        return None
    neighbours = MOST_NEIGHBOURS * work.wanted.count
    fits = (
        work.layers is None
        and neighbours <= node.limits.samples_per_frame
        and neighbours * _NEIGHBOUR_BYTES + _OTHER_BYTES <= node.limits.message_bytes
    )
    return None if fits else "subpixel-offsets"


def takes_offsets(node: Node, samples: Samples) -> bool:
    """Whether the node takes the samples as they are."""
    return samples.has_whole_offsets or "subpixel-offsets" in node.features


def without_nans(pixels: NDArray[Any]) -> NDArray[Any]:
    """For a node that lacks "skip-missing". It may be the same memory."""
    missing = np.isnan(pixels)
    return np.where(missing, pixels.dtype.type(0), pixels) if missing.any() else pixels


class AsNeighbours:
    """For a node that lacks "subpixel-offsets": samples at whole offsets, to send in their place.

    The node would name a bad sample by its neighbour's place and offset, so they are checked here.
    A frame that fails is still sent, with no samples, since later frames build on its edits.
    """

    def __init__(self, samples: Samples, opening: OpenRequest) -> None:
        self._neighbours = neighbours = samples.neighbours
        masks = _masks(samples)
        self._error = _first_error(samples, masks, opening)
        attached = samples.set
        make = attached.conical if samples._list.degrees is None else attached.at_angles
        self.whole = (
            attached.conical([])
            if self._error
            else make(masks[neighbours.samples], neighbours.dx, neighbours.dy)
        )

    def finish(self, outcome: Outcome) -> Outcome:
        """From the node's answer to that of the samples."""
        if isinstance(outcome, ReticleError):
            return outcome
        if len(outcome) != self.whole.count:
            raise NodeError("the node's answer is not to the frame that was due")
        return self._error or self._neighbours.blend(outcome)


def _masks(samples: Samples) -> NDArray[Any]:
    """Each sample's angle, or its reticle's index."""
    listed, held = samples._list, samples.set.source.count
    if listed.degrees is not None:
        return listed.degrees
    if listed.indices is not None:
        return listed.indices
    in_a_row = listed.first + np.arange(samples.count)
    return in_a_row % held if 0 <= listed.first < held else in_a_row


def _first_error(
    samples: Samples, masks: NDArray[Any], opening: OpenRequest
) -> InvalidArgumentError | None:
    """In the words of core/placement.cc."""
    (height, width), (scene_height, scene_width) = samples.set.source.shape, opening.shape
    slack_y, slack_x = scene_height - height, scene_width - width
    least_dx, most_dy = -(slack_x // 2), slack_y // 2
    most_dx, least_dy = least_dx + slack_x, most_dy - slack_y

    held, at_angles = samples.set.source.count, samples._list.degrees is not None
    bad_mask = ~np.isfinite(masks) if at_angles else (masks < 0) | (masks >= held)
    bad = bad_mask.copy()
    if opening.edge == "error":
        x, y = samples.neighbours.dx, samples.neighbours.dy
        outside = (x < least_dx) | (x > most_dx) | (y < least_dy) | (y > most_dy)
        bad[samples.neighbours.samples[outside]] = True
    if not bad.any():
        return None

    at = int(bad.argmax())
    if bad_mask[at] and at_angles:
        return InvalidArgumentError(f"sample {at}: the angle is {masks[at]}")
    if bad_mask[at]:
        has = f"0 to {held - 1}" if held else "none, and takes only angles"
        return InvalidArgumentError(
            f"sample {at}: there is no reticle {masks[at]}; the set has {has}"
        )
    dx, dy = (np.broadcast_to(axis, samples.count)[at] for axis in (samples.dx, samples.dy))
    room = f"dx may be {least_dx} to {most_dx} and dy {least_dy} to {most_dy}"
    if min(slack_x, slack_y) < 0:
        room = "it does not fit at any offset"
    return InvalidArgumentError(
        f"sample {at}: at dx = {dx:.15g}, dy = {dy:.15g} the {height} x {width} reticle leaves the "
        f"{scene_height} x {scene_width} scene; {room}, unless edge = zero"
    )
