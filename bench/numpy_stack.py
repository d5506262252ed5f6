"""NumPy's quickest way to apply masks to a stack of integers, which is the peer for stacks.

python bench/numpy_stack.py FRAMES MASKS OUTPUT BLOCK ORDER    runs it on a memmap
"""

import itertools
import sys
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

# Each pair is the frames in a block and the masks' memory order. The host decides which is best.
BLOCKINGS = list(itertools.product((2, 4, 6, 8, 16, 32, 64, 256), "CF"))


def in_blocks(
    frames: NDArray[Any], masks: NDArray[Any], block: int, order: str
) -> Callable[[], NDArray[Any]]:
    """Returns a job that converts `block` frames at a time, into a buffer that stays in a cache."""
    rows = np.asarray(frames).reshape(len(frames), -1)
    weights = np.array(masks.reshape(len(masks), -1).T, order="C" if order == "C" else "F")

    def job() -> NDArray[Any]:
        radiances = np.empty((len(rows), len(masks)), np.float32)
        buffer = np.empty((block, len(weights)), np.float32)
        for first in range(0, len(rows), block):
            part = rows[first : first + block]
            buffer[: len(part)] = part
            np.matmul(buffer[: len(part)], weights, out=radiances[first : first + block])
        return radiances

    return job


if __name__ == "__main__":
    frames, masks, output, block, order = sys.argv[1:]
    np.save(output, in_blocks(np.load(frames, mmap_mode="r"), np.load(masks), int(block), order)())
