"""A node with many clients on loopback, beside a gRPC server that computes nothing.

Each measurement lasts --seconds, and the median of --rounds counts.
"""

import importlib.util
import math
import time
from contextlib import ExitStack
from functools import partial

from harness import at_least, at_most, command_line, compare, in_turn, report, under
from programs import MIB, Programs, finish, latency, rate, start_script


def changing(programs: Programs) -> None:
    """Every pixel changes. PyTorch behind grpcio is a second peer where it is installed."""
    with programs.node() as node, programs.sink() as sink, ExitStack() as stack:
        contenders = [programs.load(node, f"--clients {count}") for count in (32, 512)]
        contenders.append(programs.drive(sink, 32, MIB))
        if importlib.util.find_spec("torch"):
            server = stack.enter_context(start_script("torch_service.py"))
            contenders.append(programs.drive(server, 32, MIB))
        ours, crowd, peer, *torch = in_turn(*contenders, rounds=programs.rounds)
        alone, peer_alone = in_turn(
            programs.load(node), programs.drive(sink, 1, MIB), rounds=programs.rounds
        )
    compare("32 clients, changing, frames/s", rate(ours), "sink", rate(peer), at_least(0.82))
    for runs in torch:
        compare("32 clients, changing, frames/s", rate(ours), "PyTorch", rate(runs), at_least(6))
    compare("512 clients, changing, frames/s", rate(crowd), "32 clients", rate(ours), at_least(0.9))
    slowest = min(run["slowest_client_frames_per_second"] for run in crowd)
    compare("  the slowest of them", slowest, "the mean", rate(crowd) / 512, at_least(0.5))
    compare("1 client, changing, p50 µs", latency(alone, "p50"), "sink", latency(peer_alone, "p50"))


def point(programs: Programs) -> None:
    with programs.node() as node, programs.sink() as sink:
        told, compared, peer = in_turn(
            programs.load(node, "--clients 32 --update point --rectangles"),
            programs.load(node, "--clients 32 --update point"),
            programs.drive(sink, 32, 256),
            rounds=programs.rounds,
        )
    name = "32 clients, point"
    compare(f"{name}, rectangles, frames/s", rate(told), "sink, 256 B", rate(peer), at_least(0.75))
    compare(f"{name}, compared, frames/s", rate(compared), "sink, 256 B", rate(peer))
    report("  bytes a frame", told[0]["sent_bytes_per_frame"])


def layers(programs: Programs) -> None:
    with programs.node() as node, programs.sink() as sink:
        spin, peer, conical, whole = in_turn(
            programs.load(node, "--clients 32 --update layers"),
            programs.drive(sink, 32, 256),
            programs.load(node, "--clients 32 --update layers --scan conical"),
            programs.load(node, "--clients 32 --update changing --scan conical"),
            rounds=programs.rounds,
        )
    name = "32 clients, layers"
    compare(f"{name}, spin, frames/s", rate(spin), "sink, 256 B", rate(peer), at_least(0.65))
    report("  bytes a frame", spin[0]["sent_bytes_per_frame"], under(1024))
    compare(f"{name}, conical, frames/s", rate(conical), "changing", rate(whole), at_least(8))
    report("  bytes a frame", conical[0]["sent_bytes_per_frame"], under(1024))


def triton(programs: Programs) -> None:
    """Needs the wheel, PyTorch, grpcio, tritonclient and the files of nvidia-pytriton."""
    if not importlib.util.find_spec("pytriton"):
        print("Triton is left out, since nvidia-pytriton is not installed.")
        return
    import triton_peer

    triton_peer.run(programs)


def capacity(programs: Programs) -> None:
    """Finds how many clients each hold 250 frames/s, with a p99 under 4 ms."""
    with programs.node() as node:
        for update, least in ("layers", 150), ("point --rectangles", 400):
            found = programs.load(node, f"--capacity --clients 512 --update {update}")()
            name = f"real-time clients, of at most 512, {update}"
            report(name, found["capacity"], at_least(least))


def memory(programs: Programs) -> None:
    with programs.node() as node:
        before = node.resident_mib()
        load = programs.start_load(node.address, "--clients 512 --think 3 --warm-up 0 --duration 4")
        while node.metric('reticle_frames_total{code="OK"}') < 1024 and load.poll() is None:
            time.sleep(0.05)
        each, device = (node.resident_mib() - before) / 512, node.device_mib()
        finish(load)
    compare("512 idle sessions, host MiB each", each, "a scene", 1, under(4))
    compare("512 idle sessions, device MiB", device, "a set and 512 scenes", 612)


def idle(programs: Programs) -> None:
    with programs.node() as node:
        rested = finish(programs.start_load(node.address, "--frames 1 --warm-up 0 --think 10"))
        busy = latency([programs.load(node)()], "p50")
    compare(
        "first frame after 10 idle seconds, µs", latency([rested], "max"), "p50 when busy", busy
    )


def neighbours(programs: Programs) -> None:
    """Measures an ordinary client's p99 beside each kind of bad neighbour."""
    with programs.node() as node:

        def p99() -> float:
            return latency(in_turn(programs.load(node), rounds=programs.rounds)[0], "p99")

        def p99_beside(flags: str) -> float:
            before = node.metric("reticle_samples_total")
            with programs.start_load(node.address, f"--duration 600 {flags}") as other:
                try:
                    node.await_metric("reticle_samples_total", lambda samples: samples > before)
                    return p99()
                finally:
                    other.kill()

        show = partial(compare, peer_name="an ordinary one", peer=p99_beside(""), target=at_most(3))
        show("p99 µs beside frames of 65,536 samples", p99_beside("--samples 65536 --verify 1"))
        show("p99 µs beside a pipeline of 64", p99_beside("--pipeline 64"))
        for manner in "never-reads", "stalls-in-upload":
            with start_script("rude_client.py", manner, node.address):
                show(f"p99 µs beside a client that {manner}", p99())


def kills(programs: Programs) -> None:
    """Two nodes serve 64 clients for 40 x --seconds. Every 10 s one is killed and restarted."""
    duration = 40 * programs.seconds
    with ExitStack() as stack:
        nodes = [stack.enter_context(programs.node()) for _ in range(2)]
        target = ",".join(node.address for node in nodes)
        load = programs.start_load(target, f"--clients 64 --verify 8192 --duration {duration}")
        began = time.monotonic()
        for turn in range(1, math.ceil(duration / 10)):
            time.sleep(max(0, began + 10 * turn - time.monotonic()))
            resident = [round(node.resident_mib()) for node in nodes]
            device = [round(node.device_mib()) for node in nodes]
            print(f"before kill {turn}: host MiB {resident}, device MiB {device}", flush=True)
            victim = nodes.pop(0)
            victim.process.kill()
            victim.process.wait()
            nodes.append(stack.enter_context(programs.node(listen=victim.address)))
        figures = finish(load)
    for name in "frames", "moves", "errors", "verified", "mismatches":
        report(name, figures[name])
    report("the longest wait for a frame, ms", latency([figures], "max") / 1e3)


if __name__ == "__main__":
    parts = [changing, point, layers, triton, capacity, memory, idle, neighbours, kills]
    options = command_line(__doc__, parts, "programs", seconds=3.0, rounds=3)
    for part in options.parts:
        part(Programs(options.programs, options.seconds, options.rounds))
