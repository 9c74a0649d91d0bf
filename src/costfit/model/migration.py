"""Bringing the data of an older model.json up to the current format, before it is checked."""

from typing import Any

from costfit.columns.older_rules import complete_rules

FORMAT = 3


def migrate(saved: dict[str, Any]) -> dict[str, Any]:
    """One step for each format. What is malformed is passed on, for the checks to name."""
    for step in _STEPS[saved["format"] - 1 :]:
        step(saved)
        saved["format"] += 1
    return saved


def _from_format_1(saved: dict[str, Any]) -> None:
    """Format 1 kept the spaces inside a level as written, and put two-digit years in 1970 to 2069.

    It saved no decimal mark, so its models go by each new table alone.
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
    """Format 2 had one competing label, no floor at 0, and column rules that knew nothing of training."""
    complete_rules(saved)
    target, calibrator, ranges = (saved.get(name) for name in ("target", "calibrator", "ranges"))
    if not (isinstance(target, dict) and isinstance(calibrator, dict)):
        return
    if isinstance(competing := target.get("competing"), str):
        target["competing"] = [competing]
    if calibrator.get("kind") == "offset":
        calibrator["never_negative"] = target.get("never_negative", False)
    if isinstance(ranges, dict):
        ranges["exposure"] = calibrator.get("exposure") is not None


_STEPS = (_from_format_1, _from_format_2)
