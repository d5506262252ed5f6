"""Makes the C++ library's sparse sets, from sparse arrays, patches and photutils's masks."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _native
from ._inputs.arguments import Shape, integer_array, reticle_count
from ._inputs.arrays import MOST_DIMENSIONS, read_pixels, shape_of
from ._inputs.foreign import is_aperture_mask, sparse_library
from ._inputs.kinds import kind_of
from ._inputs.sparse_arrays import read_entries
from ._inputs.units import check_same_unit, unit_of
from .errors import ArgumentTypeError, InvalidArgumentError


class Shaped(Protocol):
    """Stands for a sparse array or an aperture's mask, whose libraries are not imported."""

    @property
    def shape(self) -> tuple[int, ...]: ...


Masks = ArrayLike | Shaped | Sequence[Shaped]


class SparseMasks(NamedTuple):
    """Masks whose shape is known, and which have not been read yet."""

    shape: tuple[int, ...]
    """The (..., height, width) that they would have if they were dense."""
    build: Callable[[], tuple["_native.ReticleSet", int]]
    """Returns the C++ set, and how many pixels it was made from."""
    is_cut_by_frame: bool = False
    """Whether they are apertures, whose parts outside the frame are lost though they may move."""


def as_sparse(
    masks: Any, frame: Shape | None, reach: Callable[[], float] | None = None
) -> SparseMasks | None:
    """Takes sparse arrays or photutils's masks, alone or in lists. Anything else gives None.

    `frame` is the shape that places an aperture, and folds a row of a matrix into a mask.
    Apertures keep what hangs over the frame's edge by up to `reach()`, the greatest offset.
    """
    first = masks
    lengths: list[int] = []
    while isinstance(first, list | tuple) and first and len(lengths) < MOST_DIMENSIONS:
        lengths.append(len(first))
        first = first[0]
    if is_aperture_mask(first):
        if frame is None:
            raise ArgumentTypeError("aperture masks lie in a frame; pass its shape too")
        apertures = _items(masks, lengths, is_aperture_mask, "an aperture's mask")
        moved = reach() if reach else 0
        margin = math.ceil(min(_overhang(apertures, frame), moved)) if moved else 0
        shape = frame[0] + 2 * margin, frame[1] + 2 * margin
        build = partial(_of_apertures, apertures, shape, margin)
        return SparseMasks((*lengths, *shape), build, is_cut_by_frame=not moved)
    if not sparse_library(first):
        return None
    own = tuple(map(int, first.shape))
    arrays = _items(
        masks,
        lengths,
        lambda item: bool(sparse_library(item)) and item.shape == own,
        f"a sparse array of {own}",
    )
    if frame is not None and own[-1:] == (math.prod(frame),) and len(own) < 3 and own != frame:
        layout, shape = own[:-1], frame
    # A SciPy matrix of another shape is more likely to be rows for other frames than a small mask.
    # So is any that is longer than the frames one way, and shorter the other.
    elif len(own) < 2 or (
        len(own) == 2
        and frame is not None
        and own != frame
        and (sparse_library(first) == "scipy" or (own[0] - frame[0]) * (own[1] - frame[1]) < 0)
    ):
        raise _not_masks(own, frame)
    else:
        layout, shape = own[:-2], (own[-2], own[-1])
    return SparseMasks((*lengths, *layout, *shape), partial(_of_arrays, arrays, layout, shape))


def as_patches(patches: Any, top: ArrayLike, left: ArrayLike, shape: Shape) -> SparseMasks:
    """Takes the arguments of `ReticleSet.from_patches`."""
    given = shape_of(patches, "the patches")
    if len(given) not in (2, 3):
        raise ArgumentTypeError(
            "patches are a list of images, an array of (count, height, width) or one image, "
            f"not {given or kind_of(patches)}"
        )
    counts = given[:-2], shape_of(top, "top"), shape_of(left, "left")
    lengths = {each for count in counts for each in count} - {1}
    if len(lengths) > 1 or any(len(count) > 1 for count in counts):
        raise InvalidArgumentError(
            f"top has the shape {counts[1]} and left {counts[2]}, for {math.prod(counts[0])} "
            "patches; give one each, or one for all"
        )
    count = reticle_count(lengths.pop() if lengths else 1)
    if len(given) == 3 and isinstance(patches, list | tuple):
        images = [patch.data if is_aperture_mask(patch) else patch for patch in patches]
    elif is_aperture_mask(patches):
        images = [patches.data]
    else:
        images = list(
            read_pixels(patches, "the patches").reshape(math.prod(counts[0]), *given[-2:])
        )
    return SparseMasks((count, *shape), partial(_of_patches, images, top, left, count, shape))


def _items(masks: Any, lengths: list[int], is_wanted: Callable[[Any], bool], wanted: str) -> Any:
    """Flattens nested lists, which must be of those lengths."""
    items = [masks]
    for length in lengths:
        if not all(isinstance(item, list | tuple) and len(item) == length for item in items):
            raise InvalidArgumentError(f"the lists of masks must all have {length} items")
        items = [inner for item in items for inner in item]
    for number, item in enumerate(items):
        if not is_wanted(item):
            found = f"one of {item.shape}" if sparse_library(item) else kind_of(item)
            raise ArgumentTypeError(f"item {number} of the masks must be {wanted}, not {found}")
    return items


def _not_masks(own: tuple[int, ...], frame: Shape | None) -> ArgumentTypeError:
    if frame is None:
        return ArgumentTypeError(f"a sparse array of {own} needs the shape of its masks too")
    pixels = math.prod(frame)
    advice = "for masks of another shape, pass ReticleSet.from_array(matrix, shape)"
    return ArgumentTypeError(
        f"a sparse matrix of {own} is neither one mask of {frame} nor a row of {pixels} pixels "
        f"for each mask; {'pass its .T' if own[:1] == (pixels,) else advice}"
    )


def _of_arrays(
    arrays: Sequence[Any], layout: tuple[int, ...], shape: Shape
) -> tuple["_native.ReticleSet", int]:
    """Each array holds masks with the leading axes `layout`."""
    each = math.prod(layout)
    parts = [read_entries(array, len(layout), k * each) for k, array in enumerate(arrays)]
    places, values = parts[0]
    if len(parts) > 1:
        step = each * math.prod(shape)
        places = np.concatenate([part[0] + k * step for k, part in enumerate(parts)])
        values = np.concatenate([part[1] for part in parts])
    return _native.new_sparse_set(shape, len(arrays) * each, places, values, None), len(places)


def _overhang(masks: Sequence[Any], frame: Shape) -> int:
    """How far the apertures' boxes reach outside the frame."""
    boxes = (mask.bbox for mask in masks)
    return max(max(0, -b.iymin, -b.ixmin, b.iymax - frame[0], b.ixmax - frame[1]) for b in boxes)


def _of_apertures(
    masks: Sequence[Any], shape: Shape, margin: int
) -> tuple["_native.ReticleSet", int]:
    top = [mask.bbox.iymin + margin for mask in masks]
    left = [mask.bbox.ixmin + margin for mask in masks]
    return _of_patches([mask.data for mask in masks], top, left, len(masks), shape)


def _of_patches(
    patches: Sequence[Any], top: ArrayLike, left: ArrayLike, count: int, shape: Shape
) -> tuple["_native.ReticleSet", int]:
    """There is one of each of `patches`, `top` and `left`, or else `count`."""
    images = _read_patches(patches)
    sides = np.array([side for image in images for side in image.shape], np.int64).reshape(-1, 2)
    sizes = sides[:, 0] * sides[:, 1]
    boxes = np.empty((count, 4), np.int32)
    boxes[:, 0], boxes[:, 1] = integer_array(top, "top"), integer_array(left, "left")
    boxes[:, 2:] = sides
    starts = np.zeros(count, np.int64)
    starts[:] = np.cumsum(sizes) - sizes
    with np.errstate(over="ignore", under="ignore"):
        pixels = np.concatenate(images, axis=None, dtype=np.float64)
    used = len(pixels) * count // len(images)
    return _native.new_patch_set(shape, boxes, starts, pixels), used


def _read_patches(patches: Sequence[Any]) -> list[NDArray[Any]]:
    images = list(patches)
    for number, image in enumerate(patches):
        if type(image) is not np.ndarray or image.dtype.kind not in "buif":
            check_same_unit(unit_of(patches[0]), unit_of(image), "the patches")
            image = images[number] = read_pixels(image, f"patch {number}")
        if image.ndim != 2:
            raise ArgumentTypeError(f"patch {number} is {image.shape}, not (height, width)")
    return images
