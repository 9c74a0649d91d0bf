"""Fitting calibrators to out-of-fold scores, and choosing among them by cross-validation."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import polars as pl
from msgspec import Struct, field

from costfit.assess.calibrators import Calibrator, Isotonic, Platt, Uncalibrated
from costfit.assess.choice import Choice, FoldLosses, choose_simplest
from costfit.losses import Logistic
from costfit.solvers.dense import fit_dense
from costfit.support.arrays import Floats, Ints
from costfit.support.numerics import clip_risk, distinct_places, logit, sum_by
from costfit.support.threads import spread_if_long

# Log odds that vary less than this were flattened by the penalty; stretching them would undo it.
FLAT_SPREAD = 0.01
# With fewer distinct rows, out-of-fold scores are too erratic to show whether calibration helps.
MIN_DISTINCT_ROWS = 10
FEW_POOLS = 16  # a round of NumPy that pools fewer costs more than the same work in a loop
STEEP = 5.0  # log odds for a standard deviation. From a steeper start, too few rows have any curvature.
ROUNDING = 1e-12  # heights this close, relative to their size, are equal but for rounding in their sums


class Calibration(Struct, frozen=True):
    """The calibrator fitted on all scores, and how it did on scores that it had not seen."""

    calibrator: Calibrator
    out_of_fold: Floats
    choice: Choice = field(default_factory=lambda: Choice("none", []))


def calibrator_tolerance(cases: float) -> float:
    """Of the summed log loss, before a last step. Where cases are separated, half of one sets the slope."""
    return min(1e-7 * cases, 1e-4)


def fit_platt(score: Floats, y: Floats, weight: Floats, near: Platt | None = None) -> Platt:
    """Logistic regression on the score, with Platt's softened targets and a slope of at least 0.

    A fit that is only judged starts from one that is `near`, and stops at about six digits.
    """
    weight = _as_cases(weight)
    events, others = weight @ y, weight @ (1 - y)
    target = np.where(y == 1, (events + 1) / (events + 2), 1 / (others + 2))
    share = weight / weight.sum()
    centre = float(score[0] + share @ (score - score[0]))
    spread = float(np.sqrt(share @ (score - centre) ** 2))
    level = float(logit(share @ target))
    if spread == 0 or share @ ((score - centre) * (target - share @ target)) <= 0:
        return Platt(level, 0.0, centre)
    basis = np.array([np.ones(len(score)), (score - centre) / spread]).T
    start, tolerance = None, None
    if near and near.slope * spread < STEEP:
        start = np.array([near.intercept + near.slope * (centre - near.centre) - level, near.slope * spread])
        tolerance = calibrator_tolerance(weight.sum()) / weight.sum()
    fit = fit_dense(basis, target, share, level, start=start, tolerance=tolerance)
    intercept, slope = fit.refined.tolist()
    return Platt(level + intercept, max(slope, 0.0) / spread, centre)


def _as_cases(weight: Floats) -> Floats:
    """Weights that average at least 1, so that the half cases added for smoothing stay small beside them."""
    return weight / min(weight.mean(), 1.0)


def rising_steps(total: Floats, weight: Floats) -> tuple[Ints, Floats, Floats]:
    """The closest rising step function to total / weight: where each step starts, its height and weight.

    It pools adjacent violators. SciPy's would add a tenth to a small fit, by its import alone.
    """
    starts = np.arange(len(total))
    while True:
        mean = total / weight
        kept = np.flatnonzero(np.append(True, _rises(mean[:-1], mean[1:])))
        # Stopping when few are pooled keeps the time linear: one low value may swallow all, one a round.
        if len(mean) - len(kept) < max(FEW_POOLS, len(mean) // 10):
            break
        starts, total, weight = starts[kept], np.add.reduceat(total, kept), np.add.reduceat(weight, kept)
    steps: list[tuple[int, float, float]] = []
    for start, own, size in zip(starts.tolist(), total.tolist(), weight.tolist(), strict=True):
        while steps and not _rises(steps[-1][1] / steps[-1][2], own / size):
            start, before, size_before = steps.pop()
            own, size = own + before, size + size_before
        steps.append((start, own, size))
    starts, total, weight = map(np.array, zip(*steps, strict=True))
    return starts, total / weight, weight


def _rises(before: Any, after: Any) -> Any:
    return after - before > ROUNDING * abs(before)


def fit_isotonic(score: Floats, y: Floats, weight: Floats) -> Isotonic:
    """The closest rising step function, drawn through the centre of each step so that ranks survive."""
    values, place = distinct_places(score)
    weight = _as_cases(weight)
    weights = sum_by(place, weight)
    starts, risks, sizes = rising_steps(sum_by(place, weight * y), weights)
    ends = np.append(starts[1:], len(values)) - 1
    centres = np.add.reduceat(values * weights, starts) / sizes
    centres = centres.clip(values[starts], values[ends])
    # A step with one class alone would claim certainty: give it half a case of the other.
    softened = (risks * sizes + 0.5) / (sizes + 1)
    mixed = risks[(risks > 0) & (risks < 1)]
    risks = np.where(risks <= 0, np.minimum(softened, mixed.min(initial=1)), risks)
    risks = np.where(risks >= 1, np.maximum(softened, mixed.max(initial=0)), risks)
    return Isotonic(tuple(centres.tolist()), tuple(risks.tolist()))


def recalibrated_risks(
    old: Calibrator, score: Floats, y: Floats, weight: Floats, with_slope: bool
) -> Calibrator:
    """One calibrator that does what `old` does, and then moves its log odds along a line."""
    log_odds, weight = logit(old.apply(score)), _as_cases(weight)
    if with_slope:
        line = fit_platt(log_odds, y, weight)
    else:
        softened = (y * weight.sum() + 0.5) / (weight.sum() + 1)  # half a case keeps one class finite
        line = Platt(float(fit_dense(np.ones((len(y), 1)), softened, weight, log_odds).coef[0]), 1.0, 0.0)
    if isinstance(old, Isotonic):
        risks = line.apply(logit(clip_risk(np.array(old.risks))))
        return Isotonic(old.scores, tuple(np.maximum.accumulate(risks).tolist()))  # rounding may cross two
    first = old if isinstance(old, Platt) else Platt(0.0, 1.0, 0.0)
    intercept = line.intercept + line.slope * (first.intercept - line.centre)
    return Platt(intercept, line.slope * first.slope, first.centre)


_Fitter = Callable[[Floats, Floats, Floats], Calibrator]
_FITTERS: dict[str, _Fitter] = {  # simplest first
    "none": lambda score, y, weight: Uncalibrated(),
    "platt": fit_platt,
    "isotonic": fit_isotonic,
}


def calibrate(
    score: Floats,
    y: Floats,
    weight: Floats,
    fold: Ints,
    method: str = "auto",
    allow_none: bool = True,
    errors: float = 1.0,
    allow_steps: bool = True,
) -> Calibration:
    """Map scores to risks. `allow_none` says that the scores are log odds, and so may be left alone.

    Without `allow_steps`, isotonic does not compete: it cannot reach beyond the scores that it saw.
    """
    allowed = {"none": allow_none, "isotonic": allow_steps}
    names = [method] if method != "auto" else [name for name in _FITTERS if allowed.get(name, True)]
    if method == "auto" and allow_none and _too_little_to_go_on(score, y, weight, fold):
        names = ["none"]
    fitters = {name: _FITTERS[name] for name in names}
    platt = fit_platt(score, y, weight) if "platt" in names else None
    if platt:
        fitters["platt"] = partial(fit_platt, near=platt)
    risks = _cross_fit(fitters, score, y, weight, fold)
    choice = choose_simplest(
        {name: FoldLosses.of(Logistic().value(y, logit(risk)), weight, fold) for name, risk in risks.items()},
        errors,
    )
    chosen = platt if platt and choice.chosen == "platt" else fitters[choice.chosen](score, y, weight)
    return Calibration(chosen, risks[choice.chosen], choice)


def _too_little_to_go_on(score: Floats, y: Floats, weight: Floats, fold: Ints) -> bool:
    rows = pl.DataFrame({"score": score, "y": y, "fold": fold})
    if len(set(score[:MIN_DISTINCT_ROWS])) < MIN_DISTINCT_ROWS and rows.n_unique() < MIN_DISTINCT_ROWS:
        return True
    # Folds differ in their intercepts even where a model says nothing, so each is centred first.
    means = np.bincount(fold, weight * score) / np.bincount(fold, weight).clip(min=1e-300)
    return bool(np.average((score - means[fold]) ** 2, weights=weight) < FLAT_SPREAD**2)


def _cross_fit(
    fitters: dict[str, _Fitter], score: Floats, y: Floats, weight: Floats, fold: Ints
) -> dict[str, Floats]:
    """Each row's risk from each calibrator, fitted on the other folds."""
    risks = {name: np.empty(len(score)) for name in fitters}
    order = np.argsort(score)  # once, so that no isotonic fit has to sort
    fold = fold[order]

    def fill(number: int) -> None:
        held, rest = order[fold == number], order[fold != number]
        training = score[rest], y[rest], weight[rest]
        for name, fit in fitters.items():
            risks[name][held] = fit(*training).apply(score[held])

    spread_if_long(len(score), fill, np.flatnonzero(np.bincount(fold)).tolist())
    return risks
