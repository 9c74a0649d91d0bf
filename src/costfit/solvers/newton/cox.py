"""What Newton's method needs for Cox's partial likelihood."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Self, cast

import numpy as np

from costfit.solvers.design.cox_rows import CoxRows
from costfit.solvers.newton.fits import Fits
from costfit.solvers.results import PathPoint
from costfit.support.arrays import Floats, Ints


@dataclass(frozen=True)
class CoxFits(Fits):
    """The intercept keeps its place among the coefficients, but has no slope and is reported as 0."""

    rows: CoxRows

    @classmethod
    def over(cls, plain: Fits) -> Self:
        rows = cast(CoxRows, plain.rows)
        # A row is at risk at its own event. Efron's method takes at most 1 off the loss of a tied one.
        least = rows.v * rows.y * (np.log(np.where(rows.v > 0, rows.v, 1)) - rows.tied)
        floor = plain.means(np.bincount(rows.fold, least).astype(float))
        return replace(cls(**vars(plain)), floor=floor)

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
