"""Reads other libraries' arrays, such as PyTorch's tensors, through DLPack with no copy."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..errors import ArgumentTypeError

# DLPack's numbers for ordinary memory, and for memory that CUDA or ROCm has pinned.
_HOST_DEVICES = frozenset([1, 3, 11])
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


def from_tensor(tensor: Any, what: str) -> NDArray[Any]:
    """Returns a view of the tensor's memory, or else its library's copy for NumPy."""
    is_on_host = True
    try:
        if is_on_host := _is_on_host(tensor):
            return np.from_dlpack(_exportable(tensor))
        reason = ""
    except _REFUSALS as error:
        reason = str(error)
    # Some libraries give NumPy a copy of what they cannot share, as JAX does from a GPU.
    try:
        if hasattr(tensor, "__array__"):
            return np.asarray(tensor)
    except _REFUSALS:
        pass
    if not is_on_host:
        raise ArgumentTypeError(
            f"{what} must be in host memory, not on a GPU; move it first, "
            "with .cpu() in PyTorch or .get() in CuPy"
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
