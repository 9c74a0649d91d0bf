"""`predict --top`: ranking a whole table whose results wait on disk, with two numbers a row in memory."""

import tempfile
from collections.abc import Callable, Iterable, Iterator
from itertools import chain
from pathlib import Path
from typing import Self

import numpy as np
import polars as pl
from msgspec import Struct

from costfit.errors import Notice
from costfit.model.hold_back import HoldBack
from costfit.policies.flagging import Flagging
from costfit.policies.policy import Scored
from costfit.support.arrays import Ints
from costfit.support.files import explaining_failure
from costfit.tables.cells import count_rows


def unranked(decision: Flagging, rows: Scored) -> list[pl.Series]:
    """A batch's results. Until all are known, `flag` says who pays, and `rank` holds the score."""
    return [*decision.results(rows)[:2], decision.expected_saving(rows), pl.Series("rank", rows.score)]


class Shortlist(Struct, frozen=True):
    rank: Ints
    """From 1, by expected saving, then by score, then in the table's order."""
    top: int
    ranked: int
    """How many rows have a risk."""
    paying: int
    passed: int
    """How many rows are held back on the way down to `top` others."""

    @classmethod
    def of(cls, batches: Iterable[pl.DataFrame], top: int, hold_back: HoldBack | None) -> Self:
        savings, scores, held, ranked, paying = [], [], [], 0, 0
        for batch in batches:
            savings.append(-batch["expected_saving"].to_numpy())
            scores.append(-batch["rank"].to_numpy())
            ranked += batch["expected_saving"].count()
            paying += int(batch["flag"].sum())
            if hold_back:
                held.append(hold_back.holds(batch).fill_null(False).to_numpy())
        keys = np.concatenate(scores), np.concatenate(savings)
        del savings, scores
        order = np.lexsort(keys)  # a row with no risk has NaN, which comes last
        del keys
        rank = np.empty(len(order), np.min_scalar_type(len(order)))
        rank[order] = np.arange(1, len(order) + 1, dtype=rank.dtype)
        places = np.sort(rank[np.concatenate(held)]) if held else rank[:0]
        return cls(rank, top, ranked, paying, int(np.sum(places - np.arange(len(places)) <= top)))

    def mark(self, batch: pl.DataFrame, start: int) -> pl.DataFrame:
        """The final flags and ranks of the batch that begins at row `start`."""
        rank = pl.Series("rank", self.rank[start : start + batch.height], pl.Int64)
        rank = rank.zip_with(batch["flag"].is_not_null() & batch["rank"].is_not_null(), rank.clear(len(rank)))
        depth = min(self.top + self.passed, self.ranked)
        flag = batch["flag"] * (rank <= depth).fill_null(False).cast(pl.Int64)
        return pl.DataFrame([{"flag": flag, "rank": rank}.get(column.name, column) for column in batch])

    def notices(self) -> list[Notice]:
        if self.paying >= min(self.top + self.passed, self.ranked):
            return []
        message = (
            f"There is room for {self.top:,}, but at these costs acting pays for {count_rows(self.paying)}."
        )
        message += f" Of those, {self.passed:,} are held back." if self.passed else ""
        return [Notice("capacity_unused", message, "The rest would lose. Their ranks show who comes next.")]


def shortlisted(
    batches: Iterable[pl.DataFrame],
    top: int,
    tell: Callable[[list[Notice]], object],
    hold_back: HoldBack | None = None,
) -> Iterator[pl.DataFrame]:
    """The same batches, ranked. All but the last wait in files, since a pipe can be read only once."""
    parts: list[Path] = []
    last: list[pl.DataFrame] = []
    with explaining_failure("A temporary file"), tempfile.TemporaryDirectory(prefix="costfit-") as folder:

        def saved() -> Iterator[pl.DataFrame]:
            for batch in batches:
                if last:
                    parts.append(Path(folder, str(len(parts))))
                    with parts[-1].open("wb") as file:
                        last.pop().write_ipc_stream(file)
                last.append(batch)
                yield batch

        shortlist, start = Shortlist.of(saved(), top, hold_back), 0
        tell(shortlist.notices())
        for batch in chain(map(pl.read_ipc_stream, parts), last):
            yield shortlist.mark(batch, start)
            start += batch.height
