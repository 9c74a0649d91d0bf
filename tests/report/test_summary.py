"""summary.json holds what its types and its schema say, and nothing else."""

import json

import msgspec
import pytest
from helpers import ROOT, mixed_table

import costfit
from costfit.tasks.catalogue import present, summary_schema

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


def test_the_published_schema_is_current():
    assert json.loads((ROOT / "docs" / "summary.schema.json").read_text("utf-8")) == summary_schema()
