"""Predicting one batch of rows. No row's results depend on the others, until a shortlist ranks them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from numbers import Integral, Real
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import polars as pl
from msgspec import UNSET, structs

from costfit.assess.calibrators import Calibrator, Uncalibrated
from costfit.columns.amounts import read_amounts
from costfit.columns.labels import Labels, read_labels
from costfit.errors import CostfitError
from costfit.learners.hazard_scorer import HazardScorer
from costfit.learners.points.scorer import PointsScorer
from costfit.model.prediction import Surprises
from costfit.model.predictor import Predictor
from costfit.model.reasons import largest_contributions, reasons_for
from costfit.model.shortlist import unranked
from costfit.policies.choosing import Choosing
from costfit.policies.cost_matrix import CostMatrix
from costfit.policies.flagging import DECISION_KEYWORDS, Flagging
from costfit.policies.policy import Policy
from costfit.support.checks import flag, within
from costfit.support.wording import plain_number
from costfit.tables.table import Table

if TYPE_CHECKING:
    from costfit.model.fitted import Model

MAX_REASONS = 100


def restated(decision: Policy, calibrator: Calibrator, keywords: Mapping[str, Any]) -> Policy:
    """The decision at whichever costs are among the keywords."""
    if (matrix := keywords.get("cost_matrix")) is not None:
        if not isinstance(decision, Choosing):
            raise CostfitError(
                "--cost-matrix is for a model of several classes, and this is not one. Leave it out."
            )
        decision = CostMatrix.read(matrix).for_classes(decision.classes)
    if not (given := [name for name in (*DECISION_KEYWORDS, "top") if keywords.get(name) is not None]):
        return decision
    if not isinstance(decision, Flagging):
        raise CostfitError(
            f"{flag(given[0])} is for a model of a yes-or-no outcome, and this is not one. Leave it out; for "
            "other costs, fit again."
        )
    if "top" in given:
        if "capacity" in given:
            raise CostfitError("--top and --capacity each limit the list. Give one of them.")
        keywords = {**keywords, "capacity": 1.0}
    return decision.restated(keywords, calibrator.apply)


def labels_for(model: "Model", table: Any) -> Labels:
    """Those of a table of labels or, where none is given, the model's own."""
    if table is None:
        return model.labels
    names = [model.target.name, *model.schema.names, *model.schema.inputs]
    return read_labels(table).for_columns(names)[0].with_parts(model.schema)


@dataclass(frozen=True)
class PredictionJob:
    """A model, and what `predict` was asked to give."""

    model: "Model"
    decision: Policy
    keep: Sequence[str] | str = ()
    explain: bool = False
    reasons: int = 0
    top: int | None = None
    horizon: float | None = None

    @classmethod
    def of(cls, model: "Model", keywords: Mapping[str, Any]) -> Self:
        """Checks the keywords of `predict`, before any row is read."""
        reasons, top = keywords.get("reasons") or 0, keywords.get("top")
        if not within(reasons, Integral, 0, MAX_REASONS):
            raise CostfitError(
                f"--reasons is {reasons!r}. Give a whole number up to {MAX_REASONS}, such as 3."
            )
        if top is not None and not within(top, Integral, 0):
            raise CostfitError(f"--top is {top!r}. Give the number of rows that can be acted on, such as 40.")
        decision = restated(model.decision, model.calibrator, keywords)
        if (horizon := keywords.get("horizon")) is not None:
            _check_horizon(horizon, model, decision)
        keep = () if keywords.get("keep") is None else keywords["keep"]
        model = structs.replace(model, labels=labels_for(model, keywords.get("labels")))
        return cls(model, decision, keep, bool(keywords.get("explain")), reasons, top, horizon)

    def run(self, table: Table) -> tuple[pl.DataFrame, Surprises]:
        """One row of results for each row of the table, and what was unexpected in it."""
        model, decision = self.model, self.decision
        features, surprises = model.schema.read(table)
        amounts, about_amounts = read_amounts(
            table, decision.columns | model.calibrator.columns, model.schema
        )
        rows = Predictor(model.scorer, model.shift, model.calibrator).scored(features, amounts)
        if self.horizon is not None and isinstance(model.scorer, HazardScorer):
            carried = model.scorer.carried(features, rows.prediction, np.array([self.horizon]))
            rows = replace(rows, prediction=carried[:, 0])
        if self.top is not None and isinstance(decision, Flagging):
            results = unranked(decision, rows)
        else:
            results = decision.results(rows)
        if isinstance(model.scorer, PointsScorer):
            results.append(pl.Series("points", model.scorer.total(features)))
        if model.ranges is not UNSET:
            low, high = model.ranges.ends(features, rows.prediction)
            results += [pl.Series("low", low), pl.Series("high", high)]
        if model.profile:
            surprises += model.profile.surprises(features, amounts)
        if self.explain:
            results += largest_contributions(model.scorer, features, rows.prediction)
        if self.reasons:
            results += reasons_for(model, decision, features, rows.prediction, self.reasons)
        kept = _kept_columns(table, self.keep, taken={column.name for column in results})
        return pl.DataFrame([*kept, *results]), surprises + about_amounts + model.scorer.surprises(features)


def _check_horizon(horizon: Any, model: "Model", decision: Policy) -> None:
    if not isinstance(scorer := model.scorer, HazardScorer):
        raise CostfitError("--horizon is for a model that fit made of a time to an event. Leave it out.")
    if not within(horizon, Real, 0, scorer.times[-1]):
        raise CostfitError(
            f"--horizon is {horizon!r}, and the longest follow-up was {plain_number(scorer.times[-1])}. Give "
            "a time from 0 up to that."
        )
    is_calibrated = not isinstance(model.calibrator, Uncalibrated)
    if model.directions and len(scorer.causes) > 1 and is_calibrated and horizon != scorer.horizon:
        raise CostfitError(
            "With a competing event, --increasing and --decreasing hold for calibrated risks only at the "
            "model's own horizon. Fit again at this --horizon, or with --calibration none."
        )
    if decision.is_rationed and decision.columns and horizon != scorer.horizon:
        raise CostfitError(
            "With costs by row, the capacity's cut-off holds only at the model's own horizon. Use --top N, "
            "or fit again at this --horizon."
        )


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
