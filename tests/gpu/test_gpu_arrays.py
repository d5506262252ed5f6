"""PyTorch's, CuPy's and JAX's arrays on the card give the CPU's bits, in that library's arrays."""

import os
import subprocess
import sys
from pathlib import Path

os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"

import cupy
import jax
import numpy as np
import pytest
import torch

import reticle
from support import BIN, Server, assert_same_bits

TYPES = "?", "u1", "i1", "u2", "i2", "u4", "i4", "i8", "f2", "f4", "f8"


class WithoutExchange(torch.Tensor):
    """A tensor of a PyTorch that has only `__dlpack__`."""

    __dlpack_c_exchange_api__ = None


def to_jax(array):
    with jax.enable_x64(True):
        return jax.numpy.asarray(array)


LIBRARIES = {
    "torch": (lambda array: torch.from_numpy(array).cuda(), torch.Tensor),
    "older torch": (
        lambda array: torch.from_numpy(array).cuda().as_subclass(WithoutExchange),
        torch.Tensor,
    ),
    "cupy": (cupy.asarray, cupy.ndarray),
    "jax": (to_jax, jax.Array),
}


class Library:
    def __init__(self, name):
        self.name = name
        self.put, self.kind = LIBRARIES[name]

    def get(self, result):
        """Checks that a result is the library's, and on the card."""
        assert isinstance(result, self.kind)
        assert tuple(result.__dlpack_device__()) == (2, 0)
        if isinstance(result, torch.Tensor):
            return result.cpu().numpy()
        return result.get() if self.name == "cupy" else np.asarray(result)


@pytest.fixture(params=LIBRARIES)
def library(request):
    return Library(request.param)


@pytest.fixture(scope="module")
def cpu():
    with reticle.Client(backend="cpu") as client:
        yield client


@pytest.fixture(scope="module")
def cuda():
    with reticle.Client(backend="cuda") as client:
        yield client


@pytest.fixture(scope="module", params=["cuda", "cpu", "pool"])
def client(request, tmp_path_factory):
    if request.param != "pool":
        yield request.getfixturevalue(request.param)
        return
    server = Server(tmp_path_factory.mktemp("server") / "log")
    with reticle.Client(server.address) as made:
        yield made
    server.kill()


def pixels(dtype, *shape):
    rng = np.random.default_rng(1)
    if np.dtype(dtype).kind == "f":
        return rng.standard_normal(shape).astype(dtype)
    bits = rng.integers(-(2**40), 2**40, shape)
    return bits > 0 if dtype == "?" else bits.astype(dtype)


@pytest.mark.parametrize("dtype", TYPES)
def test_stacks_of_every_type(library, client, cpu, dtype):
    frames = pixels(dtype, 5, 30, 20, 140)
    for masks in pixels("f4", 2, 3, 18, 133), pixels("?", 90, 18, 133):
        found = client.apply(library.put(frames), masks)
        assert_same_bits(library.get(found), cpu.apply(frames, masks))


@pytest.mark.parametrize("dtype", TYPES)
def test_masks_of_every_type(library, cuda, cpu, dtype):
    frames, masks = pixels("u2", 150, 20, 40), pixels(dtype, 70, 20, 40)
    expected = cpu.apply(frames, masks)
    assert_same_bits(library.get(reticle.apply(library.put(frames), library.put(masks))), expected)
    assert_same_bits(cuda.apply(frames, library.put(masks)), expected)
    assert_same_bits(cpu.apply(frames, library.put(masks)), expected)
    on_gpu, on_host = (reticle.ReticleSet.from_array(each) for each in (library.put(masks), masks))
    assert on_gpu.digest == on_host.digest


def test_masks_on_the_card_are_read_where_they_lie(cuda):
    masks = torch.ones(64, 256, 256, device="cuda")
    with cuda.open((256, 256)) as session:
        session._sets.attach_borrowed(reticle._inputs.dlpack.on_gpu(masks))
        assert session.status.upload_bytes == 0
    masks[7, 8, 9] = torch.inf
    with pytest.raises(reticle.InvalidArgumentError, match="reticle 7, row 8, column 9 is inf"):
        cuda.apply(masks[0], masks)


def test_every_call_that_takes_a_scene(library, client, cpu):
    def results(client, put, get):
        scenes = pixels("i2", 3, 20, 30)
        with client.open((20, 30), np.float64, missing="skip") as session:
            wheel = session.attach(put(pixels("f4", 3, 10, 12)))
            samples = wheel.conical(put(np.array([2, 0, 1])), put(np.array([0.5, 1, -2])), 1)
            layer = reticle.Layer(wheel, dx=3.5)
            session.submit(put(scenes[1]), wheel)
            session.submit(scenes[2], wheel)
            holed = np.where(scenes[0] > 0, scenes[0], np.nan)
            found = [
                session.process(put(scenes[0]), wheel),
                session.process(put(holed), wheel),
                session.process(put(scenes[0].astype(np.int64)), wheel),
                session.process(put(scenes[0]), samples, layers=layer),
                session.process_stack(put(scenes), samples),
                session.process_stack(put(scenes[:0]), samples),
                session.compose(put(scenes[0]), layer),
                session.collect(),
                *session.map([put(scene) for scene in scenes], samples),
                client.apply(put(scenes[0]), pixels("f4", 20, 30)),
                client.apply(put(scenes), np.ones((0, 20, 30))),
            ]
            last = session.collect(), session.process_stack([put(scenes[0])], wheel)
            assert all(type(result) is np.ndarray for result in last)
            return np.concatenate([each.ravel() for each in (*map(get, found), *last)])

    assert_same_bits(results(client, library.put, library.get), results(cpu, np.array, np.array))


@pytest.mark.parametrize("dtype", ["u2", "i8", "f4"])
def test_sparse_masks_and_the_frames_own_offsets(library, client, cpu, dtype):
    rng, frames = np.random.default_rng(2), pixels(dtype, 4, 25, 40, 300)
    top, left = rng.integers(4, (28, 280), (60, 2)).T
    drift = rng.uniform(-4, 4, (2, 4, 25))
    for patches in pixels("f4", 60, 8, 16), pixels("?", 60, 8, 16):
        sparse = reticle.ReticleSet.from_patches(library.put(patches), top, left, (40, 300))
        dense = np.asarray(sparse)
        for dx, dy in 0 * drift, drift.round(), drift:
            expected = cpu.apply(frames, dense, frame_dx=dx, frame_dy=dy, edge="zero")
            for masks, edge in (sparse, "error"), (dense, "zero"):
                offsets = {"frame_dx": library.put(dx), "frame_dy": dy}
                found = client.apply(library.put(frames), masks, edge=edge, **offsets)
                assert_same_bits(library.get(found), expected)
    drift[0, 2, 7] = 300
    with pytest.raises(reticle.InvalidArgumentError, match=r"^frame 57: "):
        client.apply(library.put(frames), sparse, frame_dx=drift[0])


def test_one_mask_at_many_places(library, cuda, cpu):
    frames, mask, dx = pixels("u2", 50, 30, 40), pixels("f4", 5, 5), np.linspace(-9, 9, 7)
    found = cuda.apply(library.put(frames), library.put(mask), dx=library.put(dx), dy=[[0], [3]])
    assert_same_bits(library.get(found), cpu.apply(frames, mask, dx=dx, dy=[[0], [3]]))


VIEWS = {
    "every other frame": lambda array: array[::2, 1::3],
    "cropped": lambda array: array[1:, :, 3:-4, 5:],
    "transposed": lambda array: array.swapaxes(2, 3),
    "frames last": lambda array: array.swapaxes(1, 3),
    "one frame": lambda array: array[3, 4, ::2],
    "reversed": lambda array: array[::-1, :, ::-1, ::-1],
}


@pytest.mark.parametrize("view", VIEWS)
@pytest.mark.parametrize("name", ["torch", "cupy"])
def test_any_strides(client, cpu, name, view):
    if (name, view) == ("torch", "reversed"):
        pytest.skip("PyTorch has no negative strides")
    library, frames, masks = Library(name), pixels("i2", 6, 40, 41, 42), pixels("f4", 4, 12, 30, 30)
    for count in 3, 12:
        some = masks[:, :count, :15, ::2]
        on_gpu = library.put(masks)[:, :count, :15, ::2]
        found = client.apply(VIEWS[view](library.put(frames)), on_gpu)
        assert_same_bits(library.get(found), cpu.apply(VIEWS[view](frames), some))


@pytest.mark.filterwarnings("ignore:a tensor requires a gradient")
def test_forms_that_only_pytorch_has(cuda, cpu):
    frames, masks = pixels("i1", 9, 20, 30).astype(np.float32), pixels("f4", 3, 20, 30)
    tensor = torch.from_numpy(frames).cuda()
    for form in (
        tensor.bfloat16(),
        torch.nn.Parameter(tensor),
        torch.complex(tensor, -tensor).conj().imag,
        tensor[:1].expand(9, 20, 30),
    ):
        expected = cpu.apply(form.detach().float().cpu().resolve_neg().numpy(), masks)
        assert_same_bits(cuda.apply(form, masks).cpu().numpy(), expected)
    for wrong, words in (tensor.cfloat(), "real numbers"), (tensor.to_sparse(), "dense array"):
        with pytest.raises(reticle.ArgumentTypeError, match=words):
            cuda.apply(wrong, masks)


@pytest.mark.parametrize("dtype", TYPES)
def test_weights_of_every_type(library, client, cpu, dtype):
    weights = pixels(dtype, 2, 5, 3, 100)
    places = {"dx": np.linspace(-9, 9, 100), "dy": 1, "edge": "zero"}
    for masks in pixels("f4", 3, 1, 18, 133), pixels("?", 3, 100, 18, 133):
        for some in weights, weights[0, 0]:
            found = client.adjoint(library.put(some), masks, (20, 140), **places)
            assert_same_bits(library.get(found), cpu.adjoint(some, masks, (20, 140), **places))


@pytest.mark.parametrize("dtype", ["?", "u1", "i1", "f4", "f8"])
def test_the_adjoint_of_masks_on_the_card(library, cuda, cpu, dtype):
    weights, masks = pixels("f8", 3, 300), pixels(dtype, 300, 20, 40)
    expected, on_card = cpu.adjoint(weights, masks), library.put(masks)
    assert_same_bits(library.get(reticle.adjoint(library.put(weights), on_card)), expected)
    assert_same_bits(cuda.adjoint(weights, on_card), expected)
    assert_same_bits(reticle.Operator(on_card).adjoint(weights), expected)


WEIGHT_VIEWS = {
    "one row": lambda array: array[1, 2, :12],
    "one column": lambda array: array[1, :, 2],
    "cropped": lambda array: array[1, 2:5, 3:27:2],
    "transposed": lambda array: array[1].T,
    "rows that no one stride reaches": lambda array: array[::2, 1:4, :12],
    "no rows": lambda array: array[0, :0, :12],
    "reversed": lambda array: array[0, ::-1, 11::-1],
}


@pytest.mark.parametrize("view", WEIGHT_VIEWS)
@pytest.mark.parametrize("name", ["torch", "cupy"])
def test_weights_of_any_strides(client, cpu, name, view):
    if (name, view) == ("torch", "reversed"):
        pytest.skip("PyTorch has no negative strides")
    library, weights, recipe = Library(name), pixels("f4", 4, 12, 30), reticle.Recipe(np.eye(9), 0)

    def images(client, weights):
        with client.open((11, 13), np.uint8) as session:
            samples = session.attach(recipe).at_angles(np.arange(12) * 7.0, dx=0.5)
            return session.adjoint(WEIGHT_VIEWS[view](weights), samples)

    assert_same_bits(library.get(images(client, library.put(weights))), images(cpu, weights))


def test_bad_weights_on_the_card_are_refused_by_name(library, client):
    holed = np.ones((4, 3))
    holed[2, 1] = np.nan
    with client.open((2, 2)) as session:
        wheel = session.attach(np.ones((3, 2, 2)))
        for weights, words in (
            (holed, "row 2: the weight of sample 1 is nan"),
            (np.float16([1, np.inf, 1]), "row 0: the weight of sample 1 is inf"),
            (np.ones((3, 4)), r"shape \(3, 4\), for 3 samples"),
            (np.ones(3, np.complex64), "real numbers"),
        ):
            with pytest.raises(reticle.InvalidArgumentError, match=words):
                session.adjoint(library.put(weights), wheel)
        nothing = session.adjoint(library.put(np.ones((5, 0))), wheel.spin(0, 0))
        assert_same_bits(library.get(nothing), np.zeros((5, 2, 2)))


def test_an_operators_products_stay_on_the_card(library, client, cpu):
    def results(client, put, get):
        x, y = pixels("f8", 8 * 9, 4), pixels("f8", 5 * 2, 4)
        masks, dx = pixels("f4", 5, 1, 6, 7), [0, 0.5]
        with reticle.Operator(masks, (8, 9), dx=dx, client=client) as operator:
            found = [
                *(operator @ put(each) for each in (x, x[:, 0].copy(), x[:, :1].copy())),
                *(operator.T @ put(each) for each in (y, y[:, 0].copy(), y[:, :1].copy())),
                (2 * operator.T @ operator - operator.T @ operator / 4) @ put(x),
                *(operator.forward(put(pixels("f8", *axes, 8, 9))) for axes in ((), (3,))),
                *(operator.adjoint(put(pixels("f8", *axes, 5, 2))) for axes in ((), (3,))),
            ]
            return [get(each) for each in found]

    on_card, on_host = results(client, library.put, library.get), results(cpu, np.array, np.array)
    for found, expected in zip(on_card, on_host, strict=True):
        assert_same_bits(found, expected)


def spin_in_torch(array):
    torch.cuda._sleep(200_000_000)


def spin_in_cupy(array):
    source = (
        'extern "C" __global__ void spin() { auto t = clock64(); while (clock64() - t < 2e8); }'
    )
    cupy.RawKernel(source, "spin")((1,), (1,), ())


@pytest.mark.parametrize("name", ["torch", "older torch", "cupy"])
@pytest.mark.parametrize("as_stack", [False, True])
def test_work_on_a_side_stream_is_waited_for(client, name, as_stack):
    library = Library(name)
    in_cupy = name == "cupy"
    stream = cupy.cuda.Stream(non_blocking=True) if in_cupy else torch.cuda.Stream()
    frames = library.put(np.zeros((40, 64, 64), np.float32))
    with client.open((64, 64), np.float32) as session:
        wheel = session.attach(np.ones((2, 64, 64)))
        for value in 1, 2:  # The first round loads the kernels, which waits for the device.
            torch.cuda.synchronize()
            with stream if in_cupy else torch.cuda.stream(stream):
                (spin_in_cupy if in_cupy else spin_in_torch)(frames)
                frames += 1
                assert value == 1 or not (stream.done if in_cupy else stream.query())
                call = session.process_stack if as_stack else session.process
                doubled = 2 * call(frames if as_stack else frames[39], wheel)
                assert (library.get(doubled) == 2 * value * 64 * 64).all()


@pytest.mark.parametrize("name", ["torch", "older torch", "cupy"])
def test_weights_from_a_side_stream_are_waited_for(client, name):
    library, in_cupy = Library(name), name == "cupy"
    stream = cupy.cuda.Stream(non_blocking=True) if in_cupy else torch.cuda.Stream()
    weights = library.put(np.zeros((2, 3)))
    with client.open((64, 64)) as session:
        wheel = session.attach(np.ones((3, 64, 64)))
        for value in 1, 2:  # The first round loads the kernels, which waits for the device.
            torch.cuda.synchronize()
            with stream if in_cupy else torch.cuda.stream(stream):
                (spin_in_cupy if in_cupy else spin_in_torch)(weights)
                weights += 1
                assert (library.get(2 * session.adjoint(weights, wheel)) == 6 * value).all()


def test_work_that_jax_has_queued_is_waited_for(cuda):
    @jax.jit
    def slowly(start):
        step = lambda _, matrix: jax.numpy.tanh(matrix @ matrix)  # noqa: E731
        return jax.lax.fori_loop(0, 200, step, start)[:64, :64]

    start = jax.numpy.ones((4096, 4096))
    slowly(start).block_until_ready()
    with cuda.open((64, 64), np.float32) as session:
        wheel = session.attach(np.ones((64, 64)))
        scene = slowly(-start)
        assert np.asarray(session.process(scene, wheel)) == [64 * 64]


def test_a_large_stack_reports_progress_and_keeps_its_bits(cuda, cpu):
    frames, masks = pixels("u1", 9000, 16, 16), pixels("f4", 4096, 16, 16)
    calls = []
    with cuda.open((16, 16), np.uint8) as session:
        wheel, tensor = session.attach(masks), torch.from_numpy(frames).cuda()
        expected = cpu.apply(frames, masks)
        for _ in range(3):  # By the last, the set has its packed copy.
            found = session.process_stack(tensor, wheel, progress=lambda *done: calls.append(done))
            assert_same_bits(found.cpu().numpy(), expected)
        for on_host in frames, torch.from_numpy(frames).pin_memory():
            assert_same_bits(session.process_stack(on_host, wheel), expected)
    assert calls == [(4096, 9000), (8192, 9000), (9000, 9000)] * 3


@pytest.mark.parametrize("order", ["C", "F"])
def test_the_c_library(order, monkeypatch):
    monkeypatch.delenv("RETICLE_TARGET", raising=False)
    program, library = Path(__file__).with_name("c_on_gpu.py"), BIN.parent / "lib/libreticle.so.1"
    subprocess.run([sys.executable, program, library, order], check=True)
