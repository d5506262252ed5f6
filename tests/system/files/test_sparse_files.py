"""SciPy's and MATLAB's sparse files, as their own libraries write them."""

import re
import subprocess
import zipfile
from pathlib import Path

import h5py
import hdf5storage
import numpy as np
import pytest
import scipy.io
import scipy.sparse

from pixels import IN_PLACE, reads, refused
from programs import SANITIZED, fails, finish, radiances, reticle
from support import BIN

RUN = f"run --scene scene.npy --output - {IN_PLACE} --reticles "


@pytest.fixture
def masks(rng):
    np.save("scene.npy", rng.random((6, 8)))
    return rng.integers(1, 100, (4, 6, 8)) * (rng.random((4, 6, 8)) < 0.2)


def save_npz(array, kind="csr", name="a.npz", **options):
    scipy.sparse.save_npz(name, scipy.sparse.coo_array(array).asformat(kind), **options)


def save_mat(version, matrix):
    """Saves a variable as MATLAB does, which SciPy cannot do for version 7.3."""
    matrix = scipy.sparse.csc_matrix(matrix)
    if version != "7.3":
        scipy.io.savemat("a.mat", {"A": matrix}, do_compression=version == "7")
        with open("a.mat", "r+b") as file:
            file.write(b"MATLAB 5.0 MAT-file, Platform: GLNXA64,")
        return
    hdf5storage.savemat("a.mat", {"rate": 1.0}, store_python_metadata=False, truncate_existing=True)
    with h5py.File("a.mat", "a") as file:
        group, is_logical = file.create_group("A"), matrix.dtype == bool
        group.attrs["MATLAB_class"] = np.bytes_("logical" if is_logical else "double")
        group.attrs["MATLAB_sparse"] = np.uint64(matrix.shape[0])
        group.create_dataset("jc", data=np.uint64(matrix.indptr), compression="gzip")
        if matrix.nnz:
            group.update(data=matrix.data.astype("u1" if is_logical else "f8"))
            group.update(ir=np.uint64(matrix.indices))


def rewrite(**changes):
    """Replaces arrays of a.npz, or with None removes them."""
    with np.load("a.npz") as archive:
        arrays = {**archive, **changes}
    np.savez("a.npz", **{name: array for name, array in arrays.items() if array is not None})


@pytest.mark.parametrize("compressed", [False, True])
@pytest.mark.parametrize("kind", ["csr", "csc", "coo", "bsr", "dia"])
def test_every_format_of_scipy(masks, kind, compressed):
    for array, expected in (masks[0], masks[0]), (masks.reshape(4, -1), masks):
        matrix = scipy.sparse.coo_matrix(array / 8)
        matrix = matrix.tobsr((2, 4)) if kind == "bsr" else matrix.asformat(kind)
        scipy.sparse.save_npz("a.npz", matrix, compressed)
        reads("a.npz", expected / 8, "reticles")
    reads("a.npz:shape=6x8", masks / 8)


@pytest.mark.parametrize(
    ("index", "value"), [("i8", "?"), ("u2", "i1"), (">i4", ">f4"), ("u8", "u8"), ("i2", "g")]
)
def test_any_types(masks, index, value):
    matrix = scipy.sparse.csr_array(masks.reshape(4, -1))
    save_npz(matrix)
    indices, indptr = matrix.indices.astype(index), matrix.indptr.astype(index)
    rewrite(data=matrix.data.astype(value), indices=indices, indptr=indptr)
    reads("a.npz", masks.astype(value), "reticles")


def test_arrays_of_one_axis_or_many(masks):
    for kind in "coo", "csr":
        save_npz(masks[1].ravel(), kind)
        reads("a.npz", masks[1], "reticles")
    save_npz(masks.reshape(2, 2, 6, 8), "coo")
    reads("a.npz", masks, "reticles")
    reads("a.npz", masks.reshape(2, 2, 6, 8))
    save_npz(np.moveaxis(masks, 0, 2), "coo")
    reads("a.npz:axes=yxf:max=4", masks / 4, "reticles")
    reads("a.npz:channel=2", masks[2], "reticles")


def test_arrays_in_fortran_order(masks):
    for kind, member in ("bsr", "data"), ("dia", "data"), ("coo", "coords"):
        array = masks if kind == "coo" else masks[0]
        matrix = scipy.sparse.coo_array(array)
        scipy.sparse.save_npz(
            "a.npz", matrix.tobsr((3, 2)) if kind == "bsr" else matrix.asformat(kind)
        )
        with np.load("a.npz") as archive:
            turned = np.asfortranarray(archive[member])
        rewrite(**{member: turned})
        reads("a.npz", array, "reticles")


def test_pydatas_archives(masks):
    arrays = {"data": masks[masks != 0], "coords": np.argwhere(masks).T, "shape": masks.shape}
    for name in {}, {"format": "coo"}:
        np.savez("a.npz", **arrays, **name, fill_value=0)
        reads("a.npz", masks, "reticles")
    rewrite(fill_value=np.nan)
    refused("a.npz", "fill_value is nan", "reticles")
    rewrite(fill_value=0, format="gcxs")
    refused("a.npz", '"gcxs" is not read', "reticles")


@pytest.mark.parametrize("values", [[0.5, 2, 3, -3], [True] * 4])
def test_entries_at_one_place_add_as_in_scipy(values):
    matrix = scipy.sparse.coo_array((values, ([1, 1, 0, 0], [2, 2, 1, 1])), (2, 3))
    scipy.sparse.save_npz("a.npz", matrix)
    reads("a.npz", matrix.toarray(), "reticles")
    reads("a.npz", matrix.toarray())


def test_a_mask_in_each_column_and_either_order_of_pixels(masks):
    save_npz(masks.reshape(4, -1).T)
    reads("a.npz", masks, "reticles")
    save_npz(masks.swapaxes(1, 2).reshape(4, -1))
    reads("a.npz:pixels=by-column", masks, "reticles")
    np.save("dense.npy", masks)
    refused("dense.npy:pixels=by-row", "pixels= is for sparse", "reticles")
    np.savez("dense.npz", masks)
    refused("dense.npz:shape=6x8", "shape= is for", "reticles")


@pytest.mark.parametrize("version", ["6", "7", "7.3"])
def test_matlabs_masks_are_flattened_column_by_column(masks, version):
    flat = masks.swapaxes(1, 2).reshape(4, -1) / 8
    for matrix, expected in (flat, masks / 8), (flat.T > 0, masks > 0), (0 * flat, 0 * masks):
        save_mat(version, matrix)
        reads("a.mat", expected, "reticles")
    save_mat(version, masks[0] / 8)
    reads("a.mat", masks[0] / 8, "reticles")
    reads("a.mat:axes=xy", masks[0].T / 8, "reticles")


def test_a_mat_file_from_scipy_must_say_its_order(masks):
    scipy.io.savemat("a.mat", {"A": scipy.sparse.csc_matrix(masks.reshape(4, -1) / 8)})
    fails(RUN + "a.mat", 2, "add :pixels=by-row")
    reads("a.mat:pixels=by-row", masks / 8, "reticles")


def test_one_flattened_mask_of_matlab(masks):
    save_mat("7", masks[0].reshape(-1, 1, order="F") / 8)
    reads("a.mat", masks[0] / 8, "reticles")


def test_flattened_masks_for_other_scenes_are_not_taken_for_one_mask(masks):
    save_npz(masks.reshape(4, -1)[:, :40])
    fails(RUN + "a.npz --edge zero", 2, "has no column for each of the scenes' 48 pixels")


def test_octaves_sparse_logical_is_named(masks):
    save_mat("6", np.ones((6, 8), bool))
    with open("a.mat", "r+b") as file:
        file.seek(144)  # This byte is the variable's class, for which Octave writes uint8's.
        file.write(b"\x09")
    fails(RUN + "a.mat", 2, "save double() of it")


def test_other_uses_have_the_results_of_the_dense_file(masks, place):
    np.save("a.npy", masks[0, :3, :5] / 100)
    save_npz(np.load("a.npy"))
    save_mat("7", np.load("a.npy"))
    Path("s.csv").write_text("dx,dy\n0.5,1\n-1,0\n")
    for use in "--reticles {} --samples s.csv", "--template {} --count 3", "--reticles {} a.npy":
        words = f"run --scene scene.npy --output - {place} {use}"
        dense, *others = (reticle(words.format(name)) for name in ("a.npy", "a.npz", "a.mat"))
        assert others == [dense] * 2
    Path("layers.csv").write_text("image,dx,id\na.npz,1,7\na.mat,-1,8\n")
    reticle(f"compose --scene-size 3x7 --layers layers.csv --output out.npy {place}")
    layer = np.load("a.npy")
    expected = np.pad(layer, [(0, 0), (2, 0)]) + np.pad(layer, [(0, 0), (0, 2)])
    np.testing.assert_allclose(np.load("out.npy")[0], expected, 1e-6)


def test_several_files_make_one_sparse_set_whose_zeros_may_leave_the_scene(masks, place):
    masks[:, :, 6:] = 0
    masks[3, 0, 5] = 1
    save_npz(masks[:3].reshape(3, -1))
    save_mat("7", masks[3] / 1)
    words = f"run --scene scene.npy --reticles a.npz a.mat --samples s.csv --output - {place}"
    Path("s.csv").write_text("reticle,dx\n1,2\n3,2\n")
    expected = (np.load("scene.npy")[:, 2:] * masks[[1, 3], :, :6]).sum((1, 2))
    np.testing.assert_allclose(radiances(reticle(words)), expected, 1e-14)
    Path("s.csv").write_text("reticle,dx\n1,2\n3,2.5\n")
    assert "reticle 3 leaves" in fails(words, 2, "s.csv, line 3: at dx = 2.5")


def test_info_reads_only_the_entries():
    corners = ([2.5, -1], ([0, 1999], [0, 4096**2 - 1]))
    scipy.sparse.save_npz("a.npz", scipy.sparse.csr_array(corners, (2000, 4096**2)))
    assert re.search(r"2000 x 16777216 sparse float64\n.*:shape=HxW", reticle("info a.npz"))
    said = " ".join(reticle("info a.npz:shape=4096x4096").split())
    assert "frames 2000 shape 4096 x 4096" in said
    assert said.endswith("not 0 2 pixels range -1 to 2.5 sum 1.5")


@pytest.mark.parametrize(
    ("kind", "changes", "cause"),
    [
        ("csr", {"indptr": [0, 2, 1, 3]}, "mask 1: the file is damaged: by indptr"),
        ("csr", {"indptr": [0, 1, 2, 2**40]}, "mask 2: the file is damaged: by indptr"),
        ("csr", {"indptr": [1, 1, 2, 3]}, "mask 0: the file is damaged: by indptr"),
        ("csr", {"indptr": [0, 3]}, "indptr has 2 numbers, and the shape calls for 4"),
        ("csr", {"indptr": None}, "it has no indptr"),
        (
            "csr",
            {"indices": [0, 48, 1]},
            "mask 1: the file is damaged: the index (1, 48) is outside",
        ),
        ("csr", {"indices": [0, 1, -1]}, "mask 2: the file is damaged: the index (2, -1)"),
        ("csr", {"indices": [0, 1.5, 2]}, "indices holds 1.5"),
        ("csr", {"indices": [0, 1]}, "indices has the shape (2)"),
        ("csr", {"data": [1, 1, np.nan]}, "reticle 2"),
        ("csr", {"data": [1, 1e39, 1]}, "reticle 1"),
        ("csr", {"data": [1j, 1, 1]}, "complex"),
        ("csr", {"shape": [3, -48]}, "its shape holds -48"),
        ("csr", {"shape": [3, 70000]}, "no column for each of the scenes' 48 pixels"),
        ("csr", {"shape": [3, 6, 8]}, "cannot have 3 axes"),
        ("csr", {"format": b"lil"}, '"lil" is not read'),
        ("csc", {"indices": [0, 1, 3]}, "the index (3, 2) is outside the shape 3 x 48"),
        ("coo", {"col": [0, 1, 48]}, "mask 2: the file is damaged"),
        ("coo", {"shape": [2**40, 48]}, "reticles in a set exceed the limit"),
        ("coo", {"shape": [2**40, 2**40]}, "too large"),
        ("coo", {"shape": [0, 48]}, "empty"),
        ("bsr", {"data": np.ones((3, 2, 1))}, "blocks of 2 x 1 do not tile it"),
        ("dia", {"offsets": [0, 1]}, "offsets has the shape (2)"),
    ],
)
def test_damage_is_named(masks, kind, changes, cause):
    save_npz(np.eye(3, 48), kind)
    rewrite(**changes)
    assert "reticle: a.npz: " in fails(RUN + "a.npz", 2, cause)


def test_sizes_that_lie_are_refused_unread(masks):
    save_npz(np.eye(3, 48), "coo")
    rewrite(data=None)
    with zipfile.ZipFile("a.npz", "a") as archive, archive.open("data.npy", "w") as member:
        header = {"descr": "<f8", "fortran_order": False, "shape": (2**40,)}
        np.lib.format.write_array_header_1_0(member, header)
    fails(RUN + "a.npz", 2, "a.npz: the file is truncated or damaged: data has no room")
    save_mat("7.3", np.eye(48, 3))
    with h5py.File("a.mat", "a") as file:
        file["A/jc"][3] = 2**40
    fails(RUN + "a.mat", 2, "a.mat: mask 2: the file is damaged: by jc")
    with h5py.File("a.mat", "a") as file:
        for name in "A/ir", "A/data":
            del file[name]
            file.create_dataset(name, (2**40,), "u8", chunks=(1024,))
    fails(RUN + "a.mat", 2, "a.mat: the MAT-file is truncated or damaged")


@pytest.mark.parametrize("name", ["a.npz", "a.mat"])
def test_thousands_of_apertures_in_a_large_frame_stay_sparse(rng, name):
    side, count = 4200, 2000  # That is more than a dense reticle may have.
    scene = rng.integers(0, 256, (side, side), np.uint8)
    np.save("scene.npy", scene)
    rows, columns = rng.integers(0, side - 7, (2, count, 1)) + np.indices((7, 7)).reshape(2, 1, -1)
    pixels = rows * side + columns if name == "a.npz" else columns * side + rows
    entries = np.ones(pixels.size), (np.arange(count).repeat(49), pixels.ravel())
    matrix = scipy.sparse.coo_array(entries, (count, side**2))
    save_npz(matrix) if name == "a.npz" else save_mat("7", matrix.T)
    script = 'exec "$@"' if SANITIZED else 'ulimit -v 1000000 && exec "$@"'
    command = ["bash", "-c", script, "bash", BIN / "reticle", *(RUN + name).split()]
    process = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)
    assert radiances(finish(process)[0]) == list(scene[rows, columns].sum(1))
