"""A client, and a server, made of nothing but what protoc generates."""

import contextlib
import hashlib
import itertools
import queue
import struct
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from tempfile import TemporaryDirectory

import grpc
import pytest

from support import ROOT


def generate(proto):
    with TemporaryDirectory() as folder, pytest.MonkeyPatch.context() as patch:
        (Path(folder) / f"stock_{proto.name}").write_bytes(proto.read_bytes())
        patch.syspath_prepend(folder)
        return grpc.protos_and_services(f"stock_{proto.name}")


pb, services = generate(ROOT / "proto/reticle/v1/reticle.proto")
health_pb, health_services = generate(ROOT / "server/health/grpc/health/v1/health.proto")


FEATURES = ["required-features", "stacks", "compact-sets", "heartbeats", "skip-missing"]
FEATURES += ["subpixel-offsets", "layers", "opaque-hides", "load-reports", "pixel-types"]
FEATURES += ["sparse-sets", "frame-offsets", "partial-frames", "adjoint"]
LIMITS = {field.name: 1 << 24 for field in pb.Limits.DESCRIPTOR.fields} | {"side": 65536}
NODE = {"limits": LIMITS, "features": FEATURES}
"""What a make-believe node says of itself."""


def connect(address):
    options = [("grpc.use_local_subchannel_pool", 1), ("grpc.enable_http_proxy", 0)]
    return grpc.insecure_channel(address, options)


def is_healthy(channel):
    reply = health_services.HealthStub(channel).Check(health_pb.HealthCheckRequest(), timeout=20)
    return reply.status == reply.SERVING


class Stream:
    def __init__(self, channel, token=None):
        self._requests = queue.SimpleQueue()
        stub = services.ReticleServiceStub(channel)
        metadata = [("authorization", f"Bearer {token}")] if token else None
        self.call = stub.ProcessScene(iter(self._requests.get, None), timeout=60, metadata=metadata)

    def send(self, **fields):
        self._requests.put(pb.ProcessSceneRequest(**fields))

    def ask(self, **fields):
        self.send(**fields)
        return next(reply for reply in self.call if not reply.HasField("heartbeat"))

    def open(self, height, width, **fields):
        shape = {"height": height, "width": width}
        fields = {"scene_shape": shape, "pixel_type": "PIXEL_TYPE_FLOAT32", **fields}
        return self.ask(open=fields).opened

    def offer(self, masks):
        """Whether the node wants the pixels."""
        count, height, width = masks.shape
        digest = hashlib.sha256(struct.pack("<3I", *masks.shape) + masks.tobytes()).digest()
        reticles = {"count": count, "shape": {"height": height, "width": width}, "digest": digest}
        reply = self.ask(attach={"set_id": 1, "reticles": reticles}).attachment
        assert reply.state != reply.STATE_FAILED, reply
        return reply.state == reply.STATE_SEND_PIXELS

    def attach(self, masks):
        if self.offer(masks):
            reply = self.ask(chunk={}, pixels=masks.tobytes()).attachment
            assert reply.state == reply.STATE_READY, reply

    def spin(self, count, pixels=b""):
        self.send(frame={"samples": {"set_id": 1, "range": {"count": count}}}, pixels=pixels)

    def end(self):
        """Half-closes, and gives the replies that were left, the status and its message."""
        self._requests.put(None)
        replies = []
        with contextlib.suppress(grpc.RpcError):
            for reply in self.call:
                replies.append(reply)
        return replies, self.call.code(), self.call.details()

    def vanish(self):
        self.call.cancel()
        self._requests.put(None)


@contextlib.contextmanager
def serving(service, options=()):
    server = grpc.server(ThreadPoolExecutor(4), options=options)
    services.add_ReticleServiceServicer_to_server(service, server)
    port = server.add_insecure_port("127.0.0.1:0")
    server.start()
    try:
        yield f"127.0.0.1:{port}"
    finally:
        server.stop(0).wait()


@contextlib.contextmanager
def impostor(answer, features=FEATURES):
    """It takes any session and set, as a new process each time, and gives frames to `answer`."""
    instances = itertools.count(1)

    class Service(services.ReticleServiceServicer):
        def ProcessScene(self, requests, context):
            for request in requests:
                if request.HasField("open"):
                    node = NODE | {"features": features, "instance": next(instances)}
                    reply = {"opened": {"numerics_version": 1, "node": node}}
                elif request.HasField("attach"):
                    reply = {"attachment": {"state": "STATE_READY"}}
                elif not request.frame.HasField("samples"):
                    reply = {"answer": {}}
                else:
                    reply = {"answer": answer(request.frame, context)}
                yield pb.ProcessSceneResponse(**reply)

    with serving(Service()) as address:
        yield address


class Forwarder(services.ReticleServiceServicer):
    """It passes each call on to a node, with its token."""

    def __init__(self, channel):
        self._stub = services.ReticleServiceStub(channel)

    def ProcessScene(self, requests, context):
        with self._passing_on(context) as metadata:
            yield from self._stub.ProcessScene(requests, metadata=metadata)

    def GetServerInfo(self, request, context):
        with self._passing_on(context) as metadata:
            return self._stub.GetServerInfo(request, metadata=metadata)

    @contextlib.contextmanager
    def _passing_on(self, context):
        try:
            yield [item for item in context.invocation_metadata() if item.key == "authorization"]
        except grpc.RpcError as error:
            context.abort(error.code(), error.details())
