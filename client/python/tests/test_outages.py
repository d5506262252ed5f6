"""The logger "reticle" says when no node answers, and when one does again."""

import logging
import socket
import subprocess
import sys
import threading

import numpy as np
import pytest

import reticle
from reticle._outage import OutageLog, OutageWatch
from scripted import World
from support import SERVER_IS_RELEASED, ctrl_c_while_in


class StopError(Exception):
    """Ends a call that would go on waiting."""


@pytest.fixture
def at_first_warning():
    """Takes a function, to be called on the warning thread. Gives the records so far."""
    logger, records, actions = logging.getLogger("reticle"), [], []

    def hear(record):
        records.append(record)
        if len(records) == 1:
            actions[0]()
        return False

    logger.addFilter(hear)
    yield lambda action: actions.append(action) or records
    logger.removeFilter(hear)


def assert_warned_and_recovered(records, cause):
    warning, recovery = records
    assert warning.levelno == recovery.levelno == logging.WARNING
    assert cause in warning.getMessage()
    assert "has an answer from 127.0.0.1" in recovery.getMessage()


def test_a_refused_connection_is_seen_with_no_logging_set_up():
    program = "import sys, reticle; reticle.Client(sys.argv[1], retry_budget=1).open((1, 1))"
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{closed.getsockname()[1]}"
        result = subprocess.run([sys.executable, "-c", program, address], capture_output=True)
    before, _, after = result.stderr.decode().partition("Traceback")
    (warning,) = before.splitlines()
    assert f"for {address}, and is still trying" in warning
    assert "refused" in warning
    assert "UnavailableError" in after


@pytest.mark.parametrize("cause", ["cannot resolve pool.invalid", "still being looked up"])
def test_a_name_that_fails_or_hangs(server, monkeypatch, at_first_warning, cause):
    warned, real = threading.Event(), socket.getaddrinfo

    def look_up(host, *arguments, **options):
        if not warned.wait(0 if "cannot" in cause else 60):
            raise socket.gaierror(socket.EAI_NONAME, "no such name")
        return real("127.0.0.1", *arguments, **options)

    monkeypatch.setattr(socket, "getaddrinfo", look_up)
    records = at_first_warning(warned.set)
    with reticle.Client(server.address.replace("127.0.0.1", "pool.invalid")) as client:
        client.open((1, 1))
    assert_warned_and_recovered(records, cause)


def test_a_socket_that_accepts_and_stays_silent(at_first_warning):
    def stop():
        raise StopError

    records = at_first_warning(stop)
    with socket.create_server(("127.0.0.1", 0)) as silent:
        client = reticle.Client(f"127.0.0.1:{silent.getsockname()[1]}", timeout=1000)
        with pytest.raises(StopError):
            client.open((1, 1))
    assert "silent for 1.25 s" in records[0].getMessage()


@pytest.mark.skipif(SERVER_IS_RELEASED, reason="it sends no heartbeats")
def test_a_frozen_node_is_reported_and_a_busy_one_is_not(start_server, at_first_warning):
    server = start_server()
    records = at_first_warning(server.thaw)
    with reticle.Client(server.address, timeout=1000) as client:
        session = client.open((512, 512), np.uint8)
        wheel = session.attach(reticle.Recipe(np.ones((1024, 1024)), 0, (512, 512)))
        server.freeze()
        assert session.process(None, wheel.at_angles(0)) == [0]
        assert_warned_and_recovered(records, "silent for 1.25 s")

        scene, endless = np.ones((512, 512), np.uint8), wheel.at_angles(np.full(65536, 10.0))
        with pytest.raises(KeyboardInterrupt), ctrl_c_while_in("next_answer", after=1.6):
            session.process(scene, endless)
    assert len(records) == 2


@pytest.mark.parametrize("seed", range(1, 6))
def test_the_first_warning_comes_within_two_seconds_and_the_rest_ever_more_seldom(caplog, seed):
    router = World({"nodes": 1, "retry_budget": 3600, "seed": seed}).new_router()
    with pytest.raises(reticle.UnavailableError):  # noqa: PT012
        while router.next():
            router.failed(reticle.NodeError("down"))
    seconds = [record.args[0] for record in caplog.records]
    assert seconds[0] < 2
    assert 5 < len(seconds) < 15


def test_sessions_share_one_warning_and_a_quick_move_gets_none(caplog):
    clock = [0.0]
    log = OutageLog("pool", lambda: clock[0])
    watches = [OutageWatch(log) for _ in range(1000)]
    for seconds, lines in (0.2, 0), (1, 2), (1, 4):
        for _ in range(2):
            for watch in watches:
                watch.trouble("down")
            clock[0] += seconds
        for watch in watches:
            watch.end("node")
        clock[0] += 1
        assert len(caplog.records) == lines


def test_a_nodes_words_stay_on_one_short_line(caplog):
    OutageLog("pool").warn(1, "50%s full\nERROR:root:forged\x1b[2J\u2028" + "x" * 10_000)
    (message,) = caplog.messages
    assert message.isprintable()
    assert r"50%s full\nERROR:root:forged\x1b[2J" in message
    assert len(message) < 500
