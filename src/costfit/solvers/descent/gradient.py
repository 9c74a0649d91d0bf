"""Gradient descent, plain and with momentum. An L1 part is taken by a proximal step: a soft threshold."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

from costfit.errors import CostfitError
from costfit.solvers.descent.base import Descent
from costfit.solvers.descent.objective import DescentObjective, Iterate
from costfit.solvers.descent.stopping import check_number


@dataclass(frozen=True)
class GradientDescent(Descent):
    """w ← w − rate · gradient(w)."""

    def descend(self, objective: DescentObjective, rates: Iterator[float]) -> Iterator[Iterate]:
        here = objective.origin()
        for rate in rates:
            here = objective.step(here, rate)
            yield here


@dataclass(frozen=True)
class Momentum(Descent):
    """Nesterov's (1983) method, restarted when the objective rises (O'Donoghue and Candès, 2015)."""

    momentum: float = 0.9
    """The share of the last step that carries over."""

    def __post_init__(self) -> None:
        super().__post_init__()
        check_number("momentum", self.momentum, zero_allowed=True)
        if self.momentum >= 1:
            raise CostfitError(f"momentum is {self.momentum!r}. Give a share below 1, such as 0.9.")

    def descend(self, objective: DescentObjective, rates: Iterator[float]) -> Iterator[Iterate]:
        here = ahead = objective.origin()
        for rate in rates:
            behind, here = here, objective.step(ahead, rate)
            yield here
            overshot = here.value > behind.value  # then drop the momentum
            ahead = here if overshot else objective.at(here.coef + self.momentum * (here.coef - behind.coef))
            if math.isinf(ahead.value):  # extrapolated outside the loss's domain
                ahead = here
