import math
import re

import numpy as np
import polars as pl
import pytest
from helpers import fit_quickly, mixed_table, table_a

from costfit import CostfitError
from costfit.errors import CostfitWarning

TABLE = mixed_table().select("x", "z", "ward", "y")


@pytest.fixture(scope="module")
def result():
    return fit_quickly(TABLE, miss_cost=4, calibration="none")


def test_the_summary_reproduces_the_risks_by_hand(result):
    c, row = result.summary["coefficients"], {"x": [0.3], "z": [61.0], "ward": ["B"]}
    log_odds = result.summary["intercept"] + 0.3 * c["x"] + 61 * c["z"] + c["ward=B"]
    assert result.model.predict(row).row(0) == (pytest.approx(1 / (1 + math.exp(-log_odds))), 1)


def test_order_extra_columns_and_the_number_of_rows_do_not_matter(result):
    expected = result.model.predict(TABLE)
    assert result.model.predict(TABLE.select("ward", "z", "x").with_columns(extra=1)).equals(expected)
    assert result.model.predict(TABLE[:1]).equals(expected[:1])
    assert result.model.predict(TABLE[:0]).equals(expected[:0])


def test_a_missing_column_is_named(result):
    with pytest.raises(CostfitError, match="ward"):
        result.model.predict(TABLE.drop("ward"))


def test_an_unseen_level_has_no_effect_and_is_counted(result):
    with pytest.warns(CostfitWarning, match="2 rows of 'ward'"):
        risk = result.model.predict({"x": [0, 0], "z": [0, 0], "ward": ["Y", "Z"]})["risk"]
    assert risk.to_numpy() == pytest.approx(1 / (1 + math.exp(-result.summary["intercept"])))


def test_a_new_blank_gets_the_median_and_is_counted(result):
    with pytest.warns(CostfitWarning, match="1 row of 'x'"):
        risk = result.model.predict({"x": [None, TABLE["x"].median()], "z": [50, 50], "ward": ["A", "A"]})[
            "risk"
        ]
    assert risk[0] == pytest.approx(risk[1])


def test_contributions_are_ranked_and_add_up_to_the_distance_from_an_average_row(result):
    explained = result.model.predict(TABLE, explain=True)
    contributions = explained.select("^contribution_.$").to_numpy()
    log_odds = np.log(explained["risk"] / (1 - explained["risk"])).to_numpy()
    assert (np.diff(np.abs(contributions)) <= 0).all()
    assert contributions.sum(axis=1) == pytest.approx(log_odds - log_odds.mean())
    assert set(explained["reason_1"]) == {"x", "z", "ward"}


def test_names_that_look_like_ours_do_not_clash():
    table = TABLE.rename({"x": "risk", "z": "intercept", "ward": "a"}).with_columns(
        pl.Series("a=B", TABLE["x"] ** 2)
    )
    result = fit_quickly(table)
    assert {"risk", "intercept", "a=B", 'a="B"', "a=A"} <= result.summary["coefficients"].keys()
    predicted = result.model.predict(table, keep="risk")
    assert predicted.columns == ["input_risk", "risk", "flag"]
    assert predicted["input_risk"].to_list() == table["risk"].to_list()


def test_sentences_give_odds_ratios_and_claim_no_cause():
    sentence, caveat = fit_quickly(table_a(), penalty=0).model.explain()
    assert sentence == "One more unit of x goes with 9 times the odds of y, the rest held equal."
    assert "associations" in caveat


def test_a_tiny_unit_is_explained_in_a_readable_step():
    sentence = fit_quickly(table_a().with_columns(pl.col("x") * 1e-9), penalty=0).model.explain()[0]
    assert f"1e-10 units of x goes with {9**0.1:.4g} times" in sentence


def test_a_level_is_compared_with_the_most_common_one():
    table = {"ward": ["A"] * 30 + ["B"] * 20, "stay": [4.0, 6.0] * 15 + [1.0, 3.0] * 10}
    sentence = fit_quickly(table, "stay", penalty=0).model.explain()[0]
    assert re.match("ward B, rather than A, goes with stay 3 lower", sentence)
