"""The client through every kind of trouble. No bit may change."""

import json
import os
import shutil
import subprocess
import threading
from pathlib import Path

import grpc
import numpy as np
import pytest

from libraries import run, serve
from programs import FRAMES, fails, finish, load, reticle, start
from relay import relay
from stock import NODE, pb, services
from support import ROOT, target_of, wait_until

STACK = "run --scene scenes.npy --reticles masks.npy --output - "
# Each frame has other samples, so these travel one by one, as edits.
RUN = STACK + "--per-frame 199 "


@pytest.fixture
def expected(rng):
    """Each frame changes a patch, so a lost or a leaked edit spoils all the frames after it."""
    scenes = np.repeat(rng.random((1, 48, 48), np.float32), 500, axis=0)
    for frame, (row, column) in enumerate(rng.integers(0, 44, (500, 2))):
        scenes[frame:, row : row + 4, column : column + 4] = rng.random()
    np.save("scenes.npy", scenes)
    np.save("masks.npy", rng.random((200, 48, 48), np.float32))
    return reticle(RUN)


def run_through(flags, *troubles, words=RUN):
    """The run cannot get ahead of its reader, so each trouble strikes with frames in flight.

    A trouble that returns False could not strike yet, and is tried again further on.
    """
    process = start(words + flags)
    try:
        lines = []
        for trouble in troubles:
            lines += [process.stdout.readline() for _ in range(10000)]
            while trouble() is False:
                lines += [process.stdout.readline() for _ in range(1000)]
                assert lines[-1], "the run ended before its trouble"
        output = "".join(lines) + process.stdout.read()
        return output, finish(process)[1]
    finally:
        process.kill()


def all_busy(nodes):
    return [n for n in nodes if n.process.poll() is None and n.metric("reticle_set_references")]


def busy(nodes):
    (one,) = all_busy(nodes)
    return one


def test_kill(node, expected):
    nodes = [node() for _ in range(3)]
    output, errors = run_through(f"--target {target_of(nodes)}", *[lambda: busy(nodes).kill()] * 2)
    assert output == expected
    assert "trying again after" in errors


@pytest.mark.usefixtures("expected")
def test_kill_under_a_stack(node):
    # The parts in flight are then too few frames to last to the stack's end.
    nodes = [node("--max-message-bytes", size) for size in ("32KiB", "20KiB", "12KiB")]

    def kill():
        # After one kill, the client needs no other node until it has used the answers that it has.
        victims = all_busy(nodes)
        if victims:
            victims[0].kill()
        return bool(victims)

    assert run_through(f"--target {target_of(nodes)}", kill, kill, words=STACK)[0] == reticle(STACK)


def test_sigstop(node, expected):
    nodes = [node() for _ in range(3)]
    flags = f"--target {target_of(nodes)} --timeout 2"
    output, errors = run_through(flags, lambda: busy(nodes).freeze())
    assert output == expected
    assert "silent for" in errors


def restart(server):
    server.drain()
    server.start()


def test_rolling_restart(node, expected):
    nodes = [node() for _ in range(3)]

    def roll():
        for server in nodes:
            restart(server)

    assert run_through(f"--target {target_of(nodes)}", roll, roll)[0] == expected


def test_the_only_node_comes_back_on_its_unix_socket(node, expected):
    server = node(address="unix:socket")

    def outage():
        server.kill()
        threading.Timer(0.5, server.start).start()

    assert run_through("--target unix:socket", outage)[0] == expected


def test_full_node_is_passed_over(node, expected):
    full, free = node("--host-memory", "400KiB"), node()
    holder = start(f"load --target {full.address} --size 8 --think 100 --duration 1000")
    wait_until(lambda: full.metric(FRAMES))
    try:
        fails(f"{RUN} --target {full.address} --retry-for 0.1", 75, "--host-memory")
        for _ in range(4):
            assert reticle(f"{RUN} --target {target_of([full, free])}") == expected
    finally:
        holder.kill()
        holder.communicate()


@pytest.mark.large
def test_node_too_small_for_the_set_is_passed_over(node, expected):
    small, large = node("--device-memory", "1MiB"), node("--max-session-age", "0.02")
    for _ in range(4):
        assert reticle(f"{RUN} --target {target_of([small, large])}") == expected
    fails(f"{RUN} --target {small.address},unix:nobody --retry-for 0.1", 2, "--device-memory")


def test_growing_from_one_node_to_three(node):
    flags = "--max-session-age", "0.3"
    node(*flags, address="unix:a")
    work = "--size 16 --scan conical --update point --rectangles --pipeline 4 --verify 1000000"
    # The run must outlast the 5 s for which clients avoid a newcomer whose first reply is late.
    process = start(f"load --json --target unix:a,unix:b,unix:c --clients 9 --duration 12 {work}")
    newcomers = [node(*flags, address=address) for address in ("unix:b", "unix:c")]
    figures = json.loads(finish(process)[0])
    assert figures["moves"] > 9
    assert figures["verified"] >= figures["frames"] > 0
    assert all(server.metric(FRAMES) > 0 for server in newcomers)


def test_blocking_clients_ride_out_kills(node):
    nodes = [node(), node()]
    work = "--size 200 --reticles 5 --samples 3 --verify 1000000"
    process = start(f"load --json --target {target_of(nodes)} --clients 4 --duration 4 {work}")
    for _ in range(2):
        wait_until(lambda: sum(n.metric("reticle_set_references") for n in nodes) == 4)
        victim = max(nodes, key=lambda n: n.metric("reticle_sessions"))
        victim.kill()
        victim.start()
    figures = json.loads(finish(process)[0])
    assert figures["moves"] > 0
    assert figures["verified"] >= figures["frames"] > 0


def test_blocking_client_leaves_a_frozen_node(node):
    nodes = [node(), node()]
    work = "--size 1024 --type float64 --reticles 1 --samples 1 --frames 60 --verify 1000"
    work += " --think 0.03"
    process = start(f"load --json --target {target_of(nodes)} --timeout 2 --warm-up 0 {work}")
    wait_until(lambda: sum(n.metric(FRAMES) for n in nodes) > 15, 60)
    busy(nodes).freeze()
    figures = json.loads(finish(process)[0])
    assert figures["moves"] >= 1
    assert figures["verified"] == 61


@pytest.mark.parametrize("per_frame", [1, 2], ids=["frames", "stack"])
def test_proxy_goes_silent_in_mid_scene(node, rng, per_frame):
    words = f"{STACK} --per-frame {per_frame}"
    np.save("scenes.npy", rng.random((12, 1024, 1024), np.float32))
    np.save("masks.npy", rng.random((2, 1024, 1024), np.float32))
    with relay(node().address, stops_after=(8 + 26) << 20) as address:
        output, errors = finish(start(f"{words} --target {address} --timeout 2"))
    assert output == reticle(words)
    # A stack may have gone on over another connection, without waiting for the timeout.
    assert "silent for 2 s" in errors or per_frame == 2


@pytest.mark.skipif(not shutil.which("haproxy"), reason="HAProxy is not installed")
def test_behind_haproxy(node, expected, tmp_path):
    nodes = [node() for _ in range(3)]
    addresses = {f"RETICLE_NODE_{i + 1}": server.address for i, server in enumerate(nodes)}
    environment = {**os.environ, **addresses, "RETICLE_FRONT": f"unix@{tmp_path}/front"}
    with subprocess.Popen(["haproxy", "-f", ROOT / "deploy/haproxy.cfg"], env=environment) as proxy:
        try:
            troubles = [lambda: restart(busy(nodes)), lambda: busy(nodes).kill()]
            troubles.append(lambda: busy(nodes).freeze())
            assert run_through("--target unix:front --timeout 2", *troubles)[0] == expected
        finally:
            proxy.kill()


class FaultyNode(services.ReticleServiceServicer):
    """It holds every set, and every sum is 1. At each frame `fault` may end the stream."""

    def __init__(self, fault):
        self.fault = fault
        self.instance = 1
        self.taken = []

    def ProcessScene(self, requests, context):
        for request in requests:
            if request.HasField("open"):
                node = NODE | {"instance": self.instance}
                yield pb.ProcessSceneResponse(opened={"numerics_version": 1, "node": node})
            elif request.HasField("attach"):
                yield pb.ProcessSceneResponse(attachment={"state": "STATE_READY"})
            elif request.frame.HasField("samples"):
                self.taken.append(request.frame.id)
                self.fault(self, context)
                yield pb.ProcessSceneResponse(answer={"id": request.frame.id, "radiances": [1]})


ONES = np.ones((2, 4, 4), np.float32)


def run_two_frames(address, flags):
    return run(address, ONES, ONES, f"--per-frame 1 {flags}")


def test_frame_that_three_processes_died_under_is_not_tried_again():
    def restart(node, context):
        node.instance += 1
        context.abort(grpc.StatusCode.UNAVAILABLE, "gone")

    with serve(faulty := FaultyNode(restart)) as address:
        assert "3 nodes took this frame" in run_two_frames(address, "--retry-for 60")[0]
    assert faulty.taken == [1, 1, 1]


def test_breaks_on_a_live_node_lose_no_frame():
    def hang_up(node, context):
        if len(node.taken) <= 4:
            context.abort(grpc.StatusCode.UNAVAILABLE, "reset")

    with serve(faulty := FaultyNode(hang_up)) as address:
        assert run_two_frames(address, "--retry-for 60")[0] == [1, 1]
    assert faulty.taken == [1, 1, 1, 1, 1, 2]


@pytest.mark.parametrize("renewal", ["old", "new"])
def test_revoked_token_is_final_unless_its_file_was_renewed(renewal):
    def revoke(node, context):
        Path("token").write_text(renewal)
        if ("authorization", "Bearer old") in context.invocation_metadata():
            context.abort(grpc.StatusCode.UNAUTHENTICATED, "revoked")

    Path("token").write_text("old")
    with serve(FaultyNode(revoke)) as address:
        outcome, retried = run_two_frames(address, "--retry-for 0 --token-file token")
    assert outcome == [1, 1] if renewal == "new" else "revoked" in outcome
    assert retried == (renewal == "new")


def test_set_waits_for_the_only_large_node_to_restart(node):
    small, large = node("--device-memory", "64KiB"), node(address="unix:large")
    masks, target = np.arange(8000, dtype=np.float32).repeat(16), target_of([small, large])
    masks = masks.reshape(-1, 4, 4)
    large.kill()
    message = run(target, masks, ONES[:1], "--retry-for 0.1")[0]
    assert "--device-memory" in message
    assert "the last failure: unix:large" in message
    (restarter := threading.Timer(0.5, large.start)).start()
    try:
        assert run(target, masks, ONES[:1], "--retry-for 60")[0] == masks.sum((1, 2)).tolist()
    finally:
        restarter.join()


def test_long_thought_keeps_its_session_and_pings_earn_no_rebuke(node):
    server = node("--keepalive", "2")
    work = "--size 8 --frames 1 --think 11 --keepalive 1"
    assert load(f"--target {server.address} {work}")["moves"] == 0
    assert "too_many_pings" not in server.log()


def test_keepalive_frees_the_session_of_a_silent_client(node, expected):
    server = node("--keepalive", "1")
    with relay(server.address, stops_after=1 << 20) as address:
        client = start(f"{RUN} --target {address} --timeout 100")
        try:
            wait_until(lambda: "session 1 ended" in server.log())
        finally:
            client.kill()
            client.communicate()
        server.await_empty()


def test_layers_keep_their_bits_when_a_node_is_killed(node):
    nodes = [node() for _ in range(2)]
    work = "--update layers --size 24 --scan conical --subpixel --pipeline 4 --duration 4"
    process = start(f"load --json --warm-up 0 --verify 1000000 {work} --target {target_of(nodes)}")
    (first,) = wait_until(lambda: [n for n in nodes if n.metrics().get(FRAMES, 0) > 20])
    assert first.metric("reticle_layers_total") >= 17 * 20
    first.kill()
    figures = json.loads(finish(process)[0])
    assert (figures["errors"], figures["mismatches"]) == (0, 0)
    assert figures["moves"] >= 1
    assert figures["verified"] >= figures["frames"] > 0
