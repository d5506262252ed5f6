"""`Session`, which checks and converts a caller's arguments, and passes them to the C++ one."""

import os
import weakref
from collections.abc import Callable, Generator, Iterable
from typing import Any, NoReturn, TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _native, _stacks
from ._adjoints import compute_adjoint
from ._attachments import Attachments, Sampled
from ._inputs.arguments import Shape, rectangles, scene_array, scene_on_gpu
from ._inputs.arrays import Sliceable
from ._inputs.dlpack import new_result
from ._inputs.named_axes import aligned_weights, along_leading_axes, axis_names, check_not_crossed
from ._inputs.pixel_types import TYPE_NUMBERS
from ._layers import Layers, list_layers
from ._native_client import USE_SPAWN, NativeClient
from ._node import SessionStatus
from ._offsets import read_frame_offsets
from ._pipeline import frame_arguments, pipeline
from ._recipe import Recipe
from ._samples import AttachedSet
from ._sets import ReticleSet
from ._sparse_masks import Masks
from ._stacks import Frames, Iterated, Progress, as_frames, check_progress, leading_axes
from .errors import StateError

_T = TypeVar("_T")

# Passed to `_send` in place of samples, this asks for the composed scene.
_COMPOSED: Any = object()
_all_sessions: "weakref.WeakSet[Session]" = weakref.WeakSet()


class Session:
    """One simulation's scene and sets, made by `Client.open`.

    A session is for one thread at a time. No call keeps the caller's arrays, and the session is
    still usable after any exception, KeyboardInterrupt included. An interrupted `process` or
    `submit` withdraws its frame, and an interrupted `collect` leaves its frame to be collected.

    A session belongs to the process that opened it: it cannot be pickled, and in a forked child
    every call but `close` raises StateError.
    """

    def __init__(
        self,
        native_client: NativeClient,
        handle: "_native.SessionHandle",
        shape: Shape,
        dtype: np.dtype[Any],
        label: str,
    ) -> None:
        self._handle = handle
        self._shape = shape
        self._dtype = dtype
        self._label = label
        self._sets = Attachments(native_client, handle, shape)
        # `changed` is relative to the caller's previous scene, and so must be ignored if that
        # scene may not have reached the library.
        self._previous_scene_was_sent = False
        # After a change of type, the library sends a whole scene. So scenes go in their own type
        # only while all have the same, and from then on in the session's.
        self._sent_dtype: np.dtype[Any] | None = None
        self._closed = False
        self._is_inherited = False
        _all_sessions.add(self)

    def __repr__(self) -> str:
        if self._closed:
            state = "inherited through a fork" if self._is_inherited else "closed"
        else:
            sets = len(self._sets.sets)
            state = f"on {self.status.address}, {sets} set{'' if sets == 1 else 's'}"
            state += f", {self.uncollected} uncollected" if self.uncollected else ""
        label = f" {self._label!r}" if self._label else ""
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

    def attach(self, reticles: ReticleSet | Recipe | Masks) -> AttachedSet:
        """Uploads the set, unless the node already has it from any session of this tenant.

        If the session already has the same pixels, or an equal Recipe, that set is returned again,
        and stays until each attach has had its `release`. A large set that no node of the pool
        could take is refused before it is read.

        Sparse arrays and photutils's aperture masks are taken as by `reticle.apply`, for frames of
        the session's shape.
        """
        self._check_open()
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
        """Returns a radiance for each sample. Only changed pixels that the samples read are sent.

        `samples` are made by an attached set, or are the set itself, which means all of it.

        `changed` is a list of (top, left, height, width). It promises that outside them this scene
        equals that of the previous call, which saves the search; an empty list means no change. If
        the promise is false, the radiances may be of older pixels, until a call omits `changed`.

        The masked pixels of a NumPy masked array count as 0, so masking one is a change.

        `layers` are drawn in order over the scene, for this frame alone; `changed` says nothing of
        them. A scene of None is dark, and costs nothing.

        For a scene of PyTorch, CuPy or JAX on a GPU, the result is that library's array, on the
        same device. So it is for the other calls, unless a stack is a list or an iterator.
        """
        return self._send(_native.process, scene, samples, changed, layers)

    def process_stack(
        self,
        frames: Frames,
        samples: Sampled,
        *,
        frame_dx: ArrayLike | None = 0,
        frame_dy: ArrayLike | None = 0,
        progress: Progress = False,
    ) -> NDArray[np.float64]:
        """Processes many frames under the same samples, many times as fast as one by one.

        The result has the shape `frames.shape[:-2] + (samples,)`, and each row the bits that
        `process` would give. The session's scene, and any frames not yet collected, stay as they
        were.

        Args:
            frames: (..., height, width), with any strides. A memmap, an h5py dataset or a Zarr
                array is read in blocks, on another thread, and so may be larger than memory. It
                may also be a list of frames, or an iterator, which must not call the session.
            frame_dx: Pixels to the right, whole or not, that are added to every sample's dx: an
                array of `frames.shape[:-2]`, with a value for each frame, or one for all.
            frame_dy: Pixels upwards, given in the same way.
            progress: True shows a line on standard error. A function is given the frames done and
                the frames in all, after each block; for an iterator the second is 0 until the end.
                It must not call the session.
        """
        self._check_open()
        check_progress(progress)
        self._check_axes(frames, samples)
        stack = as_frames(frames)
        frame_dx, frame_dy = (along_leading_axes(each, frames) for each in (frame_dx, frame_dy))
        offsets = read_frame_offsets(frame_dx, frame_dy, leading_axes(stack))
        return self._process_stack(stack, samples, offsets, progress)

    def adjoint(self, weights: ArrayLike, samples: Sampled) -> NDArray[np.float64]:
        """The transpose of `process`: the sum of the samples' reticles, each times its weight.

        Each reticle is laid where its sample reads, and what hangs over the edge is dropped. The
        session's scene, and any frames not yet collected, stay as they were.

        Args:
            weights: (..., samples), of any real type, and finite. A masked weight counts as 0. Each
                row gives a float64 image of the scene's shape, with the bits that it would have
                alone. An array of PyTorch, CuPy or JAX on a GPU gives such an array.
        """
        self._check_open()
        checked = self._sets.checked_samples(samples)
        if names := checked.set.source._axis_names:
            weights = aligned_weights(weights, names[:-2])
        return compute_adjoint(self._handle, self._shape, weights, checked, (checked.count,))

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
        return pipeline(self._handle, frames, self._start, self._check_open)

    def compose(
        self,
        scene: ArrayLike | None,
        layers: Layers | None = None,
        *,
        changed: ArrayLike | None = None,
    ) -> NDArray[np.floating[Any]]:
        """Returns the scene with the layers drawn over it, just as samples would read it.

        The result is float32, or float64 in a float64 session. The arguments are as for `process`,
        and the next call's `changed` is relative to this scene.
        """
        return self._send(_native.compose, scene, _COMPOSED, changed, layers)

    def submit(
        self,
        scene: ArrayLike | None,
        samples: Sampled,
        *,
        changed: ArrayLike | None = None,
        layers: Layers | None = None,
    ) -> None:
        """Sends a frame as `process` does, but leaves its radiances for `collect`.

        Use it when the next scene does not depend on this answer. It waits only until the node has
        room for the frame. If it raises, there is nothing to collect. In place there is no network
        delay to overlap, and this call does the computing.
        """
        self._send(_native.submit, scene, samples, changed, layers)

    def collect(self) -> NDArray[np.float64]:
        """Returns the radiances of the oldest frame not yet collected, or raises its error."""
        self._check_open()
        return _native.collect(self._handle)

    @property
    def uncollected(self) -> int:
        """How many frames have been submitted and not yet collected."""
        self._check_own()
        return _native.uncollected(self._handle)

    @property
    def status(self) -> SessionStatus:
        """Where the session is served, and what it has sent."""
        self._check_own()
        return _native.status(self._handle)

    def close(self) -> None:
        """Frees the scene and the sets, and forgets any frames not yet collected."""
        self._closed = True
        if not self._is_inherited:
            _native.close(self._handle)

    def _start(self, number: int, scene: Any, samples: Any, layers: Any) -> "_native.Ticket":
        try:
            if scene is not None:
                self._check_axes(scene, samples)
                checked = self._shape, self._dtype, f"scene {number}"
                scene = scene_on_gpu(scene, *checked) or scene_array(scene, *checked)
            return self._send(_native.start, scene, samples, None, layers)
        finally:
            # The caller cannot know which scene was read last, and so what has changed since.
            self._previous_scene_was_sent = False

    def _send(
        self,
        send: Callable[["_native.SessionHandle", Any, Any], _T],
        scene: ArrayLike | None,
        samples: Sampled,
        changed: ArrayLike | None,
        layers: Layers | None,
    ) -> _T:
        trust_changes, self._previous_scene_was_sent = self._previous_scene_was_sent, False
        self._check_open()
        wanted: Any
        if samples is _COMPOSED:
            wanted = np.empty(self._shape, np.promote_types(self._dtype, np.float32))
        else:
            checked = self._sets.checked_samples(samples)
            wanted, count = checked._list, checked.count
        table = None
        if layers is not None:
            table = list_layers(layers, self._sets.sets, self._handle)
        rects = None if changed is None else rectangles(changed, self._shape)
        view = images = pixels = None
        number = home = 0
        if scene is not None and type(scene) is not np.ndarray:
            if (view := scene_on_gpu(scene, self._shape, self._dtype)) is not None:
                images, home = view.images, view.home
            elif samples is not _COMPOSED:
                self._check_axes(scene, samples)
        if scene is not None and images is None:
            pixels = scene_array(scene, self._shape, self._dtype)
            if pixels.dtype is not self._sent_dtype:
                is_mixed = self._sent_dtype is not None and self._sent_dtype != pixels.dtype
                self._sent_dtype = self._dtype if is_mixed else pixels.dtype
            pixels = np.ascontiguousarray(pixels, self._sent_dtype)
            number = TYPE_NUMBERS[pixels.dtype]
        given = number, pixels, images, home, rects if trust_changes else None, table
        result: _T
        if home and images is not None and send is _native.process:
            result, room = new_result(home, (count,))
            _native.process_on_gpu(self._handle, given, wanted, room)
        else:
            result = send(self._handle, given, wanted)
        self._previous_scene_was_sent = True
        return result

    def _process_stack(
        self,
        frames: Sliceable | Iterated,
        sampled: Sampled,
        offsets: NDArray[np.float64] | None,
        progress: Progress,
        layout: tuple[int, ...] | None = None,
    ) -> NDArray[np.float64]:
        """`layout` gives the result's last axes, in place of one for the samples."""
        samples = self._sets.checked_samples(sampled)
        if offsets is not None and offsets.any():
            samples.set._check_can_move()
        layout = (samples.count,) if layout is None else layout
        request = _stacks.Request(self._shape, self._dtype, samples, layout, offsets)
        radiances: NDArray[np.float64] = _stacks.compute(self._handle, frames, request, progress)
        return radiances

    def _check_axes(self, scenes: object, sampled: Sampled) -> None:
        if names := axis_names(scenes):
            check_not_crossed(names, self._sets.checked_samples(sampled).set.source._axis_names)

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


def _close_inherited_sessions() -> None:
    for session in _all_sessions:
        session._is_inherited = session._closed = True


os.register_at_fork(after_in_child=_close_inherited_sessions)
