"""The benchmarks' random frames and masks.

Import this module before NumPy: it limits NumPy to one core, which NumPy reads as it loads.
"""

import itertools
import os
from collections.abc import Callable
from typing import Any

os.environ["OPENBLAS_NUM_THREADS"] = "1"

import numpy as np
from numpy.typing import NDArray

from harness import Job

SIDE, RETICLES, SAMPLES, SCENES = 128, 100, 40, 16

Array = NDArray[Any]
rng = np.random.default_rng(0)


def counts(frames: int, side: int = SIDE) -> NDArray[np.uint16]:
    return rng.integers(0, 65536, (frames, side, side), np.uint16)


def floats(count: int, side: int = SIDE) -> NDArray[np.float32]:
    return rng.random((count, side, side), np.float32)


def patterns(count: int, side: int = SIDE) -> NDArray[np.bool_]:
    return rng.integers(0, 2, (count, side, side), np.bool_)


def flat(images: Array) -> Array:
    return images.reshape(len(images), -1)


def spin_scan(compute: Callable[[int, int], Any]) -> Job:
    """Returns a job that calls `compute` with the next frame's scene index and first reticle.

    No frame wraps around the set, so that a peer needs one product and no copy of its masks.
    """
    frames = itertools.cycle((scene, scene * 20 % 80) for scene in range(SCENES))
    return lambda: compute(*next(frames))
