"""`reticle run` on files, beside `reticle.apply` on the same array in memory.

python bench/files_bench.py BIN_DIR [--frames N] [--threads N] [--backend NAME]

It needs the wheel and h5py. The files are in the kernel's cache. The command's time is the
whole process's, and its radiances must be those of `apply`, bit for bit.
"""

import argparse
import struct
import subprocess
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import h5py
import numpy as np
from jobs_bench import SIDE, Job, counts, floats, in_turn
from numpy.typing import NDArray

import reticle

Save = Callable[[Path, NDArray[np.uint16]], object]


def save_mrc(path: Path, frames: NDArray[np.uint16]) -> None:
    header = struct.pack("<4i", SIDE, SIDE, len(frames), 6).ljust(208, b"\0") + b"MAP DD"
    with path.open("wb") as file:
        file.write(header.ljust(1024, b"\0"))
        frames.tofile(file)


def hdf5_with(**storage: Any) -> Save:
    def save(path: Path, frames: NDArray[np.uint16]) -> None:
        with h5py.File(path, "w") as file:
            file.create_dataset("data", data=frames, **storage)

    return save


# A title, what follows the file's name, and how to write it.
STACKS: list[tuple[str, str, Save]] = [
    (".npy", "", np.save),
    ("raw", f":shape={SIDE}x{SIDE}:type=uint16", lambda path, frames: frames.tofile(path)),
    ("MRC", "", save_mrc),
    ("HDF5, contiguous", "", hdf5_with()),
    ("HDF5, a frame a chunk", "", hdf5_with(chunks=(1, SIDE, SIDE))),
    ("HDF5, 32 frames a chunk", "", hdf5_with(chunks=(32, SIDE, SIDE))),
    ("HDF5, h5py's own chunks", "", hdf5_with(chunks=True)),
    (".npy, Fortran order", "", lambda path, frames: np.save(path, np.asfortranarray(frames))),
]


class Command:
    def __init__(self, options: argparse.Namespace, folder: Path) -> None:
        self.masks, self.output = floats(8), folder / "signal.npy"
        np.save(folder / "masks.npy", self.masks)
        self.words = [options.programs / "reticle", "run", "--reticles", folder / "masks.npy"]
        self.words += ["--output", self.output, "--backend", options.backend]
        self.words += ["--threads", str(options.threads)]

    def on(self, scenes: str, expected: NDArray[Any]) -> Job:
        def job() -> None:
            subprocess.run([*self.words, "--scene", scenes], check=True, capture_output=True)

        job()
        np.testing.assert_array_equal(np.load(self.output), expected)
        return job


def stacks(command: Command, client: reticle.Client, folder: Path, count: int) -> None:
    frames, path = counts(count), folder / "stack.npy"

    def in_memory() -> NDArray[Any]:
        return client.apply(frames, command.masks)

    np.save(folder / "two.npy", frames[:2])
    start_up = command.on(str(folder / "two.npy"), client.apply(frames[:2], command.masks))
    for title, keys, save in STACKS:
        save(path, frames)
        whole = command.on(f"{path}{keys}", in_memory())
        ours, start, peer = (1e3 * time for time in in_turn(whole, start_up, in_memory, rounds=7))
        print(f"{title:26}{ours:6.0f} ms   apply {peer:4.0f} ms   rate x {peer / ours:.2f}", end="")
        print(f"   less {start:.0f} ms for two frames: x {peer / (ours - start):.2f}", flush=True)
        path.unlink()


def folders(command: Command, client: reticle.Client, folder: Path) -> None:
    jobs = []
    for count in 1, 1000, 10000:
        frames, place = counts(count), folder / str(count)
        place.mkdir()
        for i, frame in enumerate(frames):
            np.save(place / f"frame{i}.npy", frame)
        jobs.append(command.on(str(place), client.apply(frames, command.masks)))
    one, few, many = in_turn(*jobs, rounds=7)
    print(f"a folder of 1 file: {one * 1e3:.0f} ms; of 1,000: {few * 1e3:.0f} ms; ", end="")
    print(f"of 10,000: {many * 1e3:.0f} ms, x {many / few:.1f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("programs", type=Path)
    parser.add_argument("--frames", type=int, default=20000)
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--backend", default="cpu")
    options = parser.parse_args()
    with (
        tempfile.TemporaryDirectory() as name,
        reticle.Client(backend=options.backend, threads=options.threads) as client,
    ):
        command = Command(options, Path(name))
        stacks(command, client, Path(name), options.frames)
        folders(command, client, Path(name))


if __name__ == "__main__":
    main()
