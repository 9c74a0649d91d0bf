"""`costfit predict` and `costfit explain`: the commands that use a saved model."""

from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from costfit.cli import options as shared
from costfit.cli.options import option
from costfit.cli.streams import results_are_read
from costfit.cli.terminal import say, warn
from costfit.errors import CostfitError, Notice

if TYPE_CHECKING:
    import polars as pl

    from costfit.model.fitted import Model
    from costfit.tables.options import ReadOptions
    from costfit.tables.reading import Table


def predict(
    model: shared.ModelArgument,
    table: shared.TableArgument,
    out: Annotated[
        Path | None, option("FILE", "Write .csv, .tsv, .parquet or .xlsx, and print nothing.")
    ] = None,
    keep: Annotated[list[str] | None, option("COLUMN", "Copy this column to the output. Repeatable.")] = None,
    explain: Annotated[bool, typer.Option("--explain", help="Add each row's largest contributions.")] = False,
    sheet: shared.Sheet = None,
    decimal: shared.Decimal = None,
    encoding: shared.Encoding = None,
    separator: shared.Separator = None,
    header: shared.Header = None,
    all_rows: shared.AllRows = False,
    date_order: shared.DateOrder = None,
    cluster: shared.Cluster = None,
) -> None:
    """Print risk,flag or prediction for each row of a table, in order.

    \b
    Example:
      costfit predict out/model.json new.csv --keep patient --out calls.csv
    """
    given = dict(locals())

    from costfit.model.file import load
    from costfit.support.files import check_output
    from costfit.tables.options import ReadOptions
    from costfit.tables.reading import stream_table

    fitted, options = load(model), ReadOptions.among(given)
    if cluster is not None:
        warn(_on_cluster(fitted, table, out, cluster, keep or [], explain, options))
        return
    if out is not None:
        check_output(out, [model, model / "model.json", table])
    batches = stream_table(table, wanted=fitted.schema.names, **vars(options))
    with suppress(BrokenPipeError):  # the reader has what it wanted, as with `| head`
        warn(_streamed(fitted, batches, out, keep or [], explain))


def _streamed(
    model: "Model", batches: Iterable["Table"], out: Path | None, keep: list[str], explain: bool
) -> list[Notice]:
    from costfit.model.fitted import predict_batch
    from costfit.model.prediction import surprise_notices
    from costfit.tables.writing import write_batches

    surprises: Counter[tuple[str, str]] = Counter()
    notices: dict[Notice, None] = {}

    def predictions() -> Iterator["pl.DataFrame"]:
        for batch in batches:
            frame, found = predict_batch(model, batch, keep, explain)
            surprises.update(found)
            notices.update(dict.fromkeys(batch.notices))
            yield frame
            if not results_are_read():
                raise BrokenPipeError

    write_batches(predictions(), out)
    return [*notices, *surprise_notices(surprises)]


def _on_cluster(
    model: "Model",
    table: Path,
    out: Path | None,
    cluster: str,
    keep: list[str],
    explain: bool,
    options: "ReadOptions",
) -> list[Notice]:
    from costfit.sources.cluster import require_dask

    if out is None:
        raise CostfitError("With --cluster, the workers write Parquet files. Name their folder with --out.")
    require_dask()
    from costfit.sources.cluster.predicting import predict_on_cluster

    return predict_on_cluster(model, table, out, cluster, keep, explain, options)


def explain(model: shared.ModelArgument) -> None:
    """Say what a model's coefficients mean, in the table's own units.

    \b
    Example:
      costfit explain out/model.json
    """
    from costfit.model.file import load

    for sentence in load(model).explain():
        say(sentence)
