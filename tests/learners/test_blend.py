import numpy as np
import polars as pl
import pytest
from helpers import fit_quickly, mixed_table, render
from learner_support import features_of, source_of
from scipy.optimize import nnls

import costfit
from costfit.errors import CostfitError
from costfit.learners.mixing import learn_mix
from costfit.losses import Squared
from costfit.tables.reading import read_table

pytest.importorskip("lightgbm")

TABLE = mixed_table(300).select(
    "x",
    "z",
    "ward",
    "y",
    q=pl.col("q").abs(),
    grade=(pl.col("q").rank("ordinal") * 3 // 301).replace_strict(dict(enumerate("abc"))),
    days=(5 - pl.col("q") / 3).exp(),
)


def mix_of(scores, y):
    return learn_mix(np.array(scores), source_of(features_of(x=y), y).sample, Squared())


def test_many_rows_give_the_least_squares_shares():
    rng = np.random.default_rng(0)
    scores = rng.normal(size=(3, 5000))
    y = np.array([0.7, 0, 0.3]) @ scores + rng.normal(0, 0.5, 5000)
    mix = mix_of(scores, y)
    assert mix.kept == [0, 2]
    assert mix.shares[-1] == pytest.approx(nnls(scores.T, y)[0][mix.kept], abs=0.03)


def test_a_fold_has_no_say_in_the_shares_of_its_own_refit():
    rng = np.random.default_rng(0)
    y, scores = rng.normal(size=30), rng.normal(size=(2, 30))
    own = source_of(features_of(x=y), y).fold == 0
    before, after = mix_of(scores, y), mix_of([np.where(own, y, scores[0]), scores[1]], y)
    assert after.shares[0] == pytest.approx(before.shares[0])
    assert after.shares[-1, 0] > before.shares[-1, 0]


@pytest.mark.parametrize(
    ("target", "keywords"),
    [
        ("q", {"loss": "gamma"}),
        ("grade", {"classes": True}),
        ("y", {"duration": "days", "horizon": 5}),
    ],
    ids=["amount", "classes", "survival"],
)
def test_each_kind_of_target_is_blended_explained_and_saved(target, keywords, tmp_path):
    table = TABLE.select("x", "z", "ward", target, *["days"] * ("duration" in keywords))
    result = fit_quickly(table, target, model="blend", folds=2, **keywords)
    shares = {each["kind"]: each["share"] for each in result.summary["model"]["members"]}
    assert list(shares) == ["linear", "splines", "trees", "network"]
    assert sum(shares.values()) == pytest.approx(1)
    assert result.summary["drivers"][0]["column"] == "x"
    result.model.save(tmp_path / "model.json")
    assert (
        costfit.load(tmp_path).predict(table, explain=True).equals(result.model.predict(table, explain=True))
    )
    features = result.model.schema.read(read_table(table))[0]
    for part in result.model.scorer.parts:
        assert part.average + sum(part.contributions(features).values()) == pytest.approx(
            part.score(features)
        )


def test_the_report_shows_the_shares_and_export_names_the_network():
    result = fit_quickly(TABLE.select("x", "z", "ward", "y"), model="blend", folds=2)
    assert "Each member&#39;s share" in render(result.summary)
    with pytest.raises(CostfitError, match="holds a network"):
        result.model.to_sql("sqlite", "rows")


@pytest.mark.parametrize("model", ["trees", "blend"])
def test_a_direction_holds_for_every_row_where_the_truth_turns_back(model):
    rng = np.random.default_rng(0)
    x, z, ward = *rng.normal(size=(2, 400)), rng.choice(list("ABC"), 400)
    table = pl.DataFrame({"x": x, "z": z, "ward": ward, "q": np.sin(2 * x) * z - x + rng.normal(0, 0.2, 400)})
    result = fit_quickly(table, "q", model=model, decreasing="x", folds=2)
    others = table.select("z", pl.col("ward").replace("C", "new")).head(40)
    grid = others.join(pl.DataFrame({"x": np.linspace(-6, 6, 100)}), how="cross", maintain_order="left_right")
    with pytest.warns(costfit.errors.CostfitWarning):
        moves = np.diff(result.model.predict(grid)["prediction"].to_numpy().reshape(40, 100))
    assert moves.max() <= 0 and moves.sum(axis=1).max() < -2
    drawn = next(curve for curve in result.summary["curves"] if curve["column"] == "x")
    assert np.diff(drawn["effect"]).max() < 1e-12


def test_a_blend_with_costs_is_tuned_once_on_five_folds():
    summary = fit_quickly(TABLE.select("x", "y"), model="blend", miss_cost=4, folds=7).summary
    assert summary["model"]["training_loss"] == "plain"
    assert summary["prediction_stability"]["refits"] == 5
