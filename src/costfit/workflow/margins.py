"""How far the 95% interval of each effect reaches on either side, from the covariance of the coefficients."""

import math
from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import Self

import numpy as np
import scipy.sparse as sp
from msgspec import Struct, field

from costfit.learners.covariance import RidgeFit
from costfit.learners.scorer import Coefficient, Scorer, all_terms
from costfit.support.arrays import Floats

BLOCK = 32  # coefficients that are ruled out by one probe
TERMS_AT_ONCE = 128  # all at once would take the memory of two more covariances
MAX_PROBED = 3_000_000  # probes times figures: a few seconds


class Margins(Struct, frozen=True):
    """For one score. A margin is NaN where there is no interval, as it always is for `Margins()`."""

    places: Mapping[Hashable, int] = field(default_factory=dict)
    squares: Floats = field(default_factory=lambda: np.empty((0, 0)))
    """The covariance of the terms, scaled so that a variance is a margin's square."""
    curves: Mapping[str, Floats] = field(default_factory=dict)

    @classmethod
    def for_scores(cls, scorer: Scorer, fit: RidgeFit | None, slope: float) -> list[Self]:
        """One for each part. A calibrator's slope below 1 shrinks the effects, but makes them no surer."""
        if fit is None or (covariance := fit.covariance) is None:
            return [cls() for _ in scorer.parts]
        terms, curves = all_terms(scorer.parts[0]), scorer.parts[0].curves()
        places = {_key(term): place for place, term in enumerate(terms)}
        # A monotone curve refuses coefficients of the wrong sign.
        signs = np.where(fit.basis.signs < 0, -1.0, 1.0)
        weights = _jacobian(lambda coef: _figures(fit.basis.scorer(0.0, signs * coef)), len(signs))
        weights = sp.csr_array(weights @ sp.diags_array(signs * covariance.critical() * max(slope, 1.0)))
        ends = np.cumsum([len(terms), *(len(curve.x) for curve in curves)])
        of_terms, found = weights[: len(terms)], []
        for start in range(0, len(covariance.matrix), len(signs) + 1):
            own = slice(start + 1, start + 1 + len(signs))
            matrix, along = covariance.matrix[own, own], {}
            for curve, first, last in zip(curves, ends, ends[1:], strict=False):
                used = np.unique((points := weights[first:last]).indices)
                dense = points[:, used].toarray()
                along[curve.column] = _root(np.vecdot(dense @ matrix[np.ix_(used, used)], dense))
            # Over the whole matrix, since SciPy would copy a part of it.
            entries = of_terms.data, of_terms.indices + own.start, of_terms.indptr
            rows = sp.csr_array(entries, shape=(len(terms), len(covariance.matrix)))
            squares = np.empty((len(terms), len(terms)))
            for first in range(0, len(terms), TERMS_AT_ONCE):
                some = slice(first, first + TERMS_AT_ONCE)
                squares[:, some] = rows @ (rows[some] @ covariance.matrix).T
            found.append(cls(places, squares, along))
        return found

    def of(self, term: Coefficient, reference: Coefficient | None = None) -> float:
        """Of a term, less any reference."""
        if not self.places:
            return math.nan
        own = self.places[_key(term)]
        square = self.squares[own, own]
        if reference is not None:
            if (other := self.places[_key(reference)]) == own:
                return 0.0
            square += self.squares[other, other] - 2 * self.squares[own, other]
        return math.sqrt(square) if square > 0 else math.nan

    def against_average(self, levels: Sequence[Coefficient]) -> Floats:
        """Of each of a column's levels, less their mean over the training rows."""
        if not self.places:
            return np.full(len(levels), np.nan)
        places, shares = [self.places[_key(each)] for each in levels], [each.share for each in levels]
        squares = self.squares[np.ix_(places, places)]
        shared = squares @ shares
        return _root(squares.diagonal() - 2 * shared + shared @ shares)


def _key(term: Coefficient) -> Hashable:
    return term.column, term.kind, term.level, *map(_key, term.factors)


def _root(squares: Floats) -> Floats:
    """What has no variance was not estimated."""
    return np.sqrt(np.where(squares > 0, squares, np.nan))


def _figures(scorer: Scorer) -> Floats:
    values = [term.value for term in all_terms(scorer)]
    return np.concatenate([values, *(curve.effect for curve in scorer.curves())])


def _jacobian(figures: Callable[[Floats], Floats], size: int) -> sp.csr_array:
    """The matrix of a linear function. Its row is empty for a figure that would take too long to trace.

    Most figures are one coefficient as it stands, which one probe shows. For the others, each coefficient
    that bears on them is probed in turn.
    """
    probe = np.sort(np.random.default_rng(0).uniform(1, 2, size))
    found, everyone = figures(probe), np.arange(size)
    if not size:
        return sp.csr_array((len(found), 0))
    place = np.searchsorted(probe, found).clip(max=size - 1)
    is_plain = probe[place] == found
    plain, mixed = np.flatnonzero(is_plain), np.flatnonzero(~is_plain)
    rows, columns, values = [plain], [place[plain]], [np.ones(len(plain))]
    blocks = np.split(everyone, everyone[BLOCK::BLOCK]) if len(mixed) else []
    blocks = [block for block in blocks if figures(probe * np.isin(everyone, block))[mixed].any()]
    if sum(map(len, blocks)) * len(found) <= MAX_PROBED:
        for column in (column for block in blocks for column in block):
            moved = figures(np.where(everyone == column, 1.0, 0.0))[mixed]
            rows.append(mixed[moved != 0])
            columns.append(np.full(len(rows[-1]), column))
            values.append(moved[moved != 0])
    entries = np.concatenate(values), (np.concatenate(rows), np.concatenate(columns))
    return sp.csr_array(entries, shape=(len(found), size))
