"""Growing trees with LightGBM, and reading them back as plain data. The only importer of LightGBM."""

import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Self

import lightgbm
import numpy as np
import polars as pl
from msgspec import structs
from numpy.typing import NDArray

from costfit.columns.encoding import Encoding
from costfit.columns.sample import Sample
from costfit.learners.trees.forest import Tree, forests_of
from costfit.learners.trees.scorer import read_columns
from costfit.learners.trees.steps import steps_for
from costfit.losses import Loss
from costfit.support.arrays import Floats, Ints
from costfit.support.risk_sets import RiskSets

MAX_BINS = 250
GRID_SHARES = np.linspace(0.01, 0.99, 33)
MAX_LEAVES = 32
# A wider table offers each split a random share of its columns, so that weak ones get their turn.
COLUMNS_AT_A_SPLIT = 16
RIDGE_IN_LEAF_SIZES = 5.0
LARGEST_SLOPE = 1e30  # LightGBM takes slopes as float32

SILENT = {"verbosity": -1}
FIXED: dict[str, Any] = SILENT | {
    "objective": "none",
    "metric": "none",
    # One thread for each fit, with the folds side by side, gives the same sums on any number of cores.
    "num_threads": 1,
    "deterministic": True,
    "force_row_wise": True,
    # Sending many levels left at once fits their noise.
    "max_cat_threshold": 4,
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


@dataclass(frozen=True)
class NumberBins:
    """Numbers as ranks among weighted quantiles.

    LightGBM's own bins count rows, not weights, and take tiny values for 0. Ranks are the same at any scale.
    """

    thresholds: Floats
    """Bin k holds the values above threshold k − 1, up to threshold k. The last one has no end."""
    grid: tuple[float, ...]
    """Values that rows have, spread evenly over all but the outer 1% of them."""

    @classmethod
    def learn(cls, values: Floats, weight: Floats) -> Self:
        present = ~np.isnan(values)
        distinct, place = np.unique(values[present], return_inverse=True)
        if len(distinct) < 2:
            return cls(np.array([sys.float_info.max]), tuple(distinct.tolist()))
        reached = np.cumsum(np.bincount(place, weight[present]))

        def at(shares: Floats) -> NDArray[np.intp]:
            return np.unique(np.searchsorted(reached, (shares - 1e-12) * reached[-1]))

        ends = np.arange(len(distinct))
        if len(distinct) > MAX_BINS:
            # A value that many rows share is kept apart from its neighbours on both sides.
            ends = at(np.arange(1, MAX_BINS) / MAX_BINS)
            crowded = np.flatnonzero(np.diff(reached, prepend=0) > 2 * reached[-1] / MAX_BINS)
            ends = np.union1d(ends, crowded[crowded > 0] - 1)
        ends = ends[ends < len(distinct) - 1]
        grid = distinct[at(GRID_SHARES)]
        thresholds = np.append(distinct[ends] / 2 + distinct[ends + 1] / 2, sys.float_info.max)
        return cls(thresholds, tuple((grid if len(grid) > 1 else distinct[[0, -1]]).tolist()))

    def ranks(self, values: Floats | Ints) -> Floats:
        return np.where(np.isnan(values), np.nan, np.searchsorted(self.thresholds, values))


@dataclass(frozen=True)
class TableBins:
    """How a table becomes the small whole numbers that LightGBM sees."""

    encoding: Encoding
    numbers: tuple[NumberBins, ...]

    @classmethod
    def learn(cls, encoding: Encoding, sample: Sample) -> Self:
        columns = (sample.features.get_column(number.name).to_numpy() for number in encoding.numbers)
        return cls(encoding, tuple(NumberBins.learn(values, sample.weight) for values in columns))

    def matrix(self, features: pl.DataFrame) -> NDArray[np.float32]:
        """The rows, and a spare one. Unless it sees a blank level, LightGBM gives the rarest one no bin."""
        columns = read_columns(self.encoding, features)
        matrix = np.zeros((features.height + 1, len(columns)), dtype=np.float32, order="F")
        matrix[-1, len(self.numbers) :] = np.nan
        for place, column in enumerate(columns):
            is_number = place < len(self.numbers)
            matrix[:-1, place] = self.numbers[place].ranks(column.values) if is_number else column.values
        return matrix


@dataclass(frozen=True)
class Growth:
    depth: int
    leaf_size: float
    """The least information in a leaf."""
    shrinkage: float
    random_cuts: bool = False
    """Whether each column offers a split one cut drawn at random, rather than its best."""

    def with_random_cuts(self) -> "Growth":
        """Such cuts overfit less, so the trees may be larger."""
        return Growth(self.depth + 1, 0.3 * self.leaf_size, self.shrinkage, random_cuts=True)


@dataclass(frozen=True)
class BoostingData:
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
            "num_leaves": min(2**growth.depth, MAX_LEAVES),
            "learning_rate": growth.shrinkage,
            "max_delta_step": self._steps.longest,
            "feature_fraction_bynode": np.clip(COLUMNS_AT_A_SPLIT / sample.features.width, 0.4, 1.0),
            "seed": data.seed % 2**31,
            "num_class": sample.classes or 1,
            "extra_trees": growth.random_cuts,
        }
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

    def grow(self, rounds: int) -> None:
        if self._data.can_split:
            self.model.reset_parameter(SILENT)  # LightGBM keeps its verbosity for each thread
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

    def trees(self, stage: int, part: int) -> tuple[Tree, ...]:
        """The trees that there were after `stage` calls of `grow`, for one of a row's scores."""
        if not (count := self._tree_counts[stage]):
            return ()
        blocks = _tree_blocks(self.model.model_to_string(num_iteration=count), part, len(self.bases))
        trees = [_read_tree(block, self._data.bins, self._steps.unit) for block in blocks]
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
            structs.replace(tree, weight=tuple(np.bincount(leaves, weight).tolist()))
            for tree, leaves in zip(trees, reached, strict=True)
        )


def _tree_blocks(model: str, part: int, parts: int) -> Iterator[dict[str, list[str]]]:
    """The fields of each tree that has a split, from LightGBM's text format."""
    for block in model.partition("\nend of trees")[0].split("\nTree=")[1 + part :: parts]:
        fields = {key: text.split() for key, _, text in (line.partition("=") for line in block.splitlines())}
        if fields["split_feature"]:
            yield fields


def _read_tree(fields: dict[str, list[str]], bins: TableBins, unit: float) -> Tree:
    """A tree in the table's own units. Its leaves are weighted by their counts of rows."""
    column = tuple(map(int, fields["split_feature"]))
    rules, missing_left = zip(
        *(_read_split(fields, split, bins) for split in range(len(column))), strict=True
    )
    left, right = (
        tuple(child if child >= 0 else len(column) + ~child for child in map(int, fields[side]))
        for side in ("left_child", "right_child")
    )
    value = tuple(unit * float(each) for each in fields["leaf_value"])
    return Tree(column, rules, missing_left, left, right, value, tuple(map(float, fields["leaf_count"])))


def _read_split(
    fields: dict[str, list[str]], split: int, bins: TableBins
) -> tuple[float | tuple[int, ...], bool]:
    place, cut = int(fields["split_feature"][split]), float(fields["threshold"][split])
    if place >= len(bins.numbers):
        start, end = map(int, fields["cat_boundaries"][int(cut) : int(cut) + 2])
        words = enumerate(fields["cat_threshold"][start:end])  # a set of levels, as 32 bits to a word
        levels = (
            32 * at + bit for at, word in words if word != "0" for bit in range(32) if int(word) >> bit & 1
        )
        return tuple(levels), False
    thresholds, number = bins.numbers[place].thresholds, bins.encoding.numbers[place]
    threshold = float(thresholds[int(min(cut, len(thresholds) - 1))])
    if number.missing_share == 0:
        return threshold, number.median <= threshold
    return threshold, bool(int(fields["decision_type"][split]) & 2)
