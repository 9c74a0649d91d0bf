"""Reading how each case's follow-up ended, and when."""

import re
from collections.abc import Mapping

import msgspec

from costfit.columns.inference import Evidence, Guess
from costfit.columns.response import Response, ResponseReader
from costfit.columns.target import Target
from costfit.columns.target_inference import infer_outcome
from costfit.columns.target_labels import (
    TRUTH,
    commonest,
    count_labels,
    label_key,
    list_labels,
    plain_words,
    spelling_of,
)
from costfit.columns.value_labels import as_labelled, labelled_event
from costfit.errors import CostfitError, Notice
from costfit.support.arrays import Floats
from costfit.tables.cells import count_rows, quote, quote_some
from costfit.tables.levels import spell
from costfit.tables.table import Table
from costfit.tasks.survival.censoring import FollowUp
from costfit.tasks.survival.leakage import duration_giveaways

_CENSORED = re.compile(
    r"(?<!un)(?<!not )\b(is|r|right)?(cens(or.*)?|cnsr|alive|living|survived|active|ongoing|still|lost|ltfu"
    r"|withdr.*|drop(ped)? ?out|moved|emigrated|end of|(study|follow up) end.*|event free|no event|not dead)"
    r"\b|^(0|no|false|none)$"
)
_DEATH = re.compile(r"\b(dead|died|death|deceased|expired)\b")


class FollowUpReader(ResponseReader, frozen=True, kw_only=True):
    """Its one companion is the duration."""

    horizon: float | None = None
    competing: object = None
    """The target's labels for events that rule the positive one out."""

    has_labels = True

    def infer(self, evidence: Evidence, column: str, positive: object) -> tuple[Target, list[Notice]]:
        table = evidence.table
        competing = [as_labelled(table, column, it) for it in label_list(table, column, self.competing)]
        target = infer_ending(table, column, labelled_event(table, column, positive, competing), competing)
        return msgspec.structs.replace(target, duration=self.companions[0].name, horizon=self.horizon), []

    def read(self, table: Table, target: Target, y: Floats, companions: Mapping[str, Floats]) -> FollowUp:
        competing = target.holds(table, target.competing) if target.competing else 0 * y
        return FollowUp(y, companions["duration"], competing)

    def revise(
        self, evidence: Evidence, target: Target, response: Response, guesses: Mapping[str, Guess]
    ) -> dict[str, Guess]:
        assert isinstance(response, FollowUp)
        return duration_giveaways(evidence.table, response, guesses)


def infer_ending(table: Table, column: str, positive: object, competing: object) -> Target:
    """How follow-up ended: in the event, in a competing event, or otherwise censored."""
    competing_labels = label_list(table, column, competing)
    event = [] if positive is None else [spell(positive)]
    labels, where = (
        count_labels(table, column, *event, *competing_labels),
        f"Column {quote(column)} of {table.name}",
    )
    listed = list_labels(table, column)
    for label in competing_labels:
        if label_key(label) not in labels.keys() - map(label_key, event):
            raise CostfitError(
                f"--competing is {quote(label)}, and {where[0].lower()}{where[1:]} has the labels {listed}. "
                "Give one of them that is not the event."
            )
    competing_labels = [commonest(labels.pop(key)) for key in dict.fromkeys(map(label_key, competing_labels))]
    marks_censoring = bool(_CENSORED.search(plain_words(column)))
    if positive is None and not (
        labels.keys() <= TRUTH.keys() and (spelling_of(labels, 1) or not competing_labels)
    ):
        raise CostfitError(
            f"{where} has the labels {listed}. Say which one is the event with --positive, and name any that "
            "rules it out with --competing."
        )
    # Such a column is coded both ways in practice: CDISC's CNSR is 1 if censored, and GBSG2's cens is 0.
    if positive is None and marks_censoring:
        raise CostfitError(
            f"{where} is named for censoring, so either of its labels may be the event. Give --positive "
            f"{spelling_of(labels, 0) or 0} if {spelling_of(labels, 1) or 1} means censored, and otherwise "
            f"--positive {spelling_of(labels, 1) or 1}."
        )
    if event and re.fullmatch("censored|alive", label_key(event[0])):
        raise CostfitError(
            f"{where} has the labels {listed}, and {quote(event[0])} is no event. Give --positive the one "
            "that ends follow-up."
        )
    target = infer_outcome(
        table, column, spelling_of(labels, 1) or "1" if positive is None else positive, competing_labels
    )
    censored = {
        commonest(spellings): sum(spellings.values())
        for key, spellings in sorted(labels.items())
        if target.value_of(key) == 0
    }
    doubtful = [label for label in censored if not _CENSORED.search(plain_words(label))]
    if len(censored) == 1:
        doubtful = [label for label in doubtful if _DEATH.search(plain_words(label))]
    if doubtful and not (marks_censoring and target.positive == "0"):  # CNSR numbers the reasons from 1
        raise CostfitError(
            f"{where} has the labels {listed}, and does not say if a case is still at risk after "
            f"{quote_some(doubtful)}. Name each label that rules the event out, as death does, with "
            "--competing. Rename those that only end follow-up to 'censored'."
        )
    if censored and (blanks := target.read(table).null_count()) > sum(censored.values()):
        raise CostfitError(
            f"{where} is blank in {count_rows(blanks)}, more than are labelled as censored. Leaving them out "
            f"would raise every risk. Fill in {quote(min(censored))} where no event was seen, or remove the "
            "rows whose ending is unknown."
        )
    return msgspec.structs.replace(target, task="survival")


def label_list(table: Table, column: str, given: object) -> list[str]:
    """Labels from one or a list. `a,b` means two unless a label is just that."""
    if given is None:
        return []
    whole = count_labels(table, column).keys()
    names = [spell(name) for name in (given if isinstance(given, list | tuple | set) else [given])]
    return [
        spell(part) for name in names for part in ([name] if label_key(name) in whole else name.split(","))
    ]
