"""From the C++ library's statuses, each a code's name and a message, to exceptions."""

from . import errors

Status = tuple[str, str]

_LASTING: dict[str, type[errors.ReticleError]] = {
    "INVALID_ARGUMENT": errors.InvalidArgumentError,
    "OUT_OF_RANGE": errors.LimitError,
    "UNAUTHENTICATED": errors.AuthenticationError,
    "FAILED_PRECONDITION": errors.StateError,
    "DATA_LOSS": errors.FrameLostError,
}
_TRANSIENT = frozenset(
    [
        "ABORTED",
        "CANCELLED",
        "DEADLINE_EXCEEDED",
        "INTERNAL",
        "RESOURCE_EXHAUSTED",
        "UNAVAILABLE",
        "UNKNOWN",
    ]
)


def call_error(status: Status) -> errors.ReticleError:
    """What a call raises, once the library has tried all that it can."""
    code, message = status
    if code in _TRANSIENT:
        return errors.UnavailableError(message)
    return (
        _LASTING[code](message) if code in _LASTING else errors.ReticleError(f"{code}: {message}")
    )


def node_error(status: Status) -> errors.ReticleError:
    """What one node said. It is a NodeError if another might do better."""
    return retry_cause(status) if status[0] in _TRANSIENT else call_error(status)


def retry_cause(status: Status) -> errors.NodeError:
    code, message = status
    return errors.NodeError(message, orderly=code == "ABORTED")
