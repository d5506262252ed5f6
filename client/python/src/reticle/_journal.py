"""The frames that have no answer yet, and the scene that they build on."""

from collections import deque
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._arguments import Shape
from ._edits import Patch, apply, wire_bytes
from ._node import Timings
from ._scene_copy import SceneCopy, Windows
from ._transport import Outcome
from ._work import Work


@dataclass(eq=False)
class Frame:
    id: int
    patches: list[Patch]
    work: Work
    stack: NDArray[Any] | None = None
    """Whole scenes, in place of patches. It is dropped once they have an outcome."""
    outcome: Outcome | None = None
    timings: Timings = field(default_factory=Timings)
    is_abandoned: bool = False
    """Nobody will ask for its outcome, but later frames may build on its patches."""

    @property
    def scenes(self) -> int:
        return 1 if self.stack is None else len(self.stack)

    @property
    def products(self) -> int:
        return self.scenes * self.work.wanted.products

    @property
    def size(self) -> int:
        """In bytes, on the wire."""
        return wire_bytes(self.patches) if self.stack is None else self.stack.nbytes


class Journal:
    """All that a new node needs of the scene: `restoration()`, and then `unanswered`."""

    def __init__(self, shape: Shape, dtype: np.dtype[Any]) -> None:
        self._shape = shape
        self._dtype = dtype
        self._is_blank = True
        self.unanswered: deque[Frame] = deque()
        self.unanswered_bytes = 0

    @cached_property
    def _settled_scene(self) -> NDArray[Any]:
        """Made at the first use, by when a node has accepted its size."""
        return np.zeros(self._shape, self._dtype)

    def add(self, frame: Frame) -> None:
        self._is_blank = False
        self.unanswered.append(frame)
        self.unanswered_bytes += frame.size

    def settle_oldest(self, outcome: Outcome) -> None:
        """The frame's patches count even if it failed, because later frames build on them."""
        frame = self.unanswered[0]
        # In this order, an interruption leaves a frame that is either done or safe to do again.
        apply(frame.patches, self._settled_scene)
        frame.outcome = outcome
        self.unanswered.popleft()
        self.unanswered_bytes -= frame.size
        frame.patches, frame.stack = [], None

    def restoration(self, max_rects: int) -> list[Patch]:
        """What turns a dark scene into the one that the oldest unanswered frame builds on."""
        if self._is_blank:
            return []
        origin = np.zeros(1, np.int64)
        dark = SceneCopy(np.zeros(self._shape, self._dtype))
        return dark.update(self._settled_scene, Windows(origin, origin, self._shape), max_rects)

    def keep_only(self, frames: Iterable[Frame]) -> NDArray[Any]:
        """Forgets any frame after these, and returns a copy of the scene as they leave it.

        It is right even if another method, or this one, was interrupted.
        """
        self.unanswered.clear()
        self.unanswered_bytes = 0
        scene = self._settled_scene.copy()
        for frame in frames:
            if frame.outcome is None:
                self.add(frame)
                apply(frame.patches, scene)
        return scene
