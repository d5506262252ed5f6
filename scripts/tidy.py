"""Runs clang-tidy on every C, C++ and CUDA source. scripts/lint calls it.

python scripts/tidy.py BUILD

Like the compiler, clang-tidy spends most of its time on the same headers, so each target's sources
are checked as one file. They are pasted together, and not included as the build does, because some
checks look only at the main file.
"""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).resolve().parents[1]
COMMON_FLAGS = ["-std=c++20", f"-I{ROOT}", f"-I{ROOT}/core/include", f"-I{ROOT}/client/include"]


class Unit(NamedTuple):
    sources: list[Path]
    flags: list[str]


def tracked(*patterns: str) -> set[Path]:
    names = subprocess.check_output(["git", "ls-files", *patterns], cwd=ROOT, text=True)
    return {ROOT / name for name in names.splitlines()}


def compiled_units(build: Path) -> list[Unit]:
    """What the build compiles, less generated code."""
    ours, units = tracked("*.cc"), []
    for entry in json.loads((build / "compile_commands.json").read_text()):
        sources = [Path(entry["file"])]
        if sources[0].parent.name == "Unity":
            included = re.findall(r'#include "(.*)"', sources[0].read_text())
            sources = [(ROOT / name).resolve() for name in included]
        if sources := [source for source in sources if source in ours]:
            words = [word for word in shlex.split(entry["command"]) if "--param=" not in word]
            units.append(Unit(sources, words[1 : words.index("-o")]))
    return units


def other_units(compiled: set[Path]) -> list[Unit]:
    """What only other builds compile, and CUDA, whose flags in the build are nvcc's."""
    nvcc = shutil.which("nvcc")
    need_cuda = [] if nvcc else [":!gpu", ":!bench/gpu_bench.cc", ":!tests/gpu"]
    headers = ROOT / ".toolchain/build/include"
    flags = [f"-isystem{folder}" for folder in (headers, *headers.glob("python3*"))]
    flags += [*COMMON_FLAGS, "-DRETICLE_FUZZ_TARGET=FuzzSession", "-DPy_LIMITED_API=0x030A0000"]
    flags.append(f"-I{ROOT}/client/embedded/include")
    units = [Unit([source], flags) for source in tracked("*.cc", *need_cuda) - compiled]
    if nvcc:
        cuda = Path(nvcc).resolve().parents[1]
        flags = [*COMMON_FLAGS, "-xcuda", "--cuda-host-only", f"--cuda-path={cuda}"]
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
    units = compiled_units(Path(sys.argv[1]))
    units += other_units({source for unit in units for source in unit.sources}) + c_units()
    # The largest first, so that no core is left waiting at the end.
    units.sort(key=lambda unit: -len(unit.sources))
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        passed = list(pool.map(check, units))
    sys.exit(0 if all(passed) else 1)


if __name__ == "__main__":
    main()
