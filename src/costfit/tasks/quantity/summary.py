"""The types of a quantity's summary.json."""

from collections.abc import Sequence
from typing import ClassVar, Literal

from msgspec import Struct

from costfit.assess.estimates import Band, Interval, Number, Numbers
from costfit.assess.subgroups import Subgroup, SubgroupLine
from costfit.assess.tallies import Histogram
from costfit.assess.verdicts import Decision
from costfit.report.summary import Summary


class ForecastDecision(Decision):
    measure: Literal["cost", "squared_error"]


class Coverage(Struct):
    promised: Number
    before: Interval
    after: Interval
    strictly_below: Interval
    changed: bool


class ErrorDeciles(Struct):
    cases: Numbers
    predicted: Numbers
    actual: Band
    coverage: Band
    strictly_below: Band
    error: dict[str, Numbers]


class ErrorsSection(Struct):
    points: dict[str, Numbers]
    histogram: Histogram
    mean_error: Interval
    deciles: ErrorDeciles


class ForecastLine(SubgroupLine):
    mean_prediction: Number
    mean_actual: Interval
    mean_error: Interval
    coverage: Interval
    mae: Interval
    rmse: Interval


class QuantitySummary(Summary, kw_only=True, tag="quantity"):
    judged_sections: ClassVar[tuple[str, ...]] = (*Summary.judged_sections, "coverage", "errors")

    decision: ForecastDecision | None = None
    subgroups: Sequence[Subgroup[ForecastLine]] | None = None
    coverage: Coverage | None = None
    errors: ErrorsSection | None = None
