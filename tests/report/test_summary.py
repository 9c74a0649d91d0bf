"""summary.json holds what its types say, and nothing else."""

import msgspec
import pytest
from helpers import mixed_table

import costfit
from costfit.tasks.catalogue import present

TABLE = mixed_table(300)
QUICK = {"validation": "holdout", "folds": 3, "subgroup": "ward", "drop": ["person", "copies"]}


def undeclared(written, declared, path=""):
    if isinstance(written, dict):
        for key, value in written.items():
            yield from (
                undeclared(value, declared[key], f"{path}/{key}") if key in declared else [f"{path}/{key}"]
            )
    elif isinstance(written, list):
        for pair in zip(written, declared, strict=True):
            yield from undeclared(*pair, path)


@pytest.mark.parametrize(
    "run",
    [
        lambda: costfit.fit(TABLE.drop("q"), "y", miss_cost=3, model="splines", **QUICK),
        lambda: costfit.fit(TABLE.drop("y"), "q", loss="huber", **QUICK),
        lambda: costfit.audit(TABLE, "y", "x", subgroup="ward"),
    ],
    ids=["outcome", "quantity", "audit"],
)
def test_every_key_is_declared(run):
    summary = run().summary
    assert list(undeclared(summary, msgspec.to_builtins(present(summary).s))) == []
