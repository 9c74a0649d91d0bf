"""The conditions that a search may choose from, each a set of one column's bins."""

import math
from itertools import combinations, pairwise
from typing import Self

import numpy as np
from msgspec import Struct
from scipy import sparse

from costfit.columns.encoding import CategoryEncoding, Encoding, NumberEncoding
from costfit.columns.sample import Sample
from costfit.learners.points.scorer import Condition
from costfit.support.arrays import Floats, Ints, Mask

# A threshold is sought between each of these shares of the rows and the next. The tails are cut more
# finely, since a rare extreme often carries a large risk.
SHARES = np.array([0.005, 0.015, 0.035, *np.linspace(0.075, 0.925, 18), 0.965, 0.985, 0.995])
LEVELS_ASKED = 200  # of one category, the commonest
LARGEST_SET = 4  # more levels do not fit on a line of the card
FEW_LEVELS = 6  # up to here, every small set is tried
PRIOR_CASES = 20  # added at the overall rate to each level, so that rare ones do not lead the ranking


def roundest(low: float, high: float) -> float:
    """The number above `low`, and at most `high`, that takes the fewest digits."""
    if low < 0 <= high:
        return 0.0
    first = math.floor(math.log10(max(abs(low), abs(high))))
    for power in range(first, max(first - 15, -300), -1):
        for factor in (5, 1) if power < first else (1,):
            step = factor * 10.0**power
            middle = round((low / 2 + high / 2) / step)
            for multiple in (middle, middle + 1):
                if low < (value := float(f"{multiple * factor}e{power}")) <= high:
                    return value
    return high


def thresholds_for(values: Floats, weight: Floats) -> tuple[list[float], list[float]]:
    """Round thresholds that are spread over the rows, and the greatest value below each."""
    distinct, place = np.unique(values, return_inverse=True)
    if len(distinct) < 2:
        return [], []
    below = np.cumsum(np.bincount(place, weight))[:-1] / weight.sum()  # at the gap after each value
    starts = np.searchsorted(below, SHARES + 1e-9)
    # Where a tie covers a whole stretch of shares, the gaps at both of its ends are taken.
    spans = set()
    for start, end in pairwise(starts):
        spans |= {(start, end)} if start < end else {(start - 1, start), (start, start + 1)}
    found = sorted(
        {
            roundest(*distinct[[start, end]].tolist())
            for start, end in spans
            if start >= 0 and end <= len(below)
        }
    )
    return found, distinct[np.searchsorted(distinct, found) - 1].tolist()


class Question(Struct, frozen=True):
    condition: Condition
    column: int
    bins: Mask
    """Which of its column's bins meet it."""


class BinnedColumns(Struct, frozen=True):
    """Each row's bin in each column. The bins are drawn without a look at the target."""

    encoding: Encoding
    codes: list[Ints]
    starts: Ints
    """Where each column's bins begin among all bins, and their count last."""
    indicators: sparse.csc_array
    """A row for each bin, and a column for each row of the table."""
    of_numbers: list[Question]
    grids: tuple[tuple[float, ...], ...]

    @classmethod
    def of(cls, encoding: Encoding, sample: Sample) -> Self:
        codes, sizes, questions, grids = [], [], [], []
        for place, number in enumerate(encoding.numbers):
            values = sample.features.get_column(number.name).to_numpy()
            gaps = np.isnan(values)
            cuts, below = thresholds_for(values[~gaps], sample.weight[~gaps])
            codes.append(np.where(gaps, len(cuts) + 1, np.searchsorted(cuts, values, "right")))
            sizes.append(len(cuts) + 2)
            questions += _about_number(number, place, cuts)
            reached = [values[values >= cut].min() for cut in cuts[-1:]]
            grids.append(tuple(np.unique([*cuts, *below, *reached, number.median]).tolist()))
        for category in encoding.categories:
            codes.append(category.codes(sample.features) % (len(category.levels) + 1))
            sizes.append(len(category.levels) + 1)
        starts, rows = np.cumsum([0, *sizes]), len(sample)
        places = (np.array(codes, dtype=np.int64).reshape(-1, rows).T + starts[:-1]).ravel()
        layout = np.ones(len(places)), places, np.arange(rows + 1) * len(codes)
        indicators = sparse.csc_array(layout, shape=(starts[-1], rows))
        return cls(encoding, codes, starts, indicators, questions, tuple(grids))

    def questions(self, y: Floats, weight: Floats) -> list[Question]:
        """Which levels go together depends on the target, so rows that are held out must weigh 0."""
        found, rate = list(self.of_numbers), np.average(y, weights=weight)
        for place, category in enumerate(self.encoding.categories, len(self.encoding.numbers)):
            cases, events = (
                np.bincount(self.codes[place], each, len(category.levels)) for each in (weight, weight * y)
            )
            excess = (events - rate * cases) / (cases + PRIOR_CASES)
            found += [_about_levels(category, place, each) for each in _level_sets(category, excess)]
        return found

    def membership(self, questions: list[Question]) -> sparse.csr_array:
        """A row for each question, with 1 at the bins that meet it."""
        bins = [self.starts[each.column] + np.flatnonzero(each.bins) for each in questions]
        places = np.concatenate([np.zeros(0, np.int64), *bins])
        layout = np.ones(len(places)), places, np.cumsum([0, *map(len, bins)])
        return sparse.csr_array(layout, shape=(len(questions), self.starts[-1]))


def _about_number(number: NumberEncoding, place: int, cuts: list[float]) -> list[Question]:
    """The last bin is that of gaps. Where training had none, a gap is answered as the median would be."""
    bins, found = np.arange(len(cuts) + 1), []
    if number.missing_share:
        found.append(
            Question(Condition(number.name, "missing", if_missing=True), place, np.append(bins < 0, True))
        )
    for index, cut in enumerate(cuts):
        as_median = number.median >= cut
        for gap in (as_median, not as_median) if number.missing_share else (as_median,):
            condition = Condition(number.name, "at_least", cut, if_missing=gap)
            found.append(Question(condition, place, np.append(bins > index, gap)))
    return found


def _level_sets(category: CategoryEncoding, excess: Floats) -> list[tuple[int, ...]]:
    """Single levels, and small sets of the riskiest and of the safest."""
    common = np.argsort(np.negative(category.shares), kind="stable")[:LEVELS_ASKED].tolist()
    if len(common) <= 2:
        return [(place,) for place in common[1:]]
    sizes = range(1, min(LARGEST_SET, len(common) // 2) + 1)
    if len(common) <= FEW_LEVELS:
        # Of two halves, one says all that the other does.
        sets = (each for size in sizes for each in combinations(common, size))
        return [each for each in sets if 2 * len(each) < len(common) or common[0] not in each]
    ranked = sorted(common, key=excess.__getitem__)
    ends = [tuple(end) for size in sizes[1:] for end in (ranked[:size], ranked[-size:])]
    return [(place,) for place in common] + ends


def _about_levels(category: CategoryEncoding, place: int, chosen: tuple[int, ...]) -> Question:
    levels = [category.levels[index] for index in sorted(chosen)]
    named = tuple(level for level in levels if level is not None)
    condition = Condition(category.name, "among" if named else "missing", 0.0, named, None in levels)
    bins = np.zeros(len(category.levels) + 1, dtype=bool)
    bins[list(chosen)] = True
    return Question(condition, place, bins)
