"""Rows of which some were acted on, made to show what would have happened if nothing had been done.

An acted case has the chance risk · (1 − prevents). Where that share is unknown, or is all, such a case says
nothing of its risk, and the other cases of like score stand for it.
"""

from typing import Any

import numpy as np
from msgspec.structs import replace

from costfit.assess.held_out import HeldOut
from costfit.assess.tallies import Tally
from costfit.columns.response import Response
from costfit.columns.sample import AnyRows, ResponseRows, Sample
from costfit.errors import CostfitError, Notice
from costfit.learners.protocol import OutOfFold
from costfit.support.arrays import Floats, Ints, Mask
from costfit.support.numerics import sum_by
from costfit.support.wording import count, percent

MOST_BANDS = 40
ROWS_A_BAND = 50
HIGHEST_RISK = 0.99  # chance can give a band more events than its cases could have had
MOST_STOOD_FOR = 20  # by one case that was not acted on
FEW_LEFT_ALONE = 30
FEWEST_TO_LEARN_FROM = 10  # of either outcome


class Acted(Response, frozen=True):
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
        # Calibration is given the score, so it needs no rows that stand for others.
        factor = 1 - acted if isinstance(rows, OutOfFold) else standing_for_all(acted, score, rows.weight)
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


def check_left_alone(sample: Sample) -> None:
    """Refuse where the cases that were not acted on must carry the evidence, and are too few."""
    cases = sample.cases * (1 - acted_of(sample))
    events = float(cases @ sample.y)
    if acted_of(sample).any() and min(events, cases.sum() - events) < FEWEST_TO_LEARN_FROM:
        raise CostfitError(
            f"Only {count(cases.sum())} cases were not acted on, with {count(events)} events: "
            "too few to learn the risk of doing nothing. Give --prevents, below 1, with --event-cost and "
            "--action-cost, or add cases that were not acted on."
        )


def unspoken(acted: Floats, score: Floats, cases: Floats) -> Mask:
    """The longest run of the highest scores in which nearly all cases were acted on."""
    tally = Tally.of(-score, 1 - acted, cases)
    size, left_alone = np.cumsum(tally.weight), np.cumsum(tally.total)
    nearly_all = left_alone <= np.maximum(size / MOST_STOOD_FOR, np.minimum(size / 10, FEW_LEFT_ALONE))
    ends = np.flatnonzero(nearly_all & (size >= FEW_LEFT_ALONE) & (tally.total < tally.weight))
    return tally.position <= ends.max(initial=-1)


def unspoken_notices(rows: OutOfFold) -> list[Notice]:
    if not (top := unspoken(acted_of(rows), rows.score, rows.weight)).any():
        return []
    message = (
        f"Nearly all of the {percent(np.average(top, weights=rows.weight))} of cases with the highest risks "
        "were acted on, so the data cannot speak for them: their risks are carried over from other cases."
    )
    advice = "Give --prevents, with --event-cost and --action-cost, or measure it: see predict --hold-back."
    return [Notice("high_risks_acted", message, advice)]


def _bands(score: Floats, weight: Floats) -> Ints:
    return Tally.of(score, weight, weight).equal_bins(int(np.clip(len(score) // ROWS_A_BAND, 1, MOST_BANDS)))


def standing_for_all(acted: Floats, score: Floats, weight: Floats) -> Floats:
    """Factors by which the cases left alone stand for their band, unless they are too few to."""
    band = _bands(score, weight)
    left_alone = sum_by(band, weight * (1 - acted)) / sum_by(band, weight)
    return (1 - acted) / np.where(left_alone > 1 / MOST_STOOD_FOR, left_alone, 1)[band]


def _undoing(y: Floats, acted: Mask, score: Floats, weight: Floats, remaining: float) -> Floats:
    """Within each band of the acted cases, the weight of the prevented events goes back to the events."""
    factor = np.ones(len(y))
    if acted.any():
        y, weight = y[acted], weight[acted]
        band = _bands(score[acted], weight)
        rate = (sum_by(band, weight * y) / sum_by(band, weight))[band]
        risk = np.minimum(rate, HIGHEST_RISK * min(remaining, 1)) / remaining
        factor[acted] = np.where(y > 0, 1 / remaining, (1 - risk) / (1 - risk * remaining))
    return factor
