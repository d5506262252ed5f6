"""Reads the offsets of a stack's frames, and broadcasts `apply`'s masks with their offsets."""

import math

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ._inputs.arrays import read_numbers, shape_of
from ._samples import AttachedSet, Samples
from .errors import ArgumentTypeError, InvalidArgumentError

_Axes = tuple[int, ...]


def read_frame_offsets(
    dx: ArrayLike | None, dy: ArrayLike | None, leading: _Axes | None
) -> NDArray[np.float64] | None:
    """Returns each frame's dx and dy along a last axis, or one pair for all, or None for none.

    `leading` is the shape of the frames without their last two axes, or None for an iterator.
    """
    given = _given(frame_dx=dx, frame_dy=dy)
    if not given:
        return None
    shape: _Axes = ()
    for what, values in given.items():
        own = shape_of(values, what)
        if leading is None and len(own) == 1:
            leading = own
        if own not in ((), leading):
            wanted = "one axis" if leading is None else f"the shape {leading}"
            raise InvalidArgumentError(
                f"{what} has the shape {own}; give one for each frame, with {wanted}, "
                "or one for all"
            )
        shape = shape or own
    offsets = np.zeros((*shape, 2))
    for what, values in given.items():
        array = read_numbers(values, what, "pixel")
        if array.dtype.kind == "b":
            raise ArgumentTypeError(f"{what} must hold real numbers, not bool")
        if not (finite := np.isfinite(array)).all():
            at = int(finite.argmin())
            raise InvalidArgumentError(f"frame {at}: {what} is {array.flat[at]}")
        offsets[..., int(what == "frame_dy")] = array
    return offsets


def for_all_frames(
    offsets: NDArray[np.float64] | None, leading: _Axes
) -> NDArray[np.float64] | None:
    """Returns a contiguous pair for each frame, or None if all are 0."""
    if offsets is None or not offsets.any():
        return None
    return np.ascontiguousarray(np.broadcast_to(offsets, (*leading, 2)))


def greatest_offset(
    dx: ArrayLike | None, dy: ArrayLike | None, of_frames: NDArray[np.float64] | None
) -> float:
    """No sample is moved further than this along either axis."""
    own = (read_numbers(values, what, "pixel") for what, values in _given(dx=dx, dy=dy).items())
    most = max((float(np.abs(each.astype(float)).max(initial=0)) for each in own), default=0)
    return most if of_frames is None else most + float(np.abs(of_frames).max(initial=0))


def check_frame_count(offsets: NDArray[np.float64] | None, frames: int, *, is_all: bool) -> None:
    """Checks an iterator's frames against their offsets. It may have more, unless `is_all`."""
    if offsets is None or offsets.ndim == 1:
        return
    if frames > len(offsets) or (is_all and frames < len(offsets)):
        found = "more frames" if frames > len(offsets) else f"only {frames} frames"
        raise InvalidArgumentError(
            f"frame_dx and frame_dy are for {len(offsets)} frames, but there are {found}"
        )


def broadcast_layout(masks: _Axes, dx: ArrayLike | None, dy: ArrayLike | None) -> _Axes:
    """Returns the masks' leading axes, broadcast with those of the offsets. Nothing is read."""
    layout = masks
    for what, values in _given(dx=dx, dy=dy).items():
        own = shape_of(values, what)
        axes = max(len(own), len(layout))
        pairs = list(
            zip(*((1,) * (axes - len(each)) + each for each in (own, layout)), strict=True)
        )
        if any(1 not in pair and pair[0] != pair[1] for pair in pairs):
            others = f"the masks' {masks}" + ("" if layout == masks else " and dx")
            raise InvalidArgumentError(
                f"{what} has the shape {own}, which does not broadcast with {others}"
            )
        layout = tuple(theirs if ours == 1 else ours for ours, theirs in pairs)
    return layout


def broadcast_samples(
    attached: AttachedSet,
    masks: _Axes,
    layout: _Axes,
    dx: ArrayLike | None,
    dy: ArrayLike | None,
    degrees: ArrayLike | None = None,
) -> Samples:
    """Returns a sample for each element of `layout`, of a set with the leading axes `masks`.

    With `degrees`, which then have those axes, the masks are a Recipe's template at those angles.
    """
    if 0 in layout:
        return attached.spin(0, 0) if degrees is None else attached.at_angles([])
    offsets = {
        what: np.broadcast_to(read_numbers(values, what, "pixel"), layout).reshape(-1)
        for what, values in _given(dx=dx, dy=dy).items()
    }
    if degrees is not None:
        angles = np.broadcast_to(read_numbers(degrees, "degrees", "degree"), layout)
        return attached.at_angles(angles.reshape(-1), **offsets)
    if math.prod(layout) == attached.count:
        return attached.spin(0, None, **offsets)
    indices = np.broadcast_to(np.arange(attached.count).reshape(masks), layout)
    return attached.conical(indices.reshape(-1), **offsets)


def _given(**offsets: ArrayLike | None) -> dict[str, ArrayLike]:
    """Leaves out the defaults, None and 0, which need no reading."""
    return {
        what: values
        for what, values in offsets.items()
        if values is not None and not (type(values) is int and values == 0)
    }
