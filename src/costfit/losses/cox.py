"""Cox's partial likelihood, for a time to an event."""

import math
from dataclasses import dataclass
from typing import ClassVar, Literal

import numpy as np

from costfit.errors import CostfitError
from costfit.losses.base import Loss, built_in
from costfit.support.arrays import Floats
from costfit.support.links import HAZARD, Link
from costfit.support.risk_sets import RiskSets


@built_in
@dataclass(frozen=True)
class Cox(Loss):
    """The negative log partial likelihood (Cox, 1972). y has two columns: the duration, and 1 or 0.

    An event's loss is log Σ v·exp(score) over the rows followed at least as long, less its own score. So the
    methods take whole tables. `row_losses` and `row_slopes` take frequencies v, and answer for one copy of
    each row.

    In `cv_path`, a fold's held-out loss is the loss of all rows less that of the training rows, both at the
    training rows' coefficients (Verweij and van Houwelingen, 1993). Under Efron's method, the events at one
    time count as their total weight, rounded, and as no fewer than their rows. A column that puts the events
    in perfect order has no finite coefficient without a penalty.

    Parameters
    ----------
    ties : {"breslow", "efron"}, default "breslow"
        Breslow's method shrinks effects where many events share a time, and Efron's hardly does.

    Examples
    --------
    >>> import numpy as np
    >>> Cox().value(np.array([[1, 1], [2, 0]]), np.zeros(2)).round(3)
    array([0.693, 0.   ])
    """

    ties: Literal["breslow", "efron"] = "breslow"

    link: ClassVar[Link] = HAZARD
    couples_rows: ClassVar[bool] = True
    has_intercept: ClassVar[bool] = False
    target_range: ClassVar[tuple[float, float]] = (0.0, math.inf)

    def __post_init__(self) -> None:
        if self.ties not in ("breslow", "efron"):
            raise CostfitError(f"ties is {self.ties!r}. Give 'breslow' or 'efron'.")

    def risk_sets(self, y: Floats, v: Floats | None = None) -> RiskSets:
        return RiskSets(y, np.ones(len(y)) if v is None else v, self.ties == "efron")

    def value(self, y: Floats, score: Floats) -> Floats:
        return self.row_losses(y, score, np.ones(len(y)))

    def slope(self, y: Floats, score: Floats) -> Floats:
        return self.row_slopes(y, score, np.ones(len(y)))

    def row_losses(self, y: Floats, score: Floats, v: Floats) -> Floats:
        return self.risk_sets(y, v).losses(score)

    def row_slopes(self, y: Floats, score: Floats, v: Floats) -> Floats:
        return self.risk_sets(y, v).expected(score) - y[:, 1]

    def curvature(self, y: Floats, score: Floats) -> Floats:
        """Of each row's score alone: the diagonal of the Hessian."""
        sets = self.risk_sets(y)
        return np.maximum(sets.expected(score) - sets.expected(score, 2), 0.0)

    def best_constant(self, y: Floats, v: Floats) -> float:
        return 0.0

    def best_intercept(self, y: Floats, v: Floats, offset: Floats | None) -> float:
        return 0.0
