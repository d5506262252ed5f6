"""Types and contracts of the extension in client/python/native, which binds the C++ library.

Calls release the GIL, heed Ctrl-C, raise what `_status.call_error` gives, and take arrays that are
contiguous. Their callers have checked kinds and shapes.
"""

from collections.abc import Callable
from typing import Any, Literal, NewType, TypeAlias

import numpy as np
from numpy.typing import NDArray

from ._inputs.gpu_arrays import Description, Home
from ._node import ServerInfo, SessionStatus
from ._outage import OutageWatch
from ._samples import SampleList

Client = NewType("Client", object)
Session = NewType("Session", object)
ReticleSet = NewType("ReticleSet", object)
SetCheck = NewType("SetCheck", object)
Ticket = NewType("Ticket", object)

SessionHandle: TypeAlias = tuple[Session, OutageWatch]
_Shape: TypeAlias = tuple[int, int]
_Rows: TypeAlias = NDArray[np.float64]
GpuImages: TypeAlias = tuple[int, int, tuple[int, ...], tuple[int, ...], int]
"""A type's number, an address, the lengths and strides of two axes or more, and a stream."""
Scene: TypeAlias = tuple[
    int,
    NDArray[Any] | None,
    GpuImages | None,
    Home,
    NDArray[np.int32] | None,
    NDArray[np.float64] | None,
]
"""A type's number and pixels on the host, or pixels on a GPU, or neither for darkness; where the
result goes; the changed rectangles; and the table of `list_layers`."""
_GpuResult: TypeAlias = tuple[int, int]
"""An address and a count."""
Block: TypeAlias = tuple[NDArray[Any], _Rows, int | None, NDArray[np.float64] | None]
"""Frames; room for their rows; how many frames follow, if known; and each one's dx and dy."""

def describe_capsule(capsule: object, /) -> Description:
    """Reads what `__dlpack__` gave for the legacy default stream. The capsule stays unused."""

def describe_by_exchange(api: object, array: object, /) -> Description | None:
    """Asks the array's `__dlpack_c_exchange_api__`. None unless it answers, and of a GPU."""

def read_from_gpu(images: GpuImages, into: NDArray[Any], /) -> None: ...
def connect(
    texts: tuple[bytes, ...],
    insecure: bool,
    timeout: float,
    budget: float,
    keepalive: float,
    backend: str,
    device: int,
    threads: int,
    /,
) -> Client:
    """`texts` are the target, token, token file, CA, certificate and key. Nothing is dialled."""

def start_engine(backend: str, device: int, threads: int, /) -> Client: ...
def survey(client: Client, /) -> tuple[tuple[str, ServerInfo | tuple[str, str]], ...]:
    """Gives each address with its node's answer, or with the status of its failure."""

def new_set(
    shape: _Shape,
    count: int,
    pixels: NDArray[Any] | Callable[[int, int], NDArray[Any]],
    dtype: str,
    values: NDArray[np.float32] | None,
    may_be_bits: bool,
    ownership: Literal["copy", "refer", "private"],
    digest: bytes | None,
    check: SetCheck | None,
    /,
) -> ReticleSet:
    """Makes a set of an array, or of `pixels(first, wanted)`, which gives one or more reticles.

    Args:
        dtype: "float32", "bool", "uint8", or "int8" with 128 added to each pixel; or "encoded" for
            a set in the encoding of its upload, whose table is `values`.
        may_be_bits: Whether to read bytes once more, to see if they have only two values.
        ownership: Unless it is "copy", the caller must keep `pixels` while the set is used. A
            private set is not hashed, and is only for a session in place.
        digest: The set's digest, if it is known. The set is then not read to find it.
        check: Refuses, before it is all read, a set that no node could take.
    """

def lend_set(masks: GpuImages, are_bool: bool, /) -> ReticleSet | None:
    """Makes a private set that is read where it lies, if its type, strides and values allow."""

def new_sparse_set(
    shape: _Shape,
    count: int,
    places: NDArray[np.int64],
    values: NDArray[np.float64],
    clipped: int | None,
    /,
) -> ReticleSet:
    """`places` are flat indices into (count, height, width). For `clipped`, see `first_clipped`."""

def new_patch_set(
    shape: _Shape,
    boxes: NDArray[np.int32],
    starts: NDArray[np.int64],
    pixels: NDArray[np.float64],
    /,
) -> ReticleSet:
    """Each patch has a box of top, left, height and width, and a start in `pixels`."""

def first_clipped(reticles: ReticleSet, /) -> int | None:
    """Returns the first reticle of a sparse set whose patch lost some light over the edge."""

def read_sparse_set(reticles: ReticleSet, /) -> tuple[bytes, NDArray[np.float64]]:
    """Returns the places, as the bytes of int64, and the values of the pixels that are not 0."""

def make_reticles(
    template: ReticleSet, recipe: tuple[_Shape, int, int], into: NDArray[np.float32], /
) -> None:
    """The recipe is as for `attach`."""

def describe_set(reticles: ReticleSet, /) -> tuple[bytes, NDArray[np.float64], int]:
    """Returns the set's digest, its table of values, and the size of one encoded reticle."""

def digest_as_floats(reticles: ReticleSet, /) -> bytes: ...
def read_set(reticles: ReticleSet, first: int, as_floats: bool, into: NDArray[Any], /) -> None: ...
def new_set_check(session: SessionHandle, client: Client, /) -> SetCheck: ...
def check_set(check: SetCheck, shape: _Shape, count: int, may_be_bits: bool, /) -> None:
    """Raises LimitError if no node could take such a set."""

def open(
    client: Client,
    watch: OutageWatch,
    shape: _Shape,
    type_number: int,
    zero_edge: bool,
    skip_missing: bool,
    label: str,
    numerics_version: int,
    required_features: tuple[str, ...],
    /,
) -> Session: ...
def close(session: SessionHandle, /) -> None: ...
def status(session: SessionHandle, /) -> SessionStatus: ...
def frame_limits(session: SessionHandle, /) -> tuple[int, int]:
    """Returns the most samples, and the most layers, that the node allows in a frame."""

def uncollected(session: SessionHandle, /) -> int: ...
def attach(
    session: SessionHandle,
    reticles: ReticleSet,
    recipe: tuple[_Shape, int, int] | None,
    attached: object,
    all_attached: set[Any],
    /,
) -> None:
    """Also sets `attached.id` and adds it to `all_attached`, so that Ctrl-C cannot come between.

    A recipe is a shape, a count and an interpolation's number.
    """

def release(
    session: SessionHandle, set_id: int, attached: object, all_attached: set[Any], /
) -> None: ...
def process(session: SessionHandle, scene: Scene, samples: SampleList, /) -> _Rows: ...
def process_on_gpu(
    session: SessionHandle, scene: Scene, samples: SampleList, radiances: _GpuResult, /
) -> None: ...
def submit(session: SessionHandle, scene: Scene, samples: SampleList, /) -> None: ...
def collect(session: SessionHandle, /) -> _Rows: ...
def start(session: SessionHandle, scene: Scene, samples: SampleList, /) -> Ticket:
    """Submits a frame whose answer goes only to the ticket. Dropping that discards the answer."""

def is_ready(session: SessionHandle, ticket: Ticket, /) -> bool: ...
def finish(session: SessionHandle, ticket: Ticket, /) -> _Rows: ...
def compose(
    session: SessionHandle, scene: Scene, into: NDArray[Any], /
) -> NDArray[np.floating[Any]]: ...
def process_stack(
    session: SessionHandle,
    type_number: int,
    samples: SampleList,
    next_block: Callable[[], Block | None],
    take_rows: Callable[[int], None],
    /,
) -> None:
    """Fills in the rows of each block.

    The caller must keep a block until `take_rows` has counted all its frames.
    """

def process_stack_on_gpu(
    session: SessionHandle,
    frames: GpuImages,
    offsets: NDArray[np.float64] | None,
    samples: SampleList,
    radiances: _GpuResult,
    report: Callable[[int], object] | None,
    /,
) -> None:
    """`report` is told how many frames are done, after each block."""

def check_room_for_adjoint(rows: int, scene: _Shape, /) -> None:
    """Raises LimitError if so many images are more than this host's memory."""

def adjoint(
    session: SessionHandle, weights: _Rows, samples: SampleList, images: NDArray[np.float64], /
) -> None:
    """Fills in an image for each row of weights. Both arrays must be aligned."""

def adjoint_on_gpu(
    session: SessionHandle, weights: GpuImages, samples: SampleList, images: _GpuResult, /
) -> None:
    """The weights have two axes: a row for each image, and a column for each sample."""
