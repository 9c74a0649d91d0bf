"""No figure claims more cases than there are, and a model is judged by what it was asked for. Simulated."""

import numpy as np
import polars as pl
import pytest
import statsmodels.api as sm
from helpers import fit_quickly, methods_paragraph, metric, mixed_table, render, table_a, warnings_of
from scored import numbers_in
from sklearn.metrics import roc_auc_score

import costfit
from costfit import CostfitError


def survey(rows=500, seed=0):
    weight = np.random.default_rng(seed).gamma(4, 1250, rows)
    return mixed_table(rows, seed).select("x", "ward", "y", w=pl.Series(weight))


def noise(rows=400, seed=0):
    rng = np.random.default_rng(seed)
    return pl.DataFrame(rng.normal(size=(rows, 20))).with_columns(y=rng.random(rows) < 0.3)


def test_sampling_weights_give_the_weighted_fit_whatever_their_scale():
    table, keywords = survey(), {"sampling_weight": "w", "validation": "holdout", "subgroup": "ward"}
    large = costfit.fit(table, "y", **keywords)
    small = costfit.fit(table.with_columns(pl.col("w") / pl.col("w").sum()), "y", **keywords)
    assert numbers_in(small.summary) == pytest.approx(numbers_in(large.summary), rel=1e-5, abs=1e-7)
    assert (large.summary["data"]["weight"], large.summary["data"]["events"]) == (500, table["y"].sum())
    assert sum(level["cases"] for level in large.summary["subgroups"][0]["levels"]) == 100
    assert "weights_not_counts" not in warnings_of(large)

    found = fit_quickly(table.drop("ward"), sampling_weight="w", penalty=0).summary
    peer = sm.GLM(
        table["y"].to_numpy(),
        sm.add_constant(table["x"].to_numpy()),
        sm.families.Binomial(),
        var_weights=table["w"].to_numpy(),
    )
    assert [found["intercept"], found["coefficients"]["x"]] == pytest.approx(peer.fit().params, abs=1e-6)


def test_an_interval_under_sampling_weights_is_that_of_the_weighted_mean_of_the_rows():
    table = survey(2000).with_columns(risk=1 / (1 + (1 - pl.col("x")).exp()))
    result = costfit.audit(table, "y", "risk", sampling_weight="w")
    y, risk, w = (table[name].to_numpy() for name in ("y", "risk", "w"))
    loss, share = (y - risk) ** 2, w / w.sum()
    standard_error = np.sqrt(share**2 @ (loss - share @ loss) ** 2)
    brier = result.summary["validation"]["metrics"]["brier"]
    assert brier["high"] - brier["low"] == pytest.approx(2 * 1.96 * standard_error, rel=0.15)
    assert metric(result, "auc") == pytest.approx(roc_auc_score(y, risk, sample_weight=w))


def test_the_two_kinds_of_weight_are_not_mixed():
    with pytest.raises(CostfitError, match="Give one of them"):
        fit_quickly(mixed_table(), weight="copies", sampling_weight="person")


@pytest.mark.parametrize("w", [pl.col("w"), pl.col("w").round(), pl.col("w") / pl.col("w").sum()])
def test_weights_that_are_no_counts_are_named_and_do_not_bend_the_calibration(w):
    table = survey().with_columns(w)
    result = fit_quickly(table, weight="w", calibration="platt")
    assert "--sampling-weight" in str(result.summary["warnings"])
    mean_risk = np.average(result.model.predict(table)["risk"], weights=table["w"])
    assert mean_risk == pytest.approx(np.average(table["y"], weights=table["w"]), abs=0.01)


def test_counts_are_not_named():
    counted = mixed_table(5000).group_by(pl.col("x").round(), "ward", "y").len().sort("x", "ward", "y")
    for table, column in ((counted, "len"), (mixed_table().select("x", "y", "copies"), "copies")):
        assert "weights_not_counts" not in warnings_of(fit_quickly(table, weight=column))


@pytest.mark.parametrize("copied", [True, pl.col("y")], ids=["all rows", "events alone"])
def test_copies_share_a_fold_and_count_once(copied):
    table = noise()
    result = costfit.fit(pl.concat([table, *[table.filter(copied)] * 2]), "y", folds=3)
    assert "repeated_rows" in warnings_of(result)
    assert result.summary["data"]["groups"] == result.summary["sample_size"]["cases"] == 400
    assert result.summary["decision"]["verdict"] == "nothing_learned"


def test_a_coarse_table_that_is_there_twice_counts_once():
    table = mixed_table(600).select(pl.col("x").round(), "ward", "y")
    assert fit_quickly(pl.concat([table] * 2)).summary["data"]["groups"] == 600


@pytest.mark.parametrize(
    "table",
    [
        table_a(),
        mixed_table(3000).select(pl.col("x").round(1), "ward", "y"),
        mixed_table(3000).select(ward=pl.format("w{}", pl.col("person") % 50), y=pl.col("person") % 2),
    ],
    ids=["two values", "rounded", "the level fixes the target"],
)
def test_rows_that_are_equal_by_nature_are_separate_cases(table):
    levels = {"ward"} & set(table.columns)
    assert fit_quickly(table, categorical=levels).summary["data"]["groups"] == len(table)


def test_copies_in_other_groups_or_in_the_test_table_are_named():
    twice = pl.concat([noise()] * 2).with_row_index("person")
    assert "copies_across_folds" in warnings_of(fit_quickly(twice, group="person"))
    assert "100 of" in warnings_of(costfit.fit(noise()[:300], "y", test=noise()[200:]))["copies_across_folds"]
    assert "copies_across_folds" not in warnings_of(costfit.fit(noise()[:300], "y", test=noise()[300:]))


def test_sample_size_counts_bends_and_groups_and_claims_nothing_for_trees():
    table = mixed_table(900).select("x", "z", "y", "person")
    line = fit_quickly(table, drop="person").summary
    assert (line["sample_size"]["parameters"], line["sample_size"]["enough"]) == (3, True)
    assert "large enough" in methods_paragraph(line)
    one_fate_each = table.with_columns(person=2 * (pl.col("person") % 20) + pl.col("y"))
    few_groups = fit_quickly(one_fate_each, group="person").summary
    curves, trees = (
        fit_quickly(table, drop="person", model=kind, folds=3).summary for kind in ("splines", "trees")
    )
    assert few_groups["sample_size"]["cases"] == 40
    assert curves["sample_size"]["parameters"] > 10
    assert [each["sample_size"]["enough"] for each in (few_groups, curves, trees)] == [False, False, None]
    assert not any("large enough" in methods_paragraph(each) for each in (few_groups, curves, trees))


def test_a_mean_without_costs_is_judged_by_squared_error():
    rng = np.random.default_rng(1)
    sick = rng.random(3000) < 0.15
    table = pl.DataFrame({"sick": sick, "visits": rng.poisson(0.02 + 0.6 * sick)})
    result = costfit.fit(table[:2000], "visits", test=table[2000:])
    decision = result.summary["decision"]
    assert (decision["verdict"], decision["measure"]) == ("saves", "squared_error")
    assert decision["cost"]["value"] == pytest.approx(metric(result, "mse"))
    around_mean = ((table["visits"][2000:] - table["visits"][:2000].mean()) ** 2).mean()
    assert decision["rules"]["constant"]["cost"]["value"] == pytest.approx(around_mean)


@pytest.mark.parametrize("model", ["linear", "trees"])
def test_a_quantile_of_counts_is_bracketed_by_its_ties(model):
    rng = np.random.default_rng(2)
    ward = rng.integers(0, 3, 1500)
    table = {"ward": np.array(list("ABC"))[ward], "y": rng.poisson(np.array([0.5, 1.5, 3])[ward])}
    result = costfit.fit(table, "y", under_cost=4, model=model, folds=3, validation="holdout")
    coverage = result.summary["coverage"]
    assert coverage["strictly_below"]["value"] < 0.8 < coverage["after"]["high"]
    assert "miscalibrated" not in warnings_of(result)


def test_the_page_says_where_validation_chose_otherwise_and_shows_no_markup():
    table = mixed_table().select("x", "y", same=1)
    summary = costfit.fit(table, "y", calibration="isotonic", validation="holdout").summary
    assert summary["validation"]["choices"]["calibration"] == ["isotonic"]
    summary["validation"]["choices"]["calibration"], summary["calibration"]["changed"] = ["none"], False
    page = render(summary)
    assert "calibrator is isotonic, but the fit that the held-out figures come from chose none" in page
    assert "No calibrator was applied" not in page
    assert '<span class="flag">--drop</span>' in page
