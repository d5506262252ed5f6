"""Turns what callers pass into what the protocol can carry, or says why it cannot."""

import operator
import os
import reprlib
from collections.abc import Sequence
from typing import Any, SupportsIndex

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from ..errors import ArgumentTypeError, InvalidArgumentError, LimitError
from .arrays import (
    as_sliceable,
    as_type,
    describe,
    read_numbers,
    read_pixels,
    refuse_masked,
    shape_of,
)
from .dlpack import on_gpu
from .gpu_arrays import GpuArray
from .kinds import kind_of, wrong_kind
from .pixel_types import HELD_TYPES, own_type

File = str | os.PathLike[str]
Shape = tuple[int, int]

# No server's flags can raise these two limits.
MAX_SIDE = 65536
_MOST_RETICLES = 1 << 24
_INT32_MIN, _INT32_MAX = -(2**31), 2**31 - 1


def integer(
    value: SupportsIndex, what: str, least: int = _INT32_MIN, most: int = _INT32_MAX
) -> int:
    if type(value) is not int and hasattr(value, "filled"):
        refuse_masked(value, what)
    try:
        number = operator.index(value)
    except TypeError:
        shown = repr(value) if isinstance(value, float) else kind_of(value)
        raise ArgumentTypeError(f"{what} must be an integer, not {shown}") from None
    if not least <= number <= most:
        raise InvalidArgumentError(f"{what} must be {least} to {most}, not {number}")
    return number


def reticle_count(count: int) -> int:
    if isinstance(count, int) and count > _MOST_RETICLES:
        raise LimitError(f"{count} reticles in a set exceed the limit of {_MOST_RETICLES}")
    return integer(count, "the count of reticles", least=1)


def byte_size(size: int) -> str:
    power = min(max(size.bit_length() - 1, 0) // 10, 6)
    return f"{size / 1024**power:.1f} {' KMGTPE'[power]}iB" if power else f"{size} B"


def integer_array(values: ArrayLike, what: str) -> NDArray[np.int64]:
    """Returns a copy as int64. Whole floats, as from `np.round`, pass; nothing is rounded here."""
    array = read_numbers(values, what)
    if array.dtype.kind == "b":
        raise ArgumentTypeError(f"{what} must hold integers, not bool")
    if array.dtype.kind != "f" and not np.count_nonzero(array.astype(np.int32) != array):
        return array.astype(np.int64)
    wide = array.astype(np.float64)
    good = (wide >= _INT32_MIN) & (wide <= _INT32_MAX) & (wide == np.rint(wide))
    if not good.all():
        at = int(good.argmin())
        kind = InvalidArgumentError if wide.flat[at].is_integer() else ArgumentTypeError
        raise kind(f"{what}: value {at}, {array.flat[at]}, is not a 32-bit integer")
    return array.astype(np.int64)


def image_shape(shape: Sequence[int], what: str) -> Shape:
    if len(given := shape_of(shape)) > 1:
        raise wrong_kind(f"the shape of a {what}", "(height, width)", shape, "pass its .shape")
    if given != (2,):
        raise ArgumentTypeError(
            f"the shape of a {what} is (height, width), not {reprlib.repr(shape)}"
        )
    height, width = (integer(side, f"a side of the {what}") for side in shape)
    if min(height, width) < 1:
        raise InvalidArgumentError(f"a {what} of {height} x {width} has no pixels")
    if max(height, width) > MAX_SIDE:
        raise LimitError(f"a {what} of {height} x {width} exceeds the limit of {MAX_SIDE} a side")
    return height, width


def pixel_type(dtype: DTypeLike | None) -> np.dtype[Any]:
    """Returns the narrowest of a session's types that holds `dtype`."""
    named = _numpy_type(dtype)
    for candidate in HELD_TYPES:
        if np.can_cast(named, candidate):
            return candidate
    raise ArgumentTypeError(f"a scene cannot be {named}; float64 is the widest type")


def _numpy_type(dtype: Any) -> np.dtype[Any]:
    """Also takes an array, for its type, or a PyTorch type, for the NumPy type that holds it."""
    if isinstance(dtype, np.ndarray | np.generic) and not isinstance(dtype, str):
        return np.dtype(dtype.dtype)
    if type(dtype).__module__ == "torch" and type(dtype).__name__ == "dtype":
        dtype = str(dtype).removeprefix("torch.").replace("bfloat16", "float32")
    try:
        named: np.dtype[Any] = np.dtype(dtype)
    except (TypeError, ValueError, SyntaxError):
        raise ArgumentTypeError(
            "dtype must be a NumPy type, such as np.float32 or scene.dtype, "
            f"not {reprlib.repr(dtype)}; leave it out for float64"
        ) from None
    return named


def scene_array(
    scene: ArrayLike, shape: Shape, dtype: np.dtype[Any], what: str = "the scene"
) -> NDArray[Any]:
    """Returns the scene in a type that `dtype` holds. It may be the caller's own memory."""
    if type(scene) is np.ndarray and scene.dtype == dtype and scene.shape == shape:
        return scene
    array = as_sliceable(scene, what)
    if array.shape == shape:
        array = pixels = read_pixels(array, what)
        if np.can_cast(pixels.dtype, dtype):
            return as_type(pixels, own_type(pixels.dtype, dtype), what)
    raise not_for_session(f"{what} is {describe(array)}", tuple(array.shape), shape, dtype)


def scene_on_gpu(
    scene: ArrayLike, shape: Shape, dtype: np.dtype[Any], what: str = "the scene"
) -> GpuArray | None:
    """Returns a view of the scene, checked as by `scene_array`, if it is on a GPU."""
    view = scene if type(scene) is GpuArray else on_gpu(scene)
    if view is None or (
        view.shape == shape and (view.dtype == dtype or np.can_cast(view.dtype, dtype))
    ):
        return view
    raise not_for_session(f"{what} is {describe(view)}", view.shape, shape, dtype)


def not_for_session(
    subject: str, given: tuple[int, ...], shape: Shape, dtype: np.dtype[Any]
) -> InvalidArgumentError:
    """Words the error for scenes of shape `given`. If that shape is right, their type is wrong."""
    fault = f"{subject}, but the session was opened for {shape} of {dtype.name}"
    if given == shape:
        advice = f"pass .astype(np.{dtype.name})"
        if dtype != np.float64:
            advice += ", or open the session with a wider dtype"
    elif len(given) == 2:
        return InvalidArgumentError(fault)
    elif given[-2:] == shape:
        advice = "pass one scene at a time, or all of them to process_stack"
    else:
        advice = "pass an array of (height, width)"
    return ArgumentTypeError(f"{fault}; {advice}")


def rectangles(values: ArrayLike, shape: Shape) -> NDArray[np.int32]:
    """Checks the argument `changed`, and returns a row of top, left, height and width for each."""
    rects: list[Any]
    # A short list of tuples of int, the usual case, is quicker to check without NumPy.
    if isinstance(values, list) and len(values) <= 8 and all(map(_is_four_ints, values)):
        rects = values
    else:
        given = shape_of(values, "changed")
        if given[1:] != (4,) and 0 not in given:
            raise ArgumentTypeError("changed must be a list of (top, left, height, width)")
        array = integer_array(values, "changed")
        rects = array.tolist() if array.size else []
    for top, left, height, width in rects:
        if not (0 <= top < top + height <= shape[0] and 0 <= left < left + width <= shape[1]):
            raise InvalidArgumentError(
                f"the rectangle {top, left, height, width} is empty or leaves the {shape} scene"
            )
    return np.array(rects, np.int32)


def _is_four_ints(row: object) -> bool:
    return (
        type(row) is tuple
        and len(row) == 4
        and type(row[0]) is type(row[1]) is type(row[2]) is type(row[3]) is int
    )
