"""Sets of reticles that are given pixel by pixel."""

import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _native, _set_pixels
from ._codes import Table
from ._inputs.arguments import Shape, byte_size, image_shape, integer
from ._inputs.arrays import Listed, Sliceable, as_images, without_repeats
from ._inputs.kinds import kind_of
from ._inputs.named_axes import Names, axis_names
from ._set_pixels import FLOAT32, Loader, Pixels, mask_type
from .errors import ArgumentTypeError, LimitError, LoaderError

_MOST_RETICLES = 1 << 24
_SMALL_PIXELS = 1 << 20
_SMALL_COUNT = 1 << 12
# A loader of more than this is not run through until some node is known to have room for the set.
_MOST_PIXELS_READ_AT_ONCE = 64 << 20
_MOST_RETICLES_READ_AT_ONCE = 1 << 16


_Keeping = Literal["copy", "refer", "private"]


class _Built(NamedTuple):
    """The C++ set, and what it says of itself as it travels."""

    native: "_native.ReticleSet"
    pixels: Pixels | None
    """What it refers to, if it has no copy of its own."""
    digest: bytes
    values: NDArray[np.float64]
    """Empty for float32."""
    reticle_bytes: int


class ReticleSet:
    """Reticles of one shape, with finite float32 pixels. Immutable, so sessions may share it.

    Masks of bool, uint8 or int8 are hashed, sent and held as bytes, or as bits where that will do.
    The masked pixels of a NumPy masked array count as 0. `len` gives the count of reticles.

    A pickle holds the pixels, or else the loader, which must then be picklable itself.
    """

    # With either of these two, the C++ set may be built only at its first use. Threads that share
    # the set may both do that, and there is no lock, which a fork could leave held.
    _loader: Loader | None = None
    _array: NDArray[Any] | None = None  # A broadcast array, of a copy of what it repeats.
    _dtype: np.dtype[Any] = FLOAT32  # Of what those give.
    _axis_names: Names = ()  # Of the array that it was made from.
    _built: _Built | None = None
    _float_digest: bytes | None = None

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
        first = _set_pixels.load(loader, self._shape, 0)
        self._dtype = mask_type(first.dtype)
        pixels = self._count * math.prod(self._shape)
        if pixels <= _MOST_PIXELS_READ_AT_ONCE and self._count <= _MOST_RETICLES_READ_AT_ONCE:
            self._run_loader(loader, None, [first])

    @classmethod
    def from_array(cls, reticles: ArrayLike) -> "ReticleSet":
        """From count x height x width values, or one reticle. It keeps a copy."""
        return cls._copying(as_reticles(reticles), None, axis_names(reticles))

    @classmethod
    def _copying(cls, array: Sliceable, room: "_native.Room | None", names: Names) -> "ReticleSet":
        self = cls._shaped_like(array, room)
        if names:
            self._axis_names = names
        distinct = array if is_small(array.shape) else without_repeats(array)
        try:
            if distinct.shape == array.shape:
                self._read_array(array, "copy", room)
            else:
                # Only what a broadcast array repeats is copied. A set of that checks its pixels.
                with np.errstate(over="ignore", under="ignore"):
                    copy = np.array(distinct, self._dtype)
                cls._shaped_like(copy, None)._read_array(copy, "refer", None)
                self._array = np.broadcast_to(copy, (self._count, *self._shape))
        except MemoryError:
            size = byte_size(math.prod(distinct.shape) * self._dtype.itemsize)
            raise LimitError(
                f"a copy of the reticles needs {size}, more than this process can have; "
                "ReticleSet(shape, count, loader) keeps no copy"
            ) from None
        return self

    @classmethod
    def _borrowing(
        cls, array: Sliceable, room: "_native.Room | None", *, is_private: bool
    ) -> "ReticleSet":
        """From (..., height, width), for one call, during which `array` does not change."""
        self = cls._shaped_like(array, room)
        self._read_array(array, "private" if is_private else "refer", room)
        return self

    @classmethod
    def _shaped_like(cls, array: Sliceable, room: "_native.Room | None") -> "ReticleSet":
        """It has no pixels yet."""
        self = cls.__new__(cls)
        self._shape = image_shape(array.shape[-2:], "reticle")
        self._count = _reticle_count(math.prod(array.shape[:-2]))
        if room and type(array) is Listed:  # Only reading all of a list tells its type.
            _native.check_room(room, self._shape, self._count, True)
        self._dtype = mask_type(array.dtype)
        return self

    def __len__(self) -> int:
        return self._count

    def __repr__(self) -> str:
        return f"<reticle.ReticleSet: {self._summary()}>"

    def __getstate__(self) -> dict[str, Any]:
        """Users store these, so every later release must open them. See tests/test_pickling.py."""
        state = {**vars(self), "_array": None}
        for name in "_built", "_dtype", "_float_digest":
            state.pop(name, None)
        built = self._built
        if self._array is not None:  # NumPy would pickle every repeat.
            return {**state, "_array": without_repeats(self._array)}
        if built:
            state["_encoded_digest"] = built.digest
        if self._dtype != FLOAT32:
            state["_table"] = Table((built.values if built else np.empty(0)).astype(self._dtype))
        if built and self._loader is None:
            state["_encoded"] = encoded = np.empty((self._count, built.reticle_bytes), np.uint8)
            _native.read_set(built.native, 0, False, encoded)
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        state = dict(state)
        array, encoded = state.pop("_array", None), state.pop("_encoded", None)
        table, digest = state.pop("_table", None), state.pop("_encoded_digest", None)
        for name in "digest", "_loader_is_unread":  # Some pickles have them.
            state.pop(name, None)
        vars(self).update(state)
        self._dtype = table.levels.dtype if table else FLOAT32
        if array is not None:
            self._array = np.broadcast_to(array, (self._count, *self._shape))
            self._dtype = mask_type(array.dtype)
        elif encoded is not None:
            values = table.levels.astype(FLOAT32) if table else np.empty(0, FLOAT32)
            self._build(np.ascontiguousarray(encoded), "copy", None, digest, values)
        elif self._loader is not None and digest:
            pixels = _set_pixels.of_loader(self._loader, self._shape, self._dtype, [])
            self._build(pixels, "refer", None, digest)

    @property
    def shape(self) -> Shape:
        """The (height, width) of each reticle."""
        return self._shape

    @property
    def count(self) -> int:
        """How many reticles there are."""
        return self._count

    @property
    def digest(self) -> bytes:
        """The SHA-256 by which servers know these reticles as float32."""
        if self._float_digest is None:
            self._float_digest = _native.digest_as_floats(self._prepare(None).native)
        return self._float_digest

    def blocks(self) -> Iterator[NDArray[np.float32]]:
        """The reticles in order, as stacks of about 1 MiB, or of one if they are larger."""
        native, step = self._prepare(None).native, _set_pixels.reticles_in_a_block(self._shape)
        for first in range(0, self._count, step):
            block = np.empty((min(step, self._count - first), *self._shape), np.float32)
            _native.read_set(native, first, True, block)
            yield block

    def _summary(self) -> str:
        are_bits = len(self._built.values) == 2 if self._built else self._dtype.kind == "b"
        form = "bits" if are_bits else "float32" if self._dtype == FLOAT32 else "bytes"
        origin = "" if self._loader is None else ", from a loader"
        return f"{count_and_shape(self._count, self._shape)}, as {form}{origin}"

    def _equals(self, other: Any) -> bool:
        """Whether a ReticleSet that is attached has the same pixels."""
        ours, theirs = self._prepare(None), other._prepare(None)
        if ours.digest == theirs.digest:
            return True
        # Equal pixels may be encoded in two ways. Hashing a compact set as float32 is slow, so the
        # first reticles are compared before that, and no loader is run again for it.
        return (
            not np.array_equal(ours.values, theirs.values)
            and self._loader is None
            and other._loader is None
            and np.array_equal(next(self.blocks())[0], next(other.blocks())[0])
            and self.digest == other.digest
        )

    def _prepare(self, room: "_native.Room | None") -> _Built:
        """Builds the C++ set, if that has been put off."""
        if self._built:
            return self._built
        if self._loader is not None:
            return self._run_loader(self._loader, room, [])
        assert self._array is not None
        return self._build(_set_pixels.of_stack(self._array), "refer", room)

    def _read_array(self, array: Sliceable, keeping: _Keeping, room: "_native.Room | None") -> None:
        try:
            self._build(_set_pixels.of_array(array, self._dtype), keeping, room)
        except _set_pixels.OtherTypeError:
            self._dtype = FLOAT32
            self._read_array(array, keeping, room)

    def _run_loader(self, loader: Loader, room: "_native.Room | None", known: list[Any]) -> _Built:
        dtype = self._dtype
        try:
            pixels = _set_pixels.of_loader(loader, self._shape, dtype, known)
            return self._build(pixels, "refer", room, dtype=dtype)
        except _set_pixels.OtherTypeError:
            self._dtype = FLOAT32
        return self._run_loader(loader, room, [])

    def _build(
        self,
        pixels: Pixels,
        keeping: _Keeping,
        room: "_native.Room | None",
        digest: bytes | None = None,
        values: NDArray[np.float32] | None = None,
        dtype: np.dtype[Any] | None = None,
    ) -> _Built:
        """With `values`, the pixels are as they travel. The rest are as for `_native.new_set`."""
        name = "encoded" if values is not None else (self._dtype if dtype is None else dtype).name
        may_be_bits = self._loader is None  # A loader is not run again to find out.
        native = _native.new_set(
            self._shape, self._count, pixels, name, values, may_be_bits, keeping, digest, room
        )
        built = _Built(native, None if keeping == "copy" else pixels, *_native.describe_set(native))
        # A session may be using the set that another thread built, so the first stays.
        first: _Built = vars(self).setdefault("_built", built)
        return first


def as_reticles(reticles: ArrayLike) -> Sliceable:
    array = as_images(reticles, "the reticles")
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


class _NotCallableError(ArgumentTypeError, LoaderError):
    """What was given as a loader is no function. Programs may catch it as either."""
