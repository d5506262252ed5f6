"""scripts/notices.py, on a small build that uses this toolchain's own packages."""

import json
import os
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

from support import ROOT

NOTICES = "THIRD_PARTY_NOTICES.txt"
PROJECT = """
cmake_minimum_required(VERSION 3.22)
project(small CXX)
find_package(ZLIB REQUIRED)
find_package(nlohmann_json REQUIRED)
add_executable(program program.cc)
target_link_libraries(program ZLIB::ZLIB nlohmann_json::nlohmann_json)
find_package(CLI11 REQUIRED)
add_executable(other other.cc)
target_link_libraries(other CLI11::CLI11)
"""
PROGRAM = """
#include <nlohmann/json_fwd.hpp>
#include <zlib.h>
int main() { return !zlibVersion(); }
"""


@pytest.fixture(scope="module")
def build(tmp_path_factory):
    folder = tmp_path_factory.mktemp("build")
    (folder / "CMakeLists.txt").write_text(PROJECT)
    (folder / "program.cc").write_text(PROGRAM)
    (folder / "other.cc").write_text("#include <CLI/Version.hpp>\nint main() {}\n")
    subprocess.run(["cmake", "-G", "Ninja", "."], cwd=folder, check=True)
    subprocess.run(["ninja"], cwd=folder, check=True)
    return folder


@pytest.fixture
def stage(build, tmp_path):
    """The program, beside a copy of zlib."""
    folder = tmp_path / "stage"
    folder.mkdir()
    shutil.copy(build / "program", folder)
    loaded = subprocess.check_output(["ldd", build / "program"], text=True).split()
    shutil.copy(loaded[loaded.index("libz.so.1") + 2], folder)
    return folder


def add_notices(build, shipped):
    command = [sys.executable, ROOT / "scripts/notices.py", build, shipped]
    return subprocess.run(command, capture_output=True, text=True)


def build_with_header(header):
    """A build that makes a program from one header, and from nothing else outside its folder."""
    header.parent.mkdir(parents=True, exist_ok=True)
    header.touch()
    folder = Path("other-build").resolve()
    folder.mkdir()
    (folder / "build.ninja").write_text(
        "rule make\n"
        f"  command = cp {shutil.which('true')} $out && echo $out: {header} >$out.d\n"
        "  depfile = $out.d\n"
        "  deps = gcc\n"
        "build all: make\n"
    )
    subprocess.run(["ninja"], cwd=folder, check=True)
    return folder


def conda_package(prefix, cache):
    """Records that a package with one header was installed in `prefix` from `cache`."""
    record = {"name": "lens", "version": "2.1", "build": "h0", "license": "MIT"}
    record["url"] = "file:///channel/noarch/lens.conda"
    record |= {"files": ["include/lens.h"], "extracted_package_dir": str(cache)}
    (prefix / "conda-meta").mkdir(parents=True)
    (prefix / "conda-meta/lens.json").write_text(json.dumps(record))
    return prefix / "include/lens.h"


def test_it_quotes_what_was_copied_or_compiled_in_and_nothing_else(build, stage):
    assert add_notices(build, stage).stderr == ""
    text = (stage / NOTICES).read_text(errors="replace")
    assert "Holds: libz.so.1\n" in text
    assert "Mark Adler" in text
    assert "Niels Lohmann" in text  # His JSON library is only headers.
    # The C++ library's terms are in two parts, and neither toolchain keeps them together.
    assert "GCC RUNTIME LIBRARY EXCEPTION" in text
    assert text.count("The GNU General Public License is a free, copyleft license") == 1
    assert "spdlog" not in text


def test_a_program_of_the_build_counts_only_if_it_is_shipped(build, stage):
    assert add_notices(build, stage).stderr == ""
    assert b"cli11" not in (stage / NOTICES).read_bytes()
    shutil.copy(build / "other", stage)
    assert add_notices(build, stage).stderr == ""
    assert b"cli11" in (stage / NOTICES).read_bytes()


@pytest.mark.parametrize("name", ["libz-0123abcd.so.1", "libreticle-z.so.1", "lib_reticle-z.so.1"])
def test_a_wheel_gets_the_notice_of_a_renamed_library(build, stage, name):
    with zipfile.ZipFile("small.whl", "w") as wheel:
        wheel.write(stage / "libz.so.1", f"small.libs/{name}")
        wheel.writestr("small-1.dist-info/RECORD", "")
    assert add_notices(build, "small.whl").stderr == ""
    with zipfile.ZipFile("small.whl") as wheel:
        assert f"Holds: {name}\n".encode() in wheel.read(f"small-1.dist-info/licenses/{NOTICES}")


def test_a_library_of_unknown_origin_fails(build, stage):
    (stage / "libz.so.1").rename(stage / "libstray.so")
    result = add_notices(build, stage)
    assert result.returncode == 1
    assert "libstray.so has no notice" in result.stderr
    assert not (stage / NOTICES).exists()


def test_a_header_of_unknown_origin_fails(tmp_path):
    build = build_with_header(tmp_path / "include/stray.h")
    result = add_notices(build, build)
    assert result.returncode == 1
    assert "stray.h has no notice" in result.stderr


def test_a_package_with_no_licence_text_fails(tmp_path):
    (tmp_path / "cache/info").mkdir(parents=True)
    build = build_with_header(conda_package(tmp_path / "prefix", tmp_path / "cache"))
    result = add_notices(build, build)
    assert result.returncode == 1
    assert "no licence text was found for lens 2.1" in result.stderr


def test_a_package_that_was_cleaned_from_the_cache_is_fetched_again(tmp_path, monkeypatch):
    build = build_with_header(conda_package(tmp_path / "prefix", tmp_path / "cleaned"))
    conda_package(tmp_path / "fetched", tmp_path / "cache")
    (tmp_path / "cache/info/licenses").mkdir(parents=True)
    (tmp_path / "cache/info/licenses/LICENSE").write_text("The terms of the lens.")
    # This stands in for micromamba, and installs only the very build that was there before.
    Path("micromamba").write_text(
        '#!/bin/sh\ncase "$*" in *" lens==2.1=h0") cp -r fetched "${2#--prefix=}";; esac\n'
    )
    Path("micromamba").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=os.pathsep)
    assert add_notices(build, build).returncode == 0
    assert "The terms of the lens." in (build / NOTICES).read_text()


def test_a_cuda_toolkit_from_nvidias_installer_gives_its_eula(tmp_path):
    for folder in "cuda/bin", "cuda/nvvm":
        Path(folder).mkdir(parents=True)
    Path("cuda/bin/nvcc").touch()
    Path("cuda/EULA.txt").write_text("The terms of the toolkit.")
    build = build_with_header(tmp_path / "cuda/targets/x86_64-linux/include/cuda.h")
    assert add_notices(build, build).stderr == ""
    assert "The terms of the toolkit." in (build / NOTICES).read_text()
