"""Speaks up for PyTorch's tensors that require a gradient, where a call could not give them one."""

import os
import sys
import warnings

from ..errors import ArgumentTypeError
from .kinds import leaves

_PACKAGE = os.path.dirname(os.path.dirname(__file__)) + os.sep


def requires_gradient(values: object) -> bool:
    """Whether it is such a tensor, or lists that have one."""
    torch = sys.modules.get("torch")
    return any(torch.is_tensor(x) and x.requires_grad for x in leaves(values)) if torch else False


def refuse_gradient(values: object, what: str) -> None:
    """Refuses what requires a gradient, and a set or a Recipe that was made from such a thing."""
    if requires_gradient(values) or getattr(values, "_lost_gradient", False):
        raise ArgumentTypeError(
            f"{what} cannot get the gradient that the tensor requires; only scenes and weights "
            "can, through reticle.torch.Measure, so pass its .detach()"
        )


def warn_of_lost_gradient(tensor: object) -> None:
    """Warns, at the caller's own line, if PyTorch is recording gradients."""
    torch = sys.modules.get("torch")
    if torch is None or not torch.is_tensor(tensor) or not torch.is_grad_enabled():
        return
    frame, level = sys._getframe(), 1
    while frame.f_back and frame.f_code.co_filename.startswith(_PACKAGE):
        frame, level = frame.f_back, level + 1
    warnings.warn(
        "a tensor requires a gradient, but none flows through this call; pass its .detach(), or "
        "use reticle.torch.Measure, which gives one to scenes and weights",
        stacklevel=level,
    )
