"""What a loss asks of the next tree: a slope and a curvature for each row.

A leaf's value is −Σ slope / (Σ curvature + ridge), and its size is Σ curvature. Curvatures are scaled to
measure information: a row of least squares holds 1, and a row of an outcome with risk p holds p (1 − p).
Leaf sizes then mean the same under any cost, loss or unit, and a weight of 3 counts as three rows.
"""

import numpy as np

from costfit.columns.sample import Sample, take_rows
from costfit.losses import Loss, QuantityLoss
from costfit.support.arrays import Floats, Ints


class NewtonSteps:
    """The loss's own slope and curvature. Trees add to `base`, in multiples of `unit`."""

    unit = 1.0
    longest = 0.0
    """The largest value of a leaf, before shrinkage; 0 for no limit."""

    def __init__(self, loss: Loss, y: Floats, weight: Floats, offset: Floats | None = None) -> None:
        self.loss, self.y, self.offset = loss, y, 0.0 if offset is None else offset
        weight = weight / min(weight.mean(), 1.0)  # however it is weighted, an average row is a whole case
        self.v = loss.row_weights(y, weight)
        self.base = loss.best_intercept(y, self.v, offset)
        self._start(weight)

    def _start(self, weight: Floats) -> None:
        start = np.full(len(self.y), self.base) + self.offset
        curvature = self.v @ self._curvature(start)
        noise = weight @ (self.v / weight * self.loss.slope(self.y, start)) ** 2
        self.information = self._information(float(curvature), float(noise), weight)
        self._scaled_v = self.v * (self.information / curvature)

    def _information(self, curvature: float, noise: float, weight: Floats) -> float:
        return curvature**2 / noise

    def _curvature(self, score: Floats) -> Floats:
        return self.loss.curvature(self.y, score)

    def at(self, score: Floats) -> tuple[Floats, Floats]:
        """At scores that do not yet include the offset."""
        score = score + self.offset
        return self._scaled_v * self.loss.slope(self.y, score), self._scaled_v * self._curvature(score)


class FisherSteps(NewtonSteps):
    """For a deviance. The expected curvature stands in, so that one large amount cannot fill a leaf.

    A leaf then asks for observed / predicted − 1 where the ratio's logarithm is wanted, so it is capped.
    """

    longest = 2.0

    def _information(self, curvature: float, noise: float, weight: Floats) -> float:
        """At least one row's, and at most every row's, which a target that hardly varies would exceed."""
        rows = float(weight.sum())
        return min(max(curvature**2 / noise, 1.0), rows) if noise else rows

    def _curvature(self, score: Floats) -> Floats:
        return self.loss.expected_curvature(score)


class SecantSteps(NewtonSteps):
    """For a quantity, whose loss may have no curvature: slope / error stands in for it.

    That is reweighted least squares. Errors count as 1 to 10 typical ones here, so that a near hit does not
    stall its leaf and a far miss does not throw it. Slopes are exact, so steps end at the loss's own optimum.
    """

    loss: QuantityLoss

    def _start(self, weight: Floats) -> None:
        self.unit = self._typical = self.loss.typical_error(self.y, self.v)
        price = self.loss.price(self.y - self.base)
        self.information = float((weight @ price) ** 2 / (weight @ price**2))

    def at(self, score: Floats) -> tuple[Floats, Floats]:
        error = self.y - score
        if self.loss.constant_hessian:  # what follows comes to this
            curvature = self.v * (self.information / self.v.sum())
            return curvature * error / -self.unit, curvature
        size = np.abs(error)
        # The typical error follows the fit down, slowly, and outliers do not hold it up.
        trimmed = self.v @ np.minimum(size, 3 * self._typical) / self.v.sum()
        self._typical = max(trimmed, 0.95 * self._typical)
        bounded = np.where(error > 0, 1.0, -1.0) * size.clip(self._typical, 10 * self._typical)
        curvature = self.v * self.loss.slope(np.zeros(1), -bounded) / -bounded
        scale = self.information / curvature.sum()
        return self.v * self.loss.slope(self.y, score) * (scale / self.unit), curvature * scale


class ClassSteps:
    """A slope and a curvature for each class of each row, and so a tree for each class in every round."""

    unit, longest = 1.0, 0.0

    def __init__(self, loss: Loss, y: Floats, weight: Floats, classes: int) -> None:
        self.loss, self.y, self.v = loss, y, weight / min(weight.mean(), 1.0)
        counts = np.bincount(y.astype(int), self.v, classes) + 0.5  # a class with no row stays finite
        shares = counts / counts.sum()
        self.base = np.log(shares) - np.log(shares).mean()
        self.information = float(self.v.sum() * (shares * (1 - shares)).mean())

    def at(self, score: Floats) -> tuple[Floats, Floats]:
        # All classes step at once, which would overshoot by K / (K − 1) (Friedman 2001).
        damping = len(self.base) / (len(self.base) - 1)
        v = self.v[:, None]
        return v * self.loss.slope(self.y, score), damping * v * self.loss.curvature(self.y, score)


class HazardSteps:
    """For Cox's loss: Poisson steps, with the present cumulative hazard as each row's exposure.

    An event holds information of 1. Leaves are capped for the same reason as in `FisherSteps`.
    """

    base, unit, longest = 0.0, 1.0, FisherSteps.longest

    def __init__(self, loss: Loss, y: Floats, weight: Floats, offset: Floats | None) -> None:
        self.event, self.v = y[:, 1], weight / min(weight.mean(), 1.0)
        self.offset = 0.0 if offset is None else offset
        self.information = max(float(self.v @ self.event), 1.0)
        self._sets = loss.risk_sets(y, self.v)

    def at(self, score: Floats) -> tuple[Floats, Floats]:
        assert self._sets is not None
        expected = self._sets.expected(score + self.offset)
        return self.v * (expected - self.event), self.v * expected


def steps_for(loss: Loss, sample: Sample, rows: Ints) -> NewtonSteps | ClassSteps | HazardSteps:
    y, weight = sample.y[rows], sample.weight[rows]
    if sample.classes:
        return ClassSteps(loss, y, weight, sample.classes)
    offset = take_rows(sample.offset, rows)
    if loss.couples_rows:
        return HazardSteps(loss, sample.loss_y[rows], weight, offset)
    if loss.in_target_units:
        return SecantSteps(loss, y if offset is None else y - offset, weight)
    return (NewtonSteps if loss.variance_power is None else FisherSteps)(loss, y, weight, offset)
