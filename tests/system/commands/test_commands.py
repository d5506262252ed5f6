"""`reticle` on users' files, and `reticle load`."""

import json
import signal
import subprocess
import time
from pathlib import Path

import numpy as np
import pytest

from programs import FRAMES, fails, finish, load, radiances, reticle, start
from stock import impostor
from support import BIN, ROOT, SHARED, reference, whole_numbers

RUN = "run --scene scenes.npy --reticles masks.npy "


@pytest.fixture
def images(rng):
    scenes, masks = whole_numbers(rng, (3, 9, 11), np.uint16), whole_numbers(rng, (5, 4, 6))
    np.save("scenes.npy", scenes)
    np.save("masks.npy", masks)
    return scenes, masks


@pytest.mark.skipif(not SHARED.is_dir(), reason="there is no shared folder")
def test_thermal_frame_is_exact_here_and_on_a_server(node):
    case = SHARED / "cases/thermal-conical"
    words = f"run --scene {case}/scene.npy --reticles {case}/reticles.npy"
    words += f" --samples {case}/samples.csv --output -"
    here, said = finish(start(words))
    assert "in this process" in said
    server = node()
    there, said = finish(start(f"{words} --target {server.address}"))
    assert f"on {server.address}" in said
    assert here == there
    exact = radiances((case / "expected.csv").read_text())
    np.testing.assert_allclose(radiances(here), exact, rtol=1e-14, atol=0)


@pytest.mark.parametrize("dtype", ["i1", "i2", ">i2", "i4", "u4", ">u4", "f2"])
def test_every_type_is_exact_here_and_on_a_server(images, node, rng, dtype):
    masks, limits = images[1], np.iinfo("i1" if dtype == "f2" else dtype)
    scenes = rng.integers(limits.min, limits.max, (7, 9, 11), endpoint=True).astype(dtype)
    np.save("scenes.npy", scenes)
    expected = np.array([reference(scene, masks, np.arange(5)) for scene in scenes])
    for target in "", f" --target {node().address}":
        reticle(f"{RUN}--output all.npy{target}")
        np.testing.assert_array_equal(np.load("all.npy"), expected)
        # With other samples for each frame, the frames go one by one.
        reticle(f"{RUN}--per-frame 1 --output each.npy{target}")
        np.testing.assert_array_equal(
            np.load("each.npy")[:, 0], expected[range(7), np.arange(7) % 5]
        )


def test_spin_goes_on_from_frame_to_frame_and_file_to_file(images):
    scenes, masks = images
    np.save("last.npy", scenes[0] + 0.5)
    reticle("run --scene scenes.npy last.npy --reticles masks.npy --per-frame 3 --output out.npy")
    frames = enumerate([*scenes, scenes[0] + 0.5])
    expected = [reference(scene, masks, np.arange(3 * i, 3 * i + 3) % 5) for i, scene in frames]
    np.testing.assert_array_equal(np.load("out.npy"), expected)
    assert len(radiances(reticle(RUN + "--output -"))) == 15


@pytest.mark.parametrize("table", [None, "reticle,dx\n4,1\n0,0\n", "by frame"])
def test_frames_that_share_their_samples_go_as_a_stack(node, rng, table):
    scenes, masks = whole_numbers(rng, (400, 4, 8), np.uint8), rng.integers(0, 2, (5, 4, 6), bool)
    np.save("scenes.npy", scenes[:-1])
    np.save("last.npy", scenes[-1].astype(np.float32))
    np.save("masks.npy", masks)
    words = "run --scene scenes.npy last.npy --reticles masks.npy --output out.npy"
    if table == "by frame":
        table = "frame,reticle,dx\n" + "".join(f"{f},4,1\n{f},0,0\n" for f in range(400))
    if table:
        Path("samples.csv").write_text(table)
        words += " --samples samples.csv"
    samples = ([4, 0], [1, 0]) if table else (range(5),)
    server = node()
    for place in "", f" --target {server.address}":
        reticle(words + place)
        np.testing.assert_array_equal(
            np.load("out.npy"), [reference(s, masks, *samples) for s in scenes]
        )
    assert server.metric(FRAMES) == 400
    assert server.metric('reticle_stage_seconds_count{stage="device"}') == 1


@pytest.mark.large
def test_a_run_in_place_outlasts_its_timeout_while_it_is_stopped(rng):
    np.save("scenes.npy", rng.random((60, 256, 256), np.float32))
    np.save("masks.npy", rng.random((2, 256, 256), np.float32))
    words = RUN + "--per-frame 2000 --output -"
    process = start(words + " --timeout 0.2 --retry-for 0")
    try:
        first = process.stdout.readline()  # The run cannot end until the rest has been read.
        process.send_signal(signal.SIGSTOP)
        time.sleep(3)
        process.send_signal(signal.SIGCONT)
        assert first + process.stdout.read() == reticle(words)
        finish(process)
    finally:
        process.kill()


def test_table_names_frames_in_any_order(images):
    scenes, masks = images
    Path("s.csv").write_text("frame,reticle,dy\n2,1,0\n0,4,-9\n2,3,1\n")
    output = reticle(RUN + "--samples s.csv --edge zero --output -")
    assert [line[:3] for line in output.splitlines()] == ["fra", "0,0", "2,0", "2,1"]
    assert radiances(output) == [0, *reference(scenes[2], masks, [1, 3], 0, [0, 1])]
    np.save("scenes.npy", scenes[1])  # A lone image serves every frame.
    output = reticle(RUN + "--samples s.csv --edge zero --output -")
    assert radiances(output)[1:] == list(reference(scenes[1], masks, [1, 3], 0, [0, 1]))


@pytest.mark.parametrize("remote", [False, True])
@pytest.mark.parametrize("by_frame", [False, True])
def test_offsets_may_lie_between_pixels(images, node, remote, by_frame):
    scenes, masks = images
    rows = [(4, 0.25, -1.5), (0, -1.75, 0), (2, 3.0000000000000004, 2), (1, 1, 0.125)]
    frames = [rows[f:] + rows[:f] if by_frame else rows for f in range(3)]
    table = [f"{f},{r},{x},{y}\n" for f, rows in enumerate(frames) for r, x, y in rows]
    Path("s.csv").write_text("frame,reticle,dx,dy\n" + "".join(table))
    place = f"--target {node().address}" if remote else ""
    reticle(f"{RUN} --samples s.csv --output out.npy {place}")
    expected = [
        [blended(scene, masks, r, round(x, 9), y) for r, x, y in rows]
        for scene, rows in zip(scenes, frames, strict=True)
    ]
    np.testing.assert_array_equal(np.load("out.npy"), expected)


def test_missing_pixels_are_skipped_on_any_node(images, node):
    scenes, masks = np.float32(images[0]), images[1]
    scenes[:, 4, 5] = np.nan
    np.save("scenes.npy", scenes)
    reticle(f"{RUN} --missing skip --output out.npy --target {node().address}")
    expected = [reference(scene, masks, range(5)) for scene in np.nan_to_num(scenes)]
    np.testing.assert_array_equal(np.load("out.npy"), expected)


def blended(scene, masks, index, dx, dy):
    (x, s), (y, t) = divmod(dx, 1), divmod(dy, 1)
    around = reference(
        scene, masks, index, np.int64([x, x + 1] * 2), np.int64([y, y, y + 1, y + 1])
    )
    return around @ [(1 - s) * (1 - t), s * (1 - t), (1 - s) * t, s * t]


def test_template_gives_the_same_bits_stored_exact_and_from_a_file(images, rng):
    np.save("template.npy", rng.random((20, 20)))
    recipe = "--template template.npy --size 8x9 --interpolation bicubic"
    stored = reticle(f"run --scene scenes.npy {recipe} --count 5 --output - --plot signal.svg")
    Path("angles.csv").write_text("angle\n0\n72\n144\n216\n288\n")
    assert reticle(f"run --scene scenes.npy {recipe} --samples angles.csv --output -") == stored
    reticle(f"rotate {recipe} --count 5 --output masks.npy")
    assert reticle(RUN + "--output -") == stored
    assert "<svg" in Path("signal.svg").read_text()


@pytest.mark.parametrize(
    ("table", "flags", "cause"),
    [
        ("reticle\n0\n5\n", "", "s.csv, line 3: there is no reticle 5"),
        ("reticle,dx\n0,4\n", "", "line 2: at dx = 4, dy = 0 the 4 x 6 reticle leaves"),
        ("reticle,dx\n0,3.25\n", "", "line 2: at dx = 3.25, dy = 0 the 4 x 6 reticle leaves"),
        ("frame,reticle\n3,0\n", "", "there is no frame 3"),
        ("angle\n0\n", "", "need --template"),
        ("frame,reticle\n0,0\n1,0\n1,0\n", "", "CSV"),
        ("reticle\n0\n", "--scene masks.npy", "masks.npy is 4 x 6, but scenes.npy is 9 x 11"),
        ("reticle\n0\n", "--scene nothing.npy", "nothing.npy"),
        ("reticle\n0\n", "--per-frame 2", "excludes"),
        ("reticle\n0\n", "--target a:b", "is not an address"),
    ],
)
def test_bad_input_is_named_and_spares_the_older_output(images, table, flags, cause):
    Path("s.csv").write_text(table)
    Path("out.npy").write_text("older")
    before = sorted(Path().iterdir())
    fails(f"{RUN} --samples s.csv --output out.npy {flags}", 2, cause)
    assert Path("out.npy").read_text() == "older"
    assert sorted(Path().iterdir()) == before


@pytest.mark.parametrize(
    "words",
    [
        RUN + "--output ./scenes.npy",
        RUN + "--output link.npy",
        RUN + "--samples s.csv --output s.csv",
        "rotate --template template.npy --output template.npy",
    ],
)
def test_output_never_replaces_an_input(images, words):
    Path("s.csv").write_text("reticle\n0\n")
    Path("link.npy").symlink_to("masks.npy")
    np.save("template.npy", images[1][0])
    before = {path: path.read_bytes() for path in Path().iterdir()}
    fails(words, 2, "would replace the input")
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


@pytest.mark.parametrize("flag", ["--rate", "--precision", "--duration"])
def test_load_refuses_nan(flag):
    fails(f"load --size 8 {flag} nan", 2, f"{flag}: nan is not a number")


def test_non_finite_reticle_is_named(images):
    images[1][3, 2, 1] = np.nan
    np.save("masks.npy", images[1])
    fails(RUN + "--output -", 2, "masks.npy: reticle 3, row 2, column 1 is nan")


def test_absent_server_is_worth_another_try(images):
    fails(RUN + "--output - --target unix:nobody --retry-for 0.1", 75, "unix:nobody")


def test_info_describes_a_file(images):
    scenes = images[0]
    lines = [" ".join(line.split()) for line in reticle("info scenes.npy").splitlines()]
    assert {"frames 3", "shape 9 x 11", f"sum {scenes.sum()}"} <= set(lines)
    assert f"range {scenes.min()} to {scenes.max()}" in lines


def test_info_gives_the_limits_of_layers(node):
    server = node("--max-layers-per-frame", "7", "--max-layer-scale", "9")
    output = reticle(f"info --target {server.address}")
    assert "7 layers a frame, at scales from 1/9 to 9" in output


@pytest.mark.parametrize(
    ("work", "least", "most"),
    [
        ("--update static", 0, 512),
        ("--update static --scan conical --radius 0", 0, 512),
        ("--update point", 1024, 4096),
        ("--update point --rectangles", 1024, 4096),
        ("--update layers", 512, 1024),
        ("--update layers --scan conical", 512, 1024),
        ("--update changing", 1 << 20, (1 << 20) + 512),
        ("--update changing --scan conical --radius 32", 1 << 20, 0.4 * (4 << 20)),
    ],
)
def test_bytes_of_a_frame_at_512(node, work, least, most):
    figures = load(f"--target {node().address} --size 512 --reticles 2 --frames 4 {work}")
    assert least <= figures["sent_bytes_per_frame"] < most
    assert (figures["frames"], figures["verified"], figures["mismatches"]) == (4, 5, 0)


def test_load_in_place_sends_nothing():
    figures = load("--size 64 --reticles 2 --frames 4 --update changing")
    assert figures["sent_bytes_per_frame"] == 0
    assert (figures["frames"], figures["verified"], figures["mismatches"]) == (4, 5, 0)


def test_load_sweeps_and_repeats(node):
    work = "--size 16 --type uint8 --distinct-sets --frames 20 --rate 2000 --poisson"
    server = node()
    figures = load(f"--target {server.address} --clients 1,3 --repeats 2 {work}")
    assert [case["frames"] for case in figures["cases"]] == [40, 120]
    assert figures["frames"] == 160
    low, high = figures["confidence_90"]["frames_per_second"]
    assert low < figures["frames_per_second"] < high
    assert 0 < figures["latency_us"]["p50"] <= figures["latency_us"]["p99"]
    assert server.metric("reticle_cache_misses_total") == 3


def test_capacity_ends_where_the_pool_is_full(node):
    target = f"--target {node('--max-sessions', '5').address} --retry-for 0.5"
    figures = load(f"{target} --capacity --size 8 --rate 20 --poisson --frames 3 --p99-under 60")
    assert figures["capacity"] == figures["clients"] == 5


def test_study_covers_every_case():
    table = reticle("load --study --frames 2 --repeats 1 --reticles 2 --samples 2 --warm-up 0")
    assert len({tuple(line.split()[:3]) for line in table.splitlines()[2:]}) == 18


def test_load_fails_on_a_wrong_answer():
    with impostor(lambda frame, _: {"id": frame.id, "radiances": [1.0] * 40}) as address:
        output, errors = finish(start(f"load --json --target {address} --size 8 --frames 3"), 1)
    assert json.loads(output)["mismatches"] == json.loads(output)["verified"] > 0
    assert "wrong answers" in errors


def test_demo_shows_the_chopped_signal():
    output = subprocess.check_output([ROOT / "scripts/demo", BIN], text=True, timeout=200)
    signals = [line.split()[-1] for line in output.splitlines() if line.startswith("frame")]
    # The rim has more blades than the hub.
    assert signals[1].count("_#") > signals[len(signals) // 2].count("_#") >= 0
    assert "frames/s" in output
