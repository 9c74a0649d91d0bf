"""Cross-validation along a path of penalties, from the largest down, each fit starting from the last."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from costfit.solvers.choose import PathMethod, method_for_problem, method_for_rows
from costfit.solvers.design.sums import Rows
from costfit.solvers.problem import Problem, ProblemForm
from costfit.solvers.results import CVPath, PathPoint, Search
from costfit.support.arrays import Floats, Ints
from costfit.support.threads import workers

OnStep = Callable[[int, int], None]


def cross_validate(
    problem: Problem,
    fold: Ints,
    penalties: Floats | None = None,
    on_step: OnStep | None = None,
    keep_refits: bool = True,
) -> Search:
    """Fit all rows, and all but each fold 0, 1, …, at every penalty. Never warns.

    Given penalties are all solved, and returned in their order. Without them, the grid comes from the
    data, and goes on where its last value is the best. `on_step(done, total)` reports progress.
    """
    with workers():
        return _search(method_for_problem(problem, fold), penalties, on_step, keep_refits)


def cross_validate_rows(
    rows: Rows,
    settings: ProblemForm,
    row_count: float,
    penalties: Floats | None = None,
    on_step: OnStep | None = None,
) -> Search:
    """The same for a smooth loss on rows that are only asked for sums, wherever they live."""
    with workers():
        return _search(method_for_rows(rows, settings, row_count), penalties, on_step, keep_refits=True)


def _search(
    method: PathMethod, penalties: Floats | None, on_step: OnStep | None, keep_refits: bool
) -> Search:
    points: list[PathPoint] = []

    def solve(falling: Floats) -> None:
        total = len(points) + len(falling)
        for penalty in falling:
            point = method.solve(float(penalty))
            if not keep_refits:
                point = replace(point, intercepts=point.intercepts[-1:], coefs=point.coefs[-1:].copy())
            points.append(point)
            if on_step:
                on_step(len(points), total)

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
