import numpy as np
import polars as pl
import pytest
from scipy.stats import rankdata

from costfit.columns.blocks import block_quantiles, block_ranks, number_blocks, number_names, screened
from costfit.columns.encoding import summarise
from costfit.columns.response import Response
from costfit.columns.sample import Sample


def tied_numbers(columns, rows, gaps=0.0):
    random = np.random.default_rng(0)
    return np.where(random.random((columns, rows)) < gaps, np.nan, random.integers(0, 9, (columns, rows)) / 4)


def frame_of(block):
    return pl.DataFrame({f"^x{j}$": values for j, values in enumerate(block)}, nan_to_null=True)


@pytest.mark.parametrize("shape", [(3, 10), (130, 700), (2, 60_000)])
def test_blocks_hold_the_named_columns_in_order(shape):
    block = tied_numbers(*shape, gaps=0.1)
    features = frame_of(block).with_columns(ward=pl.lit("a", pl.Enum(["a"])))
    found = np.zeros(shape)
    for some, values in number_blocks(features, number_names(features)[::-1]):
        found[some] = values
    np.testing.assert_array_equal(found, block[::-1])


@pytest.mark.parametrize("copies", [np.full(20, 2), np.arange(20) % 3 + 1])
def test_quantiles_and_moments_are_those_of_the_copies(copies):
    block, shares = tied_numbers(30, 20, gaps=0.2), np.linspace(0, 1, 9)
    repeated = np.repeat(block, copies, axis=1)
    expected = np.nanquantile(repeated, shares, axis=1, method="averaged_inverted_cdf").T
    np.testing.assert_array_equal(block_quantiles(block, copies * 1.0, shares), expected)
    summaries = summarise(Sample(frame_of(block), Response(np.zeros(20)), copies * 1.0)).values()
    np.testing.assert_allclose(
        [(each.mean, each.variance, each.missing_share) for each in summaries],
        np.c_[np.nanmean(repeated, axis=1), np.nanvar(repeated, axis=1), np.isnan(repeated).mean(axis=1)],
    )


def test_ranks_are_scipys():
    block, copies = tied_numbers(5, 20), np.arange(20) % 3 + 1
    places, midranks = block_ranks(block, copies * 1.0)
    np.testing.assert_array_equal(places + 1, rankdata(block, "dense", axis=1))
    expected = (rankdata(np.repeat(block, copies, axis=1), axis=1) - 0.5) / copies.sum()
    np.testing.assert_allclose(np.repeat(midranks, copies, axis=1), expected)


def test_screening_keeps_categories_and_numbers_with_gaps():
    features = pl.DataFrame({"low": [1.0, 2], "gap": [1.0, None], "ward": ["a", "b"], "high": [8.0, 9]})
    assert screened(features, lambda block: block.max(axis=1) < 5).columns == ["gap", "ward", "high"]
