"""The job for a table that fits in this machine's memory."""

from dataclasses import replace
from typing import Any

from costfit.columns.cases import group_copies, overlap_notices
from costfit.columns.encoding import Encoding
from costfit.columns.prepare import Prepared, prepare, prepare_like
from costfit.columns.sample import Sample
from costfit.model.fitted import Model
from costfit.model.surprises import surprise_notices
from costfit.sources.memory import MemorySource
from costfit.support.limits import check_memory
from costfit.support.progress import Progress
from costfit.workflow.job import Intake, run_job
from costfit.workflow.plan import Plan
from costfit.workflow.request import Request
from costfit.workflow.splits import Splits, split_by_folds, split_by_time
from costfit.workflow.trends import without_idle_time

# Peak memory of a fit, as measured by benchmarks/tables.py.
BYTES_A_CELL = 40
BYTES_A_ROW = 400
BYTES_ANYWAY = 150_000_000  # compiled kernels, curvature and the report


def fit_in_memory(request: Request, progress: Progress) -> tuple[Model, dict[str, Any]]:
    """Read the table, choose how to validate, and run the job."""
    progress.named("Reading the table")
    intake, plan, splits = _read(request)
    return run_job(intake, plan, splits, progress)


def _read(request: Request) -> tuple[Intake, Plan, Splits]:
    """A function of its own, so that the table's text is freed before the fit."""
    table = request.read()
    prepared = prepare(table, request.roles)
    request = replace(request, roles=replace(request.roles, group=prepared.group))
    plan = request.plan(table, prepared)
    check_memory(bytes_needed(prepared.sample), f"Fitting {table.name}")
    prepared = without_idle_time(prepared, plan)
    sample, copies = group_copies(prepared.sample)
    prepared = replace(prepared, sample=sample, notices=(*copies, *prepared.notices))
    source = plan.task.population(MemorySource(sample, prepared.target.classes))
    if request.settings.test is not None:
        splits = _external(source, request, prepared, plan)
    elif request.roles.time is not None:
        splits = split_by_time(source, request.roles.time)
    else:
        splits = split_by_folds(source, plan)
    return Intake.of(table.name, source, request, prepared), plan, splits


def _external(source: MemorySource, request: Request, prepared: Prepared, plan: Plan) -> Splits:
    table = request.read_test()
    test = prepare_like(table, request.roles, prepared)
    held = plan.task.population(MemorySource(test.sample, source.classes))
    surprises = surprise_notices(Encoding.learn(source.summaries()).surprises(test.sample.features))
    notices = [replace(each, message=f"In {table.name}: {each.message}") for each in surprises]
    overlap = overlap_notices(source.sample, test.sample)
    return Splits("external", [lambda: (source, held)], (*overlap, *test.notices, *notices))


def bytes_needed(sample: Sample) -> int:
    return BYTES_ANYWAY + len(sample) * (BYTES_A_ROW + BYTES_A_CELL * sample.features.width)
