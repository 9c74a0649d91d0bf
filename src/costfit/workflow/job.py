"""The whole job: validate the method, train on all rows, and sum up."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from costfit.assess.coverage import too_few_for_ranges
from costfit.assess.diagnostics import diagnose
from costfit.assess.profiles import profile_columns
from costfit.assess.sample_size import check_sample_size, count_parameters, intraclass_correlation
from costfit.columns.cases import weight_notices
from costfit.columns.labels import Labels
from costfit.columns.prepare import ColumnReading, Prepared, Roles, Target
from costfit.columns.schema import Schema
from costfit.errors import Notice
from costfit.learners.catalogue import MODELS
from costfit.learners.points.scorer import PointsScorer
from costfit.learners.protocol import Source
from costfit.model.card import Card
from costfit.model.explanations import Wording
from costfit.model.fitted import Model, assemble_model
from costfit.model.profiling import profile_of
from costfit.report.notices import describe_notices
from costfit.support.checks import as_share
from costfit.support.progress import Progress
from costfit.tables.table import name_key
from costfit.tasks.saved import saved_settings
from costfit.workflow.effects import (
    describe_scores,
    prediction_stability,
)
from costfit.workflow.plan import Plan
from costfit.workflow.procedure import train
from costfit.workflow.request import Request
from costfit.workflow.splits import Splits
from costfit.workflow.summary import describe_training, headline, training_notices
from costfit.workflow.underfit import underfit_notices
from costfit.workflow.validation import validate


@dataclass(frozen=True)
class Intake:
    """A table that has been read: its rows, and how they were understood."""

    name: str
    source: Source
    roles: Roles
    schema: Schema
    target: Target
    columns: Sequence[ColumnReading]
    notices: Sequence[Notice]
    labels: Labels
    cost_unit: str | None

    @classmethod
    def of(cls, name: str, source: Source, request: Request, prepared: Prepared) -> "Intake":
        labels, unused = request.labels.for_columns([column.name for column in prepared.columns])
        read = prepared.schema, prepared.target, prepared.columns, (*prepared.notices, *unused)
        return cls(
            name, source, request.roles, *read, labels.with_parts(prepared.schema), request.settings.cost_unit
        )


def run_job(intake: Intake, plan: Plan, splits: Splits, progress: Progress) -> tuple[Model, dict[str, Any]]:
    """The model, and the contents of summary.json."""
    source, task, rounds = intake.source, plan.task, len(splits.pairs)
    training, validating, describing = progress.divide([1, rounds, 0.1 * (1 + rounds)])
    trained = train(source, plan, training.named("Tuning and calibrating"))
    best = trained.best
    policy, about_policy = task.decide(best.predictor, best.out_of_fold, source)
    judged, verdicts = validate(trained, source, plan, splits, validating)

    describing.named("Checking the columns")
    profile = source.inspect(
        partial(
            profile_of,
            model=best.predictor,
            policy=policy,
            metrics=judged["validation"]["metrics"],
            settings=saved_settings(plan.settings, intake.roles),
        )
    )
    model = assemble_model(
        intake.schema,
        intake.target,
        policy,
        best.predictor,
        intake.labels,
        trained.ranges,
        profile,
        plan.shape.directions,
    )
    census, diagnostics = source.census, task.diagnostics()
    findings = source.inspect(partial(weight_notices, column=intake.roles.weight))
    findings += source.inspect(partial(diagnose, leaks=partial(diagnostics.leaks, grouped=census.grouped)))
    examined, unsuited = source.inspect(
        partial(diagnostics.examine, model=best.predictor, census=census, folds=trained.folds)
    )
    findings += unsuited
    if not MODELS[plan.settings.model].curves:
        findings += source.inspect(
            partial(underfit_notices, model=best.predictor, loss=best.loss, seed=plan.settings.seed)
        )
    parameters = source.inspect(lambda sample: count_parameters(sample.features))
    sample_size, too_few = check_sample_size(
        census,
        parameters,
        best.tuned.extra_parameters,
        diagnostics.sample_size,
        source.inspect(intraclass_correlation),
    )
    findings += too_few
    stability = partial(prediction_stability, model=best.predictor, refits=best.tuned.refits, policy=policy)
    notices = [
        *verdicts,
        *about_policy,
        *findings,
        *training_notices(trained, plan, census),
        *too_few_for_ranges(census.rows, plan.settings.interval_share),
        *splits.notices,
        *intake.notices,
    ]
    wordings = Wording.for_scores(intake.target, best.loss.link, intake.schema, intake.labels)
    for table in judged.get("subgroups", []):
        table["is_input"] = name_key(table["column"]) in map(name_key, intake.schema.inputs)
    return model, {
        **headline(trained, plan, intake.target.class_labels),
        "threshold": policy.threshold,
        **describe_notices(notices, min(census.scarce_cases, sample_size.cases)),
        "labels": intake.labels,
        "cost_unit": intake.cost_unit,
        "data": _describe_data(intake) | {"prevalence": as_share("prevalence", plan.settings.prevalence)},
        "sample_size": sample_size,
        **({"interval": trained.ranges.share} if trained.ranges else {}),
        **examined,
        **({"card": Card.of(model, model.labels)} if isinstance(model.scorer, PointsScorer) else {}),
        **judged,
        **describe_training(trained, plan, grouped=intake.roles.group is not None),
        **describe_scores(best.predictor, best.tuned, wordings, intake.target.class_labels, source),
        "prediction_stability": source.inspect(stability),
        "columns": intake.columns,
        "profiles": source.inspect(lambda sample: profile_columns(diagnostics.as_one_number(sample))),
    }


def _describe_data(intake: Intake) -> dict[str, Any]:
    census, roles = intake.source.census, intake.roles
    return {
        "name": intake.name,
        "rows": census.rows,
        "weight": census.cases,
        "groups": census.groups,
        "events": round(census.events, 6) if census.classes and not census.class_cases else None,
        "target": intake.target.name,
        "positive": intake.target.positive,
        "group": roles.group,
        "sampling_weight": roles.weight if roles.surveyed else None,
        "time": roles.time,
        "baseline": roles.baseline,
        "exposure": None,
        **{it.role: it.name for it in roles.reader.companions if it.flag in roles.decision_inputs.values()},
        "simulated": False,
        "credit": None,
    }
