"""The types of summary.json that all tasks share. docs/report.md says what each section shows."""

from collections.abc import Sequence
from typing import Any, ClassVar, Literal

from msgspec import UNSET, Struct, UnsetType

from costfit.assess.calibrators import Calibrator
from costfit.assess.choice import Choice
from costfit.assess.cohort import Cohort
from costfit.assess.coverage import RangesSection, RiskIntervalSection
from costfit.assess.estimates import Interval, Number, Numbers
from costfit.assess.judgement import Comparison
from costfit.assess.parts import Site, ValidatedPeriod
from costfit.assess.profiles import CategoryProfile, NumberProfile
from costfit.assess.sample_size import SampleSize
from costfit.assess.subgroups import Subgroup, SubgroupLine
from costfit.assess.verdicts import Decision
from costfit.columns.describe import ColumnReading
from costfit.columns.exclusions import Excluded
from costfit.columns.labels import Labels
from costfit.errors import Place
from costfit.report.equation import Equation
from costfit.support.links import LinkName

ValidationMethod = Literal["nested", "holdout", "time", "external", "none", "as_given"]


class LeftOut(Struct):
    reason: str
    rows: int


class DataSection(Struct):
    name: str
    rows: int
    weight: float
    groups: int
    events: Number
    target: str
    positive: str | None
    group: str | None
    sampling_weight: str | None
    simulated: bool
    credit: str | None
    baseline: str | None = None
    prevalence: Number = None
    time: str | UnsetType | None = UNSET
    exposure: str | UnsetType | None = UNSET
    excluded: list[Excluded] = []
    read: int | None = None
    """The table's rows: those excluded, those left out, and `rows`."""
    left_out: list[LeftOut] = []


class ValidationSection(Struct, omit_defaults=True):
    method: ValidationMethod
    rows: int
    groups: int
    metrics: dict[str, Interval]
    folds: int | UnsetType = UNSET
    choices: dict[str, list[str]] = {}
    note: str = ""
    from_refits: bool = False
    widening: float | None = None


class ModelWords(Struct):
    model: str
    penalty: str
    tuning: str
    columns: str


class BlendMember(Struct):
    kind: str
    share: float
    held_out_loss: Number


class ModelSection(Struct):
    kind: str
    loss: str
    l1_ratio: float
    penalty_rule: str
    folds: int
    training_loss: str | None
    shift: float
    settings: dict[str, Number]
    calibrator: dict[str, Any]
    description: ModelWords
    members: list[BlendMember] | UnsetType = UNSET
    directions: dict[str, int] = {}
    interactions: list[tuple[str, str]] = []


class TuningSection(Struct):
    setting: str
    values: Numbers
    training_loss: Numbers
    held_out_loss: Numbers
    held_out_error: Numbers
    chosen: float
    coefficient_paths: dict[str, Numbers]


class Convergence(Struct):
    solver: str
    steps: list[int]
    trace: Numbers
    converged: bool
    stopped: str
    violation: Number


class EffectLine(Struct, omit_defaults=True):
    term: str
    column: str
    kind: str
    level: str | None
    reference: str | None
    coefficient: Number
    low: Number
    high: Number
    importance: Number
    sentence: str
    odds_ratio: Number = None
    relative_odds: Number = None
    hazard_ratio: Number = None
    ratio: Number = None
    of_class: str | None = None


class EffectCurve(Struct, omit_defaults=True):
    column: str
    x: list[float | str]
    effect: Numbers
    importance: Number
    shares: Numbers
    low: Numbers
    high: Numbers
    sentence: str
    of_class: str | None = None


class Change(Struct):
    """With its 95% interval."""

    change: Interval
    ratio: Interval | None


class Slope(Change):
    step: float


class LevelEffect(Change):
    level: str
    cases: float
    against_commonest: Change
    """As `explain` and the page give it."""


class Contrast(Struct):
    """The prediction for a typical case that has this value."""

    value: float | str
    prediction: Number


class DriverLine(Struct, omit_defaults=True):
    column: str
    importance: Number
    lowest: Contrast
    highest: Contrast
    slope: Slope | None
    levels: list[LevelEffect]
    of_class: str | None = None


class WarningLine(Struct):
    code: str
    message: str
    advice: str


class LeadingWarning(Struct):
    code: str
    headline: str
    text: str
    places: list[Place]


class Stability(Struct, omit_defaults=True):
    refits: int
    median_range: Number
    p95_range: Number
    points: list[dict[str, Number]]
    flag_changes: Number = None


class CardCondition(Struct):
    column: str
    words: str
    points: int
    if_missing: bool


class CardTotal(Struct):
    points: int
    risk: float
    flag: bool | None


class CardSection(Struct):
    """A points score for paper."""

    conditions: list[CardCondition]
    totals: list[CardTotal]


class ActionSection(Struct):
    acted: int | float
    """How many cases got the action."""
    prevents: Interval | None
    """The share of events that it prevents, as a trial measured it."""


class RunSection(Struct):
    command: str
    seed: int
    versions: dict[str, str]


_TRAINED_SECTIONS = (
    "model",
    "tuning",
    "sample_size",
    "effects",
    "drivers",
    "curves",
    "prediction_stability",
    "columns",
    "profiles",
)


class Summary(Struct, kw_only=True, omit_defaults=True, tag_field="target_kind"):
    """A section with a default is absent from an audit, or from a fit that was not validated.

    The default is UNSET where the section may also be present and null.
    """

    judged_sections: ClassVar[tuple[str, ...]] = ("decision", "steps", "candidates", "subgroups")

    task: str
    link: LinkName
    threshold: Number
    costs: dict[str, Any]
    cost_unit: str | None
    labels: Labels
    warnings: list[WarningLine]
    worries: list[LeadingWarning]
    data: DataSection
    validation: ValidationSection
    choices: dict[str, Choice]
    run: RunSection

    cases_per_year: Number = None
    costs_stated: bool = True
    action: ActionSection | None = None
    decision: Decision | None = None
    steps: list[Comparison] | None = None
    candidates: list[Comparison] | None = None
    subgroups: Sequence[Subgroup[SubgroupLine]] | None = None
    interval: Number = None
    ranges: RangesSection | None = None
    sites: list[Site] | None = None
    new_site: dict[str, Interval] | None = None
    periods: list[ValidatedPeriod] | None = None
    risk_interval: RiskIntervalSection | None = None

    model: ModelSection | None = None
    card: CardSection | None = None
    cohort: Cohort | None = None
    equation: Equation | None = None
    penalty: Number | UnsetType = UNSET
    intercept: Number | UnsetType = UNSET
    coefficients: dict[str, Number] | UnsetType = UNSET
    tuning: TuningSection | None = None
    convergence: Convergence | UnsetType | None = UNSET
    sample_size: SampleSize | None = None
    effects: list[EffectLine] | None = None
    drivers: list[DriverLine] | None = None
    curves: list[EffectCurve] | None = None
    prediction_stability: Stability | None = None
    columns: list[ColumnReading] | None = None
    profiles: list[NumberProfile | CategoryProfile] | None = None
    cluster: dict[str, Any] | None = None

    def has_warning(self, code: str) -> bool:
        return any(warning.code == code for warning in self.warnings)

    def contested(self, choice: str) -> list[str]:
        """The options that competed in a choice; none where there was only one."""
        options = self.choices[choice].options if choice in self.choices else []
        return [option.name for option in options] if len(options) > 1 else []

    def quote_cutoffs(self, policy: Any, calibrator: Calibrator) -> None:
        """Take the saved model's cut-offs in place of those of the held-out rows."""

    def needed_sections(self) -> list[str]:
        method = self.validation.method
        trained = () if method == "as_given" else _TRAINED_SECTIONS
        return [*trained, *(() if method == "none" else self.judged_sections)]

    def __post_init__(self) -> None:
        if absent := [name for name in self.needed_sections() if getattr(self, name) is None]:
            raise ValueError(f"it lacks {', '.join(absent)}")
