"""Limited-memory BFGS around a proximal Newton step: recent steps correct the approximate Hessian."""

from collections import deque

import numpy as np

from costfit.solvers.path.curvature import CurvatureModel
from costfit.solvers.path.fits import FitState
from costfit.solvers.penalties import Penalty
from costfit.support.arrays import Floats, Mask

_REMEMBERED = 12  # pairs, within the 3 to 20 that Nocedal and Wright (2006) advise


class LBFGS:
    """Pairs of a move and the change in the loss's gradient that it caused, a row for each fit."""

    def __init__(self) -> None:
        self._pairs: deque[tuple[Floats, Floats]] = deque(maxlen=_REMEMBERED)

    def add(self, before: FitState, after: FitState) -> None:
        self._pairs.append((after.coefs - before.coefs, after.gradient - before.gradient))

    def forget(self, which: Mask | None = None) -> None:
        """Drop what is known of these fits, or of all."""
        if which is None:
            self._pairs.clear()
        for move, _ in self._pairs:
            move[which] = 0

    def step(
        self, model: CurvatureModel, here: FitState, steepest: Floats, penalty: Penalty
    ) -> tuple[Floats, Floats]:
        """The next point, and the Newton decrement: about twice the predicted fall in the objective.

        This is the two-loop recursion (Nocedal, 1980), with the model's step in the middle.
        """
        if not self._pairs:
            target = model.minimise(here.coefs, here.gradient, penalty)
            return target, np.vecdot(steepest, here.coefs - target)
        kinked = penalty.l1 > 0
        at_kink = kinked & (here.coefs == 0)
        explained, terms = np.zeros_like(steepest), []
        for move, change in reversed(self._pairs):
            change = change + penalty.l2 * move
            curvature = np.vecdot(move, change)
            # A move that touched a coefficient now at 0 says nothing exact about the others.
            usable = (curvature > 1e-280) & (np.vecdot(at_kink, np.abs(move)) == 0)
            inverse = usable / np.where(usable, curvature, 1)
            share = inverse * np.vecdot(move, steepest - explained)
            explained += share[:, None] * change
            terms.append((move, change, inverse, share))
        plain = model.minimise(here.coefs, here.gradient - explained, penalty)
        step = plain - here.coefs
        for move, change, inverse, share in reversed(terms):
            step -= (share + inverse * np.vecdot(change, step))[:, None] * move
        target = here.coefs + step
        target[kinked & (target * plain <= 0)] = 0
        return target, np.abs(np.vecdot(steepest, step))
