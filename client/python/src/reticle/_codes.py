"""The table in a compact ReticleSet's pickle. Pickles name this module and class: keep both."""

from dataclasses import dataclass
from typing import Any

from numpy.typing import NDArray


@dataclass(frozen=True, eq=False)
class Table:
    levels: NDArray[Any]
    """The values that the set's codes stand for. Their type is that of a loader's masks."""
