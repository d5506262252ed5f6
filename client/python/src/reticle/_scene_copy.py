"""Finds which parts of a scene a server needs."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ._arguments import Shape
from ._edits import Patch, apply

CELL = 16

Cells = NDArray[np.bool_]
Integers = NDArray[np.int64]


class Windows(NamedTuple):
    """The parts of a scene that a frame reads. They may reach outside it."""

    tops: Integers
    lefts: Integers
    shape: Shape

    @classmethod
    def at_offsets(cls, scene: Shape, reticle: Shape, dx: Integers, dy: Integers) -> "Windows":
        return cls((scene[0] - reticle[0]) // 2 - dy, (scene[1] - reticle[1]) // 2 + dx, reticle)


class SceneCopy:
    """A copy of the scene as the server will have it once every frame sent has arrived.

    It is compared with the caller's scene as bytes, in cells, and only where that may have changed
    and is about to be read; a change elsewhere stays stale until something reads it.
    """

    def __init__(self, pixels: NDArray[Any]) -> None:
        """Takes over the array. Every cell starts stale."""
        # As integers, a NaN equals itself and -0.0 differs from 0.0.
        self._bits = pixels.view(f"u{pixels.itemsize}")
        self._pixels = pixels
        self._stale = np.ones([_cells_to(side) for side in pixels.shape], np.bool_)

    def mark_stale(self, top: int, left: int, height: int, width: int) -> None:
        """The caller's scene may have changed in this rectangle, which is inside it."""
        rows = slice(top // CELL, _cells_to(top + height))
        self._stale[rows, left // CELL : _cells_to(left + width)] = True

    def mark_all_stale(self) -> None:
        self._stale.fill(True)

    def update(self, scene: NDArray[Any], windows: Windows, max_rects: int) -> list[Patch]:
        """Takes in, and returns, what the server needs to have `scene` under the windows.

        The patches do not overlap, and are merged if there would be over `max_rects`.
        """
        if not self._stale.any():
            return []
        wanted = self._stale & self._read_by(windows)
        self._stale ^= wanted
        changed = self._compare(scene.view(self._bits.dtype), wanted)
        if not changed.any():
            return []
        boxes = _join(changed)
        if len(boxes) > max_rects:
            boxes = _join(_fill_gaps(changed))
        patches = [
            Patch(top, left, scene[top:bottom, left:right].copy())
            for top, left, bottom, right in (boxes * CELL).tolist()
        ]
        apply(patches, self._pixels)
        return patches

    def _read_by(self, windows: Windows) -> Cells:
        height, width = self._pixels.shape
        read = np.zeros_like(self._stale)
        if len(windows.tops) == len(windows.lefts) == 1:
            # A spin scan, for which the general way would take longer than the comparison.
            y, x = int(windows.tops[0]), int(windows.lefts[0])
            end_y, end_x = min(y + windows.shape[0], height), min(x + windows.shape[1], width)
            y, x = max(y, 0), max(x, 0)
            if y < end_y and x < end_x:
                read[y // CELL : _cells_to(end_y), x // CELL : _cells_to(end_x)] = True
            return read

        # Marks at each window's corners, summed from the top left: the time is that of the windows
        # plus that of the cells, not their product.
        top, bottom = _cell_spans(windows.tops, windows.shape[0], height)
        left, right = _cell_spans(windows.lefts, windows.shape[1], width)
        marks = np.zeros((read.shape[0] + 1, read.shape[1] + 1), np.int64)
        for row, column, step in (
            (top, left, 1),
            (top, right, -1),
            (bottom, left, -1),
            (bottom, right, 1),
        ):
            np.add.at(marks, (row, column), step)
        np.greater(marks.cumsum(0).cumsum(1)[:-1, :-1], 0, out=read)
        return read

    def _compare(self, bits: NDArray[Any], wanted: Cells) -> Cells:
        """Those of the wanted cells that differ. It reads a box around each run of bands."""
        changed = np.zeros_like(wanted)
        _, bands = _edges(wanted.any(axis=1).reshape(1, -1))
        for top, bottom in bands.reshape(-1, 2).tolist():
            columns = np.flatnonzero(wanted[top:bottom].any(axis=0))
            left, right = int(columns[0]), int(columns[-1]) + 1
            box = np.s_[top * CELL : bottom * CELL, left * CELL : right * CELL]
            ours = self._bits[box]
            # Whole cells, though the scene may end within one.
            differs = np.zeros(((bottom - top) * CELL, (right - left) * CELL), np.bool_)
            np.not_equal(ours, bits[box], out=differs[: ours.shape[0], : ours.shape[1]])
            in_band = differs.reshape(bottom - top, CELL, -1).any(axis=1)
            changed[top:bottom, left:right] = in_band.reshape(bottom - top, -1, CELL).any(axis=2)
        changed &= wanted
        return changed


def _cells_to(pixels: int) -> int:
    return -(-pixels // CELL)


def _cell_spans(starts: Integers, length: int, side: int) -> tuple[Integers, Integers]:
    """Along one axis, each window's first cell and the one after its last. Equal if it has none."""
    first = np.minimum(np.maximum(starts, 0), side)
    end = np.minimum(np.maximum(starts + length, 0), side)
    return first // CELL, np.where(first < end, -(-end // CELL), first // CELL)


def _edges(cells: Cells) -> tuple[NDArray[np.intp], ...]:
    """The rows and columns at which runs of cells start and end, by turns."""
    padded = np.zeros((cells.shape[0], cells.shape[1] + 2), np.bool_)
    padded[:, 1:-1] = cells
    return np.nonzero(padded[:, 1:] != padded[:, :-1])


def _join(cells: Cells) -> NDArray[np.intp]:
    """Runs that lie exactly under one another, as rows of top, left, bottom and right."""
    bands, columns = _edges(cells)
    runs = np.array([bands[::2], columns[::2], columns[1::2]])
    band, left, right = runs[:, np.lexsort(runs)]
    # breaks[i] says that run i begins a box, and so that run i - 1 ends one.
    breaks = np.ones(len(band) + 1, np.bool_)
    breaks[1:-1] = (band[1:] != band[:-1] + 1) | (left[1:] != left[:-1]) | (right[1:] != right[:-1])
    first, last = breaks[:-1], breaks[1:]
    return np.array([band[first], left[first], band[last] + 1, right[first]]).T


def _fill_gaps(cells: Cells) -> Cells:
    """One run for each band."""
    from_left: Cells = np.logical_or.accumulate(cells, axis=1)
    from_right: Cells = np.logical_or.accumulate(cells[:, ::-1], axis=1)[:, ::-1]
    return from_left & from_right
