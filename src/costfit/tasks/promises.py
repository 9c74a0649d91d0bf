"""What a model promises for each kind of target, as figures on new rows."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import singledispatch
from typing import Any

import numpy as np

from costfit.assess.estimates import Estimate, standard_error
from costfit.assess.held_out import HeldOut
from costfit.assess.judgement import Judge, Metrics
from costfit.assess.logistic_fit import fit_logistic
from costfit.assess.resampling import Resamples
from costfit.assess.tallies import Tally
from costfit.assess.watching import Promise
from costfit.losses import Absolute, Huber, Loss, Squared
from costfit.support.arrays import Floats
from costfit.support.json_data import plain
from costfit.support.numerics import distinct_places, sigmoid, sum_by, weighted_quantile
from costfit.tables.cells import quote
from costfit.tasks.amount.judging import AmountJudge
from costfit.tasks.classes.judging import ClassJudge
from costfit.tasks.outcome.judging import RiskJudge
from costfit.tasks.outcome.reliability import intercept_draws, log_losses, log_odds_of, slope_draws
from costfit.tasks.quantity.huber import HUBER_SIGMAS, SIGMAS_PER_MAD
from costfit.tasks.quantity.judging import QuantityJudge
from costfit.tasks.quantity.ties import errors_with_ties

# What is too small to matter.
IN_LOG_ODDS, IN_SLOPE, OF_A_TOTAL, OF_THE_ERROR, OF_A_COST, OF_A_LOSS = 0.2, 0.2, 0.1, 0.25, 0.1, 0.05
OF_A_TAIL = 0.25  # of the share of values that should fall outside
IN_SCORES = 0.15  # the root mean square of the move that a right slope would bring
LEAST_SLOPE = 0.6
SURELY_SOME = 10  # expected cases, of which none is no longer chance


@dataclass(frozen=True)
class Outcomes:
    """Rows whose target is settled, with the metrics of their task's judge."""

    held: HeldOut
    resamples: Resamples
    metrics: Metrics
    target_spread: float
    """In training; 0 where the model does not say."""
    loss: str | None
    """The fit's --loss."""

    @property
    def cases(self) -> float:
        weight = self.held.weight
        return float(weight.sum() ** 2 / (weight**2 / self.resamples.cases).sum())

    def mean(self, values: Floats) -> float:
        return float(np.average(values, weights=self.held.weight))

    def spread(self, values: Floats) -> float:
        return math.sqrt(self.mean((values - self.mean(values)) ** 2))

    def estimate(self, draws: Floats) -> Estimate:
        return dict(plain(self.resamples.estimate(draws)))

    def known(self, metric: str, label: str, aspect: Any, tolerance: float = math.inf) -> Promise:
        return Promise(metric, label, aspect, self.metrics[metric], tolerance)


@singledispatch
def promises(judge: Judge, rows: Outcomes) -> Iterator[Promise]:
    """Some may have no value on these rows."""
    raise NotImplementedError


@promises.register
def _of_an_outcome(judge: RiskJudge, rows: Outcomes) -> Iterator[Promise]:
    y, risk = rows.held.y, rows.held.prediction
    yield from _of_a_risk(y, risk, rows)
    yield rows.known("auc", "AUC", "ranking")
    yield rows.known("cost", "Cost a case", "cost", OF_A_COST)
    yield _skill(log_losses(y, risk), log_losses(y, np.full(len(y), rows.mean(y))), rows)


@promises.register
def _of_classes(judge: ClassJudge, rows: Outcomes) -> Iterator[Promise]:
    y, risks = rows.held.y.astype(int), rows.held.prediction
    for number, label in enumerate(judge.policy.classes):
        yield from _of_a_risk((y == number).astype(float), risks[:, number], rows, label)
    yield rows.known("log_loss", "Log loss", "cost", OF_A_LOSS)
    yield rows.known("accuracy", "Accuracy", "ranking")
    yield rows.known("cost", "Cost a case", "cost", OF_A_COST)
    shares = sum_by(y, rows.held.weight) / rows.held.weight.sum()
    yield _skill(-np.log(risks[np.arange(len(y)), y]), -np.log(shares[y]), rows)


@promises.register
def _of_a_quantity(judge: QuantityJudge, rows: Outcomes) -> Iterator[Promise]:
    y, prediction, weight = rows.held.y, rows.held.prediction, rows.held.weight
    prices, error = (judge.policy.under_cost, judge.policy.over_cost), y - prediction
    loss: Loss = Absolute(*prices)
    if judge.quantile:
        yield from _of_a_quantile(judge.policy.quantile, rows)
    else:
        unit, middle, loss = (
            rows.spread(error),
            float(weighted_quantile(error, weight, 0.5)),
            Squared(*prices),
        )
        if rows.loss == "huber":
            unit = SIGMAS_PER_MAD * float(weighted_quantile(np.abs(error - middle), weight, 0.5)) or unit
        unit = max(unit, 1e-6 * rows.spread(y)) or 1.0
        scaled = Huber(HUBER_SIGMAS, *prices) if rows.loss == "huber" else loss
        centred, start = (prediction - rows.mean(prediction)) / unit, np.full(len(y), middle / unit)
        shift = middle + unit * _refit(scaled, error / unit, start, [], rows)
        names = ("mean_error", "Mean error") if judge.squared else ("bias", "Bias")
        yield Promise(*names, "calibration", rows.estimate(shift), OF_THE_ERROR * unit, 0.0)
        slope = _refit(scaled, error / unit, start, [centred], rows)
        yield _slope(1 + slope, rows.spread(centred), rows, least=IN_SLOPE / 2)
        if isinstance(scaled, Huber):
            loss = Huber(HUBER_SIGMAS * unit, *prices)
    if rows.target_spread:
        # With nothing validated, this alone sees errors grow around predictions that are right on average.
        variance = rows.resamples.mean((error - rows.mean(error)) ** 2)
        now, label = rows.estimate(1 - variance / rows.target_spread**2), "Share of training's variance saved"
        yield Promise("variance_saved", label, "cost", now, 2 * OF_A_COST, 0.0, at_least=True)
    yield rows.known("r2", "R²", "ranking")
    yield rows.known("rmse", "Root mean squared error", "cost", OF_A_COST if judge.squared else math.inf)
    yield rows.known("cost", "Cost a case", "cost", OF_A_COST)
    constant = np.full(len(y), loss.best_constant(y, weight))
    yield _skill(loss.value(y, prediction), loss.value(y, constant), rows)


@promises.register
def _of_an_amount(judge: AmountJudge, rows: Outcomes) -> Iterator[Promise]:
    held, total = rows.held, rows.metrics["total_ratio"]
    y, score = held.y, np.log(held.prediction)
    if ratio := total["value"]:
        # Rows that met few large values also show too little noise, so training's spread has a say.
        own = standard_error(rows.estimate(rows.resamples.total(y) / rows.resamples.total(held.prediction)))
        usual = rows.target_spread / math.sqrt(rows.cases) / rows.mean(held.prediction)
        error = ratio * max(own, min(usual, own * ratio))
        yield Promise(
            "total_ratio", "Predicted total over observed", "calibration", total, OF_A_TOTAL, 1.0, error
        )
        offset = np.zeros(len(y)) if judge.exposure is None else np.log(held.amounts[judge.exposure])
        centred = score - offset - rows.mean(score - offset)
        start = score - math.log(rows.mean(held.prediction))
        slope = _refit(judge.loss, y / rows.mean(y), start, [centred], rows)
        yield _slope(1 + slope, rows.spread(centred), rows)
        constant = offset + judge.loss.best_intercept(y, held.weight, offset)
        yield _skill(judge.loss.value(y, score), judge.loss.value(y, constant), rows)
    yield rows.known("gini", "Gini index", "ranking")
    yield rows.known("deviance", "Deviance", "cost", OF_A_COST)


def of_ranges(share: float, rows: Outcomes) -> Promise:
    held = rows.held
    assert held.low is not None and held.high is not None
    within = (held.low <= held.y) & (held.y <= held.high)
    now, error = _share(within.astype(float), np.ones(len(within)), share, rows)
    label = "Share of values within their range"
    return Promise("interval_coverage", label, "ranges", now, OF_A_TAIL * (1 - share), share, error, True)


def absent(judge: Judge, held: HeldOut, target_spread: float) -> list[tuple[int, float]]:
    """The values of y that never occur though many should, each with the cases expected. For an amount, 1
    stands for any value above 0."""
    cases = held.weight if held.cases is None else held.cases
    if isinstance(judge, AmountJudge):
        # Cantelli's inequality bounds the chance of a value above 0 from below.
        seen, mean = np.sign(held.y), held.prediction
        chances = {1: mean**2 / (mean**2 + target_spread**2)}
    elif isinstance(judge, ClassJudge):
        seen, chances = held.y, dict(enumerate(held.prediction.T))
    elif isinstance(judge, RiskJudge):
        seen, chances = held.y, {1: held.prediction, 0: 1 - held.prediction}
    else:
        return []
    independent = cases
    if held.group is not None:
        group = distinct_places(held.group)[1]
        independent = cases / sum_by(group, cases)[group]
    return [
        (value, float(cases @ chance))
        for value, chance in chances.items()
        if not (seen == value).any() and independent @ chance >= SURELY_SOME
    ]


def _of_a_risk(y: Floats, risk: Floats, rows: Outcomes, label: str | None = None) -> Iterator[Promise]:
    key, words = ("", "") if label is None else (f"_{label}", f" of {quote(label)}")
    now, log_odds = rows.estimate(intercept_draws(y, risk, rows.resamples)), log_odds_of(risk)
    if now["value"] is not None:
        # Midway between the errors at the observed and at the promised rate, as a likelihood ratio goes.
        observed, promised = (rows.mean(p * (1 - p)) for p in (sigmoid(log_odds + now["value"]), risk))
        error = standard_error(now) * (observed / promised) ** 0.25
        names = f"calibration_intercept{key}", f"Calibration intercept{words}"
        yield Promise(*names, "calibration", now, IN_LOG_ODDS, 0.0, error)
    if min(rows.resamples.cases @ y, rows.resamples.cases @ (1 - y)) >= SURELY_SOME:
        yield _slope(slope_draws(y, risk, rows.resamples), rows.spread(log_odds), rows, key, words)


def _slope(
    draws: Floats, spread: float, rows: Outcomes, key: str = "", words: str = "", least: float = IN_SLOPE
) -> Promise:
    """The slope of predictions that hardly vary hardly matters."""
    now, tolerance = rows.estimate(draws), max(least, IN_SCORES / spread) if spread else math.inf
    # Among few rows, those with the most leverage hide their own errors.
    error = standard_error(now) * (1 + 10 / rows.resamples.bundles)
    # One of many classes is often that far off by chance.
    floor = -math.inf if key else min(LEAST_SLOPE, 1 - tolerance)
    names = f"calibration_slope{key}", f"Calibration slope{words}"
    return Promise(*names, "calibration", now, tolerance, 1.0, error, floor=floor)


def _refit(loss: Loss, y: Floats, score: Floats, columns: list[Floats], rows: Outcomes) -> Floats:
    """Draws of the last coefficient, when an intercept and the columns are added to the score."""
    basis = np.column_stack([np.ones(len(y)), *columns])
    if any(np.ptp(each) < 1e-9 for each in columns):
        return np.full(len(rows.resamples.surplus), np.nan)
    fit = fit_logistic(basis, y, rows.held.weight, score, loss)
    gradients = rows.resamples.total(basis * loss.slope(y, fit.log_odds)[:, None])
    return (fit.coef - (gradients - gradients[0]) @ np.linalg.pinv(fit.hessian, hermitian=True))[:, -1]


def _of_a_quantile(share: float, rows: Outcomes) -> Iterator[Promise]:
    """Its coverage overall, and in each half by prediction: a wrong slope cancels out overall."""
    held = rows.held
    error = errors_with_ties(held.y, held.prediction, held.weight)
    half = Tally.of(held.prediction, held.y, held.weight).equal_bins(2)
    parts = {"": half >= 0}
    if np.ptp(half):
        parts |= {"lower": half == half.min(), "higher": half > half.min()}
    for name, among in parts.items():
        # A value equal to its prediction counts on whichever side keeps the promise.
        below, tied = (
            np.average(each[among], weights=held.weight[among]) for each in (error < 0, error == 0)
        )
        covered = (error < 0) + (error == 0) * np.clip((share - below) / (tied or 1), 0, 1)
        now, noise = _share(covered, among.astype(float), share, rows)
        metric, label, tolerance = "coverage", "Share of values below their prediction", OF_A_TAIL
        if name:
            metric, label, tolerance = f"{metric}_{name}", f"{label}, in the {name} half", 1.5 * tolerance
        yield Promise(
            metric, label, "calibration", now, tolerance * min(share, 1 - share, 0.35), share, noise
        )


def _share(happened: Floats, among: Floats, promised: float, rows: Outcomes) -> tuple[Estimate, float]:
    """With the larger of its standard errors at the observed share and at the promised one."""
    now = dict(plain(rows.resamples.rate(happened, among)))
    value, error = now["value"], standard_error(now)
    if 1e-9 < value < 1 - 1e-9:
        return now, error * math.sqrt(max(promised * (1 - promised) / (value * (1 - value)), 1))
    units = rows.cases * rows.mean(among) if rows.held.group is None else rows.resamples.bundles
    return now, math.sqrt(promised * (1 - promised) / units)


def _skill(losses: Floats, of_a_constant: Floats, rows: Outcomes) -> Promise:
    """Any model promises to do no worse than the best constant."""
    own, constant = rows.resamples.mean(losses), rows.resamples.mean(of_a_constant)
    now = rows.estimate((constant - own) / constant[0] if constant[0] > 1e-12 * own[0] else own * np.nan)
    return Promise("skill", "Share of a constant's loss saved", "cost", now, OF_A_LOSS, 0.0, at_least=True)
