"""Whether there are enough independent cases for the model's parameters."""

from collections.abc import Callable

import numpy as np
import polars as pl
from msgspec import Struct

from costfit.columns.sample import Census, Sample
from costfit.errors import Notice
from costfit.support.wording import count

CASES_A_PARAMETER = 10  # the usual rule of thumb for a regression


class SampleSize(Struct, frozen=True):
    parameters: int
    cases: float
    """Independent ones: those of a group count for less, as far as their targets are alike."""
    needed: int
    enough: bool | None
    """None where the cases suffice for a line, but the model's own parameters cannot be counted."""


Requirement = tuple[int, Notice]
"""The independent cases that are needed, and the warning to give if there are fewer."""


def check_sample_size(
    census: Census,
    linear_parameters: int,
    extra_parameters: int | None,
    requirement: Callable[[Census, int, str], Requirement],
    alike: float,
) -> tuple[SampleSize, list[Notice]]:
    """`requirement` gets the census, the parameters, and both in words. `alike` is within a group."""
    parameters, cases = linear_parameters + (extra_parameters or 0), max(census.cases, census.rows)
    if census.grouped:  # Kish's design effect
        cases = round(cases / (1 + (cases / census.groups - 1) * alike))
    size = f"{count(census.cases)} cases" + (f" of {census.groups:,} groups" if census.grouped else "")
    size += (
        f", for {'at least ' * (extra_parameters is None)}{parameters:,} parameter{'s' * (parameters != 1)}"
    )
    needed, too_few = requirement(census, parameters, size)
    if cases >= needed:
        return SampleSize(parameters, cases, needed, None if extra_parameters is None else True), []
    return SampleSize(parameters, cases, needed, False), [too_few]


def intraclass_correlation(sample: Sample) -> float:
    """How alike the targets of one group are, from 0 to 1, by one-way analysis of variance."""
    if sample.group is None:
        return 0.0
    group, cases = np.unique_inverse(sample.group).inverse_indices, np.maximum(sample.cases, 1)
    size, total = np.bincount(group, cases), cases.sum()
    if not 1 < len(size) < total:
        return 1.0
    between = within = 0.0
    for y in (sample.y == each for each in range(sample.classes)) if sample.classes else [sample.y]:
        means = np.bincount(group, cases * y) / size
        between += size @ (means - size @ means / total) ** 2 / (len(size) - 1)
        within += cases @ (y - means[group]) ** 2 / (total - len(size))
    usual_size = (total - size @ size / total) / (len(size) - 1)
    return float(max(0.0, (between - within) / (between + (usual_size - 1) * within))) if within else 1.0


def rule_of_thumb(census: Census, parameters: int, size: str) -> Requirement:
    message = f"There are {size}: under {CASES_A_PARAMETER} {'independent ones ' * census.grouped}for each."
    advice = "Effects may be unstable. Add rows, or use fewer columns."
    return CASES_A_PARAMETER * parameters, Notice("few_rows", message, advice)


def count_parameters(features: pl.DataFrame) -> int:
    """Those of a linear model: one for each number, each gap, and each level but the first."""
    return sum(
        _number_parameters(column) if column.dtype == pl.Float64 else column.n_unique() - 1
        for column in features.get_columns()
    )


def _number_parameters(column: pl.Series) -> int:
    most = 1 + column.has_nulls()
    return most if column.head(1_000).n_unique() > most else min(column.n_unique() - 1, most)  # spares a sort
