"""A caller's own loss, of which nothing is assumed but that it is smooth and convex.

Its values may be negative or carry a large constant, its score need not be in the target's units, and its
curvature may have no bound. So only its slopes say when a search has converged.
"""

import numpy as np
from msgspec.structs import replace

from costfit.errors import CostfitError
from costfit.losses import Loss
from costfit.solvers.problem import Problem
from costfit.support.arrays import Floats


class UserLoss(Loss):
    """The `given` loss, measured on one problem's rows. A score outside its domain has an infinite loss."""

    def __init__(self, given: Loss, y: Floats, v: Floats, offset: Floats | None = None) -> None:
        self.given = given
        y, offset, v = y[v > 0], None if offset is None else offset[v > 0], v[v > 0]
        self._constant = self.best_intercept(y, v, offset)
        scores = self._constant + (np.zeros(len(y)) if offset is None else offset)
        mean = np.average(self.curvature(y, scores), weights=v)
        self._typical_curvature = float(mean) if 0 < mean < np.inf else 1.0
        # The slopes' error from rounding a score: the smaller of a finite difference and the curvature's.
        last_digit = 2 * np.spacing(max(abs(self._constant), np.abs(scores).max()))
        change = np.average(np.abs(self.slope(y, scores + last_digit) - self.slope(y, scores)), weights=v)
        self.slope_rounding = float(np.fmin(change, last_digit * mean))

    def value(self, y: Floats, score: Floats) -> Floats:
        with np.errstate(all="ignore"):
            value = self.given.value(y, score)
        return np.where(np.isfinite(value), value, np.inf)

    def slope(self, y: Floats, score: Floats) -> Floats:
        with np.errstate(all="ignore"):
            return self.given.slope(y, score)

    def curvature(self, y: Floats, score: Floats) -> Floats:
        with np.errstate(all="ignore"):
            return np.fmax(self.given.curvature(y, score), np.zeros_like(y + score))

    @property
    def max_curvature(self) -> float:
        """The mean curvature at the best constant: a scale for first steps, which are then checked."""
        return self._typical_curvature

    @property
    def separable(self) -> bool:
        return self.given.separable

    def starting_scores(self, means: Floats) -> Floats:
        """The loss may not be defined at a mean, as for labels of −1 and 1."""
        return np.full_like(means, self._constant)

    def row_weights(self, y: Floats, weights: Floats) -> Floats:
        return self.given.row_weights(y, weights)


def wrap_user_loss(problem: Problem, needs_bound: bool = False) -> Problem:
    """The problem with its smooth loss wrapped in a `UserLoss`, unless that loss is built in.

    For a method that `needs_bound` on the curvature, a built-in loss without one is wrapped too.
    """
    loss = problem.loss
    if loss.built_in and not (needs_bound and np.isinf(loss.max_curvature)):
        return problem
    if not loss.smooth:
        raise CostfitError(
            f"The {type(loss).__name__} loss is not smooth, and of such losses only Absolute can be "
            "minimised. Round off its kinks, as Huber does."
        )
    v = loss.row_weights(problem.y, problem.weights)
    if not (kept := v > 0).all():  # a row without weight may have a target at which the loss is not defined
        problem = replace(
            problem, y=np.where(kept, problem.y, problem.y[kept][0]), weights=problem.weights * kept
        )
    return replace(problem, loss=UserLoss(loss, problem.y, v, problem.offset))


def slope_unit(loss: Loss, y: Floats, share: Floats, scores: Floats) -> float:
    """The root mean square slope at the null model's scores, against which a violation is measured."""
    # Searches aim at 1e-10 of this, which must not be finer than rounding, as it would for a constant y.
    least = 1e10 * (loss.slope_rounding or 0.0)
    return max(float(np.sqrt(share @ loss.slope(y, scores) ** 2)), least) or 1.0
