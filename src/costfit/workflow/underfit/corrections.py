"""Corrections to a linear score, learned on some rows and applied to all: lines, then curves, then pairs."""

from dataclasses import dataclass

import numpy as np

from costfit.losses import Deviance, Loss, QuantityLoss
from costfit.support.arrays import Floats, Ints
from costfit.workflow.underfit.inputs import WAVES, Inputs

MOST_CURVES, MOST_PAIRS = 10, 20
MOST_BENT = 4  # the strongest curves, whose bend may differ with another column
# Chi-squared statistics that chance passes about once in 40 curves, and once in 120 pairs.
CURVE_EVIDENCE, PAIR_EVIDENCE = 11.0, 7.0
# Ridge penalties: the precision of a prior on a coefficient, in log odds or in typical errors.
LINE_PENALTY, WAVE_PENALTY, PAIR_PENALTY = 2.0, 5.0, 20.0
MOST_STEPS = 6
SETTLED = 1e-3  # a step that gains less than this share of the loss is the last
# Lines that gain this share began so far off that the Hessian and the prior's centre must be renewed.
FAR_OFF, MOST_RESTARTS = 0.05, 8
JITTER = 1e-10  # of the Hessian's diagonal; keeps twin columns apart where no noise sets a penalty


@dataclass(frozen=True)
class Rows:
    """A target and its loss. A score has a row for each class, or just one, and a column for each y."""

    loss: Loss
    y: Floats
    weight: Floats

    def take(self, rows: Ints) -> "Rows":
        return Rows(self.loss, self.y[rows], self.weight[rows])

    def losses(self, score: Floats) -> Floats:
        return self.weight * self.loss.value(self.y, _by_row(score))

    def slopes(self, score: Floats) -> Floats:
        return self.weight * np.atleast_2d(self.loss.slope(self.y, _by_row(score)).T)

    def curvatures(self, score: Floats) -> tuple[Floats, float]:
        """Each score's curvature, and the penalty that is a prior of precision 1."""
        slopes = self.slopes(score)
        spread = float((slopes**2 / self.weight).sum())
        if isinstance(self.loss, QuantityLoss):
            # A quantile's loss has none, so take that of the parabola with the same slopes.
            typical = spread / float(slopes[0] @ (score[0] - self.y)) if spread else 1.0
            return typical * self.weight[None], typical
        if isinstance(self.loss, Deviance):
            curvatures = self.weight * self.loss.expected_curvature(score)
            return curvatures, spread / float(curvatures.sum()) or 1.0
        return self.weight * np.atleast_2d(self.loss.curvature(self.y, _by_row(score)).T), 1.0


@dataclass(frozen=True)
class Corrected:
    """The scores of all rows after each stage, and the columns with the clearest curve and interaction."""

    scores: tuple[Floats, Floats, Floats]
    curve: str | None
    pair: tuple[str, str] | None


def correct(score: Floats, inputs: Inputs, rows: Rows, training: Ints) -> Corrected:
    """Only the `training` rows' targets are read.

    Lines come first, so that what a heavy penalty has left of them is not taken for a curve.
    """
    fit = _with_lines(score, inputs.lines, rows.take(training), training)
    with_lines = fit.score

    curves = _clearest_curves(inputs.bends, fit.slopes())
    roughness = np.tile(np.arange(1, WAVES + 1, dtype=np.float64) ** 2, len(curves))
    fit.add(inputs.waves[curves].reshape(-1, score.shape[1]), WAVE_PENALTY * roughness)
    with_curves = fit.score

    bent = curves[:MOST_BENT]
    factors = np.vstack([inputs.ranks, inputs.waves[bent, 1]])
    names = inputs.names + [inputs.names[inputs.curved[each]] for each in bent]
    first, second = _clearest_pairs(factors.take(training, 1), names, fit.slopes().take(training, 1))
    fit.add(factors[first] * factors[second], np.full(len(first), PAIR_PENALTY))
    return Corrected(
        (with_lines, with_curves, fit.score),
        inputs.names[inputs.curved[curves[0]]] if len(curves) else None,
        (names[first[0]], names[second[0]]) if len(first) else None,
    )


class _Fit:
    """A ridge fit on top of a score, to which terms are added."""

    def __init__(self, rows: Rows, training: Ints, score: Floats) -> None:
        self.rows, self.training, self.score = rows, training, score
        self.terms = np.empty((0, score.shape[1]))
        self.penalties, self.coef = np.empty(0), np.empty((len(score), 0))

    def slopes(self) -> Floats:
        """For all rows, with 0 outside training."""
        slopes = np.zeros_like(self.score)
        slopes[:, self.training] = self.rows.slopes(self.score.take(self.training, 1))
        return slopes

    def add(self, terms: Floats, penalties: Floats) -> None:
        """Refit all coefficients, old and new."""
        if not len(terms):
            return
        self.terms, self.penalties = np.vstack([self.terms, terms]), np.append(self.penalties, penalties)
        start = np.hstack([self.coef, np.zeros((len(self.coef), len(terms)))])
        self.coef = self._minimise(start)
        self.score = self.score + (self.coef - start) @ self.terms

    def _minimise(self, coef: Floats) -> Floats:
        """Newton's method with one Hessian for all steps, which classes share up to a factor."""
        rows, terms, score = self.rows, self.terms.take(self.training, 1), self.score.take(self.training, 1)
        curvatures, unit = rows.curvatures(score)
        penalties = unit * self.penalties
        rooted = terms * np.sqrt(curvatures.mean(axis=0))
        hessian = rooted @ rooted.T
        inverse = np.linalg.inv(hessian + np.diag(penalties + JITTER * hessian.diagonal()))
        by_class = curvatures.sum(axis=1, keepdims=True) + unit
        factor = by_class.mean() / by_class

        def objective(score: Floats, coef: Floats) -> float:
            return float(rows.losses(score).sum() + (penalties * coef**2).sum() / 2)

        now = objective(score, coef)
        for _ in range(MOST_STEPS):
            step = -factor * ((rows.slopes(score) @ terms.T + penalties * coef) @ inverse)
            move = step @ terms
            for size in (1.0, 0.5, 0.2, 0.05, 0.01):
                if (after := objective(score + size * move, coef + size * step)) < now:
                    break
            else:
                break
            score, coef, gained, now = score + size * move, coef + size * step, now - after, after
            if gained < SETTLED * now:
                break
        return coef


def _with_lines(score: Floats, lines: Floats, rows: Rows, training: Ints) -> _Fit:
    seen = lines.take(training, 1)
    # Held to the training range, or one far value would swamp the comparison.
    lines = lines.clip(seen.min(axis=1, keepdims=True), seen.max(axis=1, keepdims=True))
    terms = np.vstack([np.ones(score.shape[1]), lines])
    for _ in range(MOST_RESTARTS):
        fit = _Fit(rows, training, score)
        fit.add(terms, np.full(len(terms), LINE_PENALTY))
        before, after = (rows.losses(each.take(training, 1)).sum() for each in (score, fit.score))
        if after >= (1 - FAR_OFF) * before:
            break
        score = fit.score
    return fit


def _clearest_curves(waves: Floats, slopes: Floats) -> Ints:
    """By score tests, with each row's own squared slope as its variance, since noise may be unequal."""
    variances = np.array([(slopes**2) @ (own**2).T for own in waves]).reshape(-1, len(slopes), waves.shape[1])
    evidence = _chi_squared(slopes @ waves.transpose(0, 2, 1), variances).sum(axis=2).max(axis=1)
    return _strongest(evidence, CURVE_EVIDENCE, MOST_CURVES)


def _clearest_pairs(factors: Floats, names: list[str], slopes: Floats) -> tuple[Ints, Ints]:
    """The same for products of two columns."""
    squares = factors**2
    # Each class costs two products of matrices, so only the three worst fitted are asked.
    asked = slopes[np.argsort(-(slopes**2).sum(axis=1), kind="stable")[:3]]
    evidence = np.max(
        [_chi_squared((factors * own) @ factors.T, (squares * own**2) @ squares.T) for own in asked], axis=0
    )
    column = np.unique(names, return_inverse=True)[1]
    first, second = np.nonzero(column[:, None] < column)
    chosen = _strongest(evidence[first, second], PAIR_EVIDENCE, MOST_PAIRS)
    return first[chosen], second[chosen]


def _chi_squared(sums: Floats, variances: Floats) -> Floats:
    return sums**2 / np.where(variances > 0, variances, np.inf)


def _strongest(evidence: Floats, least: float, most: int) -> Ints:
    order = np.argsort(-evidence, kind="stable")[:most]
    return order[evidence[order] > least]


def _by_row(score: Floats) -> Floats:
    """As a loss takes it."""
    return score[0] if len(score) == 1 else score.T
