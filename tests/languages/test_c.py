"""The installed C library, from C and Julia programs."""

import re
import shutil
import sys

import pytest

from installed import EXAMPLES, HERE, SANITIZED, SANITIZERS, need, run
from wrong_arguments import prototypes, sweep


@pytest.fixture(scope="module")
def header(installed):
    return (installed.prefix / "include/reticle/c.h").read_text()


@pytest.fixture(scope="module")
def jobs(installed):
    return installed.compile_c(HERE / "jobs.c")


@pytest.fixture(scope="module")
def guest(installed):
    return installed.compile_c(HERE / "guest.c")


def test_it_exports_the_headers_functions_and_nothing_else(installed, header):
    symbols = run("nm", "-D", "--defined-only", "--without-symbol-versions", installed.library)
    exported = {line.split()[2] for line in symbols.splitlines() if line.split()[1] != "A"}
    assert exported == {name for _, name, _ in prototypes(header)}
    assert re.search(r"SONAME +libreticle\.so\.1\n", run("objdump", "-p", installed.library))


def test_every_job_has_the_bits_of_the_cpp_library(jobs, reference, place):
    assert set(run(jobs, **place).splitlines()) == reference


def test_each_null_wrong_size_and_unknown_constant_is_an_error(installed, header):
    source = installed.scratch / "sweep.c"
    source.write_text(sweep(header))
    assert int(run(installed.compile_c(source))) > 150


@pytest.mark.parametrize(
    "case", ["signals", "floating point", "fork", "callbacks", "wrong calls", "changes", "facts"]
)
def test_as_a_guest(guest, case, place):
    assert run(guest, case, **place) == "passed\n"


def test_sparse_sets_and_frame_offsets_have_the_bits_of_the_plain_way(installed, place):
    assert run(installed.compile_c(HERE / "sparse.c"), **place) == "passed\n"


def test_a_pool_that_is_not_there(guest, tmp_path):
    assert run(guest, "no pool", cwd=tmp_path) == "passed\n"


@pytest.mark.skipif(SANITIZED, reason="ASan needs unlimited address space")
def test_running_out_of_memory(guest):
    assert run(guest, "no memory") == "passed\n"


def test_the_example_builds_with_pkg_config(installed, chopper):
    assert run(installed.compile_c(EXAMPLES / "chopper.c")).splitlines() == chopper


def test_the_example_builds_with_cmake(installed, chopper, tmp_path):
    need("cc")
    flags = [f"-DEXAMPLES={EXAMPLES}", f"-DCMAKE_PREFIX_PATH={installed.prefix}"]
    flags += ["-DCMAKE_C_COMPILER=cc", f"-DCMAKE_C_FLAGS={' '.join(SANITIZERS)}"]
    run("cmake", "-S", HERE / "outside", "-B", tmp_path, "-G", "Ninja", *flags)
    run("cmake", "--build", tmp_path)
    assert run(tmp_path / "chopper").splitlines() == chopper


@pytest.mark.skipif(SANITIZED or not shutil.which("julia"), reason="It needs Julia, and no ASan")
def test_the_julia_example(installed, chopper, place):
    assert run("julia", EXAMPLES / "chopper.jl", installed.library, **place).splitlines() == chopper


@pytest.mark.skipif(SANITIZED, reason="Python cannot load a library that needs ASan")
@pytest.mark.parametrize("scope", ["RTLD_LOCAL", "RTLD_GLOBAL"])
@pytest.mark.parametrize("first", ["library", "wheel"])
def test_one_process_uses_both_the_library_and_the_wheel(installed, place, first, scope):
    if "libreticle-" not in run("objdump", "-p", installed.library):
        pytest.skip("Built on the system's libraries, the two share one Protocol Buffers")
    program = HERE / "beside_the_wheel.py"
    assert run(sys.executable, program, installed.library, first, scope, **place) == "6.0 6.0\n"
