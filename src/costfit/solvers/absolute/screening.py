"""From a guess to the optimum: solve for the doubtful rows and columns, check all, and add what was missed."""

from collections.abc import Callable

import numpy as np

from costfit.arrays import Floats, Ints, Mask
from costfit.kernels.rowwise import ascend, fill_quotas
from costfit.solvers.absolute.interior import interior_steps
from costfit.solvers.absolute.program import Point, Program

MAX_ROUNDS = 60

Watch = Callable[[Floats], None]


def distances(program: Program, residual: Floats) -> Floats:
    """How settled each row's sign is. Rows without weight are endlessly far."""
    return np.where(program.high > 0, np.abs(residual) / program.table.leverage, np.inf)


def nearest(distance: Floats, count: int) -> Mask:
    """The `count` nearest rows, with any that tie with them."""
    rank = min(count, len(distance) - 1)
    return (distance <= np.partition(distance, rank)[rank]) & (distance < np.inf)


def by_interior_point(
    program: Program, guess: Point, working: Mask, tolerance: float, watch: Watch | None = None
) -> tuple[Point, float]:
    """The optimum and its gap, from a guess whose dual numbers are right outside the `working` rows."""
    table, distance, aim = program.table, distances(program, guess.residual), tolerance / 4
    in_play = (guess.coef != 0) | (program.l1 == 0)
    in_play |= _strongest(program, guess.pull, in_play, 0.8)
    best, best_gap = guess, program.gap(guess)
    for _ in range(MAX_ROUNDS):
        working = _with_quotas(program, guess, working, distance, in_play)
        rows, point = np.flatnonzero(working), guess
        for step in interior_steps(program, guess, rows, np.flatnonzero(in_play), aim):
            if watch:
                watch(step[0])
        dual = guess.dual.copy()
        coef, dual[rows] = step
        point = guess.with_dual(table, dual).with_coef(table, coef)
        if (gap := program.gap(point)) < best_gap:
            best, best_gap = point, gap
        if best_gap <= tolerance:
            break
        crossed = np.flatnonzero(~working & (program.sides(point.residual) != dual))
        missed = _strongest(program, point.pull, in_play, 1.0)
        if len(crossed) or missed.any():
            working = working | _first_crossed(guess, point, crossed, len(rows))
            working |= nearest(distance, len(rows) + min(len(crossed), len(rows)))
            in_play |= missed
        elif aim > 1e-5 * tolerance and (
            gap < 1e3 * tolerance or len(rows) == np.count_nonzero(program.high)
        ):
            guess, aim = point, aim / 100
        elif len(rows) < np.count_nonzero(program.high):
            working = working | nearest(distance, 4 * len(rows))
        else:
            break
    return best, best_gap


def _strongest(program: Program, pull: Floats, in_play: Mask, share: float) -> Mask:
    """Columns out of play whose pull passes a share of their L1 weight; not many more than are in play."""
    found = np.flatnonzero(~in_play & (np.abs(pull) > share * program.l1))
    order = np.argsort(program.l1[found] / np.abs(pull[found]))
    chosen = np.zeros_like(in_play)
    chosen[found[order[: 100 + in_play.sum()]]] = True
    return chosen


def _with_quotas(program: Program, guess: Point, working: Mask, distance: Floats, in_play: Mask) -> Mask:
    """Add rows on both sides of the fit for each rare level, or nothing would hold its coefficient."""
    table = program.table
    if not in_play[table.Z.dense.shape[1] :].any():
        return working
    order, working = np.argsort(distance)[: np.count_nonzero(program.high)], working.copy()
    fill_quotas(table.rows, order, guess.residual, np.outer(table.quotas * in_play, [1, 1]), working)
    return working


def _first_crossed(guess: Point, point: Point, crossed: Ints, count: int) -> Mask:
    """Of the rows that changed sides, those met first on the way from the guess."""
    before, after = np.abs(guess.residual[crossed]), np.abs(point.residual[crossed])
    chosen = np.zeros(len(guess.residual), dtype=bool)
    chosen[crossed[np.argsort(np.arctan2(before, after))[:count]]] = True
    return chosen


def suits_ascent(program: Program) -> bool:
    """Dual ascent needs a ridge under every penalised column."""
    return bool(program.l2.any() and np.all((program.l2 > 0) | (program.l1 == 0) | program.constant))


def by_ascent(program: Program, guess: Point, working: Mask, tolerance: float) -> tuple[Point, float]:
    """Dual coordinate ascent, given up once it has cost about as much as an interior-point search would."""
    table, (count, width) = program.table, program.table.Z.shape
    free = np.flatnonzero((program.l2 == 0) & ~program.constant)
    give = np.divide(1, program.l2, out=np.zeros(width), where=(program.l2 > 0) & ~program.constant)
    give[free] = give.sum() / (FREE * len(free))
    entries, size = table.Z.dense.shape[1] + table.Z.sparse.nnz / count, int(working.sum())
    visits = int(20_000 + 100 * size + min(width, size) ** 2 * width / entries)
    point, aim, gap = guess, tolerance * program.yardstick(guess) / 2, np.inf
    for _ in range(8):
        coef, dual, pull = point.coef.copy(), point.dual.copy(), point.pull.copy()
        rows, bounds = np.flatnonzero(working), (program.low, program.high)
        done = ascend(
            table.rows, rows, table.y, bounds, dual, pull, program.l1, give, free, coef, aim, visits
        )
        point = Point(coef, table.y - table.Z.times(coef), dual, pull)
        if (gap := program.gap(point)) <= tolerance or not done:
            break
        crossed = ~working & (program.sides(point.residual) != dual)
        working, aim = working | crossed, aim if crossed.any() else aim / 4
    return point, gap


FREE = 16
