"""How many frames of a stack travel in one message."""

from ._fallbacks import takes_offsets
from ._node import Node
from ._samples import Samples
from ._wire import ENVELOPE_BYTES

# A stack travels in parts of this size each way. With large frames they grow, to hold enough for a
# good matrix product, up to the most that the protocol allows a frame of a stack.
_PART_BYTES = 4 << 20
_GOOD_PART_FRAMES = 32
_MOST_PART_BYTES = 8 << 20


def most_part_frames(node: Node, frame_bytes: int, samples: Samples) -> int:
    """The most that this node is sent in one part. With 0, the frames must go alone."""
    if "stacks" not in node.features or not takes_offsets(node, samples):
        return 0
    row_bytes = 8 * max(samples.count, 1)
    message_bytes = node.limits.message_bytes
    pixel_bytes = min(
        max(_PART_BYTES, _GOOD_PART_FRAMES * frame_bytes),
        _MOST_PART_BYTES,
        max(0, message_bytes - ENVELOPE_BYTES - samples.message.ByteSize()),
    )
    answer_bytes = min(max(_PART_BYTES, row_bytes), message_bytes)
    return int(min(pixel_bytes // frame_bytes, answer_bytes // row_bytes))


def new_part_frames(node: Node, part_bytes: int, frame_bytes: int, samples: Samples) -> int:
    """The same for a part that is yet to be cut, which also keeps to the node's `part_bytes`."""
    most = most_part_frames(node, frame_bytes, samples)
    if part_bytes <= 0:
        return most
    return min(most, max(1, part_bytes // max(frame_bytes, 8 * max(samples.count, 1))))
