"""Six problems on which a cross-validated path of 100 penalties and 10 folds is timed."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
import scipy.sparse as sp

import costfit
from costfit.losses import Logistic, Loss, Squared
from costfit.solvers.results import CVPath

FOLDS = 10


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
    "tall_lasso": Recipe((500_000, 100), Squared(), 1, 1e-4, 60),
    # Here glmnet's default stops about 1% from its own converged curve.
    "wide_lasso": Recipe((500, 20_000), Squared(), 1, 1e-2, 3, curve_gap=0.02),
    "tall_logistic": Recipe((100_000, 100), Logistic(), 0.5, 1e-4, 10),
    "small_logistic": Recipe((4_000, 40), Logistic(), 0, 1e-5, 10),
    "readmission_ridge": Recipe(None, Logistic(), 0, 1e-5, 8),
    "readmission_lasso": Recipe(None, Logistic(), 1, 2e-3, 4),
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
    def is_logistic(self) -> bool:
        return isinstance(self.loss, Logistic)

    def solve(self) -> CVPath:
        return costfit.cv_path(**vars(self), standardize=False)

    def objectives(self, intercepts: np.ndarray, coefs: np.ndarray) -> np.ndarray:
        """One for each penalty, by formulas that owe nothing to the library."""
        losses = []
        for intercept, coef in zip(intercepts, coefs, strict=True):
            score = intercept + self.X @ coef
            rows = (
                np.logaddexp(0, (1 - 2 * self.y) * score) if self.is_logistic else (self.y - score) ** 2 / 2
            )
            losses.append(np.average(rows, weights=self.weights))
        sizes = self.l1_ratio * np.abs(coefs) + (1 - self.l1_ratio) * coefs**2 / 2
        return losses + self.penalties * sizes.sum(axis=1)


def build(recipe: Recipe, seed: int = 0, readmission: Path | None = None) -> Workload:
    """An event weighs four times a non-event."""
    is_logistic = isinstance(recipe.loss, Logistic)
    X, y, fold = simulate(*recipe.shape, is_logistic, seed) if recipe.shape else encode(readmission)
    weights = 1 + 3 * y * is_logistic
    share = weights / weights.sum()
    first = np.abs((share * (y - share @ y)) @ X).max() / max(recipe.l1_ratio, 0.01)
    penalties = first * np.geomspace(1, recipe.last_penalty, 100)
    return Workload(X, y, weights, fold, recipe.loss, recipe.l1_ratio, penalties)


def simulate(rows: int, columns: int, is_logistic: bool, seed: int) -> tuple[np.ndarray, ...]:
    """Normal columns, each correlated 0.6 with the one before. Twenty of them have an effect."""
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((rows, columns)).copy(order="F")
    for before, column in zip(X.T, X.T[1:], strict=False):
        column *= 0.8
        column += 0.6 * before
    effects = rng.normal(0, 0.3, 20)
    signal = X[:, rng.choice(columns, len(effects), replace=False)] @ effects
    y = 1.0 * (signal + rng.logistic(size=rows) > 2.5) if is_logistic else rng.normal(signal)
    return X, y, np.arange(rows) % FOLDS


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
