"""A stack of frames, in blocks: where each comes from, and where its radiances go."""

import itertools
import math
import sys
import time
from collections.abc import Callable, Generator, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ._arguments import Shape, real_array
from .errors import InvalidArgumentError


class Sliceable(Protocol):
    """An array that reads itself a part at a time, such as an h5py dataset or a Zarr array."""

    @property
    def shape(self) -> tuple[int, ...]: ...

    @property
    def dtype(self) -> Any: ...

    def __getitem__(self, index: Any, /) -> Any: ...


Frames = ArrayLike | Sliceable
Progress = bool | Callable[[int, int], object]

# A block that is read should still be in a cache when it is computed. But it needs enough frames to
# make a good matrix product, so with large frames it grows.
_READ_BYTES = 4 << 20
_GOOD_FRAMES = 96
_MOST_READ_BYTES = 32 << 20
# For frames that need no reading, and for whole chunks of a file.
_MOST_BYTES = 256 << 20
# This keeps the reports of progress about a second apart on one core.
_MOST_PRODUCTS = 1 << 35
_PAGE_BYTES = 4096
_SECONDS_BETWEEN_REPORTS = 0.25


class Block(NamedTuple):
    pixels: NDArray[Any]
    """Frames x height x width, contiguous, and of the session's type."""
    rows: NDArray[np.float64]
    """Room for frames x samples, contiguous."""
    place: NDArray[np.float64]
    """The part of the result that those rows are for. It may be the same memory."""


def as_frames(frames: Frames) -> Sliceable:
    """It reads nothing of an array that can be sliced."""
    if isinstance(frames, np.matrix) or not (
        isinstance(getattr(frames, "dtype", None), np.dtype)
        and hasattr(frames, "shape")
        and hasattr(frames, "__getitem__")
    ):
        frames = real_array(frames, "the frames")  # type: ignore[arg-type]
    array: Sliceable = frames  # type: ignore[assignment]
    if array.dtype.kind not in "buif":
        raise InvalidArgumentError(f"the frames must hold real numbers, not {array.dtype}")
    if len(array.shape) < 2:
        raise InvalidArgumentError(f"frames are (..., height, width), not {array.shape}")
    return array


class Stack:
    """Iterate over `blocks()`, fill in each one's rows, and pass it to `finish`."""

    def __init__(
        self,
        frames: Sliceable,
        shape: Shape,
        dtype: np.dtype[Any],
        samples: int,
        products: int,
        progress: Progress,
        *,
        skip_nan: bool = False,
    ) -> None:
        """`products` is the work of one frame."""
        if tuple(frames.shape[-2:]) != shape or not np.can_cast(frames.dtype, dtype):
            raise InvalidArgumentError(
                f"the frames are {tuple(frames.shape)} of {frames.dtype.name}, "
                f"but the session was opened for {shape} of {dtype.name}"
            )
        self._dtype = dtype
        self._skip_nan = skip_nan and frames.dtype.kind == "f"
        self._report = _show_progress() if progress is True else progress
        self._total = math.prod(frames.shape[:-2])
        self._done = 0
        self.radiances = np.empty((*frames.shape[:-2], samples))

        self._frames, self._result = frames, self.radiances
        contiguous = isinstance(frames, np.ndarray) and frames.flags.c_contiguous
        if isinstance(frames, np.ndarray) and contiguous:
            self._frames = frames.reshape(self._total, *shape)
            self._result = self.radiances.reshape(self._total, samples)
        self._is_ready = (
            contiguous and type(frames) is np.ndarray and frames.dtype == dtype
        ) and not self._skip_nan
        frame_bytes = math.prod(shape) * dtype.itemsize
        size = min(max(_READ_BYTES, _GOOD_FRAMES * frame_bytes), _MOST_READ_BYTES)
        wanted = min(
            (_MOST_BYTES if self._is_ready else size) // frame_bytes,
            _MOST_PRODUCTS // max(products, 1),
        )
        self._block_shape = _block_shape(self._frames, wanted, _MOST_BYTES // frame_bytes)

    def blocks(self) -> Generator[Block, None, None]:
        """Each block is read, on another thread, while the caller works on the one before."""
        if self._is_ready or math.prod(self._block_shape) >= self._total:
            yield from map(self._read, self._indices())
            return
        with ThreadPoolExecutor(1, "reticle-reader") as reader:
            reads = (reader.submit(self._read, index) for index in self._indices())
            ahead = next(reads, None)
            while ahead:
                block = ahead.result()
                ahead = next(reads, None)
                yield block

    def finish(self, block: Block) -> None:
        if not block.place.flags.c_contiguous:
            block.place[...] = block.rows.reshape(block.place.shape)
        self._done += len(block.rows)
        if self._report:
            self._report(self._done, self._total)

    def _indices(self) -> Iterator[tuple[slice, ...]]:
        lengths = self._frames.shape[:-2]
        return itertools.product(
            *(
                [slice(first, min(first + step, length)) for first in range(0, length, step)]
                for length, step in zip(lengths, self._block_shape, strict=True)
            )
        )

    def _read(self, index: tuple[slice, ...]) -> Block:
        part = self._frames[index]
        if type(part) is not np.ndarray and hasattr(part, "filled"):
            part = part.filled(0)  # A masked array.
        pixels = np.ascontiguousarray(part, self._dtype).reshape(-1, *self._frames.shape[-2:])
        if self._skip_nan:
            pixels = np.where(np.isnan(pixels), pixels.dtype.type(0), pixels)
        elif isinstance(part, np.memmap):
            pixels.reshape(-1).view(np.uint8)[::_PAGE_BYTES].max()  # Brings the pages in.
        place = self._result[index]
        shape = len(pixels), place.shape[-1]
        return Block(
            pixels, place.reshape(shape) if place.flags.c_contiguous else np.empty(shape), place
        )


def _block_shape(frames: Sliceable, wanted: int, most: int) -> list[int]:
    """Along each leading axis, for about `wanted` frames in all.

    A file's chunk is decompressed whole, so a block is whole chunks unless that is over `most`.
    """
    lengths = frames.shape[:-2]
    chunks = getattr(frames, "chunksize", None) or getattr(frames, "chunks", None)
    if not (isinstance(chunks, tuple) and all(isinstance(side, int) for side in chunks)):
        chunks = (1,) * len(lengths)
    block = [max(1, min(side, length)) for side, length in zip(chunks, lengths, strict=False)]
    for axis, side in enumerate(block):
        block[axis] = max(1, min(side, most * side // math.prod(block)))
    for axis, length in reversed(list(enumerate(lengths))):
        block[axis] = max(1, min(length, block[axis] * max(1, wanted // math.prod(block))))
    return block


def _show_progress() -> Callable[[int, int], None]:
    """One line on standard error, rewritten a few times a second. A quick call shows nothing."""
    began = shown = time.monotonic()

    def show(done: int, total: int) -> None:
        nonlocal shown
        now = time.monotonic()
        if now - shown >= _SECONDS_BETWEEN_REPORTS or (done == total and shown != began):
            shown = now
            line = f"\r{done:,} of {total:,} frames ({done / total:.0%}), {now - began:.0f} s"
            print(line, end="\n" if done == total else "", file=sys.stderr, flush=True)

    return show
