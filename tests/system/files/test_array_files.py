"""MATLAB, HDF5, NumPy, FITS, MRC, ENVI and raw files, as their own libraries write them."""

import gzip
import re
import shlex
import struct
import zipfile
import zlib
from pathlib import Path

import h5py
import hdf5storage
import mrcfile
import numpy as np
import pytest
import scipy.io
import scipy.sparse
from astropy.io import fits

from pixels import reads, refused
from programs import fails, radiances, reticle


@pytest.fixture
def scan(rng):
    return rng.integers(0, 4096, (2, 3, 5, 7), np.uint16)


def as_matlab(frames):
    """Row, column, and then the frames' axes, the fastest first."""
    return np.moveaxis(frames.T, 0, 1)


def save_mat(version, **variables):
    if version == "7.3":
        hdf5storage.savemat("a.mat", variables, store_python_metadata=False)
    else:
        scipy.io.savemat("a.mat", variables, do_compression=version == "7")


@pytest.mark.parametrize("version", ["6", "7", "7.3"])
def test_mat_variables_fields_and_cells(version, scan):
    cells = np.empty((1, 2), object)
    cells[0, :] = [scan[0, 0] / 4, scan[0, 1].astype(np.int32)]
    run = {"rate": 250.0, "camera": {"frames": as_matlab(scan[1]).astype(np.float32)}}
    save_mat(version, scan=as_matlab(scan), open=as_matlab(scan[0] > 2000), run=run, cells=cells,
             field=scan[0, 0] * 1j, first=scan[0], note="text")  # fmt: skip
    reads("a.mat:scan", scan.swapaxes(0, 1))  # As MATLAB has it: 3 x 2 frames.
    reads("a.mat:scan", scan, "reticles")
    reads("a.mat:open", scan[0] > 2000, "reticles")
    reads("a.mat:run.camera.frames", scan[1])
    reads("a.mat:cells{1}", scan[0, 0] / 4)
    reads("a.mat:first:axes=fyx", scan[0])
    refused("a.mat", "run.camera.frames (5 x 7 x 3 float32)")
    refused("a.mat:field", "complex")
    refused("a.mat:note", "not numbers")
    Path("a.mat").write_bytes(Path("a.mat").read_bytes()[:-40])
    refused("a.mat:note", "truncated")


@pytest.mark.parametrize("version", ["6", "7", "7.3"])
def test_mat_array_of_structs(version, scan):
    runs = np.empty((1, 2), [("image", object), ("none", object)])
    runs[0, 0], runs[0, 1] = (scan[0, 0], np.zeros((0, 3))), (scan[0, 1], np.zeros((0, 3)))
    save_mat(version, runs=runs)
    reads("a.mat:runs(2).image", scan[0, 1])
    refused("a.mat:runs(1).none", "empty")


@pytest.mark.parametrize("version", ["6", "7"])
def test_mat_sparse(version, scan):
    dense = np.where(scan[0, 0] > 3000, scan[0, 0] / 8, 0)
    sparse = scipy.sparse.csc_matrix
    save_mat(version, real=sparse(dense), flags=sparse(dense > 0), s={"none": sparse((5, 7))})
    reads("a.mat:real", dense)
    reads("a.mat:flags", dense > 0)
    reads("a.mat:s.none", 0 * dense)


def test_mat_73_sparse(scan):
    sparse = scipy.sparse.csc_matrix(np.where(scan[0, 0] > 3000, scan[0, 0] / 8, 0))
    save_mat("7.3", rate=1.0)
    with h5py.File("a.mat", "a") as file:
        group = file.create_group("mask")
        group.attrs.update(MATLAB_class=np.bytes_("double"), MATLAB_sparse=np.uint64(5))
        group.update(data=sparse.data, ir=np.uint64(sparse.indices), jc=np.uint64(sparse.indptr))
    reads("a.mat", sparse.toarray())


def mat_by_hand(order, sides, values, compressed):
    """A double array whose values are stored as bytes, as MATLAB does if they fit."""

    def element(kind, data):
        return struct.pack(order + "II", kind, len(data)) + data + bytes(-len(data) % 8)

    shape = struct.pack(f"{order}{len(sides)}I", *sides)
    flags = element(6, struct.pack(order + "II", 6, 0))
    array = element(14, flags + element(5, shape) + element(1, b"a") + element(2, values))
    if compressed:
        packed = zlib.compress(array)
        array = struct.pack(order + "II", 15, len(packed)) + packed
    header = b"MATLAB 5.0".ljust(124) + struct.pack(order + "HH", 0x100, 0x4D49)
    Path("a.mat").write_bytes(header + array)


@pytest.mark.parametrize("order", "<>")
@pytest.mark.parametrize("compressed", [False, True])
def test_mat_narrowed_doubles_in_either_order(order, compressed, scan):
    frames = scan[0].astype(np.uint8)
    mat_by_hand(order, (5, 7, 3), as_matlab(frames).tobytes("F"), compressed)
    reads("a.mat", frames)
    mat_by_hand(order, (4000, 4000, 100), bytes(64), compressed)
    refused("a.mat", "fewer values")


def test_mat_is_read_as_far_as_its_damage(scan):
    save_mat("6", a=scan[0, 0], last=np.array(["ab", "cd"]))
    whole = Path("a.mat").read_bytes()
    # Octave gives this array of characters a length that is 4 too great.
    at = whole.index(b"last") - 40
    assert whole[at] == len(whole) - at - 4
    Path("a.mat").write_bytes(whole[:at] + bytes([whole[at] + 4]) + whole[at + 1 :])
    reads("a.mat", scan[0, 0])
    Path("a.mat").write_bytes(whole[:-16])
    reads("a.mat:a", scan[0, 0])
    refused("a.mat", "truncated")


def test_mat_with_a_wrong_checksum(scan):
    save_mat("7", a=scan[0, 0])
    whole = Path("a.mat").read_bytes()
    Path("a.mat").write_bytes(whole[:-1] + bytes([whole[-1] ^ 1]))
    refused("a.mat", "damaged")


@pytest.mark.parametrize("kind", ["?", "i1", "<u2", ">u2", ">i4", "<f2", ">f2", ">f4", "<f8"])
@pytest.mark.parametrize("storage", [{}, {"chunks": (2, 2, 3, 4), "compression": "gzip"}])
def test_hdf5_types(kind, storage, scan):
    values = (
        scan > 2000
        if kind == "?"
        else (scan / 4 - 100 * ("u" not in kind)).astype("i2").astype(kind)
    )
    with h5py.File("a.h5", "w", userblock_size=1024) as file:
        file.create_dataset("data", data=values, **storage)
    reads("a.h5", values)


def test_hdf5_links_lead_to_one_dataset(scan):
    with h5py.File("frames.h5", "w") as file:
        file["entry/instrument/detector/data"] = scan
        file["entry/data/data"] = file["entry/instrument/detector/data"]
        file["alias"] = h5py.SoftLink("/entry/data/data")
        file["lost"] = h5py.SoftLink("/nowhere")
        file["entry/data/x"] = np.arange(3.0)
        file["names"] = np.full((2, 2), b"text")
    reads("frames.h5", scan)
    reads("frames.h5:entry/instrument/detector/data", scan)
    refused("frames.h5:/entry", "/entry/data/data (2 x 3 x 5 x 7 uint16)")
    with h5py.File("master.h5", "w") as file:
        file["data"] = h5py.ExternalLink("frames.h5", "/alias")
        layout = h5py.VirtualLayout(scan.shape[1:], scan.dtype)
        layout[:] = h5py.VirtualSource("frames.h5", "alias", scan.shape)[1]
        file.create_virtual_dataset("t=1:virtual", layout)
    reads("master.h5:/data", scan)
    reads("master.h5:/t=1:virtual", scan[1])
    h5py.File("frames.h5", "w").close()
    refused("master.h5:/t=1:virtual", "lacks alias")
    Path("frames.h5").unlink()
    refused("master.h5:/data", "frames.h5, which is missing")
    refused("master.h5:/t=1:virtual", "frames.h5, which is missing")


def test_hdf5_that_is_partly_written_or_in_a_raw_file(scan):
    Path("a.raw").touch()
    with h5py.File("a.h5", "w") as file:
        file.create_dataset("outside", data=scan, external="a.raw")
        file.create_dataset("dot", (50, 512, 512), "u1", chunks=(1, 8, 8), compression="gzip")[
            0, 3, 3
        ] = 7
    reads("a.h5:outside", scan)
    Path("a.raw").write_bytes(scan.tobytes()[:-2])
    refused("a.h5:outside", "truncated")
    assert reticle("info a.h5:dot:raw=yes").split()[-2:] == ["sum", "7"]


def test_hdf5_that_cannot_be_read_says_why(scan):
    with h5py.File("a.h5", "w") as file:
        odd = file.create_dataset("odd", (5, 7), "u1", compression=305, allow_unknown_filter=True)
        odd.id.write_direct_chunk((0, 0), b"packed")
        file.create_dataset("unwritten", (10**9, 64, 64), "f4")
        file.create_dataset("hollow", (10**9, 64, 64), "f4", chunks=(1, 64, 64))[0] = 1
        file["complex"] = scan * 1j
    refused("a.h5:odd", "filter 305")
    refused("a.h5:unwritten", "ever written")
    refused("a.h5:hollow", "promises")
    refused("a.h5:complex", "complex")
    Path("a.h5").write_bytes(Path("a.h5").read_bytes()[:3000])
    assert len(refused("a.h5", "truncated").splitlines()) == 1


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
def test_npz(save, scan):
    save("a.npz", scan=scan, fortran=np.asfortranarray(scan.astype(">f4")), notes=np.array([{}]))
    reads("a.npz:scan", scan)
    reads("a.npz:fortran", scan, "reticles")
    reads("a.npz:fortran", scan)
    refused("a.npz:notes", "not a real number")
    save("one.npz", scan=scan, x=np.arange(7), names=np.full((2, 2), "a"))
    reads("one.npz", scan)


def test_npz_that_is_damaged_or_claims_too_much(scan):
    np.savez("a.npz", scan=scan)
    whole = Path("a.npz").read_bytes()
    Path("a.npz").write_bytes(whole.replace(scan[1, 2].tobytes(), bytes(70)))
    refused("a.npz", "CRC")
    header = {"descr": "<f8", "fortran_order": False, "shape": (1000, 4000, 4000)}
    with (
        zipfile.ZipFile("a.npz", "w", zipfile.ZIP_DEFLATED) as file,
        file.open("a.npy", "w") as one,
    ):
        np.lib.format.write_array_header_1_0(one, header)
    refused("a.npz", "promises")


def test_axes_and_channels_of_an_array(scan):
    np.save("last.npy", np.moveaxis(scan, (0, 1), (2, 3)).copy())
    reads("last.npy:axes=yxf", scan)
    reads("last.npy:axes=yxfc:channel=2", scan[:, 2])
    np.save("rgb.npy", np.moveaxis(scan[0], 0, -1).copy())
    reads("rgb.npy:channel=1", scan[0, 1])
    reads("rgb.npy:axes=xyf", scan[0].transpose(0, 2, 1))
    refused("rgb.npy", "channel=N")
    reads("rgb.npy:axes=fyx", np.load("rgb.npy"))
    refused("rgb.npy:channel=3", "the last is 2")
    refused("rgb.npy:axes=yx", "does not fit")
    np.save("many.npy", scan.reshape(1, 2, *[1] * 20, 3, 5, 7))
    reads("many.npy", np.load("many.npy"))


def test_frames_on_the_last_axis_are_noticed(rng):
    np.save("scenes.npy", rng.random((8, 9, 20)))
    np.save("masks.npy", rng.random((6, 8, 9)))
    words = "run --scene scenes.npy --reticles masks.npy --output -"
    np.save("narrow.npy", rng.random((8, 9, 6)))
    fails(words.replace("scenes", "narrow"), 2, ":axes=yxf after narrow.npy")
    fails(
        "run --scene masks.npy scenes.npy --reticles masks.npy --output -", 2, "scenes.npy:axes=yxf"
    )
    save_mat("7", masks=np.load("masks.npy").transpose(0, 2, 1))
    np.save("scene.npy", rng.random((9, 8)))
    reads_anyway = "run --scene scene.npy --reticles a.mat --edge zero --output -"
    fails(reads_anyway, 2, ":axes=fyx after a.mat")
    fails(words, 2, ":axes=yxf after scenes.npy")
    for axes, frames in ("fyx", 8), ("yxf", 20):
        signal = reticle(words.replace("scenes.npy", f"scenes.npy:axes={axes}"))
        assert len(radiances(signal)) == frames * 6


@pytest.mark.parametrize("kind", ["RICE_1", "GZIP_2", "PLIO_1", "HCOMPRESS_1"])
def test_fits_tiles(kind, scan):
    values = scan.astype(np.int16) if kind == "PLIO_1" else scan
    fits.CompImageHDU(values, compression_type=kind).writeto("a.fits")
    reads("a.fits", scan)


def test_fits_tiles_that_span_frames(scan):
    fits.CompImageHDU(scan[None], tile_shape=(1, 2, 2, 3, 4)).writeto("a.fits")
    reads("a.fits", scan)
    reads("a.fits:axes=fyxff", np.moveaxis(scan, (0, 1), (2, 3)))


def test_fits_quantized_floats_keep_their_nan(rng):
    values = rng.normal(100, 5, (20, 30)).astype(np.float32)
    values[3, 4] = np.nan
    fits.CompImageHDU(values, quantize_method=1).writeto("a.fits")
    assert "not finite 1 pixels" in " ".join(reticle("info a.fits").split())
    reads("a.fits --missing skip", np.nan_to_num(fits.getdata("a.fits")))


@pytest.mark.parametrize("name", ["a.fits", "a.fits.gz"])
def test_fits_extensions(name, scan):
    table = fits.BinTableHDU.from_columns([fits.Column("x", "E", array=[1])], name="STARS")
    images = [fits.ImageHDU(one, name="SCI") for one in (scan, scan[1, 0])]
    fits.HDUList([fits.PrimaryHDU(), table, *images]).writeto(name)
    refused(name, "SCI (2 x 3 x 5 x 7 uint16), 3 (5 x 7 uint16)")
    reads(f"{name}:sci", scan)
    reads(f"{name}:3", scan[1, 0])
    reads(f"{name}:2:axes=fcyx:channel=1", scan[:, 1])
    refused(f"{name}:STARS", "table")
    refused(f"{name}:4", "no array is named")


def test_the_image_that_a_fits_file_is_for(scan):
    error, science = fits.ImageHDU(scan[0, 0], name="ERR"), fits.ImageHDU(scan[0, 1], name="SCI")
    for i, (primary, others, meant) in enumerate(
        [(scan[1], [science], scan[1]), (None, [error], scan[0, 0]),
         (None, [error, science], scan[0, 1])]
    ):  # fmt: skip
        fits.HDUList([fits.PrimaryHDU(primary), *others]).writeto(f"{i}.fits")
        reads(f"{i}.fits", meant)
    reads("2.fits:raw=yes", scan[0, 1] - 32768.0)


def test_gzipped_image_past_the_limit_is_refused_from_its_start(rng):
    header = fits.Header(
        {"SIMPLE": True, "BITPIX": 8, "NAXIS": 2, "NAXIS1": 17000, "NAXIS2": 17000}
    )
    start = header.tostring().encode() + rng.bytes(1 << 19) + bytes(9 << 20)
    Path("a.fits.gz").write_bytes(gzip.compress(start, 1)[:-20])
    refused("a.fits.gz", "17000 x 17000 exceeds the limit")
    Path("a.fits.gz").write_bytes(gzip.compress(start[:17000])[:-20])
    refused("a.fits.gz", "truncated")


@pytest.mark.parametrize("kind", ["i1", ">i2", "<u2", "<f2", ">f4"])
def test_mrc(kind, scan):
    with mrcfile.new("a.mrc") as file:
        file.set_data(scan.astype(kind))
        file.set_extended_header(np.zeros(13, "V7"))
    reads("a.mrc", scan.astype(kind))
    whole = Path("a.mrc").read_bytes()
    Path("old.st").write_bytes(whole[:208] + bytes(8) + whole[216:])
    reads("old.st", scan.astype(kind))
    Path("a.mrc").write_bytes(whole[:-1])
    refused("a.mrc", "truncated")


@pytest.mark.parametrize(
    ("interleave", "axes"), [("bsq", (0, 1, 2)), ("BIL", (1, 0, 2)), ("bip", (1, 2, 0))]
)
@pytest.mark.parametrize("order", ["", "Byte Order = 1"])
def test_envi(interleave, axes, order, scan):
    Path("a.dat").write_bytes(
        b"12345" + scan[0].transpose(axes).astype(">u2" if order else "<u2").tobytes()
    )
    header = f"ENVI\ndescription = {{\nlines = 9}}\nsamples=7\nlines   = 5\nbands = 3\n{order}\n"
    header += f"header offset = 5\ndata type = 12\ninterleave = {interleave}\n"
    Path("a.hdr").write_text(header, newline="\r\n")
    reads("a.hdr", scan[0])
    reads("a.dat:channel=2", scan[0, 2])
    reads("a.dat a.hdr", scan[0])
    reads("a.dat:channel=0 a.hdr:channel=2", scan[0, ::2])
    Path("a.hdr").write_text(header.replace("samples=7", "samples=8"))
    refused("a.hdr", "truncated")


def test_raw(scan):
    Path("a.bin").write_bytes(b"abc" + scan.astype(">i4").tobytes())
    reads("a.bin:shape=5x7:type=int32:order=big:skip=3", scan.reshape(-1, 5, 7))
    refused("a.bin:shape=5x7:type=int32", "3 bytes are left over")
    refused("a.bin:type=int32", "shape=")
    np.save("a.npy", scan)
    refused("a.npy:shape=2x2:type=uint8", "this is NumPy")


def test_a_long_stack_has_the_same_bits_mapped_and_read(rng, node):
    frames = rng.integers(0, 4096, (50, 90, 60, 64), np.uint16)
    masks = rng.integers(0, 9, (3, 60, 64))
    np.save("masks.npy", masks)
    exact = np.tensordot(frames, masks, ((2, 3), (1, 2))).astype(float)
    for skip in 1, 2:
        Path(f"{skip}.raw").write_bytes(bytes(skip) + frames.tobytes())
    with h5py.File("a.h5", "w", userblock_size=512) as file:
        file.create_dataset("frames", data=frames, chunks=(1, 1, 60, 64))
        file.create_dataset("rows", data=frames, chunks=(3, 64, 60, 64))
        file.create_dataset("slabs", data=frames, chunks=(7, 90, 60, 64))
        gap = file.create_dataset("gap", frames.shape, frames.dtype, chunks=(1, 90, 60, 64))
        gap[:30], gap[31:] = frames[:30], frames[31:]
    with h5py.File("new.h5", "w", libver="latest") as file:
        for name, most in {"first": (None, 90), "second": (50, None), "wide": (60, 200)}.items():
            file.create_dataset(name, data=frames, chunks=(1, 45, 60, 64), maxshape=(*most, 60, 64))
    raw = ".raw:shape=60x64:type=uint16:skip="
    names = [f"1{raw}1", f"2{raw}2", f"2{raw}2 --target {node().address}"]
    names += ["new.h5:first", "new.h5:second", "new.h5:wide"]
    for name in *names, "a.h5:frames", "a.h5:rows", "a.h5:slabs", "a.h5:gap":
        reticle(f"run --scene {name} --reticles masks.npy --output out.npy")
        if name == "a.h5:gap":
            exact[30] = np.nan
        np.testing.assert_array_equal(np.load("out.npy").reshape(exact.shape), exact, name)


def test_info_lists_arguments_that_a_shell_takes_as_they_are(scan):
    names = ["/plain", "/it's $(rm x); `a`"]
    with h5py.File("a.h5", "w") as file:
        file.update(dict.fromkeys([*names, "/\x1b[2J"], scan))
    output = reticle("info a.h5")
    assert "\x1b" not in output
    listed = [shlex.split(line[15:]) for line in output.splitlines()[2:]]
    assert [words[0] for words in listed] == [f"a.h5:{name}" for name in sorted(names)]
    assert listed[0][1:] == ["2", "x", "3", "x", "5", "x", "7", "uint16"]
    assert "frames 6, as 2 x 3" in " ".join(reticle("info a.h5:/plain").split())


def test_a_matlab_scan_keeps_its_axes_in_the_signal_and_the_plot(rng):
    scan = rng.integers(0, 99, (5, 7, 4, 6), np.uint16)
    save_mat("7", scan=scan)
    np.save("a.npy", scan.transpose(2, 3, 0, 1))
    np.save("masks.npy", rng.random((2, 5, 7)))
    for kind in "mat", "npy":
        reticle(f"run --scene a.{kind} --reticles masks.npy --output {kind}.npy --plot {kind}.svg")
    np.testing.assert_array_equal(np.load("mat.npy"), np.load("npy.npy"), strict=True)
    pictures = [re.findall('base64,[^"]+', Path(n).read_text()) for n in ("mat.svg", "npy.svg")]
    assert pictures[0] == pictures[1] != []
