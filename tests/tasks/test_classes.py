"""Several classes: risks, the cheapest action, and what is refused. All rows are simulated."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from helpers import metric, render, warnings_of
from sklearn import metrics
from sklearn.linear_model import LogisticRegression

import costfit
from costfit import CostfitError
from costfit.policies.choosing import Choosing
from costfit.policies.cost_matrix import CostMatrix
from costfit.support.numerics import softmax
from costfit.tasks.classes.calibration import fit_softmax

LABELS = np.array(["mild", "severe", "well"])
MATRIX = {
    "well": {"home": 0, "admit": 4, "refer": 1},
    "mild": {"home": 2, "admit": 1, "refer": 1},
    "severe": {"home": 10, "admit": 0, "refer": 2},
}


def patients(rows, seed):
    rng = np.random.default_rng(seed)
    x, z = rng.normal(size=(2, rows))
    scores = np.column_stack([z, 2 * x - 1, -x]) + rng.gumbel(size=(rows, 3))
    return pl.DataFrame(
        {
            "x": x,
            "z": z,
            "ward": rng.choice(["A", "B"], rows),
            "today": x.round(),
            "y": LABELS[scores.argmax(1)],
        }
    )


TRAIN, TEST = patients(500, 0), patients(600, 1)


@pytest.fixture(scope="module")
def result():
    return costfit.fit(TRAIN, "y", cost_matrix=MATRIX, test=TEST, folds=3, subgroup="ward", baseline="today")


def cost_of(actions):
    return np.mean([MATRIX[true][action] for true, action in zip(TEST["y"], actions, strict=True)])


def test_the_action_is_the_cheapest_at_risks_that_add_up(result):
    found = result.model.predict(TEST)
    assert found.columns == ["risk_well", "risk_mild", "risk_severe", "action"]
    risks, costs = found.drop("action").to_numpy(), pd.DataFrame(MATRIX).T
    assert risks.sum(axis=1) == pytest.approx(1)
    assert found["action"].to_list() == costs.columns[(risks @ costs.to_numpy()).argmin(axis=1)].tolist()
    assert "refer" in found["action"]


def test_the_figures_are_those_of_the_predictions(result):
    found, summary = result.model.predict(TEST), result.summary
    risks = found.select(f"risk_{label}" for label in LABELS).to_numpy()
    assert summary["task"] == "multiclass"
    assert metric(result, "log_loss") == pytest.approx(metrics.log_loss(TEST["y"], risks))
    assert metric(result, "brier") == pytest.approx(
        ((risks - (TEST["y"].to_numpy()[:, None] == LABELS)) ** 2).sum(1).mean()
    )
    assert metric(result, "cost") == pytest.approx(cost_of(found["action"]))
    assert np.sum(summary["confusion"]["cost_per_1000"]) == pytest.approx(1000 * metric(result, "cost"))
    rules = summary["decision"]["rules"]
    assert rules["constant"]["cost"]["value"] == pytest.approx(cost_of(["refer"] * len(TEST)))
    likeliest = np.array(["admit", "admit", "home"])[risks.argmax(axis=1)]
    assert rules["likeliest"]["cost"]["value"] == pytest.approx(cost_of(likeliest))
    assert rules["baseline"]["cost"]["value"] < rules["constant"]["cost"]["value"]


def test_the_page_the_sentences_and_the_saved_model(result, tmp_path):
    assert "Action: refer" in render(result.summary)
    assert "x goes with" in result.model.explain()[0]
    result.model.save(tmp_path / "model.json")
    found = costfit.load(tmp_path / "model.json").predict(TEST, reasons=1)
    assert found.drop("why_1").equals(result.model.predict(TEST))
    assert found.filter(pl.col("risk_severe") > 0.8)["why_1"].str.starts_with("x is ").all()


def test_other_costs_need_no_refit(result):
    equal = {true: {action: float(true != action) for action in LABELS} for true in LABELS}
    found = result.model.with_costs(cost_matrix=equal).predict(TEST)
    assert (
        found["action"].to_list()
        == np.array(list(MATRIX))[found.drop("action").to_numpy().argmax(1)].tolist()
    )


def test_unpenalised_risks_match_scikit_learn():
    X, y = TRAIN.select("x", "z").to_numpy(), TRAIN["y"].to_numpy()
    ours = costfit.CostClassifier(penalty=0, calibration="none", folds=2).fit(X, y)
    theirs = LogisticRegression(C=np.inf, tol=1e-10).fit(X, y)
    assert ours.predict_proba(X) == pytest.approx(theirs.predict_proba(X), abs=1e-5)
    assert ours.coef_.shape == (3, 2)
    assert (ours.predict(X) == theirs.predict(X)).all()


@pytest.mark.parametrize("model", ["splines", "trees"])
def test_flexible_models_find_a_bend(model):
    rng = np.random.default_rng(0)
    x = rng.normal(size=600)
    y = (np.column_stack([0 * x, 2 * x**2 - 2, x]) + rng.gumbel(size=(600, 3))).argmax(axis=1)
    fitted = costfit.fit({"x": x, "y": y}, "y", classes=True, model=model, folds=3, validation="none").model
    low, middle, high = fitted.predict({"x": [-1.8, 0, 1.8]})["risk_1"]
    assert min(low, high) > 0.6 and middle < 0.2


def test_the_calibrator_undoes_a_stretch_and_a_shift():
    rng = np.random.default_rng(0)
    scores = rng.normal(size=(20_000, 4))
    y = (scores + rng.gumbel(size=scores.shape)).argmax(axis=1).astype(float)
    distorted = 2 * scores + [1, 0, 0, -1]
    assert fit_softmax(distorted, y, np.ones(len(y))).apply(distorted) == pytest.approx(
        softmax(scores), abs=0.02
    )


def test_a_rare_class_is_told_and_keeps_its_risk():
    table = pl.concat([TRAIN, TRAIN.head(1).with_columns(y=pl.lit("odd"))])
    found = costfit.fit(table, "y", classes=True, folds=3, validation="holdout")
    assert "'odd' has 1" in warnings_of(found)["rare_class"]
    assert 0 < found.model.predict(TEST)["risk_odd"].mean() < 0.02


def test_numbered_classes_get_a_hint():
    table = {"x": np.arange(60.0) % 7, "y": np.arange(60) % 4}
    assert "4 whole numbers" in warnings_of(costfit.fit(table, "y", validation="none", folds=2))["few_values"]


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({}, "--classes"),
        (
            {"cost_matrix": {key: MATRIX[key] for key in ("well", "mild")}},
            "'severe', which the cost matrix lacks",
        ),
        (
            {"cost_matrix": MATRIX | {"mild": {"home": 2, "admit": 1}}},
            "'refer' for the class 'mild' is blank",
        ),
        (
            {"cost_matrix": MATRIX | {"mild": {"home": -2, "admit": 1, "refer": 1}}},
            "'home' for the class 'mild'",
        ),
        ({"classes": True, "miss_cost": 4}, "--miss-cost is not for .* a yes-or-no outcome"),
        ({"classes": True, "positive": "well"}, "--positive picks one"),
    ],
)
def test_refusals_name_the_cause(keywords, message):
    with pytest.raises(CostfitError, match=message):
        costfit.fit(TRAIN, "y", **keywords)


def read(matrix, classes=tuple(MATRIX)):
    return CostMatrix.read(matrix).for_classes(classes)


def test_a_matrix_is_the_same_from_a_file_a_frame_or_a_dict(tmp_path):
    frame = pd.DataFrame(MATRIX).T
    frame.to_csv(tmp_path / "costs.csv", sep=";", decimal=",", float_format="%.1f")
    assert read(tmp_path / "costs.csv") == read(frame) == read(MATRIX)


def test_a_matrix_may_number_its_classes(tmp_path):
    (tmp_path / "costs.csv").write_text("true,1,2,3\n1,0,1,1\n2,5,0,1\n3,10,5,0\n")
    expected = Choosing(("1", "2", "3"), ("1", "2", "3"), ((0, 1, 1), (5, 0, 1), (10, 5, 0)))
    assert read(tmp_path / "costs.csv", expected.classes) == expected


def test_a_miscalibrated_class_is_told_with_its_gap():
    random = np.random.default_rng(0)
    x = random.normal(size=3_000)
    y = np.where(np.abs(x) > 1, "edge", np.where(x + random.logistic(size=3_000) > 0, "high", "low"))
    y[x < -1.5] = "low"
    result = costfit.fit(pl.DataFrame({"x": x, "y": y}), "y", classes=True)
    message, gap = (
        warnings_of(result)["miscalibrated"],
        result.summary["by_class"][0]["calibration"]["mean_gap"],
    )
    assert message.startswith("The risks of 'edge'")
    assert float(message.split("off by ")[1].split("%")[0]) == pytest.approx(100 * gap, abs=0.5)
