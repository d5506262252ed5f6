"""Reads the entries of SciPy's sparse matrices and arrays, and of pydata's `sparse` arrays.

Neither library is imported, and none of their conversions is called: those trust the index arrays,
and some sort the caller's in place.
"""

import itertools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..errors import ArgumentTypeError, InvalidArgumentError
from .arrays import check_real
from .foreign import sparse_library

# An array of indices for each axis, and the values. Neither has been checked.
_Entries = tuple[Sequence[NDArray[Any]], NDArray[Any]]


def read_entries(
    array: Any, leading_axes: int, first_mask: int = 0
) -> tuple[NDArray[np.int64], NDArray[np.float64]]:
    """Returns the entries' flat indices in the dense array, and their values.

    Adding the values at one index in order, and rounding to float32, gives the dense array's pixel.
    The first `leading_axes` count the masks, which errors number from `first_mask`.
    """
    check_real(array.dtype, "the masks")
    if (fill := getattr(array, "fill_value", 0)) != 0:
        raise InvalidArgumentError(
            f"the sparse masks have a fill_value of {fill}, not 0; pass their .todense()"
        )
    layout = array.shape[:leading_axes]
    try:
        indices, values = _entries(array)
    except _PointerError as error:
        # The line is a mask if the pointers run along just the masks' axes.
        is_mask = error.axes == tuple(range(leading_axes))
        mask = error.line if is_mask else None if layout else 0
        raise _damaged(mask, first_mask, f"its indptr is wrong at {error.line}") from None
    if len(indices) != len(array.shape) or values.ndim != 1:
        raise _damaged(None, first_mask, "its indices or its data have the wrong number of axes")
    for axis, (index, length) in enumerate(zip(indices, array.shape, strict=True)):
        if index.shape != values.shape or index.dtype.kind not in "iu":
            raise _damaged(None, first_mask, "it does not have a whole index for each value")
        if index.size and (index.min() < 0 or index.max() >= length):
            at = int(((index < 0) | (index >= length)).argmax())
            place = tuple(int(each[at]) for each in indices)
            mask = int(_flat(indices[:leading_axes], layout)[at]) if layout else 0
            fault = f"its entry at {place} is outside its shape, {tuple(array.shape)}"
            raise _damaged(mask if axis >= leading_axes else None, first_mask, fault)
    places = _flat(indices, array.shape)
    if values.dtype == np.float64:
        return places, np.require(values, requirements=["C", "A"])
    with np.errstate(all="ignore"):
        places, values = _without_duplicates(places, values)
        return places, values.astype(np.float32, copy=False).astype(np.float64)


def _damaged(mask: int | None, first_mask: int, fault: str) -> InvalidArgumentError:
    name = "" if mask is None else f"reticle {first_mask + mask}: "
    return InvalidArgumentError(f"{name}the sparse array is damaged: {fault}")


def _flat(indices: Sequence[NDArray[Any]], shape: Sequence[int]) -> NDArray[np.int64]:
    places = indices[0].astype(np.int64)
    for index, length in zip(indices[1:], shape[1:], strict=True):
        places *= length
        np.add(places, index, out=places, dtype=np.int64, casting="unsafe")
    return places


def _without_duplicates(
    places: NDArray[np.int64], values: NDArray[Any]
) -> tuple[NDArray[np.int64], NDArray[Any]]:
    """Adds the values at one place in their own type, as SciPy does: True and True are True."""
    if (places[1:] > places[:-1]).all() or np.diff(np.sort(places)).all():
        return places, values
    distinct, owners = np.unique(places, return_inverse=True)
    sums = np.zeros(len(distinct), values.dtype)
    np.add.at(sums, owners, values)
    return distinct, sums


def _entries(array: Any) -> _Entries:
    if sparse_library(array) == "scipy":
        form = array.format
    else:
        form = "gcxs" if hasattr(array, "indptr") else "coo" if hasattr(array, "coords") else "dok"
    if form == "coo":
        return array.coords if hasattr(array, "coords") else (array.row, array.col), array.data
    if form in ("csr", "csc", "gcxs"):
        if len(array.shape) == 1:
            return (array.indices,), array.data
        axes = array.compressed_axes if form == "gcxs" else (0,) if form == "csr" else (1,)
        return _compressed(array.shape, tuple(axes), array.indptr, array.indices, array.data)
    if form == "bsr":
        return _blocks(array)
    if form == "dia":
        return _diagonals(array)
    if form == "lil":
        pointers = np.cumsum([0, *map(len, array.rows)])
        columns = np.fromiter(itertools.chain.from_iterable(array.rows), np.int64)
        values = np.fromiter(itertools.chain.from_iterable(array.data), array.dtype)
        return _compressed(array.shape, (0,), pointers, columns, values)
    if form == "dok":
        items = array if sparse_library(array) == "scipy" else array.data
        keys = np.array(list(items.keys()), np.int64).reshape(-1, len(array.shape))
        return list(keys.T), np.fromiter(items.values(), array.dtype)
    raise ArgumentTypeError(f"the sparse format {form!r} is not known; pass the masks' .tocoo()")


class _PointerError(Exception):
    """The pointers to one line of a compressed array go backwards, or past its entries."""

    def __init__(self, line: int, axes: tuple[int, ...] | None) -> None:
        self.line, self.axes = line, axes


def _lines(
    pointers: NDArray[Any], lines: int, entries: int, axes: tuple[int, ...] | None
) -> NDArray[np.int64]:
    """Returns the line that each entry is in. Entries past the last pointer are spare room."""
    if pointers.shape != (lines + 1,):
        raise _PointerError(min(pointers.size, lines + 1), None)
    pointers = pointers.astype(np.int64)
    lengths = pointers[1:] - pointers[:-1]
    if pointers[0] != 0:
        raise _PointerError(0, axes)
    if (wrong := (lengths < 0) | (pointers[1:] > entries)).any():
        raise _PointerError(int(wrong.argmax()), axes)
    return np.arange(lines, dtype=np.int64).repeat(lengths)


def _compressed(
    shape: Sequence[int],
    axes: tuple[int, ...],
    pointers: NDArray[Any],
    indices: NDArray[Any],
    values: NDArray[Any],
) -> _Entries:
    """Reads an array whose pointers run along `axes`, and whose indices along all the others."""
    entries = min(len(indices), len(values))
    lines = _lines(pointers, math.prod(shape[axis] for axis in axes), entries, axes)
    others = [axis for axis in range(len(shape)) if axis not in axes]
    found: dict[int, NDArray[Any]] = {}
    for flat, group in (lines, axes), (indices[: len(lines)], others):
        for axis in group[:0:-1]:
            flat, found[axis] = np.divmod(flat, shape[axis], dtype=np.int64, casting="unsafe")
        found[group[0]] = flat
    return [found[axis] for axis in range(len(shape))], values[: len(lines)]


def _blocks(array: Any) -> _Entries:
    height, width = array.blocksize
    entries = min(len(array.indices), len(array.data))
    lines = _lines(array.indptr, array.shape[0] // height, entries, None)
    block, row, column = np.nonzero(values := array.data[: len(lines)])
    columns = array.indices[block].astype(np.int64) * width + column
    return (lines[block] * height + row, columns), values[block, row, column]


def _diagonals(array: Any) -> _Entries:
    if len(array.offsets) != len(array.data):
        raise _damaged(None, 0, "it does not have an offset for each diagonal")
    diagonal, column = np.nonzero(array.data[:, : array.shape[1]])
    row = column - array.offsets[diagonal]
    inside = (row >= 0) & (row < array.shape[0])  # The rest of a diagonal's data is padding.
    return (row[inside], column[inside]), array.data[diagonal, column][inside]
