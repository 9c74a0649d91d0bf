import numpy as np
import polars as pl
import pytest

from costfit.assess.resampling import Resamples
from costfit.assess.subgroups import Breakdown, GapMeasure, find_gaps, levels_of

ROWS = 1500
ONES = np.ones(ROWS)


@pytest.fixture(scope="module")
def resamples():
    return Resamples.draw(ONES, None, 0)


def gaps_in(level, caught, resamples):
    levels = dict(levels_of(pl.Series(level, dtype=pl.Enum(np.unique(level).tolist())), ONES))
    gaps, comparisons = find_gaps(
        {"ward": Breakdown(levels, {"caught": GapMeasure(1.0 * caught, ONES, "lower")}, resamples)}
    )
    return [gap for gap in gaps["ward"] if gap.clear], comparisons


def test_a_planted_gap_is_named(resamples):
    rng = np.random.default_rng(0)
    level = rng.choice(list("ABCDEFGH"), ROWS)
    caught = rng.random(ROWS) < np.where(level == "C", 0.2, 0.45)
    gaps, comparisons = gaps_in(level, caught, resamples)
    (gap,) = [gap for gap in gaps if gap.worse]
    assert (gap.level, comparisons) == ("C", 8)
    assert [gap.own, gap.rest] == pytest.approx([caught[level == "C"].mean(), caught[level != "C"].mean()])


def test_two_levels_are_one_comparison_that_names_the_one_served_worse(resamples):
    rng = np.random.default_rng(0)
    level = rng.choice(["F", "M"], ROWS)
    gaps, comparisons = gaps_in(level, rng.random(ROWS) < np.where(level == "M", 0.2, 0.4), resamples)
    assert ([gap.level for gap in gaps], comparisons) == (["M"], 1)


def test_equal_service_seldom_gives_a_clear_gap(resamples):
    alarms = 0
    for rng in map(np.random.default_rng, range(100)):
        level = rng.choice(list("ABCDEFGH"), ROWS, p=[0.5, 0.2, 0.1, 0.1, 0.04, 0.03, 0.02, 0.01])
        alarms += bool(gaps_in(level, rng.random(ROWS) < 0.2, resamples)[0])
    assert alarms <= 9  # 5 in 100 are allowed, and chance exceeds 9 in 3% of such runs
