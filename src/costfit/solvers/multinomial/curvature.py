"""Two approximate Hessians for the multinomial loss, each shared among the fits as in `path.curvature`."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from costfit.solvers.kernels.elastic_net import diagonal_steps
from costfit.solvers.multinomial.fits import ClassFits
from costfit.solvers.multinomial.sums import ask, pair_curvatures
from costfit.solvers.path.curvature import LEAST_CURVATURE, _choose_core, core_limit
from costfit.solvers.path.fits import FitState
from costfit.solvers.path.quadratic import JITTER, QuadraticModels
from costfit.solvers.penalties import Penalty
from costfit.support.arrays import Floats, Ints, Mask

_SMALL_SYSTEM = 128  # unknowns; too few for a new factor at every ridge to matter
_COUPLED_CLASSES = 20  # each pair of classes costs a pass
_BLOCK_CELLS = 50_000_000  # over all fits and classes: 400 MB, and at most as much for their factors
_ANSWER_CELLS = 4_000_000  # asked of the rows at a time


def can_couple(fits: ClassFits) -> bool:
    """Whether the whole Hessian is worth its cost.

    Centring makes up for what each class's own block misses, except where an L1 part holds some classes at 0.
    """
    (count, size), unit = fits.variance.shape, fits.penalties.unit
    largest = _SMALL_SYSTEM
    if unit.l1.any():
        largest = core_limit(count) * 2 // 3 if unit.l2.any() else core_limit(count)
    return 2 < fits.classes <= _COUPLED_CLASSES and size <= largest


class CoupledModel:
    """The whole Hessian, with a block for each pair of classes."""

    whole = True

    def __init__(self, fits: ClassFits, point: FitState) -> None:
        self._fits = fits
        count, size = point.coefs.shape
        self.cost_in_passes = fits.classes + size / 80
        self._quadratics = QuadraticModels(np.empty((count, size, size)))
        self._measure(point.coefs[-1], np.arange(count))

    def measure_alone(self, point: FitState, chosen: Mask) -> None:
        """Give the chosen fits their exact curvature."""
        for fit in np.flatnonzero(chosen):
            self._measure(point.coefs[fit], np.array([fit]))

    def minimise(self, start: Floats, gradient: Floats, penalty: Penalty) -> Floats:
        """Where a proximal Newton step from `start` ends."""
        return self._fits.centred(self._quadratics.minimise(start, gradient, penalty), penalty)

    def _measure(self, coef: Floats, chosen: Ints) -> None:
        fits, matrices = self._fits, self._quadratics.matrices
        size = len(coef) // fits.classes
        blocks = matrices.reshape(len(matrices), fits.classes, size, fits.classes, size)
        matrices[chosen] = 0
        pairs = np.column_stack(np.triu_indices(fits.classes, 1))
        for (one, other), matrix, _ in _measured(fits, coef, np.arange(size), pairs):
            blocks[chosen, one, :, other] = blocks[chosen, other, :, one] = -matrix[chosen]
            for own in (one, other):  # the risks add up to 1, so each row of blocks adds up to 0
                blocks[chosen, own, :, own] += matrix[chosen]
        for fit in chosen.tolist():
            diagonal = np.diagonal(matrices[fit]) * (1 + JITTER) + LEAST_CURVATURE * fits.variance[fit]
            self._quadratics.set_diagonal(fit, diagonal)


class PerClassModel:
    """Each class's own block of the Hessian, over a core of columns; a diagonal for the rest.

    The blocks miss that all classes can move together at no loss, so each step ends by centring.
    """

    whole = False

    def __init__(self, fits: ClassFits, point: FitState, penalty: Penalty) -> None:
        self._fits = fits
        count, classes, size = fits.by_class(point.coefs).shape
        self._core = core = _shared_core(fits, point, penalty)
        self.cost_in_passes = min(4 + len(core) / 20, 20)
        self._quadratics = QuadraticModels(np.empty((count * classes, len(core), len(core))))
        self._diagonal = np.empty((count * classes, size))
        self._measure(point.coefs[-1], np.arange(count))

    def measure_alone(self, point: FitState, chosen: Mask) -> None:
        """Give the chosen fits blocks at their own scores."""
        for fit in np.flatnonzero(chosen):
            self._measure(point.coefs[fit], np.array([fit]))

    def minimise(self, start: Floats, gradient: Floats, penalty: Penalty) -> Floats:
        """Where a proximal Newton step from `start` ends."""
        diagonal, core = self._diagonal, self._core
        given = start, gradient, penalty.l1, penalty.l2
        arrays = [np.ascontiguousarray(array).reshape(diagonal.shape) for array in given]
        coefs = diagonal_steps(arrays[0], arrays[1], diagonal, arrays[2], arrays[3])
        begin, slope, l1, l2 = (array.take(core, axis=1) for array in arrays)
        coefs[:, core] = self._quadratics.minimise(begin, slope, Penalty(l1, l2))
        return self._fits.centred(coefs.reshape(start.shape), penalty)

    def _measure(self, coef: Floats, chosen: Ints) -> None:
        fits, classes = self._fits, self._fits.classes
        coupling = classes / (classes - 1)  # makes centred steps exact where all risks are equal
        pairs = np.column_stack([np.arange(classes)] * 2)
        for (own, _), matrix, diagonal in _measured(fits, coef, self._core, pairs):
            places = chosen * classes + own
            self._quadratics.matrices[places] = coupling * matrix[chosen]
            least = LEAST_CURVATURE * fits.plain.variance[chosen]
            self._diagonal[places] = coupling * (1 + JITTER) * diagonal[chosen] + least
            for place in places.tolist():
                self._quadratics.set_diagonal(place, self._diagonal[place, self._core])


def _measured(
    fits: ClassFits, coef: Floats, core: Ints, pairs: Ints
) -> Iterator[tuple[Ints, Floats, Floats]]:
    """Each pair of classes, with every fit's mean matrix and diagonal at the scores of `coef`."""
    own = coef.reshape(fits.classes, -1)
    together = max(_ANSWER_CELLS // (len(fits.fold_weight) * (len(core) ** 2 + own.shape[1])), 1)
    for first in range(0, len(pairs), together):
        some = pairs[first : first + together]
        found = ask(fits.rows, partial(pair_curvatures, scaler=fits.scaler, coef=own, core=core, pairs=some))
        for pair, matrix, diagonal in zip(some, found.matrix, found.diagonal, strict=True):
            yield pair, fits.means(matrix), fits.means(diagonal)


def _shared_core(fits: ClassFits, point: FitState, penalty: Penalty) -> Ints:
    """The core that one score would have if it used every column that any class uses."""
    coefs, gradient = (np.abs(fits.by_class(each)).max(axis=1) for each in (point.coefs, point.gradient))
    count, size = coefs.shape
    largest = min(core_limit(count), int((_BLOCK_CELLS / count / fits.classes) ** 0.5))
    merged = FitState(coefs, gradient, point.loss, point.held_out, point.squared_slope)
    return _choose_core(fits.plain, merged, Penalty(penalty.l1[:, :size], penalty.l2[:, :size]), largest)
