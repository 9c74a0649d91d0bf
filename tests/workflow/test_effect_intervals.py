"""The 95% intervals of effects, against statsmodels and closed forms. The table is simulated."""

import numpy as np
import pytest
import statsmodels.api as sm
from scipy import stats

import costfit
from costfit.learners import covariance

ROWS = 600
rng = np.random.default_rng(0)
x, level, group = rng.normal(50, 10, ROWS), rng.choice(3, ROWS, p=[0.5, 0.3, 0.2]), rng.integers(0, 40, ROWS)
A = np.column_stack([np.ones(ROWS), x, level == 1, level == 2])
score = A @ [-3, 0.05, 0.5, -0.5]
event = 1.0 * (rng.random(ROWS) < 1 / (1 + np.exp(-score)))
amount, weight = score + rng.normal(size=ROWS), rng.uniform(0.5, 3, ROWS)
TERMS = ["x", "ward=b", "ward=c"]
Z = stats.norm.ppf(0.975)


def fit(y, columns=None, **options):
    table = {"x": x, "ward": np.array(list("abc"))[level], "y": y, **(columns or {})}
    defaults = {"model": "linear", "penalty": 0, "validation": "none", "folds": 2, "calibration": "none"}
    return costfit.fit(table, "y", **defaults | options)


def margins(result, terms=TERMS, of_class=None):
    lines = {it["term"]: it for it in result.summary["effects"] if it.get("of_class") == of_class}
    for line in lines.values():
        assert (line["low"] + line["high"]) / 2 == pytest.approx(line["coefficient"])
    return np.array([(lines[term]["high"] - lines[term]["low"]) / 2 for term in terms])


def same(expected):
    return pytest.approx(expected, rel=1e-4)


def test_logistic_effects_and_drivers():
    result, reference = fit(event), sm.Logit(event, A).fit(disp=0)
    assert margins(result) == same(Z * reference.bse[1:])
    ward = next(it for it in result.summary["drivers"] if it["column"] == "ward")["levels"][1]
    odds = ward["against_commonest"]["ratio"]
    assert [odds["low"], odds["high"]] == same(np.exp(reference.conf_int()[2]))
    against_average = reference.t_test([0, 0, 1 - A[:, 2].mean(), -A[:, 3].mean()]).conf_int()[0]
    assert [ward["change"]["low"], ward["change"]["high"]] == same(against_average)


def test_least_squares_with_an_interaction():
    centred = (x - x.mean())[:, None] * (A[:, 2:] - A[:, 2:].mean(axis=0))
    reference = sm.OLS(amount, np.hstack([A, centred])).fit()
    result = fit(amount, loss="squared", interact=["x:ward"])
    assert margins(result) == same(np.diff(reference.conf_int())[1:4, 0] / 2)


def test_a_ridge_gives_the_inverse_of_the_penalised_hessian():
    result = fit(event, penalty=0.001)  # so light that it holds no coefficient back by much
    risk = result.model.predict({"x": x, "ward": np.array(list("abc"))[level]})["risk"].to_numpy()
    X = np.column_stack([A[:, :2], np.eye(3)[level]])
    V = np.linalg.inv(X.T * risk * (1 - risk) @ X + 0.001 * ROWS * np.diag([0, x.var(), 1, 1, 1]))
    C = np.array([[0, 1, 0, 0, 0], [0, 0, -1, 1, 0], [0, 0, -1, 0, 1]])
    assert margins(result) == same(Z * np.sqrt(np.diag(C @ V @ C.T)))


@pytest.mark.parametrize("penalty", [0.3, 30])
def test_a_heavy_penalty_does_not_hide_a_clear_effect(penalty):
    line = next(
        it for it in fit(amount, loss="squared", penalty=penalty).summary["effects"] if it["term"] == "x"
    )
    assert line["coefficient"] < 0.045 and line["low"] < 0.05 < line["high"]


def test_groups_are_clusters():
    reference = sm.Logit(event, A).fit(disp=0, cov_type="cluster", cov_kwds={"groups": group})
    found = margins(fit(event, {"site": group}, group="site"))
    assert found == same(stats.t.ppf(0.975, 39) * reference.bse[1:])


def test_survey_weights_give_a_sandwich():
    reference = sm.WLS(amount, A, weight).fit(cov_type="HC1", use_t=True)
    found = margins(fit(amount, {"w": weight}, sampling_weight="w", loss="squared"))
    assert found == same(np.diff(reference.conf_int())[1:, 0] / 2)


def test_cost_weights_give_a_sandwich():
    reference = sm.GLM(event, A, sm.families.Binomial(), var_weights=1 + 3 * event).fit(cov_type="HC0")
    found = margins(fit(event, miss_cost=4, training_loss="weighted"))
    assert found == same(stats.t.ppf(0.975, ROWS - 4) * np.sqrt(ROWS / (ROWS - 4)) * reference.bse[1:])


def test_a_rate_with_exposure():
    counts = np.random.default_rng(1).poisson(weight * np.exp(score))
    reference = sm.GLM(counts, A, sm.families.Poisson(), exposure=weight).fit()
    assert margins(fit(counts, {"years": weight}, loss="poisson", exposure="years")) == same(
        Z * reference.bse[1:]
    )


def test_cox_with_ties_and_with_groups():
    time = np.random.default_rng(2).exponential(np.exp(-score))
    tied, options = np.ceil(5 * time), {"duration": "t", "horizon": 5}
    seen = 1.0 * ((weight > 1) | (time == time.min()))  # statsmodels needs an event to come first
    reference = sm.PHReg(tied, A[:, 1:], seen, ties="efron").fit()
    assert margins(fit(seen, {"t": tied}, **options)) == same(Z * reference.bse)
    reference = sm.PHReg(time, A[:, 1:], seen).fit(groups=group)
    found = margins(fit(seen, {"t": time, "site": group}, group="site", duration="t", horizon=1))
    correction = 40 / 39 * (ROWS - 1) / (ROWS - 3)
    assert found == same(stats.t.ppf(0.975, 39) * np.sqrt(correction) * reference.bse)


@pytest.mark.parametrize("grouped", [False, True])
def test_each_class_is_set_against_the_mean_of_the_classes(grouped):
    y = np.digitize(amount, [-1, 0])
    reference, critical = sm.MNLogit(y, A).fit(disp=0), Z
    V, extra = reference.cov_params(), {}
    if grouped:
        sums = np.eye(40)[group].T @ reference.model.score_obs(reference.params.ravel("F"))
        V, critical = V @ sums.T @ sums @ V * 40 / 39 * (ROWS - 1) / (ROWS - 4), stats.t.ppf(0.975, 39)
        extra = {"columns": {"site": group}, "group": "site"}
    C = np.kron([2 / 3, -1 / 3], np.eye(4))[1:]
    found = margins(fit(np.array(list("pqr"))[y], classes=True, **extra), of_class="q")
    assert found == same(critical * np.sqrt(np.diag(C @ V @ C.T)))


def test_a_falling_curve_has_a_band():
    curve = fit(-amount, model="splines", penalty=0.01, decreasing=["x"]).summary["curves"][0]
    assert np.all(np.diff([curve["low"], curve["effect"], curve["high"]], axis=0) > 0)


@pytest.mark.parametrize("options", [{"l1_ratio": 0.5, "penalty": 0.01}, {}])
def test_a_lasso_and_too_wide_a_table_give_none(options, monkeypatch):
    if not options:
        monkeypatch.setattr(covariance, "MAX_COEFFICIENTS", 3)
    summary = fit(event, **options).summary
    assert {it[end] for it in summary["effects"] for end in ("low", "high")} == {None}
    assert {it["change"]["low"] for each in summary["drivers"] for it in each["levels"]} == {None}
