"""One simulation's scene and sets: the part that is the same on every transport."""

import functools
import itertools
import weakref
from collections.abc import Callable
from contextlib import closing
from typing import Any, TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ._arguments import Rects, rectangles, scene_array
from ._arrays import Sliceable
from ._layers import Layers, list_layers
from ._limit_checks import check_sample_count
from ._node import SessionStatus
from ._room import AskNodes, Room
from ._samples import AttachedSet, Samples
from ._sets import CheckRoom, Recipe, ReticleSet, as_reticles, is_small
from ._stacks import Frames, Iterated, IteratedStack, Progress, Stack, as_frames
from ._transport import OpenRequest, Transport
from ._work import Band, Work
from .errors import InvalidArgumentError, StateError

_T = TypeVar("_T")

# A composed scene comes back in bands of this size, as float64.
_BAND_BYTES = 2 << 20


class Session:
    """Made by `Client.open`, for one thread at a time. No call keeps the caller's arrays.

    After any exception, KeyboardInterrupt included, it is still usable. An interrupted `process` or
    `submit` withdraws its frame, and an interrupted `collect` leaves its frame to be collected.
    """

    def __init__(
        self, transport: Transport, request: OpenRequest, ask_nodes: AskNodes | None = None
    ) -> None:
        self._transport = transport
        self._request = request
        self._ask_nodes = ask_nodes
        self._shape = request.shape
        self._dtype = request.dtype
        self._set_ids = itertools.count(1)
        # The caller's rectangles are relative to its previous scene, and so say nothing if that
        # scene may not have reached the transport.
        self._previous_scene_was_sent = False
        self._previous_scene_was_dark = False
        self._closed = False

    def __enter__(self) -> "Session":
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def attach(self, reticles: ReticleSet | Recipe | ArrayLike) -> AttachedSet:
        """Uploads the set, unless the node already has it from any session of this tenant.

        A large set that no node of the pool could take is refused before it is read.
        """
        self._check_open()
        if isinstance(reticles, ReticleSet | Recipe):
            sent = reticles.template if isinstance(reticles, Recipe) else reticles
            reticles._prepare(self._room_check((sent.count, *sent.shape)))
            return self._attach(reticles)
        array = as_reticles(reticles)
        return self._attach(ReticleSet._copying(array, self._room_check(array.shape)))

    def release(self, attached: AttachedSet) -> None:
        """Frames already submitted still get their answers."""
        self._check_open()
        self._check_attached(attached)
        self._transport.release(attached)

    def process(
        self,
        scene: ArrayLike | None,
        samples: Samples,
        *,
        changed: ArrayLike | None = None,
        layers: Layers | None = None,
    ) -> NDArray[np.float64]:
        """A radiance for each sample. Only what has changed, and what the samples read, is sent.

        `changed` is a list of (top, left, height, width). It promises that outside them this scene
        equals that of the previous call, which saves the search; an empty list means no change. If
        the promise is false, the radiances may be those of older pixels.

        The masked pixels of a NumPy masked array count as 0, so masking one is a change.

        `layers` are drawn in order over the scene, for this frame alone; `changed` says nothing of
        them. A scene of None is dark, and costs nothing.
        """
        return self._send(self._transport.process, scene, samples, changed, layers)

    def process_stack(
        self, frames: Frames, samples: Samples, *, progress: Progress = False
    ) -> NDArray[np.float64]:
        """Many frames under the same samples, many times as fast as one by one.

        The result has the shape `frames.shape[:-2] + (samples,)`, and each row the bits that
        `process` would give. The session's scene, and any frames not yet collected, stay as they
        were.

        Args:
            frames: (..., height, width), with any strides. A memmap, an h5py dataset or a Zarr
                array is read in blocks, on another thread, and so may be larger than memory. It
                may also be a list of frames, or an iterator, which must not call the session.
            progress: True shows a line on standard error. A function is given the frames done and
                the frames in all, after each block; for an iterator the second is 0 until the end.
                It must not call the session.
        """
        return self._process_stack(as_frames(frames), samples, progress)

    def compose(
        self,
        scene: ArrayLike | None,
        layers: Layers | None = None,
        *,
        changed: ArrayLike | None = None,
    ) -> NDArray[np.floating[Any]]:
        """The scene with the layers drawn over it, just as samples would read it.

        It is float32, or float64 in a float64 session. The arguments are as for `process`, and for
        the next `changed` this counts as a call.
        """
        return self._send(self._compose, scene, Band(0, *self._shape), changed, layers)

    def submit(
        self,
        scene: ArrayLike | None,
        samples: Samples,
        *,
        changed: ArrayLike | None = None,
        layers: Layers | None = None,
    ) -> None:
        """The first half of `process`, for a caller whose next scene does not wait on this answer.

        It waits only while the node has as many frames as it takes at once. If it raises, there is
        nothing to collect. In place there is no wire to hide, and this call does the computing.
        """
        self._send(self._transport.submit, scene, samples, changed, layers)

    def collect(self) -> NDArray[np.float64]:
        """The radiances of the oldest frame not yet collected, or its error."""
        self._check_open()
        if not self._transport.uncollected:
            raise StateError("no frame is waiting to be collected")
        return self._transport.collect()

    @property
    def uncollected(self) -> int:
        return self._transport.uncollected

    @property
    def status(self) -> SessionStatus:
        return self._transport.status

    def close(self) -> None:
        """Frees the scene and the sets, and forgets any frames not yet collected."""
        self._closed = True
        self._transport.close()

    def _attach(self, source: ReticleSet | Recipe) -> AttachedSet:
        # The transport holds its sets, so a strong reference would keep a dropped session open.
        limit = functools.partial(_sample_limit, weakref.ref(self._transport))
        attached = AttachedSet(next(self._set_ids), source, limit)
        self._transport.attach(attached)
        return attached

    def _attach_borrowed(self, masks: ReticleSet | Sliceable) -> AttachedSet:
        """For `apply`: an array may have any leading axes, and must not change while attached."""
        if isinstance(masks, ReticleSet):
            return self.attach(masks)
        return self._attach(ReticleSet._borrowing(masks, self._room_check(masks.shape)))

    def _room_check(self, shape: tuple[int, ...]) -> CheckRoom | None:
        """None for a small set, which is left for the node to refuse."""
        if is_small(shape):
            return None
        return Room(self._transport, self._request, self._ask_nodes).check

    def _send(
        self,
        send: Callable[[NDArray[Any], Work, Rects | None], _T],
        scene: ArrayLike | None,
        wanted: Samples | Band,
        changed: ArrayLike | None,
        layers: Layers | None,
    ) -> _T:
        trust_changes, self._previous_scene_was_sent = self._previous_scene_was_sent, False
        self._check_open()
        if not isinstance(wanted, Band):
            self._check_samples(wanted)
        transport = self._transport
        listed = None if layers is None else list_layers(layers, transport.sets, transport.limits)
        rects = None if changed is None else rectangles(changed, self._shape)
        if scene is None:
            pixels, rects = self._dark_scene, [] if self._previous_scene_was_dark else None
        else:
            pixels = scene_array(scene, self._shape, self._dtype)
        result = send(pixels, Work(wanted, listed), rects if trust_changes else None)
        self._previous_scene_was_dark = scene is None
        self._previous_scene_was_sent = True
        return result

    @functools.cached_property
    def _dark_scene(self) -> NDArray[Any]:
        """Its pages take no memory, since they are only read."""
        return np.zeros(self._shape, self._dtype)

    def _compose(
        self, scene: NDArray[Any], work: Work, changed: Rects | None
    ) -> NDArray[np.floating[Any]]:
        height, width = self._shape
        scene = np.ascontiguousarray(scene)  # Once, and not for each band.
        composed = np.empty(self._shape, np.promote_types(self._dtype, np.float32))
        first = 0
        while first < height:
            room = min(_BAND_BYTES, self._transport.limits.message_bytes)
            band = Band(first, min(max(1, room // 8 // width), height - first), width)
            pixels = self._transport.process(scene, Work(band, work.layers), changed)
            composed[first : first + band.height] = pixels.reshape(-1, width)
            first, changed = first + band.height, []
        return composed

    def _process_stack(
        self, frames: Sliceable | Iterated, samples: Samples, progress: Progress
    ) -> NDArray[np.float64]:
        self._check_open()
        self._check_samples(samples)
        terms = self._shape, self._dtype, samples.count, samples.products, progress
        stack = (
            IteratedStack(frames.frames, *terms)
            if isinstance(frames, Iterated)
            else Stack(frames, *terms)
        )
        with closing(stack.blocks()) as blocks:
            self._transport.process_stack(blocks, samples, stack.finish)
        return stack.result()

    def _check_open(self) -> None:
        if self._closed:
            raise StateError("the session is closed")

    def _check_samples(self, samples: Samples) -> None:
        if samples._limit_passed:
            check_sample_count(samples.count, samples._limit_passed)
        self._check_attached(samples.set)

    def _check_attached(self, attached: AttachedSet) -> None:
        if attached not in self._transport.sets:
            raise InvalidArgumentError(f"set {attached.id} is not attached to this session")


def _sample_limit(reference: "weakref.ref[Transport]") -> int:
    if (transport := reference()) is None:
        raise StateError("the session is closed")
    return transport.limits.samples_per_frame
