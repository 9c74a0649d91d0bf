"""Newton's method for a few dense columns, in plain NumPy. Calibrators and tests of fit use it."""

from collections.abc import Callable

import numpy as np
from msgspec import Struct

from costfit.losses import Logistic, Loss
from costfit.support.arrays import Floats

# Newton needs under ten steps where there is an optimum; where classes are separated, this ends the search.
MAX_STEPS = 60
LONG = 40_000  # rows; half as many give a start within a few steps of the optimum
_LOGISTIC = Logistic()


def damped_newton(
    objective: Callable[[Floats], float],
    gradient_and_step: Callable[[Floats], tuple[Floats, Floats]],
    start: Floats,
    tolerance: float,
) -> tuple[Floats, float, Floats]:
    """The minimum, its value, and the end of one more step, which is closer still but was not checked.

    A step is the inverse Hessian times the gradient, halved if it overshoots. The search stops where
    gradient · step, which is twice the fall that remains, is under `tolerance`.
    """
    point, value = start, objective(start)
    for _ in range(MAX_STEPS):
        gradient, step = gradient_and_step(point)
        if gradient @ step < tolerance:
            return point, value, point - step
        for _ in range(MAX_STEPS):
            if (trial := objective(point - step)) <= value * (1 + 1e-12):
                point, value = point - step, trial
                break
            step = step / 2
    return point, value, point


class DenseFit(Struct, frozen=True):
    """Where classes are separated and nothing is penalised, it is merely a very steep fit."""

    coef: Floats
    score: Floats
    objective: float
    """The summed loss, and any penalty."""
    hessian: Floats
    refined: Floats
    """The coefficients after one more step."""


def fit_dense(
    design: Floats,
    y: Floats,
    weight: Floats,
    offset: Floats | float = 0.0,
    loss: Loss = _LOGISTIC,
    *,
    ridge: Floats | None = None,
    start: Floats | None = None,
    tolerance: float | None = None,
) -> DenseFit:
    """Minimise Σ weight · loss(y, offset + design · coef) + Σ ridge · coef² / 2, with every ridge above 0."""
    design, zeros = np.asfortranarray(design), np.zeros(design.shape[1])  # NumPy is slow along short rows
    penalty = zeros if ridge is None else ridge
    hessian = np.diag(penalty)

    def objective(coef: Floats) -> float:
        return float(weight @ loss.value(y, design @ coef + offset) + penalty @ coef**2 / 2)

    def gradient_and_step(coef: Floats) -> tuple[Floats, Floats]:
        nonlocal hessian
        score = design @ coef + offset
        hessian = (design.T * (weight * loss.curvature(y, score))) @ design + np.diag(penalty)
        gradient = (weight * loss.slope(y, score)) @ design + penalty * coef
        if ridge is None:  # the Hessian may be singular
            return gradient, np.asarray(np.linalg.lstsq(hessian, gradient, rcond=1e-15)[0], np.float64)
        return gradient, np.asarray(np.linalg.solve(hessian, gradient), np.float64)

    if start is None and len(y) > LONG:  # a fit to some of the rows saves most of the steps on all
        some = slice(None, None, len(y) // (LONG // 2))
        rough = fit_dense(design[some], y[some], weight[some], np.broadcast_to(offset, len(y))[some], loss)
        start = min(zeros, rough.coef, key=objective)
    start = zeros if start is None else start
    tolerance = tolerance or 1e-18 * weight.sum()
    coef, value, refined = damped_newton(objective, gradient_and_step, start, tolerance)
    return DenseFit(coef, design @ coef + offset, value, hessian, refined)
