"""The examples, and the first program in the manual, run as written."""

import re
import subprocess
import sys

import pytest

from support import ROOT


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


def test_hadamard_masks_give_the_scene_back_exactly():
    output = output_of(ROOT / "examples/hadamard.py")
    assert output == "4096 masks; the largest error in a pixel is 0.0\n"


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
