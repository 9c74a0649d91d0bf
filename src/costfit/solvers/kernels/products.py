"""Sums of columns and of their products, fold by fold: what moments and curvature are made of."""

import numpy as np

from costfit.solvers.kernels.blocks import NOTHING_AHEAD, TILE, add_product
from costfit.solvers.kernels.compiling import kernel, subroutine
from costfit.solvers.kernels.lanes import LANES, load, repeat, store
from costfit.solvers.kernels.table import KernelTable, stored_cells
from costfit.support.arrays import Floats, Ints

_PANEL_ROWS = 160  # two panels then fit in the first-level cache, and most folds of a chunk in one
_GATHERED_COLUMNS = 12  # read side by side: few enough for the processor to prefetch each


@kernel
def sort_by_fold(table: KernelTable, start: int, stop: int, fold_count: int) -> tuple[Ints, Ints]:
    """These rows, less those of weight 0, as (order, ends): fold k has order[ends[k] : ends[k + 1]]."""
    ends, order = np.zeros(fold_count + 2, np.int64), np.zeros(stop - start, np.int64)
    for i in range(start, stop):
        ends[table.fold[i] + 2] += table.v[i] > 0
    for k in range(fold_count):
        ends[k + 2] += ends[k + 1]
    for i in range(start, stop):
        if table.v[i] > 0:
            order[ends[table.fold[i] + 1]] = i
            ends[table.fold[i] + 1] += 1
    return order, ends[:-1]


@kernel
def gather(table: KernelTable, rows: Ints, centres: Floats) -> Floats:
    """For each of these neighbouring rows: a 1, its dense cells less its fold's centres, and a spare cell."""
    block, first, last = np.empty((len(rows), table.width + 2)), len(table.y), -1
    for row in rows:
        first, last = min(first, row), max(last, row)
    place = np.zeros(max(last + 1 - first, 0), np.int64)
    for t in range(len(rows)):
        place[rows[t] - first], block[t, 0] = t + 1, 1.0
    _fill(table, first, place, centres, block)
    return block


@subroutine
def _fill(table: KernelTable, first: int, place: Ints, centres: Floats, block: Floats) -> None:
    together = _GATHERED_COLUMNS if table.row_step == 1 else max(table.width, 1)
    for column in range(0, table.width, together):
        for i in range(len(place)):  # in the order of memory
            if place[i]:
                cells = table.dense[(first + i) * table.row_step + column * table.column_step :]
                out, centre = block[place[i] - 1, 1 + column :], centres[table.fold[first + i], column:]
                for j in range(min(together, table.width - column)):
                    out[j] = cells[np.uint64(j * table.column_step)] - centre[j]


@kernel
def add_dense_products(block: Floats, root: Floats, ends: Ints, width: int, lower: Floats) -> None:
    """Add Σ root²·x·xᵀ over the block's first `width` columns to the lower triangle of each fold's matrix.

    Fold k has the rows ends[k] : ends[k + 1]. The columns are cut into panels that are LANES wide.
    """
    panels, tile = np.zeros((-(-width // LANES), _PANEL_ROWS + 1, LANES)), np.zeros((LANES, LANES))
    for k in range(len(ends) - 1):
        for first in range(ends[k], ends[k + 1], _PANEL_ROWS):
            rows = slice(first, min(first + _PANEL_ROWS, ends[k + 1]))
            _add_panel_products(block[rows], root[rows], width, panels, tile, lower[k])


@subroutine
def _add_panel_products(
    block: Floats, root: Floats, width: int, panels: Floats, tile: Floats, lower: Floats
) -> None:
    whole = width // LANES
    for t in range(len(root)):
        for p in range(whole):
            store(panels[p], t, load(block[t], p) * root[t])
        for j in range(width % LANES):
            panels[whole, t, j] = block[t, whole * LANES + j] * root[t]
    for p in range(len(panels)):
        height = min(LANES, width - p * LANES)
        columns = panels[p, : len(root), : -(-height // TILE) * TILE].T
        for q in range(p + 1):
            add_product(columns, panels[q], tile, root, NOTHING_AHEAD)
            for i in range(height):
                out = lower[p * LANES + i, q * LANES :]
                if q < p:
                    store(out, 0, load(out, 0) + load(tile, i))
                else:
                    for j in range(i + 1):
                        out[j] += tile[i, j]
                store(tile, i, repeat(0.0, tile))


@kernel
def add_sparse_scores(table: KernelTable, rows: Ints, coef: Floats, scores: Floats) -> None:
    for t in range(len(rows)):
        total = 0.0
        for cell in stored_cells(table, rows[t]):
            total += table.values[cell] * coef[table.columns[cell]]
        scores[t] += total


@kernel
def add_sparse_moments(table: KernelTable, start: int, stop: int, sums: Floats) -> None:
    """Over stored cells, sums[fold, column] = their count, the first, Σ v, and Σ v·d, Σ v·d² from it."""
    for i in range(start, stop):
        k, v = table.fold[i], table.v[i]
        if v == 0:
            continue
        for cell in stored_cells(table, i):
            j = table.columns[cell]
            if sums[k, j, 0] == 0:
                sums[k, j, 1] = table.values[cell]
            gap = table.values[cell] - sums[k, j, 1]
            sums[k, j, 0] += 1
            sums[k, j, 2] += v
            sums[k, j, 3] += v * gap
            sums[k, j, 4] += v * gap * gap


@kernel
def add_dense_moments(table: KernelTable, rows: Ints, ends: Ints, anchor: Floats, sums: Floats) -> None:
    """For rows sorted by fold, add Σ v·d and Σ v·d² to sums[fold], d being the distance from anchor[fold].

    The target follows the dense columns. A column serves all folds while it is in the cache.
    """
    weights = np.empty(len(rows))
    for t in range(len(rows)):
        weights[t] = table.v[rows[t]]
    for j in range(table.width + 1):
        cells, step = (
            (table.dense[j * table.column_step :], table.row_step) if j < table.width else (table.y, 1)
        )
        for k in range(len(ends) - 1):
            some, v = rows[ends[k] : ends[k + 1]], weights[ends[k] :]
            middle, gaps, squares = anchor[k, j], 0.0, 0.0
            for t in range(len(some)):
                gap = cells[np.uint64(some[t] * step)] - middle
                gaps += v[t] * gap
                squares += v[t] * gap * gap
            sums[k, 0, j] += gaps
            sums[k, 1, j] += squares


@kernel
def add_sparse_products(
    table: KernelTable, rows: Ints, root: Floats, leading: Floats, place: Ints, lower: Floats, sums: Floats
) -> None:
    """Add the sparse columns' rows of Σ h·x·xᵀ to its `lower` triangle, where h = root².

    `leading` holds the dense columns that lead the matrix, times root. `place` is each sparse column's
    position in the matrix, or 0 if it has none. Every sparse column adds Σ h·x and Σ h·x² to `sums`.
    """
    places, cells = np.empty(len(place), np.uint32), np.empty(len(place))
    for t in range(len(rows)):
        count = 0
        for cell in stored_cells(table, rows[t]):
            j, value = table.columns[cell], table.values[cell] * root[t]
            sums[j, 0] += value * root[t]
            sums[j, 1] += value * value
            places[count], cells[count] = place[j], value
            count += place[j] > 0
        for a in range(count):
            at, value = places[a], cells[a]
            for j in range(leading.shape[1]):
                lower[at, j] += value * leading[t, j]
            for b in range(a + 1):
                lower[at, places[b]] += value * cells[b]


@kernel
def standardise_products(matrix: Floats, offset: Floats, scale: Floats) -> None:
    """Turn the lower triangle of Σ h·x·xᵀ into all of Σ h·z·zᵀ: z = (x − offset) / scale, and x₀ = 1."""
    total = matrix[0, 0]
    for i in range(len(matrix) - 1, 0, -1):
        centred = matrix[i, 0] - offset[i] * total
        for j in range(1, i + 1):
            product = matrix[i, j] - offset[i] * matrix[j, 0] - offset[j] * centred
            matrix[i, j] = matrix[j, i] = product / (scale[i] * scale[j])
        matrix[i, 0] = matrix[0, i] = centred / scale[i]
