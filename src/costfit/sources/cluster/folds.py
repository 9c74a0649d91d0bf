"""Counting groups and assigning them to folds, without any process seeing them all."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from costfit.sources.cluster.hashing import Keys, scramble
from costfit.support.arrays import Ints

COUNTED_GROUPS = 65_536
"""Up to here a count is exact; beyond, its standard error is 1 / √65,536, or 0.4%."""
LISTED_GROUPS = 2_000
"""Up to here the groups of a class go to the folds in turn; beyond, hashing balances them well enough."""


@dataclass(frozen=True)
class KeySketch:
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


@dataclass(frozen=True)
class Deal:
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
