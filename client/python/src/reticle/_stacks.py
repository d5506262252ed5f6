"""A stack of frames, in blocks: where each comes from, and where its radiances go."""

import itertools
import math
import sys
import time
from collections import deque
from collections.abc import Callable, Generator, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _native
from ._inputs.arguments import Shape, not_for_session, scene_array
from ._inputs.arrays import (
    Sliceable,
    as_images,
    as_type,
    block_indices,
    chunk_shape,
    describe,
    read_pixels,
)
from ._inputs.kinds import check_optional
from ._inputs.units import check_same_unit, unit_of
from ._samples import Samples
from .errors import ArgumentTypeError

Frames = ArrayLike | Sliceable | Iterator[ArrayLike]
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


class Iterated(NamedTuple):
    """Frames that come one at a time."""

    frames: Iterator[Any]


def as_frames(frames: Frames) -> Sliceable | Iterated:
    """It reads nothing of a list, an iterator, or an array that can be sliced."""
    is_array = hasattr(frames, "shape") or hasattr(frames, "__array__")
    if not is_array and isinstance(frames, Iterator):
        return Iterated(_each_frame(frames))
    array = as_images(frames, "the frames")
    if len(array.shape) < 2:
        raise ArgumentTypeError(f"frames are (..., height, width), not {array.shape}")
    return array


def _each_frame(frames: Iterator[Any]) -> Iterator[Any]:
    """Some iterators start again at each `iter`, so they get only this one."""
    first_unit = None
    for frame in frames:
        if type(frame) is not np.ndarray and (unit := unit_of(frame)) is not None:
            check_same_unit(first_unit, unit, "the frames")
            first_unit = unit
        yield frame


def check_progress(progress: Progress) -> None:
    if progress is not True:
        wanted = "True, False or a function of (done, total)"
        check_optional(progress, "progress", Callable, wanted)


class Stack:
    """Iterate over `blocks()`, fill in each one's rows, and pass it to `finish`; then `result`."""

    def __init__(
        self,
        frames: Sliceable,
        shape: Shape,
        dtype: np.dtype[Any],
        samples: int,
        products: int,
        progress: Progress,
    ) -> None:
        """`products` is the work of one frame."""
        if (given := tuple(frames.shape[-2:])) != shape or not np.can_cast(frames.dtype, dtype):
            raise not_for_session(f"the frames are {describe(frames)}", given, shape, dtype)
        self._dtype = dtype
        self._report = _show_progress() if progress is True else progress
        self._total = math.prod(frames.shape[:-2])
        self._done = 0
        self._radiances = np.empty((*frames.shape[:-2], samples))

        self._frames, self._result = frames, self._radiances
        # A masked array's mask may have other strides, and reshaping it would then copy it whole.
        contiguous = (
            isinstance(frames, np.ndarray)
            and frames.flags.c_contiguous
            and not hasattr(frames, "filled")
        )
        if isinstance(frames, np.ndarray) and contiguous:
            self._frames = frames.reshape(self._total, *shape)
            self._result = self._radiances.reshape(self._total, samples)
        self._is_ready = contiguous and type(frames) is np.ndarray and frames.dtype == dtype
        frame_bytes = math.prod(shape) * dtype.itemsize
        wanted = _frames_in_a_block(frame_bytes, products, self._is_ready)
        self._block_shape = _block_shape(self._frames, wanted, _MOST_BYTES // frame_bytes)

    def blocks(self) -> Generator[Block, None, None]:
        """Each block is read, on another thread, while the caller works on the one before."""
        if not self._total:
            return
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

    def result(self) -> NDArray[np.float64]:
        return self._radiances

    def _indices(self) -> Iterator[tuple[slice, ...]]:
        return block_indices(self._frames, self._block_shape)

    def _read(self, index: tuple[slice, ...]) -> Block:
        part = self._frames[index]
        pixels = part if self._is_ready else read_pixels(part, "the frames")
        pixels = as_type(pixels, self._dtype, "the frames").reshape(-1, *self._frames.shape[-2:])
        if isinstance(part, np.memmap):
            pixels.reshape(-1).view(np.uint8)[::_PAGE_BYTES].max()  # Brings the pages in.
        place = self._result[index]
        shape = len(pixels), place.shape[-1]
        return Block(
            pixels, place.reshape(shape) if place.flags.c_contiguous else np.empty(shape), place
        )


class IteratedStack:
    """The same for frames that come one at a time, on the calling thread, in an unknown number."""

    def __init__(
        self,
        frames: Iterator[Any],
        shape: Shape,
        dtype: np.dtype[Any],
        samples: int,
        products: int,
        progress: Progress,
    ) -> None:
        self._frames = enumerate(frames)
        self._shape = shape
        self._dtype = dtype
        self._report = _show_progress() if progress is True else progress
        self._step = max(1, _frames_in_a_block(math.prod(shape) * dtype.itemsize, products, False))
        self._samples = samples
        self._rows = [np.empty((0, samples))]
        self._done = 0

    def blocks(self) -> Generator[Block, None, None]:
        while True:
            pixels, count = np.empty((self._step, *self._shape), self._dtype), 0
            # Each is copied before the next is asked for, since that may be the same buffer.
            for number, frame in itertools.islice(self._frames, self._step):
                pixels[count] = scene_array(frame, self._shape, self._dtype, f"frame {number}")
                count += 1
            if not count:
                return
            pixels, rows = pixels[:count], np.empty((count, self._samples))
            yield Block(pixels, rows, rows)

    def finish(self, block: Block) -> None:
        self._rows.append(block.rows)
        self._done += len(block.rows)
        if self._report:
            self._report(self._done, 0)

    def result(self) -> NDArray[np.float64]:
        if self._report and self._done:
            self._report(self._done, self._done)
        return np.concatenate(self._rows)


def compute(
    session: "_native.SessionHandle", stack: Stack | IteratedStack, samples: Samples
) -> NDArray[np.float64]:
    in_flight: deque[Block] = deque()  # The library refers to their memory.
    rows_done = 0  # Of the first of those.

    def next_block() -> Block | None:
        if (block := next(blocks, None)) is not None:
            in_flight.append(block)
        return block

    def take_rows(count: int) -> None:
        nonlocal rows_done
        rows_done += count
        if rows_done == len(in_flight[0].rows):
            rows_done = 0
            stack.finish(in_flight.popleft())

    with closing(stack.blocks()) as blocks:
        _native.process_stack(session, samples._list, next_block, take_rows)
    return stack.result()


def _frames_in_a_block(frame_bytes: int, products: int, is_ready: bool) -> int:
    size = min(max(_READ_BYTES, _GOOD_FRAMES * frame_bytes), _MOST_READ_BYTES)
    return min(
        (_MOST_BYTES if is_ready else size) // frame_bytes, _MOST_PRODUCTS // max(products, 1)
    )


def _block_shape(frames: Sliceable, wanted: int, most: int) -> list[int]:
    """Along each leading axis, for about `wanted` frames in all.

    A file's chunk is decompressed whole, so a block is whole chunks unless that is over `most`.
    """
    lengths = frames.shape[:-2]
    chunks = chunk_shape(frames) or (1,) * len(lengths)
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
            share = f"of {total:,} frames ({done / total:.0%})" if total else "frames"
            line = f"\r{done:,} {share}, {now - began:.0f} s"
            print(line, end="\n" if done == total else "", file=sys.stderr, flush=True)

    return show
