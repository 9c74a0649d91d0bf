"""The warning that a flexible model would do better. All rows are simulated."""

import re

import numpy as np
import polars as pl
import pytest
from helpers import fit_quickly, warnings_of
from scipy import stats

from costfit.columns.response import Response
from costfit.columns.sample import Sample
from costfit.workflow import fit as fitting
from costfit.workflow.underfit import paired_p_value, thinned

KINDS = ("outcome", "quantity", "quantile", "amount", "classes", "survival")
TRUTHS = {
    "line": lambda a, b: a - 0.5 * b,
    "curve": lambda a, b: 2 * np.abs(a) - 1.6 + 0.5 * b,
    "pair": lambda a, b: 3 * np.tanh(a) * np.tanh(b),
}


def simulated(kind, truth, rows=600, seed=0):
    rng = np.random.default_rng(seed)
    a, b, c, noise = rng.normal(size=(4, rows))
    score, years = TRUTHS[truth](a, b), rng.lognormal(c**2 / 3, 0.3)
    event, leaving = rng.exponential(np.exp(-score)), rng.exponential(3, rows)
    label = np.argmax(np.array([score, c, 0 * c]) + rng.gumbel(size=(3, rows)), axis=0)
    target, flags = {
        "outcome": ({"y": score + rng.logistic(size=rows) > 0}, {"miss_cost": 4}),
        "quantity": ({"y": score + noise}, {}),
        "quantile": ({"y": score + noise}, {"under_cost": 3}),
        # The exposure is curved in c, so a check that forgot it would see a curve.
        "amount": (
            {"y": rng.poisson(years * np.exp(score / 2)), "e": years},
            {"loss": "poisson", "exposure": "e"},
        ),
        "classes": ({"y": label}, {"classes": True}),
        "survival": (
            {"y": event < leaving, "d": np.minimum(event, leaving)},
            {"duration": "d", "horizon": 1},
        ),
    }[kind]
    c = np.where(rng.random(rows) < 0.03, None, c).tolist()
    return pl.DataFrame({"a": a, "b": b, "c": c, "ward": rng.choice(list("ABC"), rows), **target}), flags


def said(table, flags=None, **more):
    result = fit_quickly(table, **{"penalty": 0.001, "folds": 2, **(flags or {}), **more})
    return " ".join(
        f"{it['message']} {it['advice']}" for it in result.summary["warnings"] if it["code"] == "underfit"
    )


@pytest.mark.parametrize("kind", KINDS)
def test_each_truth_gets_its_own_advice(kind):
    assert not said(*simulated(kind, "line"))
    assert "--model splines: the clearest curve is in 'a'" in said(*simulated(kind, "curve"))
    assert "--model blend: the clearest interaction is of 'a' and 'b'" in said(*simulated(kind, "pair"))


def test_the_stated_gain_is_near_that_of_the_true_model():
    table, _ = simulated("quantity", "curve", 3000)
    a, b, y = table.select("a", "b", "y").to_numpy().T
    by_line = np.linalg.lstsq(np.column_stack([np.ones(len(y)), a, b]), y)[1].item()
    best = 1 - np.sqrt(((y - TRUTHS["curve"](a, b)) ** 2).sum() / by_line)
    stated = re.search(r"about (\d+)% less", said(table))
    assert int(stated[1]) / 100 == pytest.approx(best, abs=0.03)


def test_a_slope_that_differs_by_level_is_an_interaction():
    table, _ = simulated("quantity", "line")
    assert "of 'a' and 'ward'" in said(
        table.with_columns(pl.col("y") - 2 * pl.col("a") * (pl.col("ward") == "B"))
    )


def test_a_clear_but_slight_curve_is_let_be():
    table, _ = simulated("quantity", "line", 3000)
    assert not said(table.with_columns(pl.col("y") + 0.3 * pl.col("a").abs()))


def test_rows_of_one_group_do_not_vouch_for_each_other():
    rng = np.random.default_rng(0)
    person = np.arange(1200) % 40
    x, own = rng.normal(size=(3, 40))[:, person], rng.normal(size=40)[person]
    table = pl.DataFrame(dict(zip("abc", x, strict=True)) | {"y": x[0] + own + rng.normal(0, 0.3, 1200)})
    assert said(table)
    assert not said(table.with_columns(person=person), group="person")


def test_a_curve_among_rows_that_weigh_nothing_is_let_be():
    curved, straight = (
        simulated("quantity", truth, seed=seed)[0] for seed, truth in enumerate(("curve", "line"))
    )
    table = pl.concat([curved.with_columns(w=0.001), straight.with_columns(w=1.0)])
    assert said(table.drop("w"))
    assert not said(table, sampling_weight="w")


def test_what_a_heavy_penalty_leaves_of_a_line_is_no_curve():
    table, _ = simulated("quantity", "line", 2000)
    assert not said(table.with_columns(y=pl.col("y") + 5 * pl.col("a") > 0), penalty=1.0)


@pytest.mark.parametrize(("y", "loss"), [(pl.col("a") * 3, "squared"), (pl.col("a").exp(), "poisson")])
def test_an_exact_fit_with_twin_columns_gets_no_warning(y, loss):
    table, _ = simulated("quantity", "line")
    assert not said(table.with_columns(y=y, twin=2 * pl.col("a")), loss=loss, penalty=0)


def test_it_is_run_once_and_for_linear_models_alone(monkeypatch):
    table, calls = simulated("quantity", "curve", 200)[0], []
    monkeypatch.setattr(fitting, "underfit_notices", lambda sample, **_: calls.append(len(sample)) or [])
    said(table, validation="nested")
    said(table, model="splines")
    assert calls == [200]


def test_the_meeting_hears_the_same_words_on_any_number_of_threads():
    table, _ = simulated("quantity", "pair")
    one, two = (fit_quickly(table, penalty=0.001, threads=count) for count in (1, 2))
    (worry,) = (each for each in one.summary["worries"] if each["code"] == "underfit")
    assert worry["text"] == warnings_of(two)["underfit"]
    assert "--" not in worry["text"]


def test_a_thinned_sample_keeps_rare_events_and_their_rate():
    y = (np.arange(20_000) % 100 == 0).astype(float)
    kept = thinned(
        Sample(pl.DataFrame({"x": y}), Response(y), np.ones(len(y))), 2000, np.random.default_rng(0)
    )
    assert len(kept) == pytest.approx(2000, rel=0.06)
    assert kept.y.sum() == 200
    assert np.average(kept.y, weights=kept.weight) == pytest.approx(0.01, rel=0.06)


def test_the_paired_test_is_students():
    gains = np.random.default_rng(0).normal(0.3, 1, 12)
    assert paired_p_value(gains) == pytest.approx(stats.ttest_1samp(gains, 0, alternative="greater").pvalue)
