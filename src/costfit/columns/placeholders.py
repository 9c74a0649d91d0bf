"""Values that cannot be real, such as -999 and slips: finding them, and the rule that a model saves."""

import re
from collections.abc import Collection, Iterator

import msgspec
import numpy as np

from costfit.errors import Notice
from costfit.support.arrays import Floats, Ints, Mask
from costfit.tables.cells import count_rows, quote

_LARGE = [*(10.0**digits - 1 for digits in range(2, 10)), 888.0, 998.0, 8888.0, 9998.0, 999.9, 9999.99]
NUMBERS = (-1.0, -9.0, -88.0, -98.0, -99.9, -32768.0, 997.0, 7777.0, *_LARGE, *(-each for each in _LARGE))
_DATES = [
    *(f"{year:04}-01-01" for year in (1, 1753, 1800, 1900, 1901, 1904, 1960, 1970, 2100, 3000, 9999)),
    *(f"{year}-12-31" for year in (1899, 2099, 2999, 4712, 9999)),
    "1899-12-30",
]
DAYS = tuple(np.array(_DATES, "datetime64[D]").astype(float).tolist())

_OUTLIER_FACTOR = 20  # times as far from the median as any other value; the longest real tails seldom do
_MOST_CODES = 4  # surveys use a few together, such as 97, 98 and 99
_FEWEST_ROWS = 20  # that show what is plausible
_MOST_NAMED = 10  # keeps a warning short enough to read
_NINES = re.compile(r"-?(9+[6-9](\.9+)?|9\.9{2,}|8{3,}|7{3,})|-[6-9]")


class Placeholders(msgspec.Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    """Of a date, all are in whole days since 1970."""

    seen: tuple[float, ...] = ()
    """Those that training showed."""
    plausible: tuple[float, float] | None = None
    """Outside this range, a customary code is one too."""
    possible: tuple[float, float] | None = None
    """Outside this range, every value is one. Given only where training had such slips."""

    def codes(self, is_date: bool = False) -> list[float]:
        """The values that count as blank, besides those outside `possible`."""
        low, high = self.plausible or (-np.inf, np.inf)
        if not is_date:  # 99 is no code in a column of thousands
            low, high = min(low, 0), max(high, 0)
        return sorted({*self.seen, *(it for it in (DAYS if is_date else NUMBERS) if not low <= it <= high)})

    def among(self, values: Floats, is_date: bool = False) -> Mask:
        values = np.floor(values) if is_date else values
        low, high = self.plausible or (-np.inf, np.inf)
        found = (values < low) | (values > high)
        if found.any() or self.seen:
            # A code with decimals that was stored in single precision is not quite itself.
            codes = np.array(self.codes(is_date))
            found = np.isin(values, np.append(codes, codes[codes % 1 != 0].astype(np.float32)))
        if self.possible:
            found |= (values < self.possible[0]) | (values > self.possible[1])
        return found


def plausible_range(low: float, high: float, whole: bool, reach: float = 1) -> tuple[float, float]:
    """From the ends of the real values. A code of few digits must lie further out, since it may be real."""
    span = high - low
    top = max(high + reach * span, min(high + 3 * span, 100))
    if low < 0:
        return rounded_range(min(low - reach * span, -10), top)
    return rounded_range(max(min(low - span / 4, 0 if whole else -10), -50), top)


def plausible_days(first: float, last: float) -> tuple[float, float]:
    margin = max((last - first) / 4, 3_650)
    return round(first - margin, -2), round(last + margin, -2)


def rounded_range(low: float, high: float) -> tuple[float, float]:
    """To two digits, so that no row's value can be worked out from it."""
    return float(f"{low:.2g}"), float(f"{high:.2g}")


def find_placeholders(
    values: Floats,
    copies: Floats | None = None,
    is_date: bool = False,
    strict: bool = False,
    declared: Collection[float] = (),
) -> Placeholders | None:
    """What counts as blank in a column with these training values, beside the `declared` codes.

    `strict` is for a column in which a blank costs the row, such as the target: only plain codes count.
    """
    distinct, counts = _tallied(np.floor(values) if is_date else values, copies)
    real, seen, has_slips = ~np.isin(distinct, list(declared)), list(declared), False
    distinct, counts = distinct[real], counts[real]
    while found := next(_odd_ends(distinct, counts, is_date, strict), None):
        is_placeholder, odd, rest = found
        seen += distinct[odd].tolist() if is_placeholder else []
        has_slips |= not is_placeholder
        distinct, counts = distinct[rest], counts[rest]
    if counts.sum() < _FEWEST_ROWS or len(distinct) < 2:
        return Placeholders(tuple(sorted(seen))) if seen else None
    low, high = float(distinct[0]), float(distinct[-1])
    if is_date:
        plausible = plausible_days(low, high)
    else:
        whole = not strict and not (distinct % 1).any()
        plausible = plausible_range(low, high, whole, reach=3 if strict else 1)
    possible = None
    if has_slips:
        median = _median(distinct, counts)
        reach = _OUTLIER_FACTOR * max(high - median, median - low)
        possible = rounded_range(median - reach, median + reach)
    return Placeholders(tuple(sorted(seen)), plausible, possible)


def placeholder_notices(columns: dict[str, tuple[Placeholders, Floats, bool]]) -> list[Notice]:
    """From each column's rule, its values as written, and whether they are dates."""
    codes, slips = [], []
    for name, (rule, values, is_date) in columns.items():
        blank = values[rule.among(values, is_date)]
        blank = np.floor(blank) if is_date else blank
        coded = np.isin(blank, rule.codes(is_date)) | (rule.possible is None)
        if coded.any():
            shown = ", ".join(_show(value, is_date) for value in np.unique(blank[coded]))
            codes.append(f"{quote(name)} holds {shown} in {count_rows(int(coded.sum()))}")
        if not coded.all():
            slips.append(f"{count_rows(int((~coded).sum()))} of {quote(name)}")
    notices, advice = [], "If it is real, pass the column to --numeric."
    if codes:
        message = f"A placeholder for a missing value was read as a blank: {_list(codes)}."
        notices.append(Notice("placeholder_value", message, advice))
    if slips:
        message = f"A value that dwarfs all others was taken for a slip, and read as a blank: {_list(slips)}."
        notices.append(Notice("extreme_value", message, advice))
    return notices


def implausible_values(columns: dict[str, Floats], dates: Collection[str] = ()) -> list[Notice]:
    """A warning of the values that stand far apart, and are used as they are."""
    found = [
        f"{count_rows(int(counts[odd].sum()))} of {quote(name)}"
        for name, (distinct, counts) in zip(columns, map(_tallied, columns.values()), strict=True)
        for _, odd, _ in _odd_ends(distinct, counts, name in dates)
    ]
    if not found:
        return []
    message = f"A value stands far from all others, and was taken as real: {_list(found)}."
    return [Notice("extreme_value", message, "If it is a slip or a placeholder, correct or empty the cell.")]


def is_customary(value: float) -> bool:
    """Whether a number is written like a code for a missing value."""
    return bool(_NINES.fullmatch(_show(value)))


def _tallied(values: Floats, copies: Floats | None = None) -> tuple[Floats, Ints]:
    finite = np.isfinite(values)
    if copies is None:
        return np.unique(values[finite], return_counts=True)
    distinct, place = np.unique(values[finite], return_inverse=True)
    return distinct, np.bincount(place, copies[finite]).astype(np.int64)


def _median(distinct: Floats, counts: Ints) -> float:
    return float(distinct[np.searchsorted(counts.cumsum(), counts.sum() / 2)])


def _odd_ends(
    distinct: Floats, counts: Ints, is_date: bool, strict: bool = False
) -> Iterator[tuple[bool, slice, slice]]:
    """For each end of the sorted values: whether it is a placeholder, its places, and those of the rest."""
    size, rows = len(distinct), int(counts.sum())
    if size < 3:
        return
    median = _median(distinct, counts)
    very_few = max(3, min(rows // 200, 20))
    most_odd = max(very_few, _MOST_CODES)
    for top in (False, True):
        for taken in range(1, min(most_odd, size - 2) + 1):
            cut = size - taken if top else taken
            odd, rest = (slice(cut, None), slice(cut)) if top else (slice(cut), slice(cut, None))
            # The other end may be odd too, so the rest is measured without an outlier there.
            others = distinct[rest] if top else distinct[rest][::-1]
            if len(others) > 5 and abs(others[1] - others[0]) > abs(others[-1] - others[1]):
                others = others[1:]
            gap, span = distinct[cut] - distinct[cut - 1], abs(others[-1] - others[0])
            held = int(counts[odd].sum())
            if not top and distinct[: cut + 1].tolist() == [-1, 0] and 0.5 <= held / counts[cut] <= 2:
                continue  # the end of a run, about as common as its neighbour
            if top and not is_date and _continues(distinct[odd], others):
                continue
            evidence = distinct[odd], held, others, gap / span
            if taken <= _MOST_CODES and (
                _are_plain_codes(*evidence, held / rows)
                if strict and not is_date
                else _are_placeholders(*evidence, is_date)
            ):
                yield True, odd, rest
                break
            reach = max(abs(others[-1] - median), abs(others[0] - median))
            if (
                not strict
                and held <= very_few
                and rows - held >= _FEWEST_ROWS
                and gap > _OUTLIER_FACTOR * reach * (1 if len(others) >= 5 else 5)
            ):
                yield False, odd, rest
                break


def _continues(odd: Floats, others: Floats) -> bool:
    """Whether nines at the top belong with the rest: the year 99 after 95, or a price of 99 after 49."""
    if not is_customary(odd[0]) or odd[-1] > 10 * others[-1]:
        return False
    in_nines = [f"{value:.7g}".endswith("9") for value in others[-20:]]
    return bool(odd[-1] < 1.2 * others[-1] or np.mean(in_nines) > 0.6)


def _are_plain_codes(odd: Floats, rows: int, others: Floats, apart: float, share: float) -> bool:
    if not all(map(is_customary, odd)) or (share > 0.2 and 0 < odd[0] < 9_000):  # a price may well be 99
        return False
    return apart > 3 or (rows >= 3 and apart > 1) or bool(odd[-1] < -90 and others[-1] >= 0)


def _are_placeholders(odd: Floats, rows: int, others: Floats, apart: float, is_date: bool) -> bool:
    """`apart` is the gap to the other values over their range. A customary code needs a smaller gap."""
    if is_date:
        customary = all(_show(day, True)[-5:] in ("01-01", "12-30", "12-31") for day in odd)
        repeated = rows > len(odd) and apart > 0.25
        if customary and (repeated or apart > 3) and np.abs(odd[0] - others[-1]) > 3_650:
            return True
    elif is_customary(odd[0]) and all(is_customary(value) or value == -1 for value in odd):
        negative = odd[-1] < 0 <= others[-1] and len(others) >= 5
        if (apart > 3 and len(others) + rows > 3) or (rows >= 3 and (apart > 0.5 or negative)):
            return True
    elif len(odd) == 1 and odd[0] < 0 <= others[-1] and odd[0] % 1 == 0 and rows >= 5 and len(others) >= 20:
        return bool(odd[0] == -1 or odd[0] % 100 == 0 or apart > 1)
    # Any other value needs a wider gap, and is never a small one: 1 beside shares is real.
    least = 3 if odd[0] < 0 else 5 if odd[0] == 0 else 10 if odd[0] >= 100 else np.inf
    return len(odd) == 1 and rows >= 5 and len(others) >= 10 and apart > least


def _show(value: float, is_date: bool = False) -> str:
    if is_date:
        return str(np.datetime64(int(np.floor(value)), "D"))
    return f"{value:.7g}" if value % 1 else f"{value:.12g}"


def _list(found: list[str]) -> str:
    more = f"; and {len(found) - _MOST_NAMED:,} more" if len(found) > _MOST_NAMED else ""
    return "; ".join(found[:_MOST_NAMED]) + more
