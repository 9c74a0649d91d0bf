"""A primal-dual interior-point method (Mehrotra's predictor and corrector) on some rows and columns.

An L1 term is the absolute loss of one more row, with a target of 0 and a single 1, so both are treated alike.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from costfit.arrays import Floats, Ints
from costfit.solvers.absolute.block import Block
from costfit.solvers.absolute.program import OUTLIER, Point, Program

MAX_STEPS = 100
TO_BOUNDARY = 0.9995


@dataclass(frozen=True)
class _Subprogram:
    """Over the move d, minimise Σ max(high·r, low·r) + dᵀ·l2·d / 2 − force·d, where r = target − A·d."""

    A: Block
    target: Floats
    low: Floats
    high: Floats
    l2: Floats
    force: Floats
    """The pull of the rows that were left out, less that of the ridge."""


def interior_steps(
    program: Program, start: Point, rows: Ints, columns: Ints, tolerance: float
) -> Iterator[tuple[Floats, Floats]]:
    """Coefficients and the dual numbers of `rows` after each step, the last with exact zeros.

    Other rows keep their dual numbers, and other columns must be 0. If that leaves no minimum, the
    steps end early, far along the direction that shows it.
    """
    coef, l1, l2, count = start.coef[columns], program.l1[columns], program.l2[columns], len(rows)
    A = Block.of(program.table, rows, columns, l1, l2)
    kinked = columns[A.kinked]
    target = np.concatenate([start.residual[rows], -start.coef[kinked]])
    low = np.concatenate([program.low[rows], -program.l1[kinked]])
    high = np.concatenate([program.high[rows], program.l1[kinked]])
    force = A.rotate(start.pull[columns] - l2 * coef) - A.pull_of_rows(start.dual[rows])
    yardstick = program.yardstick(start)
    reach = np.maximum(program.reach[columns], 1) * yardstick
    for move, dual in _follow(_Subprogram(A, target, low, high, l2, force), tolerance * yardstick, reach):
        moved = np.zeros_like(start.coef)
        moved[columns] = coef + A.unrotate(move)
        yield moved, dual[:count]
    # Of a coefficient and its dual number's distance from the bound, one is on its way to 0.
    slack = 1 - np.abs(dual[count:]) / program.l1[kinked]
    moved[kinked[np.abs(moved[kinked]) < slack * np.minimum(yardstick, 1) * np.sqrt(tolerance)]] = 0


def _follow(task: _Subprogram, tolerance: float, reach: Floats) -> Iterator[tuple[Floats, Floats]]:
    """Follow the central path, on which each part of a residual times its dual's room is the same."""
    A, move, linear = task.A, np.zeros(len(task.l2)), not task.l2.any()
    parts, room = _centred_start(task, tolerance)
    residual, runaway = task.target, 1e6 * (1 + np.abs(task.target).max())
    for step in range(MAX_STEPS + 1):
        dual = task.low + room[1]
        imbalance = task.force + A.transpose_times(dual) - task.l2 * move
        products = parts * room
        gap = products.sum()
        if step:
            yield move, dual
            solved = gap <= tolerance and np.abs(imbalance) @ reach <= tolerance
            if solved or gap <= 1e-4 * tolerance or np.abs(residual).max() > runaway:
                return
        newton = _newton(task, parts, room, residual, imbalance)
        _, d_parts, d_room = newton(-products)
        primal, dual_length = _longest_steps(parts, room, d_parts, d_room, linear)
        progress = np.vdot(parts + primal * d_parts, room + dual_length * d_room) / gap
        aim = progress**3 * gap / products.size
        d_move, d_parts, d_room = newton(aim - products - d_parts * d_room)
        primal, dual_length = _longest_steps(parts, room, d_parts, d_room, linear)
        primal, dual_length = TO_BOUNDARY * primal, TO_BOUNDARY * dual_length
        move, parts, room = move + primal * d_move, parts + primal * d_parts, room + dual_length * d_room
        residual = task.target - A.times(move)


def _centred_start(task: _Subprogram, least: float) -> tuple[Floats, Floats]:
    """Each residual as a part above 0 less a part below, and each dual's room to its upper and lower bound."""
    width, size, rows = task.high - task.low, np.abs(task.target), len(task.A.dense)
    product = (width[:rows] @ np.minimum(size[:rows], OUTLIER) + least) / rows * 2
    blur = 2 * product / width
    small = (blur + blur**2 / (np.hypot(size, blur) + size)) / 2
    parts = small + np.maximum(_SIGNS * task.target, 0)
    return parts, product / parts


_SIGNS = np.array([[1.0], [-1.0]])


def _newton(
    task: _Subprogram, parts: Floats, room: Floats, residual: Floats, imbalance: Floats
) -> Callable[[Floats], tuple[Floats, Floats, Floats]]:
    """Factor once; return the step in (move, parts, room) for a wanted change in parts · room."""
    ratio = parts / room
    solve = task.A.factor(1 / (ratio[0] + ratio[1]), task.l2)
    drift = residual - parts[0] + parts[1]

    def step(wanted: Floats) -> tuple[Floats, Floats, Floats]:
        direct = wanted / room
        d_move, d_dual = solve(drift - direct[0] + direct[1], imbalance)
        d_room = -_SIGNS * d_dual
        return d_move, direct - ratio * d_room, d_room

    return step


def _longest_steps(
    parts: Floats, room: Floats, d_parts: Floats, d_room: Floats, linear: bool
) -> tuple[float, float]:
    """How far the primal and the dual can go. A ridge ties them together."""
    primal, dual = 1 / max(1.0, -(d_parts / parts).min()), 1 / max(1.0, -(d_room / room).min())
    return (primal, dual) if linear else (min(primal, dual),) * 2
