"""What curves and interactions gain on held-out rows, and the warning where that is clear and large."""

from collections import Counter
from dataclasses import dataclass

import numpy as np
from scipy.special import stdtr

from costfit.columns.folds import assign_folds, group_numbers
from costfit.columns.sample import Sample
from costfit.errors import Notice
from costfit.losses import Absolute, Cox, Deviance, Huber, Logistic, Loss, Poisson, QuantityLoss, Squared
from costfit.model.predictor import Predictor
from costfit.support.arrays import Floats
from costfit.support.numerics import sum_by
from costfit.support.threads import workers
from costfit.tables.cells import quote
from costfit.workflow.underfit.corrections import Rows, correct
from costfit.workflow.underfit.inputs import Inputs, strongest_terms, thinned

MOST_ROWS = 16_000
# Least squares is the quickest fit, so its check must be quicker too. At this size LEAST_GAIN is still about
# six standard errors.
MOST_ROWS_SQUARED = 3_000
SMALL_TABLE = 20_000  # cells; it has few rows to spare, and time for five folds instead of three
LEAST_ROWS, LEAST_GROUPS = 60, 6  # with fewer, a fold is too small to learn a curve from
LEVEL = 0.025  # of the one-sided test; half of the 5% of false alarms that is promised
LEAST_GAIN = 0.03  # a smaller one is not worth a model that is harder to explain
CURVES_SUFFICE = 0.75  # where curves bring this share of the gain, splines are the simpler remedy
EXACT_FIT = 1e-3  # errors under this share of the target's spread are rounding, or the penalty's


@dataclass(frozen=True)
class Gain:
    """The share of the linear model's error that corrections remove on held-out rows."""

    share: float
    by_curves: float
    p_value: float
    curve: str | None
    pair: tuple[str, str] | None


def underfit_notices(sample: Sample, model: Predictor, loss: Loss, seed: int) -> list[Notice]:
    """A warning where a flexible model would clearly beat the linear `model`, fitted on these rows."""
    gain = flexible_gain(sample, model, loss, seed)
    if gain is None or not (gain.share >= LEAST_GAIN and gain.p_value < LEVEL):
        return []
    if gain.pair is None or gain.by_curves >= CURVES_SUFFICE * gain.share:
        missed = "This model draws each effect as a straight line, and some are curved."
        advice = f"Try --model splines: the clearest curve is in {quote(gain.curve or '')}."
    else:
        missed = "This model gives each column one fixed effect, and some effects depend on another column."
        pair = " and ".join(map(quote, gain.pair))
        advice = f"Try --model trees or --model blend: the clearest interaction is of {pair}."
    message = (
        f"{missed} In a quick trial on cases set aside, a flexible one had about {gain.share:.0%} less error."
    )
    return [
        Notice("underfit", message, f"{advice} Error here is {_measure(loss)}; a tuned model may gain more.")
    ]


def flexible_gain(sample: Sample, model: Predictor, loss: Loss, seed: int) -> Gain | None:
    """Cross-validate the corrections. None where the rows are too few, or there is no error to remove."""
    if not (terms := strongest_terms(model.scorer, sample)):
        return None
    squared = isinstance(loss, Squared)
    sample = thinned(
        sample, len(terms), MOST_ROWS_SQUARED if squared else MOST_ROWS, np.random.default_rng(seed)
    )
    group = group_numbers(sample)
    if len(sample) < LEAST_ROWS or group.max() + 1 < LEAST_GROUPS:
        return None
    folds = 5 if len(sample) * len(terms) <= SMALL_TABLE and not squared else 3
    fold = assign_folds(sample, folds, seed, stratify=loss.link.gives_shares)
    with workers():
        rows, score = _posed(sample, model, loss)
        inputs = Inputs.of(sample.features, terms)
        fits = [correct(score, inputs, rows, np.flatnonzero(fold != each)) for each in range(folds)]
    held_out = [np.choose(fold, stage) for stage in zip(*(fit.scores for fit in fits), strict=True)]
    if isinstance(loss, QuantityLoss) and np.std(rows.y - held_out[0]) <= EXACT_FIT * np.std(rows.y):
        return None
    lines, curves, pairs = (sum_by(group, rows.losses(each)) for each in held_out)
    if not lines.sum() > 0:
        return None
    best = min(curves, pairs, key=np.sum)
    # Squared errors are told by their root, in the target's units.
    power = 0.5 if isinstance(loss, Squared | Huber) else 1.0
    share, by_curves = (1 - float(each.sum() / lines.sum()) ** power for each in (best, curves))
    curve = Counter(fit.curve for fit in fits if fit.curve).most_common(1)
    pair = Counter(fit.pair for fit in fits if fit.pair).most_common(1)
    p_value = paired_p_value((lines - best) / lines.sum())
    return Gain(share, by_curves, p_value, curve[0][0] if curve else None, pair[0][0] if pair else None)


def paired_p_value(gains: Floats) -> float:
    """Student's one-sided test that the groups' mean gain is above 0."""
    error = float(gains.std(ddof=1) / np.sqrt(len(gains)))
    return float(stdtr(len(gains) - 1, -gains.mean() / error)) if error > 0 else 1.0


def _posed(sample: Sample, model: Predictor, loss: Loss) -> tuple[Rows, Floats]:
    """The rows with a loss that adds up over them and has no class weights, and their linear scores."""
    score = np.array([part.score(sample.features) for part in model.scorer.parts]) - model.shift
    weight = sample.weight / sample.weight.mean()
    if isinstance(loss, Cox):
        # With the baseline hazard held fixed, each row is a Poisson count of 0 or 1.
        expected = loss.row_slopes(sample.loss_y, score[0], weight) + sample.y
        return Rows(Poisson(), sample.y, weight), np.log(expected.clip(1e-12))[None]
    if sample.offset is not None:
        score += sample.offset
    return Rows(Logistic() if isinstance(loss, Logistic) else loss, sample.y, weight), score


def _measure(loss: Loss) -> str:
    if isinstance(loss, Deviance | Cox):
        return "the deviance"
    if isinstance(loss, Absolute):
        return "the cost of a forecast's misses"
    if isinstance(loss, Huber):
        return "the root of Huber's loss"
    return "the root mean squared error" if isinstance(loss, Squared) else "the log loss"
