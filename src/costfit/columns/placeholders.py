"""Values that stand for a blank, such as -999 and 9999-12-31: the rule that a model saves."""

import msgspec
import numpy as np

from costfit.support.arrays import Floats, Mask

_LARGE = [*(10.0**digits - 1 for digits in range(2, 10)), 888.0, 998.0, 8888.0, 9998.0, 999.9, 9999.99]
NUMBERS = (-1.0, -9.0, -88.0, -98.0, -99.9, -32768.0, 997.0, 7777.0, *_LARGE, *(-each for each in _LARGE))
_DATES = [
    *(f"{year:04}-01-01" for year in (1, 1753, 1800, 1900, 1901, 1904, 1960, 1970, 2100, 3000, 9999)),
    *(f"{year}-12-31" for year in (1899, 2099, 2999, 4712, 9999)),
    "1899-12-30",
]
DAYS = tuple(np.array(_DATES, "datetime64[D]").astype(float).tolist())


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
