"""Fixtures that install the C library, and give the results that each language must match."""

import os
import re
from pathlib import Path

import pytest

pytest.register_assert_rewrite("installed")

from installed import Installation, run  # noqa: E402
from programs import FRAMES, Node  # noqa: E402
from support import BIN  # noqa: E402


@pytest.fixture(scope="session")
def installed(tmp_path_factory):
    """The unpacked bundle in RETICLE_PREFIX, or else the build, installed and then moved."""
    scratch = tmp_path_factory.mktemp("languages")
    if prefix := os.getenv("RETICLE_PREFIX"):
        return Installation(Path(prefix), scratch)
    run("cmake", "--install", BIN.parent, "--component", "c", "--prefix", scratch / "first")
    return Installation((scratch / "first").rename(scratch / "moved"), scratch)


@pytest.fixture(scope="session")
def reference():
    """The lines that the C++ library's program prints."""
    lines = set(run(BIN / "languages_reference").splitlines())
    assert len(lines) == 4 * 16
    return lines


@pytest.fixture(scope="session")
def chopper():
    """The signal that the C++ example draws."""
    drawn = re.findall(r"^(frame +\d+), source in column +\d+(.*)", run(BIN / "chopper"), re.M)
    lines = ["".join(parts) for parts in drawn]
    assert len(set(lines)) > 10
    return lines


@pytest.fixture(params=["in place", "remote"])
def place(request, tmp_path):
    """Gives a program's environment. With a node, it checks that the node served frames."""
    if request.param == "in place":
        yield {}
        return
    node = Node(tmp_path / "node.log")
    try:
        yield {"RETICLE_TARGET": node.address}
        assert node.metric(FRAMES) > 0
        node.drain()
    finally:
        node.kill()
