"""What the value labels of a SAS, Stata or SPSS file say about a column. Training alone decides."""

from dataclasses import replace

from costfit.columns.inference import Evidence, Guess, guess_column
from costfit.columns.roles import Roles
from costfit.columns.schema import CategoryRule
from costfit.columns.target import label_key
from costfit.errors import Notice
from costfit.tables.cells import quote
from costfit.tables.levels import read_levels, spell
from costfit.tables.table import Table


def guess_labelled(evidence: Evidence, column: str) -> Guess:
    """A category if most of its distinct values have labels. Otherwise they are remarks on a number."""
    table = evidence.table
    found, total = table.labels_in_use(column), len(table.distinct(column).cells)
    if table.is_labelled(column):  # as words it may yet be constant, or name the rows
        words = table.frame.with_columns(read_levels(table, column).alias(column))
        guess = guess_column(replace(evidence, table=replace(table, frame=words, value_labels={})), column)
        guess = replace(guess, detail="by its value labels") if guess.rule else guess
    else:
        guess = guess_column(evidence, column)
    if guess.rule is None or len(found) in (0, total):
        return guess
    examples = ", ".join(f"{quote(code)} is {quote(label)}" for code, label in list(found.items())[:3])
    if isinstance(guess.rule, CategoryRule):
        kind, advice = "a category", "If it is a quantity, give --numeric."
    else:
        kind = "a number"
        advice = "If a labelled code means no answer, declare it missing. For a category, give --categorical."
    message = (
        f"Column {quote(column)} has labels for {len(found):,} of its {total:,} values ({examples}), "
        f"and was read as {kind}."
    )
    return replace(guess, notices=(*guess.notices, Notice("partly_labelled", message, advice)))


def with_labelled_event(table: Table, roles: Roles) -> Roles:
    """The event and its rival by their labels, where codes name them. Of 0 and 1, the event is 1."""
    if not (labels := table.labels_in_use(roles.target)):
        return roles
    keys, positive = {label_key(label) for label in labels.values()}, roles.positive

    def labelled(name: object) -> object:
        return name if name is None or label_key(spell(name)) in keys else labels.get(spell(name), name)

    codes = {spell(code) for code in table.distinct(roles.target).cells}
    codes -= {code for code in codes if labels.get(code, code) == labelled(roles.competing)}
    self_evident = keys in ({"yes", "no"}, {"true", "false"})
    outcome = not roles.quantity and roles.classes is None
    if positive is None and outcome and codes == {"0", "1"} and not self_evident:
        positive = labels.get("1", "1")
    return replace(roles, positive=labelled(positive), competing=labelled(roles.competing))
