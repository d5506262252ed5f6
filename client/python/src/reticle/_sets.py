"""`ReticleSet`: reticles that are given pixel by pixel, from an array or a loader."""

import math
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any, Literal, NamedTuple, TypeAlias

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
# A loader of a larger set than this is not run until some node is known to have room for the set.
_MOST_PIXELS_READ_AT_ONCE = 64 << 20
_MOST_RETICLES_READ_AT_ONCE = 1 << 16

_Ownership = Literal["copy", "refer", "private"]
_Check: TypeAlias = "_native.SetCheck | None"


class _Built(NamedTuple):
    """The C++ set, and its description in the encoding in which it is uploaded."""

    native: "_native.ReticleSet"
    pixels: Pixels | None
    """Keeps alive the pixels that the C++ set refers to, if it has no copy of its own."""
    digest: bytes
    values: NDArray[np.float64]
    """The table of a compact set. It is empty for float32."""
    reticle_bytes: int


class SetBase:
    """What a ReticleSet and a Recipe have in common."""

    _shape: Shape
    _count: int

    def __len__(self) -> int:
        return self._count

    @property
    def shape(self) -> Shape:
        """The (height, width) of each reticle."""
        return self._shape

    @property
    def count(self) -> int:
        """How many reticles the set stores."""
        return self._count

    def _summary(self) -> str:
        height, width = self._shape
        return f"{self._count} reticle{'' if self._count == 1 else 's'} of {height} x {width}"


class ReticleSet(SetBase):
    """An immutable set of reticles of one shape, with finite float32 pixels.

    Sessions may share it. Masks of bool, uint8 or int8 are hashed, sent and held as bytes, or as
    bits where that will do. The masked pixels of a NumPy masked array count as 0. `len` gives the
    count of reticles.

    A pickle holds the pixels, or else the loader, which must then be picklable itself.
    """

    # With `_loader` or `_array`, building the C++ set may be put off until its first use. Threads
    # may then race to build it: there is no lock, since a fork could leave one held.
    _loader: Loader | None = None
    _array: NDArray[Any] | None = None  # Broadcasts a copy of the pixels that repeat.
    _dtype: np.dtype[Any] = FLOAT32  # The type in which the pixels are read.
    _axis_names: Names = ()  # The names in the array that the set was made from.
    _built: _Built | None = None
    _float_digest: bytes | None = None

    def __init__(
        self, shape: Sequence[int], count: int, loader: Callable[[int], ArrayLike]
    ) -> None:
        """Makes a set whose pixels are not kept in this process.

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
            self._read_loader(loader, None, [first])

    @classmethod
    def from_array(cls, reticles: ArrayLike) -> "ReticleSet":
        """Copies an array of (count, height, width), or one reticle of (height, width)."""
        return cls._copying(as_reticles(reticles), None, axis_names(reticles))

    @classmethod
    def _copying(cls, array: Sliceable, check: _Check, names: Names) -> "ReticleSet":
        self = cls._shaped_like(array, check)
        if names:
            self._axis_names = names
        distinct = array if is_small(array.shape) else without_repeats(array)
        try:
            if distinct.shape == array.shape:
                self._read_array(array, "copy", check)
            else:
                # Copy only the distinct pixels, and build a throwaway set to check them.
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
    def _borrowing(cls, array: Sliceable, check: _Check, *, is_private: bool) -> "ReticleSet":
        """Refers to an array of (..., height, width), which must not change while in use."""
        self = cls._shaped_like(array, check)
        self._read_array(array, "private" if is_private else "refer", check)
        return self

    @classmethod
    def _lent_by_gpu(cls, array: Any) -> "ReticleSet | None":
        """Refers to a GpuArray in the same way, if an engine on its GPU can read it as it lies."""
        self = cls._shaped_like(array, None)
        if (
            not array.images
            or (native := _native.lend_set(array.images, array.dtype == bool)) is None
        ):
            return None
        self._built = _Built(native, array, *_native.describe_set(native))
        return self

    @classmethod
    def _shaped_like(cls, array: Sliceable, check: _Check) -> "ReticleSet":
        """Returns a set with the array's shape and type, but no pixels yet."""
        self = cls.__new__(cls)
        self._shape = image_shape(array.shape[-2:], "reticle")
        self._count = _reticle_count(math.prod(array.shape[:-2]))
        if check and type(array) is Listed:  # Check first, since `dtype` reads a whole list.
            _native.check_set(check, self._shape, self._count, True)
        self._dtype = mask_type(array.dtype)
        return self

    def __repr__(self) -> str:
        return f"<reticle.ReticleSet: {self._summary()}>"

    def __getstate__(self) -> dict[str, Any]:
        """Users store pickles, so every later release must open them: see test_pickling.py."""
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
        for name in "digest", "_loader_is_unread":  # Stored pickles may have these.
            state.pop(name, None)
        vars(self).update(state)
        self._dtype = table.levels.dtype if table else FLOAT32
        if array is not None:
            self._array = np.broadcast_to(array, (self._count, *self._shape))
            self._dtype = mask_type(array.dtype)
        elif encoded is not None:
            values = table.levels.astype(FLOAT32) if table else np.empty(0, FLOAT32)
            self._build(np.ascontiguousarray(encoded), "encoded", "copy", None, digest, values)
        elif self._loader is not None and digest:
            pixels = _set_pixels.of_loader(self._loader, self._shape, [], self._dtype)
            self._build(pixels, self._dtype.name, "refer", None, digest)

    @property
    def digest(self) -> bytes:
        """The SHA-256 by which servers know these reticles as float32."""
        if self._float_digest is None:
            self._float_digest = _native.digest_as_floats(self._prepare(None).native)
        return self._float_digest

    def blocks(self) -> Iterator[NDArray[np.float32]]:
        """Yields the reticles in order, in stacks of about 1 MiB, or singly if they are larger."""
        native, step = self._prepare(None).native, _set_pixels.reticles_in_a_block(self._shape)
        for first in range(0, self._count, step):
            block = np.empty((min(step, self._count - first), *self._shape), np.float32)
            _native.read_set(native, first, True, block)
            yield block

    def _summary(self) -> str:
        are_bits = len(self._built.values) == 2 if self._built else self._dtype.kind == "b"
        form = "bits" if are_bits else "float32" if self._dtype == FLOAT32 else "bytes"
        origin = "" if self._loader is None else ", from a loader"
        return f"{super()._summary()}, as {form}{origin}"

    def _equals(self, other: Any) -> bool:
        """Whether `other`, a ReticleSet that is attached, has the same pixels."""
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

    def _prepare(self, check: _Check) -> _Built:
        """Builds the C++ set, if that has been put off."""
        if self._built:
            return self._built
        if self._loader is not None:
            return self._read_loader(self._loader, check, [])
        assert self._array is not None
        return self._build(_set_pixels.of_stack(self._array), self._dtype.name, "refer", check)

    def _read_array(self, array: Sliceable, ownership: _Ownership, check: _Check) -> None:
        self._read(partial(_set_pixels.of_array, array), ownership, check)

    def _read_loader(self, loader: Loader, check: _Check, known: list[Any]) -> _Built:
        pixels_as = partial(_set_pixels.of_loader, loader, self._shape, known)
        return self._read(pixels_as, "refer", check)

    def _read(
        self, pixels_as: Callable[[np.dtype[Any]], Pixels], ownership: _Ownership, check: _Check
    ) -> _Built:
        """Builds the C++ set, and starts again as float32 if some reticle proves to be wider."""
        dtype = self._dtype  # Another thread may change it meanwhile.
        try:
            return self._build(pixels_as(dtype), dtype.name, ownership, check)
        except _set_pixels.OtherTypeError:
            self._dtype = FLOAT32
        return self._read(pixels_as, ownership, check)

    def _build(
        self,
        pixels: Pixels,
        dtype: str,
        ownership: _Ownership,
        check: _Check,
        digest: bytes | None = None,
        values: NDArray[np.float32] | None = None,
    ) -> _Built:
        """Makes the C++ set. The arguments are those of `_native.new_set`."""
        may_be_bits = self._loader is None  # Finding out would run a loader once more.
        native = _native.new_set(
            self._shape, self._count, pixels, dtype, values, may_be_bits, ownership, digest, check
        )
        kept = None if ownership == "copy" else pixels
        built = _Built(native, kept, *_native.describe_set(native))
        # A session may be using the set that another thread built, so the first one built is kept.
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


def _reticle_count(count: int) -> int:
    if isinstance(count, int) and count > _MOST_RETICLES:
        raise LimitError(
            f"{count} reticles in a set exceed every server's limit, {_MOST_RETICLES} "
            "(the most for reticled --max-reticles-per-set)"
        )
    return integer(count, "the count of reticles", least=1)


class _NotCallableError(ArgumentTypeError, LoaderError):
    """The loader is not a function. Programs may catch this as either of its bases."""
