"""A primal-dual interior-point method on some rows and columns: Mehrotra's (1992) predictor-corrector.

An L1 term is the absolute loss of one more row, with a target of 0 and a single 1, so both are treated
alike. Each residual is split into its positive and negative `parts`, and each dual variable has `slacks` to
its two bounds. At the optimum every part times its slack is 0; the steps lower these products together.
"""

from collections.abc import Callable, Iterator

import numpy as np
from msgspec import Struct

from costfit.solvers.quantile.block import WorkingBlock
from costfit.solvers.quantile.program import PrimalDual, Program
from costfit.support.arrays import Floats, Ints

_MAX_STEPS = 100  # a safeguard: the method usually takes a few tens
_TO_BOUNDARY = 0.9995  # of the longest feasible step, so that parts and slacks stay above 0
_SIGNS = np.array([[1.0], [-1.0]])


class _Subprogram(Struct, frozen=True):
    """Over the move d, minimise Σ max(high·r, low·r) + Σ l2·d² / 2 − linear_term·d; r = target − A·d."""

    A: WorkingBlock
    target: Floats
    low: Floats
    high: Floats
    l2: Floats
    linear_term: Floats
    """Zᵀ·dual over the rows that were left out, less the ridge's gradient."""


def interior_steps(
    program: Program, start: PrimalDual, rows: Ints, columns: Ints, aim: float
) -> Iterator[tuple[Floats, Floats]]:
    """Coefficients and the dual variables of `rows` after each step; then the last again, with exact zeros.

    Other rows keep their dual variables, and other columns must be 0. If that leaves no minimum, the
    steps end early, far along the direction that shows it.
    """
    coef, l2, count = start.coef[columns], program.l2[columns], len(rows)
    A = WorkingBlock.of(program.table, rows, columns, program.l1[columns], l2)
    kinked = columns[A.kinked]
    target = np.concatenate([start.residual[rows], -start.coef[kinked]])
    low = np.concatenate([program.low[rows], -program.l1[kinked]])
    high = np.concatenate([program.high[rows], program.l1[kinked]])
    linear_term = A.rotate(start.correlation[columns] - l2 * coef) - A.rows_transpose_times(start.dual[rows])
    gap_scale = program.gap_scale(start)
    reach = program.reach[columns] * (gap_scale + np.abs(coef).max())
    runaway = 1e6 * (1 + np.abs(target).max()) if count < program.row_count else np.inf
    task = _Subprogram(A, target, low, high, l2, linear_term)
    for move, dual in _central_path(task, aim * gap_scale, reach):
        moved = np.zeros(len(start.coef))
        moved[columns] = coef + A.unrotate(move)
        yield moved, dual[:count]
        if np.abs(move).max() > runaway:
            break
    # Of a coefficient and its dual variable's distance from the bound, one is on its way to 0.
    slack, moved = 1 - np.abs(dual[count:]) / program.l1[kinked], moved.copy()
    moved[kinked[np.abs(moved[kinked]) < slack * np.sqrt(aim) * np.abs(moved).max(initial=gap_scale)]] = 0
    yield moved, dual[:count]


def _central_path(task: _Subprogram, tolerance: float, reach: Floats) -> Iterator[tuple[Floats, Floats]]:
    """The move and the dual variables after each step along the central path."""
    move, linear = np.zeros(len(task.l2)), not task.l2.any()
    parts, slacks = _centred_start(task, tolerance)
    shares = parts * slacks / np.vdot(parts, slacks)
    for step in range(_MAX_STEPS):
        dual, products = task.low + slacks[1], parts * slacks
        imbalance = task.linear_term + task.A.transpose_times(dual) - task.l2 * move
        gap, unbalanced = products.sum(), np.abs(imbalance) @ reach
        if step:
            yield move, dual
            if gap + unbalanced <= tolerance or gap <= 1e-4 * tolerance:
                return
        careful = gap < unbalanced and gap < 1e6 * tolerance
        newton = _newton(task, move, parts, slacks, imbalance, careful)

        _, d_parts, d_slacks = newton(-products)
        forth, back = _longest_steps(parts, slacks, d_parts, d_slacks, linear)
        progress = np.vdot(parts + forth * d_parts, slacks + back * d_slacks) / gap

        d_move, d_parts, d_slacks = newton(progress**3 * gap * shares - products - d_parts * d_slacks)
        longest = _longest_steps(parts, slacks, d_parts, d_slacks, linear)
        forth, back = (_TO_BOUNDARY * size for size in longest)
        move, parts, slacks = move + forth * d_move, parts + forth * d_parts, slacks + back * d_slacks


def _centred_start(task: _Subprogram, least: float) -> tuple[Floats, Floats]:
    """Parts and slacks whose products are equal, but smaller for the lightest rows."""
    width, size, rows = task.high - task.low, np.abs(task.target), len(task.A.dense)
    usual = 2 * (width[:rows] @ size[:rows] + least) / rows
    product = usual * np.minimum(1, 10 * width / width[:rows].mean())
    blur = 2 * product / width
    parts = (blur + blur**2 / (np.hypot(size, blur) + size)) / 2 + np.maximum(_SIGNS * task.target, 0)
    return parts, product / parts


def _newton(
    task: _Subprogram, move: Floats, parts: Floats, slacks: Floats, imbalance: Floats, careful: bool
) -> Callable[[Floats], tuple[Floats, Floats, Floats]]:
    """Factor once; return the step in (move, parts, slacks) for a wanted change in parts · slacks."""
    ratio = parts / slacks
    solve = task.A.factor(1 / (ratio[0] + ratio[1]), task.l2)
    drift = task.target - task.A.times(move) - parts[0] + parts[1]

    def step(wanted: Floats) -> tuple[Floats, Floats, Floats]:
        direct = wanted / slacks
        d_move, d_dual = solve(drift - direct[0] + direct[1], imbalance)
        if careful:  # near the end the equations lose digits, which one step of refinement recovers
            more = solve(0 * drift, imbalance + task.A.transpose_times(d_dual) - task.l2 * d_move)
            d_move, d_dual = d_move + more[0], d_dual + more[1]
        d_slacks = _SIGNS * -d_dual
        return d_move, direct - ratio * d_slacks, d_slacks

    return step


def _longest_steps(
    parts: Floats, slacks: Floats, d_parts: Floats, d_slacks: Floats, linear: bool
) -> tuple[float, float]:
    """How far the primal and the dual can go. A ridge ties them together."""
    primal, dual = 1 / max(1.0, -(d_parts / parts).min()), 1 / max(1.0, -(d_slacks / slacks).min())
    return (primal, dual) if linear else (min(primal, dual), min(primal, dual))
