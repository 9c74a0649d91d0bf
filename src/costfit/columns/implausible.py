"""Warnings of implausible values: placeholders for a missing value, and extreme outliers."""

import re
from collections.abc import Iterator

import numpy as np

from costfit.errors import Notice
from costfit.support.arrays import Floats, Ints
from costfit.support.numerics import sort_values
from costfit.tables.cells import count_rows, quote

_OUTLIER_FACTOR = 20  # times as far from the median as any other value; the longest real tails seldom do
_MOST_CODES = 3  # surveys use a few together, such as 97, 98 and 99
_MOST_NAMED = 10  # keeps a warning short enough to read
_NINES = re.compile(r"-?(9+[6-9](\.9+)?|9\.9{2,}|8{3,}|7{3,})|-[6-9]")


def implausible_values(columns: dict[str, Floats], dates: set[str]) -> list[Notice]:
    """One warning for each kind of value. Nothing is changed: only the user can know."""
    placeholders: list[str] = []
    outliers: list[str] = []
    for name, values in columns.items():
        ordered = sort_values(values[~np.isnan(values)])
        starts = np.flatnonzero(np.append(True, ordered[1:] != ordered[:-1])[: len(ordered)])
        distinct, counts = ordered[starts], np.diff(starts, append=len(ordered))
        for is_placeholder, odd, rest in _odd_ends(distinct, counts, name in dates):
            shown = [_show(value, name in dates) for value in distinct[odd][:_MOST_CODES]]
            low, high = (_show(value, name in dates) for value in distinct[rest][[0, -1]])
            found = (
                f"{quote(name)} holds {', '.join(shown)} in {count_rows(int(counts[odd].sum()))}, "
                f"and otherwise {low} to {high}"
            )
            (placeholders if is_placeholder else outliers).append(found)
    notices = []
    if placeholders:
        message = (
            f"What looks like a placeholder for a missing value was taken as real: {_list(placeholders)}."
        )
        notices.append(Notice("placeholder_value", message, "If it stands for missing, empty those cells."))
    if outliers:
        message = f"A value dwarfs all others, and can distort or silence its column: {_list(outliers)}."
        notices.append(Notice("extreme_value", message, "If it is a slip, correct or empty the cell."))
    return notices


def _odd_ends(distinct: Floats, counts: Ints, is_date: bool) -> Iterator[tuple[bool, slice, slice]]:
    """For each end of the sorted values: whether it is a placeholder, its places, and those of the rest."""
    size, rows = len(distinct), int(counts.sum())
    if size < 3:
        return
    median = distinct[np.searchsorted(counts.cumsum(), rows / 2)]
    very_few = max(_MOST_CODES, min(rows // 200, 20))
    if _has_plain_ends(distinct, very_few):
        return
    for top in (False, True):
        for taken in range(1, min(very_few, size - 2) + 1):
            cut = size - taken if top else taken
            odd, rest = (slice(cut, None), slice(cut)) if top else (slice(cut), slice(cut, None))
            # The other end may be odd too, so the rest is measured without an outlier there.
            others = distinct[rest] if top else distinct[rest][::-1]
            if len(others) > 5 and abs(others[1] - others[0]) > abs(others[-1] - others[1]):
                others = others[1:]
            gap, span = distinct[cut] - distinct[cut - 1], abs(others[-1] - others[0])
            held = int(counts[odd].sum())
            if taken <= _MOST_CODES and _are_placeholders(distinct[odd], held, others, gap / span, is_date):
                yield True, odd, rest
                break
            reach = max(abs(others[-1] - median), abs(others[0] - median))
            if (
                held <= very_few
                and rows >= 20
                and gap > _OUTLIER_FACTOR * reach * (1 if len(others) >= 5 else 5)
            ):
                yield False, odd, rest
                break


def _has_plain_ends(distinct: Floats, most_odd: int) -> bool:
    """A quick way to clear most columns: an odd value lies beyond a wide gap, or is a negative code."""
    if len(distinct) < 2 * most_odd + 2:
        return False
    lowest, inner_span = float(distinct[0]), distinct[-most_odd - 1] - distinct[most_odd]
    could_be_code = lowest < 0 and (lowest % 1 == 0 or _NINES.fullmatch(f"{lowest:.12g}"))
    return not could_be_code and bool((distinct[1:] - distinct[:-1]).max() <= 0.25 * inner_span)


def _are_placeholders(odd: Floats, rows: int, others: Floats, apart: float, is_date: bool) -> bool:
    """`apart` is the gap to the other values over their range. A customary code needs a smaller gap."""
    if is_date:
        customary = all(_show(day, True)[-5:] in ("01-01", "12-30", "12-31") for day in odd)
        if customary and rows > len(odd) and apart > 0.25 and np.abs(odd[0] - others[-1]) > 3_650:
            return True
    elif all(_NINES.fullmatch(f"{value:.12g}") for value in odd):
        negative = odd[-1] < 0 <= others[-1] and len(others) >= 5
        if apart > 3 or (rows >= 3 and (apart > 0.5 or negative)):
            return True
    elif len(odd) == 1 and odd[0] < 0 <= others[-1] and odd[0] % 1 == 0 and rows >= 5 and len(others) >= 20:
        return bool(odd[0] == -1 or odd[0] % 100 == 0 or apart > 1)
    return len(odd) == 1 and rows >= 5 and len(others) >= 10 and apart > (5 if odd[0] == 0 else 3)


def _show(value: float, is_date: bool) -> str:
    return str(np.datetime64(int(np.floor(value)), "D")) if is_date else f"{value:.10g}"


def _list(found: list[str]) -> str:
    more = f"; and {len(found) - _MOST_NAMED:,} more" if len(found) > _MOST_NAMED else ""
    return "; ".join(found[:_MOST_NAMED]) + more
