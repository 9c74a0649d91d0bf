"""Choosing among options that were cross-validated on the same folds."""

from collections.abc import Mapping

import numpy as np
from msgspec import Struct

from costfit.assess.estimates import Number
from costfit.support.arrays import Floats, Ints
from costfit.support.numerics import sum_by


class Alternative(Struct):
    name: str
    loss: Number
    gap: Number
    gap_error: Number


class Choice(Struct):
    chosen: str
    options: list[Alternative]


class FoldLosses(Struct, frozen=True):
    """The weighted mean held-out loss of each fold, and the fold's weight."""

    means: Floats
    weights: Floats

    @classmethod
    def of(cls, loss: Floats, weight: Floats, fold: Ints) -> "FoldLosses":
        weights = sum_by(fold, weight)
        filled = weights > 0
        return cls(sum_by(fold, weight * loss)[filled] / weights[filled], weights[filled])

    @property
    def mean(self) -> float:
        return float(np.average(self.means, weights=self.weights))

    def paired_error(self, other: "FoldLosses") -> float:
        """The standard error of the difference d in mean loss: √[Σ Wₖ (dₖ − d̄)² / Σ Wₖ / (K − 1)]."""
        deviations = self.means - other.means - (self.mean - other.mean)
        return float(np.sqrt(np.average(deviations**2, weights=self.weights) / max(len(self.means) - 1, 1)))


def choose_simplest(options: Mapping[str, FoldLosses], errors: float = 1.0) -> Choice:
    """Keep the first option within so many paired standard errors of the best; list them simplest first."""
    best = min(options.values(), key=lambda losses: losses.mean)
    rounding = 1e-9 * abs(best.mean)
    table = [
        (name, each.mean, each.mean - best.mean, each.paired_error(best)) for name, each in options.items()
    ]
    chosen = next(name for name, _, gap, error in table if gap <= errors * error + rounding)
    return Choice(chosen, [Alternative(*row) for row in table])
