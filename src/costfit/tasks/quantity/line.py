"""A new line from a model's score to the target."""

import numpy as np

from costfit.learners.protocol import OutOfFold
from costfit.losses import Loss
from costfit.solvers.design import Design
from costfit.solvers.problem import Problem


def refitted_line(held: OutOfFold, loss: Loss, slope: float | None) -> tuple[float, float]:
    """The intercept and the slope. A slope that is given stays, and one that is fitted is never below 0."""
    if slope is None:
        from costfit.solvers.choose import minimise  # late, so that `check` loads no compiler

        design, free = Design.from_matrix(held.score[:, None]), np.ones(1)
        problem = Problem(design, held.y, held.weight, loss, 0.0, free > 0, free, held.offset)
        slope = max(float(minimise(problem, 0.0).coef[0]), 0.0)
    offset = slope * held.score + (0.0 if held.offset is None else held.offset)
    return loss.best_intercept(held.y, held.weight, offset), slope
