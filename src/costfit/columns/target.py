"""The column to be predicted, as a model saves it and reads it from any table."""

from collections.abc import Collection
from typing import Literal

import msgspec
import polars as pl

from costfit.columns.target_labels import (
    NO_LABEL,
    TRUTH,
    holds_any,
    label_key,
    level_counts,
    list_labels,
    merged_spellings,
    near_misses,
    read_labels,
)
from costfit.errors import CostfitError, Notice
from costfit.support.arrays import Floats
from costfit.support.limits import FEWEST_PEOPLE
from costfit.tables.cells import count_rows, quote, quote_some
from costfit.tables.levels import level_names
from costfit.tables.notation import Marks
from costfit.tables.numbers import read_numbers
from costfit.tables.table import Table

BLANK = ""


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
        notices = [] if self.keep_zeros else merged_spellings(table, column, self.named_labels)
        notices += near_misses(table, column, self.positive) if self.positive else []
        counts = level_counts(self._levels(table))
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
        unknown = self._unknown(level_counts(self._levels(table)))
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
        self._refuse_unknown(table, level_counts(labels))
        values = pl.Series([self.value_of(label) for label in level_names(labels)], dtype=pl.Float64)
        y = values.gather(labels.to_physical()) if len(values) else values.clear(len(table))
        return y.fill_null(0.0) if BLANK in (self.other_labels or ()) else y

    def holds(self, table: Table, labels: Collection[str]) -> Floats:
        """1 for each row that has one of these labels."""
        return holds_any(self._levels(table), labels).to_numpy().astype(float)

    def _levels(self, table: Table) -> pl.Series:
        column = table.find(self.name)
        if self.keep_zeros and table.cells(column).dtype.is_float():
            raise CostfitError(
                f"Column {quote(column)} of {table.name} holds numbers, and the model has labels that differ "
                "only by a final zero. Give the column as text."
            )
        return read_labels(table, column, self.keep_zeros)

    @property
    def named_labels(self) -> tuple[str, ...]:
        return self.class_labels or (self.positive or "", *(self.competing or ()))

    def value_of(self, label: str) -> float | None:
        key, named = label_key(label), [label_key(each) for each in self.named_labels]
        if self.class_labels:
            return float(named.index(key)) if key in named else None
        if key in named:
            return float(key == named[0])
        if self.binary:
            return float(TRUTH[key] == TRUTH.get(named[0])) if key in TRUTH else None
        return None if key in NO_LABEL and key not in map(label_key, self.other_labels or ()) else 0.0

    def _unknown(self, counts: dict[str, int]) -> dict[str, int]:
        known = {
            *map(label_key, (*self.named_labels, *(self.other_labels or ()))),
            *(TRUTH if self.binary else ()),
        }
        return {label: count for label, count in counts.items() if label_key(label) not in known | NO_LABEL}

    def _refuse_unknown(self, table: Table, counts: dict[str, int]) -> None:
        unknown, seen = self._unknown(counts), set(map(label_key, counts))
        absent = [] if self.binary else [label for label in self.named_labels if label_key(label) not in seen]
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
        listed = [*self.named_labels, *filter(None, self.other_labels or ())]
        raise CostfitError(
            f"Column {quote(self.name)} of {table.name} holds {quote_some(list(unknown))} "
            f"({count_rows(sum(unknown.values()))}), {cause}. Spell each label as training did "
            f"({'1 or 0, yes or no' if self.binary else quote_some(listed, 10)}), remove the rows whose "
            "outcome is unknown, or fit a new model."
        )
