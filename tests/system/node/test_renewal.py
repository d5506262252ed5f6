"""Credentials that change under a running node. Each change takes a second or two to be seen."""

import contextlib
import os
import socket
import ssl
import time
from datetime import datetime, timedelta, timezone
from pathlib import Path

import grpc
import numpy as np
import trustme
from grpc import StatusCode
from grpc.experimental.session_cache import ssl_session_cache_lru

from programs import FRAMES, finish, start
from stock import Stream, connect
from support import wait_until

EXPIRY = "reticle_certificate_expiry_timestamp_seconds"
FILES = "--tls-cert", "cert", "--tls-key", "key"


def in_days(days):
    return datetime.now(timezone.utc).replace(microsecond=0) + timedelta(days)


def pair(issuer, **dates):
    leaf = issuer.issue_cert("127.0.0.1", common_name="cy", **dates)
    chain = b"".join(pem.bytes() for pem in leaf.cert_chain_pems)
    return {"cert": chain, "key": leaf.private_key_pem.bytes()}


def write(folder, files):
    """Replaces each file in one step, or removes it."""
    Path(folder).mkdir(exist_ok=True)
    for name, content in files.items():
        if content is None:
            Path(folder, name).unlink()
        else:
            Path(folder, "next").write_bytes(content)
            Path(folder, "next").replace(Path(folder, name))


def start_in(node, folder, files):
    write(folder, files)
    flags = f"--tls-cert {folder}/cert --tls-key {folder}/key --tls-client-ca {folder}/ca"
    return node(*flags.split())


def refused(server, file):
    return server.metric(f'reticle_credential_file_refused{{file="{file}"}}')


def serves(server, root, files):
    """Whether it shows that certificate. It must show one that leads to `root`."""
    context = ssl.create_default_context(cadata=root.cert_pem.bytes().decode())
    context.set_alpn_protocols(["h2"])
    host, port = server.address.split(":")
    with (
        socket.create_connection((host, int(port)), 20) as plain,
        context.wrap_socket(plain, server_hostname=host) as secure,
    ):
        shown = ssl.DER_cert_to_PEM_cert(secure.getpeercert(binary_form=True))
    return files["cert"].startswith(shown.encode())


def channel_of(server, root, client, *options):
    credentials = grpc.ssl_channel_credentials(root.cert_pem.bytes(), client["key"], client["cert"])
    options += ("grpc.use_local_subchannel_pool", 1), ("grpc.enable_http_proxy", 0)
    return grpc.secure_channel(server.address, credentials, options)


def can_call(channel, **options):
    stream = Stream(channel, **options)
    with contextlib.suppress(grpc.RpcError):
        stream.open(1, 1)
    return stream.end()[1] == StatusCode.OK


def admits(server, root, client, *options):
    with channel_of(server, root, client, *options) as channel:
        return can_call(channel)


def test_a_bad_renewal_keeps_the_old_files_until_it_is_whole(node):
    root, client_root, next_client_root = trustme.CA(), trustme.CA(), trustme.CA()
    issuer = root.create_child_ca()
    old = pair(issuer, not_after=in_days(10)) | {"ca": client_root.cert_pem.bytes()}
    expiry = in_days(90)
    new = pair(issuer, not_after=expiry) | {"ca": next_client_root.cert_pem.bytes()}
    second = new["cert"].rindex(b"-----BEGIN")
    expired = pair(issuer, not_before=in_days(-2), not_after=in_days(-1))
    # A node for each fault, so that all the waiting is done at once. Each also gets a bad CA.
    faults = [
        ({"cert": b""}, "cert: it is empty", b""),
        ({"key": None}, "No such file", None),
        ({"cert": new["cert"]}, "it is not the key of", new["ca"][:-100]),
        ({"cert": new["cert"][:-100]}, "certificate 2 is cut short", b"\0" + new["ca"]),
        (new | {"cert": new["cert"][:second]}, "lacks its issuer's", new["ca"] + b"-----BEG"),
        (expired, "expired at", expired["cert"][: expired["cert"].rindex(b"-----BEGIN")]),
        (pair(issuer, not_before=in_days(1)), "is not valid until", new["key"]),
    ]
    client = pair(client_root)
    servers = [start_in(node, f"tls{i}", old) for i in range(len(faults))]
    for i, (files, _, ca) in enumerate(faults):
        write(f"tls{i}", files | {"ca": ca})
    for server, (_, cause, _) in zip(servers, faults, strict=True):
        wait_until(lambda: cause in server.log() and "old client CA" in server.log())  # noqa: B023
    time.sleep(1.2)  # For gRPC to look at its files, and for a second chance to log.
    # These come first, since an authority that the file lacks counts for only 10 s.
    assert all(admits(server, root, client) for server in servers)
    for server, (_, cause, _) in zip(servers, faults, strict=True):
        assert serves(server, root, old)
        assert refused(server, "certificate") == refused(server, "client_ca") == 1
        assert server.metric(EXPIRY) < in_days(11).timestamp()
        lines = [line for line in server.log().splitlines() if "old certificate stays" in line]
        assert sum(cause in line for line in lines) == 1

    for i in range(len(faults)):
        write(f"tls{i}", new)
    for server in servers:
        wait_until(lambda server=server: serves(server, root, new))
        wait_until(lambda server=server: admits(server, root, pair(next_client_root)))
        assert not admits(server, root, pair(client_root))
        assert refused(server, "certificate") == refused(server, "client_ca") == 0
        assert server.metric(EXPIRY) == expiry.timestamp()
        assert "PRIVATE" not in server.log()


def test_an_expired_certificate_starts_and_is_renewed_as_kubernetes_does_it(node):
    root = trustme.CA()
    write("old", pair(root, not_before=in_days(-2), not_after=in_days(-1)))
    write("new", new := pair(root))
    Path("..data").symlink_to("old")
    for name in new:
        Path(name).symlink_to(f"..data/{name}")
    server = node(*FILES)
    assert "error the certificate expired at" in server.log()
    assert server.metric(EXPIRY) < time.time()

    Path("..data_tmp").symlink_to("new")
    Path("..data_tmp").replace("..data")

    def renewed():
        with contextlib.suppress(ssl.SSLCertVerificationError):
            return serves(server, root, new)

    wait_until(renewed)
    assert "stays" not in server.log()


def test_revoked_tokens_end_their_sessions_and_no_others(node):
    def tokens(**tenants):
        lines = (f"{tenant} {name}-0123456789abcdef\n" for name, tenant in tenants.items())
        write(".", {"tokens": "".join(lines).encode()})

    def session(channel, name):
        stream = Stream(channel, token=f"{name}-0123456789abcdef")
        stream.open(1, 1)
        stream.attach(np.ones((1, 1, 1), np.float32))
        return stream

    tokens(gone="ada", moved="ada", kept="ada")
    server = node("--token-file", "tokens")
    Path("token").write_text("gone-0123456789abcdef")
    with connect(server.address) as channel, connect(server.address) as own:
        idle, moved, kept = (session(channel, name) for name in ("gone", "moved", "kept"))
        deaf = session(own, "gone")
        for _ in range(100):
            deaf.spin(65536)
        wait_until(lambda: server.metric(FRAMES) >= 26, 60)
        busy = start(f"load --target {server.address} --token-file token --size 8 --duration 100")
        try:
            wait_until(lambda: server.metric("reticle_set_references") == 5, 60)
            tokens(moved="bo", kept="ada")
            assert "has been revoked" in finish(busy, 77)[1]
        finally:
            busy.kill()
        # With no word from their clients.
        wait_until(lambda: server.metric("reticle_sessions") == 1)
        assert server.metric('reticle_streams_ended_total{code="UNAUTHENTICATED"}') >= 4
        for stream, cause in (idle, "revoked"), (moved, "another tenant"), (deaf, "revoked"):
            replies, code, details = stream.end()
            assert (code, cause in details) == (StatusCode.UNAUTHENTICATED, True), details
            assert len(replies) < 100
        kept.spin(1)
        replies, code, _ = kept.end()
        assert (len(replies), code) == (1, StatusCode.OK)


def test_a_token_file_seen_half_written_ends_no_session(node):
    whole = b"ada ada-0123456789abcdef\nbo bo-0123456789abcdef\n"
    write(".", {"tokens": whole})
    server = node("--token-file", "tokens")
    with connect(server.address) as channel:
        stream = Stream(channel, token="bo-0123456789abcdef")
        stream.open(1, 1)
        # Through a pipe, exactly one of the node's readings is of half the file.
        os.mkfifo("next")
        Path("next").replace("tokens")
        with Path("tokens").open("wb") as pipe:
            write(".", {"tokens": whole})
            pipe.write(whole.splitlines()[0])
        wait_until(lambda: server.log().count("reloaded") == 2)
        assert stream.end()[1] == StatusCode.OK


def test_a_flawed_token_file_still_revokes(node):
    ada, bo, cy = (f"{name}-0123456789abcdef" for name in ("ada", "bo", "cy"))
    whole = f"ada {ada}\nbo {bo}\n".encode()
    flawed = {"typo": f"oops\nada {ada}\ncy {cy}\n".encode(), "gone": None, "empty": b""}
    write(".", dict.fromkeys(flawed, whole))
    servers = [node("--token-file", name) for name in flawed]
    with contextlib.ExitStack() as stack:
        typo, *lost = channels = [stack.enter_context(connect(each.address)) for each in servers]
        streams = [Stream(channel, token=bo) for channel in channels]
        for stream in streams:
            stream.open(1, 1)
        written = time.monotonic()
        write(".", flawed)
        wait_until(lambda: not can_call(typo, token=bo))
        assert can_call(typo, token=ada)
        assert not can_call(typo, token=cy)
        wait_until(lambda: not any(can_call(channel, token=ada) for channel in lost), 30)
        assert time.monotonic() - written >= 10
        for server, stream in zip(servers, streams, strict=True):
            wait_until(lambda server=server: server.metric("reticle_sessions") == 0)
            assert stream.end()[1] == StatusCode.UNAUTHENTICATED
            assert "the tokens that it lacks are revoked" in server.log()
        write(".", dict.fromkeys(flawed, whole))
        wait_until(lambda: all(can_call(channel, token=bo) for channel in channels))


def test_a_certificate_ends_with_its_dates_or_its_authority(node):
    root, kept, removed = trustme.CA(), trustme.CA(), trustme.CA()
    files = pair(root) | {"ca": kept.cert_pem.bytes() + removed.cert_pem.bytes()}
    server, emptied = start_in(node, "tls", files), start_in(node, "emptied", files)
    good = pair(kept.create_child_ca())
    # A resumed TLS session has the client's certificate, but not its intermediate.
    cache = "grpc.ssl_session_cache", ssl_session_cache_lru(4)
    assert all(admits(server, root, good, cache) for _ in range(3))
    brief = pair(kept, not_after=in_days(0) + timedelta(seconds=8))
    clients = [(server, good), (server, brief), (server, pair(removed)), (emptied, good)]
    with contextlib.ExitStack() as stack:
        channels = [stack.enter_context(channel_of(at, root, client)) for at, client in clients]
        streams = [Stream(channel) for channel in channels]
        for stream in streams:
            stream.open(1, 1)
        write("tls", {"ca": kept.cert_pem.bytes()})
        write("emptied", {"ca": b""})
        wait_until(lambda: server.metric("reticle_sessions") == 1, 30)
        wait_until(lambda: emptied.metric("reticle_sessions") == 0, 30)
        assert [can_call(channel) for channel in channels] == [True, False, False, False]
        codes, causes = zip(*(stream.end()[1:] for stream in streams), strict=True)
        assert codes == (StatusCode.OK, *3 * [StatusCode.UNAUTHENTICATED])
        assert "certificate has expired" in causes[1]


def test_a_job_whose_certificate_has_been_renewed_goes_on(node):
    root, old, issuer = trustme.CA(), trustme.CA(), trustme.CA().create_child_ca()
    server = start_in(node, "tls", pair(root) | {"ca": old.cert_pem.bytes()})
    write(".", pair(old) | {"root": root.cert_pem.bytes()})
    words = "--ca root --cert cert --key key --size 8 --think 0.1 --duration 8"
    job = start(f"load --target {server.address} {words}")
    try:
        wait_until(lambda: server.metric(FRAMES) > 0, 60)
        write(".", pair(issuer))
        write("tls", {"ca": issuer.cert_pem.bytes()})  # With no root.
        finish(job)
    finally:
        job.kill()
    assert server.metric('reticle_streams_ended_total{code="UNAUTHENTICATED"}') == 1
