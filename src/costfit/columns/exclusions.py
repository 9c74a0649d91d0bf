"""The rules of --exclude: how one is read from its text, and which rows of any table it matches."""

import operator
import re
import shlex
from collections.abc import Callable, Collection, Iterable, Sequence
from typing import Any, Literal, cast

import numpy as np
import polars as pl
from msgspec import Struct
from msgspec.structs import replace

from costfit.columns.blanks import with_placeholders
from costfit.columns.encoding import MISSING_LEVEL
from costfit.columns.inference import (
    Evidence,
    as_numbers,
    category_rule,
    guess_column,
    is_numeric,
    looks_like_dates,
    number_rule,
)
from costfit.columns.roles import Roles
from costfit.columns.schema import OTHER, TRUTHS, CategoryRule, ColumnRule, DateRule, NumberRule, Schema
from costfit.errors import CostfitError, Findings, Notice
from costfit.support.arrays import Mask
from costfit.tables.cells import quote, quote_some
from costfit.tables.header import blank_rows
from costfit.tables.levels import level_key, level_names
from costfit.tables.table import Table

Sign = Literal["=", "!=", "<", "<=", ">", ">="]
COMPARISONS: dict[str, Callable[[Any, Any], Any]] = {
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}
_SIGN = re.compile(r"(?=(!=|<=|>=|[=<>]))")
_KNOWN_LATER = ("target", "acted", "trial")
_MOST_PIECES = 8  # between the commas of one value


class Exclusion(Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    """Rows that the decision is not about. A blank cell matches only where `blank` says so."""

    rule: str
    """As the user wrote it. It is shown, and never read again."""
    column: ColumnRule
    sign: Sign
    levels: tuple[str, ...] = ()
    numbers: tuple[float, ...] = ()
    """A date is in days since 1970."""
    blank: bool = False

    def __post_init__(self) -> None:
        if self.numbers if isinstance(self.column, CategoryRule) else self.levels:
            raise ValueError("an exclusion's values do not suit its column")
        if self.sign in COMPARISONS and len(self.numbers) != 1:
            raise ValueError("an exclusion compares with one number")

    @property
    def by_day(self) -> bool:
        """Whether a date stands for its whole day, as it does where the rule gives no time."""
        return isinstance(self.column, DateRule) and all(each % 1 == 0 for each in self.numbers)

    def matches(self, table: Table) -> Mask:
        if not table.matches(self.column.name):
            raise CostfitError(
                f"{table.name} lacks the column {quote(self.column.name)}, which the model needs for "
                f"--exclude {quote(self.rule)}. Add or rename it."
            )
        cells = Schema((self.column,)).read(table)[0].to_series().alias("")
        if isinstance(self.column, CategoryRule):
            keys = set(map(level_key, self.levels))
            named = [level for level in level_names(cells) if level_key(level) in keys]
            found = cells.cast(pl.String).is_in(named).fill_null(False).to_numpy()
        else:
            values = np.floor(cells.to_numpy()) if self.by_day else cells.to_numpy()
            compare = COMPARISONS.get(self.sign)
            found = compare(values, self.numbers[0]) if compare else np.isin(values, self.numbers)
        return np.where(cells.is_null().to_numpy(), self.blank, ~found if self.sign == "!=" else found)


class Excluded(Struct):
    rule: str
    rows: int
    """A row that matches several rules counts under the first."""


def first_rule(table: Table, exclusions: Sequence[Exclusion]) -> pl.Series:
    """The column `excluded`: the first rule that each row matches, or null."""
    places = np.full(len(table), len(exclusions))
    for place, each in reversed(list(enumerate(exclusions))):
        places[each.matches(table)] = place
    return pl.Series("excluded", [*(each.rule for each in exclusions), None], pl.String).gather(places)


def without_excluded(table: Table, exclusions: Sequence[Exclusion]) -> tuple[Table, Findings]:
    """The other rows, and the counts that `count_excluded` and `unmatched_notices` read."""
    findings = Findings()
    if not exclusions:
        return table, findings
    table = table.keep(~blank_rows(table.frame))
    kept = np.ones(len(table), bool)
    for each in exclusions:
        matched = each.matches(table)
        findings["matched", each.rule] = int(matched.sum())
        findings["excluded", each.rule] = int((matched & kept).sum())
        kept &= ~matched
    return table.keep(pl.Series(kept)), findings


def count_excluded(exclusions: Sequence[Exclusion], findings: Findings) -> list[Excluded]:
    return [Excluded(each.rule, findings["excluded", each.rule]) for each in exclusions]


def no_row_left(table: str, excluded: Iterable[Excluded]) -> CostfitError:
    rules = quote_some(each.rule for each in excluded if each.rows)
    return CostfitError(f"--exclude {rules} leaves no row of {table}. A rule names the rows to leave out.")


def unmatched_notices(exclusions: Sequence[Exclusion], findings: Findings) -> list[Notice]:
    return [
        _unmatched(f"--exclude {quote(each.rule)} matches no row.")
        for each in exclusions
        if not findings["matched", each.rule]
    ]


def _unmatched(message: str) -> Notice:
    return Notice("exclusion_unmatched", message, "Check the spelling. The rule still holds for new rows.")


def with_excluded(results: Sequence[pl.Series], excluded: pl.Series) -> list[pl.Series]:
    """From the results of the other rows to those of all. An excluded row has blanks, and a flag of 0."""
    is_excluded = excluded.is_not_null()
    places = pl.Series(np.cumsum(~is_excluded.to_numpy()) - 1).set(is_excluded, None)
    spread = (each.extend_constant(None, 1).gather(places) for each in results)
    return [*(each.set(is_excluded, 0) if each.name == "flag" else each for each in spread), excluded]


def with_exclude_flags(notice: Notice, schema: Schema) -> Notice:
    """A warning about some levels of a column, ending in the flags that leave their rows out."""
    places = [each for each in notice.places if each.value not in (None, OTHER)]
    if notice.code not in ("separation", "outcome_never_occurs") or not places:
        return notice
    if (column := schema.inputs.get(places[0].column)) is None:  # a part of a date
        return notice
    values, rules = [], []
    for phrase in (each.value or "" for each in places):
        if phrase == MISSING_LEVEL:
            values.append("")
        elif isinstance(column, CategoryRule):
            values.append(phrase)
        elif phrase.startswith("above "):
            rules.append(f"{column.name}>{_written(column, phrase.removeprefix('above '))}")
        else:
            values.append(_written(column, phrase))
    if values:
        rules.append(f"{column.name}={','.join(sorted(values, key=lambda it: (not it, len(it), it)))}")
    flags = " ".join(f"--exclude {shlex.quote(rule)}" for rule in rules)
    return replace(notice, advice=f"{notice.advice} To leave them out, add {flags}")


def _written(column: NumberRule | DateRule, shown: str) -> str:
    """A number from a message, as its column would write it."""
    value = float(shown.replace(",", "").replace("−", "-"))
    if isinstance(column, DateRule):
        return column.spell(value)
    text = f"{100 * value:.10g}%" if column.percent_signs else f"{value:.10g}"
    return text.replace(".", column.decimal or ".")


def read_exclusions(table: Table, roles: Roles) -> tuple[tuple[Exclusion, ...], list[Notice]]:
    """The rules of resolved `roles` as a training table reads them, and warnings of values that it lacks."""
    exclusions, notices = [], []
    for rule in dict.fromkeys([roles.exclude] if isinstance(roles.exclude, str) else roles.exclude):
        column, sign, text = _split(rule, table)
        _check_known_beforehand(rule, column, roles)
        exclusion, absent = _read(rule, table, column, sign, text, roles)
        exclusions.append(exclusion)
        if absent and exclusion.matches(table).any():
            notices.append(_unmatched(f"In --exclude {quote(rule)}, no row holds {quote_some(absent)}."))
    return tuple(exclusions), notices


def _split(rule: object, table: Table) -> tuple[str, Sign, str]:
    """At the last sign that has a column's name before it, since names and values may hold signs too."""
    text = rule if isinstance(rule, str) else ""
    splits = [(text[: it.start()], it[1], text[it.start() + len(it[1]) :]) for it in _SIGN.finditer(text)]
    if not splits:
        raise CostfitError(
            f"--exclude is {quote(rule)}. Give a rule such as ward=A,B or ward!=A or 'age<18', or ward= for "
            "a blank. A shell needs quotes around < and >."
        )
    name, sign, values = next((each for each in reversed(splits) if table.matches(each[0])), splits[0])
    try:
        return table.find(name.strip()), cast(Sign, sign), values.strip()
    except CostfitError as error:
        raise CostfitError(f"--exclude {quote(rule)} names no single column. {error}") from None


def _check_known_beforehand(rule: str, column: str, roles: Roles) -> None:
    later = {
        it.name: it.flag for it in roles.reader.companions if it.flag not in roles.decision_inputs.values()
    }
    later |= {name: f"--{role}" for name, role in roles.special().items() if role in _KNOWN_LATER}
    if flag := later.get(column):
        raise CostfitError(
            f"--exclude {quote(rule)} is on the column of {flag}, which new rows lack. Use a column that is "
            "known when the decision is made."
        )


def _read(
    rule: str, table: Table, column: str, sign: Sign, text: str, roles: Roles
) -> tuple[Exclusion, list[str]]:
    """The rule, and those of its values that no row holds."""
    evidence = Evidence(table, np.ones(len(table)))
    labels = [
        *table.value_labels.get(column, {}).items(),
        *roles.labels.for_columns([column])[0].values.get(column, {}).items(),
    ]
    measure = _measure_rule(evidence, column, roles, is_compared=sign in COMPARISONS)
    if sign in COMPARISONS:
        code = next((code for code, label in labels if level_key(label) == level_key(text)), text)
        if measure is None or (limit := _number(table, measure, rule, code)) is None:
            fault = f"{quote(text)} is no value of that kind" if measure else f"{quote(column)} holds neither"
            raise CostfitError(
                f"--exclude {quote(rule)} compares numbers or dates, and {fault}. Write one limit as the "
                "column's cells are written, or list the values after =."
            )
        return _minding_placeholders(Exclusion(rule, measure, sign, numbers=(limit,)), evidence, roles), []

    if measure is not None:
        held = Schema((measure,)).read(table)[0].to_series().to_numpy()
        held = np.union1d(held, np.floor(held)) if isinstance(measure, DateRule) else held
        values = _values(text, lambda value: _number(table, measure, rule, value) in held)
        numbers = {value: _number(table, measure, rule, value) for value in values if value}
        if None not in numbers.values():  # a word among numbers, such as "refused", is a level
            found = tuple(each for each in numbers.values() if each is not None)
            exclusion = Exclusion(rule, measure, sign, numbers=found, blank=sign == "=" and "" in values)
            absent = [value for value, number in numbers.items() if number not in held]
            return _minding_placeholders(exclusion, evidence, roles), absent

    category = category_rule(table, column)
    keys = set(map(level_key, level_names(category.levels(table, column))))
    sides = [len(keys.intersection(words)) for words in TRUTHS]
    is_yes_or_no = sum(sides) == len(keys) and max(sides) <= 1  # N and F together are grades
    synonyms: list[Collection[str]] = [*labels, *(TRUTHS if is_yes_or_no else ())]

    def levels(value: str) -> list[str]:
        """Every spelling of a value: its code and its label, or each word for yes."""
        own = set(map(level_key, _cells(table, category, rule, [value]).drop_nulls())) | {level_key(value)}
        same = (word for words in synonyms if own & set(map(level_key, words)) for word in words)
        return _cells(table, category, rule, [value, *same]).drop_nulls().to_list()

    def is_held(value: str) -> bool:
        return not keys.isdisjoint(map(level_key, levels(value)))

    named = {value: levels(value) for value in _values(text, is_held)}
    spellings = tuple(dict.fromkeys(level for own in named.values() for level in own))
    exclusion = Exclusion(rule, category, sign, spellings, blank=sign == "=" and not all(named.values()))
    return exclusion, [value for value, own in named.items() if own and not is_held(value)]


def _measure_rule(
    evidence: Evidence, column: str, roles: Roles, is_compared: bool
) -> NumberRule | DateRule | None:
    """How the column is read as numbers or dates, without placeholders; None for a category."""
    table = evidence.table
    if column in roles.numeric or looks_like_dates(table, column):
        rule = as_numbers(table, column).rule
    elif is_compared:
        rule, numbers = number_rule(table, column, open_ends=True)
        if numbers.stray.any() and not is_numeric(evidence, column, numbers):
            return None
    elif column in roles.categorical or table.is_labelled(column):
        return None
    else:
        rule = guess_column(evidence, column).rule
    return replace(rule, placeholders=None) if isinstance(rule, NumberRule | DateRule) else None


def _minding_placeholders(exclusion: Exclusion, evidence: Evidence, roles: Roles) -> Exclusion:
    """A placeholder such as -999 is a blank, unless the rule names it or is about nothing else."""
    table, rule = evidence.table, exclusion.column
    if rule.name in roles.numeric or (exclusion.sign == "=" and exclusion.numbers):
        return exclusion
    minding = (
        with_placeholders(evidence, rule)
        if isinstance(rule, NumberRule)
        else as_numbers(table, rule.name).rule
    )
    careful = replace(exclusion, column=minding)
    return careful if careful.matches(table).any() or not exclusion.matches(table).any() else exclusion


def _values(text: str, is_held: Callable[[str], bool]) -> list[str]:
    """Split at commas, except within a value that the column holds."""
    pieces, values = text.split(","), []
    while pieces:
        longer = range(min(len(pieces), _MOST_PIECES), 1, -1)
        size = next((size for size in longer if is_held(",".join(pieces[:size]).strip())), 1)
        values.append(",".join(pieces[:size]).strip())
        pieces = pieces[size:]
    return values


def _cells(table: Table, column: ColumnRule, rule: str, values: list[str]) -> pl.Series:
    """Values of a rule, read as if they were cells of its column."""
    frame = pl.DataFrame([pl.Series(column.name, values, pl.String)])
    written = Table(frame, f"--exclude {quote(rule)}", notation=table.notation)
    return Schema((column,)).read(written)[0].to_series()


def _number(table: Table, column: NumberRule | DateRule, rule: str, value: str) -> float | None:
    if isinstance(column, NumberRule) and "," in value and column.decimal != ",":
        if not re.fullmatch(r"\D*\d{1,3}(,\d{3})+(\.\d+)?[^\d,]*", value):
            return None
        value = value.replace(",", "")
    return cast(float | None, _cells(table, column, rule, [value])[0])
