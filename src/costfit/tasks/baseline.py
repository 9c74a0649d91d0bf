"""The score or forecast in use today, made into a rival."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import polars as pl

from costfit.columns.encoding import Encoding, summarise
from costfit.columns.sample import Sample
from costfit.learners.linear import SLIGHT_PENALTY_IN_ROWS, LinearBasis
from costfit.learners.protocol import Objective
from costfit.losses import Loss
from costfit.support.arrays import Floats
from costfit.support.numerics import weighted_quantile


def typical_baseline(sample: Sample) -> float:
    """The median, which stands in for a missing score."""
    assert sample.baseline is not None
    present = ~np.isnan(sample.baseline)
    return float(weighted_quantile(sample.baseline, sample.weight * present, 0.5)) if present.any() else 0.0


def filled_baseline(sample: Sample, typical: float) -> Floats:
    assert sample.baseline is not None
    return np.where(np.isnan(sample.baseline), typical, sample.baseline)


def fit_line(sample: Sample, x: Floats, loss: Loss) -> tuple[float, float]:
    """The intercept and slope of the target on one number, by the model's own loss."""
    from costfit.solvers.choose import minimise  # late, so that `check` loads no compiler

    sample = replace(sample, features=pl.DataFrame({"x": x}))
    basis = LinearBasis(Encoding.learn(summarise(sample)))
    solution = minimise(
        Objective(basis, loss, 0.0).pose(sample), SLIGHT_PENALTY_IN_ROWS / sample.weight.sum()
    )
    line = basis.scorer(solution.intercept, solution.coef)
    return line.intercept(), line.slopes[0]


@dataclass(frozen=True)
class BaselineForecast:
    typical: float
    intercept: float
    slope: float
    loss: Loss

    @classmethod
    def learn(cls, sample: Sample, loss: Loss) -> Self | None:
        if sample.baseline is None:
            return None
        typical = typical_baseline(sample)
        return cls(typical, *fit_line(sample, filled_baseline(sample, typical), loss), loss)

    def __call__(self, sample: Sample) -> Floats:
        return self.loss.link.to_prediction(
            self.intercept + self.slope * filled_baseline(sample, self.typical)
        )
