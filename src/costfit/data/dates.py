"""Dates and times, read as days since the start of 1970."""

from dataclasses import dataclass

import polars as pl

from costfit.data.cells import PADDING, Distinct, is_missing_value
from costfit.data.notation import DAY_AND_MONTH, order_shown
from costfit.data.table import Table
from costfit.errors import CostfitError

DATE_START = (
    r"^\s*(?:\d{4}[-/.]\d\d?[-/.]\d|\d{4}-\d\d\s*$|\d\d?[-/.]\d\d?[-/.]\d\d"
    r"|\d\d?[- ][A-Za-z]{3,9}[- ,]+\d\d|\d\d[A-Za-z]{3}\d{4}|[A-Za-z]{3,9} \d\d?,? \d{4})"
).replace(r"\d", "[0-9]")

_SERIAL_OF_1970 = 25_569  # a spreadsheet counts days from the end of 1899
_CLOCK = r"(?i)[T ]\s*(\d\d?):(\d\d)(?::(\d\d(?:\.\d+)?))?\s*([AP]M)?\s*(?:Z|UTC|([-+])(\d\d):?(\d\d)?)?$"
_FORMATS = {  # by the shape of a date whose parts are joined by dashes
    r"^\d{4}-\d\d?-\d\d?$": "%Y-%m-%d",
    r"^\d{8}$": "%Y%m%d",
    r"^\d\d?-[A-Za-z]+-\d{4}$": "%d-%B-%Y",
    r"^\d\d?-[A-Za-z]+-\d\d$": "%d-%B-%y",
    r"^[A-Za-z]+-\d\d?-\d{4}$": "%B-%d-%Y",
}


@dataclass(frozen=True)
class Dates:
    days: pl.Series
    stray: pl.Series
    """Which cells hold something that is neither a date nor a missing marker."""
    unsettled: pl.Series
    """Which cells, like 01/02/2024, have two readings with nothing to choose between them."""

    def checked(self, table: Table, column: str) -> pl.Series:
        if self.unsettled.any():
            raise CostfitError(
                f"{table.place(column, self.unsettled)}, in which either the day or the month could come "
                "first. Write the dates like 2024-01-31."
            )
        return self.days


def read_dates(table: Table, column: str, day_first: bool | None = None) -> Dates:
    """Read a column of any type. `day_first` counts only where the column itself does not show the order."""
    cells = table.cells(column)
    none = pl.repeat(False, len(cells), eager=True)
    if cells.dtype == pl.Date:
        return Dates(cells.cast(pl.Int32).cast(pl.Float64), none, none)
    if cells.dtype == pl.Datetime:
        return Dates(cells.dt.epoch("us") / 86_400e6, none, none)
    text = cells.cast(pl.String).str.strip_chars(PADDING)
    if (shown := table.notation.day_first(column)) is not None:
        day_first = shown
    distinct = Distinct.of(text)
    as_day_first = distinct.spread(_days(distinct.cells, True))
    if day_first or not distinct.cells.str.contains(DAY_AND_MONTH).any():
        days, other = as_day_first, None
    else:
        days, other = distinct.spread(_days(distinct.cells, False)), as_day_first
    if day_first is not None and order_shown(text) is (not day_first) and shown is None:
        # The order was assumed, and these cells speak against it.
        return Dates(days, none, days.is_null() & text.str.contains(DAY_AND_MONTH).fill_null(False))
    unsettled = none
    if day_first is None and other is not None:
        unsettled = (days != other).fill_null(False)
        days = days.fill_null(other)
    return Dates(days, days.is_null() & ~is_missing_value(text), unsettled)


def _days(text: pl.Series, day_first: bool) -> pl.Series:
    date = (
        text.str.replace(_CLOCK, "")
        .str.replace_all(r"[-/., ]+", "-")
        .str.replace(r"^(\d{4}-\d\d)$", "$1-1")
        .str.replace(r"^(\d\d)([A-Za-z]{3})(\d{4})$", "$1-$2-$3")
    )
    order = "%d-%m" if day_first else "%m-%d"
    formats = {**_FORMATS, r"^\d\d?-\d\d?-\d{4}$": f"{order}-%Y", r"^\d\d?-\d\d?-\d\d$": f"{order}-%y"}
    serial = text.str.replace(",", ".").cast(pl.Float64, strict=False)
    days = (serial - _SERIAL_OF_1970).set(~serial.is_between(3_000, 100_000).fill_null(False), None)
    for shape, form in formats.items():
        if (fits := date.str.contains(shape)).any():
            parsed = date.set(~fits, None).str.to_date(form, strict=False)
            days = days.fill_null(parsed.cast(pl.Int32).cast(pl.Float64))
    return days + _seconds(text) / 86_400


def _seconds(text: pl.Series) -> pl.Series:
    """The time of day that follows a date, in UTC where it names a zone; 0 where there is none."""
    hour, minute, second, half, sign, zone_hour, zone_minute = text.str.extract_groups(_CLOCK).struct.unnest()

    def number(part: pl.Series) -> pl.Series:
        return part.cast(pl.Float64, strict=False).fill_null(0)

    afternoon = (half.str.to_uppercase() == "PM").cast(pl.Float64)
    hours = (number(hour) % 12 + 12 * afternoon).fill_null(number(hour))
    zone = number(sign + "1") * (60 * number(zone_hour) + number(zone_minute))
    return 60 * (60 * hours + number(minute) - zone) + number(second)
