"""The loss as a network meets it: outputs near 0 and slopes near 1, whatever the target's unit."""

import math

import numpy as np

from costfit.columns.sample import Sample
from costfit.losses import Loss
from costfit.support.arrays import Floats, Ints

STEEPEST = 1e4  # times the usual slope; keeps the square of a gradient finite in float32


class Goal:
    """A row's score is base + unit · output."""

    def __init__(self, loss: Loss, sample: Sample, rows: Ints) -> None:
        """Only `rows` are learned from."""
        self._loss, self._y, self._offset = loss, sample.loss_y, sample.offset
        self._v = loss.row_weights(self._y, sample.weight)
        y, v, self.unit = self._y[rows], self._v[rows], 1.0
        if sample.classes:
            counts = (
                np.bincount(y.astype(int), v / v.mean(), sample.classes) + 0.5
            )  # an absent one stays finite
            self.base = np.log(counts) - np.log(counts).mean()
        else:
            self.base = np.array(
                [loss.best_intercept(y, v, None if self._offset is None else self._offset[rows])]
            )
        if loss.in_target_units:  # the standard deviation, unless outliers make it
            typical = loss.typical_error(y, v)
            self.unit = typical * min(_root_mean_square((y - self.base) / typical, v) or 1.0, 3.0)
        start = self._slopes(rows, np.zeros((len(rows), len(self.base))))
        self._usual = float(v.mean()) * (_root_mean_square(np.abs(start).max(axis=1), v) or 1.0)

    def scores(self, outputs: Floats) -> Floats:
        """One for each row, or for each of its classes."""
        scores = self.base + self.unit * outputs.astype(np.float64)
        return scores if len(self.base) > 1 else scores[:, 0]

    def _slopes(self, rows: Ints, outputs: Floats) -> Floats:
        y, score = self._y[rows], self.scores(outputs) + (0 if self._offset is None else self._offset[rows])
        # Under Cox's loss, each event is compared with the rest of its batch.
        return self._loss.row_slopes(y, score, self._v[rows]).reshape(outputs.shape)

    def slope(self, batch: Ints, outputs: Floats) -> Floats:
        slopes = self._slopes(batch, outputs) * (self._v[batch, None] / self._usual)
        return (slopes.clip(-STEEPEST, STEEPEST) / len(batch)).astype(outputs.dtype)


def _root_mean_square(values: Floats, v: Floats) -> float:
    largest = float(np.abs(values).max())
    return largest and largest * math.sqrt(np.average((values / largest) ** 2, weights=v))
