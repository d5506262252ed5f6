"""A whole job in one line."""

import os
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ._client import Client
from ._recipe import Recipe
from ._sets import ReticleSet
from ._settings import check_target
from ._stacks import Frames, Progress

# Starting an engine can take longer than a job, so each process keeps one.
_in_place: dict[int, Client] = {}


def apply(
    frames: Frames,
    masks: ReticleSet | Recipe | ArrayLike,
    *,
    dx: ArrayLike = 0,
    dy: ArrayLike = 0,
    edge: Literal["error", "zero"] = "error",
    missing: Literal["nan", "skip"] = "nan",
    target: str | None = None,
    progress: Progress = False,
) -> NDArray[np.float64]:
    """The radiance of every frame under every mask, of shape frames.shape[:-2] + masks.shape[:-2].

    Args:
        frames: (..., height, width), with any strides. A memmap, an h5py dataset or a Zarr array is
            read a block at a time, and so may be larger than memory. So is a list of frames, or an
            iterator, whose first frame's type must hold the rest.
        masks: (..., height, width), a ReticleSet or a Recipe. They are centred on the frames, and
            may be smaller.
        dx: Pixels to the right, whole or not: one value for all the masks, or one for each.
        dy: Likewise, upwards.
        edge: Whether a mask that leaves the frames is an error, or sees darkness there.
        missing: Whether a NaN in a frame makes its radiances NaN, or counts as 0. The masked pixels
            of a NumPy masked array always count as 0.
        target: As for a Client. With none here or in RETICLE_TARGET, it computes on this host.
        progress: True shows a line on standard error. A function is given the frames done and the
            frames in all, after each block; for an iterator the second is 0 until the end.
    """
    check_target(target)
    target = target or os.getenv("RETICLE_TARGET")
    client = Client(target) if target else _in_place.get(os.getpid())
    if client is None:
        client = _in_place.setdefault(os.getpid(), Client())
    return client.apply(frames, masks, dx=dx, dy=dy, edge=edge, missing=missing, progress=progress)
