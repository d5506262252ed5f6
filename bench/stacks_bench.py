"""Stacks of frames computed in place, beside NumPy, SciPy and PyTorch. It needs the wheel.

Each time runs from the user's call until the radiances are in an array on the host.
"""

from inputs import SIDE, Array, counts, flat, floats, patterns, rng  # isort: split

from functools import partial
from typing import Any, Literal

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


def product() -> None:
    frames, masks = floats(256), floats(1024)
    wide_frames, wide_masks = flat(frames).astype(np.float64), flat(masks).astype(np.float64)
    peers: list[Job] = [lambda: wide_frames @ wide_masks.T, lambda: (wide_masks @ wide_frames.T).T]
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


def beside_torch(name: str, frames: Array, masks: Array, greatest_ratio: float) -> None:
    import torch

    weights = torch.from_numpy(flat(masks).astype(np.float32)).cuda()

    def peer() -> Any:
        return (torch.from_numpy(flat(frames)).cuda().float() @ weights.T).cpu().numpy()

    with reticle.Client(backend="cuda") as client:
        ours = attached(client, frames, masks)
        race(name, ours, "PyTorch", peer, at_most(greatest_ratio), calls=3)
        race(f"{name}, apply", lambda: client.apply(frames, masks), "PyTorch", peer, calls=3)


def gpu() -> None:
    beside_torch("GPU: 4,000 frames, 8 masks", counts(4000), floats(8), 1)
    beside_torch("GPU: 256 frames, 4,096 masks of 0 and 1", counts(256), patterns(4096), 1.5)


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


if __name__ == "__main__":
    for part in command_line(__doc__, [detector, product, discs, gpu, dead_cpu, dead_gpu]).parts:
        part()
