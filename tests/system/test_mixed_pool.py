"""Layers, offsets between pixels and missing pixels through old nodes, and through dying ones."""

import contextlib
import json
from pathlib import Path

import grpc
import numpy as np
import pytest

from programs import FRAMES, fails, finish, reticle, start
from stock import connect, services, serving
from support import SERVER_IS_RELEASED, target_of, wait_until

RUN = "run --scene scenes.npy --reticles masks.npy --output - "
needs_a_new_node = pytest.mark.skipif(SERVER_IS_RELEASED, reason="no node here draws layers")


@contextlib.contextmanager
def as_released(server):
    """A way to the node by which it lists no feature, and ignores what the first release did."""

    def aged(requests):
        with contextlib.suppress(grpc.RpcError):
            for request in requests:
                if request.HasField("open"):
                    for field in "missing", "required_features", "heartbeat_millis":
                        request.open.ClearField(field)
                if request.HasField("frame"):
                    request.frame.ClearField("layers")
                    request.frame.ClearField("compose")
                if request.frame.HasField("samples"):
                    request.frame.samples.ClearField("subpixel_dx")
                    request.frame.samples.ClearField("subpixel_dy")
                yield request

    class Service(services.ReticleServiceServicer):
        def ProcessScene(self, requests, _context):
            with contextlib.suppress(grpc.RpcError):
                for reply in services.ReticleServiceStub(channel).ProcessScene(aged(requests)):
                    if reply.HasField("opened"):
                        reply.opened.node.ClearField("features")
                        reply.opened.node.limits.layers_per_frame = 0
                        reply.opened.node.limits.layer_scale = 0
                    yield reply

    with connect(server.address) as channel, serving(Service()) as address:
        yield server.address if SERVER_IS_RELEASED else address


@pytest.fixture(autouse=True)
def files(rng):
    scenes = rng.random((6, 20, 20), np.float32)
    scenes[:, 9, 9] = np.nan
    np.save("scenes.npy", scenes)
    np.save("masks.npy", rng.random((3, 12, 12), np.float32))
    Path("stored.csv").write_text("reticle,dx,dy\n0,0.3,-1.7\n2,1,0.5\n1,0,0\n1,-15.5,2.25\n")
    Path("turned.csv").write_text("angle,dx,dy\n10,0.3,-1.7\n20,1,1\n")
    Path("l.csv").write_text("image,frame,dx,angle\nmasks.npy,,0.5,30\nmasks.npy,4,-3,0\n")


@pytest.mark.parametrize("samples", ["stored.csv", "turned.csv"])
def test_an_old_node_gives_the_same_bits_between_pixels_and_with_nans_skipped(node, rng, samples):
    np.save("template.npy", rng.random((12, 12)))
    words = f"run --scene scenes.npy --template template.npy --count 3 --samples {samples}"
    words += " --missing skip --edge zero --output -"
    expected = reticle(words)
    assert "nan" not in expected
    with as_released(node()) as old:
        assert reticle(f"{words} --target {old}") == expected


def test_an_old_node_with_no_room_for_the_neighbours_is_passed_over(node):
    with as_released(node("--max-samples-per-frame", "8")) as old:
        words = f"{RUN} --samples stored.csv --edge zero --target {old} --retry-for 0"
        fails(words, 75, 'lacks the feature "subpixel-offsets"')


@needs_a_new_node
def test_layers_pass_over_the_old_nodes_of_a_pool(node):
    words = RUN + "--layers l.csv --missing skip"
    expected = reticle(words)
    behind = node()
    with as_released(behind) as first, as_released(behind) as second:
        pool = f"{first},{second},{node().address}"
        for _ in range(8):  # Each run starts on a node of its own choosing.
            assert reticle(f"{words} --target {pool}") == expected
        fails(f"{words} --target {first} --retry-for 0", 75, 'lacks the feature "layers"')
    assert behind.metric("reticle_samples_total") == 0


@needs_a_new_node
def test_layers_keep_their_bits_when_a_node_is_killed(node):
    nodes = [node() for _ in range(2)]
    work = "--update layers --size 24 --scan conical --subpixel --pipeline 4 --frames 4000"
    load = start(f"load --json --warm-up 0 --verify 4000 {work} --target {target_of(nodes)}")

    def serving_it():
        return [n for n in nodes if n.metrics().get(FRAMES, 0) > 20]

    wait_until(serving_it)
    (first,) = serving_it()
    assert first.metric("reticle_layers_total") >= 17 * 20
    first.kill()
    figures = json.loads(finish(load)[0])
    assert (figures["errors"], figures["mismatches"], figures["verified"]) == (0, 0, 4000)
    assert figures["moves"] == 1
