"""Today's forecast of a quantity as a rival, corrected by a straight line."""

from dataclasses import dataclass
from typing import Self

from costfit.columns.sample import Sample
from costfit.losses import Loss
from costfit.support.arrays import Floats
from costfit.tasks.baseline import filled_baseline, fit_line, typical_baseline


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
