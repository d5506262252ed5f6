"""Sparse masks, and frames that drift, beside their peers. It needs the wheel and SciPy.

The part `apertures` also needs SEP and photutils, `libertem` needs LiberTEM, and `on_card` needs a
GPU and PyTorch. Masks are made beforehand, for Reticle and for its peers.
"""

from inputs import SIDE, Array, counts, flat, floats, patterns, rng  # isort: split

from functools import partial
from itertools import product
from typing import Any

import numpy as np
from scipy import sparse

import reticle
from harness import Job, at_most, command_line, compare, fastest, median_ms, race, report
from programs import Programs


def one_core() -> reticle.Client:
    return reticle.Client(backend="cpu", threads=1)


def ring_masks(weighted: bool) -> Any:
    """128 rings of 256², a row for each."""
    rows, columns = np.mgrid[:256, :256]
    ring = np.hypot(rows - 127.5, columns - 127.5).astype(int).ravel()
    inside = np.flatnonzero(ring < 128)
    values = rng.random(len(inside), np.float32) if weighted else np.ones(len(inside), np.float32)
    return sparse.csr_array((values, (ring[inside], inside)), shape=(128, 256 * 256))


def disc_masks(count: int, side: int, radius: int = 10) -> Any:
    rows, columns = np.mgrid[-radius : radius + 1, -radius : radius + 1]
    disc = (rows * side + columns)[np.hypot(rows, columns) <= radius]
    centres = rng.integers(2 * radius, side - 2 * radius, (count, 2)) @ [side, 1]
    places = np.repeat(np.arange(count), len(disc)), np.add.outer(centres, disc).ravel()
    return sparse.csr_array((np.ones(len(places[0]), np.float32), places), (count, side * side))


def scipy_ways(matrix: Any, frames: Array, used: Array | None = None) -> list[Job]:
    """A frame at a time and in blocks, in each type that suits. `used` pixels are gathered."""

    def in_blocks(typed: Any, step: int) -> Array:
        blocks = (flat(frames)[first : first + step] for first in range(0, len(frames), step))
        if used is not None:
            blocks = (block.take(used, axis=1) for block in blocks)
        if step == 1:
            return np.array([typed @ block[0] for block in blocks])
        return np.vstack([(typed @ np.ascontiguousarray(b.T, typed.dtype)).T for b in blocks])

    are_integers = frames.dtype.kind == "u" and (matrix.data == 1).all()
    dtypes = ["float32", "float64", *(["int32"] if are_integers else [])]
    return [partial(in_blocks, matrix.astype(t), step) for t in dtypes for step in (1, 8, 16, 64)]


def rings() -> None:
    for weighted, limit in (False, 0.5), (True, 0.8):
        matrix = ring_masks(weighted)
        frames = floats(1024, 256) if weighted else counts(1024, 256)
        peers = scipy_ways(matrix, frames)
        name, peer = f"one core: 1,024 {frames.dtype} of 256², 128 rings", peers[fastest(peers)]
        with one_core() as client:
            job = partial(client.apply, frames, matrix)
            race(f"{name}, apply", job, "scipy.sparse", peer, at_most(limit))


def discs() -> None:
    frames, matrix = counts(64, 1024), disc_masks(500, 1024)
    used = np.unique(matrix.indices)
    peers = scipy_ways(matrix[:, used], frames, used)
    name, peer = "one core: 64 frames of 1024², 500 discs", peers[fastest(peers)]
    with one_core() as client, client.open(frames.shape[1:], frames.dtype) as session:
        job = partial(session.process_stack, frames, session.attach(matrix))
        race(name, job, "scipy.sparse, gathered", peer, at_most(0.6))
        race(f"{name}, apply", partial(client.apply, frames, matrix), "the same", peer)


def apertures() -> None:
    import sep
    from photutils.aperture import CircularAperture

    frames, (x, y) = floats(8, 4096), rng.uniform(20, 4076, (2, 2000))
    masks = CircularAperture(np.column_stack([x, y]), 5).to_mask()

    def by_sep(subpix: int) -> Array:
        return np.array([sep.sum_circle(frame, x, y, 5, subpix=subpix)[0] for frame in frames])

    # SEP is exact with no subpixels, and otherwise within a few hundredths.
    peers: list[Job] = [partial(by_sep, subpix) for subpix in (0, 5)]
    with one_core() as client, client.open(frames.shape[1:], frames.dtype) as session:
        job = partial(session.process_stack, frames, session.attach(masks))
        name = "one core: 8 frames of 4096², 2,000 apertures"
        race(name, job, "SEP", peers[fastest(peers)], at_most(0.3), rtol=0.05)
        report("their upload, MiB", session.status.upload_bytes / 2**20)


def to_a_node() -> None:
    frames, matrix = counts(64, 1024), disc_masks(500, 1024)
    with Programs(options.bin).node() as node, reticle.Client(node.address) as client:
        session = client.open(frames.shape[1:], frames.dtype)
        session.process_stack(frames, session.attach(matrix))
        sent = session.status.frame_bytes / 2**20
        compare(
            "500 discs to a node, MiB", sent, "the frames", frames.nbytes / 2**20, at_most(0.25)
        )


def drifts(count: int) -> dict[str, Array]:
    """Each frame's dx and dy, in a random order as descan gives them."""
    between = rng.uniform(-4, 4, (2, count))
    return {"whole": between.round(), "between pixels": between}


def race_drifts(name: str, plain: Any, frames: int) -> None:
    for (kind, (dx, dy)), limit in zip(drifts(frames).items(), (1.3, 4), strict=True):
        ours, still = median_ms(partial(plain, frame_dx=dx, frame_dy=dy), plain)
        compare(f"{name}, {kind}, ms", ours, "with no offsets", still, at_most(limit))


def drift() -> None:
    stacks = {
        "8 masks": (counts(4000), floats(8)),
        "8 masks of 0 and 1": (counts(4000), patterns(8)),
        "128 rings": (counts(1024, 256), ring_masks(True)),
    }
    for name, (frames, masks) in stacks.items():
        with (
            one_core() as client,
            client.open(frames.shape[1:], frames.dtype, edge="zero") as session,
        ):
            plain = partial(session.process_stack, frames, session.attach(masks))
            race_drifts(f"one core: {len(frames):,} frames, {name}", plain, len(frames))


def libertem() -> None:
    from libertem.api import Context
    from libertem.executor.inline import InlineJobExecutor
    from libertem.udf.masks import ApplyMasksUDF

    frames, masks = counts(4000), floats(8)
    dx, dy = drifts(len(frames))["whole"]
    context = Context(InlineJobExecutor(inline_threads=1))
    data = context.load("memory", data=frames, sig_dims=2, num_partitions=1)
    shifts = ApplyMasksUDF.aux_data(
        np.column_stack([-dy, dx]).astype(int).ravel(), kind="nav", extra_shape=(2,), dtype=int
    )
    udf = ApplyMasksUDF(lambda: masks, mask_count=8, shifts=shifts, use_torch=False)
    with one_core() as client:
        race(
            f"one core: 4,000 frames of {SIDE}², 8 masks, whole, apply",
            partial(client.apply, frames, masks, frame_dx=dx, frame_dy=dy, edge="zero"),
            "LiberTEM",
            lambda: context.run_udf(data, udf)["intensity"].data,
        )


def scaling() -> None:
    def stack_ms(frame_count: int, mask_count: int) -> float:
        frames, matrix = counts(frame_count, 1024), disc_masks(mask_count, 1024, 5)
        with one_core() as client, client.open(frames.shape[1:], frames.dtype) as session:
            return median_ms(partial(session.process_stack, frames, session.attach(matrix)))[0]

    for count in 2000, 20_000:
        with one_core() as client, client.open((4096, 4096), "uint16") as session:
            session.attach(disc_masks(count, 4096, 5))
            (info,) = client.survey().values()
            assert isinstance(info, reticle.ServerInfo)
            held = info.device_memory.used_bytes
            report(f"held with {count:,} apertures in 4096², MiB", held / 2**20)
    base = stack_ms(64, 500)
    compare("ten times the apertures, ms", stack_ms(64, 5000), "500", base, at_most(10))
    compare("ten times the frames, ms", stack_ms(640, 500), "64", base, at_most(10))


def on_card() -> None:
    import torch

    def waited(job: Job) -> Job:
        return lambda: (job(), torch.cuda.synchronize())[0]

    for weighted in False, True:
        matrix = ring_masks(weighted)
        frames = torch.from_numpy(floats(1024, 256) if weighted else counts(1024, 256)).cuda()
        parts = (torch.from_numpy(a) for a in (matrix.indptr, matrix.indices, matrix.data))
        rings = torch.sparse_csr_tensor(*parts, matrix.shape).cuda()

        def by_torch(copies: bool, rings: Any = rings, frames: Any = frames) -> Any:
            columns = frames.flatten(1).float().T
            return (rings @ (columns.contiguous() if copies else columns)).T

        peers = [waited(partial(by_torch, copies)) for copies in (False, True)]
        dtype = "float32" if weighted else "uint16"
        with reticle.Client(backend="cuda") as client, client.open((256, 256), dtype) as session:
            job: Job = partial(session.process_stack, frames, session.attach(matrix))
            torch.testing.assert_close(job().float(), peers[0](), rtol=1e-3, atol=0)
            ours, peer = median_ms(job, peers[fastest(peers)], calls=20)
            name = f"on the card: 1,024 {dtype} of 256², 128 rings, ms"
            compare(name, ours, "PyTorch, sparse", peer, at_most(0.7))

    on_host = counts(4000)
    places = {"on the card": torch.from_numpy(on_host).cuda(), "from the host": on_host}
    for (place, stack), count in product(places.items(), (8, 256)):
        with reticle.Client(backend="cuda") as client:
            session = client.open((SIDE, SIDE), "uint16", edge="zero")
            plain = partial(session.process_stack, stack, session.attach(floats(count)))
            race_drifts(f"{place}: 4,000 frames, {count} masks", plain, len(stack))


PARTS = scaling, rings, discs, apertures, to_a_node, drift, libertem, on_card

if __name__ == "__main__":
    options = command_line(__doc__, PARTS, "bin")
    for part in options.parts:
        part()
