"""Adds the notices of third-party code to something that is about to be shipped.

python3 scripts/notices.py BUILD FOLDER   writes FOLDER/THIRD_PARTY_NOTICES.txt
python3 scripts/notices.py BUILD WHEEL    adds that file to the wheel's .dist-info/licenses

BUILD is the Ninja build that made it. The notices cover each library that was copied in, and each
header and static library that went into the programs shipped. If any of those has no licence text,
this fails.
"""

import argparse
import base64
import hashlib
import re
import subprocess
import sys
import tempfile
import textwrap
import zipfile
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

from licences import Package, packages_of

ROOT = Path(__file__).resolve().parents[1]
NAME = "THIRD_PARTY_NOTICES.txt"


def ninja(build: Path, *tool: str) -> list[str]:
    # With -n, Ninja does not rewrite its logs.
    return subprocess.check_output(["ninja", "-n", "-t", *tool], cwd=build, text=True).splitlines()


def is_linked(file: Path) -> bool:
    """Whether `file` is a program or a shared library."""
    if not file.is_file() or file.suffix == ".o":
        return False
    with file.open("rb") as stream:
        return stream.read(4) == b"\x7fELF"


def built_targets(build: Path) -> list[Path]:
    """The programs and shared libraries that the build has made."""
    targets = (build / line.rpartition(": ")[0] for line in ninja(build, "targets", "all"))
    return [target for target in targets if is_ours(target.resolve(), build) and is_linked(target)]


def compiled_in(build: Path, targets: Iterable[Path]) -> set[Path]:
    """The headers, objects and static libraries from outside the project that made `targets`."""
    outputs = [str(target.relative_to(build)) for target in targets]
    inputs = ninja(build, "inputs", *outputs)
    outputs += [name for name in inputs if name.endswith(".o")]
    names = {line.strip() for line in ninja(build, "deps", *outputs) if line.startswith(" ")}
    names |= {name for name in inputs if name.endswith(".a")}
    files = {(build / name).resolve() for name in names if not re.search(r"\.so[.\d]*$", name)}
    return {file for file in files if file.exists() and not is_ours(file, build)}


def is_ours(file: Path, build: Path) -> bool:
    in_checkout = file.is_relative_to(ROOT) and not file.is_relative_to(ROOT / ".toolchain")
    return in_checkout or file.is_relative_to(build)


def copied_in(build: Path, made: list[Path], shipped: Iterable[Path]) -> dict[str, Path]:
    """The original of each shipped program or library that is not among those `made`."""
    # HDF5 loads its plugins as it runs, so ldd does not list them.
    listings = build.glob("hdf5-plugins.txt")
    plugins = [line for file in listings for line in file.read_text().splitlines()]
    loaded = subprocess.check_output(["ldd", *made, *plugins], text=True)
    paths = plugins + re.findall(r" => (/.*) \(0x", loaded)
    # scripts/isolate lists what it has copied, with a checksum before each path.
    for listing in build.glob("lib/*/made-from"):
        paths += re.findall(r" (/.*)", listing.read_text())
    originals = {}
    for path in map(Path, paths):
        originals[path.name] = originals[path.resolve().name] = path.resolve()

    copies = {}
    for file in shipped:
        # auditwheel puts a hash in the name of each copy, and scripts/isolate puts a prefix.
        name = re.sub(r"-[0-9a-f]{8}(?=\.)|(?<=^lib)_?reticle-", "", file.name)
        if name not in (target.name for target in made):
            if name not in originals:
                sys.exit(f"{file} has no notice: nothing in {build} makes it or loads it.")
            copies[file.name] = originals[name]
    return copies


def notices(build: Path, folder: Path) -> bytes:
    made = built_targets(build)
    shipped = list(filter(is_linked, folder.rglob("*")))
    copies = copied_in(build, made, shipped)
    names = {file.name for file in shipped}
    files = compiled_in(build, (target for target in made if target.name in names))
    files |= set(copies.values())
    packages = packages_of(files)
    if unknown := sorted(files - packages.keys()):
        sys.exit(f"{unknown[0]} has no notice: it is in no package of conda's or the system's.")
    for file, package in packages.items():
        if not package.licences:
            sys.exit(f"{file} has no notice: no licence text was found for {package.title}.")

    contents: dict[Package, list[str]] = {package: [] for package in packages.values()}
    for name, original in sorted(copies.items()):
        contents[packages[original]].append(name)
    return render(contents)


def render(contents: dict[Package, list[str]]) -> bytes:
    """Lists the packages with their libraries, and then gives each distinct text once."""
    numbers: dict[bytes, int] = {}
    users = defaultdict(list)
    lines = ["This copy of Reticle holds code from the packages below. Their licences follow.", ""]
    for package in sorted(contents, key=lambda package: package.title.lower()):
        texts = (path.read_bytes() for path in package.licences)
        own = sorted({numbers.setdefault(text, len(numbers) + 1) for text in texts})
        for number in own:
            users[number].append(package.title)
        lines.append(package.title)
        lines += wrap("Holds", contents[package] or ["code from its headers or static libraries"])
        lines += wrap("Texts", map(str, own))
    parts = ["\n".join(lines).encode()]
    for text, number in numbers.items():
        heading = ["=" * 100, f"Text {number}, for:", *users[number], "=" * 100]
        parts += ["\n".join(heading).encode(), text.rstrip()]
    return b"\n\n".join(parts) + b"\n"


def wrap(label: str, items: Iterable[str]) -> list[str]:
    text = f"  {label}: {', '.join(items)}"
    return textwrap.wrap(text, 100, subsequent_indent="    ", break_on_hyphens=False)


def add_to_wheel(build: Path, wheel: Path) -> None:
    with zipfile.ZipFile(wheel) as archive, tempfile.TemporaryDirectory() as folder:
        archive.extractall(folder)
        text = notices(build, Path(folder))
        entries = [(entry, archive.read(entry)) for entry in archive.infolist()]
    with zipfile.ZipFile(wheel, "w") as archive:
        for entry, content in entries:
            if entry.filename.endswith(".dist-info/RECORD"):
                name = f"{entry.filename.removesuffix('RECORD')}licenses/{NAME}"
                added = zipfile.ZipInfo(name, entry.date_time)
                added.external_attr = entry.external_attr
                archive.writestr(added, text, zipfile.ZIP_DEFLATED)
                digest = base64.urlsafe_b64encode(hashlib.sha256(text).digest()).rstrip(b"=")
                content += f"{name},sha256={digest.decode()},{len(text)}\r\n".encode()
            archive.writestr(entry, content)


def main() -> None:
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("build", type=Path)
    parser.add_argument("shipped", type=Path)
    parser.add_argument("--name", default=NAME, help="another name for the file in FOLDER")
    options = parser.parse_args()
    build = options.build.resolve()
    if options.shipped.suffix == ".whl":
        add_to_wheel(build, options.shipped)
    else:
        (options.shipped / options.name).write_bytes(notices(build, options.shipped))


if __name__ == "__main__":
    main()
