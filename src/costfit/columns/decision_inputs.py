"""Columns that hold an amount for each row, such as its cost. None may be blank or negative."""

from collections.abc import Collection, Mapping

import numpy as np
from msgspec.structs import replace

from costfit.columns.inference import number_rule
from costfit.columns.placeholders import Placeholders, find_placeholders
from costfit.columns.sample import DecisionInputs
from costfit.columns.schema import NumberRule, Schema
from costfit.errors import CostfitError, Findings
from costfit.support.spelling import did_you_mean
from costfit.tables.cells import quote, quote_some
from costfit.tables.notation import Marks
from costfit.tables.table import Table, name_key


def find_amount(table: Table, name: str, flag: str) -> str:
    """The column as the table spells it."""
    if not table.matches(name):
        raise CostfitError(
            f"{flag} is {quote(name)}, which is neither a number nor a column of {table.name}. Write a "
            f"number like 14000 or 0.5, or name one of the columns {quote_some(table.frame.columns, 20)}."
            f"{did_you_mean(name, table.frame.columns, name_key)}"
        )
    return table.find(name)


def decision_input_rules(
    table: Table, flags: Mapping[str, str], as_given: Collection[str]
) -> tuple[NumberRule, ...]:
    """How a training table writes these columns. Those `as_given` have no placeholders."""
    columns = dict.fromkeys(find_amount(table, name, flag) for name, flag in flags.items())
    return tuple(_amount_rule(table, column, column in as_given) for column in columns)


def _amount_rule(table: Table, column: str, as_given: bool) -> NumberRule:
    """A placeholder stops the work, and a price may well be 99 or 999: so only long codes count unseen."""
    rule, numbers = number_rule(table, column)
    if as_given or not (found := find_placeholders(numbers.values, strict=True)):
        return rule
    plausible = found.plausible and (found.plausible[0], max(found.plausible[1], 9_000))
    seen = tuple(code for code in found.seen if code > 100)
    return replace(rule, placeholders=Placeholders(seen, plausible))


def read_decision_inputs(
    table: Table, flags: Mapping[str, str], schema: Schema, training: bool = False
) -> tuple[DecisionInputs, Findings]:
    """The columns that `flags` names, read as in training where the schema knows them."""
    decision_inputs, findings = {}, Findings()
    for name, flag in flags.items():
        rules = (rule for rule in (*schema.decision_inputs, *schema.columns) if isinstance(rule, NumberRule))
        rule = next((rule for rule in rules if name_key(rule.name) == name_key(name)), None)
        if rule is not None and not table.matches(name):
            raise CostfitError(
                f"{table.name} lacks the column {quote(name)}, which {flag} names. Add or rename it."
            )
        column = find_amount(table, name, flag)
        rule = rule or number_rule(table, column)[0]
        marked = (
            table if training else table.with_training_marks({column: Marks(rule.decimal, rule.thousands)})
        )
        # A feature's findings are counted with the features.
        counted = Findings() if rule.name in schema.names else findings
        values = replace(rule, placeholders=None).read(marked, column, counted).to_numpy()
        if (faulty := ~(values >= 0)).any():
            raise CostfitError(
                f"{table.place(column, faulty)}, but {flag} needs a number for every row, and none below 0. "
                "Correct it; 0 is allowed."
            )
        if rule.placeholders and (faulty := rule.placeholders.among(values)).any():
            raise CostfitError(
                f"{table.place(column, faulty)}, which looks like a placeholder for a blank, but {flag} "
                "needs a number for every row. Correct it; if it is real, give the column to --numeric."
            )
        decision_inputs[name] = np.array(values)
    return decision_inputs, findings
