"""The installed Fortran module, compiled with gfortran."""

import pytest

from installed import EXAMPLES, HERE, STRICT, need, run

# Each type's declaration, and how numbers become it.
TYPES = {
    "uint8": ("integer(int8)", "int(x, int8)"),
    "uint16": ("integer(int16)", "int(x, int16)"),
    "float32": ("real(real32)", "real(x, real32)"),
    "float64": ("real(real64)", "(x)"),
}


@pytest.fixture(scope="module")
def compile_fortran(installed):
    need("gfortran")

    def gfortran(*words):
        checks = ["-std=f2018", "-fcheck=all,no-array-temps", "-ffpe-trap=zero,overflow"]
        # The code that gfortran makes computes with the unset bounds of an absent array.
        unchecked = "-fno-sanitize=signed-integer-overflow"
        run("gfortran", *checks, *STRICT, unchecked, *words, cwd=installed.scratch)

    gfortran("-O2", "-c", *installed.pkg_config("--variable=fortran_module"))

    def compile_program(name, *words):
        gfortran("-o", name, *words, "reticle.o", *installed.pkg_config("--libs"))
        return installed.scratch / name

    return compile_program


@pytest.fixture(scope="module")
def jobs(compile_fortran):
    return [
        compile_fortran(
            f"fortran_{name}",
            f"-DPIXEL={declaration}",
            f"-DPIXEL_TYPE=reticle_{name}",
            f"-DTO_PIXELS(x)={conversion}",
            HERE / "jobs.F90",
        )
        for name, (declaration, conversion) in TYPES.items()
    ]


def test_every_job_has_the_bits_of_the_cpp_library(jobs, reference, place):
    assert {line for job in jobs for line in run(job, **place).splitlines()} == reference


def test_an_error_with_no_stat_stops_the_program_with_its_message(jobs):
    assert "the session is not open" in run(jobs[0], "stop", code=1)


@pytest.mark.parametrize("optimisation", ["-O0", "-O2"])
def test_associated_sections_and_signed_integers(compile_fortran, optimisation):
    assert run(compile_fortran("fortran_sections", optimisation, HERE / "sections.f90")) == ""


def test_the_example(compile_fortran, chopper):
    program = compile_fortran("fortran_chopper", EXAMPLES / "chopper.f90")
    assert run(program).splitlines() == chopper
