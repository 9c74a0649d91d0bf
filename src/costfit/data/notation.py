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
TWO_WAYS = r"[1-9]\d{0,2}[.,]\d{3}"
"""Digits whose one mark may set off either decimals or thousands."""
WITH_POINT = r"(?:\d+|[1-9]\d{0,2}(?:,\d{2,3})*,\d{3})(?:\.\d*)?|\.\d+"
WITH_COMMA = r"(?:\d+|[1-9]\d{0,2}(?:\.\d{3})+)(?:,\d+)?|,\d+"
DAY_AND_MONTH = r"^(\d{1,2})[-/.](\d{1,2})[-/.](\d{4}|\d{2})\b"


@dataclass(frozen=True)
class Notation:
    head: pl.DataFrame = field(default_factory=pl.DataFrame)
    """The table's first rows."""
    decimal: str | None = None
    """The decimal mark, where the user has named it."""
    separator: str | None = None
    """Between the cells of a text file."""

    def decimal_mark(self, column: str, written: str) -> str | None:
        """The decimal mark to assume for a cell like 1.234 (`written` is ".") or 1,234; None if unknown."""
        if self.decimal:
            return self.decimal
        if len(own := _marks_shown(self._text(column))) == 1:
            return own.pop()
        if written == "." and self.separator in (None, ","):
            return "."
        if len(self._marks_anywhere) == 1:
            return next(iter(self._marks_anywhere))
        if self.separator == "," or (written == "." and self.separator != ";"):
            return "."
        return None

    def is_shown(self) -> bool:
        """Whether anything but the kind of file speaks for a decimal mark."""
        return bool(self.decimal or self._marks_anywhere)

    def day_first(self, column: str) -> bool | None:
        """Whether the day comes before the month in this column; None if no date there shows it."""
        return order_shown(self._text(column))

    @cached_property
    def _marks_anywhere(self) -> set[str]:
        return _marks_shown(pl.concat([self._text(column) for column in self.head.columns] or [_NO_TEXT]))

    def _text(self, column: str) -> pl.Series:
        cells = self.head.get_column(column, default=_NO_TEXT).head(HEAD_ROWS).alias("")
        if cells.dtype not in (pl.String, pl.Categorical, pl.Enum):
            return _NO_TEXT
        return cells.cast(pl.String).drop_nulls().unique().str.strip_chars(PADDING)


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

    def written(form: str) -> pl.Series:
        return text.str.contains(f"{_BEFORE}(?:{form}){_AFTER}")

    text = text.filter(text.str.contains(r"[.,]\d")).str.replace_all(r"[\s'’]", "")
    point, comma = written(WITH_POINT), written(WITH_COMMA)
    dollars = written(TWO_WAYS) & text.str.contains(r"[$£]\d+,")
    return {mark for mark, shown in ((".", (point & ~comma) | dollars), (",", comma & ~point)) if shown.any()}
