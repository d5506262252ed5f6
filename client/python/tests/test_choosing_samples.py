"""Masks broadcast over many places, and an attached set is indexed as an array is."""

import numpy as np
import pytest

import reticle
from reticle import ArgumentTypeError, InvalidArgumentError, LimitError
from support import assert_same_bits, peak_memory


@pytest.mark.parametrize(
    ("masks", "dx", "dy"),
    [
        ((), (5,), (5,)),
        ((), (4,), (3, 1)),
        ((1,), (5,), ()),
        ((2, 1), (3,), ()),
        ((2,), (3, 1), (2,)),
    ],
)
def test_apply_broadcasts_masks_and_offsets(shared_client, rng, masks, dx, dy):
    frames, masks = rng.random((4, 12, 12)), rng.random((*masks, 5, 5))
    dx, dy = rng.uniform(-3, 3, dx), rng.integers(-3, 4, dy)
    layout = np.broadcast_shapes(masks.shape[:-2], dx.shape, dy.shape)
    expected = shared_client.apply(frames, np.broadcast_to(masks, (*layout, 5, 5)), dx=dx, dy=dy)
    assert expected.shape == (4, *layout)
    assert_same_bits(shared_client.apply(frames, masks, dx=dx, dy=dy), expected)


def test_a_set_broadcasts_too_and_places_may_be_none_or_too_many(shared_client):
    scene, dot = np.arange(9).reshape(3, 3), reticle.ReticleSet.from_array([[1]])
    assert shared_client.apply(scene, dot, dx=[-1, 0, 1], dy=[[1], [0], [-1]]).tolist() == (
        scene.tolist()
    )
    assert shared_client.apply([scene] * 2, dot, dx=[]).shape == (2, 0)
    with pytest.raises(InvalidArgumentError, match=r"dy has the shape \(3,\).* \(1,\) and dx"):
        shared_client.apply(scene, dot, dx=[0, 1], dy=[0, 1, 2])
    with peak_memory(1 << 20), pytest.raises(LimitError, match="samples in a frame"):
        shared_client.apply(scene, dot, dx=np.zeros((9999, 1)), dy=np.zeros(9999))


@pytest.fixture
def session(shared_client):
    with shared_client.open((3, 3)) as session:
        yield session


@pytest.fixture
def wheel(session):
    """Reticle k is one pixel of k."""
    return session.attach(np.arange(10).reshape(10, 1, 1))


def test_one_index_serves_many_places(session, wheel):
    scene = np.arange(9).reshape(3, 3)
    for index in 2, [2]:
        assert session.process(scene, wheel.conical(index, [-1, 0, 1], 1)).tolist() == [0, 2, 4]
        assert session.process(scene, wheel.conical(index, dy=[1, -1])).tolist() == [2, 14]
        assert len(wheel.conical(index, [])) == 0
    with pytest.raises(InvalidArgumentError, match=r"dy has the shape \(3,\) for 2 samples"):
        wheel.conical(2, [0, 1], [0, 1, 2])


def test_indices_choose_what_they_would_from_an_array(session, wheel):
    numbers = np.arange(10)
    slices = np.s_[2:9, :, -3:, ::-1, 1:99:4, 7:2, 10:]
    for index in 3, -1, np.int8(0), *slices, [4, -2, 4], [], numbers % 3 == 0:
        found = session.process(np.ones((3, 3)), wheel[index])
        assert found.tolist() == np.atleast_1d(numbers[index]).tolist()


def test_a_bad_index_is_refused_at_once(wheel):
    for index, wrong in (10, 10), (-11, -11), ([0, 12], 12):
        with pytest.raises(IndexError, match=f"no reticle {wrong} in a set of 10") as caught:
            wheel[index]
        assert isinstance(caught.value, InvalidArgumentError)
    for index in 1.5, "a", None, True, [True], (1, 2), np.s_[1.5:], np.s_[::0]:
        with pytest.raises(ArgumentTypeError):
            wheel[index]


def test_a_set_is_still_one_thing_to_loops_and_to_numpy(session, wheel):
    with pytest.raises(TypeError, match="not iterable"):
        list(wheel)
    assert np.asarray(wheel).item() is wheel
    assert np.array([wheel, wheel], object).tolist() == [wheel, wheel]
    assert [len(row) for row in session.map([None] * 2, wheel)] == [10, 10]
    assert [len(row) for row in session.map([None] * 2, [wheel[3], wheel[2:9]])] == [1, 7]
