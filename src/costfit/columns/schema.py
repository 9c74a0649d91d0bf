"""The rules by which a training table's columns were read, applied to any later table or batch.

What a rule makes of a cell never depends on the other rows of its batch.
"""

import math
from collections import Counter
from collections.abc import Collection, Sequence
from typing import Any, Literal

import msgspec
import numpy as np
import polars as pl
from msgspec.structs import replace

from costfit.columns.calendar import LEVELS, Part, cycle_and_place
from costfit.columns.placeholders import Placeholders
from costfit.errors import CostfitError, Findings, Notice
from costfit.support.arrays import Floats, Mask
from costfit.support.wording import plain_number
from costfit.tables.cells import count_rows, quote, quote_some
from costfit.tables.dates import clock_hours, read_dates
from costfit.tables.levels import as_category, level_key, level_names, read_levels, renamed
from costfit.tables.notation import Marks
from costfit.tables.numbers import read_numbers
from costfit.tables.table import Table

OTHER = "(other)"
TRUTHS = (("true", "t", "yes", "y", "1"), ("false", "f", "no", "n", "0"))
_READING_NOTICES = (
    Notice(
        "stray_words",
        "Column {column}, {rows}: the cell holds neither a number nor a date, and counts as missing.",
        "Correct those cells if they stand for values.",
    ),
    Notice(
        "placeholder_value",
        "Column {column}, {rows}: a placeholder such as -999, or an impossible value, counts as missing.",
        "If it is real, fit again with the column in --numeric.",
    ),
    Notice(
        "thousands_assumed",
        "Column {column}, {rows}: the mark in numbers like 1,234 or 1.234 was taken to set off thousands.",
        "If it marks decimals, pass --decimal comma or --decimal point.",
    ),
    Notice(
        "century_assumed",
        "Column {column}, {rows}: the year has two digits, and its century was assumed from training.",
        "If that may be wrong, write years with four digits.",
    ),
    Notice(
        "missing_column",
        "There is no column {column}, so predictions ignore its weekday, month or hour.",
        "Add it: the model was validated with them.",
    ),
    Notice(
        "percent_signs",
        "Column {column}, {rows}: percent signs are used otherwise than in training; the likelier scale was "
        "taken.",
        "Write all of the column's values in one way.",
    ),
)


class _Rule(msgspec.Struct, frozen=True, tag_field="kind", omit_defaults=True, forbid_unknown_fields=True):
    name: str

    def spell(self, value: Any) -> str:
        """A value that was read by this rule, as a person would write it."""
        return str(value)


class NumberRule(_Rule, frozen=True, tag="number"):
    unit: str = ""
    """What may follow each number, such as kg."""
    percent_signs: bool = False
    """Whether training numbers were written like 12%."""
    beyond_one: bool = False
    """Whether training values went beyond 1, and so were not proportions."""
    decimal: Literal[".", ","] | None = None
    """Training's decimal mark, where it had one."""
    thousands: bool = False
    """Whether the other mark set off thousands in training."""
    open_ends: bool = False
    """Whether a cell like >89 or 10+ is read as its number."""
    placeholders: Placeholders | None = None
    currency: str = ""
    """The sign, such as $, that training numbers had. It changes only words."""

    def read(self, table: Table, column: str, findings: Findings) -> pl.Series:
        return _emptied(self, self._as_written(table, column, findings), findings)

    def _as_written(self, table: Table, column: str, findings: Findings) -> pl.Series:
        if column in table.date_counts:
            return table.date_counts[column].alias("")
        numbers = read_numbers(table, column, self.unit, self.open_ends)
        _tally(findings, "stray_words", self.name, numbers.stray)
        _tally(findings, "thousands_assumed", self.name, numbers.assumed)
        if not (self.percent_signs or numbers.percent.any()):
            return numbers.checked(table, column)
        otherwise = numbers.present & (numbers.percent != self.percent_signs)
        _tally(findings, "percent_signs", self.name, otherwise)
        return replace(numbers, values=self._on_training_scale(numbers.values, otherwise)).checked(
            table, column
        )

    def spell(self, value: Any) -> str:
        if self.percent_signs:
            return f"{plain_number(100 * value)}%"
        return f"{plain_number(value)} {self.unit}".strip()

    def _on_training_scale(self, values: Floats, written_otherwise: Mask) -> Floats:
        """12% may be written 12 or 0.12 in another file. Take the one that fits the training values."""
        if self.percent_signs and not self.beyond_one:
            return np.where(written_otherwise & (np.abs(values) > 1), values / 100, values)
        if self.beyond_one and not self.percent_signs:
            return values * np.where(written_otherwise, 100, 1)
        return values


class CategoryRule(_Rule, frozen=True, tag="category"):
    """How a cell becomes a level (see `read_levels`). The marks are as for a number."""

    codes: bool = False
    width: int = 0
    keep_zeros: bool = False
    keep_spaces: bool = False
    decimal: Literal[".", ","] | None = None
    thousands: bool = False
    labels: dict[str, str] = {}
    """The level of each code, for a table that has no value labels of its own."""
    known: tuple[str, ...] = ()
    """Training's levels. Any other cell is looked up in `aliases`."""
    pooled: bool = False
    """Whether every level that is not known is read as OTHER."""

    def __post_init__(self) -> None:
        if not 0 <= self.width <= 100:
            raise ValueError("the width of a code must be from 0 to 100")

    def read(self, table: Table, column: str, findings: Findings) -> pl.Series:
        levels = self.levels(table, column)
        if self.pooled and OTHER in level_names(levels):
            _tally(findings, "pooled_level", self.name, levels == OTHER)
        return levels

    def aliases(self) -> dict[str, str]:
        """The known level that each `level_key` stands for: by its spelling, its code or its truth."""
        keys = list(map(level_key, self.known))
        counts = Counter(keys)
        found = {key: level for key, level in zip(keys, self.known, strict=True) if counts[key] == 1}
        truths = [[found[word] for word in words if word in found] for words in TRUTHS]
        if all(len(levels) == 1 for levels in truths):
            found |= {word: level for words, [level] in zip(TRUTHS, truths, strict=True) for word in words}
        return found | {level_key(code): level for code, level in self.labels.items()}

    def levels(self, table: Table, column: str) -> pl.Series:
        levels = read_levels(
            table,
            column,
            codes=self.codes,
            width=self.width,
            keep_zeros=self.keep_zeros,
            keep_spaces=self.keep_spaces,
        )
        if not (self.known or self.pooled):
            return levels
        if not (strange := set(level_names(levels)).difference(self.known)):
            return levels
        aliases = self.aliases()
        return renamed(
            levels, {it: aliases.get(level_key(it), OTHER if self.pooled else it) for it in strange}
        )


class DateRule(_Rule, frozen=True, tag="date"):
    """A date becomes days since 1970. A year of two digits is one of the hundred from `first_year`."""

    day_first: bool | None = None
    first_year: int | None = None
    dotted: bool = False
    placeholders: Placeholders | None = None

    def __post_init__(self) -> None:
        if self.first_year is not None and not 1000 <= self.first_year <= 9000:
            raise ValueError("the first year of a century must be from 1000 to 9000")

    def read(self, table: Table, column: str, findings: Findings) -> pl.Series:
        dates = read_dates(table, column, self.day_first, self.first_year or 1970, self.dotted)
        _tally(findings, "century_assumed", self.name, dates.short)
        _tally(findings, "stray_words", self.name, dates.stray)
        return _emptied(self, dates.checked(table, column), findings)

    def spell(self, value: Any) -> str:
        return str(np.datetime64(math.floor(value), "D"))


class PartRule(_Rule, frozen=True, tag="date_part"):
    """A category that is worked out from a date. Its own name is that of no column in the table."""

    part: Part
    date: DateRule

    def levels(self, hours: pl.Series) -> pl.Series:
        """From the date's `clock_hours`."""
        places = pl.Series(cycle_and_place(self.part, hours.fill_null(0).to_numpy())[1])
        return as_category(pl.Series(LEVELS[self.part]).gather(places.set(hours.is_null(), None)))


ColumnRule = NumberRule | CategoryRule | DateRule
Rule = ColumnRule | PartRule


class Schema(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """How to read each column that a model uses."""

    columns: tuple[Rule, ...]
    decision_inputs: tuple[NumberRule, ...] = msgspec.field(default=(), name="amounts")
    """Those that the decision reads, whether or not they are features too."""
    measures: tuple[NumberRule | DateRule, ...] = ()
    """Those of the target, the baseline and the time, for `empty_placeholders`."""

    def __post_init__(self) -> None:
        if len(set(self.names)) < len(self.columns):
            raise ValueError("two columns have one name")

    @property
    def names(self) -> list[str]:
        """Of the features, the parts of dates among them."""
        return [rule.name for rule in self.columns]

    @property
    def parts(self) -> list[PartRule]:
        return [rule for rule in self.columns if isinstance(rule, PartRule)]

    @property
    def inputs(self) -> dict[str, ColumnRule]:
        """The table's columns that the features come from."""
        rules = (rule.date if isinstance(rule, PartRule) else rule for rule in self.columns)
        return {rule.name: rule for rule in rules}

    @property
    def units(self) -> dict[str, str]:
        """What one step of a column is called, where that is known."""
        dates = {rule.name: "day" for rule in self.columns if isinstance(rule, DateRule)}
        numbers = (rule for rule in self.columns if isinstance(rule, NumberRule))
        return dates | {rule.name: unit for rule in numbers if (unit := rule.unit or rule.currency)}

    def read(self, table: Table, training: bool = False) -> tuple[pl.DataFrame, Findings]:
        """The features, under their training names and in their training order, a row for each row.

        Training's decimal marks settle ambiguous numbers in later tables, but not in `training` itself.
        """
        located, parts = self._locate(table), self.parts
        jobs = [(rule, located[name]) for name, rule in self.inputs.items() if name in located]
        if not training:
            marked = [(rule, column) for rule, column in jobs if not isinstance(rule, DateRule)]
            table = table.with_training_marks(
                {column: Marks(rule.decimal, rule.thousands) for rule, column in marked}
            )

        def read_column(job: tuple[ColumnRule, str]) -> tuple[dict[str, pl.Series], Findings]:
            rule, column = job
            findings: Findings = Counter()
            values = {rule.name: rule.read(table, column, findings)}
            if own := [part for part in parts if part.date.name == rule.name]:
                hours = clock_hours(table, column, values[rule.name])
                hours = hours.set(values[rule.name].is_null(), None)  # a placeholder has no weekday
                values |= {part.name: part.levels(hours) for part in own}
            return values, findings

        read = table.for_columns(read_column, jobs)
        values = {name: each for own, _ in read for name, each in own.items()}
        findings = Counter({key: count for _, found in read for key, count in found.items()})
        for part in parts:
            if part.date.name not in located:
                values[part.name] = part.levels(pl.repeat(None, len(table), dtype=pl.Int64, eager=True))
                findings["missing_column", part.date.name] = len(table)
        features = {name: values[name] for name in self.names}
        return pl.DataFrame(features or None, height=len(table)), findings

    def _locate(self, table: Table) -> dict[str, str]:
        """Each input's column. That of --time, which gives parts alone, may be absent beside others."""
        found, features = {name: table.matches(name) for name in self.inputs}, set(self.names)
        if len(found) > 1:
            found = {name: columns for name, columns in found.items() if columns or name in features}
        # Of two training columns Age and AGE, one column cannot stand for both.
        absent = [
            name for name, columns in found.items() if all(it != name and it in found for it in columns)
        ]
        if absent:
            raise CostfitError(
                f"{table.name} lacks the column{'s' * (len(absent) > 1)} {quote_some(absent, 10)}, which the "
                f"model needs. Add or rename {'them' if len(absent) > 1 else 'it'}. "
                f"Its columns are {quote_some(table.frame.columns, 20)}."
            )
        return {name: table.find(name) for name in found}


def empty_placeholders(table: Table, rules: Sequence[NumberRule | DateRule]) -> Table:
    """The table without the placeholders of those columns, where it has them."""
    for rule in rules:
        if rule.placeholders and len(table) and table.matches(rule.name):
            column, marked = table.find(rule.name), table
            if isinstance(rule, NumberRule):
                marked = table.with_training_marks({column: Marks(rule.decimal, rule.thousands)})
            values = msgspec.structs.replace(rule, placeholders=None).read(marked, column, Counter())
            if (found := rule.placeholders.among(values.to_numpy(), isinstance(rule, DateRule))).any():
                cells = table.frame.get_column(column).alias("")
                cells = cells.zip_with(pl.Series(~found), cells.clear(len(cells)))
                table = replace(table, frame=table.frame.with_columns(cells.alias(column)))
    return table


def reading_notices(findings: Findings, skip: Collection[str] = ()) -> list[Notice]:
    """Notices of what `Schema.read` found. Other codes, and those in `skip`, are ignored."""
    templates = {notice.code: notice for notice in _READING_NOTICES if notice.code not in skip}
    return [
        filled_in(templates[code], column, rows)
        for (code, column), rows in findings.items()
        if code in templates
    ]


def filled_in(template: Notice, column: str, rows: int, **more: str) -> Notice:
    """A notice whose message had places for a column and a count of rows."""
    message = template.message.format(column=quote(column), rows=count_rows(rows), **more)
    return replace(template, message=message)


def _emptied(rule: NumberRule | DateRule, values: pl.Series, findings: Findings) -> pl.Series:
    if rule.placeholders is None:
        return values
    found = rule.placeholders.among(values.to_numpy(), isinstance(rule, DateRule))
    _tally(findings, "placeholder_value", rule.name, found)
    return values.set(pl.Series(found), None) if found.any() else values


def _tally(findings: Findings, code: str, column: str, concerned: pl.Series | Mask) -> None:
    if concerned.any():
        findings[code, column] += int(concerned.sum())
