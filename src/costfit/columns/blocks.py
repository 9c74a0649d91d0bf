"""Columns of numbers taken many at a time, so that a wide table costs no call of Python for each."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np
import polars as pl

from costfit.support.arrays import Floats, Ints, Mask
from costfit.support.numerics import weighted_quantile

_BLOCK_CELLS = 50_000  # 400 kB, so that a block and a few working copies stay in the cache
_FEW = 50  # columns; so many are fetched singly in the time that polars takes to wake its threads
_LONG = 2_000  # rows; sorting so many takes about as long as the calls that examine a column


def number_names(features: pl.DataFrame) -> list[str]:
    return [name for name, kind in zip(features.columns, features.dtypes, strict=True) if kind.is_float()]


def number_blocks(features: pl.DataFrame, names: Sequence[str]) -> Iterator[tuple[slice, Floats]]:
    """Some of `names`, and their values with a row for each: NaN where missing, and not to be written to."""
    size = max(_BLOCK_CELLS // max(features.height, 1), 1)
    for first in range(0, len(names), size):
        some = slice(first, first + size)
        if len(own := list(names[some])) == 1:
            yield some, features.get_column(own[0]).to_numpy()[None]
        elif len(own) <= _FEW:
            yield some, np.array([features.get_column(name).to_numpy() for name in own], np.float64)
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


def block_ranks(block: Floats, weight: Floats) -> tuple[Ints, Floats]:
    """Each value's place among the distinct ones of its row, and its midrank; for a block with none missing.

    A midrank is the share of the weight on lower values, plus half of that on equal ones.
    """
    order = np.argsort(block)
    ordered, is_new = np.take_along_axis(block, order, axis=1), np.ones(block.shape, bool)
    is_new[:, 1:] = ordered[:, 1:] > ordered[:, :-1]
    places = np.empty_like(order)
    np.put_along_axis(places, order, np.cumsum(is_new, axis=1) - 1, axis=1)
    at_place = block_sums(places, weight, block.shape[1])
    midranks = (np.cumsum(at_place, axis=1) - at_place / 2) / weight.sum()
    return places, np.take_along_axis(midranks, places, axis=1)


def block_sums(cells: Ints, summands: Floats, count: int) -> Floats:
    """For each row of `cells`, the sum of the amounts in each cell from 0 to `count` − 1."""
    apart = cells + count * np.arange(len(cells))[:, None]
    sums = np.bincount(apart.ravel(), np.tile(summands, len(cells)), count * len(cells))
    return sums.astype(np.float64, copy=False).reshape(-1, count)


def screened(features: pl.DataFrame, is_ruled_out: Callable[[Floats], Mask]) -> pl.DataFrame:
    """The columns that remain to be examined one by one. `is_ruled_out` sees blocks with no value missing.

    A table of long columns is left whole, since examining a column then costs no more than screening it.
    """
    if features.height > _LONG:
        return features
    names = np.array(number_names(features), object)
    out: set[str] = set()
    for some, block in number_blocks(features, names.tolist()):
        if (complete := ~np.isnan(block).any(axis=1)).any():
            out.update(names[some][complete][is_ruled_out(block[complete])])
    return pl.DataFrame([features.get_column(name) for name in features.columns if name not in out])
