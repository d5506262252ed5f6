"""Sparse sets have the bits of the same masks dense, at the size of their non-zero pixels."""

import copy
import pickle

import numpy as np
import pytest
import scipy.sparse

import reticle
from reticle import ArgumentTypeError, InvalidArgumentError, LimitError, ReticleSet
from support import assert_same_bits, peak_memory

WEIGHTS = [
    lambda rng, shape: np.ones(shape, bool),
    lambda rng, shape: rng.integers(-128, 128, shape).astype(np.int8),
    lambda rng, shape: rng.standard_normal(shape) * 10.0 ** rng.integers(-6, 6, shape),
]


def random_masks(rng, count, shape):
    """Scattered pixels, boxes, full masks and empty ones."""
    is_open = rng.random((count, *shape)) < rng.choice([0, 0.01, 0.1, 1], (count, 1, 1))
    for mask in is_open[::2]:
        top, left = rng.integers(shape)
        mask[top : top + rng.integers(1, 12), left : left + rng.integers(1, 150)] = True
    return WEIGHTS[rng.integers(3)](rng, is_open.shape) * is_open


def random_frames(rng, count, shape):
    dtype = np.dtype(rng.choice(["u1", "u2", "i2", "i4", "f4", "f8"]))
    if dtype.kind != "f":
        return rng.integers(-(2**40), 2**40, (count, *shape)).astype(dtype)
    frames = rng.standard_normal((count, *shape)).astype(dtype)
    frames.flat[rng.integers(frames.size, size=6)] = np.nan, np.nan, np.nan, np.inf, -np.inf, -0.0
    return frames


def sparse_set(masks):
    rows = scipy.sparse.csr_array(masks.reshape(len(masks), -1))
    return ReticleSet.from_array(rows, masks.shape[1:])


@pytest.mark.parametrize("seed", range(24))
def test_sparse_and_dense_sets_have_the_same_bits(shared_client, seed):
    rng = np.random.default_rng(seed)
    edge, missing = ("error", "zero")[seed % 2], ("nan", "nan", "skip")[seed % 3]
    shape = rng.integers(1, 40), rng.integers(1, 300)
    masks = random_masks(rng, rng.integers(1, 20), shape)
    frames = random_frames(rng, rng.integers(1, 40), np.add(shape, rng.integers(12, 15, 2)))
    reach = 3 if edge == "error" else 30
    indices, (dx, dy) = rng.integers(len(masks), size=9), rng.uniform(-reach, reach, (2, 9))
    drift_x, drift_y = rng.uniform(-reach, reach, (2, len(frames)))

    def results(reticles):
        rules = {"edge": edge, "missing": missing}
        yield shared_client.apply(frames, reticles, **rules)
        with shared_client.open(frames.shape[1:], frames.dtype, **rules) as session:
            wheel = session.attach(reticles)
            whole = wheel.conical(indices, dx.round(), dy.round())
            for samples in wheel, whole, wheel.conical(indices, dx, dy):
                yield np.array(list(session.map(frames[:3], samples)))
                yield session.process(frames[-1], samples)
                yield session.process_stack(frames, samples)
                for x, y in (drift_x.round(), drift_y.round()), (drift_x, drift_y):
                    yield session.process_stack(frames, samples, frame_dx=x, frame_dy=y)

    for found, expected in zip(results(sparse_set(masks)), results(masks), strict=True):
        assert_same_bits(found, expected)


def test_a_pool_and_a_new_node_give_the_same_bits(start_server, rng):
    masks, frames = random_masks(rng, 9, (30, 200)), rng.random((400, 30, 200))
    reticles, drift = sparse_set(masks), rng.uniform(-3, 3, 400)
    expected = reticle.apply(frames, masks, frame_dx=drift, edge="zero")
    server = start_server("--max-message-bytes", "200KiB")
    for target in server.address, f"{server.address},local:":
        with reticle.Client(target) as client, client.open((30, 200), edge="zero") as session:
            wheel = session.attach(reticles)
            assert_same_bits(session.process_stack(frames, wheel, frame_dx=drift), expected)
            server.kill()
            server.start()
            assert_same_bits(session.process_stack(frames, wheel, frame_dx=drift), expected)


def test_patches_lie_at_their_places(shared_client, rng):
    patches = [rng.random((2, 3)), [[1, 2]], np.ma.masked_equal([[5], [7]], 7), np.ones((0, 4))]
    dense = np.zeros((4, 6, 8))
    dense[0, 4:, 5:], dense[1, 0, :2], dense[2, 3, 7] = patches[0], [1, 2], 5
    reticles = ReticleSet.from_patches(patches, [4, 0, 3, 1], [5, 0, 7, 1], (6, 8))
    assert repr(reticles) == "<reticle.ReticleSet: 4 reticles of 6 x 8, sparse>"
    assert np.array_equal(np.asarray(reticles), dense.astype(np.float32))
    assert np.array_equal(np.concatenate(list(reticles.blocks())), np.asarray(reticles))
    assert reticles.digest == sparse_set(dense).digest
    frames = rng.random((5, 6, 8))
    assert_same_bits(shared_client.apply(frames, reticles), shared_client.apply(frames, dense))


def test_one_patch_or_one_place_serves_all():
    spot = np.array([[1, 2], [3, 4]])
    expected = ReticleSet.from_patches([spot] * 3, [1] * 3, [0, 2, 4], (4, 6))
    for patches in spot, spot.tolist(), [spot], np.array([spot] * 3):
        assert ReticleSet.from_patches(patches, 1, [0, 2, 4.0], (4, 6)).digest == expected.digest


@pytest.mark.parametrize("copier", [lambda reticles: reticles, copy.deepcopy])
def test_a_patch_over_the_edge_needs_a_dark_one(shared_client, copier):
    rim = np.pad([[1]], 1)  # Only zeros of this one hang over.
    patches, corners = [rim, np.ones((3, 3)), rim, rim], [-1, 2, 2**31 - 1, -(2**31)]
    cut = copier(ReticleSet.from_patches(patches, corners, corners, (4, 4)))
    assert shared_client.apply(np.ones((4, 4)), cut, edge="zero").tolist() == [1, 4, 0, 0]
    with shared_client.open((4, 4)) as session:
        session.attach(sparse_set(np.asarray(cut)))  # The same pixels do not excuse it.
        with pytest.raises(InvalidArgumentError, match=r"(reticle|mask|patch) 1\b"):
            session.attach(cut)
        inside = session.attach(ReticleSet.from_patches(rim, -1, -1, (4, 4)))
        assert session.process(np.ones((4, 4)), inside) == [1]


def test_only_non_zero_pixels_must_stay_in_the_scene(shared_client):
    scene = np.arange(30).reshape(5, 6)
    with shared_client.open(scene.shape) as session:
        wheel = session.attach(ReticleSet.from_patches([[1]], 2, 2, scene.shape))
        assert session.process(scene, wheel.conical(0, [3, -2], [2, -2])).tolist() == [5, 24]
        with pytest.raises(InvalidArgumentError, match="sample 1: "):
            session.process(scene, wheel.conical(0, [3, 3.5]))
        with pytest.raises(InvalidArgumentError, match="sparse"):
            session.compose(None, reticle.Layer(wheel))


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        (([[[1]], [[np.nan]]], 0, 0, (2, 2)), InvalidArgumentError, r"reticle 1\b.*nan"),
        (([[[1]], [[1e39]]], 0, 0, (2, 2)), InvalidArgumentError, r"reticle 1\b"),
        (([[[1]], [1]], 0, 0, (2, 2)), ArgumentTypeError, r"patch 1 is \(1,\)"),
        (([[[1]], np.array([[1j]])], 0, 0, (2, 2)), ArgumentTypeError, "patch 1 must hold real"),
        (([[[1]]] * 2, [0] * 3, 0, (2, 2)), InvalidArgumentError, r"top has the shape \(3,\)"),
        (([[1]], [[0]], 0, (2, 2)), InvalidArgumentError, r"top has the shape \(1, 1\)"),
        (([[1]], 0, 0.5, (2, 2)), ArgumentTypeError, "left: value 0, 0.5, is not"),
        ((None, 0, 0, (2, 2)), ArgumentTypeError, "patches are a list of images"),
        (([[1]], [], [], (2, 2)), InvalidArgumentError, "count of reticles"),
        (([[1]], range(2**25), 0, (2, 2)), LimitError, "reticles in a set"),
        (([[1]], 0, 0, (2, 70000)), LimitError, "65536 a side$"),
    ],
)
def test_bad_patches_are_named(arguments, error, message):
    with pytest.raises(error, match=message):
        ReticleSet.from_patches(*arguments)


def test_a_session_has_one_set_for_equal_sparse_masks(shared_client):
    with shared_client.open((4, 4)) as session:
        wheel = session.attach(scipy.sparse.eye_array(4))
        assert session.attach(ReticleSet.from_patches(np.eye(4), 0, 0, (4, 4))) is wheel
        assert session.attach(2 * scipy.sparse.eye_array(4)) is not wheel
        dense = session.attach(np.eye(4, dtype=bool))  # This one can be a layer.
        assert np.array_equal(session.compose(None, reticle.Layer(dense)), np.eye(4))


def test_memory_follows_the_non_zero_pixels(remote_client, rng):
    shape, disc = (4096, 4096), np.hypot(*np.mgrid[-6:7, -6:7]) < 6
    top, left = rng.integers(4096 - 13, size=(2, 2000))
    patches = disc * rng.uniform(0.5, 1, (2000, 13, 13))
    frame = rng.integers(256, size=shape, dtype=np.uint8)
    with remote_client.open(shape, np.uint8) as session, peak_memory(16 << 20):
        reticles = ReticleSet.from_patches(patches, top, left, shape)
        data = pickle.dumps(reticles)
        wheel = session.attach(reticles)
        assert session.attach(pickle.loads(data)) is wheel
        assert pickle.loads(data).digest == reticles.digest
        radiances = session.process(frame, wheel)
        assert max(len(data), session.status.upload_bytes) < 4 << 20
    cuts = [frame[y : y + 13, x : x + 13] for y, x in zip(top, left, strict=True)]
    np.testing.assert_allclose(radiances, (cuts * patches).sum((1, 2)), rtol=1e-7)


@pytest.mark.large
def test_a_sparse_set_may_be_as_large_as_a_ccd_frame(shared_client):
    frame = np.zeros((10560, 10560), np.uint8)
    frame[-2:, -2:] = 3
    corners = ReticleSet.from_patches(np.ones((4, 4)), [0, 10556], [0, 10556], frame.shape)
    assert shared_client.apply(frame, corners).tolist() == [0, 12]


def test_a_template_may_be_sparse(shared_client, rng):
    template, scene = random_masks(rng, 1, (20, 20))[0], rng.random((15, 15))
    dense = reticle.Recipe(template, 5, scene.shape)
    sparse = reticle.Recipe(scipy.sparse.coo_array(template), 5, scene.shape)
    assert np.array_equal(np.asarray(sparse), np.asarray(dense))
    for recipe in sparse, copy.deepcopy(sparse):
        assert_same_bits(shared_client.apply(scene, recipe), shared_client.apply(scene, dense))
