"""Dealing rows into folds, and setting the latest rows aside."""

import numpy as np

from costfit.columns.sample import Sample
from costfit.support.arrays import Floats, Ints, Mask
from costfit.support.numerics import distinct_places, sum_by, weighted_quantile


def group_numbers(sample: Sample) -> Ints:
    """Each row's group as 0, 1, 2…; without groups, every row is its own."""
    if sample.group is None:
        return np.arange(len(sample))
    return distinct_places(sample.group)[1]


def assign_folds(sample: Sample, count: int, seed: int, stratify: bool) -> Ints:
    """A fold for each row, keeping groups whole.

    Groups are lined up so that neighbours are alike, and each run of `count` neighbours is dealt out,
    one to a fold; chance breaks ties. With `stratify` they are lined up by their events and then their size,
    otherwise by their mean target. Only a group's weighted totals matter, so a weight acts as copies do.
    """
    rng = np.random.default_rng(seed)
    group = group_numbers(sample)
    size = sum_by(group, sample.weight)
    total = sum_by(group, sample.weight * sample.y)
    chance = rng.permutation(len(size))
    if stratify and sample.classes:
        # Each group stands with the rarest class that it holds.
        rarity = np.argsort(np.argsort(sum_by(sample.y.astype(int), sample.weight), kind="stable"))
        rarest = np.full(len(size), sample.classes)
        np.minimum.at(rarest, group, rarity[sample.y.astype(int)])
        line = np.lexsort((chance, -_coarse(size), rarest))
    elif stratify:
        # Groups with both classes stand between the pure ones, so that each class forms one unbroken run.
        line = np.lexsort((chance, -_coarse(size), -_coarse(total), total < size))
    else:
        line = np.lexsort((chance, _coarse(total / size - total.sum() / size.sum())))
    fold = np.empty(len(size), dtype=np.int64)
    fold[line] = _assignment(len(size), count, rng, shuffle_each_round=not stratify)
    return fold[group]


def _coarse(values: Floats) -> Floats:
    """Drop the last digits, so that rounding in a sum cannot break a tie."""
    mantissa, exponent = np.frexp(values)
    return np.ldexp(mantissa.round(9), exponent)


def _assignment(places: int, count: int, rng: np.random.Generator, shuffle_each_round: bool) -> Ints:
    """Fold numbers for places in a line. In a fixed rotation any `count` neighbours meet every fold."""
    rounds = np.tile(np.arange(count), (-(-places // count), 1))
    return (rng.permuted(rounds, axis=1) if shuffle_each_round else rounds).ravel()[:places]


def latest_rows(time: Floats, weight: Floats, share: float) -> Mask:
    """About the latest `share` of the rows. Rows of one moment stay together."""
    later = time > weighted_quantile(time, weight, 1 - share)
    return later if later.any() else time == time.max()
