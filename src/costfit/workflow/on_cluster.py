"""The fit of a table on a cluster."""

from typing import Any

from msgspec.structs import asdict, replace

from costfit.errors import CostfitError
from costfit.model.fitted import Model
from costfit.options.calls import ReadOptions
from costfit.report.summary import RunSection, Summary
from costfit.sources.cluster.layout import OpenTable, open_table
from costfit.sources.cluster.reading import Selection
from costfit.sources.cluster.source import ClusterSource
from costfit.sources.cluster.survey import recount, survey
from costfit.support.progress import Progress
from costfit.workflow.fit import fit_job
from costfit.workflow.plan import Request
from costfit.workflow.validation import split_by_folds


def fit_on_cluster(
    request: Request, cluster: Any, run: RunSection, progress: Progress
) -> tuple[Model, Summary]:
    """Settle how the columns are read, choose how to validate, and fit."""
    progress.named("Reading the table")
    with open_table(request.table, cluster, ReadOptions.among(request.settings)) as table:
        header, roles = table.header, request.roles.resolve(table.header)
        if not table.layout.rows:
            raise CostfitError(f"{header.name} has columns and no rows. Give a table with data.")
        found = survey(table.pool, table.layout, header, roles)
        plan = request.plan(header, found.prepared)
        source = ClusterSource(
            table.pool, table.layout, Selection(found.reading), request.settings.seed, plan.task.binning
        )
        prepared = found.prepared if found.complete else recount(found.prepared, source)
        job = request.job(header.name, plan.task, replace(prepared, rows_read=table.layout.rows), source)
        model, summary = fit_job(job, plan, split_by_folds(job.source, plan), run, progress)
        return model, replace(summary, cluster=_describe(table, job.source))


def _describe(table: OpenTable, source: ClusterSource) -> dict[str, Any]:
    return {
        "workers": len(table.pool.threads),
        "threads": table.pool.slots,
        "partitions": table.partitions,
        "blocks": table.layout.blocks,
        **asdict(table.pool.traffic),
        "note": source.caveat,
    }
