"""Exported queries, run in three databases and set beside `predict`. All the rows are simulated."""

import os
import shutil
import sqlite3
import subprocess
import tempfile
from contextlib import closing
from datetime import date, datetime, timedelta
from functools import cache
from pathlib import Path

import duckdb
import numpy as np
import polars as pl
import psycopg
import pytest
import sqlglot
from click.testing import CliRunner
from msgspec import structs

import costfit
from costfit.assess.calibrators import Uncalibrated
from costfit.cli.app import app
from costfit.columns.calendar import LEVELS
from costfit.columns.encoding import CategoryEncoding, Encoding, NumberEncoding
from costfit.columns.placeholders import Placeholders
from costfit.columns.schema import CategoryRule, DateRule, NumberRule, PartRule, Schema
from costfit.errors import CostfitError
from costfit.learners.class_scorer import ClassScorer
from costfit.learners.linear_scorer import LinearScorer
from costfit.learners.points.scorer import Condition, PointsScorer
from costfit.learners.trees.forest import Tree
from costfit.learners.trees.scorer import TreeScorer
from costfit.model.sql.dialects import DIALECTS
from costfit.policies.choosing import Choosing
from costfit.tables.reading import read_table

pytestmark = pytest.mark.filterwarnings("ignore::costfit.errors.CostfitWarning")

SAVED = Path(__file__).parents[1] / "saved_models"
PARSED = ["tsql", "bigquery", "snowflake"]
TYPES = {
    pl.Float64: "DOUBLE PRECISION",
    pl.Float32: "REAL",
    pl.Duration: "INTERVAL",
    pl.Int32: "INTEGER",
    pl.Int64: "BIGINT",
    pl.String: "TEXT",
    pl.Boolean: "BOOLEAN",
    pl.Date: "DATE",
    pl.Datetime: "TIMESTAMP",
}
ODD = [
    "it's",
    'a "b"',
    "back\\slash\\",
    "100%s",
    "x'); DROP TABLE t; --",
    "Zoë 病",
    "`a`]",
    "a\x1b[0m",
    "$1 ? :a",
]


def postgres():
    """A server of its own, on a socket in a temporary folder. It refuses to run as root."""
    servers = sorted(Path("/usr/lib/postgresql").glob("*/bin/pg_ctl"))
    if not servers:
        pytest.skip("PostgreSQL is not installed")
    user = "nobody" if os.geteuid() == 0 else None
    with tempfile.TemporaryDirectory() as folder:  # short, as the path of a socket must be
        if user:
            shutil.chown(folder, user)

        def control(*arguments):
            command = [servers[-1], "--silent", "-D", f"{folder}/data", *arguments]
            subprocess.run(command, user=user, cwd=folder, check=True, env={"LC_ALL": "C"}, timeout=120)

        control("init", "-o", "--auth=trust --username=tester --encoding=UTF8 --no-sync")
        control("start", "-l", f"{folder}/log", "-o", f"-h '' -k {folder} -p 5432 -F -c jit=off")
        try:
            settings = {"host": folder, "port": 5432, "user": "tester", "dbname": "postgres"}
            with psycopg.connect(**settings, autocommit=True, client_encoding="utf8") as connection:
                yield connection
        finally:
            control("stop", "-m", "immediate")


def quoted(name):
    return '"' + name.replace('"', '""') + '"'


class Database:
    def __init__(self, dialect, connection):
        self.dialect, self.connection = dialect, connection

    def store(self, frame, table="t"):
        columns = ", ".join(
            f"{quoted(name)} {TYPES[kind.base_type()]}" for name, kind in frame.schema.items()
        )
        self.connection.execute(f"DROP TABLE IF EXISTS {table}")
        self.connection.execute(f"CREATE TABLE {table} ({columns})")
        cells = [cell for row in frame.rows() for cell in row]
        if self.dialect == "sqlite":
            cells = [cell.isoformat() if isinstance(cell, date) else cell for cell in cells]
        row = "(" + ", ".join(["%s" if self.dialect == "postgres" else "?"] * frame.width) + ")"
        self.connection.execute(f"INSERT INTO {table} VALUES {', '.join([row] * frame.height)}", cells)

    def run(self, query):
        cursor = self.connection.execute(query)
        names = [column[0] for column in cursor.description]
        return pl.DataFrame(cursor.fetchall(), names, orient="row", infer_schema_length=None).sort("id")

    def check(self, model, frame, table="t", keep=("id",)):
        frame = frame.with_columns(id=pl.int_range(pl.len()))
        self.store(frame, table)
        found, expected = self.run(model.to_sql(self.dialect, table, keep)), model.predict(frame, keep=keep)
        assert found.schema == expected.schema
        for name in expected.columns:
            if expected[name].dtype.is_float():
                np.testing.assert_allclose(found[name], expected[name], rtol=1e-13, atol=1e-9, err_msg=name)
            else:
                assert found[name].to_list() == expected[name].to_list(), name


@pytest.fixture(scope="module", params=["sqlite", "duckdb", "postgres"])
def database(request):
    if request.param == "postgres":
        for connection in postgres():
            yield Database("postgres", connection)
    else:
        with closing((sqlite3 if request.param == "sqlite" else duckdb).connect(":memory:")) as connection:
            yield Database(request.param, connection)


def typed_rows(model, folder):
    """The saved rows with numbers and dates typed as such, and then with a gap or an extreme in each."""
    frame = model.schema.read(read_table(folder / "rows.csv"))[0].cast({pl.Enum: pl.String})
    for rule in model.schema.columns:
        if isinstance(rule, DateRule):
            frame = frame.with_columns(pl.col(rule.name).cast(pl.Int32).cast(pl.Date))
    decision_inputs = {*model.decision.columns, *model.calibrator.columns}
    frame = frame.with_columns(
        pl.int_range(pl.len()).cast(float).alias(name) for name in decision_inputs - {*frame.columns}
    )
    changes = [
        pl.lit(None, frame[name].dtype).alias(name) for name in frame.columns if name not in decision_inputs
    ]
    first = frame.columns[0]
    changes += [pl.lit(value).alias(first) for value in (float("nan"), 1e6, -1e6, 0.0, 1.0)]
    return pl.concat([frame, *(frame.head(1).with_columns(change) for change in changes)])


def model_of(rules, scorer):
    model = costfit.load(SAVED / "format_2" / "linear.json")
    return structs.replace(
        model, schema=Schema(tuple(rules)), scorer=scorer, calibrator=Uncalibrated(), profile=None
    )


def category(name, levels):
    return CategoryEncoding(name, tuple(levels), (1 / len(levels),) * len(levels))


def linear_model(rules, levels=()):
    """Each number has a slope and each level an effect of its own, so that any mix-up shows."""
    names = [rule.name for rule in rules if not isinstance(rule, CategoryRule)]
    numbers = tuple(NumberEncoding(name, 1.0, 0.5, 1.0, 0.1) for name in names)
    categories = tuple(category(rule.name, levels) for rule in rules if isinstance(rule, CategoryRule))
    effects = (tuple(np.linspace(0.1, 2, len(levels)).tolist()),) * len(categories)
    slopes, gaps = (1e-4,) * len(names), (0.3,) * len(names)
    return model_of(rules, LinearScorer(Encoding(numbers, categories), -1.0, slopes, gaps, effects))


def random_tree(rng, splits, shape, category_share):
    """Over a number and a category of five levels. A shape of 0 is bushy, and one of -1 a chain."""
    children, ends = np.zeros((splits, 2), int), [(0, 0), (0, 1)]
    for split in range(1, splits):
        children[ends.pop(rng.integers(len(ends)) if shape is None else shape)] = split
        ends += [(split, 0), (split, 1)]
    for leaf, end in enumerate(ends):
        children[end] = splits + leaf
    column = (rng.random(splits) < category_share).astype(int).tolist()
    rules = [tuple(rng.choice(5, 2, replace=False).tolist()) if each else rng.normal() for each in column]
    fields = (rng.random(splits) < 0.5, *children.T, rng.normal(size=splits + 1), 1 + rng.random(splits + 1))
    return Tree(tuple(column), tuple(rules), *(tuple(field.tolist()) for field in fields))


def tree_model(trees):
    encoding = Encoding((NumberEncoding("x", 0.0, 0.0, 1.0, 0.1),), (category("c", [*"abcd", None]),))
    scorer = TreeScorer(encoding, 0.1, tuple(trees), ((0.0,),), (1.0, 1.0))
    return model_of([NumberRule("x"), CategoryRule("c")], scorer)


def with_few_trees(scorer):
    """More trees take longer, and show nothing more."""
    if isinstance(scorer, ClassScorer):
        return ClassScorer(tuple(map(with_few_trees, scorer.scorers)))
    return structs.replace(scorer, trees=scorer.trees[:8]) if isinstance(scorer, TreeScorer) else scorer


@cache
def saved_case(path):
    model = costfit.load(path)
    return structs.replace(model, scorer=with_few_trees(model.scorer)), typed_rows(model, path.parent)


def test_a_network_is_refused_by_name():
    with pytest.raises(CostfitError, match="'network' cannot be written as SQL"):
        costfit.load(SAVED / "format_2" / "class_network.json").to_sql("sqlite", "rows")


@pytest.mark.parametrize(
    "path",
    sorted(path for path in SAVED.glob("format_2/*.json") if "network" not in path.stem),
    ids=lambda path: path.stem,
)
def test_every_kind_gives_what_predict_gives(database, path):
    database.check(*saved_case(path))


@pytest.mark.parametrize("path", sorted(SAVED.glob("format_1/*.json")), ids=lambda path: path.stem)
def test_format_1(path):
    with closing(sqlite3.connect(":memory:")) as connection:
        Database("sqlite", connection).check(*saved_case(path))


def test_trees_of_any_shape_with_gaps_and_unseen_levels(database):
    rng = np.random.default_rng(0)
    shapes = [(127, 0, 0), (127, -1, 0), (63, 0, 1), (30, -1, 0.5), (60, None, 0.3)]
    trees = [random_tree(rng, *shape) for shape in shapes]
    x = pl.Series("x", [*rng.normal(size=30), None, trees[0].rule[0]])
    frame = x.to_frame().join(pl.DataFrame({"c": [*"abcd", None, "new"]}), how="cross")
    database.check(tree_model(trees), frame)


@pytest.mark.parametrize("count", [0, 6])
def test_points(database, count):
    conditions = (
        Condition("x", "at_least", 0.3),
        Condition("x", "below", -1.5, if_missing=True),
        Condition("x", "missing", if_missing=True),
        Condition("c", "among", levels=("a", "b")),
        Condition("c", "among", levels=("b",), if_missing=True),
        Condition("c", "missing", if_missing=True),
    )[:count]
    encoding = Encoding((NumberEncoding("x", 0.0, 0.0, 1.0, 0.1),), (category("c", "abc"),))
    points = (1, -2, 4, 9, -5, 3)[:count]
    scorer = PointsScorer(encoding, -1.0, 0.3, conditions, points, (0.5,) * count, ((0.0,),), (1.0, 1.0))
    frame = pl.DataFrame({"x": [-2, -1.5, 0, 0.3, 1, None]}, strict=False).join(
        pl.DataFrame({"c": [*"abc", None, "new"]}), how="cross"
    )
    database.check(model_of([NumberRule("x"), CategoryRule("c")], scorer), frame)


def test_names_and_levels_stay_text(database):
    names = [*ODD, "two\nlines"]
    model = linear_model([CategoryRule(name, keep_spaces=True) for name in names], names)
    frame = pl.DataFrame({name: np.roll([*names, "other"], k) for k, name in enumerate(names)})
    database.check(model, frame, quoted('step_1. it\'s "x"; --'), keep=["id", *names])


def test_classes_and_actions_stay_text(database):
    model = costfit.load(SAVED / "format_2" / "classes.json")
    decision = Choosing(tuple(ODD[:3]), tuple(ODD[2:5]), ((0.0, 1.0, 1.0), (1.0, 0.0, 1.0), (1.0, 1.0, 0.0)))
    database.check(
        structs.replace(model, decision=decision), saved_case(SAVED / "format_2" / "classes.json")[1]
    )


@pytest.mark.parametrize(
    ("settings", "levels", "cells"),
    [
        (
            {},
            ["a", "a b", "NA", None],
            [" a\t", "A", "a \n  b", f"a{' ' * 200}b", "NA", "", " ", "?", "\\N", None],
        ),
        ({}, ["a"], ["a", "\u00a0a\u200b", "", None]),
        ({}, [None], ["a", None]),
        ({"known": ("false", "true")}, ["false", "true", None], [True, False, None]),
        ({}, ["false", "true"], ["TRUE", "False", "yes"]),
        ({"codes": True}, ["0", "10", "7", None], [0, 10, 7, 1, None]),
        ({"codes": True}, ["0", "1.5", "10", "-7", None], [0.0, 1.5, 10.0, -7.0, 1.0, float("nan")]),
        ({"codes": True}, ["007", "7", "1.5", "08.4", None], ["007", "7.00", "07", "1.50", "08.40", "N/A"]),
        ({"keep_zeros": True}, ["1.1", "1.10", "2"], ["1.1", "1.10", "2.0"]),
        ({"codes": True, "width": 3}, ["000", "007", "070", "1234"], [0, 7, 70, 1234, 8]),
        ({"codes": True, "width": 3}, ["007", "070"], ["07", "007", "0007", "70"]),
        ({"known": ("male", "Not known")}, ["male", "Not known"], ["MALE", "Male.", "notknown", "x", ""]),
        ({"known": ("Aa", "AA", "1 2")}, ["Aa", "AA", "1 2"], ["Aa", "AA", "aa", "12", "1  2"]),
        ({"known": ("Жёлтый", "été")}, ["Жёлтый", "été"], ["ЖЁЛТЫЙ", "жёлтый", "ÉTÉ", "été", "ete"]),
        ({"known": ("no", "yes")}, ["no", "yes"], [True, False, None]),
        ({"known": ("false", "true")}, ["false", "true"], [1, 0, 2]),
        ({"known": ("low", "high"), "labels": {"1": "low", "2": "high"}}, ["low", "high"], [1.0, 2.0, 3.0]),
        ({"known": ("a", "b"), "pooled": True}, ["a", "(other)"], ["A", "b", "c", "(other)", None]),
    ],
)
def test_levels_match_as_in_predict(database, settings, levels, cells):
    database.check(linear_model([CategoryRule("c", **settings)], levels), pl.DataFrame({"c": cells}))


def test_integers_dates_and_timestamps(database):
    moments = [datetime(1969, 12, 30) + timedelta(days=5_000.37 * k, milliseconds=k) for k in range(5)]
    frame = pl.DataFrame({"n": [1, 2, 7, 10**4, -3, None], "at": [*moments, None]})
    model = linear_model([NumberRule("n"), DateRule("at"), DateRule("on")])
    database.check(model, frame.with_columns(on=pl.col("at").dt.date()))


def model_of_parts():
    rules = [PartRule(f"at ({part})", part, DateRule("at")) for part in LEVELS]
    categories = tuple(category(rule.name, [*LEVELS[rule.part][1:], None]) for rule in rules)
    rng = np.random.default_rng(0)
    effects = tuple(tuple(rng.random(len(each.levels)).tolist()) for each in categories)
    return model_of(rules, LinearScorer(Encoding((), categories), -1.0, (), (), effects))


@pytest.mark.parametrize("kind", [pl.Datetime, pl.Date])
def test_the_parts_of_a_date(database, kind):
    moments = [datetime(1968, 12, 30) + timedelta(days=9 * k, hours=k) for k in range(60)]
    moments += [each - timedelta(microseconds=1) for each in moments]
    database.check(model_of_parts(), pl.DataFrame({"at": [*moments, None]}).cast(kind))


def test_sqlite_takes_parts_from_the_clock_as_written():
    cells = ["2024-01-31 23:30-05:00", "2024-03-01T00:10:00+09:00", "2024-03-01T07:00:00Z", ""]
    with closing(sqlite3.connect(":memory:")) as connection:
        Database("sqlite", connection).check(model_of_parts(), pl.DataFrame({"at": cells}))


def test_a_boolean_is_a_number(database):
    database.check(linear_model([NumberRule("b")]), pl.DataFrame({"b": [True, False, None]}))


def test_a_word_among_numbers_stored_as_text_is_missing(database):
    frame = pl.DataFrame({"x": ["", "NA", "?", "word", "2.5", "0"]})
    database.check(linear_model([NumberRule("x", beyond_one=True)]), frame)


def test_costs_by_row_may_be_zero_and_a_blank_one_gives_no_flag(database):
    model = linear_model([NumberRule("x")]).with_costs(event_cost="event", action_cost="action", prevents=0.5)
    frame = pl.DataFrame({"x": 1, "event": [0, 0, 10, 100, 10], "action": [0, 5, 0, 3, 3], "risk": "own"})
    database.check(model, frame, keep=["id", "risk"])
    database.store(pl.DataFrame({"id": [0, 1], "x": 1, "event": [None, -1], "action": 0}))
    found = database.run(model.to_sql(database.dialect, "t", "id"))
    assert found.select("flag", "expected_saving").rows() == [(None, None)] * 2


def test_a_table_in_a_schema_and_a_missing_column(database):
    model, schema = linear_model([NumberRule("x")]), "public" if database.dialect == "postgres" else "main"
    database.check(model, pl.DataFrame({"x": [1.0]}), f"{schema}.stays")
    database.store(pl.DataFrame({"id": [0]}))
    with pytest.raises((sqlite3.Error, duckdb.Error, psycopg.Error), match="column"):
        database.run(model.to_sql(database.dialect, "t", "id"))


@pytest.mark.parametrize("dialect", PARSED)
def test_the_other_dialects_parse(dialect):
    for name in ("splines", "costs_by_row", "classes", "ranges", "vendor_risk"):
        model = costfit.load(SAVED / "format_2" / f"{name}.json")
        columns = model.predict(saved_case(SAVED / "format_2" / f"{name}.json")[1]).columns
        assert sqlglot.parse_one(model.to_sql(dialect, "a.b"), dialect).named_selects == columns
    names = [name for name in ODD if not {*name} & {*DIALECTS[dialect].barred_in_names}]
    rules = [CategoryRule("c"), DateRule("d")]
    (query,) = sqlglot.parse(linear_model(rules, ODD).to_sql(dialect, "t", names), dialect)
    assert query.named_selects == [*names, "risk", "flag"]


def test_sql_server_keeps_a_zone_and_the_digits_of_a_float():
    query = linear_model([DateRule("at"), CategoryRule("c")], ["1234567"]).to_sql("tsql", "t")
    assert "CAST(given.[at] AS DATETIMEOFFSET))" in query and "AS DATETIME2" not in query
    assert "CONVERT(NVARCHAR(4000), given.[c], 3)" in query


def test_a_32_bit_float_on_a_cut_falls_as_in_predict(database):
    if database.dialect == "sqlite":
        pytest.skip("it has no such type")
    cuts = [0.7, 1.1, 1.3, 2.3]
    conditions = tuple(Condition("x", "at_least", cut) for cut in cuts)
    encoding = Encoding((NumberEncoding("x", 0.0, 0.0, 1.0, 0.1),), ())
    scorer = PointsScorer(encoding, -1.0, 0.3, conditions, (1,) * 4, (0.5,) * 4, ((0.0,),), (1.0,))
    database.check(model_of([NumberRule("x")], scorer), pl.DataFrame({"x": cuts}).cast(pl.Float32))


def test_an_interval_is_in_days(database):
    if database.dialect == "sqlite":
        pytest.skip("it has no such type")
    waits = [timedelta(hours=6), timedelta(days=2), timedelta(days=40, seconds=90), None]
    database.check(linear_model([NumberRule("wait", "day")]), pl.DataFrame({"wait": waits}))


def test_placeholders_are_blanks(database):
    age = NumberRule("age", placeholders=Placeholders((7.0,), (0, 120), (-5000, 500)))
    seen = DateRule("seen", placeholders=Placeholders(plausible=(10_000, 30_000)))
    days = [date(2020, 1, 1), date(9999, 12, 31), date(1900, 1, 1), date(1901, 2, 3), None, None]
    frame = pl.DataFrame({"age": [99.0, -999.0, 7.0, 501.0, 400.0, None], "seen": days})
    database.check(linear_model([age, seen]), frame)


def test_a_bare_number_among_percentages(database):
    database.check(linear_model([NumberRule("x", percent_signs=True)]), pl.DataFrame({"x": [0.12, 12.0]}))


@pytest.mark.parametrize(
    ("rule", "cell"),
    [
        (NumberRule("x", percent_signs=True), "12%"),
        (NumberRule("x", "kg"), "80 kg"),
        (NumberRule("x"), "1,234.5"),
        (DateRule("x"), "31/01/2024"),
        (DateRule("x"), 20240131),
    ],
)
def test_a_value_that_the_database_cannot_read_is_never_a_blank(database, rule, cell):
    database.store(pl.DataFrame({"id": [0], "x": [cell]}))
    query = linear_model([rule]).to_sql(database.dialect, "t", "id")
    if database.dialect == "sqlite":
        assert database.run(query).rows() == [(0, None, None)]
    else:
        with pytest.raises((duckdb.Error, psycopg.Error)):
            database.run(query)


def test_an_open_end_is_its_number(database):
    rows = pl.DataFrame({"id": range(6), "x": ["3+", "> 2", "<=0.5", "-1", "1e+0", ""]})
    database.store(rows)
    model = linear_model([NumberRule("x", open_ends=True)])
    found = database.run(model.to_sql(database.dialect, "t", "id")).sort("id")
    assert found["risk"].to_list() == pytest.approx(model.predict(rows)["risk"].to_list())


def test_a_kept_name_hides_no_result_in_another_case(database):
    database.store(pl.DataFrame({"id": [0], "x": [1.0], "Risk": [77]}))
    found = database.run(linear_model([NumberRule("x")]).to_sql(database.dialect, "t", ["id", "Risk"]))
    assert found.columns == ["id", "input_Risk", "risk", "flag"]


def test_case_nests_no_deeper_than_sql_server_allows():
    rng = np.random.default_rng(1)
    model = tree_model([random_tree(rng, 127, shape, 0.1) for shape in (0, -1)])

    def depth(node):
        return 0 if node is None else 1 + depth(node.find_ancestor(sqlglot.exp.Case))

    assert (
        max(map(depth, sqlglot.parse_one(model.to_sql("tsql", "t"), "tsql").find_all(sqlglot.exp.Case))) <= 10
    )


def test_a_model_too_large_is_refused_by_name():
    with pytest.raises(CostfitError, match="too large for postgres: a step needs 1,700 columns"):
        linear_model([NumberRule(f"x{k}", beyond_one=True) for k in range(1_700)]).to_sql("postgres", "t")
    with pytest.raises(CostfitError, match=r"too large for bigquery: the query has .* bytes"):
        linear_model([CategoryRule("c")], [f"{'x' * 11_000}{k}" for k in range(100)]).to_sql("bigquery", "t")
    with pytest.raises(CostfitError, match=r"too large for tsql: the query has .* identifiers and constants"):
        linear_model([CategoryRule("c")], [f"level{k}" for k in range(17_000)]).to_sql("tsql", "t")


def test_an_unknown_scorer_is_refused_by_name():
    class Other(LinearScorer, frozen=True, tag="other"):
        pass

    model = linear_model([NumberRule("x")])
    with pytest.raises(CostfitError, match="'other' cannot be written as SQL"):
        structs.replace(model, scorer=Other(*structs.astuple(model.scorer))).to_sql("sqlite", "t")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("oracle", "t"), "Give one of sqlite"),
        (("sqlite", ""), "--table is"),
        (("sqlite", "a..b"), "--table is"),
        (("sqlite", "a.b.c.d"), "--table is"),
        (("sqlite", "t", "a\0"), "cannot be a name"),
        (("postgres", "t", "é" * 32), "63 bytes"),
        (("tsql", "t", "é" * 129), "128 characters"),
        (("bigquery", "t", "weight (kg)"), r"allows no '\('"),
    ],
)
def test_bad_arguments(arguments, message):
    with pytest.raises(CostfitError, match=message):
        linear_model([NumberRule("x")]).to_sql(*arguments)


def test_the_command_prints_the_query():
    path = SAVED / "format_1" / "linear.json"
    result = CliRunner().invoke(app, ["export", str(path), "--sql", "duckdb", "--table", "t", "--keep", "é"])
    assert result.stdout == costfit.load(path).to_sql("duckdb", "t", ["é"]) + "\n"


def test_excluded_rows_are_those_of_predict(database):
    random, rows = np.random.default_rng(0), 150
    start = datetime(2024, 1, 1)
    frame = pl.DataFrame(
        {
            "age": pl.Series(random.integers(5, 90, rows)).scatter([0, 1], None),
            "ward": pl.Series(random.choice(["A", "B", "b ", "Été", *ODD[:5]], rows)).scatter([2, 3], None),
            "code": pl.Series(random.choice([1.0, 2.5, 11.0, 3, 4, 5], rows)).scatter([4, 5], None),
            "gone": pl.Series(random.random(rows) < 0.05).scatter([6], None),
            "day": [start + timedelta(hours=int(each)) for each in random.integers(0, 500, rows)],
            "cost": random.uniform(1, 4, rows),
            "y": random.integers(0, 2, rows),
        }
    )
    rules = ["age<12", f"ward={ODD[4]},ÉTÉ,", "ward=b", "code!=1,2.5,3,4,5", "gone=yes", "day<=2024-01-02"]
    keywords = {"penalty": 0.01, "validation": "none", "folds": 2, "miss_cost": "cost", "drop": "day"}
    model = costfit.fit(frame, "y", exclude=rules, **keywords).model
    assert set(model.predict(frame)["excluded"]) == {*rules, None}
    database.check(model, frame.with_columns(cost=pl.when(pl.col("age").fill_null(50) >= 12).then("cost")))
