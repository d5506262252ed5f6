"""With missing="skip", the bits are those of the scene with each NaN replaced by +0."""

import numpy as np
import pytest

from support import assert_same_bits


def cleared(pixels):
    return np.where(np.isnan(pixels), 0, pixels).astype(pixels.dtype)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_frames_and_stacks(shared_client, rng, dtype):
    frames, masks = rng.normal(size=(4, 40, 150)).astype(dtype), rng.normal(size=(3, 30, 140))
    frames[rng.random(frames.shape) < 0.1] = np.nan
    frames[1] *= -1
    frames[3, 20, 70] = np.inf
    before = frames.tobytes()

    def radiances(frames, missing):
        with shared_client.open((40, 150), dtype, missing=missing) as session:
            samples = session.attach(masks).spin(dx=[0, 2, -3], dy=1)
            alone = [session.process(frame, samples) for frame in frames]
            assert_same_bits(session.process_stack(frames, samples), alone)
            assert_same_bits(session.process_stack(iter(frames), samples), alone)
            return alone

    expected = radiances(cleared(frames), "nan")
    assert np.isfinite(expected[:3]).all()
    assert np.isinf(expected[3]).all()
    assert_same_bits(radiances(frames, "skip"), expected)
    assert_same_bits(
        shared_client.apply(frames, masks, dx=[0, 2, -3], dy=1, missing="skip"), expected
    )
    assert np.isnan(radiances(frames, "nan")).all()
    assert frames.tobytes() == before


def test_a_pixel_goes_missing_and_comes_back(shared_client):
    scene = np.ones((20, 20))
    with shared_client.open(scene.shape, missing="skip") as session:
        samples = session.attach(np.ones((18, 18))).spin(dx=0.5)
        for value, total in (1, 324), (np.nan, 323), (5, 328):
            scene[9, 9] = value
            assert session.process(scene, samples, changed=[(9, 9, 1, 1)]) == [total]


def test_integer_scenes_and_masked_pixels(shared_client):
    with shared_client.open((1, 2), np.uint16, missing="skip") as session:
        scene = np.array([[0x7FFF, 0xFFFF]], np.uint16)
        assert session.process(scene, session.attach([[1, 1]]).spin()) == [0x7FFF + 0xFFFF]
    with shared_client.open((1, 3), missing="skip") as session:
        scene = np.ma.array([[np.nan, 2, np.inf]], mask=[[False, False, True]])
        assert session.process(scene, session.attach([[1, 1, 1]]).spin()) == [2]
