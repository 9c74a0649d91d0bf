"""From rows that have been read to a saved model. Every command that makes a model takes these steps.

1. `Job.of` weights the rows to the population.
2. The caller finds a `Calibrated` score: `fit` and the estimators train one, `audit` is given one, and
   `update` keeps the saved model's.
3. `build_model` decides, profiles the rows, and assembles the model.
4. The caller may judge that model, and `with_metrics` notes what it found for later checks.
"""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, Generic, Self

from msgspec import UNSET, Struct, field
from msgspec.structs import asdict, replace

from costfit.assess.judgement import Metrics
from costfit.columns.labels import Labels
from costfit.columns.prepare import Prepared
from costfit.columns.roles import Roles
from costfit.columns.sample import Sample
from costfit.errors import Notice
from costfit.learners.protocol import OutOfFold
from costfit.learners.scorer import Scorer
from costfit.model.fitted import Model
from costfit.model.predictor import Predictor
from costfit.model.profile import Figure
from costfit.model.profiling import profile_of
from costfit.model.ranges import Ranges
from costfit.sources.memory import MemorySource
from costfit.support.arrays import Floats, Ints
from costfit.tasks.saved import saved_settings
from costfit.tasks.task import AnySource, Task

_COSTS = ("miss_cost", "false_alarm_cost", "event_cost", "under_cost", "over_cost", "cost_matrix")


class Job(Struct, Generic[AnySource], frozen=True):
    """A table's rows, how they were understood, and what is to be predicted."""

    name: str
    task: Task
    roles: Roles
    prepared: Prepared
    source: AnySource
    """The rows to learn from, weighted to stand for the cases that the model will meet."""
    labels: Labels

    @classmethod
    def of(
        cls,
        name: str,
        task: Task,
        roles: Roles,
        prepared: Prepared,
        labels: Labels | None = None,
        source: Any = None,
    ) -> Self:
        """`source` holds the rows where they are not in memory."""
        source = source or MemorySource(prepared.sample, prepared.target.classes)
        return cls(name, task, roles, prepared, task.population(source), labels or Labels())


class Calibrated(Struct, frozen=True):
    """A score and its calibration: all of a model but its decisions."""

    predictor: Predictor
    out_of_fold: OutOfFold
    """Each row's score from a scorer that never saw it, less the shift."""
    ranges: Ranges | None = None
    directions: Mapping[str, int] = field(default_factory=dict)


def never_seen(sample: Sample, score: Floats, fold: Ints) -> OutOfFold:
    """Scores from a scorer that was fitted to other rows, which are as good as out of fold."""
    return OutOfFold(score, sample.response, sample.weight, fold, sample.decision_inputs)


def build_model(
    job: Job[Any],
    found: Calibrated,
    settings: Mapping[str, Any] | None = None,
    unfold: Callable[[Scorer], Scorer] | None = None,
) -> tuple[Model, list[Notice]]:
    """The model, and warnings about its decisions.

    `settings` are those of an earlier model's profile. `unfold` turns a scorer of the job's features into
    one of the schema's columns, where those differ; such a model has no profile.
    """
    predictor, ranges, profile = found.predictor, found.ranges, None
    policy, notices = job.task.decide(predictor, found.out_of_fold, job.source)
    if unfold:
        predictor = replace(predictor, scorer=unfold(predictor.scorer))
        if ranges:
            spread = replace(ranges.spread, scorer=unfold(ranges.spread.scorer))
            ranges = replace(ranges, spread=spread)
    else:
        settings = saved_settings(job.task.settings, job.roles) if settings is None else settings
        look = partial(profile_of, model=predictor, policy=policy, metrics={}, settings=settings)
        profile = job.source.inspect(look)
    parts: dict[str, Any] = {"decision": policy, "directions": dict(found.directions), **asdict(predictor)}
    model = Model(
        target=job.prepared.target,
        schema=job.prepared.schema,
        exclusions=job.prepared.exclusions,
        labels=job.labels,
        cost_unit=job.task.settings.cost_unit,
        costs_stated=any(getattr(job.task.settings, name) is not None for name in _COSTS),
        ranges=ranges or UNSET,
        profile=profile,
        **parts,
    )
    return model, notices


def with_metrics(model: Model, metrics: Metrics) -> Model:
    """The model with the figures that `check` will hold it to."""
    assert model.profile is not None
    return replace(model, profile=replace(model.profile, validated=Figure.among(metrics)))
