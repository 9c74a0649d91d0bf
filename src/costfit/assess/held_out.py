"""Predictions for rows that had no part in making them: the input to every judgement."""

from dataclasses import dataclass, field

import polars as pl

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
    best rule on one column; "least_squares" is plain least squares.
    """
    steps: dict[str, Floats] = field(default_factory=dict)
    """Predictions after each step of the method, in order, keyed by a label for the reader."""
    candidates: dict[str, Floats] = field(default_factory=dict)
    """Calibrated predictions of each kind of model that was tried."""
    surveyed: bool = False
    """Whether the weights are sampling weights, so that each row is one case."""
