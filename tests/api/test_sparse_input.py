import numpy as np
import pytest
import scipy.sparse as sp
from helpers import mixed_table
from sklearn.base import clone
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

from costfit import CostClassifier, CostfitError, CostRegressor
from costfit.api import readers
from costfit.api.indicator_runs import Runs
from costfit.support import limits

TABLE = mixed_table(600)
Y, Q = TABLE["y"].to_numpy(), TABLE["q"].to_numpy()
WEIGHT = TABLE["copies"].to_numpy() * (np.arange(600) > 0)
# A full one-hot block, a number, a block with rows of zeros, a number with gaps, a constant, an empty
# column, and a column whose only one has no weight.
DENSE = np.column_stack(
    [
        TABLE["ward"].to_dummies().to_numpy(),
        TABLE["x"],
        np.eye(40)[TABLE["person"].to_numpy() % 40][:, 3:],
        TABLE["z"],
        np.ones(600),
        np.zeros(600),
        np.arange(600) == 0,
    ]
)


def outputs(estimator, X):
    return getattr(estimator, "predict_proba", estimator.predict)(X)


@pytest.mark.parametrize(
    ("estimator", "y"),
    [
        (CostClassifier(4), Y),
        (CostClassifier(4, l1_ratio=0.5, prevalence=0.1), Y),
        (CostClassifier(4, model="splines"), Y),
        (CostClassifier(model="trees", folds=2), Y),
        (CostRegressor(), Q),
        (CostRegressor(model="splines"), Q),
        (CostRegressor(under_cost=3, folds=3), Q),
    ],
)
def test_sparse_gives_the_model_of_dense(estimator, y):
    dense, sparse = (clone(estimator).fit(X, y, WEIGHT) for X in (DENSE, sp.csr_array(DENSE)))
    assert sparse.coef_names_ == dense.coef_names_
    assert sparse.penalty_ == pytest.approx(dense.penalty_)
    assert sparse.coef_ == pytest.approx(dense.coef_, abs=1e-5)
    assert outputs(sparse, sp.csr_array(DENSE)) == pytest.approx(outputs(dense, DENSE), abs=1e-5)
    assert sparse.model_.scorer.typical() == dense.model_.scorer.typical()


@pytest.mark.filterwarnings("ignore::scipy.sparse.SparseEfficiencyWarning")
@pytest.mark.parametrize("container", ["matrix", "array"])
@pytest.mark.parametrize("form", ["csr", "csc", "coo", "lil", "dok", "bsr", "dia"])
def test_every_format_is_read(form, container):
    values = np.nan_to_num(DENSE[:100, :8])
    X, regressor = getattr(sp, f"{form}_{container}")(values), CostRegressor(folds=2)
    expected = regressor.fit(values, Q[:100]).predict(values)
    assert regressor.fit(X, Q[:100]).predict(X) == pytest.approx(expected)


def test_repeated_entries_add_up_and_stored_zeros_are_zeros():
    ones = np.column_stack([Y, Y * (Q > 9)]).ravel().astype(float)
    X = sp.csr_array((ones, np.zeros(1200, int), np.arange(0, 1201, 2)), shape=(600, 1))
    assert CostRegressor().fit(X, Q).coef_ == pytest.approx(CostRegressor().fit(X.toarray(), Q).coef_)
    assert X.nnz == 1200


def test_runs_end_where_a_row_would_have_two_ones():
    X = sp.csr_array(np.array([[1.0, 0, 5, 1, 0], [0, 1, 0, 0, 0], [0, 0, 1, 0, 1]]))
    assert Runs.find(X) == Runs([[0, 1], [3, 4]], [2])


def test_batches_change_no_prediction_and_no_cost(monkeypatch):
    X = sp.csr_array(DENSE)
    classifier = CostClassifier("x1", 0.3).fit(X, Y)
    risk = classifier.predict_proba(X)[:, 1]
    monkeypatch.setattr(readers, "BATCH_CELLS", 70 * X.shape[1])
    assert classifier.predict_proba(X)[:, 1] == pytest.approx(risk)
    assert (classifier.predict(X) == (risk * DENSE[:, 1] >= (1 - risk) * 0.3)).all()


def test_it_follows_a_one_hot_encoder():
    X = TABLE.select("ward", TABLE["person"] % 20).to_pandas()
    sparse, dense = (
        make_pipeline(OneHotEncoder(sparse_output=flag), CostClassifier(4)).fit(X, Y)
        for flag in (True, False)
    )
    assert sparse.predict_proba(X) == pytest.approx(dense.predict_proba(X), abs=1e-5)


def test_a_dense_copy_that_would_not_fit_is_refused(monkeypatch):
    monkeypatch.setattr(limits, "available_memory", lambda: 2**20)
    with pytest.raises(CostfitError, match="2,000 sparse columns dense"):
        CostClassifier().fit(2 * sp.eye_array(2000), np.arange(2000) % 2)
