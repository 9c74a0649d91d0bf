"""Giving each column of numbers or dates the placeholders that its training values show."""

from collections import Counter
from collections.abc import Sequence

from msgspec.structs import replace

from costfit.columns.inference import Evidence, as_numbers, is_numeric, looks_like_dates, number_rule
from costfit.columns.placeholders import find_placeholders, placeholder_notices
from costfit.columns.roles import Roles
from costfit.columns.schema import DateRule, NumberRule, Rule
from costfit.columns.value_labels import non_answers
from costfit.errors import Notice
from costfit.support.arrays import Floats
from costfit.tables.table import Table


def with_placeholders(evidence: Evidence, rule: NumberRule, strict: bool = False) -> NumberRule:
    values = _as_written(evidence.table, rule)
    declared = non_answers(evidence.table, rule.name, values)
    found = find_placeholders(values, evidence.counts, strict=strict, declared=declared)
    return replace(rule, placeholders=found)


def measure_rules(evidence: Evidence, roles: Roles) -> tuple[NumberRule | DateRule, ...]:
    """Those of the target, the baseline and the time, where they hold numbers or, for the time, dates."""
    table, rules = evidence.table, list[Rule | None]()
    has_labels = roles.positive is not None or roles.reader.has_labels
    target = None if has_labels or table.is_labelled(roles.target) else roles.target
    for column in filter(None, (target, roles.baseline, roles.time)):
        if column == roles.time and looks_like_dates(table, column):
            rules.append(as_numbers(table, column, evidence).rule)
        elif column != roles.time and column not in roles.numeric:
            rule, numbers = number_rule(table, column)
            if is_numeric(evidence, column, numbers):
                rules.append(with_placeholders(evidence, rule, strict=column != roles.baseline))
    return tuple(rule for rule in rules if isinstance(rule, NumberRule | DateRule) and rule.placeholders)


def blank_notices(table: Table, rules: Sequence[Rule]) -> list[Notice]:
    """What the rules emptied in their training table."""
    return placeholder_notices(
        {
            rule.name: (found, _as_written(table, rule), isinstance(rule, DateRule))
            for rule in rules
            if isinstance(rule, NumberRule | DateRule)
            and (found := rule.placeholders)
            and (found.seen or found.possible)
        }
    )


def _as_written(table: Table, rule: NumberRule | DateRule) -> Floats:
    return replace(rule, placeholders=None).read(table, rule.name, Counter()).to_numpy()
