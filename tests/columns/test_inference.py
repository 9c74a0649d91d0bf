"""Guesses about columns rest on their values, are told, and hold at prediction. All rows are simulated."""

from datetime import date, timedelta

import numpy as np
import polars as pl
import pytest
from table_samples import codes, read_by, save, trained, values, with_target

from costfit.columns.prepare import prepare, prepare_like
from costfit.columns.roles import Roles
from costfit.errors import CostfitError
from costfit.tables.notation import Notation
from costfit.tables.reading import read_table
from costfit.tables.table import Table

RNG = np.random.default_rng(0)
N = 400
BELL = RNG.normal(size=N)


def among(*cells):
    return RNG.choice(cells, N).tolist()


def day(*parts):
    return (date(*parts) - date(1970, 1, 1)).days


def lines(header, *rows):
    return "\n".join([header, *(f"{row}\t{place % 2}" for place, row in enumerate(rows))]) + "\n"


@pytest.mark.parametrize(
    ("name", "cells", "role", "warnings"),
    [
        ("cd4", RNG.integers(50, 900, N), "number", []),
        ("cd8 count", (800 + 150 * BELL).round(-1), "number", []),
        ("zip_distance", RNG.poisson(9, N), "number", []),
        ("code_lines", RNG.geometric(0.01, N), "number", []),
        ("lines_of_code", RNG.geometric(0.01, N), "number", ["possible_codes"]),
        ("month", [f"{month:02}" for month in RNG.integers(1, 13, N)], "number", []),
        ("depth", [f"{60 + 15 * x:05.1f}" for x in BELL], "number", []),
        ("price", [f"{9 + x:.2f}" if x > 0 else str(round(9 + x, 2)) for x in BELL], "number", []),
        ("store_id", RNG.integers(1, 90, N), "category", ["read_as_codes"]),
        ("county_fips", among(*RNG.integers(1001, 56_000, 60)), "category", ["read_as_codes"]),
        ("icd9", among(428.0, 250.01, 345.1, 401.9), "category", ["read_as_codes"]),
        ("cause", among("038.9", "428.0", "250.01"), "category", ["read_as_codes"]),
        ("cause", among("345.1", "345.10", "428.2"), "category", ["read_as_codes"]),
        ("area", among("02134", "90210", "10001"), "category", ["read_as_codes"]),
        ("pid", RNG.permutation(2000)[:N], "left out", ["identifier"]),
        ("x", np.r_[7, 7, RNG.permutation(2000)[: N - 2]], "number", ["possible_identifier"]),
        ("x", np.arange(N) + 7000, "number", ["possible_identifier"]),
        ("x", RNG.integers(10**8, 10**9, N), "number", ["possible_identifier"]),
        ("income", np.exp(13 + BELL).round(), "number", []),
        ("cell_number", np.exp(15 + BELL).round(), "number", []),
        ("Unnamed: 3", BELL, "number", []),
        ("x", np.r_[1e9, np.exp(10 + BELL[1:] / 2)], "number", ["extreme_value"]),
        ("x", np.r_[-1e7, -2e7, BELL[2:]], "number", ["extreme_value"]),
        ("x", np.r_[[-200] * 40, 5 + BELL[40:]], "number", ["placeholder_value"]),
        ("x", np.r_[[-999] * 9, 2000 + 400 * BELL[9:]], "number", ["placeholder_value"]),
        ("x", among(1, 2, 3, 4, 5, 98, 99), "number", ["placeholder_value"]),
        ("x", among("9999-12-31", "2020-03-04", "2021-05-06", "2022-07-08"), "date", ["placeholder_value"]),
        ("x", among("1900-01-01", "1940-03-04", "1971-05-06", "2002-07-08"), "date", ["placeholder_value"]),
        ("x", np.exp(2 * BELL), "number", []),
        ("x", np.where(BELL > 0, 40_000 + 9_000 * BELL, 0), "number", []),
        ("x", np.minimum(70 + 20 * BELL, 99).round(), "number", []),
    ],
)
def test_the_values_decide(name, cells, role, warnings):
    prepared = trained(with_target(**{name: cells, "other": BELL}))
    assert (prepared.columns[0].role, codes(prepared.notices)) == (role, warnings)
    assert all(repr(name) in notice.message for notice in prepared.notices)


def test_guesses_of_one_kind_share_a_warning_that_a_flag_ends():
    table = with_target(ward_id=among(1, 2, 3), zip=among(10001, 90210))
    [notice] = trained(table).notices
    assert "'ward_id', 'zip'" in notice.message
    assert trained(table, numeric=["zip"], categorical=["ward_id"]).notices == ()


def test_a_placeholder_in_the_target_is_quoted():
    prepared = trained({"x": BELL, "y": np.r_[[9999] * 12, 50 + BELL[12:]]})
    assert codes(prepared.notices) == ["missing_target", "placeholder_value"]
    assert "'y' holds 9999 in 12 rows" in prepared.notices[1].message
    assert prepared.sample.y.tolist() == (50 + BELL[12:]).tolist()


def test_the_last_row_can_settle_a_mark_and_an_order(tmp_path):
    rows = ["1.500\t01/02/2024"] * 6000 + ["2,5\t13/02/2024"]
    prepared = trained(save(tmp_path, lines("x\tday\ty", *rows)))
    assert prepared.sample.features.row(0) == (1500, day(2024, 2, 1))
    later = save(tmp_path, "x\tday\n8.500\t03/04/2024\n")
    assert read_by(prepared.schema, later) == {"x": [8500], "day": [day(2024, 4, 3)]}
    overruled = read_by(prepared.schema, later, decimal="point", date_order="mdy")
    assert overruled == {"x": [8.5], "day": [day(2024, 3, 4)]}


def test_a_table_written_otherwise_than_training_is_followed_or_refused(tmp_path):
    schema = trained(with_target(x=["1.125", "2.5"], z=["0.5", "1.5"])).schema
    assert read_by(schema, save(tmp_path, "x;z\n1,125;0,5\n"))["x"] == [1.125]
    for content in ("x;z\n1,125;1\n", "x;z;unused\n1.125;1;0,5\n"):
        with pytest.raises(CostfitError, match="--decimal"):
            read_by(schema, save(tmp_path, content))
    head = pl.DataFrame({"x": ["1.125"], "z": ["1"]})
    with pytest.raises(CostfitError, match=r"'2,5'.*--decimal"):
        schema.read(Table(pl.DataFrame({"x": ["2,5"], "z": ["1"]}), "a later batch", notation=Notation(head)))


def test_a_test_tables_target_has_the_training_mark(tmp_path):
    prepared = trained(save(tmp_path, "y\tx\n1.200,5\t1\n3.400\t2\n900\t3\n"))
    test = read_table(save(tmp_path, "y\tx\n8.500\t1\n7.250\t2\n"))
    assert prepare_like(test, Roles("y"), prepared).sample.y.tolist() == [8500, 7250]


def test_the_date_order_flag():
    table = with_target(x=["01/02/2024", "03/04/2024"], z=[1, 2])
    assert "--date-order" in trained(table).notices[0].advice
    schema = prepare(read_table(table, date_order="mdy"), Roles("y")).schema
    assert read_by(schema, {"x": ["05/06/2024"], "z": [1]})["x"] == [day(2024, 5, 6)]
    with pytest.raises(CostfitError, match=r"'13/06/2024'.*--date-order dmy"):
        read_by(schema, {"x": ["13/06/2024"], "z": [1]}, date_order="mdy")


@pytest.mark.parametrize(("first", "last"), [(1935, 1999), (1928, 2010), (2015, 2024), (1995, 2040)])
@pytest.mark.parametrize("form", ["%m/%d/%Y", "%m/%d/%y", "%d%b%y", "%Y-%m-%d"])
def test_two_digit_years_fall_among_the_training_dates(first, last, form):
    years = range(first, last + 1)
    prepared = trained(with_target(x=[date(year, 3, 15).strftime(form) for year in years]))
    expected = {"x": [day(year, 3, 15) for year in years]}
    assert values(prepared.sample.features) == expected
    assert codes(prepared.notices) == ["century_assumed"] * ("%y" in form)
    assert read_by(prepared.schema, {"x": [f"03/15/{year % 100:02}" for year in years]}) == expected


@pytest.mark.parametrize(
    "cell",
    [
        *("Jul-2018", "July 2018", "2018M07", "07/2018", "JUL2018", "2018 Jul", "Jul-18"),
        *("2018Q3", "2018-Q3", "Q3 2018", "01JUL18", "1JUL2018"),
    ],
)
def test_months_and_quarters_are_their_first_day(cell):
    prepared = trained(with_target(x=[cell, cell.replace("18", "19")]))
    assert values(prepared.sample.features) == {"x": [day(2018, 7, 1), day(2019, 7, 1)]}


def test_a_time_as_sas_writes_it():
    prepared = trained(with_target(x=["31JAN2024:18:00:00", "31OCT24:06:00:00.000"]))
    assert values(prepared.sample.features) == {"x": [day(2024, 1, 31) + 0.75, day(2024, 10, 31) + 0.25]}


def test_lengths_of_time_are_days_however_they_come():
    hours = {"01:30:00": 1.5, "1 days 02:00:00": 26, "3 days": 72, "1 day, 2:00:00": 26, "PT90M": 1.5}
    hours |= {"-1 days +23:00:00": -1, "-00:30:00": -0.5, "2 hours 30 min": 2.5}
    typed = with_target(x=[timedelta(hours=each) for each in hours.values()])
    text = with_target(x=list(hours))
    for training in (typed, text):
        for later in (typed, text):
            days = read_by(trained(training).schema, later)["x"]
            assert days == pytest.approx([each / 24 for each in hours.values()])


def test_labels_that_nearly_are_the_event():
    prepared = trained({"x": range(5), "y": ["high", "low", "high.", "high!", "<high"]}, positive="high")
    assert prepared.sample.y.tolist() == [1, 0, 1, 0, 0]
    assert codes(prepared.notices) == ["merged_labels", "similar_levels"]
    assert prepared.notices[1].message.endswith("not 'high!'.")


def test_any_space_inside_a_level_is_one_space():
    prepared = trained(with_target(x=["Ward A", "Ward\u00a0A", "Ward  A", "Ward B"]))
    assert values(prepared.sample.features) == {"x": ["Ward A"] * 3 + ["Ward B"]}
