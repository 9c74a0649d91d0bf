"""How far predictions of a quantity fall from the truth, and on which side."""

import numpy as np

from costfit.assess.resampling import Resamples
from costfit.assess.tallies import Tally, bin_edges, histogram
from costfit.policies.forecasting import Forecasting
from costfit.support.arrays import Floats, plain
from costfit.support.numerics import weighted_quantile
from costfit.tasks.quantity.summary import ErrorDeciles, ErrorsSection

MAX_POINTS = 600
# How near a prediction must come to a value, as a share of the gap to the next distinct value.
NEAR = 0.1
# Near misses are ties where they outnumber the slightly wider misses by this factor.
CROWDING = 3


def quantity_draws(
    y: Floats, prediction: Floats, policy: Forecasting, resamples: Resamples
) -> dict[str, Floats]:
    """Draws of each metric. R² has no value for a target that never varies."""
    error, centred = y - prediction, y - np.average(y, weights=resamples.weight)
    mse, around_mean = resamples.mean(error**2), resamples.mean(centred**2)
    variance = around_mean - resamples.mean(centred) ** 2
    varies = (np.ptp(y) > 0) & (variance > 1e-10 * around_mean)
    return {
        "mse": mse,
        "rmse": np.sqrt(mse),
        "mae": resamples.mean(np.abs(error)),
        "r2": np.where(varies, 1 - mse / variance, np.nan),
        "cost": resamples.mean(policy.cost(y, prediction)),
    }


def error_pictures(y: Floats, prediction: Floats, resamples: Resamples) -> ErrorsSection:
    """Predicted against actual, the errors' histogram, and both by decile of the prediction."""
    weight, error = resamples.weight, y - prediction
    bins = Tally.of(prediction, y, weight).equal_bins(10)
    cases, predicted, actual = (
        resamples.total_by(values, bins, bins.max() + 1) for values in (np.ones_like(y), prediction, y)
    )
    settled = errors_with_ties(y, prediction, weight)
    tenths = np.array([0.1, 0.5, 0.9])
    spread = np.array(
        [weighted_quantile(error[bins == k], weight[bins == k], tenths) for k in np.unique(bins)]
    )
    edges = bin_edges(error, weight, 40, trim=0.002)
    if np.ptp(error) <= 3 * np.ptp(edges):  # only outliers that would flatten the picture are left out
        edges = bin_edges(error, weight, 40)
    return ErrorsSection(
        points=plain(_typical_points(y, prediction, weight)),
        histogram=histogram(error, weight, edges),
        mean_error=resamples.estimate(resamples.mean(error)),
        deciles=ErrorDeciles(
            cases=np.bincount(bins, resamples.cases).tolist(),
            predicted=(predicted[0] / cases[0]).tolist(),
            actual=resamples.estimate(actual / cases),
            coverage=resamples.rate_by(settled <= 0, bins, bins.max() + 1),
            strictly_below=resamples.rate_by(settled < 0, bins, bins.max() + 1),
            error=dict(zip(("p10", "median", "p90"), spread.T.tolist(), strict=True)),
        ),
    )


def _typical_points(y: Floats, prediction: Floats, weight: Floats) -> dict[str, Floats]:
    """Cases at even steps of weight through the sorted predictions."""
    order = np.lexsort((y, prediction))
    reached = np.cumsum(weight[order])
    rows = order[np.searchsorted(reached, (np.arange(MAX_POINTS) + 0.5) / MAX_POINTS * reached[-1])]
    predicted, actual = np.unique(np.column_stack([prediction[rows], y[rows]]), axis=0).T
    return {"predicted": predicted, "actual": actual}


def errors_with_ties(y: Floats, prediction: Floats, weight: Floats) -> Floats:
    """y − prediction, with 0 where the prediction has settled on the value but for a trifle.

    A quantile of counts is a whole number, which an optimiser reaches only as 0.99998 or 1.003.
    """
    error = y - prediction
    values, place = np.unique(y, return_inverse=True)
    if len(values) < 2:
        return error
    gaps = np.pad(np.diff(values), 1, constant_values=np.inf)
    distance = np.abs(error) / np.minimum(gaps[:-1], gaps[1:])[place]
    near, wider = distance <= NEAR, (distance > NEAR) & (distance <= 2 * NEAR)
    crowded = weight @ near > CROWDING * (weight @ wider + weight.mean())
    return np.where(near if crowded else distance < 1e-6, 0.0, error)
