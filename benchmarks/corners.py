"""How long does a whole default fit take on the tables that suit it least? The rows are simulated.

    python benchmarks/corners.py [--seed N] [name ...]

Each fit is timed after one on a small corner of its table, which compiles the kernels.
"""

import argparse
import time

import numpy as np
import polars as pl

import costfit

QUANTILE = {"under_cost": 3, "over_cost": 1}
# Rows, columns, whether the target is yes or no, and the keywords of the fit.
CORNERS = {
    "quantile_lasso": (200, 20, False, QUANTILE | {"l1_ratio": 1}),
    "wide_outcome": (300, 5_000, True, {}),
    "wide_quantity": (300, 5_000, False, {}),
    "wide_quantile": (300, 5_000, False, QUANTILE),
}


def simulate(rows: int, columns: int, is_outcome: bool, seed: int) -> pl.DataFrame:
    """Five columns matter, and the errors have heavy tails."""
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((rows, columns))
    y = X[:, :5] @ rng.uniform(1, 3, 5) + rng.standard_t(3, rows)
    return pl.DataFrame(X, schema=[f"x{j}" for j in range(columns)]).with_columns(
        y=y > 0 if is_outcome else y
    )


def measure(name: str, seed: int) -> None:
    rows, columns, is_outcome, options = CORNERS[name]
    table = simulate(rows, columns, is_outcome, seed)
    costfit.fit(table[:40, -520:], "y", folds=2, **options)
    wall, cpu = time.perf_counter(), time.process_time()
    result = costfit.fit(table, "y", **options)
    wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
    cost = result.summary["validation"]["metrics"]["cost"]["value"]
    print(f"{name:15}{rows} × {columns:<6,}{wall:6.1f} s, {cpu:5.1f} s of CPU; held-out cost {cost:.4f}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("names", nargs="*", help=f"any of {', '.join(CORNERS)}; all by default")
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    for name in arguments.names or CORNERS:
        measure(name, arguments.seed)
