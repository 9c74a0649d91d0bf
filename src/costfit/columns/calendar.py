"""The parts of a date: their levels, and their names as columns."""

from itertools import count
from typing import Literal

import numpy as np

from costfit.support.arrays import Ints
from costfit.tables.table import Table, name_key

Part = Literal["weekday", "month", "hour"]

LEVELS: dict[Part, tuple[str, ...]] = {
    "weekday": ("Sunday", "Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday"),
    "month": (
        *("January", "February", "March", "April", "May", "June"),
        *("July", "August", "September", "October", "November", "December"),
    ),
    "hour": tuple(f"{hour:02}:00" for hour in range(24)),
}
_THURSDAY = 4  # the first day of 1970


def cycle_and_place(part: Part, hours: Ints) -> tuple[Ints, Ints]:
    """Of hours since 1970: the number of each one's week, year or day, and its place among the `LEVELS`."""
    steps = hours if part == "hour" else hours // 24 + _THURSDAY
    if part == "month":
        steps = hours.astype("datetime64[h]").astype("datetime64[M]").astype(np.int64)
    return np.divmod(steps, len(LEVELS[part]))


def part_name(table: Table, column: str, part: Part) -> str:
    """Such as `admitted (weekday)`, with a number after it if the table has that name already."""
    names = (f"{column} ({part})" + (f" {number}" if number > 1 else "") for number in count(1))
    return next(name for name in names if not table.matches(name))


def find_part(table: Table, name: object) -> tuple[str, Part] | None:
    """The column and the part that a user means by `name`, if it is not a column of the table."""
    column = str(name).rpartition("(")[0]
    if len(found := table.matches(column)) != 1 or table.matches(name):
        return None
    parts = (part for part in LEVELS if name_key(part_name(table, found[0], part)) == name_key(name))
    return next(((found[0], part) for part in parts), None)
