"""Whether there are enough independent cases for the model's parameters."""

import math
from dataclasses import dataclass

import numpy as np
import polars as pl

from costfit.errors import Notice
from costfit.learners.protocol import Census
from costfit.support.wording import count

CASES_A_PARAMETER = 10  # the usual rule of thumb for a regression


@dataclass(frozen=True)
class SampleSize:
    parameters: int
    cases: float
    """Independent ones: a group counts once."""
    needed: int
    enough: bool | None
    """None where the cases suffice for a line, but the model's own parameters cannot be counted."""


def check_sample_size(
    census: Census, linear_parameters: int, extra_parameters: int | None, is_outcome: bool
) -> tuple[SampleSize, list[Notice]]:
    """Riley's criteria for an outcome, and a rule of thumb for a quantity."""
    parameters, cases = linear_parameters + (extra_parameters or 0), census.independent_cases
    rate = float(np.clip(census.events / census.cases, 1e-12, 1 - 1e-12))
    needed = math.ceil(riley_cases(parameters, rate)) if is_outcome else CASES_A_PARAMETER * parameters
    if cases >= needed:
        return SampleSize(parameters, cases, needed, None if extra_parameters is None else True), []
    size = f"{count(census.cases)} cases" + f" of {census.groups:,} groups" * census.grouped
    size += (
        f", for {'at least ' * (extra_parameters is None)}{parameters:,} parameter{'s' * (parameters != 1)}"
    )
    if is_outcome:
        notice = Notice(
            "few_events",
            f"There are {count(census.events)} events in {size}. Riley's criteria ask for about {needed:,} "
            f"{'independent ' * census.grouped}cases.",
            "A penalty limits the harm, but single risks and effects may be unstable. Add rows, or drop "
            "columns and merge rare levels without looking at the outcome.",
        )
    else:
        message = f"There are {size}: under {CASES_A_PARAMETER} {'groups ' * census.grouped}for each."
        notice = Notice("few_rows", message, "Effects may be unstable. Add rows, or use fewer columns.")
    return SampleSize(parameters, cases, needed, False), [notice]


def riley_cases(parameters: int, rate: float) -> float:
    """The cases needed to develop a risk model, by the three criteria of Riley and others (2019, 2020).

    Predictor effects shrink by at most 10%; the apparent Nagelkerke R² is at most 0.05 too high; the
    overall risk is known within 0.05. As they advise where nothing is known, R² is 15% of its maximum.
    """
    most = 1 - (rate**rate * (1 - rate) ** (1 - rate)) ** 2
    r2 = 0.15 * most
    shrinkages = (0.9, r2 / (r2 + 0.05 * most))
    for_shrinkage = max(parameters / ((s - 1) * math.log1p(-r2 / s)) for s in shrinkages)
    return max(for_shrinkage, (1.96 / 0.05) ** 2 * rate * (1 - rate))


def count_parameters(features: pl.DataFrame) -> int:
    """Those of a linear model: one for each number, each gap, and each level but the first."""
    return sum(
        min(column.n_unique() - 1, 1 + column.has_nulls())
        if column.dtype == pl.Float64
        else column.n_unique() - 1
        for column in features.get_columns()
    )
