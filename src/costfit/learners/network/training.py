"""Training one network: stochastic gradient descent with momentum, a decaying rate and dropout."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np

from costfit.columns.sample import Sample
from costfit.learners.network.layers import Layers, backward, forward
from costfit.losses import Loss
from costfit.support.arrays import Floats, Ints

MOMENTUM = 0.9  # the share of the last step's direction that is kept
SIZE_MEMORY = 0.98  # the same for the gradient's typical size
AVERAGE_MEMORY = 0.95  # and for the running average of the weights
WARM_UP = 10  # steps until the full rate; the typical sizes are rough at first
GAIN_RATE = 3  # times the weights' rate, so that useless columns fade before they are memorised
# Each layer's ridge penalty, times the number of cases. The first holds back rare levels and narrow ramps.
RIDGES = (30, 1, 1)
FEWEST_CASES = 2_000  # a stronger penalty would hide a strong signal in a small table

Slope = Callable[[Ints, Floats], Floats]
"""The slope of a batch's mean loss in each output, from its rows and their outputs."""

STEEPEST = 1e4  # times the usual slope; keeps the square of a gradient finite in float32


@dataclass(frozen=True)
class Schedule:
    steps: int
    batch_size: int
    rate: float
    dropout: float
    """The share of hidden units that each row goes without, at first."""

    def rate_at(self, step: int) -> float:
        """It falls to 0 along half a cosine."""
        return self.rate * min(step / WARM_UP, 1) * (1 + math.cos(math.pi * step / (self.steps + 1))) / 2


class Network:
    """Weights in training. Each column also has a gain, which multiplies all of its inputs."""

    def __init__(
        self,
        widths: Sequence[int],
        sizes: Sequence[int],
        schedule: Schedule,
        cases: float,
        rng: np.random.Generator,
    ) -> None:
        """`widths` counts each column's inputs, and `sizes` each layer's outputs."""
        self._schedule, self._cases, self._rng, self.steps = schedule, max(cases, FEWEST_CASES), rng, 0
        self.unexplained = 1.0
        """The share of the training loss that is left. A strong signal needs less ridge and dropout."""
        self._shapes = list(pairwise([sum(widths), *sizes]))
        self._owner, self._columns = np.repeat(np.arange(len(widths)), widths), len(widths)
        start = [np.ones(len(widths))]
        for rows, columns in self._shapes[:-1]:  # twice He's spread, so that units bend from the start
            start += [rng.normal(0, 2 * math.sqrt(2 / rows), rows * columns), np.zeros(columns)]
        start.append(np.zeros((sizes[-2] + 1) * sizes[-1]))  # training starts from a constant
        self.parameters: Floats = np.concatenate(start, dtype=np.float32)
        """The gains, then each layer's weights and biases."""
        self.average = self.parameters.copy()
        self._velocity = np.zeros_like(self.parameters)
        places = [weights.ravel() for weights, _ in self._split(np.arange(len(self.parameters)))[1]]
        self._weights = [slice(each[0], each[-1] + 1) for each in places]
        self._others = np.delete(np.arange(len(self.parameters)), np.concatenate(places[:-1]))
        self._squared_size = np.zeros(len(self._others), np.float32)

    def step(self, x: Floats, batch: Ints, slope: Slope) -> None:
        """Move downhill on one batch of rows.

        The hidden layers' weights follow Muon (Jordan and others, 2024), which moves about as far in every
        direction and so needs few steps. The other parameters follow Adam (Kingma and Ba, 2015).
        """
        self.steps += 1
        gradient = self.gradient(self.parameters, x, batch, slope)
        for span, ridge in zip(self._weights, RIDGES, strict=True):
            gradient[span] += ridge * self.unexplained**1.5 / self._cases * self.parameters[span]
        self._velocity *= MOMENTUM
        self._velocity += gradient
        rate = self._schedule.rate_at(self.steps)
        for span, shape in zip(self._weights[:-1], self._shapes, strict=False):
            ahead = (gradient[span] + MOMENTUM * self._velocity[span]).reshape(shape)
            self.parameters[span] -= orthogonalised(ahead, rate * math.sqrt(max(shape))).ravel()

        self._squared_size += (1 - SIZE_MEMORY) * (gradient[self._others] ** 2 - self._squared_size)
        # Both began at 0, so the first steps make up for what they have not yet gathered.
        make_up = math.sqrt(1 - SIZE_MEMORY**self.steps) * (1 - MOMENTUM) / (1 - MOMENTUM**self.steps)
        move = rate * make_up * self._velocity[self._others] / (np.sqrt(self._squared_size) + 1e-8)
        move[: self._columns] *= GAIN_RATE
        self.parameters[self._others] -= move
        # Predictions come from a running average, which evens out the batches' noise.
        memory = min(AVERAGE_MEMORY, self.steps / (self.steps + 5))
        self.average += (1 - memory) * (self.parameters - self.average)

    def gradient(self, parameters: Floats, x: Floats, batch: Ints, slope: Slope) -> Floats:
        layers = self.layers(parameters)
        trace = forward(layers, x[batch], self._dropout)
        (first, first_biases), *later = backward(layers, trace, slope(batch, trace.output))
        gains, ungained = self._split(parameters)
        of_gains = np.bincount(self._owner, np.vecdot(first, ungained[0][0]), self._columns)
        parts = [of_gains, first * gains, first_biases, *(part for layer in later for part in layer)]
        return np.concatenate(parts, axis=None, dtype=parameters.dtype)

    def _dropout(self, shape: tuple[int, ...]) -> Floats:
        """Kept units count for more, so that a prediction can use them all as they are."""
        size, dropped = math.prod(shape), int(256 * self._schedule.dropout * self.unexplained**0.5)
        draws = self._rng.bit_generator.random_raw(size // 8 + 1).view(np.uint8)[:size]  # a byte for each
        factor: Any = (draws.reshape(shape) >= dropped) * np.float32(256 / (256 - dropped))
        return factor

    def batches(self, rows: Ints) -> Iterator[Ints]:
        """The rows over and over, shuffled each time."""
        count = max(len(rows) // self._schedule.batch_size, 1)
        while True:
            yield from np.array_split(self._rng.permutation(rows), count)

    def layers(self, parameters: Floats) -> Layers:
        """With the gains multiplied in."""
        gains, ((weights, biases), *later) = self._split(parameters)
        return [(weights * gains, biases), *later]

    def _split(self, parameters: Any) -> tuple[Floats, Layers]:
        layers, start = [], self._columns
        for rows, columns in self._shapes:
            block = parameters[start : start + (rows + 1) * columns].reshape(rows + 1, columns)
            layers.append((block[:-1], block[-1]))
            start += block.size
        return parameters[self._owner, None], layers


def orthogonalised(matrix: Floats, size: float) -> Floats:
    """The same singular vectors, with all but the least singular values brought near `size`.

    These are three of Muon's Newton-Schulz steps, taken on the small matrix of products of columns.
    """
    products, turns = matrix.T @ matrix, list[Floats]()
    squared_norm = float(products.trace()) + 1e-30
    products /= squared_norm
    for _ in range(3):
        if turns:
            products = turns[-1] @ products @ turns[-1]
        turns.append(2.0315 * (products @ products) - 4.775 * products)
        turns[-1].flat[:: len(products) + 1] += 3.4445
    return matrix @ (size / math.sqrt(squared_norm) * turns[0] @ turns[1] @ turns[2])


class ScaledLoss:
    """The loss as a network meets it: outputs near 0 and slopes near 1, whatever the target's unit.

    A row's score is base + unit · output.
    """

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
