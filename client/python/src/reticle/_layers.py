"""`Layer`, an image to draw over a scene, and the table in which a frame's layers are passed.

Only the layers' kinds are checked here. The C++ library checks their values.
"""

import dataclasses
import itertools
import math
import reprlib
from collections.abc import Collection, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _native
from ._inputs.arrays import read_numbers, shape_of
from ._inputs.kinds import wrong_kind
from ._limits import check_limit
from ._samples import AttachedSet
from .errors import ArgumentTypeError, InvalidArgumentError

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
    """The image lies where a reticle of its shape would at (dx, dy). It may overhang the scene."""
    dy: ArrayLike = 0
    angle: ArrayLike = 0
    """Degrees, counter-clockwise as displayed, about the image's centre."""
    scale: ArrayLike = 1
    """Magnifies the image about its centre."""
    gain: ArrayLike = 1
    mode: Mode | Sequence[Mode] | NDArray[np.str_] = "add"
    """Under an image value v, "add" makes pixel p + gain * v, and "occlude" p * (1 - gain * v)."""

    def __repr__(self) -> str:
        """Leaves out the defaults, and gives only the shape of an array."""
        parts = [repr(self.set)]
        for each in dataclasses.fields(self)[1:]:
            value = getattr(self, each.name)
            if shape := tuple(getattr(value, "shape", ())):
                parts.append(f"{each.name}=<array of {shape}>")
            elif type(value) is not type(each.default) or value != each.default:
                parts.append(f"{each.name}={reprlib.repr(value)}")
        return f"Layer({', '.join(parts)})"


Layers = Layer | Sequence[Layer]

# A frame's layers become a table of float64, a row each, which a few calls of NumPy can fill.
_SET_ID, _INDEX, _DX, _DY, _ANGLE, _SCALE, _GAIN, _MODE = _COLUMNS = range(8)
_NUMBER_NAMES = "the index", "dx", "dy", "the angle", "the scale", "the gain"
_NUMBER_UNITS = "", "pixel", "pixel", "degree", "", ""
_MODES = {"add": 0, "occlude": 1}
_UNKNOWN_MODE = -1
_PLAIN_NUMBERS = frozenset([int, float, np.int32, np.int64, np.float32, np.float64])

_Shape = tuple[int, ...]


def list_layers(
    layers: Layers, sets: Collection[AttachedSet], session: "_native.SessionHandle"
) -> NDArray[np.float64] | None:
    """Returns the layers' table, or None if there are none. Too many are refused unread."""
    if isinstance(layers, Layer):
        layers = [layers]
    elif not isinstance(layers, Sequence):
        raise wrong_kind("layers", "a Layer or a list of them", layers)
    shapes, count = _measure(layers)
    if not count:
        return None
    most = _native.frame_limits(session)[1]
    check_limit(session, "layers in a frame", count, most, "--max-layers-per-frame")
    try:
        table = _tabulate(layers, shapes, count, sets)
    except OverflowError:  # An int is too large for float64. Read as arrays, it gets named.
        table = _tabulate(layers, [shape or () for shape in shapes], count, sets)
    indices = table[:, _INDEX]
    if (wrong := (np.abs(indices) >= 2**31) | (indices != np.floor(indices))).any():
        place = int(wrong.argmax())
        sizes = {attached.id: len(attached) for attached in sets}
        raise _no_such_image(place, float(indices[place]), sizes[int(table[place, _SET_ID])])
    return table


def _no_such_image(place: int, index: float, images: int) -> InvalidArgumentError:
    """Words the error for an index that is no int32, as the library does for other indices."""
    kind = InvalidArgumentError if index.is_integer() else ArgumentTypeError
    held = f"0 to {images - 1}" if images else "none"
    return kind(f"layer {place}: there is no image {index:.15g}; the set has {held}")


def _numbers(layer: Layer) -> tuple[Any, ...]:
    return layer.index, layer.dx, layer.dy, layer.angle, layer.scale, layer.gain


def _measure(layers: Sequence[Layer]) -> tuple[list[_Shape | None], int]:
    """Returns each Layer's shape, or None if it has no array; and how many layers they make."""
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
        raise _layer_error(count, error) from None
    return shapes, count


def _layer_error(place: int, error: ValueError) -> InvalidArgumentError:
    kind = ArgumentTypeError if isinstance(error, TypeError) else InvalidArgumentError
    return kind(f"layer {place}: {error}")


def _broadcast_shape(fields: Sequence[Any]) -> _Shape:
    """Broadcasts the fields' shapes. Unlike NumPy, it reads no list and takes any length."""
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
    table = np.empty((count, len(_COLUMNS)))
    # Plain layers are converted all at once, which is many times as quick as one by one.
    plain_places: list[int] = []
    plain_values: list[Any] = []
    place = 0
    for layer, shape in zip(layers, shapes, strict=True):
        if layer.set not in sets and (shape is None or 0 not in shape):
            raise ArgumentTypeError(f"layer {place}: set {layer.set.id} is not attached")
        if shape is None:
            plain_places.append(place)
            plain_values += layer.set.id, *_numbers(layer), _mode_codes(layer.mode)
            place += 1
        elif size := math.prod(shape):
            try:
                fields = layer.set.id, *_read_numbers(layer), _mode_codes(layer.mode)
                rows = table[place : place + size].reshape(*shape, len(_COLUMNS))
                for column, field in enumerate(fields):
                    rows[..., column] = field
            except ValueError as error:
                raise _layer_error(place, error) from None
            place += size
    if plain_places:
        table[plain_places] = np.array(plain_values, np.float64).reshape(-1, len(_COLUMNS))
    return table


def _read_numbers(layer: Layer) -> list[NDArray[Any]]:
    arrays = list(map(read_numbers, _numbers(layer), _NUMBER_NAMES, _NUMBER_UNITS))
    if arrays[0].dtype.kind == "b":
        raise ArgumentTypeError("the index must hold integers, not bool")
    return arrays


def _mode_codes(mode: Any) -> int | NDArray[np.int64]:
    if isinstance(mode, str):
        return _MODES.get(mode, _UNKNOWN_MODE)
    names = np.array(mode, object)
    for name in names.flat:
        if not isinstance(name, str):
            raise wrong_kind("the mode", '"add" or "occlude"', name)
    codes = np.full(names.shape, _UNKNOWN_MODE, np.int64)
    for name, code in _MODES.items():
        codes[names == name] = code
    return codes
