"""Attached sets, and the samples that they make: the mask positions of a frame.

Only what no node could take is refused here. Whether a reticle exists, and whether its
window stays in the scene, is for the engine to say.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple, NoReturn, TypeVar

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from ._inputs.arguments import Shape, integer, integer_array
from ._inputs.arrays import read_numbers, shape_of
from ._inputs.kinds import NotAnArray
from ._recipe import Recipe, resampling_multiplications
from ._sets import ReticleSet
from .errors import ArgumentTypeError, InvalidArgumentError, LimitError

_T = TypeVar("_T")

_MOST_SAMPLES = 1 << 24  # No server's flag can raise this.
# A sample between pixels is a blend of up to this many at whole offsets.
_MOST_NEIGHBOURS = 4
# This many samples cost little to convert, so the node's limit is not looked up for them.
_FEW_SAMPLES = 1 << 16


class SampleList(NamedTuple):
    """Samples as the C++ library takes them. The arrays are contiguous."""

    set_id: int
    # `degrees` or `indices` choose the masks. With neither, they are in a row from `first`.
    first: int
    length: int
    indices: NDArray[np.int32] | None
    degrees: NDArray[np.float64] | None
    offsets: NDArray[np.float64] | None
    """The dx and dy of each sample."""


class _SessionBound:
    """A base for immutable objects that mean something only to the session that made them."""

    def __bool__(self) -> bool:
        """It is true even with a length of 0, so `if wheel:` asks only whether there is a set."""
        return True

    def __copy__(self: _T) -> _T:
        return self

    def __deepcopy__(self: _T, memo: object) -> _T:
        return self

    def __reduce__(self) -> NoReturn:
        raise TypeError(
            f"{type(self).__name__} belongs to one session, and cannot be pickled; send the "
            "ReticleSet or Recipe, which is the attached set's .source, and attach it there"
        )


@dataclass(frozen=True, eq=False, repr=False)
class AttachedSet(_SessionBound, NotAnArray):
    """One of a session's sets, made by `Session.attach`.

    Where samples are wanted, the set stands for `spin()`, which is all of its reticles. `len` gives
    their count, and `source` the ReticleSet or Recipe that it was first attached from. An index,
    a slice or a list chooses samples as it would from an array: `wheel[3]`, `wheel[2:9]`.

    In each method, `dx` and `dy` are in pixels: a value for each sample, or one for all. (0, 0)
    centres the reticle on the scene; +dx moves it right and +dy up. Between pixels, the radiance is
    the bilinear blend of those at the whole offsets around.
    """

    id: int
    source: ReticleSet | Recipe
    # Gives the most samples that a frame may have on the session's node.
    _sample_limit: Callable[[], int]

    # Without this and `__array__`, Python and NumPy would take a set for a list of its samples.
    __iter__ = None

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        wrapped = np.empty((), object)
        wrapped.fill(self)
        return wrapped

    def __len__(self) -> int:
        return self.source.count

    def __getitem__(self, index: slice | ArrayLike) -> "Samples":
        count = self.source.count
        if isinstance(index, slice):
            try:
                chosen = range(count)[index]
            except (TypeError, ValueError) as error:
                raise ArgumentTypeError(f"the set cannot be sliced so: {error}") from None
            if chosen.step == 1 and chosen:
                return self.spin(chosen.start, len(chosen))
            return self.conical(np.arange(chosen.start, chosen.stop, chosen.step))
        if isinstance(index, tuple):
            raise ArgumentTypeError("a set has one axis; for several reticles, pass a list")
        _length(index, "indices")
        indices = read_numbers(index, "indices")
        if indices.dtype.kind == "b" and indices.shape == (count,):
            return self.conical(np.flatnonzero(indices))
        indices = integer_array(indices, "indices")
        if (outside := (indices < -count) | (indices >= count)).any():
            wrong = indices.flat[outside.argmax()]
            raise _NoSuchReticleError(f"there is no reticle {wrong} in a set of {count}")
        return self.conical(np.where(indices < 0, indices + count, indices))

    def __repr__(self) -> str:
        return f"<reticle.AttachedSet {self.id}: {self.source._summary()}>"

    @property
    def shape(self) -> Shape:
        """The (height, width) of each reticle."""
        return self.source.shape

    @property
    def count(self) -> int:
        """How many reticles there are."""
        return self.source.count

    def _check_can_move(self) -> None:
        if isinstance(self.source, ReticleSet) and self.source._cut_aperture is not None:
            raise InvalidArgumentError(
                f"aperture {self.source._cut_aperture} was cut off at the frame's edge, so an "
                "offset would lose light; leave it out, or give the masks to apply with the offsets"
            )

    def spin(
        self,
        first: int = 0,
        count: int | None = None,
        dx: ArrayLike | None = None,
        dy: ArrayLike | None = None,
    ) -> "Samples":
        """Samples `count` reticles from `first`, wrapping at the end; by default, one turn."""
        count = self.source.count if count is None else integer(count, "count", least=0)
        return Samples(self, count, dx, dy, first=integer(first, "first"))

    def conical(
        self, indices: ArrayLike, dx: ArrayLike | None = None, dy: ArrayLike | None = None
    ) -> "Samples":
        """Samples any reticles of the set, with repeats allowed. One index serves many offsets."""
        count = _places(_length(indices, "indices"), dx, dy)
        return Samples(self, count, dx, dy, indices=indices)

    def at_angles(
        self, degrees: ArrayLike, dx: ArrayLike | None = None, dy: ArrayLike | None = None
    ) -> "Samples":
        """Samples a Recipe's template at exact angles, counter-clockwise as displayed."""
        if not isinstance(self.source, Recipe):
            raise ArgumentTypeError("only a set attached by a Recipe can be sampled at angles")
        count = _places(_length(degrees, "degrees", "degree"), dx, dy)
        return Samples(self, count, dx, dy, degrees=degrees)


class Samples(_SessionBound):
    """Mask positions, made by the methods of an AttachedSet. They may serve any number of frames.

    `len` gives the number of samples, and so of a frame's radiances.
    """

    def __init__(
        self,
        attached: AttachedSet,
        count: int,
        dx: ArrayLike | None,
        dy: ArrayLike | None,
        *,
        first: int = 0,
        indices: ArrayLike | None = None,
        degrees: ArrayLike | None = None,
    ) -> None:
        self.set = attached
        self.count = count
        # The node's limit, if the count exceeds it. The arrays are then not read, and any frame
        # with these samples is refused.
        self._exceeded_limit: int | None = None
        if count > _FEW_SAMPLES:
            if count > _MOST_SAMPLES:
                raise LimitError(f"{count} samples in a frame exceed the limit of {_MOST_SAMPLES}")
            if count > (limit := attached._sample_limit()):
                self._exceeded_limit = limit
                dx = dy = indices = degrees = None
        if indices is not None:
            indices = _for_each(integer_array(indices, "indices").astype(np.int32), count)
        if degrees is not None:
            degrees = _for_each(
                read_numbers(degrees, "degrees", "degree").astype(np.float64), count
            )
        offsets = None if dx is None and dy is None else _offsets(dx, dy, count)
        if offsets is not None:
            attached._check_can_move()
        self._list = SampleList(attached.id, first, count, indices, degrees, offsets)

    def __len__(self) -> int:
        return self.count

    def __repr__(self) -> str:
        listed = self._list
        if self._exceeded_limit:
            masks = "past the node's limit"
        elif listed.degrees is not None:
            masks = "at angles"
        else:
            masks = f"in a row from {listed.first}" if listed.indices is None else "by index"
        offsets = "" if listed.offsets is None else ", with offsets"
        return f"<reticle.Samples: {self.count} of set {self.set.id}, {masks}{offsets}>"

    @property
    def products(self) -> int:
        """About how many multiplications these samples take for one frame."""
        source, offsets = self.set.source, self._list.offsets
        are_whole = offsets is None or not (offsets % 1).any()
        count = self.count if are_whole else _MOST_NEIGHBOURS * self.count
        if self._list.degrees is not None and isinstance(source, Recipe):
            return count * resampling_multiplications(source)
        return count * source._products()


def _length(values: ArrayLike, what: str, unit: str = "") -> int:
    shape = shape_of(values, what)
    if not shape:
        read_numbers(values, what, unit)  # Refuses None, which Samples reads as no list.
    if len(shape) > 1:
        raise InvalidArgumentError(f"{what} must have one dimension, not the shape {shape}")
    return shape[0] if shape else 1


def _places(masks: int, dx: ArrayLike | None, dy: ArrayLike | None) -> int:
    """Returns how many samples there are: one for each mask, or a lone mask at each offset."""
    if masks == 1:
        for what, values in ("dx", dx), ("dy", dy):
            if values is not None and len(shape := shape_of(values, what)) == 1:
                return shape[0]
    return masks


def _for_each(values: NDArray[Any], count: int) -> NDArray[Any]:
    return values.reshape(-1) if values.size == count else values.repeat(count)


def _offsets(dx: ArrayLike | None, dy: ArrayLike | None, count: int) -> NDArray[np.float64] | None:
    """Returns a row of dx and dy for each sample, or None if all are 0."""
    offsets = np.zeros((count, 2))
    for axis, (what, values) in enumerate((("dx", dx), ("dy", dy))):
        if values is None:
            continue
        if (shape := shape_of(values, what)) not in ((), (count,)):
            raise InvalidArgumentError(
                f"{what} has the shape {shape} for {count} samples; give one each, or one for all"
            )
        array = read_numbers(values, what, "pixel")
        if array.dtype.kind == "b":
            raise ArgumentTypeError(f"{what} must hold real numbers, not bool")
        if array.dtype.kind == "f" and not (finite := np.isfinite(array)).all():
            at = int(finite.argmin())
            raise InvalidArgumentError(f"sample {at}: {what} is {array.flat[at]}")
        offsets[:, axis] = array
    return offsets if np.count_nonzero(offsets) else None


class _NoSuchReticleError(InvalidArgumentError, IndexError):
    """An index is outside its set. Programs may catch this as either of its bases."""
