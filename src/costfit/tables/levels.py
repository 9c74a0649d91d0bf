"""Cells as the levels of a category, spelled one way whatever kind of file they came from."""

import re
import unicodedata
from collections.abc import Callable, Mapping

import polars as pl

from costfit.tables.cells import MISSING_LEVELS, MISSING_VALUES, cell_text
from costfit.tables.table import Table

_DECIMAL = re.compile(r"(-?(?:0|[1-9][0-9]*))([.,])([0-9]+)")
_GUARDED_CODE = re.compile(r'^="([0-9]+)"$')  # how exports keep a spreadsheet from dropping leading zeros
_THOUSANDS = re.compile(r"-?[1-9][0-9]{0,2}[.,][0-9]{3}")


def read_levels(
    table: Table,
    column: str,
    *,
    codes: bool = False,
    width: int = 0,
    keep_zeros: bool = False,
    keep_spaces: bool = False,
) -> pl.Series:
    """A column as an Enum of its sorted levels: 1.0 is 1, TRUE is true, and 007 stays apart from 7.

    Among `codes`, NA is missing as it is among numbers. Digits are filled with zeros up to `width`.
    With `keep_zeros`, 1.10 stays apart from 1.1. Any run of spaces is one space, unless `keep_spaces`.
    """

    def level(cell: object) -> str | None:
        text = spell(cell, keep_zeros, lambda written: table.notation.decimal_mark(column, written))
        if text in MISSING_LEVELS or (codes and text.lower() in MISSING_VALUES):
            return None
        text = text if keep_spaces else " ".join(text.split())
        return text.zfill(width) if width and text.isdigit() else text

    def levels(distinct: pl.Series) -> pl.Series:
        if labels := table.value_labels.get(column):
            named = [level(labels.get(cell_text(cell), cell)) for cell in distinct]
            return as_category(pl.Series(named, dtype=pl.String))
        if not width and _are_digits(distinct):  # avoids the slow loop below for a column of ids
            return as_category(distinct.cast(pl.String))
        if distinct.dtype.is_temporal():
            distinct = distinct.cast(pl.String).str.replace(r"( 00:00:00)?\.0+$", "")
        return as_category(pl.Series([level(cell) for cell in distinct], dtype=pl.String))

    if (key := (column, codes, width, keep_zeros, keep_spaces)) not in table.levels_read:
        found = table.distinct(column)
        table.levels_read[key] = found.spread(levels(found.cells))
    return table.levels_read[key].clone()


def _are_digits(cells: pl.Series) -> bool:
    return cells.dtype.is_integer() or (cells.dtype == pl.String and cells.str.contains("^[0-9]+$").all())


def level_names(levels: pl.Series) -> pl.Series:
    assert isinstance(levels.dtype, pl.Enum)
    return levels.dtype.categories


def as_category(text: pl.Series) -> pl.Series:
    return text.cast(pl.Enum(text.drop_nulls().unique().sort()))


def renamed(levels: pl.Series, names: Mapping[str, str]) -> pl.Series:
    """Levels that get one name become one."""
    new = as_category(pl.Series([names.get(level, level) for level in level_names(levels)], dtype=pl.String))
    return new.gather(levels.to_physical()) if len(new) else levels


def level_key(level: str) -> str:
    """What spellings of one level share: no capitals, spaces or final full stop. 1 2 stays apart from 12."""
    if not any(map(str.isalpha, level)):
        return level
    return "".join(unicodedata.normalize("NFKC", level).lower().split()).rstrip(".")


def spell(
    cell: object, keep_zeros: bool = False, decimal_mark: Callable[[str], str | None] = lambda _: "."
) -> str:
    """The canonical spelling of a level."""
    text = _GUARDED_CODE.sub(r"\1", cell_text(cell))
    if text.lower() in ("true", "false"):
        return text.lower()
    if not (number := _DECIMAL.fullmatch(text)):
        return text
    whole, mark, fraction = number.groups()
    if _THOUSANDS.fullmatch(text):
        decimal = decimal_mark(mark)
        if decimal != mark:
            return text if decimal is None else whole + fraction
    if not fraction.strip("0"):
        return whole
    if mark == "," and decimal_mark(mark) != ",":  # a list of answers, such as 1,2
        return text
    return f"{whole}.{fraction if keep_zeros and isinstance(cell, str) else fraction.rstrip('0')}"
