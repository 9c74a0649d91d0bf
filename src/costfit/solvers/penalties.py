"""The elastic-net penalty, with a strength of its own for every coefficient."""

import numpy as np
from msgspec import Struct

from costfit.support.arrays import Floats

# Strong enough to hold any coefficient at 0, yet finite, so that 0 times it is still 0.
PROHIBITIVE = 1e250


class Penalty(Struct, frozen=True):
    """Σ l1ⱼ |wⱼ| + l2ⱼ wⱼ² / 2. With a row for each of several fits, the methods answer for each."""

    l1: Floats
    l2: Floats

    def value(self, coef: Floats) -> Floats:
        return np.vecdot(np.abs(coef), self.l1) + np.vecdot(self.l2 * coef, coef) / 2

    def prox(self, coef: Floats, rate: Floats | float) -> Floats:
        """The w that minimises penalty(w) + |w − coef|² / (2 rate): a soft threshold, then a shrinkage."""
        with np.errstate(over="ignore"):
            return soft_threshold(coef, rate * self.l1) / (1 + rate * self.l2)

    def steepest(self, coef: Floats, loss_gradient: Floats) -> Floats:
        """The objective's gradient; at the kink of a zero coefficient, its smallest subgradient."""
        smooth = loss_gradient + self.l2 * coef
        return np.where(coef == 0, soft_threshold(smooth, self.l1), smooth + np.copysign(self.l1, coef))

    def breach(self, coef: Floats, loss_gradient: Floats) -> Floats:
        """How far each coefficient is from its optimality condition; all 0 at the optimum."""
        return np.abs(self.steepest(coef, loss_gradient))


def soft_threshold(values: Floats, by: Floats | float) -> Floats:
    """Move each value toward 0 by `by`, stopping at 0."""
    return values - np.minimum(np.maximum(values, -by), by)
