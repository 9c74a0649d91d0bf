"""Spellings of a level, ids of people, and levels that stand for few. All rows are simulated."""

import numpy as np
import polars as pl
import pyreadstat
import pytest
from table_samples import codes, read_by

import costfit
from costfit.columns.prepare import prepare
from costfit.columns.roles import Roles
from costfit.tables.reading import read_table

RNG = np.random.default_rng(2)
N = 300
PERSON = np.arange(N) // 5
BASE = {"x": RNG.normal(size=N), "y": (RNG.random(60) < 0.5)[PERSON]}


def prepared_with(columns, **roles):
    return prepare(read_table(BASE | columns), Roles("y", **roles))


def levels(prepared, name="c"):
    return set(prepared.sample.features[name])


def test_spellings_are_one_level():
    prepared = prepared_with({"c": ["Type 1", "Type 1", "TYPE 1", "type1.", "Type 2"] * 60})
    assert (levels(prepared), codes(prepared.notices)) == ({"Type 1", "Type 2"}, ["similar_levels"])
    later = read_by(prepared.schema, {"c": ["tYpe  2", "Type 3"], "x": [0, 0]})
    assert later["c"] == ["Type 2", "Type 3"]


def test_case_is_kept_where_it_matters():
    assert levels(prepared_with({"c": ["AA", "Aa", "aa"] * 100})) == {"AA", "Aa", "aa"}
    assert levels(prepared_with({"c": np.where(BASE["y"] ^ (RNG.random(N) < 0.2), "b", "B")})) == {"b", "B"}
    assert levels(prepared_with({"c": ["m", "M", "M"] * 100})) == {"M"}
    assert levels(prepared_with({"c": ["m", "M", "M"] * 100}, categorical=["c"])) == {"m", "M"}


def test_truth_values_find_their_level():
    schema = prepared_with({"c": ["Y", "N"] * 150}).schema
    for cells in ([True, False], [1, 0], ["yes", "f"]):
        assert read_by(schema, {"c": cells, "x": [0, 0]})["c"] == ["Y", "N"]


def test_codes_find_their_labels(tmp_path):
    frame = pl.DataFrame({"c": [1.0, 2.0] * 150, "y": 1.0 * BASE["y"]}).to_pandas()
    pyreadstat.write_sav(frame, str(tmp_path / "t.sav"), variable_value_labels={"c": {1: "no", 2: "yes"}})
    schema = prepare(read_table(tmp_path / "t.sav"), Roles("y")).schema
    assert read_by(schema, {"c": ["1", "2.0", "yes", "3"]})["c"] == ["no", "yes", "yes", "3"]


@pytest.mark.parametrize(
    ("name", "cells"),
    [
        ("PatientID", PERSON),
        ("contact", [f"p{each}@example.org" for each in PERSON]),
        ("customer name", [f"Name {each}" for each in PERSON]),
        ("phone", [f"555-01{each:02}" for each in PERSON]),
        ("Akte", [f"K{each:04}" for each in PERSON]),
    ],
)
def test_ids_that_repeat_are_the_group(name, cells):
    prepared = prepared_with({name: cells})
    assert (prepared.group, prepared.schema.names) == (name, ["x"])
    assert len(set(zip(prepared.sample.group, PERSON, strict=True))) == len(set(prepared.sample.group)) == 60
    assert prepared_with({name: cells, "site": PERSON % 7}, group="site").schema.names == ["x"]


@pytest.mark.parametrize(
    ("name", "cells"),
    [
        ("store", [f"S{row % 60}" for row in range(N)]),
        ("subject", list("abcdefghijkl") * 25),
        ("email", np.arange(N) % 30),
    ],
)
def test_other_columns_are_no_group(name, cells):
    prepared = prepared_with({name: cells})
    assert (prepared.group, prepared.schema.names) == (None, ["x", name])


def test_a_household_holds_its_members():
    assert prepared_with({"person_id": PERSON, "household_id": PERSON // 2}).group == "household_id"


def test_people_are_counted_by_group_and_by_weight():
    cells = ["rare"] * 10 + ["common"] * (N - 10)
    assert levels(prepared_with({"c": cells})) == {"rare", "common"}
    assert levels(prepared_with({"c": cells, "g": PERSON}, group="g")) == {"(other)", "common"}
    once = {"c": ["rare"] + ["common"] * (N - 1), "w": [40] * N}
    assert levels(prepared_with(once, weight="w")) == {"rare", "common"}
    assert levels(prepared_with(once, weight="w", surveyed=True)) == {"(other)", "common"}


def test_no_saved_file_names_anybody(tmp_path):
    table = BASE | {
        "c": ["secret job"] * 5 + ["nurse", "clerk", "cook", "vet", "judge"] * 59,
        "mail": [f"secret{each}@example.org" for each in PERSON],
        "weight": ["secret remark"] * 5 + [f"{70 + x:.1f}" for x in BASE["x"][5:]],
    }
    result = costfit.fit(
        table, "y", categorical=["mail"], subgroup=["c", "mail"], folds=2, validation="holdout"
    )
    result.save(tmp_path)
    texts = [path.read_text("utf-8") for path in tmp_path.glob("*.*") if path.is_file()]
    assert len(texts) >= 3
    assert not any("secret" in text for text in [*texts, result.model.to_sql("sqlite", "t")])
    assert result.summary["data"]["group"] == result.model.profile.settings["group"] == "mail"


@pytest.mark.parametrize(
    ("name", "spell", "one_outcome"),
    [
        ("c", lambda it: f"(555) 010-{it:04}", False),
        ("last_name", lambda it: f"Nam{chr(97 + it // 10)}{chr(97 + it % 10)}", True),
        ("pat_no", lambda it: 1000 + it, False),
        ("c", lambda it: f"{chr(65 + it // 10)}aa {chr(65 + it % 10)}bb", True),
        ("case_id", lambda it: 1000 + it, True),
    ],
)
def test_people_with_several_rows_are_the_group(name, spell, one_outcome):
    cells = {name: [spell(int(it)) for it in PERSON]}
    assert prepared_with(cells).group == name
    assert prepared_with(cells | {"y": BASE["x"] > 0, "x": PERSON % 3}).group == (
        None if one_outcome else name
    )


def test_the_ends_of_a_column_are_rounded():
    income = np.r_[729.39, 716_287.74, np.linspace(1_000, 600_000, N - 2)]
    summary = costfit.fit(BASE | {"c": income}, "y", validation="none", folds=2).summary
    assert "from 729 to 717000" in str(summary)
    assert not any(end in str(summary) for end in ("729.39", "716287"))
