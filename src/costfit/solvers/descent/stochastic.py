"""Mini-batch stochastic descent, with its noise taken out (Johnson and Zhang's SVRG).

Plain mini-batch steps jitter about the optimum for ever. Here each pass starts from the full gradient, which
the trace needs anyway, and a batch estimates only the change since then. That noise dies away as the search
settles, so a constant rate reaches the optimum itself.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from costfit.errors import CostfitError
from costfit.solvers.descent.base import Descent
from costfit.solvers.descent.objective import Landscape, Spot
from costfit.solvers.descent.stopping import check_count
from costfit.solvers.design.in_memory import compiled_formula
from costfit.solvers.kernels.batches import step_through
from costfit.solvers.own_loss import as_given
from costfit.support.arrays import Floats


@dataclass(frozen=True)
class StochasticDescent(Descent):
    """A step, for the trace, the decay and the stopping rules, is a pass: as many draws as there are rows."""

    batch_size: int = 32
    seed: int = 0

    def __post_init__(self) -> None:
        super().__post_init__()
        check_count("batch_size", self.batch_size)
        check_count("seed", self.seed, least=0)

    def safe_rate(self, land: Landscape) -> float:
        noise = land.loss.max_curvature * _influence(land).sum() / min(self.batch_size, len(land.y))
        return 1 / (land.steepest_curvature + 2 * noise)

    def descend(self, land: Landscape, rates: Iterator[float]) -> Iterator[Spot]:
        if (formula := compiled_formula(land.loss)) is None:
            raise CostfitError(
                f"StochasticDescent cannot minimise the {type(as_given(land.loss)).__name__} loss: it is "
                "compiled for Logistic, Squared and Huber alone. Use GradientDescent or Momentum."
            )
        influence, size = _influence(land), min(self.batch_size, len(land.y))
        # Rows that could jolt a step most are drawn more often, and count for less each time.
        reached, weight = np.cumsum(influence), land.share / influence * influence.sum() / size
        random, shape = np.random.default_rng(self.seed), (math.ceil(len(land.y) / size), size)
        penalty, here = (land.ridge, land.proximal.l1, land.proximal.l2), land.origin()
        for rate in rates:
            batches = np.searchsorted(reached, random.random(shape) * reached[-1])
            start = here.coef, here.gradient, land.loss.slope(land.y, land.scores(here.coef))
            rows = land.layout.rows
            here = land.at(
                step_through(rows, land.offset, land.y, formula, batches, weight, start, penalty, rate)
            )
            yield here


def _influence(land: Landscape) -> Floats:
    """Each row's share of the weight, times its squared length."""
    Z, offset = land.layout.Z, land.offset
    squares = np.einsum("ij,ij->i", Z.dense, Z.dense) + Z.sparse.power(2).sum(axis=1)
    return land.share * np.maximum(squares - 2 * Z.times(offset) + offset @ offset, 1)
