"""How a table writes numbers and dates, for the cells that could be read in two ways.

`1,234` and `01/02/2024` are settled by the cells around them. Only the table's first rows are asked, so
that a cell is read alike whether the table comes whole or in batches.
"""

from dataclasses import dataclass, field
from functools import cached_property

import polars as pl

from costfit.data.cells import PADDING

HEAD_ROWS = 5_000

_BEFORE, _AFTER = r"^[-+−(\p{Sc}\s]*", r"[-)%\p{Sc}\s]*$"
TWO_WAYS = r"[1-9][0-9]{0,2}[.,][0-9]{3}"
"""Digits whose one mark may set off either decimals or thousands."""
WITH_POINT = r"(?:[0-9]+|[1-9][0-9]{0,2}(?:,[0-9]{2,3})*,[0-9]{3})(?:\.[0-9]*)?|\.[0-9]+"
WITH_COMMA = r"(?:[0-9]+|[1-9][0-9]{0,2}(?:\.[0-9]{3})+)(?:,[0-9]+)?|,[0-9]+"
DAY_AND_MONTH = r"^(\d{1,2})[-/.](\d{1,2})[-/.](\d{4}|\d{2})\b"


@dataclass(frozen=True)
class Notation:
    head: pl.DataFrame = field(default_factory=pl.DataFrame)
    """The table's first rows."""
    decimal: str | None = None
    """The decimal mark, where the user has named it."""
    separator: str | None = None
    """Between the cells of a text file."""
    date_order: str | None = None
    """Either "dmy" or "mdy", where the user has named it."""
    _marks: dict[str, set[str]] = field(default_factory=dict, init=False, repr=False)

    def decimal_mark(self, column: str, written: str) -> str | None:
        """The decimal mark to assume for a cell like 1.234 (`written` is ".") or 1,234; None if unknown."""
        if self.decimal:
            return self.decimal
        if len(own := self._marks_in(column)) == 1:
            return next(iter(own))
        if len(self._marks_anywhere) == 1:
            return next(iter(self._marks_anywhere))
        if self.separator == "," or (written == "." and self.separator != ";"):
            return "."
        return None

    def has_plain_points(self, column: str) -> bool:
        """Whether 1.234 means what it means to a program. Quick for the many tables where it does."""
        if not self.decimal and self.separator in (None, ",") and not self._has_doubtful_cells:
            return True
        return self.decimal_mark(column, ".") == "."

    def is_guess(self, column: str, mark: str) -> bool:
        """Whether a decimal mark rests on the kind of file alone, or on other columns alone."""
        if self.decimal or self._marks_in(column):
            return False
        return not self._marks_anywhere if mark == "." else self.separator in (None, ",")

    def day_first(self, column: str) -> bool | None:
        """Whether the day comes before the month in this column; None if no date there shows it."""
        return order_shown(self._text(column))

    def _marks_in(self, column: str) -> set[str]:
        if column not in self._marks:
            self._marks[column] = _marks_shown(self._text(column))
        return self._marks[column]

    @cached_property
    def _has_doubtful_cells(self) -> bool:
        """Whether any has a comma before a digit, or two points."""
        text = [cells for cells in self.head.head(HEAD_ROWS) if cells.dtype in _TEXT_TYPES]
        if not text:
            return False
        frame = pl.DataFrame({str(place): cells for place, cells in enumerate(text)})
        return any(frame.select(pl.all().cast(pl.String).str.contains(r",[0-9]|\.[0-9]+\.").any()).row(0))

    @cached_property
    def _marks_anywhere(self) -> set[str]:
        return _marks_shown(pl.concat([self._text(column) for column in self.head.columns] or [_NO_TEXT]))

    def _text(self, column: str) -> pl.Series:
        cells = self.head.get_column(column, default=_NO_TEXT).head(HEAD_ROWS).alias("")
        if cells.dtype not in _TEXT_TYPES:
            return _NO_TEXT
        return cells.cast(pl.String).drop_nulls().unique().str.strip_chars(PADDING)


_TEXT_TYPES = (pl.String, pl.Categorical, pl.Enum)
_NO_TEXT = pl.Series("", [], pl.String)


def order_shown(text: pl.Series) -> bool | None:
    """True where these dates show that the day is first, False where the month is, else None."""
    first, second = (text.str.extract(DAY_AND_MONTH, part).cast(pl.Int8, strict=False) for part in (1, 2))
    day_first, month_first = (first > 12).any(), (second > 12).any()
    if day_first != month_first:
        return day_first
    return True if not day_first and text.str.contains(r"^\d\d?\.\d\d?\.\d{4}").any() else None


def _marks_shown(text: pl.Series) -> set[str]:
    """The decimal marks of the cells that can be read in one way only."""
    cell = pl.first().str.replace_all(r"[\s'’]", "")
    point, comma = (cell.str.contains(f"{_BEFORE}(?:{form}){_AFTER}") for form in (WITH_POINT, WITH_COMMA))
    dollars = cell.str.contains(r"^[-+(]?[$£][0-9]{1,3},[0-9]{3}\)?$")
    text = text.filter(text.str.contains(r"[.,][0-9]"))
    if text.is_empty():
        return set()
    shown = text.to_frame().select(point=((point & ~comma) | dollars).any(), comma=(comma & ~point).any())
    return {mark for mark, is_shown in zip(".,", shown.row(0), strict=True) if is_shown}
