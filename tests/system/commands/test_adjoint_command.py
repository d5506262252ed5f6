"""`reticle adjoint`, on the signals that `reticle run` writes and on weights as users save them."""

import gzip
import os
import re
import subprocess
from pathlib import Path

import h5py
import numpy as np
import pytest
import scipy.io
import scipy.sparse
import tifffile
from astropy.io import fits

from programs import SANITIZED, fails, finish, reticle, start
from support import BIN, assert_same_bits, whole_numbers

ADJOINT = "adjoint --reticles masks.npy --backend cpu --threads 1 --output out.npy --signal "
# In eighths, so that no sum is rounded.
WEIGHTS = np.array([[12, -19, 3, 70, 41], [5, 90, -33, 2, 17], [-8, 1, 64, -27, 11]]) / 8


@pytest.fixture(autouse=True)
def masks(own_folder_and_environment, rng):
    np.save("masks.npy", whole_numbers(rng, (5, 4, 6)))
    return np.load("masks.npy").astype(float)


def adjoint(words):
    reticle(ADJOINT + words)
    return np.load("out.npy")


def signal_of(words, frames):
    """The radiances of each frame of a run."""
    rows = [line.split(",") for line in reticle(f"run {words} --output -").splitlines()[1:]]
    return [[float(row[2]) for row in rows if int(row[0]) == frame] for frame in frames]


TABLES = {
    "same.csv": 'id,reticle,dx,dy\n"a, ""b""",4,1,0\n=A1,0,-0.5,1.25\n,2,9,-3\n',
    "ragged.csv": "frame,reticle,dx\n2,1,1\n0,0,-1\n2,3,0.5\n",
    "angles.csv": "angle,dy\n10.5,1\n-200,0\n",
    "drift.csv": "dx,dy\n0,0\n0.25,-1\n1,1\n-1,0\n",
}


@pytest.mark.parametrize(
    ("flags", "suffixes", "frames"),
    [
        ("--reticles masks.npy", "csv npy", range(4)),
        ("--reticles masks.npy --per-frame 1", "csv npy", range(4)),
        ("--reticles masks.npy --per-frame 3 --frame-offsets drift.csv", "csv npy", range(4)),
        ("--reticles masks.npy --samples same.csv --edge zero", "csv npy", range(4)),
        ("--reticles masks.npy --samples ragged.csv --frame-offsets drift.csv", "csv", [0, 2]),
        ("--reticles sparse.npz", "npy", range(4)),
        ("--template picture.npy --count 7 --size 5x6", "npy", range(4)),
        ("--template picture.npy --samples angles.csv", "csv", range(4)),
    ],
)
def test_it_is_the_transpose_of_run(rng, place, flags, suffixes, frames):
    for name, text in TABLES.items():
        Path(name).write_text(text)
    np.save("picture.npy", rng.random((5, 7)))
    scipy.sparse.save_npz("sparse.npz", scipy.sparse.csr_matrix(rng.random((3, 99)).round()))
    np.save("scenes.npy", rng.random((4, 9, 11)))
    probes = rng.random((4, 9, 11))
    np.save("probes.npy", probes)
    weights, probed = (signal_of(f"--scene {x}.npy {flags}", frames) for x in ("scenes", "probes"))
    images = []
    for suffix in suffixes.split():
        reticle(f"run --scene scenes.npy {flags} --output signal.{suffix}")
        reticle(
            f"adjoint --signal signal.{suffix} {flags} --scene-size 9x11 --output x.npy {place}"
        )
        images.append(np.load("x.npy"))
    assert_same_bits(images[-1], images[0])
    products = [np.dot(*pair) for pair in zip(weights, probed, strict=True)]
    np.testing.assert_allclose((images[0] * probes[frames]).sum((1, 2)), products, rtol=1e-13)


def test_one_frame_keeps_its_bits_in_every_format(masks, rng):
    np.save("scene.npy", rng.random((4, 6)))
    np.save("one.npy", masks[0])
    for suffix in "csv", "npy":
        reticle(f"run --scene scene.npy --reticles one.npy --output signal.{suffix}")
    expected = np.load("signal.npy")[:, :, None] * masks[0]
    for signal, output in ("csv", "npy"), ("npy", "tif"):
        reticle(f"adjoint --signal signal.{signal} --reticles one.npy --output out.{output}")
    assert_same_bits(np.load("out.npy"), expected)
    assert_same_bits(tifffile.imread("out.tif"), expected[0])
    said = finish(start("adjoint --signal signal.csv --reticles one.npy --output out.png"))[1]
    assert f"white is {np.float32(expected.max()):.8g}" in said
    assert re.search(r"1 image of 4 x 6, .* s, in this process", said)


@pytest.mark.parametrize("fastest", ["first", "last"])
def test_a_scan_keeps_its_axes_and_its_frames_their_samples(masks, rng, fastest):
    scan = whole_numbers(rng, (2, 3, 4, 6))
    np.save("scan.npy", scan)
    scipy.io.savemat("scan.mat", {"scan": scan.transpose(2, 3, 0, 1)})
    scenes, order = ("scan.mat", "F") if fastest == "first" else ("scan.npy", "C")
    reticle(f"run --scene {scenes} --reticles masks.npy --per-frame 1 --output signal.npy")
    used = masks[np.arange(6).reshape(2, 3, order=order) % 5]
    expected = np.load("signal.npy")[..., None] * used
    assert_same_bits(adjoint(f"signal.npy --per-frame 1 --fastest-axis {fastest}"), expected)
    assert "--fastest-axis first" in finish(start(ADJOINT + "signal.npy --per-frame 1"))[1]

    reticle(f"run --scene {scenes} --reticles masks.npy --output signal.npy")
    assert "warning" not in finish(start(ADJOINT + "signal.npy"))[1]
    assert_same_bits(np.load("out.npy"), np.tensordot(np.load("signal.npy"), masks, 1))


def test_a_table_s_frame_numbers_choose_the_samples(masks):
    Path("w.csv").write_text("frame,radiance\n1,2\n1,3\n7,4\n7,5\n")
    expected = [2 * masks[2] + 3 * masks[3], 4 * masks[4] + 5 * masks[0]]
    assert_same_bits(adjoint("w.csv --per-frame 2"), expected)


@pytest.mark.parametrize(
    ("text", "keys"),
    [
        ("1.5\n-2.375\n0.375\n8.75\n5.125\n", ""),
        ("\ufeffVoltage (V)\r\n1.5\r\n-2.375\r\n\r\n0.375\r\n8.75\r\n5.125", ""),
        ("# weight\n1.5 -2.375 0.375 8.75 5.125\n", ""),
        ("weight for each sample\na;b;c;d;e\n1,5;-2,375;0,375;8,75;5,125\n", ""),
        ("weight\n1,5\n-2,375\n0,375\n8,75\n5,125\n", ""),
        (",0\n0,1.5\n1,-2.375\n2,0.375\n3,8.75\n4,5.125\n", ""),
        ('"","x"\n"1",1.5\n"2",-2.375\n"3",0.375\n"4",8.75\n"5",5.125\n', ""),
        (",sample,Radiance\n0,0,1.5\n1,1,-2.375\n2,2,0.375\n3,3,8.75\n4,4,5.125\n", ""),
        ("0\n1.5\n-2.375\n0.375\n8.75\n5.125\n", ":header=yes"),
        ("time,weight\n0,1.5\n0.1,-2.375\n0.2,0.375\n0.3,8.75\n0.4,5.125\n", ":labels=yes"),
    ],
)
def test_one_row_of_weights_in_text(masks, text, keys):
    Path("w.csv").write_text(text)
    assert_same_bits(adjoint("w.csv" + keys), np.tensordot(WEIGHTS[:1], masks, 1))


def test_a_column_whose_commas_can_only_be_decimal(masks):
    Path("w.csv").write_text("1,5\n-2\n0,0625\n8,75\n5,125\n")
    assert_same_bits(adjoint("w.csv"), np.tensordot([[1.5, -2, 0.0625, 8.75, 5.125]], masks, 1))


def save_hdf5(name, weights):
    with h5py.File(name, "w") as file:
        file["gain"] = 2.0
        stored = file.create_dataset("w", data=(8 * weights).astype("i2"), compression="gzip")
        stored.attrs["scale_factor"] = 1 / 8


SAVERS = {
    "w.npy": lambda name, weights: np.save(name, np.asfortranarray(weights, ">f4")),
    "w.npz": lambda name, weights: np.savez_compressed(name, w=weights, names=["a", "b"], gain=2),
    "w.mat": lambda name, weights: scipy.io.savemat(name, {"w": weights, "gain": 2}),
    "w.h5": save_hdf5,
    "w.fits": lambda name, weights: fits.writeto(name, weights, overwrite=True),
    "w.tif": lambda name, weights: tifffile.imwrite(name, np.atleast_2d(weights)),
    "w.txt.gz": np.savetxt,
}


@pytest.mark.parametrize("name", SAVERS)
def test_lists_columns_and_matrices_in_each_format(masks, name):
    expected = np.tensordot(WEIGHTS, masks, 1)
    for weights, keys, count in [
        (WEIGHTS[0], "", 1),
        (WEIGHTS[:1].T, "", 1),
        (WEIGHTS, "", 3),
        (WEIGHTS.T, ":axes=xy", 3),
    ]:
        SAVERS[name](name, weights)
        assert_same_bits(adjoint(name + keys), expected[:count])


def test_other_arrangements(masks, rng):
    scan = whole_numbers(rng, (2, 3, 5))
    expected = np.tensordot(scan, masks, 1)
    np.save("w.npy", np.asfortranarray(scan))
    assert_same_bits(adjoint("w.npy"), expected)
    np.save("w.npy", scan.transpose(2, 0, 1))
    assert_same_bits(adjoint("w.npy:axes=xyf"), expected)
    scipy.io.savemat("w.mat", {"w": scan})
    assert_same_bits(adjoint("w.mat"), expected.reshape(6, 4, 6, order="F"))
    expected = expected.reshape(6, 4, 6)
    scipy.sparse.save_npz("w.npz", scipy.sparse.csr_matrix(scan.reshape(6, 5)))
    assert_same_bits(adjoint("w.npz"), expected)
    np.savetxt("w.txt", scan.ravel())
    assert_same_bits(adjoint("w.txt:shape=1x5"), expected)
    rows = "".join(f"{i % 5},{weight}\n" for i, weight in enumerate(scan.ravel()))
    Path("w.csv.gz").write_bytes(gzip.compress(f"sample,weight\n{rows}".encode()))
    assert_same_bits(adjoint("w.csv.gz"), expected)


def test_a_frame_may_have_more_samples_than_an_image_has_columns(masks, node):
    np.save("w.npy", np.ones(65540))
    wider = node("--max-samples-per-frame", "65540").address
    assert_same_bits(adjoint(f"w.npy --per-frame 65540 --target {wider}"), [13108 * masks.sum(0)])


HEADER = "frame,sample,radiance\n"
ONE, RAGGED = " --per-frame 1", " --samples ragged.csv"


@pytest.mark.parametrize(
    ("weights", "more", "cause"),
    [
        (np.ones(10), "", "it has 10 weights, but a frame has 5 samples"),
        (np.ones((2, 4)), "", "it has 2 rows of 4 weights"),
        (np.ones((5, 2)), "", "if each column is a frame, add :axes=xy"),
        (np.ones((0, 5)), "", "no frames"),
        (np.ones(5, complex), "", "complex"),
        (np.where(WEIGHTS == 8, np.inf, WEIGHTS), "", "frame 2, sample 2: the weight is inf"),
        ("7\n1\n4\n", "", "it has 3 weights, but a frame has 5 samples"),
        ("about 3\n7\n1\n4\n9\n", "", "so is a first line that is not a number"),
        ("0\n7\n1\n4\n9\n2\n", "", "add :header=yes"),
        ("7,5\n1,25\n4,5\n9,75\n2,5\n", "", "if the commas are decimal marks"),
        ("0,1,2\n7,1,4\n", " --per-frame 3", "line 1: the first row goes in even steps"),
        ("volts\n7\n1\nnan\n9\n2\n", "", "line 4: the weight is nan"),
        ("7 1 4 9 2\n3 -inf 1 8 5\n", "", "line 2: weight 2 of 5 is -inf"),
        ("7\n1\n#N/A\n9\n2\n", "", "line 3"),
        (HEADER + "0,0,1\n1,0,nan\n", ONE, 'line 3: radiance: "nan" is not a finite number'),
        (HEADER + "0,0,1\n1,0,1\n1,1,1\n", ONE, "line 3: frame 1 has 2 weights for its 1 sample"),
        (HEADER + "1,0,1\n0,0,1\n", ONE, 'line 3: frame: "0" follows frame 1'),
        (HEADER + "0,1,1\n", ONE, 'line 2: sample: "1" is where sample 0 is due'),
        ("frame,sample,value\n0,0,1\n", " --per-frame 3", "a radiance or a weight column"),
        (HEADER + "0,0,1\n", RAGGED, "it ends before frame 2, which ragged.csv names"),
        (HEADER + "0,0,1\n1,0,1\n", RAGGED, "line 3: this is frame 1, but the next in"),
        (HEADER + "0,0,1\n2,0,1\n2,1,1\n3,0,1\n", RAGGED, "line 5: there are more frames"),
        ("7\n1\n", RAGGED, "frame 2 has 1 weight for its 2 samples"),
    ],
)
def test_a_bad_signal_is_refused_before_the_work(weights, more, cause):
    name = "w.csv" if isinstance(weights, str) else "w.npy"
    Path(name).write_text(weights) if isinstance(weights, str) else np.save(name, weights)
    Path("ragged.csv").write_text(TABLES["ragged.csv"])
    Path("out.npy").write_text("older")
    # With no node there, any work would end in another exit code.
    words = f"{ADJOINT}{name}{more} --scene-size 9x11 --target unix:nobody --retry-for 0"
    assert fails(words, 2, cause).startswith(f"reticle: {name}")
    assert Path("out.npy").read_text() == "older"


def test_other_mistakes():
    np.save("out.npy", WEIGHTS)
    np.save("w.npy", WEIGHTS)
    fails(ADJOINT + "out.npy", 2, "input")
    fails(ADJOINT + "w.npy --scene-size 3", 2, "leaves the 3 x 3 scene")
    fails(ADJOINT + "w.npy --target unix:nobody --retry-for 0", 75, "nobody")
    fails("adjoint --signal w.npy --output out.npy", 2, "give --reticles or --template")
    scipy.sparse.save_npz("flat.npz", scipy.sparse.eye(5, 24, format="csr"))
    fails("adjoint --signal w.npy --reticles flat.npz --output out.npy", 2, "give --scene-size")
    assert_same_bits(np.load("out.npy"), WEIGHTS)


@pytest.mark.skipif(SANITIZED, reason="a sanitizer holds on to freed memory")
def test_memory_does_not_grow_with_the_signal(masks):
    def peak_bytes(frames):
        rows = "".join(f"{frame},0,{frame}\n" for frame in range(frames))
        Path("w.csv").write_text(HEADER + rows)
        words = f"{ADJOINT}w.csv --samples one.csv --scene-size 256"
        with subprocess.Popen([BIN / "reticle", *words.split()]) as process:
            status, usage = os.wait4(process.pid, 0)[1:]
        assert status == 0
        return usage.ru_maxrss << 10

    Path("one.csv").write_text("reticle\n3\n")
    short, long = peak_bytes(100), peak_bytes(600)  # The second has 250 MiB more of images.
    assert long < short + (50 << 20)
    centres = np.load("out.npy", mmap_mode="r")[:, 126:130, 125:131]
    assert_same_bits(centres, np.arange(600)[:, None, None] * masks[3])
    Path("out.npy").unlink()
