"""Bringing the data of an older model.json up to the current format, before it is checked.

A model saved by any release opens in every later one. `tests/saved_models` keeps a model of each kind for
each format, with predictions that every version must reproduce. A released format's files are never edited.

To change what is saved, raise `FORMAT` in `model/migration.py` and add a step to its `STEPS`. Then run
`tests/saved_models/make.py` and `tests/reference_pages.py`.
"""

from collections.abc import Iterator
from typing import Any

import msgspec

from costfit.columns.placeholders import plausible_days, plausible_range

FORMAT = 3

_SPREADS = 4  # on either side of the mean, for a range that the model does not state


def migrate(saved: dict[str, Any]) -> dict[str, Any]:
    """One step for each format. What is malformed is passed on, for the checks to name."""
    for step in STEPS[saved["format"] - 1 :]:
        step(saved)
        saved["format"] += 1
    return saved


def _from_format_1(saved: dict[str, Any]) -> None:
    """Format 1 kept the spaces inside a level as written, and put two-digit years in 1970 to 2069.

    It saved no decimal mark, so its models go by each new table alone. It has no cut-offs, so a list needs
    `--top`, not `--capacity`; and it has no labels and no profile.
    """
    schema = saved.get("schema")
    rules = schema.get("columns") if isinstance(schema, dict) else None
    for rule in rules if isinstance(rules, list) else []:
        kind = rule.get("kind") if isinstance(rule, dict) else None
        if kind == "category":
            rule["keep_spaces"] = True
        elif kind == "date":
            rule["first_year"] = 1970


def _from_format_2(saved: dict[str, Any]) -> None:
    """Format 2 had one competing label, no floor at 0, and column rules that knew nothing of training.

    It lacks the target's other labels, the codes of value labels, and `effects`. On loading, its levels and
    plausible ranges are worked out from the scorer and the profile, and a target that was never negative
    gets its floor.
    """
    _complete_rules(saved)
    target, calibrator, ranges = (saved.get(name) for name in ("target", "calibrator", "ranges"))
    if not (isinstance(target, dict) and isinstance(calibrator, dict)):
        return
    if isinstance(competing := target.get("competing"), str):
        target["competing"] = [competing]
    if calibrator.get("kind") == "offset":
        calibrator["never_negative"] = target.get("never_negative", False)
    if isinstance(ranges, dict):
        ranges["exposure"] = calibrator.get("exposure") is not None


STEPS = (_from_format_1, _from_format_2)


class _Column(msgspec.Struct):
    """What an encoding or a profile says of a column."""

    name: str
    levels: list[str | None] | None = None
    bounds: tuple[float, float] | None = None
    centre: float | None = None
    spread: float = 0.0
    fractional: bool = False


def _complete_rules(saved: dict[str, Any]) -> None:
    """Give column rules their levels and plausible ranges, from the scorer and the profile."""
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
