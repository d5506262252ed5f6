"""The installed MATLAB functions, built and run in Octave."""

import shutil

import pytest

from installed import EXAMPLES, HERE, SANITIZED, need, run

pytestmark = pytest.mark.skipif(SANITIZED, reason="Octave is not built with ASan")


@pytest.fixture(scope="module")
def octave(installed):
    need("mkoctfile")
    # Octave's own build tool stumbles on spaces.
    prefix = installed.scratch / "my tools"
    shutil.copytree(installed.prefix, prefix, symlinks=True, ignore=shutil.ignore_patterns("bin"))

    def evaluate(code, **variables):
        paths = ["--path", prefix / "share/reticle/matlab", "--path", HERE]
        return run("octave-cli", "--norc", *paths, "--eval", code, cwd=prefix, **variables)

    strict = "-std=c99 -O2 -Wall -Wextra -Werror"
    assert evaluate("reticle_build; disp(reticle_apply(2, 3))", CFLAGS=strict) == "6\n"
    return evaluate


def test_it_builds_in_another_folder(octave):
    code = "reticle_build('new/mex files'); addpath('new/mex files'); disp(which('reticle_apply'))"
    assert octave(code).endswith("my tools/new/mex files/reticle_apply.mex\n")


def test_a_session_outlives_the_clearing_of_functions(octave):
    code = "s = ReticleSession(2); w = s.attach(ones(2)); clear functions;"
    assert octave(code + "disp(s.process(ones(2), w)); delete(s)") == "4\n"


def test_a_forked_child_computes_in_place(octave):
    # Octave forks only inside a function.
    code = "function split(); child = fork(); if child, waitpid(child); end; end;"
    assert octave(code + "reticle_apply(1, 1); split(); disp(reticle_apply(2, 3))") == "6\n6\n"


def test_every_job_has_the_bits_of_the_cpp_library(octave, reference, place):
    assert set(octave("jobs", **place).splitlines()) == reference


def test_the_example(octave, chopper):
    assert octave(f"run('{EXAMPLES}/chopper.m')").splitlines() == chopper
