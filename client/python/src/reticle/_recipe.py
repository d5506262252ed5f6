"""Sets of reticles that are given as a template, for the engine to turn and resize."""

import math
from collections.abc import Sequence
from typing import Any, Literal, get_args

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _native
from ._inputs.arguments import Shape, image_shape, integer
from ._inputs.arrays import as_images
from ._inputs.foreign import sparse_library
from ._inputs.kinds import check_choice
from ._inputs.named_axes import Names, axis_names
from ._sets import ReticleSet, SetBase
from ._sparse_masks import Shaped, SparseMasks, as_sparse

Interpolation = Literal["nearest", "bilinear", "bicubic", "area"]


class Recipe(SetBase):
    """A set that the server makes by turning and resizing one template.

    Reticle k is at 360 * k / count degrees, counter-clockwise as displayed, and samples may also
    give any angle. With a count of 0 none is stored. `shape`, the size of each reticle that is
    made, defaults to the template's. `len` gives the count, and `np.asarray` the reticles, with the
    engine's bits. A Recipe keeps a copy of the template, and can be pickled. The template may be a
    sparse array, but the engine makes it dense.
    """

    def __init__(
        self,
        template: ArrayLike | Shaped,
        count: int = 100,
        shape: Sequence[int] | None = None,
        interpolation: Interpolation = "area",
    ) -> None:
        check_choice(interpolation, "interpolation", get_args(Interpolation))
        sparse = as_sparse(template, None) if sparse_library(template) else None
        pixels = sparse or as_images(template, "the template")
        whole = image_shape(pixels.shape, "template")
        self._count = integer(count, "the count of reticles", least=0)
        self._shape = whole if shape is None else image_shape(shape, "reticle")
        if isinstance(pixels, SparseMasks):
            self._template = ReticleSet._sparse(pixels)
        else:
            self._template = ReticleSet._copying(pixels, None, axis_names(template))
        self._template._made_from(template)
        self._interpolation = interpolation

    def __bool__(self) -> bool:
        """A Recipe is true even with a count of 0."""
        return True

    def __repr__(self) -> str:
        return f"<reticle.Recipe: {self._summary()}>"

    @property
    def template(self) -> ReticleSet:
        """The template, as a set of one reticle."""
        return self._template

    @property
    def interpolation(self) -> Interpolation:
        """How the template is resampled."""
        return self._interpolation

    @property
    def _axis_names(self) -> Names:
        return self._template._axis_names

    @property
    def _lost_gradient(self) -> bool:
        return self._template._lost_gradient

    def _read_into(self, reticles: NDArray[np.float32]) -> None:
        _native.make_reticles(self._template._prepare(None).native, self._fields(), reticles)

    def _summary(self) -> str:
        height, width = self._template.shape
        origin = f"from a template of {height} x {width} by {self._interpolation}"
        return f"{super()._summary()}, {origin}"

    def _equals(self, other: Any) -> bool:
        """Whether a Recipe of the same shape and count makes the same reticles."""
        return self._interpolation == other.interpolation and self._template._equals(other.template)

    def _prepare(self, check: "_native.SetCheck | None") -> None:
        if check and self._count:
            _native.check_set(check, self._shape, self._count, False)
        self._template._prepare(check)

    def _fields(self) -> tuple[Shape, int, int]:
        """Returns the recipe as `_native.attach` takes it."""
        return self._shape, self._count, get_args(Interpolation).index(self._interpolation)


def resampling_multiplications(recipe: Recipe) -> int:
    """About how many multiplications make one reticle."""
    shrink = max(old / new for old, new in zip(recipe.template.shape, recipe.shape, strict=True))
    points = math.ceil(shrink) ** 2 if recipe.interpolation == "area" else 1
    return math.prod(recipe.shape) * points * 16
