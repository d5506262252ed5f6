"""Part of the pickle of a compact ReticleSet, which names this module and this class."""

from dataclasses import dataclass
from typing import Any

from numpy.typing import NDArray


@dataclass(frozen=True, eq=False)
class Table:
    levels: NDArray[Any]
    """The values that the set's codes stand for. Their type is that of a loader's masks."""
