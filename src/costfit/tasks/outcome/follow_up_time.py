"""A predictor that looks like the time for which each case was followed."""

import math
import re

import numpy as np
import polars as pl

from costfit.assess.diagnostics import MIN_CASES
from costfit.assess.tallies import Tally, midranks
from costfit.columns.sample import Sample
from costfit.errors import Notice, Place
from costfit.support.wording import percent
from costfit.tables.cells import quote

_FOLLOW_UP = re.compile(r"follow|surviv|time(\d| to| until|$)|\b(fu|surv|os|[dpr]fs|tte|(days|months) to)\b")
_LENGTH_OF_TIME = re.compile(r"time|duration|tenure|(day|week|month|year|yr)s\b|^t$")
# How often the event must come with the shorter value: for a name like `futime`, and for one like `days`.
NAMED_AUC, UNNAMED_AUC = 0.58, 0.65
STANDARD_ERRORS = 2.5
MIN_VALUES = 10  # a grade or a count of visits has fewer


def follow_up_time_notices(sample: Sample) -> list[Notice]:
    """An event ends follow-up, so events come with the shorter times. A name alone is no evidence."""
    events, others = sample.cases @ sample.y, sample.cases @ (1 - sample.y)
    if min(events, others) < MIN_CASES:
        return []
    numbers = [column for column in sample.features if column.dtype == pl.Float64]
    if not any(_could_be(column, sample) for column in numbers):
        return []
    aucs = {column.name: _shorter_with_event(column, sample) for column in numbers}
    chance = 0.5 + STANDARD_ERRORS * math.sqrt((events + others + 1) / (12 * events * others))
    strongest = max(max(auc, 1 - auc) for auc in aucs.values())
    for column in sorted(numbers, key=lambda column: -aucs[column.name]):
        named = _FOLLOW_UP.search(_words(column.name)) or _ends_together(column, sample)
        auc, least = aucs[column.name], NAMED_AUC if named else max(UNNAMED_AUC, strongest)
        if auc >= max(least, chance) and _could_be(column, sample):
            message = (
                f"Column {quote(column.name)} looks like the follow-up time: it is shorter for a case with "
                f"the event than for one without {percent(auc)} of the time."
            )
            advice = (
                "If so, it is not known beforehand, and cases without the event may yet have it. Give it to "
                "--duration, with a --horizon."
            )
            return [Notice("follow_up_time", message, advice, (Place(column.name),))]
    return []


def _words(name: str) -> str:
    return re.sub(r"(?<=[a-z])(?=[A-Z])|[\W_]+", " ", name).lower().strip()


def _could_be(column: pl.Series, sample: Sample) -> bool:
    words = _words(column.name)
    named = (_FOLLOW_UP.search(words) or _LENGTH_OF_TIME.search(words)) and not re.search(r"\bage\b", words)
    if not (named or _ends_together(column, sample)):
        return False
    return (
        not (column < 0).any() and column.null_count() <= len(column) / 20 and column.n_unique() >= MIN_VALUES
    )


def _ends_together(column: pl.Series, sample: Sample) -> bool:
    """Whether most cases without the event, and hardly any with it, stand at the greatest value."""
    values, others = column.to_numpy(), sample.y == 0
    last = values == np.fmax.reduce(values)
    most = 2 * np.count_nonzero(last & others) > np.count_nonzero(others)
    return bool(most and last[sample.y == 1].mean() < 0.05)


def _shorter_with_event(column: pl.Series, sample: Sample) -> float:
    present = column.is_not_null().to_numpy()
    if len(np.unique(sample.y[present])) < 2:
        return 0.5
    tally = Tally.of(column.to_numpy()[present], sample.y[present], sample.weight[present])
    return 1 - float(np.average(midranks(tally.weight - tally.total), weights=tally.total))
