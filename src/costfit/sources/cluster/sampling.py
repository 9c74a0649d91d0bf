"""A fair, seeded sample that fits on one worker, for the figures that are not sums."""

from collections.abc import Callable
from typing import Any, Self

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from costfit.columns.sample import Sample, join_rows
from costfit.sources.cluster.census import Count
from costfit.sources.cluster.folds import chance
from costfit.sources.cluster.reading import Typed
from costfit.support.arrays import Mask

RARE_SHARE = 0.05
"""A class with a smaller share of the rows is sampled more densely, up to this share of the sample."""
LEAST_GROUPS = 0.005
"""Groups stay whole if the sample then has this many of them for each row: 1,000 in 200,000."""

_SALT = 2**40  # beyond any seed, so that no deal of folds draws the same numbers


class Draw(Struct, frozen=True):
    """Which rows a sample takes."""

    rates: tuple[float, float]
    """The chance of a row without the event, and of one with it."""
    grouped: bool
    whole_groups: bool
    seed: int

    @classmethod
    def of(cls, count: Count, size: int, seed: int, add_up: Callable[[Callable[[Typed], Any]], Any]) -> Self:
        """A draw of about `size` rows, or of all if they are no more."""
        census = count.census
        rate = min(size / census.rows, 1.0)
        others, events = (
            min(max(rate, RARE_SHARE * size / rows), 1.0) if rows else rate
            for rows in (census.rows - count.event_rows, count.event_rows)
        )
        by_row = cls((others, events), census.grouped, whole_groups=False, seed=seed)
        if rate == 1 or not census.grouped or rate * census.groups < LEAST_GROUPS * size:
            return by_row
        by_group = replace(by_row, whole_groups=True)
        taken = add_up(lambda typed: int(by_group._takes(typed).sum()))
        return by_group if size / 2 <= taken <= size * 1.5 else by_row  # else a few groups hold most rows

    def take(self, typed: Typed) -> list[Typed]:
        """One block's part of the sample."""
        return [typed.where(self._takes(typed))]

    def join(self, parts: list[Typed]) -> Sample:
        """The sample. Weights undo any difference between the two rates."""
        typed = join_rows(parts)
        weight = typed.sample.weight * max(self.rates) / self._rate(typed)
        # A raised weight is still one observation, so intervals must resample it whole, as they do a group.
        needs_groups = self.grouped or self.rates[0] != self.rates[1]
        group = np.unique(typed.key, return_inverse=True)[1] if needs_groups else None
        return replace(typed.sample, weight=weight, group=group)

    def _takes(self, typed: Typed) -> Mask:
        return chance(typed.key if self.whole_groups else typed.row, _SALT, self.seed) < self._rate(typed)

    def _rate(self, typed: Typed) -> np.ndarray:
        return np.where(typed.sample.y == 1, self.rates[1], self.rates[0])
