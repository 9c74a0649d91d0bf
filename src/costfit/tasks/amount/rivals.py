"""The simple rules that a model of a count or an amount must beat."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from costfit.columns.sample import Sample
from costfit.losses import Deviance
from costfit.support.arrays import Floats
from costfit.support.numerics import bounded_exp
from costfit.tasks.amount.reading import exposure_of
from costfit.tasks.baseline import filled_baseline, fit_line, typical_baseline


@dataclass(frozen=True)
class CommonRate:
    """The same rate for everyone: the one with the least deviance."""

    rate: float

    @classmethod
    def learn(cls, sample: Sample, loss: Deviance) -> Self:
        exposure = exposure_of(sample)
        weight = sample.weight * exposure ** (2 - loss.power)
        return cls(float(np.exp(loss.best_constant(sample.y / exposure, weight))))

    def __call__(self, sample: Sample) -> Floats:
        return self.rate * exposure_of(sample)


@dataclass(frozen=True)
class BaselineRate:
    """Today's forecast, corrected by a straight line on the scale of the score."""

    is_total: bool
    """Whether it forecasts the target itself, rather than the rate."""
    logged: bool
    typical: float = 0.0
    least: float = 0.0
    intercept: float = 0.0
    slope: float = 0.0

    @classmethod
    def learn(cls, sample: Sample, loss: Deviance) -> Self | None:
        """The column does not say on which scale it is, so the reading that fits best is taken."""
        if sample.baseline is None:
            return None
        totals = (False,) if sample.offset is None else (False, True)
        scales = (False, True) if (sample.baseline > 0).any() else (False,)
        readings = [cls(is_total, logged)._fitted(sample, loss) for is_total in totals for logged in scales]
        return min(readings, key=lambda each: sample.weight @ loss.value(sample.y, np.log(each(sample))))

    def __call__(self, sample: Sample) -> Floats:
        return exposure_of(sample) * bounded_exp(self.intercept + self.slope * self._column(sample))

    def _fitted(self, sample: Sample, loss: Deviance) -> Self:
        rates = self._as_rates(sample)
        values = filled_baseline(rates, typical := typical_baseline(rates))
        read = replace(self, typical=typical, least=float(values[values > 0].min(initial=np.inf)))
        intercept, slope = fit_line(sample, read._column(sample), loss)
        return replace(read, intercept=intercept, slope=slope)

    def _as_rates(self, sample: Sample) -> Sample:
        assert sample.baseline is not None
        return replace(sample, baseline=sample.baseline / exposure_of(sample)) if self.is_total else sample

    def _column(self, sample: Sample) -> Floats:
        values = filled_baseline(self._as_rates(sample), self.typical)
        return np.log(values.clip(min=self.least)) if self.logged else values
