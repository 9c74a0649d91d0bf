"""`costfit predict` and `costfit explain`: the commands that use a saved model."""

from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from costfit.cli import options as shared
from costfit.cli.options import option
from costfit.cli.streams import results_are_read
from costfit.cli.terminal import say, warn
from costfit.errors import CostfitError, Notice

if TYPE_CHECKING:
    import polars as pl

    from costfit.model.batches import PredictionJob
    from costfit.tables.options import ReadOptions
    from costfit.tables.reading import Table


def predict(
    model: shared.ModelArgument,
    table: shared.TableArgument,
    out: Annotated[
        Path | None, option("FILE", "Write .csv, .tsv, .parquet or .xlsx, and print nothing.", shared.OUTPUT)
    ] = None,
    keep: Annotated[
        list[str] | None, option("COLUMN", "Copy this column to the output. Repeatable.", shared.OUTPUT)
    ] = None,
    explain: Annotated[
        bool, shared.switch("--explain", "Add each row's largest contributions.", shared.OUTPUT)
    ] = False,
    reasons: Annotated[
        int, option("N", "Add, in words, what raises each row's risk most.", shared.OUTPUT)
    ] = 0,
    labels: shared.LabelTable = None,
    top: Annotated[
        int | None, option("N", "Flag the N rows of this table that save most.", shared.LIMITS)
    ] = None,
    miss_cost: shared.MissCost = None,
    false_alarm_cost: shared.FalseAlarmCost = None,
    event_cost: shared.EventCost = None,
    action_cost: shared.ActionCost = None,
    prevents: shared.Prevents = None,
    capacity: shared.Capacity = None,
    cost_matrix: shared.CostMatrix = None,
    horizon: shared.Horizon = None,
    sheet: shared.Sheet = None,
    decimal: shared.Decimal = None,
    encoding: shared.Encoding = None,
    separator: shared.Separator = None,
    header: shared.Header = None,
    all_rows: shared.AllRows = False,
    date_order: shared.DateOrder = None,
    cluster: shared.Cluster = None,
) -> None:
    """Print risk,flag or prediction for each row of a table, in order. Costs default to the model's.

    \b
    Example:
      costfit predict out/model.json new.csv --keep patient --top 40 --reasons 3 --out calls.csv
    """
    given = dict(locals())

    from costfit.model.batches import PredictionJob
    from costfit.model.fitted import load
    from costfit.support.files import check_output
    from costfit.tables.options import ReadOptions
    from costfit.tables.reading import stream_table

    job, options = PredictionJob.of(load(model), given), ReadOptions.among(given)
    if cluster is not None:
        warn(_on_cluster(job, table, out, cluster, options))
        return
    if out is not None:
        check_output(out, [model, model / "model.json", table, labels, cost_matrix])
    batches = stream_table(table, wanted=list(job.model.schema.inputs), **vars(options))
    with suppress(BrokenPipeError):  # the reader has what it wanted, as with `| head`
        warn(_streamed(job, batches, out))


def _streamed(job: "PredictionJob", batches: Iterable["Table"], out: Path | None) -> list[Notice]:
    from costfit.model.prediction import surprise_notices
    from costfit.model.shortlist import shortlisted
    from costfit.tables.writing import write_batches

    surprises: Counter[tuple[str, str]] = Counter()
    notices: dict[Notice, None] = {}

    def predictions() -> Iterator["pl.DataFrame"]:
        for batch in batches:
            frame, found = job.run(batch)
            surprises.update(found)
            notices.update(dict.fromkeys(batch.notices))
            yield frame
            if not results_are_read():
                raise BrokenPipeError

    frames = predictions()
    if job.top is not None:
        frames = shortlisted(frames, job.top, lambda found: notices.update(dict.fromkeys(found)))
    write_batches(frames, out)
    return [*notices, *surprise_notices(surprises)]


def _on_cluster(
    job: "PredictionJob", table: Path, out: Path | None, cluster: str, options: "ReadOptions"
) -> list[Notice]:
    from costfit.sources.cluster import require_dask

    if out is None:
        raise CostfitError("With --cluster, the workers write Parquet files. Name their folder with --out.")
    require_dask()
    from costfit.sources.cluster.predicting import predict_on_cluster

    return predict_on_cluster(job, table, out, cluster, options)


def explain(
    model: shared.ModelArgument,
    every: Annotated[
        bool, shared.switch("--all", "List every effect of a large model.", shared.OUTPUT)
    ] = False,
    labels: shared.LabelTable = None,
) -> None:
    """Say what a model's coefficients mean, in the table's own units.

    \b
    Example:
      costfit explain out/model.json
    """
    from costfit.model.fitted import load

    for sentence in load(model).explain(all=every, labels=labels):
        say(sentence)
