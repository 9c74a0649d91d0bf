"""Inputs that break tools of this kind, end to end: as files on the command line, and as frames in Python.

The parts have finer tests of their own. Table A's risks are 0.25 and 0.75, and its slope is ln 9.
"""

import io
import json
import math
import signal
import sys
import warnings

import numpy as np
import polars as pl
import pytest
from helpers import mixed_table, table_a
from table_samples import save, save_workbook

import costfit
from costfit import CostfitError
from costfit.cli import main
from costfit.report import page

X = pl.col("x")
RISKS_OF_A = np.repeat([0.25, 0.75], 40)


class InPython:
    def run(self, command, table, target="y", **flags):
        result = getattr(costfit, command)(table, target, **flags)
        self.model = result.model
        return result.summary

    def predict(self, table, **flags):
        """The results, and the warnings as one text."""
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            return self.model.predict(table, **flags), " ".join(str(each.message) for each in caught)


class OnCommandLine:
    def __init__(self, folder, monkeypatch, capfd):
        self.folder, self.monkeypatch, self.capfd = folder, monkeypatch, capfd

    def run(self, command, table, target="y", **flags):
        self._call([command], table, {"target": target, "out": self.folder / "out", **flags})
        return json.loads((self.folder / "out/summary.json").read_text("utf-8"))

    def predict(self, table, **flags):
        out, err = self._call(["predict", self.folder / "out/model.json"], table, flags)
        return pl.read_csv(io.StringIO(out)), err

    def _call(self, words, table, flags):
        if isinstance(table, pl.DataFrame):
            table = save(self.folder, table.write_csv(), "frame.csv")
        options = [f"--{name.replace('_', '-')}={value}" for name, value in flags.items()]
        self.monkeypatch.setattr(sys, "argv", ["costfit", *map(str, words), str(table), *options])
        with pytest.raises(SystemExit) as ending:
            main()
        out, err = self.capfd.readouterr()
        if ending.value.code:
            assert (ending.value.code, out, err.count("Error:")) == (2, "", 1)
            raise CostfitError(err)
        return out, err


@pytest.fixture(params=["python", "command"])
def user(request, tmp_path, monkeypatch, capfd):
    monkeypatch.setattr(page, "render", lambda summary: "")  # slow, and tested with the report
    handler = signal.getsignal(signal.SIGTERM)
    yield InPython() if request.param == "python" else OnCommandLine(tmp_path, monkeypatch, capfd)
    signal.signal(signal.SIGTERM, handler)


def fit(user, table, **flags):
    return user.run("fit", table, **{"validation": "none", **flags})


def risks(user, table):
    return user.predict(table)[0]["risk"].to_numpy()


def said(summary, *codes):
    return " ".join(warning["message"] for warning in summary["warnings"] if warning["code"] in codes)


def scored_a():
    return table_a().with_columns(score=0.25 + X / 2)


@pytest.mark.parametrize(
    ("change", "named"),
    [
        (X + 2024, ""),
        (X + 1.7e9, ""),
        ((X + 1e4).cast(pl.Float32), ""),
        (X * 1e-9, ""),
        (pl.all().cast(pl.Boolean), ""),
        (pl.lit(0.1).alias("same"), "same"),
        (X.alias("again"), "again"),
    ],
)
def test_table_a_in_disguise(user, change, named):
    table = table_a().with_columns(change)
    summary = fit(user, table, penalty=0, miss_cost=9)
    assert risks(user, table) == pytest.approx(RISKS_OF_A, abs=1e-6)
    assert named in said(summary, "constant_column", "twin_columns")


def test_four_weighted_rows_are_table_a(user):
    table = scored_a().group_by("x", "y", "score", maintain_order=True).len("n")
    summary = fit(user, table, penalty=0, weight="n", drop="score")
    assert summary["coefficients"] == {"x": pytest.approx(math.log(9))}
    metrics = user.run("audit", table, score="score", weight="n")["validation"]["metrics"]
    assert (metrics["auc"]["value"], metrics["brier"]["value"]) == pytest.approx((0.75, 0.1875))


@pytest.mark.parametrize(("command", "needed"), [("fit", {}), ("audit", {"score": "score"})])
@pytest.mark.parametrize(
    ("column", "cell", "flags", "named"),
    [
        ("n", -1.0, {"weight": "n"}, "'n' holds '-1"),
        ("n", None, {"weight": "n"}, "'n' is empty"),
        ("n", math.inf, {"weight": "n"}, "'n' holds 'inf'"),
        ("n", 1.0, {"miss_cost": 0}, "miss cost"),
        ("n", 1.0, {"false_alarm_cost": -2}, "false-alarm cost"),
        ("score", math.inf, {}, "'score' holds 'inf'"),
    ],
)
def test_an_impossible_number_is_named(user, command, needed, column, cell, flags, named):
    table = scored_a().with_columns(pl.Series(column, [0.5] * 79 + [cell]))
    with pytest.raises(CostfitError, match=named):
        user.run(command, table, **needed, **flags)


def test_a_perfect_split_and_a_huge_penalty(user):
    table = table_a()[:60].with_columns(marker=pl.col("y") * 2 + np.linspace(0, 1, 60))
    summary = fit(user, table)
    assert np.isfinite(list(summary["coefficients"].values())).all()
    assert "marker" in said(summary, "separation", "leak")
    fit(user, table, penalty=1e9, miss_cost=4)
    assert risks(user, table) == pytest.approx(table["y"].mean(), abs=1e-6)


def test_a_diverging_rate_is_named_with_one_that_works(user):
    with pytest.raises(CostfitError, match="50") as error:
        fit(user, mixed_table().select("x", "q"), target="q", solver="gd", rate=50)
    assert "nan" not in str(error.value).lower()


def test_a_higher_miss_cost_never_flags_fewer_and_a_risk_at_the_threshold_is_flagged(user):
    flagged = {}
    for miss_cost in (0.25, 1, 3, 500):
        summary = user.run("audit", scored_a(), score="score", miss_cost=miss_cost)
        assert summary["threshold"] == 1 / (1 + miss_cost)
        flagged[miss_cost] = user.predict(scored_a())[0]["flag"].mean()
        assert summary["decision"]["per_1000"]["flagged"] == pytest.approx(1000 * flagged[miss_cost])
    assert flagged == {0.25: 0, 1: 0.5, 3: 1, 500: 1}


@pytest.mark.parametrize("scale", [1e-8, 1e8])
def test_platt_at_any_scale(user, scale):
    table = table_a().with_columns(score=(X - 2) * scale)
    user.run("audit", table, score="score")
    assert risks(user, table)[[0, -1]] == pytest.approx([11 / 42, 31 / 42], abs=1e-6)


def test_few_events_and_none(user):
    table = pl.DataFrame({"x": np.random.default_rng(0).normal(size=50), "y": np.arange(50) < 3})
    summary = fit(user, table)
    assert summary["model"]["folds"] == 3
    assert said(summary, "few_events")
    for command, flags in [("fit", {}), ("audit", {"score": "x"})]:
        with pytest.raises(CostfitError, match="one class"):
            user.run(command, table[3:], **flags)


def test_spellings_of_a_label_are_merged(user):
    spellings = ["fraud", "Fraud", "fraud "]
    labels = [spellings[row % 3] if y else "ok" for row, y in enumerate(table_a()["y"])]
    table = scored_a().with_columns(y=pl.Series(labels))
    fitted = fit(user, table, positive="fraud", penalty=0, drop="score")
    audited = user.run("audit", table, positive="fraud", score="score")
    assert fitted["coefficients"] == {"x": pytest.approx(math.log(9))}
    assert audited["validation"]["metrics"]["auc"]["value"] == pytest.approx(0.75)
    assert all("'Fraud'" in said(summary, "merged_labels") for summary in (fitted, audited))


def test_tables_of_any_shape_at_prediction(user):
    table = mixed_table(200).select("x", "z", "ward", "y")
    fit(user, table)
    expected = risks(user, table)
    assert risks(user, table.select("ward", pl.lit("a").alias("more"), "z", "x")) == pytest.approx(expected)
    assert risks(user, table[7]) == pytest.approx(expected[7:8])
    assert user.predict(table[:0])[0].to_dict(as_series=False) == {"risk": [], "flag": []}
    with pytest.raises(CostfitError, match="lacks the column 'z'"):
        user.predict(table.drop("z"))
    results, warned = user.predict(pl.DataFrame({"x": [None, 1, 2], "z": 50, "ward": ["A", "Q", "R"]}))
    assert results["risk"].is_between(0, 1, closed="none").to_list() == [True] * 3
    assert "2 rows of 'ward'" in warned
    assert "1 row of 'x'" in warned


def test_codes_keep_their_zeros_and_survive_a_workbook(user, tmp_path):
    fit(user, table := table_a().with_columns(X.replace_strict({0: "007", 1: "7"})), penalty=0)
    assert risks(user, table) == pytest.approx(RISKS_OF_A, abs=1e-6)
    fit(user, table_a().cast(pl.Int64), penalty=0, categorical="x")
    assert risks(user, save_workbook(tmp_path, {"New": [["x"], [1.0], ["0.0"]]})) == pytest.approx(
        [0.75, 0.25]
    )


@pytest.mark.parametrize("name", ["risk", "intercept", "a=b", "^a$"])
def test_a_name_like_one_of_ours_does_not_clash(user, name):
    table = table_a().rename({"x": name})
    summary = fit(user, table, penalty=0)
    assert (summary["intercept"], summary["coefficients"][name]) == pytest.approx(np.log([1 / 3, 9]))
    assert user.predict(table, keep=name)[0]["risk"].to_numpy() == pytest.approx(RISKS_OF_A)


def test_twin_names_are_refused_where_one_is_asked_for(user, tmp_path):
    fit(user, table_a())
    path = save(tmp_path, "x,x,y\n0,1,0\n1,0,1\n")
    for attempt in (user.predict, lambda path: user.run("audit", path, score="x")):
        with pytest.raises(CostfitError, match="'x' fits more than one column"):
            attempt(path)


def test_dates_free_text_and_an_impossible_outcome_are_reported(user):
    row = pl.int_range(pl.len())
    table = mixed_table().select(
        "x",
        day=(row % 300).cast(pl.Date),
        note=pl.format("seen by the nurse on round {}", row),
        discharge=pl.when(row % 4 == 0).then(pl.lit("died")).otherwise(pl.lit("home")),
        y=pl.col("y") * (row % 4 > 0),
    )
    summary = fit(user, table)
    roles = {column["name"]: column["role"] for column in summary["columns"]}
    assert (roles["day"], roles["note"]) == ("date", "left out")
    assert all(word in said(summary, "outcome_never_occurs") for word in ("discharge", "died"))


def untidy_text(table, separator, encoding):
    money = (f"{cost:,.2f} €".translate(str.maketrans(",.", ".,")) for cost in table["cost"])
    rows = [
        [ward, cost, f"{100 * score:.1f} %".replace(".", ","), str(y)]
        for ward, cost, score, y in zip(table["ward"], money, table["score"], table["y"], strict=True)
    ]
    top = [["Stays in 2024"], [], ["WARD", "Cost", "Score", "Y"], ["", "EUR", "%", ""]]
    totals = ["Alle", f"{table['cost'].sum():.2f}".replace(".", ","), "", str(table["y"].sum())]
    lines = ["".join(f" {cell} {separator}" for cell in row) or "  " for row in [*top, *rows, [], totals]]
    return "".join(line + ("\r\n", "\n")[number % 2] for number, line in enumerate(lines)).encode(encoding)


@pytest.mark.parametrize("form", [(";", "cp1252"), (";", "utf-8-sig"), ("\t", "utf-16"), "workbook"])
def test_a_file_as_people_save_it_gives_the_clean_files_results(user, tmp_path, form):
    clean = mixed_table(120).select(
        pl.col("ward").replace("A", "Café"),
        cost=(3000 + 1000 * X).round(2),
        score=(1 / (1 + (-X).exp())).round(3),
        y="y",
    )
    if form == "workbook":
        rows = [["Stays"], clean.columns, [None, "EUR"], *clean.rows(), ["Total", clean["cost"].sum()]]
        untidy = save_workbook(tmp_path, {"Notes": [["From the records office"]], "Data": rows}, 3, 2)
    else:
        untidy = save(tmp_path, untidy_text(clean, *form))

    def results(table):
        audit = user.run("audit", table, score="score")["validation"]["metrics"]["log_loss"]["value"]
        fit(user, table, penalty=0.01)
        return [audit, *risks(user, clean), *risks(user, untidy)]

    expected = results(clean)
    assert expected[1:121] == pytest.approx(expected[121:], abs=1e-9)
    assert results(untidy) == pytest.approx(expected, abs=1e-9)
