"""The platform wheel, and the build that makes it."""

import email
import os
import subprocess
import sys
import zipfile
from fnmatch import fnmatch
from importlib import metadata
from pathlib import Path

import pytest

import reticle
from support import ROOT, WHEEL

pytestmark = pytest.mark.skipif(not WHEEL, reason="no wheel is being tested")

QUIET = ["--quiet", "--disable-pip-version-check"]


def test_it_is_one_wheel_for_every_python_with_no_grpc_inside():
    assert "-cp310-abi3-manylinux_" in Path(WHEEL).name
    with zipfile.ZipFile(WHEEL) as wheel:
        names = wheel.namelist()
    assert {"reticle/_engine.abi3.so", "reticle/py.typed", "reticle/reticle.binpb"} <= {*names}
    others = [name for name in names if not fnmatch(name, "reticle/_*.py")]
    assert not [name for name in others if "grpc" in name or "protobuf" in name or ".pyc" in name]


def test_it_is_the_same_distribution_as_the_pure_package():
    with zipfile.ZipFile(WHEEL) as wheel:
        (name,) = (name for name in wheel.namelist() if name.endswith("/METADATA"))
        ours = email.message_from_bytes(wheel.read(name))
    site = str(Path(reticle.__file__).parents[1])
    (pure,) = metadata.distributions(name="reticle-client", path=[p for p in sys.path if p != site])
    for field in "Name", "Version", "Requires-Python":
        assert ours[field] == pure.metadata[field]
    assert ours.get_all("Requires-Dist") == [r for r in pure.requires if "extra ==" not in r]


def test_it_alone_runs_the_example_in_a_new_environment(tmp_path):
    python = tmp_path / "bin/python"
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", tmp_path], check=True)
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    install = [sys.executable, "-m", "pip", "--python", python, "install", "--no-compile", *QUIET]
    subprocess.run([*install, WHEEL], check=True, env=environment)
    # What it has mapped shows that it takes no library from the toolchain that built it.
    program = (
        "import runpy, sys; runpy.run_path(sys.argv[1]); print(open('/proc/self/maps').read())"
    )
    output = subprocess.check_output(
        [python, "-c", program, ROOT / "examples/hadamard.py"], text=True, env={}, cwd=tmp_path
    )
    assert output.startswith("4096 masks; the largest error in a pixel is 0.0\n")
    ours = [line for line in output.splitlines() if "libabsl" in line or "libhwy" in line]
    assert ours
    assert all(str(tmp_path) in line for line in ours)


@pytest.mark.parametrize(
    ("library", "package"),
    [("hwy", "libhwy-dev"), ("absl", "libabsl-dev"), ("OpenSSL", "libssl-dev")],
)
def test_a_build_that_lacks_a_library_names_its_package(tmp_path, library, package):
    defines = [f"CMAKE_DISABLE_FIND_PACKAGE_{library}=ON", "RETICLE_CUDA=OFF"]
    command = [sys.executable, "-m", "pip", "wheel", *QUIET, "--no-deps", "--no-build-isolation"]
    command += [f"--config-settings=cmake.define.{define}" for define in defines]
    result = subprocess.run([*command, ROOT], cwd=tmp_path, capture_output=True, text=True)
    assert result.returncode != 0
    assert package in result.stderr
