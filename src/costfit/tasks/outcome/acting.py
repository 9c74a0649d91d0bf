"""Rows of which some were acted on, made to show what would have happened if nothing had been done.

An acted case has the chance risk · (1 − prevents). Where that share is unknown, or is all, such a case says
nothing of its risk, and the other cases of like score stand for it.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from costfit.assess.held_out import HeldOut
from costfit.assess.tallies import Tally
from costfit.columns.response import Response
from costfit.columns.sample import AnyRows, ResponseRows, Sample
from costfit.support.arrays import Floats, Ints
from costfit.support.numerics import sum_by

MOST_BANDS = 40
ROWS_A_BAND = 50
HIGHEST_RISK = 0.99  # chance can give a band more events than its cases could have had
MOST_STOOD_FOR = 20  # by one case that was not acted on


@dataclass(frozen=True)
class Acted(Response):
    """An outcome, and who got the action."""

    acted: Floats
    """1 or 0."""
    arm: Floats
    """1 if drawn to get the action, 0 if drawn not to, and NaN outside the draw."""
    place: Floats
    """The row's position among those that measured the share prevented; -1 if it is not one of them."""


def if_nothing_done(rows: AnyRows, prevents: float | None, score: Floats | None = None) -> AnyRows:
    """The rows with a plain outcome. Without `score`, their own predictions or scores are used, if any.

    Rows to learn from are reweighted. Rows to judge keep their weights, and an acted event counts as
    1 / (1 − prevents) events: each figure is then free of any estimate of risk, and its interval is honest.
    """
    if not isinstance(response := rows.response, Acted):
        return rows
    y, acted = response.y, response.acted
    if score is None:
        score = rows.prediction if isinstance(rows, HeldOut) else getattr(rows, "score", np.zeros(len(y)))
    if prevents is None or prevents == 1:
        factor = _standing_for_all(acted, score, rows.weight)
    elif isinstance(rows, HeldOut):
        return replace(rows, response=Response(y / (1 - prevents * acted)))
    else:
        factor = _undoing(y, acted > 0, score, rows.weight, 1 - prevents)
    return reweighted(rows, factor)


def reweighted(rows: AnyRows, factor: Floats) -> AnyRows:
    """With a plain outcome, and without the rows whose factor is 0."""
    changes: dict[str, Any] = {"response": Response(rows.y), "weight": rows.weight * factor}
    if isinstance(rows, Sample):
        changes["counts"] = rows.cases
    return replace(rows, **changes).take(np.flatnonzero(factor))  # type: ignore[type-var]


def acted_of(rows: ResponseRows) -> Floats:
    """1 for each row that got the action."""
    return rows.response.acted if isinstance(rows.response, Acted) else np.zeros(len(rows))


def _bands(score: Floats, weight: Floats) -> Ints:
    return Tally.of(score, weight, weight).equal_bins(int(np.clip(len(score) // ROWS_A_BAND, 1, MOST_BANDS)))


def _standing_for_all(acted: Floats, score: Floats, weight: Floats) -> Floats:
    band = _bands(score, weight)
    left_alone = sum_by(band, weight * (1 - acted)) / sum_by(band, weight)
    return (1 - acted) / np.maximum(left_alone, 1 / MOST_STOOD_FOR)[band]


def _undoing(y: Floats, acted: Any, score: Floats, weight: Floats, remaining: float) -> Floats:
    """Within each band of the acted cases, the weight of the prevented events goes back to the events."""
    factor = np.ones(len(y))
    if acted.any():
        y, weight = y[acted], weight[acted]
        band = _bands(score[acted], weight)
        rate = (sum_by(band, weight * y) / sum_by(band, weight))[band]
        risk = np.minimum(rate / remaining, HIGHEST_RISK)
        factor[acted] = np.where(y > 0, 1 / remaining, (1 - risk) / (1 - risk * remaining))
    return factor
