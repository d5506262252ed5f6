"""The adjoint is the transpose of `process`, with the same bits however it is computed."""

import math
from fractions import Fraction

import numpy as np
import pytest
import scipy.sparse
import sparse
from photutils.aperture import CircularAperture

import reticle
from support import assert_same_bits, ctrl_c_while_in, serving, target_of

CHAIN = 256
KINDS = "floats", "bits", "signs", "bytes", "sparse", "recipe", "angles"


def random_set(rng, kind, count, shape):
    size = count, *shape
    if kind in ("recipe", "angles"):
        template = rng.standard_normal(rng.integers(1, 30, 2))
        interpolation = str(rng.choice(["nearest", "bilinear", "bicubic", "area"]))
        return reticle.Recipe(template, count, shape, interpolation)
    masks = {
        "floats": rng.standard_normal(size),
        "bits": rng.random(size) < 0.5,
        "signs": rng.choice(np.int8([-1, 1]), size),
        "bytes": rng.integers(0, 256, size, np.uint8),
        "sparse": sparse.COO(rng.standard_normal(size) * (rng.random(size) < 0.2)),
    }
    return reticle.ReticleSet.from_array(masks[kind])


def random_offsets(rng, count, reach):
    """Some are whole, some lie between pixels on one axis, and some on both."""
    offsets = rng.uniform(-reach, reach, (2, count))
    return np.where(rng.random((2, count)) < 0.5, np.trunc(offsets), offsets)


def wide_weights(rng, *shape):
    """Their sizes differ so much that any other order of summation would show."""
    return rng.standard_normal(shape) * 2.0 ** rng.integers(-20, 20, shape)


@pytest.mark.parametrize("edge", ["error", "zero"])
@pytest.mark.parametrize("kind", KINDS)
def test_it_is_the_transpose(shared_client, kind, edge):
    for seed in range(6):
        rng = np.random.default_rng([seed, KINDS.index(kind)])
        shape, count = rng.integers(1, (24, 150)), int(rng.integers(1, 300))
        scene = shape + rng.integers(8, 20, 2) if edge == "error" else rng.integers(1, (40, 200))
        dx, dy = random_offsets(rng, count, 3 if edge == "error" else 12)
        reticles = random_set(rng, kind, 7, shape)
        with shared_client.open(scene, edge=edge) as session:
            wheel = session.attach(reticles)
            if kind == "angles":
                samples = wheel.at_angles(rng.uniform(-400, 400, count), dx, dy)
            else:
                samples = wheel.conical(rng.integers(0, 7, count), dx, dy)
            x, y = rng.standard_normal(scene), rng.standard_normal(count)
            left, right = session.process(x, samples) * y, x * session.adjoint(y, samples)
        magnitude = np.abs(left).sum() + np.abs(right).sum()
        assert magnitude > 0
        assert abs(math.fsum(left) - math.fsum(right.flat)) <= 1e-13 * magnitude


def terms_of(weights, indices, dx, dy):
    """The weight, reticle and whole offset of each term, in the order of docs/numerics.md."""
    by_sample = []
    for weight, index, x, y in zip(weights, indices, dx, dy, strict=True):
        shares_x, shares_y = ([1 - at % 1, at % 1] for at in (x, y))
        neighbours = [(up, right) for up in (0, 1) for right in (0, 1)]
        by_sample.append(
            [
                (weight * share, index, math.floor(x) + right, math.floor(y) + up)
                for up, right in neighbours
                if (share := shares_x[right] * shares_y[up])
            ]
        )
    return [terms[nth] for nth in range(4) for terms in by_sample if nth < len(terms)]


def by_the_definition(terms, masks, scene):
    """Returns the image with the roundings that are defined, and with only one rounding."""
    image, exact = np.zeros(scene), np.full(scene, Fraction(0))
    top, left = ((whole - part) // 2 for whole, part in zip(scene, masks.shape[1:], strict=True))
    for first in range(0, len(terms), CHAIN):
        chain = np.zeros(scene)
        for weight, index, x, y in terms[first : first + CHAIN]:
            for (row, column), pixel in np.ndenumerate(masks[index]):
                at = top - y + row, left + x + column
                if 0 <= at[0] < scene[0] and 0 <= at[1] < scene[1]:
                    product = Fraction(weight) * Fraction(float(pixel))
                    chain[at] = float(product + Fraction(chain[at]))
                    exact[at] += product
        image += chain
    return image, exact.astype(float)


@pytest.mark.parametrize("kind", KINDS[:-1])
def test_it_has_the_bits_of_its_definition_and_is_close_to_the_exact_sum(shared_client, rng, kind):
    reticles, scene, count = random_set(rng, kind, 5, (3, 4)), (4, 7), 300
    dx, dy = np.round(random_offsets(rng, count, 3) * 2**20) / 2**20
    weights, indices = wide_weights(rng, count), rng.integers(0, 5, count)
    with shared_client.open(scene, np.uint8, edge="zero") as session:
        image = session.adjoint(weights, session.attach(reticles).conical(indices, dx, dy))
    terms, masks = terms_of(weights, indices, dx, dy), np.asarray(reticles)
    assert len(terms) > 2 * CHAIN
    defined, exact = by_the_definition(terms, masks, scene)
    assert_same_bits(image, defined)
    assert np.abs(image - exact).max() <= 1e-13 * np.abs(weights).sum() * np.abs(masks).max()


def test_positive_offsets_are_right_and_up():
    assert reticle.adjoint([2, 3], [[1]], (3, 3), dx=[1, 0], dy=[1, -0.5]).tolist() == [
        [0, 0, 2],
        [0, 1.5, 0],
        [0, 1.5, 0],
    ]


@pytest.mark.parametrize("moves", [False, True])
@pytest.mark.parametrize("values", [[0, 1], [-1, 1], [0, 0, 0, 3, -100, 7]])
def test_threads_batches_storage_and_nodes_change_no_bit(server, rng, values, moves):
    masks = rng.choice(np.int8(values), (300, 20, 140))
    weights = wide_weights(rng, 2, 9, 300)
    dx, dy = random_offsets(rng, 300, 9) * moves
    arguments = {"shape": (30, 150), "dx": dx, "dy": dy, "edge": "zero"}
    expected = reticle.adjoint(weights, np.float32(masks), threads=1, **arguments)
    assert expected.shape == (2, 9, 30, 150)
    loader = reticle.ReticleSet((20, 140), 300, masks.__getitem__)
    for stored in masks, np.float64(masks), sparse.COO(masks), loader:
        for where in {"threads": 3}, {"target": server.address}:
            assert_same_bits(reticle.adjoint(weights, stored, **arguments, **where), expected)
        for rows in np.s_[1, 4], np.s_[0, :2]:
            assert_same_bits(reticle.adjoint(weights[rows], stored, **arguments), expected[rows])


def test_angles_have_the_bits_of_the_same_reticles_stored(shared_client, rng):
    recipe, weights = reticle.Recipe(rng.random((33, 33)), 8, (20, 24)), wide_weights(rng, 3, 8)
    with shared_client.open((20, 24)) as session:
        wheel = session.attach(recipe)
        expected = reticle.adjoint(weights, np.asarray(recipe))
        for samples in wheel, recipe, wheel.at_angles(45 * np.arange(8)):
            assert_same_bits(session.adjoint(weights, samples), expected)


def test_a_batch_of_many_messages_keeps_its_bits_while_nodes_are_lost(start_server, rng):
    servers = [start_server() for _ in range(3)]
    masks, weights = rng.random((5, 128, 256)), wide_weights(rng, 60, 5)
    expected = reticle.adjoint(weights, masks)
    with reticle.Client(target_of(servers)) as client, client.open((128, 256)) as session:
        wheel = session.attach(masks)
        for _ in range(2):
            assert_same_bits(session.adjoint(weights, wheel), expected)
            serving(session, servers).kill()
        assert_same_bits(session.adjoint(weights, wheel), expected)
        assert session.status.moves >= 2


def test_the_scene_and_frames_not_yet_collected_stay_as_they_were(shared_client):
    with shared_client.open((1, 2)) as session:
        wheel = session.attach([[[1, 2]], [[3, 4]]])
        session.submit([[1, 10]], wheel)
        assert session.adjoint([1, 100], wheel).tolist() == [[301, 402]]
        assert session.process([[1, 10]], wheel, changed=[]).tolist() == [21, 43]
        assert session.collect().tolist() == [21, 43]


def test_masks_of_any_leading_axes_broadcast_with_their_offsets(rng):
    masks, dx, dy = rng.random((2, 1, 3, 4)), [-1, 0, 0.5], [[1], [-1]]
    weights = rng.random((5, 2, 3))
    with reticle.Client() as client, client.open((7, 8)) as session:
        samples = session.attach(masks[:, 0]).conical(
            [0, 0, 0, 1, 1, 1], dx * 2, [1] * 3 + [-1] * 3
        )
        expected = session.adjoint(weights.reshape(5, 6), samples)
    assert_same_bits(reticle.adjoint(weights, masks, (7, 8), dx=dx, dy=dy), expected)
    assert_same_bits(reticle.adjoint(3, masks[0, 0]), 3.0 * np.float32(masks[0, 0]).astype(float))


def test_sparse_matrices_and_apertures_are_the_same_masks_dense(rng):
    apertures = CircularAperture([(3, 4), (0.5, 8), (9, 2)], r=2.5).to_mask()
    dense, weights = np.array([each.to_image((10, 12)) for each in apertures]), rng.random((2, 3))
    expected = reticle.adjoint(weights, dense)
    rows = scipy.sparse.csr_array(dense.reshape(3, -1))
    assert_same_bits(reticle.adjoint(weights, rows, (10, 12)), expected)
    assert_same_bits(reticle.adjoint(weights, apertures, (10, 12), edge="zero"), expected)
    assert_same_bits(reticle.adjoint(2, scipy.sparse.coo_array(dense[0])), 2 * np.float32(dense[0]))
    # An offset brings in the part of an aperture that hung over the edge.
    moved = reticle.adjoint(1, apertures[1], (10, 12), dx=4, dy=3, edge="zero")
    assert moved.sum() == pytest.approx(np.pi * 2.5**2)


def test_no_samples_give_zeros_and_no_rows_give_no_images(shared_client):
    masks = np.ones((3, 2, 4))
    assert_same_bits(shared_client.adjoint(np.ones((5, 0)), masks[:0]), np.zeros((5, 2, 4)))
    assert_same_bits(shared_client.adjoint([], masks[0], dx=[]), np.zeros((2, 4)))
    assert shared_client.adjoint(np.ones((2, 0, 3)), masks).shape == (2, 0, 2, 4)


@pytest.mark.parametrize("is_remote", [False, True])
def test_ctrl_c_ends_a_long_adjoint_and_the_session_goes_on(start_server, is_remote):
    target = start_server().address if is_remote else None
    with reticle.Client(target, threads=1) as client, client.open((512, 512), np.uint8) as session:
        wheel = session.attach(reticle.Recipe(np.ones((1024, 1024)), 0, (512, 512)))
        samples = wheel.at_angles(np.linspace(1, 80, 60000))
        with pytest.raises(KeyboardInterrupt), ctrl_c_while_in("compute_adjoint"):
            session.adjoint(np.ones(60000), samples)
        assert_same_bits(session.adjoint([2], wheel.at_angles(0)), np.full((512, 512), 2))
