"""Reading an outcome, and noticing a column that is the time until it, which nobody knows beforehand."""

import math
import re
from collections.abc import Mapping

import numpy as np
import polars as pl
from msgspec.structs import replace

from costfit.columns.inference import Evidence, Guess
from costfit.columns.response import Response, ResponseReader
from costfit.columns.schema import DateRule, NumberRule, Schema
from costfit.columns.target import Target
from costfit.columns.target_labels import TRUTH, label_key, plain_words
from costfit.errors import CostfitError, Notice, Place
from costfit.support.arrays import Floats, Mask
from costfit.support.wording import percent
from costfit.tables.cells import quote
from costfit.tables.levels import level_names, read_levels
from costfit.tables.table import Table
from costfit.tasks.outcome.acting import Acted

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
_YES_OR_NO = TRUTH | {"y": 1.0, "n": 0.0, "t": 1.0, "f": 0.0}


class OutcomeReader(ResponseReader, frozen=True):
    """With no flag for another task, the target may yet turn out to be a quantity."""

    acted: str | None = None
    trial: str | None = None

    def read(self, table: Table, target: Target, y: Floats, companions: Mapping[str, Floats]) -> Response:
        if (name := self.acted or self.trial) is None:
            return Response(y)
        got = _read_action(table, table.find(name), by_chance=self.trial is not None)
        arm = np.full(len(y), np.nan) if self.trial is None else got
        return Acted(y, np.nan_to_num(got), arm, np.full(len(y), -1.0))

    def revise(
        self, evidence: Evidence, target: Target, response: Response, guesses: Mapping[str, Guess]
    ) -> dict[str, Guess]:
        if target.is_measured:
            return {}
        features, dates, taken = numbers_and_dates(evidence.table, response.y, guesses)
        return _like_a_duration(features.drop(dates), response.y[taken], evidence.weight[taken], guesses)


def _read_action(table: Table, column: str, by_chance: bool) -> Floats:
    """1 or 0; NaN for a row outside the draw."""
    levels = read_levels(table, column, codes=True)
    meanings = [_YES_OR_NO.get(label_key(name), np.nan) for name in level_names(levels)]
    got = np.array([*meanings, np.nan])[levels.to_physical().cast(pl.Int64).fill_null(-1).to_numpy()]
    faulty = np.isnan(got) & levels.is_not_null().to_numpy() if by_chance else np.isnan(got)
    if faulty.any():
        needs = (
            "--trial needs 1 or yes for a case drawn to get the action, 0 or no for one drawn not to, and a "
            "blank for one outside the draw"
            if by_chance
            else "--acted needs 1 or yes for a case that got the action, and 0 or no for one that did not"
        )
        raise CostfitError(f"{table.place(column, faulty)}, but {needs}. Correct it.")
    return got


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
