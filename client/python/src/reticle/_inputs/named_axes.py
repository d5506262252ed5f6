"""Matches frames and weights to masks by their axes' names, which xarray and netCDF4 give."""

import re
from typing import Any

import numpy as np

from ..errors import ArgumentTypeError
from .arrays import read_pixels, shape_of

Names = tuple[str | None, ...]

_AUTOMATIC_NAME = re.compile(r"(phony_)?dim_\d+")


def axis_names(values: Any) -> Names:
    """Returns the names of an array's axes, or of a list's items'. Automatic names become None."""
    while isinstance(values, list | tuple) and values and values[0] is not values:
        values = values[0]
    names = getattr(values, "dims", None) or getattr(values, "dimensions", None)
    if not isinstance(names, tuple):
        return ()
    return tuple(None if _AUTOMATIC_NAME.fullmatch(name) else name for name in map(str, names))


def check_not_crossed(frames: Names, masks: Names) -> None:
    """Refuses names that the two have in different places, where transposing is not possible."""
    for place, name in enumerate(reversed(masks[-2:]), 1):
        if name is not None and name in frames and frames[::-1].index(name) + 1 != place:
            raise ArgumentTypeError(
                f"the frames have the axes {frames} and the masks {masks}; "
                "transpose them so that both end in the same two"
            )


def aligned(frames: Any, masks: Any) -> tuple[Any, Any]:
    """Transposes the frames and the masks so that both end in the two axes that they share."""
    of_frames, of_masks = axis_names(frames), axis_names(masks)
    shared = [name for name in of_frames if name is not None and name in of_masks]
    if len(shared) > 2 and set(of_frames[-2:]) <= set(shared):
        shared = shared[-2:]
    if len(shared) == 2:
        if hasattr(frames, "dims"):
            frames = frames.transpose(..., *shared)
        if hasattr(masks, "dims"):
            masks = _at_the_same_labels(masks.transpose(..., *shared), frames, shared)
        elif list(of_masks[-2:]) != shared and len(shape_of(masks)) >= len(of_masks):
            places = [of_masks.index(name) - len(of_masks) for name in shared]
            return frames, np.moveaxis(read_pixels(masks, "the masks"), places, (-2, -1))
    check_not_crossed(axis_names(frames), axis_names(masks))
    return frames, masks


def along_leading_axes(offsets: Any, images: Any) -> Any:
    """Transposes offsets whose axes have the names of the images' leading ones, to their order."""
    if offsets is None or type(offsets) is int:
        return offsets
    own, leading = axis_names(offsets), axis_names(images)[:-2]
    if own == leading or None in own or set(own) != set(leading):
        return offsets
    if not hasattr(offsets, "dims"):
        raise ArgumentTypeError(f"the offsets have the axes {own}; transpose them to {leading}")
    return offsets.transpose(*leading)


def aligned_weights(weights: Any, leading: Names, masks: Any = None) -> Any:
    """Moves the weights' axes that have the names of the masks' leading ones last, in that order.

    Given the masks, it also puts the weights in the order of their coordinates.
    """
    own = axis_names(weights) if leading else ()
    shared = [name for name in leading if name is not None and name in own]
    if not shared:
        return weights
    if len(shared) == len(leading) and hasattr(weights, "dims"):
        weights = weights.transpose(..., *shared)
        if hasattr(masks, "dims") and weights.shape[-len(shared) :] == masks.shape[:-2]:
            weights = _at_the_same_labels(weights, masks, shared)
    elif any(own[::-1].index(name) != leading[::-1].index(name) for name in shared):
        raise ArgumentTypeError(
            f"the weights have the axes {own}; transpose them to end in the masks' {leading}"
        )
    return weights


def _at_the_same_labels(masks: Any, frames: Any, names: list[str]) -> Any:
    """Reorders the masks to the frames' coordinates, since latitudes often run the other way."""
    for name in names:
        own, theirs = (getattr(each, "indexes", {}).get(name) for each in (masks, frames))
        if own is None or theirs is None or not own.is_unique or not own.isin(theirs).all():
            continue
        start = (len(theirs) - len(own)) // 2
        centred = theirs[start : start + len(own)]
        if not own.isin(centred).all():
            raise ArgumentTypeError(
                f"the masks' coordinates along {name} are not at the frames' centre; pass "
                "masks.reindex_like(frames, fill_value=0), or masks.values to centre them"
            )
        if not own.equals(centred):
            masks = masks.sel({name: centred.values})
    return masks
