"""Several fits over the same rows, each leaving out one fold or none. Arrays have a row for each fit."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from costfit.errors import CostfitError
from costfit.losses import Loss
from costfit.solvers.design.stored import StoredRows
from costfit.solvers.design.sums import Frame, Rows
from costfit.solvers.own_loss import OwnLoss
from costfit.solvers.problem import ProblemForm
from costfit.solvers.results import Stop
from costfit.solvers.scaling import PenaltyShape, checked
from costfit.support.arrays import Floats, Ints, Mask


@dataclass(frozen=True)
class FitState:
    """Coefficients in the frame, the intercept first, and what one pass over the rows found there."""

    coefs: Floats
    gradient: Floats
    """Of the mean training loss."""
    loss: Floats
    """The mean training loss."""
    held_out: Floats
    """Σ v·loss over the fold left out."""
    squared_slope: Floats
    """The mean over the training rows."""

    def where(self, chosen: Mask, other: Self) -> Self:
        """This point for the chosen fits, and the other for the rest."""
        pairs = zip(vars(self).values(), vars(other).values(), strict=True)
        return type(self)(*(np.where(chosen, mine.T, theirs.T).T for mine, theirs in pairs))


@dataclass(frozen=True)
class Fits:
    """What stays the same along a path. The last fit is the one on all rows."""

    rows: Rows
    loss: Loss
    frame: Frame
    left_out: Ints
    fold_weight: Floats
    weight: Floats
    """Σ v over each fit's training rows."""
    variance: Floats
    """Of each of the frame's columns over those rows; 1 for the intercept and for a constant."""
    mean_target: Floats
    shape: PenaltyShape
    """Each fit standardises by its own rows. That changes only its penalty, so all can share one frame."""

    @classmethod
    def of(cls, rows: Rows, settings: ProblemForm, cross_validate: bool) -> Self:
        """Measure the rows, in one pass."""
        by_fold = checked(rows.moments())
        fold_weight = by_fold.weight[:, -1]
        if cross_validate and np.count_nonzero(fold_weight) < 2:
            raise CostfitError("All rows that carry weight are in one fold. Give at least two folds.")
        left_out = np.append(np.arange(len(fold_weight) if cross_validate else 0), -1)
        training = checked(by_fold.leaving_out(left_out))
        columns, target = training[:, :-1], training[:, -1]
        # Unlike the mean, the middle fold's mean stays near the rows of a fit that leaves out a wild value.
        centre = np.median(by_fold.mean[fold_weight > 0, :-1], axis=0)
        frame = Frame(centre, np.where(columns.squares[-1] > 0, columns.deviation[-1], 1))
        variance = np.where(columns.squares > 0, (columns.deviation / frame.scale) ** 2, 1)
        shape = PenaltyShape.of(settings, columns, frame.scale).with_intercept()
        variance = np.insert(variance, 0, 1, axis=1)
        return cls(
            rows, settings.loss, frame, left_out, fold_weight, target.weight, variance, target.mean, shape
        )

    def at(self, coefs: Floats) -> FitState:
        """Evaluate every fit, in one pass."""
        sums = self.rows.sums(self.frame, coefs, self.left_out)
        gradient = sums.gradient / self.weight[:, None]
        return FitState(
            coefs, gradient, sums.training / self.weight, sums.held_out, sums.squared_slopes / self.weight
        )

    def at_mean(self) -> FitState:
        """Every fit with no columns, predicting its mean target."""
        coefs = np.zeros_like(self.variance)
        if isinstance(self.loss, OwnLoss):  # it may not be defined at a mean, as for labels of −1 and 1
            coefs[:, 0] = self.loss.constant
        else:
            coefs[:, 0] = [self.loss.best_constant(np.array([y]), np.ones(1)) for y in self.mean_target]
        return self.at(coefs)

    def means(self, by_fold: Floats) -> Floats:
        """Sums for each fold, as means for each fit. Adding the others is safe where subtracting is not."""
        shares = (np.arange(len(by_fold)) != self.left_out[:, None]) / self.weight[:, None]
        return np.tensordot(shares, by_fold, 1)

    def shares(self, v: Floats, fold: Ints) -> Floats:
        """Each row's part in each fit's mean loss."""
        return v * (fold != self.left_out[:, None]) / self.weight[:, None]

    def stop_from_scores(self, rows: StoredRows, coefs: Floats, scores: Floats, converged: bool) -> Stop:
        """The result at one penalty, for a method that keeps every row's score."""
        losses = rows.v * self.loss.value(rows.y, scores)
        held_out = np.vecdot(losses, rows.fold == self.left_out[:, None])
        return self.stop(coefs, losses[-1].sum() / self.weight[-1], held_out, converged)

    def stop(self, coefs: Floats, training_loss: float, held_out: Floats, converged: bool) -> Stop:
        """The result at one penalty, in the columns' own units."""
        return Stop(*self.frame.original(coefs[:, 0], coefs[:, 1:]), training_loss, held_out[:-1], converged)
