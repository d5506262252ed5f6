"""reticle.torch.Measure, on the CPU and on the card. `make test-torch` runs the CPU's half."""

import copy
import gc
import io
import subprocess
import sys
import weakref

import numpy as np
import pytest
import torch

import reticle
from support import assert_same_bits

PLACES = {"dx": [-1, 0.5, 3], "dy": 0.25, "edge": "zero"}
SCENE, SIGNAL = (4, 5), (2, 3)
MASKS = np.random.default_rng(1).standard_normal((2, 1, 3, 4))


@pytest.fixture(params=["cpu", "cuda"])
def device(request):
    return request.param


@pytest.fixture
def measure():
    with reticle.Operator(MASKS, SCENE, **PLACES) as operator:
        yield reticle.torch.Measure(operator)


@pytest.fixture
def random(device):
    generator = torch.Generator().manual_seed(1)

    def make(*shape, dtype=torch.float64):
        values = torch.randn(shape, generator=generator, dtype=torch.float64)
        return values.to(device, dtype).requires_grad_()

    return make


def on_host(tensor):
    return tensor.detach().double().cpu().numpy()


def radiances_of(scenes):
    return reticle.Client(backend="cpu").apply(on_host(scenes), MASKS, **PLACES)


def images_of(weights):
    return reticle.Client(backend="cpu").adjoint(on_host(weights), MASKS, SCENE, **PLACES)


@pytest.mark.parametrize("batch", [(), (3,), (2, 3), (0,)])
@pytest.mark.parametrize("dtype", [torch.float64, torch.float32, torch.bfloat16])
def test_each_way_has_the_operators_bits_and_the_other_as_its_gradient(
    measure, random, batch, dtype
):
    scenes, weights = random(*batch, *SCENE, dtype=dtype), random(*batch, *SIGNAL, dtype=dtype)
    radiances, images = measure(scenes), measure.adjoint(weights)
    radiances.backward(weights.detach())
    images.backward(scenes.detach())
    for tensors, expected in (
        ((radiances, weights.grad), radiances_of(scenes)),
        ((images, scenes.grad), images_of(weights)),
    ):
        for tensor in tensors:
            assert (tensor.dtype, tensor.device) == (dtype, scenes.device)
            assert_same_bits(on_host(tensor), on_host(torch.from_numpy(expected).to(dtype)))


def test_counts_and_strided_tensors(measure, random):
    counts, weights = (10 * random(5, 4, 3)).to(torch.int16).permute(2, 1, 0), random(3, 2, 7)
    assert measure(counts).dtype == torch.float64
    assert_same_bits(on_host(measure(counts)), radiances_of(counts))
    for view in weights.permute(2, 1, 0), weights[0, 0, 0].expand(4, *SIGNAL):
        assert_same_bits(on_host(measure.adjoint(view)), images_of(view))


@pytest.mark.parametrize("masks", [MASKS[:, 0], MASKS[0, 0]], ids=["a list", "one mask"])
def test_signals_of_one_axis_or_none(random, masks):
    measure = reticle.torch.Measure(reticle.Operator(masks))
    for batch in (), (2,):
        assert torch.autograd.gradcheck(lambda x: measure.adjoint(measure(x)), random(*batch, 3, 4))


@pytest.mark.parametrize("batch", [(), (2,)])
def test_first_and_second_derivatives_in_both_modes(measure, random, batch):
    for call, shape in (measure, SCENE), (measure.adjoint, SIGNAL):
        given = random(*batch, *shape)
        assert torch.autograd.gradcheck(call, given, check_forward_ad=True, check_batched_grad=True)
        assert torch.autograd.gradgradcheck(lambda x, call=call: call(x).sin(), given)


def test_the_transforms_of_torch_func(measure, random):
    scenes = random(4, 3, 5).detach()
    matrix = torch.from_numpy(measure.operator @ np.eye(20)).to(scenes.device)
    for jacobian in torch.func.jacrev, torch.func.jacfwd:
        torch.testing.assert_close(jacobian(measure)(scenes[:, 0]).reshape(6, 20), matrix)
    assert torch.equal(torch.vmap(measure, 1)(scenes), measure(scenes.movedim(1, 0)))
    hessian = torch.func.hessian(lambda x: measure(x).square().sum() / 2)(scenes[:, 0])
    torch.testing.assert_close(hessian.reshape(20, 20), matrix.T @ matrix)


@pytest.mark.parametrize(("batch", "dtype"), [((), torch.float64), ((2,), torch.float32)])
def test_opcheck(measure, random, batch, dtype):
    rest, ops = (measure._key, list(SCENE), list(SIGNAL)), torch.ops.reticle
    torch.library.opcheck(ops.measure.default, (random(*batch, *SCENE, dtype=dtype), *rest))
    torch.library.opcheck(ops.adjoint.default, (random(*batch, *SIGNAL, dtype=dtype), *rest, False))


@pytest.mark.parametrize("backend", ["aot_eager", "inductor"])
def test_one_compiled_graph_serves_any_operator_and_any_batch(random, backend):
    def normal(measure, scenes):
        return 2 * measure.adjoint(measure(scenes * 4) * 0.5)

    torch.compiler.reset()
    compiled = torch.compile(normal, backend=backend, fullgraph=True, dynamic=True)
    for number, batch in enumerate([7, 8, 9]):
        scenes, operator = random(batch, *SCENE), reticle.Operator(MASKS + number, SCENE, **PLACES)
        expected = normal(reticle.torch.Measure(operator), scenes)
        with torch.compiler.set_stance("fail_on_recompile" if number else "default"):
            found = compiled(reticle.torch.Measure(operator), scenes)
        del operator
        assert torch.equal(found, expected)
        gradients = [torch.autograd.grad(each, scenes, scenes)[0] for each in (expected, found)]
        assert torch.equal(*gradients)


def test_compiled_transforms_have_the_same_derivatives(measure, random):
    def derivatives(scene, tangent):
        gradient = torch.func.grad(lambda x: measure(x).square().sum() / 2)(scene)
        return gradient, torch.func.jvp(measure, (scene,), (tangent,))[1]

    scene, tangent = random(*SCENE).detach(), random(*SCENE).detach()
    found = torch.compile(derivatives, backend="aot_eager", fullgraph=True)(scene, tangent)
    assert torch.equal(found[0], measure.adjoint(measure(scene)))
    assert torch.equal(found[1], measure(tangent))


def test_a_graph_keeps_its_operator_only_for_as_long_as_it_needs_it(random):
    operator, scene = reticle.Operator(MASKS, SCENE, **PLACES), random(*SCENE)
    radiances, alive = reticle.torch.Measure(operator)(scene), weakref.ref(operator)
    del operator
    gc.collect()
    radiances.sum().backward()
    assert_same_bits(on_host(scene.grad), images_of(torch.ones(SIGNAL)))
    del radiances
    gc.collect()
    assert alive() is None


def test_a_model_can_be_moved_copied_and_saved(measure, random, device):
    model, scenes = torch.nn.Sequential(measure).to(device), random(2, *SCENE)
    assert repr(measure) == "Measure(scene_shape=(4, 5), signal_shape=(2, 3))"
    assert not model.state_dict()
    torch.save(model, file := io.BytesIO())
    file.seek(0)
    copies = copy.deepcopy(model), torch.load(file, weights_only=False)
    measure.operator.close()
    for each in copies:
        assert_same_bits(on_host(each(scenes)), radiances_of(scenes))


def test_a_gradient_that_is_not_finite_spoils_only_its_own_image(measure, random):
    scenes, weights = random(3, *SCENE), random(3, *SIGNAL).detach()
    weights[1, 0, 2] = torch.inf
    measure(scenes).backward(weights)
    assert scenes.grad[1].isnan().all()
    assert_same_bits(on_host(scenes.grad[::2]), images_of(weights[::2]))
    with pytest.raises(reticle.InvalidArgumentError, match=r"row 1: .* sample 2 is inf"):
        measure.adjoint(weights)


def test_bad_input_is_refused_by_name(measure, random):
    for call, words in (
        (lambda: measure(random(5, 4)), r"the scenes have the shape \(5, 4\), .* end in \(4, 5\)"),
        (lambda: measure.adjoint(random(6)), r"the weights have the shape \(6,\)"),
        (lambda: measure(random(*SCENE) * 1j), "real numbers, not torch.complex128"),
        (lambda: measure(np.ones(SCENE)), "must be a tensor, not ndarray"),
        (lambda: reticle.torch.Measure(MASKS), r"pass reticle.Operator\(masks\)"),
    ):
        with pytest.raises(reticle.InvalidArgumentError, match=words):
            call()


@pytest.mark.filterwarnings("ignore:a tensor requires a gradient")
def test_masks_and_places_that_require_a_gradient_are_refused(random):
    masks, offsets = random(2, 3, 4), random(2)
    recipe = reticle.Recipe(masks[0].detach(), 0)
    for call, what in (
        (lambda: reticle.Operator(masks), "the masks"),
        (lambda: reticle.Operator([masks[0].detach(), masks[1]]), "the masks"),
        (lambda: reticle.adjoint([1, 2], masks), "the masks"),
        (lambda: reticle.Operator(reticle.Recipe(masks[0], 4)), "the masks"),
        (lambda: reticle.Operator(reticle.ReticleSet.from_array(masks)), "the masks"),
        (
            lambda: reticle.Operator(reticle.ReticleSet.from_patches(masks, 0, 0, SCENE)),
            "the masks",
        ),
        (lambda: reticle.Operator(masks.detach(), dx=offsets, edge="zero"), "dx"),
        (lambda: reticle.Operator(recipe, degrees=offsets), "degrees"),
    ):
        with pytest.raises(reticle.ArgumentTypeError, match=f"^{what} cannot get the gradient"):
            call()


@pytest.mark.filterwarnings("error:a tensor requires a gradient")
def test_other_calls_warn_that_no_gradient_flows_through_them(measure, random):
    masks, plain = random(2, *SCENE), np.ones(SCENE)
    for call in (
        lambda: reticle.apply(plain, masks),
        lambda: reticle.apply(masks, plain),
        lambda: reticle.ReticleSet.from_array(masks),
        lambda: reticle.ReticleSet(SCENE, 2, masks.unbind().__getitem__),
        lambda: reticle.Recipe(masks.unbind()[0]),
        lambda: reticle.adjoint(masks, plain),
        lambda: measure.operator.forward(masks),
        lambda: measure.operator.matvec(random(20)),
    ):
        with pytest.warns(UserWarning, match="none flows through this call") as caught:
            call()
        assert {warning.filename for warning in caught} == {__file__}
        with torch.no_grad():
            call()


def test_pytorch_is_imported_only_on_demand():
    program = "import sys, reticle; reticle.Operator([[1]]) @ [1]; print('torch' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "False\n"
