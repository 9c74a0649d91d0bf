"""`check` and `update` on simulated programmes, whose true risks and effects are known."""

import numpy as np
import polars as pl
import pytest
from scipy.special import expit

import costfit
from costfit.errors import CostfitError


def cases(seed, model=None, prevents=0.0, rows=5000, shift=0.0, slope=1.0, hold_back=0.0):
    rng = np.random.default_rng(seed)
    table = pl.DataFrame({"a": rng.normal(size=rows), "b": rng.normal(size=rows)})
    risk = expit(-1.6 + shift + slope * (0.9 * table["a"] + 0.5 * table["b"]).to_numpy())
    flag = np.zeros(rows) if model is None else model.predict(table)["flag"].to_numpy()
    called = flag * (rng.random(rows) >= hold_back)
    arm = pl.Series(np.where(flag, called, np.nan), nan_to_null=True)
    event = rng.random(rows) < risk * (1 - prevents * called)
    return table.with_columns(event=event * 1, called=called, arm=arm, truth=risk)


def fitted(**costs):
    rows = cases(0, rows=8000).select("a", "b", "event")
    return costfit.fit(rows, "event", model="linear", folds=3, validation="none", **costs).model


@pytest.fixture(scope="module")
def model():
    return fitted(event_cost=1000, action_cost=100, prevents=0.4)


def codes(result):
    return {each["code"] for each in result.summary["warnings"]}


def error(model, rows):
    return np.abs(model.predict(rows)["risk"].to_numpy() - rows["truth"].to_numpy()).mean()


def test_a_drop_at_the_cutoff_is_noticed_and_not_unlearned(model):
    rows = cases(1, model, 0.4)
    found = costfit.check(model, rows)
    assert found.summary["status"] == "unknown" and "--acted" in repr(found)
    with pytest.raises(CostfitError, match="--acted"):
        costfit.update(model, rows)
    assert costfit.check(model, cases(1, model, 0.6, shift=0.4)).summary["status"] == "degraded"


@pytest.mark.parametrize("fault", [{"shift": -0.5}, {"slope": 0.5}])
def test_a_general_fault_is_not_taken_for_acting(model, fault):
    found = costfit.check(model, cases(2, **fault))
    assert found.summary["status"] == "degraded" and "flagged_fall_short" not in codes(found)


def test_prevention_is_counted_once(model):
    rows = cases(3, model, 0.4)
    found = costfit.check(model, rows, acted="called").summary
    assert found["status"] == "fine"
    assert (found["action"]["acted"], found["action"]["prevents"]) == (rows["called"].sum(), None)
    paid = 1000 * rows["event"].mean() + 100 * rows["called"].mean()
    assert found["validation"]["metrics"]["cost"]["value"] == pytest.approx(paid)


def test_a_wrong_share_prevented_is_not_blamed_on_the_risks(model):
    found = costfit.check(model, cases(4, model, 0.0), acted="called")
    assert found.summary["status"] == "fine" and "prevents_differs" in codes(found)


def test_an_update_learns_the_risks_of_doing_nothing(model):
    rows = cases(5, model, 0.4, shift=0.5)
    assert error(costfit.update(model, rows, acted="called").model, rows) < error(model, rows) / 4


def test_a_sound_model_does_not_follow_the_noise_of_acted_rows(model):
    rows = cases(1, model, 0.4, shift=0.15)
    assert costfit.update(model, rows, acted="called").model.calibrator == model.calibrator


def test_without_a_share_the_others_speak_and_all_fill_the_capacity():
    model = fitted(miss_cost=9, capacity=0.2)
    rows = cases(6, model, 0.5, shift=0.5)
    updated = costfit.update(model, rows, acted="called")
    assert "high_risks_acted" in codes(updated) and error(updated.model, rows) < error(model, rows) / 3
    assert updated.model.predict(rows)["flag"].mean() == pytest.approx(0.2, abs=0.005)
    with pytest.raises(CostfitError, match="Every case"):
        costfit.update(model, rows.head(300).with_columns(called=1), acted="called")


def test_a_trial_gives_the_saving_and_the_new_cutoff(model):
    rows = cases(7, model, 0.7, hold_back=0.3)
    action = costfit.check(model, rows, trial="arm").summary["action"]
    truth = (rows["called"] * (0.7 * 1000 * rows["truth"] - 100)).sum()
    assert 0 < action["saved"]["low"] < truth < action["saved"]["high"] < 2 * truth
    updated = costfit.update(model, rows, trial="arm")
    assert updated.model.decision.threshold == pytest.approx(0.1 / action["prevents"]["value"])


def test_harm_flags_nobody(model):
    rows = cases(8, model, -0.4, hold_back=0.5)
    assert "It does harm" in repr(costfit.check(model, rows, trial="arm"))
    assert costfit.update(model, rows, trial="arm").model.predict(rows)["flag"].sum() == 0


def test_outcomes_may_be_to_come(model):
    rows = cases(9, model, 0.4, rows=500, hold_back=0.2)
    action = costfit.check(model, rows.drop("event"), trial="arm").summary["action"]
    assert (action["acted"], action["prevents"]) == (rows["called"].sum(), None)


def test_excluded_rows_are_left_out_and_the_rule_is_kept():
    model, rows = fitted(miss_cost=4, exclude=["a>1"]), cases(11, rows=1000, shift=1)
    updated, out = costfit.update(model, rows), (rows["a"] > 1).sum()
    data = updated.summary["data"]
    assert (data["rows"], data["excluded"]) == (1000 - out, [{"rule": "a>1", "rows": out}])
    assert "a>1" in repr(updated) and updated.model.predict(rows)["excluded"].count() == out


def test_other_targets_refuse():
    rows = cases(10, rows=200)
    model = costfit.fit(rows.select("a", "b"), "b", model="linear", validation="none").model
    with pytest.raises(CostfitError, match="--acted is not for"):
        costfit.check(model, rows, acted="called")
