"""Views of other libraries' arrays on a GPU, and results that go back to those libraries."""

import functools
import sys
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from .. import _native
from .pixel_types import TYPE_NUMBERS

Description: TypeAlias = tuple[int, int, tuple[int, ...], tuple[int, ...], int, int]
"""DLPack's type, as its code << 16 | its bits; then the arguments of GpuArray from `address` on."""

Home: TypeAlias = int
"""Names a library and a device in one number, which C++ can keep with a frame. 0 is NumPy."""

_KINDS = {0: "i", 1: "u", 2: "f", 5: "c"}
_DTYPES: dict[int, np.dtype[Any]] = {6 << 16 | 8: np.dtype(np.bool_)} | {
    code << 16 | 8 * np.dtype(char).itemsize: np.dtype(char)
    for code, kind in _KINDS.items()
    for char in np.typecodes["All"]
    if np.dtype(char).kind == kind and char not in "gG"
}
_NUMBERS = {np.dtype(np.bool_): 0, **TYPE_NUMBERS}


class GpuArray:
    """An array in a GPU's memory. As a Sliceable, it copies the part that is asked for."""

    __slots__ = "address", "device", "dtype", "home", "owner", "shape", "stream", "strides"

    def __init__(self, description: Description, kind: type, owner: object) -> None:
        """`kind` is the array's class, and `owner` keeps its memory. Strides are in bytes."""
        code, self.address, self.shape, self.strides, self.stream, self.device = description
        self.dtype = _DTYPES[code]
        library = _library_of(kind)
        self.home = library and library + len(_LIBRARIES) * self.device
        self.owner = owner

    @staticmethod
    def has_type(description: Description) -> bool:
        """Whether NumPy has the array's type."""
        return description[0] in _DTYPES

    @property
    def images(self) -> "_native.GpuImages | None":
        """What the library takes for images of (..., height, width), unless it lacks their type."""
        if (number := _NUMBERS.get(self.dtype)) is None:
            return None
        return number, self.address, self.shape, self.strides, self.stream

    def __getitem__(self, index: tuple[slice, ...]) -> NDArray[Any]:
        address, shape = self.address, list(self.shape)
        for axis, part in enumerate(index):
            taken = range(shape[axis])[part]
            address += taken.start * self.strides[axis]
            shape[axis] = len(taken)
        array = np.empty(shape, self.dtype)
        # A number of 16 bytes is two of 8, and the library's images have at least two axes.
        size = min(self.dtype.itemsize, 8)
        lengths, strides = (1, 1, *shape), (0, 0, *self.strides)
        if size < self.dtype.itemsize:
            lengths, strides = (*lengths, 2), (*strides, size)
        number = _NUMBERS[np.dtype("f8" if size == 8 else f"u{size}")]
        if array.size:
            _native.read_from_gpu((number, address, lengths, strides, self.stream), array)
        return array

    def __array__(self, dtype: Any = None, copy: object = None) -> NDArray[Any]:
        return np.asarray(self[()], dtype)


class _Library(NamedTuple):
    """Makes a library's arrays on a device. None of them is imported: the caller has done that."""

    packages: tuple[str, ...]
    empty: Callable[[tuple[int, ...], int], Any]
    """Takes a shape, for float64."""
    copy: Callable[[NDArray[Any], int], Any]
    using: Callable[[int], AbstractContextManager[Any]] = nullcontext
    """Makes a device the current one, if the library has such a thing."""
    in_float64: Callable[[], AbstractContextManager[Any]] = nullcontext
    """Keeps the library from narrowing float64."""


def _torch_empty(shape: tuple[int, ...], device: int) -> Any:
    return _torch_nothing(device).new_empty(shape)


def _torch_copy(array: NDArray[Any], device: int) -> Any:
    return sys.modules["torch"].from_numpy(array).to(_torch_nothing(device).device)


@functools.cache
def _torch_nothing(device: int) -> Any:
    """An empty tensor, which makes others sooner than `torch.empty` can parse its arguments."""
    torch = sys.modules["torch"]
    return torch.empty(0, dtype=torch.float64, device=torch.device("cuda", device))


def _torch_using(device: int) -> Any:
    return sys.modules["torch"].cuda.device(device)


def _cupy_using(device: int) -> Any:
    return sys.modules["cupy"].cuda.Device(device)


def _in_cupy(function: str, argument: Any, device: int) -> Any:
    with _cupy_using(device):
        return getattr(sys.modules["cupy"], function)(argument)


def _in_jax(function: str, argument: Any, device: int) -> Any:
    jax = sys.modules["jax"]
    place = next(
        each for each in jax.local_devices(backend="gpu") if each.local_hardware_id == device
    )
    with _jax_in_float64():
        return getattr(jax.numpy, function)(argument, device=place)


def _jax_in_float64() -> Any:
    """Without this, JAX would round float64 to float32. It moved in JAX 0.8."""
    jax = sys.modules["jax"]
    return (jax if hasattr(jax, "enable_x64") else jax.experimental).enable_x64(True)


_LIBRARIES = (
    _Library(("numpy",), lambda shape, _: np.empty(shape), lambda array, _: array),
    _Library(("torch",), _torch_empty, _torch_copy, _torch_using),
    _Library(
        ("cupy",),
        functools.partial(_in_cupy, "empty"),
        functools.partial(_in_cupy, "asarray"),
        _cupy_using,
    ),
    _Library(
        ("jax", "jaxlib"),
        functools.partial(_in_jax, "zeros"),
        functools.partial(_in_jax, "asarray"),
        in_float64=_jax_in_float64,
    ),
)


@functools.lru_cache(maxsize=64)
def _library_of(kind: type) -> int:
    """The place in _LIBRARIES of an array's class. An unknown library gets NumPy's arrays."""
    packages = {base.__module__.partition(".")[0] for base in kind.__mro__}
    known = (i for i, library in enumerate(_LIBRARIES) if packages.intersection(library.packages))
    return next(known, 0)


def using_device(kind: type, device: int) -> AbstractContextManager[Any]:
    """A library exports an array after the work on its current device's stream, and no other's."""
    return _LIBRARIES[_library_of(kind)].using(device)


def in_float64(array: object) -> AbstractContextManager[Any]:
    """Within it, the array's own library keeps float64 through any operation."""
    kind: type = type(array)
    return _LIBRARIES[_library_of(kind)].in_float64()


def reshaped(array: Any, shape: tuple[int, ...]) -> NDArray[Any]:
    """Reshapes an array of any of those libraries where it lies, with a copy only if it must."""
    with in_float64(array):
        result: NDArray[Any] = array.reshape(shape)
    return result


def transposed(array: Any) -> NDArray[Any]:
    """Transposes a matrix in the same way. A vector is unchanged."""
    with in_float64(array):
        result: NDArray[Any] = array.T if array.ndim > 1 else array
    return result


def home_of(values: object) -> Home:
    return values.home if type(values) is GpuArray else 0


def empty_at(home: Home, shape: tuple[int, ...]) -> Any:
    """Returns a new array of float64."""
    return _LIBRARIES[home % len(_LIBRARIES)].empty(shape, home // len(_LIBRARIES))


def send_home(array: NDArray[Any], home: Home) -> Any:
    """Returns the result in the library, and on the device, that its pixels came from."""
    return _LIBRARIES[home % len(_LIBRARIES)].copy(array, home // len(_LIBRARIES))
