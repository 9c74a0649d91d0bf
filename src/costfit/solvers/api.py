"""The public solvers. They minimise the objective and no more: no shift, and no calibration."""

import warnings
from typing import Any

from costfit.errors import ConvergenceWarning, CostfitError
from costfit.losses import Logistic, Loss, Squared
from costfit.solvers.choose import minimise
from costfit.solvers.cross_validation import cross_validate
from costfit.solvers.inputs import read_folds, read_penalties, read_penalty, read_problem
from costfit.solvers.problem import Solver
from costfit.solvers.results import CVPath, Solution

_SQUARED, _LOGISTIC = Squared(), Logistic()


def solve(
    X: Any,
    y: Any,
    loss: Loss = _SQUARED,
    weights: Any = None,
    penalty: float = 0,
    l1_ratio: float = 0,
    solver: Solver | None = None,
    standardize: bool = True,
    offset: Any = None,
) -> Solution:
    """Minimise Σ v·loss(y, b + x·w) / Σv + penalty · (l1_ratio |w|₁ + (1 − l1_ratio) / 2 |w|²).

    X is a NumPy array or a SciPy sparse matrix, and `weights` are frequencies. With `standardize`, the
    penalty applies to the coefficients of standardised columns; the result is always in the original
    units. `solver=None` picks the best method. Stopping short of the optimum is a ConvergenceWarning.
    `offset` is added to each row's score, b + x·w: for counts, the logarithm of the exposure.
    Under the Cox loss, y has two columns, the duration and the event, and b is 0.
    """
    if solver is not None and (isinstance(solver, type) or not hasattr(solver, "minimise")):
        raise CostfitError(
            f"The solver is {solver!r}. Give None, or one from costfit.solvers, such as CoordinateDescent()."
        )
    problem = read_problem(X, y, loss, weights, l1_ratio, standardize, offset)
    solution = minimise(problem, read_penalty(penalty), solver)
    if not solution.converged:
        advice = "Allow more steps, or pass solver=None." if solver else "Try a larger penalty."
        warnings.warn(
            f"The solver stopped short of the optimum after {len(solution.trace):,} steps (rule: "
            f"{solution.stopped}): the optimality conditions are off by {solution.violation:.2g} of the "
            f"problem's scale. {advice}",
            ConvergenceWarning,
            stacklevel=2,
        )
    return solution


def cv_path(
    X: Any,
    y: Any,
    loss: Loss = _LOGISTIC,
    weights: Any = None,
    l1_ratio: float = 0,
    penalties: Any = None,
    fold: Any = None,
    standardize: bool = True,
    offset: Any = None,
) -> CVPath:
    """Solve the objective of `solve` at many penalties, and cross-validate each.

    `penalties` are all solved, and returned in the order given. None means 100 values down from the one
    at which the lasso's first column enters, and more where the last is the best. `fold` labels each
    row's fold; None means ten seeded folds, stratified by class or event. Each fold is
    standardised by its own training rows.
    """
    problem = read_problem(X, y, loss, weights, l1_ratio, standardize, offset)
    penalties = None if penalties is None else read_penalties(penalties)
    search = cross_validate(problem, read_folds(fold, problem), penalties, keep_refits=False)
    short = search.path.penalties[[not point.converged for point in search.points]]
    if len(short):
        warnings.warn(
            f"Some fits stopped short of the optimum at {len(short)} of {len(search.points)} penalties, "
            f"the largest of them {short.max():.3g}. Rely on the larger penalties.",
            ConvergenceWarning,
            stacklevel=2,
        )
    return search.path
