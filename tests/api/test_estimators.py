import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.sparse as sp
from helpers import fit_quickly, mixed_table
from sklearn.base import clone
from sklearn.model_selection import GroupKFold, ShuffleSplit, cross_val_score
from sklearn.utils.estimator_checks import check_dataframe_column_names_consistency, parametrize_with_checks

from costfit import CostClassifier, CostfitError, CostRegressor, load
from costfit.errors import CostfitWarning

TABLE = mixed_table()
X = TABLE.select("x", "z", "ward")


@parametrize_with_checks([CostClassifier(), CostRegressor()])
def test_scikit_learn_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("estimator", [CostClassifier(), CostRegressor()])
def test_column_names_are_checked(estimator):
    check_dataframe_column_names_consistency(type(estimator).__name__, estimator)


def test_the_classifier_is_the_model_of_fit():
    expected = fit_quickly(TABLE.drop("q"), miss_cost=4, group="person", weight="copies").model.predict(X)
    frame = X.to_pandas()
    classifier = CostClassifier(miss_cost=4).fit(frame, TABLE["y"], TABLE["copies"], groups=TABLE["person"])
    assert classifier.predict_proba(frame)[:, 1] == pytest.approx(expected["risk"].to_numpy())
    assert classifier.predict(frame).tolist() == expected["flag"].to_list()


def test_coefficients_are_in_the_arrays_own_units():
    numbers = X.select("x", "z").fill_null(50).to_numpy()
    regressor = CostRegressor(under_cost=3, calibration="none").fit(numbers, TABLE["q"])
    assert regressor.predict(numbers) == pytest.approx(regressor.intercept_ + numbers @ regressor.coef_)
    assert (TABLE["q"].to_numpy() <= regressor.predict(numbers)).mean() == pytest.approx(0.75, abs=0.02)


def test_a_miss_cost_is_never_put_on_a_guessed_label():
    labels = np.where(TABLE["y"] == 1, "fraud", "ok")
    with pytest.raises(CostfitError, match="positive="):
        CostClassifier(miss_cost=4).fit(X, labels)
    named = CostClassifier(miss_cost=4, positive="fraud").fit(X, labels)
    assert ((named.predict(X) == "fraud") == (named.predict_proba(X)[:, 0] >= 0.2)).all()
    assert named.predict_proba(X)[:, 0].mean() == pytest.approx(TABLE["y"].mean(), abs=0.02)


def test_a_splitter_must_hold_out_every_row_once():
    assert CostClassifier(cv=GroupKFold(3)).fit(X, TABLE["y"], groups=TABLE["person"]).penalty_ > 0
    with pytest.raises(CostfitError, match="exactly once"):
        CostClassifier(cv=ShuffleSplit()).fit(X, TABLE["y"])
    with_gaps = [(training[5:], held) for training, held in GroupKFold(3).split(X, groups=TABLE["person"])]
    with pytest.raises(CostfitError, match="cv must train on just the rows"):
        CostClassifier(cv=with_gaps).fit(X, TABLE["y"])


def test_it_works_inside_cross_validation():
    assert cross_val_score(CostClassifier(4), X.to_pandas(), TABLE["y"], cv=3, scoring="roc_auc").min() > 0.65


def test_prediction_reads_and_warns_as_a_model_does():
    cells = [f"{row + 1}.500" for row in range(39)] + ["0,5"]
    frame = pl.DataFrame({"x": cells})
    estimator = CostRegressor(folds=2).fit(frame, np.arange(40.0))
    same = estimator.predict(pl.DataFrame({"x": ["8.500"]})), estimator.predict(pl.DataFrame({"x": [8500]}))
    assert same[0] == same[1]
    with pytest.warns(CostfitWarning) as heard:
        estimator.predict(pl.DataFrame({"x": ["high", "1"]}))
    assert any("neither a number nor a date" in str(warning.message) for warning in heard)


@pytest.mark.parametrize(
    "decision",
    [
        {"event_cost": 100, "action_cost": 6, "prevents": 0.2},
        {"event_cost": "copies", "action_cost": 0.5},
        {"miss_cost": "copies", "false_alarm_cost": 2},
        {"miss_cost": 9, "capacity": "16%"},
        {"miss_cost": "copies", "capacity": 0.1},
        {"miss_cost": 9, "prevalence": 0.05},
    ],
)
def test_the_classifier_decides_as_fit_does(decision):
    frame = X.with_columns(TABLE["copies"])
    model = fit_quickly(frame.with_columns(TABLE["y"]), **decision).model
    expected = model.predict(frame)
    classifier = clone(CostClassifier(**decision)).fit(frame.to_pandas(), TABLE["y"])
    assert classifier.predict_proba(frame)[:, 1] == pytest.approx(expected["risk"].to_numpy())
    assert classifier.predict(frame).tolist() == expected["flag"].to_list()
    assert classifier.threshold_ == pytest.approx(model.decision.threshold)
    assert 0 < expected["flag"].mean() < 1


NUMBERS = X.to_dummies("ward").to_numpy()
FORMS = {"polars": X, "pandas": X.to_pandas(), "array": NUMBERS, "sparse": sp.csr_array(NUMBERS)}
FORMS["unnamed"] = pd.DataFrame(NUMBERS)


@pytest.mark.parametrize("form", FORMS)
def test_the_fitted_model_stands_alone(form, tmp_path):
    rows = NUMBERS if form == "sparse" else FORMS[form]
    classifier = pickle.loads(pickle.dumps(CostClassifier(4).fit(FORMS[form], TABLE["y"])))
    classifier.model_.save(tmp_path / "model.json")
    model, risk = load(tmp_path / "model.json"), classifier.predict_proba(FORMS[form])[:, 1]
    assert model.predict(rows)["risk"].to_numpy() == pytest.approx(risk)
    assert model.predict(rows)["flag"].to_list() == classifier.predict(FORMS[form]).tolist()
    assert (model.with_costs(miss_cost=9).predict(rows)["flag"].to_numpy() == (risk >= 0.1)).all()

    regressor = pickle.loads(pickle.dumps(CostRegressor().fit(FORMS[form], TABLE["q"])))
    regressor.model_.save(tmp_path / "model.json")
    prediction = load(tmp_path / "model.json").predict(rows)["prediction"].to_numpy()
    assert prediction == pytest.approx(regressor.predict(FORMS[form]))
