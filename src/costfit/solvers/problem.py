"""What a solver is asked, and the interface that every solver has."""

from typing import Protocol

import numpy as np
from msgspec import Struct
from msgspec.structs import force_setattr

from costfit.losses import Loss
from costfit.solvers.design import Design
from costfit.solvers.results import Solution
from costfit.support.arrays import Floats, Mask

# Up to this many cells, plain NumPy loses less time than loading the kernels takes. A row's loss counts as
# a hundred cells.
_SMALL_CELLS, CELLS_A_ROW = 1_600_000, 100
_SMALL_LASSO = 160  # coefficients; NumPy makes a new Cholesky factor whenever one enters or leaves
MANY_COLUMNS = 400
"""Up to this, a full Hessian is cheap however few the rows."""

Start = tuple[float, Floats]
"""An intercept and coefficients near the optimum."""


class ProblemForm(Struct, frozen=True):
    """All of a `Problem` but its rows."""

    loss: Loss
    l1_ratio: float
    standardize: Mask
    penalty_factor: Floats
    classes: int = 0


class Problem(Struct, frozen=True):
    """Minimise Σ v·loss(y, b + x·w) / Σv + penalty · Σⱼ fⱼ (l1_ratio |sⱼwⱼ| + (1 − l1_ratio) / 2 (sⱼwⱼ)²).

    v is `loss.row_weights(y, weights)`, and f is `penalty_factor`, 0 for a free column. sⱼ is the
    column's v-weighted standard deviation over the training rows where `standardize[j]`, and 1 elsewhere.
    An `offset` is added to each row's score. A loss of y − score has it taken off y instead.
    """

    X: Design
    y: Floats
    weights: Floats
    loss: Loss
    l1_ratio: float
    standardize: Mask
    penalty_factor: Floats
    offset: Floats | None = None
    classes: int = 0
    """How many classes a multinomial loss scores; 0 for any other loss."""

    def __post_init__(self) -> None:
        if self.offset is not None and self.loss.in_target_units:
            force_setattr(self, "y", self.y - self.offset)
            force_setattr(self, "offset", None)

    @property
    def is_small(self) -> bool:
        """Whether it is solved without kernels."""
        rows, columns = self.X.shape
        if self.l1_ratio > 0 and columns * max(self.classes, 1) > _SMALL_LASSO:
            return False
        return rows * (columns + CELLS_A_ROW) <= _SMALL_CELLS and columns <= max(rows, MANY_COLUMNS)

    @property
    def row_offsets(self) -> Floats:
        """The offset, or zeros."""
        return np.zeros(len(self.y)) if self.offset is None else self.offset

    @property
    def settings(self) -> ProblemForm:
        return ProblemForm(
            self.loss, self.l1_ratio, self.standardize, self.penalty_factor, classes=self.classes
        )


class Solver(Protocol):
    """A method that minimises a problem's objective at one penalty."""

    def minimise(self, problem: Problem, penalty: float) -> Solution:
        """Solve, or raise a CostfitError that names a pairing which cannot work. Never warns."""
