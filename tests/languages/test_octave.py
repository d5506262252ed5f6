import pytest

from installed import EXAMPLES, HERE, SANITIZED, need, run

pytestmark = pytest.mark.skipif(SANITIZED, reason="Octave is not built with ASan")


@pytest.fixture(scope="module")
def octave(installed):
    need("mkoctfile")
    sources, built = installed.prefix / "share/reticle/matlab", installed.scratch / "mex"
    built.mkdir()

    def evaluate(code, **variables):
        paths = [word for path in (built, sources, HERE) for word in ("--path", path)]
        return run("octave-cli", "--norc", *paths, "--eval", code, cwd=built, **variables)

    evaluate(f"reticle_build('{built}')", CFLAGS="-std=c99 -O2 -Wall -Wextra -Werror")
    return evaluate


def test_every_job_has_the_bits_of_the_cpp_library(octave, reference, place):
    assert set(octave("jobs", **place).splitlines()) == reference


def test_the_example(octave, chopper):
    assert octave(f"run('{EXAMPLES}/chopper.m')").splitlines() == chopper
