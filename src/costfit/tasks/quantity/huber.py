"""Which losses to train on, given the costs."""

import math

import numpy as np

from costfit.columns.encoding import Encoding
from costfit.costs import OutcomeCosts
from costfit.learners.linear import LinearBasis, LinearLearner, fit_unpenalised
from costfit.learners.penalised import PenaltyChoice
from costfit.learners.protocol import Source
from costfit.losses import Absolute, Huber, Logistic, Loss, Squared
from costfit.support.arrays import Floats
from costfit.support.numerics import weighted_quantile
from costfit.support.progress import Progress
from costfit.workflow.plan import Plan

HUBER_SIGMAS = 1.345  # keeps 95% of the efficiency of least squares when errors are normal
SIGMAS_PER_MAD = 1.4826
AMPLE_ROWS_A_PARAMETER = 20


def training_losses(source: Source, plan: Plan) -> dict[str, Loss]:
    """The losses that compete, by name. The first is kept unless another is clearly better."""
    costs, wanted = plan.costs, plan.settings.training_loss
    if isinstance(costs, OutcomeCosts):
        if costs.miss == costs.false_alarm or wanted == "plain":
            return {"plain": Logistic()}
        weighted: dict[str, Loss] = {"weighted": Logistic(costs.miss, costs.false_alarm)}
        return weighted if wanted == "weighted" else weighted | {"plain": Logistic()}
    name = plan.settings.quantity_loss
    if name == "huber":
        return {name: Huber(_huber_delta(source), costs.under, costs.over)}
    return {name: {"squared": Squared, "absolute": Absolute}[name](costs.under, costs.over)}


def cost_shift(loss: Loss) -> float:
    """How far training on a weighted loss raises every log odds: log(w₁ / w₀)."""
    return math.log(loss.miss / loss.false_alarm) if isinstance(loss, Logistic) else 0.0


def _huber_delta(source: Source) -> float:
    """Where errors start to count as outliers, judged from the errors of a robust first fit."""
    rough = HUBER_SIGMAS * source.inspect(lambda sample: _robust_sigma(sample.y, sample.weight))
    parameters = len(LinearBasis(Encoding.learn(source.summaries())).penalty_factor)
    if source.census.weight >= AMPLE_ROWS_A_PARAMETER * parameters:
        first = fit_unpenalised(source, Huber(rough))
        return HUBER_SIGMAS * source.inspect(
            lambda sample: _robust_sigma(sample.y - first.score(sample.features), sample.weight)
        )
    # With fewer rows, training errors would be too small.
    held = source.out_of_fold(LinearLearner(PenaltyChoice()).tune(source, Huber(rough), Progress()).refits)
    return HUBER_SIGMAS * _robust_sigma(held.y - held.score, held.weight)


def _robust_sigma(values: Floats, weight: Floats) -> float:
    """The median absolute deviation as a standard deviation; the mean one if most values are equal."""
    deviation = np.abs(values - weighted_quantile(values, weight, 0.5))
    typical = weighted_quantile(deviation, weight, 0.5) or np.average(deviation, weights=weight)
    return SIGMAS_PER_MAD * float(typical) or 1.0
