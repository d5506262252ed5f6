"""Cuts a stack of frames into blocks for the C++ library, and gathers their radiances."""

import math
import re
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
    WiderTypeError,
    as_images,
    as_type,
    block_indices,
    chunk_shape,
    describe,
    read_pixels,
)
from ._inputs.dlpack import new_result
from ._inputs.gpu_arrays import GpuArray, home_of, send_home
from ._inputs.kinds import check_optional
from ._inputs.pixel_types import TYPE_NUMBERS, own_type
from ._inputs.units import check_same_unit, unit_of
from ._offsets import check_frame_count, for_all_frames
from ._samples import Samples
from .errors import ArgumentTypeError, InvalidArgumentError, LimitError

Frames = ArrayLike | Sliceable | Iterator[ArrayLike]
Progress = bool | Callable[[int, int], object]

# These are the sizes of C++'s blocks: client/session/stack_blocks.cc has the reasons.
_READ_BYTES = 4 << 20
_GOOD_FRAMES = 96
_MOST_READ_BYTES = 32 << 20
# This bounds a block of frames that need no copy, or of a file's whole chunks.
_MOST_BYTES = 256 << 20
# This keeps the reports of progress about a second apart on one core.
_MOST_MULTIPLICATIONS = 1 << 35
_PAGE_BYTES = 4096
_SECONDS_BETWEEN_REPORTS = 0.25


class Block(NamedTuple):
    pixels: NDArray[Any]
    """The frames: (count, height, width), contiguous, and of their stack's `dtype`."""
    rows: NDArray[np.float64]
    """Where the library writes the radiances: (count, samples), contiguous."""
    place: NDArray[np.float64]
    """The part of the result that `rows` belong in, which may be the same memory."""
    offsets: NDArray[np.float64] | None
    """The frames' own dx and dy: (count, 2), contiguous."""


class Iterated(NamedTuple):
    """Frames that come one at a time."""

    frames: Iterator[Any]


def as_frames(frames: Frames) -> Sliceable | Iterated:
    """Checks the frames' kind, but reads nothing of a list, an iterator, or a sliceable array."""
    is_array = hasattr(frames, "shape") or hasattr(frames, "__array__")
    if not is_array and isinstance(frames, Iterator):
        return Iterated(_each_frame(frames))
    array = as_images(frames, "the frames")
    if len(array.shape) < 2:
        raise ArgumentTypeError(f"frames are (..., height, width), not {array.shape}")
    return array


def leading_axes(frames: Sliceable | Iterated) -> tuple[int, ...] | None:
    return None if isinstance(frames, Iterated) else tuple(frames.shape[:-2])


def _each_frame(frames: Iterator[Any]) -> Iterator[Any]:
    """Checks the frames' units. It also calls `iter` only once, since some iterators restart."""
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


class Request(NamedTuple):
    """The session's shape and type, the samples for each frame, and their axes in the result."""

    shape: Shape
    dtype: np.dtype[Any]
    samples: Samples
    layout: tuple[int, ...]
    offsets: NDArray[np.float64] | None
    """The frames' own, as `read_frame_offsets` gives them."""


class _ArrayStack:
    """Cuts an array into blocks. Fill in the rows of each block, and pass it to `finish`."""

    def __init__(
        self, frames: Sliceable, dtype: np.dtype[Any], request: Request, is_watched: bool
    ) -> None:
        shape, samples = request.shape, request.samples
        self.dtype = dtype
        self.total = math.prod(frames.shape[:-2])
        self._radiances = np.empty((*frames.shape[:-2], samples.count))

        self._frames, self._result = frames, self._radiances
        # A masked array's mask may have other strides, and reshaping it would then copy it whole.
        contiguous = (
            isinstance(frames, np.ndarray)
            and frames.flags.c_contiguous
            and not hasattr(frames, "filled")
        )
        if isinstance(frames, np.ndarray) and contiguous:
            self._frames = frames.reshape(self.total, *shape)
            self._result = self._radiances.reshape(self.total, samples.count)
        self._offsets = for_all_frames(request.offsets, tuple(frames.shape[:-2]))
        if self._offsets is not None:
            self._offsets = self._offsets.reshape(*self._result.shape[:-1], 2)
        self._no_copy = contiguous and type(frames) is np.ndarray and frames.dtype == dtype
        frame_bytes = math.prod(shape) * dtype.itemsize
        # The library overlaps the parts of a block, so it is cut short only to report progress.
        work = samples.products if is_watched or not self._no_copy else 0
        wanted = _frames_in_a_block(frame_bytes, work, self._no_copy)
        self._block_shape = _block_shape(self._frames, wanted, _MOST_BYTES // frame_bytes)

    def blocks(self) -> Generator[Block, None, None]:
        """Each block is read, on another thread, while the caller works on the one before."""
        if not self.total:
            return
        if self._no_copy or math.prod(self._block_shape) >= self.total:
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

    def result(self) -> NDArray[np.float64]:
        return self._radiances

    def frame_number(self, given: int) -> int:
        """Returns the flat index of the frame that came after `given` others in the blocks."""
        numbers = np.arange(self.total).reshape(self._result.shape[:-1])
        for index in self._indices():
            if given < (block := numbers[index]).size:
                return int(block.flat[given])
            given -= block.size
        return given

    def _indices(self) -> Iterator[tuple[slice, ...]]:
        return block_indices(self._frames, self._block_shape)

    def _read(self, index: tuple[slice, ...]) -> Block:
        part = self._frames[index]
        pixels = part if self._no_copy else read_pixels(part, "the frames")
        pixels = as_type(pixels, self.dtype, "the frames").reshape(-1, *self._frames.shape[-2:])
        if isinstance(part, np.memmap):
            pixels.reshape(-1).view(np.uint8)[::_PAGE_BYTES].max()  # Reads each page from disk.
        place = self._result[index]
        shape = len(pixels), place.shape[-1]
        rows = place.reshape(shape) if place.flags.c_contiguous else np.empty(shape)
        if self._offsets is None:
            return Block(pixels, rows, place, None)
        return Block(pixels, rows, place, np.ascontiguousarray(self._offsets[index]).reshape(-1, 2))


class _IteratorStack:
    """Does as _ArrayStack for frames of unknown number, which it reads on the calling thread.

    Its `dtype` is that of the next frame. Its blocks end at a frame that this does not hold, and
    the rest then have the session's type.
    """

    def __init__(self, frames: Iterator[Any], request: Request) -> None:
        shape, self._widest, self._samples, _, self._offsets = request
        self._shape = shape
        self._frames = (
            scene_array(frame, shape, request.dtype, f"frame {number}")
            for number, frame in enumerate(frames)
        )
        self._next = next(self._frames, None)
        self.dtype = self._widest if self._next is None else self._next.dtype
        self.total = 0  # The number of frames is unknown.
        self._taken = 0  # How many frames have gone into blocks.
        self._rows = [np.empty((0, self._samples.count))]

    def widen(self) -> bool:
        """Call it after the blocks. Returns whether frames are left, for `blocks` to give."""
        self.dtype = self._widest
        return self._next is not None

    def blocks(self) -> Generator[Block, None, None]:
        frame_bytes = math.prod(self._shape) * self.dtype.itemsize
        step = max(1, _frames_in_a_block(frame_bytes, self._samples.products, False))
        while True:
            pixels, count = np.empty((step, *self._shape), self.dtype), 0
            # Each frame is copied before the next is asked for, which may reuse its buffer.
            while count < step and (frame := self._take()) is not None:
                pixels[count] = frame
                count += 1
            if not count:
                return
            pixels, rows = pixels[:count], np.empty((count, self._samples.count))
            first, self._taken = self._taken, self._taken + count
            check_frame_count(offsets := self._offsets, self._taken, is_all=False)
            if offsets is not None and offsets.ndim > 1:
                offsets = offsets[first : self._taken]
            yield Block(pixels, rows, rows, for_all_frames(offsets, (count,)))

    def frame_number(self, given: int) -> int:
        return given

    def _take(self) -> NDArray[Any] | None:
        frame = next(self._frames, None) if self._next is None else self._next
        fits = frame is None or frame.dtype == self.dtype or np.can_cast(frame.dtype, self.dtype)
        self._next = None if fits else frame
        return frame if fits else None

    def finish(self, block: Block) -> None:
        self._rows.append(block.rows)

    def result(self) -> NDArray[np.float64]:
        return np.concatenate(self._rows)


def compute(
    session: "_native.SessionHandle",
    frames: Sliceable | Iterated,
    request: Request,
    progress: Progress,
) -> Any:
    """Returns the radiances of all the frames, in an array of float64 that is where they are."""
    report = _show_progress() if progress is True else progress or None
    if isinstance(frames, Iterated):
        iterated = _IteratorStack(frames.frames, request)
        done = _run_blocks(session, iterated, request.samples, report)
        if iterated.widen():
            done = _run_blocks(session, iterated, request.samples, report, done)
        check_frame_count(request.offsets, done, is_all=True)
        if report and done:
            report(done, done)
        return iterated.result().reshape(done, *request.layout)

    given = tuple(frames.shape[-2:])
    if given != request.shape or not np.can_cast(frames.dtype, request.dtype):
        subject = f"the frames are {describe(frames)}"
        raise not_for_session(subject, given, request.shape, request.dtype)
    shape = *frames.shape[:-2], *request.layout
    if type(frames) is GpuArray and frames.home and (images := frames.images) is not None:
        result, room = new_result(frames.home, shape)
        total = math.prod(frames.shape[:-2])
        tell = (lambda done: report(done, total)) if report else None
        offsets = for_all_frames(request.offsets, frames.shape[:-2])
        _native.process_stack_on_gpu(session, images, offsets, request.samples._list, room, tell)
        return result

    def run(dtype: np.dtype[Any]) -> NDArray[np.float64]:
        stack = _ArrayStack(frames, dtype, request, report is not None)
        _run_blocks(session, stack, request.samples, report)
        return stack.result().reshape(shape)

    try:
        result = run(own_type(frames.dtype, request.dtype))
    except WiderTypeError as error:  # The array's declared type does not hold its values.
        if not np.can_cast(error.dtype, request.dtype):
            raise
        result = run(request.dtype)
    return send_home(result, home_of(frames))


def _run_blocks(
    session: "_native.SessionHandle",
    stack: _ArrayStack | _IteratorStack,
    samples: Samples,
    report: Callable[[int, int], object] | None,
    earlier: int = 0,
) -> int:
    """Computes a stack's blocks, and returns how many frames are then done."""
    in_flight: deque[Block] = deque()  # The library refers to these blocks' memory.
    # Counts of the frames that the library has, of its rows, and of those in finished blocks.
    given = received = finished = earlier

    def next_block() -> "_native.Block | None":
        nonlocal given
        if (block := next(blocks, None)) is None:
            return None
        in_flight.append(block)
        given += len(block.rows)
        return block.pixels, block.rows, stack.total - given if stack.total else None, block.offsets

    def count_rows(count: int) -> None:
        """The library has already written these rows of radiances to their block."""
        nonlocal received, finished
        received += count
        if received == finished + len(in_flight[0].rows):
            finished = received
            stack.finish(in_flight.popleft())
            if report:
                report(finished, stack.total)

    with closing(stack.blocks()) as blocks:
        try:
            _native.process_stack(
                session, TYPE_NUMBERS[stack.dtype], samples._list, next_block, count_rows
            )
        except (InvalidArgumentError, LimitError) as error:
            # The library counts frames in the order that this call gave them to it.
            if named := re.fullmatch(r"frame (\d+)(: .*)", str(error), re.DOTALL):
                error.args = (f"frame {stack.frame_number(earlier + int(named[1]))}{named[2]}",)
            raise
    return finished


def _frames_in_a_block(frame_bytes: int, multiplications: int, no_copy: bool) -> int:
    size = min(max(_READ_BYTES, _GOOD_FRAMES * frame_bytes), _MOST_READ_BYTES)
    return min(
        (_MOST_BYTES if no_copy else size) // frame_bytes,
        _MOST_MULTIPLICATIONS // max(multiplications, 1),
    )


def _block_shape(frames: Sliceable, wanted: int, most: int) -> list[int]:
    """Returns a block's length along each leading axis, for about `wanted` frames in all.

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
    """Returns a reporter that rewrites one line on standard error. A quick call shows nothing."""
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
