"""`Client`, which opens sessions, surveys a pool, and runs `apply` and `adjoint`."""

import itertools
import math
import weakref
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import Any, Literal, cast

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from . import _native
from ._adjoints import check_weights, compute_adjoint
from ._inputs.arguments import File, image_shape, integer, pixel_type
from ._inputs.arrays import WiderTypeError, as_sliceable, read_pixels, shape_of
from ._inputs.foreign import sparse_library
from ._inputs.gpu_arrays import empty_at, home_of
from ._inputs.kinds import check_choice, text, wrong_kind
from ._inputs.named_axes import (
    aligned,
    aligned_weights,
    along_leading_axes,
    axis_names,
    check_not_crossed,
)
from ._inputs.pixel_types import TYPE_NUMBERS
from ._masks import place_masks, read_masks
from ._native_client import NativeClient
from ._node import ServerInfo
from ._offsets import (
    broadcast_layout,
    broadcast_samples,
    check_frame_count,
    greatest_offset,
    read_frame_offsets,
)
from ._recipe import Recipe
from ._session import Session
from ._sets import ReticleSet
from ._settings import Backend, Settings
from ._sparse_masks import Masks
from ._stacks import Frames, Iterated, Progress, as_frames, check_progress, leading_axes
from ._status import node_error
from .errors import ArgumentTypeError, NodeError, ReticleError, StateError


class Client:
    """Opens sessions on a pool of nodes, or on an engine in this process.

    Threads may share a client. It holds no connection, since each session has its own.

    Pickling or copying it gives an open client with the same arguments and no sessions. A token
    from the environment or a file is not in the pickle: the other side reads its own. A client
    with no target computes on the host that unpickles it.

    Args:
        target: Addresses with commas between: HOST[:PORT], [IPV6]:PORT or unix:PATH. A name may
            resolve to many nodes, and "local:" makes this process one more member of the pool.
            With no target here or in RETICLE_TARGET, this process computes.
        token: The tenant's token. The default is RETICLE_TOKEN.
        token_file: A file that holds the token and nothing else. The default is RETICLE_TOKEN_FILE.
        ca: Turns TLS on, with the authorities in this PEM file, or the public ones for "system".
            The default is RETICLE_CA.
        certificate: The client's PEM file, for mutual TLS. The default is RETICLE_CERT.
        key: The certificate's private key. The default is RETICLE_KEY.
        insecure: Lets a token travel without TLS beyond this host, as does RETICLE_INSECURE=1.
        timeout: Seconds that no bytes may move, either way, while a reply is due. A busy node sends
            heartbeats. A node that has yet to open the session gets half this time.
        retry_budget: Seconds to keep trying nodes. Every answer renews it. Zero still tries each
            node once.
        keepalive: Seconds between pings to a node, between calls. By default, servers allow no
            less than 10.
        on_retry: Called, on the calling thread, with the address and the cause of each failure that
            the library is about to work around.
        backend: In this process: "cuda", "cpu", or "auto" for CUDA where it works.
        device: In this process: the CUDA device.
        threads: In this process: the CPU's threads for each call; 0 is every core, or
            OMP_NUM_THREADS if that is less.
    """

    def __init__(
        self,
        target: str | None = None,
        *,
        token: str | None = None,
        token_file: File | None = None,
        ca: File | None = None,
        certificate: File | None = None,
        key: File | None = None,
        insecure: bool = False,
        timeout: float = 10.0,
        retry_budget: float = 30.0,
        keepalive: float = 30.0,
        on_retry: Callable[[str, NodeError], object] | None = None,
        backend: Backend = "auto",
        device: int = 0,
        threads: int = 0,
    ) -> None:
        self._settings = Settings(
            target,
            token,
            token_file,
            ca,
            certificate,
            key,
            timeout,
            retry_budget,
            keepalive,
            on_retry,
            backend,
            device,
            threads,
            insecure,
        ).checked()
        self._init_live_state()

    def __repr__(self) -> str:
        target, backend = self._settings.target, self._settings.backend
        where = f"for {target!r}" if target else f"on this host, backend={backend!r}"
        return f"<reticle.Client {where}{', closed' if self._closed else ''}>"

    def __getstate__(self) -> dict[str, Any]:
        live = "_native_client", "_sessions", "_closed"
        return {name: value for name, value in vars(self).items() if name not in live}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._init_live_state()

    def __enter__(self) -> "Client":
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def open(
        self,
        shape: Sequence[int],
        dtype: DTypeLike | None = np.float64,
        *,
        edge: Literal["error", "zero"] = "error",
        missing: Literal["nan", "skip"] = "nan",
        label: str = "",
        numerics_version: int = 0,
        required_features: Iterable[str] = (),
    ) -> Session:
        """Opens a session for scenes of (height, width).

        Args:
            dtype: The session's type is the narrowest of uint8, uint16, float32 and float64 that
                holds this one. Scenes may be of any type that NumPy casts to that safely. Those of
                floats, or of integers of up to 32 bits, are read and sent as they are. As in NumPy,
                None is float64.
            edge: Whether a window that leaves the scene is an error, or sees darkness there.
            missing: Whether a NaN in a scene makes a radiance NaN, or counts as 0. A NaN under a
                0 of the reticle never counts.
            label: Names the job to the pool's operators. At most 256 bytes.
            numerics_version: 0 takes the first node's newest. Either way, the session keeps it.
            required_features: Names from `Node.features`. A node that lacks one is passed over.
        """
        self._check_open()
        _check_edge_and_missing(edge, missing)
        shape, dtype, label = image_shape(shape, "scene"), pixel_type(dtype), text(label, "label")
        version = integer(numerics_version, "numerics_version", least=0)
        options = edge == "zero", missing == "skip", label, version, _features(required_features)
        watch = self._native_client.new_watch()
        opened = _native.open(
            self._native_client.get(), watch, shape, TYPE_NUMBERS[dtype], *options
        )
        session = Session(self._native_client, (opened, watch), shape, dtype, label)
        self._sessions.append(weakref.ref(session, self._sessions.remove))
        return session

    def apply(
        self,
        frames: Frames,
        masks: ReticleSet | Recipe | Masks,
        *,
        dx: ArrayLike | None = None,
        dy: ArrayLike | None = None,
        frame_dx: ArrayLike | None = 0,
        frame_dy: ArrayLike | None = 0,
        edge: Literal["error", "zero"] = "error",
        missing: Literal["nan", "skip"] = "nan",
        progress: Progress = False,
    ) -> NDArray[np.float64]:
        """Runs `reticle.apply` with this client's target, credentials and back end."""
        _check_edge_and_missing(edge, missing)
        check_progress(progress)
        frames, masks = _align_axes(frames, masks)
        stack = as_frames(frames)
        dx, dy = (along_leading_axes(each, masks) for each in (dx, dy))
        frame_dx, frame_dy = (along_leading_axes(each, frames) for each in (frame_dx, frame_dy))
        offsets = read_frame_offsets(frame_dx, frame_dy, leading_axes(stack))
        is_exhausted = False
        if not isinstance(stack, Iterated):
            example = stack
        elif peeked := list(itertools.islice(stack.frames, 1)):
            masks = _align_axes(peeked, masks)[1]
            example = as_sliceable(peeked[0], "frame 0")
            image_shape(example.shape, "scene")
            # An array's declared dtype may not hold its values, so the first frame is read.
            example = peeked[0] = read_pixels(example, "frame 0")
            stack = Iterated(itertools.chain(peeked, stack.frames))
        else:
            example = stack = np.empty((0, 1, 1))
            check_frame_count(offsets, 0, is_all=True)
            is_exhausted = True

        frame = int(example.shape[-2]), int(example.shape[-1])
        if is_exhausted and sparse_library(masks):  # With no frame to tell, rows are masks.
            frame = math.prod(np.shape(cast(Any, masks))[-1:]), 1
        reach = partial(greatest_offset, dx, dy, offsets) if edge == "zero" else None
        reticles, mask_axes = read_masks(masks, frame, reach)
        is_plain = dx is None and dy is None and example is stack
        if is_plain and not mask_axes:
            _check_not_flattened(tuple(example.shape), tuple(reticles.shape))
        layout = broadcast_layout(mask_axes, dx, dy)
        if isinstance(stack, Iterated):
            if 0 in layout:
                count = sum(1 for _ in stack.frames)
                check_frame_count(offsets, count, is_all=True)
                return np.empty((count, *layout))
        elif 0 in layout or is_exhausted:
            nothing: NDArray[np.float64] = empty_at(home_of(stack), (*stack.shape[:-2], *layout))
            return nothing

        def run(dtype: np.dtype[Any]) -> NDArray[np.float64]:
            with self.open(example.shape[-2:], dtype, edge=edge, missing=missing) as session:
                session._sets.check_counts(math.prod(mask_axes), math.prod(layout))
                attached = session._sets.attach_borrowed(reticles)
                samples = broadcast_samples(attached, mask_axes, layout, dx, dy)
                return session._process_stack(stack, samples, offsets, progress, layout)

        dtype = example.dtype
        while True:
            try:
                return run(dtype)
            except WiderTypeError as error:  # Start again. This usually comes at the first block.
                dtype = error.dtype

    def adjoint(
        self,
        weights: ArrayLike,
        masks: ReticleSet | Recipe | Masks,
        shape: Sequence[int] | None = None,
        *,
        dx: ArrayLike | None = 0,
        dy: ArrayLike | None = 0,
        edge: Literal["error", "zero"] = "error",
    ) -> NDArray[np.float64]:
        """Runs `reticle.adjoint` with this client's target, credentials and back end."""
        reticles, placed = place_masks(masks, shape, dx, dy, None, edge)
        weights = aligned_weights(weights, placed.names[:-2], masks)
        if shape_of(weights, "the weights")[-1:] == reticles.shape[:1]:
            placed.check_not_flattened(reticles, shape)
        check_weights(weights, placed.layout, placed.scene)
        if 0 in placed.mask_axes:  # A set cannot be empty, so this one stands in, with no samples.
            reticles = np.zeros((1, 1))
        with self.open(placed.scene, np.uint8, edge=edge) as session:
            session._sets.check_counts(math.prod(placed.mask_axes), math.prod(placed.layout))
            samples = placed.samples(session._sets.attach_borrowed(reticles))
            return compute_adjoint(session._handle, placed.scene, weights, samples, placed.layout)

    def survey(self) -> dict[str, ServerInfo | ReticleError]:
        """Asks every address once, with no retry, and gives what each said or why it did not."""
        self._check_open()
        return {
            address: report if isinstance(report, ServerInfo) else node_error(report)
            for address, report in _native.survey(self._native_client.get())
        }

    def close(self) -> None:
        """Closes its sessions, and stops the engine if it started one."""
        self._closed = True
        for reference in self._sessions.copy():
            if session := reference():
                session.close()
        self._native_client.close()

    def _init_live_state(self) -> None:
        self._native_client = NativeClient(self._settings)
        self._sessions: list[weakref.ref[Session]] = []
        self._closed = False

    def _check_open(self) -> None:
        if self._closed:
            raise StateError("the client is closed")


def _check_edge_and_missing(edge: str, missing: str) -> None:
    check_choice(edge, "edge", ("error", "zero"))
    check_choice(missing, "missing", ("nan", "skip"))


def _align_axes(frames: Any, masks: Any) -> tuple[Any, Any]:
    if not isinstance(masks, ReticleSet | Recipe):
        return aligned(frames, masks)
    check_not_crossed(axis_names(frames), masks._axis_names)
    return frames, masks


def _check_not_flattened(frames: tuple[int, ...], masks: tuple[int, ...]) -> None:
    if len(frames) == len(masks) == 2 and frames[1] == masks[1] and frames[0] != masks[0]:
        raise ArgumentTypeError(
            f"one frame of {frames} and one mask of {masks} look flattened; reshape both to "
            "(count, height, width), or pass dy=0 if they are single images"
        )


def _features(given: Iterable[str]) -> tuple[str, ...]:
    if isinstance(given, str) or not np.iterable(given):
        raise wrong_kind("required_features", "a list of names", given)
    names = tuple(given)
    for name in names:
        if not isinstance(name, str):
            raise wrong_kind("required_features", "a list of names, each a str", name)
    return names
