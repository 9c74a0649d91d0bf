"""Rows that are ready to be modelled."""

from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
import polars as pl

from costfit.support.arrays import Floats, Ints

Amounts = dict[str, Floats]
"""Columns that a decision needs beside the features, such as each row's cost, by name."""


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
    counts: Floats | None = None
    """The observed cases, where the weights have since been changed."""
    amounts: Amounts = field(default_factory=dict)
    baseline: Floats | None = None
    """The score in use today; NaN where a row has none."""
    offset: Floats | None = None
    """What is added to each row's score before the loss sees it: the logarithm of an exposure."""
    classes: int = 0
    """How many scores a row has, where it has one for each class. Some may have no row here."""
    duration: Floats | None = None
    """How long each row was followed, where y says whether that ended in the event."""
    competing: Floats | None = None
    """1 where follow-up ended in an event that rules the target's out."""

    @property
    def response(self) -> Floats:
        """What a loss takes as its y."""
        if self.duration is None:
            return self.y
        return np.column_stack([each for each in (self.duration, self.y, self.competing) if each is not None])

    @property
    def loss_y(self) -> Floats:
        """What a loss takes as its y."""
        return self.response

    @property
    def cases(self) -> Floats:
        """How many observed cases each row is."""
        if self.counts is not None:
            return self.counts
        return np.ones(len(self)) if self.surveyed else self.weight

    @property
    def class_cases(self) -> Floats:
        """The cases of each of `classes`."""
        return (
            np.bincount(self.y.astype(int), self.cases, self.classes).astype(float)
            if self.classes
            else np.empty(0)
        )

    def reweighted(self, class_weights: Floats) -> Self:
        """The same cases, with the weight of each class multiplied by its own factor."""
        return replace(self, weight=self.weight * class_weights[self.y.astype(int)], counts=self.cases)

    def __len__(self) -> int:
        return len(self.y)

    def take(self, rows: Ints) -> Self:
        """Some of the rows, by position."""
        return replace(self, **{name: take_rows(values, rows) for name, values in vars(self).items()})

    def at_most(self, count: int) -> Self:
        """All the rows, or a seeded random sample of them."""
        if len(self) <= count:
            return self
        return self.take(np.random.default_rng(0).choice(len(self), count, replace=False))


def take_rows(values: Any, rows: Ints) -> Any:
    """Some rows of a field. One that has no value for each row stays as it is."""
    if isinstance(values, dict):
        return {key: each[rows] for key, each in values.items()}
    return values[rows] if isinstance(values, np.ndarray | pl.DataFrame) else values
