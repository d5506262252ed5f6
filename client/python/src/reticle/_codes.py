"""Masks of bool, uint8 or int8, which stay compact all the way to the device.

A pixel travels as a code: its place in a table of values. reticle.proto gives the layout.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

_BITS_PER_WORD = 32


def row_bytes(width: int, bits: int) -> int:
    """With that many bits for each pixel: 1, 8 or 32."""
    return -(-width // _BITS_PER_WORD) * _BITS_PER_WORD // 8 if bits == 1 else width * bits // 8


@dataclass(frozen=True, eq=False)
class Table:
    levels: NDArray[Any]
    """In the masks' own type and in order: 2, for a bit a pixel, or 256, for a byte."""

    @classmethod
    def for_type(cls, dtype: np.dtype[Any]) -> "Table | None":
        """One that holds every value of the type, or None if the type is wider than a byte."""
        if dtype.kind == "b":
            return cls(np.array([False, True]))
        return cls(np.sort(np.arange(256).astype(dtype))) if dtype.itemsize == 1 else None

    @classmethod
    def for_masks(cls, dtype: np.dtype[Any], blocks: Iterable[NDArray[Any]]) -> "Table | None":
        """The smallest that holds these masks. It reads no further than it needs to."""
        table = cls.for_type(dtype)
        if table is None or len(table.levels) == 2:
            return table
        levels = set()
        for block in blocks:
            least, greatest = block.min(), block.max()
            levels |= {least, greatest}
            if len(levels) > 2 or not ((block == least) | (block == greatest)).all():
                return table
        return cls(np.array([min(levels), max(levels)]))

    @property
    def bits(self) -> int:
        """For each pixel."""
        return 1 if len(self.levels) == 2 else 8

    @property
    def values(self) -> NDArray[np.float32]:
        return self.levels.astype("<f4")

    def equals(self, other: "Table") -> bool:
        return np.array_equal(self.values, other.values)

    def encode(self, masks: NDArray[Any]) -> NDArray[np.uint8]:
        """A contiguous array with a row of bytes for each row of the masks."""
        if len(self.levels) > 2:
            codes: NDArray[Any] = np.subtract(masks, self.levels[0], order="C")
            return codes.view(np.uint8)
        # packbits takes whatever is not 0 as a 1.
        marked = masks != self.levels[0] if self.levels[0] else masks
        bits = np.packbits(marked, axis=-1, bitorder="little")
        if padding := -bits.shape[-1] % (_BITS_PER_WORD // 8):
            bits = np.pad(bits, ((0, 0), (0, 0), (0, padding)))
        return np.ascontiguousarray(bits)

    def decode(self, codes: NDArray[np.uint8], width: int) -> NDArray[np.float32]:
        if len(self.levels) == 2:
            codes = np.unpackbits(codes, axis=-1, count=width, bitorder="little")
        return self.values[codes]
