"""Columns of numbers taken many at a time, so that a wide table costs no call of Python for each."""

from collections.abc import Iterator, Sequence

import numpy as np
import polars as pl

from costfit.support.arrays import Floats
from costfit.support.numerics import weighted_quantile

_BLOCK_CELLS = 50_000  # 400 kB, so that a block and a few working copies stay in the cache


def number_names(features: pl.DataFrame) -> list[str]:
    return [name for name, kind in zip(features.columns, features.dtypes, strict=True) if kind.is_float()]


def number_blocks(features: pl.DataFrame, names: Sequence[str]) -> Iterator[tuple[slice, Floats]]:
    """Some of `names`, and their values with a row for each: NaN where missing, and not to be written to."""
    size = max(_BLOCK_CELLS // max(features.height, 1), 1)
    for first in range(0, len(names), size):
        some = slice(first, first + size)
        if len(own := list(names[some])) == 1:
            yield some, features.get_column(own[0]).to_numpy()[None]
        else:
            yield some, np.ascontiguousarray(features[own].to_numpy().T, np.float64)


def block_quantiles(block: Floats, weight: Floats, shares: Floats) -> Floats:
    """The `weighted_quantile` of each row of a block, without its missing values; zeros where all are."""
    present, quantiles = ~np.isnan(block), np.zeros((len(block), len(shares)))
    counts = present.sum(axis=1)
    if len(block) == 1 or np.ptp(weight) > 0:
        for row in np.flatnonzero(counts):
            quantiles[row] = weighted_quantile(block[row], weight * present[row], shares)
        return quantiles
    ordered = np.sort(block)  # missing values come last
    for count in np.unique(counts[counts > 0]):
        places = weighted_quantile(np.arange(count, dtype=float), np.ones(count), shares)
        own = ordered[counts == count]
        lower, upper = own[:, np.floor(places).astype(int)], own[:, np.ceil(places).astype(int)]
        quantiles[counts == count] = lower / 2 + upper / 2
    return quantiles
