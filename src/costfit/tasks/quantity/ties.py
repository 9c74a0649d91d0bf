"""Which values count as equal to their prediction."""

import numpy as np

from costfit.support.arrays import Floats

# How near a prediction must come to a value, as a share of the gap to the next distinct value.
NEAR = 0.1
# Near misses are ties where they outnumber the slightly wider misses by this factor.
CROWDING = 3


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
