"""Columns and slopes rounded to 16 bits: a quarter of the memory to read, and integer products.

Columns are stored as groups × pairs of rows × SINGLE_LANES × 2, so that each lane holds a column, and one
instruction serves two rows. In any block of rows, a rounded vector is at most LEVELS long. So a block's
product fits in 32 bits.
"""

import numpy as np

from costfit.solvers.kernels.blocks import BLOCK_ROWS, centre_block
from costfit.solvers.kernels.compiling import kernel, subroutine
from costfit.solvers.kernels.lanes import LANES, SINGLE_LANES, add_pairs, load, prefetch, repeat, store
from costfit.solvers.kernels.table import KernelTable
from costfit.support.arrays import Floats, Ints, Mask, Singles

LEVELS = 32_000
_BLOCK_PAIRS = BLOCK_ROWS // 2
_AHEAD = 2_048  # pairs of cells


@kernel
def round_columns(
    table: KernelTable, start: int, stop: int, centre: Floats, scale: Floats, out: Ints, steps: Floats
) -> None:
    """Fill in these groups of `out` with the standardised columns in whole steps, and fill in `steps`."""
    block, whole = np.zeros((SINGLE_LANES, 2 * out.shape[1])), np.empty(2 * out.shape[1], np.int16)
    pairs = whole.view(np.int32)
    for group in range(start, stop):
        first = group * SINGLE_LANES
        some = centre[first : first + SINGLE_LANES]
        centre_block(table, first * table.column_step, len(table.v), some, block)
        for lane in range(len(some)):
            _standardise(block[lane], table.v, 1 / scale[first + lane])
            steps[first + lane] = _round(block[lane], whole)
            for i in range(len(pairs)):
                out[group, i, lane] = pairs[i]


@kernel
def round_slopes(slopes: Floats, out: Ints, steps: Singles) -> None:
    """Fill in a row of `out` with each fit's slopes in whole steps, and fill in `steps`."""
    for fit in range(len(slopes)):
        steps[fit] = _round(slopes[fit], out[fit])


@subroutine
def _standardise(cells: Floats, v: Floats, factor: float) -> None:
    for i in range(len(v)):
        cells[i] = cells[i] * factor if v[i] > 0 else 0.0


@subroutine
def _round(values: Floats, out: Ints) -> float:
    largest = 0.0
    for first in range(0, len(values), BLOCK_ROWS):
        some, squares = values[first : first + BLOCK_ROWS], 0.0
        for i in range(len(some)):
            squares += some[i] * some[i]
        largest = max(largest, squares)
    step = np.sqrt(largest) / LEVELS
    factor = 1 / max(step, 1e-150)
    for i in range(len(values)):
        out[i] = np.int32(np.rint(values[i] * factor))
    return step


@kernel
def rounded_products(
    groups: Ints,
    start: int,
    stop: int,
    steps: Singles,
    slopes: Ints,
    units: Singles,
    factors: Singles,
    out: Singles,
) -> None:
    """For the columns in these groups, out[fit, 1 + j] = column j @ slopes[:, fit], times its factor.

    `steps` are those of the columns, and `units` those of the slopes.
    """
    whole, sums = np.empty((LANES, SINGLE_LANES), np.int32), np.empty(LANES * SINGLE_LANES, np.float32)
    flat = whole.ravel()
    for group in range(start, stop):
        _group_products(groups[group], slopes, whole, flat, sums)
        _scale(sums, steps[group * SINGLE_LANES :], units, factors, out, 1 + group * SINGLE_LANES)


@subroutine
def _group_products(cells: Ints, slopes: Ints, whole: Ints, flat: Ints, sums: Singles) -> None:
    for t in range(LANES * SINGLE_LANES):
        sums[t] = 0
    for first in range(0, len(cells), _BLOCK_PAIRS):
        _block_products(cells[first : first + _BLOCK_PAIRS], slopes[first:], whole)
        for t in range(LANES * SINGLE_LANES):
            sums[t] += np.float32(flat[t])


@subroutine
def _block_products(cells: Ints, slopes: Ints, out: Ints) -> None:
    """The sums of all twelve fits stay in registers, so that a cell is loaded once."""
    a = b = c = d = e = f = g = h = i = j = k = m = repeat(0, out)
    for pair in range(len(cells)):
        prefetch(cells, pair * SINGLE_LANES + _AHEAD)
        x, by = load(cells, pair), slopes[pair]
        a, b, c = add_pairs(a, x, by[0]), add_pairs(b, x, by[1]), add_pairs(c, x, by[2])
        d, e, f = add_pairs(d, x, by[3]), add_pairs(e, x, by[4]), add_pairs(f, x, by[5])
        g, h, i = add_pairs(g, x, by[6]), add_pairs(h, x, by[7]), add_pairs(i, x, by[8])
        j, k, m = add_pairs(j, x, by[9]), add_pairs(k, x, by[10]), add_pairs(m, x, by[11])
    for fit, total in enumerate((a, b, c, d, e, f, g, h, i, j, k, m)):
        store(out, fit, total)


@subroutine
def _scale(sums: Singles, steps: Singles, units: Singles, factors: Singles, out: Singles, first: int) -> None:
    for fit in range(len(out)):
        own, factor, scaled, unit = (
            sums[fit * SINGLE_LANES :],
            factors[fit, first:],
            out[fit, first:],
            units[fit],
        )
        prefetch(factor, 2 * SINGLE_LANES)
        prefetch(scaled, 2 * SINGLE_LANES)
        for lane in range(min(SINGLE_LANES, len(steps))):
            scaled[lane] = own[lane] * steps[lane] * unit * factor[lane]


@kernel
def mark_above(now: Singles, before: Singles, reach: float, levels: Floats, inside: Ints, out: Mask) -> None:
    """Whether |now + reach · (now − before)| exceeds the fit's level, for the columns not named `inside`."""
    for fit in range(len(now)):
        level, ahead = np.float32(levels[fit]), np.float32(reach)
        for j in range(now.shape[1]):
            out[fit, j] = abs(now[fit, j] + ahead * (now[fit, j] - before[fit, j])) > level
        for j in inside[fit]:
            out[fit, j] = False
