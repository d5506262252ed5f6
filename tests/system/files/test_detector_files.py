"""HDF5 as detectors write it: filtered, in parts, unfinished, or still being written."""

import os
from pathlib import Path

import h5py
import hdf5plugin
import numpy as np
import pytest
import tifffile

from pixels import IN_PLACE, reads, refused
from programs import finish, start
from support import BIN

DEAD = 2**32 - 1


@pytest.fixture
def frames(rng):
    return rng.integers(0, 4096, (6, 5, 7), np.uint32)


def save(name, values, path="data", **options):
    with h5py.File(name, "w") as file:
        file.create_dataset(path, data=values, **options)


FILTERS = {
    "bshuf": hdf5plugin.Bitshuffle(),
    "lz4": hdf5plugin.LZ4(),
    "blosc": hdf5plugin.Blosc(),
    "zstd": hdf5plugin.Zstd(),
    "lzf": {"compression": "lzf"},
}


@pytest.mark.parametrize("name", FILTERS)
def test_filters_need_no_variable(name, frames, monkeypatch):
    if name == "blosc":  # Blosc keeps one context for the whole process.
        monkeypatch.setenv("ASAN_OPTIONS", "detect_leaks=0")
    listing = BIN.parent / "hdf5-plugins.txt"
    if name == "zstd" and listing.exists() and "serial" in listing.read_text():
        pytest.skip("Debian has no package of this plugin.")
    values = np.repeat(frames[:, :1, :1] + np.eye(5, 7, dtype="u4"), 40, 0)
    save("a.h5", values, chunks=(80, 5, 7), **FILTERS[name])
    with h5py.File("a.h5") as file:
        assert file["data"].id.get_chunk_info(0).size < values.nbytes / 4
    reads("a.h5", values)


def test_a_master_file_is_all_its_parts_less_the_pixel_mask(frames):
    frames[3, 2, 2] = DEAD
    flags = np.zeros((5, 7), np.uint32)
    flags[0, 1], flags[4, 4] = 2, 1 << 31  # Dead, and virtual.
    with h5py.File("run_master.h5", "w") as file:
        file["entry/instrument/detector/detectorSpecific/pixel_mask"] = flags
        file["entry/instrument/detector/detectorSpecific/flatfield"] = np.ones((5, 7))
        for i, part in enumerate(np.split(frames, [4, 5]), 1):
            name = f"run_data_{i:06}.h5"
            save(name, part, "entry/data/data", chunks=(1, 5, 7), **FILTERS["bshuf"])
            file[f"entry/data/data_{i:06}"] = h5py.ExternalLink(name, "/entry/data/data")
    alive = np.where(frames == DEAD, np.nan, frames)
    reads("run_data_000001.h5", alive[:4])
    alive[:, 0, 1] = np.nan
    reads("run_master.h5", alive)
    reads("run_master.h5:entry/data/data_000002", alive[4:5])
    reads("run_master.h5:raw=yes", frames)
    refused("run_data_000001.h5 run_master.h5", "name only one")
    Path("run_data_000002.h5").unlink()
    refused("run_master.h5", "run_data_000002.h5, which is missing")
    save("other.h5", frames)
    reads("other.h5", frames)


@pytest.mark.parametrize("options", [{}, {"compression": "gzip"}, {"fillvalue": 9}])
@pytest.mark.parametrize("libver", ["earliest", "v110"])
def test_chunks_that_were_never_written_are_absent(options, libver, frames):
    meant = np.full(frames.shape, np.nan)
    with h5py.File("a.h5", "w", libver=libver) as file:
        data = file.create_dataset("data", frames.shape, "u2", chunks=(2, 3, 4), **options)
        for box in np.s_[:2], np.s_[4:, 3:, :4]:
            data[box] = meant[box] = frames[box]
        stored = data[:]
    reads("a.h5", meant)
    reads("a.h5:axes=yxf", np.moveaxis(meant, -1, 0))
    reads("a.h5:raw=yes", stored)


def save_virtual(name, source, shape, frames=np.s_[:]):
    layout = h5py.VirtualLayout((6, 5, 7), "u4")
    layout[frames] = h5py.VirtualSource(source, "data", shape)
    with h5py.File(name, "w") as file:
        file.create_virtual_dataset("data", layout)


def test_virtual_datasets_at_any_depth(frames):
    with h5py.File("part.h5", "w") as file:
        file.create_dataset("data", (3, 5, 7), "u4", chunks=(1, 5, 7))[:2] = frames[:2]
    save_virtual("inner.h5", "part.h5", (3, 5, 7), np.s_[1::2])
    save_virtual("outer.h5", "inner.h5", (6, 5, 7))
    meant = np.full(frames.shape, np.nan)
    meant[[1, 3]] = frames[:2]
    reads("outer.h5", meant)
    save("part.h5", frames[:2])
    refused("outer.h5", "takes more")
    Path("part.h5").unlink()
    refused("outer.h5", "part.h5, which is missing")
    save_virtual("part.h5", "part.h5", (6, 5, 7))
    refused("part.h5", "circle")


def test_virtual_dataset_that_grows_with_its_sources(frames):
    layout = h5py.VirtualLayout((2, 5, 7), "u4", maxshape=(None, 5, 7))
    for i, part in enumerate([frames[::2], frames[1:2]]):
        save(f"{i}.h5", part, maxshape=(None, 5, 7))
        source = h5py.VirtualSource(f"{i}.h5", "data", (1, 5, 7), maxshape=(None, 5, 7))
        layout[i : h5py.h5s.UNLIMITED : 2] = source[: h5py.h5s.UNLIMITED]
    with h5py.File("a.h5", "w", libver="v110") as file:
        file.create_virtual_dataset("data", layout)
    meant = frames[:5].astype(float)
    meant[3] = np.nan
    reads("a.h5", meant)


def test_a_file_that_is_still_being_written(frames):
    with h5py.File("a.h5", "w", libver=("v110", "v110")) as file:
        data = file.create_dataset("data", data=frames[:2], maxshape=(None, 5, 7))
        file.flush()
        refused("a.h5", "close it in the program that writes it")
        file.swmr_mode = True
        data.resize(6, 0)
        data[2:] = frames[2:]
        data.flush()
        reads("a.h5", frames)


def test_a_file_from_a_newer_library_is_called_that(frames):
    save("a.h5", frames)
    whole = Path("a.h5").read_bytes()
    Path("a.h5").write_bytes(whole[:8] + b"\x09" + whole[9:])
    assert "damaged" not in refused("a.h5", "newer HDF5")


@pytest.mark.parametrize("change", ["cut", "rewritten"])
@pytest.mark.parametrize("name", ["a.h5", "a.npy", "a.tif"])
def test_an_input_that_changes_fails_the_run(name, change, rng):
    stack = rng.integers(1, 99, (3000, 8, 8), np.uint8)
    save("a.h5", stack, chunks=(1, 8, 8))
    np.save("a.npy", stack)
    tifffile.imwrite("a.tif", stack)
    np.save("masks.npy", np.ones((40, 8, 8)))
    # The command cannot finish until its output is read.
    process = start(f"run --scene {name} --reticles masks.npy --output - {IN_PLACE}")
    assert process.stdout.read(1)
    if change == "cut":
        os.truncate(name, Path(name).stat().st_size // 2)
    else:
        with Path(name).open("r+b") as file:
            file.seek(stack.size // 2)
            file.write(b"\0")
    assert f"{name} has changed during the run" in finish(process, 2)[1]
