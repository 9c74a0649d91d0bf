"""The figures that a paper quotes, each against an independent count or formula. Data are simulated."""

import json

import numpy as np
import polars as pl
import pytest
from helpers import fit_quickly, mixed_table, render
from scipy.stats import ks_2samp

import costfit
from costfit.assess.resampling import Resamples
from costfit.errors import CostfitWarning
from costfit.tasks.outcome.ranking import ks_draws
from costfit.tasks.survival.censoring import FollowUp
from costfit.tasks.survival.concordance import harrell_draws


def test_ks_is_that_of_the_copied_rows():
    rng = np.random.default_rng(0)
    y, copies = rng.integers(0, 2, 300), rng.integers(1, 4, 300)
    score = (rng.normal(size=300) + y).round(1)
    resamples = Resamples.draw(copies.astype(float), None, 0)
    found = resamples.estimate(ks_draws(y.astype(float), score, resamples))
    events, others = (np.repeat(score, copies * own) for own in (y, 1 - y))
    assert found["value"] == pytest.approx(ks_2samp(events, others).statistic, abs=1e-12)
    assert found["low"] < found["value"] < found["high"]


@pytest.mark.parametrize("endings", [2, 3])
def test_harrell_c_and_its_spread_are_those_of_counted_pairs(endings):
    rng = np.random.default_rng(endings)
    ending, weight, risk = rng.integers(0, endings, 150), rng.uniform(0.2, 1, 150), rng.integers(0, 23, 150)
    time = (rng.exponential(size=150) * (30 - risk) / 3).round()
    first = (ending == 1)[:, None] & (
        (time[:, None] < time) | ((time[:, None] == time) & (ending == 0)) | (ending == 2)
    )
    right = first * (np.sign(risk[:, None] - risk) + 1) / 2
    follow_up = FollowUp((ending == 1) * 1.0, time, (ending == 2) * 1.0)
    draws = harrell_draws(follow_up, risk / 23, Resamples.draw(weight, None, 0))
    assert draws[0] == pytest.approx(weight @ right @ weight / (weight @ first @ weight), abs=1e-12)
    resampled = weight * rng.multinomial(150, np.full(150, 1 / 150), 500)
    recounted = [own @ right @ own / (own @ first @ own) for own in resampled]
    assert draws[1:].std() == pytest.approx(np.std(recounted), rel=0.12)


def followed():
    rng, table = np.random.default_rng(1), mixed_table()
    return table.with_columns(
        days=(rng.exponential(size=400) * np.exp(-table["x"].to_numpy()) * 50).round() + 1,
        end=rng.choice(["censored", "relapse", "died"], 400),
        count=rng.poisson(np.exp(table["x"].to_numpy() / 2) * table["copies"].to_numpy()),
    )


def by_hand(equation, row):
    """One row's prediction, from the summary alone."""

    def term(name, centres):
        if ":" in name:
            return np.prod([term(each, equation["centres"]) for each in name.split(":")])
        column, _, level = name.partition("=")
        if level:
            return ("(missing)" if row[column] is None else row[column]) == level
        return (equation["medians"][column] if row[column] is None else row[column]) - centres.get(column, 0)

    scores = {
        each["name"]: each["intercept"]
        + sum(it * term(name, {}) for name, it in each["coefficients"].items())
        for each in equation["scores"]
    }
    known = {"score": scores, **scores, "exposure": row["copies"], "odds": {}}
    known |= {"exp": np.exp, "ln": np.log, "cumsum": np.cumsum}
    known |= {name: np.array(it) for name, it in equation["tables"].get("Baseline hazards", {}).items()}
    known["interpolate"] = lambda x: np.interp(x, *equation["tables"]["Calibration"].values())
    for step in equation["steps"]:
        if step == "risk = odds / sum(odds)":
            known["odds"] = np.array(list(known["odds"].values()))
        exec(step, known)
    return known.get("risk", known.get("prediction"))


@pytest.mark.parametrize(
    ("target", "keywords"),
    [
        ("y", {"miss_cost": 5, "training_loss": "weighted", "calibration": "platt", "interact": "z:ward"}),
        ("y", {"calibration": "isotonic"}),
        ("q", {}),
        ("count", {"loss": "poisson", "exposure": "copies"}),
        ("end", {"classes": True}),
        ("y", {"duration": "days", "horizon": 40, "calibration": "platt"}),
        ("end", {"duration": "days", "horizon": 40, "positive": "relapse", "competing": "died"}),
    ],
)
def test_the_equation_gives_what_predict_gives(target, keywords):
    table = followed()
    used = ["x", "z", "ward", target, *(keywords[key] for key in ("duration", "exposure") if key in keywords)]
    result = fit_quickly(table.select(used), target, penalty=0.01, **keywords)
    new = table.head(30).with_columns(pl.col("ward").replace("C", "unseen"))
    assert new["z"].null_count()
    with pytest.warns(CostfitWarning, match="never saw"):
        predicted = result.model.predict(new).select(pl.col("^(risk|prediction).*$")).to_numpy()
    found = [np.atleast_1d(by_hand(result.summary["equation"], row)) for row in new.iter_rows(named=True)]
    np.testing.assert_allclose(found, predicted, rtol=1e-9, atol=1e-11)


@pytest.fixture(scope="module")
def study():
    place = pl.int_range(pl.len())
    table = mixed_table().select(
        "x",
        "z",
        ward=pl.when(place == 50).then(pl.lit("Zebulon")).otherwise("ward"),
        rare=pl.when(place.is_in([60, 61])).then(7654.0 + place),
        copies=pl.when(place < 4).then(0).when(place.is_in([50, 60, 61])).then(1).otherwise("copies"),
        y=pl.when(place < 390).then("y"),
    )
    test = mixed_table(200, seed=1).with_columns(ward=pl.lit("Elsewhere"), rare=pl.lit(None, pl.Float64))
    result = costfit.fit(table, "y", weight="copies", exclude="x>1.5", test=test, numeric="rare")
    return table, test, result


def test_every_row_is_accounted_for(study):
    table, _, result = study
    data, kept = result.summary["data"], table.filter(pl.col("x") <= 1.5)
    assert (data["read"], data["excluded"][0]["rows"]) == (400, 400 - len(kept))
    assert {each["reason"]: each["rows"] for each in data["left_out"]} == {
        "no target": kept["y"].null_count(),
        "a weight of 0 or an empty row": (kept["copies"] == 0).sum(),
    }


def test_the_cohort_is_that_of_the_copied_rows(study):
    table, test, result = study
    fitted, tested = (
        own[np.repeat(np.arange(len(own)), own["copies"])].filter(pl.col("x") <= 1.5).drop_nulls("y")
        for own in (table, test)
    )
    groups, cohort = [fitted, fitted.filter(y=0), fitted.filter(y=1), tested], result.summary["cohort"]
    lines = {each["column"]: each for each in cohort["columns"]}
    assert [each["cases"] for each in cohort["groups"]] == list(map(len, groups))
    assert lines["z"]["missing"]["cases"] == [each["z"].null_count() for each in groups]
    for own, found in zip(groups, lines["z"]["quartiles"], strict=True):
        wanted = np.quantile(own["z"].drop_nulls(), [0.25, 0.5, 0.75], method="averaged_inverted_cdf")
        assert found == pytest.approx(wanted, abs=0.05)
    assert lines["ward"]["levels"][0]["shares"] == pytest.approx(
        [(it["ward"] == "A").mean() for it in groups]
    )
    assert not any(lines["rare"]["quartiles"])
    assert "Zebulon" not in json.dumps(cohort)
    assert all(words in render(result.summary) for words in ("Test table", "Rows fitted", "Gini", "(KS)"))


def test_psi_follows_its_formula():
    new = mixed_table(seed=2).with_columns(ward=np.repeat(["A", "B", "C"], [280, 80, 40]), copies=1)
    model = fit_quickly(mixed_table().select("x", "ward", "y")).model
    drift = {each["column"]: each["psi"] for each in costfit.check(model, new).summary["drift"]}
    was, now = np.unique_counts(mixed_table()["ward"].to_list()).counts / 400, np.array([0.7, 0.2, 0.1])
    assert drift["ward"] == pytest.approx((now - was) @ np.log(now / was), rel=1e-4)
