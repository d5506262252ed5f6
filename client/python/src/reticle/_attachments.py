"""Keeps a session's sets: one for each content, with a count of the attaches not yet released."""

import functools
import weakref
from collections.abc import Iterator

from . import _native
from ._inputs.kinds import wrong_kind
from ._limits import check_sample_count
from ._recipe import Recipe
from ._samples import AttachedSet, Samples
from ._sets import ReticleSet
from .errors import ArgumentTypeError, InvalidArgumentError, StateError

Sampled = Samples | AttachedSet | ReticleSet | Recipe
"""What a frame takes as samples. An attached set, or its source, means all of its reticles."""


class Attachments:
    def __init__(self, handle: "_native.SessionHandle") -> None:
        self._handle = handle
        # Only `_native` changes this set, so Ctrl-C cannot put it out of step with the C++ session.
        self.sets: set[AttachedSet] = set()
        # A strong reference would let an attached set keep a dropped session open.
        self._sample_limit = functools.partial(_sample_limit, weakref.ref(self))
        self._repeats: dict[AttachedSet, int] = {}  # Counts the attaches after the first.
        self._full_turns: dict[AttachedSet, Samples] = {}  # Caches each set's `spin()`.

    def attach(self, source: ReticleSet | Recipe) -> AttachedSet:
        if (attached := self._find(source)) is not None:
            self._repeats[attached] = self._repeats.get(attached, 0) + 1
            return attached
        attached = AttachedSet(0, source, self._sample_limit)
        recipe = source._fields() if isinstance(source, Recipe) else None
        pixels = source.template if isinstance(source, Recipe) else source
        _native.attach(self._handle, pixels._prepare(None).native, recipe, attached, self.sets)
        return attached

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

    def may_hold(self, kind: type, shape: tuple[int, ...], count: int) -> bool:
        """Whether a set of this kind, shape and count might prove to be attached already."""
        return any(self._alike(kind, shape, count))

    def checked_samples(self, sampled: Sampled) -> Samples:
        samples = sampled if isinstance(sampled, Samples) else self._all_of(sampled)
        if samples._exceeded_limit:
            check_sample_count(self._handle, samples.count, samples._exceeded_limit)
        if samples.set not in self.sets:
            self._check_attached(samples.set)
        return samples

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
