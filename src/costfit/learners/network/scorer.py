"""A score that is the mean of a few networks' outputs. It needs NumPy alone."""

from collections.abc import Iterator
from functools import cached_property

import numpy as np
import polars as pl
from msgspec import Struct

from costfit.columns.encoding import Encoding
from costfit.learners.curve_points import CurvePoints, Grids
from costfit.learners.network.inputs import NetworkInputs
from costfit.learners.network.layers import Layers, output, secants
from costfit.learners.scorer import Curve, EncodedScorer, Scorer
from costfit.support.arrays import Floats

CELLS_AT_A_TIME = 500_000  # of inputs; these stay in the processor's cache
LARGEST_WEIGHT = 1e30
MOST_LAYERS = 5  # with LARGEST_WEIGHT, these keep an output finite


class Layer(Struct, frozen=True, forbid_unknown_fields=True, dict=True):
    weights: tuple[tuple[float, ...], ...]
    """A row for each input, and a column for each output."""
    biases: tuple[float, ...]

    def __post_init__(self) -> None:
        if not self.weights or not self.biases or any(len(row) != len(self.biases) for row in self.weights):
            raise ValueError("a layer needs a bias, and a weight from each input, for each output")
        if not max(np.abs(each).max() for each in self.arrays) < LARGEST_WEIGHT:
            raise ValueError("a weight is too large")

    @cached_property
    def arrays(self) -> tuple[Floats, Floats]:
        return np.array(self.weights), np.array(self.biases)


class Readout(Struct, frozen=True, forbid_unknown_fields=True):
    """One of a row's scores, base + unit · output, and what was measured of it on training rows."""

    output: int
    base: float
    unit: float
    centres: tuple[float, ...]
    """For each column, the mean of its credit."""
    importances: tuple[float, ...]
    """And the standard deviation."""
    effects: tuple[tuple[float, ...], ...]
    """For each column, how the mean score moves when the column is set to each point of its curve."""


class NetworkScorer(EncodedScorer, frozen=True, tag="network"):
    """With several readouts, `score` has a column for each class."""

    inputs: NetworkInputs
    networks: tuple[tuple[Layer, ...], ...]
    grids: Grids
    readouts: tuple[Readout, ...]

    def __post_init__(self) -> None:
        if not (self.networks and self.readouts):
            raise ValueError("there must be a network, and a score to read from it")
        for layers in self.networks:
            sizes = [len(self.inputs.means), *(len(layer.biases) for layer in layers)]
            if not 2 <= len(layers) <= MOST_LAYERS or sizes[:-1] != [len(each.weights) for each in layers]:
                raise ValueError(f"a network needs 2 to {MOST_LAYERS} layers, each reading the one before")
            if not all(0 <= each.output < sizes[-1] for each in self.readouts):
                raise ValueError("a score is read from an output that a network does not have")
        points = CurvePoints(self.encoding, self.grids)
        for each in self.readouts:
            points.check(each.importances)
            if len(each.centres) != len(self.columns) or [*map(len, each.effects)] != [
                *map(len, points.values)
            ]:
                raise ValueError("each column needs a centre, and an effect at each of its points")

    @property
    def encoding(self) -> Encoding:
        return self.inputs.encoding

    @property
    def parts(self) -> tuple[Scorer, ...]:
        return tuple(NetworkScorer(self.inputs, self.networks, self.grids, (each,)) for each in self.readouts)

    def _layers(self) -> list[Layers]:
        """Of each network, with only the outputs that are read."""
        read = [each.output for each in self.readouts]
        return [
            [*(layer.arrays for layer in hidden), (last.arrays[0][:, read], last.arrays[1][read])]
            for *hidden, last in self.networks
        ]

    def _batches(self, features: pl.DataFrame) -> Iterator[tuple[slice, Floats]]:
        size = max(CELLS_AT_A_TIME // max(len(self.inputs.means), 100), 100)
        for start in range(0, features.height, size):
            yield slice(start, start + size), self.inputs.matrix(features.slice(start, size))

    def _scores(self, x: Floats) -> Floats:
        outputs = np.mean([output(layers, x) for layers in self._layers()], axis=0)
        return outputs * [each.unit for each in self.readouts] + [each.base for each in self.readouts]

    def score(self, features: pl.DataFrame) -> Floats:
        scores = np.empty((features.height, len(self.readouts)))
        for rows, x in self._batches(features):
            scores[rows] = self._scores(x)
        return scores if len(self.readouts) > 1 else scores[:, 0]

    @property
    def average(self) -> float:
        return float(self._scores(np.zeros((1, len(self.inputs.means))))[0, 0]) + sum(
            self.readouts[0].centres
        )

    def contributions(self, features: pl.DataFrame) -> dict[str, Floats]:
        found, readout = np.empty((features.height, len(self.columns))), self.readouts[0]
        for rows, x in self._batches(features):
            found[rows] = np.mean([credits(layers, x, self.inputs) for layers in self._layers()], axis=0)
        return dict(zip(self.columns, (readout.unit * found - readout.centres).T.copy(), strict=True))

    def curves(self) -> list[Curve]:
        effects = dict(enumerate(map(np.array, self.readouts[0].effects)))
        return CurvePoints(self.encoding, self.grids).curves(effects, self.readouts[0].importances)


def credits(layers: Layers, x: Floats, inputs: NetworkInputs) -> Floats:
    """How much of the first output, less that at the mean inputs, is owed to each column."""
    return np.add.reduceat(secants(layers, x) * x, [span.start for span in inputs.spans], axis=1)
