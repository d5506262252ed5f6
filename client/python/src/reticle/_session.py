"""One simulation's scene and sets: the part that is the same on every transport."""

import functools
import math
from collections.abc import Callable, Generator, Iterable
from contextlib import closing
from typing import Any, NoReturn, TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ._arguments import Rects, rectangles, scene_array
from ._arrays import Sliceable
from ._attachments import Attachments, Sampled
from ._fork import USE_SPAWN, notify_after_fork
from ._layers import Layers, list_layers
from ._node import SessionStatus
from ._pipeline import Arguments, frame_arguments, pipeline
from ._recipe import Recipe
from ._room import AskNodes, Room
from ._samples import AttachedSet
from ._sets import CheckRoom, ReticleSet, as_reticles, is_small
from ._stacks import Frames, Iterated, IteratedStack, Progress, Stack, as_frames, check_progress
from ._transport import OpenRequest, Pending, Transport
from ._work import Band, Work
from .errors import StateError

_T = TypeVar("_T")

# A composed scene comes back in bands of this size, as float64.
_BAND_BYTES = 2 << 20


class Session:
    """Made by `Client.open`, for one thread at a time. No call keeps the caller's arrays.

    After any exception, KeyboardInterrupt included, it is still usable. An interrupted `process` or
    `submit` withdraws its frame, and an interrupted `collect` leaves its frame to be collected.

    It belongs to the process that opened it: it cannot be pickled, and in a forked child every call
    but `close` raises StateError.
    """

    def __init__(
        self, transport: Transport, request: OpenRequest, ask_nodes: AskNodes | None = None
    ) -> None:
        self._transport = transport
        self._request = request
        self._ask_nodes = ask_nodes
        self._shape = request.shape
        self._dtype = request.dtype
        self._sets = Attachments(transport)
        # The caller's rectangles are relative to its previous scene, and so say nothing if that
        # scene may not have reached the transport.
        self._previous_scene_was_sent = False
        self._previous_scene_was_dark = False
        self._closed = False
        self._is_inherited = False
        notify_after_fork(self)

    def __repr__(self) -> str:
        if self._closed:
            state = "inherited through a fork" if self._is_inherited else "closed"
        else:
            sets = len(self._transport.sets)
            state = f"on {self.status.address}, {sets} set{'' if sets == 1 else 's'}"
            state += f", {self.uncollected} uncollected" if self.uncollected else ""
        label = f" {self._request.label!r}" if self._request.label else ""
        height, width = self._shape
        return f"<reticle.Session{label}: {height} x {width} of {self._dtype.name}, {state}>"

    def __reduce__(self) -> NoReturn:
        raise TypeError(
            "a Session belongs to one process, and cannot be pickled or copied; send the Client "
            "and the ReticleSet or Recipe, and open a session there"
        )

    def __enter__(self) -> "Session":
        self._check_own()
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def attach(self, reticles: ReticleSet | Recipe | ArrayLike) -> AttachedSet:
        """Uploads the set, unless the node already has it from any session of this tenant.

        If the session already has the same pixels, or an equal Recipe, it returns that set again,
        which stays until each attach has had its `release`. A large set that no node of the pool
        could take is refused before it is read.
        """
        self._check_open()
        if isinstance(reticles, Recipe):
            reticles._prepare(self._room_check(reticles.template.shape, reticles))
        elif isinstance(reticles, ReticleSet):
            reticles._prepare(self._room_check((reticles.count, *reticles.shape)))
        else:
            array = as_reticles(reticles)
            reticles = ReticleSet._copying(array, self._room_check(array.shape))
        return self._sets.attach(reticles)

    def release(self, attached: AttachedSet) -> None:
        """Undoes one `attach`; the last frees the set. Frames in flight still get their answers."""
        self._check_open()
        self._sets.release(attached)

    def process(
        self,
        scene: ArrayLike | None,
        samples: Sampled,
        *,
        changed: ArrayLike | None = None,
        layers: Layers | None = None,
    ) -> NDArray[np.float64]:
        """A radiance for each sample. Only what has changed, and what the samples read, is sent.

        `samples` are made by an attached set, or are the set itself, which means all of it.

        `changed` is a list of (top, left, height, width). It promises that outside them this scene
        equals that of the previous call, which saves the search; an empty list means no change. If
        the promise is false, the radiances may be those of older pixels.

        The masked pixels of a NumPy masked array count as 0, so masking one is a change.

        `layers` are drawn in order over the scene, for this frame alone; `changed` says nothing of
        them. A scene of None is dark, and costs nothing.
        """
        return self._send(self._transport.process, scene, samples, changed, layers)

    def process_stack(
        self, frames: Frames, samples: Sampled, *, progress: Progress = False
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
        self._check_open()
        check_progress(progress)
        return self._process_stack(as_frames(frames), samples, progress)

    def map(
        self,
        scenes: Iterable[ArrayLike | None],
        samples: Sampled | Iterable[Sampled],
        *,
        layers: Layers | Iterable[Layers | None] | None = None,
    ) -> Generator[NDArray[np.float64], None, None]:
        """Yields what `process` would for each scene, in order, with several frames in flight.

        It reads up to 32 scenes ahead, so a scene must not depend on the radiances before it. An
        error comes after the radiances of the earlier scenes, and ends the loop. However the loop
        ends, no other call is given its answers. The loop's body may use the session.

        Args:
            scenes: Any iterable, endless or not. It may give the same buffer each time.
            samples: One for all the scenes, or an iterable with one for each.
            layers: A Layer or a list of them, for all the scenes; or an iterator, or a list of
                lists, with the layers of each. They are read just after their scene.
        """
        self._check_open()
        frames = frame_arguments(scenes, samples, layers)
        if isinstance(samples, Sampled):
            self._sets.checked_samples(samples)
        return pipeline(frames, self._start, self._check_open)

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
        samples: Sampled,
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
        """How many frames have been submitted and not yet collected."""
        self._check_own()
        return self._transport.uncollected

    @property
    def status(self) -> SessionStatus:
        """Where the session is served, and what it has sent."""
        self._check_own()
        return self._transport.status

    def close(self) -> None:
        """Frees the scene and the sets, and forgets any frames not yet collected."""
        self._closed = True
        if not self._is_inherited:
            self._transport.close()

    def _attach_borrowed(self, masks: ReticleSet | Recipe | Sliceable) -> AttachedSet:
        """For `apply`: an array may have any leading axes, and must not change while attached."""
        if isinstance(masks, ReticleSet | Recipe):
            return self.attach(masks)
        return self._sets.attach(ReticleSet._borrowing(masks, self._room_check(masks.shape)))

    def _room_check(self, shape: tuple[int, ...], recipe: Recipe | None = None) -> CheckRoom | None:
        """For pixels of (..., height, width). None if few, which are left to the node."""
        if is_small(shape):
            return None
        may_hold = (
            self._sets.may_hold(ReticleSet, tuple(shape[-2:]), math.prod(shape[:-2]))
            if recipe is None
            else self._sets.may_hold(Recipe, recipe.shape, recipe.count)
        )
        return Room(self._transport, self._request, self._ask_nodes, not may_hold).check

    def _start(self, frame: Arguments) -> Pending:
        number, scene, samples, layers = frame
        try:
            if scene is not None:
                scene = scene_array(scene, self._shape, self._dtype, f"scene {number}")
            return self._send(self._transport.start, scene, samples, None, layers)
        finally:
            # The caller cannot know which scene was read last, and so what has changed since.
            self._previous_scene_was_sent = False

    def _send(
        self,
        send: Callable[[NDArray[Any], Work, Rects | None], _T],
        scene: ArrayLike | None,
        wanted: Sampled | Band,
        changed: ArrayLike | None,
        layers: Layers | None,
    ) -> _T:
        trust_changes, self._previous_scene_was_sent = self._previous_scene_was_sent, False
        was_dark, self._previous_scene_was_dark = self._previous_scene_was_dark, False
        self._check_open()
        if not isinstance(wanted, Band):
            wanted = self._sets.checked_samples(wanted)
        transport = self._transport
        listed = None if layers is None else list_layers(layers, transport.sets, transport.limits)
        rects = None if changed is None else rectangles(changed, self._shape)
        if scene is None:
            pixels, rects, trust_changes = self._dark_scene, [], was_dark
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
        self, frames: Sliceable | Iterated, sampled: Sampled, progress: Progress
    ) -> NDArray[np.float64]:
        samples = self._sets.checked_samples(sampled)
        terms = self._shape, self._dtype, samples.count, samples.products, progress
        stack = (
            IteratedStack(frames.frames, *terms)
            if isinstance(frames, Iterated)
            else Stack(frames, *terms)
        )
        with closing(stack.blocks()) as blocks:
            self._transport.process_stack(blocks, samples, stack.finish)
        return stack.result()

    def _after_fork(self) -> None:
        self._is_inherited = True
        self._closed = True

    def _check_open(self) -> None:
        if self._closed:
            self._check_own()
            raise StateError("the session is closed")

    def _check_own(self) -> None:
        if self._is_inherited:
            raise StateError(
                "the session was opened before a fork, and only the parent can use it; "
                f"open each session in the process that uses it, after the fork, or {USE_SPAWN}"
            )
