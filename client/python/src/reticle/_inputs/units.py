"""Converts values that carry a unit, as astropy's and Pint's do. NumPy would drop the unit."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from ..errors import ArgumentTypeError


def unit_of(values: Any) -> Any:
    """Returns the unit, or None. A unit that is only a label in text does not count."""
    if hasattr(values, "m_as"):
        return values.units
    unit = getattr(values, "unit", None)
    return unit if hasattr(unit, "is_equivalent") else None


def in_unit(values: Any, wanted: str, what: str) -> Any:
    """Converts to `wanted`: "degree", "pixel", or "" for no unit, which also passes for pixels."""
    if unit_of(values) is None:
        return values
    for name in (wanted, "") if wanted == "pixel" else (wanted,):
        if (converted := _converted(values, name)) is not None:
            return converted
    raise ArgumentTypeError(
        f"{what} must be {f'in {wanted}s' if wanted else 'plain numbers'}, "
        f"not in {str(unit_of(values)) or 'no unit'}; convert it, and pass the numbers alone"
    )


def as_pixels(values: Any, what: str) -> Any:
    """Strips the unit. A ratio such as percent is converted; otherwise radiances keep the scale."""
    if (unit := unit_of(values)) is None:
        return values
    if hasattr(unit, "physical_unit") or str(unit) in ("mag", "dex", "dB", "decibel"):
        raise ArgumentTypeError(
            f"{what} cannot be summed in {unit}, which is logarithmic; convert to a linear unit"
        )
    converted = _converted(values, "")
    return _magnitude(values) if converted is None else converted


def check_same_unit(first: Any, other: Any, what: str) -> None:
    """Refuses two different units, since the items' numbers would go into one result."""
    if first is not None and other is not None and first != other:
        raise ArgumentTypeError(f"{what} mix the units {first} and {other}; convert them to one")


def check_one_unit(items: Iterable[Any], what: str) -> None:
    units = [unit for unit in map(unit_of, items) if unit is not None]
    for unit in units:
        check_same_unit(units[0], unit, what)


def _magnitude(values: Any) -> Any:
    return values.magnitude if hasattr(values, "m_as") else getattr(values, "value", values)


def _converted(values: Any, name: str) -> Any:
    """Returns plain numbers in the unit `name`, or None if the values have another dimension."""
    try:
        one = 1.0 * values.units if hasattr(values, "m_as") else None
        factor = values.unit.to(name) if one is None else one.m_as(name)
    except (TypeError, ValueError):
        return None
    plain = _magnitude(values)
    return plain if factor == 1 else np.asanyarray(plain, np.float64) * factor
