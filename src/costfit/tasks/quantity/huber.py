"""Choosing Huber's delta from the data."""

import numpy as np

from costfit.columns.encoding import Encoding
from costfit.learners.linear import LinearBasis, LinearLearner, fit_unpenalised
from costfit.learners.penalised import PenaltyChoice
from costfit.learners.protocol import Source
from costfit.losses import Huber
from costfit.support.arrays import Floats
from costfit.support.numerics import weighted_quantile
from costfit.support.progress import Progress

HUBER_SIGMAS = 1.345  # keeps 95% of the efficiency of least squares when errors are normal
SIGMAS_PER_MAD = 1.4826  # for a normal distribution
AMPLE_ROWS_A_PARAMETER = 20  # training errors are then under 3% too small


def huber_delta(source: Source) -> float:
    """Where errors start to count as outliers, judged from the errors of a robust first fit."""
    rough = HUBER_SIGMAS * source.inspect(lambda sample: _robust_sigma(sample.y, sample.weight))
    parameters = len(LinearBasis(Encoding.learn(source.summaries())).penalty_factor)
    if source.census.weight >= AMPLE_ROWS_A_PARAMETER * parameters:
        first = fit_unpenalised(source, Huber(rough), exact=True)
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
