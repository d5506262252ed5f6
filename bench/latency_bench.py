"""One client of a node on loopback, from Python and C++. docs/performance.md explains each part.

python bench/latency_bench.py BIN_DIR [PART...]    with the wheel installed; `tls` needs openssl

Each time is the median of a closed loop's whole calls. The contenders take turns.
"""

import argparse
import itertools
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
from service_bench import Bench, Server, latency, row

import reticle

RETICLES, SAMPLES, SCENES = 100, 40, 16
ROUNDS, ROUND_SECONDS = 5, 1

Measure = Callable[[], float]


class Loop:
    """A spin scan of a scene in which a point moves, or every pixel changes."""

    def __init__(self, client: reticle.Client, side: int, update: str) -> None:
        rng = np.random.default_rng(side)
        self._session = client.open((side, side), np.float32)
        self._wheel = self._session.attach(rng.random((RETICLES, side, side), np.float32))
        self._scenes = rng.random((SCENES if update == "changing" else 1, side, side), np.float32)
        self._frames = itertools.count()

    def times(self) -> list[float]:
        """Of each frame in one round, in microseconds."""
        times: list[float] = []
        end = time.perf_counter() + ROUND_SECONDS
        while True:
            frame = next(self._frames)
            scene = self._scenes[frame % len(self._scenes)]
            scene.flat[frame * 1000003 % scene.size] = frame
            if (began := time.perf_counter()) > end:
                return times
            self._session.process(scene, self._wheel.spin(frame * SAMPLES % RETICLES, SAMPLES))
            times.append((time.perf_counter() - began) * 1e6)

    def p50(self) -> float:
        return statistics.median(self.times())


def in_turn(*contenders: Measure) -> list[float]:
    rounds = [[measure() for measure in contenders] for _ in range(ROUNDS)]
    return [statistics.median(column) for column in zip(*rounds, strict=True)]


def from_cpp(bench: Bench, node: Server, flags: str) -> Measure:
    return lambda: latency([bench.load(node, f"--warm-up 0.1 {flags}")()], "p50")


def small(bench: Bench) -> None:
    with bench.reticled() as node, Server(bench.programs / "wire_bench", "sink") as sink:
        python, cpp, empty = in_turn(
            Loop(reticle.Client(node.address), 128, "point").p50,
            from_cpp(bench, node, "--size 128 --update point"),
            lambda: latency([bench.drive(sink, 1, 1)()], "p50"),
        )
    row("Python, 128, a point, p50 us", python, "sink, empty", empty, most=0.9)
    row("C++, 128, a point, p50 us", cpp, "sink, empty", empty, most=0.75)


def core(bench: Bench) -> None:
    """The node beside one of the caller's own cores."""
    with bench.reticled() as node:
        clients = reticle.Client(node.address), reticle.Client(backend="cpu", threads=1)
        for side, update in itertools.product((128, 256, 512), ("point", "changing")):
            remote, local = in_turn(*(Loop(client, side, update).p50 for client in clients))
            most = 0.5 if (side, update) == (512, "changing") else None
            row(f"Python, {side}, {update}, p50 us", remote, "one core", local, most=most)


def threads(bench: Bench) -> None:
    with bench.reticled() as node, ThreadPoolExecutor(8) as pool:
        for side in 128, 512:
            loops = [Loop(reticle.Client(node.address), side, "point") for _ in range(8)]

            def rate(some: list[Loop]) -> Measure:
                return lambda: sum(map(len, pool.map(Loop.times, some))) / ROUND_SECONDS

            eight, one = in_turn(rate(loops), rate(loops[:1]))
            row(f"8 Python threads, {side}, a point, frames/s", eight, "one", one, least=2.5)


def tls(bench: Bench) -> None:
    with tempfile.TemporaryDirectory() as folder:
        pem, key = f"{folder}/node.pem", f"{folder}/node.key"
        request = "req -x509 -newkey rsa:2048 -nodes -subj / -addext subjectAltName=IP:127.0.0.1"
        command = ["openssl", *request.split(), "-out", pem, "-keyout", key]
        subprocess.run(command, check=True, capture_output=True)
        with bench.reticled("--tls-cert", pem, "--tls-key", key) as node, bench.reticled() as plain:
            for side, update in (128, "point"), (512, "changing"):
                flags = f"--size {side} --update {update}"
                times = in_turn(
                    Loop(reticle.Client(node.address, ca=pem), side, update).p50,
                    Loop(reticle.Client(plain.address), side, update).p50,
                    from_cpp(bench, node, f"{flags} --ca {pem}"),
                    from_cpp(bench, plain, flags),
                )
                row(f"Python with TLS, {side}, {update}, p50 us", times[0], "without", times[1])
                row(f"C++ with TLS, {side}, {update}, p50 us", times[2], "without", times[3])


def main() -> None:
    parts = {part.__name__: part for part in (small, core, threads, tls)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("programs", type=Path)
    parser.add_argument("parts", nargs="*", help=f"of {', '.join(parts)}; all by default")
    options = parser.parse_args()
    if unknown := set(options.parts) - set(parts):
        parser.error(f"there is no part {unknown.pop()}")
    for name in options.parts or parts:
        parts[name](Bench(options.programs, ROUND_SECONDS, 1))


if __name__ == "__main__":
    main()
