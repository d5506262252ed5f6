"""Arrays in, arrays out."""

import gc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import reticle
from support import assert_same_bits, reference, wait_until, whole_numbers


def test_a_spin_scan_wraps_and_a_conical_scan_moves(client, rng):
    scene, masks = whole_numbers(rng, (50, 71)), whole_numbers(rng, (5, 21, 30))
    with client.open(scene.shape, scene.dtype) as session:
        wheel = session.attach(masks)
        for samples, expected in [
            (wheel.spin(), (range(5),)),
            (wheel.spin(3, 4), ([3, 4, 0, 1],)),
            (wheel.spin(1, 2, dx=5), ([1, 2], 5)),
            (
                wheel.conical([4, 4, 0], [-20, 21, 0], [14, -15, 3.0]),
                ([4, 4, 0], [-20, 21, 0], [14, -15, 3]),
            ),
            (wheel.conical(2, dy=-7), ([2], 0, -7)),
            (wheel.conical([], dx=1), ([],)),
            (wheel.spin(0, 0), ([],)),
        ]:
            assert_same_bits(session.process(scene, samples), reference(scene, masks, *expected))


@pytest.mark.parametrize("dtype", ["?", "u1", "i1", ">u2", ">i2", "i8", "f2", "f4", ">f4", ">f8"])
def test_any_real_type_and_layout_gives_the_same_bits(client, rng, dtype):
    scene, masks = whole_numbers(rng, (35, 40), dtype), rng.random((3, 35, 40), np.float32)
    with client.open(scene.shape) as session:
        expected = session.process(scene.tolist(), session.attach(masks).spin())
    strided = np.repeat(scene[::-1], 2, axis=1)[::-1, ::2]
    unaligned = np.frombuffer(b"." + scene.tobytes(), dtype, offset=1).reshape(scene.shape)
    for view in scene, np.asfortranarray(scene), strided, unaligned:
        with client.open(view.shape, view.dtype) as session:
            wheel = session.attach(np.asfortranarray(masks.astype(">f8")))
            assert_same_bits(session.process(view, wheel.spin()), expected)


def test_a_nan_reaches_only_the_windows_that_cover_it(client):
    scene = np.ones((8, 24))
    scene[3, 1] = np.nan
    with client.open(scene.shape) as session:
        samples = session.attach(np.ones((8, 8))).conical([0, 0], dx=[-8, 8])
        np.testing.assert_array_equal(session.process(scene, samples), [np.nan, 64])


def test_pipelined_frames_each_see_their_own_scene(start_server, rng):
    server = start_server("--max-frames-in-flight", 3)
    scene, masks = whole_numbers(rng, (40, 40)), whole_numbers(rng, (2, 40, 40))
    with reticle.Client(server.address) as client, client.open(scene.shape) as session:
        wheel, expected = session.attach(masks), []
        for step in range(30):
            scene[step, step] += 1
            session.submit(scene, wheel.spin())
            expected.append(reference(scene, masks, [0, 1]))
        assert_same_bits(session.process(scene * 0, wheel.spin()), [0, 0])
        session.release(wheel)
        assert session.uncollected == 30
        assert_same_bits([session.collect() for _ in expected], expected)
        assert session.status.timings.batch_frames >= 1


def test_a_set_is_a_copy_and_is_uploaded_once(client, rng):
    masks = rng.random((3, 300, 400), np.float32)
    expected = masks[:, 0, 0].copy()
    reticles = reticle.ReticleSet.from_array(masks)
    masks[:] = 0
    scene = np.zeros((300, 400))
    scene[0, 0] = 1
    with client.open(scene.shape) as first, client.open(scene.shape) as second:
        for session in first, second:
            assert_same_bits(session.process(scene, session.attach(reticles).spin()), expected)
        envelopes = first.status.address != "this process"
        assert first.status.upload_bytes >= masks.nbytes + envelopes
        assert second.status.upload_bytes == 0


def test_a_loader_gives_the_set_that_its_array_would(client, rng):
    masks = rng.random((7, 9, 11))
    loaded = reticle.ReticleSet((9, 11), 7, lambda index: masks[index])
    assert loaded.digest == reticle.ReticleSet.from_array(masks).digest
    with client.open((9, 11)) as session:
        radiances = session.process(np.ones((9, 11)), session.attach(loaded).spin())
    np.testing.assert_allclose(radiances, masks.sum(axis=(1, 2)), rtol=1e-6)


def test_releasing_a_set_makes_room_for_another(start_server):
    server = start_server("--max-sets-per-session", 1)
    with reticle.Client(server.address) as client, client.open((1, 1)) as session:
        first = session.attach([[1]])
        with pytest.raises(reticle.LimitError, match="--max-sets-per-session"):
            session.attach([[2]])
        session.release(first)
        assert session.process([[5]], session.attach([[2]]).spin()) == [10]
        assert session.status.moves == 0


def test_threads_share_a_client(client, rng):
    masks = whole_numbers(rng, (4, 20, 20))

    def run(level):
        with client.open((20, 20)) as session:
            return session.process(np.full((20, 20), level), session.attach(masks).spin())

    with ThreadPoolExecutor(8) as threads:
        radiances = list(threads.map(run, range(16)))
    assert_same_bits(radiances, np.outer(range(16), masks.sum(axis=(1, 2))))


def test_features_are_listed_and_may_be_required(client):
    with client.open((1, 1), required_features=["required-features"]) as session:
        assert "required-features" in session.status.node.features
    with pytest.raises(reticle.InvalidArgumentError, match="a list of names"):
        client.open((1, 1), required_features="required-features")


@pytest.mark.parametrize("remote", [True, False])
@pytest.mark.parametrize(
    ("wanted", "message"),
    [
        ({"required_features": ["levitation"]}, 'lacks the feature "levitation"'),
        ({"numerics_version": 2}, "no numerics version 2"),
    ],
)
def test_what_no_node_has_is_named(server, remote, wanted, message):
    client = reticle.Client(server.address if remote else None, retry_budget=0)
    with client, pytest.raises(reticle.UnavailableError, match=message):
        client.open((1, 1), **wanted)


def test_a_client_with_no_target_takes_a_back_end():
    with reticle.Client(backend="cpu", threads=3) as client, client.open((1, 1)) as session:
        assert session.status.node.backend == "cpu"
        assert session.status.node.device.endswith(", 3 threads")
    with pytest.raises(reticle.LocalServerError, match="CUDA cannot be used"):
        reticle.Client(backend="cuda", device=1000).open((1, 1))
    for bad in {"backend": "gpu"}, {"threads": -1}, {"device": 0.5}:
        with pytest.raises(reticle.InvalidArgumentError, match=next(iter(bad))):
            reticle.Client(**bad)


@pytest.mark.parametrize("name", np.array(["uint8", "uint16", "float32", "float64"]))
def test_a_type_may_be_named_by_an_element_of_an_array(client, name):
    with client.open((1, 2), name) as session:
        samples = session.attach([[1, 2]]).spin()
        assert session.process(np.array([[3, 4]], str(name)), samples).tolist() == [11]


def test_a_survey_lists_sessions_until_they_are_closed_or_dropped(start_server):
    server, dead = start_server(), start_server()
    dead.kill()
    with reticle.Client(f"{server.address},{dead.address}") as client:
        closed = client.open((3, 4), np.uint16, label="closed")
        dropped = client.open((3, 4), np.uint16, label="dropped")
        reports = client.survey()
        assert isinstance(reports[dead.address], reticle.NodeError)
        info = reports[server.address]
        assert info.node == closed.status.node
        assert sorted((s.label, s.shape, s.dtype) for s in info.sessions) == [
            ("closed", (3, 4), "uint16"),
            ("dropped", (3, 4), "uint16"),
        ]
        closed.close()
        del dropped
        gc.collect()
        wait_until(lambda: client.survey()[server.address].session_count == 0)
