"""Files that say how their values are scaled, which are absent, and where their planes are."""

from pathlib import Path

import h5py
import netCDF4
import numpy as np
import pytest
import tifffile

from pixels import reads, refused


@pytest.fixture
def counts(rng):
    counts = rng.integers(1, 100, (3, 5, 7))
    counts[0, 1, 2] = counts[2, 4, 0] = 120
    return counts


def without(values, is_absent):
    return np.where(is_absent, np.nan, values)


def save_netcdf(values, fill_value=None, frames=None, **attributes):
    with netCDF4.Dataset("a.nc", "w") as file:
        for name, length in zip("tyx", (frames, *values.shape[1:]), strict=True):
            file.createDimension(name, length)
        variable = file.createVariable("v", values.dtype, tuple("tyx"), fill_value=fill_value)
        variable.set_auto_maskandscale(False)
        variable[: len(values)] = values
        variable.setncatts(attributes)


@pytest.mark.parametrize(
    ("kind", "said"),
    [
        ("i2", {"scale_factor": 0.01, "add_offset": 273.15, "fill_value": 120}),
        ("u1", {"scale_factor": 0.5, "missing_value": np.uint8([7, 120])}),
        ("f4", {"fill_value": 120}),
        ("i1", {"_Unsigned": "true", "fill_value": -120}),
        ("i2", {"valid_range": np.int16([5, 110])}),
        *[(kind, {"frames": 4}) for kind in ("i2", "u2", "i4", "u4", "i8", "u8", "f4", "f8")],
    ],
    ids=str,
)
def test_netcdf_is_read_as_its_own_library_reads_it(kind, said, counts):
    stored = (-counts if "_Unsigned" in said else counts).astype(kind)
    save_netcdf(stored, **said)
    with netCDF4.Dataset("a.nc") as file:
        meant = file["v"][:].astype(float).filled(np.nan)
    assert np.isnan(meant).any()
    reads("a.nc", meant)
    if "frames" not in said:
        reads("a.nc:raw=yes", stored)


def test_a_mask_has_no_absent_pixel(counts):
    save_netcdf(counts.astype("i2"), 120, scale_factor=0.25)
    refused("a.nc", "raw=yes", "reticles")
    save_netcdf(counts.astype("i2"), -1, scale_factor=0.25)
    reads("a.nc", counts / 4, "reticles")
    save_netcdf(np.uint8(counts > 50), 0)
    reads("a.nc", counts > 50, "reticles")


def test_plain_hdf5_has_cf_attributes_but_no_default_fill(counts):
    counts[1, 1, 1] = 65535
    with h5py.File("a.h5", "w") as file:
        file["a"] = counts.astype(">u2")
        file["a"].attrs.update(scale_factor=2, _FillValue=np.uint16(120))
        file["b"] = counts
        file["b"].attrs["scale_factor"] = [1, 2, 3]
    reads("a.h5:a", without(2 * counts, counts == 120))
    refused("a.h5:b", "scale_factor")


@pytest.mark.parametrize("prefix", ["", "counts_", "attributes"])
def test_nexus_adds_its_offset_and_then_scales(prefix, counts):
    with h5py.File("a.nxs", "w") as file:
        file["entry/detector/counts"] = counts
        group = file.create_group("entry/plot")
        group.attrs.update(NX_class="NXdata", signal="counts")
        group["counts"] = file["entry/detector/counts"]
        if prefix == "attributes":
            group["counts"].attrs.update(scaling_factor=0.5, offset=-3)
        else:
            group.update({f"{prefix}scaling_factor": 0.5, f"{prefix}offset": -3})
    reads("a.nxs", (counts - 3) * 0.5)
    reads("a.nxs:raw=yes", counts)


@pytest.mark.parametrize(
    ("interleave", "axes"), [("bsq", (0, 1, 2)), ("bil", (1, 0, 2)), ("bip", (1, 2, 0))]
)
def test_envi_gains_offsets_and_ignored_value(interleave, axes, counts):
    counts.transpose(axes).astype("<i2").tofile("a.img")
    header = f"ENVI\nsamples=7\nlines=5\nbands=3\ndata type=2\ninterleave={interleave}\n"
    header += "data gain values = {\n 0.5, 2,\n 3}\ndata offset values = {1, 0, -4}\n"
    header += "data ignore value = 1.2e+002\nreflectance scale factor = 10000.000\n"
    Path("a.hdr").write_text(header)
    meant = without((counts.T * [0.5, 2, 3] + [1, 0, -4]).T / 10000, counts == 120)
    reads("a.hdr", meant)
    reads("a.img:channel=2", meant[2])
    reads("a.hdr:raw=yes", counts)
    Path("a.hdr").write_text(header.replace("1, 0, -4", "1, 0"))
    refused("a.hdr", "2 data offset values for 3 bands")


@pytest.mark.parametrize(
    ("kind", "text"),
    [("u1", "120"), ("i2", "-9999"), ("f4", "-3.40282346638529e+38"), ("f4", "-9999.9"),
     ("i8", "-9223372036854775807")],
)  # fmt: skip
def test_gdal_no_data(kind, text, counts):
    stored = counts.astype(kind)
    stored[counts == 120] = np.dtype(kind).type(text)
    tags = [(42113, "s", 0, text, True)]
    tifffile.imwrite("a.tif", stored, photometric="minisblack", extratags=tags)
    reads("a.tif", without(counts, counts == 120))


def test_a_page_that_marks_absent_pixels_is_not_passed_over(counts):
    tifffile.imwrite("a.tif", counts[0], metadata=None)
    tifffile.imwrite("a.tif", counts[0] < 120, metadata=None, append=True, subfiletype=4)
    refused("a.tif", "marks pixels as absent")
    reads("a.tif:raw=yes", counts[0])


def test_gdal_scales_each_band(counts):
    items = '<Item sample="1" role="scale">0.5</Item><Item sample="2" role="offset">-1</Item>'
    tags = [(42112, "s", 0, f"<GDALMetadata>{items}</GDALMetadata>", True)]
    tifffile.imwrite("a.tif", np.dstack(counts).astype("u2"), photometric="rgb", extratags=tags)
    reads("a.tif:channel=all", [counts[0], counts[1] / 2, counts[2] - 1])
    reads("a.tif:channel=1", counts[1] / 2)
    reads("a.tif:channel=1:raw=yes", counts[1])


def test_imagej_calibration_and_palette(counts):
    def save(**options):
        tifffile.imwrite("a.tif", counts[0].astype("u1"), imagej=True, **options)

    save(metadata={"cf": 0, "c0": -32.5, "c1": 0.25})
    reads("a.tif", counts[0] / 4 - 32.5)
    save(metadata={"cf": 1, "c0": 0, "c1": 1, "c2": 2})
    refused("a.tif", "not a straight line")
    reads("a.tif:raw=yes", counts[0])
    save(colormap=np.arange(768, dtype="u2").reshape(3, 256) * 80)
    reads("a.tif", counts[0])


def test_ome_planes_are_where_the_description_puts_them(rng):
    pages = rng.integers(0, 256, (4, 5, 7), np.uint8)

    def save(data, times=2):
        sizes = f'SizeX="7" SizeY="5" SizeZ="1" SizeC="2" SizeT="{times}"'
        pixels = f'<Image><Pixels DimensionOrder="XYCZT" {sizes}>{data}</Pixels></Image>'
        text = f'<?xml version="1.0"?><OME UUID="urn:uuid:1">{pixels}</OME>'
        tifffile.imwrite("a.tif", pages, photometric="minisblack", description=text, metadata=None)

    data = '<TiffData FirstC="1" IFD="0"/><TiffData FirstT="1" IFD="1" PlaneCount="2"/>'
    save(data + '<TiffData IFD="3"/>')
    reads("a.tif:channel=0", pages[[3, 1]])
    reads("a.tif:channel=all", pages[[3, 0, 1, 2]])
    other = '<TiffData IFD="3"><UUID FileName="b.tif">urn:uuid:2</UUID></TiffData>'
    for flawed in (data,), (data + other,), ("<TiffData/>", 3), ("<TiffData/>", 1):
        save(*flawed)
        refused("a.tif:channel=0", "disagree")
        reads("a.tif:raw=yes", pages)
