"""Completing what the survey inferred from a sample with counts over all rows."""

from dataclasses import replace

from costfit.columns.describe import Extent, TableCounts, row_notices
from costfit.columns.encoding import LevelWeights, NumberSummary
from costfit.columns.known_levels import pooling_notices
from costfit.columns.prepare import TOLD_BY_GUESSES, Prepared
from costfit.columns.schema import reading_notices
from costfit.sources.cluster.source import ClusterSource


def recount(prepared: Prepared, source: ClusterSource) -> Prepared:
    """The same columns and notices, with the figures of the whole table."""
    findings, census = source.findings(), source.census
    extents = {name: _extent(each, findings["missing", name]) for name, each in source.summaries().items()}
    counts = TableCounts(extents, census.weight, source.surveyed, census.groups, source.groups_are_estimated)
    notices = (
        *row_notices(findings),
        *prepared.inferred_notices,
        *pooling_notices(findings),
        *counts.constant_columns(),
        # The survey may have missed rare stray words.
        *reading_notices(findings, skip=TOLD_BY_GUESSES),
    )
    return replace(prepared, columns=tuple(map(counts.describe, prepared.inferred_columns)), notices=notices)


def _extent(summary: NumberSummary | LevelWeights, missing: int) -> Extent:
    if not isinstance(summary, NumberSummary):
        return Extent(missing, len(summary) - (None in summary))
    bounds = summary.quantiles[0], summary.quantiles[-1]
    return Extent(missing, bounds=None if summary.missing_share == 1 else bounds)
