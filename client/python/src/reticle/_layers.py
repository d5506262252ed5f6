"""Images drawn over a scene: as callers describe them, and as one checked list for a frame.

The checks, and their words, are those of core/layer_placement.cc.
"""

import dataclasses
import itertools
import math
import reprlib
from collections.abc import Collection, Sequence
from dataclasses import KW_ONLY, dataclass
from functools import cached_property
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ._arguments import check_limit
from ._arrays import read_numbers, shape_of
from ._kinds import wrong_kind
from ._node import Limits
from ._samples import AttachedSet
from .errors import ArgumentTypeError, InvalidArgumentError, LimitError, ReticleError

Mode = Literal["add", "occlude"]


@dataclass(eq=False, repr=False, slots=True)
class Layer:
    """An image of an attached set, of any shape, to be drawn over a scene; or many such.

    Every field but `set` may be an array. They broadcast together, and give a layer for each
    element, in C order. Nothing is read or checked until a frame uses it, so the fields, and their
    arrays, may be changed from one frame to the next.
    """

    set: AttachedSet
    index: ArrayLike = 0
    _: KW_ONLY
    dx: ArrayLike = 0
    """It lies where a reticle of its shape would at this offset. It may hang over the edge."""
    dy: ArrayLike = 0
    angle: ArrayLike = 0
    """Degrees, counter-clockwise as displayed, about its own centre."""
    scale: ArrayLike = 1
    """Magnifies it about its own centre."""
    gain: ArrayLike = 1
    mode: Mode | Sequence[Mode] | NDArray[np.str_] = "add"
    """Where its value is v, "add" makes a pixel p + gain * v, and "occlude" p * (1 - gain * v)."""

    def __repr__(self) -> str:
        """It leaves out the defaults, and gives only the shape of an array."""
        parts = [repr(self.set)]
        for each in dataclasses.fields(self)[1:]:
            value = getattr(self, each.name)
            if shape := tuple(getattr(value, "shape", ())):
                parts.append(f"{each.name}=<array of {shape}>")
            elif type(value) is not type(each.default) or value != each.default:
                parts.append(f"{each.name}={reprlib.repr(value)}")
        return f"Layer({', '.join(parts)})"


Layers = Layer | Sequence[Layer]


class LayerColumns(NamedTuple):
    """Layers as the engine takes them. The arrays are contiguous, and None is all the default."""

    set_ids: NDArray[np.uint32]
    indices: NDArray[np.int32] | None
    dx: NDArray[np.float64] | None
    dy: NDArray[np.float64] | None
    angles: NDArray[np.float64] | None
    scales: NDArray[np.float64] | None
    gains: NDArray[np.float64] | None
    modes: NDArray[np.int32] | None
    """0 to add and 1 to occlude."""


class LayerList:
    """A frame's layers, copied and checked. There is at least one."""

    def __init__(self, columns: LayerColumns) -> None:
        self.columns = columns

    @cached_property
    def message(self) -> Any:
        """As a reticle.v1.Layers."""
        from . import _wire  # Only now, so that computing in place never loads protobuf.

        return _wire.layers_message(self.columns)


# Layers are gathered in a table of float64 with a column for each, so that a few calls of NumPy
# check any number. Its rows are those of LayerColumns, and then how many images the set has.
_SET_ID, _INDEX, _DX, _DY, _ANGLE, _SCALE, _GAIN, _MODE, _IMAGES = _ROWS = range(9)
_DEFAULTS = np.array([[0.0], [0], [0], [0], [1], [1], [0]])  # From _INDEX to _MODE.
_NUMBER_NAMES = "the index", "dx", "dy", "the angle", "the scale", "the gain"
_MODES = {"add": 0, "occlude": 1}
# In the table: a mode that does not exist, or the images of a set that is not attached.
_UNKNOWN = -1
_PLAIN_NUMBERS = frozenset([int, float, np.int32, np.int64, np.float32, np.float64])

# A node that draws no layers has no limits for them. The frame will go to another, so it is held
# only to the most that any node allows.
_MOST_LAYERS = 1 << 20
_MOST_SCALE = 256

_Shape = tuple[int, ...]


def list_layers(layers: Layers, sets: Collection[AttachedSet], limits: Limits) -> LayerList | None:
    """None if there are none. Too many are refused before any is read."""
    if isinstance(layers, Layer):
        layers = [layers]
    elif not isinstance(layers, Sequence):
        raise wrong_kind("layers", "a Layer or a list of them", layers)
    shapes, count = _measure(layers)
    if not count:
        return None
    most = limits.layers_per_frame or _MOST_LAYERS
    check_limit("layers in a frame", count, most, "--max-layers-per-frame")
    try:
        table = _tabulate(layers, shapes, count, sets)
    except OverflowError:  # Of an int too large for float64. The general way names it.
        table = _tabulate(layers, [shape or () for shape in shapes], count, sets)
    _check(table, limits.layer_scale or _MOST_SCALE)
    given = (table[_INDEX:_IMAGES] != _DEFAULTS).any(axis=1).tolist()
    index, dx, dy, angle, scale, gain, mode = (
        table[row] if is_given else None for row, is_given in enumerate(given, _INDEX)
    )
    indices, modes = (None if row is None else row.astype(np.int32) for row in (index, mode))
    set_ids = table[_SET_ID].astype(np.uint32)
    return LayerList(LayerColumns(set_ids, indices, dx, dy, angle, scale, gain, modes))


def _numbers(layer: Layer) -> tuple[Any, ...]:
    return layer.index, layer.dx, layer.dy, layer.angle, layer.scale, layer.gain


def _measure(layers: Sequence[Layer]) -> tuple[list[_Shape | None], int]:
    """The shape of each, or None if it holds only plain numbers; and how many layers they make."""
    shapes: list[_Shape | None] = []
    count = 0
    try:
        for layer in layers:
            if not isinstance(layer, Layer):
                raise wrong_kind("it", "a Layer", layer)
            if not isinstance(layer.set, AttachedSet):
                raise ArgumentTypeError(
                    f"the set must come from Session.attach; it is {type(layer.set).__name__}"
                )
            numbers = _numbers(layer)
            if _PLAIN_NUMBERS.issuperset(map(type, numbers)) and type(layer.mode) is str:
                shapes.append(None)
                count += 1
            else:
                shapes.append(shape := _broadcast_shape((*numbers, layer.mode)))
                count += math.prod(shape)
    except ValueError as error:
        raise _of_layer(count, error) from None
    return shapes, count


def _of_layer(place: int, error: ValueError) -> InvalidArgumentError:
    kind = ArgumentTypeError if isinstance(error, TypeError) else InvalidArgumentError
    return kind(f"layer {place}: {error}")


def _broadcast_shape(fields: Sequence[Any]) -> _Shape:
    """Unlike NumPy's, it reads no list or range, and takes lengths of any size."""
    shapes = [
        shape_of(field)
        for field in fields
        if type(field) not in _PLAIN_NUMBERS and type(field) is not str
    ]
    shape: _Shape = ()
    for lengths in itertools.zip_longest(*map(reversed, shapes), fillvalue=1):
        if len(others := set(lengths) - {1}) > 1:
            listed = ", ".join(str(each) for each in shapes if each)
            raise InvalidArgumentError(f"fields of the shapes {listed} do not broadcast together")
        shape = (others.pop() if others else 1, *shape)
    return shape


def _tabulate(
    layers: Sequence[Layer],
    shapes: Sequence[_Shape | None],
    count: int,
    sets: Collection[AttachedSet],
) -> NDArray[np.float64]:
    table = np.empty((len(_ROWS), count))
    # Plain layers are converted all at once, which is many times as quick as one by one.
    plain_places: list[int] = []
    plain_values: list[Any] = []
    place = 0
    for layer, shape in zip(layers, shapes, strict=True):
        images = layer.set.source.count if layer.set in sets else _UNKNOWN
        if shape is None:
            plain_places.append(place)
            plain_values += layer.set.id, *_numbers(layer), _mode_codes(layer.mode), images
            place += 1
        elif size := math.prod(shape):
            try:
                fields = layer.set.id, *_read_numbers(layer), _mode_codes(layer.mode), images
                for row, field in zip(table[:, place : place + size], fields, strict=True):
                    row.reshape(shape)[...] = field
            except ValueError as error:
                raise _of_layer(place, error) from None
            place += size
    if plain_places:
        table[:, plain_places] = np.array(plain_values, np.float64).reshape(-1, len(_ROWS)).T
    return table


def _read_numbers(layer: Layer) -> list[NDArray[Any]]:
    arrays = list(map(read_numbers, _numbers(layer), _NUMBER_NAMES))
    if arrays[0].dtype.kind == "b":
        raise ArgumentTypeError("the index must hold integers, not bool")
    return arrays


def _mode_codes(mode: Any) -> int | NDArray[np.int64]:
    if isinstance(mode, str):
        return _MODES.get(mode, _UNKNOWN)
    names = np.array(mode, object)
    for name in names.flat:
        if not isinstance(name, str):
            raise wrong_kind("the mode", '"add" or "occlude"', name)
    codes = np.full(names.shape, _UNKNOWN, np.int64)
    for name, code in _MODES.items():
        codes[names == name] = code
    return codes


def _check(table: NDArray[np.float64], most_scale: int) -> None:
    index, scale = table[_INDEX], table[_SCALE]
    good = np.isfinite(table).all(axis=0) & (table[_MODE] != _UNKNOWN)
    good &= (index >= 0) & (index < table[_IMAGES]) & (index == np.floor(index))
    good &= (scale >= 1 / most_scale) & (scale <= most_scale)
    if not good.all():
        place = int(good.argmin())
        kind, message = _fault(table[:, place].tolist(), most_scale)
        raise kind(f"layer {place}: {message}")


def _fault(layer: list[float], most_scale: int) -> tuple[type[ReticleError], str]:
    """What is wrong with a column of the table that failed the check."""
    index, scale, images = layer[_INDEX], layer[_SCALE], int(layer[_IMAGES])
    if images == _UNKNOWN:
        return ArgumentTypeError, f"set {layer[_SET_ID]:.0f} is not attached"
    if not (0 <= index < images and index.is_integer()):
        held = f"0 to {images - 1}" if images else "none"
        kind = InvalidArgumentError if index.is_integer() else ArgumentTypeError
        return kind, f"there is no image {index:.15g}; the set has {held}"
    for name, value in zip(_NUMBER_NAMES, layer[_INDEX:_MODE], strict=True):
        if not math.isfinite(value):
            return InvalidArgumentError, f"{name} is {value}"
    if layer[_MODE] == _UNKNOWN:
        return InvalidArgumentError, "the mode must be add or occlude"
    if scale <= 0:
        return InvalidArgumentError, f"the scale is {scale:g}; it must be more than 0"
    return LimitError, (
        f"a scale of {scale:.15g} is past the limit of 1/{most_scale} to {most_scale} "
        "(reticled --max-layer-scale)"
    )
