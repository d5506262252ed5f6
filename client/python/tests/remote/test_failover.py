"""Real servers come and go, and every bit is that of an undisturbed run."""

import time

import numpy as np
import pytest

import reticle
from support import assert_same_bits, serving, target_of

FRAMES = 40


def simulate(client, depth=0, disturb=lambda frame, session: None):
    """Keeps `depth` frames in flight. Returns the radiances, and the session's last status."""
    rng = np.random.default_rng(7)
    scene, masks = rng.random((90, 120), np.float32), rng.random((2, 6, 40, 50))
    with client.open(scene.shape, scene.dtype) as session:
        wheels = [
            session.attach(masks[0]),
            session.attach(reticle.ReticleSet((40, 50), 6, lambda index: masks[1, index])),
        ]
        radiances = []
        for frame in range(FRAMES):
            disturb(frame, session)
            top, left = rng.integers(70, size=2)
            scene[top : top + 20, left : left + 50] = rng.random((20, 50))
            samples = wheels[frame % 2].spin(frame % 6, 3, *rng.integers(-25, 25, (2, 3)))
            session.submit(scene, samples, changed=[(top, left, 20, 50)])
            if session.uncollected > depth:
                radiances.append(session.collect())
        radiances += [session.collect() for _ in range(session.uncollected)]
        return radiances, session.status


@pytest.fixture
def undisturbed(client):
    return simulate(client)[0]


@pytest.mark.parametrize("depth", [0, 5])
def test_two_of_three_nodes_are_killed(start_server, undisturbed, depth):
    servers, retried = [start_server() for _ in range(3)], []

    def disturb(frame, session):
        if frame in (12, 28):
            serving(session, servers).kill()

    client = reticle.Client(target_of(servers), on_retry=lambda at, cause: retried.append(at))
    radiances, status = simulate(client, depth, disturb)
    assert_same_bits(radiances, undisturbed)
    assert status.moves >= 2  # It may also have left a node that was short of processor time.
    assert {*retried} == {server.address for server in servers} - {status.address}


def test_a_node_dies_holding_unanswered_frames(start_server, undisturbed):
    servers = [start_server(), start_server("--max-message-bytes", 4096)]
    servers[1].kill()

    def disturb(frame, session):
        if frame == 10:
            servers[0].freeze()
        if frame == 30:
            servers[0].kill()
            servers[1].start()

    radiances, status = simulate(reticle.Client(target_of(servers)), FRAMES, disturb)
    assert_same_bits(radiances, undisturbed)
    assert status.address == servers[1].address


def test_a_node_goes_silent(start_server, undisturbed):
    servers, causes = [start_server(), start_server()], []

    def disturb(frame, session):
        if frame == 20:
            serving(session, servers).freeze()

    client = reticle.Client(
        target_of(servers), timeout=1, on_retry=lambda at, cause: causes.append(str(cause))
    )
    assert_same_bits(simulate(client, 3, disturb)[0], undisturbed)
    assert "silent for 1 s" in causes


def test_a_node_goes_silent_with_a_write_stuck_in_its_socket(start_server):
    servers = [start_server(), start_server()]
    scene = np.ones((2048, 2048))
    with reticle.Client(target_of(servers), timeout=1) as client:
        session = client.open(scene.shape)
        samples = session.attach(scene).spin()
        serving(session, servers).freeze()
        assert session.process(scene, samples) == [scene.size]


def test_a_rolling_restart(start_server, undisturbed):
    servers = [start_server() for _ in range(3)]

    def disturb(frame, session):
        if frame in (10, 20, 30):
            servers[frame // 10 - 1].drain()
            servers[frame // 10 - 1].start()

    radiances, status = simulate(reticle.Client(target_of(servers)), 4, disturb)
    assert_same_bits(radiances, undisturbed)
    assert status.moves >= 1


@pytest.mark.parametrize("depth", [0, 6])
def test_moving_as_often_as_can_be_changes_no_bit(start_server, undisturbed, depth):
    server = start_server("--max-session-age", 1e-6)
    radiances, status = simulate(reticle.Client(server.address), depth)
    assert_same_bits(radiances, undisturbed)
    assert status.moves >= FRAMES // (depth + 2)


def test_a_full_node_is_passed_over(start_server):
    servers = [start_server("--max-sessions", 1) for _ in range(2)]
    with reticle.Client(target_of(servers), retry_budget=0) as client:
        sessions = [client.open((1, 1)) for _ in servers]
        assert {s.status.address for s in sessions} == {server.address for server in servers}
        with pytest.raises(reticle.UnavailableError, match="sessions"):
            client.open((1, 1))


def test_a_node_too_small_for_the_set_is_passed_over(start_server):
    small = start_server("--device-memory", "1KiB")
    large = start_server("--max-session-age", "0.000001")
    masks = np.ones((1000, 1, 1))
    with reticle.Client(target_of([small, large])) as client:
        for _ in range(4):
            with client.open((1, 1)) as session:
                wheel = session.attach(masks)
                assert [session.process([[i]], wheel.spin())[0] for i in range(5)] == [*range(5)]
    with reticle.Client(small.address) as client, pytest.raises(reticle.LimitError):
        client.open((1, 1)).attach(masks)


def test_a_set_past_the_limits_moves_nothing(start_server):
    flags = "--max-reticles-per-set", 2, "--max-reticle-pixels", 200, "--max-side", 100
    with reticle.Client(target_of([start_server(*flags) for _ in range(2)])) as client:
        session = client.open((1, 1))
        for source, message in [
            (np.ones((3, 1, 1)), "3 reticles in a set .* --max-reticles-per-set"),
            (np.ones((15, 15)), "--max-reticle-pixels"),
            (np.ones((1, 101)), "--max-side"),
            (reticle.Recipe([[1]], 3), "--max-reticles-per-set"),
            (reticle.Recipe(np.ones((1, 65)), 1, (1, 1)), "1 x 65 to 1 x 1 shrinks"),
        ]:
            with pytest.raises(reticle.LimitError, match=message):
                session.attach(source)
        assert session.process([[2]], session.attach([[3]]).spin()) == [6]
        assert session.status.moves == 0


def test_a_session_outlives_an_outage_longer_than_its_budget(start_server):
    server = start_server()
    with reticle.Client(server.address, retry_budget=0.1) as client:
        session = client.open((1, 1))
        wheel, spare = session.attach([[2]]), session.attach([[3]])
        server.kill()
        session.release(spare)
        with pytest.raises(reticle.UnavailableError, match=f"within 0.1 s.*{server.address}"):
            session.process([[5]], wheel.spin())
        server.start()
        assert session.process([[5]], wheel.spin(), changed=[]) == [10]


def test_a_node_dies_in_mid_upload(start_server):
    servers, victims = [start_server(), start_server()], []

    def load(index):
        if index == 2 and victims:
            victims.pop().kill()
        return np.full((512, 512), index)

    reticles = reticle.ReticleSet((512, 512), 4, load)
    with reticle.Client(target_of(servers)) as client, client.open((512, 512)) as session:
        victims.append(serving(session, servers))
        radiances = session.process(np.ones((512, 512)), session.attach(reticles).spin())
        assert_same_bits(radiances, np.arange(4) * 512**2)
        assert session.status.moves >= 1


def test_an_idle_session_keeps_its_stream(start_server):
    """This is several rounds, and several timeouts."""
    server = start_server("--keepalive", 1)
    with reticle.Client(server.address, keepalive=1, timeout=1, retry_budget=1) as client:
        session = client.open((1, 1))
        samples = session.attach([[2]]).spin()
        moves = session.status.moves
        time.sleep(4.5)
        assert session.process([[3]], samples) == [6]
        assert session.status.moves == moves


def test_a_session_whose_node_left_while_it_was_idle(start_server):
    server = start_server()
    with reticle.Client(server.address, retry_budget=5) as client:
        session = client.open((1, 1))
        samples = session.attach([[2]]).spin()
        session.process([[3]], samples)
        server.drain()
        server.start()
        assert session.process([[3]], samples, changed=[]) == [6]
        assert session.status.moves == 1
