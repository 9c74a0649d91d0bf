"""Quadratic models of several fits' losses, minimised exactly under a penalty; and the Gram method."""

import numpy as np

from costfit.solvers.newton.fits import Fits, FitState
from costfit.solvers.newton.plain_quadratic import PlainQuadratics
from costfit.solvers.penalties import Penalty
from costfit.solvers.results import PathPoint
from costfit.support.arrays import Floats
from costfit.support.threads import spread, thread_count

# Added to the diagonal, relative to it, so that collinear columns leave no singular matrix. It shortens a
# step, and moves no optimum.
JITTER = 1e-11
# Columns, without a ridge and with one, which needs new factors. A smaller system is solved in less time than
# a thread takes to wake.
_WORTH_THREADS = 200, 80
_MAX_STEPS = 50  # a safeguard: the first step is exact but for the jitter
_TOLERANCE = 1e-15  # of the loss with no columns


class QuadraticModels:
    """`PlainQuadratics` by a kernel, which updates a factor where a column enters or leaves."""

    def __init__(self, matrices: Floats) -> None:
        from costfit.solvers.kernels.active_set import Quadratics, minimise_quadratics

        count, size, _ = matrices.shape
        self.matrices, self._kernel = matrices, minimise_quadratics
        order, used = np.zeros((count, size), np.uint32), np.zeros(count, np.int64)
        self._known = Quadratics(matrices, np.zeros(matrices.shape), np.zeros((count, size)), order, used)

    def set_diagonal(self, fit: int, diagonal: Floats) -> None:
        """Change one fit's diagonal, and forget its factor."""
        np.fill_diagonal(self.matrices[fit], diagonal)
        self._known.used[fit] = 0

    def minimise(self, start: Floats, gradient: Floats, penalty: Penalty) -> Floats:
        """The minimum of each model, given the loss's gradient at `start`, plus the penalty."""
        start, gradient, l1, l2 = map(np.ascontiguousarray, (start, gradient, penalty.l1, penalty.l2))
        out = np.empty(start.shape)
        count, size = start.shape
        parts = 1 if size < _WORTH_THREADS[bool(l2.any())] else min(count, 2 * thread_count())
        spread(
            lambda fits: self._kernel(self._known, fits, start, gradient, l1, l2, out),
            [np.arange(first, count, parts) for first in range(parts)],
        )
        return out


def quadratic_models(fits: Fits, matrices: Floats) -> PlainQuadratics | QuadraticModels:
    return PlainQuadratics(matrices) if fits.is_plain else QuadraticModels(matrices)


class Gram:
    """The plain squared loss from `start`, the fits with no columns. After one pass, it needs no rows at all.

    The loss is a quadratic, so its value and gradient at one point and its Gram matrix determine it.
    One pass gives that matrix for each fold. A fit's matrix adds up its training folds, and the loss on the
    fold that it leaves out is a quadratic too. On a tall table, that is 15 times as fast as Newton's passes.
    """

    def __init__(self, fits: Fits, start: FitState) -> None:
        self._fits, self._start, self._coefs = fits, start, start.coefs
        every_column = np.arange(start.coefs.shape[1])
        by_fold = fits.rows.curvature(fits.scaler, start.coefs[-1], every_column)
        self._held_out_matrix = by_fold.matrix
        self._models = quadratic_models(fits, fits.means(by_fold.matrix))
        diagonal = fits.means(by_fold.diagonal)
        self._jitter = JITTER * np.maximum(diagonal, fits.variance)
        for fit, entries in enumerate(diagonal + self._jitter):
            self._models.set_diagonal(fit, entries)
        self._gradient = start.gradient
        # At a fit's start, its fold's gradient is that of all rows less that of its training rows.
        everything = start.gradient[-1] + (start.coefs - start.coefs[-1]) @ self._models.matrices[-1]
        weight = fits.weight[:, None]
        self._held_out_gradient = (weight[-1] * everything - weight * start.gradient)[:-1]

    def solve(self, strength: float) -> PathPoint:
        """Move every fit to the optimum at this penalty. Steps after the first only undo the jitter."""
        penalty, start = self._fits.penalties.at(strength), self._start
        for _ in range(_MAX_STEPS):
            before, self._coefs = self._coefs, self._models.minimise(self._coefs, self._gradient, penalty)
            moved = self._coefs - start.coefs
            self._gradient = start.gradient + np.matvec(self._models.matrices, moved) - self._jitter * moved
            left = np.vecdot(self._jitter, (self._coefs - before) ** 2)  # bounds what another step could gain
            if settled := bool(np.all(left <= _TOLERANCE * start.loss[-1])):
                break
        training = start.loss[-1] + moved[-1] @ (start.gradient[-1] + self._gradient[-1]) / 2
        return self._fits.point(self._coefs, max(training, 0), self._held_out(moved[:-1]), settled)

    def _held_out(self, moved: Floats) -> Floats:
        change = np.vecdot(moved, self._held_out_gradient + np.matvec(self._held_out_matrix, moved) / 2)
        return np.maximum(self._start.held_out + np.append(change, 0), 0)
