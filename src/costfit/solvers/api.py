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
from costfit.support.spelling import suggests_keywords

_SQUARED, _LOGISTIC = Squared(), Logistic()


@suggests_keywords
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

    A penalty belongs to the unit of y. Where y is multiplied by c, the same model needs the L1 weight times c
    under the squared and Huber losses, the L2 weight over c under the absolute loss, and both times c^(2 −
    power) under a deviance. So an `l1_ratio` between 0 and 1 means the same across tables only if y is
    divided by its standard deviation.

    Only the default solver takes the absolute, multinomial and Cox losses. For a smooth loss, the result's
    `violation` is the largest breach of the optimality conditions, relative to the best constant's slopes,
    and 1e-6 counts as converged. For the absolute loss it is the duality gap, as a share of the objective.

    Parameters
    ----------
    X : array or SciPy sparse matrix
        A row for each case.
    y : array
        The targets. Under the Cox loss it has two columns, the duration and the event, and b is 0.
    loss : Loss, default Squared()
        One from `costfit.losses`, or your own subclass.
    weights : array, optional
        Frequencies. Times any cost that the loss puts on a row, they are v.
    penalty : float, default 0
        The penalty's strength.
    l1_ratio : float, default 0
        From 0 for a ridge to 1 for a lasso.
    solver : optional
        One from `costfit.solvers`. By default, the loss and the shape of X choose the method.
    standardize : bool, default True
        Whether the penalty applies to the coefficients of standardised columns.
    offset : array, optional
        Added to each row's score, b + x·w: for counts, the logarithm of the exposure.

    Returns
    -------
    Solution
        `intercept` and `coef` in the units of X, and how the search went.

    Warns
    -----
    ConvergenceWarning
        If the search stops short of the optimum.

    Examples
    --------
    >>> solve([[-1], [1]], [-3, 3], penalty=1, l1_ratio=1).coef.round(3)
    array([2.])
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
            stacklevel=3,
        )
    return solution


@suggests_keywords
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

    Parameters
    ----------
    X, y, loss, weights, l1_ratio, standardize, offset
        As for `solve`, but the default loss is Logistic(). Each fit is standardised by its own rows.
    penalties : array, optional
        All are solved, and returned in this order. By default, 100 values down from the one at which the
        lasso's first column enters, and more where the last is the best.
    fold : array, optional
        Each row's fold. By default, ten seeded folds, stratified by class or event.

    Returns
    -------
    CVPath
        For each penalty, the fit on all rows, and the mean held-out loss with its standard error.

    Warns
    -----
    ConvergenceWarning
        If some fit stops short of the optimum.

    References
    ----------
    Friedman, Hastie and Tibshirani (2010), Regularization paths for generalized linear models via
    coordinate descent, for the objective and the grid.

    Examples
    --------
    >>> import numpy as np
    >>> rng = np.random.default_rng(0)  # simulated
    >>> X = rng.normal(size=(200, 3))
    >>> path = cv_path(X, 2 * X[:, 0] + rng.logistic(size=200) > 0, penalties=[10, 0.01])
    >>> float(path.penalties[path.cv_loss.argmin()])
    0.01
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
            stacklevel=3,
        )
    return search.path
