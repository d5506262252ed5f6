"""Where servers listen, as people write it."""

import re
import socket
from typing import NamedTuple

from .errors import InvalidArgumentError, NodeError

DEFAULT_PORT = 7420

_HOST_AND_PORT = re.compile(r"(?:([\w.-]+)|\[([A-Za-z\d:.%]+)\])(?::(\d{1,5}))?", re.ASCII)


class Endpoint(NamedTuple):
    """One place to connect to."""

    address: str
    """Numeric."""
    authority: str
    """What the target called it, which its certificate must bear."""

    @property
    def uri(self) -> str:
        if self.address.startswith("unix:"):
            return self.address
        return ("ipv6:" if self.address.startswith("[") else "ipv4:") + self.address


def resolve(target: str) -> list[Endpoint]:
    """At least one, from addresses with commas between. Names are looked up afresh."""
    failure: Exception = InvalidArgumentError(f"the target {target!r} has no address")
    endpoints: list[Endpoint] = []
    for text in filter(None, map(str.strip, target.split(","))):
        try:
            endpoints += _resolve_one(text)
        except NodeError as error:
            failure = error  # The other names in the list may still resolve.
    if not endpoints:
        raise failure
    return endpoints


def _resolve_one(text: str) -> list[Endpoint]:
    if text.startswith("unix:") and text != "unix:":
        return [Endpoint("unix:" + text.removeprefix("unix:").removeprefix("//"), "localhost")]
    match = _HOST_AND_PORT.fullmatch(text)
    if not match or (port := int(match[3] or DEFAULT_PORT)) > 65535:
        raise InvalidArgumentError(
            f"{text!r} is not an address; write HOST:PORT, [IPV6]:PORT or unix:PATH"
        )
    host = match[1] or match[2]
    try:
        found = socket.getaddrinfo(host.encode(), None, type=socket.SOCK_STREAM)
    except OSError as error:
        raise NodeError(f"cannot resolve {host}: {error.strerror}") from None
    numbers = dict.fromkeys(str(entry[4][0]) for entry in found)
    return [Endpoint(_join(number, port), _join(host, port)) for number in numbers]


def _join(host: str, port: int) -> str:
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"
