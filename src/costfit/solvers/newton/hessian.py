"""An approximate Hessian for every fit from one pass over the rows, reused for many steps.

Fits that share most of their rows have nearly the same scores. So second derivatives are taken once, at the
scores of the fit on all rows, and summed fold by fold; a fit's matrix adds up its own folds.

Only a core of columns gets a full matrix: all of them where they are few, else those in use and most
frequent. The rest get a diagonal, which is nearly exact for rare levels. Gradients are exact, so a stale or
partial model costs passes, never accuracy.
"""

from collections import deque
from functools import cached_property

import numpy as np

from costfit.solvers.newton.fits import Fits, FitState
from costfit.solvers.newton.plain_quadratic import PlainQuadratics
from costfit.solvers.newton.quadratic import JITTER, QuadraticModels, quadratic_models
from costfit.solvers.penalties import PROHIBITIVE, Penalty, soft_threshold
from costfit.support.arrays import Floats, Ints, Mask

_MATRIX_CELLS = 12_000_000  # over all fits: about 100 MB
_BLOCK_CELLS = 50_000_000  # over all fits and blocks: 400 MB, and at most as much for their factors
_LARGEST_CORE = 2_000  # a Cholesky factor costs the cube of this
_SMALL_CORE = 128  # too cheap to be worth choosing from
LEAST_CURVATURE = 1e-14  # keeps a step finite where the loss is flat
_NEAR_RIDGE = 1.2  # a factor; a step errs by as much, in the directions that the ridge alone curves
_REMEMBERED = 12  # pairs, within the 3 to 20 that Nocedal and Wright (2006) advise


def core_limit(fit_count: int) -> int:
    """The most columns for which every fit can have a matrix."""
    return min(int((_MATRIX_CELLS / fit_count) ** 0.5), _LARGEST_CORE)


class Hessian:
    """Second derivatives of each fit's mean loss, near a point. Arrays have a row for each block of a fit."""

    def __init__(self, fits: Fits, point: FitState, penalty: Penalty, largest_core: int, first: bool) -> None:
        self._fits, self._blocks = fits, fits.blocks
        count, size = point.coefs.shape
        self._core = core = _choose_core(fits, point, penalty, largest_core, first)
        self.whole = len(core) == size
        self.cost_in_passes = fits.hessian_cost(len(core))
        self._diagonal = np.empty((count * self._blocks, size // self._blocks))
        self._ridge: Floats | None = None
        self._rough_ridge = count > 1 and len(core) > _SMALL_CORE and not fits.loss.scores_each_class
        self._measure(point.coefs[-1], np.arange(count))

    @cached_property
    def _quadratics(self) -> PlainQuadratics | QuadraticModels:
        """Made after the first pass, so that they take the memory of its partial sums."""
        size = len(self._core)
        return quadratic_models(self._fits, np.empty((len(self._diagonal), size, size)))

    def measure_alone(self, point: FitState, chosen: Mask) -> None:
        """Give the chosen fits the curvature at their own scores, at the price of a pass for each."""
        for fit in np.flatnonzero(chosen):
            self._measure(point.coefs[fit], np.array([fit]))

    def _measure(self, coef: Floats, chosen: Ints) -> None:
        fits = self._fits
        least = LEAST_CURVATURE * fits.curvature_unit * fits.variance[chosen, : self._diagonal.shape[1]]
        for block, (matrices, diagonals) in enumerate(fits.hessian_blocks(coef, self._core, chosen)):
            places = chosen * self._blocks + block
            self._quadratics.matrices[places] = matrices
            self._diagonal[places] = diagonals * (1 + JITTER) + least
            for place in places.tolist():
                self._quadratics.set_diagonal(place, self._diagonal[place, self._core])

    def minimise(self, start: Floats, gradient: Floats, penalty: Penalty) -> Floats:
        """Where a proximal Newton step from `start` ends."""
        if self.whole:
            return self._fits.centred(self._minimise_core(start, gradient, penalty), penalty)
        arrays = [each.reshape(self._diagonal.shape) for each in (start, gradient, penalty.l1, penalty.l2)]
        begin, slope, l1, l2 = arrays
        coefs = soft_threshold(self._diagonal * begin - slope, l1) / (self._diagonal + l2)
        begin, slope, l1, l2 = (each.take(self._core, axis=1) for each in arrays)
        coefs[:, self._core] = self._minimise_core(begin, slope, Penalty(l1, l2))
        return self._fits.centred(coefs.reshape(start.shape), penalty)

    def _minimise_core(self, start: Floats, gradient: Floats, penalty: Penalty) -> Floats:
        """A new ridge needs new factors. So along a path, the curvature of one ridge serves those near it."""
        l2, kept = penalty.l2, self._ridge
        if kept is None or not self._rough_ridge:
            kept = l2
        elif not np.all((l2 <= kept * _NEAR_RIDGE) & (kept <= l2 * _NEAR_RIDGE)):
            falls_slowly = np.all((l2 <= kept) & (kept <= l2 * _NEAR_RIDGE**2))
            kept = l2 / _NEAR_RIDGE**0.99 if falls_slowly else l2
        self._ridge = kept
        return self._quadratics.minimise(start, gradient + (l2 - kept) * start, Penalty(penalty.l1, kept))


def _choose_core(fits: Fits, point: FitState, penalty: Penalty, largest: int, first: bool) -> Ints:
    """The intercept; then columns in use, the least penalised first; then those nearest to entering.

    All blocks share the core, so a column is in use if any block uses it.
    """
    count, width = len(point.coefs), point.coefs.shape[1] // fits.blocks
    if width > 1 + len(fits.scaler.scale):  # one block for all classes
        return np.arange(width)
    largest = min(largest, int((_BLOCK_CELLS / count / fits.blocks) ** 0.5))
    coefs, gradient = (
        np.abs(each).reshape(count, -1, width).max(axis=1) for each in (point.coefs, point.gradient)
    )
    l1 = penalty.l1[:, :width]
    movable = (l1 < PROHIBITIVE).any(axis=0)
    in_use = ((coefs != 0) | (gradient >= l1)).any(axis=0)
    nearness = (gradient / np.where(in_use, np.inf, l1)).max(axis=0)
    unit_weight = (fits.penalties.unit.l1 + fits.penalties.unit.l2)[-1, :width].round(9)
    ranked = np.lexsort((-np.append(np.inf, fits.scaler.scale), unit_weight, -nearness, ~in_use, ~movable))
    size = min(movable.sum(), _SMALL_CORE + int(1.25 * in_use.sum()), largest)
    if penalty.l2.any():  # a new ridge means new factors, which should cost no more than a pass or two
        affordable = max(int((100 * fits.rows.cells / count) ** (1 / 3)), _SMALL_CORE)
        # A larger core pays if it is seldom redone, or exact.
        worth_more = size <= 3 * affordable and (count == 1 or size == movable.sum())
        # But a single fit's first Hessian is soon stale or soon needless, and rare levels can wait.
        if first and count == 1 and hasattr(rows := fits.rows, "y"):  # rows in memory
            worth_more &= rows.cells > len(rows.y) * size / 10
        size = size if worth_more else min(size, affordable)
    return np.sort(ranked[:size])


class LBFGS:
    """Limited-memory BFGS around a proximal Newton step: recent steps correct the approximate Hessian.

    It keeps pairs of a move and the change in the loss's gradient that it caused, a row for each fit.
    """

    def __init__(self) -> None:
        self._pairs: deque[tuple[Floats, Floats]] = deque(maxlen=_REMEMBERED)

    def add(self, before: FitState, after: FitState) -> None:
        self._pairs.append((after.coefs - before.coefs, after.gradient - before.gradient))

    def forget(self, which: Mask | None = None) -> None:
        """Drop what is known of these fits, or of all."""
        if which is None:
            self._pairs.clear()
        for move, _ in self._pairs:
            move[which] = 0

    def step(
        self, model: Hessian, here: FitState, steepest: Floats, penalty: Penalty
    ) -> tuple[Floats, Floats]:
        """The next point, and the Newton decrement: about twice the predicted fall in the objective.

        This is the two-loop recursion (Nocedal, 1980), with the model's step in the middle.
        """
        if not self._pairs:
            target = model.minimise(here.coefs, here.gradient, penalty)
            return target, np.vecdot(steepest, here.coefs - target)
        kinked = penalty.l1 > 0
        at_kink = kinked & (here.coefs == 0)
        explained, terms = np.zeros_like(steepest), []
        for move, change in reversed(self._pairs):
            change = change + penalty.l2 * move
            curvature = np.vecdot(move, change)
            # A move that touched a coefficient now at 0 says nothing exact about the others.
            usable = (curvature > 1e-280) & (np.vecdot(at_kink, np.abs(move)) == 0)
            inverse = usable / np.where(usable, curvature, 1)
            share = inverse * np.vecdot(move, steepest - explained)
            explained += share[:, None] * change
            terms.append((move, change, inverse, share))
        plain = model.minimise(here.coefs, here.gradient - explained, penalty)
        step = plain - here.coefs
        for move, change, inverse, share in reversed(terms):
            step -= (share + inverse * np.vecdot(change, step))[:, None] * move
        target = here.coefs + step
        target[kinked & (target * plain <= 0)] = 0
        return target, np.abs(np.vecdot(steepest, step))
