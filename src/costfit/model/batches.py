"""Predicting one batch of rows. No row's results depend on the others, until a shortlist ranks them."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from numbers import Real
from typing import Any, Self

import numpy as np
import polars as pl
from msgspec import UNSET, Struct
from msgspec.structs import replace

from costfit.assess.calibrators import Uncalibrated
from costfit.columns.decision_inputs import read_decision_inputs
from costfit.columns.exclusions import first_rule, with_excluded
from costfit.columns.labels import Labels, read_labels
from costfit.errors import CostfitError, Findings, Notice
from costfit.learners.hazard_scorer import HazardScorer
from costfit.learners.points.scorer import PointsScorer
from costfit.model.hold_back import HoldBack
from costfit.model.profile import surprise_notices
from costfit.model.reasons import largest_contributions, reasons_for
from costfit.model.saved import SavedModel
from costfit.model.shortlist import shortlisted, unranked
from costfit.options.calls import PredictOptions
from costfit.policies.choosing import Choosing
from costfit.policies.cost_matrix import CostMatrix
from costfit.policies.flagging import DECISION_KEYWORDS, Flagging
from costfit.policies.policy import Policy
from costfit.support.checks import flag, within
from costfit.support.wording import plain_number
from costfit.tables.table import Table


def restated(model: SavedModel, keywords: Mapping[str, Any]) -> Policy:
    """The decision at whichever costs are among the keywords."""
    decision: Policy = model.decision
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
    return decision.restated(keywords, model.calibrator.apply)


def labels_for(model: SavedModel, table: Any) -> Labels:
    """Those of a table of labels or, where none is given, the model's own."""
    if table is None:
        return model.labels
    names = [model.target.name, *model.schema.names, *model.schema.inputs]
    return read_labels(table).for_columns(names)[0].with_parts(model.schema)


class PredictionJob(Struct, frozen=True):
    """A model, and what `predict` was asked to give."""

    model: SavedModel
    decision: Policy
    options: PredictOptions
    hold_back: HoldBack | None = None

    @property
    def top(self) -> int | None:
        """How many rows to flag, once all batches are known."""
        return self.options.top

    @property
    def _at_other_horizon(self) -> bool:
        return self.options.horizon not in (None, self.model.target.horizon)

    @classmethod
    def of(cls, model: SavedModel, options: PredictOptions) -> Self:
        """Checks that the options suit the model, before any row is read."""
        decision = restated(model, vars(options))
        if options.horizon is not None:
            _check_horizon(options.horizon, model, decision)
        model = replace(model, labels=labels_for(model, options.labels))
        return cls(model, decision, options, HoldBack.of(options, model.target.task, decision))

    def stream(self, batches: Iterable[Table], notices: list[Notice]) -> Iterator[pl.DataFrame]:
        """The final results of each batch. By the end, the warnings have been added to `notices`."""
        surprises = Findings()

        def results() -> Iterator[pl.DataFrame]:
            for batch in batches:
                frame, found = self.run(batch)
                surprises.update(found)
                notices.extend(each for each in batch.notices if each not in notices)
                yield frame
            notices.extend(surprise_notices(surprises))

        return self.finished(results(), notices)

    def finished(self, results: Iterator[pl.DataFrame], notices: list[Notice]) -> Iterator[pl.DataFrame]:
        """The results of `run` for every batch, after the steps that span batches."""
        if self.model.risk_interval is not UNSET and self._at_other_horizon:
            message = "low and high are left out: the model holds its risks' interval for its own horizon."
            notices.append(Notice("interval_left_out", message, "To have them, fit again at this --horizon."))
        if self.top is not None:
            results = shortlisted(results, self.top, notices.extend, self.hold_back)
        return self.hold_back.marked(results, notices.extend) if self.hold_back else results

    def run(self, table: Table) -> tuple[pl.DataFrame, Findings]:
        """One row of results for each row of the table, and what was unexpected in it."""
        if self.model.exclusions:
            excluded = first_rule(table, self.model.exclusions)
            results, surprises = self._results(table.keep(excluded.is_null()))
            results = with_excluded(results, excluded)
        else:
            results, surprises = self._results(table)
        kept = _kept_columns(table, self.options.keep, taken={column.name for column in results})
        return pl.DataFrame([*kept, *results]), surprises

    def _results(self, table: Table) -> tuple[list[pl.Series], Findings]:
        model, decision, options = self.model, self.decision, self.options
        features, surprises = model.schema.read(table)
        decision_inputs, about_inputs = read_decision_inputs(
            table, decision.columns | model.calibrator.columns, model.schema
        )
        rows, unlike_training = model.scored(features, decision_inputs)
        if options.horizon is not None and isinstance(model.scorer, HazardScorer):
            carried = model.scorer.carried(features, rows.prediction, np.array([options.horizon]))
            rows = replace(rows, prediction=carried[:, 0])
        if self.top is not None and isinstance(decision, Flagging):
            results = unranked(decision, rows)
        else:
            results = decision.results(rows)
        if self.hold_back:
            results.insert(2, self.hold_back.tickets(table, options.keep, flag=results[1]))
        if isinstance(model.scorer, PointsScorer):
            results.append(pl.Series("points", model.scorer.total(features)))
        if model.ranges is not UNSET:
            low, high = model.ranges.ends(features, rows.prediction)
            results += [pl.Series("low", low), pl.Series("high", high)]
        if model.risk_interval is not UNSET and not self._at_other_horizon:
            low, high = model.risk_interval.ends(model.scorer, model.shift, model.calibrator, features)
            results += [
                pl.Series("low", np.minimum(low, rows.prediction), nan_to_null=True),
                pl.Series("high", np.maximum(high, rows.prediction), nan_to_null=True),
            ]
        if options.explain:
            results += largest_contributions(model.scorer, features, rows.prediction)
        if options.reasons:
            results += reasons_for(model, decision, features, rows.prediction, options.reasons)
        return results, surprises + about_inputs + unlike_training


def _check_horizon(horizon: Any, model: SavedModel, decision: Policy) -> None:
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
