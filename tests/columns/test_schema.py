"""Cells under given rules: numbers, levels and dates, in training and at prediction."""

from datetime import date

import msgspec
import pytest
from table_samples import codes, read_by, save, save_workbook, trained, values, with_target

from costfit.columns.prepare import prepare
from costfit.columns.roles import Roles
from costfit.columns.schema import DateRule, NumberRule, Schema, reading_notices
from costfit.errors import CostfitError
from costfit.tables.reading import read_table

NUMBER = Schema((NumberRule("x"),))
DATE = Schema((DateRule("x"),))
DAY = (date(2024, 1, 31) - date(1970, 1, 1)).days


def warnings_for(schema, source):
    return codes(reading_notices(schema.read(read_table(source))[1]))


def test_numbers_as_people_write_them():
    cells = {
        **dict.fromkeys(
            ["1,234.5", "1.234,5", "1 234,5", "1'234.5", "$1,234.50", "1234,5 €", "EUR 1234.5"], 1234.5
        ),
        **dict.fromkeys(["-12", "−12", "(12)", "12-", "-$12", "$-12", "($12.00)", " -1,2E1 ", "-１２"], -12),
        **dict.fromkeys(["", " ", "?", "NA", "N/A", "NaN", "null", ".", "#DIV/0!", None], None),
        **{"1,234,567": 1234567, "12,34,567": 1234567, "12.5%": 0.125, "12,5 %": 0.125, ",5": 0.5, "TRUE": 1},
    }
    for cell, number in cells.items():
        assert read_by(NUMBER, {"x": [cell]}) == {"x": [number]}, cell
    assert read_by(NUMBER, {"x": list(cells)}) == {"x": list(cells.values())}


def test_what_only_resembles_a_number_is_missing_and_counted():
    cells = ["1,2,3", "1.2.3", "1-2", "<5", "12 34", "5 kg", "1$2", "--1", "0x10", "1_000", "$", "%", "-1-"]
    features, findings = NUMBER.read(read_table({"x": cells}))
    assert features["x"].to_list() == [None] * len(cells)
    assert findings == {("stray_words", "x"): len(cells)}


@pytest.mark.parametrize(
    ("content", "number"),
    [
        ("x,z\n1.234,1\n", 1.234),
        ("x\tz\n1.234\t1\n", 1.234),
        ('x,z\n"1,234",1\n', 1234),
        ('x,z\n"1,234",1\n"1,5",1\n', 1.234),
        ('x,z\n1.234,1\n"1.234,5",1\n', 1234),
        ("x;z\n1,234;0,5\n", 1.234),
        ("x;z\n1.234;0,5\n", 1234),
        ("x;z\n1.234;0.5\n", 1.234),
        ("x;z\n$1,234;1\n", 1234),
    ],
)
def test_other_cells_settle_a_number_with_two_readings(tmp_path, content, number):
    assert read_by(NUMBER, save(tmp_path, content))["x"][0] == number


@pytest.mark.parametrize(("cell", "point", "comma"), [("1,234", 1234, 1.234), ("1.234", 1.234, 1234)])
def test_a_truly_ambiguous_number_names_the_flag_that_settles_it(tmp_path, cell, point, comma):
    path = save(tmp_path, f"x;z\n7;1\n{cell};1\n")
    with pytest.raises(CostfitError, match=rf"row 3: column 'x' holds '{cell}'.*--decimal"):
        read_by(NUMBER, path)
    assert read_by(NUMBER, path, decimal="point") == {"x": [7, point]}
    assert read_by(NUMBER, path, decimal="comma") == {"x": [7, comma]}


def test_assumed_thousands_are_reported(tmp_path):
    assert warnings_for(NUMBER, save(tmp_path, 'x,z\n"1,234",1\n')) == ["thousands_assumed"]
    assert warnings_for(NUMBER, save(tmp_path, 'x,z\n"1,234",1.5\n')) == []


@pytest.mark.parametrize("cell", [float("inf"), "-inf", "Infinity", "1e999", "∞", 1e200])
def test_infinity_is_refused(cell):
    with pytest.raises(CostfitError, match=r"row 2: column 'x'.*infinite"):
        trained(with_target(x=[cell if row == 1 else type(cell)(row) for row in range(4)]))


@pytest.mark.parametrize(
    ("training", "later", "number"),
    [
        (["10%", "30%"], "0.25", 0.25),
        (["10%", "30%"], "25", 0.25),
        ([10, 30], "25%", 25),
        ([0.1, 0.3], "25%", 0.25),
    ],
)
def test_percentages_keep_the_training_scale(training, later, number):
    schema = trained(with_target(x=training)).schema
    assert read_by(schema, {"x": [later]}) == {"x": [number]}
    assert warnings_for(schema, {"x": [later]}) == ["percent_signs"]


def test_a_unit_beside_every_number():
    schema = trained(with_target(x=["70 kg", "82.5 kg", "64 kg"])).schema
    assert read_by(schema, {"x": ["71 kg", "72", "160 lb"]}) == {"x": [71, 72, None]}
    assert schema.units == {"x": "kg"}


def test_007_and_7_are_two_levels():
    assert trained(with_target(x=["007", "7", "12"])).sample.features["x"].to_list() == ["007", "7", "12"]


def test_levels_survive_a_workbook_and_decimal_commas(tmp_path):
    columns = {
        "ward_id": ["1", "2"],
        "zip": ["02134", "90210"],
        "diag": ["250.83", "V57"],
        "open": ["TRUE", "no"],
    }
    schema = trained(with_target(**columns)).schema
    first = {"ward_id": ["1"], "zip": ["02134"], "diag": ["250.83"], "open": ["true"]}
    assert (
        read_by(schema, save_workbook(tmp_path, {"S": [list(columns), [1.0, 2134, 250.83, True]]})) == first
    )
    assert read_by(schema, save(tmp_path, "WARD_ID;zip;diag;open\n1,0;02134;250,83;True\n")) == first
    assert read_by(schema, {"open": [True], "diag": [250.83], "zip": [2134.0], "ward_id": ["1.0"]}) == first


def test_trailing_zeros_count_only_where_they_tell_levels_apart():
    assert trained(with_target(x=["1.1", "1.10"]), categorical=["x"]).sample.features["x"].n_unique() == 2
    assert trained(with_target(x=["1.50", "2.0"]), categorical=["x"]).sample.features["x"].to_list() == [
        "1.5",
        "2",
    ]


def test_none_and_na_are_levels_of_text_but_not_of_codes():
    features = trained(
        with_target(x=["None", "NA", "", "?"], ward_id=["1", "NA", "2", "N/A"])
    ).sample.features
    assert features.rows() == [("None", "1"), ("NA", None), (None, "2"), (None, None)]


def test_dates_as_people_write_them():
    cells = {
        **dict.fromkeys(
            ["2024-01-31", "2024/1/31", "31/01/2024", "1/31/2024", "31.01.24", "31 Jan 2024"], DAY
        ),
        **dict.fromkeys(
            ["January 31, 2024", "31-Jan-24", "20240131", 20240131, 45322, date(2024, 1, 31)], DAY
        ),
        **dict.fromkeys(
            ["2024-01-31 12:00", "1/31/2024 12:00:00 PM", "2024-01-31T14:00:00+02:00"], DAY + 0.5
        ),
        **{"01.02.2024": DAY + 1, "2024-02": DAY + 1, "2024-02-30": None, "NA": None},
    }
    for cell, day in cells.items():
        assert read_by(DATE, {"x": [cell]}) == {"x": [day]}, cell


def test_day_and_month_are_never_guessed():
    with pytest.raises(CostfitError, match=r"row 1: column 'x' holds '01/02/2024'.*day or the month"):
        read_by(DATE, {"x": ["01/02/2024"]})
    schema = trained(with_target(x=["31/01/2024", "01/02/2024"])).schema
    assert read_by(schema, {"x": ["01/02/2024"]}) == {"x": [DAY + 1]}
    assert read_by(schema, {"x": ["02/01/2024", "01/31/2024"]}) == {"x": [DAY + 1, DAY]}


def test_missing_columns_are_named():
    schema = trained(with_target(age=[1, 2], Age=[3, 5], ward=["a", "b"])).schema
    with pytest.raises(CostfitError, match="lacks the columns 'Age', 'ward'"):
        read_by(schema, {"age": [1], "other": [2]})


def test_a_schema_is_saved_as_json_without_any_cell():
    table = with_target(x=["10%", "20%"], ward=["secret", "b"], day=["31/01/2024", "01/02/2024"])
    schema = prepare(read_table(table), Roles("y")).schema
    saved = msgspec.json.encode(schema)
    assert msgspec.json.decode(saved, type=Schema) == schema
    assert b"secret" not in saved


def test_points_set_off_thousands_where_other_columns_have_decimal_commas():
    prepared = trained(with_target(dose=["1.500", "250", "12.000"], share=["0,5", "0,25", "1"]))
    assert prepared.sample.features["dose"].to_list() == [1500, 250, 12_000]
    assert codes(prepared.notices) == ["thousands_assumed"]


def test_a_code_guarded_as_a_formula_and_a_date_as_sas_writes_it():
    prepared = trained(with_target(zip=['="02134"', "02134"], day=["03JAN1970", "01FEB1970"]))
    assert values(prepared.sample.features) == {"zip": ["02134"] * 2, "day": [2, 31]}


def test_a_long_column_of_repeated_text_reads_like_a_short_one():
    cells = ["$1,234.5", None, "?", "refused", "$2", "$3", "$4.25", "$5"]
    short, long = (trained(with_target(x=cells * copies)) for copies in (1, 2000))
    assert values(long.sample.features)["x"] == values(short.sample.features)["x"] * 2000
    assert "'refused' as missing (2,000 rows)" in long.notices[0].message
