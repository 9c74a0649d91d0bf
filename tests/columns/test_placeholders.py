"""A value that stands for a blank is read as one, in training and later. All rows are simulated."""

from datetime import date, timedelta

import numpy as np
import polars as pl
import pyreadstat
import pytest
from table_samples import codes, read_by, trained, values, with_target

import costfit
from costfit.errors import CostfitError, CostfitWarning

RNG = np.random.default_rng(1)
N = 300
AGE = RNG.integers(20, 91, N).astype(float)
NOISE = RNG.normal(size=N)


def with_cells(cells, *odd):
    return [*odd, *list(cells)[len(odd) :]]


@pytest.mark.parametrize(
    "odd",
    [[-999.0], [999.0] * 4 + [9999.0] * 4, [-1.0, -7.0, -8.0, -9.0] * 3, [-999.0] * 5 + [1e9], [-1.0] * 9],
)
def test_training_gives_the_model_of_blank_cells(odd):
    y = RNG.random(N) < AGE / 100
    coded, blank = (
        costfit.fit({"age": with_cells(AGE, *cells), "y": y}, "y", validation="none", folds=2, penalty=0.01)
        for cells in (odd, [None] * len(odd))
    )
    new = {"age": [30.0, 80.0, odd[0], odd[-1]]}
    with pytest.warns(CostfitWarning, match="placeholder"):
        found = coded.model.predict(new)["risk"]
    assert found.to_list() == blank.model.predict({"age": [30.0, 80.0, None, None]})["risk"].to_list()


@pytest.mark.parametrize(
    ("cells", "blank", "real"),
    [
        (AGE, [-999, -1, 999, 9999], [0, 99, 101, 1000]),
        (AGE * 1000, [-99, -999, 999_999], [0, 99, 999, 99_999]),
        (NOISE, [-99, 99, np.float32(-999.9)], [-1, -9, 9, 100]),
    ],
)
def test_codes_that_training_never_had(cells, blank, real):
    schema = trained(with_target(x=cells)).schema
    assert [read_by(schema, {"x": [float(it)]})["x"][0] for it in blank + real] == [None] * len(blank) + real


@pytest.mark.parametrize(
    "cells", [np.where(NOISE > 0, 1, RNG.random(N) / 10), np.arange(N) % 30 - 1.0, np.minimum(AGE + 20, 99)]
)
def test_real_ends_stay(cells):
    assert trained(with_target(x=cells)).sample.features["x"].to_list() == cells.tolist()


def test_numeric_takes_every_number_as_it_is():
    prepared = trained(with_target(x=with_cells(AGE, -999.0)), numeric=["x"])
    assert (prepared.sample.features["x"][0], prepared.notices) == (-999, ())


def test_a_slip_is_blank_and_is_not_quoted():
    prepared = trained(with_target(x=with_cells(AGE, 123_456.0)))
    assert prepared.sample.features["x"][0] is None
    assert codes(prepared.notices) == ["extreme_value"]
    assert "1234" not in f"{prepared.notices}{prepared.schema}"


@pytest.mark.parametrize("typed", [date.fromisoformat, str])
def test_a_placeholder_date_has_no_weekday(typed):
    days = [typed(str(date(2024, 1, 1) + timedelta(day % 100))) for day in range(N)]
    schema = trained(with_target(x=days), categorical=["x (weekday)"]).schema
    later = read_by(schema, {"x": list(map(typed, ["9999-12-31", "1900-01-01", "2025-12-31"]))})
    assert [[it is None for it in column] for column in later.values()] == [[True, True, False]] * 2


def test_an_outcome_and_a_baseline_lose_their_placeholders():
    table = {"x": NOISE, "old": with_cells(AGE, 50.0, -999.0), "y": with_cells(1 * (NOISE > 0), 99)}
    prepared = trained(table, baseline="old")
    assert (prepared.target.task, len(prepared.sample)) == ("classification", N - 1)
    assert np.isnan(prepared.sample.baseline).tolist() == with_cells([False] * (N - 1), True)


def test_a_placeholder_cost_is_refused_and_a_price_is_not():
    with pytest.raises(CostfitError, match=r"row 1: column 'cost'.*placeholder.*--numeric"):
        trained(with_target(cost=with_cells(AGE, 9999.0)), decision_inputs={"cost": "--miss-cost"})
    prices = RNG.choice([9.0, 19.0, 99.0], N)
    prepared = trained({"cost": prices, "y": prices}, decision_inputs={"cost": "--miss-cost"})
    assert prepared.sample.y.tolist() == prepared.sample.decision_inputs["cost"].tolist() == prices.tolist()


def test_labels_say_which_codes_are_no_answer(tmp_path):
    labels = {0: "None", 91: "Refused", 96: "Weiß nicht", 90: "90 or more"}
    frame = pl.DataFrame({"x": with_cells(AGE, 0.0, 90.0, 91.0, 96.0), "y": 1.0 * (NOISE > 0)})
    pyreadstat.write_sav(frame.to_pandas(), str(tmp_path / "t.sav"), variable_value_labels={"x": labels})
    assert trained(tmp_path / "t.sav").sample.features["x"][:4].to_list() == [0, 90, None, None]


@pytest.mark.parametrize(
    ("cells", "numbers"),
    [
        (["<0.01", "0.2", "0.3", "0.5", "≥ 8"], [0.01, 0.2, 0.3, 0.5, 8]),
        (["< 1 year", "1 year", "2 years", "3 Years", "10+ years"], [1, 1, 2, 3, 10]),
        (["1 lb", "2 lbs", "3 lbs", "4 lbs", "5 lbs", "unknown"], [1, 2, 3, 4, 5, None]),
        (["61", "70", "85 or older"], [61, 70, 85]),
        ([*"ABCDEFG", *map(str, range(20))], [None] * 7 + list(range(20))),
    ],
)
def test_numbers_among_words(cells, numbers):
    assert values(trained(with_target(x=cells)).sample.features) == {"x": numbers}


@pytest.mark.parametrize("cells", [["<30", ">30", "NO"], ["<5"] * 40 + ["5-9", "10-14", "15-19", "20+"]])
def test_bands_stay_levels(cells):
    assert values(trained(with_target(x=cells)).sample.features) == {"x": cells}


@pytest.mark.parametrize(
    "cells", [[92, 95, 99], [19, 29, 49, 99], [4.99, 9.99, 19.99, 99.99], [199, 299, 999]]
)
def test_nines_that_belong_with_the_rest_stay(cells):
    assert trained(with_target(x=cells * 30)).sample.features["x"].to_list() == cells * 30


def test_an_array_loses_its_plain_codes():
    coded, blank = (np.c_[with_cells(AGE, *[code] * 9), NOISE] for code in (-999, np.nan))
    y = AGE + 10 * NOISE
    expected = costfit.CostRegressor().fit(blank, y)
    with pytest.warns(CostfitWarning, match="placeholder"):
        found = costfit.CostRegressor().fit(coded, y)
    with pytest.warns(CostfitWarning, match="placeholder"):
        assert found.predict([[-999, 0], [9999, 0]]) == pytest.approx(expected.predict([[np.nan, 0]] * 2))
