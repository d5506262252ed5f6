"""A node whose standard error is a pipe that is read late, or never."""

import fcntl
import os
import re
import resource
import signal
import subprocess
from pathlib import Path

import grpc
import numpy as np
import pytest

from programs import finish, scrape, start
from stock import Stream, connect, pb, services
from support import BIN, wait_until

DROPPED = "reticle_log_lines_dropped_total"
TOKEN = "0123456789abcdef"
METADATA = [("authorization", f"Bearer {TOKEN}")]


class PipedNode:
    def __init__(self, *flags, blocking=True):
        reader, self._writer = os.pipe()
        fcntl.fcntl(reader, fcntl.F_SETPIPE_SZ, 4096)
        os.set_blocking(self._writer, blocking)
        self.pipe = os.fdopen(reader, "rb", buffering=0)
        flags = "--listen", "127.0.0.1:0", "--metrics-listen", "127.0.0.1:0", *flags
        Path("tokens").write_text(f"{'t' * 30000} {TOKEN}")
        command = [BIN / "reticled", "--backend", "cpu", "--token-file", "tokens", *flags]
        self.process = subprocess.Popen(command, stderr=self._writer)
        log = self.read_until("listening on .*\n")
        self.metrics, self.address = re.findall(r"(?:metrics|listening) on (\S+)", log)
        assert os.get_blocking(self._writer) == blocking
        os.close(self._writer)

    def read_until(self, pattern):
        log = ""
        while not re.search(pattern, log[-8192:]):
            more = self.pipe.read(4096)
            assert more, log[-2000:]
            log += more.decode()
        return log

    def open_sessions(self, count):
        """Each logs two lines, the first with the tenant's name of 30 kB."""
        shape = {"height": 1, "width": 1}
        opening = {"scene_shape": shape, "pixel_type": "PIXEL_TYPE_FLOAT32"}
        with connect(self.address) as channel:
            stub = services.ReticleServiceStub(channel)
            for _ in range(count):
                requests = iter([pb.ProcessSceneRequest(open=opening)])
                assert len(list(stub.ProcessScene(requests, timeout=20, metadata=METADATA))) == 1
        wait_until(lambda: scrape(self.metrics)["reticle_sessions"] == 0)


@pytest.fixture
def piped():
    nodes = []
    yield lambda *flags, **options: nodes.append(PipedNode(*flags, **options)) or nodes[-1]
    for node in nodes:
        node.process.kill()
        node.process.wait()
        node.pipe.close()


def test_dropped_lines_are_counted_and_reported(piped):
    node, sessions = piped(), 50
    node.open_sessions(sessions)
    dropped = scrape(node.metrics)[DROPPED]
    assert dropped > 0
    log = node.read_until("were dropped")
    node.process.terminate()
    log += node.pipe.readall().decode()
    assert node.process.wait(20) == 0
    assert sum(map(int, re.findall(r"(\d+) lines of the log were dropped", log))) == dropped
    assert log.count(" info session ") + dropped == 2 * sessions


@pytest.mark.parametrize(("blocking", "stop"), [(False, signal.SIGTERM), (True, signal.SIGABRT)])
def test_a_late_reader_gets_every_line_at_exit(piped, blocking, stop):
    node = piped(blocking=blocking)
    resource.prlimit(node.process.pid, resource.RLIMIT_CORE, (0, 0))
    node.open_sessions(3)
    node.process.send_signal(stop)
    log = node.pipe.readall().decode()
    assert log.count(" info session ") == 6
    assert node.process.wait(20) == (0 if stop == signal.SIGTERM else -stop)
    assert log.endswith("info stopped\n") == (stop == signal.SIGTERM)


def test_a_reader_that_has_gone_stops_nothing(piped):
    node = piped()
    node.pipe.close()
    node.open_sessions(2)
    wait_until(lambda: scrape(node.metrics)[DROPPED] == 4)
    node.process.terminate()
    assert node.process.wait(20) == 0


def test_the_libraries_log_holds_up_neither_serving_nor_sigterm(piped):
    node = piped()
    with connect(node.address) as channel:
        # Protocol Buffers logs an error for a label that is not UTF-8.
        call = channel.stream_stream("/reticle.v1.ReticleService/ProcessScene")
        request = pb.ProcessSceneRequest(open={"label": "?"}).SerializeToString()
        for _ in range(40):
            with pytest.raises(grpc.RpcError) as error:
                list(call(iter([request.replace(b"?", b"\xff")]), timeout=20, metadata=METADATA))
            assert error.value.code() == grpc.StatusCode.INVALID_ARGUMENT
    node.process.terminate()
    assert node.process.wait(20) == 0
    assert re.search(r'Z error \w+\.cc:\d+: ".*UTF-8', node.pipe.readall().decode())


def test_grpcs_lines_go_through_the_same_log(node):
    flags = f"--backend cpu --metrics-listen off --listen {node().address}"
    errors = finish(start(flags, "reticled"), 1)[1]
    assert re.search(r'Z error \w+\.cc:\d+: ".*in use', errors)
    assert all(re.match(r"\d{4}-\d\d-\d\dT", line) for line in errors.splitlines())


def test_a_failed_device_ends_the_process_with_the_log_stuck(piped):
    node = piped("--hang-timeout", "0.001")
    with connect(node.address) as channel:
        for _ in range(50):  # Refusals fill the pipe, and leave the device alone.
            assert Stream(channel).end()[1] == grpc.StatusCode.UNAUTHENTICATED
    np.save("template.npy", np.ones((2048, 2048), np.float32))
    np.save("scene.npy", np.ones((64, 64), np.float32))
    Path("angles.csv").write_text("angle\n" + "1\n" * 500)
    files = "--scene scene.npy --template template.npy --size 64 --samples angles.csv --output -"
    Path("token").write_text(TOKEN)
    finish(start(f"run {files} --target {node.address} --token-file token --retry-for 0"), 75)
    assert node.process.wait(20) == 70
