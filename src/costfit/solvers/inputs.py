"""Turning what a caller of `solve` or `cv_path` passes into a problem, or into one clear error."""

import math
from numbers import Real
from typing import Any

import numpy as np
import scipy.sparse as sp

from costfit.errors import CostfitError
from costfit.losses import Loss
from costfit.solvers.design import Design
from costfit.solvers.problem import Problem
from costfit.support.arrays import Floats, Ints, Mask
from costfit.support.links import LOGIT
from costfit.support.threads import spread, workers

_FOLDS = 10  # the usual compromise between the bias of few folds and the cost of many
_CHECKED_CELLS = 1_000_000  # by one thread at a time; fewer are not worth waking another
_MAX_CLASSES = 1_000  # a larger y is a code or a quantity, and would exhaust the memory


def read_problem(
    X: Any, y: Any, loss: Loss, weights: Any, l1_ratio: float, standardize: bool, offset: Any = None
) -> Problem:
    """Check the arguments that `solve` and `cv_path` share. None of them is changed."""
    if not isinstance(loss, Loss):
        raise CostfitError(
            f"The loss is {loss!r}. Give one from costfit.losses, such as Squared() or Logistic()."
        )
    if not isinstance(l1_ratio, Real) or not 0 <= float(l1_ratio) <= 1:
        raise CostfitError(f"l1_ratio is {l1_ratio!r}. Give a number from 0 (ridge) to 1 (lasso).")
    if not isinstance(standardize, bool | np.bool_):
        raise CostfitError(f"standardize is {standardize!r}. Give True or False.")
    design = _read_design(X)
    rows, columns = design.shape
    y = _read_follow_up(y, rows, loss) if loss.couples_rows else _read_vector(y, "y", rows)
    weights = np.ones(rows) if weights is None else _read_weights(weights, rows)
    if loss.link is LOGIT:
        _check_outcomes(y, weights)
    if loss.variance_power is not None:
        y = _read_amounts(y, weights, loss)
    low, high = loss.target_range
    needs = f"The {type(loss).__name__} loss needs values from {low:g} to {high:g}."
    if y.ndim == 1:
        _refuse_rows("y", y, ((y < low) | (y > high)) & (weights > 0), needs)
    if offset is not None and loss.scores_each_class:
        raise CostfitError("The Multinomial loss takes no offset. Leave it out, or give it as columns of X.")
    classes = _count_classes(y, weights, loss) if loss.scores_each_class else 0
    return Problem(
        design,
        y,
        weights,
        loss,
        float(l1_ratio),
        np.full(columns, standardize),
        np.ones(columns),
        None if offset is None else _read_vector(offset, "offset", rows),
        classes=classes,
    )


def read_penalty(penalty: Any) -> float:
    if not isinstance(penalty, Real) or not 0 <= float(penalty) < math.inf:
        raise CostfitError(f"The penalty is {penalty!r}. Give a finite number, 0 or above.")
    return float(penalty)


def read_penalties(penalties: Any) -> Floats:
    """Several strengths, in any order."""
    values = np.atleast_1d(_as_floats(penalties, "penalties"))
    if values.ndim != 1 or not len(values):
        raise CostfitError("penalties must be a list of one or more numbers. Pass None for the usual grid.")
    return np.array([read_penalty(value) for value in values.tolist()])


def read_folds(fold: Any, problem: Problem) -> Ints:
    """Fold labels of any kind as 0, 1, …; or ten seeded folds, stratified for an outcome."""
    if fold is None:
        return _assign_folds(problem)
    labels = np.asarray(fold)
    if labels.shape != problem.weights.shape:
        raise CostfitError(
            f"fold has shape {labels.shape}, but X has {len(problem.y):,} rows. Give each row's fold number."
        )
    if labels.dtype.kind == "i" and labels.min() >= 0 and labels.max() < len(labels):  # needs no sort
        return (np.cumsum(np.bincount(labels) > 0) - 1)[labels]
    try:
        if len(missing := np.flatnonzero(labels != labels)):
            raise CostfitError(f"fold is missing in row {missing[0]}. Give every row a fold.")
        return np.searchsorted(np.unique(labels), labels)
    except TypeError:
        raise CostfitError(
            "fold has missing labels or mixes their kinds. Give every row a fold number."
        ) from None


def _assign_folds(problem: Problem) -> Ints:
    """Shuffle the rows that carry weight, sort them by outcome, and assign them to the folds in turn."""
    rows = np.random.default_rng(0).permutation(np.flatnonzero(problem.weights))
    if len(rows) < 2:
        raise CostfitError(
            "Cross-validation needs at least two rows that carry weight. Use solve for one fit."
        )
    if problem.loss.link is LOGIT or problem.classes:
        rows = rows[np.argsort(problem.y[rows], kind="stable")]
    if problem.loss.couples_rows:
        rows = rows[np.argsort(problem.y[rows, 1], kind="stable")]
    fold = np.zeros(len(problem.y), np.int64)
    fold[rows] = np.arange(len(rows)) % _FOLDS
    return fold


def _read_design(X: Any) -> Design:
    if not sp.issparse(X):
        X = _as_floats(X, "X")
    elif X.dtype.kind == "c":
        raise CostfitError("X holds complex numbers. Give real ones.")
    if X.ndim != 2:
        raise CostfitError(
            f"X has shape {X.shape}. Give a matrix with a row for each case; "
            "for one column, X.reshape(-1, 1)."
        )
    if not X.shape[0]:
        raise CostfitError("X has no rows. Give at least one.")
    design = Design.from_matrix(X)
    with np.errstate(over="ignore", invalid="ignore"):
        suspect = not np.isfinite(_total(design.dense) + design.sparse.data.sum())
    if suspect:
        _refuse_non_finite(design)
    return design


def _total(cells: Floats) -> float:
    """By the quickest pass, which copies nothing. BLAS's own threads would go on spinning after it."""
    runs = cells.T if cells.flags.f_contiguous else cells
    ones, parts = np.ones(runs.shape[1]), np.array_split(runs, min(cells.size // _CHECKED_CELLS + 1, 8))
    with workers():
        return sum(spread(lambda part: (part @ ones).sum(), parts))


def _refuse_non_finite(design: Design) -> None:
    cells = design.sparse.tocoo()
    stored = ~np.isfinite(cells.data)
    places = np.vstack([np.argwhere(~np.isfinite(design.dense)), np.column_stack(cells.coords)[stored]])
    if len(places):
        row, column = places[0]
        value = (design.dense if design.dense.size else design.sparse)[row, column]
        raise CostfitError(
            f"X is {value} in row {row}, column {column}. Give finite numbers, "
            "or use costfit.fit, which fills in missing values."
        )


def _read_vector(values: Any, name: str, rows: int) -> Floats:
    vector = _as_floats(values, name)
    if vector.shape not in ((rows,), (rows, 1)):
        raise CostfitError(f"{name} has shape {vector.shape}, but X has {rows:,} rows. Give one value a row.")
    vector = vector.ravel()
    _refuse_rows(name, vector, ~np.isfinite(vector), "Give finite numbers, or leave the row out.")
    return vector


def _read_follow_up(values: Any, rows: int, loss: Loss) -> Floats:
    if not loss.built_in:
        raise CostfitError(f"{type(loss).__name__} is a subclass of Cox, which has no solver. Give Cox().")
    y = _as_floats(values, "y")
    if y.shape != (rows, 2):
        raise CostfitError(
            f"y has shape {y.shape}, but the Cox loss needs ({rows}, 2): a duration and an event for each "
            "row of X. Give np.column_stack([duration, event])."
        )
    duration, event = y.T
    wrong = ~np.isfinite(duration) | (duration < 0)
    _refuse_rows("The duration, y's first column,", duration, wrong, "Give a finite number, 0 or above.")
    wrong = (event != 0) & (event != 1)
    _refuse_rows("The event, y's second column,", event, wrong, "Give 1 for an event and 0 for censoring.")
    return y


def _read_weights(values: Any, rows: int) -> Floats:
    weights = _read_vector(values, "weights", rows)
    _refuse_rows("weights", weights, weights < 0, "A weight must be 0 or above.")
    if not weights.any():
        raise CostfitError("The weights are all 0. Give at least one row a weight above 0.")
    if not 1e-50 < weights.max() < 1e50:
        return weights / weights.max()  # only their ratios matter, and their products must fit in a float
    return weights


def _check_outcomes(y: Floats, weights: Floats) -> None:
    _refuse_rows("y", y, (y != 0) & (y != 1), "The logistic loss needs 0 or 1 in every row.")
    if np.ptp(present := y[weights > 0]) == 0:
        raise CostfitError(
            f"y is {present[0]:g} in every row that carries weight: a single class. "
            "The logistic loss needs both."
        )


def _count_classes(y: Floats, weights: Floats, loss: Loss) -> int:
    if not loss.built_in:
        raise CostfitError(
            f"{type(loss).__name__} is a subclass of Multinomial, which has no solver. Give Multinomial()."
        )
    wrong = (y != np.floor(y)) | (y < 0) | (y >= _MAX_CLASSES)
    _refuse_rows(
        "y", y, wrong, f"The Multinomial loss needs classes numbered 0, 1, 2, … below {_MAX_CLASSES:,}."
    )
    if np.ptp(present := y[weights > 0]) == 0:
        raise CostfitError(
            f"y is {present[0]:g} in every row that carries weight: a single class. "
            "The Multinomial loss needs two or more."
        )
    return int(y.max()) + 1


def _read_amounts(y: Floats, weights: Floats, loss: Loss) -> Floats:
    """y, with a harmless value in the rows that carry no weight."""
    name, least, used = type(loss).__name__, loss.target_range[0], weights > 0
    needs = "above 0. For amounts that may be 0, use Tweedie" if least else "of 0 or above"
    _refuse_rows("y", y, (y < least) & used, f"The {name} loss needs values {needs}.")
    if not y[used].any():
        raise CostfitError(f"y is 0 in every row that carries weight. The {name} loss needs some above 0.")
    return np.where(used, y, y[used].max())


def _refuse_rows(name: str, values: Floats, wrong: Mask, advice: str) -> None:
    if len(rows := np.flatnonzero(wrong)):
        raise CostfitError(f"{name} is {values[rows[0]]:g} in row {rows[0]}. {advice}")


def _as_floats(values: Any, name: str) -> Floats:
    if np.ma.is_masked(values):
        raise CostfitError(f"{name} has masked values. Fill them in, or leave their rows out.")
    try:
        array = np.asarray(values)
        if array.dtype.kind not in "cmM":
            return array.astype(np.float64, copy=False)
    except (TypeError, ValueError, OverflowError):
        pass
    raise CostfitError(f"{name} must hold real numbers only. For a table with text or gaps, use costfit.fit.")
