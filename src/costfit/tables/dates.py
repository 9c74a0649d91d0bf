"""Dates and times, read as days since the start of 1970."""

import numpy as np
import polars as pl
from msgspec import Struct

from costfit.errors import CostfitError
from costfit.tables.cells import PADDING, Distinct, is_missing_value
from costfit.tables.notation import DAY_AND_MONTH, shows_order
from costfit.tables.table import Table

DATE_START = (
    r"^\s*(?:\d{4}[-/.]\d\d?[-/.]\d|\d{4}-\d\d\s*$|\d\d?[-/.]\d\d?[-/.]\d\d"
    r"|\d\d?[- ][A-Za-z]{3,9}[- ,]+\d\d|\d\d?[A-Za-z]{3}\d\d|[A-Za-z]{3,9}\.? \d\d?,? \d{4}"
    r"|(?:[A-Za-z]{3,9}(?:[-/., ]*\d{4}|-\d\d)|\d\d?[-/]\d{4}|[Qq][1-4][-/ ]?\d{4}"
    r"|\d{4}[-/: ]?(?:[MmQq]\d\d?|[A-Za-z]{3,9}))\s*$)"
).replace(r"\d", "[0-9]")

_SERIAL_OF_1970 = 25_569  # a spreadsheet counts days from the end of 1899
_CLOCK = r"(?i)[T ]\s*(\d\d?):(\d\d)(?::(\d\d(?:\.\d+)?))?\s*([AP]M)?\s*(?:Z|UTC|([-+])(\d\d):?(\d\d)?)?$"
_RESPELLINGS = {  # of a date whose parts are joined by dashes; a month or a quarter is its first day
    r"^(\d\d?)([a-z]{3})(\d\d|\d{4})$": "$1-$2-$3",
    r"\bsept\b": "sep",
    r"^q([1-4])-?(\d{4})$": "${2}q$1",
    **{rf"^(\d{{4}})[-:]?q0?{quarter}$": f"$1-{3 * quarter - 2}-1" for quarter in range(1, 5)},
    r"^(\d{4})(?:-(\d\d)|[-:]?m(\d\d?))$": "$1-$2$3-1",
    r"^(\d\d?)-(\d{4})$": "$2-$1-1",
    r"^([a-z]{3,9})(?:-?(\d{4})|-(\d\d))$": "1-$1-$2$3",
    r"^(\d{4})-?([a-z]{3,9})$": "1-$2-$1",
}
_FORMATS = {
    r"^\d{4}-\d\d?-\d\d?$": "%Y-%m-%d",
    r"^\d{8}$": "%Y%m%d",
    r"^\d\d?-[a-z]+-\d{4}$": "%d-%B-%Y",
    r"^[a-z]+-\d\d?-\d{4}$": "%B-%d-%Y",
}
_SHORT_YEAR = r"^\d\d?-(?:\d\d?|[a-z]+)-([0-9]{2})$"
_LIKELY_YEARS = (1920, 2027)  # fixed, not taken from the clock, so that a table always gives the same model


class Dates(Struct, frozen=True):
    days: pl.Series
    stray: pl.Series
    """Which cells hold something that is neither a date nor a missing marker."""
    unsettled: pl.Series
    """Which cells, like 01/02/2024, have two readings with nothing to choose between them."""
    contrary: pl.Series
    """Which cells are dates only in the order that was not taken."""
    short: pl.Series
    """Which dates have a year of two digits."""
    day_first: bool | None
    first_year: int
    """The first of the hundred years that two digits stand for."""

    def checked(self, table: Table, column: str) -> pl.Series:
        if self.unsettled.any():
            raise CostfitError(
                f"{table.place(column, self.unsettled)}, in which either the day or the month could come "
                "first. Pass --date-order dmy or --date-order mdy, or write the dates like 2024-01-31."
            )
        if self.contrary.any():
            raise CostfitError(
                f"{table.place(column, self.contrary)}, but the column is read with the "
                f"{'day' if self.day_first else 'month'} first. Pass --date-order "
                f"{'mdy' if self.day_first else 'dmy'} if all are so, or write them like 2024-01-31."
            )
        return self.days


def read_dates(
    table: Table,
    column: str,
    day_first: bool | None = None,
    first_year: int | None = None,
    dotted: bool = False,
) -> Dates:
    """Read a column of any type. The last three arguments are what training found.

    `day_first` counts only where neither the user nor the column gives the order. 01.02.2024 has the day
    first by custom, unless training had such `dotted` dates too.
    """
    cells = table.cells(column)
    none = pl.repeat(False, len(cells), eager=True)
    if cells.dtype in (pl.Date, pl.Datetime):
        days = (
            cells.cast(pl.Int32).cast(pl.Float64)
            if cells.dtype == pl.Date
            else cells.dt.epoch("us") / 86_400e6
        )
        return Dates(days, none, none, none, none, None, first_year or _century_around(days))
    text = cells.cast(pl.String).str.strip_chars(PADDING)
    distinct = Distinct.of(text)
    if (shown := table.notation.day_first(column)) is not None:
        day_first = shown
    elif not dotted and table.notation.has_dotted_dates(column):
        day_first = True
    written = _with_time_apart(distinct.cells)
    date = _respelled(written)
    year = date.str.extract(_SHORT_YEAR).cast(pl.Int32)
    if first_year is None:
        in_full = _days(written, date, day_first is not False).filter(written.str.contains(DATE_START))
        outnumbered = in_full.count() * 10 < year.count()
        first_year = _century_of(year) if outnumbered else _century_around(in_full)
    full_year = ((year - first_year) % 100 + first_year).cast(pl.String)
    date = (date.str.head(-2) + full_year).fill_null(date)

    days = distinct.spread(_days(written, date, day_first is not False))
    unsettled = contrary = none
    if day_first is not None and shows_order(written, not day_first).any():
        contrary = days.is_null() & distinct.spread(_days(written, date, not day_first)).is_not_null()
    elif day_first is None and written.str.contains(DAY_AND_MONTH).any():
        other = distinct.spread(_days(written, date, False))
        unsettled, days = (days != other).fill_null(False), days.fill_null(other)
    short = distinct.spread(year).is_not_null() & days.is_not_null()
    stray = days.is_null() & ~is_missing_value(text) & ~contrary
    return Dates(days, stray, unsettled, contrary, short, day_first, first_year)


def clock_hours(table: Table, column: str, days: pl.Series) -> pl.Series:
    """Whole hours since 1970 by the clock as written, of a column that `read_dates` gave these `days`."""
    cells = table.cells(column)
    if cells.dtype == pl.Date:
        return 24 * cells.cast(pl.Int64)
    if cells.dtype == pl.Datetime:
        return cells.dt.replace_time_zone(None).dt.epoch("us") // 3_600_000_000
    distinct = Distinct.of(cells.cast(pl.String).str.strip_chars(PADDING))
    clock, zone = map(distinct.spread, _clock_and_zone(_with_time_apart(distinct.cells)))
    # In whole seconds, so that no rounding of a day's fraction moves 08:00:00 or 07:59:59.999999.
    return ((86_400 * days + zone - clock).round() + clock.floor()).cast(pl.Int64) // 3_600


def _with_time_apart(text: pl.Series) -> pl.Series:
    """SAS has a colon before the time."""
    return text.str.replace(r"^(\d\d?[A-Za-z]{3}\d+):", "$1 ")


def _century_around(days: pl.Series) -> int:
    """The first of the hundred years nearest to these dates. Placeholders such as 9999-12-31 are ignored."""
    years = 1970 + days.drop_nulls().to_numpy() / 365.2425
    if not len(years):
        return 1970
    years = years[np.abs(years - np.sort(years)[len(years) // 2]) < 80]
    return int(np.clip(np.floor((years.min() + years.max()) / 2 - 49.5), 1000, 9000))


def _century_of(short_years: pl.Series) -> int:
    """The same for two-digit years: the century that makes them close together, likely and recent."""
    earliest, latest = _LIKELY_YEARS
    starts = np.arange(1850, 2001)[:, np.newaxis]
    years = (short_years.drop_nulls().unique().to_numpy() - starts) % 100 + starts
    low, high = years.min(axis=1), years.max(axis=1)
    beyond = np.maximum(high - latest, 0) + np.maximum(earliest - low, 0)
    best = np.argmin(high - low + 2 * beyond + np.abs(latest - high) / 5)
    return int(low[best] + high[best] - 98) // 2 if high[best] - low[best] < 99 else int(low[best])


def _respelled(text: pl.Series) -> pl.Series:
    date = text.str.replace(_CLOCK, "").str.replace_all(r"[-/., ]+", "-").str.to_lowercase()
    for shape, spelling in _RESPELLINGS.items():
        date = date.str.replace(shape, spelling)
    return date


def _days(text: pl.Series, date: pl.Series, day_first: bool) -> pl.Series:
    formats = {**_FORMATS, r"^\d\d?-\d\d?-\d{4}$": "%d-%m-%Y" if day_first else "%m-%d-%Y"}
    serial = text.str.replace(",", ".").cast(pl.Float64, strict=False)
    days = (serial - _SERIAL_OF_1970).set(~serial.is_between(3_000, 100_000).fill_null(False), None)
    for shape, form in formats.items():
        if (fits := date.str.contains(shape)).any():
            parsed = date.set(~fits, None).str.to_date(form, strict=False)
            days = days.fill_null(parsed.cast(pl.Int32).cast(pl.Float64))
    clock, zone = _clock_and_zone(text)
    return days + (clock - zone) / 86_400


def _clock_and_zone(text: pl.Series) -> tuple[pl.Series, pl.Series]:
    """In seconds: the time of day that follows a date, and its lead on UTC; 0 where there is none."""
    hour, minute, second, half, sign, zone_hour, zone_minute = text.str.extract_groups(_CLOCK).struct.unnest()

    def number(part: pl.Series) -> pl.Series:
        return part.cast(pl.Float64, strict=False).fill_null(0)

    afternoon = (half.str.to_uppercase() == "PM").cast(pl.Float64)
    hours = (number(hour) % 12 + 12 * afternoon).fill_null(number(hour))
    zone = number(sign + "1") * (60 * number(zone_hour) + number(zone_minute))
    return 60 * (60 * hours + number(minute)) + number(second), 60 * zone
