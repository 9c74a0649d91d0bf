"""Gradient descent, plain and with momentum. An L1 part is taken by a proximal step: a soft threshold."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

from costfit.errors import CostfitError
from costfit.solvers.descent.base import Descent
from costfit.solvers.descent.objective import Landscape, Spot
from costfit.solvers.descent.stopping import check_number


@dataclass(frozen=True)
class GradientDescent(Descent):
    """w ← w − rate · gradient(w)."""

    def descend(self, land: Landscape, rates: Iterator[float]) -> Iterator[Spot]:
        here = land.origin()
        for rate in rates:
            here = land.step(here, rate)
            yield here


@dataclass(frozen=True)
class Momentum(Descent):
    """Nesterov's method: coast on by a share of the last step, then step downhill from there."""

    momentum: float = 0.9
    """The share of the last step that carries over."""

    def __post_init__(self) -> None:
        super().__post_init__()
        check_number("momentum", self.momentum, zero_allowed=True)
        if self.momentum >= 1:
            raise CostfitError(f"momentum is {self.momentum!r}. Give a share below 1, such as 0.9.")

    def descend(self, land: Landscape, rates: Iterator[float]) -> Iterator[Spot]:
        here = ahead = land.origin()
        for rate in rates:
            behind, here = here, land.step(ahead, rate)
            yield here
            overshot = here.objective > behind.objective  # then start again from rest
            ahead = here if overshot else land.at(here.coef + self.momentum * (here.coef - behind.coef))
            if math.isinf(ahead.objective):  # coasted out of the loss's domain
                ahead = here
