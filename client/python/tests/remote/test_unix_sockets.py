"""A socket's path may hold anything, and be longer than a socket's address."""

import itertools
import tempfile
from pathlib import Path

import pytest

import reticle
from support import Server

FOLDERS = ["x" * 200, "a#b", "a%20b", "a?b=c", "a b", "a,b", "caf\u00e9", "\udcff", "$(a)\n'%"]


def works(client):
    with client.open((1, 1)) as session:
        return session.process([[2]], session.attach([[3]]).spin()) == [6]


@pytest.fixture
def short_path():
    """pytest's own folders take most of the length that a socket's path may have."""
    with tempfile.TemporaryDirectory() as folder:
        yield Path(folder)


def test_a_target_is_a_path_as_typed_or_with_escapes(short_path, monkeypatch):
    folder = short_path / "plain"
    folder.mkdir()
    server = Server(short_path / "log", address=f"unix:{folder}/socket")
    monkeypatch.chdir(short_path)
    starts = itertools.cycle([f"unix:{short_path}/", f"unix://{short_path}/", "unix:"])
    try:
        for name, spellings in [
            *((name, [name]) for name in FOLDERS if "," not in name),
            ("a b#,", ["a%20b%23%2C", "a b#%2c"]),
            ("a%20b", ["a%2520b"]),
        ]:
            folder = folder.rename(short_path / name)
            for spelling in spellings:
                with reticle.Client(f"{next(starts)}{spelling}/socket", retry_budget=0) as client:
                    assert works(client)
    finally:
        server.kill()


@pytest.mark.parametrize("name", ["x" * 200, "caf\u00e9", "a#b"], ids=ascii)
def test_a_missing_socket_is_named(short_path, name):
    with (
        reticle.Client(f"unix:{short_path}/{name}", retry_budget=0) as client,
        pytest.raises(reticle.UnavailableError, match=f"{name}.*No such file"),
    ):
        client.open((1, 1))
