import numpy as np
import polars as pl
from hypothesis import given
from hypothesis import strategies as st

from costfit.columns.folds import assign_folds, latest_rows
from costfit.columns.response import Response
from costfit.columns.sample import Sample


def sample_of(y, weight=None, group=None):
    y = np.asarray(y, dtype=float)
    weight = np.ones(len(y)) if weight is None else np.asarray(weight, dtype=float)
    return Sample(pl.DataFrame({"x": np.zeros(len(y))}), Response(y), weight, group)


def test_events_and_rows_are_spread_evenly():
    y = np.arange(1003) < 47
    fold = assign_folds(sample_of(y), 10, seed=0, stratify=True)
    assert np.ptp(np.bincount(fold)) <= 1
    assert np.ptp(np.bincount(fold[y])) <= 1


def test_ids_divisible_by_nine_and_sorted_by_outcome_give_balanced_folds():
    group = np.repeat(np.arange(900) * 9, 2)
    y = np.arange(1800) < 180
    fold = assign_folds(sample_of(y, group=group), 9, seed=0, stratify=True)
    assert np.bincount(fold).tolist() == [200] * 9
    assert np.bincount(fold[y]).tolist() == [20] * 9


def test_a_quantity_has_about_the_same_mean_in_every_fold():
    y = np.random.default_rng(0).normal(size=1000)
    fold = assign_folds(sample_of(y), 10, seed=0, stratify=False)
    assert np.ptp(np.bincount(fold, y) / 100) < 0.03


def test_the_seed_decides_the_folds():
    sample = sample_of(np.arange(100) % 2)
    first, again, other = (assign_folds(sample, 5, seed, stratify=True) for seed in (1, 1, 2))
    assert (first == again).all()
    assert (first != other).mean() > 0.5


@given(st.integers(0, 1000), st.booleans())
def test_groups_stay_whole_and_a_weight_acts_as_copies(seed, stratify):
    rng = np.random.default_rng(seed)
    group, copies = rng.integers(0, 25, 60), rng.integers(1, 4, 60)
    y = rng.integers(0, 2, 60) if stratify else rng.integers(0, 4, 60) / 10
    fold = assign_folds(sample_of(y, copies, group), 4, seed, stratify)
    assert all(len(set(fold[group == each])) == 1 for each in set(group))
    repeated = sample_of(y.repeat(copies), group=group.repeat(copies))
    assert (assign_folds(repeated, 4, seed, stratify) == fold.repeat(copies)).all()


@given(st.integers(0, 1000))
def test_every_fold_gets_both_classes_where_enough_groups_have_them(seed):
    rng = np.random.default_rng(seed)
    group, y = rng.integers(0, 12, 30), rng.random(30) < rng.uniform(0.2, 0.8)
    count = max(1, min(len(set(group[y])), len(set(group[~y]))))
    fold = assign_folds(sample_of(y, group=group), count, seed, stratify=True)
    assert set(fold[y]) == set(fold[~y]) == set(range(count))


def test_rows_of_one_moment_are_never_split():
    time = np.repeat([1.0, 2.0, 3.0], [10, 80, 10])
    assert (latest_rows(time, np.ones(100), 0.2) == (time == 3)).all()
    time = np.repeat([1.0, 2.0], [50, 50])
    assert (latest_rows(time, np.ones(100), 0.2) == (time == 2)).all()
