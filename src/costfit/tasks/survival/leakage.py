"""Columns that tell how long a case was followed, which nobody knows when its risk is wanted.

Such a column gives the duration alone or less another column, as a date of last contact does, or it often
equals the duration and never exceeds it, as a time to relapse does.
"""

import math
import re
from collections.abc import Iterator, Mapping

import numpy as np
import polars as pl

from costfit.columns.inference import Guess
from costfit.columns.target_labels import plain_words
from costfit.errors import CostfitError, Notice, Place
from costfit.support.arrays import Floats
from costfit.tables.cells import quote
from costfit.tables.table import Table
from costfit.tasks.outcome.reading import MIN_CASES, MIN_VALUES, STANDARD_ERRORS, numbers_and_dates
from costfit.tasks.survival.censoring import FollowUp

PAIRS = 1000  # of events, whose order by a column is compared with their order by duration
MOST_COLUMNS = 200  # whose differences are tried
# The share of those pairs that may be out of order: for a copy, a difference, and a date named for the end.
COPY, DIFFERENCE, LAST_DATE = 0.02, 0.05, 0.42

_START = re.compile(r"start|entry|enter|begin|^t ?0$")
_END = re.compile(r"last (contact|seen|follow|fu|known|alive)|exit|death|censor|event")


def duration_giveaways(table: Table, response: FollowUp, guesses: Mapping[str, Guess]) -> dict[str, Guess]:
    """New guesses for the columns concerned."""
    features, dates, taken = numbers_and_dates(table, response.y, guesses)
    if not features.width:
        return {}
    y, duration = response.y[taken], response.duration[taken]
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
