"""The engine in this process. Only the platform wheel has it: see client/python/native/module.cc.

Calls release the GIL, raise what `_status.engine_error` gives, and take contiguous arrays.
"""

from typing import Any, NewType

import numpy as np
from numpy.typing import NDArray

from ._arguments import Shape
from ._layers import LayerColumns
from ._samples import SampleList

Engine = NewType("Engine", object)
Session = NewType("Session", object)

def start(backend: str, device: int, threads: int, /) -> Engine: ...
def describe(engine: Engine, /) -> dict[str, Any]:
    """The fields of a ServerInfo."""

def open(
    engine: Engine,
    shape: Shape,
    dtype: str,
    zero_edge: bool,
    skip_missing: bool,
    label: str,
    numerics_version: int,
    required_features: tuple[str, ...],
    /,
) -> tuple[Session, int, dict[str, Any]]:
    """The session, its numerics version, and the fields of a Node."""

def attach(
    session: Session,
    set_id: int,
    shape: Shape,
    count: int,
    digest: bytes | None,
    values: NDArray[np.float32] | None,
    lent: NDArray[np.float32] | None,
    recipe: tuple[Shape, int, int] | None,
    /,
) -> bool:
    """Whether the pixels are wanted.

    With no digest the set is private, and its pixels may be `lent` until it is released. `values`
    is the table of a compact set. A recipe is a shape, a count and an interpolation's number.
    """

def upload(session: Session, pixels: NDArray[Any], /) -> bool:
    """Whether more are wanted."""

def release(session: Session, set_id: int, /) -> None:
    """It also abandons an attach that is not finished."""

def process(
    session: Session,
    scene: NDArray[Any],
    changed: NDArray[np.int32] | None,
    samples: SampleList | None,
    layers: LayerColumns | None,
    compose: tuple[int, int] | None,
    radiances: NDArray[np.float64],
    /,
) -> tuple[float, int]:
    """Fills `radiances`. Returns the seconds taken, and the session's bytes copied to a GPU.

    `compose`, a first row and a count, stands in place of samples, and asks for those pixels.
    """

def process_stack(
    session: Session,
    scenes: NDArray[Any],
    frames: int,
    samples: SampleList,
    radiances: NDArray[np.float64],
    /,
) -> tuple[float, int]:
    """The same for that many scenes, with a row of radiances for each."""

def close(session: Session, /) -> None: ...
