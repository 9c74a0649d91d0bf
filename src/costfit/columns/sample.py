"""Rows that are ready to be modelled, and the census of how much they hold."""

import math
from collections.abc import Sequence
from typing import Any, Self, TypeVar

import numpy as np
import polars as pl
from msgspec import Struct, field
from msgspec.structs import asdict, replace

from costfit.columns.response import Response
from costfit.support.arrays import Floats, Ints, Mask
from costfit.tables.levels import as_category

DecisionInputs = dict[str, Floats]
"""Columns that a decision needs beside the features, such as each row's cost, by name."""


class ResponseRows:
    """A struct with a response, whose arrays, frames and dicts of them have one entry a row."""

    response: Response
    weight: Floats

    @property
    def y(self) -> Floats:
        return self.response.y

    @property
    def loss_y(self) -> Floats:
        return self.response.loss_y

    @property
    def offset(self) -> Floats | None:
        return self.response.offset

    def __len__(self) -> int:
        return len(self.y)

    def take(self, rows: Ints | Mask) -> Self:
        """Some of the rows, by position or by a mask."""
        places: Any = np.flatnonzero(rows) if rows.dtype == bool else rows
        taken: Self = take_rows(self, places)
        return taken


AnyRows = TypeVar("AnyRows", bound=ResponseRows)


class Sample(ResponseRows, Struct, frozen=True):
    """Typed columns with their response. Every weight is above 0."""

    features: pl.DataFrame
    """Float64 for a number and Enum for a category. Null is missing in both; NaN and inf never occur."""
    response: Response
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
    decision_inputs: DecisionInputs = field(default_factory=dict)
    baseline: Floats | None = None
    """The score in use today; NaN where a row has none."""
    classes: int = 0
    """How many scores a row has, where it has one for each class. Some may have no row here."""
    sites: tuple[str, ...] = ()
    """Where the groups are sites, their labels, by number. Rows without a label are in none."""
    dated: bool = False
    """Whether `time` counts days since 1970."""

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

    def with_weight_factor(self) -> Self:
        """The same cases, with the weights that their response asks for."""
        if (factor := self.response.weight_factor) is None:
            return self
        return replace(self, weight=self.weight * np.where(np.isnan(self.y), 1, factor), counts=self.cases)

    def at_most(self, count: int) -> Self:
        """All the rows, or a seeded random sample of them."""
        if len(self) <= count:
            return self
        return self.take(np.random.default_rng(0).choice(len(self), count, replace=False))


def take_rows(values: Any, rows: Ints) -> Any:
    """Some rows of an array or a frame, or of each one in a dict or a struct. Anything else stays."""
    if isinstance(values, Struct):
        return type(values)(**{name: take_rows(each, rows) for name, each in asdict(values).items()})
    if isinstance(values, dict):
        return {key: each[rows] for key, each in values.items()}
    return values[rows] if isinstance(values, np.ndarray | pl.DataFrame) else values


def join_rows(parts: Sequence[Any]) -> Any:
    """The rows of the parts, one after another. What has no entry a row is the same in all of them."""
    first = parts[0]
    if len(parts) == 1:
        return first
    if isinstance(first, Struct):
        return type(first)(**join_rows([asdict(part) for part in parts]))
    if isinstance(first, dict):
        return {key: join_rows([part[key] for part in parts]) for key in first}
    if isinstance(first, pl.DataFrame):
        return pl.DataFrame({name: _joined_column([it[name] for it in parts]) for name in first.columns})
    return np.concatenate(parts) if isinstance(first, np.ndarray) else first


def _joined_column(parts: list[pl.Series]) -> pl.Series:
    """Blocks of a table may have met different levels."""
    parts = [part.alias("") for part in parts]
    if all(part.dtype == parts[0].dtype for part in parts):
        return pl.concat(parts, rechunk=True)
    return as_category(pl.concat([part.cast(pl.String) for part in parts], rechunk=True))


class Census(Struct, frozen=True):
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
