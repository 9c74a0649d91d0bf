"""Restating for all rows what the survey said about its sample of them."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace

from costfit.columns.encoding import LevelWeights, NumberSummary
from costfit.columns.prepare import ColumnReading, Prepared, describe_weights
from costfit.columns.schema import Findings, reading_notices
from costfit.errors import Notice
from costfit.sources.cluster.source import ClusterSource
from costfit.tables.cells import count_rows, quote, quote_some

_RECOUNTED = {"missing_target", "missing_group", "constant_column", "thousands_assumed", "percent_signs"}


def recount(prepared: Prepared, source: ClusterSource) -> Prepared:
    """The same columns and notices, with the figures of the whole table."""
    findings = +source.findings()
    # The survey has told of centuries, with the years.
    findings = Counter({key: rows for key, rows in findings.items() if key[0] != "century_assumed"})
    guesses = [
        replace(notice, message=f"In a sample of the rows: {notice.message}")
        for notice in prepared.notices
        if notice.code not in _RECOUNTED
    ]
    columns = tuple(_restated(column, source, findings) for column in prepared.columns)
    notices = (*_about_rows(findings), *guesses, *_constant_columns(source), *reading_notices(findings))
    return replace(prepared, columns=columns, notices=notices)


def _about_rows(findings: Findings) -> Iterator[Notice]:
    for (code, column), rows in Counter(findings).items():
        if code == "missing_target":
            message = f"Left out {count_rows(rows)} with no target in column {quote(column)}."
            yield Notice(code, message, "If a blank means that nothing happened, fill it in.")
        elif code == "missing_group":
            message = f"Column {quote(column)} is empty in {count_rows(rows)}; each is a group of its own."
            yield Notice(code, message, "Fill those cells in if the rows belong together.")


def _constant_columns(source: ClusterSource) -> Iterator[Notice]:
    if constant := [name for name, summary in source.summaries().items() if _is_constant(summary)]:
        subject = f"Column{'s' * (len(constant) > 1)} {quote_some(constant, 20)}"
        message = f"{subject}: the same in every row that counts, so no prediction can be affected."
        yield Notice("constant_column", message, "Leave such columns out with --drop.")


def _is_constant(summary: NumberSummary | LevelWeights) -> bool:
    if isinstance(summary, NumberSummary):
        return summary.missing_share in (0, 1) and summary.quantiles[0] == summary.quantiles[-1]
    return len(summary) == 1


def _restated(column: ColumnReading, source: ClusterSource, findings: Findings) -> ColumnReading:
    census = source.census
    if column.role == "group":
        about = "about " * source.groups_are_estimated
        return replace(column, detail=f"{about}{census.groups:,} groups, each kept whole")
    if column.role == "weight":
        return replace(column, detail=describe_weights(source.surveyed, census.weight))
    if (summary := source.summaries().get(column.name)) is None:
        return column
    missing = findings["missing", column.name]
    if _is_constant(summary):
        extent = "empty" if missing else "constant"
    elif isinstance(summary, NumberSummary):
        extent = f"from {summary.quantiles[0]:.6g} to {summary.quantiles[-1]:.6g}"
    else:
        levels = len(summary) - (None in summary)
        extent = f"{levels:,} level{'s' * (levels != 1)}"
    _, separator, guess = column.detail.partition("; ")  # the extent comes first, but a date has none
    detail = column.detail if column.role == "date" else extent + separator + guess
    return replace(column, detail=detail, missing=missing)
