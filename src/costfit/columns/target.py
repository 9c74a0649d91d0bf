"""The column to be predicted: an outcome that happens or not, or a quantity."""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from typing import Literal

import msgspec
import numpy as np
import polars as pl

from costfit.columns.inference import Evidence, is_numeric, number_rule
from costfit.columns.schema import reading_notices
from costfit.errors import CostfitError, Notice
from costfit.support.arrays import Floats
from costfit.support.limits import FEWEST_PEOPLE, MAX_CLASSES
from costfit.support.numerics import is_never_negative
from costfit.tables.cells import MISSING_VALUES, count_rows, quote, quote_some, tidy
from costfit.tables.levels import as_category, level_names, read_levels, spell
from costfit.tables.notation import Marks
from costfit.tables.numbers import Numbers, read_numbers
from costfit.tables.table import Table

TRUTH = {"1": 1.0, "true": 1.0, "yes": 1.0, "0": 0.0, "false": 0.0, "no": 0.0}
_NO_LABEL = MISSING_VALUES - {"-", "--", "–", "—"}  # a test result may well be + or -
HANDFUL = 10  # whole values, which may be the numbers of classes
BLANK = ""
MANY_LABELS = 8  # a column with so many gains new ones in the ordinary course

_CODINGS = ({1, 2}, {-1, 1})  # of yes and no, in either order
_REGIONS = {"eu", "emea", "apac", "latam", "europe", "asia", "africa"}

Labels = dict[str, dict[str, int]]
"""For each label's key, its spellings and their numbers of rows."""


class Target(msgspec.Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    name: str
    task: Literal["classification", "regression", "multiclass", "survival"]
    positive: str | None = None
    binary: bool = False
    """Whether the labels are those of 0/1, true/false or yes/no."""
    unit: str = ""
    decimal: Literal[".", ","] | None = None
    thousands: bool = False
    never_negative: bool = False
    """Whether the training values of a quantity show that it stops at 0."""

    class_labels: tuple[str, ...] = ()
    """Of a target of several classes, in the order in which they are numbered."""
    duration: str | None = None
    """For a time to an event, the column that says how long each row was followed."""
    horizon: float | None = None
    competing: tuple[str, ...] | None = None
    """The labels of events that rule this one out."""
    other_labels: tuple[str, ...] | None = None
    """Training's labels that are no event; "" is a blank. None where they were not recorded.

    Beside 0 and 1, they are words such as "pending", whose rows have no target.
    """
    more_labels: bool = False
    """Whether training had many labels, or some too rare to list. New rare ones are then read as those."""
    keep_zeros: bool = False
    """Whether labels such as 250.1 and 250.10 are told apart."""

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
        parts = [f"the event is {quote(self.positive)}"]
        if self.competing:
            parts.append(f"{' or '.join(map(quote, self.competing))} rules it out")
        if self.duration:
            parts.append("all else is censored")
        return "; ".join(parts)

    def label_notices(self, table: Table) -> list[Notice]:
        """How labels were read, where that took a guess. For training rows and new ones alike."""
        if self.is_measured:
            return []
        column = table.find(self.name)
        notices = [] if self.keep_zeros else _merged_spellings(table, column, self._named)
        notices += _near_misses(table, column, self) if self.positive else []
        counts = _counts(self._levels(table))
        blanks = len(table) - sum(
            count for label, count in counts.items() if self.value_of(label) is not None
        )
        if na := [each for each in counts if label_key(each) == "na" and self.value_of(each) is not None]:
            message = f"In column {quote(column)}, {quote(na[0])} was read as a label."
            notices.append(Notice("blank_label", message, "If it means unknown, empty those cells."))
        if blanks and BLANK in (self.other_labels or ()):
            message = (
                f"Column {quote(column)} has no label for {self._otherwise}, so its blanks "
                f"({count_rows(blanks)}) were read as that."
            )
            notices.append(Notice("blank_label", message, "Remove any rows whose outcome is unknown."))
        return notices

    def new_label_notices(self, table: Table) -> list[Notice]:
        """The labels of new rows that `read` let pass, though the model does not list them."""
        if self.is_measured or self.binary:
            return []
        unknown = self._unknown(_counts(self._levels(table)))
        if len(unknown) < (2 if self.other_labels is None else 1):
            return []
        common = [label for label, count in unknown.items() if count >= FEWEST_PEOPLE]
        message = (
            f"In column {quote(self.name)}, labels that the model does not list were read as "
            f"{self._otherwise}: {quote_some(common) or 'rare ones'} ({count_rows(sum(unknown.values()))})."
        )
        return [Notice("unlisted_label", message, "If one is an event, spell it as training did.")]

    @property
    def _otherwise(self) -> str:
        return "being censored" if self.task == "survival" else "having no event"

    def check_variation(self, table: Table, y: Floats, events_suffice: bool = False) -> None:
        """Refuse a whole table whose usable rows have fewer than two values of the target."""
        column = table.find(self.name)
        where = f"Column {quote(column)} of {table.name}"
        if not len(y):
            raise CostfitError(f"{where} has no value that can be read as a target. Check the column.")
        if (y != y[0]).any() or (events_suffice and y.any()):
            return
        if self.is_measured:
            raise CostfitError(
                f"{where} is {y[0]:g} in every row, so there is nothing to predict. Check --target."
            )
        raise CostfitError(
            f"{where} has only one class, with the labels {list_labels(table, column)}. "
            "Rows with and without the event are both needed: check --target and --positive."
        )

    def read(self, table: Table) -> pl.Series:
        """Each row's target as a number, null where it has none. A label new to the model is refused."""
        column = table.find(self.name)
        if self.is_measured:
            table = table.with_training_marks({column: Marks(self.decimal, self.thousands)})
            return read_numbers(table, column, self.unit).checked(table, column)
        labels = self._levels(table)
        self._refuse_unknown(table, _counts(labels))
        values = pl.Series([self.value_of(label) for label in level_names(labels)], dtype=pl.Float64)
        y = values.gather(labels.to_physical()) if len(values) else values.clear(len(table))
        return y.fill_null(0.0) if BLANK in (self.other_labels or ()) else y

    def holds(self, table: Table, labels: Collection[str]) -> Floats:
        """1 for each row that has one of these labels."""
        return _holds(self._levels(table), labels).to_numpy().astype(float)

    def _levels(self, table: Table) -> pl.Series:
        column = table.find(self.name)
        if self.keep_zeros and table.cells(column).dtype.is_float():
            raise CostfitError(
                f"Column {quote(column)} of {table.name} holds numbers, and the model has labels that differ "
                "only by a final zero. Give the column as text."
            )
        return _read_labels(table, column, self.keep_zeros)

    @property
    def _named(self) -> tuple[str, ...]:
        return self.class_labels or (self.positive or "", *(self.competing or ()))

    def value_of(self, label: str) -> float | None:
        key, named = label_key(label), [label_key(each) for each in self._named]
        if self.class_labels:
            return float(named.index(key)) if key in named else None
        if key in named:
            return float(key == named[0])
        if self.binary:
            return float(TRUTH[key] == TRUTH.get(named[0])) if key in TRUTH else None
        return None if key in _NO_LABEL and key not in map(label_key, self.other_labels or ()) else 0.0

    def _unknown(self, counts: dict[str, int]) -> dict[str, int]:
        known = {
            *map(label_key, (*self._named, *(self.other_labels or ()))),
            *(TRUTH if self.binary else ()),
        }
        return {label: count for label, count in counts.items() if label_key(label) not in known | _NO_LABEL}

    def _refuse_unknown(self, table: Table, counts: dict[str, int]) -> None:
        unknown, seen = self._unknown(counts), set(map(label_key, counts))
        absent = [] if self.binary else [label for label in self._named if label_key(label) not in seen]
        if self.other_labels is None and not (self.binary or self.class_labels):
            # With no list, one other label is expected. A second in place of an event is its new name.
            if not absent or len(set(map(label_key, unknown))) < 2:
                return
            cause = f"and no {quote_some(absent)}"
        else:
            if self.more_labels:
                rare = max(FEWEST_PEOPLE, len(table) / 100)
                unknown = {label: count for label, count in unknown.items() if count >= rare}
            if not unknown:
                return
            cause = "which training never saw"
        listed = [*self._named, *filter(None, self.other_labels or ())]
        raise CostfitError(
            f"Column {quote(self.name)} of {table.name} holds {quote_some(list(unknown))} "
            f"({count_rows(sum(unknown.values()))}), {cause}. Spell each label as training did "
            f"({'1 or 0, yes or no' if self.binary else quote_some(listed, 10)}), remove the rows whose "
            "outcome is unknown, or fit a new model."
        )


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
    keep_zeros = _differ_by_zeros(table, column)
    priced = [_spelled(label, keep_zeros) for label in priced]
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


def has_label(table: Table, column: str, label: object) -> pl.Series:
    """Which rows hold this label, matched as --positive is."""
    return _holds(read_levels(table, column), [spell(label)])


def _holds(levels: pl.Series, labels: Collection[str]) -> pl.Series:
    keys = set(map(label_key, labels))
    return levels.is_in([name for name in level_names(levels) if label_key(name) in keys]).fill_null(False)


def list_labels(table: Table, column: str) -> str:
    """The target's commonest labels with their counts, for a message."""
    counts = [
        (sum(spellings.values()), commonest(spellings)) for spellings in count_labels(table, column).values()
    ]
    counts.sort(key=lambda entry: (-entry[0], entry[1]))
    listed = ", ".join(f"{quote(label)} ({count_rows(count)})" for count, label in counts[:10])
    return listed + (f" and {len(counts) - 10:,} more" if len(counts) > 10 else "") or "(none)"


def infer_outcome(
    table: Table, column: str, positive: object, competing_labels: Sequence[str] = ()
) -> Target:
    keep_zeros = _differ_by_zeros(table, column)
    event = _spelled(positive, keep_zeros)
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
    named = set(map(label_key, target._named))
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


def spelling_of(labels: Labels, truth: float) -> str | None:
    """How a column spells 1, or 0."""
    return min((commonest(labels[key]) for key in labels if TRUTH.get(key) == truth), default=None)


def _na_as_a_name(table: Table, column: str) -> list[str]:
    """NA is a name beside regions or other codes of two capitals, and Na beside the likes of Ca."""
    names = level_names(read_levels(table, column)).to_list()
    others = [name for name in names if label_key(name) not in _NO_LABEL]
    like = "[A-Z]{2}" if "NA" in names else "[A-Z][a-z]?"
    codes = [name for name in others if re.fullmatch(like, name) and label_key(name) not in ("no", "ok")]
    return ["NA"] if len(codes) == len(others) > 1 or _REGIONS & set(map(label_key, others)) else []


def _differ_by_zeros(table: Table, column: str) -> bool:
    """Whether two labels are one number written to different decimals, as the diagnoses 250.1 and 250.10."""
    cells = table.distinct(column).cells
    if cells.dtype != pl.String or column in table.value_labels:
        return False
    decimals = {text for text in map(tidy, cells.drop_nulls()) if re.fullmatch(r"\d+\.\d+", text)}
    numbers = set(map(spell, decimals))
    return len(numbers) < len(decimals) and not numbers <= {"0", "1"}


def _spelled(label: object, keep_zeros: bool) -> str:
    return tidy(str(label)) if keep_zeros else spell(label)


def _read_labels(table: Table, column: str, keep_zeros: bool) -> pl.Series:
    if not keep_zeros:
        return read_levels(table, column)
    found = table.distinct(column)
    return found.spread(as_category(found.cells.cast(pl.String).str.strip_chars()))


def _counts(levels: pl.Series) -> dict[str, int]:
    return dict(sorted(levels.drop_nulls().alias("label").value_counts().rows()))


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


def _merged_spellings(table: Table, column: str, named: Sequence[str]) -> list[Notice]:
    """A warning where labels that differ in letter case, spacing or a final full stop were taken for one."""
    cells = table.cells(column)
    if cells.dtype != pl.String:
        return []
    spellings: dict[str, dict[str, int]] = {}
    for cell, count in _counts(cells).items():
        spellings.setdefault(label_key(spell(cell)), {})[cell] = count
    merged = [
        quote_some(same)
        for key, same in spellings.items()
        if len(same) > 1
        and key not in _NO_LABEL
        and (sum(same.values()) >= FEWEST_PEOPLE or key in map(label_key, named))
    ]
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


def count_labels(table: Table, column: str, *named: str) -> Labels:
    """One like NA counts only if it is `named`."""
    labels: Labels = {}
    for label, count in _counts(_read_labels(table, column, _differ_by_zeros(table, column))).items():
        key = label_key(label)
        if key not in _NO_LABEL or key in map(label_key, named):
            labels.setdefault(key, {})[label] = count
    return labels


def commonest(spellings: dict[str, int]) -> str:
    return max(sorted(spellings), key=spellings.__getitem__)


def plain_words(name: str) -> str:
    """A name such as `timeTo_event` as words in lower case."""
    return re.sub(r"(?<=[a-z])(?=[A-Z])|[\W_]+", " ", name).lower().strip()


def match_label(label: str, among: Sequence[str]) -> int | None:
    """The place of a label among others: as written or, failing that, as the same number."""
    for key in (label_key, lambda each: label_key(spell(each))):
        if key(label) in (keys := list(map(key, among))):
            return keys.index(key(label))
    return None


def label_key(label: str) -> str:
    key = " ".join(label.casefold().split())
    return key if key in MISSING_VALUES else key.rstrip(". ") or key
