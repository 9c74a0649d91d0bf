"""The types of an outcome's summary.json."""

import math
from collections.abc import Sequence
from typing import ClassVar

from msgspec import UNSET, Struct, UnsetType

from costfit.assess.calibrators import Calibrator
from costfit.assess.estimates import Band, Interval, Number, Numbers
from costfit.assess.subgroups import Subgroup, SubgroupLine
from costfit.assess.tallies import Histogram
from costfit.assess.verdicts import Decision
from costfit.policies.flagging import Flagging
from costfit.report.summary import Summary


class FlagDecision(Decision):
    per_1000: dict[str, Number]
    counts: dict[str, int]
    event_rate: Interval
    flag_rate: Interval
    sensitivity: Interval
    specificity: Interval
    precision: Interval


class RiskDeciles(Struct):
    cases: Numbers
    risk: Numbers
    observed: Band


class SmoothCurve(Struct):
    risk: Numbers
    observed: Band


class Reliability(Struct):
    slope: Interval
    intercept: Interval
    mean_risk: Number
    event_rate: Number
    brier: dict[str, Number]
    deciles: RiskDeciles
    histogram: Histogram
    curve: SmoothCurve | None
    mean_gap: Number
    p_value: Number
    miscalibrated: bool


class CalibrationSection(Struct):
    before: Reliability
    after: Reliability
    changed: bool


class CostRatios(Struct):
    ratio: list[float]
    chosen: int
    event_cost: Numbers
    threshold: Numbers
    per_1000: dict[str, Numbers]
    counts: list[dict[str, int]]
    cost_per_1000: Band
    nobody_per_1000: Numbers
    everybody_per_1000: Numbers
    saving_per_1000: Band
    net_benefit: Band
    net_benefit_everybody: Numbers


class Discrimination(Struct):
    roc: dict[str, Numbers]
    precision_recall: dict[str, Numbers]
    average_precision: Number
    by_outcome: dict[str, Numbers]


class TopCases(Struct):
    top: int | float
    threshold: Number
    sensitivity: Interval
    precision: Number
    caught_per_1000: Number
    counts: dict[str, int]
    saving_per_1000: Interval
    baseline_sensitivity: Number


class RiskLine(SubgroupLine):
    events: float
    mean_risk: Number
    event_rate: Interval
    flag_rate: Interval
    sensitivity: Interval
    specificity: Interval
    precision: Interval
    auc: Interval
    calibration_slope: Interval
    calibration_intercept: Interval


class OneColumnSection(Struct):
    column: str | None
    cut: Number = None
    flagged: list[str] = []
    """Levels; for a number, `low`, `high` and `(missing)`."""
    flag_rate: float = 0.0


class AuditSection(Struct):
    score: str
    is_risk: bool
    method: str
    folds: int
    costs_stated: bool
    lowest_flagged: Number = None
    """The least score that the saved model flags; None with costs by row."""


class OutcomeSummary(Summary, kw_only=True, tag="outcome"):
    judged_sections: ClassVar[tuple[str, ...]] = (*Summary.judged_sections, "calibration")

    decision: FlagDecision | None = None
    subgroups: Sequence[Subgroup[RiskLine]] | None = None
    calibration: CalibrationSection | None = None
    cost_ratios: CostRatios | UnsetType | None = UNSET
    discrimination: Discrimination | None = None
    capacity: list[TopCases] | None = None
    one_column: OneColumnSection | None = None
    audit: AuditSection | None = None

    def quote_cutoffs(self, policy: Flagging, calibrator: Calibrator) -> None:
        for line in [] if policy.columns else (self.capacity or [])[:-1]:
            is_stated = math.isclose(line.top / 100, policy.capacity or 1)
            if self.audit and self.audit.method != "none":  # its list is in the score's own units
                if is_stated and policy.threshold == policy.least_risk_with_room:
                    line.threshold = self.audit.lowest_flagged or line.threshold
            else:
                share = {} if is_stated else {"capacity": line.top / 100}
                line.threshold = min(policy.restated(share, calibrator.apply).least_risk_with_room, 1.0)

    def needed_sections(self) -> list[str]:
        ranked = self.decision is not None and self.validation.metrics["auc"]["value"] is not None
        return super().needed_sections() + (["discrimination", "capacity"] if ranked else [])
