"""Applying a model to one batch of rows."""

from collections import Counter
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from costfit.columns.schema import reading_notices
from costfit.costs import OutcomeCosts
from costfit.errors import Notice
from costfit.model.explanations import reasons
from costfit.support.arrays import Floats
from costfit.tables.reading import Table

if TYPE_CHECKING:
    from costfit.model.fitted import Model

Surprises = Counter[tuple[str, str]]
"""Rows that were not as training's were, counted by warning code and column."""

_SURPRISES = {
    "unseen_level": ("a level that training never saw", "Such a level has no effect on the prediction."),
    "unseen_missing": (
        "a blank, where training had none",
        "A blank number was given the training median, and a blank level has no effect.",
    ),
    "unusable_score": ("a missing or impossible score", "Such rows get no risk and no flag."),
    "negative_predictions": ("a prediction below 0 of a target that was never negative", "Read those as 0."),
}


def predict_batch(
    model: "Model", table: Table, keep: Sequence[str] | str = (), explain: bool = False
) -> tuple[pl.DataFrame, Surprises]:
    """One row of results for each row of the table, and what was unexpected in it."""
    features, surprises = model.schema.read(table)
    prediction = model.calibrator.apply(model.scorer.score(features) - model.shift)
    costs = model.decision.costs()
    if isinstance(costs, OutcomeCosts):
        flag = np.where(np.isnan(prediction), np.nan, costs.flag(prediction))
        results = [
            pl.Series("risk", prediction, nan_to_null=True),
            pl.Series("flag", flag, nan_to_null=True).cast(pl.Int64),
        ]
    else:
        results = [pl.Series("prediction", prediction)]
    if model.target.never_negative:
        surprises["negative_predictions", model.target.name] += count_negative(prediction)
    if explain:
        results += reasons(model.scorer, features)
    kept = _kept_columns(table, keep, taken={column.name for column in results})
    return pl.DataFrame([*kept, *results]), surprises + model.scorer.surprises(features)


def count_negative(prediction: Floats) -> int:
    """Predictions that are below 0 by more than rounding."""
    return int((prediction < -1e-6 * np.abs(prediction).max(initial=0)).sum())


def _kept_columns(table: Table, keep: Sequence[str] | str, taken: set[str]) -> list[pl.Series]:
    """The user's columns as they were given. One that is called `risk` comes back as `input_risk`."""
    columns = []
    for name in table.find_all(keep):
        column = table.frame.get_column(name)
        while name in taken:
            name = f"input_{name}"
        taken.add(name)
        columns.append(column.alias(name))
    return columns


def surprise_notices(surprises: Surprises) -> list[Notice]:
    """One warning for each code, with the count in each column."""
    notices = reading_notices(
        Counter({key: rows for key, rows in surprises.items() if key[0] not in _SURPRISES})
    )
    for code, (what, advice) in _SURPRISES.items():
        places = [
            f"{rows:,} {'row' if rows == 1 else 'rows'} of {column!r}"
            for (kind, column), rows in surprises.most_common()
            if kind == code
        ]
        if places:
            notices.append(Notice(code, f"There is {what}, in {', '.join(places)}.", advice))
    return notices
