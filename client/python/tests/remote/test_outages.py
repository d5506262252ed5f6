"""The logger "reticle" says when no node answers, and when one does again."""

import logging
import os
import socket
import subprocess
import sys

import numpy as np
import pytest

import reticle
from reticle._outage import OutageLog, OutageWatch
from support import ctrl_c_while_in

DOWN = "UNAVAILABLE", "down"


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


# It stands in for the C library's lookup, until a file of that name exists.
LOOKUP = r"""
#define _GNU_SOURCE
#include <dlfcn.h>
#include <netdb.h>
#include <string.h>
#include <unistd.h>
int getaddrinfo(const char* host, const char* port, const struct addrinfo* hints,
                struct addrinfo** found) {
  __typeof__(getaddrinfo)* real = dlsym(RTLD_NEXT, "getaddrinfo");
  if (!strcmp(host, "fails.invalid") && access(host, F_OK)) return EAI_NONAME;
  while (!strcmp(host, "hangs.invalid") && access(host, F_OK)) usleep(1000);
  return real("127.0.0.1", port, hints, found);
}
"""


@pytest.mark.parametrize(
    ("name", "cause"),
    [("fails.invalid", "cannot resolve fails.invalid"), ("hangs.invalid", "lookup of hangs")],
)
def test_a_name_that_fails_or_hangs(server, tmp_path, name, cause):
    build = ["cc", "-shared", "-fPIC", "-xc", "-", "-o", "lookup.so", "-ldl"]
    subprocess.run(build, input=LOOKUP, text=True, cwd=tmp_path, check=True)
    program = f"""
import logging, reticle
logging.getLogger("reticle").addFilter(lambda record: open("{name}", "w").close() or True)
reticle.Client("{server.address.replace("127.0.0.1", name)}").open((1, 1))
"""
    environment = os.environ | {"LD_PRELOAD": str(tmp_path / "lookup.so")}
    options = {"cwd": tmp_path, "env": environment, "stderr": subprocess.PIPE, "text": True}
    result = subprocess.run([sys.executable, "-c", program], check=True, **options)
    warning, recovery = result.stderr.splitlines()
    assert cause in warning
    assert "has an answer from 127.0.0.1" in recovery


def test_a_socket_that_accepts_and_stays_silent(at_first_warning):
    def stop():
        raise StopError

    records = at_first_warning(stop)
    with socket.create_server(("127.0.0.1", 0)) as silent:
        client = reticle.Client(f"127.0.0.1:{silent.getsockname()[1]}", timeout=1000)
        with pytest.raises(StopError):
            client.open((1, 1))
    assert "silent for " in records[0].getMessage()


def test_a_frozen_node_is_reported_and_a_busy_one_is_not(start_server, at_first_warning):
    server = start_server()
    records = at_first_warning(server.thaw)
    with reticle.Client(server.address, timeout=1000) as client:
        session = client.open((512, 512), np.uint8)
        wheel = session.attach(reticle.Recipe(np.ones((1024, 1024)), 0, (512, 512)))
        server.freeze()
        assert session.process(None, wheel.at_angles(0)) == [0]
        assert_warned_and_recovered(records, "silent for ")

        scene, endless = np.ones((512, 512), np.uint8), wheel.at_angles(np.full(65536, 10.0))
        with pytest.raises(KeyboardInterrupt), ctrl_c_while_in("process", after=1.6):
            session.process(scene, endless)
    assert len(records) == 2


def test_the_first_warning_comes_within_two_seconds_and_the_rest_ever_more_seldom(caplog):
    clock = [0.0]
    watch = OutageWatch(OutageLog("pool", lambda: clock[0]))
    for clock[0] in range(3600):  # The library's pauses are a second at most.
        watch.failed("node", DOWN)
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
                watch.failed("node", DOWN)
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
