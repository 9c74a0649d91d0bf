import pickle

import numpy as np
import pytest
import sklearn
from helpers import mixed_table
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.metrics import confusion_matrix, make_scorer, mean_pinball_loss
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from costfit import CostClassifier, CostfitError, CostRegressor, cost_scorer

TABLE = mixed_table(1000)
X = TABLE.select("x", "copies").to_pandas()
Y, Q, WEIGHT = (TABLE[name].to_numpy() for name in ("y", "q", "person"))
WORDS = np.where(Y == 1, "fraud", "ok")
LOGISTIC = LogisticRegression().fit(X, Y)


def mean_cost(y, flag, sample_weight=None):
    shares = confusion_matrix(y, flag, sample_weight=sample_weight, normalize="all")
    return 4 * shares[1, 0] + shares[0, 1]


@pytest.mark.parametrize("weight", [None, WEIGHT])
def test_it_is_the_negative_mean_cost(weight):
    expected = mean_cost(Y, LOGISTIC.predict(X), weight)
    assert cost_scorer(miss_cost=4)(LOGISTIC, X, Y, sample_weight=weight) == pytest.approx(-expected)


def test_events_and_actions_may_be_priced_by_a_column():
    flag = LOGISTIC.predict(X)
    expected = -np.mean(0.1 * flag + X["copies"] * Y * (1 - 0.2 * flag))
    costs = {"action_cost": 0.1, "prevents": 0.2}
    assert cost_scorer(event_cost="copies", **costs)(LOGISTIC, X, Y) == pytest.approx(expected)
    on_array = LogisticRegression().fit(X.to_numpy(), Y)
    assert cost_scorer(event_cost="x1", **costs)(on_array, X.to_numpy(), Y) == pytest.approx(expected)


def test_a_regressor_pays_for_each_unit_of_error():
    line = LinearRegression().fit(X, Q)
    expected = 4 * mean_pinball_loss(Q, line.predict(X), alpha=0.75)
    assert cost_scorer(under_cost=3)(line, X, Q) == pytest.approx(-expected)


def test_a_cost_is_never_put_on_a_guessed_label():
    worded = LogisticRegression().fit(X, WORDS)
    for costs in ({"miss_cost": 4}, {"event_cost": 2, "action_cost": 1}):
        with pytest.raises(CostfitError, match="positive="):
            cost_scorer(**costs)(worded, X, WORDS)
    assert cost_scorer(4, positive="fraud")(worded, X, WORDS) == cost_scorer(4)(LOGISTIC, X, Y)
    assert cost_scorer()(worded, X, WORDS) == pytest.approx(worded.score(X, WORDS) - 1)


def test_a_classifier_lends_its_event_through_a_pipeline():
    pipeline = make_pipeline(StandardScaler(), CostClassifier(4, positive="fraud")).fit(X, WORDS)
    expected = mean_cost(Y, pipeline.predict(X) == "fraud")
    assert cost_scorer(4)(pipeline, X, WORDS) == pytest.approx(-expected)


def test_rows_without_an_event_cost_their_false_alarms():
    others = X[Y == 0]
    assert cost_scorer(4)(LOGISTIC, others, Y[Y == 0]) == pytest.approx(-LOGISTIC.predict(others).mean())


def test_a_search_prefers_the_true_costs():
    def best(estimator, name, y, scoring):
        return GridSearchCV(estimator, {name: [1, 4, 30]}, scoring=scoring, cv=3).fit(X, y).best_params_[name]

    assert best(CostClassifier(folds=3), "miss_cost", Y, cost_scorer(miss_cost=4)) == 4
    assert best(CostClassifier(folds=3), "miss_cost", Y, None) == 1
    assert best(CostRegressor(folds=3), "under_cost", Q, cost_scorer(under_cost=4)) == 4


@pytest.mark.parametrize("routing", [False, True])
def test_a_search_passes_weights_as_to_any_scorer(routing):
    with sklearn.config_context(enable_metadata_routing=routing):
        estimator, reference = LogisticRegression(), make_scorer(mean_cost, greater_is_better=False)
        if routing:
            estimator.set_fit_request(sample_weight=True)
            reference.set_score_request(sample_weight=True)
        alone, together = (
            GridSearchCV(estimator, {"C": [1]}, scoring=scoring, refit=False)
            .fit(X, Y, sample_weight=WEIGHT)
            .cv_results_
            for scoring in (cost_scorer(4), {"cost": cost_scorer(4), "reference": reference})
        )
    assert alone["mean_test_score"] == pytest.approx(together["mean_test_reference"])
    assert together["mean_test_cost"] == pytest.approx(together["mean_test_reference"])


def test_routing_can_keep_the_weights_from_it():
    with sklearn.config_context(enable_metadata_routing=True):
        scorer = cost_scorer(4).set_score_request(sample_weight=False)
        estimator = LogisticRegression().set_fit_request(sample_weight=True)
        rows = np.arange(len(Y))
        search = GridSearchCV(estimator, {"C": [1]}, scoring=scorer, cv=[(rows, rows)])
        search.fit(X, Y, sample_weight=WEIGHT)
    assert search.best_score_ == pytest.approx(-mean_cost(Y, search.predict(X)))


def test_it_pickles_and_reads_as_it_was_written():
    scorer = pickle.loads(pickle.dumps(cost_scorer("copies", 2)))
    assert repr(scorer) == "cost_scorer(miss_cost='copies', false_alarm_cost=2)"
    assert scorer(LOGISTIC, X, Y) == cost_scorer("copies", 2)(LOGISTIC, X, Y)


@pytest.mark.parametrize(
    ("costs", "y", "message"),
    [
        ({"miss_cost": 4, "event_cost": 9}, Y, "cannot be mixed"),
        ({"miss_cost": 4, "under_cost": 9}, Y, "Give one kind"),
        ({"miss_cost": "fee"}, Y, "neither a number nor a column"),
        ({"miss_cost": "x"}, Y, "none below 0"),
        ({"miss_cost": 4}, WEIGHT % 3, "two labels"),
        ({"under_cost": 4}, Y, "scores a regressor"),
    ],
)
def test_bad_input_is_explained(costs, y, message):
    with pytest.raises(CostfitError, match=message):
        cost_scorer(**costs)(LOGISTIC, X, y)
