"""What the value labels of a SAS, Stata or SPSS file say about a column. Training alone decides."""

import re
from collections.abc import Collection

import numpy as np
from msgspec.structs import replace

from costfit.columns.inference import Evidence, Guess, guess_column
from costfit.columns.placeholders import is_customary
from costfit.columns.target_labels import label_key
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


def as_labelled(table: Table, column: str, name: object) -> object:
    """The value label that a code stands for. Anything else stays as it is."""
    labels = table.labels_in_use(column)
    if name is None or not labels or label_key(spell(name)) in map(label_key, labels.values()):
        return name
    return labels.get(spell(name), name)


def labelled_event(table: Table, column: str, positive: object, ignored: Collection[object] = ()) -> object:
    """The event by its label, where a code names it. Of 0 and 1, beside any `ignored` labels, it is 1."""
    if positive is None and (labels := table.labels_in_use(column)):
        codes = {spell(code) for code in table.distinct(column).cells}
        codes = {code for code in codes if labels.get(code, code) not in ignored}
        self_evident = set(map(label_key, labels.values())) in ({"yes", "no"}, {"true", "false"})
        if codes == {"0", "1"} and not self_evident:
            positive = labels.get("1", "1")
    return as_labelled(table, column, positive)
