"""BMP, JPEG, PNG, TIFF and text as programs save them, alone and in folders."""

import gzip
import struct
from pathlib import Path

import numpy as np
import pytest
import tifffile
from PIL import ExifTags, Image, ImageOps

from pixels import reads, refused
from programs import fails, reticle


@pytest.fixture
def greys(rng):
    return rng.integers(0, 256, (12, 5, 7), np.uint8)


@pytest.mark.parametrize("mode", ["1", "L", "P", "RGB", "RGBA"])
def test_bmp_is_its_displayed_grey(mode, greys):
    image = Image.fromarray(greys[0]).convert("L" if mode == "P" else mode)
    if mode == "P":
        image.putpalette([grey for i in range(256) for grey in [255 - i] * 3])
    image.save("a.bmp")
    shown = np.array(Image.open("a.bmp").convert("L"))
    reads("a.bmp", shown)
    reads("a.bmp", shown / 255, "reticles")
    Path("a.bmp").write_bytes(Path("a.bmp").read_bytes()[:-5])
    refused("a.bmp", "truncated")


def bmp_by_hand(shape, bits, compression, palette, data):
    header = struct.pack(
        "<IiiHHI12xI4x", 40, shape[1], shape[0], 1, bits, compression, len(palette)
    )
    colours = b"".join(bytes([grey] * 3 + [0]) for grey in palette)
    start = struct.pack("<2s8xI", b"BM", 54 + len(colours))
    Path("a.bmp").write_bytes(start + header + colours + bytes(data))


def test_bmp_palette_order_rows_from_the_top_and_run_lengths():
    bmp_by_hand((-2, 3), 1, 0, [255, 0], [0x80, 0, 0, 0, 0x60, 0, 0, 0])
    reads("a.bmp", [[0, 255, 255], [255, 0, 0]])
    run, literal, end_of_row, jump, end = [2, 1], [0, 3, 2, 1, 2, 0], [0, 0], [0, 2, 1, 2], [0, 1]
    codes = run + literal + end_of_row + run + jump + run + end
    bmp_by_hand((5, 5), 8, 1, [9, 10, 20], codes)
    reads("a.bmp", [[9] * 5, [9, 9, 9, 10, 10], [9] * 5, [10, 10, 9, 9, 9], [10, 10, 20, 10, 20]])
    bmp_by_hand((1, 6), 4, 2, [9, 10, 20], [3, 0x12, 0, 3, 0x01, 0x20, *end])
    reads("a.bmp", [[10, 20, 10, 9, 10, 20]])
    bmp_by_hand((5, 5), 8, 1, [9, 10, 20], codes[:12])
    refused("a.bmp", "truncated")


@pytest.mark.parametrize(("mode", "progressive"), [("L", False), ("RGB", True)])
def test_grey_jpeg(mode, progressive, greys):
    Image.fromarray(greys[0]).convert(mode).save("a.jpg", progressive=progressive)
    shown = np.array(Image.open("a.jpg").convert("L"))
    reads("a.jpg", shown)
    reads("a.jpg", shown / 255, "reticles", warning="lossy")
    Path("a.jpg").write_bytes(Path("a.jpg").read_bytes()[:-12])
    refused("a.jpg", "truncated")


@pytest.mark.parametrize("name", ["a.png", "a.bmp", "a.tif"])
def test_colour_needs_a_channel(name, greys):
    Image.fromarray(np.dstack(greys[:3])).save(name)
    refused(name, "channel=N")
    reads(f"{name}:channel=2", greys[2])
    reads(f"{name}:channel=all", greys[:3])
    refused(f"{name}:channel=3", "the last is 2")
    refused(f"{name}:channel=alpha", "no alpha")


@pytest.mark.parametrize("kind", ["RGBA.png", "LA.png", "P.png", "RGBA.tif"])
def test_a_mask_drawn_only_in_alpha(kind, greys):
    if kind == "P.png":
        image = Image.fromarray(greys[0])
        image.putpalette([0] * 768)
        image.save(kind, transparency=bytes(range(256)))
    else:
        Image.fromarray(np.dstack([0 * greys[0], greys[0]])).convert(kind[:-4]).save(kind)
    refused(kind, "channel=alpha", "reticles")
    reads(f"{kind}:channel=0", 0 * greys[0], "reticles")
    reads(f"{kind}:channel=alpha", greys[0] / 255, "reticles")
    reads(f"{kind}:channel=alpha:invert=yes", (255 - greys[0]) / 255, "reticles")


def test_the_grey_of_a_clear_pixel_is_no_picture(greys):
    alpha = greys[0] * (greys[0] > 99)
    Image.fromarray(np.dstack([np.uint8(255) * (alpha == 0), alpha])).save("a.png")
    refused("a.png", "channel=alpha", "reticles")  # Black on clear, as Matplotlib saves it.
    for grey in alpha, greys[1]:
        Image.fromarray(np.dstack([grey, alpha])).save("a.png")
        reads("a.png", grey / 255, "reticles")


def test_zero_and_one_is_judged_over_the_whole_set(greys):
    bits = greys[:2] // 128
    tifffile.imwrite("bits.tif", np.array([0 * bits[0], bits[1]]))
    reads("bits.tif", [0 * bits[0], bits[1]], "reticles")
    reads("bits.tif:max=255", np.array([0 * bits[0], bits[1]]) / 255, "reticles")
    reads("bits.tif:invert=yes", [1 + 0 * bits[0], 1 - bits[1]], "reticles")
    reads("bits.tif", [0 * bits[0], bits[1]])
    refused("bits.tif:max=1", "for reticles")
    tifffile.imwrite("deep.tif", bits[0].astype(np.uint16))
    reads("deep.tif bits.tif", [bits[0], 0 * bits[0], bits[1]], "reticles")
    tifffile.imwrite("dim.tif", np.array([bits[0], greys[1]]))
    reads("dim.tif", np.array([bits[0], greys[1]]) / 255, "reticles")


@pytest.mark.parametrize("name", ["a.png", "a.tif"])
def test_a_mask_of_bytes_in_16_bits(name, greys):
    mask = np.uint16(255) * (greys[0] > 127)
    Image.fromarray(mask).save(name)
    refused(name, "max=255", "reticles")
    reads(f"{name}:max=255", mask / 255, "reticles")
    reads(f"{name}:max=65535", mask / 65535, "reticles")
    reads(name, mask)


def test_white_is_zero(greys):
    for options in {}, {"description": "ImageJ=1.54f\n", "metadata": None, "software": False}:
        tifffile.imwrite("a.tif", greys[0], photometric="miniswhite", **options)
        reads("a.tif", greys[0] / 255, "reticles")
    tifffile.imwrite("a.tif", greys[0], photometric="miniswhite", metadata=None, software="Scan")
    reads("a.tif", greys[0])
    refused("a.tif", "invert=yes", "reticles")
    reads("a.tif:invert=no", greys[0] / 255, "reticles")
    reads("a.tif:invert=yes", (255 - greys[0]) / 255, "reticles")


@pytest.mark.parametrize("name", ["a.tif", "a.png", "a.jpg"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_a_picture_is_turned_as_it_says(name, orientation, greys):
    image = Image.fromarray(greys[0])
    image.save(name)
    stored = Image.fromarray(np.array(Image.open(name)))
    stored.getexif()[ExifTags.Base.Orientation] = orientation
    image.save(name, exif=stored.getexif())
    reads(name, ImageOps.exif_transpose(stored))
    reads(f"{name}:raw=yes", stored)


@pytest.mark.parametrize("name", ["a.tif", "a.png", "a.bmp"])
def test_gzipped_picture(name, greys):
    Image.fromarray(greys[0]).save(name)
    Path(f"{name}.gz").write_bytes(gzip.compress(Path(name).read_bytes()))
    reads(f"{name}.gz", greys[0])


@pytest.mark.parametrize(
    ("flavour", "axes"),
    [("imagej", "TZCYX"), ("ome", "TCZYX"), ("ome", "CZTYX"), ("shaped", "TCZYX")],
)
def test_tiff_pages_that_are_channels(flavour, axes, greys):
    stack = greys.reshape(2, 3, 2, 5, 7)
    tifffile.imwrite(
        "a.tif", stack, metadata={"axes": axes}, photometric="minisblack", **{flavour: True}
    )
    refused("a.tif", "channel=N")
    reads("a.tif:channel=all", greys)
    reads("a.tif:channel=1", stack.take(1, axes.index("C")).reshape(-1, 5, 7))


@pytest.mark.parametrize("options", [{"imagej": True, "byteorder": ">"}, {"rowsperstrip": 2}])
def test_tiff_stack_behind_one_directory(options, greys):
    stack = greys.astype(np.uint16) * 200
    tifffile.imwrite("a.tif", stack, truncate=True, metadata={"axes": "TYX"}, **options)
    with tifffile.TiffFile("a.tif") as file:
        assert len(file.pages) == 1
    reads("a.tif", stack)
    reads("a.tif:axes=yxf", np.moveaxis(stack, -1, 0))
    Path("a.tif").write_bytes(Path("a.tif").read_bytes()[:-30])
    refused("a.tif", "12 frames")


def test_tiff_with_several_series(greys):
    for stack in greys[:5], greys[5:10]:
        tifffile.imwrite("a.tif", stack, truncate=True, append=True)
    refused("a.tif", "stands for a whole stack")
    series = '<Pixels DimensionOrder="XYZCT" PhysicalSizeZ="0.5" SizeC="2" SizeT="1" SizeZ="3"/>'
    tifffile.imwrite("a.tif", greys, description=f"<OME>{series * 2}</OME>", metadata=None)
    reads("a.tif:channel=1", greys[[3, 4, 5, 9, 10, 11]])
    unlike = series + series.replace('C="2" SizeT="1"', 'C="1" SizeT="2"')
    tifffile.imwrite("a.tif", greys, description=f"<OME>{unlike}</OME>", metadata=None)
    refused("a.tif:channel=1", "no channel 1")


def test_metamorph_stack(greys):
    planes = (33629, "2I", 3, [1] * 6, True)
    tifffile.imwrite("a.stk", greys[0], metadata=None, extratags=[planes])
    with Path("a.stk").open("ab") as file:
        file.write(greys[1:3].tobytes())
    reads("a.stk", greys[:3])


def test_text_cut_into_frames(greys):
    with Path("a.txt").open("w") as file:
        for frame in greys:
            np.savetxt(file, frame, "%d", header="next")
    refused("a.txt", ":shape=5x7")
    reads("a.txt:shape=60x7", greys.reshape(-1, 7))
    reads("a.txt:shape=5x7", greys)
    refused("a.txt:shape=7x5", "cannot be cut")
    np.savetxt("rows.txt", greys.reshape(12, -1), "%d")
    reads("rows.txt:shape=5x7", greys)


def test_text_that_may_begin_with_its_axes(greys):
    counted = np.column_stack([1 + np.arange(5), greys[0]])
    np.savetxt("counted.txt", counted, "%d")
    refused("counted.txt", "labels=yes")
    reads("counted.txt:labels=no", counted)
    reads("counted.txt:labels=yes", greys[0])
    np.savetxt("counted.txt", counted[:, ::-1], "%d")
    refused("counted.txt", "last column")
    wavelengths = np.round(np.linspace(400, 700.4, 7), 1)
    headed = np.vstack([wavelengths, greys[0]])
    np.savetxt("a.csv", headed, "%g", ",")
    refused("a.csv", "header=yes")
    reads("a.csv:header=yes", greys[0])
    reads("a.csv:header=no", headed)
    np.savetxt("a.csv", np.column_stack([[0, 2.5, 2, 1.5, 1, 0.5], headed]), "%g", ",")
    refused("a.csv:header=yes", "labels=yes")
    refused("a.csv:labels=yes", "header=yes")
    reads("a.csv:header=yes:labels=yes", greys[0])
    Path("a.csv").write_text("time" + Path("a.csv").read_text()[1:])
    refused("a.csv", "labels=yes")
    reads("a.csv:labels=yes", greys[0])
    ramp = np.add.outer(np.arange(5), 2 * np.arange(7))
    np.savetxt("a.csv", ramp, "%d", ",")
    reads("a.csv", ramp)


def test_folder_is_its_images_in_numeric_order(greys):
    Path("f/inner").mkdir(parents=True)
    for i, frame in enumerate(greys):
        Image.fromarray(frame).save(
            f"f/{'fF'[i % 2]}rame{i}.{['png', 'BMP', '001'][i % 3]}", ["PNG", "BMP", "TIFF"][i % 3]
        )
    for other in "Thumbs.db", ".frame3.png", "._frame3.png", "notes.txt", "inner/frame0.png":
        Path("f", other).write_text("1 2\n")
    reads("f", greys)
    reads("f/", greys / 255, "reticles")
    fails("rotate --template f/frame0.png:channel=0 --output f/frame0.png", 2, "would replace")
    Path("f/frame20.png").touch()
    refused("f", "f/frame20.png: the file is empty")
    Path("empty").mkdir()
    refused("empty", "no image files")


def test_folder_of_text_or_raw_files(greys):
    greys[1:3, 0, :3] = [[255, 216, 255], [31, 139, 8]]  # As JPEG and gzip start.
    Path("f").mkdir()
    for i, frame in enumerate(greys):
        np.savetxt(f"f/{i}.csv", np.column_stack([np.arange(5), frame]), "%d", ",")
        frame.tofile(f"f/{i}.raw")
    Path("f/README.txt").write_text("Run 4\n")
    reads("f:labels=yes", greys)
    reads("f:shape=5x7:type=uint8", greys)
    refused("f", "labels=yes")
    Image.fromarray(greys[0]).save("f/preview.png")
    reads("f", greys[0], warning="12 text files are left out")


def test_several_files_keep_their_order_and_their_own_scales(greys):
    for i in 1, 2, 9, 10, 11:
        Image.fromarray(greys[i]).save(f"m{i}.png")
    refused("m1.png m10.png m2.png", "m10.png is given before m2.png")
    refused("m1.png m10.png m2.png", "--order numeric", "reticles")
    reads("m1.png m10.png m2.png --order given", greys[[1, 10, 2]])
    reads("m1.png m10.png m2.png --order numeric", greys[[1, 2, 10]] / 255, "reticles")
    reads("m11.png m10.png m9.png", greys[[11, 10, 9]])
    Image.fromarray(greys[0] > 100).save("bits.png")
    reads("m1.png bits.png", [greys[1] / 255, greys[0] > 100], "reticles")


def test_layers_and_templates_take_the_same_names(greys):
    np.savez("a.npz", star=greys[0], other=greys[1])
    Image.fromarray(greys[2] // 128).save("cloud.png")
    Path("l.csv").write_text("image,mode\na.npz:star,add\ncloud.png:max=1,occlude\n")
    reticle("compose --layers l.csv --scene-size 5x7 --output out.npy")
    np.testing.assert_array_equal(np.load("out.npy")[0], greys[0] * (greys[2] < 128))
    Path("l.csv").write_text("image,mode\na.npz:other,add\ncloud.png,occlude\n")
    reticle("compose --layers l.csv --scene-size 5x7 --output out.npy")
    np.testing.assert_array_equal(np.load("out.npy")[0], greys[1] * (greys[2] < 128))
    reticle("rotate --template a.npz:other:max=255 --count 1 --output out.npy")
    np.testing.assert_array_equal(np.load("out.npy")[0], np.float32(greys[1] / 255))


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        (":chanel=1", '"chanel=1" is unknown'),
        (":frames", "no named arrays"),
        (":axes=yy", "axes= takes"),
        (":max=0", "max= takes"),
        (":axes=yx:axes=xy", "twice"),
        (":shape=2x2", "for raw files and text"),
        (":labels=yes", "for text"),
        (":header=yes", "for text"),
        (":invert=yes", "for unsigned integers"),
    ],
)
def test_a_key_that_would_do_nothing_is_refused(keys, cause, greys):
    np.save("a.npy", greys)
    refused("a.npy" + keys, cause, "reticles")
    np.save(f"a.npy{keys}.npy", greys)
    reads(f"a.npy{keys}.npy", greys)
