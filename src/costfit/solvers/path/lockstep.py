"""Proximal Newton steps for all folds in step, so that one pass over the rows serves every fit.

Passes are the cost, and three things keep them near one for each penalty. A path is smooth, so the last
few solutions and their gradients predict the next. Curvature is measured rarely and shared. And
secants mend it in between. A fit is settled when a Newton step from its exact gradient promises
almost nothing, which is the optimality conditions measured in the objective's own units.
"""

import math
from collections import deque

import numpy as np

from costfit.solvers.own_loss import OwnLoss
from costfit.solvers.path.curvature import CurvatureModel, core_limit
from costfit.solvers.path.fits import Fits, FitState
from costfit.solvers.path.secants import Secants
from costfit.solvers.penalties import OVERWHELMING, Penalty
from costfit.solvers.results import Solution, Stop
from costfit.support.arrays import Floats, Mask

EXACT = 1e-19
"""The tolerance, relative to the objective, that leaves only rounding."""

_MAX_PASSES = 1_000
_ROUNDING = 1e-13
_OWN_AIM = 1e-10  # the violation that settles a loss whose values do not show how near the minimum is
_PAST_SOLUTIONS = 5
_MAX_AMPLIFICATION = 40  # of errors in past solutions, by extrapolating from them
_SHARED_TRIES = 2  # new shared models at one penalty, before slow fits get their own


class Lockstep:
    """Follows a path from `start`, the fits with no columns."""

    def __init__(
        self, fits: Fits, start: FitState, tolerance: float, largest_core: int | None = None
    ) -> None:
        self.fits, self.here, self._tolerance = fits, start, tolerance
        self._largest_core = largest_core or core_limit(len(start.coefs))
        self._unit = math.sqrt(start.squared_slope[-1])
        self._noise = gradient_noise(fits, start)
        self._own = isinstance(fits.loss, OwnLoss)
        self._flat = self._noise + self._own * _OWN_AIM * self._unit
        self._score_noise = self._noise / (fits.loss.max_curvature if self._own else 1)
        self._past: deque[tuple[float, FitState]] = deque(maxlen=_PAST_SOLUTIONS)
        self._model: CurvatureModel | None = None
        self._secants = Secants()
        self._extra_passes = self._renewals = 0
        self._most_passes = _MAX_PASSES
        self._height = start.loss  # the objective here, at the present penalty
        self._trace: list[float] = []

    def solve(self, strength: float) -> Stop:
        """Move every fit to the optimum at this penalty."""
        penalty = self.fits.shape.at(strength)
        coefs, settled = self.descend(penalty, self._predict(strength, penalty))
        if strength > 0:
            self._past.appendleft((math.log(strength), self.here))
        loss = self.here.loss[-1] + self.here.gradient[-1] @ (coefs[-1] - self.here.coefs[-1])
        return self.fits.stop(coefs, loss if self._own else max(loss, 0), self.here.held_out, settled)

    def solution(self, strength: float) -> Solution:
        """The fit on all rows at this penalty, with the story of its search."""
        stop, penalty = self.solve(strength), self.fits.shape.at(strength)
        violation = penalty.breach(self.here.coefs, self.here.gradient)[-1].max() / (self._unit or 1)
        trace = np.array(self._trace or [self._height[-1]])
        stopped = "optimal" if stop.converged else "steps"
        return Solution(
            float(stop.intercepts[-1]), stop.coefs[-1], trace, stop.converged, stopped, float(violation)
        )

    def descend(self, penalty: Penalty, trial: Floats | None = None) -> tuple[Floats, bool]:
        """Step until every fit is settled. Returns the end of the last step, which needs no pass."""
        self._secants.forget()
        self._renewals, self._trace = 0, []
        self._height = self._objective(self.here, penalty)
        for passes in range(self._most_passes):
            retreat = None if trial is None else self._try(trial, penalty, remember=passes > 0)
            steepest = penalty.steepest(self.here.coefs, self.here.gradient)
            flat = np.abs(steepest).max(axis=1) <= self._flat
            if flat.all():
                return self.here.coefs, True
            trial, promise = self._step(steepest, flat, penalty)
            enough = self._tolerance * self._height + self._noise**2
            pending = ~flat if self._own else ~flat & ~(promise <= enough)
            if not pending.any():
                return trial, True
            if self._renew_if_due(penalty, pending):
                trial, _ = self._step(steepest, flat, penalty)
            if retreat is not None:
                trial = np.where(np.isnan(retreat), trial, retreat)
        if self._own:  # its derivatives may be wrong, and would then fail as slowly at every penalty
            self._most_passes = _MAX_PASSES // 10
        return self.here.coefs, False

    def _step(self, steepest: Floats, flat: Mask, penalty: Penalty) -> tuple[Floats, Floats]:
        self._model = self._model or CurvatureModel(self.fits, self.here, penalty, self._largest_core)
        target, promise = self._secants.step(self._model, self.here, steepest, penalty)
        target[flat] = self.here.coefs[flat]
        return target, promise

    def _predict(self, strength: float, penalty: Penalty) -> Floats | None:
        """Extrapolate past points and their gradients, then take a Newton step, which finds the kinks."""
        if self._model is None or not self._past or strength == 0:
            return None
        weights = _extrapolation([at for at, _ in self._past], math.log(strength))
        past = np.array([(point.coefs, point.gradient) for _, point in self._past][: len(weights)])
        coefs, gradient = np.dot(weights, past.reshape(len(past), -1)).reshape(past.shape[1:])
        return self._model.minimise(coefs, gradient, penalty)

    def _try(self, trial: Floats, penalty: Penalty, remember: bool) -> Floats | None:
        """Move the fits that `trial` improves. For the others, return a point part of the way there."""
        with np.errstate(over="ignore", invalid="ignore"):
            here, there = self.here, self.fits.at(trial)
            before, after = self._height, self._objective(there, penalty)
            rise = after - before
            better = rise <= _ROUNDING * np.abs(before) + self._score_noise * np.sqrt(here.squared_slope)
            if self._own:
                better |= np.isfinite(after) & _slopes_show_a_fall(here, there, penalty)
            self.here = there if better.all() else there.where(better, here)
            self._height = np.where(better, after, before)
            self._trace.append(float(self._height[-1]))
            if remember:
                self._secants.add(here, self.here)
            if better.all():
                return None
            share = _share_to_keep(here, there, rise, penalty)
        self._secants.forget(~better & ~(share > 0.1))
        return here.coefs + np.where(better, np.nan, share)[:, None] * (trial - here.coefs)

    def _renew_if_due(self, penalty: Penalty, pending: Mask) -> bool:
        """Buy new curvature once the old has cost as much in extra passes."""
        assert self._model is not None
        self._extra_passes += 1
        alone = self._renewals >= _SHARED_TRIES and len(pending) > 1
        # A partial model stays rough however often it is measured. Secants mend that, given time.
        patience = 1 if self._model.whole else 2**self._renewals
        if self._extra_passes < patience * self._model.price * (pending.sum() if alone else 1):
            return False
        if alone:
            self._model.measure_alone(self.here, pending)
        else:
            self._model = None  # frees its memory first
            self._model = CurvatureModel(self.fits, self.here, penalty, self._largest_core)
        self._secants.forget()
        self._extra_passes, self._renewals = 0, self._renewals + 1
        return True

    @staticmethod
    def _objective(point: FitState, penalty: Penalty) -> Floats:
        return point.loss + penalty.value(point.coefs)


def gradient_noise(fits: Fits, start: FitState) -> float:
    """A gradient this small is rounding: in its sum, or in scores that sit far from 0."""
    in_scores = 2e-16 * abs(start.coefs[-1, 0]) * fits.loss.max_curvature
    if isinstance(fits.loss, OwnLoss):
        in_scores = fits.loss.slope_rounding
    return _ROUNDING * math.sqrt(start.squared_slope[-1]) + in_scores


def without_columns(fits: Fits) -> FitState:
    """Every fit at its best constant: where all paths start."""
    l1 = np.full_like(fits.variance, OVERWHELMING)
    l1[:, 0] = 0
    search = Lockstep(fits, fits.at_mean(), EXACT**1.3)
    search.descend(Penalty(l1, np.zeros_like(l1)))
    return search.here


def _slopes_show_a_fall(here: FitState, there: FitState, penalty: Penalty) -> Mask:
    """Whether a step went downhill nearly all the way. Slopes show that where rounded values cannot."""
    move, added = there.coefs - here.coefs, penalty.value(there.coefs) - penalty.value(here.coefs)
    down, up = (np.vecdot(end.gradient, move) + added for end in (here, there))
    return up <= -0.1 * down


def _share_to_keep(here: FitState, there: FitState, rise: Floats, penalty: Penalty) -> Floats:
    """How much of a step that went too far to try next; NaN where it pointed uphill.

    The slopes at its two ends place the minimum of a parabola, and their tangents cross at that of a V.
    Where a plain ends in a wall, as it does for classes that separate, the parabola would hardly move.
    """
    move = there.coefs - here.coefs
    down, up = (np.vecdot(penalty.steepest(end.coefs, end.gradient), move) for end in (here, there))
    with np.errstate(divide="ignore"):
        parabola, crossing = -down / (up - down), (up - rise) / (up - down)
    share = np.fmin(np.fmax(parabola, crossing / 4), crossing)
    return np.where(down < 0, np.where(share > 0, np.minimum(share, 0.5), 0.1), np.nan)


def _extrapolation(known: list[float], wanted: float) -> list[float]:
    """Lagrange's weights for the nearest of the known places: as many of them as is safe."""
    weights = [1.0]
    for count in range(1, len(known)):
        new, old = known[count], known[:count]
        if new in old:
            break
        more = [weight * (wanted - new) / (at - new) for weight, at in zip(weights, old, strict=True)]
        more.append(1 - sum(more))
        if sum(map(abs, more)) > _MAX_AMPLIFICATION:
            break
        weights = more
    return weights
