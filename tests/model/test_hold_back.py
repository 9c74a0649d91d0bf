import re
from datetime import date, datetime
from hashlib import sha256

import polars as pl
import pytest
from helpers import fit_quickly, loan_book
from polars.testing import assert_frame_equal
from statsmodels.stats.proportion import power_proportions_2indep

from costfit import CostfitError
from costfit.model.batches import PredictionJob
from costfit.options.calls import PredictOptions
from costfit.tables.reading import read_table

LOANS = loan_book(600)
TABLE = LOANS.with_row_index("id")


@pytest.fixture(scope="module")
def model():
    return fit_quickly(LOANS, event_cost=100, action_cost=3, prevents=0.3).model


def predict(model, *batches, **keywords):
    job = PredictionJob.of(model, PredictOptions(None, **{"keep": "id", "hold_back": "30%"} | keywords))
    notices = []
    return pl.concat(job.stream(map(read_table, batches), notices)), {each.code: each for each in notices}


def test_flagged_rows_are_drawn_by_the_documented_hash(model):
    found, plain = predict(model, TABLE, seed=5)[0], model.predict(TABLE)["flag"]
    arms = [int(sha256(f"5\x1f{row}".encode()).digest() > b"\x4c\xcc\xcc") for row in TABLE["id"]]
    assert found["trial"].to_list() == [arm if flag else None for arm, flag in zip(arms, plain, strict=True)]
    assert set(found["trial"]) == {0, 1, None}
    assert found["flag"].to_list() == found["trial"].fill_null(0).to_list()


@pytest.mark.parametrize("top", [None, 0, 40, 10_000])
def test_order_and_batches_change_nothing_and_the_list_is_filled(model, top):
    whole = predict(model, TABLE, top=top)[0]
    batches = TABLE.sample(fraction=1, shuffle=True, seed=0).iter_slices(250)
    assert_frame_equal(predict(model, *batches, top=top)[0].sort("id"), whole)
    if top is not None:
        assert whole["flag"].sum() == min(top, predict(model, TABLE)[0]["flag"].sum())
        arms = whole.sort("rank")["trial"]
        assert arms.head(arms.count()).null_count() == 0


@pytest.mark.parametrize(
    "forms",
    [
        [70, 70.0, "70", " 070", "70.0", "7e1"],
        [date(2024, 3, 1), datetime(2024, 3, 1), "2024-03-01", "2024-03-01T00:00:00"],
        [None, "", "NA", float("nan")],
        [True, "TRUE"],
    ],
)
def test_a_value_draws_alike_however_it_is_stored(model, forms):
    tables = [TABLE.with_columns(key=pl.lit(each)) for each in forms]
    first, *others = (predict(model, each, keep=["key", "id"])[0]["trial"].to_list() for each in tables)
    assert all(each == first for each in others)
    assert predict(model, tables[0], keep=["id", "key"])[0]["trial"].to_list() == first


def test_the_cases_needed_give_the_stated_power(model):
    found, notices = predict(model, TABLE)
    needed = int(re.search(r"about ([\d,]+)", notices["held_back"].message)[1].replace(",", ""))
    risk = found.drop_nulls("trial")["risk"].mean()
    power = power_proportions_2indep(-0.3 * risk, risk, 0.7 * needed, ratio=3 / 7).power
    assert power == pytest.approx(0.8, abs=0.002)
    assert list(notices) == ["held_back"]


def test_rows_that_share_a_draw_are_told(model):
    assert "shared_draw" in predict(model, TABLE, TABLE)[1]


@pytest.mark.parametrize(
    ("keywords", "words"),
    [
        ({"hold_back": 0}, "would be empty"),
        ({"hold_back": "100%"}, "would be empty"),
        ({"hold_back": 10}, "share from 0 to 1"),
        ({"keep": ()}, "needs --keep"),
        ({"keep": "ward"}, "too few for a trial"),
    ],
)
def test_a_draw_that_makes_no_trial_is_refused(model, keywords, words):
    with pytest.raises(CostfitError, match=words):
        predict(model, TABLE, **keywords)


def test_other_kinds_of_model_are_refused():
    with pytest.raises(CostfitError, match="yes-or-no"):
        predict(fit_quickly(LOANS.select("ward", y="amount")).model, TABLE)
