"""`reticle run --layers` and `reticle compose`, against layers drawn by NumPy."""

import csv
import math
from pathlib import Path

import numpy as np
import pytest

from programs import fails, finish, radiances, reticle, start
from support import assert_same_bits, reference, whole_numbers

COLUMNS = "frame", "image", "index", "dx", "dy", "angle", "scale", "gain", "mode"
SIZE = "--layers layers.csv --scene-size 12x15"
RUN = "run --reticles masks.npy"


def draw(scene, image, dx=0, dy=0, angle=0, scale=1, gain=1, mode="add"):
    """One layer by its definition: each pixel of the image is a tent, seen from n x n points."""
    (height, width), (h, w) = scene.shape, image.shape
    n = math.ceil(1 / scale)
    points = np.arange(n) / n + (1 / n - 1) / 2
    right = np.add.outer(np.arange(width), points).ravel() - (width - w) // 2 - (w - 1) / 2 - dx
    down = np.add.outer(np.arange(height), points).ravel() - (height - h) // 2 - (h - 1) / 2 + dy
    at = (right + 1j * down[:, None]) * np.exp(1j * math.radians(angle)) / scale

    def tents(positions, side):
        return np.maximum(0, 1 - abs(positions[..., None] + (side - 1) / 2 - np.arange(side)))

    seen = np.einsum("yxr,rc,yxc->yx", tents(at.imag, h), image, tents(at.real, w))
    value = gain * seen.reshape(height, n, width, n).mean((1, 3))
    return scene + value if mode == "add" else scene * (1 - value)


def save_table(rows, path="layers.csv"):
    with open(path, "w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, COLUMNS)
        writer.writeheader()
        writer.writerows(rows)


def save_pgm(path, pixels):
    Path(path).write_bytes(b"P5 %d %d 255\n" % pixels.shape[::-1] + pixels.tobytes())


@pytest.fixture(autouse=True)
def masks(own_folder_and_environment, rng):
    masks = whole_numbers(rng, (5, 8, 9))
    np.save("masks.npy", masks)
    np.save("dot.npy", np.ones((1, 1)))
    return masks


@pytest.fixture
def drawn(rng):
    """Saves a table of four frames, and returns a function that draws it over their scenes."""
    stars, cloud = whole_numbers(rng, (3, 4, 5), np.uint16), rng.integers(0, 256, (6, 7), np.uint8)
    np.save("stars.npy", stars)
    save_pgm("cloud.pgm", cloud)
    rows = [
        {"frame": 3, "image": "stars.npy", "index": 2, "dx": -2.3, "angle": 30, "scale": 1.5},
        {"image": "stars.npy", "dx": 6, "dy": 4.5},
        {"frame": 0, "image": "cloud.pgm", "scale": 0.4, "gain": -0.5},
        {"image": "cloud.pgm", "dx": 1.25, "gain": 0.9, "mode": "occlude"},
        {"frame": 3, "image": "stars.npy", "index": 1, "angle": 90, "mode": "add"},
        {"frame": 1, "image": "stars.npy", "dx": 1000},
    ]
    save_table(rows)

    def over(scenes):
        frames = list(np.broadcast_to(scenes, (4, 12, 15)).astype(np.float64))
        for row in map(dict, rows):
            image = stars[row.pop("index", 0)] if row.pop("image") == "stars.npy" else cloud
            image = np.float32(image / 255) if row.get("mode") == "occlude" else image
            for frame in [row.pop("frame")] if "frame" in row else range(4):
                frames[frame] = draw(frames[frame], image, **row)
        return np.array(frames)

    return over


@pytest.mark.parametrize(
    ("shape", "dtype"), [(None, None), ((12, 15), np.uint16), ((4, 12, 15), np.float64)]
)
def test_layers_are_drawn_in_order_and_composed_scenes_give_the_same_bits(
    drawn, masks, rng, place, shape, dtype
):
    scenes, words = 0, SIZE
    if shape:
        scenes, words = (100 * rng.random(shape)).astype(dtype), "--layers layers.csv --scene s.npy"
        np.save("s.npy", scenes)
    expected = drawn(scenes)
    assert "4 frames of 12 x 15" in finish(start(f"compose {words} --output out.npy {place}"))[1]
    composed = np.load("out.npy")
    assert composed.dtype == (np.float64 if dtype is np.float64 else np.float32)
    np.testing.assert_allclose(composed, expected, rtol=2**-23, atol=1e-6)

    reticle(f"{RUN} {words} --output signal.npy {place}")
    signal = np.load("signal.npy")
    np.testing.assert_allclose(signal, [reference(s, masks, range(5)) for s in expected], 1e-6)
    reticle(f"compose {words} --output out.tif {place}")
    for stack in "out.npy", "out.tif":
        reticle(f"{RUN} --scene {stack} --output again.npy")
        assert_same_bits(np.load("again.npy"), signal)


@pytest.mark.parametrize(
    "flags", ["--per-frame 3", "--samples every.csv", "--samples some.csv --edge zero"]
)
def test_every_way_of_scheduling_agrees_with_the_composed_stack(drawn, place, flags):
    Path("every.csv").write_text("reticle,dx\n1,0.5\n2,-1\n")
    Path("some.csv").write_text("frame,reticle,dy\n2,1,0.5\n0,2,9\n2,0,0\n")
    reticle(f"compose {SIZE} --output out.npy")
    expected = reticle(f"{RUN} --scene out.npy {flags} --output -")
    assert reticle(f"{RUN} {SIZE} {flags} --output - {place}") == expected


def test_rows_with_no_frame_make_one_scene_that_serves_every_frame(masks):
    Path("layers.csv").write_text("image,gain\ndot.npy,3\n")
    Path("s.csv").write_text("frame,reticle\n7,0\n900,1\n")
    assert radiances(reticle(f"{RUN} {SIZE} --output -")) == list(3 * masks[:, 3, 4])
    output = reticle(f"{RUN} {SIZE} --samples s.csv --output -")
    assert radiances(output) == list(3 * masks[:2, 3, 4])


def test_a_stack_keeps_its_length_and_a_frame_may_have_no_layer(place):
    np.save("s.npy", np.ones((3, 1, 1), np.uint8))
    Path("layers.csv").write_text("frame,image\n1,dot.npy\n")
    reticle(f"compose --layers layers.csv --scene s.npy --output out.npy {place}")
    assert np.load("out.npy").ravel().tolist() == [1, 2, 1]
    reticle(f"compose --layers layers.csv --scene-size 1 --output out.npy {place}")
    assert np.load("out.npy").ravel().tolist() == [0, 1]


def test_images_are_found_beside_the_table_under_any_name():
    Path("sky/north").mkdir(parents=True)
    names = ["a b.npy", "c, d.npy", "étoile.npy", "#1.npy", "north\\e.npy"]
    for i, name in enumerate(names):
        np.save(Path("sky", name.replace("\\", "/")), [[10**i]])
    with open("sky/layers.csv", "w", newline="", encoding="utf-8-sig") as file:
        csv.writer(file).writerows([name] for name in ["image", *names])
    reticle("compose --layers sky/layers.csv --scene-size 1 --output out.npy")
    assert np.load("out.npy").item() == 11111


def test_images_of_one_shape_share_a_set_and_each_is_sent_once(node):
    for i in range(100):
        np.save(f"{i}.npy", [[i]])
    save_table({"image": f"{folder}{i}.npy"} for folder in ("", "./") for i in range(100))
    # 100 images are then four sets.
    server = node("--max-reticles-per-set", "30", "--max-sets-per-session", "4")
    place = f"--target {server.address}"
    reticle(f"compose {SIZE} --output out.npy {place}")
    assert np.load("out.npy").sum() == 2 * sum(range(100))
    assert server.metric("reticle_cache_misses_total") == 4
    cause = "line 92: 90.npy: each shape of image takes a set, and the table needs 4 where the"
    fails(f"{RUN} {SIZE} --output - {place}", 2, f"{cause} session has room for 3")


@pytest.mark.large
def test_images_too_large_to_keep_are_read_when_they_are_attached():
    images = np.lib.format.open_memmap("large.npy", "w+", np.float16, (17, 2048, 2048))
    images[:, 1023, 1023] = range(17)
    images.flush()
    save_table({"frame": i, "image": "large.npy", "index": i} for i in range(17))
    words = "compose --layers layers.csv --scene-size 2 --output out.npy"
    reticle(words)
    assert np.load("out.npy")[:, 0, 0].tolist() == list(range(17))
    images[16, 5, 6] = np.nan
    images.flush()
    fails(words, 2, "reticle: layers.csv, line 18: large.npy: image 16, row 5, column 6 is NaN")


@pytest.mark.large
def test_a_long_table_with_rows_in_every_frame(place):
    rows = [{"frame": i, "image": "dot.npy", "gain": i} for i in reversed(range(20_000))]
    save_table(rows + 10 * [{"image": "dot.npy"}])
    words = "--layers layers.csv --scene-size 1 --reticles dot.npy --output out.npy"
    reticle(f"run {words} {place}")
    np.testing.assert_array_equal(np.load("out.npy").ravel(), np.arange(20_000) + 10)


def test_a_huge_frame_number_costs_nothing_until_its_frames_are_asked_for():
    Path("layers.csv").write_text(f"frame,image,gain\n,dot.npy,1\n{10**15},dot.npy,2\n")
    Path("s.csv").write_text(f"frame,reticle\n0,0\n{10**15},0\n")
    words = f"run {SIZE} --reticles dot.npy"
    assert radiances(reticle(f"{words} --samples s.csv --output -")) == [1, 3]
    fails(f"compose {SIZE} --output out.png", 2, f"(layers.csv, line 3 names frame {10**15})")


def test_a_contact_sheet_says_its_scale():
    np.save("s.npy", np.full((2, 2), 290.0))
    Path("layers.csv").write_text("frame,image,gain\n0,dot.npy,-5\n1,dot.npy,20.5\n")
    said = finish(start("compose --layers layers.csv --scene s.npy --output out.png"))[1]
    assert "black is 285 and white is 310.5, in every frame" in said
    assert " ".join(reticle("info out.png").split()).count("shape 2 x 8") == 1


def test_a_column_that_is_ignored_is_named():
    Path("layers.csv").write_text("image,note,rotation\ndot.npy,faint,45°\n", encoding="utf-8")
    said = finish(start(f"compose {SIZE} --output out.npy"))[1]
    assert 'layers.csv: the column "rotation" is unknown, and is ignored' in said
    assert '"note"' not in said


@pytest.mark.parametrize("command", [RUN, "compose"])
@pytest.mark.parametrize(
    ("table", "cause"),
    [
        ("image\ndot.npy\ngone.npy\n", "layers.csv, line 3: gone.npy: cannot open"),
        ("image\nÃ©toile.npy\n", 'save the table as "CSV UTF-8"'),
        ("image,index\nmasks.npy,4\nmasks.npy,5\n", "line 3: there is no index 5: masks.npy has 5"),
        ("image,index\nbad.npy,0\nbad.npy,1\n", "line 3: bad.npy: image 1, row 0, column 1 is NaN"),
        ("image,index\nbad.npy,2\n", "line 2: bad.npy: image 2, row 0, column 0 is infinite, or"),
        ("image,dx\ndot.npy,inf\n", 'layers.csv: line 2: dx: "inf" is not a finite number'),
        ("image,scale\ndot.npy,64\ndot.npy,65\n", "line 3: a scale of 65 is past the limit"),
        ("image,scale\ndot.npy,0.01\n", "line 2: a scale of 0.01 is past the limit of 1/64"),
        ("image,mdoe\ndot.npy,occlude\n", 'line 1: the column "mdoe" is unknown'),
        ("image,mode\ndot.npy,hide\n", 'line 2: mode: "hide" is neither add nor occlude'),
        ("frame,image\n3,dot.npy\n", "line 2: there is no frame 3; the scenes are 0 to 2"),
        ("image\nout.npy\n", "would replace the input"),
        pytest.param(
            "image\n" + "dot.npy\n" * 4098, "line 4098: 4098 layers in a frame exceed", id="layers"
        ),
        pytest.param(
            "image,frame\n" + "dot.npy\n" * 4095 + "dot.npy,1\ndot.npy,2\ndot.npy,2\n",
            "line 4099: frame 2: 4097 layers in a frame exceed the limit of 4096",
            id="layers in one frame",
        ),
    ],
)
def test_bad_layers_are_named_and_spare_the_older_output(command, table, cause):
    np.save("s.npy", np.zeros((3, 12, 15)))
    np.save("bad.npy", [[[0, 0]], [[0, np.nan]], [[1e39, 0]]])
    np.save("out.npy", np.ones((1, 1)))
    Path("layers.csv").write_text(table, encoding="utf-8")
    before = {path: path.read_bytes() for path in Path().iterdir()}
    fails(f"{command} --scene s.npy --layers layers.csv --output out.npy", 2, cause)
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


def test_the_limits_are_those_of_the_node(node):
    Path("layers.csv").write_text("image,scale\ndot.npy,100\n")
    words = f"compose {SIZE} --output out.npy --target "
    reticle(words + node("--max-layer-scale", "100").address)
    np.testing.assert_allclose(
        np.load("out.npy")[0], draw(np.zeros((12, 15)), np.ones((1, 1)), scale=100), 1e-6
    )
    fails(words + node().address, 2, "layers.csv, line 2: a scale of 100 is past the limit")


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (f"{RUN} {SIZE} --samples s.csv", "line 3: there is no frame 2; the last that layers.csv"),
        (f"{RUN} --layers layers.csv", "--scene is required, or --scene-size"),
        (f"{RUN} --scene-size 9", "--scene-size requires --layers"),
        (f"compose {SIZE} --scene dot.npy", "excludes"),
        ("compose --scene dot.npy", "--layers is required"),
        ("compose --layers layers.csv --scene-size 0x4", "--scene-size"),
    ],
)
def test_flags_and_tables_that_conflict(words, cause):
    Path("layers.csv").write_text("frame,image\n1,dot.npy\n")
    Path("s.csv").write_text("frame,reticle\n1,0\n2,0\n")
    fails(f"{words} --output out.npy", 2, cause)
