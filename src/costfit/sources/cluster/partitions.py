"""Where the rows come from: Parquet files, or the partitions of a Dask frame."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

import dask
import polars as pl
from distributed import Client, Future, get_worker, worker_client
from msgspec import Struct

from costfit.errors import CostfitError, Notice
from costfit.sources.cluster.scratch import T
from costfit.tables import frames, parquet
from costfit.tables.reading import explaining_unreadable
from costfit.tables.stat_files import stat_format


class File(Struct, frozen=True):
    """A Parquet file that every worker can read under the same path."""

    path: Path
    root: Path

    def __str__(self) -> str:
        return str(self.path)

    def describe(self) -> tuple[pl.Schema, int]:
        """Its columns and its number of rows."""
        scan = self._scan()
        with parquet.explained(self):
            empty = pl.DataFrame(schema=scan.collect_schema())
            schema = frames.as_frame(empty).schema if empty.width else empty.schema
            return schema, scan.select(pl.len()).collect().item()

    def read(self, start: int, length: int) -> pl.DataFrame:
        scan = self._scan()
        with parquet.explained(self):
            frame = scan.slice(start, length).collect()
        if frame.height != length:
            raise CostfitError(f"{self} changed while it was being read. Start again once it is complete.")
        return frames.as_frame(frame)

    def _scan(self) -> pl.LazyFrame:
        if not os.access(self.path, os.R_OK):
            raise CostfitError(
                f"The worker at {get_worker().address} cannot read {self}. "
                "Put the table where every worker finds it under the same path."
            )
        return parquet.scan_file(self.path, self.root)


class FramePart(Struct, frozen=True):
    """A partition that Dask holds, and computes again if it is lost.

    It is named by its key rather than made an argument of each round, or Dask would load it every time.
    """

    key: str
    number: int

    def __str__(self) -> str:
        return f"partition {self.number} of the Dask frame"

    def describe(self) -> tuple[pl.Schema, int]:
        return self._apply(lambda frame: (frame.schema, frame.height))

    def read(self, start: int, length: int) -> pl.DataFrame:
        return self._apply(lambda frame: frame.slice(start, length))

    def _apply(self, function: Callable[[pl.DataFrame], T]) -> T:
        """In a task of its own: the scheduler reports to a client only on what that client has submitted."""
        with worker_client() as client:
            try:
                return client.submit(function, Future(self.key, client), pure=False).result()
            except Exception as error:  # whatever the user's own graph raised
                raise CostfitError(
                    f"Dask could not compute {self}: {error!r:.300}. Mend the frame."
                ) from error


Partition = File | FramePart


def is_dask_frame(table: Any) -> bool:
    return all(hasattr(type(table), name) for name in ("__dask_graph__", "to_delayed", "columns"))


def list_files(table: Any) -> tuple[list[File], tuple[Notice, ...]]:
    """The Parquet files at a path, and a notice of any skipped. Any other kind of table is refused."""
    advice = "--cluster reads a Parquet file, a folder of them or a Dask frame. Convert it, or omit the flag."
    if not isinstance(table, str | os.PathLike):
        raise CostfitError(f"The table is a {type(table).__name__} in this process, but {advice}")
    path = Path(table).expanduser().absolute()
    with explaining_unreadable(Path(table)):
        path.stat()  # fails for a file that is not there
        if kind := stat_format(path):
            raise CostfitError(f"{table} is {kind.noun}, and {advice}")
        if not path.is_dir() and not parquet.is_parquet(path):
            raise CostfitError(f"{table} is not a Parquet file, and {advice}")
        files, notices = parquet.list_parquet(path)
    return [File(file, path) for file in files], notices


def start_frame(frame: Any, client: Client) -> dict[FramePart, Future]:
    """Have the workers compute each partition. They keep it for as long as its future lives."""
    futures = client.compute([dask.delayed(_converted)(part) for part in frame.to_delayed()])
    return {FramePart(future.key, number): future for number, future in enumerate(futures)}


class _SizedFrame(pl.DataFrame):
    """A frame that tells Dask its size, so that a worker knows when to spill it to disk."""

    def __sizeof__(self) -> int:
        return int(self.estimated_size())


def _converted(partition: Any) -> pl.DataFrame:
    return _SizedFrame(frames.as_frame(partition))
