"""Cutting a table into a shard for each worker thread, and each shard into blocks that fit in memory.

Cuts follow row numbers alone: large files are split, small ones share a block and empty ones are skipped.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
import polars as pl
from msgspec import Struct

from costfit.errors import CostfitError
from costfit.options.calls import ReadOptions
from costfit.solvers.design.stored import cut
from costfit.sources.cluster import scratch
from costfit.sources.cluster.partitions import Partition, is_dask_frame, list_files, start_frame
from costfit.sources.cluster.rounds import Pool, open_pool
from costfit.sources.cluster.scratch import T
from costfit.support.arrays import Ints
from costfit.tables import parquet
from costfit.tables.notation import Notation
from costfit.tables.table import Table

# Only the driver reads these sizes.
BLOCK_CELLS = 4_000_000
"""The most that a worker's thread holds at a time: 32 MB of numbers."""
SHARD_CELLS = 2_000_000
"""The least that is worth a task of its own: a pass over fewer takes less time than a round."""
SAMPLE_ROWS = 200_000
"""Gives an AUC to about ±0.004 with 10% events."""
SAMPLE_CELLS = 4_000_000
"""One worker holds the sample, so it is no larger than a block."""
LEAST_SAMPLE_ROWS = 10_000
"""Keeps the sample of a very wide table large enough to judge a model."""

Types = dict[str, pl.DataType]

_CELLS_BESIDE_COLUMNS = 4  # a row's weight, fold, number and key


def sample_rows(columns: int) -> int:
    """How many rows one worker is given to look at."""
    return min(SAMPLE_ROWS, max(SAMPLE_CELLS // columns, LEAST_SAMPLE_ROWS))


class Piece(Struct, frozen=True):
    """Some neighbouring rows of one partition."""

    partition: Partition
    start: int
    length: int
    first_row: int
    """The partition's place in the whole table."""

    def read(self, types: Types, notation: Notation) -> Table:
        """The rows, numbered within their partition, with the columns in the table's order and types."""
        frame = self.partition.read(self.start, self.length)
        with parquet.explained(self.partition):
            columns = {name: frame.get_column(name).alias("").cast(kind) for name, kind in types.items()}
        numbers = np.arange(self.start, self.start + self.length) + 1
        return Table(pl.DataFrame(columns), str(self.partition), (), numbers, notation)

    def rows_of(self, table: Table) -> Ints:
        """Where the rows that are left of this piece stand in the whole table."""
        assert table.row_numbers is not None
        return self.first_row + table.row_numbers


class Block(Struct, frozen=True):
    """What a thread works on at one time."""

    job: str
    index: int
    pieces: tuple[Piece, ...]

    def cached(self, slot: str, version: str, build: Callable[[], T]) -> T:
        return scratch.cached(self.job, self.index, slot, version, build)


class Layout(Struct, frozen=True):
    shards: list[list[Block]]
    types: Types
    rows: int

    @property
    def blocks(self) -> int:
        return sum(map(len, self.shards))


def lay_out(pool: Pool, partitions: Sequence[Partition], name: str) -> Layout:
    """Measure the partitions, in one round, and check that their columns agree."""
    shares = [partitions[share] for share in cut(slice(0, len(partitions)), min(pool.slots, len(partitions)))]
    schemas, heights = zip(*pool.add_up(shares, lambda part: [part.describe()], _extended), strict=True)
    described = list(zip(partitions, schemas, strict=True))
    # Writers often give an empty partition no columns, or the wrong types.
    filled = [each for each, height in zip(described, heights, strict=True) if height]
    types = parquet.agreed_types(filled or described[:1], name)
    starts = np.cumsum([0, *heights])
    rows = int(starts[-1])
    cells = rows * (len(types) + _CELLS_BESIDE_COLUMNS)
    shards = max(1, min(pool.slots, cells // SHARD_CELLS, rows))
    each = max(1, math.ceil(cells / shards / BLOCK_CELLS))
    blocks = [
        Block(pool.job, index, tuple(_pieces(partitions, starts, span)))
        for index, span in enumerate(cut(slice(0, rows), shards * each))
    ]
    return Layout([blocks[share] for share in cut(slice(0, len(blocks)), shards)], types, rows)


def _extended(known: list[tuple[pl.Schema, int]], more: list[tuple[pl.Schema, int]]) -> object:
    """Equal schemas become one object, which is then sent once."""
    usual = known[0][0]
    known += [(usual if schema == usual else schema, rows) for schema, rows in more]
    return known


def _pieces(partitions: Sequence[Partition], starts: Ints, span: slice) -> Iterator[Piece]:
    first, last = np.searchsorted(starts, [span.start + 1, span.stop])
    for index in range(first - 1, last):
        origin = int(starts[index])
        start, stop = max(span.start, origin), min(span.stop, int(starts[index + 1]))
        if start < stop:
            yield Piece(partitions[index], start - origin, stop - start, origin)


class OpenTable(Struct, frozen=True):
    pool: Pool
    layout: Layout
    header: Table
    """The table's name, columns, notices and notation, without a row."""
    partitions: int


@contextmanager
def open_table(table: Any, cluster: Any, options: ReadOptions | None = None) -> Iterator[OpenTable]:
    """Connect and measure the table. What can be refused without a cluster is refused first."""
    options = options or ReadOptions()
    for name in ("sheet", "encoding", "separator", "header"):
        if getattr(options, name) is not None:
            raise CostfitError(f"--{name} is not for a cluster: it reads Parquet. Leave it out.")
    files, notices = ([], ()) if is_dask_frame(table) else list_files(table)
    name = str(table) if files else "the Dask frame"
    notation = Notation(decimal=options.decimal, date_order=options.date_order)
    with open_pool(cluster) as pool:
        futures = {} if files else start_frame(table, pool.client)
        partitions: Sequence[Partition] = files or list(futures)
        layout = lay_out(pool, partitions, name)
        header = Table(pl.DataFrame(schema=layout.types), name, notices, notation=notation)
        yield OpenTable(pool, layout, header, len(partitions))
