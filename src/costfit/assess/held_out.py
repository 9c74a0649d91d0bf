"""Predictions for rows that had no part in making them: the input to every judgement."""

from typing import Self

import polars as pl
from msgspec import Struct, field

from costfit.columns.response import Response
from costfit.columns.sample import DecisionInputs, ResponseRows, Sample
from costfit.support.arrays import Floats, Ints


class HeldOut(ResponseRows, Struct, frozen=True):
    """One entry a row. A prediction is a risk for an outcome, and in the target's units for a quantity."""

    response: Response
    weight: Floats
    """Frequencies: without groups, a weight of 3 stands for three independent cases."""
    prediction: Floats
    uncalibrated: Floats
    """The prediction before calibration, with any cost shift already removed."""
    group: Ints | None = None
    subgroups: pl.DataFrame | None = None
    benchmarks: dict[str, Floats] = field(default_factory=dict)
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
    decision_inputs: DecisionInputs = field(default_factory=dict)
    low: Floats | None = None
    high: Floats | None = None
    """The ends of each range, where ranges were asked for."""
    admitted: dict[str, Floats] = field(default_factory=dict)
    """Under a capacity, the room that the cut-off of "model", and of each benchmark, leaves for each row."""
    flags: Floats | None = None
    """The model's flags, where they are not simply those that pay and are admitted."""
    baseline: Floats | None = None
    """The score in use today, turned so that it rises with the target."""
    extras: dict[str, Floats] = field(default_factory=dict)
    """What else the model predicts that its task's judge needs."""
    widening: float = 1.0
    """Of the intervals, where the predictions vary more than resampling their rows can show."""

    @classmethod
    def of(cls, sample: Sample, prediction: Floats) -> Self:
        """Rows whose predictions came from elsewhere."""
        shared = ("response", "weight", "group", "subgroups", "cases", "decision_inputs")
        own = {name: getattr(sample, name) for name in shared}
        return cls(prediction=prediction, uncalibrated=prediction, **own)
