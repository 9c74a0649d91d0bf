"""Today's score as a rival: calibrated on training rows, and held to the same costs and capacity."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from costfit.assess.calibration import FLAT_SPREAD, Calibration, calibrate
from costfit.assess.calibrators import Calibrator, Uncalibrated
from costfit.assess.tallies import Tally, midranks
from costfit.columns.folds import assign_folds, group_numbers
from costfit.columns.sample import Sample
from costfit.errors import CostfitError, Notice
from costfit.policies.flagging import Flagging
from costfit.policies.policy import Scored
from costfit.support.arrays import Floats
from costfit.support.numerics import logit, possible
from costfit.tasks.baseline import filled_baseline, typical_baseline

FOLDS = 10  # as in a fit


def recalibrate(sample: Sample, score: Floats, is_log_odds: bool, seed: int) -> tuple[Calibration, int]:
    """The calibrator that cross-validation picks for another model's score, and the number of folds."""
    folds = min(FOLDS, int(group_numbers(sample).max()) + 1)
    if folds < 2:
        raise CostfitError("All rows are in one group, so none can be held out. Leave out --group.")
    fold = assign_folds(sample, folds, seed, stratify=True)
    # `calibrate` leaves flat log odds alone, but another model's may be flat at the wrong level.
    allow_none = is_log_odds and np.sqrt(np.cov(score, aweights=sample.weight, ddof=0)) > 2 * FLAT_SPREAD
    return calibrate(score, sample.y, sample.weight, fold, allow_none=bool(allow_none)), folds


@dataclass(frozen=True)
class BaselineRule:
    typical: float
    direction: float
    """−1 for a score that falls as risk rises, as credit scores do."""
    is_risk: bool
    policy: Flagging
    calibrator: Calibrator

    @classmethod
    def learn(cls, sample: Sample, policy: Flagging, seed: int) -> Self | None:
        if sample.baseline is None:
            return None
        typical = typical_baseline(sample)
        values = filled_baseline(sample, typical)
        tally = Tally.of(values, sample.y, sample.weight)
        auc = np.average(midranks(tally.weight - tally.total), weights=tally.total)
        is_risk = len(tally.values) > 2 and tally.values[0] >= 0 and tally.values[-1] <= 1
        rule = cls(typical, 1.0 if auc >= 0.5 else -1.0, bool(is_risk), policy, Uncalibrated())
        calibration, _ = recalibrate(sample, rule.score(sample), rule.is_risk, seed)
        rule = replace(rule, calibrator=calibration.calibrator)
        return replace(rule, policy=policy.cut_on(rule.scored(sample), sample.weight))

    def score(self, sample: Sample) -> Floats:
        values = filled_baseline(sample, self.typical)
        return self.direction * (logit(possible(values)) if self.is_risk else values)

    def scored(self, sample: Sample) -> Scored:
        score = self.score(sample)
        return Scored(self.calibrator.apply(score), score, sample.amounts)

    def risk(self, sample: Sample) -> Floats:
        return self.scored(sample).prediction

    def admitted(self, sample: Sample) -> Floats:
        return self.policy.admitted(self.scored(sample)).astype(float)

    @property
    def notices(self) -> tuple[Notice, ...]:
        if self.direction > 0:
            return ()
        message = (
            "Higher values of the baseline go with fewer events, so its lowest values were flagged first."
        )
        return (Notice("reversed_baseline", message, "If it is not used that way, check --positive."),)
