"""Compact sets and kept sums, as a user meets them."""

import tracemalloc

import numpy as np
import pytest

import reticle
from support import assert_same_bits, serving, target_of

SHAPE = (50, 30, 70)
BITS, BYTES = 50 * 30 * 12, 50 * 30 * 70


@pytest.mark.parametrize(
    ("dtype", "levels", "size"),
    [
        (bool, [False, True], BITS),
        (np.uint8, [0, 255], BITS),
        (np.uint8, [3, 4], BITS),
        (np.uint8, [7], BITS),
        (np.int8, [-1, 1], BITS),
        (np.int8, [-3, 0], BITS),
        (np.int8, [-128, 0, 127], BYTES),
        (np.uint8, range(256), BYTES),
    ],
)
def test_masks_of_one_byte_travel_small_and_have_the_bits_of_floats(
    client, rng, dtype, levels, size
):
    masks = np.asfortranarray(rng.choice(np.array(levels, dtype), SHAPE))
    scene = rng.standard_normal(SHAPE[1:])
    compact, floats = (reticle.ReticleSet.from_array(m) for m in (masks, masks.astype(np.float32)))
    assert compact.digest == floats.digest
    np.testing.assert_array_equal(np.concatenate(list(compact.blocks())), masks)
    with client.open(scene.shape) as session:
        wheel = session.attach(compact)
        radiances = session.process(scene, wheel.spin())
        assert session.status.upload_bytes == pytest.approx(size, abs=50)
        session.release(wheel)  # Or the floats would give the same set.
        assert_same_bits(radiances, session.process(scene, session.attach(floats).spin()))


@pytest.mark.parametrize(
    "types", [(bool, bool), (np.uint8, bool), (np.int8, np.int8), (bool, float)]
)
def test_a_loader_may_give_any_types(client, rng, types):
    masks = [(rng.random((3, 40)) * 3 - (dtype is np.int8)).astype(dtype) for dtype in types]
    loaded = reticle.ReticleSet((3, 40), 2, masks.__getitem__)
    assert loaded.digest == reticle.ReticleSet.from_array(np.array(masks, np.float32)).digest
    scene = rng.random((3, 40))
    assert_same_bits(client.apply(scene, loaded), client.apply(scene, np.array(masks, np.float32)))


def test_bool_masks_are_never_widened_here(rng):
    masks = rng.integers(0, 2, (256, 256, 256), bool)
    tracemalloc.start()
    try:
        reticle.ReticleSet.from_array(masks)
        assert tracemalloc.get_traced_memory()[1] < masks.nbytes / 6
    finally:
        tracemalloc.stop()


def test_apply_leaves_no_set_in_the_engine(rng):
    with reticle.Client(backend="cpu") as client:
        client.apply(np.ones((9, 9)), rng.random((3, 9, 9)))
        assert client.survey()["this process"].device_memory.used_bytes == 0


def test_a_random_history_with_moves_has_the_bits_of_fresh_frames(start_server, rng):
    """A stack keeps no sums, so it stands for the plain way."""
    servers = [start_server(), start_server()]
    background = rng.standard_normal((48, 150)).astype(np.float32)
    scene, spots = background.copy(), []
    masks = rng.random((6, 41, 140)).round(1) * (rng.random((6, 41, 1)) < 0.1)
    with (
        reticle.Client(target_of(servers)) as pool,
        reticle.Client(threads=1) as here,
        pool.open(scene.shape, scene.dtype, edge="zero") as remote,
        here.open(scene.shape, scene.dtype, edge="zero") as local,
    ):
        wheels = {session: session.attach(masks) for session in (remote, local)}
        for frame in range(120):
            if frame % 40 == 39:
                node = serving(remote, servers)
                node.kill()
                node.start()
            spots = [*spots[-1:], (rng.integers(46), rng.integers(147), 2, 3)]
            old, new = (
                np.s_[top : top + 2, left : left + 3] for top, left, _, _ in (spots[0], spots[-1])
            )
            scene[old] = background[old]
            scene[new] = rng.choice([np.nan, np.inf, -0.0, *range(9)])
            first, dx, tell = rng.integers(6), rng.choice([0, 0, 9]), frame % 30 < 15
            expected = local.process_stack(scene, wheels[local].spin(first, 12, dx))
            for session, wheel in wheels.items():
                samples = wheel.spin(first, 12, dx)
                assert_same_bits(
                    session.process(scene, samples, changed=spots if tell else None), expected
                )
        assert remote.status.moves >= 3
