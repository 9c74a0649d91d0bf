"""Do time and memory grow in step with the rows?

    python benchmarks/tables.py readmission.csv.gz [read] [predict] [fit]

The table is that of Strack et al. 2014 (UCI Machine Learning Repository). Longer tables are copies of it,
with the same patients, so that no row meets its twin in another fold.
Every figure is one fresh process: its wall time and its peak memory.
Exits with 1 if ten times the rows take over 15 times the time or memory, if `predict` misses its targets, or
if a fit takes more memory than it reckoned beforehand.
"""

import os
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from processes import FLAGS, Run, command, measure

STEPS = ("read", "predict", "fit")
MOST_GROWTH = 15

# Run in other processes, since a child's peak memory starts from its parent's.
WRITE_TABLES = """
import sys, polars as pl
table = pl.read_csv(sys.argv[1], infer_schema=False)
table.head(1).write_csv("0.csv")
ids = pl.col("encounter_id").cast(pl.Int64)
for copies in (1, 10, 30):
    rows = pl.concat([table.lazy().with_columns(ids + copy * 10**9) for copy in range(copies)])
    rows.sink_csv(f"{copies}.csv")
    rows.sink_parquet(f"{copies}.parquet")
"""
READ = """
import sys
from costfit.columns.prepare import Roles, prepare
from costfit.tables.reading import read_table
from costfit.workflow.fit import bytes_needed
sample = prepare(read_table(sys.argv[1]), Roles("readmitted", "<30", "patient_nbr")).sample
print(bytes_needed(sample))
"""


def growth(step: str, small: Run, large: Run) -> Iterator[str]:
    if max(large.seconds / small.seconds, large.megabytes / small.megabytes) > MOST_GROWTH:
        yield f"{step} grows faster than the rows"


def read() -> Iterator[str]:
    for kind in ("csv", "parquet"):
        runs = [measure(f"read {copies}x {kind}", "-c", READ, f"{copies}.{kind}") for copies in (1, 10)]
        yield from growth(f"reading {kind}", *runs)


def predict() -> Iterator[str]:
    command("", f"fit 1.csv {FLAGS} --penalty 0.01 --validation none --out model")
    if command("predict one row", "predict model 0.csv --out risks.csv").seconds > 1:
        yield "one row takes over a second"
    for kind in ("csv", "parquet"):
        _, million, longest = (
            command(f"predict {copies}x {kind}", f"predict model {copies}.{kind} --out risks.{kind}")
            for copies in (1, 10, 30)
        )
        if million.seconds > 10:
            yield f"a million rows of {kind} take over 10 seconds"
        if longest.megabytes > 1.5 * million.megabytes:
            yield f"predicting {kind} takes more memory as the rows grow"


def fit() -> Iterator[str]:
    runs = []
    for copies in (1, 10):
        runs.append(command(f"fit {copies}x csv", f"fit {copies}.csv {FLAGS} --validation holdout --out out"))
        reading = measure("", "-c", READ, f"{copies}.csv")
        reckoned = reading.megabytes + int(reading.output) / 2**20
        print(f"{'  read, and reckoned':<34}{reckoned:8,.0f} MB")
        if runs[-1].megabytes > reckoned:
            yield f"the fit of {copies}x took more memory than it reckoned"
    yield from growth("fitting", *runs)


def main() -> None:
    if len(sys.argv) < 2 or not set(sys.argv[2:]) <= set(STEPS):
        sys.exit(__doc__)
    table = Path(sys.argv[1]).resolve()
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        measure("", "-c", WRITE_TABLES, str(table))
        steps = [step for step in (read, predict, fit) if step.__name__ in (sys.argv[2:] or STEPS)]
        faults = [fault for step in steps for fault in step()]
        os.chdir(table.parent)
    sys.exit("\n".join(faults) or None)


if __name__ == "__main__":
    main()
