"""How often held-out values fall inside their ranges: overall, by size of prediction, and by subgroup."""

from collections.abc import Iterator

import numpy as np
from msgspec import Struct
from msgspec.structs import asdict

from costfit.assess.estimates import Estimate, Interval, Number, Numbers
from costfit.assess.held_out import HeldOut
from costfit.assess.judgement import FEW_CASES, Judgement
from costfit.assess.resampling import Resamples
from costfit.assess.subgroups import levels_of
from costfit.assess.tallies import Tally
from costfit.assess.verdicts import below
from costfit.errors import Notice
from costfit.support.arrays import Ints, plain
from costfit.support.wording import percent, with_span

SIZES = 5
CASES_SHOWN = 80
# Coverage may fall short by this share of the promised misses before that matters.
TOLERATED_MISSES = 0.2


class RangeLine(Struct):
    cases: float
    few: bool
    predicted: Number
    smallest: Number
    largest: Number
    coverage: Interval
    below: Number
    above: Number
    width: Interval

    def falls_short(self, promised: float) -> bool:
        """Whether coverage is below the promise by more than chance, and by over two points."""
        high, value = self.coverage["high"], self.coverage["value"]
        return not self.few and high is not None and high < promised and (value or 0) < promised - 0.02


class RangeLevel(RangeLine):
    level: str


class RangeSubgroup(Struct):
    column: str
    levels: list[RangeLevel]


class RiskIntervalSection(Struct):
    """A decision is in doubt where the two ends of the risk's interval would decide differently."""

    share: float
    median_width: float
    cases_in_doubt: float
    flags_in_doubt: float | None
    """Among the flagged cases; None where there is none."""


class RangesSection(Struct):
    overall: RangeLine
    by_size: list[RangeLine]
    by_subgroup: list[RangeSubgroup]
    points: dict[str, Numbers]


def judge_ranges(held: HeldOut, share: float, seed: int) -> Judgement:
    """The two metrics, the summary's `ranges`, and a warning if they hold too few values."""
    assert held.low is not None
    assert held.high is not None
    y, low, high = held.y, held.low, held.high
    resamples = Resamples.draw(held.weight, held.group, seed, held.cases)

    def line(rows: Ints) -> RangeLine:
        within, under, over = resamples.take(rows), y[rows] < low[rows], y[rows] > high[rows]
        return RangeLine(
            cases=within.cases.sum(),
            few=within.cases.sum() < FEW_CASES,
            predicted=np.average(held.prediction[rows], weights=within.weight),
            smallest=held.prediction[rows].min(),
            largest=held.prediction[rows].max(),
            coverage=within.rate(~(under | over)),
            below=np.average(under, weights=within.weight),
            above=np.average(over, weights=within.weight),
            width=within.estimate(within.mean(high[rows] - low[rows])),
        )

    size = Tally.of(held.prediction, y, held.weight).equal_bins(SIZES)
    shown = _evenly_spaced(held)
    with np.errstate(all="ignore"):  # a resample may miss a small level
        section = RangesSection(
            overall=line(np.arange(len(y))),
            by_size=[line(np.flatnonzero(size == number)) for number in np.unique(size)],
            by_subgroup=[
                RangeSubgroup(
                    column=column.name,
                    levels=[
                        RangeLevel(**asdict(line(rows)), level=name)
                        for name, rows in levels_of(column, held.weight)
                    ],
                )
                for column in (() if held.subgroups is None else held.subgroups)
            ],
            points=plain({"lower": low[shown], "upper": high[shown], "actual": y[shown]}),
        )
    section = plain(section)
    metrics = {"interval_coverage": section.overall.coverage, "interval_width": section.overall.width}
    return Judgement(metrics, {"ranges": section}, list(_shortfall(section.overall.coverage, share)))


def _evenly_spaced(held: HeldOut) -> Ints:
    """Cases at even steps of weight through the sorted predictions."""
    order = np.argsort(held.prediction, kind="stable")
    reached = np.cumsum(held.weight[order])
    steps = (np.arange(CASES_SHOWN) + 0.5) / CASES_SHOWN * reached[-1]
    return order[np.unique(np.searchsorted(reached, steps))]


def _shortfall(coverage: Estimate, share: float) -> Iterator[Notice]:
    if below(coverage, share - TOLERATED_MISSES * (1 - share)):
        message = (
            f"The ranges held {with_span(coverage, percent)} of held-out values, where --interval asks for "
            f"{percent(share)}."
        )
        yield Notice("ranges_too_narrow", message, "Refit on more rows, like those you will predict.")


def too_few_for_ranges(rows: int, share: float | None) -> Iterator[Notice]:
    """The extremes of n values hold (n − 1) / (n + 1) of new ones, and no range from them holds more."""
    if share is not None and rows < (needed := round((1 + share) / (1 - share))):
        message = (
            f"A range that holds {percent(share)} needs at least {needed:,} rows, and there are {rows:,}."
        )
        yield Notice("ranges_too_narrow", message, "Give a smaller --interval, or collect more rows.")
