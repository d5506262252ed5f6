"""The package matches the protocol, installs with pip, and runs on other releases of protobuf."""

import os
import shutil
import subprocess
import sys
from importlib import metadata

import pytest
from google.protobuf.descriptor_pb2 import FileDescriptorSet

from support import BIN, PACKAGE, ROOT, WHEEL

pytestmark = pytest.mark.skipif(bool(WHEEL), reason="these are about the pure package")

PIP = [sys.executable, "-m", "pip", "--quiet", "--disable-pip-version-check"]

PROGRAM = """
import sys, google.protobuf, reticle
with reticle.Client(sys.argv[1]) as client, client.open((1, 2), edge="zero") as session:
    wheel = session.attach([[2]])
    assert session.process([[3, 4]], wheel.conical([0, 0], dx=[0, 1])).tolist() == [6, 8]
    assert session.process([[3, 4]], wheel.conical([])).size == 0
    assert session.process([[3, 4]], wheel.spin(dx=0.25)).tolist() == [6.5]
    layers = reticle.Layer(wheel, dx=[0, 1], gain=0.25, mode=["add", "occlude"])
    assert session.compose([[3, 4]], layers).tolist() == [[3.5, 2]]
    assert "float64" in [s.dtype for s in client.survey()[sys.argv[1]].sessions]
print(reticle.__file__, google.protobuf.__version__)
"""


def run(*command, **options):
    return subprocess.check_output(command, text=True, timeout=100, **options)


def install_and_use(requirement, folder, server):
    """Returns the package's file and protobuf's version, as a program saw them."""
    options = ["--no-deps", "--no-build-isolation", "--no-compile", "--target", folder]
    run(*PIP, "install", *options, requirement)
    environment = {**os.environ, "PYTHONPATH": str(folder)}
    return run(sys.executable, "-c", PROGRAM, server.address, env=environment).rsplit(maxsplit=1)


def test_the_descriptor_is_that_of_the_proto(tmp_path):
    protoc = ["-m", "grpc_tools.protoc", "-Iproto", "reticle/v1/reticle.proto"]
    run(sys.executable, *protoc, f"-o{tmp_path}/fresh", cwd=ROOT)
    shipped = PACKAGE.relative_to(ROOT) / "src/reticle/reticle.binpb"
    assert FileDescriptorSet.FromString((ROOT / shipped).read_bytes()) == (
        FileDescriptorSet.FromString((tmp_path / "fresh").read_bytes())
    ), f"in {ROOT}, run: {sys.executable} {' '.join(protoc)} -o{shipped}"


def test_the_version_is_the_servers():
    assert metadata.version("reticle-client") == run(BIN / "reticled", "--version").strip()


def test_it_installs_from_a_wheel(tmp_path, server):
    run(*PIP, "wheel", "--no-deps", "--no-build-isolation", "--wheel-dir", tmp_path, PACKAGE)
    (wheel,) = tmp_path.glob("reticle_client-*-py3-none-any.whl")
    file, _ = install_and_use(wheel, tmp_path / "site", server)
    assert file == str(tmp_path / "site/reticle/__init__.py")
    assert (tmp_path / "site/reticle/py.typed").exists()


def test_it_installs_from_a_git_url(tmp_path, server, monkeypatch):
    # A repository of its own, so that the test covers edits that are not yet committed.
    for name in [name for name in os.environ if name.startswith("GIT_")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", os.devnull)
    repository = tmp_path / "repository"
    shutil.copytree(PACKAGE, repository / "client/python")
    shutil.copy(ROOT / ".gitignore", repository)
    git = ["git", "-C", repository, "-c", "user.name=test", "-c", "user.email=test@example.com"]
    for command in ["init", "--quiet"], ["add", "."], ["commit", "--quiet", "-m", "Add the client"]:
        run(*git, *command)
    url = f"git+{repository.as_uri()}#subdirectory=client/python"
    file, _ = install_and_use(url, tmp_path / "site", server)
    assert file == str(tmp_path / "site/reticle/__init__.py")


@pytest.mark.parametrize("version", ["3.20.3", "4.25.8", "5.29.5", "6.33.0"])
def test_it_runs_on_an_older_protobuf(tmp_path, server, version):
    _, found = install_and_use(f"protobuf=={version}", tmp_path, server)
    assert found == version
