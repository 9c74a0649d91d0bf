"""Where the list ends when only a share of the rows can be acted on."""

from collections.abc import Sequence

import numpy as np
from msgspec import Struct

from costfit.policies.policy import Scored
from costfit.support.arrays import Floats

SAVED_SHARES = (*(k / 1000 for k in range(1, 10)), *(k / 200 for k in range(2, 200)))
"""The capacities for which a model keeps a cut-off: steps of 0.1% up to 1%, and of 0.5% beyond."""
# Equal rows can differ by this much in their score, since sums are rounded differently in another batch.
_ROUNDING = 1e-11


class Cutoff(Struct, frozen=True, forbid_unknown_fields=True):
    """The first place that there is no full room for, in the order of expected saving and then of score."""

    saving: float
    """0 where all rows have the same costs: the score alone then gives the order."""
    score: float
    risk: float
    tied: float = 0.0
    """The share of all cases that stand exactly here."""
    room: float = 0.0
    """The share of those that would fill the capacity."""

    def __post_init__(self) -> None:
        if not (0 <= self.room < 1 and 0 <= self.risk <= 1):
            raise ValueError("a cut-off's room and risk must be shares")

    def admits(self, saving: Floats, score: Floats) -> Floats:
        """1 before the cut-off, 0 after it, and `room` at it."""
        side = _side(saving, self.saving)
        side = np.where(side == 0, _side(score, self.score), side)
        return np.where(side == 0, self.room, side > 0)


def _side(values: Floats, mark: float) -> Floats:
    return np.where(np.abs(values - mark) <= _ROUNDING * abs(mark), 0.0, np.sign(values - mark))


def find_cutoffs(saving: Floats, rows: Scored, weight: Floats, shares: Sequence[float]) -> list[Cutoff]:
    """For each share below 1, the cut-off that admits just that much of the weight."""
    order = np.lexsort((-rows.score, -saving))
    saving, score = saving[order], rows.score[order]
    differs = [np.abs(np.diff(key)) > _ROUNDING * np.abs(key[1:]) for key in (saving, score)]
    starts = np.flatnonzero(np.r_[True, differs[0] | differs[1]])
    tied = np.add.reduceat(weight[order], starts) / weight.sum()
    reached = np.cumsum(tied)
    places = np.searchsorted(reached, np.add(shares, 1e-12)).clip(max=len(starts) - 1)
    rooms = (1 - (reached[places] - shares) / tied[places]).clip(0, 1 - 1e-12).round(12)
    return [
        Cutoff(*map(float, (saving[row], score[row], rows.prediction[order[row]], size, room)))
        for row, size, room in zip(starts[places], tied[places], rooms, strict=True)
    ]
