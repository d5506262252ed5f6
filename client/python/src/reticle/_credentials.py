"""TLS and tokens. Files are read at each connection, so they can be renewed in mid-run."""

import os
import re
from codecs import BOM_UTF8
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

import grpc

from ._arguments import File
from .errors import InvalidArgumentError

Metadata = tuple[tuple[str, str], ...]


@dataclass(frozen=True)
class Credentials:
    token: str | None = field(default=None, repr=False)
    token_file: File | None = None
    ca: File | None = None
    certificate: File | None = None
    key: File | None = None

    def with_environment(self, defaults: Mapping[str, str]) -> "Credentials":
        """`defaults` stand in for the TLS variables that are unset or empty in this process."""

        def variable(name: str) -> str | None:
            return os.getenv(name) or defaults.get(name)

        token, token_file = self.token, self.token_file
        if not token and not token_file:
            token, token_file = os.getenv("RETICLE_TOKEN"), os.getenv("RETICLE_TOKEN_FILE")
        return Credentials(
            token,
            token_file,
            self.ca or variable("RETICLE_CA"),
            self.certificate or variable("RETICLE_CERT"),
            self.key or variable("RETICLE_KEY"),
        )

    def tls(self) -> grpc.ChannelCredentials | None:
        if bool(self.certificate) != bool(self.key):
            raise InvalidArgumentError("a client certificate and its key go together")
        if not self.ca and not self.key:
            return None
        return grpc.ssl_channel_credentials(
            root_certificates=None if self.ca == "system" else _read_pem(self.ca),
            private_key=_read_pem(self.key),
            certificate_chain=_read_pem(self.certificate),
        )

    def metadata(self) -> Metadata:
        text = (self.token or "").encode(errors="surrogateescape")
        if not text and self.token_file:
            text = _read(self.token_file)
        token = text.removeprefix(BOM_UTF8).strip()
        if not token:
            return ()
        if not re.fullmatch(rb"[!-~]+", token):
            raise InvalidArgumentError("a token is one word of visible ASCII")
        return (("authorization", f"Bearer {token.decode()}"),)


def _read(path: File) -> bytes:
    try:
        return Path(path).read_bytes()
    except OSError as error:
        raise InvalidArgumentError(f"cannot read {path}: {error.strerror}") from None


def _read_pem(path: File | None) -> bytes | None:
    if not path:
        return None
    text = _read(path)
    if b"-----BEGIN " not in text:
        raise InvalidArgumentError(f"{path} is not a PEM file")
    return text
