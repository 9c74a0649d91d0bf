"""The fitted model: all that prediction needs, and no training row."""

import warnings
from collections.abc import Sequence
from typing import Any

import polars as pl
from msgspec import Struct

from costfit.assess.calibrators import Calibrator
from costfit.columns.prepare import Target
from costfit.columns.schema import Schema
from costfit.errors import CostfitWarning
from costfit.learners.saved import SavedScorer
from costfit.model.explanations import Wording, reasons
from costfit.model.prediction import Surprises, count_negative, surprise_notices
from costfit.model.predictor import Predictor
from costfit.policies.flagging import Flagging
from costfit.policies.forecasting import Forecasting
from costfit.policies.policy import Policy
from costfit.tables.options import ReadOptions
from costfit.tables.reading import read_table
from costfit.tables.table import Table

FORMAT = 2


class Model(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """Read the columns by `schema`, score them, subtract `shift`, calibrate, and decide.

    `predict` and `explain` are public. The fields are those of model.json, and may change with its format.
    """

    format: int = FORMAT
    target: Target
    decision: Flagging | Forecasting
    shift: float
    calibrator: Calibrator
    schema: Schema
    scorer: SavedScorer

    def __post_init__(self) -> None:
        if self.target.task not in self.decision.tasks or self.calibrator.gives != self.decision.takes:
            raise ValueError("its target, decision and calibrator are not for the same task")
        if unread := set(self.scorer.columns) - set(self.schema.names):
            raise ValueError(f"its schema does not say how to read {min(unread)!r}")

    def __repr__(self) -> str:
        return f"<costfit model of {self.target.name!r}, from {len(self.scorer.columns)} columns>"

    def predict(
        self,
        table: Any,
        *,
        keep: Sequence[str] | str = (),
        explain: bool = False,
        sheet: str | None = None,
        decimal: str | None = None,
        encoding: str | None = None,
        separator: str | None = None,
        header: int | None = None,
        all_rows: bool = False,
        date_order: str | None = None,
    ) -> pl.DataFrame:
        """A polars frame with a row for each row of a file or frame: `risk` and `flag`, or `prediction`.

        `keep` copies columns of the table, and `explain` adds each row's largest contributions. Values
        that training never saw are counted in a `CostfitWarning`.
        """
        rows = read_table(table, wanted=self.schema.names, **vars(ReadOptions.among(locals())))
        predictions, surprises = predict_batch(self, rows, keep, explain)
        for notice in (*rows.notices, *surprise_notices(surprises)):
            warnings.warn(str(notice), CostfitWarning, stacklevel=2)
        return predictions

    def explain(self) -> list[str]:
        """The model in sentences, the most important effects first."""
        return [
            *Wording.of(self.target, self.calibrator.scale, self.schema).sentences(self.scorer),
            *self.calibrator.sentences(),
            "These are associations in the training table, not what a change would bring about.",
        ]


def assemble_model(schema: Schema, target: Target, policy: Policy, predictor: Predictor) -> Model:
    """A model from the parts that a fit or an audit found."""
    parts: dict[str, Any] = {"decision": policy, **vars(predictor)}
    return Model(target=target, schema=schema, **parts)


def predict_batch(
    model: Model, table: Table, keep: Sequence[str] | str = (), explain: bool = False
) -> tuple[pl.DataFrame, Surprises]:
    """One row of results for each row of the table, and what was unexpected in it."""
    features, surprises = model.schema.read(table)
    prediction = Predictor(model.scorer, model.shift, model.calibrator)(features)
    results = model.decision.results(prediction)
    if model.target.never_negative:
        surprises["negative_predictions", model.target.name] += count_negative(prediction)
    if explain:
        results += reasons(model.scorer, features)
    kept = _kept_columns(table, keep, taken={column.name for column in results})
    return pl.DataFrame([*kept, *results]), surprises + model.scorer.surprises(features)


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
