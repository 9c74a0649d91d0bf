"""Numbers that are cut into bands, and the columns of a penalised problem that stand for them.

Automatic cuts follow how much data there is. They are not placed where the target changes most, which would
flatter the effects and their intervals. A coefficient is the step at a cut, so the penalty draws
neighbouring bands together.
"""

import math
from collections.abc import Mapping
from typing import Self

import numpy as np
import polars as pl
from msgspec import Struct

from costfit.columns.encoding import CategoryEncoding, band_names, band_places
from costfit.columns.sample import Sample
from costfit.learners.points.questions import roundest
from costfit.losses import Loss
from costfit.support.arrays import Floats, Mask
from costfit.support.numerics import weighted_quantile

# What an automatic band holds at the least.
MIN_SHARE = 0.05
MIN_CASES = 30
MIN_EVENTS = 5
# A band may be as small as EVENTFUL_SHARE if it holds this many events, and this share of all of them.
EVENTFUL_SHARE, MANY_EVENTS, EVENT_SHARE = 0.02, 25, 0.1
# A smaller band is left whole, since its cut would have too little room to be round.
SHARE_TO_SPLIT = 0.15
# Risk often climbs fastest at the ends, so their bands are cut first, with at most this share.
TAIL = 0.07


def learn_bands(
    sample: Sample, wanted: Mapping[str, tuple[float, ...]], loss: Loss
) -> tuple[CategoryEncoding, ...]:
    """Each number's bands, at the cuts that were given or else at round ones."""
    found = []
    for name, cuts in wanted.items():
        values = sample.features.get_column(name).to_numpy()
        present = ~np.isnan(values)
        cuts = cuts or round_cuts(values[present], _evidence(sample, loss)[present])
        shares = np.bincount(band_places(cuts, values), sample.weight, len(cuts) + 2) / sample.weight.sum()
        levels = band_names(cuts) if present.all() else (*band_names(cuts), None)
        median = weighted_quantile(values[present], sample.weight[present], 0.5) if present.any() else 0.0
        found.append(
            CategoryEncoding(name, levels, tuple(shares[: len(levels)].tolist()), cuts, float(median))
        )
    return tuple(found)


def _evidence(sample: Sample, loss: Loss) -> Floats:
    """Each row's cases, and then those of them that are of each kind that a band needs."""
    y = sample.y
    kinds = [np.ones(len(y), bool)]
    if loss.couples_rows or loss.variance_power is not None:
        kinds.append(y > 0)
    elif loss.scores_each_class:  # a rare class would forbid every cut, so the commonest meets the rest
        commonest = y == sample.class_cases.argmax()
        kinds += [commonest, ~commonest]
    elif loss.separable:
        kinds += [y > 0, y < 1]
    return np.column_stack(kinds) * sample.cases[:, None]


def round_cuts(values: Floats, evidence: Floats) -> tuple[float, ...]:
    """Split each large band at the roundest value that leaves enough on both sides.

    No cut is sought for the difference that it makes, so the folds that tune and calibrate can share them.
    """
    distinct, place = np.unique(values, return_inverse=True)
    totals = np.column_stack([np.bincount(place, each, len(distinct)) for each in evidence.T])
    below = np.vstack([np.zeros(totals.shape[1]), totals.cumsum(axis=0)])
    cases, rarest = below[-1, 0], int(below[-1].argmin())
    spread = float(np.ptp(np.quantile(distinct, [0.1, 0.9]))) if len(distinct) else 0.0
    many = max(MANY_EVENTS, EVENT_SHARE * below[-1, rarest])

    def is_thick(held: Floats, share: float) -> Mask:
        eventful = (held[:, 0] >= EVENTFUL_SHARE * cases) & (held[:, rarest] >= many)
        enough = (held[:, 0] >= MIN_CASES) & (held >= MIN_EVENTS).all(axis=1)
        return np.asarray(enough & ((held[:, 0] >= share * cases) | eventful))

    def cut_in(start: int, end: int, share: float, low: float = 0, high: float = 1) -> list[float]:
        """The roundest cut that is allowed, if any. From `low` to `high` of all cases lie below it."""
        inner = below[start:end]
        thick = is_thick(inner - below[start], share) & is_thick(below[end] - inner, share)
        allowed = start + np.flatnonzero(thick & (low * cases <= inner[:, 0]) & (inner[:, 0] <= high * cases))
        if not len(allowed):
            return []
        cut = roundest(*distinct[[allowed[0] - 1, allowed[-1]]].tolist())
        return [cut] if not share or _is_round(cut, spread) else []

    def split(start: int, end: int, cuts: list[float]) -> list[float]:
        held = below[end] - below[start]
        if not cuts and (held[0] >= SHARE_TO_SPLIT * cases or held[rarest] >= 3 * many):
            cuts = cut_in(start, end, MIN_SHARE)
        if not cuts:
            return []
        middle = int(np.searchsorted(distinct, cuts[0]))
        return [*split(start, middle, []), cuts[0], *split(middle, end, cuts[1:])]

    ends = cut_in(0, len(distinct), MIN_SHARE, MIN_SHARE, TAIL)
    start = int(np.searchsorted(distinct, ends[0])) if ends else 0
    ends += cut_in(start, len(distinct), MIN_SHARE, 1 - TAIL, 1 - MIN_SHARE)
    # Where nearly all rows have one value, the rest may still be cases enough for a band.
    return tuple(split(0, len(distinct), ends) or cut_in(0, len(distinct), 0.0))


def _is_round(cut: float, spread: float) -> bool:
    """Whether it has two digits, or only those that the column's spread calls for."""
    steps = cut / (10.0 ** math.floor(math.log10(spread)) / 20)
    return cut == float(f"{cut:.2g}") or math.isclose(steps, round(steps))


class Steps(Struct, frozen=True):
    """A column for the step at each cut, and one for blanks. A penalty draws neighbouring bands together."""

    bands: CategoryEncoding
    table: Floats
    """A row for each level, and a column for each coefficient. Each column has a mean of 0 in training."""

    @classmethod
    def of(cls, bands: CategoryEncoding) -> Self:
        count, shares = len(bands.cuts or ()), np.array(bands.shares)
        steps, present = np.tri(count + 1, count, -1), shares[: count + 1]
        # Blanks have no place in the order. They start from the average band.
        table = np.zeros((len(shares), len(shares) - 1))
        table[: count + 1, :count] = steps - present @ steps / (present.sum() or 1.0)
        table[count + 1 :, count:] = 1
        return cls(bands, table - shares @ table)

    def __len__(self) -> int:
        return self.table.shape[1]

    def signs(self, direction: int) -> list[int]:
        return [0 if level is None else direction for level in self.bands.levels[1:]]

    def columns(self, features: pl.DataFrame) -> Floats:
        return np.pad(self.table, ((0, 1), (0, 0)))[self.bands.codes(features)]

    def effects(self, coef: Floats) -> tuple[float, ...]:
        """A running sum, so that rounding cannot turn a direction round."""
        effects = np.append(0.0, np.cumsum(coef)) + self.table[0] @ coef
        if None in self.bands.levels:
            effects[-1] = self.table[-1] @ coef
        return tuple(effects.tolist())
