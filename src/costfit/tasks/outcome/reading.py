"""Reading an outcome, and noticing a column that is the time until it, which nobody knows beforehand."""

import math
import re
from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import polars as pl

from costfit.columns.inference import Evidence, Guess
from costfit.columns.response import Response, ResponseReader
from costfit.columns.schema import DateRule, NumberRule, Schema
from costfit.columns.target import Target, plain_words
from costfit.errors import Notice, Place
from costfit.support.arrays import Floats, Mask
from costfit.support.wording import percent
from costfit.tables.cells import quote
from costfit.tables.table import Table

MIN_CASES = 20
MOST_ROWS = 10_000  # with the event, and without it
MIN_VALUES = 10  # a grade or a count of visits has fewer
# How often the event must come with the shorter value: for a name like `futime`, and for one like `days`.
NAMED_AUC, UNNAMED_AUC = 0.58, 0.65
STANDARD_ERRORS = 2.5

_UNIT = r"(time|t|days?|weeks?|months?|years?|yrs?)"
_FOLLOW_UP = re.compile(
    rf"time|({_UNIT} (of |to )?)?(follow ?up|followed|fu|surv(ival|ived)?|os|[dpr]fs|tte|event|death)"
    rf"( ?{_UNIT})*"
)
_LIKE_FOLLOW_UP = re.compile(r"follow ?up|surviv|time(\d| to| until|$)|\b(fu|surv|os|tte|(days|months) to)\b")
_LENGTH_OF_TIME = re.compile(r"time|duration|tenure|(day|week|month|year|yr)s\b|^t$")


class OutcomeReader(ResponseReader):
    """With no flag for another task, the target may yet turn out to be a quantity."""

    def revise(
        self, evidence: Evidence, target: Target, response: Response, guesses: Mapping[str, Guess]
    ) -> dict[str, Guess]:
        if target.is_measured:
            return {}
        features, dates, taken = numbers_and_dates(evidence.table, response.y, guesses)
        return _like_a_duration(features.drop(dates), response.y[taken], evidence.weight[taken], guesses)


def numbers_and_dates(
    table: Table, y: Floats, guesses: Mapping[str, Guess]
) -> tuple[pl.DataFrame, list[str], Mask]:
    """Those columns in a sample of each class's rows; the names of the dates; and which rows were taken."""
    rules = {name: it.rule for name, it in guesses.items() if isinstance(it.rule, NumberRule | DateRule)}
    alike = np.where(y > 0, y.sum(), (1 - y).sum())
    taken = np.random.default_rng(0).random(len(alike)) * alike < MOST_ROWS
    features = Schema(tuple(rules.values())).read(table.keep(pl.Series(taken)), True)[0]
    return features, [name for name, rule in rules.items() if isinstance(rule, DateRule)], taken


def _like_a_duration(
    numbers: pl.DataFrame, y: Floats, cases: Floats, guesses: Mapping[str, Guess]
) -> dict[str, Guess]:
    """In a yes-or-no fit. An event ends follow-up, so events have shorter times. A name is no evidence."""
    events, others = cases @ y, cases @ (1 - y)
    suspects = [column for column in numbers if _could_be_a_duration(column, y)]
    if min(events, others) < MIN_CASES or not suspects:
        return {}
    aucs = {column.name: _shorter_with_event(column.to_numpy(), y, cases) for column in numbers}
    chance = 0.5 + STANDARD_ERRORS * math.sqrt((events + others + 1) / (12 * events * others))
    strongest, found = max(max(auc, 1 - auc) for auc in aucs.values()), {}
    for column in suspects:
        name, words, auc = column.name, plain_words(column.name), aucs[column.name]
        sure = _FOLLOW_UP.fullmatch(words) or _ends_together(column, y)
        if auc < max(
            chance, NAMED_AUC if sure or _LIKE_FOLLOW_UP.search(words) else max(UNNAMED_AUC, strongest)
        ):
            continue
        message = (
            f"Column {quote(name)} looks like the follow-up time{', and was left out' if sure else ''}: it "
            f"is shorter for a case with the event than for one without {percent(auc)} of the time."
        )
        advice = (
            "If so, cases without the event may yet have it: give it to --duration, with a --horizon. "
            "If it is known beforehand, give it to --numeric."
        )
        guess = Guess(None, "the follow-up time") if sure else guesses[name]
        found[name] = replace(
            guess, notices=(*guess.notices, Notice("follow_up_time", message, advice, (Place(name),)))
        )
    return found


def _could_be_a_duration(column: pl.Series, y: Floats) -> bool:
    words = plain_words(column.name)
    named = _FOLLOW_UP.fullmatch(words) or _LIKE_FOLLOW_UP.search(words) or _LENGTH_OF_TIME.search(words)
    if not ((named and "age" not in words.split()) or _ends_together(column, y)):
        return False
    return (
        not (column < 0).any() and column.null_count() <= len(column) / 20 and column.n_unique() >= MIN_VALUES
    )


def _ends_together(column: pl.Series, y: Floats) -> bool:
    """Whether most cases without the event, and hardly any with it, stand at the greatest value."""
    values = column.to_numpy()
    last = values == np.fmax.reduce(values)
    return bool(2 * (last @ (1 - y)) > (1 - y).sum() and last @ y < 0.05 * y.sum())


def _shorter_with_event(values: Floats, y: Floats, cases: Floats) -> float:
    present = ~np.isnan(values)
    place = np.unique(values[present], return_inverse=True)[1]
    events, others = (np.bincount(place, (cases * each)[present]) for each in (y, 1 - y))
    pairs = events.sum() * others.sum()
    return float(others @ (np.cumsum(events) - events / 2) / pairs) if pairs else 0.5
