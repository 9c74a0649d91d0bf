"""The columns of a typed table, read as `predict` reads them."""

import re
from collections.abc import Mapping, Sequence
from functools import reduce

from sqlglot import exp

from costfit.columns.calendar import LEVELS
from costfit.columns.encoding import UNSEEN, CategoryEncoding
from costfit.columns.exclusions import COMPARISONS, Exclusion
from costfit.columns.placeholders import Placeholders
from costfit.columns.schema import OTHER, CategoryRule, DateRule, NumberRule, PartRule, Schema
from costfit.model.sql.steps import Steps
from costfit.model.sql.values import Operand, Value, call, case, total
from costfit.tables.cells import MISSING_LEVELS, MISSING_VALUES, PADDING
from costfit.tables.levels import level_key
from costfit.tables.numbers import DAY

_DIGITS = "0123456789"
_OTHER_SPACES = "\t\r\n\u00a0\u202f\u3000"
_RUNS_OF_SPACES = (13, 5, 3, 3, 2)  # replaced in this order, they bring any run of up to 200 down to one
_MOST_NESTED = 6  # calls that SQLite's parser is sure to hold

Places = Mapping[str | None, int]


class QueryColumns:
    """Each column is read once, however many parts of the model use it."""

    def __init__(self, steps: Steps, schema: Schema) -> None:
        self.steps, self._dialect = steps, steps.dialect
        self._rules = {rule.name: rule for rule in schema.columns}
        self._amount_rules = {rule.name: rule for rule in schema.decision_inputs}
        self._numbers: dict[NumberRule | DateRule, Value] = {}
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
        rule = self._rules[name]
        assert isinstance(rule, NumberRule | DateRule)
        return self._number(rule)

    def amount(self, name: str) -> Value:
        """A cost or an exposure. NULL where `predict` would refuse it."""
        number = self._number(self._amount_rules.get(name, NumberRule(name)))
        return self.steps.let("amount", case([(number >= 0, number)]))

    def matches(self, exclusion: Exclusion) -> Value:
        """As `Exclusion.matches`: 1 or 0."""
        rule, text, tests = exclusion.column, self._dialect.text, list[Value]()
        if isinstance(rule, CategoryRule):
            cell = self._level(rule, exclusion.levels)
            is_blank = cell.equals(text(""))
            if spellings := [each for level in exclusion.levels for each in _spellings(level, rule)]:
                tests.append(cell.among(map(text, spellings)))
            if keys := [level_key(level) for level in exclusion.levels if any(map(str.isalpha, level))]:
                tests.append(self._key(cell, "".join(keys)).among(map(text, keys)))
        else:
            value = call("FLOOR", self._number(rule)) if exclusion.by_day else self._number(rule)
            is_blank = value.is_null()
            if compare := COMPARISONS.get(exclusion.sign):
                tests.append(compare(value, exclusion.numbers[0]))
            elif exclusion.numbers:
                tests.append(value.among(exclusion.numbers))
        if_named = int(exclusion.sign != "!=")
        return case([(is_blank, int(exclusion.blank)), *((test, if_named) for test in tests)], 1 - if_named)

    def _number(self, rule: NumberRule | DateRule) -> Value:
        if rule not in self._numbers:
            value = (
                self._measure(rule)
                if isinstance(rule, NumberRule)
                else self._read(self._dialect.days, rule.name)
            )
            value = self.steps.let("number", value)
            if rule.placeholders:
                is_date = isinstance(rule, DateRule)
                blank = _is_placeholder(
                    call("FLOOR", value) if is_date else value, rule.placeholders, is_date
                )
                value = value if blank is None else self.steps.let("number", case([(~blank, value)]))
            self._numbers[rule] = value
        return self._numbers[rule]

    def _measure(self, rule: NumberRule) -> Value:
        dialect = self._dialect
        special = dialect.duration if rule.unit == DAY else dialect.open_ended if rule.open_ends else ""
        value = self._read(special or dialect.number, rule.name)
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

    def place(self, category: CategoryEncoding) -> Value:
        """As `CategoryEncoding.codes`."""
        if category.cuts is None:
            return self.code(category.name, category.levels)
        if (key := (category.name, category.levels)) not in self._codes:
            x, last = self.number(category.name), len(category.cuts)
            branches = [(x.is_null(), last + 1 if None in category.levels else UNSEEN)]
            branches += [(x < cut, place) for place, cut in enumerate(category.cuts)]
            self._codes[key] = self.steps.let("band", case(branches, last))
        return self._codes[key]

    def code(self, name: str, levels: Sequence[str | None]) -> Value:
        """The row's place among the levels, of which None is the missing one, or UNSEEN."""
        key = (name, tuple(levels))
        if key not in self._codes:
            rule, places = self._rules[name], {level: place for place, level in enumerate(levels)}
            assert isinstance(rule, PartRule | CategoryRule)
            code = self._part(rule, places) if isinstance(rule, PartRule) else self._category(rule, places)
            self._codes[key] = self.steps.let("code", code)
        return self._codes[key]

    def _part(self, rule: PartRule, places: Places) -> Value:
        formula, known = getattr(self._dialect, rule.part), [*LEVELS[rule.part], None]
        part = self.steps.let("part", self._dialect.apply(formula, self.steps.given(rule.date.name)))
        part = case([(self._number(rule.date).is_null(), known.index(None))], part)
        return case([(known.index(each), places[each]) for each in known if each in places], UNSEEN, of=part)

    def _category(self, rule: CategoryRule, places: Places) -> Value:
        """As `CategoryRule.levels`: by the exact spelling, then by its key, and then pooled or unseen."""
        text, aliases = self._dialect.text, rule.aliases()
        by_key = {key: level for key, level in aliases.items() if any(map(str.isalpha, key))}
        exact: dict[str | None, str | None] = {key: aliases[key] for key in aliases if key not in by_key}
        for level in (*rule.known, *places, None):
            if not (level and level.isascii() and by_key.get(level_key(level)) == level):
                exact[level] = level
        cell = self._level(rule, [*filter(None, exact), *by_key.values()])
        others: Operand = places.get(OTHER, UNSEEN) if rule.pooled else UNSEEN
        if by_key:
            branches = [(text(key), places.get(level, UNSEEN)) for key, level in by_key.items()]
            others = case(branches, others, of=self._key(cell, "".join(by_key)))
        spelled = [
            (text(spelling), places.get(level, UNSEEN))
            for written, level in exact.items()
            for spelling in _spellings(written, rule)
        ]
        return case(spelled, others, of=cell)

    def _key(self, cell: Value, letters: str) -> Value:
        """As `level_key`. SQLite lowers only A to Z, so the other letters of the levels go one by one."""
        capitals = {each.upper(): each for each in sorted(set(letters)) if not each.isascii()}
        changes = [
            (" ", ""),
            *((big, small) for big, small in capitals.items() if len(big) == 1 and big != small),
        ]
        return self._trim(self._replaced(call("LOWER", cell), changes), ".", "TRAILING")

    def _replaced(self, cell: Value, changes: Sequence[tuple[str, str]]) -> Value:
        for place, change in enumerate(changes, 1):
            cell = call("REPLACE", cell, *map(self._dialect.text, change))
            if place % _MOST_NESTED == 0:
                cell = self.steps.let("text", cell)
        return cell

    def _level(self, rule: CategoryRule, levels: Sequence[str]) -> Value:
        """The cell as `read_levels` spells it, short of filling with zeros. Empty where it is missing."""
        dialect, text = self._dialect, self._dialect.text
        cell = dialect.apply(dialect.as_text, self.steps.given(rule.name))
        cell = self._trim(cell, PADDING.replace("\0", "")).otherwise(text(""))
        if not rule.keep_spaces and any(" " in level for level in levels):
            runs = (" " * run for run in _RUNS_OF_SPACES)
            cell = self._replaced(cell, [(spaces, " ") for spaces in (*_OTHER_SPACES, *runs)])
        cell = self.steps.let("text", cell)
        missing = (
            self._is_marker(cell, MISSING_VALUES)
            if rule.codes
            else cell.among(map(text, sorted(MISSING_LEVELS)))
        )
        branches: list[tuple[Operand, Operand]] = [(missing, text(""))]
        if {"true", "false"} & set(levels):
            branches.append((self._is_marker(cell, {"true", "false"}), call("LOWER", cell)))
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


def _is_placeholder(value: Value, rule: Placeholders, is_date: bool) -> Value | None:
    tests = [value.among(codes)] if (codes := rule.codes(is_date)) else []
    if rule.possible:
        tests += [value < rule.possible[0], value > rule.possible[1]]
    return reduce(Value.__or__, tests) if tests else None


def _spellings(level: str | None, rule: CategoryRule) -> list[str]:
    """A code that is filled with zeros may come with fewer, as it does from a column of integers."""
    if level is None:
        return [""]
    if not (len(level) == rule.width and level.isdigit()):
        return [level]
    return [level[start:] for start in range(len(level)) if not level[:start].strip("0")]
