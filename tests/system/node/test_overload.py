"""A node that is given more than it can do is slower, and nothing else."""

import json

import numpy as np
from grpc import StatusCode

from programs import finish, load, start
from stock import Stream, connect
from support import wait_until

HOST_USED = 'reticle_memory_used_bytes{memory="host"}'


def test_deep_pipelines_past_the_hosts_budget_lose_nothing_and_keep_nobody_out(node):
    # Together they would send 384 MiB ahead, which is also more than gRPC's least quota.
    server = node("--host-memory", "60MiB")
    work = "--size 512 --reticles 2 --samples 16 --pipeline 32 --frames 32 --warm-up 0"
    crowd = start(f"load --json --target {server.address} --clients 12 {work}")
    used = []

    def is_reading_ahead():
        used.append(server.metric(HOST_USED))
        return used[-1] > 29 << 20 or crowd.poll() is not None

    wait_until(is_reading_ahead)
    bystander = load(f"--target {server.address} --size 512 --reticles 1 --samples 1 --frames 2")
    wait_until(lambda: is_reading_ahead() and crowd.poll() is not None)
    for run in json.loads(finish(crowd)[0]), bystander:
        assert (run["errors"], run["moves"], run["mismatches"]) == (0, 0, 0)
    assert 29 << 20 < max(used) < 35 << 20
    server.await_empty()
    assert server.metric('reticle_streams_ended_total{code="RESOURCE_EXHAUSTED"}') == 0


def test_a_client_of_ones_own_gets_heartbeats_only_if_it_asks(node, rng):
    server = node("--threads", 1)
    masks = rng.random((2, 512, 512), np.float32)
    with connect(server.address) as channel:
        asking, other = Stream(channel), Stream(channel)
        assert "heartbeats" in asking.open(512, 512, heartbeat_millis=1).node.features
        other.open(512, 512)
        for stream, samples in (asking, 65536), (other, 1000):
            stream.attach(masks)
            stream.spin(samples, masks[0].tobytes())
        assert [next(asking.call).WhichOneof("kind") for _ in range(3)] == ["heartbeat"] * 3
        assert next(other.call).WhichOneof("kind") == "answer"
        asking.vanish()
        other.vanish()


def test_a_stalled_upload_loses_its_session_and_its_memory(node, rng):
    server = node("--upload-timeout", 0.2)
    with connect(server.address) as channel:
        stream = Stream(channel)
        stream.open(8, 8)
        assert stream.offer(rng.random((4, 8, 8), np.float32))
        assert stream.call.code() == StatusCode.DEADLINE_EXCEEDED
        assert "--upload-timeout" in stream.call.details()
        stream.vanish()
    server.await_empty()
    assert server.metric("reticle_cached_bytes") == 0


def test_a_drain_that_runs_out_of_time_says_that_no_frame_is_to_blame(node, rng):
    server = node("--threads", 1, "--drain-timeout", 0.1)
    masks = rng.random((2, 1024, 1024), np.float32)
    with connect(server.address) as channel:
        stream = Stream(channel)
        stream.open(1024, 1024)
        stream.attach(masks)
        stream.spin(65536, masks[0].tobytes())
        wait_until(lambda: server.metric("reticle_queued_frames") == 1)
        server.drain()
        assert stream.end()[:2] == ([], StatusCode.ABORTED)
