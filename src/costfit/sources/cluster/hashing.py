"""Random draws by hashing, so that every worker gets the same draw for a group from its label alone."""

import numpy as np
import polars as pl
from numpy.typing import NDArray

from costfit.support.arrays import Floats, Ints

Keys = NDArray[np.uint64]

_GOLDEN = 0x9E3779B97F4A7C15  # SplitMix64's increment


def scramble(keys: Keys | Ints, *salts: int) -> Keys:
    """Bits that look independent for other keys and for other salts: SplitMix64's mixer, applied per salt."""
    bits = keys.astype(np.uint64)
    for salt in (0, *salts):
        bits += np.uint64((int(salt) + 1) * _GOLDEN % 2**64)
        for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
            bits ^= bits >> np.uint64(shift)
            bits *= np.uint64(factor)
        bits ^= bits >> np.uint64(31)
    return bits


def chance(keys: Keys | Ints, *salts: int) -> Floats:
    """A uniform draw from 0 to 1 for each key."""
    return (scramble(keys, *salts) >> np.uint64(11)) * 2.0**-53


def group_keys(labels: pl.Series | None, rows: Ints) -> Keys:
    """A key for each row from its group's label, an Enum. A row without one is a group of its own."""
    keys = scramble(rows)
    if labels is None:
        return keys
    # SipHash under a fixed key: unlike Python's and polars' hashes, the same in every process and release.
    from pandas.util import hash_array

    assert isinstance(labels.dtype, pl.Enum)
    by_level = hash_array(labels.dtype.categories.to_numpy(), categorize=False)
    keys[labels.is_not_null().to_numpy()] = by_level[labels.drop_nulls().to_physical().to_numpy()]
    return keys
