"""Charts and bars show the user's own names and unit, whole. All the rows are simulated."""

import base64
import re
from functools import cache
from xml.etree import ElementTree

import numpy as np
import pytest
from helpers import render
from matplotlib.figure import Figure

import costfit
from costfit import plots
from costfit.plots.drawing import draw
from costfit.report import figures
from costfit.report.charts import fit
from costfit.report.charts.chart import Axis, Chart, band
from costfit.tasks.outcome import charts as outcome

LONG = "Sent to another kind of {} institution for care as an inpatient"
WARDS = {"1": LONG.format("public"), "2": LONG.format("private"), "3": "Home"}
AGE = "Age, at $5 or $6 a year"


@cache
def summary():
    rng = np.random.default_rng(0)
    age, ward = rng.normal(size=600), rng.choice(["w1", "w2", "w3"], 600)
    table = {"age": age, "ward": ward, "y": 2 * age + (ward == "w1") > rng.logistic(size=600) + 1}
    labels = {
        "column": ["age", "ward", "ward", "ward", "ward"],
        "value": ["", "", "w1", "w2", "w3"],
        "label": [AGE, "Ward", *WARDS.values()],
    }
    costs = {"event_cost": 15_000, "action_cost": 600, "prevents": 0.2, "capacity": 0.1, "cost_unit": "$"}
    return costfit.fit(table, "y", labels=labels, folds=3, validation="holdout", **costs).summary


def drawn(plot, *columns):
    return plot(summary(), *columns, ax=Figure().add_subplot())


def words(text):
    return text.replace("\n", " ").replace(r"\$", "$")


@pytest.mark.parametrize("plot", [plots.histogram, plots.relation])
def test_a_columns_plots_use_its_labels_whole(plot):
    ax = drawn(plot, "ward")
    assert ax.get_ylabel() == "Ward"
    assert {words(tick.get_text()) for tick in ax.get_yticklabels()} == set(WARDS.values())
    assert words(drawn(plot, "age").get_xlabel()) == AGE


def test_terms_use_the_labels_whole():
    known = {AGE, *(f"Ward={label}" for label in WARDS.values())}
    for texts in (drawn(plots.effects).get_yticklabels(), drawn(plots.coefficient_path).get_legend().texts):
        names = [words(text.get_text()) for text in texts]
        assert len(set(names)) == len(names) >= 3 and set(names) <= known


@pytest.mark.parametrize("plot", [plots.cost_curve, plots.decision_curve])
def test_the_cost_that_varies_is_in_money(plot):
    ax = drawn(plot)
    assert words(ax.get_xlabel()) == "Cost of an event ($)"
    assert ax.lines[0].get_xdata()[0] == pytest.approx(15_000)  # the line "as stated"


def test_under_a_capacity_bars_are_in_proportion_to_the_saving_on_doing_nothing():
    decision = summary()["decision"]
    costs = sorted(rule["cost"]["value"] for rule in decision["rules"].values())
    savings = decision["rules"]["nobody"]["cost"]["value"] - np.array([decision["cost"]["value"], *costs])
    table = re.search(r'<table class="rules.*?</table>', render(summary()), re.DOTALL)[0]
    widths = [float(each) for each in re.findall(r"width:([\d.]+)%", table)]
    assert widths == pytest.approx(100 * abs(savings) / np.ptp(savings), abs=0.2)


@pytest.mark.parametrize(
    "describe",
    [
        fit.tuning,
        fit.coefficient_path,
        fit.convergence,
        outcome.cost_curve,
        outcome.reliability,
        outcome.risks_by_outcome,
    ],
)
def test_the_page_puts_a_point_where_matplotlib_does(describe):
    chart = describe(summary())
    ax = draw(chart, Figure().add_subplot())
    corners = np.column_stack([ax.get_xlim(), ax.get_ylim()])
    middle = ax.transData.inverted().transform(ax.transAxes.transform((0.5, 0.5)))
    image = figures.as_image(chart, [*corners, middle])
    low, high, between = np.array(image.marks)
    assert [low[1], high[1]] == pytest.approx([image.bottom, image.top], abs=0.02)
    assert high[0] == pytest.approx(100 * 306 / 324, abs=0.02)
    assert between == pytest.approx((low + high) / 2, abs=0.02)


def test_a_line_and_its_band_break_at_unknown_values():
    y = [1, 2, None, 4, 5]
    chart = Chart(Axis("x"), Axis("y")).add(*band(range(5), {"value": y, "low": [0] * 5, "high": y}))
    image = ElementTree.fromstring(base64.b64decode(figures.as_image(chart).address.split(",")[1]))
    paths = [path.get("d") for path in image.iterfind("{*}g[@clip-path]//{*}path")]
    assert [(path.count("M"), path.count(",")) for path in paths] == [(2, 8), (1, 2), (1, 2)]
