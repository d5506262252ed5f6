import os

import numpy as np
import pytest

pytest.register_assert_rewrite("support")

import reticle  # noqa: E402
from older_node import OlderNode  # noqa: E402
from support import BIN, Server  # noqa: E402


@pytest.fixture(autouse=True)
def environment(monkeypatch):
    """No test may reach the pool of whoever runs it."""
    for name in "TARGET", "TOKEN", "TOKEN_FILE", "CA", "CERT", "KEY":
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
    """With no target it uses the engine if the package has one, and a private server if not."""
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
    """The same, but one private server serves a whole file of short tests."""
    return kept_client(request.param, server, kept_clients)


def kept_client(kind, server, kept_clients):
    if kind not in kept_clients:
        target = server.address if kind == "remote" else None
        kept_clients[kind] = reticle.Client(target, threads=2)
    return kept_clients[kind]


@pytest.fixture
def start_server(tmp_path):
    servers = []

    def start(*flags):
        servers.append(Server(tmp_path / f"server{len(servers)}.log", *flags))
        return servers[-1]

    yield start
    for server in servers:
        server.kill()


@pytest.fixture
def start_older_node(server):
    nodes = []

    def start(behind=server, **options):
        nodes.append(OlderNode(behind, **options))
        return nodes[-1]

    yield start
    for node in nodes:
        node.kill()


@pytest.fixture(params=["remote", "no target", "older node"])
def any_client(request, server, kept_clients, start_older_node):
    """As `shared_client`, and also one that has to use the library's fallbacks."""
    if request.param == "older node":
        with reticle.Client(start_older_node().address) as client:
            yield client
    else:
        yield kept_client(request.param, server, kept_clients)
