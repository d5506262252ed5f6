"""NumPy's masked arrays: a masked pixel counts as 0, and any other masked value is refused."""

import numpy as np
import pytest

import reticle
from support import assert_same_bits, peak_memory, reference, whole_numbers

SHAPE = (20, 35)
TYPES = [bool, np.int8, ">u2", np.float32]


@pytest.fixture
def client(shared_client):
    return shared_client


def masked(rng, shape, dtype):
    """A read-only masked array with the worst of its type under the mask, and what it means."""
    mask = rng.random(shape) < 0.3
    meant = np.where(mask, 0, whole_numbers(rng, shape) + 1).astype(dtype)
    data = meant.copy()
    data[mask] = rng.choice([np.nan, np.inf], mask.sum()) if data.dtype.kind == "f" else 101
    data.flags.writeable = mask.flags.writeable = False
    return np.ma.masked_array(data, mask, fill_value=1), meant


class Variable:
    """Like a netCDF file's: it is no masked array, but reads as one."""

    def __init__(self, array):
        self.array, self.shape, self.dtype = array, array.shape, array.dtype

    def __getitem__(self, index):
        return self.array[index]

    def __array__(self, dtype=None, copy=None):
        return self.array


@pytest.mark.parametrize("dtype", TYPES)
def test_a_scene(client, rng, dtype):
    (scene, meant), masks = masked(rng, SHAPE, dtype), whole_numbers(rng, (3, *SHAPE))
    expected = reference(meant, masks, range(3))
    with client.open(SHAPE, dtype) as session:
        samples = session.attach(masks).spin()
        for form in scene, list(scene), Variable(scene):
            assert_same_bits(session.process(form, samples), expected)
            session.submit(form, samples)
            assert_same_bits(session.collect(), expected)


def test_masking_a_pixel_is_a_change(client):
    scene = np.ma.ones((64, 256))
    with client.open(scene.shape) as session:
        samples = session.attach(np.ones((9, *scene.shape))).spin()
        session.process(scene, samples)
        scene[3:5, 7:9] = np.ma.masked
        assert session.process(scene, samples, changed=[(3, 7, 2, 2)])[0] == scene.size - 4
        scene[40, 200] = np.ma.masked
        assert session.process(scene, samples)[0] == scene.size - 5
        scene.mask[3, 7] = False
        assert session.process(scene, samples, changed=[(3, 7, 1, 1)])[0] == scene.size - 4


@pytest.mark.parametrize("dtype", TYPES)
def test_a_stack(client, rng, dtype):
    (frames, meant), masks = masked(rng, (2, 3, *SHAPE), dtype), whole_numbers(rng, (3, *SHAPE))
    expected = client.apply(meant, masks)
    with client.open(SHAPE, dtype) as session:
        samples = session.attach(masks).spin()
        for form in frames, Variable(frames), [meant[0], frames[1]], [*map(tuple, frames)]:
            assert_same_bits(session.process_stack(form, samples), expected)
            assert_same_bits(client.apply(form, masks), expected)
        assert_same_bits(session.process_stack(iter(frames[1]), samples), expected[1])
        assert_same_bits(client.apply(iter(frames[1]), masks), expected[1])


@pytest.mark.parametrize("dtype", TYPES)
def test_reticles(client, rng, dtype):
    (masks, meant), scene = masked(rng, (3, *SHAPE), dtype), whole_numbers(rng, SHAPE)
    expected = reference(scene, meant, range(3))
    loaded = reticle.ReticleSet(SHAPE, 3, masks.__getitem__)
    with client.open(SHAPE) as session:
        for form in (
            masks,
            list(masks),
            Variable(masks),
            reticle.ReticleSet.from_array(masks),
            loaded,
        ):
            wheel = session.attach(form)
            assert_same_bits(session.process(scene, wheel), expected)
            session.release(wheel)
            assert_same_bits(client.apply(scene, form), expected)
        for form in masks[0], reticle.Recipe(masks[0], 1):
            assert_same_bits(session.process(scene, session.attach(form).spin()), expected[:1])


def test_the_masked_constant_in_a_list(client):
    assert client.apply([[2, np.ma.masked, 3]], [[1, 1, np.ma.masked]]) == 2


def test_only_a_masked_reticle_pixel_may_be_other_than_finite():
    with pytest.raises(reticle.InvalidArgumentError, match="column 1 is inf"):
        reticle.ReticleSet.from_array(np.ma.masked_array([[np.nan, np.inf]], [[True, False]]))


@pytest.mark.parametrize("form", [lambda frames: frames, list, iter])
def test_a_large_stack_is_never_filled_whole(monkeypatch, form):
    monkeypatch.setattr("reticle._stacks._MOST_READ_BYTES", 512 << 10)
    data = np.zeros((2, 200, 256, 256), np.uint8)  # 25 MiB.
    data[:, ::100, 127, 127:129] = 5
    bad_pixels = np.zeros((256, 256), bool)
    bad_pixels[127, 127] = True
    frames = np.ma.masked_array(data, np.broadcast_to(bad_pixels, data.shape))
    given = form((*frames[0], *frames[1])) if form is iter else form(frames)
    # This runs in place, since a pool may keep all of so short a stack in flight.
    with peak_memory(4 << 20):
        assert reticle.apply(given, np.ones((1, 2))).sum() == 20


SOME = np.ma.masked_array([0, 1], [False, True])


@pytest.mark.parametrize(
    ("call", "what"),
    [
        (lambda c, s, w: w.conical(SOME), "indices"),
        (lambda c, s, w: w.conical([0, np.ma.masked]), "indices"),
        (lambda c, s, w: w.at_angles(SOME), "degrees"),
        (lambda c, s, w: w.spin(dx=SOME), "dx"),
        (lambda c, s, w: w.spin(dy=np.ma.masked), "dy"),
        (lambda c, s, w: w.spin(np.ma.masked_array(1, True)), "first"),
        (lambda c, s, w: c.apply([[1]], np.ones((2, 1, 1)), dx=SOME), "dx"),
        (lambda c, s, w: s.process([[1]], w.spin(), changed=[SOME.repeat(2)]), "changed"),
    ],
)
def test_other_masked_values_are_refused(client, call, what):
    with client.open((1, 1)) as session:
        wheel = session.attach(reticle.Recipe([[2]], 2))
        with pytest.raises(reticle.InvalidArgumentError, match=f"{what} has a masked value"):
            call(client, session, wheel)
        unmasked = np.ma.masked_array([0, 0], False)
        assert session.process([[3]], wheel.conical(unmasked, unmasked)).tolist() == [6, 6]
