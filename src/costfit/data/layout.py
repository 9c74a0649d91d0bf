"""Finding the table in a grid of cells: below titles and units, above totals and footnotes.

A row is taken for anything but data only on good evidence, and a warning then names it.
"""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from statistics import median_high

import numpy as np
import polars as pl

from costfit.data.cells import MISSING_VALUES, as_text, is_blank, quote, tidy
from costfit.data.numbers import read_numbers
from costfit.data.table import Table, name_key
from costfit.errors import CostfitError, Notice

TOP_ROWS = 100
"""The header is sought among this many rows that are not blank."""
BOTTOM_ROWS = 500
"""A last row is judged against this many rows above it."""

Row = Sequence[str]

_VALUE = re.compile(  # a number, a date or a truth value; not a range like 0/1 or 1-5
    r"(?!\d{1,3}[-/]\d{1,3}$)[-+−($€£¥\s]*[.,]?\d[-\d.,:/'\s]{0,40}(e[-+]?\d+)?[-)%$€£¥\s]{0,4}|true|false",
    re.IGNORECASE,
)
_UNIT = re.compile(
    r"\(\D[^()]*\)|\[\D[^\[\]]*\]|[%$€£¥#]|°[cf]?|[kmµμnc]?(g|m|l|s|mol)[²³23]?|\w+/\w+[²³]?|"
    r"years?|yrs?|months?|weeks?|days?|hours?|h|min|minutes|sec|seconds|mmhg|bpm|lbs?|ft|usd|eur|gbp|"
    r"dollars|percent|count|units?|kwh?|ppm|yyyy-mm-dd",
    re.IGNORECASE,
)
_TOTAL = re.compile(
    r"((grand|sub|overall|column)[ -]?)?(totals?|sums?|summe|gesamt(summe)?|totale|totaal|average|mean)"
    r"\s*(:|\(.*\))?",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Header:
    cells: Row
    first_data: int
    """The position of the first row below the header and its units."""
    notices: tuple[Notice, ...]


def find_header(rows: Sequence[Row], numbers: Sequence[int], table: str, wanted: Collection[str]) -> Header:
    """Find the header among a grid's first rows. `wanted` are names that it is expected to hold."""
    filled = [place for place, row in enumerate(rows) if _count(row)][:TOP_ROWS]
    if not filled:
        raise CostfitError(f"{table} is empty. Give a table with a header and rows.")
    grid = [[tidy(cell) for cell in rows[place]] for place in filled]
    at = _by_names(grid, wanted, _by_shape(grid, filled))
    notices = []
    if at:
        notices.append(_skipped(table, numbers[filled[0]], grid[0], "a title above the header", at - 1))
    if at + 1 < len(grid) and _is_units(grid[at + 1], grid[at + 2 :]):
        notices.append(_skipped(table, numbers[filled[at + 1]], grid[at + 1], "units"))
        return Header(grid[at], filled[at + 1] + 1, tuple(notices))
    return Header(grid[at], filled[at] + 1, tuple(notices))


def without_footer(table: Table) -> Table:
    """A table, or its last batch, without the blank rows, totals and footnotes at its end."""
    filled = (~blank_rows(table.frame)).arg_true().to_list()[-BOTTOM_ROWS:] if len(table) else []
    notices = list(table.notices)
    while len(filled) > 1 and len(notices) < TOP_ROWS and (kind := _footer_kind(table, filled)):
        last = filled.pop()
        notices.append(_skipped(table.name, table.number(last), _texts(table, last), kind))
    end = filled[-1] + 1 if filled else 0
    return replace(table.keep(pl.int_range(len(table), eager=True) < end), notices=tuple(notices))


def blank_rows(frame: pl.DataFrame) -> pl.Series:
    """Which rows have nothing in any cell."""
    candidates = pl.int_range(frame.height, eager=True)
    for cells in frame:
        if candidates.is_empty():
            break
        if not cells.dtype.is_object():
            candidates = candidates.filter(is_blank(cells.alias("").gather(candidates)))
    return pl.repeat(False, frame.height, eager=True).scatter(candidates, True)


def count_names(row: Row, wanted: Collection[str]) -> int:
    return len(set(map(name_key, row)) & set(map(name_key, wanted)))


def _by_names(grid: Sequence[Row], wanted: Collection[str], by_shape: int) -> int:
    """The row that holds the most wanted names, where that is not the one that looks like a header."""
    keys = set(map(name_key, wanted))

    def hits(place: int) -> int:
        return len(keys.intersection(map(name_key, grid[place])))

    if not keys or hits(by_shape) == len(keys):
        return by_shape
    best = max(range(len(grid)), key=lambda place: (hits(place), _count(grid[place])))
    if hits(best) <= hits(by_shape):
        return by_shape
    # A single hit further down may be a cell of data that happens to spell the name.
    is_data = not _is_words(grid[best]) or _recurs(grid[best], grid[best + 1 :])
    return by_shape if best > by_shape and hits(best) == 1 and is_data else best


def _by_shape(grid: Sequence[Row], places: Sequence[int]) -> int:
    """The first row that is about as full as the data, unless the next makes a better header."""
    counts = [_count(row) for row in grid]
    width = median_high(counts[len(counts) // 2 :])
    if width == 1:
        width = next((count for count in counts[1:6] if count > 1), 1) if counts[0] == 1 else counts[0]
    at = next((place for place, count in enumerate(counts) if count > width / 2), 0)
    if at and counts[at - 1] == len(grid[at - 1]) - 1 and not grid[at - 1][0] and not _is_words(grid[at]):
        at -= 1  # a header over row labels and one column
    while at + 1 < len(grid):
        row, below = grid[at], grid[at + 1]
        sparser = counts[at] + (not row[0]) < counts[at + 1]
        doubtful = (
            sparser or row[0].endswith(":") or len(set(filter(None, row))) < counts[at] or not _is_words(row)
        )
        doubtful |= places[at + 1] > places[at] + 1
        if not (row[0].endswith(":") or (doubtful and _heads(below, grid[at + 2 :]))):
            break
        at += 1
    return at


def _heads(row: Row, below: Sequence[Row]) -> bool:
    """Whether a row is all distinct words that never come again, and stands over some numbers."""
    names = list(filter(None, row))
    if not _is_words(row) or len(set(names)) < len(names) or _recurs(row, below):
        return False
    words = _words(_over_values(row, below))
    return 2 * sum(bool(_UNIT.fullmatch(word)) for word in words) < len(words)


def _is_units(row: Row, below: Sequence[Row]) -> bool:
    if not _is_words(row) or _recurs(row, below):
        return False
    if not below:
        return all(cell.startswith(("(", "[")) and _UNIT.fullmatch(cell) for cell in row if cell)
    if words := _words(_over_values(row, below)):
        return any(map(_UNIT.fullmatch, words)) or len(set(words)) > 2
    # Dashes say "no unit", unless they are how this table says "missing".
    return set(row) <= {"", "-"} and _count(row) > 1 and not any("-" in other for other in below)


def _over_values(row: Row, below: Sequence[Row]) -> list[str]:
    """The row's cells in the columns that hold numbers or dates further down."""

    def holds_values(place: int) -> bool:
        cells = [cell for cell in _column(below[:20], place) if cell.lower() not in MISSING_VALUES]
        return 2 * sum(bool(_VALUE.fullmatch(cell)) for cell in cells) > len(cells)

    return [cell for place, cell in enumerate(row) if holds_values(place)]


def _recurs(row: Row, below: Sequence[Row]) -> bool:
    return any(_words([cell]) and cell in _column(below, place) for place, cell in enumerate(row))


def _footer_kind(table: Table, filled: list[int]) -> str | None:
    """What the last of the `filled` rows is, unless it is data."""
    *above, last = filled
    row = _texts(table, last)
    words = _words(row)
    lone = len(row) > 1 and _count(row) == 1 and words == [row[0]]
    if not (lone or all(map(_TOTAL.fullmatch, words))) or (not words and all(row)):
        return None
    rows = [_texts(table, position) for position in above[-50:]]
    gaps = any(not cell and all(_column(rows, place)) for place, cell in enumerate(row))
    if not words:
        return (
            "totals" if gaps and len(above) > 2 and _count_sums(table, above, last, exact=True) > 1 else None
        )
    place = row.index(words[0])
    if words[0] in table.frame.to_series(place).gather(above).to_list():
        return None
    out_of_place = words[0] in _over_values(row, rows)
    if _TOTAL.fullmatch(words[0]):
        all_in_view = len(filled) < BOTTOM_ROWS - TOP_ROWS
        return (
            "totals" if out_of_place or gaps or _count_sums(table, above, last, exact=all_in_view) else None
        )
    set_apart = last > above[-1] + 1 or table.number(last) > table.number(above[-1]) + 1
    is_sentence = " " in words[0] and (set_apart or (out_of_place and len(row) > 2))
    return "a footnote" if is_sentence or words == ["```"] else None


def _count_sums(table: Table, above: list[int], last: int, exact: bool) -> int:
    """In how many columns the last row holds the sum of those above; if not `exact`, about that or more."""
    count = 0
    for column in table.frame.columns[:100]:
        values = read_numbers(table, column).values
        summed, stated = values[above], float(values[last])
        if stated and (np.abs(summed) > 0).sum() > 1:
            ratio = sum(summed[~np.isnan(summed)].tolist()) / stated
            count += abs(ratio - 1) < 1e-3 if exact else 0 < ratio < 1.001
    return count


def _texts(table: Table, position: int) -> Row:
    return [tidy(as_text(cell) or "") for cell in table.frame.row(position)]


def _column(rows: Sequence[Row], place: int) -> list[str]:
    return [row[place] if place < len(row) else "" for row in rows]


def _count(row: Row) -> int:
    return sum(bool(tidy(cell)) for cell in row)


def _is_words(row: Row) -> bool:
    return not any(map(_VALUE.fullmatch, row))


def _words(row: Row) -> list[str]:
    return [cell for cell in row if cell.lower() not in MISSING_VALUES and not _VALUE.fullmatch(cell)]


def _skipped(table: str, number: int, row: Row, kind: str, more: int = 0) -> Notice:
    rows = f"Row {number} of {table} ({quote(' '.join(filter(None, row)))})"
    rows += f" and {more} more were" if more else " was"
    return Notice(
        "skipped_rows", f"{rows} taken for {kind}, not for data.", "If that is wrong, tidy the file."
    )
