"""Growing trees with LightGBM, and reading them back as plain data. The only importer of LightGBM."""

import re
import sys
from collections.abc import Sequence
from functools import cache
from itertools import pairwise
from typing import Any, Self

import lightgbm
import numpy as np
import polars as pl
from msgspec import Struct
from msgspec.structs import replace
from numpy.typing import NDArray

from costfit.columns.encoding import Encoding
from costfit.columns.sample import Sample
from costfit.learners.trees.forest import Tree, forests_of
from costfit.learners.trees.scorer import read_columns
from costfit.learners.trees.steps import steps_for
from costfit.losses import Loss
from costfit.support.arrays import Floats, Ints
from costfit.support.risk_sets import RiskSets

FEWEST_BINS, MOST_BINS = 100, 250  # in a small table, a tree's time goes on scanning bins
GRID_SHARES = np.linspace(0.01, 0.99, 33)
FIRST_RANDOM_STAGE = 3  # random cuts would blur a true step, so the best cuts take most of it first
RIDGE_IN_LEAF_SIZES = 8.0
LARGEST_SLOPE = 1e30  # LightGBM takes slopes as float32

SILENT = {"verbosity": -1}
FIXED: dict[str, Any] = SILENT | {
    "objective": "none",
    "metric": "none",
    # One thread for each fit, with the folds side by side, gives the same sums on any number of cores.
    "num_threads": 1,
    "deterministic": True,
    "force_col_wise": True,
    "max_bin": 1024,
    # Limits that count rows are off, as they would ignore weights. See `Booster._step` for the ridge of 1.
    "min_data_in_leaf": 0,
    "min_data_in_bin": 1,
    "min_data_per_group": 1,
    "feature_pre_filter": False,
    "lambda_l2": 1.0,
    "cat_smooth": 1.0,
    "cat_l2": 0.0,
    "min_sum_hessian_in_leaf": 1 / RIDGE_IN_LEAF_SIZES,
}


class NumberBins(Struct, frozen=True):
    """Numbers as ranks among weighted quantiles.

    LightGBM's own bins count rows, not weights, and take tiny values for 0. Ranks are the same at any scale.
    """

    thresholds: Floats
    """Bin k holds the values above threshold k − 1, up to threshold k. The last one has no end."""
    grid: tuple[float, ...]
    """Values that rows have, spread evenly over all but the outer 1% of them."""

    @classmethod
    def learn(cls, values: Floats, weight: Floats, bins: int) -> Self:
        present = ~np.isnan(values)
        distinct, place = np.unique(values[present], return_inverse=True)
        if len(distinct) < 2:
            return cls(np.array([sys.float_info.max]), tuple(distinct.tolist()))
        reached = np.cumsum(np.bincount(place, weight[present]))

        def at(shares: Floats) -> NDArray[np.intp]:
            return np.unique(np.searchsorted(reached, (shares - 1e-12) * reached[-1]))

        ends = np.arange(len(distinct))
        if len(distinct) > bins:
            # A value that many rows share is kept apart from its neighbours on both sides.
            ends = at(np.arange(1, bins) / bins)
            crowded = np.flatnonzero(np.diff(reached, prepend=0) > 2 * reached[-1] / bins)
            ends = np.union1d(ends, crowded[crowded > 0] - 1)
        ends = ends[ends < len(distinct) - 1]
        grid = distinct[at(GRID_SHARES)]
        thresholds = np.append(distinct[ends] / 2 + distinct[ends + 1] / 2, sys.float_info.max)
        return cls(thresholds, tuple((grid if len(grid) > 1 else distinct[[0, -1]]).tolist()))

    def ranks(self, values: Floats | Ints) -> Floats:
        return np.where(np.isnan(values), np.nan, np.searchsorted(self.thresholds, values))


class TableBins(Struct, frozen=True):
    """How a table becomes the small whole numbers that LightGBM sees."""

    encoding: Encoding
    numbers: tuple[NumberBins, ...]

    @classmethod
    def learn(cls, encoding: Encoding, sample: Sample) -> Self:
        columns = (sample.features.get_column(number.name).to_numpy() for number in encoding.numbers)
        bins = int(np.clip(4 * np.sqrt(max(sample.cases.sum(), len(sample))), FEWEST_BINS, MOST_BINS))
        return cls(encoding, tuple(NumberBins.learn(values, sample.weight, bins) for values in columns))

    def matrix(self, features: pl.DataFrame) -> NDArray[np.float32]:
        """The rows, and a spare one. Unless it sees a blank level, LightGBM gives the rarest one no bin."""
        columns = read_columns(self.encoding, features)
        matrix = np.zeros((features.height + 1, len(columns)), dtype=np.float32, order="F")
        matrix[-1, len(self.numbers) :] = np.nan
        for place, column in enumerate(columns):
            is_number = place < len(self.numbers)
            matrix[:-1, place] = self.numbers[place].ranks(column.values) if is_number else column.values
        return matrix


class Growth(Struct, frozen=True):
    leaves: int
    leaf_size: float
    """The least information in a leaf."""
    column_share: float = 1.0
    """A split sees this share of the columns, drawn at random, so that weak ones get their turn."""
    levels: int = 4
    """The most that a split sends left. Where the signal is weak, more would fit their noise."""
    random_cuts: bool = False
    """Whether, in every other stage, a column offers a split one cut drawn at random rather than its best."""
    depth: int = 12


class BoostingData(Struct, frozen=True):
    """The rows and the loss that all fits share."""

    sample: Sample
    fold: Ints
    bins: TableBins
    dataset: lightgbm.Dataset
    loss: Loss
    seed: int
    directions: Sequence[int]
    """For each column: 1 or −1 if the score may only rise or fall with it, else 0."""
    can_split: bool
    """Whether any column varies. LightGBM refuses to boost if none does."""

    @classmethod
    def of(
        cls, sample: Sample, bins: TableBins, loss: Loss, seed: int, directions: Sequence[int] = ()
    ) -> Self:
        assert sample.fold is not None, "deal the rows first"
        matrix = bins.matrix(sample.features)
        categories = list(range(len(bins.numbers), matrix.shape[1]))
        dataset = lightgbm.Dataset(matrix, categorical_feature=categories, params=FIXED).construct()
        can_split = any(dataset.feature_num_bin(place) for place in range(matrix.shape[1]))
        return cls(sample, sample.fold, bins, dataset, loss, seed, directions, can_split)

    @property
    def fold_count(self) -> int:
        return int(self.fold.max()) + 1

    def risk_sets(self, rows: Ints) -> RiskSets | None:
        """Of some of the rows, for a time to an event."""
        return self.loss.risk_sets(self.sample.loss_y[rows], self.sample.weight[rows])


class Booster:
    """One growing fit: without a fold and judged on it, or with None, on all rows and judged on them."""

    def __init__(self, data: BoostingData, growth: Growth, fold: int | None) -> None:
        self._data, self._growth, sample = data, growth, data.sample
        self._rows = np.flatnonzero(data.fold != fold)
        self._steps = steps_for(data.loss, sample, self._rows)
        judged = self._rows if fold is None else np.flatnonzero(data.fold == fold)
        self.judged, self._judged_y = judged, sample.y[judged]
        self._judged_offset = 0.0 if sample.offset is None else sample.offset[judged]
        self._judged_v = data.loss.row_weights(sample.loss_y[judged], sample.weight[judged])
        self._sets = data.risk_sets(judged)
        self.bases, self.judged_weight = np.atleast_1d(self._steps.base), float(self._judged_v.sum())

        params = FIXED | {
            "max_depth": growth.depth,
            "num_leaves": growth.leaves,
            "max_cat_threshold": growth.levels,
            "max_delta_step": self._steps.longest,
            "seed": data.seed % 2**31,
            "num_class": sample.classes or 1,
        }
        # Drawing most of a split's share once for the whole tree saves summing the other columns.
        of_tree = 1.5 * growth.column_share if growth.column_share < 0.5 else 1.0
        params |= {"feature_fraction": of_tree, "feature_fraction_bynode": growth.column_share / of_tree}
        if any(data.directions):
            # The default method puts every leaf on one side of a split above every leaf on the other. So the
            # direction also holds for averages of leaves: an unseen level's score, and the drawn curve.
            params["monotone_constraints"] = list(data.directions)
        self.model = lightgbm.Booster(params, data.dataset.subset(self._rows.tolist()))
        if fold is not None:
            self.model.add_valid(data.dataset.subset(judged.tolist()), "held out")
        self._evaluate = self.model.eval_train if fold is None else self.model.eval_valid
        self.losses = [self._mean_loss(np.zeros((len(judged), *np.shape(self._steps.base))))]
        """The judged rows' loss at the start, and after each call of `grow`."""
        self._tree_counts = [0]

    def grow(self, rounds: int, shrinkage: float) -> None:
        """Add a stage."""
        if self._data.can_split:
            stage = len(self.losses)
            # LightGBM keeps its verbosity for each thread, and a reset starts its random cuts from the seed.
            self.model.reset_parameter(
                SILENT
                | {
                    "learning_rate": shrinkage,
                    "extra_trees": self._growth.random_cuts
                    and stage >= FIRST_RANDOM_STAGE
                    and stage % 2 == 1,
                    "extra_seed": (self._data.seed + 7919 * stage) % 2**30,
                }
            )
            for _ in range(rounds):
                self.model.update(fobj=self._step)
        self.losses.append(self._evaluate(lambda raw, _: ("loss", self._mean_loss(raw), False))[0][2])
        self._tree_counts.append(self.model.current_iteration())  # a round that finds no split adds no tree

    def _score(self, raw: Floats) -> Floats:
        return self._steps.base + self._steps.unit * raw

    def _mean_loss(self, raw: Floats) -> float:
        self.judged_score = score = self._score(raw) + self._judged_offset
        losses = self._sets.losses(score) if self._sets else self._data.loss.value(self._judged_y, score)
        return float(self._judged_v @ losses) / self.judged_weight

    def _step(self, raw: Floats, _: object) -> tuple[Floats, Floats]:
        """Slopes and curvatures in units of the ridge.

        LightGBM's `cat_smooth` is both a ridge on levels and a least count of rows. Only at 1 is the count
        harmless, so the ridge is set by this scaling.
        """
        slope, curvature = self._steps.at(self._score(raw))
        ridge = RIDGE_IN_LEAF_SIZES * self._growth.leaf_size
        return (slope / ridge).clip(-LARGEST_SLOPE, LARGEST_SLOPE), curvature / ridge

    def judged_score_at(self, stage: int) -> Floats:
        """The judged rows' scores after `stage` calls of `grow`, without the offset."""
        if not (count := self._tree_counts[stage]):
            return self._score(np.zeros(self.judged_score.shape))
        matrix = self._data.bins.matrix(self._data.sample.features[self.judged])
        raw = self.model.predict(matrix, num_iteration=count, raw_score=True, num_threads=1, verbosity=-1)
        return self._score(np.asarray(raw)[:-1])

    def trees(self, stage: int, share: float = 1.0) -> list[tuple[Tree, ...]]:
        """For each of a row's scores: the trees after `stage` calls of `grow`, with leaves times `share`."""
        if not (count := self._tree_counts[stage]):
            return [()] * len(self.bases)
        blocks = self.model.model_to_string(num_iteration=count).split("\nTree=")[1:]
        parts = (blocks[part :: len(self.bases)] for part in range(len(self.bases)))
        return [self._weighted(_read_trees(own, self._data.bins, share * self._steps.unit)) for own in parts]

    def _weighted(self, trees: Sequence[Tree]) -> tuple[Tree, ...]:
        weight = self._data.sample.weight[self._rows]
        if (weight == 1).all():
            return tuple(trees)
        columns = read_columns(self._data.bins.encoding, self._data.sample.features[self._rows])
        reached = (
            leaves
            for forest in forests_of(trees)
            for leaves in np.hstack([each for _, each in forest.leaves(columns)])
        )
        return tuple(
            replace(tree, weight=tuple(np.bincount(leaves, weight).tolist()))
            for tree, leaves in zip(trees, reached, strict=True)
        )


def _read_trees(blocks: Sequence[str], bins: TableBins, unit: float) -> list[Tree]:
    """From LightGBM's text format to the table's own units. Leaves are weighted by their counts of rows."""
    text = "".join(block for block in blocks if "\nnum_leaves=1\n" not in block)
    if not text:
        return []

    def lines(field: str) -> list[str]:
        return re.findall(f"\n{field}=(.*)", text)

    def joined(field: str, kind: type = int) -> NDArray[Any]:
        return np.fromstring(" ".join(lines(field)), kind, sep=" ")

    sizes, column = joined("num_leaves") - 1, joined("split_feature")
    cut, missing_left = joined("threshold", float), joined("decision_type") & 2 > 0
    for place in np.unique(column[column < len(bins.numbers)]):
        own, thresholds = np.flatnonzero(column == place), bins.numbers[place].thresholds
        cut[own] = thresholds[cut[own].clip(0, len(thresholds) - 1).astype(int)]
        if (number := bins.encoding.numbers[place]).missing_share == 0:
            missing_left[own] = number.median <= cut[own]

    rules, levels_in = cut.tolist(), cache(_levels_in)
    sets = (
        levels_in(words[start:end])
        for ends, words in zip(
            lines("cat_boundaries"), (tuple(line.split()) for line in lines("cat_threshold")), strict=True
        )
        for start, end in pairwise(map(int, ends.split()))
    )
    for split, levels in zip(np.flatnonzero(column >= len(bins.numbers)).tolist(), sets, strict=True):
        rules[split], missing_left[split] = levels, False

    left, right = (
        np.where(child >= 0, child, np.repeat(sizes, sizes) + ~child).tolist()
        for child in map(joined, ("left_child", "right_child"))
    )
    of_splits = [tuple(each) for each in (column.tolist(), rules, missing_left.tolist(), left, right)]
    value, count = unit * joined("leaf_value", float), joined("leaf_count", float)
    of_leaves = [tuple(each.tolist()) for each in (value, count)]
    return [
        Tree(*(each[start:end] for each in of_splits), *(each[start + k : end + k + 1] for each in of_leaves))
        for k, (start, end) in enumerate(pairwise([0, *np.cumsum(sizes).tolist()]))
    ]


def _levels_in(words: tuple[str, ...]) -> tuple[int, ...]:
    """LightGBM writes a set of levels as bits, 32 to a word."""
    bits = np.unpackbits(np.array(words, "<u4").view(np.uint8), bitorder="little")
    return tuple(np.flatnonzero(bits).tolist())
