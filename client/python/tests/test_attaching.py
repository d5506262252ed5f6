"""A set stands for all of its samples, and a session has one set for each content."""

import numpy as np
import pytest

import reticle
from reticle import ArgumentTypeError, InvalidArgumentError, LimitError, Recipe, ReticleSet
from support import assert_same_bits, serving, target_of, whole_numbers


@pytest.mark.parametrize("kind", [ReticleSet.from_array, lambda masks: Recipe(masks[0], 5)])
def test_a_set_in_place_of_samples_means_all_of_it(shared_client, rng, kind):
    scene, source = rng.random((6, 7)), kind(rng.random((3, 6, 7)))
    with shared_client.open(scene.shape) as session:
        wheel = session.attach(source)
        expected = session.process(scene, wheel.spin())
        assert len(expected) == len(wheel) == len(source)
        for whole in wheel, source:
            assert_same_bits(session.process(scene, whole), expected)
            session.submit(scene, whole)
            assert_same_bits(session.collect(), expected)
            assert_same_bits(session.process_stack([scene], whole), [expected])
            assert_same_bits(list(session.map([scene], whole)), [expected])
            assert_same_bits(list(session.map([scene], [whole])), [expected])
    assert_same_bits(shared_client.apply(scene, source), expected)


def test_a_recipe_that_stores_no_reticle_asks_for_angles(shared_client):
    with shared_client.open((1, 1)) as session:
        wheel = session.attach(Recipe([[1]], 0))
        assert session.attach(Recipe([[1]], 0)) is wheel
        with pytest.raises(ArgumentTypeError, match="at_angles"):
            session.process([[1]], wheel)


def test_the_same_content_in_any_form_is_the_same_set(shared_client, rng):
    masks = rng.random((3, 4, 40)) < 0.5
    forms = [
        masks,
        masks.tolist(),
        np.asfortranarray(masks, np.uint8),
        masks.astype(np.float64),
        ReticleSet.from_array(masks.astype(np.float32)),
        ReticleSet((4, 40), 3, masks.__getitem__),
    ]
    with shared_client.open((4, 40)) as session:
        wheel, turned = session.attach(masks), session.attach(Recipe(masks[0], 3))
        uploaded = session.status.upload_bytes
        for _ in range(11):
            assert all(session.attach(form) is wheel for form in forms)
        assert session.attach(Recipe(masks[0].astype(float), 3, (4, 40), "area")) is turned
        assert session.status.upload_bytes == uploaded


def test_any_difference_makes_another_set(shared_client):
    masks = np.zeros((2, 4, 4), bool)
    masks[0, 0, 0] = True
    last_differs = masks.astype(np.float32)
    last_differs[-1, -1, -1] = 1
    sources = [
        masks,
        last_differs,
        last_differs.astype(bool)[::-1],
        masks * np.uint8(2),
        masks.reshape(2, 2, 8),
        masks[0],
        Recipe(masks[0], 1),
        Recipe(masks[0], 2),
        Recipe(masks[1], 2),
        Recipe(masks[0], 2, (2, 2)),
        Recipe(masks[0], 2, interpolation="nearest"),
        Recipe(masks[0].reshape(2, 8), 2, (4, 4)),
    ]
    with shared_client.open((4, 4)) as session:
        assert len(set(map(session.attach, sources))) == len(sources)
        before = session.attach(masks)
        masks[1] = True
        assert session.process(np.ones((4, 4)), session.attach(masks)).tolist() == [1, 16]
        assert session.process(np.ones((4, 4)), before).tolist() == [1, 0]


def test_each_attach_has_its_release(shared_client):
    with shared_client.open((1, 1)) as session:
        first, second = session.attach([[2]]), session.attach([[2]])
        session.release(first)
        assert session.process([[3]], second) == [6]
        session.release(second)
        again = session.attach([[2]])
        for call in session.release, lambda wheel: session.process([[3]], wheel):
            with pytest.raises(InvalidArgumentError, match="released as often as it was attached"):
                call(second)
        assert session.process([[3]], again) == [6]


def test_a_full_session_still_takes_what_it_has(start_server, rng):
    server = start_server("--max-sets-per-session", 2)
    large = rng.random((2, 1024, 1024)) < 0.5
    recipe = Recipe(np.ones((1025, 1024)), 0)
    with reticle.Client(server.address) as client, client.open((1, 1)) as session:
        wheels = session.attach(large), session.attach(recipe)
        assert (session.attach(large.copy()), session.attach(recipe)) == wheels
        with pytest.raises(LimitError, match="--max-sets-per-session"):
            session.attach(~large)


def test_the_count_of_attaches_survives_a_move(start_server, rng):
    servers = [start_server(), start_server()]
    masks = whole_numbers(rng, (2, 1, 1))
    with reticle.Client(target_of(servers)) as client, client.open((1, 1)) as session:
        wheel = session.attach(masks)
        session.attach(masks)
        serving(session, servers).kill()
        assert_same_bits(session.process([[1]], wheel), masks.ravel())
        assert session.attach(masks) is wheel
        for expected in 1, 1, 0:
            session.release(wheel)
            assert client.survey()[session.status.address].sessions[0].sets == expected
        assert session.status.moves >= 1
