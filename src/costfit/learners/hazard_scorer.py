"""The log odds of an event by a horizon, from proportional hazards of it and of any competing event."""

import numpy as np
import polars as pl

from costfit.errors import Findings
from costfit.learners.class_scorer import OneScore
from costfit.learners.scorer import Coefficient, Curve, Scorer
from costfit.support.arrays import Floats
from costfit.support.numerics import clip_risk, logit

LARGEST_LOG_HAZARD = 100.0  # either way from an average row's; beyond it no risk is told apart


class HazardScorer(Scorer, frozen=True, tag="hazards"):
    """Effects and contributions are those of the first cause, the event, in log hazard."""

    causes: tuple[OneScore, ...]
    horizon: float
    times: tuple[float, ...]
    """The last is the longest follow-up."""
    baselines: tuple[tuple[float, ...], ...]
    """For each cause, an average row's cumulative hazard at each time."""
    stepwise: bool
    """Whether all events fall on `times`. If not, the hazard grows evenly between them."""

    def __post_init__(self) -> None:
        if not 1 <= len(self.causes) == len(self.baselines) <= 2:
            raise ValueError("there must be one or two causes, each with a baseline hazard")
        if any(cause.columns != self.columns for cause in self.causes):
            raise ValueError("the causes must be scored from the same columns")
        if not self.times or any(len(each) != len(self.times) for each in self.baselines):
            raise ValueError("a baseline hazard needs times, and a value at each")
        if any((np.diff([0, *each]) < 0).any() for each in (self.times, *self.baselines)):
            raise ValueError("times and cumulative hazards must rise from 0")
        if not self.horizon > 0:
            raise ValueError("the horizon must be above 0")

    @property
    def parts(self) -> tuple[Scorer, ...]:
        return self.causes[:1]

    @property
    def columns(self) -> list[str]:
        return self.causes[0].columns

    def score(self, features: pl.DataFrame) -> Floats:
        return self.log_odds(self.log_hazards(features))

    def from_parts(self, scores: Floats) -> Floats:
        """With an average row's hazard of the competing event."""
        log_hazards = np.zeros((len(self.causes), len(scores)))
        log_hazards[0] = scores[:, 0] - self.causes[0].average
        return self.log_odds(log_hazards)[:, None]

    def log_hazards(self, features: pl.DataFrame) -> Floats:
        """A row for each cause, measured from an average row's."""
        return np.array([cause.score(features) - cause.average for cause in self.causes])

    def log_odds(self, log_hazards: Floats) -> Floats:
        return logit(self.incidence(log_hazards, np.array([self.horizon]))[:, 0])

    def pieces(self, times: Floats) -> tuple[Floats, Floats]:
        """The ends of the stretches of time up to these, and each cause's baseline hazard within each."""
        grid, baselines = np.array(self.times), np.array(self.baselines)
        ends = np.union1d(times, grid[grid < times.max()] if len(self.causes) > 1 else [])
        if self.stepwise:
            reached = np.pad(baselines, ((0, 0), (1, 0)))[:, np.searchsorted(grid, ends, "right")]
        else:
            reached = np.array([np.interp(ends, grid, each, left=0) for each in baselines])
        return ends, np.diff(reached, prepend=0)

    def incidence(self, log_hazards: Floats, times: Floats) -> Floats:
        """The chance of the event by each time. In each stretch, the causes share those who leave."""
        ratios = np.exp(log_hazards.clip(-LARGEST_LOG_HAZARD, LARGEST_LOG_HAZARD))
        ends, steps = self.pieces(times)
        rows = ratios.shape[1]
        found, risk, left = np.empty((rows, len(times))), np.zeros(rows), np.ones(rows)
        for end, step in zip(ends, steps.T, strict=True):
            if step.any():
                hazard = step @ ratios
                leaving = -left * np.expm1(-hazard)
                risk += leaving * step[0] * ratios[0] / hazard
                left -= leaving
            found[:, times == end] = risk[:, None]
        return clip_risk(found)

    def carried(self, features: pl.DataFrame, risk: Floats, times: Floats) -> Floats:
        """Calibrated risks at the horizon, carried to other times.

        Each row's −log(1 − risk) is multiplied by the factor that calibration gave it at the horizon.
        """
        # With one cause, all rows share the ratio below. An extreme row's own would be lost to rounding.
        log_hazards = self.log_hazards(features) if len(self.causes) > 1 else np.zeros((1, 1))
        own = np.log1p(-self.incidence(log_hazards, np.append(times, self.horizon)))
        return clip_risk(-np.expm1(own[:, :-1] / own[:, -1:] * np.log1p(-risk)[:, None]))

    def contributions(self, features: pl.DataFrame) -> dict[str, Floats]:
        return self.causes[0].contributions(features)

    def typical(self) -> dict[str, float | str | None]:
        return self.causes[0].typical()

    def surprises(self, features: pl.DataFrame) -> Findings:
        return self.causes[0].surprises(features)

    def coefficients(self) -> list[Coefficient]:
        return self.causes[0].coefficients()

    def products(self) -> list[Coefficient]:
        return self.causes[0].products()

    def curves(self) -> list[Curve]:
        return self.causes[0].curves()
