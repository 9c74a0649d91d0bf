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
    r"dollars|percent|count|units?|kwh?|ppm|iu|k?cal|k?hz|k?pa|mph|points|[$€£] ?1,?000s|yyyy-mm-dd",
    re.IGNORECASE,
)
_TOTAL = re.compile(
    r"((grand|sub|overall|column)[ -]?)?"
    r"(totals?|sums?|summe|gesamt(summe)?|totale|totaal|average|mean|median)\s*(:|\(.*\))?",
    re.IGNORECASE,
)
_STATISTIC = re.compile(rf"{_TOTAL.pattern}|(min|max)(imum)?|count|sd|st\.? ?dev|std", re.IGNORECASE)
"""These may be data, a name like Max for one, unless two such rows come together."""
_SUBTOTAL = r"(?i)^\s*sub[ -]?totals?\b"
_REMARK = re.compile(r"[#*] |\(\d+ rows?\b|(sources?|notes?):|```", re.IGNORECASE)
_GAPS = frozenset({"", "-"})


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
    last = at
    while last + 1 < len(grid) and (kind := _subheading_kind(grid[last + 1], grid[last + 2 :])):
        last += 1
        notices.append(_skipped(table, numbers[filled[last]], grid[last], kind))
    return Header(grid[at], filled[last] + 1, tuple(notices))


def without_footer(table: Table, whole: bool = True) -> Table:
    """A table, or its last batch, without the blank rows, totals and footnotes at its end."""
    filled = (~blank_rows(table.frame)).arg_true().to_list()[-BOTTOM_ROWS:] if len(table) else []
    notices = list(table.notices)
    while len(filled) > 1 and len(notices) < TOP_ROWS and (kind := _footer_kind(table, filled, whole)):
        last = filled.pop()
        notices.append(_skipped(table.name, table.number(last), _texts(table, last), kind))
    end = filled[-1] + 1 if filled else 0
    return replace(table.keep(pl.int_range(len(table), eager=True) < end), notices=tuple(notices))


def without_subtotals(table: Table) -> Table:
    """Without the rows, anywhere, that start by calling themselves a subtotal."""
    if table.frame.width < 2 or (labels := table.frame.to_series(0).alias("")).dtype != pl.String:
        return table
    if not len(found := (named := labels.str.contains(_SUBTOTAL).fill_null(False)).arg_true()):
        return table
    notice = _skipped(table.name, table.number(found[0]), _texts(table, found[0]), "totals", len(found) - 1)
    return replace(table.keep(~named), notices=(*table.notices, notice))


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


def _subheading_kind(row: Row, below: Sequence[Row]) -> str | None:
    """What a row just below the header is, unless it is data."""
    if _recurs(row, below):
        return None
    if _is_units(row, below):
        return "units"
    words = _words(row)
    is_total = len(words) == 1 and len(below) > 2 and _TOTAL.fullmatch(words[0])
    return "totals" if is_total and (_has_gaps(row, below) or words[0] in _over_values(row, below)) else None


def _is_units(row: Row, below: Sequence[Row]) -> bool:
    if not _is_words([cell for cell in row if not _UNIT.fullmatch(cell)]):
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


def _footer_kind(table: Table, filled: list[int], whole: bool) -> str | None:
    """What the last of the `filled` rows is, unless it is data."""
    *above, last = filled
    row = _texts(table, last)
    words = _words(row)
    if len(set(words)) > 1 and not all(map(_TOTAL.fullmatch, words)):
        return None
    label = words[0] if words else None
    if label and label in table.frame.to_series(row.index(label)).alias("").gather(above).to_list():
        return None
    rows = [_texts(table, position) for position in above[-50:]]
    out_of_place = label in _over_values(row, rows)
    odd = out_of_place or _has_gaps(row, rows)
    if label and _STATISTIC.fullmatch(label) and _STATISTIC.fullmatch(rows[-1][row.index(label)]):
        return "totals"
    sums, numbers = _count_sums(table, row, last, whole)
    if label and _TOTAL.fullmatch(label):
        return "totals" if odd or sums else None
    # Under any other label, or none, only the arithmetic can tell.
    if len(above) > 2 and sums >= max(numbers / 3, 1 if odd and label else 2):
        return "totals"
    if not (label and len(row) > 1 and _count(row) == 1 and row[0] == label):
        return None
    set_apart = last > above[-1] + 1 or table.number(last) > table.number(above[-1]) + 1
    is_sentence = " " in label and (set_apart or (out_of_place and len(row) > 2))
    return "a footnote" if is_sentence or _REMARK.match(label) else None


def _count_sums(table: Table, row: Row, last: int, whole: bool) -> tuple[int, int]:
    """How many of a row's numbers are the sums of those above them, and how many numbers it has.

    Where earlier batches are out of sight, a number counts if it is at least the sum of those in sight.
    """
    sums = numbers = 0
    for column in [name for name, cell in zip(table.frame.columns, row, strict=True) if _has_digit(cell)][
        :100
    ]:
        values = read_numbers(table, column).values
        summed, stated = values[:last][np.abs(values[:last]) > 0], float(values[last])
        numbers += abs(stated) > 0
        if abs(stated) > 0 and len(summed) > 2:
            ratio = sum(summed.tolist()) / stated
            towers = abs(stated) > np.abs(summed).max()
            sums += abs(ratio - 1) < 1e-3 if whole else bool(towers and 0 < ratio < 1.001)
    return sums, numbers


def _has_digit(cell: str) -> bool:
    return any(map(str.isdigit, cell))


def _has_gaps(row: Row, others: Sequence[Row]) -> bool:
    """Whether a row is blank, or has a dash, in a column where the others never do."""
    return any(cell in _GAPS and _GAPS.isdisjoint(_column(others, place)) for place, cell in enumerate(row))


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
