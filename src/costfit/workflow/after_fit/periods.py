"""Cutting time into the periods of a control chart."""

import numpy as np

from costfit.support.arrays import Floats, Ints
from costfit.support.wording import plain_number

MOST_PERIODS = 26  # half a year of weeks
ROWS_A_PERIOD = 100  # on average, where there is a choice
FIRST_MONDAY = 4  # days after the start of 1970


def periods_of(time: Floats, is_date: bool) -> list[tuple[str, Ints]]:
    """Each period's name and rows, in order. Rows without a time are in none."""
    rows = np.flatnonzero(~np.isnan(time))
    time, most = time[rows], int(np.clip(len(rows) // ROWS_A_PERIOD, 4, MOST_PERIODS))
    if is_date:
        days = np.floor(time).astype("datetime64[D]")
        months, years = days.astype("datetime64[M]"), days.astype("datetime64[Y]")
        weeks = days - (days.astype(int) - FIRST_MONDAY) % 7
        calendars = days, weeks, months, months - months.astype(int) % 3, years
        starts = next(
            (each for each in calendars if len(np.unique(each)) <= most), years - years.astype(int) % 10
        )
        return [(str(start), rows[starts == start]) for start in np.unique(starts)]
    if len(values := np.unique(time)) > MOST_PERIODS:
        values = np.unique(np.quantile(time, np.arange(most) / most, method="inverted_cdf"))
    place = np.searchsorted(values, time, "right") - 1
    return [(plain_number(start), rows[place == number]) for number, start in enumerate(values)]
