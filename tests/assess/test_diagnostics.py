from functools import partial

import numpy as np
import polars as pl
import pytest
from helpers import SHARED_DATA, needs_shared_data
from scored import category, codes_of, known_risks

from costfit.assess import diagnostics
from costfit.assess.profiles import profile_columns
from costfit.columns.prepare import prepare
from costfit.columns.response import Response
from costfit.columns.roles import Roles
from costfit.columns.sample import Sample
from costfit.policies.flagging import Flagging
from costfit.tables.reading import read_table
from costfit.tasks.outcome.benchmarks import best_rule
from costfit.tasks.outcome.diagnostics import outcome_leaks, riley_cases
from costfit.tasks.quantity.diagnostics import quantity_leaks

Y, LOG_ODDS = known_risks(4000)
NOISE = np.random.default_rng(9).normal(size=len(Y))


def diagnose(sample, task, grouped=True):
    return diagnostics.diagnose(
        sample, quantity_leaks if task == "regression" else partial(outcome_leaks, grouped=grouped)
    )


def sample_of(columns, y=Y, weight=None, group=None):
    return Sample(
        pl.DataFrame(columns, nan_to_null=True),
        Response(y),
        np.ones(len(y)) if weight is None else weight,
        group,
    )


def test_an_honest_table_gets_no_warning():
    y, log_odds = known_risks(4000, spread=3)
    assert (
        diagnose(sample_of({"x": log_odds, "ward": category(np.arange(4000) % 7)}, y), "classification") == []
    )


@pytest.mark.parametrize(
    "column",
    [Y + 0.2 * NOISE, -Y, np.where(Y == 1, NOISE, np.nan), category(np.where(NOISE > 2.3, 1 - Y, Y))],
    ids=["noisy copy", "reversed", "filled only for events", "category"],
)
def test_a_leak_is_named(column):
    notice = diagnose(sample_of({"x": LOG_ODDS, "*": column}), "classification")[0]
    assert notice.code == "leak"
    assert "'*'" in notice.message


def test_perfect_separation_is_named_even_in_a_few_rows():
    notices = diagnose(sample_of({"dose": np.arange(6.0)}, np.repeat([0.0, 1.0], 3)), "classification")
    assert codes_of(notices) == ["separation"]
    assert "'dose'" in notices[0].message


def test_a_level_for_every_row_is_no_leak():
    assert codes_of(diagnose(sample_of({"c": category(np.arange(len(Y)))}), "classification")) == []


@pytest.mark.parametrize(
    "column", [3 * np.exp(LOG_ODDS), LOG_ODDS + 0.05 * NOISE, category(LOG_ODDS.round(1))]
)
def test_a_near_copy_of_a_quantity_is_a_leak(column):
    notices = diagnose(sample_of({"honest": LOG_ODDS + 0.5 * NOISE, "copy": column}, LOG_ODDS), "regression")
    assert [(notice.code, "'copy'" in notice.message) for notice in notices] == [("leak", True)]


def test_a_level_without_events_is_named_and_chance_ones_are_not():
    level = np.random.default_rng(3).integers(0, 800, len(Y)).astype(str)
    level[np.flatnonzero(Y == 0)[:150]] = "died"
    (notice,) = diagnose(sample_of({"exit": category(level)}), "classification")
    assert notice.code == "outcome_never_occurs"
    assert "where exit = died (150 cases), against" in notice.message


def test_one_group_repeated_is_one_piece_of_evidence():
    rows = np.isin(np.arange(len(Y)), np.flatnonzero(Y == 0)[:150])
    sample = sample_of({"c": category(rows)}, group=np.where(rows, -1, np.arange(len(Y))) + 1)
    assert diagnose(sample, "classification", grouped=True) == []
    assert codes_of(diagnose(sample, "classification", grouped=False)) == ["outcome_never_occurs"]


@needs_shared_data
def test_patients_who_died_are_named_in_the_readmission_data():
    frame = pl.read_csv(SHARED_DATA / "readmission.csv.gz", infer_schema=False)
    kept = ["patient_nbr", "discharge_disposition_id", "medical_specialty", "diag_1", "diag_2", "readmitted"]
    sample = prepare(read_table(frame[kept]), Roles("readmitted", "<30", "patient_nbr")).sample
    (notice,) = diagnose(sample, "classification")
    assert "where discharge_disposition_id = 11 (1,642 cases)" in notice.message


def test_twins_are_found_whatever_their_units_or_labels():
    ward = np.arange(len(Y)) % 3
    columns = {"c": LOG_ODDS, "f": 32 - 1.8 * LOG_ODDS, "near": LOG_ODDS + 0.01 * NOISE}
    columns |= {"ward": category(ward), "name": category(np.array(["z", "a", "m"])[ward])}
    assert [notice.message for notice in diagnose(sample_of(columns), "classification")] == [
        "Columns 'c' and 'f' hold the same information.",
        "Columns 'ward' and 'name' hold the same information.",
    ]


def test_rileys_criteria():
    assert riley_cases(1, 0.5) == pytest.approx(384.16)
    # At a rate of one half the largest Cox-Snell R² is 0.75, and 15% of it is 0.1125.
    assert riley_cases(20, 0.5) == pytest.approx(20 / (-0.1 * np.log(1 - 0.1125 / 0.9)))


def test_the_best_rule_is_the_cheapest_cut_and_not_the_column_with_most_levels():
    costs = Flagging.of(miss=4)
    x = LOG_ODDS.round(1)
    sample = sample_of({"id": category(np.arange(len(Y)) // 2), "noise": NOISE, "x": x})
    rule = best_rule(sample, costs)
    cheapest = min(np.where(x > cut, 1 - Y, 4 * Y).sum() for cut in np.unique(x))
    assert rule.column == "x"
    assert np.where(rule.risk(sample) >= 0.2, 1 - Y, 4 * Y).sum() == cheapest


def test_a_rule_on_a_category_matches_levels_by_name():
    sample = sample_of({"c": category(np.where(LOG_ODDS > -1, "high", "low"))})
    risk = best_rule(sample, Flagging.of(miss=4)).risk(
        Sample(category(["low", "a new one", None, "high"]).to_frame(), Response(np.zeros(4)), np.ones(4))
    )
    assert risk == pytest.approx(
        [Y[LOG_ODDS <= -1].mean(), Y.mean(), Y.mean(), Y[LOG_ODDS > -1].mean()], abs=2e-3
    )


def test_profiles_count_every_case_and_give_the_mean_of_the_target():
    weight = np.arange(len(Y)) % 3 + 1.0
    visits, ward = np.where(NOISE > 1, np.nan, np.arange(len(Y)) % 4), np.arange(len(Y)) % 25
    columns = {"visits": visits, "ward": category(ward), "empty": np.full(len(Y), np.nan)}
    number, levels, empty = profile_columns(sample_of(columns, weight=weight))
    assert number.histogram["counts"] == [weight[visits == k].sum() for k in range(4)]
    assert number.relation["mean"][2] == pytest.approx(
        np.average(Y[visits == 2], weights=weight[visits == 2])
    )
    assert number.missing["cases"] == weight[NOISE > 1].sum()
    assert (levels.levels[-1], sum(levels.cases)) == ("(16 others)", weight.sum())
    assert empty.histogram is None


def test_a_wide_table_keeps_the_profiles_that_explain_most(monkeypatch):
    random = np.random.default_rng(0)
    columns = {f"x{j}": (j % 7 * LOG_ODDS / 20 + random.normal(size=len(Y))).round(j % 2) for j in range(20)}
    sample = sample_of(columns, weight=np.arange(len(Y)) % 3 + 1.0)
    every = profile_columns(sample)
    least = sorted(each.explained for each in every)[-9]
    monkeypatch.setattr("costfit.assess.profiles.MAX_COLUMNS", 9)
    assert profile_columns(sample) == [each for each in every if each.explained >= least]
