"""The decision that a user states, followed through every figure of a fit and of an audit."""

import numpy as np
import polars as pl
import pytest
from helpers import cost_by_hand, fit_quickly, loan_book, metric, mixed_table, warnings_of
from sklearn.metrics import roc_auc_score

import costfit
from costfit import CostfitError

TRAIN, TEST = loan_book(), loan_book(1_000, seed=1)
SCORED = TEST.with_columns(risk=1 / (1 + (1.2 - pl.col("x")).exp()))
CALLS = {"event_cost": 100, "action_cost": 4, "prevents": 0.25}
DECISIONS = {
    "mistakes": {"miss_cost": 4, "false_alarm_cost": 1.5},
    "actions": CALLS,
    "mistakes by row": {"miss_cost": "amount", "false_alarm_cost": "fee"},
    "actions by row": {"event_cost": "amount", "action_cost": "fee", "prevents": 0.5},
    "capacity": CALLS | {"capacity": 0.16},
    "capacity by row": {"miss_cost": "amount", "false_alarm_cost": 5, "capacity": 0.2},
    "free action": CALLS | {"action_cost": 0, "capacity": 0.3},
    "useless action": CALLS | {"prevents": 0},
}


@pytest.fixture
def fit(tmp_path):
    """Judged on TEST unless told otherwise, and saved with its page."""

    def fit(table=TRAIN, target="y", **keywords):
        result = costfit.fit(table, target, **{"test": TEST, "penalty": 0.01, "folds": 3} | keywords)
        result.save(tmp_path / "out")
        return result

    return fit


@pytest.fixture
def audit(tmp_path):
    def audit(table=SCORED, score="risk", **keywords):
        result = costfit.audit(table, "y", score, **keywords)
        result.save(tmp_path / "out")
        return result

    return audit


def rival_costs(result):
    return {name: rule["cost"]["value"] for name, rule in result.summary["decision"]["rules"].items()}


def assert_figures_follow(result, table, flag, costs):
    summary, by_row = result.summary, cost_by_hand(table, flag, **costs)
    assert metric(result, "cost") == pytest.approx(by_row.mean())
    assert summary["decision"]["flag_rate"]["value"] == pytest.approx(flag.mean())
    benchmarks, blind = rival_costs(result), "random" if "capacity" in costs else "everybody"
    assert benchmarks.keys() & {"random", "everybody"} == {blind}
    assert benchmarks["nobody"] == pytest.approx(cost_by_hand(table, 0, **costs).mean())
    assert benchmarks[blind] == pytest.approx(cost_by_hand(table, costs.get("capacity", 1), **costs).mean())
    wards = table["ward"].to_numpy()
    found = sorted(line["cost"]["value"] for line in summary["subgroups"][0]["levels"])
    assert found == pytest.approx(sorted(by_row[wards == ward].mean() for ward in "ABC"))
    if costs.get("action_cost") != 0 and costs.get("prevents") != 0:
        curve = summary["cost_ratios"]
        assert curve["cost_per_1000"]["value"][curve["chosen"]] == pytest.approx(1000 * by_row.mean())
        assert max(curve["per_1000"]["flagged"]) <= 1000 * (flag.mean() if "capacity" in costs else 1) + 1e-6


@pytest.mark.parametrize("costs", DECISIONS.values(), ids=DECISIONS)
def test_the_figures_of_a_fit_are_what_its_flags_cost(fit, costs):
    result = fit(subgroup="ward", baseline="today", **costs)
    flag = result.model.predict(TEST)["flag"].to_numpy()
    assert_figures_follow(result, TEST, flag, costs)
    assert (result.summary["threshold"] is None) == ("amount" in costs.values())
    if "capacity" in costs:
        assert flag.mean() == pytest.approx(costs["capacity"], abs=0.05)


@pytest.mark.parametrize("name", ["actions by row", "capacity", "capacity by row"])
def test_the_figures_of_an_audit_are_what_the_given_risks_cost(audit, name):
    costs = DECISIONS[name]
    result = audit(subgroup="ward", baseline="today", **costs)
    risky = SCORED.with_columns(y="risk")
    saving = cost_by_hand(risky, 0, **costs) - cost_by_hand(risky, 1, **costs)
    within = np.argsort(np.argsort(-saving)) < round(costs.get("capacity", 1) * len(SCORED))
    assert_figures_follow(result, SCORED, ((saving >= 0) & within).astype(int), costs)


def test_the_curve_at_another_event_cost_is_what_predict_would_cost(fit):
    result = fit(**CALLS)
    curve = result.summary["cost_ratios"]
    for place in (0, curve["chosen"] + 2):
        costs = CALLS | {"event_cost": curve["event_cost"][place]}
        flag = result.model.predict(TEST, **costs)["flag"].to_numpy()
        wanted = 1000 * cost_by_hand(TEST, flag, **costs).mean()
        assert curve["cost_per_1000"]["value"][place] == pytest.approx(wanted)


@pytest.mark.parametrize("today", [pl.col("today"), pl.col("today") > 0], ids=["fine", "coarse"])
def test_a_baseline_keeps_to_the_share(fit, today):
    train, test = (table.with_columns(today.cast(pl.Float64)) for table in (TRAIN, TEST))
    result = fit(train, test=test, baseline="today", **DECISIONS["capacity"])
    values, known = test["today"].to_numpy(), np.sort(train["today"].to_numpy())[::-1]
    cut = known[96]  # 16% of 600
    flag = values > cut
    assert rival_costs(result)["baseline"] == pytest.approx(cost_by_hand(test, flag, **CALLS).mean())


def test_the_rule_on_one_column_keeps_to_the_share(fit):
    table = TRAIN.select("y", ward=pl.col("x") > 0).cast({"ward": pl.String})
    result = fit(table, test=table, **DECISIONS["capacity"])
    wanted = cost_by_hand(table, np.zeros(len(table)), **CALLS).mean()  # neither ward fits
    assert rival_costs(result)["one_column"] == pytest.approx(wanted)
    assert "tie_at_cutoff" in warnings_of(result)


def test_a_baseline_is_no_predictor_and_may_run_backwards(fit):
    forwards = fit(baseline="today", **DECISIONS["capacity"])
    train, test = (table.with_columns(today=700 - 50 * pl.col("today")) for table in (TRAIN, TEST))
    backwards = fit(train, test=test, baseline="TODAY", **DECISIONS["capacity"])
    assert "today" not in backwards.summary["coefficients"]
    assert warnings_of(backwards).keys() - warnings_of(forwards).keys() == {"reversed_baseline"}
    assert rival_costs(backwards) == pytest.approx(rival_costs(forwards))
    risk = backwards.model.predict(TEST.drop("today"))["risk"]
    gain = roc_auc_score(TEST["y"], risk) - roc_auc_score(TEST["y"], TEST["today"])
    assert metric(backwards, "auc_gain") == pytest.approx(gain)


def test_a_missing_baseline_counts_as_the_median(fit):
    train, test = TRAIN.head(599), TEST.with_columns(today=pl.when(pl.col("fee") > 1).then("today"))
    result = fit(train, test=test, baseline="today")
    assert "missing_baseline" in warnings_of(result)
    filled = test["today"].fill_null(train["today"].median())
    assert metric(result, "baseline_auc") == pytest.approx(roc_auc_score(test["y"], filled))


def test_a_constant_baseline_flags_nobody(fit):
    train, test = (table.with_columns(today=3) for table in (TRAIN, TEST))
    benchmarks = rival_costs(fit(train, test=test, baseline="today", **DECISIONS["capacity"]))
    assert benchmarks["baseline"] == pytest.approx(benchmarks["nobody"])


def test_a_better_baseline_decides_the_verdict(fit):
    train, test = (table.with_columns(today=pl.col("today") + 9 * pl.col("y")) for table in (TRAIN, TEST))
    decision = fit(train, test=test, baseline="today", **CALLS).summary["decision"]
    assert (decision["verdict"], decision["rival"]) == ("no_saving", "baseline")


@pytest.mark.parametrize("today", [pl.col("x") * 3, pl.lit(2.0)], ids=["useful", "constant"])
def test_a_forecast_in_use_is_corrected_by_a_line(fit, today):
    train, test = (mixed_table(400, seed).select("z", "q", today=today) for seed in (0, 1))
    result = fit(train, "q", test=test, baseline="today")
    design = [np.c_[np.ones(400), table["today"]] for table in (train, test)]
    errors = test["q"].to_numpy() - design[1] @ np.linalg.lstsq(design[0], train["q"].to_numpy())[0]
    assert rival_costs(result)["baseline"] == pytest.approx(np.mean(errors**2), rel=1e-3)


def test_a_cost_column_may_be_dropped_and_spelled_in_any_case(fit):
    result = fit(miss_cost="AMOUNT", false_alarm_cost=5, drop="Amount")
    assert "amount" not in result.summary["coefficients"]
    found = result.model.predict(TEST.rename({"amount": "Amount"}))
    risk, amount = found["risk"].to_numpy(), TEST["amount"].to_numpy()
    np.testing.assert_allclose(found["expected_saving"], risk * amount - (1 - risk) * 5)
    assert found["flag"].to_numpy()[amount == 0].tolist() == [0] * (amount == 0).sum()
    with pytest.raises(CostfitError, match=r"lacks the column .*--miss-cost"):
        result.model.predict(TEST.drop("amount"))


@pytest.mark.parametrize("drop", [(), "amount"])
def test_costs_may_have_decimal_commas(tmp_path, drop):
    TRAIN.write_csv(tmp_path / "book.csv", separator=";", decimal_comma=True)
    model = fit_quickly(tmp_path / "book.csv", miss_cost="amount", drop=drop, penalty=0.01).model
    one = TRAIN.head(1).with_columns(amount=pl.lit("1,250"))
    risk, _, saving = model.predict(one).row(0)
    assert saving == pytest.approx(risk * 1.25 - (1 - risk))


@pytest.mark.parametrize(("cell", "told"), [(None, "is empty"), (-1.0, "holds '-1")])
def test_a_blank_or_negative_cost_names_its_row(cell, told):
    table = TRAIN.with_columns(TRAIN["amount"].clone().scatter(6, cell))
    with pytest.raises(CostfitError, match=f"row 7: column 'amount' {told}.*--miss-cost"):
        fit_quickly(table, miss_cost="amount")


@pytest.mark.parametrize(
    "roles", [{}, {"weight": "copies"}, {"sampling_weight": "copies", "group": "person"}]
)
def test_a_prevalence_gives_the_risks_and_figures_of_the_population(fit, roles):
    train, test = (mixed_table(1_000, seed).select("x", "y", *roles.values()) for seed in (0, 1))
    result = fit(train, test=test, prevalence="5%", miss_cost=10, **roles)

    def weights(table):
        y = table["y"].to_numpy()
        weight = table["copies"].to_numpy() if roles else np.ones(len(y))
        return weight * np.where(y, 0.05 / (weight @ y), 0.95 / (weight @ (1 - y)))

    assert weights(train) @ result.model.predict(train)["risk"].to_numpy() == pytest.approx(0.05, abs=0.005)
    flag = result.model.predict(test)["flag"].to_numpy()
    assert metric(result, "cost") == pytest.approx(weights(test) @ cost_by_hand(test, flag, miss_cost=10))
    assert result.summary["decision"]["event_rate"]["value"] == pytest.approx(0.05)
    counts = train["copies"] if "weight" in roles else 1
    assert result.summary["data"]["events"] == (train["y"] * counts).sum()


def test_a_prevalence_needs_both_outcomes_in_the_test_table(fit):
    with pytest.raises(CostfitError, match="only one class"):
        fit(test=TEST.filter(y=0), prevalence=0.05)


def test_an_audit_at_a_prevalence_weighs_the_classes(audit):
    result = audit(prevalence=0.05, miss_cost=4, baseline="today")
    flag, y = SCORED["risk"].to_numpy() >= 0.2, SCORED["y"].to_numpy() == 1
    assert metric(result, "cost") == pytest.approx(0.05 * 4 * (~flag[y]).mean() + 0.95 * flag[~y].mean())
    risk = result.model.predict(SCORED)["risk"].to_numpy()
    assert 0.05 * risk[y].mean() + 0.95 * risk[~y].mean() == pytest.approx(0.05, abs=0.005)


def test_an_audit_of_points_fills_the_capacity_by_their_order(audit):
    result = audit(score="x", baseline="today", **DECISIONS["capacity"])
    flag = (SCORED["x"].rank(descending=True) <= 160).to_numpy()
    cost = result.summary["decision"]["cost"]["value"]
    assert cost == pytest.approx(cost_by_hand(SCORED, flag, **CALLS).mean())
    assert result.model.predict(SCORED)["flag"].to_list() == flag.tolist()


def test_an_audit_knows_whether_costs_were_stated(audit):
    assert not audit(SCORED.head(100), baseline="today", capacity=0.1).summary["audit"]["costs_stated"]
    assert audit(SCORED.head(100), miss_cost=1).summary["audit"]["costs_stated"]


def test_a_small_table_takes_every_flag_at_once(fit):
    costs = DECISIONS["actions by row"] | {"capacity": "10%", "prevalence": 0.1, "baseline": "today"}
    result = fit(TRAIN.head(24), test=None, subgroup="ward", **costs)
    assert rival_costs(result).keys() == {"nobody", "random", "one_column", "baseline"}


@pytest.mark.parametrize(
    ("keywords", "told"),
    [
        ({"miss_cost": 4, "event_cost": 9}, "cannot be mixed"),
        ({"event_cost": 9}, "need both --event-cost"),
        ({"miss_cost": "-3"}, "not negative"),
        (CALLS | {"prevents": 20}, "--prevents is 20. Give a share"),
        ({"capacity": "40"}, "use --top"),
        ({"capacity": "0%"}, "nobody could be flagged"),
        ({"prevalence": 1}, "only one outcome"),
        ({"prevalence": "nan"}, "Give a share"),
    ],
)
def test_a_decision_that_makes_no_sense_is_refused_before_the_table_is_read(keywords, told):
    with pytest.raises(CostfitError, match=told):
        costfit.fit("absent.csv", "y", **keywords)
    with pytest.raises(CostfitError, match=told):
        costfit.audit("absent.csv", "y", "risk", **keywords)


@pytest.mark.parametrize(
    ("keywords", "told"),
    [
        ({"miss_cost": "14,000"}, "neither a number nor a column"),
        ({"miss_cost": "y"}, "both --target and --miss-cost"),
        ({"miss_cost": "ward"}, "row 1: column 'ward'"),
        ({"baseline": "ward"}, "--baseline needs numbers"),
        ({"target": "x", "capacity": 0.1}, "--capacity"),
    ],
)
def test_a_column_that_cannot_serve_is_named(keywords, told):
    with pytest.raises(CostfitError, match=told):
        fit_quickly(TRAIN, **keywords)


def test_a_quantity_accepts_the_default_miss_cost_as_text():
    assert fit_quickly(TRAIN, "x", miss_cost="1.0", penalty=0.01).summary["task"] == "regression"


def test_a_second_score_points_to_baseline():
    with pytest.raises(CostfitError, match="--baseline"):
        costfit.audit(SCORED, "y", ["risk", "today"])
