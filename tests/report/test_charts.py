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
from costfit.report import figures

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
    ("plot", "source"),
    [
        (plots.convergence, lambda: {"convergence": {"trace": [0.312345678, 0.312345671, 0.31234567]}}),
        (plots.convergence, lambda: {"convergence": {"trace": [0.0000312346, 0.0000312345]}}),
        (plots.convergence, lambda: {"convergence": {"trace": [4.1234e9, 4.1231e9]}}),
        (plots.coefficient_path, summary),
    ],
)
def test_no_text_leaves_its_chart(plot, source):
    axes = []
    image = figures.as_image(lambda data, ax: axes.append(plot(data, ax)), source())
    ax, page = axes[0], axes[0].figure.bbox.padded(1)
    assert all(page.contains(*corner) for corner in ax.get_tightbbox().get_points())
    chart = ElementTree.fromstring(base64.b64decode(image.address.split(",")[1]))
    ticks = [g.find(".//{*}text").text for g in chart.iterfind(".//{*}g[@id]") if "ytick" in g.get("id")]
    assert len(set(ticks)) == len(ticks) > 1
