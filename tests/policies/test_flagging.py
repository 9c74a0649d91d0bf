"""Prices, cut-offs and ties, against sums by hand."""

from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from costfit.policies.capacity import find_cutoffs, leading
from costfit.policies.flagging import Flagging
from costfit.policies.policy import Scored

COSTS = st.integers(0, 50)
EIGHTHS = st.integers(0, 8).map(lambda k: k / 8)  # exact in binary, so that a saving of 0 is exact too
SHARES = st.integers(1, 99).map(lambda k: k / 100)


def scored(risk, score=None, **decision_inputs):
    risk = np.array(risk, float)
    decision_inputs = {name: np.array(costs, float) for name, costs in decision_inputs.items()}
    return Scored(risk, risk if score is None else np.array(score, float), decision_inputs)


@given(COSTS, COSTS, EIGHTHS)
def test_an_action_is_always_paid_for_and_prevents_its_share(event, action, prevents):
    y, flag = np.array([0.0, 0, 1, 1]), np.array([0.0, 1, 0, 1])
    cost = Flagging.of(event=event, action=action, prevents=prevents).at({}).cost(y, flag)
    assert cost.tolist() == [0, action, event, action + event * (1 - prevents)]


def test_only_mistakes_cost_anything_in_the_first_form():
    cost = Flagging.of(4, 3).at({}).cost(np.array([0.0, 0, 1, 1]), np.array([0.0, 1, 0, 1]))
    assert cost.tolist() == [0, 3, 4, 0]


@given(st.lists(st.tuples(EIGHTHS, COSTS, COSTS), min_size=1), EIGHTHS)
def test_a_row_is_flagged_just_when_that_loses_nothing(rows, share):
    risk, first, second = zip(*rows, strict=True)
    table = scored(risk, a=first, b=second)
    assert Flagging.of("a", "b").flags(table).tolist() == [r * m >= (1 - r) * f for r, m, f in rows]
    acting = Flagging.of(event="a", action="b", prevents=share)
    assert acting.flags(table).tolist() == [share > 0 and r * share * e >= a for r, e, a in rows]
    assert acting.expected_saving(table).to_list() == [r * share * e - a for r, e, a in rows]


def test_the_threshold_is_the_action_over_what_it_prevents():
    assert Flagging.of(event=14_000, action=120, prevents="20%").threshold == pytest.approx(120 / 2_800)
    assert Flagging.of(event=10, action=0).threshold == 0
    assert Flagging.of("amount").threshold is None


@given(st.lists(st.tuples(st.integers(-2, 2), st.integers(-2, 2), st.integers(1, 4)), min_size=1), SHARES)
def test_a_cut_off_fills_the_share_in_order_and_leaves_out_a_tie_that_does_not_fit(rows, share):
    saving, score, weight = np.array(rows, float).T
    (cutoff,) = find_cutoffs(saving, scored(np.full(len(rows), 0.5), score), weight, [share])
    places, wanted = Fraction(str(share)) * int(weight.sum()), []
    for row in rows:
        ahead = sum(other[2] for other in rows if other[:2] > row[:2])
        level = sum(other[2] for other in rows if other[:2] == row[:2])
        wanted.append(float(min(max((places - ahead) / level, 0), 1)))
    assert cutoff.admits(saving, score).tolist() == [each == 1 for each in wanted]
    np.testing.assert_array_equal(leading(saving, score, weight, share) == 1, np.equal(wanted, 1))
    np.testing.assert_allclose(leading(saving, score, weight, share), wanted, atol=1e-9)


@given(st.lists(st.tuples(EIGHTHS, COSTS), min_size=1), SHARES)
def test_flags_keep_to_the_capacity_never_lose_and_ignore_other_rows(rows, share):
    risk, miss = np.array(rows).T
    policy = Flagging.of("miss", 5, capacity=share).cut_on(scored(risk, miss=miss), np.ones(len(rows)))
    flags, saving = policy.flags(scored(risk, miss=miss)), risk * miss - (1 - risk) * 5
    assert flags.mean() <= share + 1e-12
    assert saving[flags].min(initial=np.inf) >= saving[~flags].max(initial=0)
    assert flags.tolist() == [policy.flags(scored([r], miss=[m]))[0] for r, m in rows]


def test_equal_risks_are_ordered_by_the_score():
    rows = scored([0.9] * 4, [1, 4, 2, 3])
    assert Flagging.of(capacity=0.5).cut_on(rows, np.ones(4)).flags(rows).tolist() == [0, 1, 0, 1]
