"""The sums of `Rows` in plain NumPy, for a small table. Read these first: the kernels compute the same.

One product gives every row's score under every fit, and a second gives every fit's gradient. Nothing has to
be compiled or loaded, which on a small table takes longer than all the passes.
"""

from itertools import pairwise

import numpy as np

from costfit.losses import Loss
from costfit.losses.deviance import log_totals
from costfit.solvers.design.matrix import Design
from costfit.solvers.design.sums import ColumnScaler, Curvature, LogTotals, Moments, Sums, pair_weights
from costfit.support.arrays import Floats, Ints

_SCRATCH_BYTES = 12_000_000  # half of what the arrays of a pass may take


class PlainRows:
    """A dense copy of the rows that carry weight, fold after fold. `v` includes any price on a row."""

    def __init__(
        self, X: Design, y: Floats, v: Floats, loss: Loss, fold: Ints, fold_count: int, offset: Floats | None
    ) -> None:
        # Once it has freed a block this large, glibc keeps smaller ones for reuse. Otherwise the system
        # hands over fresh pages at every pass, which can double its time.
        np.empty(_SCRATCH_BYTES, np.uint8)
        kept = np.flatnonzero(v > 0)
        self._kept = kept = kept[np.argsort(fold[kept], kind="stable")]
        self.loss, self.y, self.v, self.fold = loss, y[kept], v[kept], fold[kept]
        self.offset = np.zeros(len(kept)) if offset is None else offset[kept]
        self.cells, self.fold_count, self._has_offset = X.cells, fold_count, offset is not None
        ends = np.searchsorted(self.fold, np.arange(fold_count + 1)).tolist()
        self._folds = [slice(start, stop) for start, stop in pairwise(ends)]
        self._columns = _columns(X, kept)
        self._scaler: ColumnScaler | None = None
        self._copies: dict[bool, Floats] = {}

    def moments(self) -> Moments:
        anchor, gaps, squared_gaps = np.zeros((3, self.fold_count, len(self._columns) + 1))
        weight = np.bincount(self.fold, self.v, self.fold_count)[:, None]
        with np.errstate(over="ignore", invalid="ignore"):  # the caller reports what is not finite
            for k in np.flatnonzero(weight):
                own = self._folds[k]
                gap = np.vstack([self._columns[:, own], self.y[own]])
                anchor[k] = gap[:, 0]
                gap -= anchor[k, :, None]
                gaps[k] = gap @ self.v[own]
                squared_gaps[k] = np.square(gap, out=gap) @ self.v[own]
            return Moments.around(anchor, weight.astype(float), gaps, squared_gaps)

    def log_totals(self) -> LogTotals:
        power = self.loss.variance_power
        assert power is not None
        totals = [log_totals(power, self.y[own], self.v[own], self.offset[own]) for own in self._folds]
        return LogTotals(*np.transpose(totals))

    def sums(self, scaler: ColumnScaler, coefs: Floats, left_out: Ints, single: bool = False) -> Sums:
        Z = self._standardised(scaler, single)
        y, v, coefs = (each.astype(Z.dtype, copy=False) for each in (self.y, self.v, coefs))
        scores = coefs @ Z  # fits × rows
        if self._has_offset:
            scores += self.offset
        value, slope = self.loss.value_and_slope(y, scores)
        held_out = self._hold_out(left_out, value, slope)
        weighted = np.multiply(slope, v, out=scores)
        return _in_double(np.vecdot(value, v), held_out, np.vecdot(weighted, slope), weighted @ Z.T)

    def curvature(self, scaler: ColumnScaler, coef: Floats, core: Ints) -> Curvature:
        Z = self._standardised(scaler)
        return self._by_fold(Z, self.v * self.loss.curvature(self.y, coef @ Z + self.offset), core)

    def own_curvature(self, scaler: ColumnScaler, coef: Floats, core: Ints, left_out: int) -> Curvature:
        """The same for all of one fit's training rows together."""
        Z = self._standardised(scaler)
        h = self.v * (self.fold != left_out) * self.loss.curvature(self.y, coef @ Z + self.offset)
        return _products(Z, h, core, [slice(None)])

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

    def _by_fold(self, Z: Floats, h: Floats, core: Ints) -> Curvature:
        return _products(Z, h, core, self._folds)

    def _standardised(self, scaler: ColumnScaler, single: bool = False) -> Floats:
        """Ones, then the columns z, each as a row. A search keeps to one scaler, so they are kept."""
        if self._scaler is not scaler:
            Z = np.empty((1 + len(self._columns), len(self.y)))
            Z[0] = 1
            np.subtract(self._columns, scaler.centre[:, None], out=Z[1:])
            Z[1:] *= 1 / scaler.scale[:, None]
            self._scaler, self._copies = scaler, {False: Z}
        if single not in self._copies:
            self._copies[single] = self._copies[False].astype(np.float32)
        return self._copies[single]


class PlainClassRows(PlainRows):
    """`ClassRows` in plain NumPy. Scores are relative to the last class, which so needs no product."""

    def class_sums(self, scaler: ColumnScaler, coefs: Floats, left_out: Ints, single: bool = False) -> Sums:
        Z = self._standardised(scaler, single)
        v, is_own = self.v.astype(Z.dtype), self._is_own(coefs.shape[1]).astype(Z.dtype)
        slope, value = self._risks(Z, coefs, is_own)
        slope -= is_own[:, None]
        own_slope = np.einsum("kfr,kr->fr", slope, is_own)
        held_out = self._hold_out(left_out, value, slope.swapaxes(0, 1), own_slope)
        slope[:-1] *= v
        gradient = (slope[:-1].reshape(-1, len(v)) @ Z.T).reshape(-1, len(coefs), len(Z)).astype(np.float64)
        gradient = np.concatenate([gradient, -gradient.sum(axis=0, keepdims=True)]).swapaxes(0, 1)
        return _in_double(np.vecdot(value, v), held_out, own_slope**2 @ v, gradient)

    def pair_curvatures(self, scaler: ColumnScaler, coef: Floats, core: Ints, pairs: Ints) -> Curvature:
        Z = self._standardised(scaler)
        risks = self._risks(Z, coef[None], self._is_own(len(coef)))[0][:, 0]
        return Curvature.stacked(self._by_fold(Z, h, core) for h in pair_weights(self.v, risks, pairs))

    def _is_own(self, classes: int) -> Floats:
        return (np.arange(classes)[:, None] == self.y).astype(np.float64)

    def _risks(self, Z: Floats, coefs: Floats, is_own: Floats) -> tuple[Floats, Floats]:
        """The risks as classes × fits × rows, and the losses as fits × rows."""
        contrasts = (coefs[:, :-1] - coefs[:, -1:]).swapaxes(0, 1).reshape(-1, len(Z)).astype(Z.dtype)
        scores = np.empty((len(is_own), len(coefs), len(self.y)), Z.dtype)
        np.matmul(contrasts, Z, out=scores[:-1].reshape(len(contrasts), -1))
        scores[-1] = 0
        scores -= scores.max(axis=0)
        own = np.einsum("kfr,kr->fr", scores, is_own)
        total = np.exp(scores, out=scores).sum(axis=0)
        scores *= 1 / total
        return scores, np.log(total) - own


def _products(Z: Floats, h: Floats, core: Ints, parts: list[slice]) -> Curvature:
    """Σ h·z·zᵀ over each part of the rows."""
    root = np.sqrt(h)
    matrix, diagonal = np.empty((len(parts), len(core), len(core))), np.empty((len(parts), len(Z)))
    for k, own in enumerate(parts):
        weighted = Z[:, own] * root[own]
        chosen = weighted if len(core) == len(Z) else weighted[core]
        matrix[k], diagonal[k] = chosen @ chosen.T, np.vecdot(weighted, weighted)
    return Curvature(matrix, diagonal)


def _columns(X: Design, rows: Ints) -> Floats:
    """These rows' cells, as columns × rows."""
    cells, split = np.empty((X.shape[1], len(rows))), X.dense.shape[1]
    cells[:split] = X.dense.T.take(rows, axis=1)
    if X.sparse.shape[1]:
        X.sparse[rows].toarray(out=cells[split:].T)
    return cells


def _in_double(*sums: Floats) -> Sums:
    return Sums(*(each.astype(np.float64, copy=False) for each in sums))
