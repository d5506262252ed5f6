"""The exceptions that the library raises. After any of them a session is still usable."""


class ReticleError(Exception):
    """The base of all the others."""


class InvalidArgumentError(ReticleError, ValueError):
    """The input makes no sense. The message names the sample, the layer or the pixel."""


class ArgumentTypeError(InvalidArgumentError, TypeError):
    """An argument is of the wrong kind. The message says what to pass."""


class LimitError(ReticleError, ValueError):
    """The input is past a server's limit. The message names the limit."""


class AuthenticationError(ReticleError):
    """The token or the client's certificate is missing or wrong."""


class StateError(ReticleError):
    """A call is out of order, or is made in a forked child that cannot make it."""


class LoaderError(ReticleError):
    """A set's loader raised the exception that is this one's `__cause__`."""


class UnavailableError(ReticleError):
    """No node served the session within the retry budget. Only this is worth another try."""


class FrameLostError(ReticleError):
    """Three nodes died while they held this frame. Do not send it again."""


class LocalServerError(ReticleError):
    """There is no target, and the engine would not start."""


class NodeError(ReticleError):
    """One node failed, and another might do better.

    A session never raises it. It is passed to `on_retry`, and reported by a survey.
    """

    def __init__(self, message: str, orderly: bool = False) -> None:
        super().__init__(message)
        self.orderly = orderly
        """Whether the node sent the session elsewhere, after answering every frame that it took."""
