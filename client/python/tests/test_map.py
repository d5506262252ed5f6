"""`Session.map` is pipelined and lazy, and however it ends it leaves nothing stale behind."""

import gc
import itertools
import weakref

import numpy as np
import pytest

import reticle
from reticle import InvalidArgumentError, Layer
from support import (
    assert_same_bits,
    ctrl_c_while_in,
    peak_memory,
    reference,
    serving,
    target_of,
    whole_numbers,
)


@pytest.fixture
def session(shared_client):
    with shared_client.open((1, 1)) as session:
        yield session


@pytest.fixture
def wheel(session):
    return session.attach([[[1]], [[10]]])


def levels(values):
    """A scene for each value, all in one buffer."""
    scene = np.empty((1, 1))
    for scene[0, 0] in values:
        yield scene


def firsts(radiances):
    return [row[0] for row in radiances]


def assert_nothing_is_stale(session, wheel):
    assert session.uncollected == 0
    assert session.process([[-1]], wheel, changed=[]).tolist() == [-1, -10]
    session.submit([[-2]], wheel)
    assert firsts(session.map(levels([-3, -4]), wheel)) == [-3, -4]
    assert session.collect().tolist() == [-2, -20]


def test_it_has_the_bits_of_process_with_samples_for_all_or_for_each(shared_client, rng):
    scenes = rng.random((70, 20, 40))
    with shared_client.open((20, 40)) as session:
        wheel = session.attach(rng.random((5, 10, 30)))
        each = [wheel.spin(k % 5, 3, dx=k % 3) for k in range(70)]
        for given, samples in (wheel, [wheel] * 70), (each, each), (iter(each), each):
            expected = list(map(session.process, scenes, samples))
            assert_same_bits(list(session.map(scenes, given)), expected)
        assert list(session.map([], wheel)) == []


def test_layers_for_all_for_each_or_changed_by_the_scenes(session, wheel):
    spot = Layer(wheel, gain=100)
    for layers in spot, [spot], [[spot]] * 2, iter([spot, [spot]]):
        assert firsts(session.map([None, [[1]]], wheel, layers=layers)) == [100, 101]
    assert firsts(session.map([None] * 3, wheel, layers=[[], None, [spot] * 2])) == [0, 0, 200]
    dark = (None for spot.gain in range(50))
    assert firsts(session.map(dark, wheel, layers=spot)) == list(range(50))


def test_an_endless_iterable_is_read_only_a_little_ahead(shared_client):
    read = itertools.count()
    with shared_client.open((128, 128)) as session:
        loop = session.map((np.full((128, 128), k) for k in read), session.attach([[1]]))
        assert next(read) == 0
        with peak_memory(8 << 20):
            assert firsts(itertools.islice(loop, 300)) == list(range(1, 301))
        assert next(read) <= 301 + 32


def test_frames_go_out_before_any_is_answered(start_server):
    server = start_server()

    def scenes():
        server.freeze()
        yield from levels(range(20))
        server.thaw()

    with reticle.Client(server.address) as client, client.open((1, 1)) as session:
        assert firsts(session.map(scenes(), session.attach([[1]]))) == list(range(20))
        assert session.status.moves == 0


@pytest.mark.parametrize("ending", ["kept", "closed", "dropped"])
def test_a_loop_that_is_left_early(session, wheel, ending):
    loop = session.map(levels(range(100)), wheel)
    assert firsts(itertools.islice(loop, 3)) == [0, 1, 2]
    if ending == "closed":
        loop.close()
    elif ending == "dropped":
        del loop
    assert_nothing_is_stale(session, wheel)
    if ending == "kept":
        assert firsts(loop) == list(range(3, 100))


def failing(error):
    yield from levels([0, 1, 2])
    raise error


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        (lambda w: (failing(OSError("disk")), w), OSError, "disk"),
        (lambda w: ([[[0]], [[1]], [[2]], [[3, 3]], [[4]]], w), ValueError, r"scene 3 is \(1, 2\)"),
        (lambda w: (levels(range(9)), [w] * 3 + [w.conical([2])] + [w] * 5), ValueError, "reticle"),
        (lambda w: (levels(range(9)), [w] * 3), InvalidArgumentError, "3 scenes, but more scenes"),
        (lambda w: (levels(range(3)), [w] * 4), InvalidArgumentError, "3 scenes, but samples for"),
    ],
)
def test_an_error_comes_after_the_earlier_radiances(session, wheel, arguments, error, message):
    loop = session.map(*arguments(wheel))
    assert firsts(itertools.islice(loop, 3)) == [0, 1, 2]
    with pytest.raises(error, match=message):
        next(loop)
    assert_nothing_is_stale(session, wheel)
    assert list(loop) == []


def test_lengths_that_are_known_are_compared_at_once(session, wheel):
    with pytest.raises(InvalidArgumentError, match="2 scenes, but samples for 3"):
        session.map([None] * 2, [wheel] * 3)
    with pytest.raises(InvalidArgumentError, match="2 scenes, but layers for 1"):
        session.map([None] * 2, wheel, layers=[[]])


def test_ctrl_c_while_a_scene_is_made(session, wheel):
    with pytest.raises(KeyboardInterrupt):
        list(session.map(failing(KeyboardInterrupt), wheel))
    assert_nothing_is_stale(session, wheel)


def test_ctrl_c_withdraws_frames_that_would_take_hours(start_server):
    scene = np.ones((512, 512), np.uint8)
    with reticle.Client(start_server().address) as client:
        session = client.open(scene.shape, scene.dtype)
        wheel = session.attach(reticle.Recipe(np.ones((1024, 1024)), 0, scene.shape))
        loop = session.map([scene] * 9, wheel.at_angles(np.full(65536, 10.0)))
        with pytest.raises(KeyboardInterrupt), ctrl_c_while_in("pipeline", after=0.5):
            next(loop)
        assert session.process(scene * 2, wheel.at_angles(0)) == [2 * scene.size]


def test_the_body_may_use_the_session_and_loops_may_run_side_by_side(session, wheel):
    loops = [session.map(levels(range(first, first + 40)), wheel) for first in (0, 100)]
    for step, pair in enumerate(zip(*loops, strict=True)):
        assert firsts(pair) == [step, 100 + step]
        session.submit([[-step]], wheel)
        if step % 10 == 0:
            assert session.process([[2]], session.attach([[step]])) == [2 * step]
    assert firsts(session.collect() for _ in range(40)) == list(range(0, -40, -1))


def test_it_goes_on_when_its_node_dies(start_server, rng):
    servers = [start_server(), start_server()]
    scenes, masks = whole_numbers(rng, (80, 20, 40)), whole_numbers(rng, (2, 20, 40))
    with reticle.Client(target_of(servers)) as client, client.open((20, 40)) as session:
        loop = session.map(scenes, session.attach(masks))
        radiances = [next(loop)]
        serving(session, servers).kill()
        assert_same_bits([*radiances, *loop], [reference(s, masks, [0, 1]) for s in scenes])
        assert session.status.moves >= 1


def test_a_loop_ends_with_its_session_and_a_failed_one_does_not_keep_it(shared_client):
    session = shared_client.open((1, 1))
    loop = session.map(levels(range(9)), session.attach([[1]]))
    next(loop)
    session.close()
    gc.disable()
    try:
        with pytest.raises(reticle.StateError, match="closed"):
            next(loop)
        alive = weakref.ref(session)
        del session
        assert alive() is None
    finally:
        gc.enable()
