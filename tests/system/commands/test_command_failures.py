"""`reticle` where it cannot write, runs out of memory, or is given far too much."""

import os
import pty
import re
import select
import subprocess
from pathlib import Path

import numpy as np
import pytest

from programs import SANITIZED, fails, finish, radiances, reticle
from support import BIN, target_of

RUN = "run --scene scenes.npy --reticles masks.npy --backend cpu --threads 1 "
# A sanitizer maps terabytes, and reports a failed allocation itself.
needs_memory_cap = pytest.mark.skipif(SANITIZED, reason="no cap on memory under a sanitizer")
SMALL_MEMORY = "" if SANITIZED else "-v 1000000"


@pytest.fixture(autouse=True)
def files(own_folder_and_environment, rng):
    np.save("scenes.npy", rng.random((3, 9, 11)))
    np.save("masks.npy", rng.random((5, 4, 6)))
    np.save("template.npy", rng.random((20, 20)))
    for name in "out.csv", "out.npy", "out.svg", "out.tif", "out.png":
        Path(name).write_text("older")
    yield
    assert not list(Path().glob(".reticle-*"))


def outputs_are_older():
    return {path.read_bytes() for path in Path().glob("out.*")} == {b"older"}


def limited(ulimit, words, stdout=subprocess.PIPE):
    """Starts `reticle` under the flags of `ulimit`. Blocks of -f are 1 KiB."""
    script = f'ulimit -c 0 {ulimit} && exec "$@"'
    command = ["bash", "-c", script, "bash", BIN / "reticle", *words.split()]
    return subprocess.Popen(command, stdout=stdout, stderr=subprocess.PIPE, text=True)


def sparse(name, shape, dtype=np.float32):
    return np.lib.format.open_memmap(name, "w+", dtype, shape)


@pytest.mark.parametrize(
    ("words", "culprit"),
    [
        (RUN + "--output out.csv --plot out.svg", "out.svg"),
        (RUN + "--output out.csv --per-frame 40", "out.csv"),
        ("rotate --template template.npy --output out.png", "out.png"),
        ("rotate --template template.npy --output out.tif --size 5 --count 10", "out.tif"),
    ],
)
def test_a_write_that_fails_spares_every_older_output(words, culprit):
    errors = finish(limited("-f 1", words), 1)[1]
    assert f"{culprit}: cannot write: File too large\n" in errors
    assert outputs_are_older()


@pytest.mark.parametrize(
    "words",
    [
        RUN + "--output out.csv --per-frame 100",
        RUN + "--output out.npy --per-frame 100",
        "rotate --template template.npy --output out.npy",
    ],
)
def test_an_output_with_no_room_is_found_before_any_pixel_is_read(words):
    for name in "masks.npy", "template.npy":
        np.save(name, np.load(name) * np.nan)
    assert "File too large; it needs at least" in finish(limited("-f 1", words), 1)[1]
    assert outputs_are_older()


def test_a_bad_output_is_found_before_any_pixel_is_read():
    np.save("masks.npy", np.load("masks.npy") * np.nan)
    fails(RUN + "--output out.csv --plot nowhere/out.svg", 2, "nowhere/out.svg: cannot write")
    Path("link.svg").symlink_to("out.csv")
    fails(RUN + "--output out.csv --plot link.svg", 2, "the same file")
    Path("s.csv").write_text("frame,reticle\n0,0\n1,0\n2,0\n2,1\n")
    fails(RUN + "--samples s.csv --output out.npy", 2, "frame 2 has 2 samples")
    assert outputs_are_older()


@pytest.mark.parametrize(
    "words",
    [
        RUN + "--output - --plot out.svg",
        "info scenes.npy",
        "load --backend cpu --size 8 --frames 1 --warm-up 0",
        "--help",
    ],
)
def test_standard_output_that_fails_is_exit_1(words):
    with open("/dev/full", "w") as full:
        assert "standard output: cannot write: No space" in finish(limited("", words, full), 1)[1]
    reader, writer = os.pipe()
    os.close(reader)
    with open(writer, "w") as pipe:
        assert "cannot write: Broken pipe" in finish(limited("", words, pipe), 1)[1]
    assert outputs_are_older()


@needs_memory_cap
@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("info large.npy", "out of memory"),
        ("run --scene large.npy --reticles masks.npy --output out.csv", "out of memory"),
        ("run --scene scenes.npy --template template.npy --size 1024 --edge zero --count 128 "
         "--output out.csv", "out of memory"),
        ("load --size 2048 --reticles 1 --update point --clients 24 --frames 1", "out of memory"),
        ("load --size 8 --clients 1000 --frames 1", "cannot start a thread"),
        ("run --scene scenes.npy --reticles masks.npy --output out.csv --threads 1024",
         "cannot start a thread"),
    ],
)  # fmt: skip
def test_running_out_of_memory_is_exit_1(words, cause):
    sparse("large.npy", (2, 8192, 8192), np.float64)
    errors = finish(limited("-v 500000 -s 8192", words + " --backend cpu"), 1)[1]
    assert cause in errors
    assert outputs_are_older()


@pytest.mark.parametrize("remote", [False, True])
def test_a_set_that_cannot_fit_is_refused_unread(node, remote):
    sparse("masks.npy", (65536, 2048, 2048))  # 1 TiB.
    place = f"--target {node('--device-memory', '512MiB').address}" if remote else ""
    errors = finish(limited(SMALL_MEMORY, f"{RUN} --output out.csv {place}"), 2)[1]
    assert re.search("masks.npy: the set and the scene need at least .* device memory", errors)
    assert ("reticled --device-memory" in errors) == remote
    assert not remote or re.search("can have is 512(.0)? MiB", errors)


def test_a_set_of_bytes_is_refused_at_its_third_value(node):
    masks = sparse("masks.npy", (65536, 1024, 1024), np.uint8)  # 64 GiB, or 8 as bits.
    masks[2, 0, :2] = 1, 2
    masks.flush()
    words = f"{RUN} --output out.csv --target {node('--device-memory', '9GiB').address}"
    assert re.search("need at least 64(.0)? GiB", finish(limited(SMALL_MEMORY, words), 2)[1])


def test_a_set_that_fits_one_node_as_bits_is_served(node):
    sparse("masks.npy", (40, 512, 512), bool)
    pool = target_of([node("--device-memory", "1MiB"), node("--device-memory", "2MiB")])
    assert radiances(reticle(f"{RUN} --edge zero --output - --target {pool}")) == [0] * 120


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("load --backend cpu --size 2048 --reticles 65536", "of the device memory"),
        ("rotate --template huge.npy --output out.npy", "one image, not 65536"),
        ("run --scene scenes.npy --reticles many.npy --output -", "65537 reticles in a set"),
        ("run --scene scenes.npy --reticles large.npy --per-frame 16000000 --output -",
         "16000000 samples in a frame"),
        ("run --scene scenes.npy --template template.npy --count 65537 --per-frame 1 --output -",
         "65537 reticles in a set"),
    ],
)  # fmt: skip
def test_what_a_header_shows_to_be_too_much_is_refused_unread(words, cause):
    sparse("huge.npy", (65536, 2048, 2048))
    sparse("many.npy", (65537, 512, 512))
    sparse("large.npy", (8, 4, 4))[0] = np.nan
    assert "reticled" not in fails(words, 2, cause)


@pytest.mark.parametrize(
    "words",
    [
        "run --scene scenes.npy --reticles many.npy --output -",
        "run --scene huge.npy --reticles masks.npy --output -",
        "compose --scene-size 9 --layers layers.csv --output out.npy",
    ],
)
def test_only_an_error_about_a_node_names_its_flag(node, words):
    sparse("many.npy", (65537, 2, 5), np.uint8)
    sparse("huge.npy", (16385, 16384), np.uint8)
    Path("layers.csv").write_text("image,scale\ntemplate.npy,100\n")
    there = fails(f"{words} --target {node().address}", 2, " (reticled --max-")
    for place in "", "--target local:":
        here = fails(f"{words} {place}", 2, "the limit of")
        assert "reticled" not in here
        assert re.search("the limit of .*", here)[0] in there


@pytest.mark.large
def test_a_frame_of_a_large_ccd_is_within_the_default_limit():
    frame = sparse("frame.npy", (10560, 10560), np.uint16)
    frame[5278:5282, 5277:5283], frame[-1, -1] = 1000, 7
    frame.flush()
    found = radiances(reticle("run --scene frame.npy --reticles masks.npy --output -"))
    np.testing.assert_allclose(found, 1000 * np.load("masks.npy").sum((1, 2)), 1e-6)
    assert re.search(r"sum +24007\n", reticle("info frame.npy"))


@pytest.mark.large
def test_a_table_is_refused_at_its_first_row_too_many(node):
    # The rest of the file is zero bytes, which are not text.
    with open("s.csv", "w") as table:
        table.write("frame,reticle\n" + "0,1\n1,2\n" * 100_000)
        table.truncate(1 << 30)
    words = RUN + "--samples s.csv --output -"
    fails(words, 2, "s.csv: line 131074: 65537 samples in a frame exceed the limit of 65536")
    Path("s.csv").write_text("frame,reticle\n" + "0,1\n" * 65537)
    wider = node("--max-samples-per-frame", "65537")
    assert len(radiances(reticle(f"{words} --target {wider.address}"))) == 65537


def test_a_long_attach_shows_its_progress(node):
    sparse("masks.npy", (65536, 512, 512))
    target = node("--device-memory", "65GiB").address  # The run is ended long before it uploads.
    screen, terminal = pty.openpty()
    words = f"{RUN} --output out.csv --target {target}"
    process = subprocess.Popen([BIN / "reticle", *words.split()], stderr=terminal)
    try:
        shown = b""
        while not re.search(rb"reading \[[# ]+\] \d+ reticles", shown):
            assert select.select([screen], [], [], 60)[0], shown
            shown += os.read(screen, 4096)
    finally:
        process.kill()
        process.wait()
        os.close(screen)
        os.close(terminal)


def test_info_gives_what_a_session_can_have(node):
    server = node("--device-memory", "512MiB", "--max-tenant-memory", "64MiB")
    assert re.search(r"a session +up to 64(.0)? MiB", reticle(f"info --target {server.address}"))
