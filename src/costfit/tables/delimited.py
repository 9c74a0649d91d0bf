"""CSV and TSV files, in batches. A whole table is its batches joined, so the two cannot differ.

The separator is the mark that gives the most lines as many cells as the header. Inside a quoted cell, a
quotation mark is doubled or follows a backslash; any other backslash is kept.
"""

import re
from collections.abc import Collection, Iterator
from itertools import chain, islice, repeat
from pathlib import Path

import numpy as np
import polars as pl
from msgspec import Struct, field
from msgspec.structs import replace

from costfit.errors import CostfitError, Notice
from costfit.options.calls import ReadOptions
from costfit.support.arrays import Ints
from costfit.support.limits import MAX_CELL_CHARACTERS, MAX_ROW_CHARACTERS, check_columns, check_memory
from costfit.tables.cells import PADDING, count_rows, is_blank, quote, tidy
from costfit.tables.data_rows import BOTTOM_ROWS, DataRowFilter
from costfit.tables.header import TOP_ROWS, Row, blank_rows, find_header
from costfit.tables.notation import HEAD_ROWS, Notation
from costfit.tables.records import (
    cell_too_long,
    find_separators,
    open_quote,
    split_records,
    split_regular,
    with_doubled_quotes,
)
from costfit.tables.table import Table, column_names
from costfit.tables.text import read_blocks

_MOST_LISTED = 100_000  # bounds the memory for the numbers of short rows
_MOST_HELD_BLANKS = 1_100_000  # a sheet's worth of empty rows may follow its totals


def stream_delimited(path: Path, wanted: Collection[str], options: ReadOptions) -> Iterator[Table]:
    blocks = read_blocks(path, options.encoding)
    text = next(blocks, "").removeprefix("\ufeff")
    body, text, notices = _read_top(text, str(path), wanted, options)
    notation = None
    held: list[Table] = []
    for block in chain([text], blocks):
        if held and len(batch := join(held)) > 2 * BOTTOM_ROWS:
            # Keep the last rows back: only the end of the file shows whether they are totals.
            notation = notation or Notation(batch.frame.head(HEAD_ROWS), options.decimal, body.separator)
            filled = (~blank_rows(batch.frame)).arg_true()
            cut = max(
                filled[-BOTTOM_ROWS] if len(filled) > BOTTOM_ROWS else 0, len(batch) - _MOST_HELD_BLANKS
            )
            batch = replace(batch, notices=(*notices, *batch.notices), notation=notation)
            yield body.row_filter.without_totals(batch, cut, ends=False)
            held, notices = [replace(batch.keep(pl.int_range(len(batch), eager=True) >= cut), notices=())], ()
        held.append(body.split(block))
    batch = join(held)
    notation = notation or Notation(batch.frame.head(HEAD_ROWS), options.decimal, body.separator)
    yield body.finish(replace(batch, notices=(*notices, *batch.notices), notation=notation))


def join(batches: list[Table]) -> Table:
    """Batches of one text file as one table."""
    numbers = [batch.row_numbers for batch in batches if batch.row_numbers is not None]
    return replace(
        batches[0],
        frame=pl.concat([batch.frame for batch in batches]),
        notices=tuple(notice for batch in batches for notice in batch.notices),
        row_numbers=np.concatenate(numbers),
    )


class _Body(Struct):
    """Reads the rows below the header, block by block."""

    table: str
    separator: str
    width: int
    """Cells in a regular row, with the empty ones that a trailing separator leaves."""
    columns: dict[int, str]
    """The name of each column, by its position."""
    next_row: int
    row_filter: DataRowFilter
    top_rows: list[Row]
    """The header and the rows of units or descriptions under it."""
    unfinished: str = ""
    short_rows: list[int] = field(default_factory=list)
    repeated_headers: int = 0
    last_quoted_blank: int = 0
    """The last row of a one-column table that is written "", and so is no mere blank line at the end."""

    def split(self, block: str) -> Table:
        text, self.unfinished = with_doubled_quotes(self.unfinished + block, self.separator), ""
        grid = split_regular(text, self.separator, self.width) if text else None
        if grid is None:
            grid, numbers = self._split_irregular(text)
        else:
            numbers = self.next_row + np.arange(grid.height)
            self.next_row += grid.height
        self._check(grid, numbers)
        frame = pl.DataFrame({name: grid.to_series(place) for place, name in self.columns.items()})
        repeats = self._is_header(grid)
        self.repeated_headers += int(repeats.sum())
        return Table(frame, self.table, row_numbers=numbers).keep(~repeats)

    def finish(self, last: Table) -> Table:
        """The last batch, without its footer, and with the notices that concern the whole file."""
        if self.unfinished:
            raise open_quote(self.table, self.next_row)
        table = self.row_filter.last(last)
        numbers = pl.Series(last.row_numbers)
        end = table.number(len(table) - 1) if len(table) else 0
        if self.last_quoted_blank > end and table.notices == last.notices:
            end = self.last_quoted_blank
            table = last.keep(numbers <= end)
        spare = int((blank_rows(last.frame) & (numbers > end)).sum()) if self.width > 1 else 0
        return replace(table, notices=(*table.notices, *self._notices(end, spare)))

    def _notices(self, end: int, spare_rows: int) -> Iterator[Notice]:
        if short := [number for number in self.short_rows if number <= end]:
            count = count_rows(len(short)) + (" or more" if len(short) >= _MOST_LISTED else "")
            yield Notice(
                "short_rows",
                f"{self.table} has too few cells in {count}, first in row {short[0]}. "
                "The last columns count as missing there.",
                "Check that no cell was lost, and that the file is whole.",
            )
        if self.repeated_headers:
            message = f"{self.table} repeats its header in {count_rows(self.repeated_headers)}, left out."
            advice = "Check that the parts belong in one table. --all-rows keeps such rows."
            yield Notice("skipped_rows", message, advice)
        if spare_rows:
            message = f"{self.table} ends in {count_rows(spare_rows)} of bare separators, left out."
            yield Notice("skipped_rows", message, "If they are rows of missing values, pass --all-rows.")

    def _is_header(self, grid: pl.DataFrame) -> pl.Series:
        """Which rows spell a row of the header again, as where files were joined."""
        repeats = pl.repeat(False, grid.height, eager=True)
        for row in self.top_rows if len(self.columns) > 1 and not self.row_filter.all_rows else []:
            same = pl.int_range(grid.height, eager=True)
            for cells, heading in zip(grid, chain(row, repeat("")), strict=False):
                same = same.filter(cells.gather(same).str.strip_chars(PADDING).fill_null("") == heading)
                if same.is_empty():
                    break
            repeats.scatter(same, True)
        return repeats

    def _split_irregular(self, text: str) -> tuple[pl.DataFrame, Ints]:
        rows, numbers, end = [], [], 0
        needed = max(self.columns) + 1
        lines = sum(1 for _ in re.finditer(r"(?m)^.", text))
        check_memory(40 * lines * self.width, f"Reading {self.table}, whose rows are uneven,")
        for cells, end in split_records(text, self.separator, self.table, self.next_row):
            number, self.next_row = self.next_row, self.next_row + 1
            if len(cells) <= 1 and not any(map(tidy, cells)):
                # A blank line is no row, except in a table of one column, where it is a missing value.
                if self.width > 1:
                    continue
                if text.endswith('""\n', 0, end):
                    self.last_quoted_blank = number
            elif any(map(tidy, cells[self.width :])):
                raise self._too_many_cells(number, next(filter(tidy, cells[self.width :])))
            elif len(cells) < needed and len(self.short_rows) < _MOST_LISTED and any(map(tidy, cells)):
                self.short_rows.append(number)
            rows.append(cells[: self.width] + [""] * (self.width - len(cells)))
            numbers.append(number)
        self.unfinished = text[end:]
        if len(self.unfinished) > MAX_ROW_CHARACTERS:
            raise open_quote(self.table, self.next_row)
        columns = zip(*rows, strict=True) if rows else [()] * self.width
        grid = {
            str(place): pl.Series([cell or None for cell in cells], dtype=pl.String)
            for place, cells in enumerate(columns)
        }
        return pl.DataFrame(grid), np.array(numbers, dtype=np.int64)

    def _check(self, grid: pl.DataFrame, numbers: Ints) -> None:
        for place in range(self.width):
            if place not in self.columns and (filled := ~is_blank(cells := grid.to_series(place))).any():
                raise self._too_many_cells(numbers[filled.arg_true()[0]], cells.filter(filled)[0])
        longest = grid.select(pl.all().str.len_bytes().max()).row(0)
        for place in (place for place, length in enumerate(longest) if (length or 0) > MAX_CELL_CHARACTERS):
            if (long := grid.to_series(place).str.len_chars() > MAX_CELL_CHARACTERS).any():
                raise cell_too_long(f"{self.table}, row {numbers[long.arg_true()[0]]}")

    def _too_many_cells(self, row: int, cell: str) -> CostfitError:
        return CostfitError(
            f"{self.table}, row {row}: the header has no name for the cell {quote(cell)}. "
            f"Put quotation marks around cells that hold {quote(self.separator)}, complete the header, "
            "or name the right --separator or --header."
        )


def _read_top(
    text: str, table: str, wanted: Collection[str], options: ReadOptions
) -> tuple[_Body, str, tuple[Notice, ...]]:
    """Find the separator and the header. Returns a reader for the body, and the text that is left for it."""
    if "\0" in text[:4]:
        raise CostfitError(f"{table} is not a text table. If it is UTF-16, pass --encoding utf-16-le.")
    first_row, separator, above = 1, options.separator, (options.header or 1) - 1
    notices = []
    if declared := re.match(r'"?sep=([^\w\n"])"?[,;\t]*\n', text):  # a line that tells Excel the separator
        separator, text, first_row = separator or declared[1], text[declared.end() :], 2
    elif not separator:
        lines = (line[0] for line in islice(re.finditer(r"(?m)^.*$", text), above, None) if line[0].strip())
        separator, *rivals = find_separators([line[:100_000] for line in islice(lines, TOP_ROWS)])
        if rivals:
            message = f"{table} was split at {quote(separator)}, though {quote(rivals[0])} fits as well."
            notices.append(Notice("separator_chosen", message, "Choose with --separator."))
    text = with_doubled_quotes(text, separator)
    rows, ends, filled = [], [], 0
    for cells, end in split_records(text, separator, table, first_row):
        check_columns(len(cells), table)
        rows.append(cells)
        ends.append(end)
        if (filled := filled + (any(cells) and len(rows) > above)) >= TOP_ROWS:
            break
    if not filled and '"' in text[ends[-1] if ends else 0 :]:
        raise open_quote(table, first_row + len(rows))
    header = find_header(rows, first_row, table, wanted, options)
    data = rows[header.first_data :]
    rest = text[ends[header.first_data - 1] :]
    if labels := _row_labels(data, len(header.cells)):
        quoted = rest.lstrip().startswith('"')
        # Without quotation marks, the spare cell may be half of a name like Lee, Ann.
        if quoted or (len(labels) > 2 and (separator != "," or all(map(str.isdigit, labels)))):
            header = replace(header, cells=["", *header.cells])
            if not quoted and labels != [str(number + 1) for number in range(len(labels))]:
                message = (
                    f"The header of {table} is one cell short, so the first cells were taken for row labels."
                )
                notices.append(Notice("row_labels", message, "If that is wrong, complete the header."))
    columns = {
        place: name
        for place, name in enumerate(column_names(header.cells, table))
        if header.cells[place] or any(place < len(row) and tidy(row[place]) for row in data)
    }
    # Rows may end in a separator that the header lacks.
    lengths = {len(row) for row in data if row}
    width = len(header.cells) + (lengths == {len(header.cells) + 1})
    top: list[Row] = [list(map(tidy, row)) for row in rows[header.place : header.first_data]]
    top = [row for row in top if set(row) - {"", "-"}]
    row_filter = DataRowFilter(options.all_rows)
    body = _Body(table, separator, width, columns, first_row + header.first_data, row_filter, top)
    return body, rest, (*notices, *header.notices)


def _row_labels(rows: list[list[str]], headings: int) -> list[str]:
    """The rows' first cells, if all differ and the header has no cell for them, as R writes a table."""
    rows = list(filter(None, rows))
    labels = [tidy(row[0]) for row in rows]
    one_more = all(len(row) == headings + 1 for row in rows) and any(tidy(row[-1]) for row in rows)
    return labels if one_more and all(labels) and len(set(labels)) == len(labels) else []
