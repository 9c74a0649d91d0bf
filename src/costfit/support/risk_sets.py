"""The sums of Cox's partial likelihood, for rows whose scores change while their times do not."""

import numpy as np

from costfit.support.arrays import Floats

# Efron's sum has a term for each tied case. Huge weights share terms: so many a row, and so many more in all.
TERMS_A_ROW, SPARE_TERMS = 16, 100_000


class RiskSets:
    """y holds the duration, the event and, if there is a third column, a competing event.

    By Breslow's method, rows that end at one time are all at risk at each of its events. By Efron's they
    leave evenly meanwhile. A weight counts as that many tied cases, and a row as at least one.
    """

    def __init__(self, y: Floats, v: Floats, efron: bool) -> None:
        self._event, self._v = y[:, 1], v
        self._place = place = np.unique(y[:, 0], return_inverse=True)[1]
        self._order, self._last = np.argsort(place)[::-1], np.cumsum(np.bincount(place)[::-1])[::-1] - 1
        self._events = np.bincount(place, v * self._event)
        self.leaves = y[:, 1:].sum(axis=1) * ((v > 0) & (self._events[place] > 0) & efron)
        """1 for the rows that leave while the events of their time take place."""
        self.spare_terms = float(SPARE_TERMS // max(int(np.count_nonzero(self._events)), 1))
        rows, cases = np.bincount(place, self.leaves), np.rint(np.bincount(place, v * self.leaves))
        self._terms = cases.clip(rows, TERMS_A_ROW * rows + self.spare_terms).clip(min=1).astype(int)
        self._time = np.repeat(np.arange(len(rows)), self._terms)
        firsts = np.cumsum(self._terms) - self._terms
        self._gone = (np.arange(len(self._time)) - firsts[self._time]) / self._terms[self._time]

    @property
    def tied(self) -> Floats:
        return self.leaves * (self._terms[self._place] > 1)

    def losses(self, score: Floats) -> Floats:
        """For an event, −log of its share of the hazard at its time; otherwise 0."""
        at_risk, _, left = self._sums(score)
        at_risk = (at_risk + self._mean(np.log(left)))[self._place]
        return np.where((self._event > 0) & np.isfinite(at_risk), at_risk - score, 0.0)

    def expected(self, score: Floats, power: int = 1) -> Floats:
        """Each row's share of the hazard, to this power, summed over the events for which it was at risk."""
        at_risk, share, left = self._sums(score)
        steps = self._events * self._mean(left**-power)
        missed = self._events * self._mean((1 - (1 - self._gone) ** power) * left**-power)
        hazard = _log_running_sum(steps, power * at_risk)
        whole = np.exp(np.clip(power * score + hazard[self._place], -700, 300))
        return whole - share**power * missed[self._place]

    def log_hazard(self, score: Floats) -> Floats:
        """The logarithm of Breslow's cumulative hazard at each distinct time, from the earliest."""
        return _log_running_sum(self._events.astype(float), self._sums(score)[0])

    def derivatives(self, score: Floats, X: Floats) -> tuple[Floats, Floats]:
        """What the Hessian lacks of Xᵀ diag(v · expected) X, and each row's gradient (Lin and Wei, 1989)."""
        at_risk, share, left = self._sums(score)
        top, gone, place = score.max(), self._gone, self._place
        ratio, totals = np.exp(score - top), np.exp(at_risk - top)[:, None]
        # The mean of X at a term is (whole − gone · leavers) / left.
        whole = np.cumsum(((self._v * ratio)[:, None] * X)[self._order], axis=0)[self._last] / totals
        leavers = np.zeros_like(whole)
        np.add.at(leavers, place, (self._v * share)[:, None] * X)
        plain, once, twice = ((self._events * self._mean(gone**k / left**2))[:, None] for k in range(3))
        steps, missed = plain * whole - once * leavers, once * whole - twice * leavers
        means = self._mean(1 / left)[:, None] * whole - self._mean(gone / left)[:, None] * leavers
        gradients = (self.expected(score) - self._event)[:, None] * X + self._event[:, None] * means[place]
        gradients -= (
            ratio[:, None] * np.cumsum(steps / totals, axis=0)[place] - share[:, None] * missed[place]
        )
        return whole.T @ steps - leavers.T @ missed, gradients

    def _sums(self, score: Floats) -> tuple[Floats, Floats, Floats]:
        """log Σ v · exp(score) at each time; each leaver's share of that sum; the share left at each term."""
        with np.errstate(divide="ignore"):
            at_risk = np.logaddexp.accumulate((np.log(self._v) + score)[self._order])[self._last]
        share = np.exp(score - at_risk[self._place], out=np.zeros(len(score)), where=self.leaves > 0)
        return at_risk, share, 1 - self._gone * np.bincount(self._place, self._v * share)[self._time]

    def _mean(self, terms: Floats) -> Floats:
        return np.bincount(self._time, terms) / self._terms


def _log_running_sum(steps: Floats, log_divisors: Floats) -> Floats:
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.logaddexp.accumulate(np.where(steps > 0, np.log(steps) - log_divisors, -np.inf))
