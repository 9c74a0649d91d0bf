"""The fitted model: all that prediction needs, and no training row."""

import warnings
from collections.abc import Sequence
from typing import Any

import polars as pl
from msgspec import Struct

from costfit.assess.calibrators import Calibrator, Isotonic, Offset, Platt
from costfit.columns.prepare import Target
from costfit.columns.schema import Schema
from costfit.costs import Costs, OutcomeCosts, QuantityCosts
from costfit.errors import CostfitWarning
from costfit.learners.saved import SavedScorer
from costfit.model.explanations import Wording
from costfit.model.prediction import predict_batch, surprise_notices
from costfit.tables.options import ReadOptions
from costfit.tables.reading import read_table

FORMAT = 2


class _Decision(Struct, frozen=True, tag_field="kind", forbid_unknown_fields=True):
    def __post_init__(self) -> None:
        self.costs()

    def costs(self) -> Costs:
        raise NotImplementedError


class Flagging(_Decision, frozen=True, tag="flag"):
    """Flag a row whose risk is at least false_alarm_cost / (false_alarm_cost + miss_cost)."""

    miss_cost: float
    false_alarm_cost: float

    def costs(self) -> OutcomeCosts:
        return OutcomeCosts(self.miss_cost, self.false_alarm_cost)


class Forecasting(_Decision, frozen=True, tag="forecast"):
    """Give the prediction as it is: the costs were spent in training."""

    under_cost: float
    over_cost: float

    def costs(self) -> QuantityCosts:
        return QuantityCosts(self.under_cost, self.over_cost)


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
        is_quantity = {
            self.target.task == "regression",
            isinstance(self.decision, Forecasting),
            isinstance(self.calibrator, Offset),
        }
        if len(is_quantity) > 1:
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
        wording = wording_of(self)
        sentences = wording.sentences(self.scorer)
        if isinstance(self.calibrator, Platt):
            sentences.append(
                f"Platt calibration then multiplies the log odds by {self.calibrator.slope:.4g}."
            )
        if isinstance(self.calibrator, Isotonic):
            sentences.append("Isotonic calibration then maps the score to a risk, keeping the order.")
        return [
            *sentences,
            "These are associations in the training table, not what a change would bring about.",
        ]


def assemble_model(
    schema: Schema, target: Target, costs: Costs, scorer: Any, calibrator: Calibrator, shift: float = 0.0
) -> Model:
    """A model from the parts that a fit or an audit found."""
    decision: Flagging | Forecasting
    if isinstance(costs, OutcomeCosts):
        decision = Flagging(float(costs.miss), float(costs.false_alarm))
    else:
        decision = Forecasting(float(costs.under), float(costs.over))
    return Model(
        target=target, decision=decision, shift=shift, calibrator=calibrator, schema=schema, scorer=scorer
    )


def wording_of(model: Model) -> Wording:
    """How to speak of a model's target and columns."""
    target = model.target
    speaks_for_itself = target.positive is None or target.positive.lower() in ("1", "true", "yes")
    subject = target.name if speaks_for_itself else f"{target.name} being {target.positive}"
    return Wording(subject, target.task == "classification", model.schema.units)
