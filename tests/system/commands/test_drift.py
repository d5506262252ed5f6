"""`reticle run` on a catalogue of stars, over frames that each have an offset of their own."""

import csv
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest

from programs import fails, radiances, reticle

RUN = "run --scene scenes.npy --reticles disc.npy --output - "
REQUESTS = 'reticle_stage_seconds_count{stage="device"}'
FRAMES = 64


@pytest.fixture(autouse=True)
def files(own_folder_and_environment, rng):
    np.save("scenes.npy", rng.random((FRAMES, 21, 25), np.float32))
    np.save("disc.npy", rng.random((3, 5)))


def write(name, header, rows):
    with open(name, "w", newline="") as file:
        csv.writer(file).writerows([header.split(","), *rows])


def write_sums(offsets, masks=None):
    """Writes `offsets`, of frames x samples x 2, as s.csv. `masks` is a column and its values."""
    column, values = masks or ("id", range(offsets.shape[1]))
    rows = [(f, values[s], *offsets[f, s]) for f, s in np.ndindex(offsets.shape[:2])]
    write("s.csv", f"frame,{column},dx,dy", rows)


def one_by_one(words):
    """Frames with layers never go as a stack, and a gain of 0 changes no pixel."""
    Path("layers.csv").write_text("image,gain\ndisc.npy,0\n")
    return reticle(words + " --layers layers.csv")


@pytest.mark.parametrize("decimals", [0, 3, 6, 20])
def test_a_table_of_positions_plus_drift_goes_as_a_stack_with_the_same_bits(node, rng, decimals):
    stars, drift = rng.uniform(-4, 4, (30, 2)), rng.uniform(-3, 3, (FRAMES, 1, 2))
    write_sums((stars.round(decimals) + drift.round(decimals)).round(decimals))
    words, server = RUN + "--samples s.csv", node()
    assert reticle(words) == reticle(f"{words} --target {server.address}") == one_by_one(words)
    assert server.metric(REQUESTS) < FRAMES / 8


def test_sums_that_round_either_way_keep_their_bits(node, rng):
    # Far from the centre, float64 is so coarse that many sums fall on a tie of the final rounding.
    np.save("scenes.npy", rng.random((FRAMES, 3, 60000), np.float32))
    stars, drift = rng.uniform(-29000, 29000, 40), rng.uniform(-3, 3, (FRAMES, 1))
    drift[0] = 0
    write_sums(np.stack([stars + drift, np.zeros((FRAMES, 40))], -1))
    words, server = RUN + "--samples s.csv", node()
    assert reticle(f"{words} --target {server.address}") == one_by_one(words)
    assert server.metric(REQUESTS) < FRAMES / 2


def test_a_star_that_moves_on_its_own_starts_another_stack(node, rng):
    offsets = rng.uniform(-4, 4, (3, 2)) + rng.integers(-3, 3, (FRAMES, 1, 2))
    offsets[20:, 1, 0] += 2**-32
    offsets[40, 2, 1] += 0.5
    write_sums(offsets)
    words, server = RUN + "--samples s.csv", node()
    assert reticle(words) == reticle(f"{words} --target {server.address}") == one_by_one(words)
    assert 4 <= server.metric(REQUESTS) < FRAMES / 4


def test_angles_may_drift_too(rng, place):
    write_sums(np.zeros((3, 2)) + rng.uniform(-3, 3, (FRAMES, 1, 2)), ("angle", [0, 10.5, 200]))
    words = f"run --scene scenes.npy --template disc.npy --samples s.csv --output - {place}"
    assert reticle(words) == one_by_one(words)


def test_frame_offsets_are_added_to_any_samples(node, rng):
    stars, drift = rng.uniform(11, 14, (5, 2)), rng.uniform(-13, -9, (FRAMES, 2))
    write("stars.csv", "id,dx,dy", [(i, *star) for i, star in enumerate(stars)])
    write("drift.csv", "frame,dx,dy", [(f, *drift[f]) for f in rng.permutation(FRAMES)])
    write_sums(stars + drift[:, None])
    expected, server = one_by_one(RUN + "--samples s.csv"), node()
    words = RUN + "--samples stars.csv --frame-offsets drift.csv"
    assert reticle(words) == reticle(f"{words} --target {server.address}") == expected
    assert server.metric(REQUESTS) < FRAMES / 8
    assert one_by_one(words) == expected
    write_sums(stars + np.zeros((FRAMES, 1, 2)))
    assert reticle(RUN + "--samples s.csv --frame-offsets drift.csv") == expected

    write("drift.csv", "dx,dy", drift + 11)
    write_sums(drift[:, None] + 11)
    expected = radiances(one_by_one(RUN + "--samples s.csv"))
    assert radiances(reticle(RUN + "--frame-offsets drift.csv")) == expected


def test_an_offset_over_the_edge_names_its_frame_or_line(place):
    np.save("more.npy", np.load("scenes.npy").astype(np.float64))
    offsets = np.zeros((2 * FRAMES, 1, 2))
    offsets[100] = 10.5, 0
    write_sums(offsets)
    write("drift.csv", "dx,dy", offsets[:, 0])
    words = f"run --scene scenes.npy more.npy --reticles disc.npy --output out.npy {place}"
    fails(f"{words} --samples s.csv", 2, "reticle: s.csv, line 102: at dx = 10.5")
    fails(f"{words} --frame-offsets drift.csv", 2, "reticle: frame 100: sample 0: at dx = 10.5")
    np.save("more.npy", np.load("scenes.npy"))  # In place, each file is now a stack of its own.
    fails(f"{words} --frame-offsets drift.csv", 2, "reticle: frame 100: sample 0: at dx = 10.5")


@pytest.mark.parametrize(
    ("table", "cause"),
    [
        ("dx\n" + "0\n" * 63, "drift.csv: no row gives the offset of frame 63"),
        ("dx\n" + "0\n" * 65, "drift.csv, line 66: there is no frame 64"),
        ("frame,dx\n3,0\n3,1\n", "line 3: frame 3 already has an offset, on line 2"),
        ("dx\nnan\n", "line 2: dx"),
        ("dy\n1e7\n", "line 2: the offset is too large"),
    ],
)
def test_bad_frame_offsets_are_named(table, cause):
    Path("drift.csv").write_text(table)
    fails(RUN + "--frame-offsets drift.csv", 2, cause)


def test_ids_reach_the_signal_and_the_plot_as_text():
    ids = ["1779546757669063552", 'M 3, "a" <b>&', "=1+1", "+41 2147", "@a", "-7", "β Cen", ""]
    write("s.csv", "id,dx", [(name, i) for i, name in enumerate(ids)])
    output = reticle(RUN + "--samples s.csv --plot out.svg")
    header, *rows = csv.reader(output.splitlines())
    assert header == ["frame", "sample", "radiance", "id"]
    guarded = [*ids[:2], "'=1+1", "'+41 2147", "'@a", *ids[5:]]
    assert [row[3] for row in rows] == guarded * FRAMES
    labels = set(ElementTree.parse("out.svg").getroot().itertext())
    assert {*ids[:-1], "reticle 0 at 7, 0"} <= labels
    write("s.csv", "reticle,dx", [(0, i) for i in range(len(ids))])
    assert radiances(reticle(RUN + "--samples s.csv")) == radiances(output)


def test_ids_follow_their_rows_into_the_order_of_the_frames():
    write("s.csv", "frame,id", [(2, "a"), (0, "b"), (2, "c")])
    rows = list(csv.reader(reticle(RUN + "--samples s.csv").splitlines()))[1:]
    assert [row[:2] + row[3:] for row in rows] == [
        ["0", "0", "b"],
        ["2", "0", "a"],
        ["2", "1", "c"],
    ]
    np.save("disc.npy", np.ones((2, 3, 5)))
    fails(RUN + "--samples s.csv", 2, "either a reticle or an angle column")
