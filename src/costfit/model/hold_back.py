"""`predict --hold-back`: drawing some of the flagged rows to go without the action.

The draw can be audited. Join the seed and the kept values, in the order of their columns' names, with the
character U+001F. A row is held back if the first six bytes of that text's SHA-256, as a fraction of 2⁴⁸,
are below the share. Text is trimmed and in lower case, `007` and `7.0` are `7`, and a date is `2024-03-01`.
A date written as `01/03/2024` counts as text.
"""

import math
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from datetime import datetime
from decimal import Context, Decimal
from hashlib import sha256
from itertools import chain, pairwise
from statistics import NormalDist
from typing import Self

import numpy as np
import polars as pl
from msgspec import Struct

from costfit.errors import CostfitError, Notice
from costfit.options.calls import PredictOptions
from costfit.policies.flagging import Flagging
from costfit.policies.policy import Policy
from costfit.support.arrays import Floats
from costfit.support.checks import as_share
from costfit.support.wording import percent
from costfit.tables.cells import MISSING_VALUES, cell_text, count_rows, tidy
from costfit.tables.table import Table, name_key

POWER = 0.8
EXAMPLE_PREVENTS = 0.2  # where the costs state no share
FEWEST_DRAWS = 20  # unless most rows have their own
_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d{1,3})?")


class HoldBack(Struct, frozen=True):
    share: float
    seed: int
    prevents: float | None

    @classmethod
    def of(cls, options: PredictOptions, task: str, decision: Policy) -> Self | None:
        if (share := as_share("hold_back", options.hold_back)) is None:
            return None
        if task != "classification" or not isinstance(decision, Flagging):
            raise CostfitError(
                "--hold-back is for a model of a yes-or-no outcome, and this is not one. Leave it out."
            )
        if share in (0, 1):
            raise CostfitError(
                f"--hold-back is {options.hold_back}, so one arm of the trial would be empty. Give a share "
                "between 0 and 1, such as 10%."
            )
        if not options.keep:
            raise CostfitError(
                "--hold-back needs --keep, whose values fix each row's draw. Give it a column that names "
                "each case."
            )
        return cls(share, options.seed, decision.prevents)

    def tickets(self, table: Table, keep: Sequence[str] | str, flag: pl.Series) -> pl.Series:
        """For each flagged row, a number from 0 to 1. It waits in the column `trial` until `marked`.

        Trials under way depend on this recipe, which the top of this file states. It must never change.
        """
        rows = flag.eq(1).arg_true()
        names = sorted(table.find_all(keep), key=name_key)
        keys = zip(*(_spelled(table, name, rows) for name in names), strict=True)
        digests = (sha256("\x1f".join([str(self.seed), *key]).encode()).digest() for key in keys)
        tickets = np.full(len(table), np.nan)
        tickets[rows.to_numpy()] = [int.from_bytes(digest[:6]) / 2**48 for digest in digests]
        return pl.Series("trial", tickets, nan_to_null=True)

    def holds(self, batch: pl.DataFrame) -> pl.Series:
        return batch["trial"] < self.share

    def marked(
        self, batches: Iterable[pl.DataFrame], tell: Callable[[list[Notice]], object]
    ) -> Iterator[pl.DataFrame]:
        """The same batches, with the flagged rows split into the two arms."""
        drawn, events = [np.empty(0)], 0.0
        for batch, following in pairwise(chain(batches, [None])):
            assert batch is not None
            listed = batch["flag"].eq_missing(1)
            drawn.append(batch["trial"].filter(listed).to_numpy())
            events += float(batch["risk"].filter(listed).sum())
            if following is None:  # before the last batch is given, so that a refused list is not whole
                tell(self._notices(np.concatenate(drawn), events))
            arm = (~self.holds(batch)).cast(pl.Int64)
            final = {
                "flag": arm.zip_with(listed, batch["flag"]).alias("flag"),
                "trial": arm.zip_with(listed, arm.clear(len(arm))),
            }
            yield pl.DataFrame([final.get(column.name, column) for column in batch])

    def _notices(self, tickets: Floats, events: float) -> list[Notice]:
        rows, draws = len(tickets), len(np.unique(tickets))
        if not events:
            return []
        shared = f"The columns of --keep take {draws:,} distinct values in the {count_rows(rows)} of the draw"
        if draws < FEWEST_DRAWS <= rows / 2:
            raise CostfitError(f"{shared}, too few for a trial. Keep a column that names each case.")
        prevents = self.prevents or EXAMPLE_PREVENTS
        needed = cases_needed(events / rows, prevents, self.share)
        notices = [
            Notice(
                "held_back",
                f"Held back: {np.sum(tickets < self.share):,} of the {count_rows(rows)} in the draw. If "
                f"acting prevents {percent(prevents)} of events, it takes about {needed:,} cases in the draw "
                f"for an {POWER:.0%} chance to tell that from none.",
                "Record the column trial, and give it to check --trial once the outcomes are known.",
            )
        ]
        if draws < rows:
            advice = "Keep a column that names each case, or allow for more cases and fit with --group."
            notices.append(Notice("shared_draw", f"{shared}, and equal rows share an arm.", advice))
        return notices


def cases_needed(risk: float, prevents: float, held: float) -> int:
    """In both arms together, for a two-sided test of two proportions at 5%."""
    rates, shares = risk * np.array([1, 1 - prevents]), np.array([held, 1 - held])
    pooled = shares @ rates
    if_none, if_real = (np.sqrt(np.sum(rate * (1 - rate) / shares)) for rate in (pooled, rates))
    return math.ceil(
        ((NormalDist().inv_cdf(0.975) * if_none + NormalDist().inv_cdf(POWER) * if_real) / (risk * prevents))
        ** 2
    )


def _spelled(table: Table, column: str, rows: pl.Series) -> list[str]:
    """Some cells, each spelled one way whatever kind of file held it."""
    cells = table.frame.get_column(column)
    cells = cells if cells.dtype.is_float() else table.cells(column)  # widening would add digits
    return [_spelling(text or "") for text in cells.gather(rows).cast(pl.String)]


def _spelling(text: str) -> str:
    text = tidy(text)
    if _NUMBER.fullmatch(lower := text.lower()):
        return f"{Decimal(text).normalize(Context(prec=len(text))):f}" if Decimal(text) else "0"
    if re.match(r"\d{4}-\d\d-\d\d", text):
        with suppress(ValueError):
            return cell_text(datetime.fromisoformat(text))
    return "" if lower in MISSING_VALUES else lower
