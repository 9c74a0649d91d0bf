"""The data among the rows below a header: without totals, and without the notes and blank rows at the end."""

import re
from collections.abc import Sequence

import numpy as np
import polars as pl
from msgspec import Struct
from msgspec.structs import replace

from costfit.tables.cells import PADDING
from costfit.tables.header import Row, blank_rows, has_gaps, is_value, over_values, row_text, skipped
from costfit.tables.table import Table
from costfit.tables.totals import TOTAL, TotalsFinder

BOTTOM_ROWS = 500
"""Notes are sought among this many last rows: more than any footer, and cheap to hold back from a batch."""

_REMARK = re.compile(r"[#*†] |\(\d+ rows?\b|(sources?|notes?):|```|[-=_*]{3,}$", re.IGNORECASE)


class DataRowFilter(Struct):
    """Takes the batches of one table in order."""

    all_rows: bool
    _totals: TotalsFinder | None = None
    _first: int | None = None
    _count: int = 0

    def last(self, table: Table) -> Table:
        """The data of the last batch, with a notice of all rows that were left out."""
        if self.all_rows:
            return table
        filled = (~blank_rows(table.frame)).arg_true().tail(BOTTOM_ROWS).to_list() if len(table) else []
        notes = _count_notes(table, filled)
        end = filled[-1 - notes] + 1 if filled else 0
        data = self.without_totals(_first_rows(table, end), end, ends=True)
        notices = list(table.notices)
        if _ends_in_total(data):
            self._first, self._count = self._first or data.number(len(data) - 1), self._count + 1
            data = _first_rows(data, len(data) - 1)
        if self._first:
            notices.append(skipped(table.name, self._first, "totals", self._count - 1))
        if notes:
            notices.append(skipped(table.name, table.number(filled[-notes]), "a note", notes - 1))
        return replace(data, notices=tuple(notices))

    def without_totals(self, table: Table, settled: int, ends: bool) -> Table:
        """The data among a batch's first `settled` rows. The others must start the next batch."""
        rows = _first_rows(table, settled)
        if self.all_rows or not settled:
            return rows
        self._totals = self._totals or TotalsFinder(table)
        found = np.flatnonzero(totals := self._totals.find(table, settled, ends))
        if len(found) and not self._first:
            self._first = table.number(found[0])
        self._count += len(found)
        return rows.keep(pl.Series(~totals))


def _first_rows(table: Table, count: int) -> Table:
    return table.keep(pl.int_range(len(table), eager=True) < count)


def _count_notes(table: Table, filled: Sequence[int]) -> int:
    """How many of the last `filled` rows are notes: text at the left, from the first that cannot be data."""
    if table.frame.width < 2:
        return 0
    start = len(filled)
    while start > 1 and _is_prose(row_text(table, filled[start - 1])):
        start -= 1
    if start == len(filled):
        return 0
    data = [row_text(table, position) for position in filled[max(0, start - 50) : start]]
    labels = table.frame.to_series(0).alias("").head(filled[start]).cast(pl.String)
    for place in range(start, len(filled)):
        row, position, previous = row_text(table, filled[place]), filled[place], filled[place - 1]
        text, alone = row[0], not any(row[1:])
        if is_value(text) or (labels == text).any():
            continue
        set_apart = position > previous + 1 or table.number(position) > table.number(previous) + 1
        misplaced = text in over_values(row, data) or 2 * sum(not other[0] for other in data) > len(data)
        is_long = len(text.split()) > 4 and text.endswith(".")
        if _REMARK.match(text) or (alone and TOTAL.match(text)):
            return len(filled) - place
        if (
            " " in text
            and has_gaps(row, data)
            and (set_apart or (alone and (is_long or (misplaced and len(row) > 2))))
        ):
            return len(filled) - place
    return 0


def _is_prose(row: Row) -> bool:
    """Whether a row is one cell at the left, or a sentence that its commas have cut into several."""
    rest = list(filter(None, row[1:]))
    if not row[0] or not rest:
        return bool(row[0])
    if _REMARK.match(row[0]) and len(rest) == 1 and len(row) > 2:
        return True
    return len(row[0].split()) > 1 and not any(map(is_value, rest)) and not row[-1]


def _ends_in_total(data: Table) -> bool:
    """Whether the last row, which does not add up, is a total all the same: of rates, or of other rows.

    It has gaps where the data have none, and says Total before any number, where no other row does.
    """
    *rows, last = [row_text(data, row) for row in range(max(0, len(data) - 50), len(data))] or [[]]
    place = next((place for place, cell in enumerate(last) if TOTAL.match(cell)), None)
    if place is None or len(rows) < 3 or not has_gaps(last, rows):
        return False
    if any(last[:place]) and (last[place].lower().startswith("all") or any(map(is_value, last[:place]))):
        return False
    labels = data.cells(data.frame.columns[place]).cast(pl.String).str.strip_chars(PADDING)
    # Among a few rows of recurring words, Total may be one more of them.
    return (labels == last[place]).sum() == 1 and (len(rows) >= 10 or labels.n_unique() == len(labels))
