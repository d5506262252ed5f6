"""Gives an adjoint's weights to the C++ library, and makes its images where the weights are."""

import math
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray

from . import _native
from ._inputs.arguments import Shape
from ._inputs.arrays import Listed, Sliceable, as_sliceable, as_type, read_pixels, shape_of
from ._inputs.dlpack import cuda_device, new_result, on_gpu
from ._inputs.gpu_arrays import GpuArray, home_of, reshaped, send_home
from ._inputs.kinds import leaves
from ._inputs.units import check_one_unit
from ._samples import Samples
from .errors import ArgumentTypeError, InvalidArgumentError

_Axes = tuple[int, ...]
_Images = NDArray[np.float64]
_FLOAT64 = np.dtype(np.float64)
_INT64_MAX = 2**63 - 1


def check_weights(weights: Any, layout: _Axes, scene: Shape) -> None:
    """Refuses what `compute_adjoint` would for its size, before any masks are read for it."""
    if not (shape := shape_of(weights, "the weights")):
        read_pixels(weights, "the weights")  # Anything that is no array has this shape too.
    leading = _leading_axes(shape, layout)
    if cuda_device(weights) is None:
        _check_room(leading, scene)


def compute_adjoint(
    session: "_native.SessionHandle",
    scene: Shape,
    weights: Any,
    samples: Samples,
    layout: _Axes,
    image: _Axes | None = None,
) -> _Images:
    """Returns (..., *image) for weights of (..., *layout). By default, `image` is `scene`."""
    view = None if type(weights) is np.ndarray else on_gpu(weights)
    array: Sliceable = view or as_sliceable(weights, "the weights")
    leading = _leading_axes(tuple(array.shape), layout)
    shape = *leading, *(image or scene)
    if view and view.home and 0 not in view.shape:
        # `rows` keeps its memory for the call. Types that the library lacks go through the host.
        rows = _as_rows(weights, view, math.prod(leading), samples.count)
        if rows and (described := rows.images):
            result, room = new_result(view.home, shape)
            _native.adjoint_on_gpu(session, described, samples._list, room)
            return cast(_Images, result)
    _check_room(leading, scene)
    values = _read_weights(array)
    images = np.empty(shape)
    _native.adjoint(session, values, samples._list, images)
    return cast(_Images, send_home(images, home_of(array)))


def _leading_axes(weights: _Axes, layout: _Axes) -> _Axes:
    first = len(weights) - len(layout)
    if first >= 0 and weights[first:] == layout:
        return weights[:first]
    count = math.prod(layout)
    raise InvalidArgumentError(
        f"the weights have the shape {weights}, for {count} sample{'' if count == 1 else 's'}; "
        f"give one each, with the shape (..., {', '.join(map(str, layout))})"
    )


def _check_room(leading: _Axes, scene: Shape) -> None:
    _native.check_room_for_adjoint(min(math.prod(leading), _INT64_MAX), scene)


def _as_rows(weights: Any, view: GpuArray, rows: int, count: int) -> GpuArray | None:
    """Returns weights on a GPU with two axes. They are copied only if their strides need it."""
    if view.shape == (count,) and rows == 1:  # This is much quicker than asking that library.
        view.shape, view.strides = (1, count), (count * view.strides[0], view.strides[0])
    return view if view.shape == (rows, count) else on_gpu(reshaped(weights, (rows, count)))


def _read_weights(array: Sliceable) -> NDArray[np.float64]:
    """Returns the weights contiguous and aligned. They may be the caller's own memory."""
    if type(array) is Listed:
        check_one_unit(leaves(array.items), "the weights")
    values = read_pixels(array, "the weights")
    if values.itemsize > _FLOAT64.itemsize:
        raise ArgumentTypeError(
            f"the weights are {values.dtype.name}, which float64 cannot hold; "
            "if rounding will do, pass .astype(np.float64)"
        )
    values = as_type(values, _FLOAT64, "the weights")
    return values if values.flags.aligned else values.copy()
