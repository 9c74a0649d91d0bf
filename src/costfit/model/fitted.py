"""The fitted model: all that prediction needs, and no training row."""

import os
import warnings
from collections.abc import Mapping, Sequence
from typing import Any, Literal

import polars as pl
from msgspec import UNSET, Struct, UnsetType, structs

from costfit.assess.calibrators import Calibrator
from costfit.columns.labels import Labels
from costfit.columns.prepare import Target
from costfit.columns.schema import CategoryRule, PartRule, Schema
from costfit.errors import CostfitWarning
from costfit.learners.hazard_scorer import HazardScorer
from costfit.learners.points.scorer import PointsScorer
from costfit.learners.saved import SavedScorer
from costfit.model.batches import PredictionJob, labels_for, restated
from costfit.model.card import Card
from costfit.model.explanations import Wording, sentences
from costfit.model.file import read_model, write_model
from costfit.model.migration import FORMAT
from costfit.model.prediction import surprise_notices
from costfit.model.predictor import Predictor
from costfit.model.profile import Profile
from costfit.model.ranges import Ranges
from costfit.model.shortlist import Shortlist
from costfit.policies.choosing import Choosing
from costfit.policies.flagging import Flagging
from costfit.policies.forecasting import Forecasting
from costfit.policies.policy import Policy
from costfit.support.links import HAZARD
from costfit.tables.options import ReadOptions
from costfit.tables.reading import read_table


class Model(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """Read the columns by `schema`, score them, subtract `shift`, calibrate, and decide.

    Its methods are public. The fields are those of model.json, and may change with its format.
    """

    format: int = FORMAT
    target: Target
    decision: Flagging | Forecasting | Choosing
    shift: float
    calibrator: Calibrator
    schema: Schema
    scorer: SavedScorer
    labels: Labels = Labels()
    ranges: Ranges | UnsetType = UNSET
    profile: Profile | None = None
    directions: dict[str, Literal[-1, 1]] = {}
    """The columns that the fit held to a direction: 1 for --increasing, and −1 for --decreasing."""

    def __post_init__(self) -> None:
        if self.target.task not in self.decision.tasks or self.calibrator.gives != self.decision.takes:
            raise ValueError("its target, decision and calibrator are not for the same task")
        scores = len(self.target.class_labels) or 1
        per_class = (
            self.scorer.parts,
            getattr(self.decision, "classes", ()),
            getattr(self.calibrator, "intercepts", ()),
        )
        if any(len(each) not in (0, scores) for each in per_class):
            raise ValueError("its parts do not have the same number of classes")
        if isinstance(self.scorer, PointsScorer) and not isinstance(self.decision, Flagging):
            raise ValueError("it has points, and does not predict a risk")
        if self.ranges is not UNSET and self.decision.takes != "value":
            raise ValueError("it has ranges, and does not predict a quantity")
        spread_columns = [] if self.ranges is UNSET else self.ranges.spread.scorer.columns
        if unread := {*self.scorer.columns, *spread_columns, *self.directions} - set(self.schema.names):
            raise ValueError(f"its schema does not say how to read {min(unread)!r}")

        profiled = self.profile.columns if self.profile else ()
        is_category = {rule.name: isinstance(rule, CategoryRule | PartRule) for rule in self.schema.columns}
        scored = set(self.scorer.columns)
        for each in profiled:
            fits = each.name in scored and len(each.effects) == len(self.scorer.parts)
            if not fits or is_category[each.name] == (each.levels is None):
                raise ValueError(f"the profile of {each.name!r} does not suit its scorer")
        if self.decision.is_rationed and not getattr(self.decision, "cutoff", None):
            raise ValueError("it has a capacity and no cut-off")

    def __repr__(self) -> str:
        return f"<costfit model of {self.target.name!r}, from {len(self.scorer.columns)} columns>"

    def predict(
        self,
        table: Any,
        *,
        keep: Sequence[str] | str = (),
        explain: bool = False,
        reasons: int = 0,
        labels: Any = None,
        top: int | None = None,
        miss_cost: float | str | None = None,
        false_alarm_cost: float | str | None = None,
        event_cost: float | str | None = None,
        action_cost: float | str | None = None,
        prevents: float | str | None = None,
        capacity: float | str | None = None,
        cost_matrix: Any = None,
        horizon: float | None = None,
        sheet: str | None = None,
        decimal: str | None = None,
        encoding: str | None = None,
        separator: str | None = None,
        header: int | None = None,
        all_rows: bool = False,
        date_order: str | None = None,
    ) -> pl.DataFrame:
        """A polars frame with a row for each row of a file or frame: `risk` and `flag`, or `prediction`.

        A model with ranges adds `low` and `high`. The keywords are the flags of `costfit predict`. Values
        that training never saw are counted in a `CostfitWarning`.
        """
        given = dict(locals())
        job = PredictionJob.of(self, given)
        rows = read_table(table, wanted=list(self.schema.inputs), **vars(ReadOptions.among(given)))
        predictions, surprises = job.run(rows)
        notices = [*rows.notices, *surprise_notices(surprises)]
        if top is not None:
            shortlist = Shortlist.of([predictions], top)
            predictions, notices = shortlist.mark(predictions, 0), notices + shortlist.notices()
        for notice in notices:
            warnings.warn(str(notice), CostfitWarning, stacklevel=2)
        return predictions

    def with_costs(
        self,
        *,
        miss_cost: float | str | None = None,
        false_alarm_cost: float | str | None = None,
        event_cost: float | str | None = None,
        action_cost: float | str | None = None,
        prevents: float | str | None = None,
        capacity: float | str | None = None,
        cost_matrix: Any = None,
    ) -> "Model":
        """A model with the same risks, which decides at other costs. What is not given stays as it was."""
        decision = restated(self.decision, self.calibrator, locals())
        is_stale = self.profile and decision.prices != self.decision.prices
        profile = self.profile.at_other_costs() if self.profile and is_stale else self.profile
        return structs.replace(self, decision=decision, profile=profile)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model to this file, or as model.json into a folder that exists."""
        write_model(self, path)

    def to_sql(self, dialect: str, table: str, keep: Sequence[str] | str = ()) -> str:
        """One SELECT that gives the columns of `predict` for a database's table, after those in `keep`.

        The dialect is sqlite, duckdb, postgres, tsql, bigquery or snowflake.
        """
        from costfit.model.sql.query import write_query

        return write_query(self, dialect, table, keep)

    def explain(self, *, all: bool = False, labels: Any = None) -> list[str]:
        """The model in sentences, the most important effects first. Of a large model a few, unless `all`."""
        link = HAZARD if isinstance(self.scorer, HazardScorer) else self.calibrator.scale
        wordings = Wording.for_scores(self.target, link, self.schema, labels_for(self, labels))
        if isinstance(self.scorer, PointsScorer):
            lines = Card.of(self, wordings[0].labels).sentences(wordings[0].subject, every=all)
        else:
            lines = sentences(wordings, self.scorer, self.calibrator, every=all)
        return [
            *lines,
            *(wordings[0].of_direction(name, sign) for name, sign in self.directions.items()),
            "These are associations in the training table, not what a change would bring about.",
        ]


def assemble_model(
    schema: Schema,
    target: Target,
    policy: Policy,
    predictor: Predictor,
    labels: Labels | None = None,
    ranges: Ranges | None = None,
    profile: Profile | None = None,
    directions: Mapping[str, int] | None = None,
) -> Model:
    """A model from the parts that a fit or an audit found."""
    parts: dict[str, Any] = {"decision": policy, "labels": labels or Labels(), **vars(predictor)}
    parts["directions"] = dict(directions or {})
    return Model(target=target, schema=schema, ranges=ranges or UNSET, profile=profile, **parts)


def load(path: str | os.PathLike[str]) -> Model:
    """Open a model.json, or the one in a folder. Loading runs no code from the file."""
    return read_model(path, Model)
