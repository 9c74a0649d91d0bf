import doctest
import io

import numpy as np
import pytest
from helpers import mixed_table
from matplotlib import pyplot
from matplotlib.figure import Figure

import costfit
from costfit import plots

OF_A_COLUMN = {"histogram", "relation", "effect_curve"}
OF_A_QUANTITY = {"coverage", "predicted_against_actual", "residuals"}
OF_OTHER_KINDS = {
    "class_reliability": {"target": "ward", "classes": True},
    "lorenz": {"target": "y", "loss": "poisson"},
    "risk_over_time": {"target": "y", "duration": "wait", "horizon": 8},
    "totals_by_decile": {"target": "y", "loss": "poisson"},
}
ODD_NAME = "_$\\frac{a$"


@pytest.fixture(scope="module")
def table():
    return mixed_table().select("x", "ward", "y", "q").rename({"x": ODD_NAME})


@pytest.fixture(scope="module")
def outcome(table):
    return costfit.fit(table, "y", miss_cost=4, drop="q", folds=3, validation="holdout")


@pytest.fixture(scope="module")
def quantity(table):
    return costfit.fit(table, "q", drop="y", folds=3, validation="holdout")


@pytest.fixture
def ax():
    return Figure().add_subplot()


@pytest.mark.parametrize("name", sorted(set(plots.__all__) - OF_A_COLUMN))
def test_a_plot_draws_on_the_axes_it_is_given_and_returns_them(name, table, outcome, quantity, ax):
    result = quantity if name in OF_A_QUANTITY else outcome
    if name in OF_OTHER_KINDS:
        table = table.with_columns(wait=table["q"].abs())
        result = costfit.fit(table, **OF_OTHER_KINDS[name], folds=3, validation="holdout")
    assert getattr(plots, name)(result, ax=ax) is ax
    assert ax.has_data()


@pytest.mark.filterwarnings("error")
def test_a_columns_plots_show_its_counts_and_rates_under_its_plain_name(table, outcome, ax):
    plots.histogram(outcome.summary, "ward", ax)
    wards = table.group_by("ward").len().sort("ward")
    assert [bar.get_width() for bar in ax.patches] == wards["len"].to_list()
    ax.clear()
    plots.relation(outcome.summary, ODD_NAME, ax).figure.savefig(io.BytesIO(), format="png")
    assert ax.lines[0].get_ydata().mean() == pytest.approx(table["y"].mean())


def test_an_effect_curve_follows_the_summary(ax):
    curve = {"column": "age", "x": [20, 50, 80], "effect": [1, 0, 2], "low": [0, 0, 1], "high": [2, 1, 3]}
    plots.effect_curve({"link": "identity", "curves": [curve]}, "age", ax)
    assert ax.lines[0].get_xydata().tolist() == [[20, 1], [50, 0], [80, 2]]


def test_cost_against_step_compares_solutions(table, ax):
    X, y = table.select(ODD_NAME).to_numpy(), table["q"].to_numpy()
    for rate in (0.1, 0.5):
        solution = costfit.solve(X, y, solver=costfit.solvers.GradientDescent(rate=rate, steps=400))
        plots.convergence(solution, ax, label=f"rate {rate}")
        assert np.array_equal(ax.lines[-1].get_ydata(), solution.trace)
    assert [text.get_text() for text in ax.get_legend().get_texts()] == ["rate 0.1", "rate 0.5"]


def test_what_cannot_be_plotted_is_named(quantity, ax):
    with pytest.raises(costfit.CostfitError, match="no 'calibration'"):
        plots.reliability(quantity, ax)
    with pytest.raises(costfit.CostfitError, match="no column 'wart'"):
        plots.histogram(quantity, "wart", ax)


def test_the_example_of_every_plot_draws_something(monkeypatch):
    monkeypatch.setattr(pyplot, "subplots", lambda **_: (None, Figure().add_subplot()))
    prepared = {}  # many examples share a fit
    for name in plots.__all__:
        *steps, last = (
            each.source for each in doctest.DocTestParser().get_examples(getattr(plots, name).__doc__)
        )
        if (setup := "".join(steps)) not in prepared:
            exec(setup, prepared.setdefault(setup, {}))
        exec(last, prepared[setup])
        assert f"plots.{name}(" in last and prepared[setup].pop("ax").has_data()
