"""Several multinomial fits over the same rows. A fit's row holds one class's coefficients after another."""

from dataclasses import dataclass
from functools import partial
from typing import Any, Self

import numpy as np

from costfit.solvers.multinomial.centring import centred
from costfit.solvers.multinomial.sums import ask, class_sums, class_weights
from costfit.solvers.path.fits import Fits, FitState
from costfit.solvers.penalties import Penalty
from costfit.solvers.results import PathPoint
from costfit.solvers.scaling import PenaltyFamily
from costfit.support.arrays import Floats

# The mean risk of a class with no training row. Without a floor, its intercept would fall for ever.
_ABSENT_SHARE = 1e-9


@dataclass(frozen=True)
class ClassFits(Fits):
    """`variance` and `penalties` repeat those of `plain` for each class."""

    plain: Fits
    class_share: Floats
    """Of each fit's training weight, with the floor for an absent class."""
    tilt: Floats
    """The slope in each intercept that holds an absent class at its floor; 0 where none is absent."""

    @classmethod
    def over(cls, plain: Fits, classes: int) -> Self:
        """Weigh the classes, in one pass."""
        share = plain.means(ask(plain.rows, partial(class_weights, classes=classes)))
        added = _ABSENT_SHARE * (share == 0)
        tilt = share * added.sum(axis=1, keepdims=True) - added
        unit, constant = plain.penalties.unit, plain.penalties.constant
        repeated: dict[str, Any] = {
            "variance": np.tile(plain.variance, classes),
            "penalties": PenaltyFamily(
                Penalty(np.tile(unit.l1, classes), np.tile(unit.l2, classes)), np.tile(constant, classes)
            ),
        }
        return cls(**vars(plain) | repeated, plain=plain, class_share=share - tilt, tilt=tilt)

    @property
    def classes(self) -> int:
        return self.class_share.shape[1]

    def by_class(self, flat: Floats) -> Floats:
        """A view as fits × classes × columns."""
        return flat.reshape(len(flat), self.classes, -1)

    def centred(self, coefs: Floats, penalty: Penalty, unique: bool = False) -> Floats:
        return centred(self.by_class(coefs), penalty, unique).reshape(coefs.shape)

    def at(self, coefs: Floats, single: bool = False) -> FitState:
        own = self.by_class(coefs)
        question = partial(class_sums, scaler=self.scaler, coefs=own, left_out=self.left_out, single=single)
        sums = ask(self.rows, question)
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
