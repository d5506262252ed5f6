"""One frame at a time computed in place, beside NumPy and PyTorch. It needs the wheel.

Each time runs from the user's call until the radiances are in an array on the host.
"""

from inputs import (  # isort: split
    RETICLES,
    SAMPLES,
    SCENES,
    Array,
    flat,
    floats,
    patterns,
    rng,
    spin_scan,
)

import itertools
import os
import subprocess
import sys
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any

import numpy as np

import reticle
from harness import (
    Job,
    Target,
    at_most,
    command_line,
    compare,
    median_ms,
    medians,
    race,
    report,
    seconds,
)

race_scans = partial(race, calls=SCENES, duration=0.25, rtol=1e-4)


def one_core() -> reticle.Client:
    return reticle.Client(backend="cpu", threads=1)


class Changing:
    """A spin scan over scenes in which every pixel changes."""

    def __init__(self, side: int) -> None:
        self.masks, self.scenes = floats(RETICLES, side), floats(SCENES, side)

    def with_reticle(self, client: reticle.Client) -> Job:
        session = client.open(self.scenes.shape[1:], np.float32)
        wheel, scenes = session.attach(self.masks), list(self.scenes)
        return spin_scan(lambda i, first: session.process(scenes[i], wheel.spin(first, SAMPLES)))

    def with_numpy(self) -> Job:
        masks, scenes = flat(self.masks), list(flat(self.scenes))
        return spin_scan(lambda i, first: masks[first : first + SAMPLES] @ scenes[i])

    def with_torch(self) -> Job:
        import torch

        masks, scenes = torch.from_numpy(flat(self.masks)).cuda(), list(flat(self.scenes))

        def compute(i: int, first: int) -> Any:
            scene = torch.from_numpy(scenes[i]).cuda()
            return (masks[first : first + SAMPLES] @ scene).cpu().numpy()

        return spin_scan(compute)


def cpu() -> None:
    for side, target in (128, at_most(1.4)), (512, at_most(1.25)):
        with one_core() as client:
            scan = Changing(side)
            ours = scan.with_reticle(client)
            race_scans(f"one core: {side}², changing", ours, "NumPy", scan.with_numpy(), target)


def moving_spot(background: Array) -> Iterator[tuple[Array, int, list[Any]]]:
    """Yields each frame's scene, its first reticle, and the rectangles that have changed."""
    scene, before = background.copy(), (0, 0, 9, 9)
    for frame in itertools.count():
        top, left = 50 + frame % 400, 50 + frame * 2 % 400
        old = np.s_[before[0] : before[0] + 9, before[1] : before[1] + 9]
        scene[old] = background[old]
        scene[top : top + 9, left : left + 9] += 100
        yield scene, (0, 40, 20, 60)[frame % 4], [before, (before := (top, left, 9, 9))]


def spot_with(client: reticle.Client, masks: Array, background: Array, rectangles: bool) -> Job:
    session = client.open(background.shape, np.float32)
    wheel, frames = session.attach(masks), moving_spot(background)

    def job() -> Array:
        scene, first, changed = next(frames)
        samples = wheel.spin(first, SAMPLES)
        return session.process(scene, samples, changed=changed if rectangles else None)

    return job


def spot() -> None:
    masks, background = floats(RETICLES, 512), floats(1, 512)[0]

    def sgemv(frames: Iterator[Any]) -> Any:
        scene, first, _ = next(frames)
        return flat(masks)[first : first + SAMPLES] @ scene.reshape(-1)

    for how, target in ("rectangles", at_most(1 / 20)), ("comparison", at_most(1 / 15)):
        with one_core() as client:
            ours = spot_with(client, masks, background, how == "rectangles")
            peer = partial(sgemv, moving_spot(background))
            race(f"one core: a spot moving, by {how}", ours, "sgemv", peer, target, calls=100)


def gpu() -> None:
    with reticle.Client(backend="cuda") as client:
        for side in 128, 512:
            scan = Changing(side)
            ours = scan.with_reticle(client)
            race_scans(f"GPU: {side}², changing", ours, "PyTorch", scan.with_torch(), at_most(1))
        jobs = (spot_with(client, scan.masks, scan.scenes[0], told) for told in (True, False))
        told_ms, compared_ms = median_ms(*jobs, calls=500)
        compare("GPU: a spot moving, by rectangles, ms", told_ms, "by comparison", compared_ms)


def all_masks(
    kind: str, masks: Array, speed: Target | None = None, memory: Target | None = None
) -> None:
    """Times frames that have all the masks, and in which every pixel changes."""
    scenes, wide = floats(8), flat(masks).astype(np.float32)
    ours, theirs = itertools.cycle(scenes), itertools.cycle(flat(scenes))
    with one_core() as client, client.open(masks.shape[1:], np.float32) as session:
        samples = session.attach(masks).spin()
        race(
            f"one core: a frame, {len(masks):,} masks of {kind}",
            lambda: session.process(next(ours), samples),
            "sgemv",
            lambda: wide @ next(theirs),
            speed,
            calls=200 if len(masks) == SAMPLES else 4,
        )
        (info,) = client.survey().values()
        assert isinstance(info, reticle.ServerInfo)
        compare("  bytes", info.device_memory.used_bytes, "float32", wide.nbytes, memory)


def compact() -> None:
    all_masks("0 and 1", patterns(4096), at_most(0.33), at_most(1 / 16))
    for count in SAMPLES, 4096:
        levels = rng.integers(0, 256, (count, 128, 128), np.uint8)
        all_masks("8-bit greys", (levels / 255).astype(np.float32))
        all_masks("any 256 values", rng.random(256, np.float32)[levels])
    masks = patterns(4096, 256)
    with one_core() as client, client.open((256, 256)) as session:
        report("attaching 4,096 bool masks of 256², s", seconds(lambda: session.attach(masks)))


def threads() -> None:
    """Each thread has a session of its own, and each call has one core."""
    counts = [count for count in (1, 2, 4, 8, 16) if count <= len(os.sched_getaffinity(0))]
    with one_core() as client, ThreadPoolExecutor(counts[-1]) as pool:
        scan = Changing(256)
        jobs = [scan.with_reticle(client) for _ in range(counts[-1])]

        def rate(count: int) -> float:
            return sum(pool.map(lambda job: 1 / seconds(job, SCENES, 0.25), jobs[:count]))

        rates = medians(*(partial(rate, count) for count in counts))
    for count, total in zip(counts, rates, strict=True):
        compare(f"{count} threads: 256², changing, frames/s", total, "one thread", rates[0])


FIRST_ANSWER = """
import numpy as np, reticle
masks = np.random.default_rng(0).random((100, 128, 128), np.float32)
session = reticle.Client(backend="cpu").open((128, 128), np.float32)
session.process(masks[0], session.attach(masks).spin(0, 40))
"""


def start() -> None:
    """Times whole processes, from their start to their exit."""
    commands = ([sys.executable, "-c", program] for program in (FIRST_ANSWER, "import numpy"))
    ours, numpy = median_ms(*(partial(subprocess.check_call, command) for command in commands))
    compare("a program that gets one answer, ms", ours, "import numpy", numpy)
    report("  the difference, ms", ours - numpy, at_most(300))


if __name__ == "__main__":
    for part in command_line(__doc__, [cpu, spot, gpu, compact, threads, start]).parts:
        part()
