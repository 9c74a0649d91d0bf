"""Simulated problems, and judges of a solution that share no code with the solvers."""

import warnings

import numpy as np
import scipy.sparse as sp
from msgspec import Struct
from msgspec.structs import replace
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import ElasticNet, LogisticRegression, Ridge

import costfit
from costfit.losses import Huber, Logistic, Loss, Squared

SMOOTH_LOSSES = [Squared(), Squared(under=3), Huber(0.7, over=2), Logistic(), Logistic(miss=4)]
FORMS = {"dense": np.asarray, "sparse": sp.csc_array}


class Case(Struct, frozen=True):
    """The arguments that `solve` and `cv_path` share. X is dense here; `form` is how they receive it."""

    X: np.ndarray
    y: np.ndarray
    loss: Loss
    weights: np.ndarray
    l1_ratio: float = 0.0
    standardize: bool = True
    form: str = "dense"

    def solve(self, penalty, **keywords):
        return costfit.solve(FORMS[self.form](self.X), self.y, penalty=penalty, **self._shared, **keywords)

    def cv_path(self, penalties=None, fold=None):
        return costfit.cv_path(
            FORMS[self.form](self.X), self.y, penalties=penalties, fold=fold, **self._shared
        )

    @property
    def _shared(self):
        return {name: getattr(self, name) for name in ("loss", "weights", "l1_ratio", "standardize")}

    def take(self, rows):
        return replace(self, X=self.X[rows], y=self.y[rows], weights=self.weights[rows])

    @property
    def v(self):
        if isinstance(self.loss, Logistic):
            return self.weights * np.where(self.y == 1, self.loss.miss, self.loss.false_alarm)
        return self.weights

    @property
    def centred(self):
        return self.X - np.average(self.X, axis=0, weights=self.v)

    @property
    def deviation(self):
        """1 for a constant column."""
        varies = np.ptp(self.X[self.v > 0], axis=0) > 0
        return np.where(varies, np.sqrt(np.average(self.centred**2, axis=0, weights=self.v)), 1)

    @property
    def scale(self):
        return self.deviation if self.standardize else np.ones(self.X.shape[1])

    def mean_loss(self, intercept, coef):
        return np.average(self.loss.value(self.y, intercept + self.X @ coef), weights=self.v)

    def objective(self, penalty, intercept, coef):
        w = coef * self.scale
        size = self.l1_ratio * np.abs(w).sum() + (1 - self.l1_ratio) / 2 * w @ w
        return self.mean_loss(intercept, coef) + penalty * size

    def breach(self, penalty, intercept, coef):
        """The largest failure of the optimality conditions, for standardised columns."""
        pull = self.v * self.loss.slope(self.y, intercept + self.X @ coef) / self.v.sum()
        smooth = pull @ self.centred + penalty * (1 - self.l1_ratio) * self.scale**2 * coef
        l1 = penalty * self.l1_ratio * self.scale
        gaps = np.where(coef == 0, np.maximum(np.abs(smooth) - l1, 0), np.abs(smooth + l1 * np.sign(coef)))
        return (gaps / self.deviation).max(initial=abs(pull.sum()))

    def scikit_learn(self, penalty):
        """Its intercept and coefficients, run to convergence."""
        total, ratio = self.v.sum(), self.l1_ratio
        if isinstance(self.loss, Logistic):
            method, strength = "saga" if ratio and penalty else "newton-cholesky", penalty * total
            model = LogisticRegression(
                C=1 / strength if penalty else np.inf,
                l1_ratio=ratio if penalty else 0,
                solver=method,
                tol=1e-11,
                max_iter=100_000,
                random_state=0,
            )
        elif ratio and penalty:
            model = ElasticNet(penalty, l1_ratio=ratio, tol=1e-12, max_iter=1_000_000)
        else:
            model = Ridge(penalty * total, solver="svd")
        with warnings.catch_warnings():
            warnings.simplefilter("error", ConvergenceWarning)
            model.fit(self.centred / self.scale, self.y, sample_weight=self.v)
        coef = model.coef_.ravel() / self.scale
        return np.ravel(model.intercept_)[0] - np.average(self.X, axis=0, weights=self.v) @ coef, coef


def simulate(loss, rows=120, columns=8, seed=0, weighted=True, filled=0.6, **settings):
    """Correlated columns of unlike sizes with some zeros, of which the first five matter."""
    rng = np.random.default_rng(seed)
    X = (rng.normal(size=(rows, columns)) + rng.normal(size=(rows, 1))) * (
        rng.random((rows, columns)) < filled
    )
    score = X[:, :5] @ rng.normal(0, 0.6, min(columns, 5))
    if isinstance(loss, Logistic):
        y = (score - 0.5 + rng.logistic(size=rows) > 0).astype(float)
    else:
        y = 3 + score + rng.normal(size=rows)
    weights = rng.integers(0, 4, rows).astype(float) if weighted else np.ones(rows)
    return Case(X * rng.uniform(0.5, 2, columns), y, loss, weights, **settings)


def held_out_losses(case, fold, penalties):
    """The mean held-out loss and its standard error, from a separate fit for each fold and penalty."""
    labels, losses = np.unique(fold), []
    for label in labels:
        fits = (case.take(fold != label).solve(penalty) for penalty in penalties)
        losses.append([case.take(fold == label).mean_loss(fit.intercept, fit.coef) for fit in fits])
    weight = [case.v[fold == label].sum() for label in labels]
    mean = np.average(losses, axis=0, weights=weight)
    return mean, np.sqrt(np.average((losses - mean) ** 2, axis=0, weights=weight) / (len(labels) - 1))
