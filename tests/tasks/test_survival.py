"""A time to an event, on simulated rows whose risks are known."""

import numpy as np
import polars as pl
import pytest
from helpers import fit_quickly, methods_paragraph, metric, render, warnings_of
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.metrics import roc_auc_score
from statsmodels.duration.survfunc import CumIncidenceRight

import costfit
from costfit.columns.sample import Sample
from costfit.tasks.survival.censoring import FollowUp, LifeTable, at_horizon

FOLLOW_UP = {"duration": "days", "horizon": 1.0}


def cohort(rows=1500, seed=0, rival=0.0, crossing=False):
    """`y` is 1 for the event and 2 for a competing one; `truth` is the risk by time 1."""
    rng = np.random.default_rng(seed)
    x, z, site = rng.normal(size=rows), rng.normal(size=rows), rng.choice(["old", "new"], rows)
    own, other = 0.6 * np.exp(0.8 * x), rival * np.exp(0.5 * z) + 1e-12
    event = rng.exponential(1 / own) ** (np.where(z > 0, 2.5, 0.6) if crossing else 1)
    ends = np.array([rng.exponential(np.where(site == "new", 0.8, 5)), event, rng.exponential(1 / other)])
    truth = own / (own + other) * -np.expm1(-own - other)
    table = {"x": x, "z": z, "site": site, "y": ends.argmin(axis=0), "days": ends.min(axis=0)}
    return pl.DataFrame(table), truth


@pytest.fixture(scope="module")
def competing():
    table, truth = cohort(4000, rival=0.5)
    keywords = {"competing": 2, "miss_cost": 3, "subgroup": "site", "folds": 3, "validation": "holdout"}
    return table, truth, costfit.fit(table, "y", **FOLLOW_UP, **keywords)


@settings(max_examples=40, deadline=None, derandomize=True)
@given(st.lists(st.tuples(st.integers(0, 5), st.integers(0, 2), st.integers(1, 3)), max_size=30))
def test_the_weighted_rows_have_the_aalen_johansen_risk(rows):
    days, ending, copies = np.array([*rows, (2, 1, 1), (3, 0, 1), (6, 2, 1)], dtype=float).T
    sample = Sample(
        pl.DataFrame({"x": days}), FollowUp(1.0 * (ending == 1), days, 1.0 * (ending == 2)), copies
    )
    with np.errstate(all="ignore"):
        peer = CumIncidenceRight(
            *(np.repeat(each, copies.astype(int)) for each in (days, ending.astype(int)))
        )
    expected = peer.cinc[0][peer.times <= 3][-1]
    known = at_horizon(sample, 3)
    assert LifeTable.of(sample).incidence(3) == pytest.approx(expected)
    assert known.weight @ known.y / copies.sum() == pytest.approx(expected)
    assert known.weight.sum() == pytest.approx(copies.sum())


def test_with_a_competing_event_the_risk_is_the_cumulative_incidence(competing):
    table, truth, result = competing
    assert np.abs(result.model.predict(table.drop("y", "days"))["risk"].to_numpy() - truth).mean() < 0.02
    ratio = result.summary["validation"]["metrics"]["observed_over_expected"]
    assert result.summary["task"] == "survival" and ratio["low"] < 1 < ratio["high"]
    assert result.summary["effects"][0]["hazard_ratio"] == pytest.approx(np.exp(0.8), rel=0.08)
    assert "times the hazard of" in result.model.explain()[0]
    assert not {"not_proportional", "short_follow_up", "follow_up_time"} & set(warnings_of(result))
    assert "cumulative incidence" in methods_paragraph(result.summary)


def test_another_horizon(competing):
    table, _, result = competing
    risks = np.array([result.model.predict(table, horizon=time)["risk"] for time in (0, 0.3, 0.31, 1, 2)])
    assert (np.diff(risks, axis=0) >= 0).all() and risks[0].max() < 1e-9
    np.testing.assert_allclose(risks[3], result.model.predict(table)["risk"], rtol=1e-12)
    own, other = 0.6 * np.exp(0.8 * table["x"].to_numpy()), 0.5 * np.exp(0.5 * table["z"].to_numpy())
    assert np.abs(risks[1] + own / (own + other) * np.expm1(-0.3 * (own + other))).mean() < 0.015
    with pytest.raises(costfit.CostfitError, match="longest follow-up"):
        result.model.predict(table, horizon=1e6)


def test_heavy_ties_give_the_kaplan_meier_risk():
    table = {"x": [0, 1] * 5, "days": [0, 0, 1, 1, 1, 1, 2, 2, 3, 3], "y": [1, 1, 1, 1, 0, 0, 1, 1, 0, 0]}
    model = fit_quickly(table, duration="days", horizon=2, penalty=1e9, folds=2).model
    np.testing.assert_allclose(model.predict(table)["risk"], 1 - 0.8 * 0.75 * 0.5, rtol=1e-6)


@pytest.mark.parametrize("model", ["splines", "trees"])
def test_flexible_models_save_and_load(model, tmp_path):
    table, truth = cohort()
    fitted = fit_quickly(table, **FOLLOW_UP, model=model, folds=3, capacity=0.2).model
    fitted.save(tmp_path)
    found = costfit.load(tmp_path).predict(table, reasons=1)
    assert found.equals(fitted.predict(table, reasons=1))
    assert np.abs(found["risk"].to_numpy() - truth).mean() < 0.06
    assert found["flag"].mean() == pytest.approx(0.2, abs=0.03)


def test_an_audit_allows_for_each_subgroups_own_censoring():
    table, truth = cohort(20_000)
    result = costfit.audit(
        table.with_columns(risk=truth), "y", "risk", **FOLLOW_UP, subgroup="site", miss_cost=3
    )
    happened = np.random.default_rng(1).random(len(truth)) < truth
    assert metric(result, "auc") == pytest.approx(roc_auc_score(happened, truth), abs=0.012)
    assert metric(result, "brier") == pytest.approx(np.mean(truth * (1 - truth)), abs=0.005)
    for line in result.summary["subgroups"][0]["levels"]:
        assert line["event_rate"]["value"] == pytest.approx(truth.mean(), abs=0.02)
    assert "Still followed" in render(result.summary)


def test_a_baseline_and_a_prevalence():
    table, truth = cohort()
    keywords = {"baseline": "today", "prevalence": 0.2, "folds": 3, "validation": "holdout"}
    result = costfit.fit(table.with_columns(today=truth), "y", **FOLLOW_UP, **keywords)
    assert result.summary["follow_up"]["risk"] == pytest.approx(0.2)
    assert abs(metric(result, "auc_gain")) < 0.02 and "baseline" in result.summary["decision"]["rules"]


def test_a_length_of_time_counts_in_days():
    table, _ = cohort(300)
    table = table.with_columns(days=(pl.col("days") * 24).round())
    timed = table.with_columns(days=pl.duration(hours=pl.col("days").cast(int)))
    first = fit_quickly(table, duration="days", horizon=24, folds=3).model.predict(table)["risk"]
    np.testing.assert_allclose(fit_quickly(timed, **FOLLOW_UP, folds=3).model.predict(table)["risk"], first)


def test_warnings():
    table, _ = cohort(crossing=True)
    assert "for z" in warnings_of(fit_quickly(table, **FOLLOW_UP, folds=3))["not_proportional"]
    table, _ = cohort(400, rival=0.5)
    found = warnings_of(fit_quickly(table, competing=2, duration="days", horizon=2.5, folds=3))
    assert "short_follow_up" in found


def test_an_ordinary_fit_names_the_follow_up_time_by_its_values():
    rng = np.random.default_rng(0)
    event, lost = rng.exponential(1, 500), rng.uniform(1, 3, 500)
    for name, values, expected in [
        ("futime", np.minimum(event, lost), True),
        ("v7", np.where(event < lost, event, 3.0), True),
        ("futime", lost[::-1], False),
    ]:
        result = fit_quickly({name: values, "x": rng.normal(size=500), "y": event < lost}, folds=3)
        assert ("follow_up_time" in warnings_of(result)) == expected


@pytest.mark.parametrize(
    ("days", "keywords", "message"),
    [
        (-1, {}, r"[Rr]ow \d.*--duration needs a number"),
        (None, {}, r"[Rr]ow \d.*--duration needs a number"),
        (50, {"horizon": 51}, "longest time in 'days' is 50"),
        (1, {"horizon": 1e-9}, "first event comes at"),
        (1, {"horizon": None}, "needs both"),
        (1, {"competing": "died"}, "--competing is 'died'"),
        (1, {"competing": 1, "positive": 1}, "not the event"),
    ],
)
def test_bad_input_is_named(days, keywords, message):
    table, _ = cohort(100)
    table = table.with_columns(days=table["days"].scatter(4, days))
    with pytest.raises(costfit.CostfitError, match=message):
        fit_quickly(table, **FOLLOW_UP | keywords)


def test_recent_rows_that_cannot_show_the_risk_are_refused():
    table, _ = cohort(300)
    recent = pl.int_range(300) >= 200
    table = table.with_columns(
        joined=pl.int_range(300),
        y=pl.when(recent & (pl.col("days") > 0.5)).then(0).otherwise("y"),
        days=pl.when(recent).then(pl.col("days").clip(0, 0.5)).otherwise("days"),
    )
    with pytest.raises(costfit.CostfitError, match=r"followed for at most 0\.5"):
        costfit.fit(table, "y", **FOLLOW_UP, time="joined", folds=3)
