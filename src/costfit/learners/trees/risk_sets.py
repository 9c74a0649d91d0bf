"""Breslow's partial likelihood for rows whose scores change at every round, while their times do not."""

from typing import Self

import numpy as np

from costfit.columns.sample import Sample
from costfit.support.arrays import Floats, Ints

LOWEST_SCORE = -500.0  # below the highest; keeps every sum of hazards above 0


class RiskSets:
    """Who is still followed at each distinct time. The times are sorted once."""

    def __init__(self, duration: Floats, event: Floats, weight: Floats) -> None:
        self._event, self._weight = event, weight
        self._place = np.unique(duration, return_inverse=True)[1]
        self._events = np.bincount(self._place, weight * event)

    @classmethod
    def of(cls, sample: Sample, rows: Ints) -> Self | None:
        """For some of the rows; None where they have no durations."""
        if sample.duration is None:
            return None
        return cls(sample.duration[rows], sample.y[rows], sample.weight[rows])

    def expected(self, score: Floats) -> Floats:
        """Each row's cumulative hazard at its own time. Less its event, that is the slope of the loss."""
        hazard, at_risk = self._hazards(score)
        return hazard * np.cumsum(self._events / at_risk)[self._place]

    def losses(self, score: Floats) -> Floats:
        """For an event, −log of its share of the hazard at its time; otherwise 0."""
        hazard, at_risk = self._hazards(score)
        return self._event * (np.log(at_risk)[self._place] - np.log(hazard))

    def _hazards(self, score: Floats) -> tuple[Floats, Floats]:
        hazard = np.exp(np.maximum(score - score.max(), LOWEST_SCORE))
        return hazard, np.cumsum(np.bincount(self._place, self._weight * hazard)[::-1], dtype=np.float64)[
            ::-1
        ]
