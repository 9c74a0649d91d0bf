"""What the value labels of a SAS, Stata or SPSS file say about a column. Training alone decides."""

import re
from dataclasses import replace

import numpy as np

from costfit.columns.implausible import is_customary
from costfit.columns.inference import Evidence, Guess, guess_column
from costfit.columns.roles import Roles
from costfit.columns.target import label_key, label_list
from costfit.support.arrays import Floats
from costfit.tables.levels import read_levels, spell
from costfit.tables.table import Table

_NO_ANSWER = (
    r"(n.?t|not) (know|sure|asked|ascertained|applicable|answered|stated|recorded|available)|refus|missing"
    r"|unknown|no (answer|response)|inapplicable|declined|skipped|^(dk|n/?a|iap)$"
)
_AMOUNT = r"(?i)\d|\b(more|less|over|under|older|above|below)\b"


def guess_labelled(evidence: Evidence, column: str) -> Guess:
    """A category if most of its distinct values have labels. Otherwise they are remarks on a number."""
    table = evidence.table
    if table.is_labelled(column):  # as words it may yet be constant, or name the rows
        words = table.frame.with_columns(read_levels(table, column).alias(column))
        guess = guess_column(replace(evidence, table=replace(table, frame=words, value_labels={})), column)
        return replace(guess, detail="by its value labels") if guess.rule else guess
    return guess_column(evidence, column)


def non_answers(table: Table, column: str, values: Floats) -> list[float]:
    """The codes among a number's `values` whose labels say why there is no answer."""
    labels = table.value_labels.get(column, {})
    labelled = {float(code): it for code, it in labels.items() if re.fullmatch(r"-?\d+(\.\d+)?", code)}
    if not labelled or not len(plain := values[~np.isnan(values) & ~np.isin(values, list(labelled))]):
        return []

    def stands_apart(code: float) -> bool:  # in any language
        return code < 0 <= plain.min() or (is_customary(code) and not plain.min() <= code <= plain.max() + 1)

    return [
        code
        for code, label in labelled.items()
        if re.search(_NO_ANSWER, label.casefold()) or (stands_apart(code) and not re.search(_AMOUNT, label))
    ]


def with_labelled_event(table: Table, roles: Roles) -> Roles:
    """The event and its rival by their labels, where codes name them. Of 0 and 1, the event is 1."""
    if not (labels := table.labels_in_use(roles.target)):
        return roles
    keys, positive = {label_key(label) for label in labels.values()}, roles.positive

    def labelled(name: object) -> object:
        return name if name is None or label_key(spell(name)) in keys else labels.get(spell(name), name)

    codes = {spell(code) for code in table.distinct(roles.target).cells}
    rivals = [labelled(name) for name in label_list(table, roles.target, roles.competing)]
    codes -= {code for code in codes if labels.get(code, code) in rivals}
    self_evident = keys in ({"yes", "no"}, {"true", "false"})
    outcome = not roles.quantity and roles.classes is None
    if positive is None and outcome and codes == {"0", "1"} and not self_evident:
        positive = labels.get("1", "1")
    return replace(roles, positive=labelled(positive), competing=rivals or None)
