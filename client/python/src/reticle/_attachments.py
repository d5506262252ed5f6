"""Attaches a session's sets, and keeps one for each content, with a count of its attaches."""

import functools
import math
import weakref
from collections.abc import Iterator

import numpy as np

from . import _native, _set_pixels
from ._inputs.arguments import Shape
from ._inputs.gpu_arrays import GpuArray
from ._inputs.kinds import wrong_kind
from ._inputs.named_axes import Names, axis_names
from ._limits import check_limit, check_sample_count
from ._masks import Reticles
from ._native_client import NativeClient
from ._recipe import Recipe
from ._samples import AttachedSet, Samples
from ._sets import ReticleSet, as_reticles, is_small
from ._sparse_masks import Masks, SparseMasks
from .errors import ArgumentTypeError, InvalidArgumentError, StateError

Sampled = Samples | AttachedSet | ReticleSet | Recipe
"""What a frame takes as samples. An attached set, or its source, means all of its reticles."""


class Attachments:
    def __init__(
        self, native_client: NativeClient, handle: "_native.SessionHandle", scene: Shape
    ) -> None:
        self._native_client = native_client
        self._handle = handle
        self._scene = scene
        # Only `_native` changes this set, so Ctrl-C cannot put it out of step with the C++ session.
        self.sets: set[AttachedSet] = set()
        # A strong reference would let an attached set keep a dropped session open.
        self._sample_limit = functools.partial(_sample_limit, weakref.ref(self))
        self._repeats: dict[AttachedSet, int] = {}  # Counts the attaches after the first.
        self._full_turns: dict[AttachedSet, Samples] = {}  # Caches each set's `spin()`.

    def attach(self, given: ReticleSet | Recipe | Masks) -> AttachedSet:
        """Takes the argument of `Session.attach`."""
        if isinstance(given, ReticleSet | Recipe):
            return self.attach_copy(given)
        return self.attach_copy(as_reticles(given, self._scene), axis_names(given))

    def attach_copy(self, masks: Reticles, names: Names = ()) -> AttachedSet:
        """Attaches masks of any leading axes. An array is copied, and so may change afterwards."""
        if isinstance(masks, SparseMasks):
            masks = ReticleSet._sparse(masks)
        elif isinstance(masks, Recipe):
            masks._prepare(self._set_check((masks.count, *masks.shape), masks.template.shape))
        elif not isinstance(masks, ReticleSet):
            check = self._set_check(masks.shape)
            masks = ReticleSet._copying(masks, check, names)
            masks._prepare(check)
        elif masks._entries is None:  # A sparse set has been read already.
            masks._prepare(self._set_check((masks.count, *masks.shape)))
        return self._add(masks)

    def attach_borrowed(self, masks: Reticles) -> AttachedSet:
        """Does the same with no copy, so the masks must not change until the session closes."""
        if isinstance(masks, ReticleSet | Recipe | SparseMasks):
            return self.attach_copy(masks)
        has_gpu = type(masks) is GpuArray and self._is_in_place_on("cuda")
        if has_gpu and (lent := ReticleSet._lent_by_gpu(masks)) is not None:
            return self._add(lent)
        # The CPU reads such masks where they lie, so they take none of the engine's memory.
        is_lent = (
            _set_pixels.needs_no_copy(masks)
            and masks.dtype == np.float32
            and self._is_in_place_on("cpu")
        )
        check = None if is_lent else self._set_check(masks.shape)
        is_private = self._native_client.has_engine
        return self._add(ReticleSet._borrowing(masks, check, is_private=is_private))

    def check_counts(self, masks: int, samples: int) -> None:
        """Refuses more samples than a frame may have, before the masks are read or uploaded."""
        if samples > _native.frame_limits(handle := self._handle)[0]:
            limits, flag = _native.status(handle).node.limits, "--max-reticles-per-set"
            check_limit(handle, "reticles in a set", masks, limits.reticles_per_set, flag)
            check_sample_count(handle, samples, limits.samples_per_frame)

    def release(self, attached: AttachedSet) -> None:
        if not isinstance(attached, AttachedSet):
            raise wrong_kind("the set to release", "what Session.attach returned", attached)
        self._check_attached(attached)
        if self._repeats.get(attached):
            self._repeats[attached] -= 1
            return
        self._repeats.pop(attached, None)
        self._full_turns.pop(attached, None)
        _native.release(self._handle, attached.id, attached, self.sets)

    def checked_samples(self, sampled: Sampled) -> Samples:
        samples = sampled if isinstance(sampled, Samples) else self._all_of(sampled)
        if samples._exceeded_limit:
            check_sample_count(self._handle, samples.count, samples._exceeded_limit)
        if samples.set not in self.sets:
            self._check_attached(samples.set)
        return samples

    def _add(self, source: ReticleSet | Recipe) -> AttachedSet:
        if (attached := self._find(source)) is not None:
            self._repeats[attached] = self._repeats.get(attached, 0) + 1
            return attached
        attached = AttachedSet(0, source, self._sample_limit)
        recipe = source._fields() if isinstance(source, Recipe) else None
        pixels = source.template if isinstance(source, Recipe) else source
        _native.attach(self._handle, pixels._prepare(None).native, recipe, attached, self.sets)
        return attached

    def _is_in_place_on(self, backend: str) -> bool:
        in_place = self._native_client.is_in_place
        return in_place and _native.status(self._handle).node.backend == backend

    def _set_check(
        self, shape: tuple[int, ...], template: tuple[int, ...] = ()
    ) -> "_native.SetCheck | None":
        """Returns a check that some node could take a set of (..., height, width).

        `template` is the shape of a Recipe's. A small set is left for the node to check, and gets
        None.
        """
        if is_small(shape) and is_small(template):
            return None
        kind = Recipe if template else ReticleSet
        # A set like an attached one may prove to be the same, and then needs no place of its own.
        if not any(self._alike(kind, tuple(shape[-2:]), math.prod(shape[:-2]))):
            most = _native.status(self._handle).node.limits.sets_per_session
            sets = len(self.sets) + 1
            check_limit(self._handle, "sets in a session", sets, most, "--max-sets-per-session")
        return _native.new_set_check(self._handle, self._native_client.get())

    def _all_of(self, given: AttachedSet | ReticleSet | Recipe) -> Samples:
        attached = self._find(given) if isinstance(given, ReticleSet | Recipe) else given
        if not isinstance(attached, AttachedSet):
            raise wrong_kind(
                "samples",
                "an attached set, or made by one",
                given,
                "with wheel = session.attach(masks), pass the scene and then wheel or wheel.spin()",
            )
        if (samples := self._full_turns.get(attached)) is not None:
            return samples
        self._check_attached(attached)
        if not attached.source.count:
            raise ArgumentTypeError(
                "the set's Recipe has a count of 0, and so no reticles; pass its at_angles(degrees)"
            )
        samples = attached.spin()
        if not samples._exceeded_limit:  # After a move, the next node's limit may be higher.
            self._full_turns[attached] = samples
        return samples

    def _find(self, source: ReticleSet | Recipe) -> AttachedSet | None:
        kind = Recipe if isinstance(source, Recipe) else ReticleSet
        alike = self._alike(kind, source.shape, source.count)
        return next((attached for attached in alike if source._equals(attached.source)), None)

    def _alike(self, kind: type, shape: tuple[int, ...], count: int) -> Iterator[AttachedSet]:
        for attached in self.sets:
            source = attached.source
            if isinstance(source, kind) and source.shape == shape and source.count == count:
                yield attached

    def _check_attached(self, attached: AttachedSet) -> None:
        if attached in self.sets:
            return
        fault = f"set {attached.id} is not attached to this session"
        if attached._sample_limit is self._sample_limit:
            raise InvalidArgumentError(f"{fault}: it has been released as often as it was attached")
        raise ArgumentTypeError(
            f"{fault}, but to another; pass what this session's attach(wheel.source) returns"
        )


def _sample_limit(reference: "weakref.ref[Attachments]") -> int:
    if (attachments := reference()) is None:
        raise StateError("the session is closed")
    return _native.frame_limits(attachments._handle)[0]
