"""Excel and OpenDocument workbooks."""

import dataclasses
import re
import zipfile
import zlib
from collections import Counter
from collections.abc import Collection, Sequence
from datetime import date, datetime, time, timedelta
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from msgspec.structs import replace
from python_calamine import (
    CalamineError,
    CalamineSheet,
    CalamineWorkbook,
    MergedCellsNotSupported,
    SheetTypeEnum,
    SheetVisibleEnum,
)

from costfit.errors import CostfitError, Notice
from costfit.options.calls import ReadOptions
from costfit.support.limits import MAX_SHEET_CELLS, MAX_WORKBOOK_BYTES, check_memory, describe_size
from costfit.support.spelling import did_you_mean
from costfit.tables.cells import as_text, is_blank, quote, quote_some, tidy
from costfit.tables.data_rows import DataRowFilter
from costfit.tables.frames import column_of_objects
from costfit.tables.header import (
    TOP_ROWS,
    Header,
    Row,
    blank_rows,
    count_names,
    find_header,
    is_value,
    over_values,
)
from costfit.tables.notation import Notation
from costfit.tables.table import Table, column_names, name_key

_BYTES_PER_CELL = 100  # in the parser and as a Python object
_ODS_LENGTH = re.compile(r"(-?)PT(\d{1,9})H(\d\d?)M(\d\d?(?:\.\d+)?)S")
_FILLED_CELL = re.compile(rb' r="([A-Z]{1,3})([0-9]{1,9})"[^>/]{0,200}>')


class Merge(NamedTuple):
    """Merged cells. A workbook stores their value in the first cell alone, though it belongs to all of them.

    Positions are in the grid of a sheet's filled cells. The bottom and the right are just outside.
    """

    top: int
    left: int
    bottom: int
    right: int


def merges_of(sheet: CalamineSheet) -> list[Merge]:
    down, across = sheet.start or (0, 0)
    merges = (
        Merge(
            top - down,
            left - across,
            min(bottom - down + 1, sheet.height),
            min(right - across + 1, sheet.width),
        )
        for (top, left), (bottom, right) in sheet.merged_cell_ranges
    )
    return [merge for merge in merges if 0 <= merge.top < merge.bottom and 0 <= merge.left < merge.right]


def fill_down(rows: list[list[Any]], merges: Sequence[Merge]) -> None:
    """Rows that hold nothing else stay empty: there a merge only makes one row taller."""
    empty = {row for merge in merges for row in range(merge.top, merge.bottom) if set(rows[row]) == {""}}
    for top, left, bottom, _ in merges:
        for row in range(top + 1, bottom):
            if row not in empty:
                rows[row][left] = rows[top][left]


def fill_across(rows: list[list[Any]], merges: Sequence[Merge]) -> None:
    """A cell that is alone in its row stays so: it is a note."""
    for top, left, bottom, right in merges:
        for row in rows[top:bottom] if right > left + 1 else []:
            if any(cell != "" for cell in row[:left] + row[right:]):
                row[left:right] = [row[left]] * (right - left)


def last_header_row(grid: Sequence[Row], merges: Sequence[Merge], place: int) -> int:
    """The last row of a header: the bottom of its vertical merges, or the row under horizontal ones."""
    own = [merge for merge in merges if merge.top <= place < merge.bottom <= len(grid)]
    last = max((merge.bottom - 1 for merge in own), default=place)
    if last > place:
        return max(row for row in range(place, last + 1) if any(grid[row]))
    below = grid[place + 1] if place + 1 < len(grid) else []
    under = [
        cell for merge in own if merge.right > merge.left + 1 for cell in below[merge.left : merge.right]
    ]
    are_names = under and all(under) and not any(map(is_value, below))
    return place + bool(are_names and any(over_values(below, grid[place + 2 :])))


def header_names(header: Header, grid: Sequence[Row], merges: Sequence[Merge]) -> list[str]:
    """The header's cells. Duplicates take the merged heading above; a name over several is numbered."""
    names, place = list(header.cells), header.place
    counts = Counter(names)
    for top, left, bottom, right in merges:
        if right == left + 1 or top > place or not (heading := tidy(grid[top][left])):
            continue
        for column in range(left, right):
            if bottom == place and counts[names[column]] > 1 and names[column]:
                names[column] = f"{heading} {names[column]}"
            elif bottom > place and column > left and not names[column]:
                names[column] = f"{heading} {column - left + 1}"
    if any(merge.bottom == place and merge.right > merge.left + 1 for merge in merges):
        spanned = {
            column for merge in merges if merge.bottom == place for column in range(merge.left, merge.right)
        }
        for column, above in enumerate(grid[place - 1]):
            if not names[column] and column not in spanned:  # named in the upper row alone
                names[column] = tidy(above)
    return names


def read_workbook(path: Path, wanted: Collection[str], options: ReadOptions) -> Table:
    try:
        _check_size(path)
        with path.open("rb") as file, CalamineWorkbook.from_filelike(file) as book:
            name, notices = _choose_sheet(book, path, options.sheet, wanted)
            try:
                merges = merges_of(cells := book.get_sheet_by_name(name, load_merged_cells=True))
            except MergedCellsNotSupported:  # OpenDocument
                merges, cells = [], book.get_sheet_by_name(name, load_merged_cells=False)
            rows, first_row = cells.to_python(), (cells.start or (0, 0))[0] + 1
            title = f"{path} (sheet {quote(name)})" if len(book.sheet_names) > 1 else str(path)
    except (CalamineError, zipfile.BadZipFile, zlib.error, EOFError, RuntimeError) as error:
        raise CostfitError(
            f"{path} cannot be read as a workbook ({error}). "
            "Save it again, without a password, as .xlsx or CSV. If it is a zip archive, unpack it."
        ) from error
    table = _find_table(rows, merges, first_row, title, wanted, options)
    table = replace(
        table, notices=(*notices, *table.notices), notation=Notation(table.frame, options.decimal)
    )
    return DataRowFilter(options.all_rows).last(table)


def _find_table(
    rows: list[list[Any]],
    merges: Sequence[Merge],
    first_row: int,
    title: str,
    wanted: Collection[str],
    options: ReadOptions,
) -> Table:
    numbers = first_row + np.arange(len(rows))
    filled = (place for place, row in enumerate(rows) if any(cell != "" for cell in row))
    top = max(islice(filled, TOP_ROWS + min(options.header or 0, len(rows))), default=0) + 1
    fill_down(rows, merges)
    grid = _as_text(rows[:top])
    header = find_header(grid, first_row, title, wanted, options)
    headings = header_names(header, grid, merges)
    if (last := last_header_row(grid, merges, header.place)) > header.place:
        lower = find_header(
            grid, first_row, title, wanted, dataclasses.replace(options, header=first_row + last)
        )
        if count_names(names := header_names(lower, grid, merges), wanted) >= count_names(headings, wanted):
            has_title = options.header is None and any(map(any, grid[: header.place]))
            header, headings = replace(lower, notices=(*header.notices[:has_title], *lower.notices)), names
    fill_across(rows, [merge for merge in merges if merge.top >= header.first_data])
    data = rows[header.first_data :]
    columns = {}
    for place, name in enumerate(column_names(headings, title)):
        cells = column_of_objects(_with_lengths([None if row[place] == "" else row[place] for row in data]))
        if header.cells[place] or not is_blank(cells).all():
            columns[name] = cells
    table = Table(pl.DataFrame(columns), title, header.notices, numbers[header.first_data :])
    # An empty row is a gap in the layout, except in a table of one column, where it is a missing value.
    return table.keep(~blank_rows(table.frame)) if len(columns) > 1 else table


def _with_lengths(cells: list[Any]) -> list[Any]:
    """A column whose times of a day or more are lengths of time, like its shorter ones.

    The parser gives 30:00 as ISO text in .ods, and elsewhere as a date just after the calendar's start.
    """
    cells = [_ods_length(cell) if type(cell) is str and "PT" in cell[:3] else cell for cell in cells]
    days = {cell.toordinal() for cell in cells if isinstance(cell, date)}
    if not days:
        return cells
    origin = datetime(1904, 1, 1) if min(days) > date(1904, 1, 1).toordinal() else datetime(1899, 12, 31)
    has_clock = any(isinstance(cell, time | datetime) and cell != time() for cell in cells)
    if min(days) < origin.toordinal() or max(days) - origin.toordinal() > (1_000 if has_clock else 60):
        return cells

    def length(cell: date) -> timedelta:
        moment = cell if isinstance(cell, datetime) else datetime.combine(cell, time())
        # The calendar of 1900 counts a 29 February that never was.
        return moment - origin + timedelta(days=origin.year < 1900 and moment >= datetime(1900, 3, 1))

    return [length(cell) if isinstance(cell, date) else cell for cell in cells]


def _ods_length(text: str) -> timedelta | str:
    if not (parts := _ODS_LENGTH.fullmatch(text)):
        return text
    length = timedelta(hours=int(parts[2]), minutes=int(parts[3]), seconds=float(parts[4]))
    return -length if parts[1] else length


def _choose_sheet(
    book: CalamineWorkbook, path: Path, sheet: str | int | None, wanted: Collection[str]
) -> tuple[str, list[Notice]]:
    """The sheet that was asked for, or else the first that has the wanted columns and looks like a table."""
    sheets = [entry for entry in book.sheets_metadata if entry.typ == SheetTypeEnum.WorkSheet]
    names = [entry.name for entry in sheets]
    if sheet is not None:
        named = [name for name in names if name_key(name) == name_key(sheet)]
        numbered = [name for number, name in enumerate(names, 1) if str(number) == str(sheet)]
        if not named + numbered:
            raise CostfitError(
                f"{path} has no sheet {quote(sheet)}. Give --sheet one of {quote_some(names, 20)}."
                f"{did_you_mean(sheet, names)}"
            )
        return (named + numbered)[0], []
    names = [entry.name for entry in sheets if entry.visible == SheetVisibleEnum.Visible] or names
    if not names:
        raise CostfitError(f"{path} has no sheet of cells. Give a workbook with a table.")
    if len(names) == 1:
        return names[0], []
    hits, sizes = {}, {}
    for name in names:
        cells = book.get_sheet_by_name(name, load_merged_cells=False)
        top = _as_text(cells.to_python(nrows=TOP_ROWS))
        hits[name] = max((count_names(row, wanted) for row in top), default=0)
        sizes[name] = sum(bool(cell) for row in top for cell in row) * max(1, cells.height / TOP_ROWS)
    fitting = [name for name in names if hits[name] == max(hits.values())]
    # A sheet of notes may name the columns too, but it is far smaller than the data.
    chosen, *others = [name for name in fitting if 3 * sizes[name] >= max(sizes[name] for name in fitting)]
    if not others:
        return chosen, []
    message = f"Sheet {quote(chosen)} of {path} was read, though {quote_some(others)} could also be meant."
    return chosen, [Notice("sheet_chosen", message, "Choose with --sheet.")]


def _as_text(rows: Sequence[Sequence[object]]) -> list[list[str]]:
    return [[as_text(cell) or "" for cell in row] for row in rows]


def _check_size(path: Path) -> None:
    """Refuse before the parser sets memory aside for every cell from a sheet's first to its last."""
    if not zipfile.is_zipfile(path):  # the old binary format is not packed
        return check_memory(10 * path.stat().st_size, f"Reading {path}")
    with zipfile.ZipFile(path) as archive:
        unpacked = sum(member.file_size for member in archive.infolist())
        if unpacked > MAX_WORKBOOK_BYTES:
            raise CostfitError(
                f"{path} unpacks to {describe_size(unpacked)}, and the limit for a workbook is "
                f"{describe_size(MAX_WORKBOOK_BYTES)}. Save the table as CSV or Parquet."
            )
        cells = max((_extent(archive, name) for name in archive.namelist() if "sheets/" in name), default=0)
    if cells > MAX_SHEET_CELLS:
        raise CostfitError(
            f"A sheet of {path} spans {cells:,} cells, and the limit is {MAX_SHEET_CELLS:,}. "
            "Delete stray cells far from the table, or save the table as CSV."
        )
    return check_memory(
        max(2 * unpacked, _BYTES_PER_CELL * cells), f"Reading {path}", "Save the table as CSV."
    )


def _extent(archive: zipfile.ZipFile, member: str) -> int:
    """Cells from A1 to the last filled one. The size that a sheet states also counts formatted blanks."""
    width = height = 0
    with archive.open(member) as file:
        rest = b""
        while block := file.read(2**20):
            if cells := _FILLED_CELL.findall(rest + block):
                columns, rows = map(set, zip(*cells, strict=True))
                width, height = max(width, *map(_column_number, columns)), max(height, *map(int, rows))
            rest = block[-256:]
    return width * height


def _column_number(letters: bytes) -> int:
    return sum(26**power * (code - ord("A") + 1) for power, code in enumerate(reversed(letters)))
