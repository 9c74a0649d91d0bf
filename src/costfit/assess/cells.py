"""One column cut into a few cells, and how much of the target those cells alone explain."""

import numpy as np

from costfit.assess.tallies import Tally, cell_sums
from costfit.columns.sample import Sample
from costfit.support.arrays import Floats, Ints


def sides(tally: Tally) -> tuple[tuple[Floats, Floats], tuple[Floats, Floats]]:
    """(weight, total) below and above each cut between neighbouring values."""
    below = np.cumsum(tally.weight)[:-1], np.cumsum(tally.total)[:-1]
    above = np.cumsum(tally.weight[::-1])[-2::-1], np.cumsum(tally.total[::-1])[-2::-1]
    return below, above


def explained_by_cut(tally: Tally) -> Floats:
    """For each cut, Σ total² / weight over its two sides: the larger, the smaller the squared error."""
    return np.sum([total**2 / weight for weight, total in sides(tally)], axis=0)


def cut_cells(values: Floats, cut: float) -> Ints:
    """0 up to the cut, 1 above it, and 2 where the value is missing."""
    return np.where(np.isnan(values), 2, values > cut)


def explained_share(cell: Ints, sample: Sample) -> float:
    """The adjusted R² of the cells' means. Cells that are nearly as many as the cases explain nothing."""
    y, weight = sample.y, sample.weight
    centred = y - np.average(y, weights=weight)
    size, total = cell_sums(cell, centred, weight)
    cases, cells, spread = np.maximum(sample.cases, 1).sum(), np.count_nonzero(size), weight @ centred**2
    if spread == 0 or cells > cases / 2:
        return 0.0
    left = weight @ (centred - total[cell] / size[cell]) ** 2
    return float(1 - left / spread * (cases - 1) / (cases - cells))
