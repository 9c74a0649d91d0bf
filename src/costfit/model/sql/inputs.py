"""The columns of a typed table, read as `predict` reads them."""

import re
from collections.abc import Sequence

from sqlglot import exp

from costfit.columns.calendar import LEVELS
from costfit.columns.encoding import UNSEEN
from costfit.columns.schema import CategoryRule, DateRule, NumberRule, PartRule, Schema
from costfit.model.sql.steps import Steps
from costfit.model.sql.values import Operand, Value, call, case, total
from costfit.tables.cells import MISSING_LEVELS, MISSING_VALUES, PADDING
from costfit.tables.numbers import DAY

_DIGITS = "0123456789"
_OTHER_SPACES = "\t\r\n\u00a0\u202f\u3000"
_RUNS_OF_SPACES = (13, 5, 3, 3, 2)  # replaced in this order, they bring any run of up to 200 down to one


class Inputs:
    """Each column is read once, however many parts of the model use it."""

    def __init__(self, steps: Steps, schema: Schema) -> None:
        self.steps, self._dialect = steps, steps.dialect
        self._rules = {rule.name: rule for rule in (*schema.amounts, *schema.columns)}
        self._numbers: dict[str, Value] = {}
        self._codes: dict[tuple[str, tuple[str | None, ...]], Value] = {}
        self._unread: dict[str, Value] = {}

    def unless_unread(self, results: dict[str, Value]) -> dict[str, Value]:
        """NULL for a row with text such as 1,234 or 31/01/2024, which the database would take for a blank."""
        if not self._unread:
            return results
        unread = self.steps.let("unread", total([case([(each, 1)], 0) for each in self._unread.values()]))
        return {name: case([(unread.equals(0), value)]) for name, value in results.items()}

    def number(self, name: str) -> Value:
        """A double, or NULL where it is missing. A date is in days since 1970."""
        if name not in self._numbers:
            rule = self._rules.get(name, NumberRule(name))
            assert isinstance(rule, NumberRule | DateRule)
            value = self._days(rule) if isinstance(rule, DateRule) else self._measure(rule)
            self._numbers[name] = self.steps.let("number", value)
        return self._numbers[name]

    def _days(self, rule: DateRule) -> Value:
        return self._read(self._dialect.days, rule.name)

    def _measure(self, rule: NumberRule) -> Value:
        dialect = self._dialect
        value = self._read((rule.unit == DAY and dialect.duration) or dialect.number, rule.name)
        if rule.decimal == "," and not dialect.is_typed:  # the text 1.234 is over a thousand
            thousands = dialect.apply("TYPEOF(x) = 'text' AND x LIKE '%_.___'", self.steps.given(rule.name))
            self._unread[rule.name] |= thousands
        if rule.percent_signs and not rule.beyond_one:  # 12 stands for 12%
            value = self.steps.let("number", value)
            value = case([((value > 1) | (value < -1), value / 100.0)], value)
        return value

    def _read(self, formula: str, name: str) -> Value:
        given = self.steps.given(name)
        value = self._dialect.apply(formula, given)
        if not self._dialect.is_typed:
            self._unread[name] = value.is_null() & self._dialect.apply("x GLOB '*[0-9]*'", given)
        return value

    def amount(self, name: str) -> Value:
        """A cost or an exposure. NULL where `predict` would refuse it."""
        number = self.number(name)
        return self.steps.let("amount", case([(number >= 0, number)]))

    def code(self, name: str, levels: Sequence[str | None]) -> Value:
        """The row's place among the levels, of which None is the missing one, or UNSEEN."""
        key = (name, tuple(levels))
        if key not in self._codes:
            rule, text = self._rules[name], self._dialect.text
            branches: list[tuple[Operand, Operand]]
            if isinstance(rule, PartRule):
                part = self._dialect.apply(
                    getattr(self._dialect, rule.part), self.steps.given(rule.date.name)
                )
                part = case([(~self._days(rule.date).is_null(), part)])
                known = [*LEVELS[rule.part], None]
                level = self.steps.let("part", part.otherwise(known.index(None)))
                branches = [(known.index(each), place) for place, each in enumerate(levels) if each in known]
            else:
                assert isinstance(rule, CategoryRule)
                level = self._level(rule, [level for level in levels if level is not None])
                branches = [
                    (text(spelling), place)
                    for place, each in enumerate(levels)
                    for spelling in _spellings(each, rule)
                ]
            self._codes[key] = self.steps.let("code", case(branches, UNSEEN, of=level))
        return self._codes[key]

    def _level(self, rule: CategoryRule, levels: Sequence[str]) -> Value:
        """The cell as `read_levels` spells it, short of filling with zeros. Empty where it is missing."""
        dialect, text = self._dialect, self._dialect.text
        cell = dialect.apply(dialect.as_text, self.steps.given(rule.name))
        cell = self._trim(cell, PADDING.replace("\0", "")).otherwise(text(""))
        if not rule.keep_spaces and any(" " in level for level in levels):
            for spaces in (*_OTHER_SPACES, *(" " * run for run in _RUNS_OF_SPACES)):
                if spaces == " " * _RUNS_OF_SPACES[0]:  # SQLite's parser cannot nest them all
                    cell = self.steps.let("text", cell)
                cell = call("REPLACE", cell, text(spaces), text(" "))
        cell = self.steps.let("text", cell)
        missing = (
            self._is_marker(cell, MISSING_VALUES)
            if rule.codes
            else cell.among(map(text, sorted(MISSING_LEVELS)))
        )
        branches: list[tuple[Operand, Operand]] = [(missing, text(""))]
        if {"true", "false"} & set(levels):
            branches.append((self._is_marker(cell, {"true", "false"}), call("LOWER", cell)))
            if not {"0", "1"} & set(levels):
                branches += [(cell.equals(text("1")), text("true")), (cell.equals(text("0")), text("false"))]
        if any(re.fullmatch(r"-?[0-9.]+", level) for level in levels):
            branches.append(self._without_zeros(cell, rule.keep_zeros))
        return self.steps.let("level", case(branches, cell))

    def _without_zeros(self, cell: Value, only_whole: bool) -> tuple[Value, Value]:
        """When a cell is a decimal such as 7.0 or 1.50, and its shortest spelling."""
        short = self._trim(cell, "0", "TRAILING")
        is_decimal = (
            self._trim(cell, f"-{_DIGITS}", "LEADING").like("._%")
            & self._trim(cell, f"-.{_DIGITS}").equals(self._dialect.text(""))
            & ~(cell.like("%.%.%") | cell.like("0_%.%") | cell.like(".%"))
        )
        return is_decimal & short.like("%.") if only_whole else is_decimal, self._trim(short, ".", "TRAILING")

    def _is_marker(self, cell: Value, markers: frozenset[str] | set[str]) -> Value:
        return call("LOWER", cell).among(map(self._dialect.text, sorted(markers)))

    def _trim(self, cell: Value, characters: str, side: str | None = None) -> Value:
        return Value(exp.Trim(this=cell.node, expression=self._dialect.text(characters).node, position=side))


def _spellings(level: str | None, rule: CategoryRule) -> list[str]:
    """A code that is filled with zeros may come with fewer, as it does from a column of integers."""
    if level is None:
        return [""]
    if not (len(level) == rule.width and level.isdigit()):
        return [level]
    return [level[start:] for start in range(len(level)) if not level[:start].strip("0")]
