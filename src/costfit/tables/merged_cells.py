"""Merged cells. A workbook stores their value in the first cell alone, though it belongs to all of them."""

from collections import Counter
from collections.abc import Sequence
from typing import Any, NamedTuple

from python_calamine import CalamineSheet

from costfit.tables.cells import tidy
from costfit.tables.header import Row, is_value, over_values


class Merge(NamedTuple):
    """Positions in the grid of a sheet's filled cells. The bottom and the right are just outside."""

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
        for (top, left), (bottom, right) in sheet.merged_cell_ranges or []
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


def header_names(grid: Sequence[Row], merges: Sequence[Merge], place: int) -> list[str]:
    """The header's cells. Duplicates take the merged heading above; a name over several is numbered."""
    names = [tidy(cell) for cell in grid[place]]
    counts = Counter(names)
    for top, left, bottom, right in merges:
        if right == left + 1 or top > place or not (heading := tidy(grid[top][left])):
            continue
        for column in range(left, right):
            if bottom == place and counts[names[column]] > 1 and names[column]:
                names[column] = f"{heading} {names[column]}"
            elif bottom > place and column > left:
                names[column] = f"{heading} {column - left + 1}"
    if any(merge.bottom == place and merge.right > merge.left + 1 for merge in merges):
        spanned = {
            column for merge in merges if merge.bottom == place for column in range(merge.left, merge.right)
        }
        for column, above in enumerate(grid[place - 1]):
            if not names[column] and column not in spanned:  # named in the upper row alone
                names[column] = tidy(above)
    return names
