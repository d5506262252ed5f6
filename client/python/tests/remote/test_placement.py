"""Where sessions open and move, on real nodes."""

import logging
import multiprocessing
import os
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import reticle
from support import assert_same_bits, target_of, wait_until

HERE = "this process"


def test_three_sessions_use_three_idle_nodes(start_server):
    servers = [start_server() for _ in range(3)]
    for _ in range(10):
        clients = [reticle.Client(target_of(servers)) for _ in servers]
        sessions = [client.open((1, 1)) for client in clients]
        assert len({session.status.address for session in sessions}) == 3
        for client in clients:
            client.close()


def test_a_session_opens_on_the_quicker_node(start_server):
    slow, quick = start_server(), start_server(threads=8)
    with reticle.Client(target_of([slow, quick])) as client:
        sessions = [client.open((1, 1)) for _ in range(4)]
        assert {session.status.address for session in sessions} == {quick.address}
        load = client.survey()[quick.address].load
    assert (load.speed, load.free_places) == (8, 1020)
    assert 0 < load.busy_sessions <= 4


def test_a_newcomer_does_not_take_a_running_sessions_place(start_server):
    server = start_server("--max-sessions", 1, "--max-session-age", 1e-6)
    with reticle.Client(server.address, retry_budget=0) as client, client.open((1, 1)) as session:
        wheel = session.attach([[2]])
        for pixel in range(5):
            assert session.process([[pixel]], wheel) == [2 * pixel]
            with pytest.raises(reticle.UnavailableError, match="--max-sessions"):
                client.open((1, 1))


def test_layers_go_to_a_node_with_room_for_their_canvas(start_server):
    small, large = start_server("--device-memory", "300KiB"), start_server()
    with (
        reticle.Client(large.address) as crowd,
        reticle.Client(target_of([small, large])) as client,
    ):
        others = [crowd.open((1, 1)) for _ in range(3)]
        session = client.open((256, 256), np.float32)
        dot = session.attach(np.ones((2, 2)))
        assert session.status.address == small.address
        for _ in range(3):
            assert session.process(None, dot, layers=reticle.Layer(dot, gain=3)) == [12]
        assert session.status.frames_on == {large.address: 3}
        assert len(others) == 3


def test_a_frozen_node_is_not_waited_for(start_server):
    servers, retried = [start_server() for _ in range(3)], []
    servers[0].freeze()
    with reticle.Client(target_of(servers), on_retry=lambda at, _: retried.append(at)) as client:
        for pixel in range(15):
            assert client.apply([[pixel]], [[2]]) == 2 * pixel
    assert retried == []


def test_a_node_that_starts_takes_its_share_of_busy_sessions(start_server):
    first, second = start_server(), start_server()
    second.kill()
    done = threading.Event()

    def simulate(session):
        wheel, pixel = session.attach([[2]]), 0
        while not done.wait(0.005):
            pixel += 1
            assert session.process([[pixel]], wheel) == [2 * pixel]

    with reticle.Client(target_of([first, second])) as client, ThreadPoolExecutor(8) as threads:
        sessions = [client.open((1, 1)) for _ in range(8)]
        runs = [threads.submit(simulate, session) for session in sessions]
        try:
            second.start()
            wait_until(lambda: max(Counter(s.status.address for s in sessions).values()) == 4, 60)
        finally:
            done.set()
        for run in runs:
            run.result()


def test_quick_frames_stay_in_this_process(start_server):
    server = start_server()
    with reticle.Client(f"{server.address}, local:", backend="cpu") as client:
        assert client.apply([[3]], [[2]]) == 6
        session = client.open((1, 1))
        assert session.process([[3]], session.attach([[2]])) == [6]
        assert session.status.frames_on == {HERE: 1}
        assert list(client.survey()) == [server.address, HERE]
    assert "opened" not in server.log()


@pytest.fixture
def heavy(rng):
    """A scene and masks with which a session starts on a node, and their radiances."""
    scenes, masks = rng.random((12, 256, 256), np.float32), rng.random((80, 256, 256), np.float32)
    return scenes, masks, reticle.apply(scenes, masks)


def test_frames_in_flight_go_on_here_when_the_node_dies(start_server, heavy):
    (scenes, masks, expected), server = heavy, start_server()
    target = f"{server.address},local:"
    with reticle.Client(target, backend="cpu", threads=1, retry_budget=0) as client:
        session = client.open((256, 256), np.float32)
        wheel = session.attach(masks)
        radiances = [session.process(scene, wheel) for scene in scenes[:4]]
        server.freeze()
        for scene in scenes[4:6]:
            session.submit(scene, wheel.spin(0, 80))
        server.kill()
        radiances += [session.collect(), session.collect()]
        radiances += [session.process(scene, wheel) for scene in scenes[6:]]
        assert session.status.frames_on == {server.address: 4, HERE: 8}
    assert_same_bits(radiances, expected)


def test_a_node_that_refuses_the_token_is_named(start_server, heavy, tmp_path, caplog):
    scenes, masks, expected = heavy
    (tmp_path / "tokens").write_text("optics 0123456789abcdef\n")
    server = start_server("--token-file", tmp_path / "tokens")
    with reticle.Client(f"{server.address},local:", backend="cpu", threads=1) as client:
        session = client.open((256, 256), np.float32)
        with caplog.at_level(logging.WARNING, "reticle"):
            assert_same_bits(session.process(scenes[0], session.attach(masks)), expected[0])
    assert f"going on without {server.address}" in caplog.text


def test_a_bad_address_beside_local_is_an_error():
    with pytest.raises(reticle.InvalidArgumentError, match='"a:b" is not an address'):
        reticle.apply([[1]], [[1]], target="a:b,local:")


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_child_starts_a_local_member_of_its_own():
    with reticle.Client("local:", backend="cpu", threads=2) as client:

        def compute():
            assert client.apply(np.ones((64, 64, 64)), np.ones((64, 64, 64))).min() == 4096

        compute()
        child = multiprocessing.get_context("fork").Process(
            target=lambda: (compute(), client.close())
        )
        child.start()
        child.join(60)
        child.kill()
        assert child.exitcode == 0
        compute()


def test_a_name_that_fails_beside_local_is_reported(heavy):
    (scenes, masks, expected), causes = heavy, []
    target = "unix:/no/such/socket,local:"
    with reticle.Client(
        target, backend="cpu", threads=1, on_retry=lambda at, _: causes.append(at)
    ) as client:
        session = client.open((256, 256), np.float32)
        assert_same_bits(session.process(scenes[0], session.attach(masks)), expected[0])
    assert causes == ["unix:/no/such/socket"]


def test_a_set_that_cannot_be_loaded_here_fails_only_its_own_frames():
    masks = [np.ones((1, 1))]
    failing = reticle.ReticleSet((1, 1), 1, lambda index: masks[index])
    with reticle.Client("local:") as client, client.open((1, 1)) as session:
        good, bad = session.attach([[2]]), session.attach(failing)
        masks.clear()
        with pytest.raises(reticle.LoaderError):
            session.process([[3]], bad)
        assert session.process([[3]], good) == [6]


def test_a_node_on_the_callers_own_cores_is_left_alone(start_server, heavy):
    (scenes, masks, expected), server = heavy, start_server()
    with reticle.Client(
        f"{server.address},local:", backend="cpu", threads=os.cpu_count()
    ) as client:
        session = client.open((256, 256), np.float32)
        wheel = session.attach(masks)
        assert_same_bits(session.process(scenes[0], wheel.conical(range(80), 0, 0)), expected[0])
        session.process_stack(np.tile(scenes, (40, 1, 1)), wheel)
        assert list(session.status.frames_on) == [HERE]
