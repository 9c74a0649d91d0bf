"""Counting groups and assigning them to folds, without any process seeing them all.

Random draws are made by hashing, so every worker gets the same draw for a group from its label alone.
"""

from typing import Self

import numpy as np
import polars as pl
from msgspec import Struct
from numpy.typing import NDArray

from costfit.support.arrays import Floats, Ints

Keys = NDArray[np.uint64]

_GOLDEN = 0x9E3779B97F4A7C15  # SplitMix64's increment

COUNTED_GROUPS = 65_536
"""Up to here a count is exact; beyond, its standard error is 1 / √65,536, or 0.4%."""
LISTED_GROUPS = 2_000
"""Up to here the groups of a class go to the folds in turn; beyond, hashing balances them well enough."""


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


class KeySketch(Struct, frozen=True):
    """A k-minimum-values sketch: keys are uniform, so the smallest few estimate the distinct count."""

    smallest: Keys
    room: int

    @classmethod
    def of(cls, keys: Keys, room: int) -> Self:
        ordered = np.sort(keys)
        is_new = np.append(True, ordered[1:] != ordered[:-1])[: len(ordered)]
        return cls(ordered[is_new][: room + 1].copy(), room)

    def __add__(self, other: Self) -> Self:
        return self.of(np.concatenate([self.smallest, other.smallest]), self.room)

    @property
    def complete(self) -> bool:
        return len(self.smallest) <= self.room

    @property
    def count(self) -> int:
        if self.complete:
            return len(self.smallest)
        return max(round(self.room * 2.0**64 / float(self.smallest[-1])), self.room + 1)

    @property
    def listed(self) -> Keys:
        """All of the keys, or none if they are too many."""
        return self.smallest if self.complete else self.smallest[:0]


class FoldAssignment(Struct, frozen=True):
    """A rule that gives each group a fold: by its hash, unless it is one of the few that are listed."""

    count: int
    salts: tuple[int, ...]
    listed: Keys
    """In rising order."""
    turns: Ints

    @classmethod
    def of(cls, count: int, salts: tuple[int, ...], events: Keys, others: Keys) -> Self:
        """Stratified for a class with few groups: `events` and `others` are each class's keys, or empty."""
        listed = np.union1d(events, others)
        # Groups with both classes stand between the pure ones, so that each class forms one unbroken run.
        kind = np.isin(listed, others).astype(int) - np.isin(listed, events)
        turns = np.empty(len(listed), np.uint8)
        turns[np.lexsort((scramble(listed, *salts), kind))] = np.arange(len(listed)) % count
        return cls(count, salts, listed, turns)

    def folds(self, keys: Keys) -> Ints:
        fold = (scramble(keys, *self.salts) % np.uint64(self.count)).astype(np.int64)
        if len(self.listed):
            place = np.searchsorted(self.listed, keys).clip(max=len(self.listed) - 1)
            fold = np.where(self.listed[place] == keys, self.turns[place], fold)
        return fold
