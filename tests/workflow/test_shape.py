"""Directions and interactions, from the keywords to the predictions. The rows are simulated."""

import sqlite3
from contextlib import closing

import numpy as np
import polars as pl
import pytest
import scipy.sparse as sp
from learner_support import features_of, source_of
from scipy.optimize import lsq_linear

import costfit
from costfit.learners.linear import LinearLearner
from costfit.learners.penalised import PenaltyChoice
from costfit.learners.protocol import Shape
from costfit.learners.splines.learner import SplineLearner
from costfit.losses import Squared
from costfit.support.progress import Progress

pytestmark = pytest.mark.filterwarnings("ignore::costfit.errors.CostfitWarning")

QUICK = {"folds": 3, "validation": "none"}
ROWS = 300
RNG = np.random.default_rng(0)
X, Z, U = RNG.normal(size=(3, ROWS))
WARD, SEX = RNG.choice(["A", "B", "C"], ROWS, p=[0.5, 0.3, 0.2]), RNG.choice(["F", "M"], ROWS)
SCORE = X + np.sin(3 * X) + Z**2 / 2 - U / 2
COLUMNS = pl.DataFrame({"x": X, "z": Z, "u": U, "ward": WARD, "sex": SEX})
PRODUCTS = X * Z + 2 * U * (WARD == "B") + 3 * (WARD == "C") * (SEX == "F") + X + RNG.normal(size=ROWS)
PAIRS = (("x", "z"), ("ward", "u"), ("ward", "sex"))
DAYS = RNG.exponential(np.exp(-np.array([SCORE, 2 * X, 0 * X])))
TARGETS = {
    "outcome": (SCORE + RNG.logistic(size=ROWS) > 0, {"calibration": "isotonic"}),
    "quantile": (SCORE + RNG.normal(size=ROWS), {"under_cost": 3, "penalty": 0.01}),
    "amount": (RNG.poisson(np.exp(SCORE / 2)), {"loss": "poisson"}),
    "competing": (
        np.array(["ill", "dead", "left"])[DAYS.argmin(axis=0)],
        {"positive": "ill", "competing": "dead", "duration": "days", "horizon": 0.5, "calibration": "platt"},
    ),
}
ALONG = np.r_[-1e9, -50, np.linspace(-4, 4, 400), 50, 1e9]


def along(model, column, **keywords):
    """For each of a few rows, the steps of the prediction as one column rises."""
    rows = (
        COLUMNS.head(3).drop(column).join(pl.DataFrame({column: ALONG}), how="cross", maintain_order="left")
    )
    return np.diff(model.predict(rows, **keywords).to_series().to_numpy().reshape(3, -1))


@pytest.mark.parametrize("model", ["linear", "splines"])
@pytest.mark.parametrize("kind", TARGETS)
def test_directions_hold_for_every_row(kind, model):
    y, keywords = TARGETS[kind]
    table = COLUMNS.with_columns(y=y, **({"days": DAYS.min(axis=0)} if kind == "competing" else {}))
    fitted = costfit.fit(
        table, "y", model=model, increasing=["x", "U"], decreasing="z", **keywords, **QUICK
    ).model
    rounding = 1e-15 * (kind == "competing")  # that risk is a sum of terms that rise and terms that fall
    for column, sign in (("x", 1), ("u", 1), ("z", -1)):
        assert (sign * along(fitted, column) >= -rounding).all()
    assert along(fitted, "x").sum() > 0.3
    if kind == "competing":
        with pytest.raises(costfit.CostfitError, match="own horizon"):
            fitted.predict(table, horizon=0.2)


def test_a_direction_holds_at_another_horizon():
    table = COLUMNS.with_columns(y=DAYS[1] < DAYS[2], days=DAYS[1:].min(axis=0))
    model = costfit.fit(
        table, "y", duration="days", horizon=0.5, increasing="x", calibration="isotonic", **QUICK
    ).model
    for horizon in (0.1, 2):
        assert (along(model, "x", horizon=horizon) >= 0).all()


def test_a_direction_survives_an_update():
    model = costfit.fit(COLUMNS.with_columns(y=SCORE), "y", increasing="x", **QUICK).model
    with pytest.raises(costfit.CostfitError, match="no longer rises"):
        costfit.update(model, COLUMNS.with_columns(y=-SCORE))
    updated = costfit.update(model, COLUMNS.with_columns(y=SCORE / 2)).model
    assert (along(updated, "x") >= 0).all()
    assert "never falls as x rises" in " ".join(updated.explain())


def test_each_refit_is_the_bounded_optimum_of_its_own_rows():
    rng = np.random.default_rng(1)
    values = rng.normal(size=(60, 6)) + rng.normal(size=(60, 1))
    y, names = rng.normal(size=60), list("abcdef")
    source = source_of(features_of(**dict(zip(names, values.T, strict=True))), y, folds=5)
    learner = LinearLearner(PenaltyChoice(0.0), shape=Shape(dict.fromkeys(names, 1)))
    tuned = learner.tune(source, Squared(), Progress())
    for fold, scorer in enumerate([*tuned.refits, tuned.scorer]):
        rows = source.fold != fold
        best = lsq_linear(values[rows] - values[rows].mean(axis=0), y[rows], (0, np.inf), "bvls")
        assert scorer.slopes == pytest.approx(best.x, abs=1e-6)
    assert len({tuple(np.sign(each.slopes)) for each in tuned.refits}) > 1


def test_a_monotone_curve_is_flat_where_the_rows_dip_and_follows_them_elsewhere():
    x = np.linspace(-1, 3, ROWS)
    source = source_of(features_of(x=x), x**2)
    scorer = SplineLearner(PenaltyChoice(), shape=Shape({"x": 1})).tune(source, Squared(), Progress()).scorer
    # The closest rising function is level at 1/4 up to x = 1/2.
    assert scorer.score(source.sample.features) == pytest.approx(np.maximum(x, 0.5) ** 2, abs=0.1)
    assert scorer.contributions(source.sample.features)["x"].mean() == pytest.approx(0, abs=0.01)


def test_interactions_match_least_squares_and_their_contributions_add_up():
    features = features_of(x=X, z=Z, u=U, ward=WARD, sex=SEX)
    learner = LinearLearner(PenaltyChoice(0.0), shape=Shape(interactions=PAIRS))
    scorer = learner.tune(source_of(features, PRODUCTS), Squared(), Progress()).scorer
    wards = [ward == WARD for ward in "ABC"]
    columns = [
        X,
        Z,
        X * Z,
        *(U * ward for ward in wards),
        *(ward * (sex == SEX) for ward in wards for sex in "FM"),
    ]
    best = np.linalg.lstsq(np.column_stack(columns), PRODUCTS)[0]
    score = scorer.score(features)
    assert score == pytest.approx(best @ np.array(columns), abs=1e-6)
    assert scorer.products()[0].value == pytest.approx(best[2])
    assert scorer.slopes[2] == pytest.approx(best[3:6] @ np.mean(wards, axis=1))
    assert scorer.average == pytest.approx(score.mean())
    gaps = features_of(x=[np.nan, 1], z=[2, 1], u=[1, np.nan], ward=["A", "B"], sex=["F", "M"])
    for rows in (features, gaps):
        assert scorer.average + sum(scorer.contributions(rows).values()) == pytest.approx(scorer.score(rows))
    unseen = scorer.score(features_of(x=[0, 0], z=[0, 0], u=[0, 1], ward=["new"] * 2, sex=["F"] * 2))
    assert np.diff(unseen) == pytest.approx([scorer.slopes[2]])


def test_the_saved_model_its_query_and_its_words(tmp_path):
    table = COLUMNS.with_columns(y=PRODUCTS + np.exp(SCORE / 3), v=SCORE).rename({"x": "x:1"})
    pairs = ["x:1:z", ("ward", "u"), "ward:sex", "sex:ward"]
    result = costfit.fit(table, "y", model="splines", increasing="v", interact=pairs, **QUICK)
    result.save(tmp_path)
    model, page = costfit.load(tmp_path), (tmp_path / "report.html").read_text("utf-8")
    rows = pl.concat(
        [table.head(20), table.head(2).with_columns(ward=pl.lit("new"), z=None, v=pl.Series([-9.0, 99]))]
    )
    with closing(sqlite3.connect(":memory:")) as database:
        database.execute('create table t ("x:1", z, u, ward, sex, y, v)')
        database.executemany("insert into t values (?, ?, ?, ?, ?, ?, ?)", rows.rows())
        found = [row[0] for row in database.execute(model.to_sql("sqlite", "t"))]
    assert found == pytest.approx(result.model.predict(rows)["prediction"].to_list())
    words = " ".join(model.explain(all=True))
    for phrase in ("With ward B, the effect of one more unit of u on y rises by", "never falls as v rises"):
        assert phrase in words
        assert phrase in page
    assert "ward C together with sex F goes with y" in words
    assert "x:1 with z; ward with u; ward with sex." in page
    assert costfit.check(model, table).summary["status"] == "fine"


def test_the_estimators_take_a_shape_for_a_sparse_matrix_and_for_classes():
    matrix = sp.csr_array(np.column_stack([X > 0, Z > 0, U > 0]).astype(float))
    y = 4.0 * (X > 0) * (Z > 0) - (U > 0)
    fitted = costfit.CostRegressor(increasing="x2", interact="x0:x1", folds=3).fit(matrix, y)
    coef = dict(zip(fitted.coef_names_, fitted.coef_, strict=True))
    assert (coef["x2"], coef["x0:x1"]) == (0, pytest.approx(4, abs=0.3))
    classes = np.digitize(X * Z, [-0.3, 0.3])
    classifier = costfit.CostClassifier(interact="x:z", penalty=1e-3, folds=3).fit(COLUMNS, classes)
    assert classifier.score(COLUMNS, classes) > 0.9
    with pytest.raises(costfit.CostfitError, match="several classes"):
        costfit.CostClassifier(increasing="x").fit(COLUMNS, classes)


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"increasing": "ward"}, "read as a category"),
        ({"increasing": "y"}, "not among the model's columns"),
        ({"decreasing": "absent"}, "has no column"),
        ({"increasing": "x", "decreasing": "X"}, "both name 'x'"),
        ({"decreasing": "x", "interact": "z:x"}, "--decreasing and --interact"),
        ({"interact": "x:X"}, "with itself"),
        ({"interact": "x"}, "with a colon"),
        ({"interact": 3}, "with a colon"),
        ({"interact": "x:z:absent"}, "has no column"),
        ({"interact": "x:z:u"}, "more than one way"),
        ({"interact": "x:ward", "drop": "ward"}, "not among the model's columns"),
        ({"interact": "x:z:z:u", "categorical": ["x:z", "z:u"]}, "2,500 product columns"),
    ],
)
def test_what_cannot_hold_is_refused(keywords, message):
    table = COLUMNS.with_columns(y=SCORE, **{"x:z": np.arange(ROWS) % 50, "z:u": np.arange(ROWS) // 6})
    with pytest.raises(costfit.CostfitError, match=message):
        costfit.fit(table, "y", **keywords, **QUICK)
