"""Other libraries' arrays, by stand-ins. tests/gpu/test_pytorch.py has PyTorch's own."""

import numpy as np
import pytest

import reticle
from reticle import Layer
from support import assert_same_bits, peak_memory

CPU, CUDA, PINNED, ROCM = 1, 2, 3, 10


class Bare:
    """It offers DLPack and nothing else."""

    def __init__(self, array, device=CPU):
        self._array, self._device = np.asarray(array), device

    def __dlpack__(self, **options):
        if self._device not in (CPU, PINNED):
            raise BufferError("cannot export")
        return self._array.__dlpack__(**options)

    def __dlpack_device__(self):
        return self._device, 0


class Tensor(Bare):
    """It refuses what PyTorch's does, and can be negated by a flag that DLPack does not carry."""

    def __init__(self, array, device=CPU, dtype="torch.float32", grad=False, negated=False):
        super().__init__(array, device)
        self.shape, self.dtype, self.requires_grad = self._array.shape, dtype, grad
        self._negated = negated

    def __dlpack__(self, **options):
        if self.requires_grad or self.dtype != "torch.float32":
            raise BufferError("cannot export")
        return super().__dlpack__(**options)

    def __array__(self, *arguments, **options):
        raise TypeError("cannot convert")

    def detach(self):
        return Tensor(self._array, self._device, self.dtype, negated=self._negated)

    def resolve_neg(self):
        return Tensor(-self._array) if self._negated else self

    def float(self):
        return Tensor(self._array.astype(np.float32))


class Indexed(Bare):
    """It has NumPy's types and can be sliced, as CuPy's and JAX's can."""

    def __init__(self, array, device=CPU):
        super().__init__(array, device)
        self.shape, self.dtype = self._array.shape, self._array.dtype

    def __getitem__(self, index):
        return type(self)(self._array[index], self._device)


def uses(client, session, wrap):
    """Calls that each pass one array through `wrap`."""
    rng = np.random.default_rng(1)
    frames, masks = rng.random((3, 6, 8), np.float32), rng.random((2, 4, 5), np.float32)
    scene, pair = frames[0], np.array([1, 0])
    wheel = session.attach(reticle.Recipe(masks[0], 2))

    def under(source):
        attached = session.attach(source)
        radiances = session.process(scene, attached)
        session.release(attached)
        return radiances

    calls = [
        lambda: session.process(wrap(scene), wheel),
        lambda: session.process(wrap(np.asfortranarray(scene)[::-1]), wheel),
        lambda: session.process(scene, wheel, changed=wrap([[0, 0, 6, 8]])),
        lambda: session.process_stack(wrap(frames), wheel),
        lambda: session.process_stack(list(map(wrap, frames)), wheel),
        lambda: session.process_stack(map(wrap, frames), wheel),
        lambda: list(session.map(wrap(frames), wheel)),
        lambda: under(wrap(masks)),
        lambda: under(list(map(wrap, masks))),
        lambda: under(reticle.ReticleSet((4, 5), 2, lambda index: wrap(masks[index]))),
        lambda: under(reticle.Recipe(wrap(masks[1]), 3)),
        lambda: session.process(scene, wheel.conical(wrap(pair))),
        lambda: session.process(scene, wheel.spin(dx=wrap(pair / 2), dy=wrap(1))),
        lambda: session.process(scene, wheel.at_angles(wrap(pair * 33.0))),
        lambda: client.apply(wrap(frames), masks),
        lambda: client.apply(frames, wrap(masks)),
        lambda: client.apply(frames, masks, dx=wrap(pair)),
    ]
    calls.append(lambda: session.process(None, wheel, layers=Layer(wheel, wrap(pair))))
    calls.append(lambda: session.process(None, wheel, layers=Layer(wheel, gain=wrap(pair))))
    return calls


@pytest.fixture
def session(shared_client):
    with shared_client.open((6, 8), np.float32) as session:
        yield session


@pytest.mark.parametrize(
    "wrap",
    [
        Bare,
        Indexed,
        lambda array: Tensor(array, PINNED),
        lambda array: Tensor(array, grad=True),
        lambda array: Tensor(array, dtype="torch.bfloat16"),
        lambda array: Tensor(np.negative(array), negated=True),
    ],
)
def test_host_arrays_are_taken_wherever_numpys_are(shared_client, session, wrap):
    plain = uses(shared_client, session, np.asarray)
    for call, expected in zip(uses(shared_client, session, wrap), plain, strict=True):
        assert_same_bits(call(), expected())


@pytest.mark.parametrize(("kind", "device"), [(Bare, ROCM), (Tensor, CUDA), (Indexed, CUDA)])
def test_arrays_that_a_gpu_will_not_share_are_to_be_moved(shared_client, session, kind, device):
    for call in uses(shared_client, session, lambda array: kind(array, device)):
        with pytest.raises(reticle.ArgumentTypeError, match=r"CUDA device; move it .*\.cpu\(\)"):
            call()


def test_host_memory_that_is_said_to_be_a_gpus_is_refused(shared_client, session):
    class Lying(Indexed):
        def __dlpack__(self, *, stream=None):
            assert stream == 1
            return self._array.__dlpack__()

    for call in uses(shared_client, session, lambda array: Lying(array, CUDA)):
        with pytest.raises(
            reticle.ReticleError, match=r"said to be on a GPU|no GPU's|without CUDA"
        ):
            call()


def test_an_array_that_copies_itself_to_the_host_is_taken(session):
    class Copying(Indexed):
        def __array__(self, *arguments, **options):
            return self._array.copy()

    scene = Copying(np.ones((6, 8), np.float32), CUDA)
    assert session.process(scene, session.attach([[2]])) == [2]


def test_a_type_that_numpy_lacks_is_explained(session):
    with pytest.raises(reticle.ArgumentTypeError, match=r"the reticles .*cannot export.*float32"):
        session.attach(Tensor([[1]], dtype="torch.float8_e5m2"))


@pytest.mark.parametrize("kind", [Bare, Tensor, Indexed])
def test_a_stack_is_not_copied(shared_client, kind):
    frames = np.ones((256, 256, 256), np.float32)
    with peak_memory(frames.nbytes // 2):
        assert shared_client.apply(kind(frames), np.ones((2, 2))).tolist() == [4] * 256
