"""TLS, certificates and tokens, with the C++ client."""

from datetime import datetime
from pathlib import Path

import grpc
import pytest
import trustme

from programs import fails, finish, load, reticle, start
from stock import connect, is_healthy
from support import wait_until

TLS = "--tls-cert", "server.pem", "--tls-key", "server.key"
ADA, BO = "ada-secret-0123456789", "bo-secret-0123456789"


def save(name, leaf):
    leaf.cert_chain_pems[0].write_to_path(f"{name}.pem")
    leaf.private_key_pem.write_to_path(f"{name}.key")


@pytest.fixture
def server(node):
    authority, stranger = trustme.CA(), trustme.CA()
    authority.cert_pem.write_to_path("ca.pem")
    stranger.cert_pem.write_to_path("other-ca.pem")
    save("server", authority.issue_cert("127.0.0.1"))
    save("cy", authority.issue_cert("cy", common_name="cy"))
    save("expired", authority.issue_cert("cy", common_name="cy", not_after=datetime(2001, 1, 1)))
    save("forged", stranger.issue_cert("cy", common_name="cy"))
    Path("tokens").write_text(f"ada {ADA}\nbo {BO}\n")
    Path("ada").write_text(ADA + "\r\n")
    Path("bo").write_text(BO)
    Path("wrong").write_text(ADA[:-1])
    flags = "--tls-client-ca", "ca.pem", "--token-file", "tokens", "--health-listen", "127.0.0.1:0"
    started = node(*TLS, *flags)
    started.to = f"--target {started.address} --ca ca.pem"
    yield started
    assert "secret" not in started.log()


def test_token_or_certificate_names_the_tenant(server, monkeypatch):
    assert '"ada"' in reticle(f"info {server.to} --token-file ada")
    assert '"cy"' in reticle(f"info {server.to} --cert cy.pem --key cy.key")
    for name, value in {"TARGET": server.address, "CA": "ca.pem", "TOKEN": BO}.items():
        monkeypatch.setenv(f"RETICLE_{name}", value)
    assert '"bo"' in reticle("info")


def test_wrong_missing_and_expired_credentials(server):
    work = f"load --size 8 --frames 1 --target {server.address}"
    assert "trying again" not in fails(f"{work} --ca ca.pem", 77, "wants a token")
    fails(f"{work} --ca ca.pem --token-file wrong", 77, "does not know the token")
    fails(f"{work} --ca missing.pem", 2, "cannot read missing.pem")
    work += " --retry-for 0 --token-file ada"
    fails(f"{work} --ca other-ca.pem", 75, "no node served")
    fails(work, 75, "no node served")
    fails(f"{work} --ca ca.pem --cert expired.pem --key expired.key", 75, "no node served")
    fails(f"{work} --ca ca.pem --cert forged.pem --key forged.key", 75, "no node served")
    assert server.metric("reticle_sessions_opened_total") == 0


def test_a_token_leaves_the_host_in_clear_only_with_the_flag(server, node):
    # This address is not loopback, though a connection to it stays on this host.
    outside = node("--token-file", "tokens").address.replace("127.0.0.1", "0.0.0.0")
    for words in "info", "load --size 8 --frames 1":
        words += f" --target {outside} --token-file ada"
        fails(words, 2, "--insecure")
        reticle(f"{words} --insecure")


def test_tenants_see_nothing_of_each_other(server):
    holder = start(f"load {server.to} --token-file ada --size 8 --think 100 --duration 1000")
    try:
        wait_until(lambda: server.metric("reticle_set_references"))
        assert '"reticle load"' in reticle(f"info {server.to} --token-file ada")
        assert "reticle load" not in reticle(f"info {server.to} --token-file bo")
        load(f"{server.to} --token-file bo --size 8 --frames 1")
        assert server.metric("reticle_cache_hits_total") == 0
        load(f"{server.to} --token-file ada --size 8 --frames 1")
        assert server.metric("reticle_cache_hits_total") == 1
    finally:
        holder.kill()
        holder.communicate()


def test_a_tenant_at_its_caps_holds_up_no_other(server, node):
    caps = "--max-tenant-sessions", "1", "--max-tenant-memory", "1MiB"
    capped = node("--token-file", "tokens", *caps)
    # A load opens two sessions in turn, and must retry if the node has not yet freed the first.
    work = f"load --target {capped.address} --reticles 8"
    fails(f"{work} --token-file ada --size 256 --frames 1", 2, "--max-tenant-memory")
    capped.await_empty()
    holder = start(f"{work} --token-file ada --size 8 --think 100 --duration 1000")
    try:
        wait_until(lambda: capped.metric("reticle_set_references"))
        work += " --size 8 --frames 1"
        fails(f"{work} --token-file ada --retry-for 0", 75, "--max-tenant-sessions")
        reticle(f"{work} --token-file bo")
    finally:
        holder.kill()
        holder.communicate()


def test_tokens_reload(server):
    Path("tokens").write_text(f"bo {BO}\nnew {ADA[:-1]}\n")
    wait_until(lambda: "the tokens have been reloaded" in server.log())
    fails(f"info {server.to} --token-file ada", 77, "does not know the token")
    assert '"new"' in reticle(f"info {server.to} --token-file wrong")


def test_health_needs_no_credentials(server):
    credentials = grpc.ssl_channel_credentials(Path("ca.pem").read_bytes())
    with grpc.secure_channel(server.address, credentials) as channel:
        assert is_healthy(channel)
    address = server.log().partition("health on ")[2].split()[0]
    with connect(address) as channel:
        assert is_healthy(channel)
    finish(start(f"info --target {address}"), 1)


def test_exposure_takes_tls_and_authentication(server):
    for flags in "", " ".join(TLS), "--token-file tokens":
        fails(f"--listen 0.0.0.0:0 --backend cpu {flags}", 2, "or --insecure", "reticled")
    mismatched = "--tls-cert server.pem --tls-key cy.key"
    fails(f"--listen 127.0.0.1:0 --backend cpu {mismatched}", 2, "--tls-key cy.key", "reticled")
