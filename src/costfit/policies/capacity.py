"""Where the list ends when only a share of the rows can be acted on."""

from collections.abc import Sequence

import numpy as np
from msgspec import Struct

from costfit.policies.policy import Scored
from costfit.support.arrays import Floats, Ints, Mask

SAVED_SHARES = (*(k / 1000 for k in range(1, 10)), *(k / 200 for k in range(2, 200)))
"""The capacities for which a model keeps a cut-off: steps of 0.1% up to 1%, and of 0.5% beyond."""
# Equal rows can differ by this much in their score, since sums are rounded differently in another batch.
_ROUNDING = 1e-11
# A tie matters where it holds this share of the places, and more cases than chance would put together.
LARGE_TIE = 0.02
FEW_TIED = 5


class Cutoff(Struct, frozen=True, forbid_unknown_fields=True):
    """The first place that there is no full room for, in the order of expected saving and then of score."""

    saving: float
    """0 where all rows have the same costs: the score alone then gives the order."""
    score: float
    risk: float
    tied: float = 0.0
    """The share of all cases that stand exactly here."""
    room: float = 0.0
    """The share of those that would fill the capacity. Their places stay empty."""

    def __post_init__(self) -> None:
        if not (0 <= self.room < 1 and 0 <= self.risk <= 1):
            raise ValueError("a cut-off's room and risk must be shares")

    def admits(self, saving: Floats, score: Floats) -> Mask:
        """The rows before the cut-off. A tie that would overfill the capacity is left out whole."""
        side = _side(saving, self.saving)
        return np.where(side == 0, _side(score, self.score), side) > 0


def is_large_tie(tied: float, places: float, cases: float) -> bool:
    """`tied` and `places` are shares of the cases."""
    return tied > LARGE_TIE * places and tied * cases >= FEW_TIED


def _side(values: Floats, mark: float) -> Floats:
    return np.where(np.abs(values - mark) <= _ROUNDING * abs(mark), 0.0, np.sign(values - mark))


def _ranked(saving: Floats, score: Floats) -> tuple[Ints, Ints]:
    """The rows in the list's order, and where in it each run of equal rows starts."""
    order = np.lexsort((-score, -saving))
    differs = [np.abs(np.diff(key)) > _ROUNDING * np.abs(key[1:]) for key in (saving[order], score[order])]
    return order, np.flatnonzero(np.r_[True, differs[0] | differs[1]])


def leading(saving: Floats, score: Floats, weight: Floats, share: float) -> Floats:
    """How much of each row lies within the list's first `share`, to compare rankings at one length."""
    order, starts = _ranked(saving, score)
    tied = np.add.reduceat(weight[order], starts) / weight.sum()
    within = (1 - (np.cumsum(tied) - share) / tied).clip(0, 1).round(10)
    found = np.empty(len(order))
    found[order] = within.repeat(np.diff(starts, append=len(order)))
    return found


def find_cutoffs(saving: Floats, rows: Scored, weight: Floats, shares: Sequence[float]) -> list[Cutoff]:
    """For each share below 1, the cut-off that admits as much of the weight as fits."""
    order, starts = _ranked(saving, rows.score)
    saving, score = saving[order], rows.score[order]
    tied = np.add.reduceat(weight[order], starts) / weight.sum()
    reached = np.cumsum(tied)
    places = np.searchsorted(reached, np.add(shares, 1e-12)).clip(max=len(starts) - 1)
    rooms = (1 - (reached[places] - shares) / tied[places]).clip(0, 1 - 1e-12).round(12)
    return [
        Cutoff(*map(float, (saving[row], score[row], rows.prediction[order[row]], size, room)))
        for row, size, room in zip(starts[places], tied[places], rooms, strict=True)
    ]
