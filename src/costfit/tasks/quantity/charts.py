"""Charts of a quantity's held-out predictions."""

from typing import Any

from costfit.report.charts.chart import (
    GUIDE,
    ORANGE,
    Area,
    Axis,
    Chart,
    Line,
    Rule,
    dots,
    floats,
    histogram_area,
    points,
)
from costfit.report.charts.reading import section
from costfit.report.charts.svg import within_edges
from costfit.support.wording import number

_CASES: dict[str, Any] = {"opacity": 0.35, "size": 3.5, "label": "Cases"}


def predicted_against_actual(summary: Any) -> Chart:
    errors = section(summary, "errors")
    cases, deciles = errors["points"], errors["deciles"]
    ends = [min(cases["predicted"]), max(cases["predicted"])]
    return Chart(Axis("Predicted"), Axis("Actual")).add(
        points(cases["predicted"], cases["actual"], **_CASES),
        *dots(deciles["predicted"], deciles["actual"], "Group averages"),
        Line(ends, ends, label="Exact", **GUIDE),
    )


def residuals(summary: Any) -> Chart:
    errors = section(summary, "errors")
    cases, middle, spread = errors["points"], errors["deciles"]["predicted"], errors["deciles"]["error"]
    predicted = floats(cases["predicted"])
    return Chart(Axis("Predicted"), Axis("Actual − predicted")).add(
        points(predicted, floats(cases["actual"]) - predicted, **_CASES),
        Rule("y", 0, **GUIDE),
        Line(middle, spread["median"], colour=ORANGE, width=1.8, label="Median"),
        Area(middle, spread["p10"], spread["p90"], ORANGE, opacity=0.15, label="Middle 80%"),
    )


def error_histogram(summary: Any) -> Chart:
    """How often errors of each size occur."""
    found = section(summary, "errors")["histogram"]
    shares = floats(within_edges(found["counts"], found["beyond"])) / sum(found["counts"])
    chart = Chart(Axis("Actual − predicted"), Axis("Share of cases", percent=True), from_zero=True)
    if any(found["beyond"]):
        low, high = map(number, found["extent"])
        chart.title = f"A few errors lie off the chart: all run from {low} to {high}"
    return chart.add(histogram_area(found["edges"], shares, opacity=0.6), Rule("x", 0, **GUIDE))


def coverage(summary: Any) -> Chart:
    deciles, overall = section(summary, "errors")["deciles"], section(summary, "coverage")
    if overall["promised"] is None:
        level = Rule("y", overall["after"]["value"], label="All cases", **GUIDE)
    else:
        level = Rule("y", overall["promised"], label="What the costs call for", **GUIDE)
    y = Axis("Share at or below prediction", percent=True, limits=(0, 1.02))
    return Chart(Axis("Predicted"), y).add(*dots(deciles["predicted"], deciles["coverage"], "Deciles"), level)
