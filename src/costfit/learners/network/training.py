"""Training a stack of networks: stochastic gradient descent with momentum, a decaying rate and dropout."""

import math
from collections.abc import Callable, Iterator, Sequence
from itertools import accumulate, pairwise
from typing import Any

import numpy as np
from msgspec import Struct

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
RIDGES = (75, 1, 1)
FEWEST_CASES = 3_000  # a stronger penalty would hide a strong signal in a small table

Slope = Callable[[Ints, Floats], Floats]
"""For each network, the slope of its batch's mean loss in each output, from its rows and their outputs."""

STEEPEST = 1e4  # times the usual slope; keeps the square of a gradient finite in float32


class Schedule(Struct, frozen=True):
    steps: int
    batch_size: int
    rate: float
    dropout: float
    """The share of hidden units that each row goes without, at first."""

    def rate_at(self, step: int) -> float:
        """It falls to 0 along half a cosine."""
        return self.rate * min(step / WARM_UP, 1) * (1 + math.cos(math.pi * step / (self.steps + 1))) / 2


class Networks:
    """Weights in training. Each column also has a gain, which multiplies all of its inputs.

    The networks share nothing. They lie along the first axis of every array, so that one call to NumPy
    serves all, and other threads wait less for the GIL.
    """

    def __init__(
        self,
        widths: Sequence[int],
        sizes: Sequence[int],
        schedule: Schedule,
        cases: float,
        rngs: Sequence[np.random.Generator],
    ) -> None:
        """`widths` counts each column's inputs, and `sizes` each layer's outputs."""
        self._schedule, self._cases, self._rngs, self.steps = schedule, max(cases, FEWEST_CASES), rngs, 0
        self.unexplained = np.ones((len(rngs), 1, 1), np.float32)
        """The share of the training loss that is left. A strong signal needs less ridge and dropout."""
        self._shapes, self._columns = list(pairwise([sum(widths), *sizes])), len(widths)
        self._owner, self._starts = np.repeat(np.arange(len(widths)), widths), np.cumsum([0, *widths[:-1]])
        self._by_adam = len(widths) + sum(sizes) + math.prod(self._shapes[-1])
        count = self._by_adam + sum(map(math.prod, self._shapes[:-1]))
        self.parameters: Floats = np.zeros((len(rngs), count), np.float32)
        """The gains, then from the last layer to the first: the biases, and then the weights."""
        gains, layers = self._split(self.parameters)
        gains += 1
        for weights, _ in layers[:-1]:  # the last stays 0, so training starts from a constant
            spread = 2 * math.sqrt(2 / weights.shape[1])  # twice He's, so that units bend from the start
            weights += [rng.normal(0, spread, weights.shape[1:]) for rng in rngs]
        self.average = self.parameters.copy()
        self._velocity = np.zeros_like(self.parameters)
        self._squared_size = np.zeros((len(rngs), self._by_adam), np.float32)

    def step(self, x: Floats, batches: Ints, slope: Slope) -> None:
        """Move each network downhill on its own batch of rows.

        The hidden layers' weights follow Muon (Jordan and others, 2024), which moves about as far in every
        direction and so needs few steps. The other parameters follow Adam (Kingma and Ba, 2015).
        """
        self.steps += 1
        gradient = self.gradient(self.parameters, x, batches, slope)
        weights, slopes = self._weights(self.parameters), self._weights(gradient)
        for own, of_own, ridge in zip(weights, slopes, RIDGES, strict=True):
            of_own += ridge / self._cases * self.unexplained**2 * own
        self._velocity *= MOMENTUM
        self._velocity += gradient
        rate = self._schedule.rate_at(self.steps)
        for own, of_own, velocity in zip(weights[:-1], slopes, self._weights(self._velocity), strict=False):
            own -= orthogonalised(of_own + MOMENTUM * velocity, rate * math.sqrt(max(own.shape[1:])))

        others = np.s_[:, : self._by_adam]
        self._squared_size += (1 - SIZE_MEMORY) * (gradient[others] ** 2 - self._squared_size)
        # Both began at 0, so the first steps make up for what they have not yet gathered.
        make_up = math.sqrt(1 - SIZE_MEMORY**self.steps) * (1 - MOMENTUM) / (1 - MOMENTUM**self.steps)
        move = rate * make_up * self._velocity[others] / (np.sqrt(self._squared_size) + 1e-8)
        move[:, : self._columns] *= GAIN_RATE
        self.parameters[others] -= move
        # Predictions come from a running average, which evens out the batches' noise.
        memory = min(AVERAGE_MEMORY, self.steps / (self.steps + 5))
        self.average += (1 - memory) * (self.parameters - self.average)

    def gradient(self, parameters: Floats, x: Floats, batches: Ints, slope: Slope) -> Floats:
        layers = self.layers(parameters)
        trace = forward(layers, x.take(batches, axis=0), self._dropout)
        weights, biases = map(list, zip(*backward(layers, trace, slope(batches, trace.output)), strict=True))
        gains, ((ungained, _), *_) = self._split(parameters)
        of_gains = np.add.reduceat(np.vecdot(weights[0], ungained), self._starts, axis=1)
        weights[0] *= gains[:, self._owner, None]
        parts = [of_gains, *biases[::-1], *weights[::-1]]
        return np.concatenate([part.reshape(len(part), -1) for part in parts], axis=1)

    def _dropout(self, shape: tuple[int, ...]) -> Floats:
        """Kept units count for more, so that a prediction can use them all as they are."""
        size = math.prod(shape[1:])
        dropped = (256 * self._schedule.dropout * np.sqrt(self.unexplained)).astype(np.uint8)
        draws = [rng.bit_generator.random_raw(size // 8 + 1).view(np.uint8)[:size] for rng in self._rngs]
        factor: Any = (np.reshape(draws, shape) >= dropped) * (256 / (np.float32(256) - dropped))
        return factor

    def batches(self, rows: Sequence[Ints]) -> Iterator[Ints]:
        """Each network's rows over and over, shuffled each time."""
        size = self._schedule.batch_size

        def shuffled(own: Ints, rng: np.random.Generator) -> Iterator[Ints]:
            while True:
                yield from rng.permutation(own)[: len(own) // size * size].reshape(-1, size)

        return map(np.array, zip(*map(shuffled, rows, self._rngs), strict=True))

    def layers(self, parameters: Floats) -> Layers:
        """With the gains multiplied in."""
        gains, ((weights, biases), *later) = self._split(parameters)
        return [(weights * gains[:, self._owner, None], biases), *later]

    def _weights(self, parameters: Floats) -> list[Floats]:
        found, end = [], parameters.shape[1]
        for rows, columns in self._shapes:
            found.append(parameters[:, end - rows * columns : end].reshape(-1, rows, columns))
            end -= rows * columns
        return found

    def _split(self, parameters: Floats) -> tuple[Floats, Layers]:
        """Views of the gains and of the layers."""
        ends = accumulate((columns for _, columns in self._shapes[::-1]), initial=self._columns)
        biases = [parameters[:, start:end] for start, end in pairwise(ends)]
        return parameters[:, : self._columns], list(zip(self._weights(parameters), biases[::-1], strict=True))


def orthogonalised(matrices: Floats, size: float) -> Floats:
    """For each matrix, the same singular vectors, with all but the least singular values near `size`.

    These are three of Muon's Newton-Schulz steps, taken on the small matrix of products of columns.
    """
    products, turns = matrices.mT @ matrices, list[Floats]()
    scale = 1 / (products.trace(axis1=1, axis2=2)[:, None, None] + 1e-30)
    products *= scale
    constant = 3.4445 * np.eye(products.shape[1], dtype=products.dtype)
    for _ in range(3):
        if turns:
            products = turns[-1] @ products @ turns[-1]
        turns.append(2.0315 * (products @ products) - 4.775 * products + constant)
    return matrices @ (size * np.sqrt(scale) * turns[0] @ turns[1] @ turns[2])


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
