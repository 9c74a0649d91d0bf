"""The contents of model.json, and the checks that its parts belong together.

A saved model is plain JSON, and loading it runs no code. It holds all that prediction needs and no training
row, though it does name columns, and levels of three people or more.
"""

from typing import Literal

import polars as pl
from msgspec import UNSET, Struct, UnsetType

from costfit.assess.calibrators import Calibrator
from costfit.columns.exclusions import Exclusion
from costfit.columns.labels import Labels
from costfit.columns.sample import DecisionInputs
from costfit.columns.schema import CategoryRule, PartRule, Schema
from costfit.columns.target import Target
from costfit.errors import Findings
from costfit.learners.points.scorer import PointsScorer
from costfit.learners.saved import SavedScorer
from costfit.model.effect_table import EffectTable
from costfit.model.migration import FORMAT
from costfit.model.predictor import Predictor
from costfit.model.profile import Profile
from costfit.model.ranges import Ranges
from costfit.model.risk_interval import RiskInterval
from costfit.policies.choosing import Choosing
from costfit.policies.flagging import Flagging
from costfit.policies.forecasting import Forecasting
from costfit.policies.policy import Scored


class SavedModel(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """Read the columns by `schema`, score them, subtract `shift`, calibrate, and decide."""

    format: int = FORMAT
    target: Target
    decision: Flagging | Forecasting | Choosing
    shift: float
    """After training on the weighted loss, log(miss cost / false-alarm cost). After the plain loss, 0, or
    what undoes the oversampling under `--prevalence`."""
    calibrator: Calibrator
    """From the shifted score to the risk or the prediction."""
    schema: Schema
    scorer: SavedScorer
    labels: Labels = Labels()
    """Words for the columns and their values. They change no prediction."""
    cost_unit: str | None = None
    """From `--cost-unit`, for the words of `check` and `update`."""
    costs_stated: bool = True
    """False where no cost was given, so that `decision` counts every mistake alike."""
    ranges: Ranges | UnsetType = UNSET
    """Only after `--interval`, for a quantity."""
    risk_interval: RiskInterval | UnsetType = UNSET
    """Only after `--interval`, for a risk."""
    profile: Profile | None = None
    """The training rows in outline, and the validated figures, for `check`."""
    directions: dict[str, Literal[-1, 1]] = {}
    """The columns that the fit held to a direction: 1 for --increasing, and −1 for --decreasing."""
    exclusions: tuple[Exclusion, ...] = ()
    effects: EffectTable | None = None
    """For the workbook. Null for trees, networks and blends."""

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
        if self.risk_interval is not UNSET:
            if not isinstance(self.decision, Flagging):
                raise ValueError("it has an interval for a risk, and does not predict one")
            self.risk_interval.check(self.scorer)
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

    def scored(self, features: pl.DataFrame, decision_inputs: DecisionInputs) -> tuple[Scored, Findings]:
        """What the policy decides on, and how these rows are unlike those of training."""
        surprises = self.scorer.surprises(features)
        if self.profile:
            surprises = self.profile.surprises(features, decision_inputs) + surprises
        return Predictor(self.scorer, self.shift, self.calibrator).scored(
            features, decision_inputs
        ), surprises
