"""The sums of `CoxRows` in plain NumPy, for all fits at once.

Rows run from the longest duration to the shortest, so the sum over those at risk is a running sum. Among
tied rows, those that leave by Efron's method come last. Arrays are fits × rows.
"""

from itertools import pairwise
from typing import Any

import numpy as np

from costfit.losses import Loss
from costfit.solvers.design.matrix import Design
from costfit.solvers.design.plain import PlainRows
from costfit.solvers.design.sums import ColumnScaler, Curvature, Sums
from costfit.support.arrays import Floats, Ints
from costfit.support.risk_sets import TERMS_A_ROW, RiskSets

_SPAN = 200.0  # sums of exp(score) are relative to a level that is at most this far from the highest score
_KEPT = 1e-12  # of the Poisson diagonal, so that rounding in the subtraction leaves nothing negative


class PlainCoxRows(PlainRows):
    """The `Rows` of a problem whose y has a duration and an event. The target here is the event."""

    def __init__(
        self, X: Design, y: Floats, v: Floats, loss: Loss, fold: Ints, fold_count: int, offset: Floats | None
    ) -> None:
        super().__init__(X, y[:, 1], v, loss, fold, fold_count, offset)
        sets, duration = loss.risk_sets(y[self._kept], self.v), y[self._kept, 0]
        assert sets is not None
        self.tied, self._sets = sets.tied, sets
        self._order = np.lexsort((self.tied, -duration))
        self._place = np.argsort(self._order)
        self._starts = np.flatnonzero(np.append(True, np.diff(duration[self._order]) != 0))
        self._known: dict[tuple[int, ...], _Likelihood] = {}

    def sums(self, scaler: ColumnScaler, coefs: Floats, left_out: Ints, single: bool = False) -> Sums:
        Z = self._standardised(scaler)
        score = (coefs[:, 1:] @ Z[1:] + self.offset).take(self._order, axis=1)
        training, ratio = self._likelihood(left_out), _hazard_ratio(score)
        loss, expected = training.with_expected(score, ratio)
        everyone = self._likelihood(np.full_like(left_out, -1))
        whole = loss if everyone is training else everyone.loss(score, ratio)
        weighted = (expected - training.events).take(self._place, axis=1)
        gradient = weighted @ Z.T
        gradient[:, 0] = 0  # the slopes cancel but for rounding, which must not move the intercept
        return Sums(loss, whole - loss, np.vecdot(weighted / self.v, weighted), gradient)

    def curvature(self, scaler: ColumnScaler, coef: Floats, core: Ints, left_out: int = -1) -> Curvature:
        """Breslow's Hessian. Efron's is close to it, so the same steps serve.

        A fold has its own rows' spread around the means of their risk sets. The spread of those means among
        themselves is small, and is shared out by weight.
        """
        Z = self._standardised(scaler)
        score = (coef[1:] @ Z[1:] + self.offset)[None, self._order]
        likelihood = self._likelihood(np.array([left_out]))
        h, met, at_events = likelihood.means(score, Z[core].take(self._order, axis=1))
        h, met = h[self._place], met.take(self._place, axis=1)
        matrix = self._by_fold(Z[core] - met, h, np.arange(len(core))).matrix
        met *= np.sqrt(h)
        weight = np.bincount(self.fold, self.v, self.fold_count)
        share = weight * (np.arange(self.fold_count) != left_out)
        matrix += (share / share.sum())[:, None, None] * (at_events @ at_events.T - met @ met.T)
        matrix[:, 0] = matrix[:, :, 0] = 0
        diagonal = self._by_fold(Z, h, core[:0]).diagonal
        diagonal[:, core] = np.maximum(np.diagonal(matrix, axis1=1, axis2=2), 0) + _KEPT * diagonal[:, core]
        diagonal[:, 0] = weight  # any number above 0 will do
        return Curvature(matrix, diagonal)

    def _likelihood(self, left_out: Ints) -> "_Likelihood":
        if (key := tuple(left_out.tolist())) not in self._known:
            order = self._order
            v = self.v[order] * (self.fold[order] != left_out[:, None])
            self._known[key] = _Likelihood(v, self.y[order], self.tied[order], self._starts, self._sets)
        return self._known[key]


class _Likelihood:
    """Each fit's partial likelihood, as a list of terms: weight · log Σ v·exp(score) over those at risk.

    By Breslow's method a time has one term. By Efron's it has one for each case that leaves, at which a share
    `gone` of the leavers has left. That sum lies between the running sums before and after the leavers.
    """

    def __init__(self, v: Floats, event: Floats, leaves: Floats, starts: Ints, sets: RiskSets) -> None:
        self._v, self.events = v, v * event
        events, cases, rows = (
            np.add.reduceat(each, starts, axis=1) for each in (self.events, v * leaves, (v > 0) * leaves)
        )
        count = np.rint(cases).clip(rows, TERMS_A_ROW * rows + sets.spare_terms).clip(min=1) * (events > 0)
        repeats = count.astype(np.int64).ravel()
        place = np.repeat(np.arange(count.size), repeats)
        fit, time = np.divmod(place, len(starts))
        self._terms = [slice(*ends) for ends in pairwise(np.searchsorted(fit, np.arange(len(v) + 1)))]
        self._weight = events.ravel()[place] / repeats[place]
        gone = (np.arange(len(place)) - (np.cumsum(repeats) - repeats)[place]) / repeats[place]
        last = np.append(starts[1:], len(event)) - 1
        before = last - np.add.reduceat(leaves, starts).astype(np.int64)
        self._after = fit * len(event) + last[time]
        self._stay = 1 - gone
        self._tied = np.flatnonzero((gone > 0) & (before[time] >= 0))
        self._before, self._gone = (fit * len(event) + before[time])[self._tied], gone[self._tied]

    def loss(self, score: Floats, ratio: Floats | None) -> Floats:
        risk, level = self._risk(score, ratio)
        return self._loss(score, level, self._at_risk(risk, level)[0])

    def with_expected(self, score: Floats, ratio: Floats | None) -> tuple[Floats, Floats]:
        """The loss, and v times each row's expected events."""
        risk, level = self._risk(score, ratio)
        at_risk, gone = self._at_risk(risk, level)
        step = self._weight / at_risk
        steps: Any = np.bincount(self._after, step * self._stay, risk.size)
        steps = steps + np.bincount(self._before, step[self._tied] * gone, risk.size)
        return self._loss(score, level, at_risk), risk * _hazard(steps.reshape(risk.shape), level)

    def means(self, score: Floats, Z: Floats) -> tuple[Floats, Floats, Floats]:
        """For one fit, by Breslow's method: v times each row's expected events; the mean z of the risk sets
        that it was in, weighted by those; and the mean z at each time with events, times their root.
        """
        risk, level = self._risk(score, _hazard_ratio(score))
        events = np.bincount(self._after, self._weight, score.size)
        times = np.flatnonzero(events)
        ends = np.append(0, times + 1)  # the rows that join the risk set at each time; the rest are in none
        own_level = level.take(times, mode="clip")[None]
        joins = np.repeat(np.arange(len(times)), np.diff(ends))
        if not len(times):
            return np.zeros(score.size), np.zeros_like(Z), Z[:, :0]
        sums = _running_sum(Z * risk, level).take(times, axis=1)
        mean = sums / sums[0]
        hazards = _hazard(mean * (events[times] / sums[0]), own_level if level.size > 1 else level)
        risk = risk[0, : ends[-1]] * np.exp(level[0, : ends[-1]] - own_level[0, joins])
        h, met = np.zeros(score.size), np.zeros_like(Z)
        h[: ends[-1]] = risk * hazards[0, joins]
        met[:, : ends[-1]] = (hazards / hazards[0]).take(joins, axis=1)
        return h, met, mean * np.sqrt(events[times])

    def _risk(self, score: Floats, ratio: Floats | None) -> tuple[Floats, Floats]:
        """v · exp(score − level), and the level: 0, or else near the highest score so far, in large steps."""
        if ratio is not None:
            return self._v * ratio, np.zeros((1, 1))
        highest = np.maximum.accumulate(np.where(self._v > 0, score, score.min()), axis=1)
        level = np.rint(highest / _SPAN) * _SPAN
        return self._v * np.exp(np.minimum(score - level, _SPAN)), level

    def _at_risk(self, risk: Floats, level: Floats) -> tuple[Floats, Floats]:
        """Each term's sum, and the factor in it of the running sum before the leavers."""
        running, gone = _running_sum(risk, level), self._gone
        if level.size > 1:
            gone = gone * np.exp(level.take(self._before) - level.take(self._after[self._tied]))
        at_risk = running.take(self._after) * self._stay
        at_risk[self._tied] += gone * running.take(self._before)
        return at_risk, gone

    def _loss(self, score: Floats, level: Floats, at_risk: Floats) -> Floats:
        loss = self._by_fit(np.log(at_risk))
        if not level.any():
            return loss - np.vecdot(self.events, score)
        # The levels nearly cancel. Added apart from the rest, they round off none of its digits.
        levels = self._by_fit(level.take(self._after))
        return loss - np.vecdot(self.events, score - level) + (levels - np.vecdot(self.events, level))

    def _by_fit(self, terms: Floats) -> Floats:
        return np.array([self._weight[own] @ terms[own] for own in self._terms])


def _hazard_ratio(score: Floats) -> Floats | None:
    """exp(score), or None where scores are extreme."""
    return np.exp(score) if max(score.max(), -score.min()) < _SPAN else None


def _running_sum(values: Floats, level: Floats) -> Floats:
    """Along each row. The values, and their sums, are in units of exp(level), which never falls."""
    if level.size == 1:
        return np.cumsum(values, axis=1)
    sums, reach = values.copy(), 1
    while reach < values.shape[1]:  # each round doubles the number of values in every sum
        sums[:, reach:] += sums[:, :-reach] * np.exp(level[:, :-reach] - level[:, reach:])
        reach *= 2
    return sums


def _hazard(steps: Floats, level: Floats) -> Floats:
    """The running sum from the earliest time, in units of exp(−level)."""
    return _running_sum(steps[:, ::-1], -level[:, ::-1])[:, ::-1]
