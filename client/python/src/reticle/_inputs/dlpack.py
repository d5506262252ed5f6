"""Reads other libraries' arrays, such as PyTorch's tensors, through DLPack with no copy."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .. import _native
from ..errors import ArgumentTypeError
from .gpu_arrays import GpuArray, Home, empty_at, using_device
from .gradients import warn_of_lost_gradient

# DLPack's numbers for ordinary memory, and for memory that CUDA or ROCm has pinned.
_HOST_DEVICES = frozenset([1, 3, 11])
# Those for a CUDA device's memory, and for memory that CUDA manages.
_CUDA_DEVICES = frozenset([2, 13])
# In `__dlpack__`, this names CUDA's legacy default stream.
_LEGACY_STREAM = 1
# What libraries raise when they cannot export an array. They do not agree on one type.
_REFUSALS = (BufferError, RuntimeError, TypeError, ValueError)


def is_tensor(values: object) -> bool:
    """Whether `values` is an array that offers DLPack, and is not NumPy's."""
    return hasattr(type(values), "__dlpack__") and not isinstance(values, np.ndarray)


def is_shareable(values: Any) -> bool:
    """Whether `values` is a tensor in host memory."""
    try:
        return is_tensor(values) and _is_on_host(values)
    except _REFUSALS:
        return False


def cuda_device(values: Any) -> int | None:
    """Returns the number of the CUDA device that has the array, if one has."""
    try:
        kind, number = values.__dlpack_device__() if is_tensor(values) else (0, 0)
    except (AttributeError, *_REFUSALS):
        return None
    return int(number) if kind in _CUDA_DEVICES else None


def on_gpu(values: Any) -> GpuArray | None:
    """Returns a view of an array that is on a CUDA device, and that its library will share.

    The view's stream has, or waits for, all the work that the library has queued for the array.
    """
    if getattr(values, "requires_grad", False):  # Every tensor comes here, even from the host.
        warn_of_lost_gradient(values)
    kind = type(values)
    owner = description = None
    # This way takes a twentieth of the time of `__dlpack__`, which one frame would notice.
    if (api := getattr(kind, "__dlpack_c_exchange_api__", None)) is not None:
        owner = _exportable(values) if hasattr(kind, "is_neg") and values.is_neg() else values
        description = _native.describe_by_exchange(api, owner)
    if description is None:
        if (device := cuda_device(values)) is None:
            return None
        try:
            with using_device(kind, device):
                owner = _exportable(values).__dlpack__(stream=_LEGACY_STREAM)
            description = _native.describe_capsule(owner)
        except _REFUSALS:
            return None
    if GpuArray.has_type(description):
        return GpuArray(description, kind, owner)
    # The types that NumPy lacks, such as bfloat16, are floats that float32 holds exactly.
    if "complex" in str(values.dtype) or not (hasattr(kind, "float") or hasattr(kind, "astype")):
        return None
    return on_gpu(values.float() if hasattr(kind, "float") else values.astype("float32"))


def new_result(home: Home, shape: tuple[int, ...]) -> tuple[Any, tuple[int, int]]:
    """Returns a new array on a GPU, and its address and size.

    It may be written once the stream of the pixels, which are from the same library, is done.
    """
    result = empty_at(home, shape)
    if hasattr(result, "data_ptr"):  # PyTorch's, whose current stream is that one.
        return result, (result.data_ptr(), math.prod(shape))
    view = on_gpu(result)
    assert view is not None
    return result, (view.address, math.prod(shape))


def from_tensor(tensor: Any, what: str) -> NDArray[Any]:
    """Returns a view of the tensor's memory, or else a copy on the host."""
    if (view := on_gpu(tensor)) is not None:
        return np.asarray(view)
    is_on_host = True
    try:
        if is_on_host := _is_on_host(tensor):
            return np.from_dlpack(_exportable(tensor))
        reason = ""
    except _REFUSALS as error:
        reason = str(error)
    # Some libraries give NumPy a copy of what they cannot share, as JAX does from several GPUs.
    try:
        if hasattr(tensor, "__array__"):
            return np.asarray(tensor)
    except _REFUSALS:
        pass
    if not is_on_host:
        raise ArgumentTypeError(
            f"{what} must be a dense array, in host memory or on a CUDA device; move it to the "
            "host first, as with .cpu() in PyTorch"
        )
    raise ArgumentTypeError(
        f"{what} cannot be read through DLPack ({reason}); "
        "pass a dense array of a type that NumPy has, such as float32"
    )


def _is_on_host(tensor: Any) -> bool:
    """A tensor that names no device is taken to be on the host. NumPy refuses it if it is not."""
    if not hasattr(tensor, "__dlpack_device__"):
        return True
    return tensor.__dlpack_device__()[0] in _HOST_DEVICES


def _exportable(tensor: Any) -> Any:
    """Puts a PyTorch tensor in a form that DLPack can describe. Other tensors are unchanged."""
    if getattr(tensor, "requires_grad", False):
        tensor = tensor.detach()
    # A view may be negated by a flag alone, which the export would lose.
    if hasattr(tensor, "resolve_neg"):
        tensor = tensor.resolve_neg()
    # NumPy has no bfloat16, and float32 holds each of its values exactly.
    if str(getattr(tensor, "dtype", "")) == "torch.bfloat16":
        tensor = tensor.float()
    return tensor
