"""Heavy ties and unequal follow-up, on simulated rows whose risks are known."""

import numpy as np
import polars as pl
import pytest
from helpers import fit_quickly, metric

import costfit
from costfit.columns.sample import Sample
from costfit.tasks.survival.censoring import FollowUp, strata

BY_TWO = {"duration": "t", "horizon": 2}


def staged(leaving, rows=5000, seed=0):
    """`leaving` draws the follow-up of the late stage. Also the true risks by time 2."""
    rng = np.random.default_rng(seed)
    late, x = rng.random(rows) < 0.4, rng.normal(size=rows)
    hazard = 0.1 * np.exp(1.3 * late + 0.3 * x)
    wait, leaves = rng.exponential(1 / hazard), np.where(late, leaving(rng, rows), rng.uniform(0, 20, rows))
    table = {"late": late, "x": x, "t": np.minimum(wait, leaves), "y": wait < leaves}
    return pl.DataFrame(table), -np.expm1(-2 * hazard)


def sooner(rng, rows):
    return rng.exponential(1.3, rows)


def test_unequal_follow_up_spoils_neither_the_fit_nor_its_figures_nor_an_update():
    table, truth = staged(sooner)
    result = costfit.fit(table, "y", **BY_TWO, folds=3, validation="nested", calibration="platt")
    assert np.abs(result.model.predict(table)["risk"].to_numpy() - truth).mean() < 0.02
    assert result.summary["follow_up"]["risk"] == pytest.approx(truth.mean(), abs=0.015)
    assert metric(result, "calibration_slope") == pytest.approx(1, abs=0.1)
    updated = costfit.update(result.model, staged(sooner, seed=1)[0]).model
    assert np.abs(updated.predict(table)["risk"].to_numpy() - truth).mean() < 0.02


def test_risks_that_nobody_was_followed_to_rest_on_the_hazards():
    table, truth = staged(lambda rng, rows: rng.uniform(0.5, 1.5, rows))
    result = fit_quickly(table, **BY_TWO, folds=3)
    assert np.abs(result.model.predict(table)["risk"].to_numpy() - truth).mean() < 0.02


def test_like_follow_up_keeps_one_curve():
    table, truth = staged(lambda rng, rows: rng.uniform(0, 20, rows))
    sample = Sample(
        table,
        FollowUp(1.0 * table["y"].to_numpy(), table["t"].to_numpy(), 0 * 1.0 * table["y"].to_numpy()),
        np.ones(len(table)),
    )
    assert len(list(strata(sample, truth, 2))) == 1


def test_a_tied_competing_event_lends_the_event_no_effect():
    rng = np.random.default_rng(0)
    x = rng.integers(0, 2, 20_000)
    waits = rng.exponential(1 / np.column_stack([0.2 + 0 * x, 0.1 + 0.9 * x]))
    table = {"x": x, "t": np.ceil(waits.min(axis=1)), "y": waits.argmin(axis=1) + 1}
    result = fit_quickly(table, **BY_TWO, positive=1, competing=2, folds=3, penalty=0)
    assert result.summary["coefficients"]["x"] == pytest.approx(0, abs=0.12)  # −0.4 if those stay at risk
    total = np.array([0.3, 1.2])
    risks = result.model.predict({"x": [0, 1]})["risk"]
    np.testing.assert_allclose(risks, 0.2 / total * -np.expm1(-2 * total), atol=0.02)


def test_an_effect_that_reverses_after_the_horizon_does_not_cancel():
    rng = np.random.default_rng(0)
    x, z, draw = rng.integers(0, 2, 4000), rng.normal(size=4000), rng.exponential(size=4000)
    early, late = 0.1 * np.exp(x + 0.5 * z), 0.5 * np.exp(-x + 0.5 * z)
    wait = np.where(draw < 2 * early, draw / early, 2 + (draw - 2 * early) / late)
    table = {"x": x, "z": z, "t": np.minimum(wait, 9), "y": wait < 9}
    risk = fit_quickly(table, **BY_TWO, folds=3).model.predict(table)["risk"].to_numpy()
    assert np.abs(risk + np.expm1(-2 * early)).mean() < 0.025


def test_nobody_need_be_censored():
    rng = np.random.default_rng(0)
    x = rng.normal(size=1500)
    table = {"x": x, "t": rng.exponential(2 * np.exp(-x)), "y": np.ones(1500, int)}
    result = fit_quickly(table, **BY_TWO, folds=3)
    assert np.abs(result.model.predict(table)["risk"].to_numpy() + np.expm1(-np.exp(x))).mean() < 0.03
    assert not result.summary["warnings"]
