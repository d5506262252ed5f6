import os

import numpy as np
import pytest

pytest.register_assert_rewrite("pixels", "programs")

from programs import Node  # noqa: E402


@pytest.fixture(autouse=True)
def own_folder_and_environment(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in list(os.environ):
        if name.startswith(("RETICLE_", "HDF5_")):
            monkeypatch.delenv(name)


@pytest.fixture
def rng():
    return np.random.default_rng(1)


@pytest.fixture
def node(tmp_path):
    """Starts servers. Those left at the end must stop cleanly, with no sanitizer report."""
    nodes = []

    def start(*flags, **options):
        nodes.append(Node(tmp_path / f"node{len(nodes)}.log", *flags, **options))
        return nodes[-1]

    yield start
    try:
        for started in nodes:
            if started.process.poll() is None:
                started.thaw()
                started.drain()
            assert "Sanitizer" not in started.log()
    finally:
        for started in nodes:
            started.kill()


@pytest.fixture(params=["in place", "remote"])
def place(request, node):
    return f"--target {node().address}" if request.param == "remote" else ""
