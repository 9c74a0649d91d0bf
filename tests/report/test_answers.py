"""The top of the page, and the terminal, answer the question that was asked."""

import re
from functools import cache

import numpy as np
import pytest
from helpers import render

import costfit
from costfit.tasks.catalogue import present

RNG, ROWS = np.random.default_rng(1), 900
AGE, INCOME = RNG.integers(20, 90, ROWS), RNG.lognormal(10.8, 0.5, ROWS).round()
SIGNAL = (AGE - 55) / 15 + (INCOME - 55_000) / 25_000
RISK = 1 / (1 + np.exp(2 - SIGNAL))
EVENT, AMOUNT = RNG.random(ROWS) < RISK, 100 + 20 * SIGNAL + RNG.normal(0, 15, ROWS)
UNTIL = RNG.exponential(900 * np.exp(-SIGNAL / 2))
CALLS = {"event_cost": 9000, "action_cost": 300, "prevents": 0.3, "cost_unit": "$", "capacity": 0.16}
FITS = {
    "calls": ({"y": EVENT, "old": AGE}, CALLS | {"baseline": "old", "cases_per_year": 12_000}),
    "noise": ({"y": RNG.permutation(EVENT)}, {"miss_cost": 2}),
    "all pay": ({"y": EVENT}, {"miss_cost": 1e5}),
    "leak": ({"y": EVENT, "after": EVENT + AGE / 1000}, {"miss_cost": 4}),
    "outcome": ({"y": EVENT}, {}),
    "quantity": ({"y": AMOUNT}, {}),
    "classes": ({"y": np.digitize(AMOUNT, [85, 115])}, {"classes": True}),
    "stock": ({"y": AMOUNT}, {"under_cost": 4, "over_cost": 1, "cost_unit": "$"}),
    "time": ({"y": UNTIL < 700, "days": UNTIL.clip(1, 700)}, {"duration": "days", "horizon": 365}),
}


@cache
def fitted(name):
    columns, keywords = FITS[name]
    return costfit.fit({"age": AGE, "income": INCOME} | columns, "y", folds=3, **keywords)


def said(summary):
    return " ".join(present(summary).closing_lines())


@pytest.mark.parametrize(("name", "course"), [("noise", "nobody"), ("all pay", "everybody")])
def test_a_no_says_what_to_do_instead_and_invites_no_use(name, course):
    summary = fitted(name).summary
    assert f"The best course is flagging {course}." in said(summary)
    assert not re.search('Flag a case|type="range"|largest effects|id="drivers"', render(summary))


@pytest.mark.parametrize(
    ("name", "flag"), [("outcome", "--miss-cost"), ("quantity", "--under-cost"), ("classes", "--cost-matrix")]
)
def test_without_costs_there_is_no_verdict_on_money(name, flag):
    summary = fitted(name).summary
    assert not summary["costs_stated"]
    assert flag in said(summary)
    assert not re.search(r"cost \d|which costs|Flag a case", said(summary))


def test_a_leak_is_not_offered_as_the_rule_to_follow():
    text = said(fitted("leak").summary)
    assert "--drop" in text
    assert "best course" not in text


def test_a_capacity_saves_against_doing_nothing_and_then_against_today():
    summary = fitted("calls").summary
    saving = present(summary).recommendation().answers()[-1]
    assert saving.short == f"${12_000 * summary['decision']['rules']['nobody']['saving']['value']:,.0f}"
    assert re.findall(r"against (\w+ \w+|today)", " ".join(saving.lines))[:2] == ["flagging nobody", "today"]
    assert not re.search(r"\(\d", " ".join(saving.lines)), "an interval lost its unit"


def test_the_slider_shows_the_cut_offs_that_predict_uses():
    result = fitted("calls")
    tops = {line["top"]: line["threshold"] for line in result.summary["capacity"]}
    assert tops[16] == result.summary["threshold"]
    for top in (5, 16):
        found = result.model.predict({"age": AGE, "income": INCOME}, capacity=top / 100)
        assert ((found["risk"] >= tops[top]) == found["flag"].cast(bool)).all()


def test_an_audit_has_one_cut_off():
    summary = costfit.audit({"y": EVENT, "risk": RISK}, "y", "risk", **CALLS).summary
    slider = present(summary).staff_slider()
    assert f"above {slider.stops[slider.start]['threshold']}," in said(summary)


def test_a_quantity_with_costs_leads_with_them():
    lines = present(fitted("stock").summary).closing_lines()
    assert lines[1].startswith("Errors cost $")
    assert "The forecast was enough" in " ".join(lines)
    assert not re.search("squared|R²", " ".join(lines))


def test_steps_are_powers_of_ten():
    steps = {each["column"]: each["slope"]["step"] for each in fitted("stock").summary["drivers"]}
    assert steps == {"age": 10, "income": 10_000}
    assert "0.000" not in " ".join(fitted("stock").model.explain())


def test_a_time_to_an_event_opens_with_its_horizon_and_risk():
    first = present(fitted("time").summary).closing_lines()[0]
    found = re.fullmatch(r"The risk of y within 365 days is ([\d.]+)% overall\.", first)
    assert float(found[1]) == pytest.approx(100 * np.mean(UNTIL <= 365), abs=0.05)


def test_how_the_folds_chose_is_left_to_the_methods():
    summary = fitted("calls").summary
    summary = summary | {"validation": summary["validation"] | {"choices": {"calibration": ["isotonic"] * 3}}}
    assert "calibrator" not in said(summary)
