"""With no target, the pure package runs a server of its own."""

import os
import signal
import socket
import struct
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import reticle
from support import WHEEL, wait_until

pytestmark = pytest.mark.skipif(bool(WHEEL), reason="the engine takes the server's place")

# It forks, because a child that inherits the parent's files must not keep the server alive.
# It waits in short spells, because a signal that comes just before a system call does not end it.
PROGRAM = """
import os, select, signal, sys, reticle
signal.signal(signal.SIGINT, signal.default_int_handler)
session = reticle.Client().open((1, 1))
samples = session.attach([[2]]).spin()
if sys.argv[1:] == ["fork"] and os.fork() == 0:
    os.read(0, 1)
    os._exit(0)
try:
    print(session.status.address, flush=True)
    while not select.select([0], [], [], 0.01)[0]:
        pass
except KeyboardInterrupt:
    print(session.process([[3]], samples)[0], session.status.moves)
"""


def folder_of(address):
    """It is removed only once the server has exited."""
    return Path(address.strip().removeprefix("unix:")).parent


def server_pid(address):
    with socket.socket(socket.AF_UNIX) as connection:
        connection.connect(address.strip().removeprefix("unix:"))
        peer = connection.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12)
    return struct.unpack("3i", peer)[0]


def start_program(*arguments):
    return subprocess.Popen(
        [sys.executable, "-c", PROGRAM, *arguments],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
        start_new_session=True,
    )


def test_it_is_private_shared_by_sessions_and_stopped_by_close(monkeypatch):
    monkeypatch.setenv("RETICLE_CA", "meant-for-a-pool.pem")
    with reticle.Client() as client:
        with ThreadPoolExecutor(1) as thread:
            session = thread.submit(client.open, (1, 1)).result()
        address = session.status.address
        assert client.open((1, 1)).status.address == address
        assert session.process([[2]], session.attach([[3]]).spin()) == [6]
        assert folder_of(address).stat().st_mode & 0o777 == 0o700
        pid = server_pid(address)
    assert not folder_of(address).exists()
    assert not Path(f"/proc/{pid}").exists()


def test_it_stops_in_silence_with_connections_still_open(capfd):
    """As when a program ends without closing its sessions."""
    for _ in range(8):  # A drain would be heard about every other time.
        with reticle.Client() as client:
            other = reticle.Client(*client.survey(), retry_budget=0)
            sessions = [other.open((1, 1)) for _ in range(32)]
        for session in sessions:
            with pytest.raises(reticle.UnavailableError):
                session.attach([[1]])
    assert capfd.readouterr().err == ""


def test_it_is_started_again_if_it_dies():
    with reticle.Client() as client, client.open((1, 1)) as session:
        samples, address = session.attach([[3]]).spin(), session.status.address
        os.kill(server_pid(address), signal.SIGKILL)
        assert session.process([[2]], samples) == [6]
        assert session.status.address != address
    assert not folder_of(address).exists()


def test_it_survives_the_terminals_ctrl_c_and_ends_with_the_program():
    with start_program() as program:
        address = program.stdout.readline()
        os.killpg(program.pid, signal.SIGINT)
        assert program.stdout.readline() == "6.0 0\n"
        assert program.wait(20) == 0
    assert not folder_of(address).exists()


def test_it_does_not_outlive_a_parent_that_is_killed():
    with start_program("fork") as program:
        address = program.stdout.readline()
        pid = server_pid(address)
        program.kill()
        wait_until(lambda: not folder_of(address).exists())
        assert not Path(f"/proc/{pid}").exists()


def test_a_missing_or_broken_server_is_explained(tmp_path, monkeypatch):
    with monkeypatch.context() as scope:
        scope.setenv("PATH", str(tmp_path))
        with pytest.raises(reticle.LocalServerError, match=r"RETICLE_TARGET.*build/bin"):
            reticle.Client().open((1, 1))
    monkeypatch.setenv("PATH", str(tmp_path), prepend=os.pathsep)
    (tmp_path / "reticled").write_text("#!/bin/sh\necho a library is missing >&2\nexit 1\n")
    (tmp_path / "reticled").chmod(0o755)
    with pytest.raises(reticle.LocalServerError, match="did not start: a library is missing"):
        reticle.Client().open((1, 1))
