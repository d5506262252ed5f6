"""Sets of reticles that are given pixel by pixel."""

import hashlib
import math
import struct
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from ._arguments import Shape, byte_size, image_shape, integer
from ._arrays import Listed, Sliceable, as_sliceable, images_in_blocks, read_pixels, without_repeats
from ._codes import Table, row_bytes
from ._kinds import kind_of
from .errors import ArgumentTypeError, InvalidArgumentError, LimitError, LoaderError

_BLOCK_BYTES = 1 << 20
_MOST_RETICLES = 1 << 24
_SMALL_PIXELS = 1 << 20
_SMALL_COUNT = 1 << 12
# A loader of more than this is not run through until some node is known to have room for the set.
_MOST_PIXELS_READ_AT_ONCE = 64 << 20
_MOST_RETICLES_READ_AT_ONCE = 1 << 16


class SetSize(NamedTuple):
    """What is known of a set so far. It will need no less."""

    shape: Shape
    reticles: int
    bits: int
    """For each pixel: 1, 8 or 32."""
    is_lent: bool = False
    """Whether a CPU in this process can read it where it lies."""
    template: Shape | None = None

    def bytes(self, bits: int) -> int:
        height, width = self.shape
        template_bytes = 4 * math.prod(self.template) if self.template else 0
        return self.reticles * height * row_bytes(width, bits) + template_bytes


CheckRoom = Callable[[SetSize], None]
"""Raises LimitError if no node could take the set."""


class ReticleSet:
    """Reticles of one shape, with finite float32 pixels. Immutable, so sessions may share it.

    Masks of bool, uint8 or int8 are hashed, sent and held as bytes, or as bits where that will do.
    The masked pixels of a NumPy masked array count as 0. `len` gives the count of reticles.

    A pickle holds the pixels, or else the loader, which must then be picklable itself.
    """

    # Whether it lasts only as long as one call. In place, such a set is neither hashed nor cached.
    _is_private = False
    _table: Table | None = None  # None for float32.
    # The pixels come from the first of these three that the set has.
    _encoded: NDArray[Any] | None = None  # All the reticles as they travel.
    _array: Sliceable | None = None  # To be encoded a block at a time.
    _loader: Callable[[int], ArrayLike]
    _loader_is_unread = False

    def __init__(
        self, shape: Sequence[int], count: int, loader: Callable[[int], ArrayLike]
    ) -> None:
        """A set that takes no memory here.

        `loader(index)` gives that reticle, the same every time. It is called for each reticle now,
        and again whenever a node lacks the set, on the thread that is calling the library. Past
        64 Mi pixels or 65,536 reticles, the first of those passes waits for the set's first use,
        so that a set which no node could take is refused unread.
        """
        self._shape = image_shape(shape, "reticle")
        self._count = _reticle_count(count)
        if not callable(loader):
            raise _NotCallableError(
                f"loader must be a function of a reticle's index, not {kind_of(loader)}; "
                "for an array, call ReticleSet.from_array"
            )
        self._loader = loader
        # The first reticle's type chooses the encoding, unless a later one is wider.
        first = self._load(0)
        self._table = Table.for_type(first.dtype)
        self._loader_is_unread = True
        pixels = self._count * math.prod(self._shape)
        if pixels <= _MOST_PIXELS_READ_AT_ONCE and self._count <= _MOST_RETICLES_READ_AT_ONCE:
            self._run_loader(None, first)

    @classmethod
    def from_array(cls, reticles: ArrayLike) -> "ReticleSet":
        """From count x height x width values, or one reticle. It keeps a copy."""
        return cls._copying(as_reticles(reticles), None)

    @classmethod
    def _copying(
        cls, array: Sliceable, check: CheckRoom | None, *, compact: bool = True
    ) -> "ReticleSet":
        self = cls._of_array(array, check, compact=compact)
        distinct = array if is_small(array.shape) else without_repeats(array)
        if distinct.shape == array.shape:
            self._encoded = _copy(array, np.uint8 if self._table else "<f4", self._table)
            self._array = None
        else:
            # What a broadcast array repeats is copied once, and so cannot yet be packed as bits.
            copy = _copy(distinct, array.dtype if self._table else "<f4", None)
            self._array = np.broadcast_to(copy, (self._count, *self._shape))
        return self

    @classmethod
    def _borrowing(cls, array: Sliceable, check: CheckRoom | None) -> "ReticleSet":
        """From (..., height, width), for one call, during which `array` does not change."""
        is_lent = (
            isinstance(array, np.ndarray)
            and not hasattr(array, "filled")
            and array.dtype == "<f4"
            and array.flags.c_contiguous
            and array.flags.aligned
        )
        self = cls._of_array(array, check, is_lent=is_lent)
        self._is_private = True
        if is_lent or (isinstance(array, np.ndarray) and is_small(array.shape)):
            stack = read_pixels(array, "the masks").reshape(self._count, *self._shape)
            self._encoded = stack if is_lent else _encode(stack, self._table)
        return self

    @classmethod
    def _of_array(
        cls,
        array: Sliceable,
        check: CheckRoom | None,
        *,
        compact: bool = True,
        is_lent: bool = False,
    ) -> "ReticleSet":
        self = cls.__new__(cls)
        self._shape = image_shape(array.shape[-2:], "reticle")
        count = math.prod(array.shape[:-2])
        # Only reading it tells a list's type, or whether bytes hold just two values.
        may_be_bits = compact and (type(array) is Listed or array.dtype.itemsize == 1)
        if check:
            check(SetSize(self._shape, count, 1 if may_be_bits else 32, is_lent))
        self._count = _reticle_count(count)
        self._array = array
        if may_be_bits:
            self._table = Table.for_masks(array.dtype, _blocks_of(without_repeats(array)))
            if check:
                check(self._size(self._table))
        return self

    def __len__(self) -> int:
        return self._count

    def __repr__(self) -> str:
        return f"<reticle.ReticleSet: {self._summary()}>"

    def __getstate__(self) -> dict[str, Any]:
        # NumPy would pickle every repeat of a broadcast array.
        array = None if self._array is None else without_repeats(self._array)
        return {**vars(self), "_array": array}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        if (array := state["_array"]) is not None:
            self._array = np.broadcast_to(array, (self._count, *self._shape))

    @property
    def shape(self) -> Shape:
        """The (height, width) of each reticle."""
        return self._shape

    @property
    def count(self) -> int:
        """How many reticles there are."""
        return self._count

    @cached_property
    def digest(self) -> bytes:
        """The SHA-256 by which servers know these reticles as float32."""
        self._prepare(None)
        return self._hash(None, self.blocks()) if self._table else self._encoded_digest

    def blocks(self) -> Iterator[NDArray[np.float32]]:
        """The reticles in order, as stacks of about 1 MiB, or of one if they are larger."""
        self._prepare(None)
        for encoded in self._encoded_blocks():
            for first in range(0, len(encoded), self._step):
                block = encoded[first : first + self._step]
                yield self._table.decode(block, self._shape[1]) if self._table else block.copy()

    @property
    def _has_loader(self) -> bool:
        return self._encoded is None and self._array is None

    def _summary(self) -> str:
        form = {1: "bits", 8: "bytes", 32: "float32"}[self._size(self._table).bits]
        origin = ", from a loader" if self._has_loader else ""
        return f"{count_and_shape(self._count, self._shape)}, as {form}{origin}"

    def _equals(self, other: Any) -> bool:
        """Whether a ReticleSet that is attached has the same pixels."""
        if self is other:
            return True
        self._prepare(None)
        if self._encoded_digest == other._encoded_digest:
            return True
        # Equal pixels may be encoded in two ways. Hashing a compact set as float32 is slow, so the
        # first reticles are compared before that, and no loader is run again for it.
        return (
            bool(self._table or other._table)
            and not (self._has_loader or other._has_loader)
            and np.array_equal(next(self.blocks())[0], next(other.blocks())[0])
            and not (self._table and other._table and self._table.equals(other._table))
            and self.digest == other.digest
        )

    def _prepare(self, check: CheckRoom | None) -> None:
        """Must come before a transport is given the set."""
        if check:
            check(self._size(self._table))
        if self._loader_is_unread:
            self._run_loader(check)

    def _run_loader(self, check: CheckRoom | None, first: Sliceable | None = None) -> None:
        # Threads that share the set may do this at once, so nothing is stored until the end.
        table = self._table
        try:
            digest = self._hash(table, self._loaded_blocks(table, first))
        except _OtherTypeError:
            table = None
            if check:
                check(self._size(None))
            digest = self._hash(None, self._loaded_blocks(None))
        self._table, self._encoded_digest = table, digest
        self._loader_is_unread = False

    @cached_property
    def _encoded_digest(self) -> bytes:
        return self._hash(self._table, self._encoded_blocks())

    @property
    def _step(self) -> int:
        """The reticles in a block of float32."""
        return max(1, _BLOCK_BYTES // 4 // math.prod(self._shape))

    def _size(self, table: Table | None) -> SetSize:
        return SetSize(self._shape, self._count, table.bits if table else 32)

    def _hash(self, table: Table | None, blocks: Iterator[NDArray[Any]]) -> bytes:
        hasher = hashlib.sha256(struct.pack("<3I", self._count, *self._shape))
        if table:
            hasher.update(table.values.data)
        first = 0
        for block in blocks:
            _check_finite(block, first)
            first += len(block)
            hasher.update(block.data)
        return hasher.digest()

    def _encoded_blocks(self) -> Iterator[NDArray[Any]]:
        """The reticles as they travel, in contiguous stacks. They may be the set's own memory."""
        if (encoded := self._encoded) is not None:
            step = max(1, _BLOCK_BYTES // encoded[0].nbytes)
            return (encoded[first : first + step] for first in range(0, self._count, step))
        if self._array is not None:
            return (_encode(block, self._table) for block in _blocks_of(self._array))
        return self._loaded_blocks(self._table)

    def _loaded_blocks(
        self, table: Table | None, first_reticle: Sliceable | None = None
    ) -> Iterator[NDArray[Any]]:
        dtype = table.levels.dtype if table else np.dtype("<f4")
        for first in range(0, self._count, self._step):
            block = np.empty((min(self._step, self._count - first), *self._shape), dtype)
            for index, place in enumerate(block, first):
                loaded = self._load(index) if index or first_reticle is None else first_reticle
                pixels = read_pixels(loaded, f"reticle {index}")
                if table and not np.can_cast(pixels.dtype, dtype):
                    raise _OtherTypeError(f"reticle {index} is {pixels.dtype}, and was {dtype}")
                with np.errstate(over="ignore", under="ignore"):
                    place[...] = pixels
            yield table.encode(block) if table else block

    def _load(self, index: int) -> Sliceable:
        try:
            loaded = self._loader(index)
        except Exception as error:
            raise LoaderError(f"cannot load reticle {index}: {error!r}") from error
        pixels = as_sliceable(loaded, f"reticle {index}")
        if pixels.shape != self._shape:
            raise InvalidArgumentError(f"reticle {index} is {pixels.shape}, not {self._shape}")
        return pixels


def as_reticles(reticles: ArrayLike) -> Sliceable:
    array = as_sliceable(reticles, "the reticles")
    if len(array.shape) not in (2, 3):
        raise ArgumentTypeError(
            f"reticles are (count, height, width) or (height, width), not {array.shape}"
        )
    return array


def is_small(shape: Sequence[int]) -> bool:
    """Whether reading reticles of (..., height, width) costs little more than asking a node."""
    return math.prod(shape) <= _SMALL_PIXELS and math.prod(shape[:-2]) <= _SMALL_COUNT


def count_and_shape(count: int, shape: Shape) -> str:
    return f"{count} reticle{'' if count == 1 else 's'} of {shape[0]} x {shape[1]}"


def _reticle_count(count: int) -> int:
    if isinstance(count, int) and count > _MOST_RETICLES:
        raise LimitError(
            f"{count} reticles in a set exceed every server's limit, {_MOST_RETICLES} "
            "(the most for reticled --max-reticles-per-set)"
        )
    return integer(count, "the count of reticles", least=1)


def _blocks_of(array: Sliceable) -> Iterator[NDArray[Any]]:
    return images_in_blocks(array, _BLOCK_BYTES // 4, "the reticles")


def _encode(block: NDArray[Any], table: Table | None) -> NDArray[Any]:
    """As it travels. It may be the same memory."""
    if table:
        return table.encode(block)
    with np.errstate(over="ignore", under="ignore"):
        return block.astype("<f4", order="C", copy=not block.flags.aligned)


def _check_finite(block: NDArray[Any], first: int) -> None:
    """Of encoded reticles, from number `first` on."""
    if block.dtype.kind == "f" and not (finite := np.isfinite(block)).all():
        at, row, column = np.unravel_index(finite.argmin(), block.shape)
        raise InvalidArgumentError(
            f"reticle {first + int(at)}, row {row}, column {column} is "
            f"{block[at, row, column]} as a float32; reticles must be finite"
        )


def _copy(array: Sliceable, dtype: DTypeLike, table: Table | None) -> NDArray[Any]:
    """A new stack of its reticles, encoded if there is a table."""
    *lengths, height, width = array.shape
    shape = math.prod(lengths), height, row_bytes(width, table.bits) if table else width
    try:
        stack = np.empty(shape, dtype)
    except MemoryError:
        size = byte_size(math.prod(shape) * np.dtype(dtype).itemsize)
        raise LimitError(
            f"a copy of the reticles needs {size}, more than this process can have; "
            "ReticleSet(shape, count, loader) keeps no copy"
        ) from None
    first = 0
    for block in _blocks_of(array):
        place = stack[first : first + len(block)]
        with np.errstate(over="ignore", under="ignore"):
            place[...] = table.encode(block) if table else block
        _check_finite(place, first)
        first += len(block)
    return stack


class _OtherTypeError(InvalidArgumentError):
    """A loader's reticle does not fit the type of its first."""


class _NotCallableError(ArgumentTypeError, LoaderError):
    """What was given as a loader is no function. Programs may catch it as either."""
