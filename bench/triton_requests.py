"""The header that starts each request to the model of triton_model.py."""

import enum
import struct
from typing import Any, NamedTuple

CLIENTS, SAMPLES = 32, 40
_LAYOUT = struct.Struct("5i44x")  # The padding keeps the pixels aligned.
HEADER_BYTES = _LAYOUT.size


class Kind(enum.IntEnum):
    SCENE = 0
    POINTS = 1
    STACK = 2


class Header(NamedTuple):
    kind: int
    threads: int  # For PyTorch on the CPU, so that one server can try many settings.
    client: int = 0
    first: int = 0  # The first reticle of a frame's spin scan.
    set: int = 0  # The masks of a stack.

    def pack(self) -> bytes:
        return _LAYOUT.pack(*self)

    @classmethod
    def read(cls, request: Any) -> "Header":
        return cls(*_LAYOUT.unpack_from(request))
