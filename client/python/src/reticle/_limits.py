"""Refuses what is past a session's limits before it is read, in the words that a node would use."""

from . import _native
from .errors import LimitError

# This is C++'s kEmbeddedAddress.
_IN_PLACE = "this process"
# The most that each flag allows, as in C++'s WidestLimits.
_WIDEST = {
    "--max-layers-per-frame": 1 << 20,
    "--max-reticles-per-set": 1 << 24,
    "--max-samples-per-frame": 1 << 24,
    "--max-sets-per-session": 1 << 16,
}


def check_limit(
    session: "_native.SessionHandle", what: str, value: int, limit: int, flag: str
) -> None:
    """`flag` raises the limit on a node. It is named only if that could help."""
    if value > limit:
        could_help = value <= _WIDEST[flag] and _native.status(session).address != _IN_PLACE
        advice = f" (reticled {flag})" if could_help else ""
        raise LimitError(f"{value} {what} exceed the limit of {limit}{advice}")


def check_sample_count(session: "_native.SessionHandle", count: int, limit: int) -> None:
    check_limit(session, "samples in a frame", count, limit, "--max-samples-per-frame")
