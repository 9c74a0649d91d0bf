"""Gradient descent, plain and with momentum. An L1 part is taken by a proximal step: a soft threshold."""

import itertools
import math
from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from costfit.errors import CostfitError, DivergenceError
from costfit.solvers.descent.objective import DescentObjective, Iterate
from costfit.solvers.descent.stopping import StoppingRules, check_number
from costfit.solvers.problem import Problem
from costfit.solvers.results import TOLERANCE, Solution
from costfit.support.spelling import constructor_suggests_keywords

_TARGET_VIOLATION = 1e-9  # the violation at which a search without a number of steps ends
_MAX_STEPS = 100_000  # ends a search on a small table that converges too slowly
_MAX_CELLS = 2e10  # a search without a number of steps reads about this many, or takes 1,000 steps
_DIVERGED = 1e6  # times the objective at the start: a rise this large is divergence


@dataclass(frozen=True)
class Descent(StoppingRules, ABC):
    """A method that starts from zero, intercept included, and steps against the gradient."""

    rate: float | None = None
    """How far a step goes for each unit of gradient. None works out a safe rate from the data."""
    decay: float = 0.0
    """Step t, counted from 0, uses rate / (1 + decay · t)."""

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.rate is not None:
            check_number("rate", self.rate)
        check_number("decay", self.decay, zero_allowed=True)

    @abstractmethod
    def descend(self, objective: DescentObjective, rates: Iterator[float]) -> Iterator[Iterate]:
        """The iterate after each step."""

    def safe_rate(self, objective: DescentObjective) -> float:
        """A rate at which this method converges."""
        return 1 / objective.lipschitz_constant

    def minimise(self, problem: Problem, penalty: float) -> Solution:
        """Step until a rule is met or, where no number of steps is set, until optimal."""
        if not problem.loss.smooth:
            raise CostfitError(
                f"{type(self).__name__} cannot minimise the {type(problem.loss).__name__} loss: its slope "
                "jumps at the optimum, so the steps never settle. Leave the choice of solver to costfit, "
                "or use the Huber loss."
            )
        objective = DescentObjective(problem, penalty, plain=self.rate is not None)
        rate = self.rate or self.safe_rate(objective)
        rates = (rate / (1 + self.decay * step) for step in itertools.count())
        start, trace, cap = objective.origin().value, [], _step_cap(objective)
        with np.errstate(over="ignore", invalid="ignore"):
            for iterate in self.descend(objective, rates):
                trace.append(iterate.value)
                if not iterate.value < start + _DIVERGED * (abs(start) or 1):
                    raise self._divergence(objective, rate, len(trace))
                stopped = self.reason(trace)
                if self.steps is None and objective.violation(iterate) <= _TARGET_VIOLATION:
                    stopped = "optimal"
                elif self.steps is None and len(trace) == cap:
                    stopped = stopped or "steps"
                if (stopped or len(trace) % 1000 == 0) and self._diverges(objective, rate, start, trace):
                    raise self._divergence(objective, rate, len(trace))
                if stopped:
                    break
        violation = objective.violation(iterate)
        intercept, coef = objective.original(iterate.coef)
        return Solution(intercept, coef, np.array(trace), violation <= TOLERANCE, stopped or "", violation)

    def _diverges(self, objective: DescentObjective, rate: float, start: float, trace: list[float]) -> bool:
        """Whether an unsafe rate has left the search above its start, or climbing ever faster."""
        rises = np.diff(trace[-20:])
        climbing = len(rises) > 10 and rises[0] > 1e-9 * abs(trace[-1]) and (np.diff(rises) > 0).all()
        unsafe = rate > self.safe_rate(objective) if objective.loss.built_in else self.rate is not None
        return bool(trace[-1] > start or climbing) and unsafe

    def _divergence(self, objective: DescentObjective, rate: float, step: int) -> DivergenceError:
        safe = self.safe_rate(objective)
        power = 10.0 ** math.floor(math.log10(safe))
        hint = " Standardised columns would allow a larger one." if safe < 1e-4 else ""
        advice = f"A rate of {math.floor(safe / power) * power:g} would work.{hint}"
        if not objective.loss.built_in:
            advice = "Leave the rate out, and each step finds one that works."
        return DivergenceError(
            f"{type(self).__name__} diverged at rate {rate:g}: the objective had grown by step {step:,}. "
            + advice
        )


def _step_cap(objective: DescentObjective) -> int:
    Z = objective.layout.Z
    return int(np.clip(_MAX_CELLS / (Z.dense.size + Z.sparse.nnz + 20 * len(objective.y)), 1000, _MAX_STEPS))


@constructor_suggests_keywords
@dataclass(frozen=True)
class GradientDescent(Descent):
    """w ← w − rate · gradient(w), followed by a soft threshold where the penalty has an L1 part.

    No rate is safe everywhere for a deviance or a loss of your own. Without a `rate`, those start from the
    best constant, not from zero, and find a rate at each step. A rate that diverges raises a
    `DivergenceError`, which names one that would work.

    Parameters
    ----------
    rate : float, optional
        How far a step goes for each unit of gradient. By default, a safe one is worked out from the data.
    decay : float, default 0
        Step t, counted from 0, uses rate / (1 + decay · t).
    steps, cost_below, improvement_below : optional
        Stop after this many steps, or once the objective, or its change in a step, is below this.

    Examples
    --------
    >>> import costfit
    >>> costfit.solve([[0], [1], [2]], [1, 3, 5], solver=GradientDescent(rate=0.5)).coef.round(3)
    array([2.])
    """

    def descend(self, objective: DescentObjective, rates: Iterator[float]) -> Iterator[Iterate]:
        here = objective.origin()
        for rate in rates:
            here = objective.step(here, rate)
            yield here


@constructor_suggests_keywords
@dataclass(frozen=True)
class Momentum(Descent):
    """Nesterov's (1983) method, restarted when the objective rises (O'Donoghue and Candès, 2015).

    Parameters
    ----------
    rate, decay, steps, cost_below, improvement_below : optional
        As for `GradientDescent`.
    momentum : float, default 0.9
        The share of the last step that carries over.

    Examples
    --------
    >>> import costfit
    >>> costfit.solve([[0], [1], [2]], [1, 3, 5], solver=Momentum()).coef.round(3)
    array([2.])
    """

    momentum: float = 0.9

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
