"""Deciding from a training column what kind of target it is, and which label is the event."""

import re
from collections import Counter
from collections.abc import Sequence

import msgspec
import numpy as np

from costfit.columns.inference import Evidence, is_numeric, number_rule
from costfit.columns.schema import reading_notices
from costfit.columns.target import BLANK, Target
from costfit.columns.target_labels import (
    NO_LABEL,
    TRUTH,
    Labels,
    commonest,
    count_labels,
    differ_by_zeros,
    label_key,
    list_labels,
    spelled,
    spelling_of,
)
from costfit.errors import CostfitError, Notice
from costfit.support.limits import FEWEST_PEOPLE, MAX_CLASSES
from costfit.support.numerics import is_never_negative
from costfit.support.spelling import did_you_mean
from costfit.tables.cells import count_rows, quote, quote_some
from costfit.tables.levels import level_names, read_levels
from costfit.tables.numbers import Numbers
from costfit.tables.table import Table

HANDFUL = 10  # whole values, which may be the numbers of classes
MANY_LABELS = 8  # a column with so many gains new ones in the ordinary course

_CODINGS = ({1, 2}, {-1, 1})  # of yes and no, in either order
_REGIONS = {"eu", "emea", "apac", "latam", "europe", "asia", "africa"}


def infer_target(
    evidence: Evidence, column: str, positive: object, quantity: bool
) -> tuple[Target, list[Notice]]:
    """Decide between an outcome and a quantity, and find the positive label."""
    table = evidence.table
    if positive is not None and quantity:
        raise CostfitError(
            "--positive is for an outcome, and --under-cost, --over-cost and --loss are for a quantity. "
            "Give one kind."
        )
    if positive is not None:
        return infer_outcome(table, column, positive), []
    rule, numbers = number_rule(table, column)
    numeric = is_numeric(evidence, column, numbers) and (quantity or not table.is_labelled(column))
    if numeric and (quantity or not set(numbers.distinct()[:3]) <= {0, 1}):
        notices = [] if quantity else _like_an_outcome(table, column, numbers)
        if numbers.assumed.any():
            notices += reading_notices(Counter({("thousands_assumed", column): int(numbers.assumed.sum())}))
        marks = rule.unit, rule.decimal, rule.thousands
        never_negative = is_never_negative(numbers.values[numbers.present], evidence.weight[numbers.present])
        return Target(column, "regression", None, False, *marks, never_negative), notices
    labels = count_labels(table, column)
    if not labels:
        raise CostfitError(f"Column {quote(column)} of {table.name} is empty. Choose another --target.")
    if quantity:
        raise CostfitError(
            f"{table.place(column, numbers.stray)}, but --under-cost, --over-cost and --loss need a target "
            "of numbers. For an outcome, use --miss-cost and --false-alarm-cost."
        )
    if (numeric and {"0", "1"} & labels.keys()) or labels.keys() <= TRUTH.keys():
        target = Target(column, "classification", spelling_of(labels, 1) or "1", binary=True)
        return _with_other_labels(target, table, labels), []
    raise CostfitError(
        f"Column {quote(column)} of {table.name} has the labels {list_labels(table, column)}. "
        "Say which one is the event with --positive, or give --classes to predict them all."
    )


def infer_classes(table: Table, column: str, positive: object, priced: Sequence[str]) -> Target:
    """Every label is a class. `priced`, the rows of any cost matrix, gives their order."""
    if positive is not None:
        raise CostfitError(
            "--positive picks one label, and --classes or --cost-matrix all of them. Give one kind."
        )
    keep_zeros = differ_by_zeros(table, column)
    priced = [spelled(label, keep_zeros) for label in priced]
    order = {label_key(label): place for place, label in enumerate(priced)}
    found = count_labels(table, column, *(priced or _na_as_a_name(table, column)))
    labels = {key: commonest(spellings) for key, spellings in found.items()}
    where = f"Column {quote(column)} of {table.name}"
    if not 2 <= len(labels) <= MAX_CLASSES:
        raise CostfitError(
            f"{where} has {len(labels):,} label{'s' * (len(labels) != 1)}, and there can be 2 to "
            f"{MAX_CLASSES} classes. Check --target, or merge rare labels."
        )
    if priced and (unpriced := [label for key, label in labels.items() if key not in order]):
        raise CostfitError(
            f"{where} has the class {quote_some(unpriced)}, which the cost matrix lacks. Add a row for it."
        )
    numbers = all(re.fullmatch(r"-?\d+(\.\d+)?", key) for key in labels)
    keys = sorted(labels, key=lambda key: (order.get(key, 0), float(key) if numbers else 0, key))
    return Target(
        column, "multiclass", class_labels=tuple(labels[key] for key in keys), keep_zeros=keep_zeros
    )


def infer_outcome(
    table: Table, column: str, positive: object, competing_labels: Sequence[str] = ()
) -> Target:
    keep_zeros = differ_by_zeros(table, column)
    event = spelled(positive, keep_zeros)
    labels, key = (
        count_labels(table, column, event, *competing_labels, *_na_as_a_name(table, column)),
        label_key(event),
    )
    if binary := bool(key in TRUTH and labels and labels.keys() <= TRUTH.keys() and not competing_labels):
        event = spelling_of(labels, TRUTH[key]) or event
    elif key in labels:
        event = commonest(labels[key])
    else:
        raise CostfitError(
            f"No row of {table.name} has the label {quote(event)} in column {quote(column)}. "
            f"Give --positive one of its labels: {list_labels(table, column)}."
            f"{did_you_mean(event, map(commonest, labels.values()))}"
        )
    target = Target(
        column,
        "classification",
        event,
        binary,
        competing=tuple(competing_labels) or None,
        keep_zeros=keep_zeros,
    )
    return _with_other_labels(target, table, labels)


def _with_other_labels(target: Target, table: Table, labels: Labels) -> Target:
    """With training's other labels. Where every label is an event, blanks are the cases without one."""
    sizes = {key: sum(spellings.values()) for key, spellings in labels.items()}
    named = set(map(label_key, target.named_labels))
    others = sizes.keys() - named - (TRUTH.keys() if target.binary else set())
    if (
        not others
        and sum(sizes.values()) < len(table)
        and all(k in named or target.value_of(k) for k in sizes)
    ):
        return msgspec.structs.replace(target, other_labels=(BLANK,))
    kept = [
        key
        for key in sorted(others)
        if sizes[key] >= FEWEST_PEOPLE or (len(sizes) == 2 and not target.binary)
    ]
    return msgspec.structs.replace(
        target,
        other_labels=tuple(commonest(labels[key]) for key in kept),
        more_labels=len(kept) < len(others) or len(labels) >= MANY_LABELS,
    )


def _like_an_outcome(table: Table, column: str, numbers: Numbers) -> list[Notice]:
    """A warning where a quantity has two values, or is 0 or 1 but for what may be a total or a typo."""
    distinct = numbers.distinct()
    odd = numbers.present & (numbers.values != 0) & (numbers.values != 1)
    if len(distinct) == 2:
        found = f"Column {quote(column)} holds only {distinct[0]:g} and {distinct[1]:g}, and"
        advice = "If it is an outcome, name the event with --positive."
        if set(distinct) in _CODINGS and numbers.present.sum() >= 2 * HANDFUL:
            raise CostfitError(
                f"{found} either may be the event. Name it with --positive. For a quantity, give --loss."
            )
    elif odd.any() and 10 * odd.sum() <= min((numbers.values == 1).sum(), 50):
        if (
            not ((distinct := np.asarray(distinct)) == 2).any() and (distinct % 1 == 0).all()
        ):  # a count has 2s
            raise CostfitError(
                f"{table.place(column, odd)}, and nearly all its other rows hold 0 or 1. If that is a code "
                "for unknown, or a total, empty the cell. If the column is a quantity, give --loss."
            )
        found = f"Column {quote(column)} holds 0 or 1 in all but {count_rows(int(odd.sum()))}, and"
        advice = "If it is an outcome, correct or remove such rows."
    elif (
        2 < len(distinct) <= HANDFUL
        and (np.asarray(distinct) % 1 == 0).all()
        and numbers.present.sum() >= 5 * len(distinct)
    ):
        message = (
            f"Column {quote(column)} holds only {len(distinct)} whole numbers, and was read as a quantity."
        )
        return [Notice("few_values", message, "If they number classes, give --classes or --cost-matrix.")]
    else:
        return []
    return [Notice("two_valued_target", f"{found} was read as a quantity.", advice)]


def _na_as_a_name(table: Table, column: str) -> list[str]:
    """NA is a name beside regions or other codes of two capitals, and Na beside the likes of Ca."""
    names = level_names(read_levels(table, column)).to_list()
    others = [name for name in names if label_key(name) not in NO_LABEL]
    like = "[A-Z]{2}" if "NA" in names else "[A-Z][a-z]?"
    codes = [name for name in others if re.fullmatch(like, name) and label_key(name) not in ("no", "ok")]
    return ["NA"] if len(codes) == len(others) > 1 or _REGIONS & set(map(label_key, others)) else []
