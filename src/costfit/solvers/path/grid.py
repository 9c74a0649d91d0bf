"""The penalties to try when the caller gives none, and when to try more."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from costfit.losses import Logistic
from costfit.solvers.own_loss import as_given
from costfit.solvers.path.fits import Fits
from costfit.solvers.problem import ProblemForm
from costfit.support.arrays import Floats

_COUNT = 100
_FURTHER = 10  # penalties added at a time
_MAX_COUNT = 1_000
_LEAST_RATIO = 0.001
_SEPARATED = 1e-3  # the log loss of classes that separate has no minimum
_FAINT_ROWS = 0.1  # a penalty worth this share of one row holds back only levels that separate


@dataclass(frozen=True)
class Grid:
    """Penalties that fall by a fixed factor."""

    top: float
    factor: float
    stiff_above: float
    """A ridge stronger than this holds every coefficient near 0, so a flat curve there means nothing."""
    perfect: float
    """A held-out loss below this share of the first cannot usefully fall further."""
    faint_below: float
    """A weaker penalty is slow to solve, so it is tried only for a gain that would show."""

    @classmethod
    def of(
        cls,
        fits: Fits,
        settings: ProblemForm,
        pull: Floats,
        rows: float,
        score_unit: float = 1.0,
        slope_unit: float = 1.0,
    ) -> Self:
        """From `pull`, the gradient over all rows at the best constant, for the frame's columns.

        The top is the penalty at which the lasso's first column enters. No column enters a ridge, so its
        top is a thousand times the pull, in units that make it the same model for any unit of the target.
        """
        size = np.where(settings.standardize, 1, 1 / fits.frame.scale)
        penalised = (settings.penalty_factor > 0) & ~fits.shape.constant[-1, 1:]
        entry = np.abs(pull[penalised]) / (size * settings.penalty_factor)[penalised]
        ratio = settings.l1_ratio
        top = entry.max(initial=0) / (
            ratio if ratio >= _LEAST_RATIO else max(ratio, _LEAST_RATIO * score_unit * slope_unit)
        )
        span = 1e-2 if len(pull) > rows else 1e-4
        least_ridge = fits.shape.unit.l2[-1, 1:][penalised].min(initial=np.inf) * score_unit
        stiff_above = 1 / least_ridge if least_ridge else np.inf
        separable = isinstance(as_given(settings.loss), Logistic)
        perfect = _SEPARATED if separable else 0.0
        faint_below = _FAINT_ROWS / rows * min(1.0, stiff_above) if separable else 0.0
        return cls(float(top) or 1.0, span ** (1 / (_COUNT - 1)), stiff_above, perfect, faint_below)

    def first(self) -> Floats:
        return self.top * self.factor ** np.arange(_COUNT)

    def further(self, penalties: Floats, cv_loss: Floats) -> Floats:
        """More penalties while the last is the best and the loss still falls by more than a trifle."""
        gain = cv_loss[-_FURTHER - 1] - cv_loss[-1]
        trifle = (1e-3 if penalties[-1] < self.faint_below else 1e-8) * abs(cv_loss[-1]) + 1e-10 * abs(
            cv_loss[0]
        )
        falling = cv_loss.argmin() == len(cv_loss) - 1 and gain > trifle
        stiff, perfect = penalties[-1] > self.stiff_above, 0 <= cv_loss[-1] < self.perfect * cv_loss[0]
        if len(penalties) >= _MAX_COUNT or perfect or not (falling or stiff):
            return np.empty(0)
        # A target in huge units starts an elastic net's grid far too high; stride down from there.
        stride = min(self.factor, (1e3 * self.stiff_above / penalties[-1]) ** (1 / _FURTHER))
        return penalties[-1] * stride ** np.arange(1, _FURTHER + 1)
