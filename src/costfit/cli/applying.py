"""The commands that apply a saved model: predict, explain and export."""

import sys
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from costfit.cli.flags import input_paths
from costfit.cli.streams import results_are_read
from costfit.cli.terminal import say, warn
from costfit.errors import CostfitError, Notice
from costfit.options.calls import ExplainOptions, PredictOptions, ReadOptions
from costfit.options.declaring import Checked, Heading, group, option
from costfit.options.groups import Distributed, Keeping, ModelArgument


@group
class PredictFlags(PredictOptions, Distributed, ModelArgument):
    out: Path | None = option(
        Heading.OUTPUT,
        "FILE",
        "Write .csv, .tsv, .parquet or .xlsx, and print nothing.",
        default=None,
        flag_type=Path,
    )


def predict(flags: PredictFlags) -> None:
    """Print risk,flag or prediction for each row of a table, in order. Costs default to the model's.

    \b
    Example:
      costfit predict out/model.json new.csv --keep patient --top 40 --reasons 3 --out calls.csv
    """
    from costfit.model.batches import PredictionJob
    from costfit.model.fitted import load
    from costfit.support.files import check_output
    from costfit.tables.reading import stream_table
    from costfit.tables.writing import write_batches

    job, reading = PredictionJob.of(load(flags.model), flags), ReadOptions.among(flags)
    if flags.cluster is not None:
        from costfit.sources.cluster import require_dask

        if flags.out is None:
            raise CostfitError(
                "With --cluster, the workers write Parquet files. Name their folder with --out."
            )
        require_dask()
        from costfit.sources.cluster.predicting import predict_on_cluster

        warn(predict_on_cluster(job, flags.table, flags.out, flags.cluster, reading))
        return
    if flags.out is not None:
        check_output(flags.out, input_paths(flags))
    batches = stream_table(flags.table, wanted=list(job.model.schema.inputs), **vars(reading))
    notices: list[Notice] = []
    with suppress(BrokenPipeError):  # the reader has what it wanted, as with `| head`
        write_batches(job.stream(_while_read(batches), notices), flags.out)
        warn(notices)


def _while_read(batches: Iterable[Any]) -> Iterator[Any]:
    for batch in batches:
        yield batch
        if not results_are_read():
            raise BrokenPipeError


@group
class ExplainFlags(ExplainOptions, ModelArgument):
    pass


def explain(flags: ExplainFlags) -> None:
    """Say what a model's coefficients mean, in the table's own units.

    \b
    Example:
      costfit explain out/model.json
    """
    from costfit.model.fitted import load

    for sentence in load(flags.model).explain(**vars(ExplainOptions.among(flags))):
        say(sentence)


@group
class ExportFlags(Keeping, ModelArgument, Checked):
    sql: str | None = option(
        Heading.OUTPUT, "DIALECT", "sqlite, duckdb, postgres, tsql, bigquery or snowflake.", default=None
    )
    table: str | None = option(
        Heading.OUTPUT, "NAME", "The table or view to score, such as clinic.stays.", default=None
    )
    xlsx: Path | None = option(
        Heading.OUTPUT, "FILE", "Write a workbook with live formulas.", default=None, flag_type=Path
    )


def export(flags: ExportFlags) -> None:
    """Print one SELECT that gives the columns of predict inside a database, or write a workbook.

    \b
    Examples:
      costfit export out/model.json --sql postgres --table clinic.stays --keep patient > risk.sql
      costfit export out/model.json --xlsx model.xlsx
    """
    from costfit.model.fitted import load
    from costfit.model.sql.dialects import is_control

    if flags.xlsx is not None and flags.sql is None and flags.table is None and not flags.keep:
        load(flags.model).to_xlsx(flags.xlsx)
        return
    if flags.xlsx is not None:
        raise CostfitError(
            "--sql, --table and --keep are for a query, and --xlsx is not. Export each by itself."
        )
    if flags.sql is None or flags.table is None:
        raise CostfitError("Give both --sql and --table for a query, or --xlsx for a workbook.")
    query = load(flags.model).to_sql(flags.sql, flags.table, flags.keep)
    # SQL has no escape for these within a name, and spelling them out would name another column.
    if sys.stdout.isatty() and any(map(is_control, set(query) - {"\n"})):
        raise CostfitError(
            "A name in the query holds a control character, which could steer the terminal. Send the query "
            "to a file, with > query.sql."
        )
    sys.stdout.buffer.write(f"{query}\n".encode())  # UTF-8 in any locale, or levels would not match
    sys.stdout.buffer.flush()
