"""How a table writes numbers and dates, for the cells that could be read in two ways.

`1,234` and `01/02/2024` are settled by the cells around them: by all rows of a whole table, and by the first
rows of one that comes in batches, so that every batch is read alike.
"""

from collections.abc import Mapping
from functools import cached_property
from typing import Literal, NamedTuple, Self, cast

import polars as pl
from msgspec import Struct, field
from msgspec.structs import replace

from costfit.tables.cells import PADDING

HEAD_ROWS = 5_000
"""How many first rows decide the notation of a table in batches: few enough to read before the first."""

_BEFORE, _AFTER = r"^[-+−(\p{Sc}\s]*", r"[-)%\p{Sc}\s]*$"
TWO_WAYS = r"[1-9][0-9]{0,2}[.,][0-9]{3}"
"""Digits whose one mark may set off either decimals or thousands."""
WITH_POINT = r"(?:[0-9]+|[1-9][0-9]{0,2}(?:,[0-9]{2,3})*,[0-9]{3})(?:\.[0-9]*)?|\.[0-9]+"
WITH_COMMA = r"(?:[0-9]+|[1-9][0-9]{0,2}(?:\.[0-9]{3})+)(?:,[0-9]+)?|,[0-9]+"
DAY_AND_MONTH = r"^\s*(\d{1,2})[-/.](\d{1,2})[-/.](\d{4}|\d{2})\b"
TEXT_TYPES = (pl.String, pl.Categorical, pl.Enum)

_DOUBTFUL = r",[0-9]|\.[0-9]+\."  # without such cells, nothing shows a decimal comma
_PLAIN_DECIMAL = r"^-?(?:0\.[0-9]+|[0-9]+\.(?:[0-9]{1,2}|[0-9]{4,}))$"
_NO_TEXT = pl.Series("", [], pl.String)

Mark = Literal[".", ","]


class Marks(NamedTuple):
    """How training wrote the numbers of one column."""

    decimal: Mark | None = None
    thousands: bool = False
    """Whether the other mark set off thousands."""


class Notation(Struct, frozen=True, dict=True):
    head: pl.DataFrame = field(default_factory=pl.DataFrame)
    """The rows from which the notation is inferred."""
    decimal: str | None = None
    """The decimal mark, where the user has named it."""
    separator: str | None = None
    """Between the cells of a text file."""
    date_order: str | None = None
    """Either "dmy" or "mdy", where the user has named it."""
    trained: Mapping[str, Marks] = field(default_factory=dict)

    @cached_property
    def _marks(self) -> dict[str | None, set[str]]:
        """The marks that each column shows, and under None those of all columns."""
        return {}

    @cached_property
    def _plain(self) -> dict[str, bool]:
        return {}

    def with_training_marks(self, trained: Mapping[str, Marks]) -> Self:
        """A copy that knows training's marks for some columns, and shares this one's caches."""
        notation = replace(self, trained=trained)
        vars(notation).update(_marks=self._marks, _plain=self._plain)
        return notation

    def is_plain(self, column: str) -> bool:
        """Whether a column holds decimals as a program writes them: the common case, and quick to see."""
        if column not in self._plain:
            text = self._text(column)
            self._plain[column] = (
                len(text) > 0
                and text.head(100).str.contains(_PLAIN_DECIMAL).any()
                and text.cast(pl.Float64, strict=False).null_count() == text.null_count()
            )
        return self._plain[column] and self.decimal != ","

    def decimal_mark(self, column: str, written: str) -> str | None:
        """The decimal mark to assume for a cell like 1.234 (`written` is ".") or 1,234; None if unknown."""
        if self.decimal:
            return self.decimal
        if len(own := self._marks_in(column)) == 1:
            return next(iter(own))
        if self._trained(column).decimal:
            return self._mark_after_training(column, written)
        if len(anywhere := self._marks_anywhere()) == 1:
            return next(iter(anywhere))
        if self.separator == "," or (written == "." and self.separator != ";"):
            return "."
        return None

    def _mark_after_training(self, column: str, written: str) -> str | None:
        """Training's mark, unless this table is evidently written in another way."""
        mark, thousands = self._trained(column)
        other = "," if mark == "." else "."
        if self._marks_anywhere() == {other}:
            formerly = {self._trained(name).decimal for name in self.head.columns if self._marks_in(name)}
            if mark in formerly or (written == other and not thousands):
                return other
            return None if None in formerly else mark
        if written == other and not thousands and not self._marks_anywhere():
            return {(".", ","): ".", (",", ";"): None}.get((written, self.separator or ""), mark)
        return mark

    def settled(self, column: str) -> Marks:
        """What a model should remember of a training column."""
        if self.is_plain(column):
            return Marks(".")
        text = self._text(column)
        if not len(text) or not text.str.contains_any([".", ","]).any():
            return Marks(cast(Mark | None, self.decimal) if len(text) else None)
        own = self._marks_in(column)
        if len(own) == 1 and not self.decimal:
            mark: str | None = next(iter(own))
        elif len(two_ways := text.filter(text.str.contains(rf"^\D*{TWO_WAYS}\D*$"))):
            mark = self.decimal_mark(column, "," if "," in two_ways[0] else ".")
        else:
            mark = next(iter(own)) if len(own) == 1 else self.decimal
        grouped = r"\d,\d{3}" if mark == "." else r"\d\.\d{3}"
        return Marks(cast(Mark | None, mark), mark is not None and text.str.contains(grouped).any())

    def contradicts(self, column: str, cells: pl.Series) -> pl.Series | None:
        """Which cells of a batch show that numbers like 1,234 were given the wrong mark; None if none do."""
        if self.decimal or len(cells) == 0 or cells.dtype != pl.String or self._marks_in(column):
            return None
        for shown in marks_shown(cells):
            both = pl.concat([self._text(column), cells])
            for written in both.str.extract(r"^\D*[1-9]\d{0,2}([.,])\d{3}\D*$").drop_nulls().unique():
                if self.decimal_mark(column, written) not in (shown, None):
                    return shows_mark(cells, shown)
        return None

    def is_guess(self, column: str, mark: str) -> bool:
        """Whether only the kind of file, or only other columns, suggest that a mark sets off thousands."""
        if self.decimal or self._marks_in(column) or self._trained(column) == (mark, True):
            return False
        if self._trained(column).decimal:
            return mark not in self._marks_anywhere()
        return not self._marks_anywhere() if mark == "." else self.separator in (None, ",")

    def day_first(self, column: str) -> bool | None:
        """Whether the day comes before the month, as the user says or the column shows; else None."""
        if self.date_order:
            return self.date_order == "dmy"
        day_first, month_first = (shows_order(self._text(column), order).any() for order in (True, False))
        return day_first if day_first != month_first else None

    def has_dotted_dates(self, column: str) -> bool:
        return self._text(column).str.contains(r"^\s*\d\d?\.\d\d?\.\d{4}").any()

    def _trained(self, column: str) -> Marks:
        return self.trained.get(column, Marks())

    def _marks_in(self, column: str) -> set[str]:
        if column not in self._marks:
            self._marks[column] = {"."} if self.is_plain(column) else marks_shown(self._text(column))
        return self._marks[column]

    def _marks_anywhere(self) -> set[str]:
        if None not in self._marks:
            self._marks[None] = set().union(*map(self._marks_in, self.head.columns))
        return self._marks[None]

    def _text(self, column: str) -> pl.Series:
        cells = self.head.get_column(column, default=_NO_TEXT)
        kind = cells.dtype
        if kind.is_numeric() or kind not in TEXT_TYPES:
            return _NO_TEXT
        return cells.alias("") if kind == pl.String else cells.alias("").cast(pl.String)


def shows_order(text: pl.Series, day_first: bool) -> pl.Series:
    """Which cells are dates that can be read in this order only."""
    day, month = r"(?:1[3-9]|2\d|3[01])", r"(?:0?[1-9]|1[012])"
    first, second = (day, month) if day_first else (month, day)
    return text.str.contains(rf"^\s*{first}[-/.]{second}[-/.](?:\d{{4}}|\d\d)\b").fill_null(False)


def marks_shown(text: pl.Series) -> set[str]:
    """The decimal marks of the cells that can be read in one way only."""
    text = text.filter(text.str.contains(r"[.,][0-9]"))
    if text.is_empty():
        return set()
    return {
        mark
        for mark, cells in ((".", text), (",", text.filter(text.str.contains(_DOUBTFUL))))
        if len(cells) and (shows_mark(cells.head(100), mark).any() or shows_mark(cells.unique(), mark).any())
    }


def shows_mark(text: pl.Series, mark: str) -> pl.Series:
    """Which cells are numbers only if `mark` is the decimal mark."""
    cell = pl.first().str.strip_chars(PADDING).str.replace_all(r"[\s'’]", "")
    point, comma = (cell.str.contains(f"{_BEFORE}(?:{form}){_AFTER}") for form in (WITH_POINT, WITH_COMMA))
    dollars = cell.str.contains(r"^[-+(]?[$£][0-9]{1,3},[0-9]{3}\)?$")
    shown = (point & ~comma) | dollars if mark == "." else comma & ~point
    return text.to_frame().select(shown.fill_null(False)).to_series()
