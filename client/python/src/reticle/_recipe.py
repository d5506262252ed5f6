"""Sets of reticles that are given as a template, for the engine to turn and resize."""

import math
from collections.abc import Sequence
from typing import Any, Literal, get_args

from numpy.typing import ArrayLike

from . import _native
from ._inputs.arguments import Shape, image_shape, integer
from ._inputs.arrays import as_images
from ._inputs.kinds import wrong_kind
from ._inputs.named_axes import Names, axis_names
from ._sets import ReticleSet, count_and_shape
from .errors import InvalidArgumentError

Interpolation = Literal["nearest", "bilinear", "bicubic", "area"]


class Recipe:
    """A set that the server makes by turning and resizing one template.

    Reticle k is at 360 * k / count degrees, counter-clockwise as displayed, and samples may also
    give any angle. With a count of 0 none is stored. `shape` defaults to the template's. `len`
    gives the count. It keeps a copy of the template, and can be pickled.
    """

    def __init__(
        self,
        template: ArrayLike,
        count: int = 100,
        shape: Sequence[int] | None = None,
        interpolation: Interpolation = "area",
    ) -> None:
        if not isinstance(interpolation, str):
            raise wrong_kind("interpolation", f"one of {get_args(Interpolation)}", interpolation)
        if interpolation not in get_args(Interpolation):
            raise InvalidArgumentError(
                f"there is no interpolation {interpolation!r}; there are {get_args(Interpolation)}"
            )
        pixels = as_images(template, "the template")
        whole = image_shape(pixels.shape, "template")
        self._count = integer(count, "the count of reticles", least=0)
        self._shape = whole if shape is None else image_shape(shape, "reticle")
        self._template = ReticleSet._copying(pixels, None, axis_names(template))
        self._interpolation = interpolation

    def __len__(self) -> int:
        return self._count

    def __bool__(self) -> bool:
        """True even with a count of 0."""
        return True

    def __repr__(self) -> str:
        return f"<reticle.Recipe: {self._summary()}>"

    @property
    def template(self) -> ReticleSet:
        """The template, as a set of one reticle."""
        return self._template

    @property
    def shape(self) -> Shape:
        """The (height, width) of each reticle that is made."""
        return self._shape

    @property
    def count(self) -> int:
        """How many reticles are made and stored."""
        return self._count

    @property
    def interpolation(self) -> Interpolation:
        """How the template is resampled."""
        return self._interpolation

    @property
    def _axis_names(self) -> Names:
        return self._template._axis_names

    def _summary(self) -> str:
        height, width = self._template.shape
        origin = f"from a template of {height} x {width} by {self._interpolation}"
        return f"{count_and_shape(self._count, self._shape)}, {origin}"

    def _equals(self, other: Any) -> bool:
        """Whether a Recipe of the same shape and count makes the same reticles."""
        return self._interpolation == other.interpolation and self._template._equals(other.template)

    def _prepare(self, room: "_native.Room | None") -> None:
        if room and self._count:
            _native.check_room(room, self._shape, self._count, False)
        self._template._prepare(room)

    def _fields(self) -> tuple[Shape, int, int]:
        """As `_native.attach` takes them."""
        return self._shape, self._count, get_args(Interpolation).index(self._interpolation)


def resampling_products(recipe: Recipe) -> int:
    """About how many multiplications make one reticle."""
    shrink = max(old / new for old, new in zip(recipe.template.shape, recipe.shape, strict=True))
    points = math.ceil(shrink) ** 2 if recipe.interpolation == "area" else 1
    return math.prod(recipe.shape) * points * 16
