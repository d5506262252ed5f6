"""Arrays as callers pass them: their shapes before anything is read, and then their values."""

import math
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from ._dlpack import from_tensor, is_shareable, is_tensor
from ._kinds import kind_of
from .errors import ArgumentTypeError, InvalidArgumentError

_SEQUENCES = (list, tuple, range, deque)
# No mask can be inside one of these.
_PLAIN_TYPES = frozenset([bool, int, float, np.ndarray, *np.sctypeDict.values()])
_MOST_DIMENSIONS = 64
_MOST_CHUNK_PIXELS = 32 << 20


class Sliceable(Protocol):
    """An array that reads itself a part at a time, such as an h5py dataset or a Zarr array."""

    @property
    def shape(self) -> tuple[int, ...]: ...

    @property
    def dtype(self) -> Any: ...

    def __getitem__(self, index: Any, /) -> Any: ...


def shape_of(values: Any, what: str = "an array") -> tuple[int, ...]:
    """In a list the first item speaks for the rest, so converting it may still fail."""
    if type(values) is np.ndarray:
        return tuple(values.shape)
    shape: tuple[int, ...] = ()
    while isinstance(values, _SEQUENCES) and len(shape) < _MOST_DIMENSIONS:
        if not values:
            return (*shape, 0)
        # A range may be too long for `len`.
        shape += (values.index(values[-1]) + 1 if type(values) is range else len(values),)
        values = values[0]
    if isinstance(values, (int, float, list, tuple)):
        return shape
    # A set has a shape too, but is no array.
    is_array = hasattr(values, "__getitem__") or hasattr(values, "__array__")
    if not (is_array and hasattr(values, "shape")) or isinstance(values, type):
        values = from_tensor(values, what) if is_tensor(values) else np.asarray(values)
    return (*shape, *values.shape)


def as_sliceable(values: Any, what: str) -> Sliceable:
    """It reads nothing of a list, or of an array that can be sliced, and keeps any mask."""
    if type(values) is not np.ndarray:
        if isinstance(values, _SEQUENCES):
            return Listed(values, what)
        can_slice = (
            isinstance(getattr(values, "dtype", None), np.dtype)
            and hasattr(values, "shape")
            and hasattr(values, "__getitem__")
        )
        if not can_slice or isinstance(values, np.matrix) or is_shareable(values):
            return read_pixels(values, what)
    _check_real(values.dtype, what)
    array: Sliceable = values
    return array


def read_pixels(values: Any, what: str) -> NDArray[Any]:
    """With 0 for any that are masked. It may be the caller's own memory."""
    return _read(values.items if type(values) is Listed else values, what, _fill)


def read_numbers(values: Any, what: str) -> NDArray[Any]:
    """The same for what cannot be masked, such as indices."""
    return _read(values, what, refuse_masked)


def refuse_masked(array: Any, what: str) -> Any:
    if np.any(array.mask):
        raise InvalidArgumentError(f"{what} has a masked value, but only pixels may be masked")
    return array


def images_in_blocks(array: Sliceable, pixels: int, what: str) -> Iterator[NDArray[Any]]:
    """Its images in order, as stacks of about that many pixels, or of one if they are larger."""
    *lengths, height, width = array.shape
    if isinstance(array, np.ndarray) and array.size <= pixels:
        yield read_pixels(array, what).reshape(-1, height, width)
        return
    if lengths and (chunks := chunk_shape(array)):  # A file's chunk is decompressed whole.
        pixels = max(pixels, min(chunks[0] * math.prod(array.shape[1:]), _MOST_CHUNK_PIXELS))
    steps: list[int] = []
    images = pixels // (height * width)
    for length in reversed(lengths):
        steps.insert(0, max(1, images))
        images //= length
    for index in block_indices(lengths, steps):
        yield read_pixels(array[index], what).reshape(-1, height, width)


def block_indices(lengths: Sequence[int], steps: Sequence[int]) -> Iterator[tuple[slice, ...]]:
    """In C order. Unlike `itertools.product`, it does not list each axis's slices first."""
    if not lengths:
        yield ()
        return
    for first in range(0, lengths[0], steps[0]):
        for rest in block_indices(lengths[1:], steps[1:]):
            yield slice(first, min(first + steps[0], lengths[0])), *rest


def chunk_shape(array: Sliceable) -> tuple[int, ...] | None:
    chunks = getattr(array, "chunksize", None) or getattr(array, "chunks", None)
    if isinstance(chunks, tuple) and all(isinstance(side, int) for side in chunks):
        return chunks
    return None


def without_repeats(array: Sliceable) -> Sliceable:
    """A broadcast array, cut to length 1 along the axes that only repeat. Any other as it is."""
    if type(array) is not np.ndarray or all(array.strides):
        return array
    distinct: Sliceable = array[tuple(slice(None if stride else 1) for stride in array.strides)]
    return distinct


def describe(array: Sliceable) -> str:
    """For a message. A list's type is left out, since only reading it all would tell."""
    shape = tuple(array.shape)
    return f"{shape}" if type(array) is Listed else f"{shape} of {array.dtype.name}"


class Listed:
    """A list of arrays, or of lists, as a Sliceable. Only the part asked for is joined."""

    def __init__(self, items: Any, what: str) -> None:
        self.items = list(items) if isinstance(items, deque) else items
        self.shape = shape_of(items, what)
        self._what = what
        self._dtype: np.dtype[Any] | None = None

    # Not a cached_property: before Python 3.12 that holds a lock, which a fork could leave held.
    @property
    def dtype(self) -> np.dtype[Any]:
        """One that holds every item. It also checks that their shapes agree."""
        if self._dtype is None:
            self._dtype = self._common_type()
        return self._dtype

    def _common_type(self) -> np.dtype[Any]:
        if len(self.shape) <= 2:
            return read_pixels(self.items, self._what).dtype
        types, previous = set(), None
        for number, item in enumerate(self.items):
            if number and item is previous:
                continue
            array, previous = as_sliceable(item, self._what), item
            if array.shape != self.shape[1:]:
                raise InvalidArgumentError(
                    f"{self._what} must be an array: "
                    f"item {number} is {array.shape}, not {self.shape[1:]}"
                )
            types.add(array.dtype)
        return np.result_type(*types)

    def __getitem__(self, index: tuple[slice, ...]) -> NDArray[Any]:
        items = self.items[index[0]] if index else self.items
        if len(index) > 1:
            items = [as_sliceable(item, self._what)[index[1:]] for item in items]
        return read_pixels(items, self._what).astype(self.dtype, copy=False)


_Unmask = Callable[[Any, str], Any]


def _read(values: Any, what: str, unmask: _Unmask) -> NDArray[Any]:
    try:
        array = values if type(values) is np.ndarray else np.asarray(_unmask(values, what, unmask))
    except InvalidArgumentError:
        raise
    except (ValueError, RecursionError) as error:
        raise InvalidArgumentError(f"{what} must be an array: {error}") from None
    if array.dtype.kind not in "buif":
        # NumPy wraps what is no array in one with no dimensions.
        # An int is wrapped too if it is too large, and naming its type would mislead.
        is_wrapped = not array.ndim and not isinstance(values, np.ndarray | np.generic | int)
        raise _not_real(what, kind_of(values) if is_wrapped else array.dtype)
    return array


def _unmask(values: Any, what: str, unmask: _Unmask) -> Any:
    """Passes each masked array, however deep in lists, to `unmask`. NumPy would drop its mask."""
    if isinstance(values, _SEQUENCES):
        if _PLAIN_TYPES.issuperset(map(type, values)):
            return values
        return [_unmask(item, what, unmask) for item in values]
    if is_tensor(values):
        return from_tensor(values, what)
    array = np.asanyarray(values)
    # Not `isinstance`, which would make every program import numpy.ma.
    return unmask(array, what) if hasattr(array, "filled") else array


def _fill(array: Any, what: str) -> Any:
    _check_real(array.dtype, what)
    return array.filled(0)


def _check_real(dtype: np.dtype[Any], what: str) -> None:
    if dtype.kind not in "buif":
        raise _not_real(what, dtype)


def _not_real(what: str, found: object) -> ArgumentTypeError:
    advice = {
        "AttachedSet": "a set's pixels are its .source",
        "Samples": "samples go after the scene",
    }.get(str(found), "pass an array, or a list, of bool, integers or floats")
    return ArgumentTypeError(f"{what} must hold real numbers, not {found}; {advice}")
