"""The column to be predicted: an outcome that happens or not, or a quantity."""

import re
from collections import Counter
from collections.abc import Sequence
from typing import Literal

import msgspec
import numpy as np
import polars as pl

from costfit.columns.inference import Evidence, is_numeric, number_rule
from costfit.columns.schema import reading_notices
from costfit.errors import CostfitError, Notice
from costfit.support.arrays import Floats
from costfit.support.limits import MAX_CLASSES
from costfit.tables.cells import MISSING_VALUES, count_rows, quote, quote_some
from costfit.tables.levels import level_names, read_levels, spell
from costfit.tables.notation import Marks
from costfit.tables.numbers import Numbers, read_numbers
from costfit.tables.table import Table

_TRUTH = {"1": 1.0, "true": 1.0, "yes": 1.0, "0": 0.0, "false": 0.0, "no": 0.0}
_NO_LABEL = MISSING_VALUES - {"-", "--", "–", "—"}  # a test result may well be + or -
HANDFUL = 10  # whole values, which may be the numbers of classes


class Target(msgspec.Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    name: str
    task: Literal["classification", "regression", "multiclass", "survival"]
    positive: str | None = None
    binary: bool = False
    """Whether the labels are those of 0/1, true/false or yes/no. Any other label is then missing."""
    unit: str = ""
    decimal: Literal[".", ","] | None = None
    thousands: bool = False
    never_negative: bool = False
    """Whether no training value of a quantity was below 0."""

    class_labels: tuple[str, ...] = ()
    """Of a target of several classes, in the order in which they are numbered."""
    duration: str | None = None
    """For a time to an event, the column that says how long each row was followed."""
    horizon: float | None = None
    competing: str | None = None

    @property
    def classes(self) -> int:
        """How many classes `read` numbers from 0; 0 for a quantity."""
        return len(self.class_labels) if self.positive is None else 2

    @property
    def is_measured(self) -> bool:
        """Whether the values are measured numbers, rather than numbers of classes."""
        return not self.classes

    @property
    def description(self) -> str:
        """For the report's list of columns."""
        if self.class_labels:
            return f"the classes {quote_some(self.class_labels, 10)}"
        if self.is_measured:
            return "a quantity"
        competing = f"; {quote(self.competing)} rules it out" * (self.competing is not None)
        return f"the event is {quote(self.positive)}{competing}" + "; all else is censored" * bool(
            self.duration
        )

    def label_notices(self, table: Table) -> list[Notice]:
        """Warnings of labels that were merged, or that nearly spell the event."""
        if self.is_measured:
            return []
        column = table.find(self.name)
        return _merged_spellings(table, column) + (_near_misses(table, column, self) if self.positive else [])

    def check_variation(self, table: Table, y: Floats) -> None:
        """Refuse a whole table whose usable rows have fewer than two values of the target."""
        column = table.find(self.name)
        where = f"Column {quote(column)} of {table.name}"
        if not len(y):
            raise CostfitError(f"{where} has no value that can be read as a target. Check the column.")
        if (y != y[0]).any():
            return
        if self.is_measured:
            raise CostfitError(
                f"{where} is {y[0]:g} in every row, so there is nothing to predict. Check --target."
            )
        raise CostfitError(
            f"{where} has only one class, with the labels {_list_labels(table, column)}. "
            "Rows with and without the event are both needed: check --target and --positive."
        )

    def read(self, table: Table) -> pl.Series:
        """Each row's target as a number, null where it has none."""
        column = table.find(self.name)
        if self.is_measured:
            table = table.with_training_marks({column: Marks(self.decimal, self.thousands)})
            return read_numbers(table, column, self.unit).checked(table, column)
        labels = read_levels(table, column)
        values = pl.Series([self._value(label) for label in level_names(labels)], dtype=pl.Float64)
        return values.gather(labels.to_physical()) if len(values) else values.clear(len(table))

    def _value(self, label: str) -> float | None:
        key, positive = label_key(label), label_key(self.positive or "")
        if self.class_labels:
            known = [label_key(each) for each in self.class_labels]
            return float(known.index(key)) if key in known else None
        if self.binary:
            return float(_TRUTH[key] == _TRUTH.get(positive)) if key in _TRUTH else None
        return 1.0 if key == positive else None if key in _NO_LABEL else 0.0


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
        return _outcome(table, column, spell(positive))
    rule, numbers = number_rule(table, column)
    numeric = is_numeric(evidence, column, numbers) and (quantity or not table.is_labelled(column))
    if numeric and (quantity or not set(numbers.distinct()[:3]) <= {0, 1}):
        notices = [] if quantity else _like_an_outcome(table, column, numbers)
        if numbers.assumed.any():
            notices += reading_notices(Counter({("thousands_assumed", column): int(numbers.assumed.sum())}))
        marks = rule.unit, rule.decimal, rule.thousands
        return Target(column, "regression", None, False, *marks, not (numbers.values < 0).any()), notices
    labels = _labels(table, column)
    if not labels:
        raise CostfitError(f"Column {quote(column)} of {table.name} is empty. Choose another --target.")
    if quantity:
        raise CostfitError(
            f"{table.place(column, numbers.stray)}, but --under-cost, --over-cost and --loss need a target "
            "of numbers. For an outcome, use --miss-cost and --false-alarm-cost."
        )
    if (numeric and {"0", "1"} & labels.keys()) or labels.keys() <= _TRUTH.keys():
        ones = [_commonest(labels[key]) for key in labels if _TRUTH.get(key)]
        return Target(column, "classification", min(ones, default="1"), binary=True), []
    raise CostfitError(
        f"Column {quote(column)} of {table.name} has the labels {_list_labels(table, column)}. "
        "Say which one is the event with --positive, or give --classes to predict them all."
    )


def infer_classes(table: Table, column: str, positive: object, priced: Sequence[str]) -> Target:
    """Every label is a class. `priced`, the rows of any cost matrix, gives their order."""
    if positive is not None:
        raise CostfitError(
            "--positive picks one label, and --classes or --cost-matrix all of them. Give one kind."
        )
    order = {label_key(label): place for place, label in enumerate(priced)}
    labels = {key: _commonest(spellings) for key, spellings in _labels(table, column, *priced).items()}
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
    return Target(column, "multiclass", class_labels=tuple(labels[key] for key in keys))


def infer_ending(
    table: Table, column: str, positive: object, competing: object
) -> tuple[Target, list[Notice]]:
    """How follow-up ended: in the event, in a competing event, or otherwise censored."""
    named = [spell(label) for label in (positive, competing) if label is not None]
    labels, where = _labels(table, column, *named), f"Column {quote(column)} of {table.name}"
    rival = None if competing is None else labels.pop(label_key(named[-1]), {})
    if rival == {} or len({*map(label_key, named)}) < len(named):
        raise CostfitError(
            f"--competing is {quote(competing)}, and {where[0].lower()}{where[1:]} has the labels "
            f"{_list_labels(table, column)}. Give one of them that is not the event."
        )
    ones = [_commonest(labels[key]) for key in labels if _TRUTH.get(key)]
    if positive is None and not (labels.keys() <= _TRUTH.keys() and (ones or not rival)):
        raise CostfitError(
            f"{where} has the labels {_list_labels(table, column)}. Say which one is the event with "
            "--positive, and name any that rules it out with --competing."
        )
    target, _ = _outcome(table, column, min(ones, default="1") if positive is None else named[0])
    target = msgspec.structs.replace(target, task="survival", competing=_commonest(rival) if rival else None)
    censored = [_commonest(labels[key]) for key in sorted(labels) if key != label_key(target.positive or "")]
    if target.binary or len(censored) < 2:
        return target, []
    message = f"In column {quote(column)}, each of {quote_some(censored)} counts as censored: still at risk."
    advice = "If one rules the event out, as death does, name it with --competing, or risks are too high."
    return target, [Notice("several_endings", message, advice)]


def has_label(table: Table, column: str, label: object) -> pl.Series:
    """Which rows hold this label, matched as --positive is."""
    return Target(column, "classification", spell(label)).read(table) == 1


def _list_labels(table: Table, column: str) -> str:
    """The target's commonest labels with their counts, for a message."""
    counts = [
        (sum(spellings.values()), _commonest(spellings)) for spellings in _labels(table, column).values()
    ]
    counts.sort(key=lambda entry: (-entry[0], entry[1]))
    listed = ", ".join(f"{quote(label)} ({count_rows(count)})" for count, label in counts[:10])
    return listed + (f" and {len(counts) - 10:,} more" if len(counts) > 10 else "") or "(none)"


def _outcome(table: Table, column: str, positive: str) -> tuple[Target, list[Notice]]:
    labels = _labels(table, column, positive)
    key = label_key(positive)
    if key in _TRUTH and labels and labels.keys() <= _TRUTH.keys():
        same = [_commonest(labels[other]) for other in labels if _TRUTH[other] == _TRUTH[key]]
        return Target(column, "classification", min(same, default=positive), binary=True), []
    if key not in labels:
        raise CostfitError(
            f"No row of {table.name} has the label {quote(positive)} in column {quote(column)}. "
            f"Give --positive one of its labels: {_list_labels(table, column)}."
        )
    return Target(column, "classification", _commonest(labels[key])), []


def _near_misses(table: Table, column: str, target: Target) -> list[Notice]:
    """A warning where a label that is not the event differs from it in punctuation alone."""

    def bare(label: str) -> str:  # signs such as < and + are kept: they carry meaning
        return re.sub(r"""[\s_'"‘’“”`!?*,;:()\[\]\\]|(?<=[^\W\d])[-.](?=[^\W\d])""", "", label_key(label))

    event = target.positive or ""
    labels = level_names(read_levels(table, column))
    if not (
        near := [
            label for label in labels if bare(label) == bare(event) and label_key(label) != label_key(event)
        ]
    ):
        return []
    message = f"In column {quote(column)}, the event is {quote(event)}, and not {quote_some(near)}."
    return [Notice("similar_levels", message, "If they mean the same, spell them one way.")]


def _merged_spellings(table: Table, column: str) -> list[Notice]:
    """A warning where labels that differ in letter case, spacing or a final full stop were taken for one."""
    cells = table.cells(column)
    if cells.dtype != pl.String:
        return []
    spellings: dict[str, list[str]] = {}
    for cell in cells.drop_nulls().unique().sort():
        spellings.setdefault(label_key(spell(cell)), []).append(cell)
    merged = [quote_some(same) for key, same in spellings.items() if len(same) > 1 and key not in _NO_LABEL]
    if not merged:
        return []
    message = f"In column {quote(column)}, spellings were merged into one label: {'; '.join(merged[:5])}."
    return [Notice("merged_labels", message, "If they mean different things, rename them.")]


def _like_an_outcome(table: Table, column: str, numbers: Numbers) -> list[Notice]:
    """A warning where a quantity has two values, or is 0 or 1 but for what may be a total or a typo."""
    distinct = numbers.distinct()
    odd = numbers.present & (numbers.values != 0) & (numbers.values != 1)
    if len(distinct) == 2:
        found = f"Column {quote(column)} holds only {distinct[0]:g} and {distinct[1]:g}, and"
        advice = "If it is an outcome, name the event with --positive."
    elif odd.any() and 10 * odd.sum() <= min((numbers.values == 1).sum(), 50):
        found = f"{table.place(column, odd)}. Though nearly all its other rows hold 0 or 1, it"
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


def _labels(table: Table, column: str, *named: str) -> dict[str, dict[str, int]]:
    """For each label, its spellings and their numbers of rows. One like NA counts only if it is `named`."""
    labels: dict[str, dict[str, int]] = {}
    for label, count in read_levels(table, column).drop_nulls().alias("label").value_counts().rows():
        key = label_key(label)
        if key not in _NO_LABEL or key in map(label_key, named):
            labels.setdefault(key, {})[label] = count
    return labels


def _commonest(spellings: dict[str, int]) -> str:
    return max(sorted(spellings), key=spellings.__getitem__)


def label_key(label: str) -> str:
    key = " ".join(label.casefold().split())
    return key if key in MISSING_VALUES else key.rstrip(". ") or key
