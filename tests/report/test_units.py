"""Costs and steps are told in the user's units, and money only where a cost was given."""

import numpy as np
import pytest

import costfit
from costfit.support.wording import coefficient

RNG, ROWS = np.random.default_rng(2), 500
INCOME = RNG.normal(50_000, 15_000, ROWS).round()
EVENT = RNG.random(ROWS) < 1 / (1 + np.exp((55_000 - INCOME) / 10_000))
TABLE = {"income": INCOME, "y": EVENT}


def test_the_cost_unit_outlasts_saving_and_an_update(tmp_path):
    costfit.fit(TABLE, "y", miss_cost=40, cost_unit="$", validation="none").model.save(tmp_path / "m.json")
    updated = costfit.update(costfit.load(tmp_path / "m.json"), TABLE)
    assert "Cost a case ($)" in [each["label"] for each in updated.summary["gains"]]
    assert "Expected cost a case ($)" in repr(costfit.check(updated.model, TABLE))


def test_a_check_speaks_of_cost_only_once_one_is_given():
    model = costfit.update(costfit.fit(TABLE, "y", validation="none").model, TABLE).model
    found = costfit.check(model, TABLE)
    assert "Expected error rate" in repr(found)
    assert not any("Cost" in each["label"] for each in found.summary["compared"])
    assert "Expected cost a case" in repr(costfit.check(model.with_costs(miss_cost=3), TABLE))


@pytest.mark.parametrize(
    ("name", "cell", "words"),
    [
        ("income", "${:,.0f}", "A rise of $10,000 in income goes"),
        ("income", "{:.0f} euros", "A rise of 10,000 euros of income goes"),
        ("Income (USD)", "{:.0f}", "A rise of 10,000 in Income (USD) goes"),
    ],
)
def test_a_step_is_in_the_unit_of_its_column(name, cell, words):
    result = costfit.fit({name: [cell.format(each) for each in INCOME], "y": EVENT}, "y", validation="none")
    assert result.effects()["sentence"][0].startswith(words)


def test_a_small_coefficient_keeps_its_digits():
    assert coefficient(-0.000077012345) == "−0.77012345 ÷ 10,000"
    assert coefficient(0.25) == "0.25"


def test_an_audit_of_noise_does_not_advise_predicting():
    result = costfit.audit({"y": EVENT, "risk": np.random.default_rng(0).random(ROWS)}, "y", score="risk")
    advice = {each["code"]: each["advice"] for each in result.summary["warnings"]}
    assert advice["miscalibrated"].startswith("Do not act")
