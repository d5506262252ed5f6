"""A node under more load than it can serve, on loopback. docs/performance.md explains each part.

python3 bench/overload_bench.py BIN_DIR [PART...] [--backend cpu] [--seconds N]    with the wheel

To give it two cores, run it under `taskset -c 0,1`. It exits with 1 if a target is missed.
"""

import argparse
import re
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path

from service_bench import MIB, Figures, Server, finish, rate

TINY = "--size 64 --reticles 8 --think 0.002"
SWEEP = 1, 2, 4, 8, 16, 32
REPEATS = 3
# The share of its peak at which a node counts as saturated.
SATURATED = 0.9


class Node(Server):
    def memory_mib(self, field: str) -> float:
        status = Path(f"/proc/{self.process.pid}/status").read_text()
        return int(re.findall(field + r":\s+(\d+) kB", status)[0]) / 1024

    def await_metric(self, name: str, holds: Callable[[float], bool]) -> None:
        deadline = time.monotonic() + 120
        while not holds(self.metric(name)):
            if time.monotonic() > deadline:
                sys.exit(f"{name} stayed at {self.metric(name)}")
            time.sleep(0.05)


class Bench:
    def __init__(self, programs: Path, backend: str, seconds: float) -> None:
        self.programs, self.backend, self.seconds = programs, backend, seconds
        self.missed = 0

    def reticled(self, flags: str = "") -> Node:
        words = f"--listen 127.0.0.1:0 --metrics-listen 127.0.0.1:0 --backend {self.backend}"
        return Node(self.programs / "reticled", *f"{words} {flags}".split())

    def start(self, node: Node, flags: str) -> "subprocess.Popen[bytes]":
        words = f"load --json --verify 1 --target {node.address} {flags}".split()
        pipe = subprocess.PIPE
        return subprocess.Popen([self.programs / "reticle", *words], stdout=pipe, stderr=pipe)

    def start_heavy(self, node: Node, *manner: object) -> Server:
        script = Path(__file__).with_name("heavy_client.py")
        return Server(sys.executable, script, node.address, *manner)

    def check(self, name: str, value: float, relation: str, target: float) -> None:
        met = value <= target if relation == "<=" else value >= target
        self.missed += not met
        verdict = "" if met else "  MISSED"
        print(f"  {name:52}{value:10.2f}  {relation} {target:.2f}{verdict}", flush=True)

    def tiny(self, node: Node) -> Figures:
        return finish(self.start(node, f"{TINY} --warm-up 0.1 --duration {self.seconds}"))

    def check_tiny(self, alone: Figures, beside: Figures) -> None:
        for quantile in "p50", "p99":
            times = (f"{run['latency_us'][quantile] / 1000:.2f}" for run in (alone, beside))
            print(f"  a tiny client's {quantile} in ms, alone and now:", *times)
        most = max(50, 20 * alone["latency_us"]["p99"] / 1000)
        self.check("its p99, ms", beside["latency_us"]["p99"] / 1000, "<=", most)

    def check_calm(self, *runs: Figures) -> None:
        counts = (run[name] for run in runs for name in ("errors", "moves", "mismatches"))
        self.check("errors, moves and mismatches", sum(counts), "<=", 0)

    def check_memory(self, node: Node, empty_mib: float) -> None:
        host = node.metric('reticle_memory_budget_bytes{memory="host"}') / MIB
        on_host = self.backend == "cpu"
        device = node.metric('reticle_memory_budget_bytes{memory="device"}') / MIB
        # A GPU's driver and pinned buffers are there before any client, and in no budget.
        most = 1.25 * (host + device * on_host) + 100 + (0 if on_host else empty_mib)
        self.check("resident at most, MiB", node.memory_mib("VmHWM"), "<=", most)
        node.await_metric("reticle_sessions", lambda sessions: sessions == 0)
        time.sleep(2)
        cached = node.metric("reticle_cached_bytes") / MIB * on_host
        name = f"resident after they leave, MiB; {empty_mib:.0f} when new"
        self.check(name, node.memory_mib("VmRSS"), "<=", empty_mib + cached + 100)

    def goodput(self) -> None:
        samples = 400 if self.backend == "cpu" else 4000
        conical = f"--size 256 --scan conical --samples {samples}"
        for work in "--size 512", conical, "--size 512 --samples 400 --pipeline 8":
            with self.reticled() as node:
                alone = self.tiny(node)
                best, enough, roughly = self.find_peak(node, work)
                # Frames begun in the warm-up count whole, so each client must have time for ten.
                seconds = max(self.seconds, 10 * 10 * enough / roughly)
                # Hosts are noisy, so the two are measured in turn.
                timed = f"{work} --duration {seconds:.1f} --warm-up 1 --clients"
                runs = [
                    finish(self.start(node, f"{timed} {clients}"))
                    for clients in [best, 10 * enough] * REPEATS
                ]
                peak, goodput = rate(runs[::2]), rate(runs[1::2])
                print(f"{work}: {enough} clients saturate, and {best} get {peak:.0f} frames/s")
                self.check(f"goodput of {10 * enough} clients over that", goodput / peak, ">=", 0.9)
                self.check_calm(*runs)
                self.check_tiny(alone, self.tiny_beside(node, work, 10 * enough))

    def find_peak(self, node: Node, work: str) -> tuple[int, int, float]:
        """How many clients get the most done, how few get nearly as much, and the best's rate."""
        brief = f"{work} --duration {self.seconds / 2} --warm-up 0.3"
        sweep = finish(self.start(node, f"{brief} --clients {','.join(map(str, SWEEP))}"))
        rates = {case["clients"]: case["frames_per_second"] for case in sweep["cases"]}
        best = max(rates, key=lambda clients: rates[clients])
        enough = min(clients for clients in rates if rates[clients] >= SATURATED * rates[best])
        return best, enough, rates[best]

    def tiny_beside(self, node: Node, work: str, clients: int) -> Figures:
        node.await_metric("reticle_sessions", lambda sessions: sessions == 0)
        load = self.start(node, f"{work} --clients {clients} --duration 300")
        try:
            node.await_metric("reticle_sessions", lambda sessions: sessions >= clients)
            time.sleep(1)
            return self.tiny(node)
        finally:
            load.kill()
            load.communicate()

    def crush(self, node_flags: str, clients: int, work: str) -> None:
        print(f"reticled {node_flags}; reticle load --clients {clients} {work}")
        with self.reticled(node_flags) as node:
            alone = self.tiny(node)
            empty_mib = node.memory_mib("VmRSS")
            began = time.monotonic()
            load = self.start(node, f"--clients {clients} {work}")
            node.await_metric("reticle_queued_frames", lambda frames: frames >= clients / 2)
            beside = self.tiny(node)
            run = finish(load)
            took = time.monotonic() - began
            slowest = run["latency_us"]["max"] / 1e6
            print(f"  {run['frames']} frames in {took:.0f} s; the slowest took {slowest:.1f} s")
            self.check_calm(run, beside)
            self.check_tiny(alone, beside)
            self.check_memory(node, empty_mib)

    def pipelines(self) -> None:
        work = "--size 512 --reticles 8 --update changing --pipeline 64 --samples 400"
        self.crush("--host-memory 1GiB --device-memory 128MiB", 40, work)

    def thousand(self) -> None:
        work = "--size 256 --samples 5000 --update static --frames 1"
        self.crush("--host-memory 1GiB --device-memory 512MiB", 1000, work)

    def stacks(self) -> None:
        print("100 clients that send stacks, to a node with 128 MiB of host memory")
        with self.reticled("--host-memory 128MiB --device-memory 64MiB") as node:
            alone = self.tiny(node)
            empty_mib = node.memory_mib("VmRSS")
            with self.start_heavy(node, "stacks"):
                node.await_metric("reticle_sessions", lambda sessions: sessions == 100)
                time.sleep(self.seconds)
                self.check_tiny(alone, self.tiny(node))
            self.check_memory(node, empty_mib)

    def angles(self) -> None:
        for side in 64, 512, 4096:
            print(f"Four sessions that sample a 4096² template at angles, as {side}² reticles")
            with self.reticled() as node:
                alone = self.tiny(node)
                with self.start_heavy(node, "angles", side):
                    node.await_metric("reticle_set_references", lambda sets: sets == 4)
                    time.sleep(0.5)
                    self.check_tiny(alone, self.tiny(node))


def main() -> None:
    parts = ["goodput", "pipelines", "thousand", "stacks", "angles"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("programs", type=Path)
    parser.add_argument("parts", nargs="*", help=f"of {', '.join(parts)}; all by default")
    parser.add_argument("--backend", choices=["cpu", "cuda"], default="cpu")
    parser.add_argument("--seconds", type=float, default=2, help="of each measurement")
    options = parser.parse_args()
    if unknown := set(options.parts) - set(parts):
        parser.error(f"there is no part {unknown.pop()}")
    bench = Bench(options.programs, options.backend, options.seconds)
    for part in options.parts or parts:
        getattr(bench, part)()
    sys.exit(1 if bench.missed else 0)


if __name__ == "__main__":
    main()
