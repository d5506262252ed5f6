"""The C++ library's Client, Session and ReticleSet: see client/python/native.

Calls release the GIL, heed Ctrl-C, raise what `_status.call_error` gives, and take arrays that are
contiguous. Their callers have checked kinds and shapes.
"""

from collections.abc import Callable
from typing import Any, Literal, NewType, Protocol, TypeAlias

import numpy as np
from numpy.typing import NDArray

Client = NewType("Client", object)
Session = NewType("Session", object)
ReticleSet = NewType("ReticleSet", object)
Room = NewType("Room", object)
Ticket = NewType("Ticket", object)

class Watch(Protocol):
    """It hears, on the calling thread, of what keeps a call waiting."""

    def failed(self, address: str, status: tuple[str, str], /) -> None: ...
    def silent(self, awaited: str, seconds: float, /) -> None: ...
    def end(self, address: str | None, /) -> None: ...

SessionHandle: TypeAlias = tuple[Session, Watch]
_Shape: TypeAlias = tuple[int, int]
_Rows: TypeAlias = NDArray[np.float64]
_Scene: TypeAlias = NDArray[Any] | None
"""None is dark."""
_Changed: TypeAlias = NDArray[np.int32] | None
_Layers: TypeAlias = NDArray[np.float64] | None
"""What `_layers.list_layers` gives."""
_Samples: TypeAlias = tuple[Any, ...]
"""A `_samples.SampleList`."""

def connect(
    texts: tuple[bytes, ...], insecure: bool, timeout: float, budget: float, keepalive: float, /
) -> Client:
    """`texts` are the target, token, token file, CA, certificate and key. It connects nothing."""

def start_engine(backend: str, device: int, threads: int, /) -> Client: ...
def survey(client: Client, /) -> tuple[tuple[str, dict[str, Any] | tuple[str, str]], ...]:
    """For each address, the fields of a ServerInfo, or a status."""

def new_set(
    shape: _Shape,
    count: int,
    pixels: NDArray[Any] | Callable[[int, int], NDArray[Any]],
    dtype: str,
    values: NDArray[np.float32] | None,
    may_be_bits: bool,
    keeping: Literal["copy", "refer", "private"],
    digest: bytes | None,
    room: Room | None,
    /,
) -> ReticleSet:
    """A set, from all its pixels or from `pixels(first, wanted)`, which gives one or more reticles.

    Args:
        dtype: "float32", "bool", "uint8", or "int8" with 128 added to each pixel; or "encoded" for
            a compact set as it travels, whose table is `values`.
        may_be_bits: Whether to read bytes once more, to see if they have only two values.
        keeping: Unless it is "copy", the caller must keep `pixels` while the set is used. A private
            set is not hashed, and is only for a session in place.
        digest: If it is known, the set is not read to find it.
    """

def describe_set(reticles: ReticleSet, /) -> tuple[bytes, NDArray[np.float64], int]:
    """As it travels: its digest, its table of values, and one reticle's bytes."""

def digest_as_floats(reticles: ReticleSet, /) -> bytes: ...
def read_set(reticles: ReticleSet, first: int, as_floats: bool, into: NDArray[Any], /) -> None: ...
def new_room(session: SessionHandle, client: Client, /) -> Room: ...
def check_room(room: Room, shape: _Shape, count: int, may_be_bits: bool, /) -> None:
    """Raises LimitError if no node could take such a set."""

def open(
    client: Client,
    watch: Watch,
    shape: _Shape,
    dtype: str,
    zero_edge: bool,
    skip_missing: bool,
    label: str,
    numerics_version: int,
    required_features: tuple[str, ...],
    /,
) -> Session: ...
def close(session: SessionHandle, /) -> None: ...
def status(session: SessionHandle, /) -> dict[str, Any]: ...
def frame_limits(session: SessionHandle, /) -> tuple[int, int]:
    """The most samples, and the most layers."""

def uncollected(session: SessionHandle, /) -> int: ...
def attach(
    session: SessionHandle,
    reticles: ReticleSet,
    recipe: tuple[_Shape, int, int] | None,
    attached: object,
    all_attached: set[Any],
    /,
) -> None:
    """Sets `attached.id`, and adds it to the others, so that no interrupt can come in between.

    A recipe is a shape, a count and an interpolation's number.
    """

def release(
    session: SessionHandle, set_id: int, attached: object, all_attached: set[Any], /
) -> None: ...
def process(
    session: SessionHandle, scene: _Scene, changed: _Changed, layers: _Layers, samples: _Samples, /
) -> _Rows: ...
def submit(
    session: SessionHandle, scene: _Scene, changed: _Changed, layers: _Layers, samples: _Samples, /
) -> None: ...
def collect(session: SessionHandle, /) -> _Rows: ...
def start(
    session: SessionHandle, scene: _Scene, changed: _Changed, layers: _Layers, samples: _Samples, /
) -> Ticket:
    """As `submit`, but only the ticket gets the answer. Dropping it says that none is wanted."""

def is_ready(session: SessionHandle, ticket: Ticket, /) -> bool: ...
def finish(session: SessionHandle, ticket: Ticket, /) -> _Rows: ...
def compose(
    session: SessionHandle, scene: _Scene, changed: _Changed, layers: _Layers, into: NDArray[Any], /
) -> NDArray[np.floating[Any]]: ...
def process_stack(
    session: SessionHandle,
    samples: _Samples,
    next_block: Callable[[], tuple[NDArray[Any], ...] | None],
    take_rows: Callable[[int], None],
    /,
) -> None:
    """Fills in the rows of each block, which begins with its pixels and its rows.

    The caller must keep a block until `take_rows` has counted all its frames.
    """
