"""One simulation's scene and sets: the part that is the same on every transport."""

import itertools
from collections.abc import Callable
from contextlib import closing
from typing import Any, TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ._arguments import Rects, rectangles, scene_array
from ._node import SessionStatus
from ._samples import AttachedSet, Samples
from ._sets import Recipe, ReticleSet
from ._stacks import Frames, Progress, Stack, as_frames
from ._transport import OpenRequest, Transport
from .errors import InvalidArgumentError, StateError

_T = TypeVar("_T")


class Session:
    """Made by `Client.open`, for one thread at a time. No call keeps the caller's arrays.

    After any exception, KeyboardInterrupt included, it is still usable. An interrupted `process` or
    `submit` withdraws its frame, and an interrupted `collect` leaves its frame to be collected.
    """

    def __init__(self, transport: Transport, request: OpenRequest) -> None:
        self._transport = transport
        self._shape = request.shape
        self._dtype = request.dtype
        self._set_ids = itertools.count(1)
        # The caller's rectangles are relative to its previous scene, and so say nothing if that
        # scene may not have reached the transport.
        self._previous_scene_was_sent = False
        self._closed = False

    def __enter__(self) -> "Session":
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def attach(self, reticles: ReticleSet | Recipe | ArrayLike) -> AttachedSet:
        """Uploads the set, unless the node already has it from any session of this tenant."""
        self._check_open()
        if not isinstance(reticles, ReticleSet | Recipe):
            reticles = ReticleSet.from_array(reticles)
        attached = AttachedSet(next(self._set_ids), reticles)
        self._transport.attach(attached)
        return attached

    def release(self, attached: AttachedSet) -> None:
        """Frames already submitted still get their answers."""
        self._check_open()
        self._check_attached(attached)
        self._transport.release(attached)

    def process(
        self, scene: ArrayLike, samples: Samples, *, changed: ArrayLike | None = None
    ) -> NDArray[np.float64]:
        """A radiance for each sample. Only what has changed, and what the samples read, is sent.

        `changed` is a list of (top, left, height, width). It promises that outside them this scene
        equals that of the previous call, which saves the search; an empty list means no change. If
        the promise is false, the radiances may be those of older pixels.
        """
        return self._send(self._transport.process, scene, samples, changed)

    def process_stack(
        self, frames: Frames, samples: Samples, *, progress: Progress = False
    ) -> NDArray[np.float64]:
        """Many frames under the same samples, many times as fast as one by one.

        The result has the shape `frames.shape[:-2] + (samples,)`, and each row the bits that
        `process` would give. The session's scene, and any frames not yet collected, stay as they
        were.

        Args:
            frames: (..., height, width), with any strides. A memmap, an h5py dataset or a Zarr
                array is read in blocks, on another thread, and so may be larger than memory.
            progress: True shows a line on standard error. A function is given the frames done and
                the frames in all, after each block. It must not call the session.
        """
        return self._process_stack(frames, samples, progress, skip_nan=False)

    def submit(
        self, scene: ArrayLike, samples: Samples, *, changed: ArrayLike | None = None
    ) -> None:
        """The first half of `process`, for a caller whose next scene does not wait on this answer.

        It waits only while the node has as many frames as it takes at once. If it raises, there is
        nothing to collect. In place there is no wire to hide, and this call does the computing.
        """
        self._send(self._transport.submit, scene, samples, changed)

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

    def _send(
        self,
        send: Callable[[NDArray[Any], Samples, Rects | None], _T],
        scene: ArrayLike,
        samples: Samples,
        changed: ArrayLike | None,
    ) -> _T:
        trust_changes, self._previous_scene_was_sent = self._previous_scene_was_sent, False
        self._check_open()
        pixels = scene_array(scene, self._shape, self._dtype)
        rects = None if changed is None else rectangles(changed, self._shape)
        self._check_attached(samples.set)
        result = send(pixels, samples, rects if trust_changes else None)
        self._previous_scene_was_sent = True
        return result

    def _process_stack(
        self, frames: Frames, samples: Samples, progress: Progress, *, skip_nan: bool
    ) -> NDArray[np.float64]:
        self._check_open()
        self._check_attached(samples.set)
        stack = Stack(
            as_frames(frames),
            self._shape,
            self._dtype,
            samples.count,
            samples.products,
            progress,
            skip_nan=skip_nan,
        )
        with closing(stack.blocks()) as blocks:
            self._transport.process_stack(blocks, samples, stack.finish)
        return stack.radiances

    def _check_open(self) -> None:
        if self._closed:
            raise StateError("the session is closed")

    def _check_attached(self, attached: AttachedSet) -> None:
        if attached not in self._transport.sets:
            raise InvalidArgumentError(f"set {attached.id} is not attached to this session")
