"""The workbook, filled down with other cases and recalculated by LibreOffice."""

import math
import re
import shutil
import subprocess
from datetime import datetime, timedelta
from itertools import accumulate
from pathlib import Path

import numpy as np
import openpyxl
import polars as pl
import pytest
from click.testing import CliRunner
from msgspec import structs
from openpyxl.formula.translate import Translator

import costfit
from costfit.assess.calibrators import Isotonic
from costfit.cli.app import app
from costfit.columns.schema import CategoryRule, DateRule, Schema
from costfit.errors import CostfitError
from costfit.model.workbook import formulas
from costfit.tables.reading import read_table

pytestmark = pytest.mark.filterwarnings("ignore::costfit.errors.CostfitWarning")

SAVED = Path(__file__).parents[1] / "saved_models" / "format_3"
KINDS = (
    *("call_list", "classes", "competing", "costs_by_row", "directions", "excluding", "hazards"),
    *("interactions", "isotonic", "lasso_platt", "linear", "points", "ranges", "splines", "tweedie_exposure"),
)
ODD_LEVELS = ["=1+1", "a*", "ab", "a?", '"q"', "<r>x</r>", "007", "1.5", "L" * 300]


@pytest.fixture(scope="module")
def policies():
    """Simulated, with levels that a spreadsheet could misread."""
    random, rows = np.random.default_rng(0), 900
    age, area, years = random.uniform(18, 80, rows), random.integers(0, 9, rows), random.uniform(0.2, 2, rows)
    sent = [datetime(2023, 1, 1) + timedelta(hours=int(each)) for each in random.integers(0, 9000, rows)]
    weekend = np.array([each.weekday() > 4 for each in sent])
    claims = random.poisson(years * np.exp(0.2 * area - 0.02 * age + weekend))
    age[::15] = np.nan
    columns = {"age": age.round(), "=area": np.array(ODD_LEVELS)[area], "sent": sent, "years": years}
    return pl.DataFrame(columns | {"claims": claims}, nan_to_null=True)


@pytest.fixture(scope="module")
def tariff(policies):
    settings = {"loss": "poisson", "exposure": "years", "bands": "age=30,45,60", "validation": "none"}
    return costfit.fit(policies, "claims", **settings)


def cases_for(model, names, source):
    """Typed cells: ordinary rows, then each column blank, and then each with a strange value."""
    table, columns = read_table(source), {}
    others = (*model.schema.decision_inputs, *(each.column for each in model.exclusions))
    rules = {rule.name: rule for rule in others} | model.schema.inputs
    amounts = {*model.calibrator.columns, *model.decision.columns}
    for name in names:
        if isinstance(rule := rules.get(name), CategoryRule):
            cells = table.cells(name).cast(pl.String)[:9].to_list()
            strange = [None, "never seen", "*", "NULL", f" {cells[1] or ''} ".swapcase(), "1.50", "7"]
        else:
            read = Schema((rule,)).read(table)[0][name] if rule else table.cells(name).cast(pl.Float64)
            cells = read[:9].to_list()
            strange = [None, None, -999.0, 3 * read.max(), 30.0, 45.0, read.min()]
            if isinstance(rule, DateRule):
                cells = [
                    each and datetime(1970, 1, 1) + timedelta(seconds=round(each * 86400)) for each in cells
                ]
                strange = [None, *cells[:6]]
            if name in amounts:
                strange = cells[:7]
        columns[name] = cells + strange
    return pl.DataFrame(columns)


def fill_down(path, model, source):
    """openpyxl keeps no stored result, so every figure that comes back was worked out anew."""
    book = openpyxl.load_workbook(path)
    sheet = book["Calculator"]
    names = [head.value for head, cell in zip(sheet[1], sheet[2], strict=True) if cell.data_type != "f"]
    cases = cases_for(model, names, source)
    for cell in sheet[2]:
        formula = Translator(cell.value, cell.coordinate) if cell.data_type == "f" else None
        for row, values in enumerate(cases.rows(), 3):
            below = sheet.cell(row, cell.column)
            below.value = formula.translate_formula(below.coordinate) if formula else values[cell.column - 1]
            if not formula and isinstance(below.value, str):
                below.data_type = "s"
    for row in book["Effects"].iter_rows(max_row=4):
        for cell in row:
            if cell.value == "Points to double the odds":
                cell.offset(0, 1).value = 40
    book.save(path)
    return cases


def rows_of(path, sheet):
    book = openpyxl.load_workbook(path, data_only=True, read_only=True)
    head, *rows = book[sheet].values
    book.close()
    return [dict(zip(head, row, strict=False)) for row in rows]


def assert_same(found, expected, name):
    for column, value in expected.items():
        wanted = pytest.approx(value, rel=1e-9, abs=1e-12) if isinstance(value, float) else value
        assert (found[column] if found[column] != "" else None) == wanted, (name, column, found)


@pytest.mark.skipif(not shutil.which("soffice"), reason="LibreOffice is not installed")
def test_recalculated_workbooks_agree_with_predict(tmp_path, tariff, policies):
    models = {kind: (costfit.load(SAVED / f"{kind}.json"), SAVED / "rows.csv") for kind in KINDS}
    many_steps = Isotonic(
        tuple(np.linspace(-6, 3, 400).tolist()), tuple((np.linspace(0, 1, 400) ** 2).tolist())
    )
    models["steps"] = structs.replace(models["linear"][0], calibrator=many_steps), SAVED / "rows.csv"
    models["tariff"] = tariff.model, policies
    cases, stored = {}, {}
    for name, (model, source) in models.items():
        model.to_xlsx(path := tmp_path / f"{name}.xlsx")
        stored[name] = rows_of(path, "Calculator")[0]
        cases[name] = fill_down(path, model, source)
    command = ["soffice", f"-env:UserInstallation={(tmp_path / 'profile').as_uri()}", "--headless"]
    command += ["--convert-to", "xlsx", "--outdir", tmp_path / "done", *tmp_path.glob("*.xlsx")]
    subprocess.run(command, check=True, capture_output=True, timeout=300)

    for name, (model, _) in models.items():
        typical, *rows = rows_of(tmp_path / "done" / f"{name}.xlsx", "Calculator")
        expected = model.predict(cases[name])
        assert list(typical)[: cases[name].width + expected.width] == cases[name].columns + expected.columns
        assert_same(typical, {column: stored[name][column] for column in expected.columns}, name)
        assert typical[expected.columns[0]] > 0
        assert not typical.get("excluded")
        for found, row in zip(rows, expected.rows(named=True), strict=True):
            assert_same(found, row, name)

    notes = [row["note"] for row in rows_of(tmp_path / "done" / "tariff.xlsx", "Calculator")]
    assert not notes[0] and "age is blank" in notes[10] and "=area is an unknown level" in notes[11]
    base, *effects = rows_of(tmp_path / "done" / "linear.xlsx", "Effects")
    assert base["points"] == pytest.approx(600 + 40 * math.log2(math.exp(-base["coefficient"]) / 50))
    assert effects[0]["points"] == pytest.approx(-40 * math.log2(effects[0]["odds ratio"]))

    for cell in openpyxl.load_workbook(tmp_path / "steps.xlsx")["Calculator"][2]:
        if cell.data_type == "f":
            depths = accumulate(1 if each == "(" else -1 for each in re.findall("[()]", cell.value))
            assert len(cell.value) <= 8192 and max(depths, default=0) <= 64


def test_a_loaded_model_gives_the_rating_table(tmp_path, tariff, policies):
    tariff.model.save(tmp_path)
    assert (
        CliRunner().invoke(app, ["export", str(tmp_path), "--xlsx", str(tmp_path / "t.xlsx")]).exit_code == 0
    )
    base, *rows = rows_of(tmp_path / "t.xlsx", "Effects")
    lines = {(row["column"], row["level"]): row for row in rows}
    for level, own in policies.partition_by("=area", as_dict=True).items():
        line = lines["=area", level[0]]
        assert (line["cases"], line["total claims"]) == (len(own), own["claims"].sum())
        assert line["exposure"] == pytest.approx(own["years"].sum())
    assert lines["age", "30 to under 45"]["cases"] == policies["age"].is_between(30, 44).sum()

    sent = datetime(2023, 6, 3)
    rate = base["ratio"] * lines["age", "under 30"]["ratio"] * lines["=area", "ab"]["ratio"]
    for (column, level), line in lines.items():
        if level in ("Saturday", "June", "00:00"):
            rate *= line["ratio"]
        elif (column, level) == ("sent", "per day"):
            rate *= math.exp(line["coefficient"] * (sent - datetime(1970, 1, 1)).days)
    case = {"age": [20], "=area": ["ab"], "sent": [sent], "years": [1.0]}
    assert rate == pytest.approx(tariff.model.predict(case)["prediction"][0], rel=1e-9)

    for effect in tariff.summary["effects"]:
        if effect["column"] == "=area":
            line = lines["=area", effect["level"]]
            assert [line["95% low"], line["95% high"]] == pytest.approx([effect["low"], effect["high"]])


@pytest.mark.parametrize("kind", ["lasso_platt", "mean", "updated_gamma", "hazards"])
def test_the_equation_gives_the_prediction(tmp_path, kind):
    model = costfit.load(SAVED / f"{kind}.json")
    model.to_xlsx(tmp_path / "m.xlsx")
    about = {row[0]: row[1] for row in openpyxl.load_workbook(tmp_path / "m.xlsx")["About"].values}
    features = model.schema.read(read_table(SAVED / "rows.csv"))[0]
    typical = model.scorer.typical()
    for row, expected in zip(
        features[:8].rows(named=True), model.predict(SAVED / "rows.csv")[:8, 0], strict=True
    ):
        s = about["Base"]
        for name, value in row.items():
            if f"{name} ×" in about:
                s += about[f"{name} ×"] * (typical[name] if value is None else value)
                s += about.get(f"[{name} is blank] ×", 0) if value is None else 0
            else:
                s += about.get(f"[{name} is {value or '(missing)'}] ×", about[f"[{name} is anything else] ×"])
        if kind == "hazards":
            s = math.log(math.expm1(about["Baseline cumulative hazard, H"] * math.exp(s)))
        by_hand = {"mean": s, "updated_gamma": math.exp(s)}.get(kind, 1 / (1 + math.exp(-s)))
        assert by_hand == pytest.approx(expected, rel=1e-9)


def test_no_formula_holds_a_users_text(tmp_path, tariff):
    tariff.model.to_xlsx(tmp_path / "t.xlsx")
    book = openpyxl.load_workbook(tmp_path / "t.xlsx")
    cells = [cell for sheet in book for row in sheet for cell in row if isinstance(cell.value, str)]
    assert {"=area", *ODD_LEVELS} <= {cell.value for cell in cells if cell.data_type == "s"}
    assert not [cell for cell in cells if cell.data_type == "f" and re.search(r"area|1\+1|LLL", cell.value)]


def test_a_band_of_two_people_has_no_counts(policies):
    table = policies.select(age=pl.int_range(pl.len()), claims="claims")
    model = costfit.fit(table, "claims", bands="age=2,100", validation="none").model
    few, next_fewest, rest = model.effects.tallies["age"]
    assert few == next_fewest == () and rest[0] == 800


def test_other_kinds_and_too_many_columns_are_refused(tmp_path, monkeypatch):
    with pytest.raises(CostfitError, match="'trees' cannot be written as a workbook"):
        costfit.load(SAVED / "trees.json").to_xlsx(tmp_path / "t.xlsx")
    monkeypatch.setattr(formulas, "SHEET_COLUMNS", 20)
    with pytest.raises(CostfitError, match="too large for a sheet: it needs more than 20 columns"):
        costfit.load(SAVED / "linear.json").to_xlsx(tmp_path / "t.xlsx")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    "flags", [[], ["--sql", "sqlite"], ["--xlsx", "m.xlsx", "--table", "t"], ["--xlsx", "m.csv"]]
)
def test_export_takes_a_query_or_a_workbook(flags, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    result = CliRunner().invoke(app, ["export", str(SAVED / "linear.json"), *flags])
    assert result.exit_code and "xlsx" in result.output + str(result.exception)
    assert not list(tmp_path.iterdir())
