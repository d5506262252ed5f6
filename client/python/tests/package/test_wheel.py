"""The wheel, and the ways to build the package from source."""

import ast
import graphlib
import os
import shutil
import subprocess
import sys
import zipfile
from importlib import metadata
from pathlib import Path

import pytest
import tomllib

import reticle
from support import BIN, PACKAGE, ROOT, WHEEL

PIP = [sys.executable, "-m", "pip", "--quiet", "--disable-pip-version-check"]
SYSROOT = ROOT / f".toolchain/build/{os.uname().machine}-conda-linux-gnu/sysroot"


def test_it_is_one_wheel_for_every_python_that_needs_only_numpy():
    assert "-cp310-abi3-manylinux_" in WHEEL.name
    assert metadata.requires("reticle-client") == ["numpy>=1.23"]
    version = subprocess.check_output([BIN / "reticled", "--version"], text=True).strip()
    assert metadata.version("reticle-client") == version
    with zipfile.ZipFile(WHEEL) as wheel:
        names = wheel.namelist()
    assert {"reticle/_native.abi3.so", "reticle/py.typed"} <= {*names}
    assert not [name for name in names if "grpc" in name or ".pyc" in name]


def test_it_alone_runs_the_example_in_a_new_environment(tmp_path, server):
    python = tmp_path / "bin/python"
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", tmp_path], check=True)
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    install = [*PIP, "--python", python, "install", "--no-compile", WHEEL]
    subprocess.run(install, check=True, env=environment)
    # What it has mapped shows that it takes no library from the toolchain that built it.
    program = (
        "import runpy, sys; runpy.run_path(sys.argv[1], run_name='__main__');"
        "print(open('/proc/self/maps').read())"
    )
    for variables in {}, {"RETICLE_TARGET": server.address}:
        command = [python, "-c", program, ROOT / "examples/single_pixel.py"]
        output = subprocess.check_output(command, text=True, env=variables, cwd=tmp_path)
        assert output.startswith("1024 patterns for 4096 pixels; the image is off by 2%\n")
        ours = [line for line in output.splitlines() if "absl_" in line or "nghttp2" in line]
        assert ours
        assert all(str(tmp_path) in line for line in ours)


@pytest.mark.skipif("manylinux_2_28" not in WHEEL.name, reason="not the release toolchain's wheel")
def test_it_loads_with_glibc_2_28():
    libraries = SYSROOT / "lib64"
    (loader,) = libraries.glob("ld-linux-*.so.?")
    path = f"{libraries}:{ROOT}/.toolchain/build/lib"
    program = (
        "import os, sys; sys.path.insert(0, sys.argv[1]); import _native;"
        "_native.start_engine('cpu', 0, 1); print(os.confstr('CS_GNU_LIBC_VERSION'))"
    )
    python = ROOT / ".toolchain/build/bin/python"
    command = [loader, "--library-path", path, python, "-c", program, reticle.__path__[0]]
    assert subprocess.check_output(command, text=True, env={}) == "glibc 2.28\n"


def test_its_modules_import_each_other_in_no_cycle():
    package = Path(reticle.__path__[0])

    def imports(file):
        for node in ast.walk(ast.parse(file.read_text())):
            if isinstance(node, ast.ImportFrom) and node.level:
                for name in [node.module] if node.module else (each.name for each in node.names):
                    yield file.parents[node.level - 1].joinpath(*name.split("."))

    graph = {file.with_suffix(""): set(imports(file)) for file in package.rglob("*.py")}
    assert package / "_inputs/arrays" in graph[package / "_session"] & graph.keys()
    graphlib.TopologicalSorter(graph).prepare()


def test_both_folders_describe_the_same_package():
    top, inner = (tomllib.loads((at / "pyproject.toml").read_text()) for at in (ROOT, PACKAGE))
    assert (top["project"], top["build-system"]) == (inner["project"], inner["build-system"])
    top, inner = top["tool"]["scikit-build"], inner["tool"]["scikit-build"]
    assert (PACKAGE / inner["cmake"].pop("source-dir")).resolve() == ROOT
    assert PACKAGE / inner["wheel"].pop("packages")[0] == ROOT / top["wheel"].pop("packages")[0]
    assert top == inner


@pytest.fixture(scope="module")
def git_url(tmp_path_factory):
    """Of a repository of its own, so that the test covers edits that are not yet committed."""
    repository = tmp_path_factory.mktemp("repository")
    for name in subprocess.check_output(["git", "ls-files"], cwd=ROOT, text=True).splitlines():
        (repository / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(ROOT / name, repository / name)
    git = ["git", "-C", repository, "-c", "user.name=test", "-c", "user.email=test@example.com"]
    for command in ["init", "--quiet"], ["add", "."], ["commit", "--quiet", "-m", "Add Reticle"]:
        subprocess.run([*git, *command], check=True, env={"PATH": os.environ["PATH"]})
    return f"git+{repository.as_uri()}"


@pytest.mark.parametrize(
    ("source", "library", "package"),
    [
        ("{root}", "hwy", "libhwy-dev"),
        ("{root}/client/python", "nghttp2", "libnghttp2-dev"),
        ("{url}", "absl", "libabsl-dev"),
        ("{url}#subdirectory=client/python", "OpenSSL", "libssl-dev"),
        ("{root}", "Protobuf", "libprotobuf-dev"),
    ],
)
def test_a_build_that_lacks_a_library_names_its_package(
    tmp_path, git_url, source, library, package
):
    defines = [f"CMAKE_DISABLE_FIND_PACKAGE_{library}=ON", "RETICLE_CUDA=OFF"]
    command = [*PIP, "wheel", "--no-deps", "--no-build-isolation"]
    command += [f"--config-settings=cmake.define.{define}" for define in defines]
    command.append(source.format(root=ROOT, url=git_url))
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert result.returncode != 0
    assert package in result.stderr
