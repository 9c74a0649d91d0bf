"""Fewer passes for a huge table: every tenth penalty of the grid, then bisection where the choice is made.

With millions of rows the held-out loss is a smooth curve with one minimum. So the penalties that are
skipped could not have been chosen, and those that are solved are solved as ever.
"""

import numpy as np

from costfit.learners.penalised import choose_penalty
from costfit.solvers.choose import Walk
from costfit.solvers.cross_validation import summarise_path
from costfit.solvers.results import Search, Stop
from costfit.support.arrays import Floats
from costfit.support.progress import Progress

STRIDE = 10
_USUAL_STOPS = 28


def skim(walk: Walk, progress: Progress) -> Search:
    """The path at some of the grid's penalties, among them the two that `min` and `1se` choose."""
    stops: dict[int, Stop] = {}

    def solve(penalties: Floats, wanted: list[int]) -> Search:
        for index in wanted:
            if index not in stops:
                stops[index] = walk.solve(float(penalties[index]))
                progress(len(stops), _USUAL_STOPS)
        return summarise_path(walk, penalties[sorted(stops)], [stops[index] for index in sorted(stops)])

    penalties, more = np.empty(0), walk.grid.first()
    while len(more):
        penalties = np.append(penalties, more)
        search = solve(penalties, [0, *range(STRIDE - 1, len(penalties), STRIDE), len(penalties) - 1])
        between = np.interp(np.arange(len(penalties)), sorted(stops), search.path.cv_loss)
        more = walk.grid.further(penalties, between)
    for one_standard_error in (False, True):
        while gaps := _midpoints(sorted(stops), choose_penalty(search.path, one_standard_error)):
            search = solve(penalties, gaps[:1])
    return search


def _midpoints(solved: list[int], chosen: int) -> list[int]:
    """Halfway from the chosen penalty to each solved neighbour not next to it, the wider gap first."""
    here = solved[chosen]
    neighbours = sorted(solved[max(chosen - 1, 0) : chosen + 2], key=lambda index: -abs(index - here))
    return [(here + index) // 2 for index in neighbours if abs(index - here) > 1]
