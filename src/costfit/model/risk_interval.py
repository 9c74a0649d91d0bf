"""The interval for a row's true risk, from the covariance of the parameters. It is saved in model.json."""

from itertools import pairwise
from math import isfinite
from typing import TYPE_CHECKING

import numpy as np
import polars as pl
from msgspec import Struct

from costfit.assess.calibrators import Calibrator, Uncalibrated
from costfit.columns.encoding import UNSEEN
from costfit.learners.hazard_scorer import HazardScorer
from costfit.learners.linear_scorer import LinearScorer, cells_of, sides_of
from costfit.learners.scorer import Scorer
from costfit.learners.splines.curves import from_slopes, interpolate
from costfit.learners.splines.scorer import SplineScorer
from costfit.support.arrays import Floats, Ints

if TYPE_CHECKING:
    from scipy.sparse import csr_array

ROWS_AT_ONCE = 20_000
LARGEST_ERROR = 1e100  # its square is still finite
STEP = 1e-4  # of a log hazard, for a numerical derivative


def causes_of(scorer: Scorer) -> tuple[Scorer, ...]:
    return scorer.causes if isinstance(scorer, HazardScorer) else (scorer,)


def _as_splines(scorer: Scorer) -> SplineScorer:
    if isinstance(scorer, LinearScorer):
        return SplineScorer(scorer, ())
    if not isinstance(scorer, SplineScorer):
        raise ValueError("only a linear or a spline model has an interval for a risk")
    return scorer


def parameters(scorer: Scorer) -> list[tuple[float, ...]]:
    """The numbers in which the score is linear: the dense ones, then each category's and interaction's."""
    model = _as_splines(scorer)
    linear = model.linear
    dense = (
        linear.base,
        *linear.slopes,
        *linear.missing_effects,
        *(height for each in model.splines for height in each.heights),
        *(value for each in model.monotone for value in (each.start, *each.slopes)),
    )
    return [dense, *linear.level_effects, *(each.effects for each in linear.interactions)]


def multipliers(scorer: Scorer, features: pl.DataFrame) -> tuple["csr_array", Floats]:
    """What each of `parameters` multiplies in each row; and, for each category and interaction, what the
    effect of a level that training never saw would multiply."""
    import scipy.sparse as sp  # slow to import, and every predict imports this module

    model, rows = _as_splines(scorer), features.height
    encoding = model.encoding
    filled = {number.name: number.filled(features) for number in encoding.numbers}
    dense = [np.ones(rows), *(filled[number.name] - number.centre for number in encoding.numbers)]
    dense += [number.missing(features) for number in encoding.numbers]
    for free in model.splines:
        dense.append(interpolate(np.array(free.knots), np.eye(len(free.knots)), filled[free.column]))
    for held in model.monotone:
        ramps = from_slopes(np.array(held.knots), np.eye(len(held.knots)), filled[held.column])
        dense += [np.ones(rows), ramps]
    cells: list[tuple[Ints, Floats]] = [(each.codes(features), np.ones(rows)) for each in encoding.categories]
    cells += [cells_of(sides_of(encoding, each.columns), features) for each in model.linear.interactions]
    blocks, unseen = [sp.csr_array(np.column_stack(dense))], np.zeros((rows, len(cells)))
    for place, ((cell, value), effects) in enumerate(zip(cells, parameters(scorer)[1:], strict=True)):
        unseen[:, place] = np.where(cell == UNSEEN, value, 0.0)
        entries = value - unseen[:, place], cell.clip(0), np.arange(rows + 1)
        blocks.append(sp.csr_array(entries, shape=(rows, len(effects))))
    return sp.hstack(blocks, format="csr"), unseen


class ScoreError(Struct, frozen=True, forbid_unknown_fields=True):
    """The covariance of a scorer's `parameters`, as factor'·factor + a diagonal."""

    factor: tuple[tuple[float, ...], ...]
    own: tuple[float, ...]
    """Each parameter's standard error that the factor leaves over."""
    unseen: tuple[float, ...]
    """For each category and interaction, the standard deviation of a new level's effect."""

    def check(self, scorer: Scorer) -> None:
        dense, *others = map(len, parameters(scorer))
        widths = set(map(len, (*self.factor, self.own)))
        if not self.factor or widths != {dense + sum(others)} or len(self.unseen) != len(others):
            raise ValueError("the interval of its risks does not suit its scorer")
        if not all((np.abs(each) < LARGEST_ERROR).all() for each in (self.factor, self.own, self.unseen)):
            raise ValueError("the interval of its risks has an impossible standard error")

    def variance(self, scorer: Scorer, features: pl.DataFrame) -> Floats:
        """Of each row's score."""
        factor, variance = np.ascontiguousarray(np.array(self.factor).T), np.empty(features.height)
        for start, end in pairwise([*range(0, features.height, ROWS_AT_ONCE), features.height]):
            seen, unseen = multipliers(scorer, features[start:end])
            variance[start:end] = (
                np.square(seen @ factor).sum(axis=1)
                + seen.power(2) @ np.square(self.own)
                + np.square(unseen * self.unseen).sum(axis=1)
            )
        return variance


class RiskInterval(Struct, frozen=True, forbid_unknown_fields=True):
    """A row's log odds, plus or minus a multiple of their standard error."""

    share: float
    multiple: float
    errors: tuple[ScoreError, ...]
    """One for an outcome. For a time to an event, one for each cause's cumulative hazard by the horizon."""

    def check(self, scorer: Scorer) -> None:
        causes = causes_of(scorer)
        if not (0 < self.share < 1 and self.multiple > 0 and isfinite(self.multiple)):
            raise ValueError("the interval of its risks needs a share between 0 and 1, and a width")
        if len(self.errors) != len(causes):
            raise ValueError("the interval of its risks does not suit its scorer")
        for error, cause in zip(self.errors, causes, strict=True):
            error.check(cause)

    def score_ends(self, scorer: Scorer, features: pl.DataFrame) -> tuple[Floats, Floats]:
        pairs = zip(self.errors, causes_of(scorer), strict=True)
        errors = np.sqrt([error.variance(cause, features) for error, cause in pairs])
        if not isinstance(scorer, HazardScorer):
            score = scorer.score(features)
            return score - self.multiple * errors[0], score + self.multiple * errors[0]
        # The ends are found in log hazards, where errors are nearest to normal, along the steepest line.
        centre = scorer.log_hazards(features)
        moved = (centre + STEP * unit[:, None] for unit in np.eye(len(errors)))
        slopes = (np.array([scorer.log_odds(each) for each in moved]) - scorer.log_odds(centre)) * errors
        slopes[0, ~slopes.any(axis=0)] = 1.0  # a risk within rounding of 0 or 1 shows no slope
        step = self.multiple * errors * slopes / np.linalg.norm(slopes, axis=0)
        return scorer.log_odds(centre - step), scorer.log_odds(centre + step)

    def ends(
        self, scorer: Scorer, shift: float, calibrator: Calibrator, features: pl.DataFrame
    ) -> tuple[Floats, Floats]:
        """Each row's `low` and `high`. A calibrator is itself uncertain, so they hold with it and without."""
        lowest, highest = (end - shift for end in self.score_ends(scorer, features))
        plain = Uncalibrated()
        return (
            np.minimum(calibrator.apply(lowest), plain.apply(lowest)),
            np.maximum(calibrator.apply(highest), plain.apply(highest)),
        )
