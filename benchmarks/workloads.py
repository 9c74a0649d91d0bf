"""Ten problems on which a cross-validated path of 100 penalties and 10 folds is timed."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
import scipy.sparse as sp
from scipy.special import logsumexp, xlogy

import costfit
from costfit.losses import Cox, Logistic, Loss, Multinomial, Poisson, Squared
from costfit.solvers.choose import method_for_problem
from costfit.solvers.inputs import read_problem
from costfit.solvers.results import CVPath

FOLDS, CLASSES = 10, 5
FAMILIES = {
    Squared: "gaussian",
    Logistic: "binomial",
    Poisson: "poisson",
    Multinomial: "multinomial",
    Cox: "cox",
}


@dataclass(frozen=True)
class Recipe:
    shape: tuple[int, int] | None
    """Of a simulated table; None for the readmission table."""
    loss: Loss
    l1_ratio: float
    last_penalty: float
    """As a share of the first."""
    times_glmnet: float
    """The target for speed."""
    curve_gap: float = 1e-3
    """How far the held-out loss may be from glmnet's, relatively."""


RECIPES = {
    "tall_lasso": Recipe((500_000, 100), Squared(), 1, 1e-4, 110),
    # On the wide and the tiny table, glmnet's default stops up to 1% from its own converged curve.
    "wide_lasso": Recipe((500, 20_000), Squared(), 1, 1e-2, 10, curve_gap=0.02),
    "tall_logistic": Recipe((100_000, 100), Logistic(), 0.5, 1e-4, 20),
    "small_logistic": Recipe((4_000, 40), Logistic(), 0, 1e-5, 16),
    "tiny_logistic": Recipe((200, 20), Logistic(), 0.5, 1e-3, 4, curve_gap=0.02),
    "readmission_ridge": Recipe(None, Logistic(), 0, 1e-5, 45),
    "readmission_lasso": Recipe(None, Logistic(), 1, 2e-3, 15),
    "tall_poisson": Recipe((100_000, 100), Poisson(), 0.5, 1e-4, 12),
    "five_classes": Recipe((20_000, 50), Multinomial(), 0.5, 1e-3, 15),
    "tall_cox": Recipe((20_000, 50), Cox(), 0.5, 1e-3, 10),
}


@dataclass(frozen=True)
class Workload:
    X: Any
    y: np.ndarray
    weights: np.ndarray
    fold: np.ndarray
    loss: Loss
    l1_ratio: float
    penalties: np.ndarray

    @property
    def family(self) -> str:
        """The loss, by glmnet's name for it."""
        return FAMILIES[type(self.loss)]

    def solve(self) -> CVPath:
        return costfit.cv_path(**vars(self), standardize=False)

    def objectives(self, intercepts: np.ndarray, coefs: np.ndarray) -> np.ndarray:
        """One for each penalty, by formulas that owe nothing to the library."""
        scores = (intercept + self.X @ coef.T for intercept, coef in zip(intercepts, coefs, strict=True))
        losses = [np.average(self._row_losses(score), weights=self.weights) for score in scores]
        sizes = self.l1_ratio * np.abs(coefs) + (1 - self.l1_ratio) * coefs**2 / 2
        return losses + self.penalties * sizes.reshape(len(sizes), -1).sum(axis=1)

    def _row_losses(self, score: np.ndarray) -> np.ndarray:
        y = self.y
        match self.family:
            case "gaussian":
                return (y - score) ** 2 / 2
            case "binomial":
                return np.logaddexp(0, (1 - 2 * y) * score)
            case "poisson":
                return xlogy(y, y) - y * (1 + score) + np.exp(score)
            case "multinomial":
                return logsumexp(score, axis=1) - np.choose(y.astype(int), score.T)
        order = np.argsort(-y[:, 0])  # no two durations tie, and the weights are equal
        return y[order, 1] * (np.logaddexp.accumulate(score[order]) - score[order])


def build(recipe: Recipe, seed: int = 0, readmission: Path | None = None) -> Workload:
    """Under the logistic loss, an event weighs four times a non-event."""
    family = FAMILIES[type(recipe.loss)]
    X, y, fold = simulate(*recipe.shape, family, seed) if recipe.shape else encode(readmission)
    weights = 1 + 3 * y if family == "binomial" else np.ones(len(y))
    # The grid starts where the first column enters, which is the top of costfit's own grid for a lasso.
    problem = read_problem(X, y, recipe.loss, weights, 1, standardize=False)
    first = method_for_problem(problem, fold).grid.top / max(recipe.l1_ratio, 0.01)
    penalties = first * np.geomspace(1, recipe.last_penalty, 100)
    return Workload(X, y, weights, fold, recipe.loss, recipe.l1_ratio, penalties)


def simulate(rows: int, columns: int, family: str, seed: int) -> tuple[np.ndarray, ...]:
    """Normal columns, each correlated 0.6 with the one before. Twenty of them have an effect on a score."""
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((rows, columns)).copy(order="F")
    for before, column in zip(X.T, X.T[1:], strict=False):
        column *= 0.8
        column += 0.6 * before

    def signal() -> np.ndarray:
        effects = rng.normal(0, 0.3, 20)
        return X[:, rng.choice(columns, len(effects), replace=False)] @ effects

    match family:
        case "gaussian":
            y = rng.normal(signal())
        case "binomial":
            y = signal() + rng.logistic(size=rows) > 2.5
        case "poisson":
            y = rng.poisson(np.exp(signal() / 2 - 1.5))
        case "multinomial":
            y = np.argmax([rng.gumbel(signal()) for _ in range(CLASSES)], axis=0)
        case _:
            times = np.array([rng.exponential(0.7, rows), rng.exponential(np.exp(-signal() / 2))])
            y = np.column_stack([times.min(axis=0), times.argmin(axis=0)])  # censored, or the event
    return X, y.astype(float), np.arange(rows) % FOLDS


def encode(table: Path | None) -> tuple[Any, ...]:
    """Counts in standard deviations, an indicator for each level of the rest, and folds by patient."""
    stays = pl.read_csv(table, infer_schema=False)
    features = stays.drop("encounter_id", "patient_nbr", "readmitted")
    counts = features.select(pl.col("^(num|time_).*$")).cast(pl.Float64)
    blocks = [sp.csc_array(counts.select(pl.all() / pl.all().std(ddof=0)).to_numpy())]
    for column in features.drop(counts.columns):
        levels, codes = np.unique(column.to_numpy(), return_inverse=True)
        if len(levels) > 1:
            blocks.append(sp.eye_array(len(levels), format="csr")[codes])
    patient = np.unique(stays["patient_nbr"].cast(pl.Int64), return_inverse=True)[1]
    return sp.hstack(blocks, format="csc"), 1.0 * (stays["readmitted"] == "<30").to_numpy(), patient % FOLDS
