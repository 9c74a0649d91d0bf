"""Named columns as they were found, before anything is known about what they mean."""

import re
from collections import Counter
from collections.abc import Callable, Container, Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from itertools import count
from typing import Self

import numpy as np
import polars as pl
from msgspec import Struct, field
from msgspec.structs import replace

from costfit.errors import CostfitError, Notice
from costfit.support.arrays import Ints, Mask
from costfit.support.limits import check_columns
from costfit.support.spelling import did_you_mean
from costfit.support.threads import Item, Outcome, spread_if_long
from costfit.tables.cells import Distinct, cell_text, quote, quote_some, tidy
from costfit.tables.notation import Marks, Notation


class Table(Struct, frozen=True, dict=True):
    """A whole table, or one batch of its rows."""

    frame: pl.DataFrame
    name: str
    """What messages call it."""
    notices: tuple[Notice, ...] = ()
    row_numbers: Ints | None = None
    """Where each row stands in its file, as a spreadsheet would number it; None counts from 1."""
    notation: Notation = field(default_factory=Notation)
    value_labels: Mapping[str, Mapping[str, str]] = field(default_factory=dict)
    """For some columns, the label of each code. A category is read by its labels, a number by its codes."""
    date_counts: Mapping[str, pl.Series] = field(default_factory=dict)
    """For some columns of dates, the months or days that the file counts, for a model that learned those."""

    @cached_property
    def _distinct(self) -> dict[str, Distinct]:
        return {}

    @cached_property
    def levels_read(self) -> dict[tuple[object, ...], pl.Series]:
        """What `read_levels` has found, by its arguments."""
        return {}

    def __len__(self) -> int:
        return self.frame.height

    def find(self, name: object) -> str:
        """The column that a user means by `name`, whatever its letter case and spacing."""
        matches = self.matches(name)
        if len(matches) == 1:
            return matches[0]
        if matches:
            raise CostfitError(
                f"{quote(name)} fits more than one column of {self.name}: {quote_some(matches)}. "
                "Spell it exactly, or rename one."
            )
        raise CostfitError(
            f"{self.name} has no column {quote(name)}.{did_you_mean(name, self.frame.columns, name_key)} "
            f"Its columns are {quote_some(self.frame.columns, 20)}."
        )

    def find_all(self, names: Iterable[object] | str) -> list[str]:
        """Several columns, each once. `a,b` means two unless a column has just that name."""
        found: list[str] = []
        for name in [names] if isinstance(names, str) else names:
            found += map(self.find, [name] if self.matches(name) else str(name).split(","))
        return list(dict.fromkeys(found))

    def matches(self, name: object) -> list[str]:
        similar = self._by_key.get(name_key(name), [])
        return [column for column in similar if column == tidy(str(name))] or similar or self._twins(name)

    def _twins(self, name: object) -> list[str]:
        twins = [column for n in (1, 2) for column in self._by_key.get(name_key(f"{name} ({n})"), [])]
        return twins if len(twins) > 1 else []

    def cells(self, column: str) -> pl.Series:
        """A column as numbers, truth values, dates or text.

        It has no name, since polars would take one like `*` or `^a$` for a pattern.
        """
        cells = self.frame.get_column(column).alias("")
        kind = cells.dtype
        if kind.is_float():
            return pl.Series(cells.cast(pl.Float64).to_numpy(), nan_to_null=True)
        if kind.is_decimal():
            return cells.cast(pl.Float64 if kind.scale else pl.Int128)  # type: ignore[attr-defined]
        if kind == pl.Duration:
            return cells.dt.total_microseconds() / 86_400e6
        if kind.is_integer() or kind in (pl.String, pl.Boolean, pl.Date, pl.Datetime):
            return cells
        try:
            return cells.cast(pl.String)
        except pl.exceptions.PolarsError as error:
            raise CostfitError(
                f"Column {quote(column)} of {self.name} holds values of type {kind}, which are neither "
                "numbers nor text. Turn it into plain columns, or leave it out with --drop."
            ) from error

    def distinct(self, column: str) -> Distinct:
        """A column's distinct `cells`, found once."""
        if column not in self._distinct:
            self._distinct[column] = Distinct.of(self.cells(column))
        return self._distinct[column]

    def known_distinct(self, column: str) -> Distinct | None:
        """The same, only if they have been found already."""
        return self._distinct.get(column)

    def labels_in_use(self, column: str) -> dict[str, str]:
        """The value labels of the codes that a column holds."""
        if not (labels := self.value_labels.get(column)):
            return {}
        codes = {cell_text(cell) for cell in self.distinct(column).cells}
        return {code: label for code, label in labels.items() if code in codes}

    def is_labelled(self, column: str) -> bool:
        """Whether most of a column's distinct values have labels."""
        return 2 * len(self.labels_in_use(column)) > len(self.distinct(column).cells)

    def for_columns(self, work: Callable[[Item], Outcome], jobs: Sequence[Item]) -> list[Outcome]:
        """Do a job on each of several columns, in threads if the columns are long."""
        return spread_if_long(len(self), work, jobs)

    def place(self, column: str, faulty: pl.Series | Mask) -> str:
        """The start of a message about the first of some cells: file, row, column and content."""
        row = int(np.argmax(np.asarray(faulty)))
        cell = self.cells(column)[row]
        content = "is empty" if cell is None else f"holds {quote(cell)}"
        return f"{self.name}, row {self.number(row)}: column {quote(column)} {content}"

    def number(self, position: int) -> int:
        return position + 1 if self.row_numbers is None else int(self.row_numbers[position])

    def keep(self, wanted: pl.Series) -> Self:
        """The rows where `wanted` is true, under their old numbers."""
        if wanted.all():
            return self
        numbers = np.arange(1, len(self) + 1) if self.row_numbers is None else self.row_numbers
        counts = {name: cells.filter(wanted) for name, cells in self.date_counts.items()}
        frame = self.frame.filter(wanted)
        return replace(self, frame=frame, row_numbers=numbers[wanted.to_numpy()], date_counts=counts)

    def with_training_marks(self, trained: Mapping[str, Marks]) -> Self:
        """The same rows, to be read knowing how training wrote some columns."""
        return replace(self, notation=self.notation.with_training_marks(trained))

    @cached_property
    def _by_key(self) -> dict[str, list[str]]:
        columns: dict[str, list[str]] = {}
        for column in self.frame.columns:
            columns.setdefault(name_key(column), []).append(column)
        return columns


def name_key(name: object) -> str:
    """What is left of a column's name when letter case, the kind of space and a comment's # are ignored."""
    return re.sub(r"[\s_]+", " ", tidy(str(name)).casefold().removeprefix("#").strip())


def column_names(headings: Sequence[object], table: str) -> list[str]:
    """Tidy names for a header's cells. Twins are all numbered, so that their bare name picks neither."""
    check_columns(len(headings), table)
    names = [tidy(str(heading)) or f"(column {place})" for place, heading in enumerate(headings, 1)]
    uses = Counter(names)
    numbered = {name: _numbered(name, uses) for name in uses if uses[name] > 1}
    return [next(numbered[name]) if name in numbered else name for name in names]


def _numbered(name: str, taken: Container[str]) -> Iterator[str]:
    return (twin for number in count(1) if (twin := f"{name} ({number})") not in taken)


def is_unnamed(column: str) -> bool:
    """Whether a column came without a heading, as row labels do from pandas, Arrow and R."""
    return bool(re.fullmatch(r"\(column \d+\)|Unnamed: \d+|__index_level_\d+__", column))
