"""The objective for gradient methods: its value and gradient, a proximal step, and a curvature bound."""

import math
from functools import cached_property

import numpy as np
from msgspec import Struct

from costfit.solvers.design.scaled import ScaledDesign
from costfit.solvers.design.sums import ColumnScaler
from costfit.solvers.penalties import Penalty
from costfit.solvers.problem import Problem
from costfit.solvers.scaling import Scaling
from costfit.solvers.user_loss import slope_unit, wrap_user_loss
from costfit.support.arrays import Floats

_GROWTH = 1.1  # of a searched rate after each step: about one step in seven is then taken twice
_MOST_HALVINGS = 200  # shrinks a rate by 1e60; if that fails, the step is given up


class Iterate(Struct, frozen=True):
    """Coefficients, the intercept first, with the objective there and the gradient of its smooth part."""

    coef: Floats
    value: float
    gradient: Floats


class DescentObjective:
    """Columns are centred and scaled only where the problem asks for it, so the steps are the textbook's.

    The ridge is part of the gradient where `plain`. Otherwise it joins the L1 part in the proximal step,
    where no strength of it can make a rate unsafe.
    """

    def __init__(self, problem: Problem, strength: float, plain: bool) -> None:
        self.given_loss, problem = problem.loss, wrap_user_loss(problem, needs_bound=True)
        scaling, asked = Scaling.of(problem), problem.standardize
        kept = scaling.share > 0
        scaler = ColumnScaler(scaling.centre * asked, np.where(asked, scaling.scale, 1))
        self.layout = layout = ScaledDesign.of(problem.X, kept, ~scaling.constant, scaler)
        self.loss, self.y, self.share = problem.loss, problem.y[kept], scaling.share[kept]
        self.row_offsets = problem.row_offsets[kept]
        # Thin columns keep their zeros, so their centres are taken off in each product.
        self.offset = layout.arrange((scaler.centre - layout.scaler.centre) / scaler.scale)
        self._means = layout.arrange((scaling.centre - scaler.centre) / scaler.scale)
        self._spread = layout.arrange(scaling.scale / scaler.scale, first=1)
        standard = scaling.penalties.at(strength)
        l1, l2 = layout.arrange(standard.l1) * self._spread, layout.arrange(standard.l2) * self._spread**2
        self.penalty, self.ridge = Penalty(l1, l2), l2 * plain
        self.proximal = Penalty(l1, l2 - self.ridge)
        constant = self.loss.best_intercept(
            self.y, self.share, None if problem.offset is None else self.row_offsets
        )
        self._slope_unit = slope_unit(self.loss, self.y, self.share, constant + self.row_offsets)
        # No rate is safe everywhere for a loss without a bound on its curvature, so each step finds its own.
        self.searching = not self.loss.built_in and not plain
        self._start, self._rate_factor = constant if self.searching else 0.0, 1.0

    def scores(self, coef: Floats) -> Floats:
        return self._product(coef) + self.row_offsets

    def _product(self, coef: Floats) -> Floats:
        return self.layout.Z.times(coef) - self.offset @ coef

    def _mean_product(self, values: Floats) -> Floats:
        weighted = self.share * values
        return self.layout.Z.transpose_times(weighted) - self.offset * weighted.sum()

    def at(self, coef: Floats) -> Iterate:
        """One pass over the rows."""
        score = self.scores(coef)
        value = self.share @ self.loss.value(self.y, score) + self.penalty.value(coef)
        gradient = self._mean_product(self.loss.slope(self.y, score)) + self.ridge * coef
        return Iterate(coef, float(value), gradient)

    def origin(self) -> Iterate:
        return self.at(np.append(self._start, np.zeros(len(self.offset) - 1)))

    def step(self, here: Iterate, rate: float) -> Iterate:
        """One proximal gradient step. A searched rate is halved until it is below 1 / curvature."""
        for _ in range(_MOST_HALVINGS):
            stride = rate * self._rate_factor
            there = self.at(self.proximal.prox(here.coef - stride * here.gradient, stride))
            if not self.searching:
                return there
            move = there.coef - here.coef
            if math.isfinite(there.value) and stride * (there.gradient - here.gradient) @ move <= move @ move:
                self._rate_factor *= _GROWTH if move.any() else 1
                return there
            self._rate_factor /= 2
        return here

    def violation(self, iterate: Iterate) -> float:
        """The largest breach of the optimality conditions on standardised columns, over `slope_unit`."""
        centred = iterate.gradient - self._means * iterate.gradient[0]
        return float((self.proximal.breach(iterate.coef, centred) / self._spread).max() / self._slope_unit)

    @cached_property
    def lipschitz_constant(self) -> float:
        """A bound on the smooth part's largest second derivative, by power iteration with a 5% margin."""
        direction, size = np.random.default_rng(0).standard_normal(len(self.offset)), 0.0
        for _ in range(100):
            direction = self._mean_product(self._product(direction / np.abs(direction).max()))
            before, size = size, float(np.abs(direction).max())
            if abs(size - before) < 1e-4 * size:
                break
        return 1.05 * size * self.loss.max_curvature + float(self.ridge.max())

    def original(self, coef: Floats) -> tuple[float, Floats]:
        intercept, slopes = self.layout.original(coef)
        return intercept - float(self.offset @ coef), slopes
