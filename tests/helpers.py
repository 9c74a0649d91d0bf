"""What several test modules share."""

from pathlib import Path

import numpy as np
import polars as pl
import pytest

import costfit
from costfit.report import methods, page
from costfit.tasks.catalogue import present

ROOT = Path(__file__).resolve().parent.parent
SHARED_DATA = ROOT.parent / "shared" / "data"

needs_shared_data = pytest.mark.skipif(not SHARED_DATA.is_dir(), reason="the real tables are not here")


def table_a():
    """80 rows: 10 of 40 are positive at x = 0, and 30 of 40 at x = 1. The slope is ln 9."""
    return pl.DataFrame({"x": np.repeat([0.0, 1.0], 40), "y": np.repeat([1, 0, 1, 0], [10, 30, 30, 10])})


def fit_quickly(table, target="y", **keywords):
    """A fit without the outer validation, for tests of the model itself."""
    return costfit.fit(table, target, **{"validation": "none", **keywords})


def warnings_of(result):
    """The messages of a result's warnings, joined by code."""
    found = {}
    for warning in result.summary["warnings"]:
        found[warning["code"]] = found.get(warning["code"], "") + warning["message"]
    return found


def metric(result, name):
    return result.summary["validation"]["metrics"][name]["value"]


def mixed_table(rows=400, seed=0):
    """Simulated: a number with gaps, a category, groups, weights, an outcome `y` and a quantity `q`."""
    rng = np.random.default_rng(seed)
    x, z, ward = rng.normal(size=rows), rng.normal(50, 10, rows), rng.choice(["A", "B", "C"], rows)
    score = x + 0.05 * (z - 50) + (ward == "B") - 1.5
    return pl.DataFrame(
        {
            "x": x,
            "z": pl.Series(np.where(rng.random(rows) < 0.1, np.nan, z), nan_to_null=True),
            "ward": ward,
            "person": rng.integers(0, rows // 2, rows),
            "copies": rng.integers(1, 4, rows),
            "y": (score + rng.logistic(size=rows) > 0).astype(int),
            "q": 10 + 2 * score + rng.normal(size=rows),
        }
    )


def render(summary):
    return page.render(present(summary))


def render_snippet(summary):
    return page.render_snippet(present(summary))


def methods_paragraph(summary):
    return methods.methods_paragraph(present(summary))


def loan_book(rows=600, seed=0):
    """Simulated: `mixed_table` with an `amount` at stake, a `fee`, and `today`, a noisy score."""
    rng = np.random.default_rng(seed + 1_000)
    return mixed_table(rows, seed).select(
        "x",
        "z",
        "ward",
        "y",
        amount=pl.Series(rng.integers(0, 40, rows) * 2.5),
        fee=pl.Series(rng.integers(0, 9, rows)),
        today=pl.col("x") + pl.Series(rng.normal(0, 1.5, rows)),
    )


def cost_by_hand(table, flag, **costs):
    """What each row costs, by the formulas of the manual. A cost is a number or a column's name."""
    y = table["y"].to_numpy()

    def cost(name):
        given = costs.get(name, 1)
        return table[given].to_numpy() if isinstance(given, str) else given

    if "event_cost" in costs:
        return cost("action_cost") * flag + cost("event_cost") * y * (1 - cost("prevents") * flag)
    return cost("miss_cost") * y * (1 - flag) + cost("false_alarm_cost") * (1 - y) * flag
