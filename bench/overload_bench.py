"""A node on loopback under more load than it can serve. It needs the wheel.

Each measurement lasts --seconds. To give the node two cores, run this under `taskset -c 0,1`.
"""

import operator
import subprocess
import sys
import time
from functools import partial

from harness import at_least, at_most, command_line, compare, in_turn, report
from programs import MIB, Figures, Programs, Server, finish, latency, rate, start_script

# The tiny client stands for an interactive user, whom the heavy ones must not starve.
TINY = "--verify 1 --size 64 --reticles 8 --think 0.002 --warm-up 0.1"
# A node counts as saturated at this share of its peak.
SATURATED = 0.9


def start(programs: Programs, node: Server, flags: str) -> subprocess.Popen[bytes]:
    return programs.start_load(node.address, f"--verify 1 {flags}")


def run(programs: Programs, node: Server, flags: str) -> Figures:
    return finish(start(programs, node, flags))


def report_tiny(alone: Figures, beside: Figures) -> None:
    p50, p50_alone, p99, p99_alone = (
        latency([each], quantile) / 1e3 for quantile in ("p50", "p99") for each in (beside, alone)
    )
    compare("  a tiny client's p50, ms", p50, "alone", p50_alone)
    report(f"  its p99, ms; {p99_alone:.2f} alone", p99, at_most(max(50, 20 * p99_alone)))


def report_moves(*runs: Figures) -> None:
    report("  sessions that moved", sum(each["moves"] for each in runs), at_most(0))


def report_memory(node: Server, empty_mib: float, on_host: bool) -> None:
    host = node.metric('reticle_memory_budget_bytes{memory="host"}') / MIB
    device = node.metric('reticle_memory_budget_bytes{memory="device"}') / MIB
    # A GPU's driver and pinned buffers are there before any client, and in no budget.
    most = 1.25 * (host + device * on_host) + 100 + (0 if on_host else empty_mib)
    report("  most MiB resident", node.resident_mib(peak=True), at_most(most))
    node.await_metric("reticle_sessions", lambda sessions: sessions == 0)
    time.sleep(2)
    cached = node.metric("reticle_cached_bytes") / MIB * on_host
    name = f"  MiB resident after they leave; {empty_mib:.0f} when new"
    report(name, node.resident_mib(), at_most(empty_mib + cached + 100))


def find_peak(programs: Programs, node: Server, work: str) -> tuple[int, int, float]:
    """Returns how many clients get the most done, how few saturate the node, and the best rate."""
    brief = f"{work} --duration {programs.seconds / 2} --warm-up 0.3 --clients 1,2,4,8,16,32"
    rates = {case["clients"]: rate([case]) for case in run(programs, node, brief)["cases"]}
    best = max(rates, key=lambda clients: rates[clients])
    enough = min(clients for clients in rates if rates[clients] >= SATURATED * rates[best])
    return best, enough, rates[best]


def tiny_beside(programs: Programs, node: Server, work: str, clients: int) -> Figures:
    node.await_metric("reticle_sessions", lambda sessions: sessions == 0)
    with start(programs, node, f"{work} --clients {clients} --duration 300") as load:
        try:
            node.await_metric("reticle_sessions", lambda sessions: sessions >= clients)
            time.sleep(1)
            return programs.load(node, TINY)()
        finally:
            load.kill()


def goodput(programs: Programs) -> None:
    conical = f"--size 256 --scan conical --samples {400 if programs.backend == 'cpu' else 4000}"
    for work in "--size 512", conical, "--size 512 --samples 400 --pipeline 8":
        with programs.node() as node:
            alone = programs.load(node, TINY)()
            best, enough, roughly = find_peak(programs, node, work)
            crowd = 10 * enough
            # Frames begun in the warm-up count whole, so each client must have time for ten.
            seconds = max(programs.seconds, 10 * crowd / roughly)
            timed = f"{work} --duration {seconds:.1f} --warm-up 1 --clients"
            loads = (partial(run, programs, node, f"{timed} {count}") for count in (best, crowd))
            peak, over = in_turn(*loads, rounds=programs.rounds)
            print(f"{work}: {enough} clients saturate the node")
            name = f"  {crowd} clients, frames/s"
            compare(name, rate(over), f"{best} clients", rate(peak), at_least(0.9))
            report_moves(*peak, *over)
            report_tiny(alone, tiny_beside(programs, node, work, crowd))


def crush(programs: Programs, node_flags: str, clients: int, work: str) -> None:
    print(f"reticled {node_flags}; reticle load --clients {clients} {work}")
    with programs.node(node_flags) as node:
        tiny = programs.load(node, TINY)
        alone, empty_mib, began = tiny(), node.resident_mib(), time.monotonic()
        load = start(programs, node, f"--clients {clients} {work}")
        node.await_metric("reticle_queued_frames", lambda frames: frames >= clients / 2)
        beside, heavy = tiny(), finish(load)
        name = f"  the slowest of {heavy['frames']} frames in {time.monotonic() - began:.0f} s, ms"
        report(name, latency([heavy], "max") / 1e3)
        report_moves(heavy, beside)
        report_tiny(alone, beside)
        report_memory(node, empty_mib, programs.backend == "cpu")


def pipelines(programs: Programs) -> None:
    work = "--size 512 --reticles 8 --update changing --pipeline 64 --samples 400"
    crush(programs, "--host-memory 1GiB --device-memory 128MiB", 40, work)


def thousand(programs: Programs) -> None:
    work = "--size 256 --samples 5000 --update static --frames 1"
    crush(programs, "--host-memory 1GiB --device-memory 512MiB", 1000, work)


def stacks(programs: Programs) -> None:
    print("100 clients that send stacks, to a node with 128 MiB of host memory")
    with programs.node("--host-memory 128MiB --device-memory 64MiB") as node:
        tiny = programs.load(node, TINY)
        alone, empty_mib = tiny(), node.resident_mib()
        with start_script("heavy_client.py", node.address, "stacks"):
            node.await_metric("reticle_sessions", lambda sessions: sessions == 100)
            time.sleep(programs.seconds)
            report_tiny(alone, tiny())
        report_memory(node, empty_mib, programs.backend == "cpu")


def offsets(programs: Programs) -> None:
    print("40 clients with 65,536 samples between pixels, on a node with 64 MiB of host memory")
    with programs.node("--host-memory 64MiB --device-memory 64MiB") as node:
        tiny = programs.load(node, TINY)
        alone, empty_mib = tiny(), node.resident_mib()
        with start_script("heavy_client.py", node.address, "offsets"):
            node.await_metric("reticle_set_references", lambda sets: sets == 40)
            time.sleep(programs.seconds)
            report_tiny(alone, tiny())
        report_memory(node, empty_mib, programs.backend == "cpu")


def sets(programs: Programs) -> None:
    print("209,000 sets of 3 x 3 are attached and released, on a node with 16 MiB of each memory")
    with programs.node("--host-memory 16MiB --device-memory 16MiB") as node:
        empty_mib = node.resident_mib()
        with start_script("heavy_client.py", node.address, "sets"):
            # In steps, since each wait has a time limit.
            for count in range(19_000, 209_001, 19_000):
                node.await_metric("reticle_cache_misses_total", partial(operator.le, count))
        report_memory(node, empty_mib, programs.backend == "cpu")


def angles(programs: Programs) -> None:
    for side in 64, 512, 4096:
        print(f"Four sessions that sample a 4096² template at angles, as {side}² reticles")
        with programs.node() as node:
            tiny = programs.load(node, TINY)
            alone = tiny()
            with start_script("heavy_client.py", node.address, "angles", side):
                node.await_metric("reticle_set_references", lambda sets: sets == 4)
                time.sleep(0.5)
                report_tiny(alone, tiny())


if __name__ == "__main__":
    parts = [goodput, pipelines, thousand, stacks, offsets, sets, angles]
    options = command_line(__doc__, parts, "programs", seconds=2.0, rounds=3, backend="cpu")
    if options.backend not in ("cpu", "cuda"):
        sys.exit("--backend must be cpu or cuda")
    for part in options.parts:
        part(Programs(options.programs, options.seconds, options.rounds, options.backend))
