"""Finds the package that a file on this host came from, and that package's licence texts."""

import json
import re
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

COMMON_LICENCES = Path("/usr/share/common-licenses")
# Where NVIDIA's installer and NVIDIA's wheels leave the licence, seen from the toolkit's folder.
CUDA_LICENCES = (
    "EULA.txt",
    "dist-info/nvidia_cuda_*/licenses/*",
    "../../nvidia_cuda_*.dist-info/licenses/*",
)

CondaRecord = dict[str, Any]


@dataclass(frozen=True)
class Package:
    title: str
    licences: tuple[Path, ...]


def packages_of(files: Collection[Path]) -> dict[Path, Package]:
    """Leaves out any file whose origin is unknown. The paths must hold no symbolic link."""
    found: dict[Path, Package] = {}
    for find in _from_conda, _from_debian, _from_installers:
        found |= find([file for file in files if file not in found])
    return found


def _files_in(folder: Path) -> list[Path]:
    return sorted(path for path in folder.rglob("*") if path.is_file())


@cache
def _conda_records(prefix: Path) -> list[CondaRecord]:
    return [json.loads(path.read_bytes()) for path in sorted(prefix.glob("conda-meta/*.json"))]


def _from_conda(files: Collection[Path]) -> dict[Path, Package]:
    found: dict[Path, Package] = {}
    for prefix in {folder for file in files for folder in file.parents}:
        if not (records := _conda_records(prefix)):
            continue
        wanted = {str(file.relative_to(prefix)) for file in files if file.is_relative_to(prefix)}
        used = [record for record in records if wanted.intersection(record["files"])]
        # GCC's packages carry only its exception to the GPL. The linker's has the GNU licences.
        linker = [record for record in records if record["name"].startswith("ld_impl_")]
        cached = _cached_licences(used + linker)
        for record in used:
            terms = record.get("license", "")
            licences = [prefix / name for name in record["files"] if "share/licenses/" in name]
            licences += cached[record["name"]]
            if "GCC-exception" in terms:
                licences += sorted(prefix.glob("share/licenses/*/RUNTIME.LIBRARY.EXCEPTION"))
            if "GPL" in terms:
                licences += [path for each in linker for path in cached[each["name"]]]
            channel = record["url"].split("/")[-3]
            title = f"{record['name']} {record['version']}, from {channel} ({terms})"
            package = Package(title, tuple(licences))
            found |= {prefix / name: package for name in wanted.intersection(record["files"])}
    return found


def _cached_licences(records: Iterable[CondaRecord]) -> dict[str, list[Path]]:
    """Conda installs no licence: those stay in its package cache, which may have been cleaned."""
    by_name = {record["name"]: record for record in records}
    gone = [record for record in by_name.values() if not _info(record).is_dir()]
    if gone:
        by_name |= {record["name"]: record for record in _fetch(gone)}
    return {name: _files_in(_info(record) / "licenses") for name, record in by_name.items()}


def _info(record: CondaRecord) -> Path:
    return Path(record["extracted_package_dir"], "info")


def _fetch(records: Iterable[CondaRecord]) -> list[CondaRecord]:
    """Brings the same builds back into the package cache, and returns their new records."""
    builds = [f"{record['name']}=={record['version']}={record['build']}" for record in records]
    print("Fetching the licences of", *builds, file=sys.stderr)
    conda = next(filter(shutil.which, ["micromamba", "mamba", "conda"]), None)
    if not conda:
        sys.exit("That needs micromamba, mamba or conda on PATH.")
    with tempfile.TemporaryDirectory() as scratch:
        prefix = Path(scratch, "environment")
        flags = ["--yes", "--quiet", "--no-deps", "--override-channels", "--channel=conda-forge"]
        subprocess.run([conda, "create", f"--prefix={prefix}", *flags, *builds], check=True)
        return _conda_records(prefix)


def _from_debian(files: Collection[Path]) -> dict[Path, Package]:
    if not files or not shutil.which("dpkg-query"):
        return {}
    # /lib is a link to /usr/lib, and a package may know its file by either name.
    names = {name: file for file in files for name in (str(file), str(file).removeprefix("/usr"))}
    # The exit code is ignored, since it only tells that some of these names are in no package.
    search = subprocess.run(["dpkg-query", "--search", *names], capture_output=True, text=True)
    lines = re.findall(r"^([^\s,]+)(?:, \S+)*: (/.*)$", search.stdout, re.MULTILINE)
    return {names[name]: _debian_package(package) for package, name in lines}


@cache
def _debian_package(name: str) -> Package:
    query = ["dpkg-query", "--show", "--showformat=${Package} ${Version}", name]
    name, version = subprocess.check_output(query, text=True).split()
    title = f"{name} {version}, from the distribution"
    notice = Path("/usr/share/doc", name, "copyright")
    if not notice.exists():
        return Package(title, ())
    # Debian's notices point to the usual licences, and do not quote them.
    cited = re.findall(r"common-licenses/([\w.-]*\w)", notice.read_text(errors="replace"))
    return Package(title, (notice, *(p for p in _files_in(COMMON_LICENCES) if p.name in cited)))


def _from_installers(files: Collection[Path]) -> dict[Path, Package]:
    """The CUDA toolkit and Python are often installed with no package manager."""
    # The folder nearest to the file comes last, and so replaces any other.
    return {
        file: package
        for file in files
        for folder in reversed(file.parents)
        if (package := _installed_in(folder))
    }


@cache
def _installed_in(folder: Path) -> Package | None:
    if (folder / "bin/nvcc").exists() and (folder / "nvvm").exists():
        licences = [path for pattern in CUDA_LICENCES for path in sorted(folder.glob(pattern))]
        return Package("NVIDIA CUDA Toolkit", tuple(licences))
    if (folder / "Python.h").exists():
        return Package("Python", tuple(folder.parents[1].glob(f"lib/{folder.name}/LICENSE.txt")))
    return None
