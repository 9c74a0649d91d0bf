"""Finding the header in a grid of cells: below titles, and above units.

A row is taken for anything but data only on good evidence, and a warning then names it.
"""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from statistics import median_high

import polars as pl
from msgspec import Struct
from msgspec.structs import replace

from costfit.errors import CostfitError, Notice
from costfit.options.calls import ReadOptions
from costfit.tables.cells import MISSING_VALUES, cell_text, is_blank, tidy
from costfit.tables.table import Table, name_key

TOP_ROWS = 100
"""The header is sought among this many rows that are not blank: more than any block of titles."""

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
_QUESTION_OR_KEY = re.compile(r".+ .+\?|\{.+\}", re.DOTALL)
_GAPS = frozenset({"", "-"})


class Header(Struct, frozen=True):
    cells: Row
    place: int
    first_data: int
    """The position of the first row below the header, and below its units or questions."""
    notices: tuple[Notice, ...]


def find_header(
    rows: Sequence[Row], first_row: int, table: str, wanted: Collection[str], options: ReadOptions
) -> Header:
    """Find the header among a grid's first rows. `wanted` are names that it is expected to hold."""
    start = 0 if options.header is None else options.header - first_row
    if options.header is not None and not (0 <= start < len(rows) and _count(rows[start])):
        raise CostfitError(
            f"Row {options.header} of {table} is empty. Give --header the row that holds the column names, "
            "counting from 1."
        )
    filled = [place for place in range(start, len(rows)) if _count(rows[place])][:TOP_ROWS]
    if not filled:
        raise CostfitError(f"{table} is empty. Give a table with a header and rows.")
    grid = [[tidy(cell) for cell in rows[place]] for place in filled]
    at = _by_names(grid, wanted, _by_shape(grid, filled)) if options.header is None else 0
    notices = []
    if at:
        title = skipped(table, first_row + filled[0], "a title above the header", at - 1)
        notices.append(replace(title, advice="If that is wrong, name the header's row with --header."))
    last = at
    end = grid.index(grid[at], at + 1) if grid[at] in grid[at + 1 :] else None  # where files were joined
    while not options.all_rows and _describes(grid[at], grid[last + 1 : end]):
        last += 1
        notices.append(skipped(table, first_row + filled[last], "units or descriptions"))
    names = _with_options(grid[at], grid[at + 1]) if last > at else grid[at]
    return Header(names, filled[at], filled[last] + 1, tuple(notices))


def _with_options(headings: Row, options: Row) -> Row:
    """A heading spans the blank ones after it, and the row below names each of its columns."""
    names, start = list(headings), None
    for place, (heading, option) in enumerate(zip(headings, options, strict=False)):
        if heading:
            start = place
        elif option not in _GAPS and start is not None:
            names[place] = f"{headings[start]} {option}"
            names[start] = f"{headings[start]} {options[start]}".strip()
    return names


def blank_rows(frame: pl.DataFrame) -> pl.Series:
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
        found = set(map(name_key, grid[place]))
        if place == by_shape - 1 or place == by_shape < len(grid) - 1:
            found.update(map(name_key, _with_options(grid[place], grid[place + 1])))
        return len(keys & found)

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
        is_detail = row[0].endswith(":") and counts[at] < width  # like "Exported:" and a date
        if not (is_detail or (doubtful and _looks_like_header(below, grid[at + 2 :]))):
            break
        at += 1
    return at


def _looks_like_header(row: Row, below: Sequence[Row]) -> bool:
    """Whether a row is all distinct words that do not recur below, with numbers under some."""
    names = list(filter(None, row))
    if not _is_words(row) or len(set(names)) < len(names) or _recurs(row, below):
        return False
    words = _words(over_values(row, below))
    return 2 * sum(bool(_UNIT.fullmatch(word)) for word in words) < len(words)


def _describes(headings: Row, rows: Sequence[Row]) -> bool:
    """Whether the first of the rows under a header says more about the columns, and is no data."""
    return bool(rows) and (_is_units(rows[0], rows[1:]) or _is_questions(headings, rows[0], rows[1:]))


def _is_questions(headings: Row, row: Row, below: Sequence[Row]) -> bool:
    """Whether a row holds no value and no answer that others give, and several words that are out of place.

    These stand over numbers, or over a few answers that all recur, or are a question where no other cell is.
    """
    if not _is_words(row):
        return False
    evidence, misplaced = 0, set(over_values(row, below))
    for place, cell in enumerate(row):
        if not _words([cell]):
            continue
        answers = Counter(filter(None, _column(below, place)))
        if cell in answers:
            # A box that is ticked repeats its option, under a heading that spans several columns.
            if len(answers) > 1 or all(headings[place : place + 2]):
                return False
            evidence += not all(headings[place : place + 1])
            continue
        single = sum(count == 1 for count in answers.values())
        is_closed = answers.total() >= 10 * max(1, single)
        asks = _QUESTION_OR_KEY.fullmatch(cell) and not any(each[-1] == cell[-1] for each in answers)
        if cell in misplaced or is_closed or asks:
            evidence += 2 if " " in cell else 1
    return evidence >= 3


def _is_units(row: Row, below: Sequence[Row]) -> bool:
    """Whether a row holds no value, and has units or descriptions where the rows below have numbers."""
    others = [cell for cell in row if cell not in _GAPS and not _UNIT.fullmatch(cell)]
    if not _is_words(others) or _recurs(row, below):
        return False
    if not below:
        return all(cell.startswith(("(", "[")) and _UNIT.fullmatch(cell) for cell in row if cell)
    if words := _words(cells := over_values(row, below)):
        units = sum(bool(_UNIT.fullmatch(word)) for word in words)
        # One such word may be a stray entry, in a row that has a name or says that a value is missing.
        is_entry = others or any(cell.lower() in MISSING_VALUES - _GAPS for cell in row)
        return units > bool(is_entry) or (
            len(set(words)) > 2 and len(words) == len(list(filter(None, cells)))
        )
    # Dashes say "no unit", unless they are how this table says "missing".
    return set(row) <= {"", "-"} and _count(row) > 1 and not any("-" in other for other in below)


def over_values(row: Row, below: Sequence[Row]) -> list[str]:
    """The row's cells in the columns that hold numbers or dates further down."""

    def holds_values(place: int) -> bool:
        cells = [cell for cell in _column(below[:20], place) if cell.lower() not in MISSING_VALUES]
        return 2 * sum(is_value(cell) for cell in cells) > len(cells)

    return [cell for place, cell in enumerate(row) if holds_values(place)]


def _recurs(row: Row, below: Sequence[Row]) -> bool:
    return any(_words([cell]) and cell in _column(below, place) for place, cell in enumerate(row))


def is_value(cell: str) -> bool:
    return bool(_VALUE.fullmatch(cell))


def has_gaps(row: Row, others: Sequence[Row]) -> bool:
    """Whether a row is blank, or has a dash, in a column where the others never do."""
    return any(cell in _GAPS and _GAPS.isdisjoint(_column(others, place)) for place, cell in enumerate(row))


def row_text(table: Table, position: int) -> Row:
    return list(map(cell_text, table.frame.row(position)))


def _column(rows: Sequence[Row], place: int) -> list[str]:
    return [row[place] if place < len(row) else "" for row in rows]


def _count(row: Row) -> int:
    return sum(bool(tidy(cell)) for cell in row)


def _is_words(row: Row) -> bool:
    return not any(map(_VALUE.fullmatch, row))


def _words(row: Row) -> list[str]:
    return [cell for cell in row if cell.lower() not in MISSING_VALUES and not _VALUE.fullmatch(cell)]


def skipped(table: str, number: int, kind: str, more: int = 0) -> Notice:
    """The row is not quoted: a title or a subtotal may name a person."""
    rows = f"Row {number} of {table} " + (f"and {more} more were" if more else "was")
    return Notice(
        "skipped_rows", f"{rows} taken for {kind}, not for data.", "If that is wrong, pass --all-rows."
    )
