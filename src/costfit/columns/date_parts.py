"""Which parts of its dates a training table shows enough of. The target has no say.

A part is made where most of its levels recur: a weekday in three weeks, an hour in three days, and a month in
two years, or in one with dates all through it. Dates of birth give none. `--categorical` on a part's name
makes it anyway, and `--numeric` on the date keeps the trend alone.
"""

from collections import Counter
from collections.abc import Mapping
from functools import cached_property

import numpy as np
import polars as pl
from msgspec import Struct

from costfit.columns.calendar import LEVELS, Part, cycle_and_place, find_part, part_name
from costfit.columns.codes import is_named
from costfit.columns.inference import Evidence, Guess
from costfit.columns.roles import Roles
from costfit.columns.schema import CategoryRule, DateRule, PartRule
from costfit.errors import CostfitError, Notice
from costfit.support.arrays import Floats, Ints
from costfit.support.numerics import weighted_quantile
from costfit.support.wording import listed
from costfit.tables.cells import quote
from costfit.tables.dates import clock_hours

# In how many weeks, years or days most levels must recur, or they could not be told from the trend.
RECURRENCES: dict[Part, int] = {"weekday": 3, "month": 2, "hour": 3}
# The share of those cycles that must hold several levels. Weekly dates have none, bar a holiday's shift.
MIXED_CYCLES = 0.05
CASES_A_LEVEL = 20  # twice the rule of thumb for a parameter, since nobody asked for these
DAYS_A_MONTH = 4  # as weekly dates have
NEARLY_CONSTANT = 0.9  # the share of one level, such as midnight where few dates have a time
EVEN_STEPS = 0.75  # of a series' steps; working days have four in five
EQUAL_COUNTS = 0.6  # of a series' dates; random dates that are dense enough for even steps have under half
# The years that births span, at least: a generation, or under a name that says so, a few school years.
BIRTH_YEARS, NAMED_BIRTH_YEARS = 25, 3
BIRTH = r".*birth.*|(.* )?(born|dob|bday)( .*)?"
_WORDS: dict[Part, str] = {"weekday": "the weekday", "month": "the season", "hour": "the hour"}


class HourCounts(Struct, frozen=True, dict=True):
    """A column's distinct hours since 1970, in order, and the cases at each."""

    hours: Ints
    cases: Floats

    @classmethod
    def of(cls, hours: pl.Series, cases: Floats) -> "HourCounts":
        distinct, place = np.unique(hours.drop_nulls().to_numpy(), return_inverse=True)
        return cls(distinct, np.bincount(place, cases[hours.is_not_null().to_numpy()]).astype(float))

    @cached_property
    def is_series(self) -> bool:
        """Whether the dates are evenly spaced, with as many cases at each."""
        steps = np.diff(self.hours)
        even = np.isclose(steps, np.median(steps), rtol=0.1, atol=0)  # months differ by a tenth
        equal = np.isclose(self.cases, np.median(self.cases), rtol=0.05, atol=0)
        return bool(even.mean() >= EVEN_STEPS and equal.mean() >= EQUAL_COUNTS)

    def shows(self, part: Part) -> bool:
        if len(self.hours) < 2 or (part == "weekday" and self._stand_for_months()):
            return False
        cycle, place = cycle_and_place(part, self.hours)
        first = np.unique(cycle * len(LEVELS[part]) + place, return_index=True)[1]
        cycles_of_level = np.unique(place[first], return_counts=True)[1]
        levels_of_cycle = np.unique(cycle[first], return_counts=True)[1]
        return bool(
            np.mean(cycles_of_level >= RECURRENCES[part]) >= 0.5
            and np.mean(levels_of_cycle > 1) >= MIXED_CYCLES
            and self._commonest_share(place) < NEARLY_CONSTANT
            and (self.is_series or self.cases.sum() >= CASES_A_LEVEL * len(cycles_of_level))
        )

    def fill_a_year(self) -> bool:
        """One year then shows the season, since the days within its months show the trend."""
        days = np.unique(self.hours // 24)
        months = np.bincount(cycle_and_place("month", 24 * days)[1], minlength=len(LEVELS["month"]))
        return bool(months.min() >= DAYS_A_MONTH and self.cases.sum() >= CASES_A_LEVEL * len(months))

    def are_births(self, column: str) -> bool:
        """Scattered over many years, with no time of day. Such a date stands for an age."""
        if len(self.hours) < 2 or self.is_series or self.shows("hour"):
            return False
        early, late = weighted_quantile(self.hours / (24 * 365.25), self.cases, np.array([0.05, 0.95]))
        return bool(late - early > (NAMED_BIRTH_YEARS if is_named(BIRTH, column) else BIRTH_YEARS))

    def _stand_for_months(self) -> bool:
        days = self.hours.astype("datetime64[h]").astype("datetime64[D]")
        return self._commonest_share((days - days.astype("datetime64[M]")).astype(np.int64)) > 0.5

    def _commonest_share(self, place: Ints) -> float:
        return float(np.bincount(place, self.cases).max() / self.cases.sum())


def guess_parts(evidence: Evidence, roles: Roles, guesses: Mapping[str, Guess]) -> dict[str, list[Guess]]:
    """For each date, a guess for each part that it gives, or one with no rule that says why it gives none."""
    table, dates = evidence.table, _dates(roles, guesses)
    dropped, wanted = (
        {find_part(table, name) for name in names} for names in (roles.drop, roles.categorical)
    )
    for column, part in sorted(filter(None, wanted - dropped)):
        if column not in dates:
            raise CostfitError(
                f"--categorical names the {part} of {quote(column)}, but that column is not read as a date, "
                "or is held to its trend. Leave the part out."
            )
    if not dates:
        return {}
    rules = (guess.rule for guess in guesses.values())
    categories = [rule.levels(table, rule.name) for rule in rules if isinstance(rule, CategoryRule)]
    found: dict[str, list[Guess]] = {}
    for column, date in dates.items():
        hours = clock_hours(table, column, date.read(table, column, Counter()))
        counts = HourCounts.of(hours, evidence.weight)
        shown = {part for part in LEVELS if counts.shows(part)}
        if column != roles.time and counts.fill_a_year():  # a forecast needs a season that has recurred
            shown.add("month")
        if column in roles.numeric:
            shown.clear()
        found[column] = own = []
        if shown and column != roles.time and counts.are_births(column):
            shown.clear()
            own.append(Guess(None, "no weekday or season, as these look like dates of birth"))
        for part in LEVELS:
            rule, asked = PartRule(part_name(table, column, part), part, date), (column, part) in wanted
            if (column, part) in dropped or not (asked or part in shown):
                continue
            levels = rule.levels(hours)
            if asked or not any(_are_twins(levels, other) for other in categories):
                categories.append(levels)
                own.append(Guess(rule, f"{_WORDS[part]}, from {column}", doubt="" if asked else "date_parts"))
    return found


def part_notices(parts: Mapping[str, list[Guess]]) -> list[Notice]:
    """One for each date, about the parts that were not asked for."""
    notices = []
    for column, guesses in parts.items():
        if rules := [each.rule for each in guesses if each.doubt and isinstance(each.rule, PartRule)]:
            gives, names = listed([_WORDS[rule.part] for rule in rules]), [quote(rule.name) for rule in rules]
            message = f"Column {quote(column)} gives {gives}, as {listed(names)}."
            notices.append(Notice("date_parts", message, "To do without a part, pass its name to --drop."))
    return notices


def _dates(roles: Roles, guesses: Mapping[str, Guess]) -> dict[str, DateRule]:
    """Those that may give parts."""
    rules = (guess.rule for guess in guesses.values())
    return {
        rule.name: rule for rule in rules if isinstance(rule, DateRule) and rule.name not in roles.trend_only
    }


def _are_twins(first: pl.Series, second: pl.Series) -> bool:
    """Whether two categories differ only in the names of their levels."""
    if first.n_unique() != second.n_unique():
        return False
    return pl.DataFrame({"first": first, "second": second}).n_unique() == first.n_unique()
