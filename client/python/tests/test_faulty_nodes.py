"""Faults that no real server can be made to have, from a scripted one."""

from concurrent.futures import ThreadPoolExecutor

import grpc
import pytest

import reticle
from reticle import _wire


class ScriptedNode:
    """It holds every set, and leaves the reply to a frame with samples to `on_frame`."""

    def __init__(self):
        self.newest_numerics = 3
        self.numerics_asked = []
        self.on_frame = None

    def process_scene(self, requests, context):
        for request in map(_wire.Request.FromString, requests):
            if request.HasField("open"):
                self.numerics_asked.append(request.open.numerics_version)
                limits = dict.fromkeys(reticle.Limits.__annotations__, 4096)
                version = request.open.numerics_version or self.newest_numerics
                reply = {"opened": {"numerics_version": version, "node": {"limits": limits}}}
            elif request.HasField("attach"):
                reply = {"attachment": {"state": "STATE_READY"}}
            elif request.frame.HasField("samples"):
                reply = {"answer": self.on_frame(request.frame, context)}
            else:
                reply = {"answer": {"id": request.frame.id}}
            yield _wire.Response(**reply).SerializeToString()


@pytest.fixture
def node():
    return ScriptedNode()


@pytest.fixture
def session(node):
    methods = {"ProcessScene": grpc.stream_stream_rpc_method_handler(node.process_scene)}
    handler = grpc.method_handlers_generic_handler("reticle.v1.ReticleService", methods)
    server = grpc.server(ThreadPoolExecutor(4), [handler])
    port = server.add_insecure_port("127.0.0.1:0")
    server.start()
    with reticle.Client(f"127.0.0.1:{port}") as client:
        yield client.open((1, 1))
    server.stop(None).wait()


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        (lambda frame, context: context.abort(grpc.StatusCode.UNAVAILABLE, "crashed"), "crashed"),
        (lambda frame, context: {"id": frame.id + 1, "radiances": [1]}, "not to the frame"),
        (lambda frame, context: {"id": frame.id, "radiances": [1, 2]}, "not to the frame"),
    ],
)
def test_three_failed_nodes_fail_the_frame_and_the_numerics_version_is_kept(
    node, session, fault, cause
):
    samples = session.attach([[1]]).spin()
    node.on_frame, node.newest_numerics = fault, 4
    with pytest.raises(reticle.FrameLostError, match=f"3 nodes took this frame.*{cause}"):
        session.process([[1]], samples)
    assert node.numerics_asked == [0, 3, 3]
    node.on_frame = lambda frame, context: {"id": frame.id, "radiances": [5]}
    assert session.process([[1]], samples) == [5]
    assert session.status.numerics_version == 3


def test_a_permanent_error_is_not_retried(node, session):
    node.on_frame = lambda frame, context: context.abort(grpc.StatusCode.PERMISSION_DENIED, "no")
    with pytest.raises(reticle.ReticleError, match="PERMISSION_DENIED: no"):
        session.process([[1]], session.attach([[1]]).spin())
    assert len(node.numerics_asked) == 1
