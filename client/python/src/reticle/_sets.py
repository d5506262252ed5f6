"""Sets of reticles: given pixel by pixel, or as a template for the server to turn."""

import hashlib
import math
import struct
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from typing import Any, Literal, get_args

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ._arguments import Shape, image_shape, integer, real_array
from ._codes import Table
from .errors import InvalidArgumentError, LoaderError

Interpolation = Literal["nearest", "bilinear", "bicubic", "area"]

_BLOCK_BYTES = 1 << 20


class ReticleSet:
    """Reticles of one shape, with finite float32 pixels. Immutable, so sessions may share it.

    Masks of bool, uint8 or int8 are hashed, sent and held as bytes, or as bits where that will do.
    """

    # Whether it lasts only as long as one call. In place, such a set is neither hashed nor cached.
    _is_private = False
    _table: Table | None = None  # None for float32.
    _encoded: NDArray[Any] | None = None  # All the reticles as they travel, if they are held.

    def __init__(
        self, shape: Sequence[int], count: int, loader: Callable[[int], ArrayLike]
    ) -> None:
        """A set that takes no memory here.

        `loader(index)` gives that reticle, the same every time. It is called for each reticle now,
        and again whenever a node lacks the set, on the thread that is calling the library.
        """
        self._shape = image_shape(shape, "reticle")
        self._count = integer(count, "the count of reticles", least=1)
        self._loader = loader
        # The first reticle's type chooses the encoding. Any wider one starts it again, as float32.
        first = self._load(0)
        self._table = Table.for_type(first.dtype)
        try:
            self._encoded_digest = self._hash(self._table, self._encoded_blocks(first))
        except _OtherTypeError:
            self._table = None
            self._encoded_digest = self._hash(None, self._encoded_blocks())

    @classmethod
    def from_array(cls, reticles: ArrayLike) -> "ReticleSet":
        """From count x height x width values, or one reticle. It keeps a copy."""
        return cls._holding(reticles, compact=True)

    @classmethod
    def _holding(cls, reticles: ArrayLike, *, compact: bool) -> "ReticleSet":
        array = real_array(reticles, "the reticles")
        if array.ndim not in (2, 3):
            raise InvalidArgumentError(
                f"reticles are (count, height, width) or (height, width), not {array.shape}"
            )
        self = cls._of_stack(
            array.reshape(1, *array.shape) if array.ndim == 2 else array, compact, copy=True
        )
        self._encoded_digest  # noqa: B018 (It checks the pixels now.)
        return self

    @classmethod
    def _borrowing(cls, stack: NDArray[Any]) -> "ReticleSet":
        """For one call, during which `stack` does not change."""
        self = cls._of_stack(stack, compact=True, copy=False)
        self._is_private = True
        return self

    @classmethod
    def _of_stack(cls, stack: NDArray[Any], compact: bool, *, copy: bool) -> "ReticleSet":
        self = cls.__new__(cls)
        self._shape = image_shape(stack.shape[1:], "reticle")
        self._count = integer(len(stack), "the count of reticles", least=1)
        self._table = Table.for_masks(stack) if compact else None
        if self._table:
            step = self._step
            encoded = self._table.encode(stack[:1])
            self._encoded = np.empty((len(stack), *encoded.shape[1:]), np.uint8)
            for first in range(0, len(stack), step):
                self._encoded[first : first + step] = self._table.encode(
                    stack[first : first + step]
                )
        else:
            with np.errstate(over="ignore", under="ignore"):
                self._encoded = stack.astype("<f4", order="C", copy=copy or not stack.flags.aligned)
        return self

    @property
    def shape(self) -> Shape:
        return self._shape

    @property
    def count(self) -> int:
        return self._count

    @cached_property
    def digest(self) -> bytes:
        """The SHA-256 by which servers know these reticles as float32."""
        return self._hash(None, self.blocks()) if self._table else self._encoded_digest

    def blocks(self) -> Iterator[NDArray[np.float32]]:
        """The reticles in order, as stacks of about 1 MiB, or of one if they are larger."""
        for encoded in self._encoded_blocks():
            for first in range(0, len(encoded), self._step):
                block = encoded[first : first + self._step]
                yield self._table.decode(block, self._shape[1]) if self._table else block.copy()

    @cached_property
    def _encoded_digest(self) -> bytes:
        return self._hash(self._table, self._encoded_blocks())

    @property
    def _step(self) -> int:
        """The reticles in a block of float32."""
        return max(1, _BLOCK_BYTES // 4 // math.prod(self._shape))

    def _hash(self, table: Table | None, blocks: Iterator[NDArray[Any]]) -> bytes:
        hasher = hashlib.sha256(struct.pack("<3I", self._count, *self._shape))
        if table:
            hasher.update(table.values.data)
        for number, block in enumerate(blocks):
            if not table and not (finite := np.isfinite(block)).all():
                at, row, column = np.unravel_index(finite.argmin(), block.shape)
                raise InvalidArgumentError(
                    f"reticle {number * self._step + int(at)}, row {row}, column {column} is "
                    f"{block[at, row, column]} as a float32; reticles must be finite"
                )
            hasher.update(block.data)
        return hasher.digest()

    def _encoded_blocks(self, first_reticle: NDArray[Any] | None = None) -> Iterator[NDArray[Any]]:
        """The reticles as they travel, in contiguous stacks. They may be the set's own memory."""
        if self._encoded is not None:
            step = max(1, _BLOCK_BYTES // self._encoded[0].nbytes)
            yield from (
                self._encoded[first : first + step] for first in range(0, self._count, step)
            )
            return
        for first in range(0, self._count, self._step):
            dtype = self._table.levels.dtype if self._table else np.dtype("<f4")
            block = np.empty((min(self._step, self._count - first), *self._shape), dtype)
            for index, place in enumerate(block, first):
                pixels = self._load(index) if index or first_reticle is None else first_reticle
                if self._table and not np.can_cast(pixels.dtype, dtype):
                    raise _OtherTypeError(f"reticle {index} is {pixels.dtype}, and was {dtype}")
                with np.errstate(over="ignore", under="ignore"):
                    place[...] = pixels
            yield self._table.encode(block) if self._table else block

    def _load(self, index: int) -> NDArray[Any]:
        try:
            loaded = self._loader(index)
        except Exception as error:
            raise LoaderError(f"cannot load reticle {index}: {error!r}") from error
        pixels = real_array(loaded, f"reticle {index}")
        if pixels.shape != self._shape:
            raise InvalidArgumentError(f"reticle {index} is {pixels.shape}, not {self._shape}")
        return pixels


class _OtherTypeError(InvalidArgumentError):
    """A loader's reticle does not fit the type of its first."""


class Recipe:
    """A set that the server makes by turning and resizing one template.

    Reticle k is at 360 * k / count degrees, counter-clockwise as displayed, and samples may also
    give any angle. With a count of 0 none is stored. `shape` defaults to the template's.
    """

    def __init__(
        self,
        template: ArrayLike,
        count: int = 100,
        shape: Sequence[int] | None = None,
        interpolation: Interpolation = "area",
    ) -> None:
        if interpolation not in get_args(Interpolation):
            raise InvalidArgumentError(
                f"there is no interpolation {interpolation!r}; there are {get_args(Interpolation)}"
            )
        pixels = real_array(template, "the template")
        image_shape(pixels.shape, "template")
        self._template = ReticleSet._holding(pixels, compact=False)
        self._count = integer(count, "the count of reticles", least=0)
        self._shape = self._template.shape if shape is None else image_shape(shape, "reticle")
        self._interpolation = interpolation

    @property
    def template(self) -> ReticleSet:
        return self._template

    @property
    def shape(self) -> Shape:
        return self._shape

    @property
    def count(self) -> int:
        return self._count

    @property
    def interpolation(self) -> Interpolation:
        return self._interpolation


def resampling_products(recipe: Recipe) -> int:
    """About how many multiplications make one reticle."""
    shrink = max(old / new for old, new in zip(recipe.template.shape, recipe.shape, strict=True))
    points = math.ceil(shrink) ** 2 if recipe.interpolation == "area" else 1
    return math.prod(recipe.shape) * points * 16
