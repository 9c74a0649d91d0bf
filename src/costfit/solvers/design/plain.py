"""The sums of `Rows` in plain NumPy, for a small table. Read these first: the kernels compute the same.

One product gives every row's score under every fit, and a second gives every fit's gradient. Nothing has to
be compiled or loaded, which on a small table takes longer than all the passes.
"""

from functools import cached_property
from itertools import pairwise

import numpy as np

from costfit.losses import Loss
from costfit.losses.deviance import log_totals
from costfit.solvers.design.matrix import Design
from costfit.solvers.design.sums import ColumnScaler, Curvature, LogTotals, Moments, Sums, pair_weights
from costfit.support.arrays import Floats, Ints


class PlainRows:
    """A dense copy of the rows that carry weight, fold after fold. `v` includes any price on a row."""

    def __init__(
        self, X: Design, y: Floats, v: Floats, loss: Loss, fold: Ints, fold_count: int, offset: Floats | None
    ) -> None:
        kept = np.flatnonzero(v > 0)
        self._kept = kept = kept[np.argsort(fold[kept], kind="stable")]
        self.loss, self.y, self.v, self.fold = loss, y[kept], v[kept], fold[kept]
        self.offset = np.zeros(len(kept)) if offset is None else offset[kept]
        self.cells, self.fold_count = X.cells, fold_count
        ends = np.searchsorted(self.fold, np.arange(fold_count + 1)).tolist()
        self._folds = [slice(start, stop) for start, stop in pairwise(ends)]
        self._X = X
        self._scaled: tuple[ColumnScaler, Floats] | None = None

    def moments(self) -> Moments:
        cells = np.vstack([self._columns()[1:], self.y])
        anchor, gaps, squared_gaps = np.zeros((3, self.fold_count, len(cells)))
        weight = np.bincount(self.fold, self.v, self.fold_count)[:, None]
        with np.errstate(over="ignore", invalid="ignore"):  # the caller reports what is not finite
            for k in np.flatnonzero(weight):
                own = self._folds[k]
                anchor[k] = cells[:, own.start]
                gap = cells[:, own] - anchor[k, :, None]
                gaps[k], squared_gaps[k] = gap @ self.v[own], gap**2 @ self.v[own]
            return Moments.around(anchor, weight, gaps, squared_gaps)

    def log_totals(self) -> LogTotals:
        power = self.loss.variance_power
        assert power is not None
        totals = [log_totals(power, self.y[own], self.v[own], self.offset[own]) for own in self._folds]
        return LogTotals(*np.transpose(totals))

    def sums(self, scaler: ColumnScaler, coefs: Floats, left_out: Ints, single: bool = False) -> Sums:
        Z = self._standardised(scaler)
        value, slope = self.loss.value_and_slope(self.y, coefs @ Z + self.offset)  # fits × rows
        held_out = self._hold_out(left_out, value, slope)
        weighted = slope * self.v
        return Sums(value @ self.v, held_out, np.vecdot(weighted, slope), weighted @ Z.T)

    def curvature(self, scaler: ColumnScaler, coef: Floats, core: Ints) -> Curvature:
        Z = self._standardised(scaler)
        return self._products(Z, self.v * self.loss.curvature(self.y, coef @ Z + self.offset), core)

    def _hold_out(self, left_out: Ints, value: Floats, *slopes: Floats) -> Floats:
        """Each fit's loss on the fold that it leaves out, whose values and slopes are then set to 0."""
        held_out = np.zeros(len(left_out))
        for fit, k in enumerate(left_out.tolist()):
            if k >= 0:
                own = self._folds[k]
                held_out[fit] = value[fit, own] @ self.v[own]
                for each in (value, *slopes):
                    each[fit, ..., own] = 0
        return held_out

    def _products(self, Z: Floats, h: Floats, core: Ints) -> Curvature:
        """Σ h·z·zᵀ for each fold."""
        root = np.sqrt(h)
        matrix, diagonal = (
            np.empty((self.fold_count, len(core), len(core))),
            np.empty((self.fold_count, len(Z))),
        )
        for k, own in enumerate(self._folds):
            weighted = Z[:, own] * root[own]
            chosen = weighted if len(core) == len(Z) else weighted[core]
            matrix[k], diagonal[k] = chosen @ chosen.T, np.vecdot(weighted, weighted)
        return Curvature(matrix, diagonal)

    def _columns(self) -> Floats:
        """Ones, then the columns of X, each as a row."""
        X, split = self._X, 1 + self._X.dense.shape[1]
        cells = np.ones((1 + X.shape[1], len(self._kept)))
        cells[1:split] = X.dense.T[:, self._kept]
        if X.sparse.shape[1]:
            X.sparse[self._kept].T.toarray(out=cells[split:])
        return cells

    def _standardised(self, scaler: ColumnScaler) -> Floats:
        """Ones, then the columns z. A search keeps to one scaler, so they are worked out once."""
        if self._scaled is None or self._scaled[0] is not scaler:
            Z = self._columns()
            Z[1:] -= scaler.centre[:, None]
            Z[1:] /= scaler.scale[:, None]
            self._scaled = scaler, Z
        return self._scaled[1]


class PlainClassRows(PlainRows):
    """`ClassRows` in plain NumPy."""

    def class_sums(self, scaler: ColumnScaler, coefs: Floats, left_out: Ints, single: bool = False) -> Sums:
        Z, (count, classes, _) = self._standardised(scaler), coefs.shape
        slope, value = self._risks(Z, coefs)
        by_row = slope.reshape(count, -1)
        by_row[:, self._own_class] = own_slope = by_row.take(self._own_class, axis=1) - 1
        held_out = self._hold_out(left_out, value, slope, own_slope)
        slope *= self.v
        gradient = (slope.reshape(count * classes, -1) @ Z.T).reshape(coefs.shape)
        return Sums(value @ self.v, held_out, own_slope**2 @ self.v, gradient)

    def pair_curvatures(self, scaler: ColumnScaler, coef: Floats, core: Ints, pairs: Ints) -> Curvature:
        Z = self._standardised(scaler)
        risks = self._risks(Z, coef[None])[0][0]
        return Curvature.stacked(self._products(Z, h, core) for h in pair_weights(self.v, risks, pairs))

    @cached_property
    def _own_class(self) -> Ints:
        """Where each row's own class is, in an array of classes × rows."""
        return self.y.astype(np.int64) * len(self.y) + np.arange(len(self.y))

    def _risks(self, Z: Floats, coefs: Floats) -> tuple[Floats, Floats]:
        """The risks as fits × classes × rows, and the losses as fits × rows."""
        scores = (coefs.reshape(-1, len(Z)) @ Z).reshape(*coefs.shape[:2], -1)
        scores -= scores.max(axis=1, keepdims=True)
        own = scores.reshape(len(coefs), -1).take(self._own_class, axis=1)
        total = np.exp(scores, out=scores).sum(axis=1)
        scores *= 1 / total[:, None]
        return scores, np.log(total) - own
