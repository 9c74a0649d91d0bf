"""How do a path's time and memory grow with the rows, and how near are they to the machine's limits?

    python benchmarks/growth.py

Exits with 1 if ten times the rows take over eleven times the time, or more extra memory than a copy of X.
"""

import sys
import timeit
import tracemalloc
from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np
from workloads import RECIPES, build


def quickest(work: Callable[[], object]) -> float:
    return min(timeit.repeat(work, number=1, repeat=4))


def machine() -> None:
    square, long = np.ones((3000, 3000)), np.ones((500_000, 100))
    print(f"arithmetic: {2 * 3000**3 / quickest(lambda: square @ square) / 1e9:.0f} GFLOP/s")
    print(f"memory: {long.nbytes / quickest(lambda: long @ long[0]) / 1e9:.0f} GB/s")


def growth(name: str) -> Iterator[str]:
    times = []
    for rows in (100_000, 1_000_000):
        work = build(replace(RECIPES[name], shape=(rows, 100)))
        times.append(quickest(work.solve))
        tracemalloc.start()
        work.solve()
        copies = tracemalloc.get_traced_memory()[1] / work.X.nbytes
        tracemalloc.stop()
        print(f"{name}, {rows:,} rows: {times[-1]:.3f} s, extra memory {copies:.2f} times X", flush=True)
        if copies > 1:
            yield f"{name} takes more than a copy of X"
    if times[1] > 11 * times[0]:
        yield f"{name} grows faster than the rows"


if __name__ == "__main__":
    machine()
    sys.exit("\n".join([*growth("tall_lasso"), *growth("tall_logistic")]) or 0)
