"""Predictions written by the workers, as a folder of Parquet files in the order of the input."""

import re
from collections import Counter
from functools import partial
from pathlib import Path
from typing import Any

import polars as pl
from distributed import get_worker
from msgspec import Struct

from costfit.errors import CostfitError, Findings, Notice
from costfit.model.batches import PredictionJob
from costfit.model.profile import surprise_notices
from costfit.options.calls import ReadOptions
from costfit.sources.cluster.layout import Block, OpenTable, Types, open_table
from costfit.sources.cluster.survey import notation_of
from costfit.support import files
from costfit.tables.cells import quote
from costfit.tables.notation import Notation

_PART = re.compile(r"part-\d{8}\.parquet")
_MARK = {"costfit": "predictions"}


def predict_on_cluster(
    job: PredictionJob,
    table: Path,
    out: Path,
    cluster: Any,
    options: ReadOptions | None = None,
) -> list[Notice]:
    """Write the folder `out`, whole or not at all. It may replace only an earlier output of this function."""
    out = out.expanduser().absolute()
    _check_output(out, table)
    with files.replacing_folder(out) as folder, open_table(table, cluster, options) as opened:
        no_rows, _ = job.run(opened.header)  # names a column that is missing
        surprises: Findings = Counter()
        if opened.layout.rows:
            writer = _Writer(job, opened.layout.types, _notation(opened), folder)
            surprises = opened.pool.add_up(opened.layout.shards, writer.write)
        else:
            _write(no_rows, folder, 0)
        ranked = [] if job.top is None and job.hold_back is None else _finish(folder, job)
        return [*opened.header.notices, *surprise_notices(surprises), *ranked]


def _finish(folder: Path, job: PredictionJob) -> list[Notice]:
    """On the driver, a part at a time."""
    parts, notices = sorted(folder.glob("part-*.parquet")), list[Notice]()
    batches = (pl.read_parquet(part, glob=False, hive_partitioning=False) for part in parts)
    for part, batch in zip(parts, job.finished(batches, notices), strict=True):
        _write(batch, folder, int(part.stem.removeprefix("part-")))
    return notices


class _Writer(Struct, frozen=True):
    job: PredictionJob
    types: Types
    notation: Notation
    folder: Path

    def write(self, block: Block) -> Findings:
        frames, surprises = [], Findings()
        for piece in block.pieces:
            frame, found = self.job.run(piece.read(self.types, self.notation))
            frames.append(frame)
            surprises.update(found)
        if not self.folder.is_dir():
            raise CostfitError(
                f"The worker at {get_worker().address} cannot see the folder {self.folder.parent}. "
                "Give --out a place that every worker finds under the same path."
            )
        _write(pl.concat(frames), self.folder, block.index)
        return surprises


def _write(frame: pl.DataFrame, folder: Path, index: int) -> None:
    with files.replacing(folder / f"part-{index:08}.parquet") as file:  # a task may run twice
        frame.write_parquet(file, metadata=_MARK)


def _notation(opened: OpenTable) -> Notation:
    """As on one machine, the table's first rows settle how 1,234 and 01/02/2024 are read."""
    first = partial(_first_notation, opened.layout.types, opened.header.notation)
    return opened.pool.add_up([opened.layout.shards[0][:1]], first)


def _first_notation(types: Types, given: Notation, block: Block) -> Notation:
    return notation_of(pl.concat(piece.read(types, given).frame for piece in block.pieces), given)


def _check_output(out: Path, table: Path) -> None:
    real, source = out.resolve(), Path(table).expanduser().resolve()
    if real.is_relative_to(source) or source.is_relative_to(real):
        raise CostfitError(f"{out} and the input {table} overlap. Choose another place with --out.")
    if not out.exists():
        return
    if not out.is_dir():
        raise CostfitError(f"{out} is a file, but --cluster writes a folder. Choose another --out.")
    for entry in sorted(out.iterdir()):
        if not _is_our_output(entry):
            raise CostfitError(
                f"{out} holds {quote(entry.name)}, which costfit did not write, so the folder is not "
                "replaced. Give --out a new or empty folder."
            )


def _is_our_output(file: Path) -> bool:
    try:
        return bool(_PART.fullmatch(file.name)) and _MARK.items() <= pl.read_parquet_metadata(file).items()
    except (OSError, pl.exceptions.PolarsError):
        return False
