"""The types in which the library reads pixels as they are."""

from typing import Any

import numpy as np

_LITTLE_ENDIAN = "u1", "u2", "f4", "f8", "i1", "i2", "i4", "u4", "f2"

TYPE_NUMBERS: dict[np.dtype[Any], int] = {
    np.dtype(order + code): number + more
    for order, more in ((">", 16), ("<", 0))  # A single byte has no order, so the second stands.
    for number, code in enumerate(_LITTLE_ENDIAN)
}
"""The number of each in C++'s PixelType."""

HELD_TYPES = [np.dtype("<" + code) for code in _LITTLE_ENDIAN[:4]]
"""Those that a session may have, from the narrowest."""


def own_type(given: np.dtype[Any], session: np.dtype[Any]) -> np.dtype[Any]:
    """Returns the type in which a session that holds the `given` one takes such pixels."""
    if given in TYPE_NUMBERS:
        return given
    return HELD_TYPES[0] if given.kind == "b" else session
