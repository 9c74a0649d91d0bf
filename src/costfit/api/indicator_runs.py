"""Fitting on a one-hot matrix with no dense copy: each run of indicators is folded into one category."""

from typing import Any, Self

import numpy as np
import polars as pl
from msgspec import Struct
from msgspec.structs import replace

from costfit.api.readers import are_indicators, check_dense_fit, column_name, number_frame
from costfit.columns.encoding import Encoding, NumberEncoding
from costfit.learners.class_scorer import ClassScorer
from costfit.learners.linear_scorer import LinearScorer
from costfit.learners.scorer import Scorer
from costfit.learners.splines.scorer import SplineScorer


class Runs(Struct, frozen=True):
    """The columns of a CSR matrix, as runs of 0/1 columns in which no row has two ones, and the rest."""

    runs: list[list[int]]
    numbers: list[int]

    @classmethod
    def find(cls, X: Any) -> Self:
        is_indicator, by_column = are_indicators(X), X.tocsc()
        runs: list[list[int]] = []
        last_run = np.full(X.shape[0], -1)  # in which each row had a one
        for place in np.flatnonzero(is_indicator).tolist():
            rows = _rows_of_ones(by_column, place)
            if not runs or (last_run[rows] == len(runs) - 1).any():
                runs.append([])
            runs[-1].append(place)
            last_run[rows] = len(runs) - 1
        return cls(runs, np.flatnonzero(~is_indicator).tolist())

    @property
    def indicators(self) -> int:
        return sum(map(len, self.runs))

    def fold(self, X: Any) -> pl.DataFrame:
        """The numbers, and for each run a category whose level names the column that holds the row's one."""
        check_dense_fit(X.shape[0], len(self.numbers) + len(self.runs))
        by_column = X.tocsc()
        columns = number_frame(by_column[:, self.numbers], self.numbers).get_columns()
        for run in self.runs:
            codes = np.full(X.shape[0], len(run))
            for code, place in enumerate(run):
                codes[_rows_of_ones(by_column, place)] = code
            levels = [column_name(place) for place in run]
            columns.append(pl.Series(levels[0], [*levels, None], pl.Enum(levels)).gather(codes))
        return pl.DataFrame(columns)

    def unfold(self, scorer: Scorer) -> Scorer:
        """The same score from the matrix's own columns, each level's effect becoming its column's slope."""
        if isinstance(scorer, ClassScorer):
            return replace(scorer, scorers=tuple(map(self.unfold, scorer.scorers)))
        if isinstance(scorer, SplineScorer):
            return replace(scorer, linear=self.unfold(scorer.linear))
        assert isinstance(scorer, LinearScorer)
        base, encoding = scorer.base, scorer.encoding
        terms = {
            term[0].name: term
            for term in zip(encoding.numbers, scorer.slopes, scorer.missing_effects, strict=True)
        }
        for category, effects in zip(encoding.categories, scorer.level_effects, strict=True):
            base += float(np.dot(effects, category.shares))  # numbers are centred, and levels are not
            for level, share, effect in zip(category.levels, category.shares, effects, strict=True):
                terms[str(level)] = _indicator(str(level), share), effect, 0.0
        names = map(column_name, range(len(self.numbers) + self.indicators))
        in_order = (terms.get(name) or (_indicator(name, 0.0), 0.0, 0.0) for name in names)
        numbers, slopes, missing_effects = zip(*in_order, strict=True)
        return LinearScorer(Encoding(numbers, ()), base, slopes, missing_effects, ())


def _rows_of_ones(by_column: Any, place: int) -> Any:
    stored = slice(*by_column.indptr[place : place + 2])
    return by_column.indices[stored][by_column.data[stored] == 1]


def _indicator(name: str, share: float) -> NumberEncoding:
    median = 0.5 if share == 0.5 else float(share > 0.5)
    return NumberEncoding(name, median, share, max(share * (1 - share), 0.0) ** 0.5, 0.0)
