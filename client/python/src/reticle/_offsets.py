"""Offsets, which may lie between pixels. docs/numerics.md defines them to the bit."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ._arguments import MAX_SIDE
from ._arrays import read_numbers
from .errors import ArgumentTypeError, InvalidArgumentError

MOST_NEIGHBOURS = 4

_STEPS_PER_PIXEL = 2.0**32
# A window at this offset misses every scene, as it does at any greater one.
_FAR_OUTSIDE = 4.0 * MAX_SIDE
# From a sample's first neighbour to each of the four.
_RIGHT = np.array([0, 1, 0, 1])
_UP = np.array([0, 0, 1, 1])


def read_offsets(values: ArrayLike, what: str) -> NDArray[Any]:
    """A copy: int32 if all are that once rounded, and otherwise float64, not yet rounded."""
    array = read_numbers(values, what)
    if array.dtype.kind == "b":
        raise ArgumentTypeError(f"{what} must hold real numbers, not bool")
    # Most offsets are whole as they stand. The test of size keeps a NaN from the cast.
    if array.dtype.kind != "f" or float(np.abs(array).max(initial=0)) < 2**31:
        narrow = array.astype(np.int32)
        if not np.count_nonzero(narrow != array):
            return narrow
    wide = array.astype(np.float64)
    if not (finite := np.isfinite(wide)).all():
        at = int(finite.argmin())
        raise InvalidArgumentError(f"sample {at}: {what} is {wide.flat[at]}")
    # An offset that is cut to 2^32 is still no int32, and so fails the comparison.
    rounded = _round(wide, 2.0**32)
    narrow = np.asarray(rounded.astype(np.int64).astype(np.int32))
    return wide if np.count_nonzero(narrow != rounded) else narrow


class Neighbours(NamedTuple):
    """The samples at whole offsets that those between pixels are blends of.

    Each sample has up to four, at (X, Y), (X + 1, Y), (X, Y + 1) and (X + 1, Y + 1). Any whose
    weight is 0 is left out.
    """

    dx: NDArray[np.int64]
    dy: NDArray[np.int64]
    used: NDArray[np.bool_]
    """Samples x 4: which of the four are listed."""
    s: NDArray[np.float64]
    """For each sample, dx - X."""
    t: NDArray[np.float64]

    @classmethod
    def around(cls, dx: NDArray[Any], dy: NDArray[Any]) -> "Neighbours":
        """One of the two may be a lone value, for all the samples."""
        offsets = np.empty((2, *np.broadcast(dx, dy).shape))
        offsets[0], offsets[1] = dx, dy
        offsets = _round(offsets, _FAR_OUTSIDE)
        whole = np.floor(offsets)
        x, y = whole.astype(np.int64)[..., None]
        s, t = offsets - whole
        used = ((s != 0)[:, None] >= _RIGHT) & ((t != 0)[:, None] >= _UP)
        return cls((x + _RIGHT)[used], (y + _UP)[used], used, s, t)

    @property
    def samples(self) -> NDArray[np.intp]:
        """For each neighbour, the sample that it belongs to."""
        return np.nonzero(self.used)[0]

    def blend(self, radiances: NDArray[np.float64]) -> NDArray[np.float64]:
        """From a radiance for each neighbour to one for each sample."""
        corners = np.zeros(self.used.shape)
        corners[self.used] = radiances
        with np.errstate(all="ignore"):
            lower = _between(self.s, corners[:, 0], corners[:, 1])
            upper = _between(self.s, corners[:, 2], corners[:, 3])
            # Adding +0 mends a -0 from products that underflowed.
            blended = _between(self.t, lower, upper) + 0.0
        blended[np.isnan(blended)] = np.nan  # The one with no sign and no payload.
        return blended


def _round(offsets: NDArray[np.float64], farthest: float) -> NDArray[np.float64]:
    """To multiples of 2^-32 with ties to even, once they are cut to within `farthest` of 0."""
    near = np.minimum(np.maximum(offsets, -farthest), farthest)
    rounded: NDArray[np.float64] = np.rint(near * _STEPS_PER_PIXEL) / _STEPS_PER_PIXEL
    return rounded


def _between(
    t: NDArray[np.float64], a: NDArray[np.float64], b: NDArray[np.float64]
) -> NDArray[np.float64]:
    return np.where(t == 0, a, (1 - t) * a + t * b)
