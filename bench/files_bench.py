"""`reticle run` on files, beside `reticle.apply` in memory, NumPy and LiberTEM.

It needs the wheel and h5py. The files are in the kernel's cache. The command's time is the
whole process's, and its radiances must be those of `apply`, bit for bit.
"""

from inputs import SIDE, Array, counts, floats  # isort: split

import argparse
import struct
import subprocess
import sys
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import h5py
import numpy as np

import numpy_stack
import reticle
from harness import Job, at_least, command_line, compare, fastest, median_ms, race, report, under

Save = Callable[[Path, Array], object]


def save_mrc(path: Path, frames: Array) -> None:
    header = struct.pack("<4i", SIDE, SIDE, len(frames), 6).ljust(208, b"\0") + b"MAP DD"
    with path.open("wb") as file:
        file.write(header.ljust(1024, b"\0"))
        frames.tofile(file)


def hdf5_with(**storage: Any) -> Save:
    def save(path: Path, frames: Array) -> None:
        with h5py.File(path, "w") as file:
            file.create_dataset("data", data=frames, **storage)

    return save


# Each format has a title, the keys that follow the file's name, and a function that writes it.
FORMATS: list[tuple[str, str, Save]] = [
    (".npy", "", np.save),
    ("raw", f":shape={SIDE}x{SIDE}:type=uint16", lambda path, frames: frames.tofile(path)),
    ("MRC", "", save_mrc),
    ("HDF5, contiguous", "", hdf5_with()),
    ("HDF5, a frame a chunk", "", hdf5_with(chunks=(1, SIDE, SIDE))),
    ("HDF5, 32 frames a chunk", "", hdf5_with(chunks=(32, SIDE, SIDE))),
    ("HDF5, h5py's own chunks", "", hdf5_with(chunks=True)),
    (".npy, Fortran order", "", lambda path, frames: np.save(path, np.asfortranarray(frames))),
]


# A child's peak memory starts at its parent's, so a small process stands between.
PEAK_MIB = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True, capture_output=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1024)
"""


class Bench:
    def __init__(self, options: argparse.Namespace, client: reticle.Client, folder: Path) -> None:
        self.client, self.folder = client, folder
        self.frames, self.masks = counts(options.frames), floats(8)
        self.median_ms = partial(median_ms, rounds=options.rounds)
        self.mask_file, self.output = folder / "masks.npy", folder / "signal.npy"
        np.save(self.mask_file, self.masks)
        self.words = [options.programs / "reticle", "run", "--reticles", self.mask_file]
        self.words += ["--output", self.output, "--backend", options.backend]
        self.words += ["--threads", str(options.threads), "--scene"]

    def command(self, scenes: Path | str, frames: Array) -> Job:
        """Returns a job that runs the command on `scenes`, which must hold `frames`."""
        job = partial(subprocess.run, [*self.words, scenes], check=True, capture_output=True)
        job()
        np.testing.assert_array_equal(np.load(self.output), self.client.apply(frames, self.masks))
        return job

    def formats(self) -> None:
        path, in_memory = (
            self.folder / "stack.npy",
            partial(self.client.apply, self.frames, self.masks),
        )
        np.save(self.folder / "two.npy", self.frames[:2])
        start_up = self.command(self.folder / "two.npy", self.frames[:2])
        for title, keys, save in FORMATS:
            save(path, self.frames)
            whole = self.command(f"{path}{keys}", self.frames)
            ours, start, peer = self.median_ms(whole, start_up, in_memory)
            work = 1e3 * len(self.frames)
            compare(f"{title}, frames/s", work / ours, "apply", work / peer, at_least(0.8))
            name = f"  less the {start:.0f} ms that two frames take"
            compare(name, work / (ours - start), "apply", work / peer, at_least(0.8))
            path.unlink()

    def folders(self) -> None:
        jobs = []
        for count in 1, 1000, 10000:
            frames, place = counts(count), self.folder / str(count)
            place.mkdir()
            for i, frame in enumerate(frames):
                np.save(place / f"frame{i}.npy", frame)
            jobs.append(self.command(place, frames))
        one, few, many = self.median_ms(*jobs)
        report("a folder of 1 file, ms", one)
        compare("a folder of 10,000 files, ms", many, "of 1,000", few)

    def memmap(self) -> None:
        """NumPy has one core and is timed as a whole process too."""
        path, theirs = self.folder / "scan.npy", self.folder / "theirs.npy"
        for frames in self.frames[:2000], self.frames:
            np.save(path, frames)
            peak = subprocess.check_output(
                [sys.executable, "-S", "-c", PEAK_MIB, *self.words, path]
            )
            report(f"{len(frames):,} frames, most MiB resident", float(peak))
        blockings = numpy_stack.BLOCKINGS
        trials = [numpy_stack.in_blocks(frames[:2000], self.masks, *each) for each in blockings]
        words = numpy_stack.__file__, path, self.mask_file, theirs, *blockings[fastest(trials)]
        numpy = partial(subprocess.check_call, [sys.executable, *map(str, words)])
        ours, peer = self.median_ms(self.command(path, frames), numpy)
        np.testing.assert_allclose(np.load(theirs), np.load(self.output), rtol=1e-3)
        compare(f"{len(frames):,} frames, ms", ours, "NumPy on a memmap", peer, under(1))

    def libertem(self) -> None:
        """LiberTEM has one core, and a scan whose rows are 200 frames long."""
        from libertem.api import Context
        from libertem.executor.inline import InlineJobExecutor
        from libertem.udf.masks import ApplyMasksUDF

        path, masks = self.folder / "scan.npy", self.masks
        np.save(path, self.frames.reshape(-1, 200, SIDE, SIDE))
        context = Context(InlineJobExecutor(inline_threads=1))
        dataset = context.load("npy", path=str(path))
        udf = ApplyMasksUDF(lambda: masks, mask_count=8, mask_dtype=np.float32, use_torch=False)
        race(
            f"{len(self.frames):,} frames in a file, apply",
            lambda: self.client.apply(np.load(path, mmap_mode="r"), masks),
            "LiberTEM",
            lambda: context.run_udf(dataset, udf)["intensity"].data,
        )


def main() -> None:
    parts = [Bench.formats, Bench.folders, Bench.memmap, Bench.libertem]
    options = command_line(
        __doc__, parts, "programs", frames=20000, threads=1, backend="cpu", rounds=7
    )
    with (
        tempfile.TemporaryDirectory() as folder,
        reticle.Client(backend=options.backend, threads=options.threads) as client,
    ):
        bench = Bench(options, client, Path(folder))
        for part in options.parts:
            part(bench)


if __name__ == "__main__":
    main()
