"""95% intervals from one seeded bootstrap of groups, shared by every figure so that differences are paired.

Every figure is a function of weighted sums. Groups are dealt at random into at most 1,000 bundles, and
the bundles are resampled: a sum then costs one pass over the rows and one small product, for all
resamples together. A sum comes back as *draws*: the observed value first, then one for each resample,
so a formula written once gives the estimate and its spread.
"""

from collections.abc import Iterable
from functools import cached_property
from typing import Self

import numpy as np
import scipy.sparse as sp
from msgspec import Struct
from msgspec.structs import replace
from scipy.special import ndtr, stdtrit

from costfit.assess.estimates import Estimate
from costfit.support.arrays import Floats, Ints, Mask
from costfit.support.numerics import distinct_places, groups_by, sum_by

RESAMPLES = 1000
MAX_BUNDLES = 1000
# Heavy rows are split into their cases only while the pieces stay this few.
MAX_PIECES = 1_000_000
Z_95 = 1.959963984540054


class Resamples(Struct, frozen=True, dict=True):
    """The same resamples for any sum over a set of rows."""

    weight: Floats
    shares: sp.csc_array
    """Bundles × rows: how much of each row's weight moves with each bundle."""
    surplus: Floats
    """Resamples × bundles: how many times a bundle was drawn, less one. The first row is all 0."""
    cases: Floats
    """How many observed cases each row is."""
    group: Ints | None
    widening: float = 1.0
    """How many times as wide as the bootstrap's own an interval is."""

    @classmethod
    def draw(cls, weight: Floats, group: Ints | None, seed: int, cases: Floats | None = None) -> Self:
        """Resample groups or, where there are none, cases. By default a row is as many cases as it weighs."""
        cases = weight if cases is None else cases
        row: Ints
        unit: Ints
        if group is None:
            row, share = _split_into_cases(cases)
            share, unit = share * (weight / cases)[row], np.arange(len(row))
        else:
            row, share, unit = np.arange(len(weight)), weight, distinct_places(group)[1]
        rng = np.random.default_rng(seed)
        units = int(unit.max()) + 1
        bundles = min(units, MAX_BUNDLES)
        bundle = rng.permutation(units)[unit] % bundles
        surplus = np.zeros((1 + RESAMPLES, bundles), order="F")  # as a sparse product reads it
        for some in np.array_split(surplus[1:], 40):  # all the picks at once would take as much memory again
            picks = rng.integers(bundles, size=some.shape) + bundles * np.arange(len(some))[:, None]
            some[:] = np.bincount(picks.ravel(), minlength=some.size).reshape(some.shape) - 1
        shares = sp.csc_array((share, (bundle, row)), shape=(bundles, len(weight)))
        return cls(weight, shares, surplus, cases, group)

    @cached_property
    def bundles(self) -> int:
        """How many independent pieces the rows fall into."""
        return int(np.count_nonzero(np.bincount(self.shares.indices)))

    @cached_property
    def everyone(self) -> Floats:
        """Draws of the total weight."""
        return self.total(np.ones(len(self.weight)))

    def take(self, rows: Ints) -> Self:
        """The same resamples for some of the rows."""
        group = None if self.group is None else self.group[rows]
        return replace(
            self, weight=self.weight[rows], shares=self.shares[:, rows], cases=self.cases[rows], group=group
        )

    def total(self, values: Floats) -> Floats:
        """Draws of Σ weight · value, for one value a row or several."""
        return self._draws(self.weight @ values, self.shares @ values)

    def totals(self, blocks: Iterable[Floats]) -> Floats:
        """`total` of many blocks of columns, side by side. One product is quicker than one for each."""
        observed, by_bundle = zip(*((self.weight @ each, self.shares @ each) for each in blocks), strict=True)
        return self._draws(np.concatenate(observed), np.hstack(by_bundle))

    def total_by(self, values: Floats, cell: Ints, cells: int) -> Floats:
        """Draws of the total within each cell, one cell a column."""
        shares, pieces = self.shares, np.diff(self.shares.indptr)
        places = shares.indices.astype(np.int64) * cells + cell.repeat(pieces)
        by_bundle = sum_by(places, shares.data * values.repeat(pieces), shares.shape[0] * cells)
        filled = sp.csc_array(by_bundle.reshape(-1, cells))  # a bundle of a few rows is in few cells
        return self._draws(sum_by(cell, self.weight * values, cells), filled)

    def mean(self, values: Floats, among: Floats | None = None) -> Floats:
        """Draws of the weighted mean, over all rows or those where `among` is 1."""
        if among is None:
            return self.total(values) / self.everyone
        return self.total(values * among) / self.total(among)

    def estimate(self, draws: Floats) -> Estimate:
        """The observed value and its percentile interval; NaN where most resamples give no value.

        With few groups a bootstrap is too narrow, so the percentiles move out as Student's t does.
        """
        value, count = draws[0], self.bundles
        ordered = np.sort(np.where(np.isfinite(draws[1:]), draws[1:], np.nan), axis=0)
        valid = np.isfinite(ordered).sum(axis=0)
        tail = (
            ndtr(self.widening * stdtrit(count - 1, 0.025) * np.sqrt(count / (count - 1)))
            if count > 1
            else 0.0
        )
        skipped = np.floor(tail * valid).astype(int)
        low, high = np.take_along_axis(ordered, np.array([skipped, valid - 1 - skipped]), axis=0)
        known = (count > 1) & (valid > RESAMPLES / 2)
        return {
            "value": value,
            "low": np.where(known, np.minimum(low, value), np.nan),
            "high": np.where(known, np.maximum(high, value), np.nan),
        }

    def rate(self, happened: Floats | Mask, among: Floats | Mask | None = None) -> Estimate:
        """The share of cases for which something holds, of all or of the share `among` of each row."""
        counted = np.ones(len(happened)) if among is None else among.astype(float)
        part, whole = self.total(happened * counted), self.everyone if among is None else self.total(counted)
        found = self._rates(part[:, None], whole[:, None], (counted == 0).astype(np.int64))
        return {"value": found["value"][0], "low": found["low"][0], "high": found["high"][0]}

    def rate_by(self, happened: Floats | Mask, cell: Ints, cells: int) -> Estimate:
        """That share within each cell."""
        part, whole = (self.total_by(v, cell, cells) for v in (happened.astype(float), np.ones(len(cell))))
        return self._rates(part, whole, cell)

    def _rates(self, part: Floats, whole: Floats, cell: Ints) -> Estimate:
        """For the first cells. Resampling cannot move a share of 0 or 1: those get Wilson's interval."""
        with np.errstate(invalid="ignore"):  # an empty cell has no rate
            found = self.estimate(np.clip(part / whole, 0, 1))
        never, always = np.isclose(found["value"], 0, atol=1e-12), np.isclose(found["value"], 1, rtol=1e-12)
        if (never | always).any():
            cells = part.shape[1]
            reach = Z_95**2 / (self._independent_cases(cell, cells + 1)[:cells] + Z_95**2)
            found["high"] = np.where(never, reach, found["high"])
            found["low"] = np.where(always, 1 - reach, found["low"])
        return found

    def _independent_cases(self, cell: Ints, cells: int) -> Floats | Ints:
        if self.group is None:
            return np.bincount(cell, np.maximum(self.cases, 1), cells)
        return groups_by(cell, self.group, cells)

    def _draws(self, observed: Floats, by_bundle: Floats | sp.csc_array) -> Floats:
        draws = observed + self.surplus @ by_bundle
        # A resample that left out every contributing bundle must give 0, not rounding error.
        return np.where(np.abs(draws) > 1e-11 * np.abs(observed), draws, 0 * draws)


def _split_into_cases(weight: Floats) -> tuple[Ints, Floats]:
    """Pieces of the rows, as (row, share), that vary together as `weight` independent cases would.

    The variance of w cases is w times that of one, so each of k pieces carries √(w / k). A row lighter
    than 1 was still observed once, and stays one case.
    """
    most = min(MAX_BUNDLES, max(1, MAX_PIECES // len(weight)))
    pieces = np.ceil(np.minimum(weight, most)).astype(int)
    row = np.repeat(np.arange(len(weight)), pieces)
    return row, np.minimum(weight, np.sqrt(weight / pieces))[row]
