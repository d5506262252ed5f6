"""From the status codes that gRPC and the engine share to exceptions."""

from . import errors

# gRPC reports a broken connection as any of the last four.
_TRANSIENT = {
    "ABORTED",
    "RESOURCE_EXHAUSTED",
    "DEADLINE_EXCEEDED",
    "UNAVAILABLE",
    "CANCELLED",
    "INTERNAL",
    "UNKNOWN",
}
_PERMANENT: dict[str, type[errors.ReticleError]] = {
    "INVALID_ARGUMENT": errors.InvalidArgumentError,
    "OUT_OF_RANGE": errors.LimitError,
    "UNAUTHENTICATED": errors.AuthenticationError,
    "FAILED_PRECONDITION": errors.StateError,
}


def node_error(code: str, message: str) -> errors.ReticleError:
    """What a node's status means. It is a NodeError if another node might do better."""
    if code in _TRANSIENT:
        return errors.NodeError(message, orderly=code == "ABORTED")
    if code in _PERMANENT:
        return _PERMANENT[code](message)
    return errors.ReticleError(f"{code}: {message}")


def engine_error(code: str, message: str) -> errors.ReticleError:
    """What the engine in this process raises. There is no other node to try."""
    return errors.UnavailableError(message) if code in _TRANSIENT else node_error(code, message)
