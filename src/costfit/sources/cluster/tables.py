"""Opening the user's table on a pool of workers."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import polars as pl

from costfit.errors import CostfitError
from costfit.sources.cluster.layout import Layout, lay_out
from costfit.sources.cluster.partitions import Partition, is_dask_frame, list_files, start_frame
from costfit.sources.cluster.rounds import Pool, open_pool
from costfit.tables.options import ReadOptions
from costfit.tables.reading import Table, read_table


@dataclass(frozen=True)
class OpenTable:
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
            raise CostfitError(f"--{name} is not supported on a cluster, which reads Parquet. Leave it out.")
    files, notices = ([], ()) if is_dask_frame(table) else list_files(table)
    name = str(table) if files else "the Dask frame"
    notation = read_table({"": [0]}, **vars(options)).notation
    with open_pool(cluster) as pool:
        futures = {} if files else start_frame(table, pool.client)
        partitions: Sequence[Partition] = files or list(futures)
        layout = lay_out(pool, partitions, name)
        header = Table(pl.DataFrame(schema=layout.types), name, notices, notation=notation)
        yield OpenTable(pool, layout, header, len(partitions))
