"""Fits and audits of simulated programmes, in which the risk of doing nothing is known."""

import numpy as np
import polars as pl
import pytest
from scipy.special import expit

import costfit
from costfit.errors import CostfitError

COSTS = {"target": "y", "event_cost": 100, "action_cost": 10}


def programme(prevents, by_chance=False, rows=4_000):
    rng = np.random.default_rng(3)
    x = rng.normal(size=rows)
    risk = expit(1.2 * x - 1.5)
    acted = rng.random(rows) < 0.5 if by_chance else risk > 0.25
    y = rng.random(rows) < risk * (1 - prevents * acted)
    return pl.DataFrame({"x": x, "called": acted, "y": y}), risk


def audit(table, risk, **keywords):
    return costfit.audit(table.with_columns(score=risk), score="score", **keywords)


def codes(result):
    return [each["code"] for each in result.summary["warnings"]]


def test_risks_and_savings_are_those_of_doing_nothing_though_all_high_risks_were_acted_on():
    table, risk = programme(0.6)
    result = costfit.fit(table, acted="called", prevents=0.6, validation="holdout", capacity=0.2, **COSTS)
    found = result.model.predict(table.select("x"))
    assert np.abs(found["risk"].to_numpy() - risk).mean() < 0.02
    assert found["flag"].mean() == pytest.approx(0.2, abs=0.01)
    saving = result.summary["decision"]["rules"]["nobody"]["saving"]
    assert saving["low"] < np.mean(found["flag"].to_numpy() * (60 * risk - 10)) < saving["high"]
    assert result.summary["action"] == {"acted": table["called"].sum(), "prevents": None}


def test_without_the_share_prevented_the_data_cannot_speak_for_the_high_risks():
    table, risk = programme(0.6)
    result = audit(table, risk, target="y", acted="called", miss_cost=3)
    assert "high_risks_acted" in codes(result)
    assert result.summary["decision"]["verdict"] == "unknown"
    table, risk = programme(0.6, by_chance=True)
    result = audit(table, risk, target="y", acted="called", miss_cost=3)
    assert not codes(result)
    assert result.summary["decision"]["flag_rate"]["value"] == pytest.approx(np.mean(risk >= 0.25), abs=0.01)


@pytest.mark.parametrize(("factor", "method"), [(1, "none"), (0.6, "platt")])
def test_an_audit_corrects_only_a_score_that_is_wrong_for_doing_nothing(factor, method):
    table, risk = programme(0.6)
    assert (
        audit(table, factor * risk, acted="called", prevents=0.6, **COSTS).summary["audit"]["method"]
        == method
    )


def test_a_trial_overrules_the_stated_share_and_widens_the_saving():
    table, risk = programme(0.4, by_chance=True)
    acted, held = (table.filter(called=side)["y"].mean() for side in (True, False))
    measured = audit(table, risk, trial="called", prevents=0.9, **COSTS)
    assert measured.model.decision.prevents == pytest.approx(1 - acted / held)
    assert "prevents_measured" in codes(measured)
    stated = audit(table, risk, acted="called", prevents=1 - acted / held, **COSTS)
    wide, narrow = (each.summary["decision"]["rules"]["nobody"]["saving"] for each in (measured, stated))
    assert wide["value"] == pytest.approx(narrow["value"], rel=0.02)
    assert wide["high"] - wide["low"] > 2 * (narrow["high"] - narrow["low"])


@pytest.mark.parametrize("costs", [{"miss_cost": 20}, {"event_cost": 100, "action_cost": 0}])
def test_harm_gives_a_model_that_flags_nobody(costs):
    table, risk = programme(-0.4, by_chance=True)
    result = audit(table, risk, target="y", trial="called", **costs)
    assert result.summary["decision"]["verdict"] == "no_saving"
    assert "Acting did harm" in str(result)
    assert not result.model.predict(pl.DataFrame({"score": risk}))["flag"].sum()


def test_any_spelling_serves_and_a_blank_is_outside_the_draw():
    table, risk = programme(0.4, by_chance=True, rows=600)
    words = [None] * 100 + [
        ("No", "Y", "0", "TRUE")[2 * (k % 2) + it] for k, it in enumerate(table["called"][100:])
    ]
    action = audit(table.with_columns(called=pl.Series(words)), risk, trial="called", **COSTS).summary[
        "action"
    ]
    acted, held = (table[100:].filter(called=side)["y"] for side in (True, False))
    assert action["acted"] == len(acted)
    assert action["prevents"]["value"] == pytest.approx(1 - acted.mean() / held.mean())


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"acted": "called", "trial": "called"}, "--acted and --trial"),
        ({"trial": "x"}, "row 1: column 'x'"),
        ({"acted": "all"}, "too few to learn"),
        ({"acted": "called", "target": "x"}, "--acted is not for"),
        ({"trial": "called", "duration": "x", "horizon": 1}, "--trial is not for"),
    ],
)
def test_refusals(keywords, message):
    with pytest.raises(CostfitError, match=message):
        costfit.fit(programme(0.4, rows=200)[0].with_columns(all=1), **{"target": "y"} | keywords)
