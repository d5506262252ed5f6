"""The examples, and the first program in the manual, run as written."""

import re
import runpy
import subprocess
import sys

import pytest

import reticle
from support import ROOT, assert_same_bits, serving, target_of


def output_of(*arguments):
    result = subprocess.run(
        [sys.executable, *arguments], capture_output=True, text=True, timeout=60
    )
    assert (result.returncode, result.stderr) == (0, "")
    return result.stdout


def test_the_source_blinks_only_while_it_is_behind_the_wheel():
    lines = output_of(ROOT / "examples/chopper.py").splitlines()
    assert [line.split()[3] for line in lines] == ["0", *["500"] * 9, "0"]
    assert all("." + "#" * 10 + "." in line for line in lines[1:-1])


def test_the_single_pixel_camera_finds_the_house_and_the_moon():
    lines = output_of(ROOT / "examples/single_pixel.py").splitlines()
    assert lines[0] == "1024 patterns for 4096 pixels; the image is off by 2%"
    assert lines[7] == "." * 43 + "@" * 15 + "." * 6
    assert lines[21] == "." * 10 + "#####:::::::#####@@@@@@@@####" + "." * 25


def test_its_image_has_the_same_bits_through_a_pool_that_loses_a_node(start_server, monkeypatch):
    example = runpy.run_path(ROOT / "examples/single_pixel.py")
    scene, servers, served_by = example["draw_scene"](), [start_server(), start_server()], []
    expected = example["photograph"](scene, reticle.Client(backend="cpu"))
    adjoint = reticle.Operator.adjoint

    def disturbed(operator, weights):
        served_by.append(serving(operator, servers))
        if len(served_by) == 60:
            served_by[-1].kill()
        return adjoint(operator, weights)

    monkeypatch.setattr(reticle.Operator, "adjoint", disturbed)
    with reticle.Client(target_of(servers)) as client:
        assert_same_bits(example["photograph"](scene, client), expected)
    assert served_by[60] is not served_by[59]


def test_each_virtual_image_shows_its_own_part_of_the_specimen():
    lines = output_of(ROOT / "examples/virtual_images.py").splitlines()
    bright, dark, spot = lines[6::13]
    assert [(row[0], row[9], row[26]) for row in (bright, dark, spot)] == [
        ("#", ".", ":"),
        (".", "#", "."),
        (".", ".", "#"),
    ]


def test_the_cloud_dims_the_stars_most_when_it_is_over_them():
    lines = output_of(ROOT / "examples/cloud.py").splitlines()
    means = [float(line.split()[4]) for line in lines]
    assert means[0] == means[-1] == 100  # Each of the 200 stars is seen half the time.
    assert means[:7] == sorted(means[:7], reverse=True)
    assert means[6:] == sorted(means[6:])
    assert means[6] < 25


def test_the_light_curves_find_the_transit():
    assert output_of(ROOT / "examples/light_curves.py").splitlines() == [
        "star 42 dims by 2.9%",
        "-" * 18 + "_" * 12 + "-" * 18,
        "photutils agrees to 1e-6: True",
    ]


@pytest.mark.parametrize("page", ["README.md", "docs/python.md"])
def test_the_manuals_first_program(page):
    program = re.search(r"```python\n(.*?)```", (ROOT / page).read_text(), re.S)[1]
    assert output_of("-c", program).strip() == program.rpartition("# ")[2].strip()
