"""Where a node listens: Unix sockets, and the metrics port."""

import contextlib
import functools
import re
import socket
import subprocess
from pathlib import Path

import pytest

from programs import Node, fails, reticle, scrape, start
from stock import connect, is_healthy
from support import BIN, wait_until

QUIET = "--backend cpu --metrics-listen off"


def has_ipv6():
    with contextlib.suppress(OSError), socket.create_server(("::1", 0), family=socket.AF_INET6):
        return True
    return False


def metrics_port(server):
    return int(re.search(r"metrics on \S+:(\d+)", server.log())[1])


def test_a_live_socket_is_left_alone_and_a_stale_one_replaced(node):
    first = node("--health-listen", "unix:health", address="unix:main")
    cause = "another process is listening there"
    fails(f"{QUIET} --listen unix:main", 1, f"unix:main: {cause}", "reticled")
    first.freeze()
    flags = f"{QUIET} --listen unix:other --health-listen unix:health"
    fails(flags, 1, f"unix:health: {cause}", "reticled")
    first.thaw()
    assert "cpu" in reticle("info --target unix:main")
    with connect("unix:health") as channel:
        assert is_healthy(channel)

    first.kill()
    assert Path("main").is_socket()
    first.start()
    assert "cpu" in reticle("info --target unix:main")


def test_of_servers_that_start_together_one_gets_the_socket():
    rivals = [start(f"{QUIET} --listen unix:main", "reticled") for _ in range(3)]
    try:
        wait_until(lambda: sum(rival.poll() == 1 for rival in rivals) == 2)
        assert "cpu" in reticle("info --target unix:main")
    finally:
        for rival in rivals:
            rival.kill()
            rival.communicate()


def test_what_is_not_a_socket_is_never_deleted():
    Path("file").write_text("precious")
    with socket.socket(socket.AF_UNIX) as stale:
        stale.bind("stale")
    Path("link").symlink_to("stale")
    for name in "file", "link":
        fails(f"{QUIET} --listen unix:{name}", 1, "not a socket is in the way", "reticled")
    assert Path("file").read_text() == "precious"
    assert Path("link").is_symlink()
    fails(f"{QUIET} --listen unix:missing/socket", 1, "its folder: No such file", "reticled")


def test_a_path_may_hold_what_a_uri_may_not(node):
    folder = Path("a#b c?d%20é:[f]")
    folder.mkdir()
    path = folder / ("s" * (106 - len(bytes(folder))))
    server = node(address=f"unix:{path}")
    assert server.address == f"unix:{path}"
    assert path.is_socket()
    subprocess.run([BIN / "reticle", "info", "--target", server.address], check=True, timeout=60)
    node(address="unix:x%20y%23")
    assert Path("x y#").is_socket()
    assert "cpu" in reticle("info --target unix:x%20y%23")
    too_long = "unix:" + "s" * 108
    fails(f"{QUIET} --listen {too_long}", 2, "at most 107 bytes", "reticled")


# Only a socket that takes both families, as [::] needs, can be bound to the last of these.
@pytest.mark.parametrize(
    ("host", "reached_at"),
    [("localhost", "localhost"), ("[::1]", "[::1]"), ("[::ffff:127.0.0.1]", "127.0.0.1")],
)
def test_metrics_listen_on_names_and_ipv6(node, monkeypatch, host, reached_at):
    if ":" in host and not has_ipv6():
        pytest.skip("this machine has no IPv6")
    monkeypatch.setattr(Node, "FLAGS", ("--metrics-listen", f"{host}:0"))
    server = node()
    assert f"metrics on {host}:" in server.log()
    assert scrape(f"{reached_at}:{metrics_port(server)}")["reticle_sessions"] == 0


def ask_at(address, *pieces):
    """Sends a request in pieces, and returns the status and the body of the response."""
    with socket.create_connection(address, 20) as connection:
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        for piece in pieces:
            connection.sendall(piece)
        with connection.makefile("rb") as reply:
            head, _, body = reply.read().partition(b"\r\n\r\n")
    return int(head.split()[1]), body


def test_every_legal_form_of_request_gets_the_page(node):
    address = "127.0.0.1", metrics_port(node())
    for request in (
        b"GET http://127.0.0.1:%d/metrics HTTP/1.1\r\nHost: x\r\n\r\n" % address[1],
        b"GET /%6detrics HTTP/1.1\r\nHost: x\r\n\r\n",
        b"\r\nGET /metrics HTTP/1.1\r\nHost: x\r\n\r\n",
        b"GET /metrics/ HTTP/1.1\nHost: x\n\n",
        b"GET /metrics HTTP/1.1\r\nHost: x\r\nCookie: %s\r\n\r\n" % (b"x" * 12000),
        b"GET /metrics HTTP/1.1\r\nHost: x\r\nRange: lines=1-2\r\n\r\n",
    ):
        code, body = ask_at(address, request)
        assert (code, b"\nreticle_sessions 0\n" in body) == (200, True), request[:80]


def test_two_nodes_cannot_share_a_metrics_port(node):
    taken = f"127.0.0.1:{metrics_port(node())}"
    flags = f"--backend cpu --listen 127.0.0.1:0 --metrics-listen {taken}"
    fails(flags, 1, f"cannot serve metrics on {taken}: Address already in use", "reticled")


def test_a_connection_to_the_metrics_port_is_closed_as_its_client_leaves(node):
    server = node()

    def descriptors():
        return len(list(Path(f"/proc/{server.process.pid}/fd").iterdir()))

    idle = descriptors()
    with contextlib.ExitStack() as clients:
        for _ in range(30):
            clients.enter_context(socket.create_connection(("127.0.0.1", metrics_port(server)), 20))
        wait_until(lambda: descriptors() >= idle + 25)
    wait_until(lambda: descriptors() < idle + 5)


def test_unfinished_requests_hold_up_neither_a_scrape_nor_the_exit(node):
    server = node()
    with contextlib.ExitStack() as slow:
        for _ in range(70):  # More than the node keeps.
            connection = socket.create_connection(("127.0.0.1", metrics_port(server)), 20)
            slow.enter_context(connection).sendall(b"GET /metrics HTTP/1.1\r\nHo")
        assert server.metric("exposer_scrapes_total") == 0
        server.drain()
        assert "stopped without finishing" not in server.log()


def test_idle_and_wrong_requests_hold_up_no_scrape(node):
    server = node()
    address = "127.0.0.1", metrics_port(server)
    ask = functools.partial(ask_at, address)
    with contextlib.ExitStack() as idle:
        for _ in range(70):  # More than it keeps.
            idle.enter_context(socket.create_connection(address, 20))
        code, body = ask(b"GET /metr", b"ics?x=1 HTTP/1.0\r\n\r", b"\n")
        assert (code, b"\nreticle_sessions 0\n" in body) == (200, True)
        assert ask(b"HEAD /metrics HTTP/1.1\r\n\r\n") == (200, b"")
        assert ask(b"GET / HTTP/1.1\r\n\r\n") == (404, b"")
        assert ask(b"POST /metrics HTTP/1.1\r\nContent-Length: 2\r\n\r\n", b"hi") == (405, b"")
        assert ask(b"hello\n\n") == (400, b"")
        assert ask(b"GET /metrics HTTP/1.1\r\nCookie: " + b"x" * 20000) == (431, b"")
        assert server.metric("exposer_scrapes_total") == 2
        server.drain()
