"""Quadratic models of several fits' losses, minimised exactly under a penalty."""

from typing import Self

import numpy as np

from costfit.solvers.kernels.active_set import Quadratics, minimise_quadratics
from costfit.solvers.penalties import Penalty
from costfit.support.arrays import Floats, Ints
from costfit.support.threads import spread

# Added to the diagonal, relative to it, so that collinear columns leave no singular matrix. It shortens a
# step, and moves no optimum.
JITTER = 1e-11
_COLUMNS_WORTH_THREADS = 80  # a smaller system is solved in less time than a thread takes to wake


class QuadraticModels:
    """One matrix of second derivatives for each fit. Their factors are kept from call to call."""

    def __init__(self, matrices: Floats) -> None:
        count, size, _ = matrices.shape
        self.matrices = matrices
        order, used = np.zeros((count, size), np.uint32), np.zeros(count, np.int64)
        self._known = Quadratics(matrices, np.zeros(matrices.shape), np.zeros((count, size)), order, used)
        fits = np.arange(count)
        self._tasks = [fits] if size < _COLUMNS_WORTH_THREADS else list(fits[:, None])

    def set_diagonal(self, fit: int, diagonal: Floats) -> None:
        """Change one fit's diagonal, and forget its factor."""
        np.fill_diagonal(self.matrices[fit], diagonal)
        self._known.used[fit] = 0

    def replace_columns(self, fit: int, columns: Ints, products: Floats) -> None:
        """Give some of a fit's columns, whose coefficients are 0, new products with all columns."""
        self.matrices[fit, columns], self.matrices[fit][:, columns] = products, products.T
        self._known.ridge[fit, columns] = np.nan  # matches no penalty, so a factor that holds one is redone

    def padded(self, count: int) -> Self:
        """The same models and factors, with more columns of zeros."""
        size = self.matrices.shape[1]
        larger = type(self)(np.pad(self.matrices, ((0, 0), (0, count), (0, count))))
        known, new = self._known, larger._known
        new.factor[:, :size, :size], new.ridge[:, :size] = known.factor, known.ridge
        new.order[:, :size], new.used[:] = known.order, known.used
        return larger

    def minimise(self, start: Floats, gradient: Floats, penalty: Penalty) -> Floats:
        """The minimum of each model, given the loss's gradient at `start`, plus the penalty."""
        start, gradient, l1, l2 = map(np.ascontiguousarray, (start, gradient, penalty.l1, penalty.l2))
        out = np.empty(start.shape)
        spread(lambda fits: minimise_quadratics(self._known, fits, start, gradient, l1, l2, out), self._tasks)
        return out
