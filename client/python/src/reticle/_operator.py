"""`Operator`: some masks at their places, held in a session, as a matrix for solvers."""

import math
import os
import threading
from collections.abc import Sequence
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ._adjoints import compute_adjoint
from ._apply import default_client
from ._client import Client
from ._inputs.arguments import Shape
from ._inputs.arrays import shape_of
from ._inputs.dlpack import cuda_device
from ._inputs.gpu_arrays import reshaped, transposed
from ._inputs.kinds import wrong_kind
from ._inputs.named_axes import aligned_weights, axis_names, check_not_crossed
from ._linear import LinearMap
from ._masks import Placement, Reticles, place_masks
from ._node import SessionStatus
from ._recipe import Recipe
from ._samples import Samples
from ._session import Session
from ._sets import ReticleSet
from ._sparse_masks import Masks
from ._stacks import as_frames
from .errors import InvalidArgumentError, StateError

_Array = NDArray[np.float64]


class _Opened(NamedTuple):
    """An operator's session in one process."""

    session: Session
    samples: Samples
    lock: threading.RLock


class Operator(LinearMap):
    """Masks as a matrix, with a row for each sample and a column for each pixel of the scene.

    SciPy's and PyLops's solvers take it as it is. It copies its masks and attaches them once, to a
    session of its own. Its product has the bits of `apply`, and its transpose those of `adjoint`.

        with reticle.Operator(masks) as operator:
            image = scipy.sparse.linalg.lsqr(operator, signal)[0].reshape(operator.scene_shape)

    Threads may share an operator, and their calls take turns. A copy, a pickle and a forked child
    each open another session at their first call. A pickle holds the masks and any `client`.

    Args:
        masks: As for `apply`. A tensor that requires a gradient would get none, and is refused.
        shape: The (height, width) of the scene, on which the masks are centred. The default is the
            masks'. Aperture masks need it, and so does a sparse matrix.
        dx: Pixels to the right, whole or not. It broadcasts with the masks' leading axes, so one
            mask may have many places.
        dy: Pixels upwards, given in the same way.
        edge: Whether a mask that leaves the scene is an error, or sees darkness there.
        client: Opens the session, which ends if the client is closed. The default is the one that
            `apply` uses, which follows RETICLE_TARGET.
        degrees: With a Recipe as the masks, the exact angles at which to sample its template, in
            place of its own reticles. It may have any shape, and dx and dy broadcast with it.
    """

    def __init__(
        self,
        masks: ReticleSet | Recipe | Masks,
        shape: Sequence[int] | None = None,
        *,
        dx: ArrayLike | None = 0,
        dy: ArrayLike | None = 0,
        edge: Literal["error", "zero"] = "error",
        client: Client | None = None,
        degrees: ArrayLike | None = None,
    ) -> None:
        if not isinstance(client, Client | None):
            raise wrong_kind("client", "a Client", client, "for a pool, pass Client(target)")
        reticles, placed = place_masks(masks, shape, dx, dy, degrees, edge)
        placed.check_not_flattened(reticles, shape)
        self.shape = math.prod(placed.layout), math.prod(placed.scene)
        self._client, self._edge, self._device = client, edge, cuda_device(masks) or 0
        self._closed = False
        opened = self._open(reticles, placed)
        # These two are copies, from which another process or a copy can open its own session.
        self._source = opened.samples.set.source
        self._placed = placed.copied()
        self._opened = {os.getpid(): opened}

    def __repr__(self) -> str:
        (rows, columns), (height, width) = self.shape, self.scene_shape
        size = f"{rows} x {columns}, for a scene of {height} x {width}"
        state = ", closed" if self._closed else ""
        return f"<reticle.Operator: {size}, of {self._source._summary()}{state}>"

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_opened": {}, "_closed": False}

    def __deepcopy__(self, memo: object) -> "Operator":
        """The masks never change, and a second client would start a second engine."""
        copy = object.__new__(type(self))
        vars(copy).update(self.__getstate__())
        return copy

    def __enter__(self) -> "Operator":
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    @property
    def scene_shape(self) -> Shape:
        """The (height, width) of a scene. The columns are its pixels, in C order."""
        return self._placed.scene

    @property
    def signal_shape(self) -> tuple[int, ...]:
        """The masks' leading axes, broadcast with dx and dy. The rows are its elements."""
        return self._placed.layout

    @property
    def status(self) -> SessionStatus:
        """Where its session is served, and what that has sent."""
        return self._own().session.status

    def forward(self, scenes: ArrayLike) -> _Array:
        """Gives radiances of (..., *signal_shape) for scenes of (..., height, width)."""
        check_not_crossed(axis_names(scenes), self._placed.names)
        if (shape := shape_of(scenes, "the scenes"))[-2:] != self.scene_shape:
            raise InvalidArgumentError(
                f"the scenes are {shape}, but the operator is for scenes of {self.scene_shape}"
            )
        return self._radiances(scenes, len(shape) == 2, self.signal_shape)

    def adjoint(self, weights: ArrayLike) -> _Array:
        """Gives images of (..., height, width) for finite weights of (..., *signal_shape)."""
        weights = aligned_weights(weights, self._placed.names[:-2])
        return self._images(weights, self.signal_shape, self.scene_shape)

    def close(self) -> None:
        """Frees the session and its set, after any call in progress. Dropping it does so too."""
        self._closed = True
        if opened := self._opened.get(os.getpid()):
            with opened.lock:
                opened.session.close()

    def _times(self, columns: Any) -> _Array:
        rows, rest = self.shape[:1], tuple(columns.shape[1:])
        if rest in ((), (1,)):
            radiances = self._radiances(reshaped(columns, self.scene_shape), True, rows)
            return reshaped(radiances, (*rows, 1)) if rest else radiances
        scenes = reshaped(transposed(columns), (*rest, *self.scene_shape))
        return transposed(self._radiances(scenes, False, rows))

    def _transpose_times(self, columns: Any) -> _Array:
        if columns.ndim == 1:
            return self._images(columns, self.shape[:1], self.shape[1:])
        return transposed(self._images(transposed(columns), self.shape[:1], self.shape[1:]))

    def _radiances(self, scenes: Any, is_one: bool, layout: tuple[int, ...]) -> _Array:
        session, samples, lock = self._own()
        with lock:
            if is_one and len(layout) == 1:
                return session.process(scenes, samples)
            session._check_open()
            return session._process_stack(as_frames(scenes), samples, None, False, layout)

    def _images(self, weights: Any, layout: tuple[int, ...], image: tuple[int, ...]) -> _Array:
        session, samples, lock = self._own()
        with lock:
            return compute_adjoint(
                session._handle, self._placed.scene, weights, samples, layout, image
            )

    def _own(self) -> _Opened:
        """Returns this process's session. A fork may have left the lock of the parent's held."""
        if self._closed:
            raise StateError("the operator is closed")
        if (opened := self._opened.get(pid := os.getpid())) is None:
            # Racing threads all take the first session, and the others are dropped.
            opened = self._opened.setdefault(pid, self._open(self._source, self._placed))
        return opened

    def _open(self, reticles: Reticles, placed: Placement) -> _Opened:
        client = self._client or default_client(None, 0, self._device)
        session = client.open(placed.scene, np.float64, edge=self._edge)
        try:
            stored = math.prod(placed.mask_axes) if placed.degrees is None else 0
            session._sets.check_counts(stored, self.shape[0])
            samples = placed.samples(session._sets.attach_copy(reticles, placed.names))
            # A mask that leaves the scene is refused now, and not from inside some solver.
            session.process(None, samples)
        except BaseException:
            session.close()  # The traceback would keep it open.
            raise
        return _Opened(session, samples, threading.RLock())
