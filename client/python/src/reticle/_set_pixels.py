"""Feeds a set's pixels to the C++ library, which encodes them, in blocks of a type it takes."""

import math
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ._inputs.arguments import Shape
from ._inputs.arrays import Sliceable, as_sliceable, images_in_blocks, read_pixels
from ._inputs.units import unit_of
from .errors import InvalidArgumentError, LoaderError

Loader = Callable[[int], ArrayLike]
Pixels = NDArray[Any] | Callable[[int, int], NDArray[Any]]
"""All of a set's pixels, or a function of (first, wanted), as `_native.new_set` takes them."""

FLOAT32 = np.dtype("<f4")
_BLOCK_PIXELS = 1 << 18


class OtherTypeError(InvalidArgumentError):
    """Some reticles do not fit the type that the first had, or that their array declared."""


def mask_type(dtype: np.dtype[Any]) -> np.dtype[Any]:
    """Masks of bool, uint8 and int8 keep their type. All others become float32."""
    return dtype if dtype.itemsize == 1 else FLOAT32


def reticles_in_a_block(shape: Shape) -> int:
    return max(1, _BLOCK_PIXELS // math.prod(shape))


def needs_no_copy(array: Sliceable) -> bool:
    """Whether the C++ library can read the array where it lies."""
    return (
        isinstance(array, np.ndarray)
        and not hasattr(array, "filled")
        and unit_of(array) is None
        and array.dtype in (FLOAT32, np.bool_, np.uint8)
        and array.flags.c_contiguous
        and array.flags.aligned
    )


def of_array(array: Sliceable, dtype: np.dtype[Any]) -> Pixels:
    """Reads an array of (..., height, width). The result is for one thread at a time."""
    return np.asarray(array) if needs_no_copy(array) else _ArrayBlocks(array, dtype)


def of_stack(stack: NDArray[Any]) -> Pixels:
    """Reads an array of (count, height, width) in memory. Threads may share the result."""
    step, dtype = reticles_in_a_block(stack.shape[1:]), mask_type(stack.dtype)
    return lambda first, wanted: _converted(stack[first : first + min(wanted, step)], dtype)


def of_loader(loader: Loader, shape: Shape, known: list[Any], dtype: np.dtype[Any]) -> Pixels:
    """Reads a loader's reticles. `known` may hold reticle 0, which saves the first call."""

    def load_block(first: int, wanted: int) -> NDArray[Any]:
        block = np.empty((min(wanted, reticles_in_a_block(shape)), *shape), dtype)
        for index, place in enumerate(block, first):
            loaded = known.pop() if known else load(loader, shape, index)
            pixels = read_pixels(loaded, f"reticle {index}")
            _check_fits(pixels, dtype, index)
            with np.errstate(over="ignore", under="ignore"):
                place[...] = pixels
        return _converted(block, dtype)

    return load_block


def load(loader: Loader, shape: Shape, index: int) -> Sliceable:
    try:
        loaded = loader(index)
    except Exception as error:
        raise LoaderError(f"cannot load reticle {index}: {error!r}") from error
    pixels = as_sliceable(loaded, f"reticle {index}")
    if pixels.shape != shape:
        raise InvalidArgumentError(f"reticle {index} is {pixels.shape}, not {shape}")
    return pixels


class _ArrayBlocks:
    """Reads an array in blocks that follow its chunks, so that each is decompressed only once."""

    def __init__(self, array: Sliceable, dtype: np.dtype[Any]) -> None:
        self._array = array
        self._dtype = dtype
        self._blocks: Iterator[NDArray[Any]] = iter(())
        self._block: NDArray[Any] = np.empty(0)
        self._first = 0

    def __call__(self, first: int, wanted: int) -> NDArray[Any]:
        if first == 0:  # Every pass over the set begins at 0, and goes on in order.
            self._blocks = images_in_blocks(self._array, _BLOCK_PIXELS, "the reticles")
            self._block, self._first = np.empty(0), 0
        if first == self._first + len(self._block):
            self._block, self._first = next(self._blocks), first
        start = first - self._first
        _check_fits(self._block, self._dtype, first)
        return _converted(self._block[start : start + wanted], self._dtype)


def _check_fits(pixels: NDArray[Any], dtype: np.dtype[Any], index: int) -> None:
    if dtype != FLOAT32 and not np.can_cast(pixels.dtype, dtype):
        raise OtherTypeError(f"reticle {index} is {pixels.dtype}, and was {dtype}")


def _converted(block: NDArray[Any], dtype: np.dtype[Any]) -> NDArray[Any]:
    """Returns the block in the form that the C++ library reads, which may be the same memory."""
    with np.errstate(over="ignore", under="ignore"):
        block = block.astype(dtype, order="C", copy=not block.flags.aligned)
    # The library takes int8 with 128 added, which flipping the top bit does.
    return block.view(np.uint8) ^ 0x80 if dtype == np.int8 else block
