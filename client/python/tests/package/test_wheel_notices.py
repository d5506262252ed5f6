"""The wheel carries the notices of the libraries in it."""

import base64
import csv
import hashlib
import zipfile
from pathlib import Path

from support import WHEEL


def read(wheel, suffix):
    (name,) = (name for name in wheel.namelist() if name.endswith(suffix))
    return wheel.read(name).decode(errors="replace")


def test_every_library_has_its_notice():
    with zipfile.ZipFile(WHEEL) as wheel:
        notices = read(wheel, ".dist-info/licenses/THIRD_PARTY_NOTICES.txt")
        libraries = [Path(name).name for name in wheel.namelist() if ".so." in name]
        has_cuda = b"libcuda.so" in wheel.read("reticle/_native.abi3.so")
    assert libraries
    assert [name for name in libraries if name not in notices] == []
    assert "Apache License" in notices
    assert "GCC RUNTIME LIBRARY EXCEPTION" in notices
    assert "NVIDIA CUDA Toolkit" in notices or not has_cuda


def test_the_record_lists_every_file_with_its_hash():
    with zipfile.ZipFile(WHEEL) as wheel:
        record = list(csv.reader(read(wheel, "/RECORD").splitlines()))
        files = {name: wheel.read(name) for name in wheel.namelist() if not name.endswith("/")}
    assert sorted(row[0] for row in record) == sorted(files)
    for name, digest, size in record:
        if not name.endswith("/RECORD"):
            actual = base64.urlsafe_b64encode(hashlib.sha256(files[name]).digest()).rstrip(b"=")
            assert (digest, int(size)) == (f"sha256={actual.decode()}", len(files[name]))
