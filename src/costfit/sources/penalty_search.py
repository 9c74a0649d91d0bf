"""Finding the penalty that a rule picks, without solving the whole grid.

Every tenth penalty shows the curve of held-out loss, and more are solved only where the choice is made. If
the curve has one minimum, the choice is the same as from the whole grid.

The first stage goes on after the loss has turned up. Levels are not scaled, so they enter later than
numbers, and a category that matters can make a second minimum far below the first.

That stage only brackets the best, so it may be solved roughly where the curve is not reported. There it also
leaves out the strong ridges, if the loss is still falling after them. The choice, and the penalties next to
it, are always solved closely.
"""

import numpy as np

from costfit.learners.penalised import choose_penalty
from costfit.learners.protocol import PenaltyRule
from costfit.solvers.choose import PathMethod
from costfit.solvers.cross_validation import summarise_path
from costfit.solvers.results import CVPath, PathPoint, Search
from costfit.support.arrays import Floats
from costfit.support.progress import Progress

STRIDE = 10  # about the square root of the grid's 100 penalties, which keeps both stages short
# Tolerances where the curve is not reported: for the first stage, and near the choice. A method whose own is
# looser keeps to that.
ROUGH, CLOSE = 1e-6, 1e-12
_USUAL_COUNT = 15  # for the progress bar
_LEVEL = 1e-6  # losses this close, relative to their size, differ by less than the solvers' error


def search_penalties(method: PathMethod, rule: PenaltyRule, progress: Progress, exact: bool = True) -> Search:
    """The path at some of the grid's penalties, among them the rule's choice; or at a fixed one."""
    if not isinstance(rule, str):
        return summarise_path(method, np.array([rule], np.float64), [method.solve(float(rule))])
    points: dict[int, PathPoint] = {}
    grid, within = method.grid.first(), None if exact else method.solve_within

    def solve(index: int, tolerance: float) -> None:
        penalty = float(grid[index])
        points[index] = within(penalty, tolerance) if within else method.solve(penalty)
        progress(len(points), _USUAL_COUNT)

    def summarise() -> Search:
        return summarise_path(method, grid[sorted(points)], [points[place] for place in sorted(points)])

    index, strong_above, put_off = 0, method.grid.strong_above, []
    may_put_off = not exact and grid[-1] < strong_above
    while index < len(grid):
        if may_put_off and index and grid[index] > strong_above:
            put_off.append(index)
        else:
            solve(index, ROUGH)
        if index == len(grid) - 1:
            between = np.interp(np.arange(len(grid)), sorted(points), summarise().path.cv_loss)
            grid = np.append(grid, method.grid.further(grid, between))
        index += STRIDE if index else STRIDE - 1
        if index + STRIDE < len(grid) and grid[index + STRIDE] > strong_above:
            index += STRIDE  # nothing moves much under so strong a ridge
    if put_off and not np.all(np.diff(summarise().path.cv_loss[:3]) < 0):
        for index in reversed(put_off):
            solve(index, ROUGH)
    rough = set(points) if within else set()
    while (place := _next_place(sorted(points), rough, (search := summarise()).path, rule)) is not None:
        rough.discard(place)
        solve(place, CLOSE)
    return search


def _next_place(solved: list[int], rough: set[int], path: CVPath, rule: str) -> int | None:
    """The place on the grid to solve closely next. None once the rule's choice is sure."""
    if (closer := _towards_minimum(solved, path.cv_loss)) is not None:
        return closer
    if rule == "1se" and (closer := _towards_crossing(solved, path)) is not None:
        return closer
    picks = solved[choose_penalty(path, False)], solved[choose_penalty(path, rule == "1se")]
    return next((pick + step for pick in picks for step in (0, -1, 1) if pick + step in rough), None)


def _towards_minimum(solved: list[int], loss: Floats) -> int | None:
    """The next place on the grid to try, by parabolic interpolation. None once the best is found."""
    best = int(np.argmin(loss))
    around = slice(max(best - 1, 0), best + 2)
    places, rises = np.array(solved[around]) - solved[best], loss[around] - loss[best]
    untried = [step for step in range(places[0], places[-1]) if step not in places]
    if not untried or not rises.max() > _LEVEL * abs(loss[best]):
        return None
    vertex = 0.0
    if len(places) == 3 and np.isfinite(rises).all():
        left, right = rises[::2] / places[::2]  # the slopes of the two chords
        vertex = (places[0] * right - places[2] * left) / (2 * (right - left))
    return solved[best] + min(untried, key=lambda step: abs(step - vertex))


def _towards_crossing(solved: list[int], path: CVPath) -> int | None:
    """Halfway from the largest penalty within one standard error to the next larger that was solved."""
    within = choose_penalty(path, one_standard_error=True)
    outside = solved[max(within - 1, 0)]
    return (outside + solved[within]) // 2 if solved[within] - outside > 1 else None
