"""The weekday, month and hour of a date, from the guess to a later check. All the rows are simulated."""

from datetime import datetime, timedelta, timezone
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import costfit
from costfit.columns.calendar import LEVELS
from costfit.columns.prepare import prepare
from costfit.columns.roles import Roles
from costfit.columns.schema import DateRule, PartRule, Schema
from costfit.errors import CostfitError, CostfitWarning
from costfit.tables.reading import read_table

START = datetime(2020, 1, 1)
SCHEMA = Schema(tuple(PartRule(part, part, DateRule("at")) for part in LEVELS))
QUICK = {"validation": "none", "folds": 3}


def series(count, every, start=START):
    return pl.select(pl.lit(start).dt.offset_by(pl.format(f"{{}}{every}", pl.int_range(count)))).to_series()


def scattered(count, days, unit="D"):
    steps = np.random.default_rng(0).integers(0, days * (1 if unit == "D" else 1440), count)
    return pl.Series(np.datetime64("1960-01-01", "us") + steps.astype(f"m8[{unit}]"))


def prepared(columns, **roles):
    frame = pl.DataFrame(columns).with_columns(y=pl.int_range(pl.len()) * 0.5)
    return prepare(read_table(frame), Roles("y", **roles))


def parts(columns, **roles):
    return [rule.part for rule in prepared(columns, **roles).schema.parts]


def by_python(moment):
    return f"{moment:%A}", f"{moment:%B}", f"{moment:%H}:00"


@settings(max_examples=25, derandomize=True, deadline=None)
@given(st.lists(st.datetimes(datetime(1700, 1, 1), datetime(2200, 1, 1)), min_size=1), st.integers(-12, 12))
def test_parts_are_those_of_the_clock_as_written(moments, offset):
    on_the_hour = [each.replace(minute=0, second=0, microsecond=0) for each in moments]
    moments = [*moments, *on_the_hour, *(each - timedelta(microseconds=1) for each in on_the_hour)]
    zoned = [each.replace(tzinfo=timezone(timedelta(hours=offset))).isoformat() for each in moments]
    for cells in (moments, zoned):
        found = SCHEMA.read(read_table(pl.DataFrame({"at": [*cells, None]})))[0]
        assert found.rows() == [*map(by_python, moments), (None,) * 3]


@pytest.mark.parametrize(
    "zone", [ZoneInfo("America/Chicago"), timezone(timedelta(hours=-5)), timezone(timedelta(hours=5.5))]
)
def test_a_typed_column_keeps_its_zone(zone, tmp_path, monkeypatch):
    monkeypatch.setenv("POLARS_IGNORE_TIMEZONE_PARSE_ERROR", "0")
    moments = [datetime(2024, 1, 31, 23, 10, tzinfo=zone), datetime(2024, 7, 1, 0, 10, tzinfo=zone)]
    frame = pd.DataFrame({"at": moments})
    frame.to_parquet(tmp_path / "t.parquet")
    for source in (frame, pa.table(frame), tmp_path / "t.parquet", {"at": moments}):
        table = read_table(source)
        assert SCHEMA.read(table)[0].rows() == list(map(by_python, moments))
        days = Schema((DateRule("at"),)).read(table)[0]["at"]
        np.testing.assert_allclose(days, [each.timestamp() / 86_400 for each in moments], rtol=1e-14)


@pytest.mark.parametrize(
    ("name", "dates", "expected"),
    [
        ("at", series(10, "d"), []),
        ("at", series(28, "d"), ["weekday"]),
        ("at", series(300, "d"), ["weekday"]),
        ("at", series(366, "d"), ["weekday", "month"]),
        ("at", series(12, "mo"), []),
        ("at", series(600, "d"), ["weekday", "month"]),
        ("at", series(600, "d", datetime(2020, 1, 1, 8)), ["weekday", "month"]),
        ("at", series(96, "h"), ["hour"]),
        ("at", series(150, "w"), ["month"]),
        ("at", series(300, "mo"), ["month"]),
        ("at", series(300, "mo").dt.month_end(), ["month"]),
        ("at", series(20, "q"), ["month"]),
        ("at", series(300, "y"), []),
        ("at", series(40 * 365, "d"), ["weekday", "month"]),
        ("at", scattered(100, 800), []),
        ("at", scattered(1000, 800, "m"), ["weekday", "month", "hour"]),
        ("at", scattered(1000, 3000), ["weekday", "month"]),
        ("at", scattered(3000, 20_000), []),
        ("at", scattered(30_000, 20_000), []),
        ("date_of_birth", scattered(1000, 3000), []),
        ("date_of_birth", series(3000, "d"), ["weekday", "month"]),
    ],
)
def test_which_parts_are_made(name, dates, expected):
    found = prepared({name: dates})
    assert [rule.part for rule in found.schema.parts] == expected
    assert [notice.code for notice in found.notices] == ["date_parts"] * bool(expected)


def test_an_empty_or_odd_date_does_not_add_parts():
    assert parts({"at": pl.Series([None] * 30, dtype=pl.Date), "x": np.arange(30) % 5}) == []
    assert parts({"at": pl.concat([series(60, "d"), series(1, "d", datetime(9999, 12, 31))])}) == ["weekday"]


def test_copies_act_as_a_weight():
    dates = scattered(100, 800)
    assert parts({"at": dates, "w": [3] * 100}, weight="w") == parts({"at": pl.concat([dates] * 3)}) != []


def test_the_guess_can_be_overruled():
    days = {"at": series(600, "d"), "x": np.arange(600) % 5}
    assert parts(days, drop=["x,AT (Weekday)"]) == ["month"]
    assert parts(days, numeric=["at"]) == parts(days, trend_only=["at"]) == parts(days, drop=["at"]) == []
    assert parts(days, time="at", drop=["at"]) == []
    assert parts({"at": series(366, "d")}, time="at") == ["weekday"]
    assert parts({"at": series(90, "d")}, categorical=["at (month)"]) == ["weekday", "month"]
    with pytest.raises(CostfitError, match="not read as a date"):
        parts(days, categorical=["x (month)"])


def test_the_tables_own_columns_come_first():
    dates = series(600, "d")
    assert parts({"at": dates, "day": dates.dt.strftime("%a")}) == ["month"]
    clash = {"at": dates, "At (weekday)": np.arange(600) % 5}
    assert prepared(clash).schema.names == ["at", "at (weekday) 2", "at (month)", "At (weekday)"]
    assert parts(clash, drop=["at (weekday)"]) == ["weekday", "month"]
    assert parts(clash, drop=["at (weekday) 2"]) == ["month"]


def riders(dates, seed=0):
    rng = np.random.default_rng(seed)
    x, noise = rng.normal(size=(2, len(dates)))
    calendar = np.dot([8, 5, 6], [dates.dt.weekday() > 5, dates.dt.month() == 7, dates.dt.hour() > 11])
    return pl.DataFrame({"at": dates, "x": x, "y": 20 + calendar + 2 * x + noise})


@pytest.fixture(scope="module")
def table():
    return riders(scattered(3000, 800, "m"))


@pytest.fixture(scope="module")
def model(table, tmp_path_factory):
    folder = tmp_path_factory.mktemp("model")
    labels = {"column": ["at"], "value": [""], "label": ["Departure"]}
    costfit.fit(table, "y", labels=labels, **QUICK).model.save(folder)
    return costfit.load(folder)


def test_a_saved_model_needs_the_date_alone(model):
    new = riders(scattered(500, 700, "m"), seed=1)
    assert np.std(model.predict(new)["prediction"].to_numpy() - new["y"].to_numpy()) < 1.1
    reasons = model.predict({"at": ["1961-03-04 09:00"], "x": [0]}, reasons=1)
    assert reasons["why_1"][0].startswith("Departure (weekday) is Saturday")
    with pytest.raises(CostfitError, match="lacks the column 'at',"):
        model.predict(new.drop("at"))


def test_an_estimator_has_the_parts(table):
    fitted = costfit.CostRegressor(folds=3).fit(table.drop("y"), table["y"])
    assert fitted.score(table.drop("y"), table["y"]) > 0.95


def test_the_time_column_gives_parts_and_may_be_absent(table):
    model = costfit.fit(table, "y", time="at", folds=3).model
    assert model.schema.names == ["at (weekday)", "at (month)", "at (hour)", "x"]
    with pytest.warns(CostfitWarning) as caught:
        blind = model.predict(table.drop("at"))["prediction"]
    assert "no column 'at'" in str(caught[0].message)
    assert blind.mean() == pytest.approx(table["y"].mean(), abs=0.2)


def test_the_calendar_is_no_drift(model):
    later = riders(series(24 * 366, "h", datetime(1962, 3, 1)), seed=1)
    at = pl.col("at").dt
    for rows in (at.month() == 7, at.weekday() == 7, (at.ordinal_day() == 70) & (at.hour() > 11)):
        assert costfit.check(model, later.filter(rows)).summary["status"] == "fine"
    days = later.head(24 * 4).drop("y")  # from Thursday to Sunday
    found = costfit.check(model, days, time="at").summary
    assert found["periods"][0]["outside"][-1] and found["status"] == "fine"
    moved = days.with_columns(pl.col("x") + 1.5 * (at.day() == 4))
    assert costfit.check(model, moved, time="at").summary["periods"][0]["worse_of_late"]


def test_a_lost_clock_is_drift(model, table):
    found = costfit.check(model, table.drop("y").with_columns(pl.col("at").dt.date())).summary
    assert [each["column"] for each in found["drift"] if each["drifted"]] == ["at (hour)"]
    assert found["not_compared"] == ["at (weekday)", "at (month)"]
