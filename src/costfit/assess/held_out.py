"""Predictions for rows that had no part in making them: the input to every judgement."""

from collections.abc import Sequence
from dataclasses import dataclass, field, fields
from typing import Any, Self

import numpy as np
import polars as pl

from costfit.columns.sample import Amounts, Sample, take_rows
from costfit.support.arrays import Floats, Ints


@dataclass(frozen=True)
class HeldOut:
    """One entry a row. A prediction is a risk for an outcome, and in the target's units for a quantity."""

    y: Floats
    weight: Floats
    """Frequencies: without groups, a weight of 3 stands for three independent cases."""
    prediction: Floats
    uncalibrated: Floats
    """The prediction before calibration, with any cost shift already removed."""
    group: Ints | None = None
    subgroups: pl.DataFrame | None = None
    rivals: dict[str, Floats] = field(default_factory=dict)
    """Predictions of simple rules, fitted on the same training rows.

    "constant" is the base rate or the cheapest constant forecast; "one_column" holds the risks of the
    best rule on one column; "least_squares" is plain least squares; "baseline" is today's score, calibrated.
    """
    steps: dict[str, Floats] = field(default_factory=dict)
    """Predictions after each step of the method, in order, keyed by a label for the reader."""
    candidates: dict[str, Floats] = field(default_factory=dict)
    """Calibrated predictions of each kind of model that was tried."""
    cases: Floats | None = None
    """How many observed cases each row is, where that is not its weight."""
    amounts: Amounts = field(default_factory=dict)
    low: Floats | None = None
    high: Floats | None = None
    """The ends of each range, where ranges were asked for."""
    admitted: dict[str, Floats] = field(default_factory=dict)
    """Under a capacity, the room that the cut-off of "model", and of each rival, leaves for each row."""
    flags: Floats | None = None
    """The model's flags, where they are not simply those that pay and are admitted."""
    baseline: Floats | None = None
    """The score in use today, turned so that it rises with the target."""
    duration: Floats | None = None
    competing: Floats | None = None
    """As in `Sample`."""
    over_time: Floats | None = None
    """For a time to an event, the risks at evenly spaced times from 0 to the horizon."""

    @classmethod
    def of(cls, sample: Sample, prediction: Floats) -> Self:
        """Rows whose predictions came from elsewhere."""
        shared = ("y", "weight", "group", "subgroups", "cases", "amounts", "duration", "competing")
        own = {name: getattr(sample, name) for name in shared}
        return cls(prediction=prediction, uncalibrated=prediction, **own)

    def take(self, rows: Ints) -> Self:
        """Some of the rows, by position."""
        return type(self)(**{name: take_rows(values, rows) for name, values in vars(self).items()})

    @classmethod
    def pool(cls, parts: Sequence[Self]) -> Self:
        """The outer folds' predictions as one set."""

        def joined(values: list[Any]) -> Any:
            if isinstance(values[0], dict):
                return {key: joined([each[key] for each in values]) for key in values[0]}
            if isinstance(values[0], np.ndarray):
                return np.concatenate(values)
            return pl.concat(values) if isinstance(values[0], pl.DataFrame) else values[0]

        return cls(
            **{each.name: joined([getattr(part, each.name) for part in parts]) for each in fields(cls)}
        )
