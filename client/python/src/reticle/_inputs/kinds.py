"""Checks that an argument is of the right kind, with a message that says what to pass."""

from collections.abc import Iterator
from typing import Any

from ..errors import ArgumentTypeError, InvalidArgumentError


class NotAnArray:
    """A base for sets. They have a shape and `__array__`, but no argument takes one for pixels."""


def kind_of(value: object) -> str:
    """Names the value's type for a message. The value, which could be a token, is never shown."""
    return "None" if value is None else type(value).__name__


def leaves(values: object, depth: int = 64) -> Iterator[Any]:
    """Yields the value, or the items of lists up to `depth` deep. Lists of numbers are skipped."""
    if not isinstance(values, list | tuple):
        yield values
    elif depth and not {int, float}.issuperset(map(type, values)):
        for item in values:
            yield from leaves(item, depth - 1)


def wrong_kind(what: str, wanted: str, value: object, advice: str = "") -> ArgumentTypeError:
    message = f"{what} must be {wanted}, not {kind_of(value)}"
    return ArgumentTypeError(f"{message}; {advice}" if advice else message)


def check_choice(value: object, what: str, choices: tuple[str, ...]) -> None:
    if isinstance(value, str) and value in choices:
        return
    listed = f"{', '.join(map(repr, choices[:-1]))} or {choices[-1]!r}"
    if not isinstance(value, str):
        raise wrong_kind(what, listed, value)
    raise InvalidArgumentError(f"{what} is {listed}, not {value!r}")


def check_optional(value: object, what: str, kind: Any, wanted: str, advice: str = "") -> None:
    """Checks the kind, unless the value is None, False, 0 or empty, as in `tls and 'ca.pem'`."""
    is_unset = value is None or (isinstance(value, int | bytes | list | tuple) and not value)
    if not is_unset and not isinstance(value, kind):
        raise wrong_kind(what, wanted, value, advice)


def seconds(value: Any, what: str) -> float:
    try:
        if hasattr(value, "__float__") and not isinstance(value, str):
            return float(value)
    except OverflowError:
        return float("inf") if value > 0 else float("-inf")
    except (TypeError, ValueError):
        pass
    raise wrong_kind(what, "a number of seconds", value)


def text(value: object, what: str) -> str:
    """Returns the value as a str. None is empty, and bytes are read as UTF-8."""
    if not isinstance(value, str | bytes | None):
        raise wrong_kind(what, "a str", value)
    try:
        return (value.encode() if isinstance(value, str) else value or b"").decode()
    except (UnicodeEncodeError, UnicodeDecodeError) as error:
        raise InvalidArgumentError(f"{what} must be valid UTF-8: {error.reason}") from None
