"""The multinomial loss at one penalty, and along a cross-validated path."""

from typing import Any

import numpy as np

from costfit.solvers.design.sums import Rows
from costfit.solvers.multinomial.curvature import CoupledModel, PerClassModel, can_couple
from costfit.solvers.multinomial.fits import ClassFits
from costfit.solvers.path.fits import Fits
from costfit.solvers.path.grid import Grid
from costfit.solvers.path.newton import EXACT, ProximalNewton
from costfit.solvers.penalties import Penalty
from costfit.solvers.problem import ProblemForm
from costfit.solvers.results import Solution
from costfit.support.arrays import Floats

_PER_CLASS_TOLERANCE = 1e-10  # of the objective; without the whole Hessian, each digit costs several passes


class ClassNewton(ProximalNewton):
    """Proximal Newton steps on the coefficients of all classes at once."""

    fits: ClassFits

    def descend(self, penalty: Penalty, trial: Floats | None = None) -> tuple[Floats, bool]:
        coefs, settled = super().descend(penalty, trial)
        return self.fits.centred(coefs, penalty, unique=True), settled

    def _new_model(self, penalty: Penalty) -> Any:
        if can_couple(self.fits):
            return CoupledModel(self.fits, self.here)
        return PerClassModel(self.fits, self.here, penalty)


def minimise_classes(
    rows: Rows, settings: ProblemForm, penalty: float, start: tuple[Any, Floats] | None = None
) -> Solution:
    """Solve at one penalty. `start`, intercepts and coefficients near the answer, saves passes."""
    fits = ClassFits.over(Fits.of(rows, settings, cross_validate=False), settings.classes)
    search = ClassNewton(fits, fits.at_mean(), EXACT)
    if start:
        search.move_to(np.concatenate(list(map(fits.scaler.standardised, *start)))[None])
    return search.solution(penalty)


def class_path(
    plain: Fits, settings: ProblemForm, row_count: float, tolerance: float
) -> tuple[ClassNewton, Grid]:
    """The method for a path, and its penalties."""
    fits = ClassFits.over(plain, settings.classes)
    start = fits.at_mean()
    if not can_couple(fits):
        tolerance = max(tolerance, _PER_CLASS_TOLERANCE)
    steepest = np.abs(fits.by_class(start.gradient)[-1, :, 1:]).max(axis=0)
    return ClassNewton(fits, start, tolerance), Grid.of(plain, settings, steepest, row_count)
