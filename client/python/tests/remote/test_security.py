"""TLS, mutual TLS and tokens, with certificates made here."""

import socket
from datetime import datetime

import pytest
import trustme

import reticle
from reticle import AuthenticationError, InvalidArgumentError, UnavailableError
from support import Server

TOKEN = "a-token-for-these-tests"


@pytest.fixture
def files(tmp_path, monkeypatch):
    """Credentials in the working folder."""
    monkeypatch.chdir(tmp_path)
    authority, stranger = trustme.CA(), trustme.CA()
    authority.cert_pem.write_to_path("ca.pem")
    stranger.cert_pem.write_to_path("stranger-ca.pem")
    for name, leaf in {
        "old-server": authority.issue_cert("localhost", not_after=datetime(2001, 1, 1)),
        "by-number": authority.issue_cert("127.0.0.1", "::1"),
        "server": authority.issue_cert("localhost"),
        "client": authority.issue_cert("client", common_name="optics"),
        "expired": authority.issue_cert("c", common_name="optics", not_after=datetime(2001, 1, 1)),
    }.items():
        leaf.cert_chain_pems[0].write_to_path(f"{name}.pem")
        leaf.private_key_pem.write_to_path(f"{name}.key")
    (tmp_path / "tokens").write_text(f"radar {TOKEN}\n")
    (tmp_path / "token").write_text(f"\ufeff{TOKEN}\r\n", "utf-8")
    return tmp_path


@pytest.fixture
def secure(files, start_server):
    return start_server(
        *("--tls-cert", "server.pem", "--tls-key", "server.key"),
        *("--tls-client-ca", "ca.pem", "--token-file", "tokens"),
    )


def by_name(server):
    return server.address.replace("127.0.0.1", "localhost")


def tenant(client, server):
    with client, client.open((1, 1)) as session:
        assert session.process([[2]], session.attach([[3]]).spin()) == [6]
        return client.survey()[server.address].tenant


def refusal(target, **options):
    """The kind of error, and what every address said, since a name may have several."""
    told = []
    options |= {"retry_budget": 0, "on_retry": lambda address, cause: told.append(str(cause))}
    with pytest.raises(reticle.ReticleError) as caught:
        reticle.Client(target, **options).open((1, 1))
    return caught.type, " ".join([*told, str(caught.value)])


def test_credentials_name_the_tenant(secure):
    for options, expected in [
        ({"token": TOKEN}, "radar"),
        ({"token_file": "token"}, "radar"),
        ({"certificate": "client.pem", "key": "client.key"}, "optics"),
    ]:
        assert tenant(reticle.Client(by_name(secure), ca="ca.pem", **options), secure) == expected


def test_credentials_come_from_the_environment_unless_given(secure, monkeypatch):
    monkeypatch.setenv("RETICLE_TARGET", by_name(secure))
    monkeypatch.setenv("RETICLE_CA", "ca.pem")
    for variables, options, expected in [
        ({"RETICLE_TOKEN": TOKEN}, {}, "radar"),
        ({"RETICLE_TOKEN_FILE": "token"}, {}, "radar"),
        ({"RETICLE_CERT": "client.pem", "RETICLE_KEY": "client.key"}, {}, "optics"),
        ({"RETICLE_TOKEN": "wrong"}, {"token_file": "token"}, "radar"),
    ]:
        with monkeypatch.context() as scope:
            for name, value in variables.items():
                scope.setenv(name, value)
            assert tenant(reticle.Client(**options), secure) == expected


def test_wrong_or_missing_credentials_are_refused(secure):
    target = by_name(secure)
    for address, options, error, message in [
        (target, {}, AuthenticationError, "wants a token"),
        (target, {"token": "wrong"}, AuthenticationError, "does not know the token"),
        (target, {"certificate": "expired.pem", "key": "expired.key"}, UnavailableError, "no node"),
        (
            target,
            {"token": TOKEN, "ca": "stranger-ca.pem"},
            UnavailableError,
            "certificate was refused",
        ),
        (target, {"token": TOKEN, "ca": "system"}, UnavailableError, "certificate was refused"),
        (target, {"token": TOKEN, "ca": None}, UnavailableError, "no node"),
        (secure.address, {"token": TOKEN}, UnavailableError, "IP address mismatch"),
    ]:
        kind, told = refusal(address, **{"ca": "ca.pem", **options})
        assert (kind, message in told) == (error, True), told


def test_a_servers_certificate_must_be_in_date_and_bear_its_name_or_number(files, start_server):
    expired = start_server("--tls-cert", "old-server.pem", "--tls-key", "old-server.key")
    assert "certificate has expired" in refusal(by_name(expired), ca="ca.pem")[1]
    numbered = start_server("--tls-cert", "by-number.pem", "--tls-key", "by-number.key")
    assert "hostname mismatch" in refusal(by_name(numbered), ca="ca.pem")[1]
    assert tenant(reticle.Client(numbered.address, ca="ca.pem"), numbered) == ""


def test_ipv6_with_tls(files):
    try:
        socket.create_server(("::1", 0), family=socket.AF_INET6).close()
    except OSError:
        pytest.skip("this host has no IPv6")
    flags = "--tls-cert", "by-number.pem", "--tls-key", "by-number.key"
    server = Server(files / "log", *flags, address="[::1]:0")
    try:
        assert tenant(reticle.Client(server.address, ca="ca.pem"), server) == ""
    finally:
        server.kill()


def test_the_systems_authorities(secure, monkeypatch):
    monkeypatch.setenv("SSL_CERT_FILE", "ca.pem")
    assert tenant(reticle.Client(by_name(secure), ca="system", token=TOKEN), secure) == "radar"


def test_a_token_leaves_the_host_in_clear_only_if_the_user_says_so(
    files, start_server, monkeypatch
):
    server = start_server("--token-file", "tokens")
    # This address is not loopback, though a connection to it stays on this host.
    outside = server.address.replace("127.0.0.1", "0.0.0.0")
    for target in outside, f"{server.address},{outside}":
        client = reticle.Client(target, token=TOKEN)
        for call in client.survey, lambda: client.open((1, 1)):  # noqa: B023
            with pytest.raises(InvalidArgumentError, match=r"in clear to 0\.0\.0\.0.*`insecure`"):
                call()
    monkeypatch.setenv("RETICLE_INSECURE", "0")
    assert refusal(outside, token_file="token")[0] is InvalidArgumentError
    assert "session" not in server.log().partition("listening on")[2]
    with pytest.raises(reticle.ArgumentTypeError, match="True or False"):
        reticle.Client(outside, insecure="no")

    assert reticle.Client(by_name(server), token=TOKEN).apply([[2]], [[3]]) == 6
    assert reticle.Client(outside, token=TOKEN, insecure=True).apply([[2]], [[3]]) == 6
    monkeypatch.setenv("RETICLE_INSECURE", "1")
    assert reticle.Client(outside, token=TOKEN).apply([[2]], [[3]]) == 6


def test_renewed_tls_files_are_read_when_the_session_moves(secure, files):
    client = reticle.Client(
        by_name(secure), ca="ca.pem", certificate="client.pem", key="client.key"
    )
    with client, client.open((1, 1)) as session:
        wheel = session.attach([[3]])
        secure.kill()
        authority = trustme.CA()
        authority.cert_pem.write_to_path("ca.pem")
        for name in "server", "client":
            leaf = authority.issue_cert("localhost", common_name="renewed")
            leaf.cert_chain_pems[0].write_to_path(f"{name}.pem")
            leaf.private_key_pem.write_to_path(f"{name}.key")
        secure.start()
        assert session.process([[2]], wheel) == [6]
        assert client.survey()[secure.address].tenant == "renewed"


def test_a_renewed_token_is_read_when_the_session_moves(secure, files):
    with reticle.Client(by_name(secure), ca="ca.pem", token_file="token") as client:
        session = client.open((1, 1))
        samples = session.attach([[3]]).spin()
        secure.kill()
        (files / "tokens").write_text(f"radar new-{TOKEN}\n")
        secure.start()
        with pytest.raises(AuthenticationError):
            session.process([[2]], samples)
        (files / "token").write_text(f"new-{TOKEN}")
        assert session.process([[2]], samples) == [6]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"ca": "absent.pem"}, "cannot read absent.pem"),
        ({"ca": "token"}, "not a PEM file"),
        ({"certificate": "client.pem"}, "go together"),
        ({"token": f"two {TOKEN}"}, "one word"),
    ],
)
def test_bad_settings_are_named_without_the_token(server, files, options, message):
    with pytest.raises(InvalidArgumentError, match=message) as caught:
        reticle.Client(server.address, **options).open((1, 1))
    assert TOKEN not in str(caught.value)
