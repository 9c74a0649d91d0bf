"""Cross-validation along a path of penalties, from the largest down, each fit starting from the last."""

import numpy as np

from costfit.solvers.choose import PathMethod, method_for_problem
from costfit.solvers.problem import Problem
from costfit.solvers.results import CVPath, PathPoint, Search
from costfit.support.arrays import Floats, Ints
from costfit.support.threads import workers


def cross_validate(
    problem: Problem, fold: Ints, penalties: Floats | None = None, keep_refits: bool = True
) -> Search:
    """Fit all rows, and all but each fold 0, 1, …, at every penalty. Never warns.

    Given penalties are all solved, and returned in their order. Without them, the grid comes from the
    data, and goes on where its last value is the best.
    """
    with workers():
        return _search(method_for_problem(problem, fold), penalties, keep_refits)


def _search(method: PathMethod, penalties: Floats | None, keep_refits: bool) -> Search:
    points: list[PathPoint] = []

    def solve(falling: Floats) -> None:
        for penalty in falling:
            point = method.solve(float(penalty))
            if not keep_refits:
                point = point._replace(intercepts=point.intercepts[-1:], coefs=point.coefs[-1:].copy())
            points.append(point)

    if penalties is not None:
        negated, place = np.unique(-np.asarray(penalties, np.float64), return_inverse=True)
        solve(-negated)
        return summarise_path(method, -negated[place], [points[index] for index in place])
    penalties, more = np.empty(0), method.grid.first()
    while len(more):
        solve(more)
        penalties = np.append(penalties, more)
        more = method.grid.further(penalties, np.array([point.held_out.sum() for point in points]))
    return summarise_path(method, penalties, points)


def summarise_path(method: PathMethod, penalties: Floats, points: list[PathPoint]) -> Search:
    """The solved penalties as one result, with the held-out loss and its standard error over the folds."""
    used = method.fold_weight > 0
    weight = method.fold_weight[used]
    by_fold = np.array([point.held_out[used] for point in points]) / weight
    cv_loss = np.average(by_fold, axis=1, weights=weight)
    gaps = (by_fold - cv_loss[:, None]) * np.sqrt(weight / weight.sum() / (len(weight) - 1))
    path = CVPath(
        penalties=penalties,
        intercepts=np.array([point.intercepts[-1] for point in points]),
        coefs=np.array([point.coefs[-1] for point in points]),
        cv_loss=cv_loss,
        cv_error=np.hypot.reduce(gaps, axis=1),
        training_loss=np.array([point.training_loss for point in points]),
        converged=all(point.converged for point in points),
    )
    return Search(path, points)
