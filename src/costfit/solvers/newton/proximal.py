"""Proximal Newton (Lee, Sun and Saunders, 2014) for all folds at once: one pass over the rows serves all.

This is iteratively reweighted least squares under a penalty. It serves every smooth loss, through `Fits`.

Three things keep the passes near one for each penalty. The last few solutions and their gradients are
extrapolated to predict the next. The Hessian is computed rarely, and shared among the fits. L-BFGS updates
correct it in between. A fit has converged when its Newton decrement, the fall in the objective that a step
from the exact gradient predicts, is within the tolerance.

On large tables the passes are in single precision, for as long as its rounding stays far below the tolerance.
There the tolerance applies to the decrement that the last step is expected to leave. On small tables, only
a loose solve is in single precision.
"""

import math
from functools import cached_property

import numpy as np

from costfit.solvers.newton.extrapolation import History
from costfit.solvers.newton.fits import Fits, FitState
from costfit.solvers.newton.hessian import LBFGS, Hessian, core_limit
from costfit.solvers.newton.single_precision import (
    SINGLE_ROUNDING,
    SINGLE_TOLERANCE,
    rounding_shows,
    single_suits,
)
from costfit.solvers.penalties import PROHIBITIVE, Penalty
from costfit.solvers.results import PathPoint, Solution
from costfit.support.arrays import Floats, Mask
from costfit.support.links import LOG

EXACT = 1e-19
"""The tolerance, relative to the objective, that leaves only rounding."""

_MAX_PASSES = 1_000  # at one penalty; a safeguard, since even separable classes take only tens
_MAX_SINGLE_PASSES = 40  # at one penalty; rounding may be what holds a slower search back
_SINGLE_TRIES = 2  # penalties that must be solved again in double precision, before all the rest are
ROUNDING = 1e-13  # the relative error allowed for in a sum over the rows
_USER_LOSS_VIOLATION = 1e-10  # counts as converged for a user's loss, whose values give no scale
AMPLIFICATION, _SINGLE_AMPLIFICATION = 40, 10  # of errors in past points; in single precision they are larger
_SECOND_PASS = 0.3  # the share of second passes that a new Hessian would save; most follow a kink in the path
# The last step is expected to shrink the decrement a tenth as much as the one before, and at best by this.
_BEST_CONTRACTION = 0.03
_SHARED_TRIES = 2  # new shared models at one penalty, before slow fits get their own
_PLAIN_ALONE = 0.1  # of the usual cost of a fit's own Hessian: passes in NumPy are dearer, and products not


class ProximalNewton:
    """Follows a path from `start`, the fits with no columns."""

    def __init__(
        self, fits: Fits, start: FitState, tolerance: float, largest_core: int | None = None
    ) -> None:
        self.fits, self.here, self._tolerance = fits, start, tolerance
        self._largest_core = largest_core or core_limit(len(start.coefs))
        self._unit = math.sqrt(start.squared_slope[-1])
        self._noise = gradient_noise(fits, start)
        self._is_user_loss = not fits.loss.built_in
        self._flat = self._noise + (_USER_LOSS_VIOLATION * self._unit if self._is_user_loss else 0.0)
        self._score_noise = self._noise / fits.curvature_unit
        self._model: Hessian | None = None
        self._lbfgs = LBFGS()
        self._extra_passes = 0.0
        self._recomputations = self._single_failures = 0
        self._start, self._single = start, False
        self._most_passes, self._shared_tries = _MAX_PASSES, _SHARED_TRIES
        self._past = History(_SINGLE_AMPLIFICATION if self._allows_single() else AMPLIFICATION)
        self._contraction = np.ones(len(start.coefs))
        self._value = start.loss  # the objective here, at the present penalty
        self._trace: list[float] = []

    def solve(self, strength: float, loose: float = 0.0) -> PathPoint:
        """Move every fit to the optimum at this penalty. A `loose` tolerance may stop it sooner."""
        was_single, self._single = self._single, self._allows_single(loose)
        if was_single and not self._single:
            self.move_to(self.here.coefs)
        penalty, before = self.fits.penalties.at(strength), self.here
        coefs, settled = self.descend(penalty, self._predict(strength, penalty), loose)
        if self._single and not settled:
            self._single, self.here = False, self.fits.at(before.coefs)
            coefs, settled = self.descend(penalty, None, loose)
            self._single_failures += 1
        self._past.add(strength, np.array([self.here.coefs, self.here.gradient]))
        return self._result(self.fits.centred(coefs, penalty, unique=True), settled)

    def _allows_single(self, loose: float = 0.0) -> bool:
        # A few loose solves do not pay for compiling a second version of a kernel.
        is_coarse = max(loose if self.fits.is_plain else 0, self._tolerance) >= SINGLE_TOLERANCE
        return is_coarse and self._single_failures < _SINGLE_TRIES and self._single_suits

    @cached_property
    def _single_suits(self) -> bool:
        return single_suits(self.fits, self._start)

    def move_to(self, coefs: Floats) -> None:
        """Go on from these coefficients, a row for each fit."""
        self.here = self.fits.at(coefs)

    def _result(self, coefs: Floats, settled: bool) -> PathPoint:
        """The point at the end of the last step, whose loss follows from the gradient."""
        loss = self.here.loss[-1] + self.here.gradient[-1] @ (coefs[-1] - self.here.coefs[-1])
        loss = loss if self._is_user_loss else max(loss, 0)
        return self.fits.point(coefs, loss, self.here.held_out, settled)

    def solution(self, strength: float) -> Solution:
        """The fit on all rows at this penalty, with the trace of its search."""
        point, penalty = self.solve(strength), self.fits.penalties.at(strength)
        violation = penalty.breach(self.here.coefs, self.here.gradient)[-1].max() / (self._unit or 1)
        trace = np.array(self._trace or [self._value[-1]]) + self.fits.floor[-1]
        stopped = "optimal" if point.converged else "steps"
        intercept = point.intercepts[-1] if point.intercepts.ndim > 1 else float(point.intercepts[-1])
        return Solution(intercept, point.coefs[-1], trace, point.converged, stopped, float(violation))

    def descend(
        self, penalty: Penalty, trial: Floats | None = None, loose: float = 0.0
    ) -> tuple[Floats, bool]:
        """Step until every fit converges. Returns the end of the last step, which needs no pass."""
        self._lbfgs.forget()
        self._recomputations, self._trace, last = 0, [], None
        self._value = self.here.loss + penalty.value(self.here.coefs)
        for passes in range(_MAX_SINGLE_PASSES if self._single else self._most_passes):
            backtracked = None if trial is None else self._try(trial, penalty, remember=passes > 0)
            steepest = penalty.steepest(self.here.coefs, self.here.gradient)
            flat = np.abs(steepest).max(axis=1) <= self._flat
            if flat.all():
                return self.here.coefs, True
            trial, decrement = self._step(steepest, flat, penalty)
            enough = max(loose, self._tolerance) * self._value + self._noise * self._score_noise
            if self._single and rounding_shows(self.fits, self.here, trial, decrement, enough):
                break
            if self._single and last is not None:
                self._contraction = np.clip(10 * decrement / np.maximum(last, 1e-300), _BEST_CONTRACTION, 1)
            last, left = decrement, decrement
            if self._single and loose <= self._tolerance:
                left = decrement * self._contraction
            pending = ~flat if self._is_user_loss else ~flat & ~(left <= enough)
            if not pending.any():
                return trial, True
            if self._recompute_hessian_if_due(penalty, pending, passes):
                trial, _ = self._step(steepest, flat, penalty)
            if backtracked is not None:
                trial = np.where(np.isnan(backtracked), trial, backtracked)
        if self._is_user_loss:  # its derivatives may be wrong, and would then fail as slowly at every penalty
            self._most_passes = _MAX_PASSES // 10
        return self.here.coefs, False

    def _new_model(self, penalty: Penalty, first: bool = False) -> Hessian:
        return Hessian(self.fits, self.here, penalty, self._largest_core, first)

    def _step(self, steepest: Floats, flat: Mask, penalty: Penalty) -> tuple[Floats, Floats]:
        self._model = self._model or self._new_model(penalty, first=True)
        target, decrement = self._lbfgs.step(self._model, self.here, steepest, penalty)
        target[flat] = self.here.coefs[flat]
        return target, decrement

    def _predict(self, strength: float, penalty: Penalty) -> Floats | None:
        """Extrapolate past points and their gradients, then take a Newton step, which sets the zeros."""
        if self._model is None or (guess := self._past.predict(strength)) is None:
            return None
        return self._model.minimise(self.fits.centred(guess[0], penalty), guess[1], penalty)

    def _try(self, trial: Floats, penalty: Penalty, remember: bool) -> Floats | None:
        """Move the fits that `trial` improves. For the others, return a point part of the way there."""
        with np.errstate(over="ignore", invalid="ignore"):
            here, there = self.here, self.fits.at(trial, self._single)
            before, after = self._value, there.loss + penalty.value(there.coefs)
            rise = after - before
            rounding = SINGLE_ROUNDING if self._single else ROUNDING
            better = rise <= rounding * np.abs(before) + self._score_noise * np.sqrt(here.squared_slope)
            if self._is_user_loss:
                better |= np.isfinite(after) & _descends_by_slopes(here, there, penalty)
            self.here = there if better.all() else there.where(better, here)
            self._value = np.where(better, after, before)
            self._trace.append(float(self._value[-1]))
            if remember:
                self._lbfgs.add(here, self.here)
            if better.all():
                return None
            share = _backtrack_share(here, there, rise, penalty, exponential=self.fits.loss.link is LOG)
        self._lbfgs.forget(~better & ~(share > 0.1))
        return here.coefs + np.where(better, np.nan, share)[:, None] * (trial - here.coefs)

    def _recompute_hessian_if_due(self, penalty: Penalty, pending: Mask, passes: int) -> bool:
        """Recompute the Hessian once the stale one has caused as many extra passes as a new one costs."""
        assert self._model is not None
        self._extra_passes += 1 if passes else _SECOND_PASS
        alone = self._recomputations >= self._shared_tries and len(pending) > 1
        # A partial Hessian stays inexact however often it is recomputed, so L-BFGS gets longer each time.
        patience = 1 if self._model.whole else 2**self._recomputations
        count = pending.sum() * (_PLAIN_ALONE if self.fits.is_plain else 1) if alone else 1
        if self._extra_passes < patience * self._model.cost_in_passes * count:
            return False
        if alone:
            if self.fits.is_plain and self._model.whole:  # weaker penalties leave the fits further apart
                self._shared_tries = 0
            self._model.measure_alone(self.here, pending)
        else:
            self._model = None  # frees its memory first
            self._model = self._new_model(penalty)
        self._lbfgs.forget()
        self._extra_passes, self._recomputations = 0, self._recomputations + 1
        return True


def gradient_noise(fits: Fits, start: FitState) -> float:
    """A gradient this small is rounding: in its sum, or in scores that sit far from 0."""
    in_scores = 2e-16 * abs(start.coefs[-1, 0]) * fits.curvature_scale
    if fits.loss.slope_rounding is not None:
        in_scores = fits.loss.slope_rounding
    return ROUNDING * math.sqrt(start.squared_slope[-1]) + in_scores


def intercept_only(fits: Fits) -> FitState:
    """Every fit at its best constant: where all paths start."""
    if fits.loss.scores_each_class or not fits.loss.has_intercept:  # the start is exact
        return fits.at_mean()
    l1 = np.full_like(fits.variance, PROHIBITIVE)
    l1[:, 0] = 0
    search = ProximalNewton(fits, fits.at_mean(), EXACT**1.3)
    search.descend(Penalty(l1, np.zeros_like(l1)))
    return search.here


def _descends_by_slopes(here: FitState, there: FitState, penalty: Penalty) -> Mask:
    """Whether the directional derivatives at a step's ends show a fall, which rounded values may hide."""
    move, added = there.coefs - here.coefs, penalty.value(there.coefs) - penalty.value(here.coefs)
    down, up = (np.vecdot(end.gradient, move) + added for end in (here, there))
    return up <= -0.1 * down


def _backtrack_share(
    here: FitState, there: FitState, rise: Floats, penalty: Penalty, exponential: bool
) -> Floats:
    """The share of a rejected step to try next; NaN where it was not a descent direction.

    The slopes at its two ends give two estimates of the minimum: a parabola's, and where their tangents
    cross. Where the loss is flat and then rises steeply, as for separable classes, the first is far too
    short.

    An `exponential` loss can be overshot by any distance: Newton moves a score by d where log(1 + d) was
    wanted. The slope at the far end, over the rise, measures d.
    """
    move = there.coefs - here.coefs
    down, up = (np.vecdot(penalty.steepest(end.coefs, end.gradient), move) for end in (here, there))
    with np.errstate(divide="ignore"):
        parabola, crossing = -down / (up - down), (up - rise) / (up - down)
    share = np.fmin(np.fmax(parabola, crossing / 4), crossing)
    if exponential:
        with np.errstate(divide="ignore"):
            distance = (up - down) / (rise - down)
            share = np.fmin(share, np.log1p(distance) / distance)
    return np.where(down < 0, np.where(share > 0, np.minimum(share, 0.5), 0.1), np.nan)
