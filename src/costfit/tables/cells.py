"""What all kinds of column share: blanks, missing markers, and how cells are quoted in messages."""

import unicodedata
from collections.abc import Iterable
from datetime import datetime, time
from typing import Self

import polars as pl
from msgspec import Struct

from costfit.support.arrays import Mask

SPREADSHEET_ERRORS = ("#N/A", "#DIV/0!", "#VALUE!", "#REF!", "#NAME?", "#NUM!", "#NULL!")
MISSING_LEVELS = frozenset({"", "?", ".", "NaN", "nan", "null", "NULL", "<NA>", "\\N", *SPREADSHEET_ERRORS})
"""Missing in any column. `NA` and `None` are not here: they may be North America, or no symptom."""
MISSING_VALUES = frozenset({*map(str.lower, MISSING_LEVELS), "na", "n/a", "n.a.", "nat", "-", "--", "–", "—"})
"""In lower case: missing among numbers and dates."""

PADDING = " \t\r\n\0\x1a\u00a0\u2007\u2009\u202f\u200b\u3000\ufeff"


def tidy(text: str) -> str:
    """Text without padding, and with accents stored one way."""
    return unicodedata.normalize("NFC", text.strip(PADDING))


def is_missing_value(text: pl.Series) -> pl.Series:
    """Which of these stripped cells say that a number or a date is missing."""
    return text.str.to_lowercase().is_in(list(MISSING_VALUES)).fill_null(True)


def is_blank(cells: pl.Series) -> pl.Series:
    if cells.dtype != pl.String:
        return cells.is_null()
    return (cells.alias("").str.strip_chars(PADDING) == "").fill_null(True)


class Distinct(Struct, frozen=True):
    """A column as its distinct cells, so that each is read once however many rows hold it."""

    cells: pl.Series
    places: pl.Series
    """Each row's place among `cells`; null for an empty one."""

    @classmethod
    def of(cls, column: pl.Series) -> Self:
        cells = column.unique().drop_nulls()
        if cells.is_empty():
            return cls(cells, pl.repeat(None, len(column), dtype=pl.UInt8, eager=True))
        return cls(cells, column.replace_strict(cells, pl.int_range(len(cells), dtype=pl.UInt32, eager=True)))

    def spread(self, answers: pl.Series) -> pl.Series:
        """From an answer for each distinct cell to one for each row."""
        return answers.gather(self.places) if len(answers) else answers.clear(len(self.places))

    def among(self, rows: pl.Series | Mask) -> pl.Series:
        """The distinct cells of some rows."""
        return self.cells.gather(self.places.filter(pl.Series(rows)).unique().drop_nulls())


def as_text(value: object) -> str | None:
    """Any Python value, written as a text file would hold it."""
    if value is None or isinstance(value, str):
        return value
    if isinstance(value, bytes):
        return value.decode(errors="replace")
    if isinstance(value, float):
        if value.is_integer() and abs(value) < 1e21:
            return str(int(value))
        text = repr(float(value))
        return text + "0" if text[-4:-3] == "." and abs(value) >= 1 else text  # 1.234 could be 1,234
    if isinstance(value, datetime) and value.time() == time() and value.tzinfo is None:
        return str(value.date())
    return str(value)


def cell_text(value: object) -> str:
    """Any Python value as tidy text, which is empty for a missing one."""
    return tidy(as_text(value) or "")


def quote(text: object) -> str:
    """A user's text for a message: short, on one line, and unable to steer a terminal."""
    text = str(text)
    return repr(text if len(text) <= 60 else text[:57] + "...")


def quote_some(texts: Iterable[object], most: int = 5) -> str:
    texts = list(texts)
    rest = f" and {len(texts) - most:,} more" if len(texts) > most else ""
    return ", ".join(map(quote, texts[:most])) + rest


def count_rows(count: int) -> str:
    return "1 row" if count == 1 else f"{count:,} rows"
