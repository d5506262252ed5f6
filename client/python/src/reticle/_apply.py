"""`apply` and `adjoint`, which each run a whole job in one call, with a client that is kept."""

import functools
import os
from collections.abc import Sequence
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ._client import Client
from ._inputs.arguments import integer
from ._inputs.dlpack import cuda_device
from ._recipe import Recipe
from ._sets import ReticleSet
from ._settings import check_target
from ._sparse_masks import Masks
from ._stacks import Frames, Progress

_VARIABLES = "TOKEN", "TOKEN_FILE", "CA", "CERT", "KEY", "INSECURE"


def apply(
    frames: Frames,
    masks: ReticleSet | Recipe | Masks,
    *,
    dx: ArrayLike | None = None,
    dy: ArrayLike | None = None,
    frame_dx: ArrayLike | None = 0,
    frame_dy: ArrayLike | None = 0,
    edge: Literal["error", "zero"] = "error",
    missing: Literal["nan", "skip"] = "nan",
    target: str | None = None,
    threads: int = 0,
    progress: Progress = False,
) -> NDArray[np.float64]:
    """The radiance of every frame under every mask, of shape frames.shape[:-2] + masks.shape[:-2].

    Args:
        frames: (..., height, width), with any strides. A memmap, an h5py dataset or a Zarr array is
            read a block at a time, and so may be larger than memory. A list of frames or an
            iterator is read in blocks too. An iterator's first frame's type must hold the rest.
            An array of PyTorch, CuPy or JAX on a GPU is computed there, and gives such an array.
        masks: (..., height, width), a ReticleSet or a Recipe. They are centred on the frames, and
            may be smaller. The array may be sparse, from SciPy or pydata's `sparse`. A sparse
            matrix is one mask if it has the frames' shape, or a row for each mask if it has a
            column for each pixel. Aperture masks of photutils, one or a list, lie at their boxes.
        dx: Pixels to the right, whole or not. It broadcasts with the masks' leading axes, so one
            mask may have many places, and the result then has an axis for them. None is 0.
        dy: Pixels upwards, given in the same way.
        frame_dx: Each frame's own offset, which is added to every dx: an array of
            frames.shape[:-2], or one value for all.
        frame_dy: The same for dy.
        edge: Whether a mask that leaves the frames is an error, or sees darkness there. Of a sparse
            mask, only the pixels that are not 0 count.
        missing: Whether a NaN in a frame makes its radiances NaN, or counts as 0. A NaN under a
            0 of the mask never counts. The masked pixels of a masked array always count as 0.
        target: As for a Client. With none here or in RETICLE_TARGET, this process computes.
        threads: As for a Client.
        progress: True shows a line on standard error. A function is given the frames done and the
            frames in all, after each block; for an iterator the second is 0 until the end.
    """
    client = default_client(target, threads, cuda_device(frames) or 0)
    return client.apply(
        frames,
        masks,
        dx=dx,
        dy=dy,
        frame_dx=frame_dx,
        frame_dy=frame_dy,
        edge=edge,
        missing=missing,
        progress=progress,
    )


def adjoint(
    weights: ArrayLike,
    masks: ReticleSet | Recipe | Masks,
    shape: Sequence[int] | None = None,
    *,
    dx: ArrayLike | None = 0,
    dy: ArrayLike | None = 0,
    edge: Literal["error", "zero"] = "error",
    target: str | None = None,
    threads: int = 0,
) -> NDArray[np.float64]:
    """The transpose of `apply`: the sum of the masks, each times its weight, at their places.

    The result is (..., height, width) of float64. For many calls with the same masks, as a solver
    makes, use an `Operator`.

    Args:
        weights: (..., *masks.shape[:-2]), which is the shape that `apply` gives. They may be of any
            real type, and must be finite. A masked weight counts as 0. An array of PyTorch, CuPy or
            JAX on a GPU is computed there, and gives such an array.
        masks: As for `apply`.
        shape: The (height, width) of each image, on which the masks are centred. The default is the
            masks'. Aperture masks need it, and so does a sparse matrix with a row for each mask.
        dx: Pixels to the right, whole or not. It broadcasts with the masks' leading axes, and the
            weights then have its axes too.
        dy: Pixels upwards, given in the same way.
        edge: Whether a mask that leaves the image is an error, or loses what hangs out.
        target: As for a Client. With none here or in RETICLE_TARGET, this process computes.
        threads: As for a Client.
    """
    client = default_client(target, threads, cuda_device(weights) or 0)
    return client.adjoint(weights, masks, shape, dx=dx, dy=dy, edge=edge)


def default_client(target: str | None, threads: int, device: int) -> Client:
    """Returns the client for a caller who gave none. It is shared, and must not be closed."""
    check_target(target)
    target = target or os.getenv("RETICLE_TARGET", "")
    environment = tuple(os.getenv(f"RETICLE_{name}") for name in _VARIABLES if target)
    return _client(target, integer(threads, "threads", least=0), device, environment)


@functools.lru_cache(maxsize=16)
def _client(target: str, threads: int, device: int, _environment: tuple[str | None, ...]) -> Client:
    """Keeps clients, since an engine is slow to start, and a client remembers failed nodes."""
    return Client(target, threads=threads, device=device)
