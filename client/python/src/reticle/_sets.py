"""`ReticleSet`: reticles that are given pixel by pixel, from arrays, patches or a loader."""

import math
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from . import _native, _set_pixels
from ._codes import Table
from ._inputs.arguments import Shape, byte_size, image_shape, reticle_count
from ._inputs.arrays import Listed, Sliceable, as_images, without_repeats
from ._inputs.gradients import requires_gradient
from ._inputs.kinds import NotAnArray, kind_of
from ._inputs.named_axes import Names, axis_names
from ._set_pixels import FLOAT32, Loader, Pixels, mask_type
from ._sparse_masks import Masks, SparseMasks, as_patches, as_sparse
from .errors import ArgumentTypeError, InvalidArgumentError, LimitError, LoaderError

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


class SetBase(NotAnArray):
    """What a ReticleSet and a Recipe have in common."""

    _shape: Shape
    _count: int

    def __len__(self) -> int:
        return self._count

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        """Returns the reticles as the engine has them: (count, height, width) of float32."""
        if copy is False:
            raise InvalidArgumentError("a set's reticles cannot be given without a copy")
        reticles = np.empty((self._count, *self._shape), np.float32)
        self._read_into(reticles)
        return np.asarray(reticles, dtype)

    @property
    def shape(self) -> Shape:
        """The (height, width) of each reticle."""
        return self._shape

    @property
    def count(self) -> int:
        """How many reticles the set stores."""
        return self._count

    def _read_into(self, reticles: NDArray[np.float32]) -> None:
        raise NotImplementedError

    def _products(self) -> int:
        """About how many multiplications a sample of one stored reticle takes."""
        return math.prod(self._shape)

    def _summary(self) -> str:
        height, width = self._shape
        return f"{self._count} reticle{'' if self._count == 1 else 's'} of {height} x {width}"


class ReticleSet(SetBase):
    """An immutable set of reticles of one shape, with finite float32 pixels.

    Sessions may share it. Masks of bool, uint8 or int8 are hashed, sent and held as bytes, or as
    bits where that will do. The masked pixels of a NumPy masked array count as 0. `len` gives the
    count of reticles, and `np.asarray` all their pixels.

    A set of patches, sparse arrays or aperture masks is sparse: it is hashed, sent, held and
    pickled at the size of its pixels that are not 0, and has the bits of the same masks dense.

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
    _entries: int | None = None  # How many pixels a sparse set was made from. None if it is dense.
    _lost_gradient = False  # Whether it was made from a tensor that requires one.
    _cut_aperture: int | None = None  # The first that lost a part at the frame's edge.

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
        self._count = reticle_count(count)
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
    def from_array(cls, reticles: Masks, shape: Sequence[int] | None = None) -> "ReticleSet":
        """Copies an array of (count, height, width), or one reticle of (height, width).

        The array may be sparse, from SciPy or pydata's `sparse`.

        Args:
            shape: The (height, width) of each reticle. With it, `reticles` may also be a sparse
                matrix with a row for each reticle and a column for each pixel, or photutils's
                aperture masks, one or a list, which lie at their own boxes.
        """
        wanted = None if shape is None else image_shape(shape, "reticle")
        array = as_reticles(reticles, wanted)
        if wanted not in (None, tuple(array.shape[-2:])):
            raise InvalidArgumentError(f"reticles of {array.shape} do not have the shape {wanted}")
        if isinstance(array, SparseMasks):
            return cls._sparse(array)._made_from(reticles)
        return cls._copying(array, None, axis_names(reticles))._made_from(reticles)

    @classmethod
    def from_patches(
        cls,
        patches: ArrayLike | Sequence[ArrayLike],
        top: ArrayLike,
        left: ArrayLike,
        shape: Sequence[int],
    ) -> "ReticleSet":
        """Makes a sparse set of reticles of `shape`, each of which is 0 but for one small image.

        What lies outside `shape` is cut off. If that is not all 0, the set needs edge="zero".

        Args:
            patches: A list of images of any shapes, an array of them, or one image for all places.
            top: The row of each patch's first pixel, or one for all.
            left: Its column, given in the same way.
        """
        masks = as_patches(patches, top, left, image_shape(shape, "reticle"))
        return cls._sparse(masks)._made_from(patches)

    def _made_from(self, pixels: object) -> "ReticleSet":
        self._lost_gradient = requires_gradient(pixels)
        return self

    @classmethod
    def _sparse(cls, masks: SparseMasks) -> "ReticleSet":
        self = cls.__new__(cls)
        self._shape = image_shape(masks.shape[-2:], "reticle")
        self._count = reticle_count(math.prod(masks.shape[:-2]))
        native, entries = masks.build()
        self._keep_sparse(native, entries)
        if masks.is_cut_by_frame:
            self._cut_aperture = _native.first_clipped(native)
        return self

    @classmethod
    def _copying(cls, array: Sliceable, check: _Check, names: Names) -> "ReticleSet":
        self = cls._shaped_like(array, check)
        if names:
            self._axis_names = names
        copies_all = is_small(array.shape) or len(array.shape) > 3
        distinct = array if copies_all else without_repeats(array)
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
        self._count = reticle_count(math.prod(array.shape[:-2]))
        if check and type(array) is Listed:  # Check first, since `dtype` reads a whole list.
            _native.check_set(check, self._shape, self._count, True)
        self._dtype = mask_type(array.dtype)
        return self

    def __repr__(self) -> str:
        return f"<reticle.ReticleSet: {self._summary()}>"

    def __getstate__(self) -> dict[str, Any]:
        """Users store pickles, so every later release must open them: see test_pickling.py."""
        state = {**vars(self), "_array": None}
        for name in "_built", "_dtype", "_float_digest", "_entries", "_lost_gradient":
            state.pop(name, None)
        built = self._built
        if built and self._entries is not None:
            places, values = _native.read_sparse_set(built.native)
            pixels = np.frombuffer(places, np.int64), values.astype(FLOAT32)
            return {**state, "_sparse_pixels": (*pixels, _native.first_clipped(built.native))}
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
        sparse = state.pop("_sparse_pixels", None)
        for name in "digest", "_loader_is_unread":  # Stored pickles may have these.
            state.pop(name, None)
        vars(self).update(state)
        self._dtype = table.levels.dtype if table else FLOAT32
        if sparse is not None:
            places, clipped = sparse[0].astype(np.int64), sparse[2]
            native = _native.new_sparse_set(
                self._shape, self._count, places, sparse[1].astype(np.float64), clipped
            )
            self._keep_sparse(native, len(places))
        elif array is not None:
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
        """The SHA-256 by which servers know these reticles as float32, or as a sparse set."""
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

    def _read_into(self, reticles: NDArray[np.float32]) -> None:
        _native.read_set(self._prepare(None).native, 0, True, reticles)

    def _products(self) -> int:
        return super()._products() if self._entries is None else self._entries // self._count + 1

    def _summary(self) -> str:
        if self._entries is not None:
            return f"{super()._summary()}, sparse"
        are_bits = len(self._built.values) == 2 if self._built else self._dtype.kind == "b"
        form = "bits" if are_bits else "float32" if self._dtype == FLOAT32 else "bytes"
        origin = "" if self._loader is None else ", from a loader"
        return f"{super()._summary()}, as {form}{origin}"

    def _equals(self, other: Any) -> bool:
        """Whether `other`, a ReticleSet that is attached, has the same pixels."""
        ours, theirs = self._prepare(None), other._prepare(None)
        # A sparse set is not a dense one's equal, since their rules for edges and layers differ.
        if self._entries is not None or other._entries is not None:
            return ours.digest == theirs.digest and (
                _native.first_clipped(ours.native) == _native.first_clipped(theirs.native)
            )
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

    def _keep_sparse(self, native: "_native.ReticleSet", entries: int) -> None:
        self._built = _Built(native, None, *_native.describe_set(native))
        self._float_digest = self._built.digest
        self._entries = entries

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


def as_reticles(reticles: Masks, frame: Shape | None) -> Sliceable | SparseMasks:
    """`frame` is as for `as_sparse`."""
    array = as_sparse(reticles, frame) or as_images(reticles, "the reticles")
    if len(array.shape) not in (2, 3):
        raise ArgumentTypeError(
            f"reticles are (count, height, width) or (height, width), not {array.shape}"
        )
    return array


def is_small(shape: Sequence[int]) -> bool:
    """Whether reading reticles of (..., height, width) costs little more than asking a node."""
    return math.prod(shape) <= _SMALL_PIXELS and math.prod(shape[:-2]) <= _SMALL_COUNT


class _NotCallableError(ArgumentTypeError, LoaderError):
    """The loader is not a function. Programs may catch this as either of its bases."""
