"""Ids, rare levels and placeholders on a cluster that infers from a sample. All rows are simulated."""

import numpy as np
import polars as pl

import costfit
from costfit.sources.cluster import layout


def test_the_rules_are_those_of_one_machine(client, write, monkeypatch):
    monkeypatch.setattr(layout, "SAMPLE_ROWS", 300)
    random, row = np.random.default_rng(0), np.arange(3_000)
    jobs = np.where(row < 120, [f"job {each // (6 if each < 60 else 4)}" for each in row], "nurse")
    age = np.where(row % 500 == 7, -999, random.integers(20, 90, len(row)))
    y = np.where(row % 700 == 9, 9999, random.normal(size=len(row)))
    table = pl.DataFrame({"patient_id": row // 2, "job": jobs, "age": age, "y": y})
    keywords = {"target": "y", "penalty": 0.01, "validation": "none", "folds": 2}
    found, wanted = costfit.fit(write(table), cluster=client, **keywords), costfit.fit(table, **keywords)
    assert found.summary["data"] | {"name": ""} == wanted.summary["data"] | {"name": ""}
    assert (found.summary["data"]["group"], found.summary["data"]["rows"]) == ("patient_id", 2_995)
    assert found.model.schema.columns[0] == wanted.model.schema.columns[0]
    assert len(found.model.schema.columns[0].known) == 11
    assert found.summary["columns"][2]["missing"] == 6
