"""The client tells a busy node from a frozen one, and keeps to the parts that it asks for."""

import time

import numpy as np
import pytest

import reticle
from libraries import run, serve
from programs import finish, start
from stock import NODE, pb, services
from support import wait_until


class SlowNode(services.ReticleServiceServicer):
    """It sends only heartbeats for a while after the first request of each kind. Every sum is 1."""

    PART_BYTES = 1 << 19

    def __init__(self, seconds):
        self.seconds = seconds
        self.heartbeat_millis = None
        self.sizes = {}

    def ProcessScene(self, requests, context):
        for request in requests:
            kind = request.WhichOneof("kind")
            if kind == "open":
                self.heartbeat_millis = request.open.heartbeat_millis
            if kind not in self.sizes:
                for _ in range(round(self.seconds[kind] / 0.05)):
                    yield pb.ProcessSceneResponse(heartbeat={})
                    time.sleep(0.05)
            self.sizes.setdefault(kind, []).append(len(request.pixels))
            if kind == "open":
                opened = {"numerics_version": 1, "node": NODE, "part_bytes": self.PART_BYTES}
                yield pb.ProcessSceneResponse(opened=opened)
            elif kind == "attach":
                offer = request.attach.reticles
                left = 4 * offer.count * offer.shape.height * offer.shape.width
                yield pb.ProcessSceneResponse(attachment={"state": "STATE_SEND_PIXELS"})
            elif kind == "chunk" and not (left := left - len(request.pixels)):
                yield pb.ProcessSceneResponse(attachment={"state": "STATE_READY"})
            elif kind == "stack":
                rows = np.ones(request.stack.frames * offer.count).tobytes()
                yield pb.ProcessSceneResponse(answer={"id": request.stack.id, "rows": rows})


def test_heartbeats_stretch_a_wait_for_a_reply_and_a_blocked_write(rng):
    masks, scenes = rng.random((2, 16, 256, 256), np.float32)
    slow = SlowNode({"open": 1.2, "attach": 0.1, "chunk": 2.2, "stack": 0.1})
    with serve(slow) as address:
        assert run(address, masks, scenes, "--timeout 2 --retry-for 0") == ([1] * 256, False)
    assert slow.heartbeat_millis == 500
    assert max(slow.sizes["chunk"]) == max(slow.sizes["stack"]) == slow.PART_BYTES


def test_frozen_node_gets_no_more_time_for_a_huge_frame(node):
    server = node("--threads", "1")
    work = "--size 512 --type uint8 --reticles 4 --samples 60000 --update static --duration 1000"
    in_cpp = start(f"load --target {server.address} --timeout 2 --retry-for 0 {work}")
    causes = []

    def give_up(address, cause):
        causes.append(str(cause))
        raise TimeoutError

    try:
        wait_until(lambda: server.metric("reticle_set_references"))
        with reticle.Client(server.address, timeout=2, on_retry=give_up) as client:
            session = client.open((512, 512), np.uint8)
            samples = session.attach(np.ones((512, 512))).spin(0, 60000)
            server.freeze()
            with pytest.raises(TimeoutError):
                session.process(np.zeros((512, 512), np.uint8), samples)
        assert causes == ["silent for 2 s"]
        assert "silent for 2 s" in in_cpp.communicate(timeout=60)[1]
    finally:
        in_cpp.kill()
        server.kill()


def test_busy_node_loses_no_session(node, rng):
    """The work grows until a frame takes longer than the timeout, on a machine of any speed."""
    server = node("--threads", "1")
    timeout, samples, waited = 1.5, 16, 0
    masks = rng.random((4, 1024, 1024), np.float32)
    np.save("masks.npy", masks)
    np.save("scene.npy", masks[0])
    words = f"run --scene scene.npy --reticles masks.npy --output - --target {server.address}"
    with reticle.Client(server.address, timeout=timeout) as client:
        session = client.open(masks.shape[1:], masks.dtype)
        wheel = session.attach(masks)
        while waited < timeout:
            in_cpp = start(f"{words} --timeout {timeout} --per-frame {samples}")
            # A new scene each time, or the node would use the sums that it kept.
            session.process(rng.random(masks.shape[1:], np.float32), wheel.spin(0, samples))
            assert "trying again" not in finish(in_cpp)[1]
            assert session.status.moves == 0
            waited = session.status.timings.queue_seconds + session.status.timings.device_seconds
            samples = min(int(samples * 1.3 * timeout / waited), 16 * samples, 65536)
