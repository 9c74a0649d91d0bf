"""The job for a table on a cluster."""

from dataclasses import asdict, replace
from typing import Any

from costfit.errors import CostfitError
from costfit.model.fitted import Model
from costfit.options.calls import ReadOptions
from costfit.sources.cluster.layout import OpenTable, open_table
from costfit.sources.cluster.reading import Selection
from costfit.sources.cluster.source import ClusterSource
from costfit.sources.cluster.survey import recount, survey
from costfit.support.progress import Progress
from costfit.workflow.job import Intake, run_job
from costfit.workflow.request import Request
from costfit.workflow.splits import split_by_folds


def fit_on_cluster(request: Request, cluster: Any, progress: Progress) -> tuple[Model, dict[str, Any]]:
    """Settle how the columns are read, choose how to validate, and run the job."""
    progress.named("Reading the table")
    with open_table(request.table, cluster, ReadOptions.among(request.settings)) as table:
        header, roles = table.header, request.roles.resolve(table.header)
        if not table.layout.rows:
            raise CostfitError(f"{header.name} has columns and no rows. Give a table with data.")
        found = survey(table.pool, table.layout, header, roles)
        request = replace(request, roles=replace(request.roles, group=found.prepared.group))
        plan = request.plan(header, found.prepared)
        source = ClusterSource(
            table.pool, table.layout, Selection(found.reading), request.settings.seed, plan.task.binning
        )
        prepared = found.prepared if found.complete else recount(found.prepared, source)
        source = plan.task.population(source)
        intake = Intake.of(header.name, source, request, prepared)
        model, summary = run_job(intake, plan, split_by_folds(source, plan), progress)
        return model, summary | {"cluster": _describe(table, source)}


def _describe(table: OpenTable, source: ClusterSource) -> dict[str, Any]:
    return {
        "workers": len(table.pool.threads),
        "threads": table.pool.slots,
        "partitions": table.partitions,
        "blocks": table.layout.blocks,
        **asdict(table.pool.traffic),
        "note": source.caveat,
    }
