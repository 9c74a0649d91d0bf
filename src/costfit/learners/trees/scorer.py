"""A score that adds up trees. It needs NumPy alone."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
import polars as pl

from costfit.columns.encoding import UNSEEN, Encoding
from costfit.learners.curve_points import CurvePoints, Grids
from costfit.learners.scorer import Curve, EncodedScorer
from costfit.learners.trees.forest import Column, Forest, Tree, forests_of
from costfit.support.arrays import Floats, Ints

LARGEST_SCORE = 1e300


class TreeScorer(EncodedScorer, frozen=True, tag="trees", dict=True):
    """base + Σ the value of the leaf that a row reaches in each tree."""

    encoding: Encoding
    base: float
    trees: tuple[Tree, ...]
    grids: Grids
    importances: tuple[float, ...]
    """For each column, the standard deviation of its contribution over training rows."""

    def __post_init__(self) -> None:
        sizes = [0] * len(self.encoding.numbers) + [len(each.levels) for each in self.encoding.categories]
        CurvePoints(self.encoding, self.grids).check(self.importances)
        if not abs(self.base) + sum(max(map(abs, tree.value)) for tree in self.trees) < LARGEST_SCORE:
            raise ValueError("the leaves are too large to add up")
        for place, rule in {
            split for tree in self.trees for split in zip(tree.column, tree.rule, strict=True)
        }:
            if not (0 <= place < len(sizes) and _suits(rule, sizes[place])):
                raise ValueError("a split names a column or a level that the model does not have")

    @cached_property
    def _forests(self) -> list[Forest]:
        return forests_of(self.trees)

    def score(self, features: pl.DataFrame) -> Floats:
        score, columns = np.full(features.height, self.base), read_columns(self.encoding, features)
        for forest in self._forests:
            forest.add_scores(columns, score)
        if len(unseen := _unseen_rows(columns)):
            expected, columns = np.full(len(unseen), self.base), read_columns(self.encoding, features[unseen])
            for forest in self._forests:
                forest.add_expected_scores(columns, expected)
            score[unseen] = expected
        return score

    @property
    def average(self) -> float:
        return self.base + sum(forest.average for forest in self._forests)

    def contributions(self, features: pl.DataFrame) -> dict[str, Floats]:
        totals, columns = (
            np.zeros((len(self.columns), features.height)),
            read_columns(self.encoding, features),
        )
        for forest in self._forests:
            forest.add_contributions(columns, totals)
        if len(unseen := _unseen_rows(columns)):
            expected, columns = (
                np.zeros((len(totals), len(unseen))),
                read_columns(self.encoding, features[unseen]),
            )
            for forest in self._forests:
                forest.add_expected_contributions(columns, list(expected))
            totals[:, unseen] = expected
        return dict(zip(self.columns, totals, strict=True))

    def curves(self) -> list[Curve]:
        """The expected score when one column is known and the rest are not, for each column that is used."""
        return list(self._curves)

    @cached_property
    def _curves(self) -> list[Curve]:
        points = CurvePoints(self.encoding, self.grids)
        used = [place for place, importance in enumerate(self.importances) if importance > 0]
        effects = dict(zip(used, self._effects_alone(used, points.values), strict=True))
        return points.curves(effects, self.importances)

    def _effects_alone(self, places: Sequence[int], points: Sequence[Floats | Ints]) -> list[Floats]:
        """Pass all columns' points through the trees at once, as rows that each know one value."""
        if not places:
            return []
        owner = np.repeat(places, [len(points[place]) for place in places])
        values = np.concatenate([points[place] for place in places], dtype=np.float64)
        columns = [Column(values, owner != place) for place in range(len(points))]
        # A row moves only at its own column's splits, so all columns can share one line of totals.
        line = np.zeros(len(values))
        for forest in self._forests:
            forest.add_expected_contributions(columns, [line] * len(points))
        return [line[owner == place] for place in places]


def read_columns(encoding: Encoding, features: pl.DataFrame) -> list[Column]:
    """The columns as trees take them, in the encoding's order."""
    columns = [Column(features.get_column(number.name).to_numpy()) for number in encoding.numbers]
    for category in encoding.categories:
        codes = category.codes(features).astype(np.min_scalar_type(-len(category.levels)))
        unseen = codes == UNSEEN
        columns.append(Column(codes, unseen if unseen.any() else None))
    return columns


def _unseen_rows(columns: Sequence[Column]) -> Ints:
    return np.flatnonzero(np.any([each.unknown for each in columns if each.unknown is not None], axis=0))


def _suits(rule: float | tuple[int, ...], levels: int) -> bool:
    """A number, which has no levels, takes a threshold; a category takes some of its levels."""
    if isinstance(rule, tuple):
        return 0 < len(rule) <= levels and min(rule) >= 0 and max(rule) < levels
    return levels == 0
