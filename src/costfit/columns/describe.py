"""What was counted in a table's rows, as notices and as the report's list of columns."""

from collections.abc import Mapping, Sequence
from typing import Self

import numpy as np
import polars as pl
from msgspec import Struct
from msgspec.structs import replace

from costfit.columns.exclusions import Exclusion
from costfit.columns.schema import filled_in
from costfit.errors import Findings, Notice
from costfit.support.limits import FEWEST_PEOPLE
from costfit.support.numerics import rounded_ends
from costfit.tables.cells import quote, quote_some


class ColumnReading(Struct, frozen=True):
    """How one column was read, for the report."""

    name: str
    role: str
    """number, category, date, date part, target, group, weight, time, baseline or left out."""
    detail: str
    missing: int = 0


class Extent(Struct, frozen=True):
    """A feature's missing rows, and its number of levels or its range. An empty feature has neither."""

    missing: int
    levels: int = 0
    bounds: tuple[float, float] | None = None

    @classmethod
    def of(cls, values: pl.Series) -> Self:
        if (missing := values.null_count()) == len(values):
            return cls(missing)
        if isinstance(values.dtype, pl.Enum):
            return cls(missing, len(values.dtype.categories))
        numbers = values.to_numpy()
        return cls(missing, bounds=(np.fmin.reduce(numbers), np.fmax.reduce(numbers)))

    @property
    def is_constant(self) -> bool:
        """Being missing counts as a value."""
        values = self.levels if self.bounds is None else len(set(self.bounds))
        return values + (self.missing > 0) == 1

    def describe(self, role: str) -> str:
        if self.is_constant:
            return "empty" if self.missing else "constant"
        if self.bounds is None:
            return f"{self.levels:,} level{'s' * (self.levels != 1)}"
        return "" if role == "date" else "from {:.6g} to {:.6g}".format(*rounded_ends(*self.bounds))


class TableCounts(Struct, frozen=True):
    """What depends on all usable rows of a training table."""

    extents: Mapping[str, Extent]
    weight: float
    surveyed: bool
    groups: int
    groups_are_estimated: bool = False

    def describe(self, column: ColumnReading) -> ColumnReading:
        """Add the counts to what was inferred about a column."""
        if column.role == "group":
            about = "about " if self.groups_are_estimated else ""
            return replace(column, detail=f"{about}{self.groups:,} groups, each kept whole")
        if column.role == "weight":
            total = f"adding up to {self.weight:,.6g}"
            return replace(
                column, detail="sampling weights; each row is one case" if self.surveyed else total
            )
        if (extent := self.extents.get(column.name)) is None:
            return column
        detail = "; ".join(filter(None, (extent.describe(column.role), column.detail)))
        return replace(column, detail=detail, missing=extent.missing)

    def constant_columns(self, exclusions: Sequence[Exclusion]) -> list[Notice]:
        """A column that a rule of --exclude has left with one value is no surprise."""
        ruled = {each.column.name for each in exclusions}
        if not (names := [name for name, it in self.extents.items() if it.is_constant and name not in ruled]):
            return []
        subject = (
            f"Column {quote(names[0])} is" if len(names) == 1 else f"Columns {quote_some(names, 20)} are"
        )
        message = f"{subject} the same in every row that counts, and cannot affect a prediction."
        return [Notice("constant_column", message, "Leave such columns out with --drop.")]


def row_notices(findings: Findings) -> list[Notice]:
    """Notices of the rows that `read_rows` found to lack a target, a time, a baseline or a group."""
    cells = sorted(
        cell for (code, cell), rows in findings.items() if code == "unread_target" and rows >= FEWEST_PEOPLE
    )
    held = f" (the cells hold {quote_some(cells)})" if cells else ""
    notices = [
        Notice(
            "missing_target",
            "Left out {rows} with no target in column {column}{held}.",
            "If a blank means that nothing happened, fill it in.",
        ),
        Notice(
            "missing_time",
            "Left out {rows} with no time in column {column}.",
            "Fill those cells in to use the rows.",
        ),
        Notice(
            "missing_baseline",
            "Column {column} is empty in {rows}, which were judged as if they had the median score.",
            "Fill those cells in, for a fair comparison.",
        ),
        Notice(
            "missing_group",
            "Column {column} is empty in {rows}; each is a group of its own.",
            "Fill those cells in if the rows belong together.",
        ),
    ]
    return [
        filled_in(notice, column, rows, held=held)
        for notice in notices
        for (code, column), rows in findings.items()
        if code == notice.code
    ]
