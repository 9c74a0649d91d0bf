"""The points score, against brute force, scikit-learn and a card that is added up by hand."""

import itertools
import json
import re

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace
from sklearn.linear_model import LogisticRegression

import costfit
from costfit.columns.encoding import Encoding, summarise
from costfit.columns.response import Response
from costfit.columns.sample import Sample
from costfit.errors import CostfitWarning
from costfit.learners.points.learner import PointsLearner
from costfit.learners.points.questions import BinnedColumns, roundest
from costfit.learners.points.search import RIDGE, ConditionSearch, whole_points
from costfit.losses import Logistic
from costfit.sources.memory import MemorySource
from costfit.support.progress import Progress

QUICK = {"model": "points", "folds": 3, "validation": "none"}
LABELS = {"column": ["age", "ward"], "value": ["", "B"], "label": ["Age <in> years", "Cardiology"]}


def simulated(rows, seed=0):
    rng = np.random.default_rng(seed)
    age, sodium = rng.integers(2, 10, rows) * 10.0, rng.normal(140, 4, rows)
    ward, untested = rng.choice(list("ABCDEFGH"), rows), rng.random(rows) < 0.2
    score = -2.5 + 2.0 * (age >= 70) + 1.0 * np.isin(ward, ["B", "E"]) + 1.0 * untested
    columns = {
        "age": age,
        "sodium": np.where(untested, np.nan, sodium),
        "ward": ward,
        "noise": rng.random(rows),
    }
    return pl.DataFrame(columns | {"y": (rng.logistic(size=rows) < score).astype(int)}).fill_nan(None)


def sample_of(table):
    features = table.drop("y").cast({"ward": pl.Enum(list("ABCDEFGH"))})
    return Sample(
        features, Response(table["y"].to_numpy() * 1.0), np.ones(len(table)), fold=np.arange(len(table)) % 3
    )


def tune(sample, terms=4):
    return PointsLearner(terms).tune(MemorySource(sample, 2), Logistic(), Progress())


@pytest.fixture(scope="module")
def result():
    keywords = QUICK | {"validation": "holdout", "labels": LABELS, "miss_cost": 3, "calibration": "platt"}
    return costfit.fit(simulated(6000), "y", terms=3, **keywords)


def test_it_finds_the_true_conditions(result):
    boxes = result.summary["card"]["conditions"]
    assert {box["words"] for box in boxes} == {
        "Age <in> years is 70 or more",
        "ward is “Cardiology” or “E”",
        "sodium is missing",
    }
    scorer = result.model.scorer
    assert scorer.step * np.array(scorer.points) == pytest.approx([2, 1, 1], abs=0.25)


def test_the_card_added_up_by_hand_gives_the_predictions(result, tmp_path):
    result.model.save(tmp_path)
    new = simulated(300, seed=1).with_columns(pl.col("ward").replace("A", "never seen"))
    with pytest.warns(CostfitWarning, match="never saw"):
        found = costfit.load(tmp_path).predict(new)
    card = result.summary["card"]
    worth = {box["column"]: box["points"] for box in card["conditions"]}
    totals = {line["points"]: line for line in card["totals"]}
    for row, predicted in zip(new.iter_rows(named=True), found.iter_rows(named=True), strict=True):
        ticks = {"age": row["age"] >= 70, "ward": row["ward"] in ("B", "E"), "sodium": row["sodium"] is None}
        assert predicted["points"] == sum(worth[name] for name in ticks if ticks[name])
        line = totals[predicted["points"]]
        assert predicted["risk"] == pytest.approx(line["risk"], rel=1e-12)
        assert predicted["flag"] == line["flag"] == (line["risk"] >= 0.25)
    assert set(found["points"]) == set(totals)
    assert found.select("points", "risk").n_unique() == len(totals)


def test_a_gap_that_training_never_had_is_answered_as_the_median(result):
    row = simulated(1).with_columns(age=pl.lit(result.model.scorer.typical()["age"]))
    with pytest.warns(CostfitWarning, match="blank"):
        blank = result.model.predict(row.with_columns(age=pl.lit(None, pl.Float64)))
    assert blank.equals(result.model.predict(row))


def test_contributions_add_up_and_average_zero():
    sample = sample_of(simulated(900))
    scorer = tune(sample, terms=8).scorer
    parts = np.array(list(scorer.contributions(sample.features).values()))
    assert scorer.average + parts.sum(axis=0) == pytest.approx(scorer.score(sample.features))
    assert parts.mean(axis=1) == pytest.approx(0, abs=1e-12)


def test_a_refit_knows_nothing_of_its_folds_outcomes():
    sample = sample_of(simulated(1500))
    # Few enough that the number of conditions, which all folds choose together, stays the same.
    changed = (sample.fold == 0) & (sample.features["ward"] == "C").to_numpy()
    flipped = replace(sample, response=Response(np.where(changed, 1 - sample.y, sample.y)))
    own, other = (tune(each, terms=2) for each in (sample, flipped))
    assert own.tuning.chosen == other.tuning.chosen == 2
    assert np.array_equal(*(each.refits[0].score(sample.features) for each in (own, other)))
    assert own.refits[1].step != other.refits[1].step


def test_weights_are_copies():
    sample = sample_of(simulated(600))
    counts = np.random.default_rng(0).integers(1, 4, len(sample))
    weighted = tune(replace(sample, weight=counts * 1.0)).scorer
    copied = tune(sample.take(np.repeat(np.arange(len(sample)), counts))).scorer
    assert (weighted.conditions, weighted.points) == (copied.conditions, copied.points)
    assert weighted.step == pytest.approx(copied.step)


def test_the_search_finds_the_best_pair_and_its_coefficients():
    sample = sample_of(simulated(500).drop("sodium", "noise"))
    columns = BinnedColumns.of(Encoding.learn(summarise(sample)), sample)
    search = ConditionSearch(columns, sample.y, sample.weight, Logistic())
    *_, found = search.best_of_each_size(2, width=3)
    answers = np.array([q.condition.holds(sample.features[q.condition.column]) for q in search.questions])
    fits = {}
    for pair in itertools.combinations(range(len(answers)), 2):
        X = answers[list(pair)].T * 1.0
        peer = LogisticRegression(C=1 / RIDGE, solver="newton-cholesky", tol=1e-9).fit(X, sample.y)
        loss = Logistic().value(sample.y, peer.decision_function(X)).sum()
        fits[pair] = loss + RIDGE * (peer.coef_**2).sum() / 2, peer.coef_[0]
    assert found == min(fits, key=lambda pair: fits[pair][0])
    assert search.fits[found].coef[1:] == pytest.approx(fits[found][1], abs=1e-4)


@settings(max_examples=40, derandomize=True, deadline=None)
@given(st.lists(st.integers(-9, 9), min_size=1, max_size=8).filter(any), st.floats(0.05, 2))
def test_coefficients_in_whole_ratios_are_rounded_to_them(points, step):
    found = whole_points(step * np.array(points), 1e6 * (np.eye(len(points)) + 0.2))
    assert found.tolist() == (np.array(points) // np.gcd.reduce(np.abs(points))).tolist()


@settings(max_examples=100, derandomize=True, deadline=None)
@given(st.lists(st.floats(-1e200, 1e200), min_size=2, max_size=2, unique=True).map(sorted))
def test_a_threshold_parts_its_two_values(ends):
    assert ends[0] < roundest(*ends) <= ends[1]


def test_thresholds_are_round():
    spans = [(0, 1), (61.2, 67.9), (97, 113), (-0.37, -0.29), (-3, 8)]
    assert [roundest(*span) for span in spans] == [1, 65, 100, -0.3, 0]


def test_the_report_has_the_card_and_the_cost_of_simplicity(result, tmp_path):
    linear, points = result.summary["candidates"]
    assert (linear["name"], points["name"], result.summary["model"]["kind"]) == ("linear", "points", "points")
    assert points["change"]["log_loss"]["high"] < 0  # the truth has a step, which no line follows
    result.save(tmp_path)
    card = re.search(
        r'<section id="card">.*?</section>', (tmp_path / "report.html").read_text("utf-8"), re.S
    )[0]
    assert "Age &lt;in&gt; years is 70 or more" in card
    assert "more accurate than the linear" in card
    assert re.fullmatch(r"Add \d points if Age <in> years is 70 or more\.", result.model.explain()[0])


def test_costs_by_row_leave_the_flag_off_the_card(tmp_path):
    table = simulated(400).with_columns(price=1 + 5 * pl.col("noise"))
    found = costfit.fit(table, "y", miss_cost="price", terms=2, **QUICK)
    assert {line["flag"] for line in found.summary["card"]["totals"]} == {None}
    assert "Whether to flag depends on each case's costs." in found.model.explain()


def test_the_card_keeps_to_a_capacity():
    table = simulated(800)
    found = costfit.fit(table, "y", miss_cost=20, capacity=0.3, terms=3, **QUICK)
    predicted = found.model.predict(table)
    flagged = [line["points"] for line in found.summary["card"]["totals"] if line["flag"]]
    assert predicted["flag"].to_list() == predicted["points"].is_in(flagged).to_list()
    assert 0 < predicted["flag"].mean() <= 0.3


def test_columns_that_say_nothing_earn_no_points(tmp_path):
    table = {"x": [0, 0, 1, 1] * 30, "y": [0, 1] * 60}
    found = costfit.fit(table, "y", **QUICK)
    found.save(tmp_path)
    assert found.model.predict(table).select("points", "risk").unique().rows() == [(0, pytest.approx(0.5))]


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"terms": 5}, "Add --model points"),
        ({"model": "points", "terms": 0}, "--terms is 0"),
        ({"model": "points", "target": "noise"}, "--model points is not for a quantity"),
        ({"model": "points", "cluster": "local"}, "not for a cluster"),
    ],
)
def test_refusals(keywords, message):
    with pytest.raises(costfit.CostfitError, match=message):
        costfit.fit(simulated(100), **{"target": "y"} | keywords)


@pytest.mark.parametrize(
    "damage",
    [
        {"points": [10, 1, 1]},
        {"points": [1]},
        {"step": -1},
        {"conditions": [{"column": "ward", "test": "at_least"}] * 3},
        {"conditions": [{"column": "ward", "test": "among", "levels": ["Z"]}] * 3},
    ],
)
def test_a_damaged_file_is_refused(result, tmp_path, damage):
    result.model.save(path := tmp_path / "model.json")
    saved = json.loads(path.read_text("utf-8"))
    path.write_text(json.dumps(saved | {"scorer": saved["scorer"] | damage}), "utf-8")
    with pytest.raises(costfit.CostfitError, match=r"point|condition"):
        costfit.load(path)
