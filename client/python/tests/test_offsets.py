"""Offsets between pixels: the blend of docs/numerics.md, from the node or from the library."""

import math

import numpy as np
import pytest

import reticle
from drawing import round_offset
from support import assert_same_bits, reference, whole_numbers


def blend(radiance, dx, dy):
    """By the definition. `radiance` takes a whole offset."""

    def between(offset, at):
        whole = math.floor(round_offset(offset))
        t = round_offset(offset) - whole
        return at(whole) if t == 0 else (1 - t) * at(whole) + t * at(whole + 1)

    return between(dy, lambda y: between(dx, lambda x: radiance(x, y)))


def blended_reference(scene, masks, indices, dx, dy):
    return [
        blend(lambda x, y, k=k: reference(scene, masks, [k], x, y)[0], *offset)
        for k, *offset in zip(*np.broadcast_arrays(indices, dx, dy), strict=True)
    ]


def test_the_blend_to_the_bit(shared_client, rng):
    scene, masks = whole_numbers(rng, (40, 50)), whole_numbers(rng, (3, 17, 20))
    indices, (dx, dy) = rng.integers(3, size=40), rng.uniform(-40, 40, (2, 40))
    dx[::3], dy[::4] = dx[::3].round(), dy[::4].round()
    with shared_client.open(scene.shape, scene.dtype, edge="zero") as session:
        wheel = session.attach(masks)
        for samples, terms in [
            (wheel.conical(indices, dx, dy), (indices, dx, dy)),
            (wheel.conical(indices, dx.round(), dy), (indices, dx.round(), dy)),
            (wheel.spin(2, 4, dx=-0.3), ([2, 0, 1, 2], -0.3, 0)),
            (
                wheel.spin(dy=np.float32([0.1, 2, -7.75])),
                ([0, 1, 2], 0, np.float32([0.1, 2, -7.75])),
            ),
            (wheel.conical([], dx=0.5), ([], 0, 0)),
        ]:
            expected = blended_reference(scene, masks, *terms)
            assert_same_bits(session.process(scene, samples), expected)


def test_samples_at_angles(shared_client, rng):
    scene, degrees, (dx, dy) = rng.random((30, 30)), [12.5, -77, 12.5], rng.uniform(-4, 4, (2, 3))
    with shared_client.open(scene.shape) as session:
        wheel = session.attach(reticle.Recipe(rng.random((20, 20)), 0))
        expected = [
            blend(lambda x, y, at=at: session.process(scene, wheel.at_angles(at, x, y))[0], *offset)
            for at, *offset in zip(degrees, dx, dy, strict=True)
        ]
        assert_same_bits(session.process(scene, wheel.at_angles(degrees, dx, dy)), expected)


def test_stacks_and_apply(shared_client, rng):
    frames, masks = whole_numbers(rng, (2, 3, 12, 14), np.uint8), whole_numbers(rng, (2, 2, 6, 5))
    dx, flat = np.array([[0.25], [-1.7]]), masks.reshape(4, 6, 5)
    expected = [
        blended_reference(frame, flat, range(4), dx.repeat(2), 0.6)
        for frame in frames.reshape(6, 12, 14)
    ]
    rows = shared_client.apply(frames, masks, dx=dx, dy=0.6)
    assert_same_bits(rows, np.reshape(expected, (2, 3, 2, 2)))
    with shared_client.open((12, 14), np.uint8) as session:
        rows = session.process_stack(frames, session.attach(flat).spin(dx=dx.repeat(2), dy=0.6))
    assert_same_bits(rows, np.reshape(expected, (2, 3, 4)))


def test_offsets_are_rounded_with_ties_to_even(shared_client):
    step = 2.0**-32
    with shared_client.open((1, 3)) as session:
        samples = session.attach([[1]]).spin(0, 5, dx=np.array([0.4, 0.5, 0.6, 1.5, 2.5]) * step)
        assert session.process([[0, 0, 2**32]], samples).tolist() == [0, 0, 1, 2, 2]


def test_an_axis_that_rounds_to_int32_travels_as_one(remote_client):
    with remote_client.open((1, 1), edge="zero") as session:
        wheel, sent = session.attach([[1]]), [0]
        for dx in 3, 3.0000000000000004, 2**31:
            session.process(None, wheel.spin(0, 100, dx))
            sent.append(session.status.frame_bytes)
    whole, rounded, wide = np.diff(sent)
    assert whole == rounded < 300 < 800 < wide


def test_any_finite_offset_will_do_with_a_dark_edge(shared_client):
    with shared_client.open((2, 2), edge="zero") as session:
        wheel, scene = session.attach(np.ones((2, 2))), np.ones((2, 2))
        far = [1e308, -1e308, 2.0**31, 1e9 + 0.5, 5e-324, 1.5]
        assert session.process(scene, wheel.spin(0, 6, far)).tolist() == [0, 0, 0, 0, 4, 1]
        assert session.process(scene, wheel.spin(dy=2**40)).tolist() == [0]


def test_a_neighbour_with_no_weight_is_not_read(shared_client):
    scene = np.array([[-np.nan, np.inf, np.nan], [1, 3, np.nan], [-5e-324, -5e-324, -np.inf]])
    with shared_client.open(scene.shape) as session:
        samples = session.attach([[1]]).spin(
            0, 6, [-0.5, 0, 0, -1, -0.5, 0.5], [0, 1e-11, 0.5, 0.5, -1, -1]
        )
        assert_same_bits(session.process(scene, samples), [2, 3, np.inf, np.nan, 0, -np.inf])


@pytest.mark.parametrize(("dx", "dy", "cells"), [(0.5, 0, 2), (0, -0.5, 2), (-0.5, 0.5, 4)])
def test_only_the_cells_under_neighbours_with_weight_are_sent(remote_client, dx, dy, cells):
    with remote_client.open((48, 48)) as session:
        samples = session.attach(np.ones((16, 16))).spin(dx=dx, dy=dy)
        assert session.process(np.ones((48, 48)), samples) == [256]
        assert session.status.frame_bytes // (16 * 16 * 8) == cells


LEAVES = (
    "the 4 x 5 reticle leaves the 7 x 8 scene; dx may be -1 to 2 and dy -2 to 1, unless edge = zero"
)
BAD_SAMPLES = [
    (lambda w: w.spin(dx=[0.5, 2.1]), f"sample 1: at dx = 2.1, dy = 0 {LEAVES}"),
    (lambda w: w.spin(dx=[0.5, -1.01]), f"sample 1: at dx = -1.01, dy = 0 {LEAVES}"),
    (lambda w: w.spin(dx=1, dy=[-1.5, 1.5]), f"sample 1: at dx = 1, dy = 1.5 {LEAVES}"),
    (lambda w: w.spin(dx=0.5, dy=[-2, -3]), f"sample 1: at dx = 0.5, dy = -3 {LEAVES}"),
    (lambda w: w.spin(dy=1e300), f"sample 0: at dx = 0, dy = 1e+300 {LEAVES}"),
    (lambda w: w.conical([1, 2], 0.5), "sample 1: there is no reticle 2; the set has 0 to 1"),
    (lambda w: w.spin(-1, dx=0.5), "sample 0: there is no reticle -1; the set has 0 to 1"),
    (lambda w: w.at_angles([0, np.inf], 0.5), "sample 1: the angle is inf"),
]


def test_a_bad_sample_is_named_and_its_frames_edits_count(shared_client):
    with shared_client.open((7, 8)) as session:
        wheel = session.attach(reticle.Recipe(np.ones((4, 5)), 2))
        corners = wheel.conical([0] * 3, [2 + 1e-11, -1, 0.5], [1, -2 - 1e-11, 0.5])
        for level, (make, message) in enumerate(BAD_SAMPLES):
            session.submit(np.full((7, 8), level), make(wheel))
            session.submit(np.full((7, 8), level), corners, changed=[])
            with pytest.raises(reticle.InvalidArgumentError) as caught:
                session.collect()
            assert str(caught.value) == message
            assert session.collect().tolist() == [20 * level] * 3
        large = session.attach(reticle.Recipe(np.ones((8, 8)), 0))
        with pytest.raises(reticle.InvalidArgumentError, match="does not fit at any offset"):
            session.process(None, large.at_angles(0, 0.5))
        with pytest.raises(reticle.InvalidArgumentError, match="none, and takes only angles"):
            session.process(None, large.conical(0, 0.5))
        assert session.status.moves == 0
