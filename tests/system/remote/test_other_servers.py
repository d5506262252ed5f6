"""The client's own HTTP/2 and TLS against what others wrote: grpcio's server, nginx and HAProxy."""

import contextlib
import os
import shutil
import signal
import socket
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import grpc
import numpy as np
import pytest
import trustme

import reticle
from libraries import run
from stock import Forwarder, connect, impostor, services, serving
from support import assert_same_bits, wait_until, whole_numbers

TOKEN = "a-token-for-these-tests"

NGINX = """
daemon off;
user root;
pid nginx.pid;
error_log nginx.log;
events {}
http {
  access_log off;
  client_body_temp_path body;
  proxy_temp_path proxy;
  fastcgi_temp_path fastcgi;
  uwsgi_temp_path uwsgi;
  scgi_temp_path scgi;
  client_max_body_size 0;
  ssl_certificate front.pem;
  ssl_certificate_key front.pem;
  server {
    listen unix:plain http2;
    listen unix:secure ssl http2;
    location / { grpc_pass grpc://NODE; }
  }
  server {
    listen unix:locked http2;
    location / { return 401; }
  }
  server {
    listen unix:web;
    listen unix:secure-web ssl;
    location / { return 200; }
  }
}
"""

HAPROXY = """
defaults
  mode http
  timeout connect 10s
  timeout client 1m
  timeout server 1m
listen pool
  bind unix@FOLDER/plain proto h2
  bind unix@FOLDER/secure ssl crt front.pem alpn h2
  server node NODE proto h2
"""


@pytest.fixture
def server(node):
    authority = trustme.CA()
    authority.cert_pem.write_to_path("ca.pem")
    authority.issue_cert("localhost").private_key_and_cert_chain_pem.write_to_path("front.pem")
    Path("tokens").write_text(f"ada {TOKEN}\n")
    Path("token").write_text(TOKEN)
    return node("--token-file", "tokens")


def accepts(path):
    with socket.socket(socket.AF_UNIX) as probe:
        return probe.connect_ex(path) == 0


@contextlib.contextmanager
def proxy(program, server):
    """It listens on the Unix sockets `plain` and `secure`."""
    if not (path := shutil.which(program, path=f"{os.environ['PATH']}:/usr/sbin")):
        assert not os.getenv("CI")
        pytest.skip(f"{program} is not installed")
    text, flags = {
        "nginx": (NGINX, ["-p", f"{Path.cwd()}/", "-e", "nginx.log", "-c", "proxy.conf"]),
        "haproxy": (HAPROXY, ["-f", "proxy.conf"]),
    }[program]
    Path("proxy.conf").write_text(text.replace("NODE", server.address).replace("FOLDER", "."))
    with subprocess.Popen([path, *flags]) as process:
        try:
            wait_until(lambda: accepts("plain") and accepts("secure"))
            yield process
        finally:
            process.terminate()


@contextlib.contextmanager
def grpcio(server):
    """The same, by a grpcio server that passes each call on."""
    pair = [(Path("front.pem").read_bytes(),) * 2]
    front = grpc.server(ThreadPoolExecutor(4), options=[("grpc.max_receive_message_length", -1)])
    with connect(server.address) as channel:
        services.add_ReticleServiceServicer_to_server(Forwarder(channel), front)
        front.add_insecure_port("unix:plain")
        front.add_secure_port("unix:secure", grpc.ssl_server_credentials(pair))
        front.start()
        try:
            yield
        finally:
            front.stop(0).wait()


@pytest.mark.parametrize("program", ["grpcio", "nginx", "haproxy"])
def test_frames_stacks_surveys_and_errors_pass_with_and_without_tls(server, rng, program):
    frames, masks = whole_numbers(rng, (12, 300, 400)), whole_numbers(rng, (5, 300, 400))
    expected = np.tensordot(frames.astype(float), masks, ([1, 2], [1, 2]))
    with grpcio(server) if program == "grpcio" else proxy(program, server):
        for target, ca in ("unix:plain", None), ("unix:secure", "ca.pem"):
            flags = "--retry-for 0 --token-file token" + (f" --ca {ca}" if ca else "")
            assert run(target, masks, frames, flags) == (expected.ravel().tolist(), False)
            client = reticle.Client(target, ca=ca, token=TOKEN, retry_budget=0)
            with client, client.open((300, 400), np.float32) as session:
                assert_same_bits(list(session.map(frames, session.attach(masks))), expected)
                np.testing.assert_array_equal(session.compose(frames[3]), frames[3])
                assert client.survey()[target].tenant == "ada"
                assert session.status.moves == 0
            with pytest.raises(reticle.AuthenticationError, match="does not know the token"):
                reticle.Client(target, ca=ca, token="wrong").open((1, 1))


def test_a_session_goes_on_while_nginx_reloads_and_moves_when_its_node_dies(server):
    with proxy("nginx", server) as nginx, reticle.Client("unix:plain", token=TOKEN) as client:
        session = client.open((1, 1))
        wheel = session.attach([[2]])
        children = Path(f"/proc/{nginx.pid}/task/{nginx.pid}/children")
        (worker,) = children.read_text().split()
        nginx.send_signal(signal.SIGHUP)  # The old worker sends GOAWAY, and finishes its calls.
        wait_until(lambda: "shutting down" in Path(f"/proc/{worker}/cmdline").read_text())
        assert (session.process([[3]], wheel), session.status.moves) == ([6], 0)
        server.kill()
        server.start()
        assert (session.process([[4]], wheel), session.status.moves) == ([8], 1)


def test_http_errors_and_servers_that_are_not_grpc(server):
    with proxy("nginx", server):
        server.kill()
        for target, ca, error, message in [
            ("unix:plain", None, reticle.UnavailableError, "HTTP status 502"),
            ("unix:locked", None, reticle.AuthenticationError, "HTTP status 401"),
            ("unix:web", None, reticle.UnavailableError, "not valid HTTP/2"),
            ("unix:secure-web", "ca.pem", reticle.UnavailableError, "TLS"),
            ("unix:plain", "ca.pem", reticle.UnavailableError, "TLS handshake failed"),
        ]:
            with pytest.raises(error, match=message):
                reticle.Client(target, ca=ca, retry_budget=0).open((1, 1))


def test_a_reply_compressed_unasked_is_that_nodes_failure(server):
    options = [("grpc.default_compression_algorithm", grpc.Compression.Gzip.value)]
    with (
        connect(server.address) as channel,
        serving(Forwarder(channel), options) as address,
        reticle.Client(address, token=TOKEN, retry_budget=0) as client,
        pytest.raises(reticle.UnavailableError, match=f"{address}: the node's reply is compressed"),
    ):
        client.open((100, 100)).compose(None)


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        (lambda frame: {"id": frame.id + 1, "radiances": [1]}, "not to the frame"),
        (lambda frame: {"id": frame.id, "radiances": [1, 2]}, "not to the frame"),
        (lambda frame: {"id": frame.id, "rows": bytes(1 << 20)}, "where at most"),
    ],
)
def test_a_wrong_answer_moves_the_session_and_is_no_death(fault, cause):
    causes = []

    def answer(frame, context):
        return fault(frame) if len(causes) < 4 else {"id": frame.id, "radiances": [5]}

    with impostor(answer) as address:
        client = reticle.Client(address, on_retry=lambda at, why: causes.append(str(why)))
        with client, client.open((1, 1)) as session:
            assert session.process(None, session.attach([[1]])) == [5]
    assert [cause in told for told in causes] == [True] * 4


@pytest.mark.parametrize(
    ("code", "error", "message"),
    [
        ("UNAVAILABLE", reticle.FrameLostError, "3 nodes took this frame.*50% caf\u00e9"),
        ("PERMISSION_DENIED", reticle.ReticleError, "PERMISSION_DENIED: 50% caf\u00e9"),
    ],
)
def test_a_status_becomes_pythons_error(code, error, message):
    def end(frame, context):
        context.abort(grpc.StatusCode[code], "50% caf\u00e9")

    with impostor(end) as address, reticle.Client(address) as client:
        session = client.open((1, 1))
        with pytest.raises(error, match=message):
            session.process(None, session.attach([[1]]))


def test_an_older_node_is_passed_over_and_the_error_says_to_upgrade_it(node):
    ones = np.ones((1, 1, 1), np.float32)
    with impostor(None, features=["required-features", "stacks"]) as older:
        assert "upgrade the node" in run(older, ones, ones)[0]
        with reticle.Client(f"{older},{node().address}", retry_budget=0) as client:
            assert [client.apply([[2]], [[3]]) for _ in range(8)] == [6] * 8
