"""The products between rows, which stand for all the columns of a ridge on a wide table."""

from collections.abc import Callable
from functools import partial

import numpy as np

from costfit.support.arrays import Floats, Ints, Mask
from costfit.support.threads import spread

_CHUNK_CELLS = 200_000  # they and a weighted copy stay in the cache
_DOMINANT = 1e-4  # of the usual ridge; below it, a column's products would round off the others'


def are_dominant(ridge: Floats) -> Mask:
    """Which columns must stay out of the products: free ones, and those with by far the lightest ridge."""
    return ridge <= _DOMINANT * np.quantile(ridge, 0.9)


def row_products(take: Callable[[Ints], Floats], count: int, inverse_ridge: Floats) -> list[Floats]:
    """Σ z·zᵀ / ridge over the columns, for each fit. `take` gives columns of `count` cells, each as a row."""
    products, used = (
        [np.zeros((count, count)) for _ in inverse_ridge],
        np.flatnonzero(inverse_ridge.any(axis=0)),
    )

    def add(cells: Floats, roots: Floats, fit: int) -> None:
        weighted = cells * roots[fit, :, None]
        products[fit] += weighted.T @ weighted

    for some in np.array_split(used, len(used) // max(_CHUNK_CELLS // count, count) + 1):
        spread(partial(add, take(some), np.sqrt(inverse_ridge[:, some])), range(len(products)))
    return products
