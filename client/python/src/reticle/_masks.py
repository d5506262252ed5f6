"""Takes the masks of `apply`, `adjoint` and `Operator`, and their places, without reading them."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

from numpy.typing import ArrayLike

from ._inputs.arguments import Shape, image_shape
from ._inputs.arrays import Sliceable, as_images, read_numbers, shape_of
from ._inputs.gradients import refuse_gradient
from ._inputs.kinds import check_choice
from ._inputs.named_axes import Names, along_leading_axes, axis_names
from ._offsets import broadcast_layout, broadcast_samples, greatest_offset
from ._recipe import Recipe
from ._samples import AttachedSet, Samples
from ._sets import ReticleSet
from ._sparse_masks import Masks, SparseMasks, as_sparse
from .errors import ArgumentTypeError

Reticles = ReticleSet | Recipe | Sliceable | SparseMasks


def read_masks(
    masks: ReticleSet | Recipe | Masks, frame: Shape | None, reach: Callable[[], float] | None
) -> tuple[Reticles, tuple[int, ...]]:
    """Returns the masks and their leading axes. The other arguments are as for `as_sparse`."""
    if isinstance(masks, ReticleSet | Recipe):
        return masks, (masks.count,)
    reticles = as_sparse(masks, frame, reach) or as_images(masks, "the masks")
    if len(reticles.shape) < 2:
        raise ArgumentTypeError(f"masks are (..., height, width), not {reticles.shape}")
    return reticles, tuple(reticles.shape[:-2])


class Placement(NamedTuple):
    """Where some masks lie in a scene. There is a sample for each element of `layout`."""

    scene: Shape
    mask_axes: tuple[int, ...]
    """The masks' leading axes, or those of `degrees`."""
    layout: tuple[int, ...]
    """Those axes, broadcast with the offsets'."""
    dx: ArrayLike | None
    dy: ArrayLike | None
    degrees: ArrayLike | None
    names: Names
    """The names of all the masks' axes, if they have any."""

    def samples(self, attached: AttachedSet) -> Samples:
        axes = self.mask_axes, self.layout
        return broadcast_samples(attached, *axes, self.dx, self.dy, self.degrees)

    def copied(self) -> "Placement":
        """Returns the same places, in plain arrays that the caller cannot change."""
        dx, dy = (_copy(self.dx, "dx", "pixel"), _copy(self.dy, "dy", "pixel"))
        return self._replace(dx=dx, dy=dy, degrees=_copy(self.degrees, "degrees", "degree"))

    def check_not_flattened(self, reticles: Reticles, shape: Sequence[int] | None) -> None:
        """Refuses one mask that is more likely a matrix with a row for each mask."""
        if self.layout:
            return
        own, (height, width) = tuple(reticles.shape), self.scene
        if shape is None and isinstance(reticles, SparseMasks):
            raise ArgumentTypeError(
                f"a sparse matrix of {own} may be one mask or a row for each; "
                "pass the scene's shape too"
            )
        if own[1] == height * width and height > 1:
            raise ArgumentTypeError(
                f"one mask of {own} looks flattened; pass masks.reshape(-1, {height}, {width})"
            )


def place_masks(
    masks: ReticleSet | Recipe | Masks,
    shape: Sequence[int] | None,
    dx: ArrayLike | None,
    dy: ArrayLike | None,
    degrees: ArrayLike | None,
    edge: str,
) -> tuple[Reticles, Placement]:
    """Checks the arguments that `adjoint` and `Operator` share."""
    check_choice(edge, "edge", ("error", "zero"))
    given: dict[str, Any] = {"the masks": masks, "dx": dx, "dy": dy, "degrees": degrees}
    for what, values in given.items():
        refuse_gradient(values, what)
    scene = None if shape is None else image_shape(shape, "scene")
    dx, dy = (along_leading_axes(each, masks) for each in (dx, dy))
    reach = partial(greatest_offset, dx, dy, None) if edge == "zero" else None
    reticles, axes = read_masks(masks, scene, reach)
    if degrees is not None:
        if not isinstance(masks, Recipe):
            raise ArgumentTypeError(
                "degrees turn a template; pass Recipe(template, 0) as the masks"
            )
        axes = shape_of(degrees, "degrees")
    elif isinstance(masks, Recipe) and not masks.count:
        raise ArgumentTypeError(
            "a Recipe with a count of 0 has no reticles; pass degrees with it, to an Operator"
        )
    scene = scene or image_shape(reticles.shape[-2:], "reticle")
    names = masks._axis_names if isinstance(masks, ReticleSet | Recipe) else axis_names(masks)
    return reticles, Placement(scene, axes, broadcast_layout(axes, dx, dy), dx, dy, degrees, names)


def _copy(values: ArrayLike | None, what: str, unit: str) -> ArrayLike | None:
    return None if values is None else read_numbers(values, what, unit).copy()
