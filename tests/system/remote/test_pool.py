"""The commands on a pool, and what a stack does about a node that is far away."""

import re

import numpy as np

from programs import finish, load, reticle, start
from relay import relay
from support import target_of

RUN = "run --scene scenes.npy --reticles masks.npy --output "


def test_closing_line_says_where_a_stack_ran(node, rng):
    # The stack must outlast the nodes' uploads, even on a busy host.
    np.save("scenes.npy", rng.integers(0, 256, (10_000, 64, 64), np.uint8))
    np.save("masks.npy", rng.random((500, 64, 64), np.float32))
    nodes = [node("--threads", 1) for _ in range(2)]
    reticle(RUN + "plain.npy")
    errors = finish(start(f"{RUN} dealt.npy --target {target_of(nodes)},local: --threads 1"))[1]
    assert np.load("dealt.npy").tobytes() == np.load("plain.npy").tobytes()
    places = dict(re.findall(r"[io]n (this process|\S+) \((\d+) frames\)", errors))
    assert len(places) > 1
    assert set(places) <= {"this process", *(one.address for one in nodes)}
    assert sum(map(int, places.values())) == 10_000


def test_load_says_where_its_frames_ran(node):
    nodes = [node() for _ in range(2)]
    frames_on = load(f"--target {target_of(nodes)} --clients 8 --size 8 --frames 5")["frames_on"]
    assert set(frames_on) == {one.address for one in nodes}
    assert sum(frames_on.values()) == 8 * 6  # Each client's first frame is not measured.
    assert nodes[0].metric("reticle_speed") > 0
    assert nodes[0].metric("reticle_busy_sessions") == 0


def test_stack_to_a_distant_node_uses_the_windows_of_free_places(node, rng):
    np.save("scenes.npy", rng.integers(0, 256, (2000, 128, 128), np.uint8))
    np.save("masks.npy", rng.random((2, 128, 128), np.float32))
    expected = reticle(RUN + "-")
    roomy, full = node("--host-memory", "1GiB"), node("--host-memory", "1GiB", "--max-sessions", 1)
    for server in roomy, full:
        with relay(server.address, delay=0.02) as address:
            assert reticle(f"{RUN} - --target {address}") == expected
    roomy.await_empty()
    assert roomy.metric("reticle_cache_hits_total") > 1
    assert full.metric("reticle_sessions_opened_total") == 1
