"""An Operator is the matrix of its masks: to its caller, to SciPy's solvers and to PyLops's."""

import copy
import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pylops
import pytest
import scipy.sparse.linalg as solvers
from numpy.testing import assert_allclose
from pylops.optimization import basic, leastsquares, sparsity

import reticle
from reticle import ArgumentTypeError, InvalidArgumentError, Operator, StateError
from support import assert_same_bits, wait_until, whole_numbers


@pytest.fixture
def masks(rng):
    return rng.choice(np.int8([-1, 1]), (60, 5, 6))


@pytest.fixture
def matrix(masks):
    return np.float64(masks.reshape(60, 30))


@pytest.fixture
def operator(masks):
    with Operator(masks) as operator:
        yield operator


def test_every_product_has_the_bits_of_apply_and_adjoint(shared_client, rng):
    masks, places = rng.random((4, 1, 5, 6)), {"dx": [-2, 0.25, 7], "dy": 1, "edge": "zero"}
    scenes, weights = rng.standard_normal((5, 8, 9)), rng.standard_normal((5, 4, 3))
    signals = reticle.apply(scenes, masks, **places)
    images = reticle.adjoint(weights, masks, (8, 9), **places)
    with Operator(masks, (8, 9), client=shared_client, **places) as operator:
        assert (operator.shape, operator.dtype) == ((12, 72), np.float64)
        assert (operator.scene_shape, operator.signal_shape) == ((8, 9), (4, 3))
        for which in np.s_[:], 2, np.s_[:0]:
            assert_same_bits(operator.forward(scenes[which]), signals[which])
            assert_same_bits(operator.adjoint(weights[which]), images[which])
        for one, other, given, expected in (
            (operator, operator.T, scenes.reshape(5, -1).T, signals.reshape(5, -1).T),
            (operator.H, operator, weights.reshape(5, -1).T, images.reshape(5, -1).T),
        ):
            for which in np.s_[:, 2], np.s_[:, 2:3]:
                assert_same_bits(one.matvec(given[which]), expected[which])
                assert_same_bits(other.rmatvec(given[which].tolist()), expected[which])
                assert_same_bits(one @ given[which], expected[which])
                assert_same_bits(given[which].T @ other, expected[which].T)
            for which in np.s_[:], np.s_[:, :1], np.s_[:, :0]:
                assert_same_bits(one.matmat(given[which]), expected[which])
                assert_same_bits(other.rmatmat(given[which]), expected[which])
                assert_same_bits(one * given[which], expected[which])


def test_a_template_at_exact_angles(shared_client, rng):
    recipe, degrees = reticle.Recipe(rng.random((9, 9)), 0), rng.uniform(0, 180, (4, 1))
    scene, weights = rng.random((11, 13)), rng.random((4, 3))
    operator = Operator(recipe, (11, 13), dx=[-1, 0, 1], degrees=degrees, client=shared_client)
    with operator, shared_client.open((11, 13)) as session:
        samples = session.attach(recipe).at_angles(degrees.repeat(3), [-1, 0, 1] * 4)
        assert_same_bits(operator.forward(scene), session.process(scene, samples).reshape(4, 3))
        assert_same_bits(operator.adjoint(weights), session.adjoint(weights.ravel(), samples))
    with pytest.raises(ArgumentTypeError, match=r"pass Recipe\(template, 0\)"):
        Operator(scene, degrees=degrees)


def test_products_sums_and_multiples_are_those_of_the_matrix(operator, matrix, rng):
    other = np.float64(whole_numbers(rng, (30, 30)))
    for built, expected in (
        (operator.T @ operator, matrix.T @ matrix),
        (2 * operator - operator / 4 + -operator * np.float32(3), -1.25 * matrix),
        (operator @ solvers.aslinearoperator(other), matrix @ other),
        (operator.T @ operator + pylops.MatrixMult(other), matrix.T @ matrix + other),
    ):
        x, y = (whole_numbers(rng, (side, 3)) for side in expected.shape[::-1])
        for each in built, pickle.loads(pickle.dumps(built)):
            assert_same_bits(each @ x, expected @ x)
            assert_same_bits(each.rmatvec(y[:, 0]), expected.T @ y[:, 0])


def test_bad_operands_are_refused_by_name(operator):
    for call, words in (
        (lambda: operator.matvec(np.ones(60)), r"vector of \(30,\) or \(30, 1\), not \(60,\)"),
        (lambda: operator.matvec(np.ones((30, 2))), r"not \(30, 2\)"),
        (lambda: operator.rmatmat(np.ones(60)), r"transposed takes a matrix of \(60, k\)"),
        (lambda: operator @ np.ones((5, 6)), "forward and adjoint take images"),
        (lambda: operator @ np.ones(30, complex), "real numbers, not complex128"),
        (lambda: operator.matvec(None), "real numbers, not None"),
        (lambda: operator.rmatvec(np.full(60, np.inf)), "sample 0 is inf"),
        (lambda: operator.forward(np.ones(30)), r"\(30,\), but .* scenes of \(5, 6\)"),
        (lambda: operator @ operator, r"\(60, 30\) and \(60, 30\) do not multiply"),
        (lambda: operator + operator.T, "do not add"),
        (lambda: operator @ pylops.Identity(30, dtype=complex), "must be real"),
        (lambda: Operator(np.ones((2, 2, 2)), client="gpu-3"), r"pass Client\(target\)"),
    ):
        with pytest.raises(InvalidArgumentError, match=words):
            call()


@pytest.mark.parametrize("solve", [solvers.lsqr, solvers.lsmr])
def test_scipy_solves_with_it(operator, matrix, rng, solve):
    x = rng.random(30)
    assert_allclose(solve(operator, matrix @ x, atol=1e-13, btol=1e-13)[0], x, atol=1e-6)


@pytest.mark.parametrize("solver", ["arpack", "lobpcg", "propack"])
def test_scipy_finds_its_singular_values(operator, matrix, solver):
    values = solvers.svds(operator, 2, solver=solver, maxiter=200, rng=0)[1]
    assert_allclose(values, np.linalg.svd(matrix)[1][1::-1], rtol=1e-6)


def test_scipy_wraps_it_and_solves_its_normal_equations(operator, matrix, rng):
    wrapped, x = solvers.aslinearoperator(operator), rng.random(30)
    assert_same_bits(wrapped @ np.eye(30), matrix)
    assert_same_bits(wrapped.H @ np.eye(60), matrix.T)
    assert_allclose(solvers.cg(operator.T @ operator, x @ matrix.T @ matrix, rtol=1e-12)[0], x)


SLOPE = pylops.FirstDerivative(30)
COSINES = pylops.signalprocessing.DCT(30)
PYLOPS_SOLVERS = {
    "lsqr": lambda a, y: basic.lsqr(a, y, niter=10),
    "cgls": lambda a, y: basic.cgls(a, y, niter=10),
    "ista": lambda a, y: sparsity.ista(a, y, niter=20),
    "fista": lambda a, y: sparsity.fista(a, y, niter=20),
    "fista in a basis": lambda a, y: sparsity.fista(a @ COSINES.H, y, niter=20),
    "fista of columns": lambda a, y: sparsity.fista(a, np.c_[y, -y], niter=20, SOp=COSINES),
    "split Bregman": lambda a, y: sparsity.splitbregman(a, y, [SLOPE], epsRL1s=[1.0], iter_lim=5),
    "regularised": lambda a, y: leastsquares.regularized_inversion(a, y, [SLOPE], iter_lim=5),
    "normal": lambda a, y: leastsquares.normal_equations_inversion(
        a, y, [SLOPE], epsI=1, maxiter=5
    ),
    "omp, wrapped": lambda a, y: sparsity.omp(pylops.aslinearoperator(a), y, 3, niter_inner=5),
}


@pytest.mark.parametrize("name", PYLOPS_SOLVERS)
def test_pylops_solves_with_it_as_with_its_own(operator, matrix, rng, name):
    own = pylops.FunctionOperator(lambda x: matrix @ x, lambda y: matrix.T @ y, 60, 30)
    signal = matrix @ rng.random(30)
    found, expected = (PYLOPS_SOLVERS[name](each, signal)[0] for each in (operator, own))
    assert np.abs(expected).max() > 0.1
    assert_allclose(found, expected, atol=1e-8)


def test_it_passes_the_dot_test_of_pylops(operator):
    assert pylops.utils.dottest(operator, rtol=1e-10)


def test_it_needs_neither_scipy_nor_pytorch():
    program = (
        "import sys, reticle; operator = reticle.Operator([[[1, 2]]]);"
        "print(operator.T @ operator @ [1, 1], {'scipy', 'pylops', 'torch'} & {*sys.modules})"
    )
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "[3. 6.] set()\n"


def test_it_keeps_its_own_copy_of_the_masks_and_offsets(shared_client):
    masks, dx = np.ones((2, 1, 1), np.float32), np.array([-1, 1])
    with Operator(masks, (1, 3), dx=dx, client=shared_client) as operator:
        masks[:], dx[:] = 5, 0
        for each in operator, copy.copy(operator):
            assert each.rmatvec([1, 2]).tolist() == [1, 0, 2]


def test_large_masks_that_repeat_along_several_axes():
    masks = np.broadcast_to(np.arange(3.0).reshape(3, 1, 1, 1), (3, 2, 512, 512))
    signal = Operator(masks).forward(np.ones((512, 512)))
    assert_same_bits(signal, masks[..., 0, 0] * 512**2)


@pytest.mark.parametrize(
    "clone", [copy.copy, copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))]
)
def test_a_copy_has_its_own_session_in_the_same_place(shared_client, masks, matrix, clone):
    with Operator(masks, client=shared_client) as original:
        address, other = original.status.address, clone(original)
    with other:
        assert_same_bits(other @ np.eye(30), matrix)
        assert other.status.address == address


def test_closing_or_dropping_it_frees_its_session(start_server, masks):
    server = start_server()
    client = reticle.Client(server.address)
    with Operator(masks, client=client) as operator:
        dropped = Operator(masks, client=client)
        assert len(client.survey()[server.address].sessions) == 2
        assert repr(operator) == (
            "<reticle.Operator: 60 x 30, for a scene of 5 x 6, of 60 reticles of 5 x 6, as bits>"
        )
    del dropped
    with pytest.raises(InvalidArgumentError) as _kept:
        Operator(masks, dx=1, client=client)
    wait_until(lambda: not client.survey()[server.address].sessions)
    assert repr(operator).endswith(", closed>")
    with pytest.raises(StateError, match="the operator is closed"):
        operator.T @ np.ones(60)


def test_threads_may_share_it(shared_client, masks, matrix, rng):
    vectors = whole_numbers(rng, (200, 30))
    with Operator(masks, client=shared_client) as operator, ThreadPoolExecutor(4) as threads:
        found = list(threads.map((operator.T @ operator).matvec, vectors))
    assert_same_bits(found, vectors @ matrix.T @ matrix)
