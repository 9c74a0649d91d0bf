"""How often does `check` raise an alarm, rightly and wrongly, and does it stream? The rows are simulated.

    uv run python benchmarks/checks.py alarms [SIMULATIONS]
    uv run python benchmarks/checks.py stream

Where Evidently is installed (it needs pandas 2), `alarms` gives its drift tests the same tables.
Exits with 1 on a miss.

`alarms` checks new tables of 300 to 100,000 rows in which nothing changed, and tables of 3,000 rows with one
fault each. Any status but `fine` is an alarm.
"""

import contextlib
import multiprocessing
import sys
import tempfile
import warnings
from collections import defaultdict
from collections.abc import Iterator
from importlib.util import find_spec

import numpy as np
import polars as pl
from processes import command

import costfit

SIZES = (300, 3_000, 20_000, 100_000)
CHANGES = {
    "another unit": pl.col("days") * 24,
    "a blank column": pl.lit(None, pl.Float64).alias("days"),
    "a strong column up by 1 SD": pl.col("age") + 12,
}
FITS = 10  # each simulation draws new rows, and takes the next of these models


def stays(rows: int, seed: int, shift: float = 0.0, noise: int = 4) -> pl.DataFrame:
    rng = np.random.default_rng(seed)
    age, days, income = rng.normal(65, 12, rows), 1.0 + rng.poisson(3, rows), rng.lognormal(0, 1, rows)
    ward = rng.choice(list("ABCDE"), rows, p=[0.5, 0.25, 0.15, 0.09, 0.01])
    log_odds = (age - 65) / 15 + 0.2 * (days - 4) - 0.1 * income + 0.7 * (ward == "B") - 2 + shift
    others = {f"x{place}": rng.normal(size=rows).round(3) for place in range(noise)}
    table = {"age": age.round(1), "days": days, "income": income.round(2), "ward": ward, **others}
    return pl.DataFrame(table | {"y": (log_odds + rng.logistic(size=rows) > 0).astype(int)})


def evidently_alarm(training: pl.DataFrame, new: pl.DataFrame) -> bool:
    """Whether any column, the target among them, drifts by its default test. An error counts as an alarm."""
    from evidently import Report
    from evidently.metrics import DriftedColumnsCount

    try:
        found = Report([DriftedColumnsCount()]).run(new.to_pandas(), training.to_pandas())
    except ValueError:  # it refuses an empty column
        return True
    return found.dict()["metrics"][0]["value"]["count"] > 0


def alarms(simulations: str = "200") -> Iterator[str]:
    trainings = [stays((2_000, 10_000)[seed % 2], seed) for seed in range(FITS)]
    models = [costfit.fit(table, "y", miss_cost=4).model for table in trainings]
    raised, has_peer = defaultdict(list), find_spec("evidently")
    for number in range(int(simulations)):
        size, seed = SIZES[number // FITS % len(SIZES)], 1000 + number
        tables = {f"nothing, {size:,} rows": stays(size, seed), "log odds up by 0.5": stays(3000, seed, 0.5)}
        tables |= {name: stays(3000, seed).drop("y").with_columns(change) for name, change in CHANGES.items()}
        for name, table in tables.items():
            ours = costfit.check(models[number % FITS], table).summary["status"] != "fine"
            training = trainings[number % FITS].select(table.columns)
            raised[name].append((ours, evidently_alarm(training, table) if has_peer else np.nan))
    raised["nothing"] = [pair for name, own in raised.items() if name.startswith("nothing") for pair in own]
    for name, own in sorted(raised.items()):
        ours, theirs = np.mean(own, axis=0)
        print(f"{name:<30}costfit {ours:6.1%}   Evidently {theirs:6.1%}   of {len(own)}")
        if (name == "nothing" and ours > 0.05) or (not name.startswith("nothing") and ours < 0.9):
            yield f"{name}: an alarm in {ours:.1%}"


def write_inputs() -> None:
    costfit.fit(stays(5000, 0, noise=16), "y", miss_cost=4).model.save("model.json")
    table = stays(1_000_000, 1, noise=16)
    table.with_columns(left=pl.date(2025, pl.int_range(len(table)) % 12 + 1, 1)).write_csv("new.csv")


def stream() -> Iterator[str]:
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        # On Linux a child's peak memory starts from its parent's, so this process must stay small.
        writer = multiprocessing.get_context("spawn").Process(target=write_inputs)
        writer.start()
        writer.join()
        run = command("1,000,000 × 20", "check model.json new.csv --time left")
    if run.seconds > 15 or run.megabytes > 500:
        yield "a million rows take over 15 s or 500 MB"


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    parts = {part.__name__: part for part in (alarms, stream)}
    if len(sys.argv) < 2 or sys.argv[1] not in parts:
        sys.exit(__doc__)
    sys.exit("\n".join(parts[sys.argv[1]](*sys.argv[2:])) or None)
