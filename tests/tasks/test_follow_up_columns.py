"""Columns that tell the length of follow-up, on simulated rows."""

import numpy as np
import polars as pl
import pytest

from costfit import CostfitError
from costfit.columns.prepare import prepare
from costfit.columns.response import Companion
from costfit.columns.roles import Roles
from costfit.tables.reading import read_table
from costfit.tasks.outcome.reading import OutcomeReader
from costfit.tasks.survival.reading import FollowUpReader

RNG = np.random.default_rng(0)
X, AGE, BEGAN = RNG.normal(size=600), RNG.uniform(40, 80, 600), RNG.integers(15000, 18000, 600)
WAIT, LEAVES = RNG.exponential(1500 * np.exp(-X)), RNG.uniform(300, 4000, 600)
DAYS, EVENT = np.ceil(np.minimum(WAIT, LEAVES)), WAIT < LEAVES


def dates(days):
    return pl.Series(days.astype("int32")).cast(pl.Date)


def left_out(columns, duration=DAYS, **roles):
    table = {"x": X, "y": EVENT, **columns}
    reader = OutcomeReader()
    if duration is not None:
        table["t"], reader = duration, FollowUpReader((Companion("duration", "t", ""),))
    prepared = prepare(read_table(pl.DataFrame(table)), Roles("y", reader=reader, **roles))
    return [column.name for column in prepared.columns if column.role == "left out"]


@pytest.mark.parametrize(
    "columns",
    [
        {"a": dates(BEGAN), "b": dates(BEGAN + DAYS)},
        {"a": AGE, "b": AGE + DAYS / 365},
        {"a": AGE // 1, "b": (AGE + DAYS / 365) // 1},
        {"a": dates(BEGAN), "b": dates(BEGAN + DAYS).set(pl.Series(~EVENT), None)},
        {"a": AGE, "b": (DAYS / 30.4).round(1)},
        {"a": AGE, "last_contact": dates(BEGAN + DAYS)},
    ],
)
@pytest.mark.parametrize("duration", [DAYS, np.ceil(DAYS / 365)])
def test_the_column_that_rebuilds_the_duration_is_left_out(columns, duration):
    assert left_out(columns, duration) == list(columns)[1:]


def test_honest_columns_stay():
    honest = {
        "planned": DAYS * np.exp(RNG.normal(0, 0.3, 600)),
        "enrolled": dates(20000 - LEAVES),
        "age_at_entry": AGE,
        "dose_at_start": RNG.uniform(0, 1, 600),
        "grade": np.digitize(-X, [-1, 0, 1]),
    }
    assert left_out(honest) == left_out(honest, DAYS / 365) == []
    assert left_out({"a": AGE, "b": AGE + DAYS / 365}, numeric=["b"]) == []


@pytest.mark.parametrize(("start", "stop"), [(AGE, AGE + DAYS / 365), ((DAYS - 1) // 250 * 250, DAYS)])
def test_late_entry_is_refused(start, stop):
    with pytest.raises(CostfitError, match=r"'v1'.*Late entry"):
        left_out({"v1": start}, stop)


def test_a_yes_or_no_fit_leaves_out_the_follow_up_time():
    assert left_out({"futime": DAYS}, None) == ["futime"]
    assert left_out({"v7": np.where(EVENT, DAYS, 4000)}, None) == ["v7"]
    assert left_out({"futime": DAYS[::-1], "tenure": DAYS, "followers": DAYS + 1}, None) == []


@pytest.mark.parametrize("share", [0.1, 0.6])
def test_the_time_to_another_event_is_left_out(share):
    sooner = np.random.default_rng(1).random((2, 600))
    assert left_out({"v2": np.where(sooner[0] < share, np.ceil(DAYS * sooner[1]), DAYS)}) == ["v2"]
