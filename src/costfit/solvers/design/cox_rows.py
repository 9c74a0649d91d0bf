"""The sums that Newton steps need, for rows in memory under the partial likelihood.

Given Breslow's cumulative hazard H, a row's slope is that of a Poisson loss with H as its exposure. So is
the Hessian, less a term for the mean of the rows at risk at each event.
"""

from copy import copy
from functools import reduce
from operator import add

import numpy as np
import scipy.sparse as sp

from costfit.losses import Loss, Poisson
from costfit.solvers.design.in_memory import LocalRows, kernel_coefs
from costfit.solvers.design.matrix import Design
from costfit.solvers.design.stored import CHUNK_CELLS, cut
from costfit.solvers.design.sums import ColumnScaler, Curvature
from costfit.solvers.kernels.cox_pass import Timeline, gradient_from_slopes, losses_over_time, write_scores
from costfit.solvers.kernels.lanes import LANES, in_lanes
from costfit.solvers.kernels.table import read_only
from costfit.support.arrays import Floats, Ints
from costfit.support.risk_sets import TERMS_A_ROW, RiskSets
from costfit.support.threads import spread

# The mean at risk counts as constant within a period. It drifts slowly unless scores lie far apart, so the
# periods grow with the range of log H, up to what is cheap beside a pass.
_LEAST_PERIODS, _MOST_PERIODS, _PERIODS_A_LOG = 64, 512, 4
_NO_HAZARD = -1e300  # log H before the first event; finite, so that differences are too
_KEPT = 1e-12  # of the Poisson diagonal, so that rounding in the subtraction leaves nothing negative


class CoxRows(LocalRows):
    """The `Rows` of a problem whose y has a duration and an event. The target here is the event."""

    def __init__(
        self, X: Design, y: Floats, v: Floats, loss: Loss, fold: Ints, fold_count: int, offset: Floats | None
    ) -> None:
        duration, event = y[:, 0], y[:, 1]
        super().__init__(X, event, v, Poisson(), fold, fold_count, offset)
        order = np.argsort(-duration, kind="stable")
        self._place = np.empty_like(order)
        self._place[order] = np.arange(len(order))
        starts = np.flatnonzero(np.append(True, np.diff(duration[order]) != 0))
        has_event = np.add.reduceat((self.v * self.y)[order], starts) > 0
        self._last = (np.append(starts[1:], len(order)) - 1)[has_event]
        closes = np.zeros(len(order), bool)
        closes[self._last] = True
        sets = loss.risk_sets(y, v)
        assert sets is not None
        self._follow_up, self._sets, self._has_event = y, sets, has_event[::-1]
        self.tied, most = sets.tied, (float(TERMS_A_ROW), sets.spare_terms)
        self._timeline = Timeline(
            self.v[order], self.y[order], self.fold[order], closes, self.tied[order], most
        )
        self._scores, self._steps = np.empty((len(order), LANES)), np.empty((2 * len(self._last), LANES))

    def _score(self, centre: Floats, raw: Floats) -> None:
        coefs = in_lanes(raw)
        spread(
            lambda rows: write_scores(
                self.table, rows.start, rows.stop, centre, coefs, self._place, self._scores
            ),
            self.stripes(2 * len(coefs)),
        )

    def _lane_sums(self, centre: Floats, raw: Floats, left_out: Ints, single: bool) -> Floats:
        self._score(centre, raw)
        skipped, size = in_lanes(left_out), raw.shape[1]
        totals = losses_over_time(self._timeline, skipped, self._scores, self._steps)

        def over(rows: slice) -> Floats:
            return gradient_from_slopes(
                self.table, rows.start, rows.stop, centre, size, self._place, self._scores
            )

        gradient = reduce(add, spread(over, self.stripes(2 * size)))
        gradient[0] = 0  # the slopes cancel but for rounding, which must not move the intercept
        return np.vstack([totals, gradient]).T[: len(raw)]

    def curvature(self, scaler: ColumnScaler, coef: Floats, core: Ints, left_out: int = -1) -> Curvature:
        """Never below Breslow's Hessian, and equal to it where events have few distinct times.

        Efron's is close to it, so the same steps serve.
        """
        centre, offset = self.origins(scaler)
        raw = kernel_coefs(coef, scaler, offset)
        self._score(centre, raw[None])
        score, v = self._scores[self._place, 0], self.v * (self.fold != left_out)
        sets = self._sets if left_out < 0 else RiskSets(self._follow_up, v, efron=False)
        # log H before the first event, and after each time with one.
        log_hazard = np.append(_NO_HAZARD, sets.log_hazard(score)[self._has_event]).clip(min=_NO_HAZARD)
        passed = len(self._last) - np.searchsorted(self._last, self._place)  # event times up to the row's own
        v = v * (log_hazard[passed] > _NO_HAZARD)
        exposed = copy(self)
        exposure = self.offset + np.where(v > 0, log_hazard[passed], 0) - raw[0]
        exposed.table = read_only(self.table._replace(v=v, offset=exposure))
        poisson = LocalRows.curvature(exposed, scaler, coef, core)

        # A row's expected events fall into its own period and those before it.
        span = log_hazard[-1] - log_hazard[np.argmax(log_hazard > _NO_HAZARD)]
        count = int(np.clip(_PERIODS_A_LOG * span, _LEAST_PERIODS, _MOST_PERIODS))
        count = max(min(count, len(self._last)), 1)
        edges = np.arange(count + 1) * len(self._last) // count
        period, level = np.maximum(np.searchsorted(edges, passed) - 1, 0), log_hazard[edges]
        score = np.where(v > 0, score, -np.inf)
        before = v * np.exp(score + level[period])
        during = v * np.exp(score + log_hazard[passed]) - before
        sums = self._period_sums(scaler, core, period, count, during, before)
        reached = np.exp(np.minimum(level[:, None] - level[:-1], 0))
        by_period = sums[0] + np.diff(reached, axis=0) @ sums[1]

        total = by_period.sum(axis=0)
        mean = total / np.where(total[:, :1] > 0, total[:, :1], 1)
        for matrix, diagonal, own in zip(poisson.matrix, poisson.diagonal, by_period, strict=True):
            half = (own - own[:, :1] * mean / 2).T @ mean
            matrix -= half + half.T
            matrix[0] = matrix[:, 0] = 0
            diagonal[core] = np.maximum(np.diagonal(matrix), 0) + _KEPT * diagonal[core]
        poisson.diagonal[:, 0] = np.bincount(self.fold, self.v, self.fold_count)  # any number above 0 will do
        return poisson

    def _period_sums(
        self, scaler: ColumnScaler, core: Ints, period: Ints, count: int, *weights: Floats
    ) -> Floats:
        """Σ weight·z over the core, as weights × folds × periods × columns."""
        (centre, offset), columns = self.origins(scaler), core[1:] - 1
        dense, sparse = columns[columns < len(centre)], columns[columns >= len(centre)] - len(centre)
        group, groups = self.fold * count + period, self.fold_count * count
        sums = np.zeros((len(weights), groups, len(core)))
        for rows in cut(slice(0, len(group)), len(group) * len(core) // CHUNK_CELLS + 1):
            cells = np.ones((rows.stop - rows.start, 1 + len(dense)))
            np.subtract(self.dense[rows][:, dense], centre[dense], out=cells[:, 1:])
            stored = self.sparse.slice(rows)[:, sparse]
            for weight, out in zip(weights, sums, strict=True):
                adder = sp.csc_array(
                    (weight[rows], group[rows], np.arange(len(cells) + 1)), (groups, len(cells))
                )
                out[:, : cells.shape[1]] += adder @ cells
                if len(sparse):
                    out[:, cells.shape[1] :] += (adder @ stored).toarray()
        sums[..., 1 + len(dense) :] -= sums[..., :1] * offset[sparse]
        sums[..., 1:] /= scaler.scale[columns]
        return sums.reshape(len(weights), self.fold_count, count, len(core))
