"""The score or forecast in use today, made into a benchmark."""

from typing import Self

import numpy as np
import polars as pl
from msgspec import Struct
from msgspec.structs import replace

from costfit.columns.encoding import Encoding, summarise
from costfit.columns.sample import Sample
from costfit.learners.linear import SLIGHT_PENALTY_IN_ROWS, LinearBasis
from costfit.learners.protocol import Objective
from costfit.losses import Loss
from costfit.support.arrays import Floats
from costfit.support.links import LOG, Link
from costfit.support.numerics import weighted_quantile


def typical_baseline(sample: Sample) -> float:
    """The median, which stands in for a missing score."""
    assert sample.baseline is not None
    present = ~np.isnan(sample.baseline)
    return float(weighted_quantile(sample.baseline, sample.weight * present, 0.5)) if present.any() else 0.0


def filled_baseline(sample: Sample, typical: float) -> Floats:
    assert sample.baseline is not None
    return np.where(np.isnan(sample.baseline), typical, sample.baseline)


class BaselineForecast(Struct, frozen=True):
    """Today's forecast, corrected by a straight line on the scale of the score, by the model's own loss."""

    link: Link
    holds_offset: bool
    """Whether it forecasts the target itself, where the model forecasts a rate."""
    logged: bool
    typical: float = 0.0
    least: float = 0.0
    intercept: float = 0.0
    slope: float = 0.0

    @classmethod
    def learn(cls, sample: Sample, loss: Loss) -> Self | None:
        """The column does not say on which scale it is, so the reading that fits best is taken."""
        if sample.baseline is None:
            return None
        totals = (False,) if sample.offset is None else (False, True)
        scales = (False, True) if loss.link is LOG and (sample.baseline > 0).any() else (False,)
        fits = [cls(loss.link, total, logged)._fitted(sample, loss) for total in totals for logged in scales]
        return min(fits, key=lambda each: sample.weight @ loss.value(sample.y, each._score(sample)))

    def __call__(self, sample: Sample) -> Floats:
        return self.link.to_prediction(self._score(sample))

    def _score(self, sample: Sample) -> Floats:
        score = self.intercept + self.slope * self._column(sample)
        return score if sample.offset is None else score + sample.offset

    def _fitted(self, sample: Sample, loss: Loss) -> Self:
        from costfit.solvers.choose import minimise  # late, so that `check` loads no compiler

        rates = self._as_rates(sample)
        values = filled_baseline(rates, typical := typical_baseline(rates))
        read = replace(self, typical=typical, least=float(values[values > 0].min(initial=np.inf)))
        sample = replace(sample, features=pl.DataFrame({"x": read._column(sample)}))
        basis = LinearBasis(Encoding.learn(summarise(sample)))
        penalty = SLIGHT_PENALTY_IN_ROWS / sample.weight.sum()
        solution = minimise(Objective(basis, loss, 0.0).problem(sample), penalty)
        line = basis.scorer(solution.intercept, solution.coef)
        return replace(read, intercept=line.intercept(), slope=line.slopes[0])

    def _as_rates(self, sample: Sample) -> Sample:
        if not self.holds_offset:
            return sample
        assert sample.baseline is not None and sample.offset is not None
        return replace(sample, baseline=sample.baseline / np.exp(sample.offset))

    def _column(self, sample: Sample) -> Floats:
        values = filled_baseline(self._as_rates(sample), self.typical)
        return np.log(values.clip(min=self.least)) if self.logged else values
