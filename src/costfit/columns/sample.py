"""Rows that are ready to be modelled."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import polars as pl

from costfit.support.arrays import Floats, Ints


@dataclass(frozen=True)
class Sample:
    """Typed columns with their target. Every weight is above 0."""

    features: pl.DataFrame
    """Float64 for a number and Enum for a category. Null is missing in both; NaN and inf never occur."""
    y: Floats
    weight: Floats
    group: Ints | None = None
    """Each row's group, numbered in the order of the groups' labels; None where rows are independent."""
    time: Floats | None = None
    subgroups: pl.DataFrame | None = None
    """Enum columns, without nulls, by which results are broken down."""
    fold: Ints | None = None
    surveyed: bool = False
    """Whether the weights are sampling weights, which average 1, rather than counts of copies."""

    @property
    def cases(self) -> Floats:
        """How many observed cases each row is."""
        return np.ones(len(self)) if self.surveyed else self.weight

    def __len__(self) -> int:
        return len(self.y)

    def take(self, rows: Ints) -> Self:
        """Some of the rows, by position."""
        return replace(
            self,
            features=self.features[rows],
            y=self.y[rows],
            weight=self.weight[rows],
            group=None if self.group is None else self.group[rows],
            time=None if self.time is None else self.time[rows],
            subgroups=None if self.subgroups is None else self.subgroups[rows],
            fold=None if self.fold is None else self.fold[rows],
        )
