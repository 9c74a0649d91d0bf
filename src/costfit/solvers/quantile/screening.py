"""From a guess to the optimum: solve for doubtful rows and columns, check all, and add what was missed."""

from collections.abc import Callable

import numpy as np

from costfit.solvers.quantile.interior import interior_steps
from costfit.solvers.quantile.program import PrimalDual, Program
from costfit.support.arrays import Floats, Ints, Mask

SOLVED_GAP = 1e-6
"""A duality gap at or below this share of the objective counts as converged."""
NEAR_ENOUGH = 1e-8  # a smaller gap is aimed for, but not worth a second try
_MAX_ROUNDS = 60  # a safeguard: a round may double the working rows, so far fewer reach them all
_VISIT_OVERHEAD = 50  # fetching a row at random takes as long as this many of its entries
_ENTRIES_A_CALL = 500_000_000  # about a second. Compiled code does not hear Ctrl-C until it returns

OnIterate = Callable[[Floats], None]


def distances(program: Program, residual: Floats) -> Floats:
    """How far each row is from changing sign: |residual| / leverage, and infinite without weight."""
    return np.where(program.high > 0, np.abs(residual) / program.table.leverage, np.inf)


def nearest(distance: Floats, count: int) -> Mask:
    """The `count` nearest rows, with any that tie with them."""
    rank = min(count, len(distance) - 1)
    return (distance <= np.partition(distance, rank)[rank]) & (distance < np.inf)


def by_interior_point(
    program: Program, guess: PrimalDual, working: Mask, aim: float, on_iterate: OnIterate | None = None
) -> tuple[PrimalDual, float]:
    """The optimum and its gap, from a guess whose dual variables are right outside the `working` rows."""
    distance, enough = distances(program, guess.residual), max(aim, NEAR_ENOUGH)
    active = (guess.coef != 0) | (program.l1 == 0)
    active |= _strongest(program, guess.correlation, active, 0.8)
    best, retries = (guess, np.inf), 0
    for _ in range(_MAX_ROUNDS):
        working = _with_quotas(program, guess, working, distance, active)
        point = _last_step(program, guess, working, active, aim / 4 / 30**retries, on_iterate)
        if (gap := program.gap(point)) <= enough:
            return point, gap
        best = min(best, (point, gap), key=lambda found: _rank(program, *found))
        crossed = np.flatnonzero(~working & (program.sides(point.residual) != point.dual))
        size = working.sum()
        missed = _strongest(program, point.correlation, active, 1.0)
        if len(crossed) or missed.any():
            working = working | nearest(distance, size + min(len(crossed), size))
            working, active = working | _first_crossed(guess, point, crossed, size), active | missed
        elif gap > 1e3 * enough and size < program.row_count:
            working = working | nearest(distance, 4 * size)
        elif retries < 3:  # the right rows and columns, but too few digits
            guess, retries = point, retries + 1
        else:
            break
    return best


def _last_step(
    program: Program, guess: PrimalDual, working: Mask, active: Mask, aim: float, on_iterate: OnIterate | None
) -> PrimalDual:
    rows, dual = np.flatnonzero(working), guess.dual.copy()
    steps = list(interior_steps(program, guess, rows, np.flatnonzero(active), aim))
    if on_iterate:  # a step on few rows is cheaper than its objective on all, so only the last is shown
        for coef, _ in steps[:-1] if len(rows) == program.row_count else steps[-1:]:
            on_iterate(coef)
    coef, dual[rows] = steps[-1]
    return guess.with_dual(program.table, dual).with_coef(program.table, coef)


def _rank(program: Program, point: PrimalDual, gap: float) -> tuple[float, float]:
    """A small gap is a proof. Without one, the lower objective is the better answer."""
    return min(gap, SOLVED_GAP), program.objective(point.coef, point.residual)


def _strongest(program: Program, correlation: Floats, active: Mask, share: float) -> Mask:
    """The inactive columns whose correlation most exceeds a share of their L1 weight."""
    found = np.flatnonzero(~active & (np.abs(correlation) > share * program.l1))
    order = np.argsort(program.l1[found] / np.abs(correlation[found]))
    chosen = np.zeros_like(active)
    chosen[found[order[: 100 + active.sum()]]] = True
    return chosen


def _with_quotas(program: Program, guess: PrimalDual, working: Mask, distance: Floats, active: Mask) -> Mask:
    """Add rows on both sides of the fit for each rare level, or its coefficient would be unbounded."""
    table = program.table
    if working.all() or not active[table.Z.dense.shape[1] :].any():
        return working
    from costfit.solvers.kernels.rowwise import fill_quotas

    order, working = np.argsort(distance)[: program.row_count], working.copy()
    fill_quotas(table.rows, order, guess.residual, np.outer(table.quotas * active, [1, 1]), working)
    return working


def _first_crossed(guess: PrimalDual, point: PrimalDual, crossed: Ints, count: int) -> Mask:
    """Of the rows that changed sides, those met first on the way from the guess."""
    before, after = np.abs(guess.residual[crossed]), np.abs(point.residual[crossed])
    chosen = np.zeros(len(guess.residual), dtype=bool)
    chosen[crossed[np.argsort(np.arctan2(before, after))[:count]]] = True
    return chosen


def suits_ascent(program: Program) -> bool:
    """Dual ascent needs a ridge under every penalised column."""
    l1, l2 = program.l1[~program.constant], program.l2[~program.constant]
    return bool(l2.any() and np.all((l2 > 0) | (l1 == 0)))


def by_ascent(
    program: Program, guess: PrimalDual, working: Mask, tolerance: float
) -> tuple[PrimalDual, float]:
    """Dual coordinate ascent, given up once it has cost about as much as an interior-point search would."""
    from costfit.solvers.kernels.dual_ascent import ascend

    table, count, width = program.table, len(program.low), program.table.factored_width
    bounds, penalty = (program.low, program.high), (program.l1, program.l2)
    squares = table.mean_squares * ~program.constant
    entries, size = table.Z.dense.shape[1] + table.Z.sparse.nnz / count, int(working.sum())
    visits = int(20_000 + 100 * size + min(width, size) ** 2 * width / (entries + _VISIT_OVERHEAD))
    point, aim, gap = guess, tolerance * program.gap_scale(guess) / 2, np.inf
    most_a_call = max(int(_ENTRIES_A_CALL / (entries + _VISIT_OVERHEAD)), 10 * size)
    for _ in range(8):
        rows, left, done = np.flatnonzero(working), visits, False
        while left > 0 and not done:
            coef, dual, _ = moving = point.coef.copy(), point.dual.copy(), point.correlation.copy()
            done = ascend(
                table.rows, rows, table.y, bounds, penalty, squares, moving, aim, min(left, most_a_call)
            )
            point, left = point.with_dual(table, dual).with_coef(table, coef), left - most_a_call
        if (gap := program.gap(point)) <= tolerance or not done:
            break
        crossed = ~working & (program.sides(point.residual) != point.dual)
        working, aim = working | crossed, aim if crossed.any() else aim / 4
    return point, gap
