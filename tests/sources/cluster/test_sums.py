"""The pieces that stand in for seeing all rows at once, each against the figure from all rows."""

from functools import reduce
from operator import add

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import chisquare
from sklearn.metrics import log_loss, roc_auc_score

from costfit.assess.calibration import fit_platt
from costfit.columns.encoding import QUANTILE_SHARES
from costfit.columns.response import Response
from costfit.columns.sample import Sample
from costfit.learners.scorer import Scorer
from costfit.sources.cluster.census import Count
from costfit.sources.cluster.folds import COUNTED_GROUPS, FoldAssignment, KeySketch, group_keys, scramble
from costfit.sources.cluster.out_of_fold import BinSums
from costfit.sources.cluster.reading import Typed
from costfit.sources.cluster.sampling import Draw
from costfit.sources.cluster.summaries import SortedColumn, find_quantiles
from costfit.sources.memory import MemorySource
from costfit.support.numerics import sigmoid
from costfit.tables.levels import as_category
from costfit.tasks.outcome.task import BINS_A_UNIT, ScoreBins

NO_KEYS = np.empty(0, np.uint64)
VALUES = st.floats(-1e300, 1e300) | st.integers(-2, 2).map(float)


@given(st.lists(st.lists(st.tuples(VALUES, st.integers(1, 4)), min_size=1), min_size=1, max_size=4))
def test_quantiles_are_exact(blocks):
    columns = [SortedColumn.of(*np.array(block, dtype=float).T) for block in blocks]
    copies = np.sort([value for block in blocks for value, weight in block for _ in range(weight)])
    rounds = []

    def probe(brackets):
        rounds.append(brackets)
        return [reduce(add, (column.probe(brackets[0]) for column in columns))]

    (found,) = find_quantiles(copies[None, [0, -1]], np.array([len(copies)]), QUANTILE_SHARES, probe)
    twenty_copies = np.repeat(copies, 20)  # puts every twentieth between two values, without rounding
    places = np.arange(21) * len(copies)
    lower, upper = twenty_copies[(places - 1).clip(min=0)], twenty_copies[places.clip(max=places[-1] - 1)]
    np.testing.assert_array_equal(found, lower / 2 + upper / 2)
    assert len(rounds) <= 11


@pytest.mark.parametrize("step", [1, 9, 10, 2**20])
def test_folds_are_balanced_whatever_the_labels(step):
    labels = as_category(pl.Series(np.arange(20_000) * step).cast(pl.String))
    keys = group_keys(labels, np.arange(20_000))
    outer, inner = (FoldAssignment.of(10, (0, depth), NO_KEYS, NO_KEYS).folds(keys) for depth in (0, 1))
    assert chisquare(np.bincount(10 * outer + inner)).pvalue > 0.001


def test_a_label_has_one_key_in_every_partition():
    first, second = (as_category(pl.Series(labels)) for labels in (["a", "b", None], ["b", "c", None]))
    one, other = group_keys(first, np.arange(3)), group_keys(second, np.arange(3, 6))
    assert one[1] == other[0]
    assert len({*one, *other}) == 5


def test_few_events_are_dealt_evenly():
    events = np.sort(scramble(np.arange(23)))
    assert set(np.bincount(FoldAssignment.of(10, (0, 0), events, NO_KEYS).folds(events))) == {2, 3}


@pytest.mark.parametrize(("groups", "within"), [(COUNTED_GROUPS, 0), (500_000, 0.012)])
def test_groups_are_counted_across_partitions(groups, within):
    parts = np.array_split(scramble(np.arange(2 * groups) % groups), 7)
    counted = reduce(add, (KeySketch.of(part, COUNTED_GROUPS) for part in parts)).count
    assert counted == pytest.approx(groups, rel=within)


class FirstColumn(Scorer, frozen=True):
    def score(self, features):
        return features[:, 0].to_numpy()


def scored(rows, level):
    rng = np.random.default_rng(0)
    score = rng.normal(level, 1.5, rows)
    y = (0.8 * score + rng.logistic(size=rows) > 0).astype(float)
    return score, Sample(pl.DataFrame({"score": score}), Response(y), np.ones(rows))


def test_bins_keep_the_documented_bounds():
    score, sample = scored(100_000, -2)
    halves = (sample.take(rows) for rows in np.split(np.arange(100_000), 2))
    bins = reduce(
        add, (BinSums.of(half, np.zeros(50_000, int), [FirstColumn()], ScoreBins()) for half in halves)
    )
    held = bins.as_rows(ScoreBins())
    assert held.weight.sum() == 100_000
    assert len(held.score) < 3_000
    binned = log_loss(held.y, sigmoid(held.score), sample_weight=held.weight)
    assert binned == pytest.approx(log_loss(sample.y, sigmoid(score)), abs=1e-5)
    found, wanted = fit_platt(held.score, held.y, held.weight), fit_platt(score, sample.y, sample.weight)
    assert np.abs(found.apply(score) - wanted.apply(score)).max() < 0.01 / BINS_A_UNIT


def test_a_sample_favours_rare_events_and_its_weights_undo_that():
    score, sample = scored(200_000, -8)
    rows = np.arange(200_000)
    count = Count(MemorySource(sample, 2).census, int(sample.y.sum()), NO_KEYS, NO_KEYS)
    draw = Draw.of(count, 10_000, seed=0, add_up=None)
    drawn = draw.join(draw.take(Typed(sample, scramble(rows), rows)))
    assert len(drawn) < 11_000
    assert drawn.y.sum() > 400
    assert np.average(drawn.y, weights=drawn.weight) == pytest.approx(sample.y.mean(), rel=0.1)
    auc = roc_auc_score(drawn.y, drawn.features["score"], sample_weight=drawn.weight)
    assert auc == pytest.approx(roc_auc_score(sample.y, score), abs=0.02)
