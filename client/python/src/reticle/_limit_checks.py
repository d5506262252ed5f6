"""Refusals that need not wait for the node. They are those of core/limit_checks.cc."""

import math

from ._arguments import Shape, check_limit
from ._node import Limits
from ._recipe import Recipe
from ._sets import ReticleSet
from .errors import LimitError

_MAX_SHRINK = 64
_MAX_AREA_POINTS = 1 << 28


def check_attach(source: ReticleSet | Recipe, sets_attached: int, limits: Limits) -> None:
    check_one_more_set(sets_attached, limits)
    if not isinstance(source, Recipe):
        check_set(source.shape, source.count, limits)
        return
    old, new = source.template.shape, source.shape
    check_set(old, 1, limits)
    check_set(new, source.count, limits)
    shrink = max(-(-before // after) for before, after in zip(old, new, strict=True))
    resizing = f"resizing {old[0]} x {old[1]} to {new[0]} x {new[1]}"
    if shrink > _MAX_SHRINK:
        raise LimitError(f"{resizing} shrinks by more than the limit of {_MAX_SHRINK}")
    if source.interpolation == "area" and math.prod(new) * shrink**2 > _MAX_AREA_POINTS:
        raise LimitError(
            f"{resizing} by area takes more than the limit of {_MAX_AREA_POINTS} points a reticle"
        )


def check_one_more_set(sets_attached: int, limits: Limits) -> None:
    check_limit(
        "sets in a session", sets_attached + 1, limits.sets_per_session, "--max-sets-per-session"
    )


def check_sample_count(count: int, limit: int) -> None:
    check_limit("samples in a frame", count, limit, "--max-samples-per-frame")


def check_set(shape: Shape, count: int, limits: Limits) -> None:
    check_limit("pixels along a side of the reticle", max(shape), limits.side, "--max-side")
    check_limit(
        "pixels in a reticle", math.prod(shape), limits.reticle_pixels, "--max-reticle-pixels"
    )
    check_reticle_count(count, limits)


def check_reticle_count(count: int, limits: Limits) -> None:
    check_limit("reticles in a set", count, limits.reticles_per_set, "--max-reticles-per-set")
