"""PyTorch's own tensors on the host, as arguments. CONTRIBUTING.md has the command."""

import numpy as np
import pytest
import torch

import reticle
from reticle._inputs.arrays import as_sliceable
from support import assert_same_bits

pytestmark = pytest.mark.filterwarnings("ignore:a tensor requires a gradient")

HOST_FORMS = {
    "plain": lambda tensor: tensor,
    "transposed": lambda tensor: tensor.mT.contiguous().mT,
    "with a gradient": lambda tensor: tensor.requires_grad_(),
    "pinned for cuda": lambda tensor: tensor.pin_memory(),
}
CONVERTED_FORMS = {
    "float16": lambda tensor: tensor.half(),
    "bfloat16": lambda tensor: tensor.bfloat16().requires_grad_(),
    "negated by a flag": lambda tensor: torch.complex(tensor, -tensor).conj().imag,
}
FORMS = HOST_FORMS | CONVERTED_FORMS


def whole_numbers(*shape):
    """They are small enough for bfloat16 to hold exactly."""
    return np.random.default_rng(1).integers(0, 100, shape).astype(np.float32)


@pytest.mark.parametrize("name", HOST_FORMS)
def test_a_host_tensor_is_read_where_it_lies(name):
    tensor = HOST_FORMS[name](torch.ones(3, 4, 5))
    assert as_sliceable(tensor, "the frames").ctypes.data == tensor.data_ptr()


@pytest.mark.parametrize("name", FORMS)
def test_host_tensors_give_the_bits_of_arrays(name):
    def results(wrap, integers):
        frames, masks = wrap(whole_numbers(4, 20, 30)), wrap(whole_numbers(3, 10, 12))
        offsets = wrap(whole_numbers(2, 3) % 4 / 2)
        with reticle.Client() as client, client.open(frames.shape[1:], frames.dtype) as session:
            wheel = session.attach(masks)
            samples = wheel.conical(integers([2, 0, 1]), offsets[0], offsets[1])
            layers = reticle.Layer(wheel, integers([0, 1, 2]), dx=offsets[0], gain=offsets[1, 1])
            return [
                session.process(frames[0], samples, layers=layers),
                *session.process_stack(frames, samples),
                *session.process_stack(list(frames), wheel),
                *session.map(frames, samples),
                *client.apply(frames, masks, dx=offsets[0]),
                *client.apply(frames, masks > 50),
            ]

    found = results(lambda array: FORMS[name](torch.from_numpy(array)), torch.tensor)
    assert_same_bits(found, results(np.asarray, np.array))


@pytest.mark.parametrize("tensor", [torch.eye(2).to_sparse(), torch.ones(2, 2, device="meta")])
def test_a_tensor_with_no_dense_pixels_is_explained(tensor):
    with pytest.raises(reticle.ArgumentTypeError, match="pass a dense array"):
        reticle.apply(tensor, np.ones((2, 2)))
