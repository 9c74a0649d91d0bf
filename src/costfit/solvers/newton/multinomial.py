"""What Newton's method needs for several classes. A fit's row holds one class's coefficients after another.

Adding one number to a column in every class changes no risk, so the penalty alone chooses it.
"""

from collections.abc import Callable, Iterator
from functools import partial
from operator import methodcaller
from typing import Any, Self

import numpy as np
from msgspec.structs import asdict

from costfit.solvers.design.sums import Rows
from costfit.solvers.newton.fits import Fits, FitState
from costfit.solvers.newton.hessian import core_limit
from costfit.solvers.penalties import Penalty
from costfit.solvers.results import PathPoint
from costfit.solvers.scaling import PenaltyFamily
from costfit.support.arrays import Floats, Ints

# The mean risk of a class with no training row. Without a floor, its intercept would fall for ever.
_ABSENT_SHARE = 1e-9
_SMALL_SYSTEM = 128  # unknowns; too few for a new factor at every ridge to matter
_COUPLED_CLASSES = 20  # each pair of classes costs a pass
_ANSWER_CELLS = 4_000_000  # asked of the rows at a time


class ClassFits(Fits, frozen=True):
    """`variance` and `penalties` are repeated for each class."""

    class_share: Floats
    """Of each fit's training weight, with the floor for an absent class."""
    tilt: Floats
    """The slope in each intercept that holds an absent class at its floor; 0 where none is absent."""

    @classmethod
    def over(cls, plain: Fits, classes: int) -> Self:
        """Weigh the classes, in one pass."""
        share = plain.means(_ask(plain.rows, partial(_class_weights, classes=classes)))
        added = _ABSENT_SHARE * (share == 0)
        tilt = share * added.sum(axis=1, keepdims=True) - added
        unit, constant = plain.penalties.unit, plain.penalties.constant
        repeated: dict[str, Any] = {
            "variance": np.tile(plain.variance, classes),
            "penalties": PenaltyFamily(
                Penalty(np.tile(unit.l1, classes), np.tile(unit.l2, classes)), np.tile(constant, classes)
            ),
        }
        return cls(**asdict(plain) | repeated, class_share=share - tilt, tilt=tilt)

    @property
    def classes(self) -> int:
        return self.class_share.shape[1]

    @property
    def blocks(self) -> int:
        """One where the whole Hessian is worth its cost; otherwise each class's own, with centring.

        Centring makes up for what those miss, except where an L1 part holds some classes at 0. There the
        whole Hessian makes a path five times as fast.
        """
        (count, size), unit = self.variance.shape, self.penalties.unit
        largest = _SMALL_SYSTEM
        if unit.l1.any():
            largest = core_limit(count) * 2 // 3 if unit.l2.any() else core_limit(count)
        return 1 if 2 < self.classes <= _COUPLED_CLASSES and size <= largest else self.classes

    def hessian_cost(self, core_size: int) -> float:
        return self.classes + core_size / 80 if self.blocks == 1 else min(4 + core_size / 20, 20)

    def hessian_blocks(self, coef: Floats, core: Ints, chosen: Ints) -> Iterator[tuple[Floats, Floats]]:
        classes, size = self.classes, len(coef) // self.classes
        if self.blocks > 1:
            coupling = classes / (classes - 1)  # makes centred steps exact where all risks are equal
            for _, matrix, diagonal in self._pairs(coef, core, np.column_stack([np.arange(classes)] * 2)):
                yield coupling * matrix[chosen], coupling * diagonal[chosen]
            return
        whole = np.zeros((len(chosen), classes, size, classes, size))
        pairs = np.column_stack(np.triu_indices(classes, 1))
        for (one, other), matrix, _ in self._pairs(coef, np.arange(size), pairs):
            whole[:, one, :, other] = whole[:, other, :, one] = -matrix[chosen]
            for own in (one, other):  # the risks add up to 1, so each row of blocks adds up to 0
                whole[:, own, :, own] += matrix[chosen]
        matrices = whole.reshape(len(chosen), len(coef), len(coef))
        yield matrices, np.diagonal(matrices, axis1=1, axis2=2)

    def _pairs(self, coef: Floats, core: Ints, pairs: Ints) -> Iterator[tuple[Ints, Floats, Floats]]:
        """Each pair of classes, with every fit's mean matrix and diagonal at the scores of `coef`."""
        own = coef.reshape(self.classes, -1)
        together = max(_ANSWER_CELLS // (len(self.fold_weight) * (len(core) ** 2 + own.shape[1])), 1)
        for first in range(0, len(pairs), together):
            some = pairs[first : first + together]
            found = _ask(self.rows, methodcaller("pair_curvatures", self.scaler, own, core, some))
            for pair, matrix, diagonal in zip(some, found.matrix, found.diagonal, strict=True):
                yield pair, self.means(matrix), self.means(diagonal)

    def by_class(self, flat: Floats) -> Floats:
        """A view as fits × classes × columns."""
        return flat.reshape(len(flat), self.classes, -1)

    def centred(self, coefs: Floats, penalty: Penalty, unique: bool = False) -> Floats:
        return _centred(self.by_class(coefs), penalty, unique).reshape(coefs.shape)

    def at(self, coefs: Floats, single: bool = False) -> FitState:
        own = self.by_class(coefs)
        sums = _ask(self.rows, methodcaller("class_sums", self.scaler, own, self.left_out, single))
        gradient = sums.gradient / self.weight[:, None, None]
        gradient[..., 0] += self.tilt
        loss = sums.training / self.weight + np.vecdot(self.tilt, own[..., 0])
        return FitState(
            coefs, gradient.reshape(coefs.shape), loss, sums.held_out, sums.squared_slopes / self.weight
        )

    def at_mean(self) -> FitState:
        """Every fit with no columns, predicting the shares of its classes."""
        coefs, scores = np.zeros_like(self.variance), np.log(self.class_share)
        self.by_class(coefs)[..., 0] = scores - scores.mean(axis=1, keepdims=True)
        return self.at(coefs)

    def point(self, coefs: Floats, training_loss: float, held_out: Floats, converged: bool) -> PathPoint:
        own = self.by_class(coefs)
        intercepts, slopes = self.scaler.original(own[..., 0], own[..., 1:])
        intercepts -= intercepts.mean(axis=1, keepdims=True)
        training_loss = max(training_loss - self.tilt[-1] @ own[-1, :, 0], 0)
        return PathPoint(intercepts, slopes, training_loss, held_out[:-1], converged)


def _ask(rows: Rows, question: Callable[[Any], Any]) -> Any:
    """The answer of rows in memory, or the sum of the answers of a cluster's blocks."""
    return rows.ask(question) if hasattr(rows, "ask") else question(rows)


def _class_weights(rows: Any, classes: int) -> Floats:
    """Σ v, as folds × classes."""
    cells = rows.fold * classes + np.where(rows.v > 0, rows.y, 0).astype(np.int64)
    return np.bincount(cells, rows.v, rows.fold_count * classes).astype(float).reshape(-1, classes)


def _centred(coefs: Floats, penalty: Penalty, unique: bool = False) -> Floats:
    """Fits × classes × columns, shifted to the least penalty; a column without one is shifted to a mean of 0.

    For a lasso, any shift between the two middle classes is as good. The smallest is taken, or with `unique`
    the one that zeroes the lower of them.
    """
    classes, size = coefs.shape[1:]
    l1, l2 = penalty.l1[:, None, :size], penalty.l2[:, None, :size]
    mean = coefs.mean(axis=1, keepdims=True)
    if not ((l1 > 0) & (coefs != 0)).any():
        return coefs - mean
    ordered = np.sort(coefs, axis=1)
    lower, upper = ordered[:, (classes - 1) // 2, None], ordered[:, classes // 2, None]
    shift = lower if unique else np.clip(0, lower, upper)
    if l2.any():
        # With i classes below it, the best shift would be level[i]. Levels fall as the coefficients rise.
        with np.errstate(over="ignore"):
            ratio = np.minimum(l1 / np.where(l2 > 0, l2, 1), 1e300)
        level = mean + ratio * (1 - 2 * np.arange(classes + 1) / classes)[:, None]
        crossing = np.minimum(ordered, level[:, :-1]).max(axis=1, keepdims=True)
        shift = np.where(l2 > 0, np.maximum(crossing, level[:, -1:]), shift)
    return coefs - np.where(l1 > 0, shift, mean)
