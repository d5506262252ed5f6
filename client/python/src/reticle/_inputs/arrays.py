"""Finds the shapes of callers' arrays without reading them, and then reads their values."""

import math
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from ..errors import ArgumentTypeError, InvalidArgumentError
from .dlpack import from_tensor, is_shareable, is_tensor, on_gpu
from .foreign import Pages, computed, has_pages, refuse_aperture, refuse_sparse, unwrapped
from .kinds import NotAnArray, kind_of
from .units import as_pixels, check_same_unit, in_unit, unit_of

_SEQUENCES = (list, tuple, range, deque)
# Values of these types have no mask or unit, so a list of them can go straight to NumPy.
_PLAIN_TYPES = frozenset([bool, int, float, np.ndarray, *np.sctypeDict.values()])
MOST_DIMENSIONS = 64
_MOST_CHUNK_PIXELS = 32 << 20


class Sliceable(Protocol):
    """An array that reads itself a part at a time, such as an h5py dataset or a Zarr array."""

    @property
    def shape(self) -> tuple[int, ...]: ...

    @property
    def dtype(self) -> Any: ...

    def __getitem__(self, index: Any, /) -> Any: ...


class WiderTypeError(ArgumentTypeError):
    """An array gave values that its `dtype` cannot hold, as a packed netCDF variable does."""

    dtype: np.dtype[Any]
    """A type that holds both the values and the declared `dtype`."""


def shape_of(values: Any, what: str = "an array") -> tuple[int, ...]:
    """Returns the shape, judging a list by its first item. A ragged one fails only when read."""
    if type(values) is np.ndarray:
        return tuple(values.shape)
    shape: tuple[int, ...] = ()
    while isinstance(values, _SEQUENCES) and len(shape) < MOST_DIMENSIONS:
        if not values:
            return (*shape, 0)
        # `len` overflows on a very long range.
        shape += (values.index(values[-1]) + 1 if type(values) is range else len(values),)
        values = values[0]
    if isinstance(values, (int, float, list, tuple, NotAnArray)):
        return shape
    values = unwrapped(values)
    is_array = hasattr(values, "__getitem__") or hasattr(values, "__array__")
    if not (is_array and hasattr(values, "shape")) or isinstance(values, type):
        values = from_tensor(values, what) if is_tensor(values) else np.asarray(values)
    return (*shape, *values.shape)


def as_sliceable(values: Any, what: str) -> Sliceable:
    """Wraps a list, or passes on a sliceable array, unread and with any mask. It reads the rest."""
    if type(values) is not np.ndarray:
        if isinstance(values, _SEQUENCES):
            return Listed(values, what)
        refuse_sparse(values, what)
        values = on_gpu(values) or unwrapped(values)
        can_slice = (
            isinstance(getattr(values, "dtype", None), np.dtype)
            and hasattr(values, "shape")
            and hasattr(values, "__getitem__")
        )
        if not can_slice or isinstance(values, np.matrix) or is_shareable(values):
            return read_pixels(values, what)
    check_real(values.dtype, what)
    array: Sliceable = values
    return array


def as_images(values: Any, what: str) -> Sliceable:
    """Does as `as_sliceable`, but takes a Pillow image of several pages as a stack of them."""
    return Pages(values) if has_pages(values) else as_sliceable(values, what)


def read_pixels(values: Any, what: str) -> NDArray[Any]:
    """Reads the values, with 0 for masked ones. The result may be the caller's own memory."""
    return _read(values.items if type(values) is Listed else values, what, _plain_pixels)


def read_numbers(values: Any, what: str, unit: str = "") -> NDArray[Any]:
    """Reads values that may not be masked, such as indices. `unit` is as for `in_unit`."""

    def plain(values: Any, what: str) -> Any:
        array = np.asanyarray(in_unit(values, unit, what))
        return refuse_masked(array, what) if hasattr(array, "filled") else array

    return _read(values, what, plain)


def as_type(array: NDArray[Any], dtype: np.dtype[Any], what: str) -> NDArray[Any]:
    """Returns the array C-contiguous as `dtype`, copied if need be. No value may change."""
    if not np.can_cast(array.dtype, dtype):
        error = WiderTypeError(
            f"{what} gave {array.dtype.name}, which {dtype.name} cannot hold; "
            "open the session with a wider dtype"
        )
        error.dtype = np.promote_types(array.dtype, dtype)
        raise error
    if dtype.kind == "f":
        _check_exact(array, what)
    return np.ascontiguousarray(array, dtype)


def _check_exact(array: NDArray[Any], what: str) -> None:
    """Refuses 64-bit integers that float64 would round, though NumPy calls that cast safe."""
    if array.dtype.kind not in "iu" or array.itemsize < 8 or not array.size:
        return
    if int(array.min()) >= -(2**53) and int(array.max()) <= 2**53:
        return
    # Beyond 2**53, an integer is exact only if it is a multiple of float64's spacing there.
    spacing = np.maximum(np.spacing(np.abs(array.astype(np.float64))), 1).astype(array.dtype)
    if (rounded := array % spacing != 0).any():
        raise InvalidArgumentError(
            f"float64 cannot hold {array.flat[rounded.argmax()]}, in {what}, exactly; "
            "if rounding will do, pass .astype(np.float64)"
        )


def refuse_masked(array: Any, what: str) -> Any:
    if np.any(array.mask):
        raise InvalidArgumentError(f"{what} has a masked value, but only pixels may be masked")
    return array


def images_in_blocks(array: Sliceable, pixels: int, what: str) -> Iterator[NDArray[Any]]:
    """Yields the images in order, in stacks of about `pixels`, or singly if they are larger."""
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
    for index in block_indices(array, steps):
        yield read_pixels(array[index], what).reshape(-1, height, width)


def block_indices(
    array: Sliceable, steps: Sequence[int], axis: int = 0
) -> Iterator[tuple[slice, ...]]:
    """Yields the index of each block of at most `steps` along the leading axes, in C order."""
    if axis == len(steps):
        yield ()
        return
    for part in _slices(_chunk_lengths(array, axis), steps[axis]):
        for rest in block_indices(array, steps, axis + 1):
            yield part, *rest


def _chunk_lengths(array: Sliceable, axis: int) -> tuple[int, ...]:
    """Returns a Dask array's chunk lengths, which may differ. Any other array is one chunk."""
    chunks = getattr(array, "chunks", None)
    if isinstance(chunks, tuple) and isinstance(lengths := chunks[axis], tuple):
        return lengths
    return (array.shape[axis],)


def _slices(chunks: Sequence[int], step: int) -> Iterator[slice]:
    """Yields slices of up to `step`. Dask recomputes a chunk for each slice, so few are cut."""
    first = end = 0
    for length in chunks:
        if end > first and end + length - first > step:
            yield slice(first, end)
            first = end
        end += length
        while end - first > step:
            yield slice(first, first + step)
            first += step
    if end > first:
        yield slice(first, end)


def chunk_shape(array: Sliceable) -> tuple[int, ...] | None:
    """Returns the shape of the array's largest chunk, or None if it has no chunks."""
    chunks = getattr(array, "chunks", None)
    if not isinstance(chunks, tuple):
        return None
    return tuple(max(side) if isinstance(side, tuple) else side for side in chunks)


def without_repeats(array: Sliceable) -> Sliceable:
    """Cuts a broadcast array to length 1 along the axes that only repeat. Others are unchanged."""
    if type(array) is not np.ndarray or all(array.strides):
        return array
    distinct: Sliceable = array[tuple(slice(None if stride else 1) for stride in array.strides)]
    return distinct


def describe(array: Sliceable) -> str:
    """Describes an array for a message, but not a list's type, which only reading it would tell."""
    shape = tuple(array.shape)
    return f"{shape}" if type(array) is Listed else f"{shape} of {array.dtype.name}"


class Listed:
    """A list of arrays, or of lists, as a Sliceable. Only the part asked for is joined."""

    def __init__(self, items: Any, what: str) -> None:
        self.items = list(items) if isinstance(items, deque) else items
        self.shape = shape_of(items, what)
        self._what = what
        self._dtype: np.dtype[Any] | None = None

    # This is no cached_property: until Python 3.12 that takes a lock, which a fork may keep.
    @property
    def dtype(self) -> np.dtype[Any]:
        """A type that holds every item. Finding it also checks that the items' shapes agree."""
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
            if has_pages(item):
                raise ArgumentTypeError(
                    f"item {number} of {self._what} is an image of several pages; "
                    "pass that image alone, or np.array(page) of each"
                )
            check_same_unit(unit_of(self.items[0]), unit_of(item), self._what)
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
        if self.dtype == np.float64:  # NumPy would silently round large integers among floats.
            for item in items:
                if isinstance(item, np.ndarray):
                    _check_exact(item, self._what)
        return read_pixels(items, self._what)


# A function that strips an array of its mask or unit.
_MakePlain = Callable[[Any, str], Any]


def _read(values: Any, what: str, plain: _MakePlain) -> NDArray[Any]:
    try:
        array = values if type(values) is np.ndarray else np.asarray(_stripped(values, what, plain))
    except InvalidArgumentError:
        raise
    except (ValueError, RecursionError) as error:
        raise InvalidArgumentError(f"{what} must be an array: {error}") from None
    if array.dtype.kind not in "buif":
        # NumPy wraps any other object in an array of no dimensions, so name that object's type. It
        # also wraps an int that is too large, but there the type is not the fault.
        is_wrapped = not array.ndim and not isinstance(values, np.ndarray | np.generic | int)
        raise _not_real(what, kind_of(values) if is_wrapped else array.dtype)
    return array


def _stripped(values: Any, what: str, plain: _MakePlain) -> Any:
    """Passes each array, however deep in lists, to `plain`. NumPy would drop its mask and unit."""
    if isinstance(values, _SEQUENCES):
        if _PLAIN_TYPES.issuperset(map(type, values)):
            return values
        return [_stripped(item, what, plain) for item in values]
    if isinstance(values, NotAnArray):
        raise _not_real(what, kind_of(values))
    refuse_sparse(values, what)
    return from_tensor(values, what) if is_tensor(values) else plain(computed(values), what)


def _plain_pixels(values: Any, what: str) -> Any:
    refuse_aperture(values, what)
    array: Any = np.asanyarray(as_pixels(values, what))
    # Testing for MaskedArray by `isinstance` would make every program import numpy.ma.
    if not hasattr(array, "filled"):
        return array
    check_real(array.dtype, what)
    return array.filled(0)


def check_real(dtype: np.dtype[Any], what: str) -> None:
    if dtype.kind not in "buif":
        raise _not_real(what, dtype)


def _not_real(what: str, found: object) -> ArgumentTypeError:
    advice = {
        "AttachedSet": "a set's pixels are its .source",
        "Samples": "samples go after the scene",
        "Recipe": "its pixels are np.asarray(recipe)",
        "ReticleSet": "its pixels are np.asarray(reticles)",
    }.get(str(found), "pass an array, or a list, of bool, integers or floats")
    return ArgumentTypeError(f"{what} must hold real numbers, not {found}; {advice}")
