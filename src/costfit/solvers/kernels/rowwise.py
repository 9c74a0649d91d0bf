"""Loops over chosen rows, for the absolute loss."""

from typing import NamedTuple

from costfit.solvers.kernels.compiling import kernel
from costfit.support.arrays import Floats, Ints, Mask


class RowMajor(NamedTuple):
    """A dense block, then a sparse one by rows, whose `columns` count on from the dense block's."""

    dense: Floats
    starts: Ints
    columns: Ints
    values: Floats


@kernel
def add_rows(Z: RowMajor, rows: Ints, amounts: Floats, total: Floats) -> None:
    """total += Σ amount · z over the given rows."""
    for k in range(len(rows)):
        i, amount = rows[k], amounts[k]
        for j in range(Z.dense.shape[1]):
            total[j] += amount * Z.dense[i, j]
        for at in range(Z.starts[i], Z.starts[i + 1]):
            total[Z.columns[at]] += amount * Z.values[at]


@kernel
def gather_rows(Z: RowMajor, rows: Ints, place: Ints, block: Floats) -> None:
    """Copy these rows into a dense block of zeros. Column j goes to place[j], or nowhere if that is −1."""
    for k in range(len(rows)):
        i = rows[k]
        for j in range(Z.dense.shape[1]):
            if place[j] >= 0:
                block[k, place[j]] = Z.dense[i, j]
        for at in range(Z.starts[i], Z.starts[i + 1]):
            if place[Z.columns[at]] >= 0:
                block[k, place[Z.columns[at]]] = Z.values[at]


@kernel
def fill_quotas(Z: RowMajor, order: Ints, residual: Floats, quotas: Ints, chosen: Mask) -> None:
    """Choose rows, in the given order, until each sparse column has its quota below the fit and above it."""
    for i in order:
        side = int(residual[i] > 0)
        for at in range(Z.starts[i], Z.starts[i + 1]):
            if quotas[Z.columns[at], side] > 0:
                quotas[Z.columns[at], side] -= 1
                chosen[i] = True
