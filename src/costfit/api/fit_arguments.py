"""What scikit-learn passes beside X: the target and its labels, weights, groups and folds."""

from typing import Any

import numpy as np
import polars as pl
from msgspec.structs import replace
from sklearn.utils.validation import check_array, column_or_1d

from costfit.columns.roles import Roles
from costfit.columns.rows import read_response
from costfit.columns.sample import Sample
from costfit.columns.schema import Schema
from costfit.columns.target import Target
from costfit.errors import CostfitError
from costfit.support.arrays import Floats, Ints
from costfit.support.limits import MAX_CLASSES
from costfit.support.links import LOG
from costfit.tables.levels import spell
from costfit.tables.table import Table
from costfit.tasks.task import Task


def checked_target(y: Any, dtype: type | None) -> Any:
    if y is None:
        raise CostfitError("This estimator requires y to be passed, but the target y is None.")
    return column_or_1d(check_array(y, ensure_2d=False, dtype=dtype, input_name="y"), warn=True)


def checked_weights(sample_weight: Any, rows: int) -> Floats:
    if sample_weight is None:
        return np.ones(rows)
    rules = {"ensure_2d": False, "ensure_non_negative": True, "input_name": "sample_weight"}
    weight: Floats = check_array(sample_weight, dtype=np.float64, **rules)
    if weight.shape != (rows,):
        raise CostfitError(
            f"sample_weight has the shape {weight.shape}. Give one weight for each of {rows} rows."
        )
    if not weight.any():
        raise CostfitError("Every sample weight is zero. Give some rows a weight above zero.")
    return weight


def numbered(groups: Any) -> Ints:
    """In the order of their text, as `costfit.fit` numbers them, so that both deal the same folds."""
    return np.unique(column_or_1d(groups).astype(str), return_inverse=True)[1]


def folds_of(splits: Any, rows: int) -> Ints:
    fold, times_held = np.zeros(rows, dtype=np.int64), np.zeros(rows)
    every, rest_trains = np.arange(rows), True
    for number, (training, held) in enumerate(splits):
        fold[held] = number
        times_held[held] += 1
        rest_trains &= np.array_equal(np.sort(every[training]), np.delete(every, held))
    if (times_held != 1).any() or not fold.any():
        raise CostfitError("cv must hold out every row exactly once, as KFold and GroupKFold do.")
    if not rest_trains:
        raise CostfitError(
            "cv must train on just the rows that it does not hold out, as KFold does. To keep related rows "
            "out of each other's training, leave cv out and pass groups= to fit."
        )
    return fold


def place_of_event(labels: list[Any], positive: Any, matters: bool) -> int:
    """Which of the sorted labels is the event. Where the choice matters, a word is never guessed."""
    if positive in labels:
        return labels.index(positive)
    plain = not isinstance(labels[-1], str) or labels[-1].lower() in ("1", "true", "yes")
    if positive is None and (plain or not matters):
        return len(labels) - 1
    raise CostfitError(f"The labels are {labels}. Say which one is the event with positive=.")


def class_labels(classes: Any, positive: Any) -> tuple[str, ...]:
    """The names that a saved model gives to several classes."""
    if positive is not None:
        raise CostfitError(
            f"positive= picks one of two labels, and y has {len(classes)}. Pass y == label, or leave it out."
        )
    if len(classes) > MAX_CLASSES:
        raise CostfitError(f"y has {len(classes):,} labels, and the limit is {MAX_CLASSES}. Merge rare ones.")
    labels = tuple(spell(label) for label in classes.tolist())
    return labels if len(set(labels)) == len(labels) else tuple(map(str, classes.tolist()))


def with_response(sample: Sample, task: Task, roles: Roles) -> tuple[Sample, Ints]:
    """The rows with the response that their task reads from y and X, and which of them count."""
    reader, name = roles.reader, "y"
    table = Table(
        pl.DataFrame({name: sample.y} | {it: sample.decision_inputs[it] for it in reader.flags}), "X and y"
    )
    target = Target(name, "regression")
    response, _ = read_response(table, sample.y, sample.weight > 0, reader, target, Schema(()))
    features = sample.features
    if reader.companions:
        features = pl.DataFrame({each.name: each for each in features if each.name not in reader.flags})
    sample = replace(sample, features=features, response=response).with_weight_factor()
    counted = np.flatnonzero(~np.isnan(response.y))
    if task.uncalibrated.scale is LOG and not response.y[counted].any():
        raise CostfitError("y is 0 in every row that counts, so there is nothing to predict. Check y.")
    return sample, counted
