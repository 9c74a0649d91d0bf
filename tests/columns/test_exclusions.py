"""--exclude: how a rule is read, and who obeys it. All rows are simulated."""

import shlex
from datetime import datetime

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import costfit
from costfit.columns.exclusions import read_exclusions
from costfit.columns.labels import Labels
from costfit.columns.roles import Roles
from costfit.errors import CostfitError
from costfit.tables.reading import read_table
from costfit.tables.table import Table

pytestmark = pytest.mark.filterwarnings("ignore::costfit.errors.CostfitWarning")

QUICK = {"penalty": 0.01, "validation": "none", "folds": 2}
TIMES = [datetime(2024, 1, 4, 23), datetime(2024, 1, 5, 9), datetime(2024, 1, 6), None]
RULES = [
    ("x=11", [11.0, 1.5, 110.0, None], [0]),
    ("x=11.0,2", ["11", "V1", "2", "E8"], [0, 2]),
    ("X = icu, b", ["ICU", "Icu ", "B", "C"], [0, 1, 2]),
    ("x!=A,B", ["A", "b", "C", None], [2]),
    ("x!=1", [1, 2, 3, None], [1, 2]),
    ("x=", ["A", "", "?", None], [1, 2, 3]),
    ("x=A,", ["A", "B", "C", None], [0, 3]),
    ("x!=", [1.5, None, 2.0, None], [0, 2]),
    ("x<18", [17, 18, 19, None], [0]),
    ("x<=18", [17, 18, 19, None], [0, 1]),
    ("x>=-1.5", [-2.0, -1.5, 0.0, None], [1, 2]),
    ("x=yes", [True, False, None, True], [0, 3]),
    ("x=yes", [1, 0, None, 1], [0, 3]),
    ("x=1", ["Yes", "No", None, "yes"], [0, 3]),
    ("x=0,1", ["0", "1", "T", "N"], [0, 1]),
    ("x=7", ["007", "070", "700", None], [0]),
    ("x=a,b,c", ["a,b", "a", "b", "c"], [0, 3]),
    ("x=<30", ["<30", ">30", "NO", None], [0]),
    ("x=a=b", ["a=b", "a", "b", None], [0]),
    ("x=it's'); --", ["it's'); --", "a", "b", None], [0]),
    ("x=ÉTÉ", ["été", "Été", "ete", None], [0, 1]),
    ("x=1,2", [1.0, 2.0, 1.2, 12.0], [0, 1]),
    ("x<=2024-01-05", TIMES, [0, 1]),
    ("x=2024-01-05", TIMES, [1]),
    ("x>2024-01-05 08:00", TIMES, [1, 2]),
]
WRITTEN = [
    ("x=1,5", ["1,5", "1", "5", "2,25"], [0]),
    ("x>1,5", ["1,5", "1", "5", "2,25"], [2, 3]),
    ("x>1.5", ["1,5", "1", "5", "2,25"], [2, 3]),
    ("x>1,000", ["1,200.50", "900", "1,000", None], [0]),
    ("x>80 kg", ["70 kg", "81 kg", "80 kg", None], [1]),
    ("x>80", ["70 kg", "81 kg", "80 kg", None], [1]),
    ("x>=12%", ["11%", "12%", "50%", None], [1, 2]),
    ("x<05/02/2024", ["31/01/2024", "04/02/2024", "02/05/2024", None], [0, 1]),
    ("x<2024-02-05", ["31/01/2024", "04/02/2024", "02/05/2024", None], [0, 1]),
    ("x=refused", [*map(str, range(30)), "Refused"], [30]),
    ("x<21", [*range(20, 90), -999, -999], [0]),
    ("x<0", [*range(20, 90), -999, -999], [70, 71]),
    ("x=-999", [*range(20, 90), -999, -999], [70, 71]),
    ("x=", [*range(20, 90), -999, -999], [70, 71]),
]


def matched(rule, table, **roles):
    [exclusion], _ = read_exclusions(table, Roles("y", exclude=[rule], **roles))
    return np.flatnonzero(exclusion.matches(table)).tolist()


def stays(rows=600, seed=0):
    random = np.random.default_rng(seed)
    age, ward = random.integers(5, 90, rows), random.choice(["A", "B", "C", "gone, for good"], rows)
    y = (random.random(rows) < age / 100) & (ward != "gone, for good")
    cost = random.uniform(2, 6, rows)
    return pl.DataFrame({"age": age, "ward": ward, "cost": cost, "y": y.astype(int)})


IS_OUT = (pl.col("age") < 18) | (pl.col("ward") == "gone, for good")
EXCLUDE = ["age<18", "ward=gone, for good"]


def spoiled(table):
    """With cells in the excluded rows that would stop a fit, or change how it reads a column."""
    return table.with_columns(
        cost=pl.when(~IS_OUT).then("cost"), y=pl.when(IS_OUT).then(pl.lit("died")).otherwise("y")
    )


@pytest.fixture(scope="module")
def result():
    return costfit.fit(spoiled(stays()), "y", exclude=EXCLUDE, miss_cost="cost", **QUICK)


@pytest.mark.parametrize(("rule", "cells", "rows"), RULES + WRITTEN)
def test_a_rule_is_read_as_its_column_is(rule, cells, rows):
    assert matched(rule, read_table({"x": cells})) == rows


def test_a_name_may_hold_a_sign():
    table = Table(pl.DataFrame({"age": [1, 2], "age<18": [0, 1], "a=b,c": [5, 6]}), "t")
    assert [matched(rule, table) for rule in ("age<18=1", "age<18", "a=b,c<=5")] == [[1], [0, 1], [0]]


@pytest.mark.parametrize("rule", ["x=11", "x=Expired"])
def test_a_label_matches_its_code(rule):
    frame, labels = pl.DataFrame({"x": [1, 11, 2]}), {"x": {"1": "home", "2": "moved", "11": "expired"}}
    assert matched(rule, Table(frame, "t"), labels=Labels({}, labels)) == [1]
    [saved], _ = read_exclusions(Table(frame, "t", value_labels=labels), Roles("y", exclude=[rule]))
    for later in (frame, pl.DataFrame({"x": ["home", "expired", "moved"]})):
        assert saved.matches(Table(later, "t")).tolist() == [False, True, False]


@pytest.mark.parametrize(
    ("rule", "message"),
    [
        ("wards=A", "names no single column.*Did you mean 'ward'"),
        ("ward", "Give a rule such as"),
        ("age>0", "'age>0' leaves no row"),
        ("y=1", "--target, which new rows lack"),
        ("ward<3", "'ward' holds neither"),
        ("age<young", "'young' is no value"),
        ("age<18,65", "'18,65' is no value"),
    ],
)
def test_a_faulty_rule_is_named(rule, message):
    with pytest.raises(CostfitError, match=message):
        costfit.fit(stays(), "y", exclude=rule, **QUICK)


def test_a_rule_on_the_duration_is_refused():
    with pytest.raises(CostfitError, match="--duration, which new rows lack"):
        costfit.fit(stays(), "y", duration="cost", horizon=3, exclude="cost<3", **QUICK)


def test_a_rule_on_who_was_acted_on_is_refused():
    table = stays().with_columns(called=pl.col("cost") > 5)
    with pytest.raises(CostfitError, match="--acted, which new rows lack"):
        costfit.fit(table, "y", acted="called", exclude="called=yes", **QUICK)


def test_the_fit_is_that_of_the_other_rows(result):
    table = stays()
    others = table.filter(~IS_OUT)
    by_hand = costfit.fit(others, "y", miss_cost="cost", **QUICK)
    assert result.summary["coefficients"] == pytest.approx(by_hand.summary["coefficients"])
    young = int((table["age"] < 18).sum())
    assert result.summary["data"]["excluded"] == [
        {"rule": EXCLUDE[0], "rows": young},
        {"rule": EXCLUDE[1], "rows": len(table) - len(others) - young},
    ]


@pytest.mark.parametrize("keywords", [{}, {"top": 10, "reasons": 2, "explain": True}])
def test_a_saved_model_keeps_excluded_rows_off_the_list(result, tmp_path, keywords):
    result.model.save(tmp_path)
    model, new = costfit.load(tmp_path), spoiled(stays(80, seed=1))
    found, is_out = model.predict(new, **keywords), new.select(IS_OUT).to_series()
    assert_frame_equal(found.filter(~is_out), model.predict(new.filter(~is_out), **keywords))
    out = found.filter(is_out)
    assert set(out["flag"]) == {0} and set(out["excluded"]) == set(EXCLUDE)
    assert not any(each.count() for each in out.drop("flag", "excluded"))
    assert_frame_equal(model.predict(new.filter(is_out), **keywords), out)


def test_a_new_table_needs_the_column_of_a_rule():
    model = costfit.fit(stays(), "y", exclude="ward=A", drop="ward", **QUICK).model
    with pytest.raises(CostfitError, match=r"lacks the column 'ward'.*--exclude 'ward=A'"):
        model.predict(stays().drop("ward"))


def test_the_warning_gives_a_flag_that_silences_it():
    [warning] = [
        each for each in costfit.fit(stays(), "y", **QUICK).summary["warnings"] if "never" in each["code"]
    ]
    flag, rule = shlex.split(warning["advice"].partition("add ")[2])
    assert (flag, rule) == ("--exclude", "ward=gone, for good")
    again = costfit.fit(stays(), "y", exclude=[rule, "age=5,200", "ward=Z"], **QUICK).summary["warnings"]
    assert not any("never" in each["code"] for each in again)
    assert [each["message"] for each in again if each["code"] == "exclusion_unmatched"] == [
        "In --exclude 'age=5,200', no row holds '200'.",
        "--exclude 'ward=Z' matches no row.",
    ]


def test_check_and_update_leave_the_rows_out_and_keep_the_rules(result):
    new = spoiled(stays(400, seed=2))
    kept = len(new.filter(~IS_OUT))
    checked, updated = costfit.check(result.model, new), costfit.update(result.model, new)
    for data in (checked.summary["data"], updated.summary["data"]):
        assert (data["rows"], sum(each["rows"] for each in data["excluded"])) == (kept, len(new) - kept)
    assert updated.model.predict(new)["excluded"].null_count() == kept
    with pytest.raises(CostfitError, match="leaves no row"):
        costfit.check(result.model, new.filter(IS_OUT))
