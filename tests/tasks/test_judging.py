import json

import numpy as np
import pytest
import statsmodels.api as sm
from hypothesis import given
from hypothesis import strategies as st
from scored import category, codes_of, held_out, judge, known_risks, numbers_in
from sklearn import metrics
from sklearn.isotonic import IsotonicRegression

from costfit.policies.flagging import Flagging
from costfit.policies.forecasting import Forecasting
from costfit.support.numerics import logit, sigmoid

COSTS = Flagging.of(miss=4)


@pytest.fixture(scope="module")
def tied():
    """Rounded, overconfident risks with fractional weights, and their judgement."""
    y, log_odds = known_risks()
    risk = sigmoid(1.4 * log_odds + 0.3).round(2).clip(0.01, 0.99)
    weight = np.random.default_rng(1).uniform(0.2, 4, len(y))
    return y, risk, weight, judge(held_out(y, risk, weight), COSTS)


def test_outcome_metrics_match_scikit_learn_and_statsmodels(tied):
    y, risk, weight, found = tied
    glm = {"family": sm.families.Binomial(), "freq_weights": weight}
    (_, false_alarms), (misses, _) = metrics.confusion_matrix(y, risk >= 0.2, sample_weight=weight)
    false_rate, true_rate, _ = metrics.roc_curve(y, risk, sample_weight=weight)
    expected = {
        "ks": (true_rate - false_rate).max(),
        "gini": 2 * metrics.auc(false_rate, true_rate) - 1,
        "auc": metrics.roc_auc_score(y, risk, sample_weight=weight),
        "log_loss": metrics.log_loss(y, risk, sample_weight=weight),
        "brier": metrics.brier_score_loss(y, risk, sample_weight=weight),
        "cost": (4 * misses + false_alarms) / weight.sum(),
        "calibration_slope": sm.GLM(y, sm.add_constant(logit(risk)), **glm).fit(tol=1e-12).params[1],
        "calibration_intercept": sm.GLM(y, np.ones(len(y)), offset=logit(risk), **glm)
        .fit(tol=1e-12)
        .params[0],
    }
    assert {name: each["value"] for name, each in found.metrics.items()} == pytest.approx(expected, abs=1e-8)
    assert all(each["low"] < each["value"] < each["high"] for each in found.metrics.values())


def test_curves_and_brier_parts_match_scikit_learn(tied):
    y, risk, weight, found = tied
    curves, parts = found.sections["discrimination"], found.sections["calibration"]["after"]["brier"]
    assert curves["average_precision"] == pytest.approx(
        metrics.average_precision_score(y, risk, sample_weight=weight)
    )
    area = np.trapezoid(curves["roc"]["sensitivity"], curves["roc"]["false_alarm_rate"])
    assert area == pytest.approx(found.metrics["auc"]["value"], abs=1e-3)
    recalibrated = IsotonicRegression().fit(risk, y, sample_weight=weight).predict(risk)
    best = metrics.brier_score_loss(y, recalibrated, sample_weight=weight)
    assert parts["miscalibration"] == pytest.approx(parts["score"] - best)
    assert parts["score"] == pytest.approx(
        parts["uncertainty"] - parts["discrimination"] + parts["miscalibration"]
    )


def test_the_decision_curve_is_the_rule_applied_at_each_ratio(tied):
    y, risk, weight, found = tied
    curve = found.sections["cost_ratios"]
    for k, ratio in enumerate(curve["ratio"]):
        flag = risk >= 1 / (1 + ratio)
        caught, false_alarms, missed = (
            np.average(cases, weights=weight) for cases in (flag * y, flag * (1 - y), ~flag * y)
        )
        assert curve["cost_per_1000"]["value"][k] == pytest.approx(1000 * (ratio * missed + false_alarms))
        assert curve["net_benefit"]["value"][k] == pytest.approx(caught - false_alarms / ratio)
    assert curve["ratio"][curve["chosen"]] == 4


@pytest.mark.parametrize(
    "costs", [Flagging.of(4), Flagging.of(0.3, 0.1), Flagging.of(500), Flagging.of(1, 7)]
)
def test_a_risk_at_the_threshold_is_flagged_everywhere(costs):
    found = judge(held_out([1, 0, 0, 0] * 5, np.full(20, costs.threshold)), costs)
    curve = found.sections["cost_ratios"]
    assert found.metrics["cost"]["value"] == pytest.approx(0.75 * costs.false_alarm_cost)
    assert found.sections["decision"]["per_1000"]["flagged"] == 1000
    assert curve["per_1000"]["flagged"][curve["chosen"] - 1 : curve["chosen"] + 1] == [0, 1000]


def test_the_top_of_the_list_shares_ties_evenly():
    y, risk = np.repeat([1, 0, 1, 0], [8, 12, 2, 78]), np.repeat([0.4, 0.02], [20, 80])
    caught = {
        top["top"]: top["sensitivity"]["value"]
        for top in judge(held_out(y, risk), COSTS).sections["capacity"]
    }
    assert [caught[10], caught[20], caught[40], caught[100]] == pytest.approx([0.4, 0.8, 0.85, 1])


def test_quantity_metrics_match_scikit_learn():
    rng = np.random.default_rng(0)
    prediction, weight = 1e6 + rng.normal(size=500), rng.uniform(0.1, 3, 500)
    y = prediction + rng.normal(size=500)
    found = judge(held_out(y, prediction, weight), Forecasting.of(under=3))
    measures = {
        "mse": metrics.mean_squared_error,
        "rmse": metrics.root_mean_squared_error,
        "mae": metrics.mean_absolute_error,
        "r2": metrics.r2_score,
        "cost": lambda *pair, **weights: 4 * metrics.mean_pinball_loss(*pair, alpha=0.75, **weights),
    }
    for name, measure in measures.items():
        assert found.metrics[name]["value"] == pytest.approx(
            measure(y, prediction, sample_weight=weight), abs=1e-8
        )


@pytest.mark.parametrize("costs", [COSTS, Forecasting.of(under=3)])
@pytest.mark.parametrize("grouped", [True, False])
def test_a_weight_gives_what_copies_give(costs, grouped):
    rng = np.random.default_rng(2)
    y, log_odds = known_risks(400)
    risk, weight, group, site = (
        sigmoid(log_odds),
        rng.integers(1, 4, 400),
        rng.integers(0, 150, 400),
        rng.integers(0, 2, 400),
    )

    def judged(rows, weight):
        extras = {
            "subgroups": category(site[rows]).to_frame(),
            "steps": {"a": risk[rows] ** 2, "b": risk[rows]},
        }
        found = judge(
            held_out(y[rows], risk[rows], weight, group=group[rows] if grouped else None, **extras), costs
        )
        return numbers_in([found.metrics, found.sections])

    copies = judged(np.repeat(np.arange(400), weight), None)
    assert judged(np.arange(400), weight) == pytest.approx(copies, rel=1e-7, abs=1e-9)


def test_a_subgroup_is_judged_as_its_rows_alone_would_be():
    y, log_odds = known_risks()
    risk, site = (
        sigmoid(log_odds),
        np.where(
            np.isin(np.arange(len(y)), np.flatnonzero(y == 0)[:3]),
            "tiny",
            np.where(np.arange(len(y)) % 2, "a", "b"),
        ),
    )
    a, _, tiny = judge(held_out(y, risk, subgroups=category(site).to_frame()), COSTS).sections["subgroups"][
        0
    ]["levels"]
    alone = judge(held_out(y[site == "a"], risk[site == "a"]), COSTS).metrics
    for name in ("auc", "cost", "calibration_slope", "calibration_intercept"):
        assert a[name]["value"] == pytest.approx(alone[name]["value"])
    assert tiny["few"]
    assert tiny["auc"] == {"value": None, "low": None, "high": None}


def test_a_subgroup_of_many_levels_pools_the_smallest():
    y, log_odds = known_risks(300)
    rows = held_out(y, sigmoid(log_odds), subgroups=category(np.arange(300) % 100).to_frame())
    levels = judge(rows, Forecasting.of()).sections["subgroups"][0]["levels"]
    assert (len(levels), levels[-1]["level"]) == (60, "(41 smaller levels)")
    assert sum(level["cases"] for level in levels) == 300


def test_savings_are_paired():
    y, log_odds = known_risks()
    risk = sigmoid(log_odds)
    decision = judge(held_out(y, risk, benchmarks={"one_column": risk}), COSTS).sections["decision"]
    assert decision["rules"]["one_column"]["saving"] == {"value": 0, "low": 0, "high": 0}
    assert (decision["verdict"], decision["rival"]) == ("no_saving", "one_column")


def test_one_class_gives_none_and_says_why():
    found = judge(held_out(np.zeros(30), np.linspace(0.1, 0.4, 30)), COSTS)
    assert [found.metrics[name]["value"] for name in ("auc", "calibration_slope")] == [None, None]
    assert "cannot_validate" in codes_of(found.notices)


@given(
    st.lists(
        st.tuples(
            st.booleans(),
            st.sampled_from([0, 1e-300, 0.2, 0.5, 0.50001, 1]),
            st.sampled_from([1e-3, 1, 3, 1e7]),
        ),
        min_size=1,
        max_size=8,
    ),
    st.sampled_from([COSTS, Flagging.of(1e9), Forecasting.of(3)]),
    st.booleans(),
)
@pytest.mark.filterwarnings("error")
def test_any_rows_give_plain_json(rows, costs, grouped):
    y, risk, weight = np.array(rows, float).T
    found = judge(held_out(y, risk, weight, group=np.arange(len(y)) // 3 if grouped else None), costs)
    json.dumps([found.metrics, found.sections], allow_nan=False)
    if isinstance(costs, Flagging):
        cost = np.where(risk >= 1 / (1 + costs.miss_cost), 1 - y, costs.miss_cost * y)
    else:
        cost = costs.cost(y, risk)
    assert found.metrics["cost"]["value"] == pytest.approx(np.average(cost, weights=weight))
