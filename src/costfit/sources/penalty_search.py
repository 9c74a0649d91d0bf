"""Finding the penalty that a rule picks, without solving the whole grid.

Every tenth penalty shows the curve of held-out loss, and more are solved only where the choice is made. If
the curve has one minimum, the choice is the same as from the whole grid.

The first stage goes on after the loss has turned up. Levels are not scaled, so they enter later than
numbers, and a category that matters can make a second minimum far below the first.

That stage only brackets the best, so a method may solve it roughly. The choice is always solved in full.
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
_USUAL_COUNT = 18  # for the progress bar
_LEVEL = 1e-6  # losses this close, relative to their size, differ by less than the solvers' error


def search_penalties(method: PathMethod, rule: PenaltyRule, progress: Progress) -> Search:
    """The path at some of the grid's penalties, among them the rule's choice; or at a fixed one."""
    sharpen = method.sharpen or (lambda: None)
    if not isinstance(rule, str):
        sharpen()
        return summarise_path(method, np.array([rule], np.float64), [method.solve(float(rule))])
    points: dict[int, PathPoint] = {}
    grid = method.grid.first()

    def solve(index: int) -> Search:
        points[index] = method.solve(float(grid[index]))
        progress(len(points), _USUAL_COUNT)
        return summarise_path(method, grid[sorted(points)], [points[place] for place in sorted(points)])

    search, index = solve(0), STRIDE - 1
    while index < len(grid):
        search, index = solve(index), index + STRIDE
        if index >= len(grid):
            between = np.interp(np.arange(len(grid)), sorted(points), search.path.cv_loss)
            grid = np.append(grid, method.grid.further(grid, between))
    rough = set(points) if method.sharpen else set()
    sharpen()
    while (closer := _towards_minimum(sorted(points), search.path.cv_loss)) is not None:
        search = solve(closer)
    while rule == "1se" and (closer := _towards_crossing(sorted(points), search.path)) is not None:
        search = solve(closer)
    while (chosen := sorted(points)[choose_penalty(search.path, rule == "1se")]) in rough:
        rough.remove(chosen)
        search = solve(chosen)
    return search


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
