"""Sets that the server makes from a template, and samples at exact angles."""

import numpy as np
import pytest

import reticle
from support import assert_same_bits, reference, whole_numbers

INTERPOLATIONS = ["nearest", "bilinear", "bicubic", "area"]


def test_quarter_turns_are_rot90_and_only_the_template_is_uploaded(client, rng):
    scene, template = whole_numbers(rng, (80, 90)), whole_numbers(rng, (65, 65))
    turns = np.array([np.rot90(template, k) for k in range(4)])
    with client.open(scene.shape, scene.dtype) as session:
        wheel = session.attach(reticle.Recipe(template, 4))
        assert_same_bits(session.process(scene, wheel.spin()), reference(scene, turns, range(4)))
        radiances = session.process(scene, wheel.at_angles([-90, 450], dx=[3, -4], dy=5))
        assert_same_bits(radiances, reference(scene, turns, [3, 1], [3, -4], 5))
        assert session.status.upload_bytes < 2 * template.nbytes


def test_an_angle_has_its_reticles_bits_in_each_interpolation(client, rng):
    scene, template = rng.random((30, 44)), rng.random((70, 70))
    signals = set()
    with client.open(scene.shape) as session:
        for interpolation in INTERPOLATIONS:
            stored = session.attach(reticle.Recipe(template, 7, scene.shape, interpolation))
            unstored = session.attach(reticle.Recipe(template, 0, scene.shape, interpolation))
            signal = session.process(scene, stored.spin())
            angles = 360.0 * np.arange(7) / 7
            assert_same_bits(session.process(scene, unstored.at_angles(angles)), signal)
            signals.add(signal.tobytes())
    assert len(signals) == len(INTERPOLATIONS)


def test_a_recipe_moves_with_its_session(start_server, rng):
    server, scene = start_server(), rng.random((20, 20))
    with reticle.Client(server.address) as client, client.open(scene.shape) as session:
        wheel = session.attach(reticle.Recipe(rng.random((31, 31)), 5, scene.shape))
        scans = wheel.spin(), wheel.at_angles([12.5, 200])
        before = [session.process(scene, samples) for samples in scans]
        server.kill()
        server.start()
        for samples, expected in zip(scans, before, strict=True):
            assert_same_bits(session.process(scene, samples), expected)


def test_bad_recipes_and_angles_are_named(client):
    with client.open((1, 1)) as session:
        with pytest.raises(reticle.LimitError, match="64"):
            session.attach(reticle.Recipe(np.ones((65, 65)), 1, (1, 1)))
        wheel = session.attach(reticle.Recipe([[1]], 0))
        with pytest.raises(reticle.InvalidArgumentError, match="sample 1"):
            session.process([[1]], wheel.at_angles([0, np.nan]))
        assert session.process([[3]], wheel.at_angles(0)) == [3]


@pytest.mark.parametrize("interpolation", INTERPOLATIONS)
def test_numpy_gets_the_engines_reticles(shared_client, rng, interpolation):
    recipe = reticle.Recipe(rng.standard_normal((41, 50)), 7, (13, 21), interpolation)
    reticles = np.asarray(recipe)
    assert reticles.dtype == np.float32
    each_pixel = np.eye(13 * 21).reshape(13, 21, 13, 21)
    assert_same_bits(shared_client.apply(each_pixel, recipe), np.moveaxis(reticles, 0, -1) + 0.0)


def test_numpy_gets_any_sets_reticles(rng):
    masks = rng.random((3, 4, 5)) < 0.5
    assert np.array_equal(np.asarray(reticle.ReticleSet.from_array(masks)), masks)
    assert np.array(reticle.Recipe(masks[0], 0), np.float64).shape == (0, 4, 5)
    with pytest.raises(ValueError, match="without a copy"):
        np.asarray(reticle.Recipe(masks[0]), copy=False)
    with pytest.raises(reticle.LimitError, match="shrinks by more than"):
        np.asarray(reticle.Recipe(np.ones((65, 65)), 1, (1, 1)))
