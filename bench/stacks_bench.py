"""Stacks of frames computed in place, beside NumPy and SciPy. It needs the wheel.

Each time runs from the user's call until the radiances are in an array on the host.
"""

from inputs import SIDE, Array, counts, flat, floats, patterns, rng  # isort: split

from functools import partial
from typing import Literal

import numpy as np

import reticle
from harness import Job, at_most, command_line, compare, fastest, race, seconds
from numpy_stack import BLOCKINGS, in_blocks


def on_cores(threads: int) -> reticle.Client:
    return reticle.Client(backend="cpu", threads=threads)


def attached(client: reticle.Client, frames: Array, masks: Array) -> Job:
    """Returns a job that computes the stack under masks that are attached already."""
    session = client.open(frames.shape[1:], frames.dtype)
    return partial(session.process_stack, frames, session.attach(masks).spin())


def detector() -> None:
    frames, masks = counts(4000), floats(8)
    peers = [in_blocks(frames, masks, *blocking) for blocking in BLOCKINGS]
    with on_cores(1) as one_core, on_cores(2) as two_cores:
        one, two = (partial(client.apply, frames, masks) for client in (one_core, two_cores))
        name = "4,000 frames, 8 masks, apply"
        race(f"one core: {name}", one, "NumPy", peers[fastest(peers)], at_most(0.6))
        race(f"two cores: {name}", two, "one core", one, at_most(0.59))


def types() -> None:
    masks = floats(8)
    for dtype, limit in ("int16", 0.6), ("uint32", 0.9), (">f4", 0.9), ("float16", None):
        frames = (counts(2000) >> 1).astype(dtype)
        peers = [in_blocks(frames, masks, *blocking) for blocking in BLOCKINGS]
        with on_cores(1) as client:
            name, ours = (
                f"one core: 2,000 frames of {dtype}, 8 masks",
                attached(client, frames, masks),
            )
            race(name, ours, "NumPy", peers[fastest(peers)], at_most(limit) if limit else None)


def integers() -> None:
    masks = patterns(1024)
    weights = flat(masks).astype(np.float32)
    for dtype, limit in ("uint16", 0.75), ("uint8", 0.5):
        frames = counts(256).astype(dtype)
        rows = flat(frames).astype(np.float32)
        peers: list[Job] = [partial(np.matmul, rows, weights.T), partial(transposed, weights, rows)]
        with on_cores(1) as client:
            name = f"one core: 256 frames of {dtype}, 1,024 masks of 0 and 1"
            ours = attached(client, frames, masks)
            race(name, ours, "sgemm", peers[fastest(peers)], at_most(limit))


def transposed(weights: Array, rows: Array) -> Array:
    radiances: Array = (weights @ rows.T).T
    return radiances


def product() -> None:
    frames, masks = floats(256), floats(1024)
    wide_frames, wide_masks = flat(frames).astype(np.float64), flat(masks).astype(np.float64)
    peers: list[Job] = [
        lambda: wide_frames @ wide_masks.T,
        partial(transposed, wide_masks, wide_frames),
    ]
    name, dgemm = "one core: 256 frames, 1,024 masks", peers[fastest(peers)]
    with on_cores(1) as client:
        race(name, attached(client, frames, masks), "dgemm", dgemm, at_most(1.3))
        race(f"{name}, apply", lambda: client.apply(frames, masks), "dgemm", dgemm)


def discs() -> None:
    from scipy import sparse

    frames, (rows, columns) = counts(500, 512), np.mgrid[:512, :512]
    centres = rng.integers(20, 492, (8, 2))
    masks = np.array([np.hypot(rows - y, columns - x) <= 10 for y, x in centres], np.float32)
    matrix = sparse.csr_array(flat(masks))
    used = np.unique(matrix.indices)
    narrow = matrix[:, used]
    with on_cores(1) as client:
        name, ours = "one core: 500 frames of 512², 8 discs", attached(client, frames, masks)
        race(name, ours, "scipy.sparse", lambda: np.array([matrix @ row for row in flat(frames)]))
        race(name, ours, "with a gather", lambda: (narrow @ flat(frames).take(used, axis=1).T).T)


def dead_pixels(backend: Literal["cpu", "cuda"], count: int, mask_count: int, side: int) -> None:
    """Compares a stack whose masks hide NaNs with the same stack clean, by the best of 7 times."""
    dead = rng.random((side, side)) < 0.1
    dead[5, 7] = True
    masks = floats(mask_count, side) * ~dead
    for dtype in "float32", "float64":
        frames = rng.random((count, side, side)).astype(dtype)
        with reticle.Client(backend=backend, threads=1) as client:
            job = attached(client, frames, masks)
            clean = 1e3 * min(seconds(job) for _ in range(7))
            for share, (rows, columns) in ("one", (5, 7)), ("a tenth", np.nonzero(dead)):
                frames[:, rows, columns] = np.nan
                ours = 1e3 * min(seconds(job) for _ in range(7))
                name = f"{backend}: {count} {dtype} of {side}², {mask_count} masks, {share} dead"
                compare(f"{name}, ms", ours, "clean", clean, at_most(2.5))


# Each is a count of frames, a count of masks, and the side of both.
DEAD_STACKS = (2048, 1, SIDE), (2048, 8, SIDE), (512, 256, SIDE), (128, 16, 512), (2, 40, 512)


def dead_cpu() -> None:
    for stack in DEAD_STACKS:
        dead_pixels("cpu", *stack)


def dead_gpu() -> None:
    for stack in *DEAD_STACKS, (2048, 4096, SIDE):
        dead_pixels("cuda", *stack)


PARTS = detector, types, product, integers, discs, dead_cpu, dead_gpu

if __name__ == "__main__":
    for part in command_line(__doc__, PARTS).parts:
        part()
