"""Sums of columns and of their products, fold by fold: what moments and curvature are made of."""

import numpy as np

from costfit.solvers.kernels.compiling import kernel
from costfit.solvers.kernels.table import KernelTable, stored_cells
from costfit.support.arrays import Floats, Ints

_GATHERED_ROWS = 128  # few enough that rows stored side by side stay cached from one column to the next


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
def gather(table: KernelTable, rows: Ints, centre: Floats, coef: Floats) -> tuple[Floats, Floats]:
    """A column of ones and the centred dense columns of these rows, transposed; and the rows' scores."""
    block, score = np.empty((1 + table.width, len(rows))), np.empty(len(rows))
    for t in range(len(rows)):
        total = coef[0]
        for cell in stored_cells(table, rows[t]):
            total += table.values[cell] * coef[1 + table.width + table.columns[cell]]
        block[0, t], score[t] = 1.0, total
    together = max(len(rows), 1) if table.row_step == 1 else _GATHERED_ROWS
    for first in range(0, len(rows), together):
        some, scores = rows[first : first + together], score[first:]
        for j in range(table.width):
            cells, middle, out = table.dense[j * table.column_step :], centre[j], block[1 + j, first:]
            for t in range(len(some)):
                out[t] = cells[np.uint64(some[t] * table.row_step)] - middle
            for t in range(len(some)):
                scores[t] += out[t] * coef[1 + j]
    return block, score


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
