"""Runs clang-tidy on every C, C++ and CUDA source. scripts/lint calls it.

python scripts/tidy.py BUILD

Like the compiler, clang-tidy spends most of its time on the same headers, so each target's sources
are checked as one file. They are pasted together, and not included as the build does, because some
checks look only at the main file. The commonest third-party headers are compiled just once.
"""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).resolve().parents[1]
TOOLCHAIN_HEADERS = ROOT / ".toolchain/build/include"
INCLUDES = [f"-I{ROOT}", f"-I{ROOT}/core/include", f"-I{ROOT}/client/include"]
# A precompiled header serves only sources that have its flags, so these replace the build's.
CPP_FLAGS = ["-std=c++20", "-DNDEBUG", "-Wall", "-Wextra", "-Wno-missing-field-initializers"]


class Unit(NamedTuple):
    sources: list[Path]
    flags: list[str]


def tracked(*patterns: str) -> set[Path]:
    names = subprocess.check_output(["git", "ls-files", *patterns], cwd=ROOT, text=True)
    return {ROOT / name for name in names.splitlines()}


def precompile(folder: Path) -> list[str]:
    """Compiles the standard and Abseil headers that several files include. Returns their flags."""
    search = ["git", "grep", "-hE", '^#include (<[a-z_]+>|"absl/.*")$', "--", "*.cc", "*.h"]
    uses = Counter(subprocess.check_output(search, cwd=ROOT, text=True).splitlines(keepends=True))
    header, compiled = folder / "common.h", folder / "common.pch"
    header.write_text("".join(line for line, files in uses.items() if files >= 4))
    flags = [*CPP_FLAGS, f"-isystem{TOOLCHAIN_HEADERS}"]
    command = ["clang++", *flags, "-fpch-instantiate-templates", "-c", "-xc++-header"]
    subprocess.run([*command, header, "-o", compiled], check=True)
    return [*flags, "-include-pch", str(compiled)]


def compiled_units(build: Path, cpp_flags: list[str]) -> list[Unit]:
    """What the build compiles, less generated code."""
    ours, units = tracked("*.cc"), []
    for entry in json.loads((build / "compile_commands.json").read_text()):
        sources = [Path(entry["file"])]
        if sources[0].parent.name == "Unity":
            included = re.findall(r'#include "(.*)"', sources[0].read_text())
            sources = [(ROOT / name).resolve() for name in included]
        if sources := [source for source in sources if source in ours]:
            words = shlex.split(entry["command"].replace("-isystem ", "-isystem"))
            flags = [word for word in words if word.startswith(("-D", "-I", "-isystem"))]
            units.append(Unit(sources, [*flags, *cpp_flags]))
    return units


def other_units(compiled: set[Path], cpp_flags: list[str]) -> list[Unit]:
    """What only other builds compile, and CUDA, whose flags in the build are nvcc's."""
    nvcc = shutil.which("nvcc")
    need_cuda = [] if nvcc else [":!gpu", ":!bench/kernels/gpu_bench.cc", ":!tests/gpu"]
    flags = [*cpp_flags, *INCLUDES, f"-I{ROOT}/client/direct/include"]
    flags += [f"-isystem{folder}" for folder in TOOLCHAIN_HEADERS.glob("python3*")]
    flags += ["-DRETICLE_FUZZ_TARGET=FuzzSession", "-DPy_LIMITED_API=0x030A0000"]
    extension = tracked("client/python/*.cc")
    units = [Unit(sorted(extension), flags)]
    units += [
        Unit([source], flags) for source in tracked("*.cc", *need_cuda) - compiled - extension
    ]
    if nvcc:
        cuda = Path(nvcc).resolve().parents[1]
        flags = ["-std=c++20", *INCLUDES, "-xcuda", "--cuda-host-only", f"--cuda-path={cuda}"]
        flags += [f"-isystem{cuda}/include/cccl", "-Wno-unknown-cuda-version"]
        units += [Unit([source], flags) for source in tracked("*.cu")]
    return units


def c_units() -> list[Unit]:
    """What users compile against an installed library. The MEX files need Octave's headers."""
    flags = ["-std=c99", "-D_DEFAULT_SOURCE", f"-I{ROOT}/client/include"]
    sources = tracked("*.c", ":!client/matlab")
    if shutil.which("mkoctfile"):
        headers = subprocess.check_output(["mkoctfile", "-p", "OCTINCLUDEDIR"], text=True)
        flags.append(f"-isystem{headers.strip()}")
        sources = tracked("*.c")
    return [Unit([source], flags) for source in sources]


def check(unit: Unit) -> bool:
    """Prints the findings, each with its place in the real source."""
    lines = [
        (f"{source}:{number}", line)
        for source in unit.sources
        for number, line in enumerate(source.read_text().splitlines(keepends=True), 1)
    ]
    with tempfile.NamedTemporaryFile("w", suffix=".cc") as pasted:
        pasted.writelines(line for _, line in lines)
        pasted.flush()
        file = pasted.name if len(unit.sources) > 1 else unit.sources[0]
        command = ["clang-tidy", "--quiet", f"--config-file={ROOT}/.clang-tidy", str(file), "--"]
        result = subprocess.run([*command, *unit.flags], capture_output=True, text=True)
    if result.returncode != 0:
        place = re.compile(re.escape(pasted.name) + r":(\d+)")
        print(place.sub(lambda found: lines[int(found[1]) - 1][0], result.stdout + result.stderr))
    return result.returncode == 0


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        cpp_flags = precompile(Path(folder))
        units = compiled_units(Path(sys.argv[1]), cpp_flags)
        compiled = {source for unit in units for source in unit.sources}
        units += other_units(compiled, cpp_flags) + c_units()
        # The largest units go first, so that no core is left waiting at the end.
        units.sort(key=lambda unit: -len(unit.sources))
        with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
            passed = list(pool.map(check, units))
    sys.exit(0 if all(passed) else 1)


if __name__ == "__main__":
    main()
