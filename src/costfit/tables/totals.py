"""Finding rows of totals and subtotals, whose numbers are the sums of other rows.

A row's marks are its wording (such as Total) and which of its label cells are blank. They only make it a
candidate. Rows with the same marks are one kind, and count as totals only if most of them equal the sum of
the block of rows above or below. So a row of data that equals a sum by chance is kept.
"""

import re
from collections import defaultdict
from collections.abc import Iterator

import numpy as np
import polars as pl

from costfit.support.arrays import Floats, Ints, Mask
from costfit.tables.cells import is_blank
from costfit.tables.header import has_gaps, over_values, row_text
from costfit.tables.numbers import LARGEST, read_numbers
from costfit.tables.table import Table

_WORD = (
    r"(?:(?:grand|sub|overall|column)[ -]?)?"
    r"(?:total(?:s|e|es|t)?|totaal|sums?|suma|somme|(?:zwischen|gesamt)?summe|(?:ins)?gesamt|alle?|overall)"
)
_ONLY = r"(?i)^\s*(?:{})\s*(?::|\(.*\))?\s*$"
TOTAL = re.compile(_ONLY.format(_WORD))
_STATISTIC = re.compile(
    _ONLY.format(rf"{_WORD}|average|avg|mean|median|(?:min|max)(?:imum)?|count|sd|st\.? ?dev|std")
)
_LABEL_COLUMNS = 8  # labels stand at the left
_SUMMED_COLUMNS = 60  # enough to recognise a total, without parsing a wide table twice
_MIN_SCORE = 3
"""High enough that chance seldom reaches it: a column that adds up scores 1; marks or a long block, ≤ 2."""
_LONG_BLOCK = 10
"""Rows in a long block: an ordinary value is seldom as large as this many others together."""
_GAPS = 2**_LABEL_COLUMNS  # a row's marks: a bit for each gap, and above these its wording
_AMONG_WORDS, _ALONE = 1, 2


class TotalsFinder:
    """Finds the totals of one table, batch by batch. Of earlier batches it keeps only sums."""

    def __init__(self, start: Table) -> None:
        rows = [row_text(start, row) for row in range(min(len(start), 20))]
        numeric = over_values(start.frame.columns, rows)[:_SUMMED_COLUMNS]
        self._columns = numeric if start.frame.width > 1 else []
        self._labels = [
            cells.name
            for cells in start.frame.get_columns()[:_LABEL_COLUMNS]
            if 2 * is_blank(cells.head(1_000)).sum() <= len(cells.head(1_000))
        ]
        self._earlier = np.zeros((0, 4, len(self._columns)))
        """By stretch of earlier data and column: the sum, its terms other than 0, their sizes, all terms."""
        self._earlier_marks = np.zeros(0, np.int64)
        self._tallies: dict[tuple[int, int], Floats] = defaultdict(lambda: np.zeros(3))

    def find(self, table: Table, settled: int, ends: bool) -> Mask:
        """Which of the first `settled` rows are totals. The others come again in the next batch."""
        if not self._columns or len(table) < 2:
            return np.zeros(settled, bool)
        past = len(self._earlier)
        marks = np.concatenate([self._earlier_marks, self._marks(table)])
        parts = np.zeros((len(marks), *self._earlier.shape[1:]), order="F")
        parts[:past] = self._earlier

        def fill(place: int) -> None:
            values = read_numbers(table, self._columns[place]).values
            present = np.abs(values) < LARGEST
            parts[past:, 0, place] = values = np.where(present, values, 0)
            parts[past:, 1:, place].T[:] = values != 0, np.abs(values), present

        table.for_columns(fill, range(len(self._columns)))
        found = np.zeros(len(marks), bool)
        for rows in self._between_blocks(parts, marks, found, past + settled, ends):
            found[rows], parts[rows] = True, 0
        may_lead = not past and not found[0] and (ends or marks[0] >= _GAPS * _ALONE)
        if may_lead and _is_total(parts[0, 0], parts[1:].sum(axis=0), marks[0]):
            found[0], parts[0] = True, 0
        if ends:
            found[past:] |= _closing_rows(table, parts, found[past:])
        elif settled:
            self._remember(parts[: past + settled], marks[: past + settled])
        return found[past : past + settled]

    def _marks(self, table: Table) -> Ints:
        gaps, wording = np.zeros((2, len(table)), np.int64)
        for place, cells in enumerate(table.frame.get_columns()[:_LABEL_COLUMNS]):
            if cells.name in self._labels:
                gaps += is_blank(cells).to_numpy() * 2**place
            if cells.dtype == pl.String:
                text = cells.alias("")
                rows = text.str.contains(rf"(?i)(?-u:\b){_WORD}(?-u:\b)").arg_true()
                alone = text.gather(rows).str.contains(TOTAL.pattern).to_numpy()
                np.maximum.at(wording, rows.to_numpy(), np.where(alone, _ALONE, _AMONG_WORDS))
        return gaps + _GAPS * wording

    def _between_blocks(
        self, parts: Floats, marks: Ints, found: Mask, settled: int, ends: bool
    ) -> Iterator[Ints]:
        """The totals of each kind, the most frequent first: these lie within the blocks of the others."""
        kinds, counts = np.unique(marks[marks > 0], return_counts=True)
        running = None
        for kind in kinds[np.argsort(-counts, kind="stable")].tolist():
            rows = np.flatnonzero(marks == kind)
            marked = np.flatnonzero((marks >= (_GAPS if kind >= _GAPS else 1)) & ~found)
            new = rows >= len(self._earlier)
            for side in (-1, 1):  # the block above, or else below
                so_far = self._tallies[kind, side]
                if so_far[0] > 100 and 4 * so_far[1] < so_far[0]:  # under a quarter add up, so skip the work
                    continue
                if running is None:
                    running = np.zeros((len(parts) + 1, 3, parts.shape[2]), order="F")
                    np.cumsum(parts[:, :3], axis=0, out=running[1:])
                adds, best_score = np.zeros(len(rows), bool), np.zeros(len(rows))
                beside = parts[np.clip(rows + side, 0, len(parts) - 1), 0]
                for block in _blocks(running, rows, marked, side):
                    fits, score = _adds_up(parts[rows, 0], block, beside, kind)
                    adds, best_score = adds | fits, np.maximum(best_score, score)
                if (
                    side > 0
                    and not ends
                    and _is_mostly_sum_sized(parts[rows[-1], 0], running[-1] - running[rows[-1] + 1])
                ):
                    adds[-1], best_score[-1] = True, 1  # its block goes on in the next batch
                tally = np.column_stack([np.ones(len(rows)), adds, best_score])
                candidates, matching, score = so_far + tally[new].sum(axis=0)
                so_far += tally[new & (rows < settled)].sum(axis=0)
                if 2 * matching > candidates and score and score + _marks_score(kind) >= _MIN_SCORE:
                    # With both a label and a blank, a row counts even if suppressed cells spoil its sum.
                    yield rows[new & (adds | (kind > _GAPS * _ALONE))]
                    running = None
                    break

    def _remember(self, parts: Floats, marks: Ints) -> None:
        """Keep the last row of each kind, where a later block may start, and sums of the rows between."""
        last = len(marks) - 1 - np.unique(marks[::-1], return_index=True)[1]
        starts = np.unique([0, *last, *(last[last + 1 < len(marks)] + 1)])
        self._earlier = np.add.reduceat(parts, starts)
        self._earlier_marks = np.where(np.isin(starts, last), marks[starts], 0)


def _blocks(running: Floats, rows: Ints, marked: Ints, side: int) -> Iterator[Floats]:
    """Sums of each row's possible blocks: up to the next of its kind, the next marked row, or the end."""
    own = np.cumsum(running[rows + 1] - running[rows], axis=0)
    for stops in (rows, marked):
        edges, at = np.r_[-1, stops, len(running) - 1], np.searchsorted(stops, rows)
        yield (
            running[rows] - running[edges[at] + 1] if side < 0 else running[edges[at + 2]] - running[rows + 1]
        )
    yield running[rows + 1] - own if side < 0 else running[-1] - running[rows + 1] - (own[-1] - own)


def _adds_up(stated: Floats, block: Floats, beside: Floats, kind: int) -> tuple[Mask, Floats]:
    """Whether each row is the sum of its block, and its score. Some of its cells may be rates or means."""
    sums, terms, wording = block[:, 0], block[:, 1], kind // _GAPS
    rounding = 0.01 if wording == _ALONE else 0.001
    equal = (stated != 0) & (np.abs(sums - stated) <= rounding * np.abs(stated))
    others = (stated != 0) & ~equal & (stated != beside)  # a repeated number is a label, such as the year
    fits = equal.any(axis=1) & ((2 if wording else 1) * equal.sum(axis=1) >= others.sum(axis=1))
    # Small whole numbers often meet by chance, and so do sums whose terms cancel.
    weak = ((np.abs(stated) < 10) & (stated % 1 == 0)) | (np.abs(stated) * terms <= block[:, 2])
    score = (equal & (terms > 1)) * np.where(weak, (0.25, 0.5, 1)[wording], 1)
    return fits, fits * (score.sum(axis=1) + 2 * (equal & _is_sum_sized(stated, block)).any(axis=1))


def _is_sum_sized(stated: Floats, block: Floats) -> Mask:
    """Which numbers are about as large as all of a long block's together."""
    return (block[..., 1, :] >= _LONG_BLOCK) & (np.abs(stated) > 0.9 * block[..., 2, :])


def _is_mostly_sum_sized(stated: Floats, block: Floats) -> bool:
    return bool(2 * _is_sum_sized(stated, block).sum() >= max(1, np.count_nonzero(stated)))


def _marks_score(kind: int) -> int:
    return max(kind // _GAPS, kind % _GAPS > 0)


def _is_total(stated: Floats, block: Floats, kind: int) -> bool:
    """Whether one row is the sum of all others. One labelled Total need only be about as large, or larger."""
    score = _adds_up(stated[None], block[None], np.zeros((1, len(stated))), kind)[1][0]
    return bool(score and score + _marks_score(kind) >= _MIN_SCORE) or (
        kind >= _GAPS * _ALONE and _is_mostly_sum_sized(stated, block)
    )


def _closing_rows(table: Table, parts: Floats, found: Mask) -> Mask:
    """The last rows, if they sum up the table: a total under any label, or a run like Mean, Min and Max."""
    left, past = np.flatnonzero(~found), len(parts) - len(found)
    closing = np.zeros(len(found), bool)
    rows = [row_text(table, row) for row in left[-50:]]
    labels = [next(filter(_STATISTIC.match, row), "") for row in rows]
    run = 0
    while run < len(rows) - 2 and labels[-1 - run] and labels.count(labels[-1 - run]) == 1:
        run += 1
    for length in range(max(run, len(rows) > 2), 0, -1):
        start = left[-length]
        above = parts[: past + start]
        block, seen = above.sum(axis=0), above[past:]
        for place in range(-length, 0):
            stated, label = parts[past + left[place], 0], labels[place] if run else ""
            gap = has_gaps(rows[place], rows[:-length])
            kind = gap + _GAPS * _ALONE * bool(TOTAL.match(label))
            score = gap + (length > 1) + 2 * found[start - 1]
            if _is_total(stated, block, kind) or _is_statistic(label, stated, block, seen, score):
                closing[left[-length:]] = True
                return closing
    return closing


def _is_statistic(label: str, stated: Floats, block: Floats, seen: Floats, score: int) -> bool:
    """Whether a row's numbers are what its label says they are."""
    name = label.lower()
    if not name or TOTAL.match(name) or not stated.any():
        return False
    values = np.ma.masked_array(seen[:, 0], seen[:, 3] == 0)
    if name.startswith(("av", "mean")):
        true = block[0] / np.maximum(block[3], 1)
    elif name.startswith("count"):
        true = block[3]
    elif name.startswith("s"):
        true = values.std(axis=0, ddof=1).filled(0)
    else:
        true = {"me": np.ma.median, "mi": np.ma.min, "ma": np.ma.max}[name[:2]](values, axis=0).filled(0)
    equal = np.any(
        [np.abs(np.round(true, digits) - stated) <= 1e-6 * np.abs(stated) for digits in range(7)], axis=0
    )
    informative = equal & (stated != 0) & (stated != 1)
    # A value that no row holds, with decimals, is hardly hit by chance.
    rare = informative & (stated % 1 != 0) & ~(values == stated).filled(False).any(axis=0)
    agrees = 2 * (equal & (stated != 0)).sum() > np.count_nonzero(stated)
    return bool(agrees and informative.any() and score + informative.sum() + 2 * rare.any() >= _MIN_SCORE)
