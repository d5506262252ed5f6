"""Whole jobs, beside NumPy, PyTorch, SciPy and LiberTEM. docs/performance.md explains each part.

python bench/jobs_bench.py BIN_DIR [PART...]    with the wheel installed

Each time runs from the user's call until the radiances are in an array on the host. The data are
random. The contenders take turns, and each must first agree with Reticle.
"""

import argparse
import itertools
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

# One core for NumPy too. It reads this as it loads.
os.environ["OPENBLAS_NUM_THREADS"] = "1"

import numpy as np
from numpy.typing import NDArray
from service_bench import Server

import reticle

SIDE, ROUNDS = 128, 9
Job = Callable[[], Any]
rng = np.random.default_rng(0)


def seconds(job: Job, calls: int = 1) -> float:
    began = time.perf_counter()
    for _ in range(calls):
        job()
    return (time.perf_counter() - began) / calls


def in_turn(*jobs: Job, calls: int = 1, rounds: int = ROUNDS) -> list[float]:
    """The median time of each."""
    times = [[seconds(job, calls) for job in jobs] for _ in range(rounds)]
    return [statistics.median(column) for column in zip(*times, strict=True)]


def row(name: str, ours: float, peer_name: str, peer: float) -> None:
    times = f"{ours * 1e3:10.3f} ms   {peer_name:16}{peer * 1e3:10.3f} ms"
    print(f"{name:52}{times}   x {ours / peer:.2f}   ({peer / ours:.1f} times as fast)", flush=True)


def race(name: str, ours: Job, peer_name: str, peer: Job, calls: int = 1) -> None:
    np.testing.assert_allclose(peer(), ours(), rtol=1e-3)
    our_time, peer_time = in_turn(ours, peer, calls=calls)
    row(name, our_time, peer_name, peer_time)


def fastest(jobs: list[Job]) -> Job:
    return jobs[int(np.argmin(in_turn(*jobs, rounds=3)))]


def counts(frames: int, side: int = SIDE) -> NDArray[np.uint16]:
    return rng.integers(0, 65536, (frames, side, side), np.uint16)


def floats(count: int, side: int = SIDE) -> NDArray[np.float32]:
    return rng.random((count, side, side), np.float32)


def patterns(count: int, side: int = SIDE) -> NDArray[np.bool_]:
    return rng.integers(0, 2, (count, side, side), np.bool_)


def flat(images: NDArray[Any]) -> NDArray[Any]:
    return images.reshape(len(images), -1)


def on_cores(threads: int) -> reticle.Client:
    return reticle.Client(backend="cpu", threads=threads)


def in_blocks(frames: NDArray[Any], masks: NDArray[np.float32], block: int, order: str) -> Job:
    """NumPy converts that many frames at a time, into one buffer that stays in a cache."""
    weights = np.array(flat(masks).T, order="C" if order == "C" else "F")

    def job() -> NDArray[Any]:
        radiances = np.empty((len(frames), len(masks)), np.float32)
        buffer = np.empty((block, len(weights)), np.float32)
        for first in range(0, len(frames), block):
            part = flat(frames[first : first + block])
            buffer[: len(part)] = part
            np.matmul(buffer[: len(part)], weights, out=radiances[first : first + block])
        return radiances

    return job


BLOCKINGS = list(itertools.product((2, 4, 6, 8, 16, 32, 64, 256), "CF"))


def detector(_: Path) -> None:
    frames, masks = counts(4000), floats(8)
    numpy = fastest([in_blocks(frames, masks, *blocking) for blocking in BLOCKINGS])
    with on_cores(1) as one, on_cores(2) as two:
        race(
            "one core: 4,000 frames, 8 masks, apply",
            lambda: one.apply(frames, masks),
            "NumPy",
            numpy,
        )
        race(
            "the same on two cores",
            lambda: two.apply(frames, masks),
            "one core",
            lambda: one.apply(frames, masks),
        )


def product(_: Path) -> None:
    frames, masks = floats(256), floats(1024)
    wide_frames, wide_masks = flat(frames).astype(np.float64), flat(masks).astype(np.float64)
    dgemm = fastest([lambda: wide_frames @ wide_masks.T, lambda: (wide_masks @ wide_frames.T).T])
    with on_cores(1) as client, client.open((SIDE, SIDE), np.float32) as session:
        samples = session.attach(masks).spin()
        name = "one core: 256 frames, 1,024 masks, "
        race(name + "process_stack", lambda: session.process_stack(frames, samples), "dgemm", dgemm)
        race(name + "apply", lambda: client.apply(frames, masks), "dgemm", dgemm)


def lone_frames(name: str, masks: NDArray[Any], calls: int) -> None:
    """Each frame has all the masks, and every pixel changes."""
    scenes, wide = floats(8, masks.shape[1]), flat(masks).astype(np.float32)
    ours, theirs = itertools.cycle(scenes), itertools.cycle(flat(scenes))
    with on_cores(1) as client, client.open(masks.shape[1:], np.float32) as session:
        samples = session.attach(masks).spin()
        race(
            name,
            lambda: session.process(next(ours), samples),
            "sgemv",
            lambda: wide @ next(theirs),
            calls,
        )
        (info,) = client.survey().values()
        assert isinstance(info, reticle.ServerInfo)
        print(f"    in 1/{wide.nbytes / info.device_memory.used_bytes:.1f} of the memory")


def compact(_: Path) -> None:
    lone_frames("one core: a frame, 4,096 masks of 0 and 1", patterns(4096), 4)
    for count, calls in (40, 200), (4096, 4):
        levels = rng.integers(0, 256, (count, SIDE, SIDE), np.uint8)
        name = f"one core: a frame, {count:,} masks of "
        lone_frames(name + "8-bit greys", (levels / 255).astype(np.float32), calls)
        lone_frames(name + "any 256 values", rng.random(256, np.float32)[levels], calls)
    masks = patterns(4096, 256)
    with on_cores(1) as client, client.open((256, 256)) as session:
        taken = seconds(lambda: session.attach(masks))
        print(f"attaching 4,096 bool masks of 256 x 256: {taken:.2f} s")


def moving_spot(
    background: NDArray[np.float32],
) -> Iterator[tuple[NDArray[np.float32], int, list[Any]]]:
    """For each frame: the scene, the first of its 40 reticles, and where the scene has changed."""
    scene, before = background.copy(), (0, 0, 9, 9)
    for frame in itertools.count():
        top, left = 50 + frame % 400, 50 + frame * 2 % 400
        old = np.s_[before[0] : before[0] + 9, before[1] : before[1] + 9]
        scene[old] = background[old]
        scene[top : top + 9, left : left + 9] += 100
        # It never wraps, so that a peer needs one product and no copy of its masks.
        yield scene, (0, 40, 20, 60)[frame % 4], [before, (before := (top, left, 9, 9))]


def spot_with(
    client: reticle.Client, masks: NDArray[Any], background: NDArray[Any], rectangles: bool
) -> Job:
    session = client.open(background.shape, np.float32)
    wheel, frames = session.attach(masks), moving_spot(background)

    def job() -> NDArray[Any]:
        scene, first, changed = next(frames)
        return session.process(
            scene, wheel.spin(first, 40), changed=changed if rectangles else None
        )

    return job


def spot(_: Path) -> None:
    masks, background = floats(100, 512), floats(1, 512)[0]
    for rectangles in True, False:

        def sgemv(frames: Iterator[Any] = moving_spot(background)) -> Any:  # noqa: B008
            scene, first, _ = next(frames)
            return flat(masks)[first : first + 40] @ scene.reshape(-1)

        with on_cores(1) as client:
            name = "one core: a spot moving, " + (
                "with rectangles" if rectangles else "by comparison"
            )
            race(name, spot_with(client, masks, background, rectangles), "sgemv", sgemv, 100)


def stack_on_gpu(name: str, frames: NDArray[np.uint16], masks: NDArray[Any]) -> None:
    import torch

    weights = torch.from_numpy(flat(masks).astype(np.float32)).cuda()

    def with_torch() -> Any:
        return (torch.from_numpy(flat(frames)).cuda().float() @ weights.T).cpu().numpy()

    with reticle.Client(backend="cuda") as client, client.open((SIDE, SIDE), np.uint16) as session:
        samples = session.attach(masks).spin()
        race(
            name + "process_stack",
            lambda: session.process_stack(frames, samples),
            "PyTorch",
            with_torch,
            3,
        )
        race(name + "apply", lambda: client.apply(frames, masks), "PyTorch", with_torch, 3)


def gpu(_: Path) -> None:
    stack_on_gpu("GPU: 4,000 frames, 8 masks, ", counts(4000), floats(8))
    stack_on_gpu("GPU: 256 frames, 4,096 of 0 and 1, ", counts(256), patterns(4096))
    masks, background = floats(100, 512), floats(1, 512)[0]
    with reticle.Client(backend="cuda") as client:
        jobs = [spot_with(client, masks, background, rectangles) for rectangles in (True, False)]
        for how, taken in zip(
            ("with rectangles", "by comparison"), in_turn(*jobs, calls=500), strict=True
        ):
            print(f"GPU: a spot moving, {how}: {taken * 1e6:.1f} us")


def service(programs: Path) -> None:
    import grpc

    frames, masks = counts(4000), floats(8)
    flags = "--listen", "127.0.0.1:0", "--metrics-listen", "off"
    with (
        Server(programs / "reticled", *flags) as node,
        Server(programs / "wire_bench", "sink") as sink,
        grpc.insecure_channel(sink.address, [("grpc.enable_http_proxy", 0)]) as channel,
        reticle.Client(node.address) as client,
        client.open((SIDE, SIDE), np.uint16) as session,
    ):
        samples = session.attach(masks).spin()
        method: Any = channel.stream_stream("/reticle.v1.ReticleService/ProcessScene")

        def to_sink(step: int) -> Job:
            firsts = range(0, len(frames), step)
            return lambda: list(method(frames[first : first + step].tobytes() for first in firsts))

        def stack() -> NDArray[Any]:
            return reticle.apply(frames, masks, target=node.address)

        def one_by_one() -> NDArray[Any]:
            return np.array([session.process(frame, samples) for frame in frames])

        def pipelined() -> NDArray[Any]:
            for frame in frames:
                session.submit(frame, samples)
            return np.array([session.collect() for _ in frames])

        name = f"to a {session.status.node.backend} node: 4,000 frames, 8 masks, "
        best_sink = fastest([to_sink(step) for step in (16, 32, 64, 128)])
        ours, with_connecting, peer = in_turn(
            lambda: session.process_stack(frames, samples), stack, best_sink
        )
        row(name + "process_stack", ours, "the sink", peer)
        row(name + "apply", with_connecting, "the sink", peer)
        for way in one_by_one, pipelined:
            np.testing.assert_array_equal(way(), stack())
            row(name + "apply", with_connecting, way.__name__.replace("_", " "), seconds(way))


ON_A_MEMMAP = """
import sys, numpy as np
frames, masks, block = np.load(sys.argv[1], mmap_mode="r"), np.load(sys.argv[2]), int(sys.argv[4])
frames, weights = np.asarray(frames).reshape(len(frames), -1), masks.reshape(len(masks), -1).T
weights = np.array(weights, order=sys.argv[5])
radiances, buffer = np.empty((len(frames), len(masks)), "f4"), np.empty((block, len(weights)), "f4")
for first in range(0, len(frames), block):
    part = frames[first : first + block]
    buffer[: len(part)] = part
    np.matmul(buffer[: len(part)], weights, out=radiances[first : first + block])
np.save(sys.argv[3], radiances)
"""

# A child's peak memory starts at its parent's, so a small process stands between.
PEAK_MEMORY = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1024)
"""


def output_of(*command: object) -> str:
    words = [str(word) for word in command]
    return subprocess.run(words, check=True, capture_output=True, text=True).stdout


def files(programs: Path) -> None:
    """Whole processes, from their start to their exit, on files that the system has cached."""
    frames, masks = counts(20_000), floats(8)
    times = in_turn(
        *(in_blocks(frames[:2000], masks, *blocking) for blocking in BLOCKINGS), rounds=3
    )
    with tempfile.TemporaryDirectory() as folder:
        short, long, mask_file, ours, theirs = (Path(folder, f"{name}.npy") for name in "abcde")
        for path, array in (short, frames[:2000]), (long, frames), (mask_file, masks):
            np.save(path, array)
        run = [
            programs / "reticle",
            "run",
            "--backend",
            "cpu",
            "--reticles",
            mask_file,
            "--output",
            ours,
        ]
        numpy = (
            sys.executable,
            "-c",
            ON_A_MEMMAP,
            long,
            mask_file,
            theirs,
            *BLOCKINGS[int(np.argmin(times))],
        )
        our_time, peer_time = in_turn(
            lambda: output_of(*run, "--scene", long), lambda: output_of(*numpy)
        )
        np.testing.assert_allclose(np.load(theirs), np.load(ours), rtol=1e-3)
        row("reticle run: 20,000 frames, 8 masks", our_time, "NumPy, memmap", peer_time)
        for path, count in (short, 2000), (long, 20_000):
            peak = float(output_of(sys.executable, "-S", "-c", PEAK_MEMORY, *run, "--scene", path))
            print(f"    {count:,} frames: at most {peak:.0f} MiB resident")


def discs(_: Path) -> None:
    from scipy import sparse

    frames, (rows, columns) = counts(500, 512), np.mgrid[:512, :512]
    centres = rng.integers(20, 492, (8, 2))
    masks = np.array([np.hypot(rows - y, columns - x) <= 10 for y, x in centres], np.float32)
    matrix = sparse.csr_array(flat(masks))
    used = np.unique(matrix.indices)
    narrow = matrix[:, used]
    with on_cores(1) as client, client.open((512, 512), np.uint16) as session:
        samples = session.attach(masks).spin()
        peers: dict[str, Job] = {
            "scipy.sparse": lambda: np.array([matrix @ frame for frame in flat(frames)]),
            "with a gather": lambda: (narrow @ flat(frames).take(used, axis=1).T).T,
        }
        for name, peer in peers.items():
            race(
                "one core: 500 frames of 512 x 512, 8 discs",
                lambda: session.process_stack(frames, samples),
                name,
                peer,
            )


def libertem(_: Path) -> None:
    from libertem.api import Context
    from libertem.executor.inline import InlineJobExecutor
    from libertem.udf.masks import ApplyMasksUDF

    masks = floats(8)
    with tempfile.TemporaryDirectory() as folder, on_cores(1) as client:
        path = Path(folder, "scan.npy")
        np.save(path, counts(20_000).reshape(100, 200, SIDE, SIDE))
        context = Context(InlineJobExecutor(inline_threads=1))
        dataset = context.load("npy", path=str(path))
        udf = ApplyMasksUDF(lambda: masks, mask_count=8, mask_dtype=np.float32, use_torch=False)
        race(
            "one core: 20,000 frames in a file, 8 masks, apply",
            lambda: client.apply(np.load(path, mmap_mode="r"), masks),
            "LiberTEM",
            lambda: context.run_udf(dataset, udf)["intensity"].data,
        )


def main() -> None:
    everything = detector, product, compact, spot, gpu, service, files, discs, libertem
    parts: dict[str, Callable[[Path], None]] = {part.__name__: part for part in everything}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "programs", type=Path, help="the folder with reticled, reticle and wire_bench"
    )
    parser.add_argument("parts", nargs="*", help=f"of {', '.join(parts)}; all by default")
    arguments = parser.parse_args()
    if unknown := set(arguments.parts) - set(parts):
        parser.error(f"there is no part {unknown.pop()}")
    os.environ.pop("RETICLE_TARGET", None)
    for name in arguments.parts or parts:
        parts[name](arguments.programs)


if __name__ == "__main__":
    main()
