"""The summary, the page, `explain` and `predict` give one number for one thing. All tables are simulated."""

import re

import numpy as np
import pandas as pd
import polars as pl
import pytest
from helpers import cost_by_hand, fit_quickly, loan_book, render, warnings_of
from scipy.special import logit

import costfit
from costfit.assess.sample_size import intraclass_correlation
from costfit.columns.response import Response
from costfit.columns.sample import Sample
from costfit.errors import CostfitError
from costfit.policies.cost_matrix import CostMatrix


def first_part(result):
    return render(result.summary).split('id="evidence"')[0]


def graded(shares, risks, rows=1200, seed=0):
    """Exact shares of each grade, and exact rates of events within them."""
    sizes = np.round(rows * np.array(shares)).astype(int)
    y = np.concatenate(
        [np.arange(size) < round(risk * size) for size, risk in zip(sizes, risks, strict=True)]
    )
    table = pl.DataFrame({"grade": np.repeat(list("abcdef")[: len(sizes)], sizes), "y": 1 * y})
    return table.sample(fraction=1, shuffle=True, seed=seed)


@pytest.mark.parametrize(
    ("shares", "risks", "keywords"),
    [
        ([0.2, 0.8], [0.6, 0.1], {"capacity": "20%"}),
        ([0.205, 0.795], [0.6, 0.1], {"capacity": "20%"}),
        ([0.18, 0.03, 0.79], [0.7, 0.45, 0.4], {"capacity": "20%"}),
        ([0.2, 0.4, 0.4], [0.6, 0.2, 0.05], {}),
        ([0.1, 0.1, 0.8], [0.7, 0.4, 0.1], {"capacity": "20%", "model": "points", "terms": 2}),
    ],
    ids=["just fits", "just too many", "beside a tie", "at the threshold", "card"],
)
def test_the_summary_counts_the_flags_of_predict_near_a_tie(shares, risks, keywords):
    table = graded(shares, risks)
    result = costfit.fit(table, "y", miss_cost=4, folds=3, validation="nested", **keywords)
    found, summary = result.model.predict(table), result.summary
    assert summary["decision"]["flag_rate"]["value"] == pytest.approx(found["flag"].mean())
    assert found["flag"].mean() <= (0.2 if "capacity" in keywords else 1)
    assert (found["flag"] == (found["risk"] >= summary["threshold"])).all()
    cost, curve = summary["decision"]["cost"]["value"], summary["cost_ratios"]
    assert curve["threshold"][curve["chosen"]] == summary["threshold"]
    assert summary["steps"][-1]["metrics"]["cost"]["value"] == pytest.approx(cost)
    assert curve["cost_per_1000"]["value"][curve["chosen"]] == pytest.approx(1000 * cost)


def test_empty_places_are_counted_and_not_blamed_on_the_model():
    result = costfit.fit(graded([0.4, 0.6], [0.6, 0.1]), "y", miss_cost=4, capacity="25%", folds=3)
    for text in (str(result), first_part(result)):
        assert "250 of the 250 places stay empty" in " ".join(text.split())
        assert "--top" in text
        assert "tells cases apart" in text


@pytest.mark.parametrize("keywords", [{}, {"capacity": "10%"}, {"miss_cost": "amount"}])
@pytest.mark.parametrize("scale", [1, 100])
def test_an_audit_gives_the_flags_and_cost_of_its_saved_model(keywords, scale):
    table = loan_book().with_columns(vendor=scale / (1 + (-2 * pl.col("x")).exp()))
    costs = {"miss_cost": 3} | keywords
    result = costfit.audit(table, "y", "vendor", **costs)
    flag, decision = result.model.predict(table)["flag"].to_numpy(), result.summary["decision"]
    assert result.summary["threshold"] == result.model.decision.threshold
    assert decision["flag_rate"]["value"] == pytest.approx(flag.mean())
    assert decision["cost"]["value"] == pytest.approx(cost_by_hand(table, flag, **costs).mean())
    if lowest := result.summary["audit"]["lowest_flagged"]:
        assert ((table["vendor"] >= lowest).to_numpy() == flag).all()


@pytest.mark.parametrize(
    ("y", "keywords"),
    [
        (np.arange(300) % 2, {"model": "points"}),
        (np.arange(300) % 3, {"classes": True}),
        (np.arange(300) / 7, {}),
    ],
)
def test_noise_gives_no_rule(y, keywords):
    table = {"x": np.random.default_rng(1).normal(size=300), "y": y}
    result = costfit.fit(table, "y", folds=3, validation="holdout", **keywords)
    assert result.summary["decision"]["verdict"] == "nothing_learned"
    for text in (str(result), first_part(result)):
        assert "no rule to follow" in text
        assert not re.search('Flag a case|Of every 1,000|id="(staff|actions|card)"', text)


LOANS = {
    "repaid": {"approve": 0, "refer": 1, "decline": 3},
    "late": {"approve": 4, "refer": 2, "decline": 2},
    "lost": {"approve": 20, "refer": 8, "decline": 0},
}


def test_the_reasons_for_an_action_other_than_the_usual_one_point_its_way():
    rng = np.random.default_rng(0)
    pay, owed = rng.normal(size=(2, 1500))
    y = np.array(list(LOANS))[np.digitize(owed - pay + rng.logistic(size=1500), [3, 4])]
    table = pl.DataFrame({"pay": pay, "owed": owed, "y": y})
    found = fit_quickly(table, cost_matrix=LOANS, folds=3).model.predict(
        table, reasons=2, keep=["pay", "owed"]
    )
    adverse = found.filter(pl.col("action") != "approve")
    assert set(adverse["action"]) == {"refer", "decline"}
    assert adverse["risk_repaid"].median() > 0.5  # so the likeliest class would explain the opposite
    why = adverse["why_1"] + adverse["why_2"].fill_null("")
    assert why.null_count() == 0
    assert adverse.filter(why.str.contains("pay"))["pay"].max() < np.median(pay)
    assert adverse.filter(why.str.contains("owed"))["owed"].min() > np.median(owed)


def test_a_cards_reasons_are_its_points_even_where_most_cases_have_them():
    table = graded([0.7, 0.3], [0.5, 0.05])
    model = fit_quickly(table, model="points", terms=1, folds=3).model
    found = model.predict({"grade": ["a", "b"]}, reasons=2)
    assert found["why_1"][0].startswith(f"grade is a ({found['points'][0]} point")
    assert [found["why_1"][1], *found["why_2"]] == [None] * 3


@pytest.mark.parametrize("kind", ["linear", "splines", "trees"])
def test_a_driver_is_what_predict_gives_a_typical_row(kind, monkeypatch):
    if kind == "linear":
        monkeypatch.setattr("costfit.workflow.drivers.LEADING", 1)
    table = loan_book(601).select("x", "z", "ward", "y")
    result = fit_quickly(table, model=kind, folds=3, calibration="platt")
    for driver in result.summary["drivers"]:
        for end in (driver["lowest"], driver["highest"]):
            value = None if end["value"] == "(missing)" else end["value"]
            row = pl.DataFrame([result.model.scorer.typical() | {driver["column"]: value}])
            assert result.model.predict(row)["risk"][0] == pytest.approx(end["prediction"], abs=1e-6)


def test_explain_the_page_and_predict_give_one_odds_ratio():
    table = loan_book().select("x", "ward", "y")
    result = fit_quickly(table, calibration="platt", penalty=0.02, folds=3)
    assert abs(result.model.calibrator.slope - 1) > 0.05
    usual = table["ward"].mode()[0]
    other = "A" if usual == "B" else "B"
    odds = logit(result.model.predict({"x": [0, 1, 0], "ward": [usual, usual, other]})["risk"].to_numpy())
    for change, start in zip(odds[1:] - odds[0], ["One more unit of x", f"ward {other}"], strict=True):
        ratio = f"{np.exp(change):.4g}"
        assert f" {ratio} times" in next(line for line in result.model.explain() if line.startswith(start))
        assert f"<td>{ratio} " in render(result.summary)


def test_the_intraclass_correlation_is_the_share_of_variance_between_groups():
    rng = np.random.default_rng(0)
    group = rng.integers(0, 2000, 20_000)
    y = rng.normal(size=2000)[group] + rng.normal(0, 3**0.5, 20_000)
    sample = Sample(pl.DataFrame({"x": y}), Response(y), np.ones(20_000), group=group)
    assert intraclass_correlation(sample) == pytest.approx(0.25, abs=0.02)


def test_centres_that_are_alike_count_by_their_rows_and_each_gets_an_interval():
    table = loan_book(1800).select("x", "y", centre=(pl.int_range(1800) % 6).cast(pl.String))
    result = costfit.fit(table, "y", group="centre", subgroup="centre", folds=3)
    assert result.summary["sample_size"]["enough"]
    for level in result.summary["subgroups"][0]["levels"]:
        rate = level["event_rate"]
        normal = 2 * 1.96 * (rate["value"] * (1 - rate["value"]) / 300) ** 0.5
        assert rate["high"] - rate["low"] == pytest.approx(normal, rel=0.15)


SQUARE = pd.DataFrame([[0, 1, 2], [5, 0, 1], [9, 4, 0]], index=list("abc"), columns=list("abc"))


@pytest.mark.parametrize(
    ("corner", "turned"),
    [
        ("predicted", True),
        ("Pred \\ true", True),
        ("actual/predicted", False),
        ("class", False),
        (None, False),
    ],
)
def test_the_corner_says_which_way_a_matrix_runs(corner, turned):
    matrix = (SQUARE.T if turned else SQUARE).rename_axis(corner)
    assert np.array_equal(CostMatrix.read(matrix).for_classes("abc").costs, SQUARE)


def test_a_matrix_whose_headings_alone_name_the_classes_is_turned_and_that_is_told():
    table = {"x": np.arange(60.0), "y": list(LOANS) * 20}
    result = fit_quickly(table, cost_matrix=pd.DataFrame(LOANS), folds=3)
    assert result.summary["costs"]["matrix"] == LOANS
    assert "turned_matrix" in warnings_of(result)


BARE = [[0, 1, 4], [1, 0, 1], [2, 1, 0]]


@pytest.mark.parametrize(
    "matrix", [BARE, np.array(BARE), pl.DataFrame(np.array(BARE)), pl.DataFrame(np.array(BARE), list("012"))]
)
def test_a_matrix_without_names_is_refused(matrix):
    with pytest.raises(CostfitError, match="name"):
        CostMatrix.read(matrix).for_classes("012")
