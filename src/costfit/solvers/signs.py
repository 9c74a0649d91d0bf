"""The optimum where some coefficients may take only one sign, by block principal pivoting.

Those coefficients are either free or held at 0, and the ordinary solvers fit the free ones. The answer is
optimal when no free one has the wrong sign, and no held one would lower the objective by leaving 0 on its
allowed side. Until then, those in breach change places (Júdice and Pires, 1994).
"""

import dataclasses
from collections.abc import Callable
from typing import Self

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from costfit.solvers.choose import minimise
from costfit.solvers.design.sums import ColumnScaler, Rows
from costfit.solvers.penalties import soft_threshold
from costfit.solvers.problem import Problem, ProblemForm
from costfit.solvers.results import Solution
from costfit.solvers.scaling import PenaltyFamily, Scaling, rows_of
from costfit.support.arrays import Floats, Mask

ROUNDING = 1e-8  # a relative size or slope below this is the solvers' own error
PATIENCE = 3  # exchanges of all breaches that need not make them fewer, as in Júdice and Pires
MAX_FITS = 200  # a handful is usual


class HeldFit(Struct, frozen=True):
    """The optimum with some coefficients held at 0. The arrays are for standardised columns, with no unit."""

    solution: Solution
    size: Floats
    """Each coefficient."""
    downhill: Floats
    """How fast the objective falls as a held coefficient leaves 0, with the sign of that move."""

    @classmethod
    def on_rows(cls, rows: Rows, form: ProblemForm, penalty: float, solution: Solution) -> Self:
        """For a smooth loss. The rows have all columns."""
        moments = rows.moments().total()
        columns, target = moments[:-1], moments[-1]
        scaler = ColumnScaler(columns.mean, np.where(columns.squares > 0, columns.deviation, 1))
        coef = scaler.standardised(solution.intercept, solution.coef)
        sums = rows.sums(scaler, coef[None], np.array([-1]))
        l1 = PenaltyFamily.of(form, columns, scaler.scale).at(penalty).l1
        downhill = soft_threshold(-sums.gradient[0, 1:] / target.weight, l1)
        unit = target.deviation if form.loss.in_target_units else 1.0
        return cls(
            solution,
            coef[1:] / (unit or 1),
            downhill / (np.sqrt(sums.squared_slopes[0] / target.weight) or 1),
        )


def minimise_holding(problem: Problem, penalty: float, held: Mask) -> HeldFit:
    """Solve with some coefficients held at 0, for rows in memory."""
    reduced = replace(problem, X=problem.X.without(held))
    if problem.loss.is_pinball:
        return _holding_quantile(problem, reduced, penalty)
    return HeldFit.on_rows(rows_of(problem), problem.settings, penalty, minimise(reduced, penalty))


def _holding_quantile(problem: Problem, reduced: Problem, penalty: float) -> HeldFit:
    """The loss has no slope at the rows that the fit passes through, so the dual variables stand in."""
    from costfit.solvers.quantile.fits import minimise_with_duals

    (solution, dual, unit), scaling = minimise_with_duals(reduced, penalty), Scaling.of(problem)
    downhill = (problem.X.transpose_times(dual) - scaling.centre * dual.sum()) / scaling.scale
    downhill = soft_threshold(downhill, scaling.penalties.at(penalty).l1)
    return HeldFit(solution, solution.coef * scaling.scale / unit, downhill / (np.abs(dual).sum() or 1))


def minimise_with_signs(fit: Callable[[Mask], HeldFit], signs: Floats, held: Mask) -> tuple[Solution, Mask]:
    """The optimum with signs · coef ≥ 0, and what it holds at 0. `held` is a first guess of that."""
    tried: set[bytes] = set()
    allowed: list[tuple[Solution, Mask]] = []
    fewest, patience = len(signs) + 1, PATIENCE
    while len(tried) < MAX_FITS:
        tried.add(held.tobytes())
        found = fit(held)
        breach = np.where(held, signs * found.downhill > ROUNDING, signs * found.size < -ROUNDING)
        # A sign that only rounding made wrong is put right. The columns are centred, so the intercept stands.
        solution = dataclasses.replace(
            found.solution, coef=np.where(signs * found.size < 0, 0.0, found.solution.coef)
        )
        if not breach.any():
            return solution, held
        if not (breach & ~held).any():
            allowed.append((solution, held))
        patience = PATIENCE if breach.sum() < fewest else patience - 1
        fewest = min(fewest, int(breach.sum()))
        # Changing only the last breach is slow, but cannot go in circles where the optimum is unique.
        moves = [breach] * (patience >= 0)
        moves += [np.arange(len(signs)) == place for place in np.flatnonzero(breach)[::-1]]
        if (move := next((each for each in moves if (held ^ each).tobytes() not in tried), None)) is None:
            break
        held = held ^ move
    # Only ties lead in a circle, and then the best fit with the right signs is as good as any.
    solved = bool(allowed) and len(tried) < MAX_FITS
    allowed = allowed or [(fit(signs != 0).solution, signs != 0)]
    best, held = min(allowed, key=lambda each: each[0].trace[-1])
    return best if solved else dataclasses.replace(best, converged=False, stopped="steps"), held
