"""Starts the Triton Inference Server of the wheel nvidia-pytriton, and connects to it.

The server runs triton_model.py in its own Python back end, which is the only one in the wheel.
PyTriton's library is not used, since it would pass each request on to yet another process.
"""

import importlib.util
import json
import os
import re
import socket
import subprocess
import sys
import sysconfig
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from queue import SimpleQueue
from typing import Any

import grpc
import numpy as np
from tritonclient.grpc import service_pb2

from inputs import Array
from triton_requests import CLIENTS

CORES = len(os.sched_getaffinity(0))
INSTANCE_COUNTS = [count for count in (1, 2, 4, 8) if count <= CORES]
PROTOCOLS = "HTTP", "gRPC", "gRPC stream"

# Each instance is a model of its own, so that a client always finds its scene where it left it.
CONFIG = f"""
backend: "python"
max_batch_size: {CLIENTS}
dynamic_batching {{}}
instance_group {{ count: 1 kind: KIND_CPU }}
input {{ name: "request" data_type: TYPE_UINT8 dims: -1 allow_ragged_batch: true }}
output {{ name: "answer" data_type: TYPE_FP32 dims: -1 }}
"""
MODEL = f"""
import sys
sys.path += {sys.path!r}
from triton_model import TritonPythonModel
"""

Call = Callable[[], Array]


@dataclass(frozen=True)
class Triton:
    http_port: int
    grpc_port: int

    @contextmanager
    def connect(self, protocol: str, instance: int) -> Iterator[Callable[[bytes], Call]]:
        """Yields a function that encodes a request, once, and returns a call that sends it."""
        model = f"instance{instance}"
        if protocol == "HTTP":
            with socket.create_connection(("127.0.0.1", self.http_port)) as connection:
                connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                yield lambda request: _http_call(connection, model, request)
            return
        options = [
            ("grpc.enable_http_proxy", 0),
            ("grpc.enable_retries", 0),
            ("grpc.max_receive_message_length", -1),
            ("grpc.use_local_subchannel_pool", 1),
        ]
        with grpc.insecure_channel(f"127.0.0.1:{self.grpc_port}", options) as channel:
            exchange = _grpc_unary(channel) if protocol == "gRPC" else _grpc_stream(channel)
            yield lambda request: _grpc_call(exchange, model, request)


def _http_call(connection: socket.socket, model: str, request: bytes) -> Call:
    tensor = {"name": "request", "shape": [1, len(request)], "datatype": "UINT8"}
    inputs = [{**tensor, "parameters": {"binary_data_size": len(request)}}]
    text = json.dumps({"inputs": inputs, "parameters": {"binary_data_output": True}})
    message = (
        f"POST /v2/models/{model}/infer HTTP/1.1\r\nHost: localhost\r\n"
        f"Inference-Header-Content-Length: {len(text)}\r\n"
        f"Content-Length: {len(text) + len(request)}\r\n\r\n{text}"
    ).encode() + request
    replies = connection.makefile("rb")

    def call() -> Array:
        connection.sendall(message)
        status = replies.readline()
        fields = dict(line.lower().split(b":", 1) for line in iter(replies.readline, b"\r\n"))
        body = replies.read(int(fields[b"content-length"]))
        if b" 200 " not in status:
            raise RuntimeError(body.decode())
        return np.frombuffer(body[int(fields[b"inference-header-content-length"]) :], np.float32)

    return call


def _grpc_unary(channel: grpc.Channel) -> Callable[[bytes], Any]:
    method: Any = channel.unary_unary("/inference.GRPCInferenceService/ModelInfer")
    return lambda message: service_pb2.ModelInferResponse.FromString(method(message))


def _grpc_stream(channel: grpc.Channel) -> Callable[[bytes], Any]:
    method: Any = channel.stream_stream("/inference.GRPCInferenceService/ModelStreamInfer")
    messages: SimpleQueue[bytes] = SimpleQueue()
    replies = method(iter(messages.get, b""))
    replies.add_done_callback(lambda _: messages.put(b""))

    def exchange(message: bytes) -> Any:
        messages.put(message)
        reply = service_pb2.ModelStreamInferResponse.FromString(next(replies))
        if reply.error_message:
            raise RuntimeError(reply.error_message)
        return reply.infer_response

    return exchange


def _grpc_call(exchange: Callable[[bytes], Any], model: str, request: bytes) -> Call:
    inputs = [{"name": "request", "shape": [1, len(request)], "datatype": "UINT8"}]
    fields = {"model_name": model, "inputs": inputs, "raw_input_contents": [request]}
    message = service_pb2.ModelInferRequest(**fields).SerializeToString()
    return lambda: np.frombuffer(exchange(message).raw_output_contents[0], np.float32)


def _free_ports() -> tuple[int, int]:
    with (
        socket.create_server(("127.0.0.1", 0)) as one,
        socket.create_server(("127.0.0.1", 0)) as two,
    ):
        return one.getsockname()[1], two.getsockname()[1]


def _link_backend(folder: Path, installed: Path) -> None:
    """Puts the back end beside its program for this release of Python, where Triton looks."""
    release = sysconfig.get_python_version()
    folder.mkdir()
    for part in "backends/python", f"python_backend_stubs/{release}":
        for file in (installed / part).iterdir():
            (folder / file.name).symlink_to(file)


def _write_models(repository: Path) -> None:
    for instance in range(max(INSTANCE_COUNTS)):
        model = repository / f"instance{instance}"
        (model / "1").mkdir(parents=True)
        (model / "config.pbtxt").write_text(CONFIG)
        (model / "1/model.py").write_text(MODEL)


@contextmanager
def serve(*sets: Array) -> Iterator[Triton]:
    """Starts a server that holds these sets. The first is that of the frames."""
    package: Any = importlib.util.find_spec("pytriton")
    installed = Path(package.origin).with_name("tritonserver")
    triton = Triton(*_free_ports())
    # The back end embeds an interpreter, which must find this one's libraries.
    libraries = f"{sys.base_prefix}/lib", os.getenv("LD_LIBRARY_PATH")
    environment = os.environ | {
        "PYTHONHOME": sys.base_prefix,
        "PATH": os.pathsep.join((f"{sys.base_prefix}/bin", os.defpath)),
        "LD_LIBRARY_PATH": os.pathsep.join(filter(None, libraries)),
    }
    with tempfile.TemporaryDirectory() as folder:
        repository, log = Path(folder, "models"), Path(folder, "log")
        _link_backend(Path(folder, "python"), installed)
        _write_models(repository)
        np.savez(repository / "sets.npz", *sets)
        command = [
            f"{installed}/bin/tritonserver",
            f"--model-repository={repository}",
            f"--backend-directory={folder}",
            f"--model-load-thread-count={max(INSTANCE_COUNTS)}",
            "--http-address=127.0.0.1",
            f"--http-port={triton.http_port}",
            f"--http-thread-count={CORES}",
            "--grpc-address=127.0.0.1",
            f"--grpc-port={triton.grpc_port}",
            f"--grpc-infer-allocation-pool-size={2 * CLIENTS}",
            "--allow-metrics=false",
            "--disable-auto-complete-config",
            "--exit-timeout-secs=2",
        ]
        with (
            log.open("w") as output,
            subprocess.Popen(command, env=environment, stdout=output, stderr=output) as server,
        ):
            try:
                while "Started HTTPService" not in log.read_text():
                    if server.poll() is not None:
                        sys.exit(log.read_text())
                    time.sleep(0.1)
                devices = set(re.findall("computing on (cuda|cpu)", log.read_text()))
                print(f"Triton computes on {' and '.join(devices)}.", flush=True)
                yield triton
            finally:
                server.terminate()  # If it were killed, it would leave its shared memory behind.
