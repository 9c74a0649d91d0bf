"""Whether risks mean what they say: slope and intercept, a smooth curve, deciles, the Brier score's parts."""

import numpy as np
from msgspec import Struct
from scipy.special import fdtrc

from costfit.assess.calibration import rising_steps
from costfit.assess.resampling import Resamples
from costfit.assess.tallies import Tally, bin_edges, cell_sums, histogram
from costfit.assess.verdicts import above, below
from costfit.losses import Logistic
from costfit.solvers.dense import DenseFit, fit_dense
from costfit.support.arrays import Floats
from costfit.support.numerics import logit, sigmoid, weighted_quantile
from costfit.support.wording import fixed, percent
from costfit.tasks.outcome.summary import Reliability, RiskDeciles, SmoothCurve

EPSILON = float(np.finfo(float).eps)
# Risks are miscalibrated when chance is this unlikely to explain the gap, and the gap also matters:
# on average it exceeds this share of p(1 − p), p being the rate of events.
SIGNIFICANCE = 0.01
TOLERATED_GAP = 0.1


class ResampledFit(Struct, frozen=True):
    """A logistic regression of the outcome, with its spread over resamples."""

    fit: DenseFit
    draws: Floats
    """The coefficients, then one Newton step from them toward each resample's own."""
    design_effect: float
    """How many times more the coefficients vary over resamples than independent cases would make them."""


def regress(basis: Floats, y: Floats, resamples: Resamples, offset: Floats | float = 0.0) -> ResampledFit:
    fit = fit_dense(basis, y, resamples.weight, offset)
    gradients = resamples.total(basis * Logistic().slope(y, fit.score)[:, None])
    moves = (gradients - gradients[0]) @ np.linalg.pinv(fit.hessian, hermitian=True)
    design_effect = np.mean(np.sum((moves @ fit.hessian) * moves, axis=1)) / len(fit.coef)
    return ResampledFit(fit, fit.coef - moves, float(design_effect))


def log_odds_of(risk: Floats) -> Floats:
    """Log odds that stay finite: a risk of 0 or 1 is moved in by one rounding step."""
    return logit(np.clip(risk, EPSILON, 1 - EPSILON))


def log_losses(y: Floats, risk: Floats) -> Floats:
    """The log loss of each row."""
    return Logistic().value(y, log_odds_of(risk))


def squared_errors(y: Floats, risk: Floats | float) -> Floats:
    """Linear in y, so that it holds where one row counts as several events."""
    return y * (1 - risk) ** 2 + (1 - y) * risk**2


def intercept_draws(y: Floats, risk: Floats, resamples: Resamples) -> Floats:
    """Calibration in the large: what must be added to every log odds to get the number of events right."""
    if y.min() == y.max():
        return _undefined(resamples)
    log_odds = log_odds_of(risk)
    rate, centre = (np.average(values, weights=resamples.weight) for values in (y, log_odds))
    start = log_odds_of(np.asarray(rate)) - centre
    return start + regress(np.ones((len(y), 1)), y, resamples, offset=log_odds + start).draws[:, 0]


def slope_draws(y: Floats, risk: Floats, resamples: Resamples) -> Floats:
    """The slope of the outcome on the log odds. There is none unless the two classes' risks overlap."""
    log_odds = log_odds_of(risk)
    events, others = log_odds[y > 0], log_odds[y == 0]
    if not (len(events) and len(others) and events.min() < others.max() and others.min() < events.max()):
        return _undefined(resamples)
    if np.ptp(log_odds) < 1e-9:
        return _undefined(resamples)
    basis = _spline_basis(log_odds, np.array([log_odds.min(), log_odds.max()]))
    return regress(basis, y, resamples).draws[:, 1] / np.ptp(log_odds)


def reliability(y: Floats, risk: Floats, resamples: Resamples) -> Reliability:
    """Everything that the reliability diagram and its table show for one set of risks."""
    weight = resamples.weight
    tally, rate = Tally.of(risk, y, weight), float(np.average(y, weights=weight))
    curve, gap, p_value = _smooth_curve(y, risk, resamples)
    return Reliability(
        slope=resamples.estimate(slope_draws(y, risk, resamples)),
        intercept=resamples.estimate(intercept_draws(y, risk, resamples)),
        mean_risk=float(np.average(risk, weights=weight)),
        event_rate=rate,
        brier=_brier_parts(y, risk, weight, tally),
        deciles=_deciles(y, risk, resamples, tally),
        histogram=histogram(risk, weight, np.clip(bin_edges(risk, weight, 50), 0, 1)),
        curve=curve,
        mean_gap=gap,
        p_value=p_value,
        miscalibrated=p_value < SIGNIFICANCE and gap > TOLERATED_GAP * rate * (1 - rate),
    )


def _undefined(resamples: Resamples) -> Floats:
    return np.full(len(resamples.surplus), np.nan)


def _brier_parts(y: Floats, risk: Floats, weight: Floats, tally: Tally) -> dict[str, float | None]:
    """Brier = uncertainty − discrimination + miscalibration, split at the best rising map of the risks."""
    starts, heights, _ = rising_steps(tally.total, tally.weight)
    recalibrated = heights.repeat(np.diff(starts, append=len(tally.values)))[tally.position]
    score, best, constant = (
        np.average(squared_errors(y, guess), weights=weight)
        for guess in (risk, recalibrated, np.average(y, weights=weight))
    )
    return {
        "score": score,
        "miscalibration": max(score - best, 0),
        "discrimination": max(constant - best, 0),
        "uncertainty": constant,
    }


def _deciles(y: Floats, risk: Floats, resamples: Resamples, tally: Tally) -> RiskDeciles:
    bins = tally.equal_bins(10)
    weight, risks = cell_sums(bins, risk, resamples.weight)
    observed = resamples.rate_by(y, bins, len(weight))
    return RiskDeciles(np.bincount(bins, resamples.cases).tolist(), (risks / weight).tolist(), observed)


def _smooth_curve(y: Floats, risk: Floats, resamples: Resamples) -> tuple[SmoothCurve | None, float, float]:
    """The outcome on a natural spline of the log odds, its mean gap to the diagonal, and a p-value."""
    weight = resamples.weight
    log_odds = log_odds_of(risk)
    rarer = min(resamples.cases @ y, resamples.cases @ (1 - y))
    # Each further knot needs more events to be estimated.
    knot_count = 2 + int(rarer >= 25) + int(rarer >= 100) + int(rarer >= 1000)
    knots = np.unique(weighted_quantile(log_odds, weight, np.linspace(0.05, 0.95, knot_count)).round(9))
    if len(knots) == 1:
        knots = np.unique(np.round([log_odds.min(), log_odds.max()], 9))
    basis = _spline_basis(log_odds, knots)
    curve = regress(basis, y, resamples)
    line = regress(basis[:, :2], y, resamples) if len(knots) > 2 else curve
    as_given = float(weight @ log_losses(y, risk))
    # Two tests of the same risks, so the smaller p-value is doubled (Bonferroni).
    p_value = min(1.0, 2 * min(_chance(as_given, fit, resamples.bundles) for fit in (line, curve)))
    gap = float(np.average(np.abs(sigmoid(curve.fit.score) - risk), weights=weight))
    low, high = weighted_quantile(risk, weight, np.array([0.002, 0.998]))
    grid = np.linspace(low, high, 60)
    observed = sigmoid(curve.draws @ _spline_basis(log_odds_of(grid), knots).T)
    drawable = len(knots) > 1 and rarer >= 5
    return SmoothCurve(grid.tolist(), resamples.estimate(observed)) if drawable else None, gap, p_value


def _chance(loss_as_given: float, found: ResampledFit, bundles: int) -> float:
    """The likelihood-ratio test's p-value, deflated where cases in a group move together."""
    if bundles < 2:
        return 1.0
    terms = found.draws.shape[1]
    ratio = 2 * max(loss_as_given - found.fit.objective, 0) / max(found.design_effect, 1)
    return float(fdtrc(terms, bundles - 1, ratio / terms))


def _spline_basis(x: Floats, knots: Floats) -> Floats:
    """1, x and a bend for each inner knot: cubic between the knots and straight beyond them."""
    if len(knots) == 1:
        return np.ones((len(x), 1))
    span = knots[-1] - knots[0]
    x, knots = (x - knots[0]) / span, (knots - knots[0]) / span
    beyond = np.maximum(x - 1, 0) ** 3
    cubics = [(np.maximum(x - knot, 0) ** 3 - beyond) / (1 - knot) for knot in knots[:-1]]
    return np.column_stack([np.ones_like(x), x - 0.5, *(cubic - cubics[-1] for cubic in cubics[:-1])])


def miscalibration(found: Reliability) -> str:
    """How a set of risks goes wrong, in a sentence."""
    faults = []
    if above(found.intercept, 0) or below(found.intercept, 0):
        side = "low" if above(found.intercept, 0) else "high"
        faults.append(
            f"too {side} (they average {percent(found.mean_risk)}, and {percent(found.event_rate)} "
            "of cases had the outcome)"
        )
    if above(found.slope, 1) or below(found.slope, 1):
        kind = "cautious" if above(found.slope, 1) else "extreme"
        faults.append(f"too {kind} (calibration slope {fixed(found.slope['value'], 2)}, where 1 is right)")
    how = " and ".join(faults) or f"off by {percent(found.mean_gap)} of cases on average"
    return f"The risks do not mean what they say: they are {how}."
