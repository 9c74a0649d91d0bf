"""The range around a prediction that holds a given share of new values. It is saved in model.json."""

from itertools import pairwise

import numpy as np
import polars as pl
from msgspec import Struct

from costfit.learners.saved import SavedScorer
from costfit.support.arrays import Floats


class Polyline(Struct, frozen=True, forbid_unknown_fields=True):
    """Straight lines between points along the prediction."""

    predictions: tuple[float, ...]
    values: tuple[float, ...]

    def __post_init__(self) -> None:
        if not len(self.predictions) == len(self.values) > 0:
            raise ValueError("a line of its ranges needs points, and one value for each")
        if any(later < earlier for earlier, later in pairwise(self.predictions)):
            raise ValueError("the points of its ranges are out of order")

    def at(self, prediction: Floats) -> Floats:
        """Level beyond the ends."""
        return np.interp(prediction, self.predictions, self.values)

    def extended(self, prediction: Floats) -> Floats:
        """Beyond an end that is higher than the middle, it goes on rising as it did from the middle."""
        x, y, values = self.predictions, self.values, self.at(prediction)
        for end, middle in ((0, len(x) // 2), (-1, (len(x) - 1) // 2)):
            if x[end] != x[middle] and y[end] > y[middle]:
                beyond = np.maximum((prediction - x[end]) / (x[end] - x[middle]), 0)
                values += beyond * (y[end] - y[middle])
        return values


class Spread(Struct, frozen=True, forbid_unknown_fields=True):
    """The size of a row's likely error: that of its prediction, times a factor from its columns."""

    usual: Polyline
    scorer: SavedScorer
    """Gives the logarithm of the factor."""
    score_limits: tuple[float, float]
    """Those of training, so that one far-out value cannot blow a range up or close it."""

    def __post_init__(self) -> None:
        if min(self.usual.values) <= 0:
            raise ValueError("the spread of its ranges must be above 0")

    def at(self, features: pl.DataFrame, prediction: Floats) -> Floats:
        return self.usual.extended(prediction) * np.exp(self.scorer.score(features).clip(*self.score_limits))


class Ranges(Struct, frozen=True, forbid_unknown_fields=True):
    """Each end is the prediction plus a multiple of the row's spread."""

    share: float
    spread: Spread
    lower: Polyline
    upper: Polyline
    never_negative: bool
    zero_up_to: float | None
    """Up to this prediction so many values are 0 that the range starts there."""
    exposure: bool = False
    """Whether predictions are in proportion to an exposure. One of 0 is then certain."""

    def ends(self, features: pl.DataFrame, prediction: Floats) -> tuple[Floats, Floats]:
        """Each row's `low` and `high`."""
        return self.around(prediction, self.spread.at(features, prediction))

    def around(self, prediction: Floats, spread: Floats) -> tuple[Floats, Floats]:
        low, high = (prediction + side.at(prediction) * spread for side in (self.lower, self.upper))
        if self.zero_up_to is not None:
            low[prediction <= self.zero_up_to] = 0.0
        if self.never_negative:
            low, high = np.maximum(low, 0.0), np.maximum(high, 0.0)
        if self.exposure:
            high = np.where(prediction == 0, 0.0, high)
        return np.minimum(low, high), high
