import msgspec
import numpy as np
import pytest
from learner_support import features_of

from costfit.columns.encoding import CategoryEncoding, Encoding, NumberEncoding
from costfit.learners.trees.forest import BYTES_AT_A_TIME, Tree
from costfit.learners.trees.scorer import TreeScorer

# Ward A gives 10. In the other wards, x up to 5 gives 0, and a greater or missing x gives 4. The mean is 4.
TREE = Tree((1, 0), ((0,), 5.0), (False, False), (2, 3), (1, 4), (10.0, 0.0, 4.0), (25.0, 37.5, 37.5))
ENCODING = Encoding(
    (NumberEncoding("x", 5.0, 5.0, 2.0, 0.1),),
    (CategoryEncoding("ward", ("A", "B", None), (0.25, 0.5, 0.25)),),
)
SCORER = TreeScorer(ENCODING, 100.0, (TREE,), ((1.0, 9.0),), (1.0, 1.0))
ROWS = features_of(x=[1, 5, 6, np.nan, 1, 9], ward=["A", "B", None, "B", "new", "new"])


def test_rows_follow_the_rules_and_an_unseen_level_goes_both_ways():
    assert SCORER.score(ROWS).tolist() == [110, 100, 104, 104, 102.5, 105.5]


def test_scores_do_not_depend_on_the_batch():
    rows = np.arange(BYTES_AT_A_TIME + 10) % 6
    np.testing.assert_array_equal(SCORER.score(ROWS[rows]), SCORER.score(ROWS)[rows])
    assert len(SCORER.score(ROWS[:0])) == 0


def test_contributions_by_hand():
    parts = SCORER.contributions(ROWS)
    assert SCORER.average == 104
    assert parts["ward"].tolist() == [6, -2, -2, -2, 0, 0]
    assert parts["x"].tolist() == [0, -2, 2, 2, -1.5, 1.5]


def test_curves_by_hand():
    x, ward = SCORER.curves()
    assert (x.x, x.effect) == ((1, 9), (-1.5, 1.5))
    assert (ward.x, ward.effect) == (("A", "B", "(missing)"), (6, -2, -2))


@pytest.mark.parametrize(
    "damage",
    [
        {"left": [0, 3]},
        {"left": [2, 1], "right": [3, 4]},
        {"left": [2, 2]},
        {"right": [1, 99]},
        {"right": [1, -1]},
        {"column": [1, 2]},
        {"column": [-1, 0]},
        {"column": [0, 1]},
        {"rule": [[3], 5.0]},
        {"rule": [[-1], 5.0]},
        {"rule": [[], 5.0]},
        {"value": [1.0]},
        {"weight": [1.0, 0.0, 0.0]},
        {"weight": [1e308, 1e308, 1.0]},
        {"value": [1e308, -1e308, 0.0]},
        {"missing_left": []},
    ],
)
def test_a_damaged_tree_does_not_load(damage):
    saved = msgspec.to_builtins(SCORER)
    assert msgspec.convert(saved, TreeScorer) == SCORER
    saved["trees"][0].update(damage)
    with pytest.raises(msgspec.ValidationError):
        msgspec.convert(saved, TreeScorer)


@pytest.mark.parametrize(
    "damage",
    [{"grids": []}, {"grids": [[]]}, {"grids": [[9, 1]]}, {"importances": [1]}, {"importances": [1, -1]}],
)
def test_damaged_curves_do_not_load(damage):
    with pytest.raises(msgspec.ValidationError):
        msgspec.convert(msgspec.to_builtins(SCORER) | damage, TreeScorer)
