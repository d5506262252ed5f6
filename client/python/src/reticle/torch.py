"""Reticle as a layer of a PyTorch model, with gradients. It needs PyTorch 2.10 or later.

    measure = reticle.torch.Measure(reticle.Operator(masks))
    loss = (measure(scenes) - signals).square().sum()
    loss.backward()

Its two custom ops, `torch.ops.reticle.measure` and `torch.ops.reticle.adjoint`, are each the
other's gradient, so there are derivatives of every order.
"""

import secrets
import weakref
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ._inputs.kinds import wrong_kind
from ._operator import Operator
from .errors import ArgumentTypeError, InvalidArgumentError, StateError

__all__ = ["Measure"]


class Measure(torch.nn.Module):
    """Measures scenes through an operator's masks. The gradient is the adjoint, and the reverse.

    Tensors may be on the CPU or a CUDA device, with any leading axes. Sums are in float64, with the
    operator's bits, and are then rounded to the input's type if that is a float. The masks are not
    parameters, and are not in the `state_dict`. The module can be compiled, copied and pickled.
    """

    def __init__(self, operator: Operator) -> None:
        super().__init__()
        if not isinstance(operator, Operator):
            raise wrong_kind(
                "the operator", "an Operator", operator, "pass reticle.Operator(masks)"
            )
        self._operator = operator
        self._scene_shape = list(operator.scene_shape)
        self._signal_shape = list(operator.signal_shape)
        self._key = _new_key(operator)  # It is no buffer, so it stays on the host.

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__({**state, "_key": _new_key(state["_operator"])})

    @property
    def operator(self) -> Operator:
        """The operator that it was made from."""
        return self._operator

    def forward(self, scenes: Tensor) -> Tensor:
        """Gives radiances of (..., *signal_shape) for scenes of (..., height, width)."""
        _check_tensor(scenes, "the scenes", self._scene_shape)
        radiances: Tensor = _run(False, scenes, self._key, self._scene_shape, self._signal_shape)
        return radiances

    def adjoint(self, weights: Tensor) -> Tensor:
        """Gives images of (..., height, width) for finite weights of (..., *signal_shape)."""
        _check_tensor(weights, "the weights", self._signal_shape)
        images: Tensor = _run(True, weights, self._key, self._scene_shape, self._signal_shape)
        return images

    def extra_repr(self) -> str:
        """@private"""
        return (
            f"scene_shape={self._operator.scene_shape}, signal_shape={self._operator.signal_shape}"
        )


def _check_tensor(values: Tensor, what: str, ending: list[int]) -> None:
    if not isinstance(values, Tensor):
        raise wrong_kind(what, "a tensor", values, "the Operator itself takes other arrays")
    if values.is_complex():
        raise ArgumentTypeError(f"{what} must hold real numbers, not {values.dtype}")
    if list(values.shape[max(values.ndim - len(ending), 0) :]) != ending:
        raise InvalidArgumentError(
            f"{what} have the shape {tuple(values.shape)}, which does not end in {tuple(ending)}"
        )


# An op cannot take a Python object, so it gets a key to its operator. The key is a tensor and not
# an int for two reasons: one compiled graph then serves every operator of the same shapes, and a
# graph that saves the key for its backward pass keeps the operator alive.
_operators: "weakref.WeakValueDictionary[int, Operator]" = weakref.WeakValueDictionary()


class _KeyMemory(np.ndarray[Any, Any]):
    operator: Operator


def _new_key(operator: Operator) -> Tensor:
    number = secrets.randbits(63)  # So a key that is saved in an exported graph finds no other.
    memory = np.array([number], np.int64).view(_KeyMemory)
    memory.operator = _operators[number] = operator
    return torch.from_numpy(memory)


def _operator_of(key: Tensor) -> Operator:
    if (operator := _operators.get(int(key.item()))) is None:
        raise StateError("the graph's Measure is gone, or was made in another process")
    return operator


def _result_type(given: Tensor) -> torch.dtype:
    return given.dtype if given.is_floating_point() else torch.float64


def _as_result(result: Any, given: Tensor) -> Tensor:
    tensor: Tensor = torch.from_numpy(result) if isinstance(result, np.ndarray) else result
    return tensor.to(_result_type(given))


@torch.library.custom_op("reticle::measure", mutates_args=(), tags=[torch.Tag.cudagraph_unsafe])
def _measure(scenes: Tensor, key: Tensor, scene: list[int], signal: list[int]) -> Tensor:
    """`scene` and `signal` are the operator's shapes, for tracing, which cannot read the key."""
    return _as_result(_operator_of(key).forward(scenes.detach()), scenes)


@torch.library.custom_op("reticle::adjoint", mutates_args=(), tags=[torch.Tag.cudagraph_unsafe])
def _adjoint(
    weights: Tensor, key: Tensor, scene: list[int], signal: list[int], is_derivative: bool
) -> Tensor:
    """A weight that is not finite is an error, except in a derivative, whose image is then NaN.

    Training in mixed precision makes such derivatives on purpose, and looks for the NaN.
    """
    operator, weights = _operator_of(key), weights.detach()
    try:
        return _as_result(operator.adjoint(weights), weights)
    except InvalidArgumentError:
        if not is_derivative:
            raise
    finite = weights.isfinite()
    images = _as_result(operator.adjoint(weights.where(finite, 0)), weights)
    images[~finite.reshape(*images.shape[:-2], -1).all(-1)] = torch.nan
    return images


@_measure.register_fake
def _trace_measure(scenes: Tensor, key: Tensor, scene: list[int], signal: list[int]) -> Tensor:
    return scenes.new_empty((*scenes.shape[:-2], *signal), dtype=_result_type(scenes))


@_adjoint.register_fake
def _trace_adjoint(
    weights: Tensor, key: Tensor, scene: list[int], signal: list[int], is_derivative: bool
) -> Tensor:
    leading = weights.shape[: weights.ndim - len(signal)]
    return weights.new_empty((*leading, *scene), dtype=_result_type(weights))


# A custom op's own gradient does not serve torch.func, and in forward mode it silently gives zeros.
# So Measure calls each op through a Function, whose rules the op also has for other callers.
class _Derivatives(torch.autograd.Function):
    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
        ctx.save_for_backward(inputs[1])
        ctx.save_for_forward(inputs[1])
        ctx.shapes = inputs[2:4]


class _Measure(_Derivatives):
    @staticmethod
    def forward(scenes: Tensor, key: Tensor, scene: Any, signal: Any) -> Any:
        return _measure(scenes, key, scene, signal)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> Any:
        return _Adjoint.apply(gradient, *ctx.saved_tensors, *ctx.shapes, True), None, None, None

    @staticmethod
    def jvp(ctx: Any, tangent: Tensor, *_: Any) -> Any:
        return _Measure.apply(tangent, *ctx.saved_tensors, *ctx.shapes)

    @staticmethod
    def vmap(_: Any, axes: Any, scenes: Tensor, *rest: Any) -> Any:
        return _Measure.apply(scenes.movedim(axes[0], 0), *rest), 0


class _Adjoint(_Derivatives):
    @staticmethod
    def forward(weights: Tensor, key: Tensor, scene: Any, signal: Any, is_derivative: bool) -> Any:
        return _adjoint(weights, key, scene, signal, is_derivative)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> Any:
        return _Measure.apply(gradient, *ctx.saved_tensors, *ctx.shapes), None, None, None, None

    @staticmethod
    def jvp(ctx: Any, tangent: Tensor, *_: Any) -> Any:
        return _Adjoint.apply(tangent, *ctx.saved_tensors, *ctx.shapes, True)

    @staticmethod
    def vmap(_: Any, axes: Any, weights: Tensor, *rest: Any) -> Any:
        return _Adjoint.apply(weights.movedim(axes[0], 0), *rest), 0


_measure.register_vmap(_Measure.vmap)
_adjoint.register_vmap(_Adjoint.vmap)
_measure.register_autograd(_Measure.backward, setup_context=_Measure.setup_context)
_adjoint.register_autograd(_Adjoint.backward, setup_context=_Adjoint.setup_context)


@torch.compiler.allow_in_graph  # The compiler's first stage would refuse a Function with a `jvp`.
def _run(is_adjoint: bool, *arguments: Any) -> Any:
    return _Adjoint.apply(*arguments, False) if is_adjoint else _Measure.apply(*arguments)
