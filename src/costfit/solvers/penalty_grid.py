"""The penalties to try when the caller gives none, and when to try more."""

from typing import Self

import numpy as np
from msgspec import Struct

from costfit.solvers.newton.fits import Fits
from costfit.solvers.problem import ProblemForm
from costfit.support.arrays import Floats

_COUNT = 100  # as in glmnet, like the spans of 1e-2 and 1e-4 below, so that paths can be compared
_FURTHER = 10  # penalties added at a time
_MAX_COUNT = 1_000  # ends a grid whose held-out loss never stops falling
_LEAST_RATIO = 0.001  # stands in for a ridge's l1_ratio of 0, which would put the top at infinity
_SEPARATED = 1e-3  # of the first held-out loss; the log loss of separable classes has no minimum
_WEAK_ROWS = 1.0  # a penalty worth fewer rows than this mostly affects levels that separate the classes


class Grid(Struct, frozen=True):
    """Penalties that fall by a fixed factor."""

    top: float
    factor: float
    strong_above: float
    """A ridge stronger than this holds every coefficient near 0, so a flat curve there means nothing."""
    perfect: float
    """A held-out loss below this share of the first cannot usefully fall further."""
    weak_below: float
    """A weaker penalty is slow to solve, so it is tried only for a gain that would show."""

    @classmethod
    def of(
        cls,
        fits: Fits,
        settings: ProblemForm,
        gradient: Floats,
        rows: float,
        score_unit: float = 1.0,
        slope_unit: float = 1.0,
    ) -> Self:
        """From the gradient over all rows at the best constant, on standardised columns.

        The top is the penalty at which the lasso's first column enters. No column enters a ridge, so its
        top is a thousand times the gradient, in units that give the same model in any unit of y.
        """
        width = 1 + len(gradient)  # several classes repeat their penalties, and the first serves
        size = np.where(settings.standardize, 1, 1 / fits.scaler.scale)
        penalised = (settings.penalty_factor > 0) & ~fits.penalties.constant[-1, 1:width]
        entry = np.abs(gradient[penalised]) / (size * settings.penalty_factor)[penalised]
        ratio = settings.l1_ratio
        top = entry.max(initial=0) / (
            ratio if ratio >= _LEAST_RATIO else max(ratio, _LEAST_RATIO * score_unit * slope_unit)
        )
        span = 1e-2 if len(gradient) > rows else 1e-4
        least_ridge = fits.penalties.unit.l2[-1, 1:width][penalised].min(initial=np.inf) * score_unit
        strong_above = 1 / least_ridge if least_ridge else np.inf
        separable = settings.loss.separable
        perfect = _SEPARATED if separable else 0.0
        weak_below = _WEAK_ROWS / rows * min(1.0, strong_above) if separable else 0.0
        return cls(float(top) or 1.0, span ** (1 / (_COUNT - 1)), strong_above, perfect, weak_below)

    def first(self) -> Floats:
        return self.top * self.factor ** np.arange(_COUNT)

    def further(self, penalties: Floats, cv_loss: Floats) -> Floats:
        """More penalties while the last is the best and the loss still falls noticeably."""
        gain = cv_loss[-_FURTHER - 1] - cv_loss[-1]
        least_share = 1e-3 if penalties[-1] < self.weak_below else 1e-8
        negligible = least_share * abs(cv_loss[-1]) + 1e-10 * abs(cv_loss[0])
        falling = cv_loss.argmin() == len(cv_loss) - 1 and gain > negligible
        too_strong, perfect = penalties[-1] > self.strong_above, 0 <= cv_loss[-1] < self.perfect * cv_loss[0]
        if len(penalties) >= _MAX_COUNT or perfect or not (falling or too_strong):
            return np.empty(0)
        # A target in huge units starts an elastic net's grid far too high; take larger steps from there.
        stride = min(self.factor, (1e3 * self.strong_above / penalties[-1]) ** (1 / _FURTHER))
        return penalties[-1] * stride ** np.arange(1, _FURTHER + 1)
