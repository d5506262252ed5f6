"""One client of a node on loopback, from Python and C++. It needs the wheel.

The part `stacks` also needs grpcio, and `tls` needs openssl. A frame's time is the median of a
closed loop's whole calls.
"""

import itertools
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any

import numpy as np

import reticle
from harness import (
    Job,
    at_least,
    at_most,
    command_line,
    compare,
    fastest,
    median_ms,
    medians,
    race,
    seconds,
)
from inputs import RETICLES, SAMPLES, SCENES, SIDE, Array, counts, floats
from programs import Programs, Server, latency


class Loop:
    """A spin scan of a scene in which a point moves, or every pixel changes."""

    def __init__(self, client: reticle.Client, side: int, update: str, duration: float) -> None:
        self._session = client.open((side, side), np.float32)
        self._wheel = self._session.attach(floats(RETICLES, side))
        self._scenes = floats(SCENES if update == "changing" else 1, side)
        self._frames, self._duration = itertools.count(), duration

    def times(self) -> list[float]:
        """Runs one round, and returns each frame's time in microseconds."""
        times: list[float] = []
        end = time.perf_counter() + self._duration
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


def from_cpp(programs: Programs, node: Server, flags: str) -> Callable[[], float]:
    return lambda: latency([programs.load(node, f"--warm-up 0.1 {flags}")()], "p50")


def small(programs: Programs) -> None:
    with programs.node() as node, programs.sink() as sink:
        python, cpp, empty = medians(
            Loop(reticle.Client(node.address), 128, "point", programs.seconds).p50,
            from_cpp(programs, node, "--size 128 --update point"),
            lambda: latency([programs.drive(sink, 1, 1)()], "p50"),
            rounds=programs.rounds,
        )
    compare("Python: 128², point, p50 µs", python, "sink, empty", empty, at_most(0.9))
    compare("C++: 128², point, p50 µs", cpp, "sink, empty", empty, at_most(0.75))


def core(programs: Programs) -> None:
    """Compares the node with one of the caller's own cores."""
    with programs.node() as node:
        clients = reticle.Client(node.address), reticle.Client(backend="cpu", threads=1)
        for side, update in itertools.product((128, 256, 512), ("point", "changing")):
            loops = (Loop(client, side, update, programs.seconds).p50 for client in clients)
            remote, local = medians(*loops, rounds=programs.rounds)
            target = at_most(0.5) if (side, update) == (512, "changing") else None
            compare(f"Python: {side}², {update}, p50 µs", remote, "one core", local, target)


def threads(programs: Programs) -> None:
    with programs.node() as node, ThreadPoolExecutor(8) as pool:

        def rate(loops: list[Loop]) -> Callable[[], float]:
            return lambda: sum(map(len, pool.map(Loop.times, loops))) / programs.seconds

        for side in 128, 512:
            clients = (reticle.Client(node.address) for _ in range(8))
            loops = [Loop(client, side, "point", programs.seconds) for client in clients]
            eight, one = medians(rate(loops), rate(loops[:1]), rounds=programs.rounds)
            compare(f"8 Python threads: {side}², point, frames/s", eight, "one", one, at_least(2.5))


def tls(programs: Programs) -> None:
    with tempfile.TemporaryDirectory() as folder:
        pem, key = f"{folder}/node.pem", f"{folder}/node.key"
        request = "req -x509 -newkey rsa:2048 -nodes -subj / -addext subjectAltName=IP:127.0.0.1"
        command = ["openssl", *request.split(), "-out", pem, "-keyout", key]
        subprocess.run(command, check=True, capture_output=True)
        with programs.node(f"--tls-cert {pem} --tls-key {key}") as node, programs.node() as plain:
            for side, update in (128, "point"), (512, "changing"):
                flags = f"--size {side} --update {update}"
                times = medians(
                    Loop(reticle.Client(node.address, ca=pem), side, update, programs.seconds).p50,
                    Loop(reticle.Client(plain.address), side, update, programs.seconds).p50,
                    from_cpp(programs, node, f"{flags} --ca {pem}"),
                    from_cpp(programs, plain, flags),
                    rounds=programs.rounds,
                )
                compare(f"Python, TLS: {side}², {update}, p50 µs", times[0], "without", times[1])
                compare(f"C++, TLS: {side}², {update}, p50 µs", times[2], "without", times[3])


def stacks(programs: Programs) -> None:
    """Sends a stack whole, beside the sink, a call for each frame, and one core in place."""
    import grpc

    frames, masks = counts(4000), floats(8)
    with (
        programs.node() as node,
        programs.sink() as sink,
        grpc.insecure_channel(sink.address, [("grpc.enable_http_proxy", 0)]) as channel,
        reticle.Client(node.address) as client,
        client.open((SIDE, SIDE), np.uint16) as session,
        reticle.Client(backend="cpu", threads=1) as one_core,
    ):
        samples = session.attach(masks).spin()
        method: Any = channel.stream_stream("/reticle.v1.ReticleService/ProcessScene")

        def to_sink(step: int) -> Job:
            firsts = range(0, len(frames), step)
            return lambda: list(method(frames[first : first + step].tobytes() for first in firsts))

        def one_by_one() -> Array:
            return np.array([session.process(frame, samples) for frame in frames])

        def pipelined() -> Array:
            for frame in frames:
                session.submit(frame, samples)
            return np.array([session.collect() for _ in frames])

        sinks = [to_sink(step) for step in (16, 32, 64, 128)]
        stack = partial(session.process_stack, frames, samples)
        apply = partial(reticle.apply, frames, target=node.address)
        ours, connecting, peer = median_ms(stack, lambda: apply(masks), sinks[fastest(sinks)])
        name = f"a {session.status.node.backend} node: 4,000 frames"
        compare(f"{name}, 8 masks, ms", ours, "sink", peer, at_most(1.43))
        for way, target in (one_by_one, at_most(1 / 10)), (pipelined, None):
            np.testing.assert_array_equal(way(), apply(masks))
            theirs = 1e3 * seconds(way)
            compare(f"{name}, 8 masks, apply, ms", connecting, way.__name__, theirs, target)
        for more in masks, floats(64), floats(256):
            local = partial(one_core.apply, frames, more)
            race(f"{name}, {len(more)} masks, apply", partial(apply, more), "one core", local)


if __name__ == "__main__":
    parts = [small, core, threads, tls, stacks]
    options = command_line(__doc__, parts, "programs", seconds=1.0, rounds=5)
    for part in options.parts:
        part(Programs(options.programs, options.seconds, options.rounds))
