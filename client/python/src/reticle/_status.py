"""Turns the C++ library's statuses, each a code's name and a message, into exceptions."""

from . import errors

Status = tuple[str, str]

_PERMANENT: dict[str, type[errors.ReticleError]] = {
    "INVALID_ARGUMENT": errors.InvalidArgumentError,
    "OUT_OF_RANGE": errors.LimitError,
    "UNAUTHENTICATED": errors.AuthenticationError,
    "FAILED_PRECONDITION": errors.StateError,
    "DATA_LOSS": errors.FrameLostError,
}
_TRANSIENT = {
    "ABORTED",
    "CANCELLED",
    "DEADLINE_EXCEEDED",
    "INTERNAL",
    "RESOURCE_EXHAUSTED",
    "UNAVAILABLE",
    "UNKNOWN",
}


def call_error(status: Status) -> errors.ReticleError:
    """Returns the exception for a call that has failed after all the library's retries."""
    code, message = status
    if code in _TRANSIENT:
        return errors.UnavailableError(message)
    kind = _PERMANENT.get(code)
    return kind(message) if kind else errors.ReticleError(f"{code}: {message}")


def node_error(status: Status) -> errors.ReticleError:
    """Returns the exception for one node's failure: a NodeError if another might do better."""
    return retry_cause(status) if status[0] in _TRANSIENT else call_error(status)


def retry_cause(status: Status) -> errors.NodeError:
    code, message = status
    return errors.NodeError(message, orderly=code == "ABORTED")
