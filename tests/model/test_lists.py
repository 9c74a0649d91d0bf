"""A saved model at other costs, the list of the top rows, and the reasons for them."""

import datetime
import re
import subprocess
import sys

import numpy as np
import polars as pl
import pytest
from helpers import ROOT, fit_quickly, loan_book
from polars.testing import assert_frame_equal

import costfit
from costfit import CostfitError
from costfit.model.batches import PredictionJob
from costfit.model.shortlist import shortlisted
from costfit.options.calls import PredictOptions
from costfit.tables.reading import read_table

TRAIN, NEW = loan_book(), loan_book(300, seed=1)
CALLS = {"event_cost": 100, "action_cost": 4, "prevents": 0.25}
FORMAT_1 = ROOT / "tests" / "saved_models" / "format_1"


@pytest.fixture(scope="module")
def model():
    return fit_quickly(TRAIN, penalty=0.01, **CALLS).model


@pytest.fixture(scope="module")
def audited():
    return costfit.audit(TRAIN, "y", "x", miss_cost=50).model


def test_other_costs_keep_the_risks_and_survive_saving(model, tmp_path):
    risk = model.predict(NEW)["risk"]
    for costs, pays in [
        ({"action_cost": 10}, risk * 25 >= 10),
        ({"miss_cost": 3}, risk >= 0.25),
        ({"event_cost": "Amount"}, risk * 0.25 * NEW["amount"] >= 4),
    ]:
        model.with_costs(**costs).save(tmp_path / "other.json")
        found = costfit.load(tmp_path / "other.json").predict(NEW)
        assert (found["risk"].to_list(), found["flag"].to_list()) == (risk.to_list(), pays.to_list())
        assert_frame_equal(found, model.predict(NEW, **costs))
    assert model.predict(NEW)["flag"].to_list() == (risk * 25 >= 4).to_list()


def test_a_capacity_can_be_set_and_lifted_with_no_refit(model):
    fitted = fit_quickly(TRAIN, penalty=0.01, capacity=0.16, **CALLS).model
    assert_frame_equal(model.predict(NEW, capacity="16%"), fitted.predict(NEW))
    assert_frame_equal(fitted.predict(NEW, capacity="100%"), model.predict(NEW))
    with pytest.raises(CostfitError, match="--top N"):
        fitted.with_costs(event_cost="amount")


def test_a_cost_column_in_another_case_keeps_its_cut_off():
    fitted = fit_quickly(TRAIN, penalty=0.01, miss_cost="amount", capacity=0.2).model
    assert fitted.with_costs(miss_cost="AMOUNT") == fitted


def test_a_list_may_be_longer_than_any_table_and_keep_an_array_of_names(model):
    found = model.predict(NEW, top=10**30, action_cost=0, keep=np.array(["x", "z"]))
    assert (found.columns[:2], found["flag"].sum()) == (["x", "z"], len(NEW))


def test_the_top_rows_are_those_that_save_most_and_never_lose(model):
    saving = (model.predict(NEW)["risk"] * 0.25 * NEW["amount"] - 4).to_numpy()
    found = model.predict(NEW, top=10, event_cost="amount")
    np.testing.assert_allclose(found["expected_saving"], saving, atol=1e-12)
    assert set(np.flatnonzero(found["flag"])) == set(np.argsort(-saving)[:10])
    assert found.sort("rank")["expected_saving"].is_sorted(descending=True)
    with pytest.warns(match="room for 290"):
        assert model.predict(NEW, top=290, event_cost="amount")["flag"].to_list() == (saving >= 0).tolist()


@pytest.mark.filterwarnings("ignore::costfit.errors.CostfitWarning")
def test_ties_go_in_the_order_of_the_table_and_a_row_with_no_score_has_no_rank(audited):
    found = audited.predict(pl.DataFrame({"x": [1.0, None, 2.0, 1.0], "id": range(4)}), top=2)
    assert found.select("flag", "rank").rows() == [(1, 2), (None, None), (1, 1), (0, 3)]


def test_many_batches_give_the_list_of_one(model):
    keywords = {"top": 40, "reasons": 2, "keep": ["ward"]}
    job, table = PredictionJob.of(model, PredictOptions(None, **keywords)), pl.concat([NEW, NEW])
    batches = (job.run(read_table(part))[0] for part in table.iter_slices(70))
    found = pl.concat(shortlisted(batches, 40, list))
    assert_frame_equal(found, model.predict(table, **keywords))


@pytest.mark.skipif(sys.platform == "win32", reason="there is no /dev/stdin")
def test_the_top_rows_of_a_pipe(model, tmp_path):
    model.save(tmp_path)
    command = [sys.executable, "-m", "costfit", "predict", tmp_path, "/dev/stdin", "--top", "5"]
    done = subprocess.run(command, input=NEW.write_csv().encode(), capture_output=True, check=True)
    assert_frame_equal(pl.read_csv(done.stdout), model.predict(NEW, top=5))


def test_an_empty_table_gives_the_columns_and_no_rows(model):
    keywords = {"top": 3, "reasons": 2, "event_cost": "amount"}
    assert_frame_equal(model.predict(NEW.clear(), **keywords), model.predict(NEW, **keywords).clear())


@pytest.mark.parametrize("kind", ["linear", "splines", "trees"])
def test_a_reason_is_never_in_the_favour_of_its_row(kind):
    table = TRAIN.select("x", "z", "ward", "y")
    model = fit_quickly(table, model=kind, calibration="none", folds=3).model
    found, checked = model.predict(table, reasons=4), 0
    reasons = found.select("^why_.*$")
    for name in ("x", "z", "ward"):
        given = [next((why for why in row if why and why.startswith(name)), None) for row in reasons.rows()]
        rows = np.flatnonzero([why is not None for why in given])
        if len(rows):
            usual = re.fullmatch(rf"{name} is \S+ \(typical: (\S+)\)", given[rows[0]])[1]
            typical = table[name].mode()[0] if name == "ward" else table[name].median()
            assert usual == typical if name == "ward" else float(usual) == pytest.approx(typical, abs=0.05)
            changed = table[rows].with_columns(pl.lit(model.scorer.typical()[name]).alias(name))
            assert (model.predict(changed)["risk"] < found["risk"].gather(rows)).all()
            checked += len(rows)
    assert checked > len(table) / 2
    assert all(list(row) == sorted(row, key=lambda why: why is None) for row in reasons.rows())


def test_reasons_show_dates_units_and_shares_as_they_were_written():
    rng = np.random.default_rng(0)
    day, kilos, share = (rng.permutation(np.arange(301)) for _ in range(3))
    table = pl.DataFrame(
        {
            "seen": [datetime.date(2020, 1, 1) + datetime.timedelta(int(each)) for each in day],
            "mass": [f"{each} kg" for each in kilos],
            "used": [f"{each / 4}%" for each in share],
            "y": (day + kilos + share - 450) / 60 + rng.logistic(size=301) > 0,
        }
    )
    row = pl.DataFrame({"seen": ["2020-10-01"], "mass": ["280 kg"], "used": ["70%"]})
    assert set(fit_quickly(table, penalty=0.01, numeric="seen").model.predict(row, reasons=4).row(0)[2:]) == {
        "seen is 2020-10-01 (typical: 2020-05-30)",
        "mass is 280 kg (typical: 150 kg)",
        "used is 70% (typical: 37.5%)",
        None,
    }


def test_a_recalibrated_score_has_no_reasons(audited):
    assert audited.predict(NEW, reasons=1)["why_1"].null_count() == len(NEW)


@pytest.mark.filterwarnings("ignore::costfit.errors.CostfitWarning")
@pytest.mark.parametrize("name", ["linear", "isotonic", "splines", "trees", "vendor_points"])
def test_a_model_of_format_1_takes_the_new_flags(name):
    old, rows = costfit.load(FORMAT_1 / f"{name}.json"), FORMAT_1 / "rows.csv"
    found = old.predict(rows, top=3, reasons=2, event_cost=1_000, action_cost=1)
    assert (
        found.filter(flag=1)["risk"].sort().to_list() == old.predict(rows)["risk"].top_k(3).sort().to_list()
    )
    with pytest.raises(CostfitError, match="no cut-off"):
        old.predict(rows, capacity=0.1)


@pytest.mark.parametrize(
    ("keywords", "told"),
    [
        ({"event_cost": np.ones(300)}, "put them in a column"),
        ({"top": -1}, "--top is -1"),
        ({"top": 0.5}, "--top is 0.5"),
        ({"top": 3, "capacity": 0.1}, "one of them"),
        ({"reasons": -1}, "--reasons is -1"),
        ({"miss_cost": 2, "prevents": 0.5}, "cannot be mixed"),
        ({"event_cost": "absent"}, "neither a number nor a column"),
    ],
)
def test_flags_that_make_no_sense_are_refused(model, keywords, told):
    with pytest.raises(CostfitError, match=told):
        model.predict(NEW, **keywords)


def test_a_quantity_has_no_list():
    with pytest.raises(CostfitError, match="--top is for a model of a yes-or-no outcome"):
        costfit.load(FORMAT_1 / "mean.json").predict(NEW, top=3)
