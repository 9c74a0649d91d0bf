"""Single-precision numbers as the decimals that they were made from: 428.1, not 428.1000061."""

import numpy as np
import polars as pl

from costfit.support.arrays import Floats

_CHUNK = 2**14  # stays in the processor's cache
_POWERS = np.array([float(10**power) for power in range(23)])  # those that a double holds exactly


def widened(singles: np.ndarray) -> Floats:
    """Each number as the shortest decimal that rounds to it. Arithmetic is quicker than text."""
    doubles = np.empty(len(singles))
    for start in range(0, len(singles), _CHUNK):
        doubles[start : start + _CHUNK] = _shortest(singles[start : start + _CHUNK].astype(np.float32))
    return doubles


def _shortest(singles: np.ndarray) -> Floats:
    exact = singles.astype(np.float64)
    size = np.abs(exact)
    usual = (size >= 1e-13) & (size < 1e6)
    scale = _POWERS[8 - np.floor(np.log10(np.where(usual, size, 1))).astype(np.intp)]
    best = np.rint(exact * scale) / scale  # nine digits always suffice
    for _ in range(3):  # six digits or fewer are always found by rounding to six
        scale /= 10
        rounded = np.rint(exact * scale) / scale
        best = np.where(rounded.astype(np.float32) == singles, rounded, best)
    if (extreme := ~usual & (size > 0)).any():
        best[extreme] = pl.Series(singles[extreme]).cast(pl.String).cast(pl.Float64).to_numpy()
    return best
