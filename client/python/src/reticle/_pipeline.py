"""Implements `Session.map`: pairs scenes with samples and layers, and keeps frames in flight."""

import itertools
from collections import deque
from collections.abc import Callable, Generator, Iterator, Sequence, Sized
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import _native
from ._attachments import Sampled
from ._inputs.arrays import as_sliceable
from ._inputs.dlpack import from_tensor, is_tensor
from ._inputs.kinds import wrong_kind
from ._layers import Layer
from .errors import ArgumentTypeError, InvalidArgumentError

_MOST_IN_FLIGHT = 32
_END = object()
# A frame's number, scene, samples and layers, not yet checked.
_Frame = tuple[int, Any, Any, Any]


def frame_arguments(scenes: Any, samples: Any, layers: Any) -> Iterator[_Frame]:
    """Checks the arguments' kinds and known lengths at once, but reads each item only when due."""
    if is_tensor(scenes):
        scenes = from_tensor(scenes, "the scenes")
    elif hasattr(type(scenes), "__array__") and not hasattr(scenes, "shape"):
        scenes = as_sliceable(scenes, "the scenes")  # Its iterator may use another order.
    if _is_numeric_array(scenes) and len(scenes.shape) < 3:
        raise ArgumentTypeError(
            f"scenes must be an iterable of scenes, not an array of {tuple(scenes.shape)}; "
            "for one scene, pass [scene] or call process"
        )
    each_scene = _iterate(scenes, "scenes", "an iterable of scenes")
    each: dict[str, Iterator[Any]] = {}
    if not isinstance(samples, Sampled):
        wanted = "an attached set, samples made by one, or an iterable with either for each scene"
        if _is_numeric_array(samples) or is_tensor(samples):
            raise wrong_kind("samples", wanted, samples, "masks go to session.attach first")
        each["samples"] = _iterate(samples, "samples", wanted, scenes)
    if not _is_for_all(layers):
        wanted = "a Layer, a list of them, or an iterable with either for each scene"
        each["layers"] = _iterate(layers, "layers", wanted, scenes)
    return _zip_strictly(each_scene, samples, layers, each)


def pipeline(
    session: "_native.SessionHandle",
    frames: Iterator[_Frame],
    start: Callable[[int, Any, Any, Any], "_native.Ticket"],
    check: Callable[[], None],
) -> Generator[NDArray[np.float64], None, None]:
    """Yields each frame's radiances in order. `check` raises if the session is no longer usable.

    Only this generator knows its frames, so no other call can be given their answers, whether or
    not it is ever closed.
    """
    in_flight: deque[_native.Ticket] = deque()
    is_reading = True
    failure: Exception | None = None
    try:
        while is_reading or in_flight:
            check()
            if in_flight and (
                not is_reading
                or len(in_flight) >= _MOST_IN_FLIGHT
                or _native.is_ready(session, in_flight[0])
            ):
                radiances = _native.finish(session, in_flight[0])
                in_flight.popleft()
                yield radiances
                continue
            try:
                if (frame := next(frames, None)) is None:
                    is_reading = False
                else:
                    in_flight.append(start(*frame))
            except Exception as error:
                # The earlier frames' radiances come first, as they would with no reading ahead.
                is_reading, failure = False, error
        if failure is not None:
            raise failure
    finally:
        # An exception's traceback keeps these variables, and so the session and its frames, alive.
        failure = None
        in_flight.clear()


def _is_numeric_array(values: object) -> bool:
    dtype = getattr(values, "dtype", None)
    return hasattr(values, "shape") and isinstance(dtype, np.dtype) and dtype.kind != "O"


def _is_for_all(layers: object) -> bool:
    """Whether `layers` serve every scene, and are not an iterable with an item for each."""
    if isinstance(layers, Sequence) and not isinstance(layers, str | bytes):
        return all(isinstance(layer, Layer) for layer in layers)
    return layers is None or isinstance(layers, Layer)


def _iterate(items: Any, what: str, wanted: str, scenes: object = None) -> Iterator[Any]:
    # A class may have `__getitem__`, and forbid loops with an `__iter__` of None.
    is_iterable = getattr(type(items), "__iter__", getattr(type(items), "__getitem__", None))
    if not is_iterable or isinstance(items, str | bytes) or getattr(items, "shape", None) == ():
        raise wrong_kind(what, wanted, items)
    if isinstance(scenes, Sized) and isinstance(items, Sized) and len(items) != len(scenes):
        raise _mismatch(what, f"there are {len(scenes)} scenes, but {what} for {len(items)}")
    iterator: Iterator[Any] = iter(items)
    return iterator


def _zip_strictly(
    scenes: Iterator[Any], samples: Any, layers: Any, each: dict[str, Iterator[Any]]
) -> Iterator[_Frame]:
    """Pairs the items. `each` has an iterator for any of `samples` and `layers` that varies."""
    for number in itertools.count():
        scene = next(scenes, _END)
        items = {"samples": samples, "layers": layers}
        for what, iterator in each.items():
            items[what] = next(iterator, _END)
            if scene is _END and items[what] is not _END:
                raise _mismatch(what, f"there are {number} scenes, but {what} for more")
            if scene is not _END and items[what] is _END:
                raise _mismatch(what, f"there are {what} for {number} scenes, but more scenes")
        if scene is _END:
            return
        yield number, scene, items["samples"], items["layers"]


def _mismatch(what: str, fault: str) -> InvalidArgumentError:
    return InvalidArgumentError(f"{fault}; give {what} for each scene, or once for all")
