"""How much a set of rows holds, wherever the rows are kept."""

import math
from dataclasses import dataclass

import numpy as np

from costfit.support.arrays import Floats


@dataclass(frozen=True)
class Census:
    """How much there is to learn from. Without a group column, each row counts as a group."""

    rows: int
    columns: int
    weight: float
    mean: float
    """The weighted mean of the target: for an outcome, the base rate."""
    groups: int
    grouped: bool
    scarce_groups: int
    """The groups that hold the second commonest class; for a quantity, all. No more folds can be filled."""
    cases: float
    """How many were observed: the weight, unless that is a sampling weight."""
    events: float
    """Σ cases · target: for an outcome, the events that were observed."""
    classes: int
    """How many classes the target has; 0 for a quantity."""
    class_cases: tuple[float, ...] = ()
    """The cases of each class, where each has a score of its own. `mean` and `events` then mean nothing."""

    @property
    def scarce_cases(self) -> float:
        """The cases of the rarer class; infinite for a quantity, which has no class to run short of."""
        if self.class_cases:
            return min(self.class_cases)
        return min(self.events, self.cases - self.events) if self.classes else math.inf

    def class_weights(self, prevalence: float) -> Floats:
        """The factors that give the event this rate, and leave the total weight as it is."""
        return np.array([(1 - prevalence) / (1 - self.mean), prevalence / self.mean])

    @property
    def independent_cases(self) -> float:
        return self.groups if self.grouped else max(self.cases, self.rows)
