import numpy as np
import polars as pl
import pytest

from costfit.columns.encoding import UNSEEN, Encoding, summarise
from costfit.columns.response import Response
from costfit.columns.sample import Sample


def features(numbers, levels):
    known = sorted({level for level in levels if level is not None})
    return pl.DataFrame(
        {"x": pl.Series(numbers, dtype=pl.Float64), "c": pl.Series(levels, dtype=pl.Enum(known))}
    )


def learn(frame, weight):
    return Encoding.learn(
        summarise(Sample(frame, Response(np.zeros(len(frame))), np.asarray(weight, dtype=float)))
    )


def test_a_number_is_described_as_its_copies_would_be_after_filling_gaps():
    (number,) = learn(features([1, 2, None, 10], list("aaaa")), [1, 3, 2, 2]).numbers
    filled = np.array([1, 2, 2, 2, 2, 2, 10, 10])
    assert number.median == 2
    assert (number.centre, number.spread) == pytest.approx((filled.mean(), filled.std()))
    assert number.missing_share == 0.25


def test_levels_are_matched_by_text_and_a_missing_one_is_a_level():
    (category,) = learn(features([1, 2, 3], ["b", None, "d"]), [1, 1, 2]).categories
    assert category.levels == ("b", "d", None)
    assert category.shares == (0.25, 0.5, 0.25)
    assert category.codes(features([0] * 4, ["a", "d", None, "b"])).tolist() == [UNSEEN, 1, 2, 0]


def test_a_level_of_held_out_rows_alone_is_not_learned():
    frame = features([1, 2, 3], ["a", "b", "c"])
    assert learn(frame[:2], [1, 1]).categories[0].levels == ("a", "b")


def test_surprises_are_counted_by_kind_and_column():
    encoding = learn(features([1, 2], ["a", "b"]), [1, 1])
    found = encoding.surprises(features([None, 1, None, 2], ["z", "z", None, "a"]))
    assert found == {("unseen_missing", "x"): 2, ("unseen_missing", "c"): 1, ("unseen_level", "c"): 2}
