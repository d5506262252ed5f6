"""Python with no target, beside NumPy and PyTorch. docs/performance.md explains each part.

python bench/in_place_bench.py [PART...]    with the wheel installed

Each time runs from the user's call until the radiances are on the host. The contenders take turns,
on the same data, and each must first agree with Reticle.
"""

import argparse
import os
import statistics
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from typing import Any

# One core for NumPy too. It reads this as it loads.
os.environ["OPENBLAS_NUM_THREADS"] = "1"

import numpy as np
from numpy.typing import NDArray

import reticle

RETICLES, SAMPLES, SCENES = 100, 40, 16
ROUNDS, ROUND_SECONDS = 9, 0.25

Frame = Callable[[int], NDArray[Any]]
"""Computes the frame of that number."""


class Job:
    """A spin scan over scenes in which every pixel changes."""

    def __init__(self, side: int) -> None:
        rng = np.random.default_rng(side)
        self.masks = rng.random((RETICLES, side, side), np.float32)
        self.scenes = list(rng.random((SCENES, side, side), np.float32))

    @staticmethod
    def first(frame: int) -> int:
        """It never wraps, so that a peer needs one product and no copy of its masks."""
        return frame * 20 % (RETICLES - SAMPLES + 20)

    def with_reticle(self, client: reticle.Client) -> Frame:
        session = client.open(self.scenes[0].shape, np.float32)
        wheel = session.attach(self.masks)
        return lambda frame: session.process(
            self.scenes[frame % SCENES], wheel.spin(self.first(frame), SAMPLES)
        )

    def with_numpy(self) -> Frame:
        masks = self.masks.reshape(RETICLES, -1)
        scenes = [scene.reshape(-1) for scene in self.scenes]

        def compute(frame: int) -> NDArray[Any]:
            first = self.first(frame)
            radiances: NDArray[Any] = masks[first : first + SAMPLES] @ scenes[frame % SCENES]
            return radiances

        return compute

    def with_torch(self) -> Frame:
        import torch

        masks = torch.from_numpy(self.masks.reshape(RETICLES, -1)).cuda()
        scenes = [scene.reshape(-1) for scene in self.scenes]

        def compute(frame: int) -> NDArray[Any]:
            first, scene = self.first(frame), torch.from_numpy(scenes[frame % SCENES]).cuda()
            radiances: NDArray[Any] = (masks[first : first + SAMPLES] @ scene).cpu().numpy()
            return radiances

        return compute


def microseconds_per_frame(compute: Frame) -> float:
    frames, began = 0, time.perf_counter()
    while (taken := time.perf_counter() - began) < ROUND_SECONDS:
        for frame in range(frames, frames + SCENES):
            compute(frame)
        frames += SCENES
    return taken / frames * 1e6


def race(name: str, ours: Frame, peer_name: str, peer: Frame) -> None:
    for frame in range(SCENES):
        np.testing.assert_allclose(peer(frame), ours(frame), rtol=1e-4)
    rounds = [(microseconds_per_frame(ours), microseconds_per_frame(peer)) for _ in range(ROUNDS)]
    our_time, peer_time = (statistics.median(times) for times in zip(*rounds, strict=True))
    ratio = our_time / peer_time
    print(f"{name:32}{our_time:9.1f} us   {peer_name:8}{peer_time:9.1f} us   x {ratio:.2f}")


def cpu() -> None:
    for side in 128, 512:
        job = Job(side)
        with reticle.Client(backend="cpu", threads=1) as client:
            race(f"one core, {side} x {side}", job.with_reticle(client), "NumPy", job.with_numpy())


def gpu() -> None:
    for side in 128, 512:
        job = Job(side)
        with reticle.Client(backend="cuda") as client:
            race(f"GPU, {side} x {side}", job.with_reticle(client), "PyTorch", job.with_torch())


def frames_per_second(players: list[Frame]) -> float:
    times: list[float] = []
    running = [
        threading.Thread(target=lambda p=player: times.append(microseconds_per_frame(p)))
        for player in players
    ]
    for thread in running:
        thread.start()
    for thread in running:
        thread.join()
    return sum(1e6 / taken for taken in times)


def threads() -> None:
    """Threads with a session each, and one core for each call."""
    job, cores = Job(256), len(os.sched_getaffinity(0))
    with reticle.Client(backend="cpu", threads=1) as client:
        players = [job.with_reticle(client) for _ in range(cores)]
        counts = [count for count in (1, 2, 4, 8, 16) if count <= cores]
        rounds = [[frames_per_second(players[:count]) for count in counts] for _ in range(ROUNDS)]
    rates = [statistics.median(column) for column in zip(*rounds, strict=True)]
    for count, rate in zip(counts, rates, strict=True):
        print(f"{count:2} threads, 256 x 256 {rate:18.0f} frames/s   x {rate / rates[0]:.2f}")


FIRST_ANSWER = """
import numpy as np, reticle
masks = np.random.default_rng(0).random((100, 128, 128), np.float32)
session = reticle.Client(backend="cpu").open((128, 128), np.float32)
session.process(masks[0], session.attach(masks).spin(0, 40))
"""


def start() -> None:
    """Whole processes, from their start to their exit."""

    def seconds(program: str) -> float:
        began = time.perf_counter()
        subprocess.run([sys.executable, "-c", program], check=True)
        return time.perf_counter() - began

    rounds = [(seconds(FIRST_ANSWER), seconds("import numpy")) for _ in range(ROUNDS)]
    ours, numpy = (statistics.median(times) for times in zip(*rounds, strict=True))
    print(f"first answer {ours:.3f} s   import numpy {numpy:.3f} s   + {ours - numpy:.3f} s")


def main() -> None:
    parts = {part.__name__: part for part in (cpu, gpu, threads, start)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"of {', '.join(parts)}; all by default")
    chosen = parser.parse_args().parts
    if unknown := set(chosen) - set(parts):
        parser.error(f"there is no part {unknown.pop()}")
    os.environ.pop("RETICLE_TARGET", None)
    for name in chosen or parts:
        parts[name]()


if __name__ == "__main__":
    main()
