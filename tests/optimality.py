"""How good an answer is, measured from the rows alone and in the same way for every solver."""

import numpy as np

from costfit.solvers.problem import Problem
from costfit.solvers.scaling import Scaling
from costfit.support.arrays import Floats


def objective(problem: Problem, penalty: float, intercept: float, coef: Floats) -> float:
    """The weighted mean loss plus the penalty, for coefficients in the columns' own units."""
    scaling = Scaling.of(problem)
    losses = problem.loss.value(problem.y, intercept + problem.X.times(coef) + problem.row_offsets)
    return float(scaling.share @ losses + scaling.penalties.at(penalty).value(coef * scaling.scale))


def violation(problem: Problem, penalty: float, intercept: float, coef: Floats) -> float:
    """The largest breach of a smooth loss's optimality conditions, on standardised columns.

    It is relative to the root mean square slope of the best constant, which no gradient there can exceed.
    """
    scaling, loss, y = Scaling.of(problem), problem.loss, problem.y
    weighted = scaling.share * loss.slope(y, intercept + problem.X.times(coef) + problem.row_offsets)
    gradient = (problem.X.transpose_times(weighted) - scaling.centre * weighted.sum()) / scaling.scale
    breach = (
        scaling.penalties.at(penalty).breach(coef * scaling.scale, gradient).max(initial=abs(weighted.sum()))
    )
    constant = loss.best_intercept(y, scaling.share, problem.offset) + problem.row_offsets
    return float(breach / (np.sqrt(scaling.share @ loss.slope(y, constant) ** 2) or 1.0))
