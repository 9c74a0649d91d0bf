"""Columns that tell how long a case was followed, which nobody knows when its risk is wanted."""

import math
import re
from collections.abc import Iterator, Mapping
from dataclasses import replace

import numpy as np
import polars as pl

from costfit.columns.amounts import read_amounts
from costfit.columns.inference import Guess
from costfit.columns.roles import DURATION, Roles
from costfit.columns.rows import UsableRows
from costfit.columns.schema import DateRule, NumberRule, Schema
from costfit.columns.target import Target, plain_words
from costfit.errors import CostfitError, Notice, Place
from costfit.support.arrays import Floats
from costfit.support.wording import percent
from costfit.tables.cells import quote

MIN_CASES = 20
MOST_ROWS = 10_000  # with the event, and without it
MIN_VALUES = 10  # a grade or a count of visits has fewer
PAIRS = 1000  # of events, whose order by a column is compared with their order by duration
MOST_COLUMNS = 200  # whose differences are tried
# The share of those pairs that may be out of order: for a copy, a difference, and a date named for the end.
COPY, DIFFERENCE, LAST_DATE = 0.02, 0.05, 0.42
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
_START = re.compile(r"start|entry|enter|begin|^t ?0$")
_END = re.compile(r"last (contact|seen|follow|fu|known|alive)|exit|death|censor|event")


def follow_up_guesses(
    rows: UsableRows, roles: Roles, target: Target, guesses: Mapping[str, Guess]
) -> dict[str, Guess]:
    """New guesses for the columns concerned. Those given to --numeric are left alone."""
    rules = {
        name: guess.rule
        for name, guess in guesses.items()
        if isinstance(guess.rule, NumberRule | DateRule) and name not in roles.numeric
    }
    if target.positive is None or not rules:
        return {}
    dates = [name for name, rule in rules.items() if isinstance(rule, DateRule)]
    alike = np.where(rows.sample.y > 0, rows.sample.y.sum(), (1 - rows.sample.y).sum())
    taken = np.random.default_rng(0).random(len(alike)) * alike < MOST_ROWS
    table, y = rows.table.keep(pl.Series(taken)), rows.sample.y[taken]
    features = Schema(tuple(rules.values())).read(table, True)[0]
    if roles.duration is None:
        return _like_a_duration(features.drop(dates), y, rows.sample.cases[taken], guesses)
    duration = read_amounts(table, {roles.duration: DURATION}, Schema(()))[0][roles.duration]
    endings = [column.name for column in features.drop(dates) if _is_other_ending(column, duration)]
    for column in features.drop(*dates, *endings):
        if _is_entry(column, duration):
            raise CostfitError(
                f"Column {quote(column.name)} of {table.name} never exceeds the --duration, so it looks "
                "like the time at which each row's follow-up starts. Late entry and start-and-stop rows "
                "cannot be fitted: give one row a case, with the time since its entry as the duration. If "
                "it builds up during follow-up, --drop it; if it is known at the start, give --numeric."
            )
    found = {}
    capped = [(name, "it stops at the duration, as the time to another event does") for name in endings]
    for name, how in (*capped, *_rebuilding(features.filter(y > 0), duration[y > 0], dates)):
        message = f"Column {quote(name)} was left out: {how}, so it is not known when follow-up starts."
        advice = "To keep a number that is known by then, give --numeric."
        found[name] = Guess(
            None, "tells the duration", (Notice("follow_up_time", message, advice, (Place(name),)),)
        )
    return found


def _is_other_ending(column: pl.Series, duration: Floats) -> bool:
    """Whether it never exceeds the duration, and often equals it, at many different values."""
    values = column.to_numpy()
    same = values == duration
    return bool(
        np.mean(values > duration) <= 0.01 and same.mean() >= 0.2 and len(set(values[same])) >= MIN_VALUES
    )


def _is_entry(column: pl.Series, duration: Floats) -> bool:
    """Whether it stays within each row's own duration, though it would often exceed another row's."""
    values = column.to_numpy()
    started = values > 0
    if not started.any() or (values < 0).any():
        return False
    share = values[started] / np.maximum(duration[started], 1e-9)
    if np.mean(share > 1) > 0.01 or np.quantile(share, 0.9) < 0.3 or np.mean(share > 0.999) > 0.5:
        return False
    by_chance = np.searchsorted(np.sort(duration), values[started]).sum() / len(duration)
    excess = by_chance - 10 * np.sum(share > 1)
    if _START.search(plain_words(column.name)):
        return bool(excess >= 3)
    return bool(excess >= MIN_CASES and column.n_unique() > 2)


def _rebuilding(events: pl.DataFrame, duration: Floats, dates: list[str]) -> Iterator[tuple[str, str]]:
    """The columns that put the events in the order of their durations, alone or less another column."""
    if len(duration) < MIN_CASES:
        return
    first, second = np.random.default_rng(0).integers(len(duration), size=(2, PAIRS))
    later = np.sign(duration[first] - duration[second])
    names = [*dates, *(name for name in events.columns if name not in dates)]
    steps = events.select(names)[first].to_numpy() - events.select(names)[second].to_numpy()
    steps = (steps * later[:, None])[later != 0]
    alone, tried = _disorder(steps), steps[:, :MOST_COLUMNS]
    falling = _disorder(-tried)
    clearly = 0.5 - STANDARD_ERRORS / (3 * math.sqrt(len(duration)))  # by the standard error of Kendall's tau
    for place, name in enumerate(names):
        is_end = name in dates and _END.search(plain_words(name))
        if alone[place] <= (min(LAST_DATE, clearly) if is_end else COPY):
            yield name, "it rises with the duration"
        elif place < MOST_COLUMNS:
            paired = _disorder(steps[:, [place]] - tried)
            # Both columns must be needed, or a strong predictor would pass with any partner.
            needed = 3 * paired < np.minimum(alone[place], falling)
            for other in np.flatnonzero((paired <= DIFFERENCE) & needed)[:1]:
                yield name, f"less {quote(names[other])}, it gives the duration"


def _disorder(steps: Floats) -> Floats:
    """Each column's share of steps that go down; 1 where too many are level or missing to tell."""
    down, up = (steps < 0).sum(axis=0), (steps > 0).sum(axis=0)
    enough = down + up >= np.maximum(0.6 * (~np.isnan(steps)).sum(axis=0), PAIRS / 10)
    return np.where(enough, down / np.maximum(down + up, 1), 1.0)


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
