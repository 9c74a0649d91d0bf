"""Completing the column rules of a model that was saved without its levels and its plausible ranges."""

from collections.abc import Iterator
from typing import Any

import msgspec

from costfit.columns.placeholders import plausible_days, plausible_range

_SPREADS = 4  # on either side of the mean, for a range that the model does not state


class _Column(msgspec.Struct):
    """What an encoding or a profile says of a column."""

    name: str
    levels: list[str | None] | None = None
    bounds: tuple[float, float] | None = None
    centre: float | None = None
    spread: float = 0.0
    fractional: bool = False


def complete_rules(saved: dict[str, Any]) -> None:
    """From what the scorer and the profile know of training. What is malformed is left for the checks."""
    try:
        rules = {rule["name"]: rule for rule in saved["schema"]["columns"]}
        encoded = msgspec.convert(list(_encoded_columns(saved["scorer"])), list[_Column])
        profiled = msgspec.convert((saved.get("profile") or {}).get("columns", []), list[_Column])
    except (KeyError, TypeError, AttributeError, msgspec.ValidationError):
        return
    bounds = {each.name: each.bounds for each in profiled}
    for column in encoded:
        rule = rules.get(column.name, {})
        if rule.get("kind") == "category":
            rule["known"] = [level for level in column.levels or () if level is not None]
        elif rule.get("kind") in ("number", "date") and column.centre is not None and column.spread > 0:
            reach = _SPREADS * column.spread
            low, high = bounds.get(column.name) or (column.centre - reach, column.centre + reach)
            is_date, whole = rule["kind"] == "date", not column.fractional
            plausible = plausible_days(low, high) if is_date else plausible_range(low, high, whole)
            rule["placeholders"] = {"plausible": plausible}


def _encoded_columns(part: Any) -> Iterator[Any]:
    if isinstance(part, dict) and "numbers" in part and "categories" in part:
        yield from (*part["numbers"], *part["categories"])
    elif isinstance(part, dict | list):
        for each in part.values() if isinstance(part, dict) else part:
            yield from _encoded_columns(each)
