"""Columns, values, costs and statistics as the page names them."""

from collections.abc import Callable
from datetime import date, timedelta
from functools import cached_property
from typing import Any, NamedTuple

from msgspec import Struct

from costfit.errors import Place
from costfit.report.summary import Summary
from costfit.support.links import LINKS
from costfit.support.wording import clipped, count, hundredths, number, plain_number, share, short, tick_label

Style = Callable[[Any], str]

NAME_BYTES = 200  # counted in bytes, which bounds the size of the page


def whole(name: str) -> str:
    """A name is wrapped and not cut, since two that are cut may look alike. Only free text is too long."""
    size = len(name.encode(errors="replace"))
    return name if size <= NAME_BYTES else clipped(name, NAME_BYTES * len(name) // size)


def in_unit(unit: str | None, value: float | None, style: Style = number) -> str:
    """With the unit, if one was given: a symbol in front, or words behind."""
    text = style(value)
    if not unit or value is None:
        return text
    if unit[-1].isalpha() or unit[-1] in ".)":
        return f"{text} {unit}"
    if style is number and 10 <= abs(value) < 99.95:  # cents, since $21.1 is no sum of money
        text = hundredths(value)
    return f"−{unit}{text[1:]}" if text.startswith("−") else unit + text


class Statistic(NamedTuple):
    """A figure of the summary, and how it is shown."""

    key: str
    label: str
    style: Style = number


class Names(Struct, dict=True):
    s: Summary

    code = staticmethod(whole)
    """A column, level or term as the table spells it."""

    def column(self, name: str) -> str:
        return whole(self.s.labels.column(name))

    def value(self, column: str, value: float | str) -> str:
        if not isinstance(value, str):
            if column in self._dates and abs(value) < 700_000:
                return str(date(1970, 1, 1) + timedelta(days=value))
            value = plain_number(value).replace("-", "−")
        return "missing" if value == "(missing)" else whole(self.s.labels.value(column, value))

    def of_class(self, label: str | None) -> str:
        """What follows a column's name where its effect is on one class."""
        return "" if label is None else f" → {self.value(self.s.data.target, label)}"

    def tick(self, column: str, value: float) -> str:
        return self.value(column, value) if column in self._dates else tick_label(value)

    def most_ticks(self, column: str) -> int:
        return 3 if column in self._dates else 6

    def condition(self, column: str, value: float | str) -> str:
        """What follows "where"."""
        return f"{self.quoted(column)} is {self.value(column, value)}"

    def quoted(self, column: str) -> str:
        """A label is set in quotation marks, since it may be a phrase."""
        return f"“{self.column(column)}”" if column in self.s.labels.columns else self.column(column)

    def place(self, place: Place) -> str:
        if place.value is None:
            return self.quoted(place.column)
        return f"{count(place.cases)} cases where {self.condition(place.column, place.value)}"

    def cost(self, value: float | None, style: Style = number) -> str:
        return in_unit(self.s.cost_unit, value, style)

    def prediction(self, value: float | None) -> str:
        if not LINKS[self.s.link].gives_shares:
            return number(value)
        return "under 0.01%" if value and value < 1e-4 else share(value)

    def price(self, value: float) -> str:
        """A cost as the user gave it."""
        return self.cost(value, lambda each: short(each, 6))

    def unit_note(self) -> str:
        return "" if self.s.cost_unit else "Costs are in the unit in which they were given."

    @property
    def are_long(self) -> bool:
        """Whether several names take more than a line of a table."""
        labels, named = self.s.labels, [each.column for each in self.s.drivers or []]
        levels = [each for own in labels.values.values() for each in own.values()]
        return sum(len(name) > 60 for name in [*named, *labels.columns.values(), *levels]) > 3

    @cached_property
    def _dates(self) -> set[str]:
        return {column.name for column in self.s.columns or [] if column.role == "date"}
