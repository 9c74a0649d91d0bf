import json

import numpy as np
import polars as pl
import pytest
from scored import codes_of, known_risks
from sklearn.metrics import log_loss, roc_auc_score

import costfit
from costfit.support.numerics import sigmoid

Y, LOG_ODDS = known_risks(3000)


def audit(score, y=Y, **keywords):
    return costfit.audit(pl.DataFrame({"y": y, "s": score}), target="y", score="s", miss_cost=4, **keywords)


def test_an_overconfident_score_is_judged_as_given_and_mended_by_the_saved_model(tmp_path):
    given = sigmoid(2 * LOG_ODDS + 1)
    result = audit(given)
    assert result.summary["validation"]["metrics"]["log_loss"]["value"] == pytest.approx(log_loss(Y, given))
    assert codes_of(result.summary) == ["miscalibrated"]
    assert result.summary["steps"][1]["change"]["log_loss"]["high"] < 0
    result.save(tmp_path)
    recalibrated = costfit.load(tmp_path / "model.json").predict({"s": given})["risk"].to_numpy()
    assert np.abs(recalibrated - sigmoid(LOG_ODDS)).mean() < 0.015


def test_true_risks_are_left_alone():
    result = audit(sigmoid(LOG_ODDS))
    assert result.summary["warnings"] == []
    assert result.model.predict({"s": [0.1, 0.7]})["risk"].to_list() == pytest.approx([0.1, 0.7])


def test_a_constant_risk_at_the_wrong_level_is_mended():
    result = audit(np.full(len(Y), 0.6))
    assert codes_of(result.summary) == ["nothing_learned", "miscalibrated"]
    assert result.model.predict({"s": [0.6]})["risk"][0] == pytest.approx(Y.mean(), abs=1e-3)


def test_points_get_ranking_measures_and_a_recalibration():
    points = (500 + 40 * LOG_ODDS).round()
    result = audit(points)
    found = result.summary["validation"]["metrics"]
    assert list(found) == ["auc", "gini", "ks"]
    assert found["auc"]["value"] == pytest.approx(roc_auc_score(Y, points))
    assert codes_of(result.summary) == ["not_a_risk"]
    assert result.model.predict({"s": [440]})["risk"][0] == pytest.approx(sigmoid(-1.5), abs=0.02)


def test_risks_of_exactly_zero_and_one_stay_finite():
    given = sigmoid(3 * LOG_ODDS + 3).round(1)
    summary = audit(given).summary
    assert all(each["value"] is not None for each in summary["validation"]["metrics"].values())
    assert summary["validation"]["metrics"]["log_loss"]["value"] == pytest.approx(log_loss(Y, given))
    assert "certain_risks" in codes_of(summary)


def test_a_score_that_runs_backwards_is_called_so():
    result = audit(sigmoid(-LOG_ODDS))
    assert codes_of(result.summary)[0] == "reversed_score"
    assert repr(result).startswith("The score runs backwards")


def test_missing_scores_are_left_out_and_other_columns_are_ignored():
    score = np.where(np.arange(len(Y)) < 7, np.nan, sigmoid(LOG_ODDS))
    table = pl.DataFrame(
        {"y": Y, "s": score, "broken": np.inf, "nested": [[1]] * len(Y), "who": "patient-77"}
    )
    summary = costfit.audit(table, target="y", score="s").summary
    assert codes_of(summary) == ["missing_score"]
    assert summary["validation"]["metrics"]["auc"]["value"] == pytest.approx(roc_auc_score(Y[7:], score[7:]))
    assert "patient-77" not in json.dumps(summary)


@pytest.mark.parametrize(
    ("columns", "keywords", "words"),
    [
        ({"y": [0, 1], "s": ["low", "high"]}, {}, "holds no numbers"),
        ({"y": [0, 1, 1], "s": [None, 0.2, 0.4]}, {}, "with and without the event"),
        ({"y": [1.5, 2.5, 4.0], "s": [0.1, 0.2, 0.4]}, {}, "is a quantity"),
        ({"y": [0, 1], "s": [0.1, np.inf]}, {}, "infinite"),
        ({"y": [0, 1], "s": [0.1, 0.2]}, {"weight": "s"}, "both --score and --weight"),
        ({"y": [0, 1], "s": [0.1, 0.2], "g": [1, 1]}, {"group": "g"}, "one group"),
        ({"y": [0, 1], "s": [0.1, 0.2]}, {"miss_cost": 0}, "miss cost"),
    ],
)
def test_bad_input_is_named(columns, keywords, words):
    with pytest.raises(costfit.CostfitError, match=words):
        costfit.audit(pl.DataFrame(columns), target="y", score="s", **keywords)
