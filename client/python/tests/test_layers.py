"""What layers draw, against plain NumPy, and what they cost to send."""

import math

import numpy as np
import pytest

import reticle
from drawing import draw
from reticle import Layer
from support import assert_same_bits, whole_numbers

SHAPE = 37, 46


@pytest.fixture
def session(shared_client):
    with shared_client.open(SHAPE) as session:
        yield session


def id_bytes(attached):
    """The size of a set's id as a varint. Ids count up through the process, from test to test."""
    return math.ceil(attached.id.bit_length() / 7)


def random_fields(rng):
    return {
        "dx": rng.uniform(-25, 25),
        "dy": rng.uniform(-20, 20),
        "angle": rng.choice([0, 45, -90, rng.uniform(-800, 800)]),
        "scale": rng.choice([1, rng.uniform(0.2, 1), rng.uniform(1, 4)]),
        "gain": rng.uniform(-1, 2),
        "mode": rng.choice(["add", "occlude"]),
    }


def test_at_a_whole_offset_a_layer_is_pasted(session, rng):
    scene, images = whole_numbers(rng, SHAPE), whole_numbers(rng, (3, 5, 8))
    pictures, expected = session.attach(images), scene.copy()
    expected[16 - 4 : 21 - 4, 19 + 7 : 27 + 7] += 3 * images[2]
    expected[35:, :6] += images[0, :2, 2:]
    layers = [Layer(pictures, 2, dx=7, dy=4, gain=3), Layer(pictures, dx=-21, dy=-19)]
    assert_same_bits(session.compose(scene, layers), expected)


@pytest.mark.parametrize("turns", [1, 2, -1])
def test_a_quarter_turn_is_rot90(session, rng, turns):
    image = rng.random((6, 10))
    turned = session.compose(None, Layer(session.attach(image), angle=90 * turns))
    assert_same_bits(turned, session.compose(None, Layer(session.attach(np.rot90(image, turns)))))
    assert np.count_nonzero(turned) == image.size


def test_a_shift_conserves_flux_and_a_scale_multiplies_it(session, rng):
    image = rng.random((7, 7), np.float32)
    picture, flux = session.attach(image), image.sum(dtype=float)
    for dx, dy in rng.uniform(-9, 9, (5, 2)):
        assert session.compose(None, Layer(picture, dx=dx, dy=dy)).sum() == pytest.approx(
            flux, 1e-13
        )
    assert session.compose(None, Layer(picture, scale=3)).sum() == pytest.approx(9 * flux, 1e-3)


def test_the_order_of_adding_and_occluding_matters(session):
    star = Layer(session.attach([[8]]))
    cloud = Layer(session.attach(np.full(SHAPE, 0.75)), mode="occlude")
    scene, samples = np.full(SHAPE, 4), star.set.spin()
    assert session.process(scene, samples, layers=[star, cloud]) == [8 * (4 + 8) / 4]
    assert session.process(scene, samples, layers=[cloud, star]) == [8 * (4 / 4 + 8)]


def test_layers_that_miss_or_have_no_gain_change_nothing(session, rng):
    scene, picture = rng.normal(size=SHAPE), session.attach(np.ones((5, 5)))
    scene[18, 22] = -0.0
    missing = Layer(picture, dx=[27, -1e300, 0], dy=[0, 0, 2**40], mode=[["add"], ["occlude"]])
    for layers in None, [], missing, [Layer(picture, gain=0), Layer(picture, dx=[])]:
        assert_same_bits(session.compose(scene, layers), scene)


@pytest.mark.parametrize("dtype", ["u1", "u2", "f4", "f8"])
def test_compose_has_the_bits_of_the_definition_and_so_have_the_radiances(
    shared_client, rng, dtype
):
    scene = (255 * rng.random(SHAPE)).astype(dtype)
    stacks = [
        rng.normal(size=(3, 9, 14)),
        rng.random((3, 20, 7)) < 0.5,
        whole_numbers(rng, (3, 4, 4), "u1"),
    ]
    masks, composed_type = rng.normal(size=(4, 30, 33)), "f8" if dtype == "f8" else "f4"
    with (
        shared_client.open(SHAPE, dtype) as session,
        shared_client.open(SHAPE, composed_type) as plain,
    ):
        pictures = [session.attach(stack) for stack in stacks]
        samples, plain_samples = (
            each.attach(masks).spin(dx=[0, 1.5, -4, 6]) for each in (session, plain)
        )
        for _ in range(4):
            layers, expected = [], scene.astype(float)
            for which, index in rng.integers(3, size=(6, 2)):
                fields = random_fields(rng)
                layers.append(Layer(pictures[which], index, **fields))
                expected = draw(expected, stacks[which][index], **fields)
            radiances, composed = (
                session.process(scene, samples, layers=layers),
                session.compose(scene, layers),
            )
            assert composed.dtype == composed_type
            assert_same_bits(composed.astype(float), expected.astype(composed_type))
            assert_same_bits(radiances, plain.process(composed, plain_samples))


def test_a_recipes_reticles_are_images_too(session, rng):
    template = whole_numbers(rng, (8, 8))
    wheel = session.attach(reticle.Recipe(template, 4))
    assert_same_bits(session.compose(None, Layer(wheel, 1))[14:22, 19:27], np.rot90(template))


def test_fields_broadcast_to_layers_in_c_order(session, rng):
    pictures = session.attach(rng.random((200, 6, 6)))
    indices, dx, modes = (
        [199, 0, 130],
        rng.uniform(-3, 3, (4, 1)),
        np.array(["add", "occlude", "add"]),
    )
    field = Layer(pictures, indices, dx=dx, dy=range(3), gain=np.array(0.5), mode=modes)
    one_by_one = [
        Layer(pictures, indices[j], dx=dx[i, 0], dy=j, gain=0.5, mode=str(modes[j]))
        for i in range(4)
        for j in range(3)
    ]
    between, scene = Layer(pictures, 7, angle=10, mode="occlude"), rng.random(SHAPE)
    assert_same_bits(
        session.compose(scene, (field, between, field)),
        session.compose(scene, [*one_by_one, between, *one_by_one]),
    )


def test_a_field_of_as_many_stars_as_the_limit(session, rng):
    rows, columns, fluxes = (
        rng.integers(37, size=4096),
        rng.integers(46, size=4096),
        rng.integers(99, size=4096),
    )
    expected = np.zeros(SHAPE)
    np.add.at(expected, (rows, columns), fluxes)
    stars = Layer(session.attach([[1]]), dx=columns - 22, dy=18 - rows, gain=fluxes)
    assert_same_bits(session.compose(None, stars), expected)


def test_layers_last_one_frame_and_submit_keeps_no_array(session):
    everything = session.attach(np.ones(SHAPE)).spin()
    gains = np.zeros(3)
    stars = Layer(session.attach([[1]]), dx=[-5, 0, 5], gain=gains)
    for gain in range(1, 5):
        gains[:] = gain
        session.submit(None, everything, layers=stars)
        session.submit(None, everything)
    assert session.compose(None, stars).sum() == 12
    assert [session.collect()[0] for _ in range(8)] == [3, 0, 6, 0, 9, 0, 12, 0]


def test_a_dark_scene_and_compose_each_count_as_the_previous_call(session):
    everything, scene = session.attach(np.ones(SHAPE)).spin(), np.zeros(SHAPE)
    assert session.process(scene + 1, everything) == [scene.size]
    assert session.process(None, everything, changed=[]) == [0]
    scene[3, 4] = 2
    assert_same_bits(session.compose(scene, changed=[(3, 4, 1, 1)]), scene)
    assert session.process(scene, everything, changed=[]) == [2]
    assert session.process(None, everything) == session.process(None, everything) == [0]


def test_a_dark_scene_and_lists_of_defaults_take_no_bytes(remote_client):
    with remote_client.open(SHAPE) as session:
        dot = session.attach([[1]])
        layers = Layer(dot, [0] * 100, dx=np.zeros(100), scale=np.ones(100))
        assert session.process(None, dot, layers=layers) == [100]
        assert session.status.frame_bytes < 100 * id_bytes(dot) + 50  # Each layer names its set.


@pytest.mark.parametrize(("missing", "expected"), [("nan", [np.nan] * 3), ("skip", [2, 0, 0])])
def test_missing_pixels_under_layers(shared_client, missing, expected):
    with shared_client.open((1, 3), missing=missing) as session:
        dot = session.attach([[1]])
        layers = Layer(dot, dx=[-1, 1], gain=[2, 1], mode=["add", "occlude"])
        assert_same_bits(session.compose([[np.nan, -np.nan, np.inf]], layers), [expected])


def test_a_large_scene_is_composed_in_bands(shared_client, rng):
    scene, image = rng.random((1100, 600), np.float32)[::-1], rng.random((1100, 3), np.float32)
    expected = scene.copy()
    expected[:, 298:301] += image
    with shared_client.open(scene.shape, scene.dtype) as session:
        np.testing.assert_array_equal(
            session.compose(scene, Layer(session.attach(image))), expected
        )


def test_bands_and_edits_keep_to_a_small_message(start_server, rng):
    server, scene = start_server("--max-message-bytes", 4096), whole_numbers(rng, SHAPE, float)
    with reticle.Client(server.address) as client, client.open(SHAPE) as session:
        image = session.attach(np.ones(SHAPE))
        count = 3600 // (8 + id_bytes(image))  # The layers' gains and ids nearly fill a message.
        layers = Layer(image, gain=np.full(count, 2))
        assert_same_bits(session.compose(scene, layers), scene + 2 * count)
        assert session.status.moves == 0
