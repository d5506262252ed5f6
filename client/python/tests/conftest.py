"""Fixtures that give tests a clean environment, servers, and clients of both kinds."""

import os

import numpy as np
import pytest

pytest.register_assert_rewrite("support")

import reticle  # noqa: E402
from support import BIN, Server  # noqa: E402


@pytest.fixture(autouse=True)
def environment(monkeypatch):
    """No test may reach the pool of whoever runs it."""
    for name in "TARGET", "TOKEN", "TOKEN_FILE", "CA", "CERT", "KEY", "INSECURE":
        monkeypatch.delenv(f"RETICLE_{name}", raising=False)
    monkeypatch.setenv("PATH", str(BIN), prepend=os.pathsep)


@pytest.fixture
def rng():
    return np.random.default_rng(1)


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    """One with the default limits, for tests that do it no harm."""
    server = Server(tmp_path_factory.mktemp("server") / "log")
    yield server
    server.kill()


@pytest.fixture
def remote_client(server):
    with reticle.Client(server.address) as client:
        yield client


@pytest.fixture(params=["remote", "no target"])
def client(request):
    if request.param == "remote":
        yield request.getfixturevalue("remote_client")
    else:
        with reticle.Client(threads=2) as client:
            yield client


@pytest.fixture(scope="module")
def kept_clients():
    clients = {}
    yield clients
    for client in clients.values():
        client.close()


@pytest.fixture(params=["remote", "no target"])
def shared_client(request, server, kept_clients):
    """The same, but one client serves a whole file of short tests."""
    kind = request.param
    if kind not in kept_clients:
        target = server.address if kind == "remote" else None
        kept_clients[kind] = reticle.Client(target, threads=2)
    return kept_clients[kind]


@pytest.fixture
def start_server(tmp_path):
    servers = []

    def start(*flags, **options):
        servers.append(Server(tmp_path / f"server{len(servers)}.log", *flags, **options))
        return servers[-1]

    yield start
    for server in servers:
        server.kill()
