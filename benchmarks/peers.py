"""The same cross-validated path in other packages, each at its default tolerance and on all cores."""

import os
import time
from collections.abc import Callable
from dataclasses import dataclass
from importlib.util import find_spec
from typing import Any

import numpy as np
import scipy.sparse as sp
from joblib import Parallel, delayed
from r_bridge import has_package, run_r
from workloads import CLASSES, FOLDS, Workload

Coefficients = tuple[np.ndarray, np.ndarray]
"""An intercept and a row of coefficients for each penalty."""
PathMethod = Callable[[Workload, Any, np.ndarray, np.ndarray], Coefficients]

CV_GLMNET = """
suppressPackageStartupMessages(library(glmnet))
doParallel::registerDoParallel(cores)
x <- if (length(starts)) {
  sparseMatrix(i = rows + 1, p = starts, x = cells, dims = shape)
} else array(cells, shape)
if (family == "cox") y <- survival::Surv(head(y, shape[1]), tail(y, shape[1]))
clock <- system.time(tuned <- suppressWarnings(cv.glmnet(
  x, y, weights = weights, foldid = fold + 1, lambda = penalties, alpha = l1_ratio,
  family = family, standardize = FALSE, parallel = TRUE)))
fits <- coef(tuned$glmnet.fit)
fits <- switch(family, multinomial = do.call(rbind, fits), cox = rbind(0, fits), fits)
answer <- c(clock[["elapsed"]], rbind(tuned$cvm / 2, as.matrix(fits)))
"""


@dataclass(frozen=True)
class Answer:
    seconds: float
    cv_loss: np.ndarray
    intercepts: np.ndarray
    coefs: np.ndarray


def installed() -> list[str]:
    found = ["glmnet"] if has_package("glmnet") and has_package("doParallel") else []
    return found + [name for name in PATHS if find_spec(name)]


def serves(peer: str, work: Workload) -> bool:
    """Whether the comparison is written here. Some peers have further losses."""
    counts = work.family == "poisson" and peer in ("glum", "adelie")
    return peer == "glmnet" or counts or work.family in ("gaussian", "binomial")


def run(peer: str, work: Workload) -> Answer:
    return cv_glmnet(work) if peer == "glmnet" else cross_validate(PATHS[peer], work)


def cv_glmnet(work: Workload) -> Answer:
    X = work.X
    cells, rows, starts = (X.data, X.indices, X.indptr) if sp.issparse(X) else (X, [], [])
    settings = {name: getattr(work, name) for name in ("y", "weights", "fold", "penalties", "l1_ratio")}
    layout = {"cells": cells, "rows": rows, "starts": starts, "shape": X.shape}
    answer = run_r(f'family <- "{work.family}"{CV_GLMNET}', **settings, **layout, cores=os.cpu_count())
    table = answer[1:].reshape(len(work.penalties), -1)
    fits = table[:, 1:].reshape(len(table), CLASSES, -1) if work.family == "multinomial" else table[:, 1:]
    return Answer(answer[0], table[:, 0], fits[..., 0], fits[..., 1:])


def cross_validate(path: PathMethod, work: Workload) -> Answer:
    """A warm-started path without each fold and one with all rows, in a process for each core."""

    def without(fold: int) -> tuple[Coefficients, np.ndarray]:
        out = work.fold == fold
        intercepts, coefs = path(work, work.X[~out], work.y[~out], work.weights[~out])
        losses = work.loss.value(work.y[out, None], intercepts + work.X[out] @ coefs.T)
        return (intercepts, coefs), work.weights[out] @ losses

    def warm_up() -> None:
        path(work, work.X[:200, :5], work.y[:200], work.weights[:200])

    with Parallel(n_jobs=-1) as pool:
        pool(delayed(warm_up)() for _ in range(2 * (os.cpu_count() or 1)))  # imports and compiling are free
        start = time.perf_counter()
        fits, held_out = zip(*pool(delayed(without)(fold) for fold in range(FOLDS + 1)), strict=True)
    return Answer(time.perf_counter() - start, sum(held_out) / work.weights.sum(), *fits[-1])


def refitted(model: Any, settings: list[dict], *table: Any, **keywords: Any) -> Coefficients:
    fits = []
    for setting in settings:
        model.set_params(**setting).fit(*table, **keywords)
        fits.append(np.append(model.intercept_, model.coef_))
    return np.array(fits)[:, 0], np.array(fits)[:, 1:]


def sklearn_path(work: Workload, X: Any, y: np.ndarray, weights: np.ndarray) -> Coefficients:
    from sklearn.linear_model import LogisticRegression, enet_path

    if work.family == "gaussian":  # these workloads are dense, with equal weights
        centre = X.mean(axis=0)
        coefs = enet_path(X - centre, y - y.mean(), l1_ratio=work.l1_ratio, alphas=work.penalties)[1].T
        return y.mean() - coefs @ centre, coefs
    model = LogisticRegression(l1_ratio=work.l1_ratio, solver="saga" if work.l1_ratio else "lbfgs")
    settings = [{"C": 1 / (penalty * weights.sum()), "warm_start": True} for penalty in work.penalties]
    return refitted(model, settings, X, y, sample_weight=weights)


def glum_path(work: Workload, X: Any, y: np.ndarray, weights: np.ndarray) -> Coefficients:
    from glum import GeneralizedLinearRegressor

    model = GeneralizedLinearRegressor(
        family=work.family, alpha=list(work.penalties), alpha_search=True, l1_ratio=work.l1_ratio
    )
    model.fit(sp.csc_matrix(X) if sp.issparse(X) else X, y, sample_weight=weights)
    return model.intercept_path_, model.coef_path_


def skglm_path(work: Workload, X: Any, y: np.ndarray, weights: np.ndarray) -> Coefficients:
    from skglm import ElasticNet, SparseLogisticRegression

    kind = SparseLogisticRegression if work.family == "binomial" else ElasticNet
    rows = np.repeat(np.arange(len(y)), weights.astype(int))  # it takes no weights
    X = sp.csc_matrix(X[rows]) if sp.issparse(X) else np.asfortranarray(X[rows])
    settings = [{"alpha": penalty} for penalty in work.penalties]
    return refitted(kind(l1_ratio=work.l1_ratio, warm_start=True), settings, X, y[rows])


def adelie_path(work: Workload, X: Any, y: np.ndarray, weights: np.ndarray) -> Coefficients:
    import adelie

    family = getattr(adelie.glm, work.family)(y, weights=weights)
    X = adelie.matrix.sparse(sp.csc_matrix(X)) if sp.issparse(X) else np.asfortranarray(X)
    state = adelie.grpnet(
        X, family, alpha=work.l1_ratio, lmda_path=work.penalties, early_exit=False, progress_bar=False
    )
    return state.intercepts, state.betas.toarray()


PATHS: dict[str, PathMethod] = {
    "sklearn": sklearn_path,
    "glum": glum_path,
    "skglm": skglm_path,
    "adelie": adelie_path,
}
