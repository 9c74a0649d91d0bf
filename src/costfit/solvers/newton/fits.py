"""Several fits over the same rows, each leaving out one fold or none. Arrays have a row for each fit."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Self, cast

import numpy as np
from msgspec import Struct
from msgspec.structs import asdict, astuple, replace

from costfit.errors import CostfitError
from costfit.losses import Loss
from costfit.solvers.design.plain import PlainRows
from costfit.solvers.design.sums import ColumnScaler, Rows
from costfit.solvers.penalties import Penalty
from costfit.solvers.problem import ProblemForm
from costfit.solvers.results import PathPoint
from costfit.solvers.scaling import PenaltyFamily, check_spread
from costfit.support.arrays import Floats, Ints, Mask

if TYPE_CHECKING:
    from costfit.solvers.design.cox_rows import CoxRows
    from costfit.solvers.design.plain_cox import PlainCoxRows
    from costfit.solvers.design.stored import StoredRows

_FAR_BELOW = 35.0  # a rate this many logarithms below another is 0 but for rounding


class FitState(Struct, frozen=True):
    """Standardised coefficients, the intercept first, and what one pass over the rows found there."""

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
        pairs = zip(astuple(self), astuple(other), strict=True)
        return type(self)(*(np.where(chosen, mine.T, theirs.T).T for mine, theirs in pairs))


class Fits(Struct, frozen=True):
    """What stays the same along a path. The last fit is the one on all rows.

    This is all that Newton's method knows of a family of losses. `cox` and `multinomial` have subclasses.
    """

    rows: Rows
    loss: Loss
    scaler: ColumnScaler
    left_out: Ints
    fold_weight: Floats
    weight: Floats
    """Σ v over each fit's training rows."""
    variance: Floats
    """Of each of the standardised columns over those rows; 1 for the intercept and for a constant."""
    mean_target: Floats
    penalties: PenaltyFamily
    """Each fit standardises by its own rows. That changes only its penalty, so all can share one scaler."""
    floor: Floats
    """A bound below each fit's loss. Tolerances are relative, so the search sees the excess over it."""

    @classmethod
    def of(cls, rows: Rows, settings: ProblemForm, cross_validate: bool) -> Self:
        """Measure the rows, in one pass."""
        by_fold = check_spread(rows.moments())
        fold_weight = by_fold.weight[:, -1]
        if cross_validate and np.count_nonzero(fold_weight) < 2:
            raise CostfitError("All rows that carry weight are in one fold. Give at least two folds.")
        left_out = np.append(np.arange(len(fold_weight) if cross_validate else 0), -1)
        training = check_spread(by_fold.leaving_out(left_out))
        columns, target = training[:, :-1], training[:, -1]
        # Unlike the mean, the median fold's mean stays near the rows of a fit that leaves out an outlier.
        centre = np.median(by_fold.mean[fold_weight > 0, :-1], axis=0)
        scaler = ColumnScaler(centre, np.where(columns.squares[-1] > 0, columns.deviation[-1], 1))
        variance = np.where(columns.squares > 0, (columns.deviation / scaler.scale) ** 2, 1)
        penalties = PenaltyFamily.of(settings, columns, scaler.scale).with_intercept()
        variance = np.insert(variance, 0, 1, axis=1)
        return cls(
            rows,
            settings.loss,
            scaler,
            left_out,
            fold_weight,
            target.weight,
            variance,
            target.mean,
            penalties,
            np.zeros(len(left_out)),
        )

    @property
    def curvature_scale(self) -> float:
        """The loss's bound on its curvature; where it has none, about that of the null model."""
        if (power := self.loss.variance_power) is not None:
            return float(self.mean_target[-1] ** (2 - power)) or 1.0
        return self.loss.max_curvature

    @property
    def curvature_unit(self) -> float:
        """The same where the curvature grows with the target's unit, and 1 elsewhere."""
        return self.curvature_scale if self.loss.variance_power or not self.loss.built_in else 1.0

    @property
    def is_plain(self) -> bool:
        """Whether the search keeps to NumPy, and calls no kernel."""
        return isinstance(self.rows, PlainRows)

    @property
    def has_single_precision(self) -> bool:
        """Whether `at` heeds its `single`."""
        return self.loss.built_in and not self.loss.couples_rows

    @property
    def blocks(self) -> int:
        """How many equal blocks lie along the diagonal of a fit's approximate Hessian."""
        return 1

    def hessian_cost(self, core_size: int) -> float:
        """About how many passes for gradients one new Hessian costs."""
        return min(2 + core_size / 40, 12)

    def hessian_blocks(self, coef: Floats, core: Ints, chosen: Ints) -> Iterator[tuple[Floats, Floats]]:
        """For each block, the chosen fits' matrices over the core and their diagonals, at `coef`."""
        if isinstance(self.rows, PlainRows) and len(chosen) == 1:
            own = self.rows.own_curvature(self.scaler, coef, core, self.left_out[chosen[0]])
            yield own.matrix / self.weight[chosen], own.diagonal / self.weight[chosen]
        else:
            by_fold = self.rows.curvature(self.scaler, coef, core)
            means = self.means(by_fold.matrix, chosen), self.means(by_fold.diagonal, chosen)
            del by_fold  # before the caller copies the means
            yield means

    def centred(self, coefs: Floats, penalty: Penalty, unique: bool = False) -> Floats:
        """Of the coefficients that give the same loss, those with the least penalty."""
        return coefs

    def at(self, coefs: Floats, single: bool = False) -> FitState:
        """Evaluate every fit, in one pass."""
        sums = self.rows.sums(self.scaler, coefs, self.left_out, single)
        gradient = sums.gradient / self.weight[:, None]
        loss = sums.training / self.weight - self.floor
        return FitState(coefs, gradient, loss, sums.held_out, sums.squared_slopes / self.weight)

    def at_mean(self) -> FitState:
        """Every fit with no columns, predicting its mean target."""
        coefs = np.zeros_like(self.variance)
        if self.loss.variance_power is not None:
            best = self.rows.log_totals().best_intercepts(self.left_out)
            coefs[:, 0] = np.where(np.isfinite(best), best, np.nan_to_num(best[-1], neginf=0) - _FAR_BELOW)
        elif self.loss.has_intercept:
            coefs[:, 0] = self.loss.starting_scores(self.mean_target)
        return self.at(coefs)

    def means(self, by_fold: Floats, chosen: Ints | slice = slice(None)) -> Floats:
        """Sums for each fold, as means for each fit. Adding the others is safe where subtracting is not."""
        shares = (np.arange(len(by_fold)) != self.left_out[:, None]) / self.weight[:, None]
        return np.tensordot(shares[chosen], by_fold, 1)

    def shares(self, v: Floats, fold: Ints) -> Floats:
        """Each row's part in each fit's mean loss."""
        return v * (fold != self.left_out[:, None]) / self.weight[:, None]

    def point_from_scores(
        self, rows: "StoredRows", coefs: Floats, scores: Floats, converged: bool
    ) -> PathPoint:
        """The result at one penalty, for a method that keeps every row's score, less its offset."""
        losses = rows.v * self.loss.value(rows.y, scores + rows.offset)
        held_out = np.vecdot(losses, rows.fold == self.left_out[:, None])
        return self.point(coefs, losses[-1].sum() / self.weight[-1], held_out, converged)

    def point(self, coefs: Floats, training_loss: float, held_out: Floats, converged: bool) -> PathPoint:
        """The result at one penalty, in the columns' own units."""
        intercepts, coefs = self.scaler.original(coefs[:, 0], coefs[:, 1:])
        return PathPoint(intercepts, coefs, training_loss + self.floor[-1], held_out[:-1], converged)


class CoxFits(Fits, frozen=True):
    """The intercept keeps its place among the coefficients, but has no slope and is reported as 0."""

    rows: "CoxRows | PlainCoxRows"

    @classmethod
    def over(cls, plain: Fits) -> Self:
        rows = cast("CoxRows | PlainCoxRows", plain.rows)
        # A row is at risk at its own event. Efron's method takes at most 1 off the loss of a tied one.
        least = rows.v * rows.y * (np.log(np.where(rows.v > 0, rows.v, 1)) - rows.tied)
        floor = plain.means(np.bincount(rows.fold, least).astype(float))
        return replace(cls(**asdict(plain)), floor=floor)

    @property
    def curvature_scale(self) -> float:
        return 1.0

    def hessian_blocks(self, coef: Floats, core: Ints, chosen: Ints) -> Iterator[tuple[Floats, Floats]]:
        """The rows that the last chosen fit leaves out are not at risk."""
        by_fold = self.rows.curvature(self.scaler, coef, core, self.left_out[chosen[-1]])
        yield self.means(by_fold.matrix, chosen), self.means(by_fold.diagonal, chosen)

    def point(self, coefs: Floats, training_loss: float, held_out: Floats, converged: bool) -> PathPoint:
        point = super().point(coefs, training_loss, held_out, converged)
        return point._replace(intercepts=np.zeros(len(coefs)))
