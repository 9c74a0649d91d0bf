from contextlib import suppress
from datetime import date

import numpy as np
import polars as pl
import pytest
from helpers import SHARED_DATA, needs_shared_data, table_a
from hypothesis import given, settings
from hypothesis import strategies as st
from table_samples import as_lines, codes, read_by, save, trained, values, with_target

from costfit.columns.prepare import prepare_like
from costfit.columns.response import ResponseReader
from costfit.columns.roles import Roles
from costfit.errors import CostfitError
from costfit.tables.reading import read_table

ROWS = range(60)


def roles_of(prepared):
    return {column.name: column.role for column in prepared.columns}


def outcome(labels, **roles):
    return trained({"x": list(range(len(labels))), "y": labels}, **roles)


@pytest.mark.parametrize(
    ("name", "cells", "role", "warnings"),
    [
        ("x", [row % 7 for row in ROWS], "number", []),
        ("x", [row * 1001 for row in ROWS], "number", []),
        ("x", [row % 3 == 0 for row in ROWS], "number", []),
        ("paid", [row % 7 for row in ROWS], "number", []),
        ("number_inpatient", [row % 7 for row in ROWS], "number", []),
        ("price_index", list(ROWS), "number", ["possible_identifier"]),
        ("ward_id", [row % 7 for row in ROWS], "category", ["read_as_codes"]),
        ("wardID", [float(row % 7) for row in ROWS], "category", ["read_as_codes"]),
        ("Diagnosis code 1", [row % 7 for row in ROWS], "category", ["read_as_codes"]),
        ("zip", [10000 + row for row in ROWS], "category", ["read_as_codes"]),
        ("ward_id", [row / 7 for row in ROWS], "number", []),
        ("id", list(ROWS), "left out", ["identifier"]),
        ("invoice_no", list(ROWS), "left out", ["identifier"]),
        ("name", [f"n{row}" for row in ROWS], "left out", ["identifier"]),
        ("Unnamed: 0", list(ROWS), "left out", ["unnamed_column"]),
        ("note", [f"seen again on day {row % 40}" for row in ROWS], "left out", ["free_text"]),
        ("answer", [f"agrees in part with {row % 3}" for row in ROWS], "category", []),
        ("patient_id", [row // 3 for row in ROWS], "group", ["repeated_ids"]),
        ("patient_nbr", [row % 55 for row in ROWS], "group", ["repeated_ids"]),
        ("x", ["refused", "<5", *(str(row // 2) for row in ROWS[2:])], "number", ["stray_words"]),
        ("x", [str(row) if row < 20 else "not measured" for row in ROWS], "number", ["stray_words"]),
        (
            "x",
            [f"V{row % 9}" if row % 2 else f"25{row % 9}.83" for row in ROWS],
            "category",
            ["mixed_column"],
        ),
        ("x", [("1", "2", "3+")[row % 3] for row in ROWS], "number", []),
        ("x", [("<5", ">7", "6")[row % 3] for row in ROWS], "category", []),
        ("x", [f"{row % 4}A" for row in ROWS], "category", []),
        ("x", [date(2024, 1, 1 + row % 14) for row in ROWS], "date", []),
        ("x", ["unknown"] + [f"{row % 14 + 1}/3/2024" for row in ROWS[1:]], "date", ["stray_words"]),
        ("x", [f"{row % 12 + 1}/3/2024" for row in ROWS], "left out", ["ambiguous_dates"]),
        ("x", [5] * 60, "number", ["constant_column"]),
        ("x", [None] * 60, "category", ["constant_column"]),
        ("x", [5, None] * 30, "number", []),
        ("x", ["male", "female", "Female"] * 20, "category", ["similar_levels"]),
        ("x", ["male", "female", "male."] * 20, "category", ["similar_levels"]),
        ("x", ["male", "female", "\uff4dale"] * 20, "category", ["similar_levels"]),
    ],
)
def test_what_a_column_means(name, cells, role, warnings):
    prepared = trained(with_target(**{name: cells, "other": [row / 2 for row in ROWS]}))
    assert roles_of(prepared) == {name: role, "other": "number", "y": "target"}
    assert codes(prepared.notices) == warnings
    assert all(repr(name) in notice.message for notice in prepared.notices)


def test_flags_overrule_every_guess():
    frame = with_target(
        id=list(ROWS), x=list(ROWS), diag=[f"V{row}" if row % 2 else "1" for row in ROWS], z=list(ROWS)
    )
    prepared = trained(frame, numeric=["ID", "diag"], categorical=["x"], drop=["z"], subgroup=["z"])
    assert list(roles_of(prepared).values()) == ["number", "category", "number", "left out", "target"]
    assert prepared.sample.subgroups["z"].n_unique() == 60


@pytest.mark.parametrize(
    ("roles", "message"),
    [
        ({"drop": ["y"]}, "both --target and --drop"),
        ({"numeric": ["x"], "categorical": ["X"]}, "both --categorical and --numeric"),
        ({"numeric": ["ward"]}, "no cell of that column is a number"),
        ({"drop": ["x,ward"]}, "no column left"),
        ({"group": "wart"}, "Did you mean 'ward'"),
        ({"time": "ward"}, "row 1: column 'ward' holds 'a', but --time"),
        ({"positive": 1, "reader": ResponseReader(quantity=True)}, "Give one kind"),
    ],
)
def test_flags_that_cannot_work(roles, message):
    with pytest.raises(CostfitError, match=message):
        trained(with_target(x=[1, 2], ward=["a", "b"]), **roles)


@pytest.mark.parametrize(
    "name", ["risk", "intercept", "a=b", "*", "^a.*$", "^", "=1+1", "<b>$x$</b>", "value"]
)
@pytest.mark.parametrize("cells", [[1.5, 2.5], ["a", "b"]])
def test_no_name_clashes(tmp_path, name, cells):
    path = save(tmp_path, "\n".join(as_lines([[name, "ab", "y"], [cells[0], 1, 0], [cells[1], 2, 1]])))
    for source in (path, {name: cells, "ab": [1, 2], "y": [0, 1]}):
        prepared = trained(source, subgroup=[name])
        assert (
            values(prepared.sample.features)
            == read_by(prepared.schema, source)
            == {name: cells, "ab": [1, 2]}
        )
        assert trained(source, group=name).sample.group.tolist() == [0, 1]


@pytest.mark.parametrize(
    ("labels", "positive"),
    [
        ([1, 0, 1], None),
        ([True, False, True], None),
        (["1.0", "0.0", "1"], None),
        (["Yes", "no", "YES"], None),
        (["TRUE", "False", "true"], None),
        ([False, True, False], 0),
        ([1.0, 0.0, 1.0], True),
        ([2.0, 1.0, 2.0], "2"),
        (["<30", ">30", "<30"], "<30"),
        (["+", "-", "+"], "+"),
        (["mild", "None", "mild"], "MILD"),
        (["NA", "EU", "NA"], "NA"),
    ],
)
def test_outcomes(labels, positive):
    prepared = outcome(labels, positive=positive)
    assert (prepared.target.task, prepared.sample.y.tolist()) == ("classification", [1, 0, 1])


def test_spellings_of_a_label_are_merged():
    prepared = outcome(["fraud", "ok", "Fraud", "fraud ", "other"], positive="fraud")
    assert prepared.sample.y.tolist() == [1, 0, 1, 1, 0]
    assert (prepared.target.positive, codes(prepared.notices)) == ("fraud", ["merged_labels"])


@pytest.mark.parametrize(
    ("labels", "roles", "message"),
    [
        (["a", "b", "b"], {}, r"'b' \(2 rows\), 'a' \(1 row\).*--positive"),
        (["a", "b", "b"], {"positive": "c"}, r"label 'c'.*'b' \(2 rows\)"),
        (["a", "b"], {"reader": ResponseReader(quantity=True)}, "need a target of numbers"),
        ([0, 0], {}, "only one class"),
        (["yes", "yes"], {}, "only one class"),
        ([2.5, 2.5], {}, "nothing to predict"),
        ([None, None], {}, "is empty"),
        ([1.5, float("inf")], {}, "row 2: column 'y'"),
    ],
)
def test_targets_that_cannot_work(labels, roles, message):
    with pytest.raises(CostfitError, match=message):
        outcome(labels, **roles)


def test_one_stray_number_among_outcomes_is_named():
    with pytest.raises(CostfitError, match="row 21: column 'y' holds '9'"):
        trained({"x": range(41), "y": [0, 1] * 10 + [9] + [0, 1] * 10})


def test_quantities():
    assert (
        outcome([0, 1, 2]).target.task
        == outcome([0, 1], reader=ResponseReader(quantity=True)).target.task
        == "regression"
    )
    assert outcome(["$1,200.50", "$3"]).sample.y.tolist() == [1200.5, 3]
    assert codes(outcome([1, 2, 1]).notices) == ["two_valued_target"]


@pytest.mark.parametrize(
    ("first", "second", "positive"), [("1", "0", None), ("a", "b", "a"), ("1", "7.5", None)]
)
def test_rows_with_no_target_are_left_out_and_counted(first, second, positive):
    prepared = outcome([first, "", second, "NA", None, "?"], positive=positive)
    assert prepared.sample.features["x"].to_list() == [0, 2]
    [notice] = [notice for notice in prepared.notices if notice.code == "missing_target"]
    assert "4 rows" in notice.message


@pytest.mark.parametrize("weight", [-1, None, float("nan"), float("inf"), "heavy"])
def test_a_bad_weight_is_named(weight):
    with pytest.raises(CostfitError, match=r"row 2: column 'w'.*weight"):
        trained({"x": [1, 2, 3], "w": [1, weight, 1], "y": [0, 1, 1]}, weight="w")


def test_rows_of_weight_zero_count_for_nothing():
    prepared = trained({"x": [1, 2, "inf"], "z": [5, 5, 6], "w": [2, 3, 0], "y": [0, 1, 7]}, weight="w")
    assert (prepared.target.task, prepared.sample.weight.tolist()) == ("classification", [2, 3])
    assert codes(prepared.notices) == ["constant_column"]
    with pytest.raises(CostfitError, match="Every weight"):
        trained(with_target(x=[1, 2], w=[0, 0]), weight="w")


@given(st.integers(2, 70), st.integers(0, 1000))
def test_copies_and_weights_give_the_same_roles(rows, seed):
    random = np.random.default_rng(seed)
    frame = with_target(
        name=[f"n{row}" for row in range(rows)],
        visit_id=list(range(rows)),
        ward=random.choice(list("abcdefgh"), rows),
        x=random.choice(["1", "2", "unknown"], rows, p=[0.4, 0.4, 0.2]),
    )
    weight = random.integers(1, 5, rows)
    copies = frame[np.repeat(np.arange(rows), weight)]
    assert trained(frame.with_columns(w=weight), weight="w").schema == trained(copies).schema


def test_groups_follow_their_labels_and_a_blank_is_alone():
    prepared = trained(with_target(x=[1, 2, 3, 4, 5], g=["b", None, "a", "", "b "]), group="g")
    assert prepared.sample.group.tolist() == [1, 2, 0, 3, 1]
    assert codes(prepared.notices) == ["missing_group"]


def test_long_ids_stay_apart():
    assert trained(with_target(x=[1, 2], g=[2**60, 2**60 + 1]), group="g").sample.group.tolist() == [0, 1]


@pytest.mark.parametrize(
    "times", [[13, 0, None], ["14/01/1970", "01/01/1970", ""], ["1970-01-14", "1970-01-01", "NA"]]
)
def test_times(times):
    prepared = trained(with_target(x=[1, 2, 3], t=times), time="t")
    assert (prepared.sample.time.tolist(), prepared.schema.names) == ([13, 0], ["x", "t"])
    assert codes(prepared.notices) == ["missing_time"]


def test_a_test_table_is_read_by_the_training_rules():
    roles = Roles("y", weight="w", subgroup=["diag"])
    prepared = trained(with_target(diag=["V1", "250"], w=[1, 2]), weight="w", subgroup=["diag"])
    test = prepare_like(read_table({"Y": ["yes", "no", None], "DIAG": [250, None, 1]}), roles, prepared)
    assert (values(test.sample.features), test.sample.y.tolist()) == ({"diag": ["250", None]}, [1, 0])
    assert test.sample.subgroups["diag"].to_list() == ["(other)", "(missing)"]
    assert codes(test.notices) == ["missing_target", "missing_column"]


def test_table_a_is_left_as_it_is():
    prepared = trained(table_a())
    assert prepared.sample.features.equals(table_a().select("x"))
    assert prepared.notices == ()


CELLS = st.one_of(
    st.sampled_from(
        ["0", "1", "1,234", "1.234", "2,5", "007", "NA", "", " ", "yes", "Total", "kg", "5 kg", "12%"]
    ),
    st.sampled_from(
        ["2024-01-31", "01/02/2024", "31/31/2024", "inf", '"', "y", "x", "-", "٣", "1e308", "9" * 30]
    ),
    st.text(max_size=4),
    st.floats(),
    st.integers(),
    st.booleans(),
    st.dates(),
    st.none(),
)
FLAGS = st.fixed_dictionaries(
    {},
    optional=dict.fromkeys(["group", "weight", "time"], st.just("z"))
    | dict.fromkeys(["numeric", "categorical", "subgroup"], st.just(["x"]))
    | {"positive": st.just("1")},
)


@settings(max_examples=150)
@given(
    st.lists(st.tuples(CELLS, CELLS, st.sampled_from([0, 1]) | CELLS), max_size=7),
    FLAGS,
    st.sampled_from(",;\t "),
)
def test_generated_tables_give_a_result_or_our_own_error(tmp_path_factory, rows, flags, separator):
    rows = [*rows[:1], ("1", "1", 0), ("2", "2", 1), *rows[1:]]
    source = dict(zip("xzy", map(list, zip(*rows, strict=True)), strict=True))
    if separator != " ":
        source = save(tmp_path_factory.mktemp("table"), "\n".join(as_lines(["xzy", *rows], separator)))
    with suppress(CostfitError):
        prepared = trained(source, **flags)
        sample = prepared.sample
        assert len(sample.features) == len(sample.y) == len(sample.weight)
        assert np.isfinite(sample.y).all()
        assert all(column.dtype == pl.Enum or column.is_finite().all() for column in sample.features)
        assert len(prepared.schema.read(read_table(source))[0]) >= len(sample)


@needs_shared_data
def test_the_readmission_table():
    prepared = trained(SHARED_DATA / "readmission.csv.gz", "readmitted", positive="<30", group="patient_nbr")
    roles = roles_of(prepared)
    assert (len(prepared.sample), prepared.sample.y.sum(), len(roles)) == (101_766, 11_357, 50)
    assert [name for name in roles if roles[name] == "left out"] == ["encounter_id"]
    assert {roles["admission_type_id"], roles["diag_1"]} == {"category"}
    assert list(roles.values()).count("number") == 8
    assert "None" in prepared.sample.features["A1Cresult"].dtype.categories


@needs_shared_data
def test_the_boston_workbook():
    prepared = trained(SHARED_DATA / "Boston_Housing.xlsx", "medv", drop=["B"])
    assert (prepared.sample.features.shape, prepared.target.task, prepared.notices) == (
        (506, 12),
        "regression",
        (),
    )
