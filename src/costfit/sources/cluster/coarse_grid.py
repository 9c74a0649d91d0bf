"""Fewer passes for a huge table: every tenth penalty of the grid, then bisection where the choice is made.

With millions of rows the held-out loss is a smooth curve with one minimum. So the penalties that are
skipped could not have been chosen, and those that are solved reach the usual tolerance.
"""

import numpy as np

from costfit.learners.penalised import choose_penalty
from costfit.solvers.choose import PathMethod
from costfit.solvers.cross_validation import summarise_path
from costfit.solvers.results import PathPoint, Search
from costfit.support.arrays import Floats
from costfit.support.progress import Progress

STRIDE = 10  # about the square root of the grid's 100 penalties, which keeps both stages short
_USUAL_COUNT = 28  # for the progress bar: 11 on the coarse grid, then two bisections


def search_coarse_to_fine(method: PathMethod, progress: Progress) -> Search:
    """The path at some of the grid's penalties, among them the two that `min` and `1se` choose."""
    points: dict[int, PathPoint] = {}

    def solve(penalties: Floats, wanted: list[int]) -> Search:
        for index in wanted:
            if index not in points:
                points[index] = method.solve(float(penalties[index]))
                progress(len(points), _USUAL_COUNT)
        return summarise_path(method, penalties[sorted(points)], [points[index] for index in sorted(points)])

    penalties, more = np.empty(0), method.grid.first()
    while len(more):
        penalties = np.append(penalties, more)
        search = solve(penalties, [0, *range(STRIDE - 1, len(penalties), STRIDE), len(penalties) - 1])
        between = np.interp(np.arange(len(penalties)), sorted(points), search.path.cv_loss)
        more = method.grid.further(penalties, between)
    for one_standard_error in (False, True):
        while gaps := _midpoints(sorted(points), choose_penalty(search.path, one_standard_error)):
            search = solve(penalties, gaps[:1])
    return search


def _midpoints(solved: list[int], chosen: int) -> list[int]:
    """Halfway from the chosen penalty to each solved neighbour not next to it, the wider gap first."""
    here = solved[chosen]
    neighbours = sorted(solved[max(chosen - 1, 0) : chosen + 2], key=lambda index: -abs(index - here))
    return [(here + index) // 2 for index in neighbours if abs(index - here) > 1]
