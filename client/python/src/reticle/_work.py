"""What a frame asks for, apart from its scene."""

from dataclasses import dataclass
from typing import NamedTuple

from ._layers import LayerList
from ._samples import Samples


@dataclass(frozen=True)
class Band:
    """Whole rows of the composed scene, which a frame may ask for in place of samples."""

    first: int
    height: int
    width: int

    @property
    def count(self) -> int:
        """How many numbers the answer has, as for Samples."""
        return self.height * self.width

    @property
    def products(self) -> int:
        return self.count


class Work(NamedTuple):
    wanted: Samples | Band
    layers: LayerList | None = None
    """Drawn over the scene for this frame alone. A stack has none."""

    @property
    def needs_layers(self) -> bool:
        """Whether only a node with the feature "layers" can do it."""
        return self.layers is not None or isinstance(self.wanted, Band)
