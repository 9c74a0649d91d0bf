from functools import cache

import numpy as np
import pytest
from helpers import fit_quickly, table_a
from scored import codes_of, held_out, judge, known_risks

from costfit.policies.flagging import Flagging
from costfit.policies.forecasting import Forecasting
from costfit.support import wording
from costfit.support.numerics import sigmoid
from costfit.tasks.catalogue import present

COSTS = Flagging.of(miss=4)


@cache
def fitted_summary():
    return fit_quickly(table_a(), miss_cost=4).summary


def lines_for(rows, costs=COSTS):
    found = judge(rows, costs)
    summary = fitted_summary() | {"threshold": costs.threshold, "costs": costs.prices, "warnings": []}
    summary["validation"] = summary["validation"] | {"metrics": found.metrics}
    return present(summary | found.sections).closing_lines(), codes_of(found.notices)


@pytest.mark.parametrize(
    ("distort", "words"),
    [
        (lambda x: 2 * x + 1.5, "too extreme"),
        (lambda x: 0.5 * x - 0.75, "too cautious"),
        (lambda x: x + np.log(4), "too high"),
        (lambda x: x - 0.7, "too low"),
    ],
)
def test_distorted_risks_are_miscalibrated(distort, words):
    y, log_odds = known_risks()
    (notice,) = judge(held_out(y, sigmoid(distort(log_odds))), COSTS).notices
    assert notice.code == "miscalibrated"
    assert words in notice.message


@pytest.mark.parametrize("copies", [1, 8])
def test_true_risks_seldom_are_even_when_rows_repeat_within_groups(copies):
    alarms = 0
    for seed in range(10):
        y, log_odds = (np.repeat(values, copies) for values in known_risks(300, seed))
        rows = held_out(y, sigmoid(log_odds), group=np.repeat(np.arange(300), copies))
        alarms += "miscalibrated" in codes_of(judge(rows, COSTS).notices)
    assert alarms <= 1


@pytest.mark.parametrize("direction", [0, -1])
def test_noise_says_first_that_nothing_was_learned(direction):
    y, log_odds = known_risks()
    risk = 0.22 + 0.001 * (direction * log_odds + np.random.default_rng(5).normal(size=len(y)))
    lines, codes = lines_for(held_out(y, risk))
    assert lines[0].startswith("Nothing was learned")
    assert codes[0] == "nothing_learned"


def test_a_good_ranking_that_changes_no_decision_does_not_beat_flagging_nobody():
    y, log_odds = known_risks()
    lines, _ = lines_for(held_out(y, sigmoid(log_odds)), Flagging.of(false_alarm=1000))
    assert lines[0] == "The model does not beat flagging nobody at these costs."


def test_the_sentences_give_the_counts_and_the_saving():
    y, risk = np.repeat([1, 0, 1, 0], [80, 120, 20, 780]), np.repeat([0.4, 0.025], [200, 800])
    text = " ".join(lines_for(held_out(y, risk))[0])
    assert text.startswith("The model beats flagging nobody and flagging everybody")
    assert "Of every 1,000 cases, 100 have the outcome. We flag 200 cases: 80 with the outcome" in text
    assert "and 120 without. The other 20 with the outcome are missed." in text
    assert "Mistakes cost 200 units for 1,000 cases. That is 200 units less" in text


def test_a_quantile_is_held_to_its_promise_with_ties_on_either_side():
    def codes(y, prediction, quantile=True):
        return codes_of(judge(held_out(y, prediction), Forecasting.of(under=3), quantile=quantile).notices)

    mean, noise = np.random.default_rng(0).normal(size=(2, 2000))
    assert codes(mean + noise, mean) == ["miscalibrated"]
    assert codes(mean + noise, mean, quantile=False) == []
    assert codes(mean + noise, mean + 0.6745) == []
    assert codes(mean.round() + (0.4 * noise).round(), mean.round()) == []


@pytest.mark.parametrize(
    ("style", "value", "text"),
    [
        (wording.number, 0.99996, "1.00"),
        (wording.number, -12345.6, "−12,346"),
        (wording.number, 2e-9, "2.00e−09"),
        (wording.number, None, "–"),
        (wording.short, 100.0, "100"),
        (wording.percent, 1 / 501, "0.2%"),
        (wording.percent, 0.9996, "99.96%"),
        (wording.count, 0.42, "0.42"),
        (wording.hundredths, -0.001, "0.00"),
    ],
)
def test_numbers_read_well(style, value, text):
    assert style(value) == text
