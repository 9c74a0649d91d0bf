"""Cross-validation along a path of penalties, from the largest down, each fit starting from the last."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from costfit.solvers.choose import Walk, walk_problem, walk_rows
from costfit.solvers.design.sums import Rows
from costfit.solvers.problem import Problem, ProblemForm
from costfit.solvers.results import CVPath, Search, Stop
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
        return _Follower(walk_problem(problem, fold), on_step, keep_refits).search(penalties)


def cross_validate_rows(
    rows: Rows,
    settings: ProblemForm,
    row_count: float,
    penalties: Floats | None = None,
    on_step: OnStep | None = None,
) -> Search:
    """The same for a smooth loss on rows that are only asked for sums, wherever they live."""
    with workers():
        return _Follower(walk_rows(rows, settings, row_count), on_step, keep_refits=True).search(penalties)


@dataclass(frozen=True)
class _Follower:
    walk: Walk
    on_step: OnStep | None
    keep_refits: bool

    def search(self, penalties: Floats | None) -> Search:
        stops: list[Stop] = []
        if penalties is not None:
            falling, place = np.unique(-np.asarray(penalties, np.float64), return_inverse=True)
            self._solve(-falling, stops)
            return summarise_path(self.walk, -falling[place], [stops[index] for index in place])
        penalties, more = np.empty(0), self.walk.grid.first()
        while len(more):
            self._solve(more, stops)
            penalties = np.append(penalties, more)
            more = self.walk.grid.further(penalties, np.array([stop.held_out.sum() for stop in stops]))
        return summarise_path(self.walk, penalties, stops)

    def _solve(self, penalties: Floats, stops: list[Stop]) -> None:
        total = len(stops) + len(penalties)
        for penalty in penalties:
            stop = self.walk.solve(float(penalty))
            if not self.keep_refits:
                stop = replace(stop, intercepts=stop.intercepts[-1:], coefs=stop.coefs[-1:].copy())
            stops.append(stop)
            if self.on_step:
                self.on_step(len(stops), total)


def summarise_path(walk: Walk, penalties: Floats, stops: list[Stop]) -> Search:
    """The solved penalties as one result, with the held-out loss and its standard error over the folds."""
    used = walk.fold_weight > 0
    weight = walk.fold_weight[used]
    by_fold = np.array([stop.held_out[used] for stop in stops]) / weight
    cv_loss = np.average(by_fold, axis=1, weights=weight)
    gaps = (by_fold - cv_loss[:, None]) * np.sqrt(weight / weight.sum() / (len(weight) - 1))
    path = CVPath(
        penalties=penalties,
        intercepts=np.array([stop.intercepts[-1] for stop in stops]),
        coefs=np.array([stop.coefs[-1] for stop in stops]),
        cv_loss=cv_loss,
        cv_error=np.hypot.reduce(gaps, axis=1),
        training_loss=np.array([stop.training_loss for stop in stops]),
        converged=all(stop.converged for stop in stops),
    )
    return Search(path, stops)
