"""Mini-batch descent with stochastic variance-reduced gradients (SVRG; Johnson and Zhang, 2013).

Each pass starts from the full gradient, which the trace needs anyway, and a batch estimates only the change
since then. The variance of that estimate falls to 0 near the optimum, so a constant rate converges.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from costfit.errors import CostfitError
from costfit.solvers.descent.gradient import Descent
from costfit.solvers.descent.objective import DescentObjective, Iterate
from costfit.solvers.descent.stopping import check_count
from costfit.solvers.kernels.loss_gradients import compiled_formula
from costfit.solvers.kernels.minibatch_pass import step_through
from costfit.support.arrays import Floats
from costfit.support.spelling import constructor_suggests_keywords

_MOST_HALVINGS = 60  # shrinks a rate by 1e18; if that fails, the pass is given up


@constructor_suggests_keywords
@dataclass(frozen=True)
class StochasticDescent(Descent):
    """Mini-batch descent with variance reduction (SVRG; Johnson and Zhang, 2013), for built-in losses.

    A step, for the trace, the decay and the stopping rules, is a pass: as many draws as there are rows.

    Parameters
    ----------
    rate, decay, steps, cost_below, improvement_below : optional
        As for `GradientDescent`.
    batch_size : int, default 32
        The rows drawn for each update.
    seed : int, default 0
        Of the draws.

    Examples
    --------
    >>> import costfit
    >>> costfit.solve([[0], [1], [2]], [1, 3, 5], solver=StochasticDescent()).coef.round(3)
    array([2.])
    """

    batch_size: int = 32
    seed: int = 0

    def __post_init__(self) -> None:
        super().__post_init__()
        check_count("batch_size", self.batch_size)
        check_count("seed", self.seed, least=0)

    def safe_rate(self, objective: DescentObjective) -> float:
        size = min(self.batch_size, len(objective.y))
        noise = objective.loss.max_curvature * _importance(objective).sum() / size
        return 1 / (objective.lipschitz_constant + 2 * noise)

    def descend(self, objective: DescentObjective, rates: Iterator[float]) -> Iterator[Iterate]:
        if (formula := compiled_formula(objective.given_loss)) is None:
            raise CostfitError(
                f"StochasticDescent cannot minimise the {type(objective.given_loss).__name__} loss: "
                "it is compiled for the built-in losses alone. Use GradientDescent or Momentum."
            )
        importance, size = _importance(objective), min(self.batch_size, len(objective.y))
        # Importance sampling: rows with a large norm are drawn more often, and weighted down to match.
        reached, weight = np.cumsum(importance), objective.share / importance * importance.sum() / size
        random, shape = np.random.default_rng(self.seed), (math.ceil(len(objective.y) / size), size)
        penalty, here = (objective.ridge, objective.proximal.l1, objective.proximal.l2), objective.origin()
        rows, offset, targets = objective.layout.rows, objective.offset, (objective.y, objective.row_offsets)
        factor = 1.0
        for rate in rates:
            batches = np.searchsorted(reached, random.random(shape) * reached[-1])
            start = here.coef, here.gradient, objective.loss.slope(objective.y, objective.scores(here.coef))
            for _ in range(_MOST_HALVINGS):
                there = objective.at(
                    step_through(
                        rows, offset, targets, formula, batches, weight, start, penalty, rate * factor
                    )
                )
                # Where the curvature has no bound, a pass that ends higher is taken again at half the rate.
                if not objective.searching or there.value <= here.value + 1e-12 * abs(here.value):
                    here, factor = there, min(factor * 1.1, 1.0)
                    break
                factor /= 2
            yield here


def _importance(objective: DescentObjective) -> Floats:
    """Each row's share of the weight, times its squared length."""
    Z, offset = objective.layout.Z, objective.offset
    squares = np.einsum("ij,ij->i", Z.dense, Z.dense) + Z.sparse.power(2).sum(axis=1)
    return objective.share * np.maximum(squares - 2 * Z.times(offset) + offset @ offset, 1)
