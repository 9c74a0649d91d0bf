"""The demos that the command offers."""

from collections.abc import Callable, Mapping
from typing import Any

import polars as pl
from msgspec import Struct

from costfit.demos.boston import CREDIT, boston_table, optimiser_runs
from costfit.demos.cohort import simulate_cohort


class Demo(Struct, frozen=True):
    """A table, the keywords to fit it with, and what to say first."""

    file: str
    table: Callable[[], pl.DataFrame]
    keywords: Mapping[str, Any]
    introduction: Callable[[], list[str]]
    simulated: bool = False
    credit: str | None = None


def _introduce_boston() -> list[str]:
    runs = [f"  {run.test_mse:9.4f}  {run.label}" for run in optimiser_runs()]
    return [
        CREDIT,
        "",
        "Five ways to fit a line, and their mean squared error on a fifth of the tracts:",
        *runs,
    ]


DEMOS = {
    "readmission": Demo(
        "simulated_discharges.csv",
        simulate_cohort,
        {"target": "readmitted", "miss_cost": 4},
        lambda: [
            "A simulated cohort of hospital discharges: no row is a real person. Whom should we call, if a "
            "missed readmission costs four times a needless call?"
        ],
        simulated=True,
    ),
    "boston": Demo("boston.csv", boston_table, {"target": "medv"}, _introduce_boston, credit=CREDIT),
}
