"""Sharing NumPy's work on long arrays between threads."""

from collections.abc import Callable, Iterable

from costfit.support.threads import Item, Outcome, spread, workers

LONG = 20_000  # rows; work on fewer spends most of its time in Python, under the GIL


def spread_if_long(rows: int, work: Callable[[Item], Outcome], items: Iterable[Item]) -> list[Outcome]:
    """`[work(item) for item in items]`, where each item's arrays have this many rows."""
    if rows < LONG:
        return list(map(work, items))
    with workers():
        return spread(work, items)
