"""The whole job: validate the method, train on all rows, and sum up."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from costfit.assess.diagnostics import diagnose
from costfit.assess.judgement import judge
from costfit.assess.profiles import profile_columns
from costfit.assess.sample_size import check_sample_size, count_parameters
from costfit.columns.cases import weight_notices
from costfit.columns.prepare import ColumnReading, Prepared, Roles, Target
from costfit.columns.schema import Schema
from costfit.errors import Notice
from costfit.learners.protocol import Source
from costfit.losses import Absolute
from costfit.model.fitted import Model, assemble_model, wording_of
from costfit.support.progress import Progress
from costfit.workflow.effects import (
    describe_curves,
    describe_effects,
    negative_prediction_notices,
    prediction_stability,
)
from costfit.workflow.plan import Plan
from costfit.workflow.procedure import Trained, train
from costfit.workflow.splits import Splits
from costfit.workflow.summary import describe_training, headline, training_notices
from costfit.workflow.validation import line_up, pool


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

    @classmethod
    def of(cls, name: str, source: Source, roles: Roles, prepared: Prepared) -> "Intake":
        return cls(name, source, roles, prepared.schema, prepared.target, prepared.columns, prepared.notices)


def run_job(intake: Intake, plan: Plan, splits: Splits, progress: Progress) -> tuple[Model, dict[str, Any]]:
    """The model, and the contents of summary.json."""
    source, rounds = intake.source, len(splits.pairs)
    training, validating, describing = progress.divide([1, rounds, 0.1 * (1 + rounds)])
    trained = train(source, plan, training.named("Tuning and calibrating"))
    best = trained.best
    model = assemble_model(intake.schema, intake.target, plan.costs, **vars(best.predictor))
    judged, verdicts = _validate(trained, source, plan, splits, validating)

    describing.named("Checking the columns")
    census = source.census
    findings = source.inspect(partial(weight_notices, column=intake.roles.weight))
    findings += source.inspect(partial(diagnose, task=intake.target.task, grouped=census.grouped))
    parameters = source.inspect(lambda sample: count_parameters(sample.features))
    sample_size, too_few = check_sample_size(census, parameters, best.tuned.extra_parameters, plan.is_outcome)
    findings += too_few + source.inspect(partial(negative_prediction_notices, model=best.predictor))
    stability = partial(
        prediction_stability, model=best.predictor, refits=best.tuned.refits, costs=plan.costs
    )
    notices = [*verdicts, *findings, *training_notices(trained, plan), *splits.notices, *intake.notices]
    return model, {
        **headline(trained, plan),
        "warnings": notices,
        "data": _describe_data(intake, plan),
        "sample_size": sample_size,
        **judged,
        **describe_training(trained, plan),
        "effects": describe_effects(best.tuned, wording_of(model)),
        "curves": describe_curves(best.tuned),
        "prediction_stability": source.inspect(stability),
        "columns": intake.columns,
        "profiles": source.inspect(profile_columns),
    }


def _validate(
    final: Trained, source: Source, plan: Plan, splits: Splits, progress: Progress
) -> tuple[dict[str, Any], Sequence[Notice]]:
    """Repeat the method on each set of training rows, and judge it on the rows that were held out."""
    rounds = len(splits.pairs)
    validation: dict[str, Any] = {
        "method": splits.method,
        "rows": 0,
        "groups": 0,
        "folds": rounds,
        "metrics": {},
    }
    if not rounds:
        return {"validation": validation}, []
    parts, rule_columns, choices = [], [], []
    for number, (pair, stretch) in enumerate(
        zip(splits.pairs, progress.divide([1] * rounds), strict=True), 1
    ):
        training, held = pair()
        stretch = stretch.named(f"Validating, {number} of {rounds}" if rounds > 1 else "Validating")
        trained = final if training is source else train(training, plan, stretch)
        field = line_up(trained, training, plan)
        parts.append(held.inspect(field.predict))
        choices.append(trained.chosen)
        rule_columns.append(field.one_column)
        validation["rows"] += held.census.rows
        validation["groups"] += held.census.groups
    quantile = isinstance(final.best.loss, Absolute)
    judgement = judge(pool(parts), plan.costs, plan.settings.seed, quantile, plan.settings.wants_mean)
    validation["choices"] = {name: [each[name] for each in choices] for name in final.chosen}
    validation |= {"metrics": judgement.metrics, **({"note": source.caveat} if source.caveat else {})}
    sections = {"validation": validation, **judgement.sections}
    if plan.is_outcome:
        sections["one_column"] = {"column": max(rule_columns, key=rule_columns.count)}
    return sections, judgement.notices


def _describe_data(intake: Intake, plan: Plan) -> dict[str, Any]:
    census = intake.source.census
    return {
        "name": intake.name,
        "rows": census.rows,
        "weight": census.cases,
        "groups": census.groups,
        "events": round(census.events, 6) if plan.is_outcome else None,
        "target": intake.target.name,
        "positive": intake.target.positive,
        "group": intake.roles.group,
        "sampling_weight": intake.roles.weight if intake.roles.surveyed else None,
        "time": intake.roles.time,
        "simulated": False,
        "credit": None,
    }
