"""Checks and holds the arguments of a Client. They are all that its pickle contains."""

import os
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Literal, get_args

import numpy as np

from ._inputs.arguments import File, integer
from ._inputs.kinds import check_choice, check_optional, seconds, wrong_kind
from .errors import InvalidArgumentError, NodeError

Backend = Literal["auto", "cuda", "cpu"]

# This is also the limit of reticled's --device and --threads.
_MOST_DEVICES_OR_THREADS = 1024
_TLS_VARIABLES = "RETICLE_CA", "RETICLE_CERT", "RETICLE_KEY"


def check_target(target: object) -> None:
    advice = 'write addresses with commas between, as in "gpu1:7420,unix:/run/reticle"'
    check_optional(target, "target", str, "a str or None", advice)


@dataclass(frozen=True)
class Settings:
    """The arguments of Client. `token` is never filled in from a file or the environment."""

    target: str | None
    token: str | None = field(repr=False)
    token_file: File | None
    ca: File | None
    certificate: File | None
    key: File | None
    timeout: float
    retry_budget: float
    keepalive: float
    on_retry: Callable[[str, NodeError], object] | None
    backend: Backend
    device: int
    threads: int
    insecure: bool
    tls_variables: dict[str, str] = field(default_factory=dict)
    """The TLS paths in the environment where the client was made. They are used where it is
    unpickled without such variables, so that it does not fall back to plain text there."""

    def checked(self) -> "Settings":
        """Returns a checked copy, with the target and the TLS paths of the present environment."""
        check_target(self.target)
        check_optional(self.token, "token", str, "a str", "a file's path goes in token_file")
        for name in "token_file", "ca", "certificate", "key":
            check_optional(getattr(self, name), name, str | os.PathLike, "a file's path")
        check_optional(self.on_retry, "on_retry", Callable, "a function of (address, cause)")
        check_choice(self.backend, "backend", get_args(Backend))
        if not isinstance(self.insecure, bool | np.bool_):  # The text "no" must not count as true.
            raise wrong_kind("insecure", "True or False", self.insecure)
        checked = replace(
            self,
            target=self.target or os.getenv("RETICLE_TARGET", ""),
            timeout=seconds(self.timeout, "timeout"),
            retry_budget=seconds(self.retry_budget, "retry_budget"),
            keepalive=seconds(self.keepalive, "keepalive"),
            device=integer(self.device, "device", 0, _MOST_DEVICES_OR_THREADS),
            threads=integer(self.threads, "threads", 0, _MOST_DEVICES_OR_THREADS),
            tls_variables={name: os.environ[name] for name in _TLS_VARIABLES if name in os.environ},
        )
        if not (checked.timeout > 0 and checked.keepalive > 0 and checked.retry_budget >= 0):
            raise InvalidArgumentError(
                "timeout and keepalive must be positive, and retry_budget at least zero"
            )
        return checked

    def tls_files(self) -> list[File | None]:
        """Returns the paths of the CA, the certificate and the key."""
        given = zip((self.ca, self.certificate, self.key), _TLS_VARIABLES, strict=True)
        return [file or os.getenv(name) or self.tls_variables.get(name) for file, name in given]
