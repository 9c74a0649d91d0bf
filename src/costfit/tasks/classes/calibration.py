"""Calibrating the scores of several classes with one slope, and an intercept for each."""

import numpy as np

from costfit.assess.calibration import FLAT_SPREAD, MIN_DISTINCT_ROWS, Calibration, calibrator_tolerance
from costfit.assess.calibrators import Softmax
from costfit.assess.choice import FoldLosses, choose_simplest
from costfit.learners.protocol import OutOfFold
from costfit.losses import Multinomial
from costfit.solvers.dense import damped_newton
from costfit.support.arrays import Floats
from costfit.support.numerics import softmax

# A ridge toward leaving the scores alone, worth about this many cases. It keeps an absent class finite.
PRIOR_CASES = 0.5


def fit_softmax(score: Floats, y: Floats, weight: Floats, with_slope: bool = True) -> Softmax:
    """Multinomial regression on the scores, with a slight ridge toward leaving them alone."""
    loss, weight = Multinomial(), weight / min(weight.mean(), 1.0)
    score = np.asfortranarray(score)  # NumPy is slow along short rows
    score = score - score.mean(axis=1, keepdims=True)
    is_class = (np.arange(score.shape[1])[:, None] == y).T

    def scores(change: Floats) -> Floats:
        return (1 + change[0]) * score + change[1:]

    def objective(change: Floats) -> float:
        return float(weight @ loss.value(y, scores(change)) + PRIOR_CASES * (change @ change) / 2)

    def gradient_and_step(change: Floats) -> tuple[Floats, Floats]:
        risk = softmax(scores(change))
        slope = weight[:, None] * (risk - is_class)
        apart, mass = score - (risk * score).sum(axis=1, keepdims=True), weight[:, None] * risk
        cross = (mass * apart).sum(axis=0)
        hessian = np.block(
            [[(mass * apart**2).sum(), cross], [cross[:, None], np.diag(mass.sum(axis=0)) - mass.T @ risk]]
        )
        gradient = np.r_[(slope * score).sum(), slope.sum(axis=0)] + PRIOR_CASES * change
        step, free = np.zeros(len(change)), slice(0 if with_slope else 1, None)
        step[free] = np.linalg.solve(
            (hessian + PRIOR_CASES * np.eye(len(change)))[free, free], gradient[free]
        )
        return gradient, step

    tolerance = calibrator_tolerance(weight.sum())
    *_, change = damped_newton(objective, gradient_and_step, np.zeros(1 + score.shape[1]), tolerance)
    if change[0] < -1:  # a calibrator never reverses a ranking
        counts = np.bincount(y.astype(int), weight, score.shape[1]) + PRIOR_CASES
        return Softmax(0.0, tuple(np.log(counts).tolist()))
    return Softmax(float(1 + change[0]), tuple(change[1:].tolist()))


def calibrate_classes(held: OutOfFold, method: str) -> Calibration:
    """Scores are left alone unless calibrating is better by more than one paired standard error."""
    score, y, weight, fold = held.score, held.y, held.weight, held.fold
    spread = max(score[fold == number].std(axis=0).max() for number in np.unique(fold))
    risks = {} if method == "platt" else {"none": Softmax().apply(score)}
    if method == "platt" or (method == "auto" and spread >= FLAT_SPREAD and len(y) >= MIN_DISTINCT_ROWS):
        risks["platt"] = np.empty_like(score)
        for number in np.unique(fold):
            own, rest = fold == number, fold != number
            risks["platt"][own] = fit_softmax(score[rest], y[rest], weight[rest]).apply(score[own])
    choice = choose_simplest(
        {
            name: FoldLosses.of(Multinomial().value(y, np.log(risk)), weight, fold)
            for name, risk in risks.items()
        }
    )
    calibrator = Softmax() if choice.chosen == "none" else fit_softmax(score, y, weight)
    return Calibration(calibrator, risks[choice.chosen], choice)
