"""Turns what callers pass into what the protocol can carry, or says why it cannot."""

import operator
import os
from collections.abc import Sequence
from typing import Any, SupportsIndex

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from .errors import InvalidArgumentError, LimitError

File = str | os.PathLike[str]
Shape = tuple[int, int]
Rects = list[list[int]]
"""Top, left, height and width of each."""

MAX_SIDE = 65536
_INT32_MIN, _INT32_MAX = -(2**31), 2**31 - 1
_PIXEL_TYPES = [np.dtype(code) for code in ("u1", "<u2", "<f4", "<f8")]


def integer(
    value: SupportsIndex, what: str, least: int = _INT32_MIN, most: int = _INT32_MAX
) -> int:
    try:
        number = operator.index(value)
    except TypeError:
        raise InvalidArgumentError(f"{what} must be an integer, not {value!r}") from None
    if not least <= number <= most:
        raise InvalidArgumentError(f"{what} must be {least} to {most}, not {number}")
    return number


def real_array(values: ArrayLike, what: str) -> NDArray[Any]:
    try:
        array = np.asarray(values)
    except ValueError as error:
        raise InvalidArgumentError(f"{what} must be an array: {error}") from None
    if array.dtype.kind not in "buif":
        raise InvalidArgumentError(f"{what} must hold real numbers, not {array.dtype}")
    return array


def integer_array(values: ArrayLike, what: str) -> NDArray[np.int64]:
    """A copy. Whole floats pass, so that the result of `np.round` does; nothing is rounded here."""
    array = real_array(values, what)
    if array.dtype.kind == "b":
        raise InvalidArgumentError(f"{what} must hold integers, not bool")
    if array.dtype.kind != "f" and np.array_equal(array.astype(np.int32), array):
        return array.astype(np.int64)
    wide = array.astype(np.float64)
    good = (wide >= _INT32_MIN) & (wide <= _INT32_MAX) & (wide == np.rint(wide))
    if not good.all():
        at = int(good.argmin())
        raise InvalidArgumentError(f"{what}: value {at}, {array.flat[at]}, is not a 32-bit integer")
    return array.astype(np.int64)


def image_shape(shape: Sequence[int], what: str) -> Shape:
    if np.shape(shape) != (2,):
        raise InvalidArgumentError(f"the shape of a {what} is (height, width), not {shape!r}")
    height, width = (integer(side, f"a side of the {what}") for side in shape)
    if min(height, width) < 1:
        raise InvalidArgumentError(f"a {what} of {height} x {width} has no pixels")
    if max(height, width) > MAX_SIDE:
        raise LimitError(f"a {what} of {height} x {width} exceeds the limit of {MAX_SIDE} a side")
    return height, width


def pixel_type(dtype: DTypeLike) -> np.dtype[Any]:
    """The narrowest of the protocol's types that holds `dtype`."""
    for candidate in _PIXEL_TYPES:
        if np.can_cast(dtype, candidate):
            return candidate
    raise InvalidArgumentError(f"a scene cannot be {np.dtype(dtype)}; float64 is the widest type")


def scene_array(scene: ArrayLike, shape: Shape, dtype: np.dtype[Any]) -> NDArray[Any]:
    """The scene as `dtype`, with whatever strides it has. It may be the caller's own memory."""
    if type(scene) is np.ndarray and scene.dtype == dtype and scene.shape == shape:
        return scene
    array = real_array(scene, "the scene")
    if array.shape != shape or not np.can_cast(array.dtype, dtype):
        raise InvalidArgumentError(
            f"the scene is {array.shape} of {array.dtype.name}, "
            f"but the session was opened for {shape} of {dtype.name}"
        )
    return array.astype(dtype, copy=False)


def rectangles(values: ArrayLike, shape: Shape) -> Rects:
    array = integer_array(values, "changed")
    if array.size == 0:
        return []
    if array.ndim != 2 or array.shape[1] != 4:
        raise InvalidArgumentError("changed must be a list of (top, left, height, width)")
    rects: Rects = array.tolist()
    for top, left, height, width in rects:
        if not (0 <= top < top + height <= shape[0] and 0 <= left < left + width <= shape[1]):
            raise InvalidArgumentError(
                f"the rectangle {top, left, height, width} is empty or leaves the {shape} scene"
            )
    return rects
