"""A fit: train on all rows, validate the method, and sum up."""

from functools import partial
from typing import Any

from msgspec.structs import replace

from costfit.assess.coverage import too_few_for_ranges
from costfit.assess.diagnostics import diagnose
from costfit.assess.judgement import Sections
from costfit.assess.profiles import profile_columns
from costfit.assess.sample_size import check_sample_size, count_parameters, intraclass_correlation
from costfit.columns.cases import group_copies, overlap_notices, weight_notices
from costfit.columns.encoding import Encoding
from costfit.columns.folds import latest_rows
from costfit.columns.prepare import Prepared, prepare, prepare_like
from costfit.columns.sample import Sample
from costfit.errors import Notice
from costfit.learners.catalogue import MODELS
from costfit.learners.points.scorer import PointsScorer
from costfit.learners.trends import find_trends
from costfit.model.card import Card
from costfit.model.effect_table import EffectTable
from costfit.model.explanations import Wording
from costfit.model.fitted import Model
from costfit.model.profile import surprise_notices
from costfit.policies.policy import Policy
from costfit.report.summary import RunSection, Summary
from costfit.sources.memory import MemorySource
from costfit.support import second_process
from costfit.support.limits import check_memory
from costfit.support.progress import Progress
from costfit.support.threads import side_by_side
from costfit.tables.table import Table, name_key
from costfit.workflow.cohort import describe_cohort
from costfit.workflow.effects import (
    describe_scores,
    prediction_stability,
)
from costfit.workflow.pipeline import Job, build_model, with_metrics
from costfit.workflow.plan import Plan, Request
from costfit.workflow.procedure import Trained, train
from costfit.workflow.risk_interval import with_risk_interval
from costfit.workflow.second_core import has_room_to_fork, has_room_to_overlap
from costfit.workflow.summary import (
    describe_choices,
    describe_convergence,
    describe_data,
    describe_model,
    describe_terms,
    summarise,
    training_notices,
)
from costfit.workflow.underfit import underfit_notices
from costfit.workflow.validation import (
    OUTER_FOLDS,
    Splits,
    share_training,
    split_by_folds,
    split_by_time,
    train_ahead,
    validate,
)

# Peak memory of a fit, as measured by benchmarks/tables.py.
BYTES_A_CELL = 40
BYTES_A_ROW = 400
BYTES_ANYWAY = 150_000_000  # compiled kernels, curvature and the report


def fit_in_memory(request: Request, run: RunSection, progress: Progress) -> tuple[Model, Summary]:
    """Read the table, choose how to validate, and fit."""
    progress.named("Reading the table")
    job, plan, splits = _read(request)
    with second_process.kept_if(lambda: splits.trains_again and has_room_to_fork(job.source, plan)):
        return fit_job(job, plan, splits, run, progress)


def _read(request: Request) -> tuple[Job[MemorySource], Plan, Splits]:
    """A function of its own, so that the table's text is freed before the fit."""
    table = request.read()
    prepared = prepare(table, request.roles)
    plan = request.plan(table, prepared)
    check_memory(bytes_needed(prepared.sample), f"Fitting {table.name}")
    prepared = _without_idle_time(prepared, plan)
    sample, copies = group_copies(prepared.sample)
    job = request.job(
        table.name, plan.task, replace(prepared, sample=sample, notices=(*copies, *prepared.notices))
    )
    plan = replace(plan, task=job.task)
    if request.settings.test is not None:
        return job, plan, _external(job, request.read_test())
    if job.roles.time is not None:
        return job, plan, split_by_time(job.source, job.roles.time)
    return job, plan, split_by_folds(job.source, plan)


def _without_idle_time(prepared: Prepared, plan: Plan) -> Prepared:
    """Leave out a --time column that shows no trend, so that new tables need not have it.

    The earlier rows alone can keep it too. Otherwise the held-out rows could spare validation a false trend.
    """
    sample, time, dates = prepared.sample, plan.shape.time, plan.shape.dates
    if time is None or time not in dates or sample.time is None or sample.features.width == 1:
        return prepared
    source = plan.task.population(MemorySource(sample, prepared.target.classes))
    loss = next(iter(plan.task.training_losses(source).values()))
    earlier = source.where(~latest_rows(sample.time, sample.weight, 1 / OUTER_FOLDS))
    curves = MODELS[plan.settings.model].curves
    if any(
        len(rows.sample) and time in find_trends(rows.sample, dates, loss, curves)
        for rows in (source, earlier)
    ):
        detail = "; gives its trend"
    else:
        detail = "; shows no trend"
        rules = tuple(rule for rule in prepared.schema.columns if rule.name != time)
        features = sample.features.select(each for each in sample.features if each.name != time)
        schema = replace(prepared.schema, columns=rules)
        prepared = replace(prepared, sample=replace(sample, features=features), schema=schema)
    columns = (
        replace(each, detail=each.detail + detail) if each.name == time else each for each in prepared.columns
    )
    return replace(prepared, columns=tuple(columns))


def _external(job: Job[MemorySource], table: Table) -> Splits:
    source, test = job.source, prepare_like(table, job.roles, job.prepared)
    held: MemorySource = Job.of(
        table.name, job.task, job.roles, replace(job.prepared, sample=test.sample)
    ).source
    surprises = surprise_notices(Encoding.learn(source.summaries()).surprises(test.sample.features))
    notices = [replace(each, message=f"In {table.name}: {each.message}") for each in surprises]
    overlap = overlap_notices(source.sample, test.sample)
    return Splits("external", [lambda: (source, held)], (*overlap, *test.notices, *notices))


def bytes_needed(sample: Sample) -> int:
    return BYTES_ANYWAY + len(sample) * (BYTES_A_ROW + BYTES_A_CELL * sample.features.width)


def fit_job(
    job: Job[Any], plan: Plan, splits: Splits, run: RunSection, progress: Progress
) -> tuple[Model, Summary]:
    """The model and its summary, wherever the rows are."""
    source, roles, settings = job.source, job.roles, plan.settings
    schema, target = job.prepared.schema, job.prepared.target
    training, validating, describing = progress.divide([1, splits.effort, 0.1 * (1 + splits.effort)])
    overlap = has_room_to_overlap(source, plan)
    tune = partial(train, source, plan, training.named("Tuning and calibrating"))
    if second_process.is_running():
        splits = share_training(splits, plan)
    if overlap and splits.trains_again:
        trained, splits = side_by_side(tune, partial(train_ahead, splits, plan))
    else:
        trained = tune()
    best = trained.best
    wordings = Wording.for_scores(target, best.loss.link, schema, job.labels)
    judge = partial(_judge, job, plan, trained, splits, validating, describing)
    describe = partial(describe_scores, best.predictor, best.tuned, wordings, target.class_labels, source)
    if second_process.is_running():  # judging ends in a wait for it
        described, judged = describe(), judge()
    else:
        judged, described = side_by_side(judge, describe) if overlap else (judge(), describe())
    model, sections, findings = judged

    model, risk_interval, about_interval = with_risk_interval(model, best.tuned, job)
    notices = [
        *about_interval,
        *findings,
        *training_notices(trained, plan, source.census),
        *too_few_for_ranges(source.census.rows, trained.ranges.share if trained.ranges else None),
        *splits.notices,
    ]
    companions = {
        it.role: it.name for it in roles.reader.companions if it.flag in roles.decision_inputs.values()
    }
    effects = EffectTable.of(model.scorer, described["effects"], target.class_labels, source)
    model = replace(model, effects=effects)
    return model, summarise(
        job,
        model,
        run,
        notices,
        sections["sample_size"].cases,
        link=best.loss.link.name,
        costs=job.task.policy.prices,
        data=replace(describe_data(job), time=roles.time, exposure=companions.get("exposure")),
        choices=describe_choices(trained),
        model=describe_model(trained, settings, grouped=roles.group is not None),
        card=Card.of(model, model.labels) if isinstance(model.scorer, PointsScorer) else None,
        interval=trained.ranges.share if trained.ranges else None,
        risk_interval=risk_interval,
        penalty=best.tuned.settings.get("penalty"),
        tuning=best.tuned.tuning,
        convergence=describe_convergence(best.tuned, settings.solver),
        columns=job.prepared.columns,
        **describe_terms(best, target.class_labels),
        **described,
        **sections,
    )


def _judge(
    job: Job[Any], plan: Plan, trained: Trained, splits: Splits, validating: Progress, describing: Progress
) -> tuple[Model, Sections, list[Notice]]:
    """The model, and what its held-out rows and its training rows say of it."""
    model, about_policy = build_model(job, trained.calibrated)
    examine = second_process.begin(partial(_examine, job, trained, model.decision, replace(splits, ahead=())))
    validation, judged = validate(trained, model.decision, job.source, plan, splits, validating)
    for table in judged.sections.get("subgroups", []):
        table.is_input = name_key(table.column) in map(name_key, job.prepared.schema.inputs)
    describing.named("Checking the columns")
    examined, findings = examine()
    sections = {**examined, **judged.sections, "validation": validation}
    return with_metrics(model, judged.metrics), sections, [*judged.notices, *about_policy, *findings]


def _examine(
    job: Job[Any], trained: Trained, policy: Policy, splits: Splits
) -> tuple[Sections, list[Notice]]:
    """How the training rows suit the method."""
    source, best, settings = job.source, trained.best, job.task.settings
    left_alone = job.task.without_action(source, best.predictor)
    census, diagnostics = left_alone.census, job.task.diagnostics()
    findings = source.inspect(partial(weight_notices, column=job.roles.weight))
    findings += source.inspect(partial(diagnose, leaks=partial(diagnostics.leaks, grouped=census.grouped)))
    examined, unsuited = source.inspect(
        partial(diagnostics.examine, model=best.predictor, census=census, folds=trained.folds)
    )
    findings += unsuited
    if not MODELS[settings.model].curves:
        findings += left_alone.inspect(
            partial(underfit_notices, model=best.predictor, loss=best.loss, seed=settings.seed)
        )
    parameters = source.inspect(lambda sample: count_parameters(sample.features))
    sample_size, too_few = check_sample_size(
        census,
        parameters,
        best.tuned.extra_parameters,
        diagnostics.sample_size,
        source.inspect(intraclass_correlation),
    )
    profiles = left_alone.inspect(lambda sample: profile_columns(diagnostics.as_one_number(sample)))
    examined |= {"cohort": describe_cohort(job, splits), "profiles": profiles, "sample_size": sample_size}
    stability = partial(prediction_stability, model=best.predictor, refits=best.tuned.refits, policy=policy)
    return examined | {"prediction_stability": source.inspect(stability)}, findings + too_few
