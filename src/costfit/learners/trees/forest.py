"""Trees as flat arrays. Rows pass through many at once: each step handles all splits of one depth."""

import math
from collections.abc import Iterator, Sequence
from itertools import chain, cycle, pairwise
from operator import le

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from costfit.support.arrays import Floats, Ints, Mask

MAX_NODES = 255  # a node's number fits in a byte, which is what makes routing quick

TREES_TOGETHER = 256
BYTES_AT_A_TIME = 2**20  # of one array; enough to hide Python's overhead, and it stays in the cache


class Tree(Struct, frozen=True, forbid_unknown_fields=True):
    """S splits and S + 1 leaves. Nodes are numbered from the root, 0, with all splits before all leaves."""

    column: tuple[int, ...]
    """For each split, its column's place in the encoding: numbers first, then categories."""
    rule: tuple[float | tuple[int, ...], ...]
    """What goes left: numbers up to this threshold, or the levels at these places."""
    missing_left: tuple[bool, ...]
    """Whether a missing number goes left."""
    left: tuple[int, ...]
    right: tuple[int, ...]
    value: tuple[float, ...]
    """For each leaf, what it adds to the score."""
    weight: tuple[float, ...]
    """For each leaf, the weight of the training rows that reached it."""

    def __post_init__(self) -> None:
        splits = len(self.column)
        sizes = [len(each) for each in (self.rule, self.missing_left, self.left, self.right)]
        if sizes != [splits] * 4 or not len(self.value) == len(self.weight) == splits + 1:
            raise ValueError("a tree needs every field for each split, and one more leaf than splits")
        if not 0 < 2 * splits < MAX_NODES:
            raise ValueError(f"a tree needs 1 to {MAX_NODES // 2} splits")
        if sorted(self.left + self.right) != list(range(1, 2 * splits + 1)):
            raise ValueError("each node but the root needs exactly one parent")
        if any(map(le, self.left + self.right, cycle(range(splits)))):
            raise ValueError("a node must come after its parent")
        if not (min(self.weight) > 0 and math.isfinite(2 * sum(self.weight))):
            raise ValueError("each leaf needs a weight above 0, and their sum must be finite")

    def node_weights(self) -> list[float]:
        """For each node, the weight of the training rows that reached it."""
        weight = [0.0] * len(self.column) + list(self.weight)
        for split in reversed(range(len(self.column))):
            weight[split] = weight[self.left[split]] + weight[self.right[split]]
        return weight


class Column(Struct, frozen=True):
    """Numbers with NaN where missing, or places among a category's levels."""

    values: Floats | Ints
    unknown: Mask | None = None
    """Rows whose value says nothing, such as a level that training never saw."""


def forests_of(trees: Sequence[Tree]) -> list["Forest"]:
    return [Forest(trees[start : start + TREES_TOGETHER]) for start in range(0, len(trees), TREES_TOGETHER)]


class Forest:
    """Several trees' nodes in one numbering: all splits, in the order of their columns, then all leaves."""

    def __init__(self, trees: Sequence[Tree]) -> None:
        def joined(field: str) -> list:
            return list(chain.from_iterable(getattr(tree, field) for tree in trees))

        sizes, column = np.array([len(tree.column) for tree in trees]), np.array(joined("column"))
        splits, order = len(column), np.argsort(column, kind="stable")
        first_split, number = np.cumsum(sizes) - sizes, np.argsort(order)
        self._roots, self._first_leaf = number[first_split], first_split + np.arange(len(trees))
        owner = np.repeat(np.arange(len(trees)), sizes)

        def children(side: str) -> Ints:
            child = np.array(joined(side))
            as_leaf = splits + self._first_leaf[owner] + child - sizes[owner]
            return np.where(
                child < sizes[owner], number.take(first_split[owner] + child, mode="clip"), as_leaf
            )[order]

        self._left, self._right, self._value = children("left"), children("right"), np.array(joined("value"))
        self._owner, self._leaf_bits = owner[order], int(sizes.max()).bit_length()
        # Each node's line in `leaves`, where every tree has the same number of lines for its leaves.
        gap = np.repeat((np.arange(len(trees)) << self._leaf_bits) - self._first_leaf, sizes + 1)
        self._line = np.arange(splits + len(self._value)) + np.pad(gap, (splits, 0))
        self._depths = [self._roots]
        while len(below := (each := self._children(self._depths[-1]))[each < splits]):
            self._depths.append(below)

        self._places, starts = np.unique(column[order], return_index=True)
        self._spans = [slice(*ends) for ends in pairwise([*starts.tolist(), splits])]
        # Many splits ask the same of a column, and each such test is made once.
        tests: dict[tuple, int] = {}
        asked = list(zip(joined("column"), joined("rule"), joined("missing_left"), strict=True))
        self._test = np.array([tests.setdefault(asked[k], len(tests)) for k in order.tolist()])
        _, rules, missing_left = zip(*tests, strict=True)
        spans = (slice(*ends) for ends in pairwise([*self._test[starts].tolist(), len(tests)]))
        self._tests = [(span, _rules(rules[span]), np.array(missing_left[span])) for span in spans]

        weight, mean = np.pad(joined("weight"), (splits, 0)), np.pad(self._value, (splits, 0))
        for nodes in reversed(self._depths):
            left, right = self._left[nodes], self._right[nodes]
            weight[nodes] = weight[left] + weight[right]
            mean[nodes] = mean[right] + (mean[left] - mean[right]) * (weight[left] / weight[nodes])
        self._mean = mean
        self._usual = (weight[self._left] / weight[:splits])[:, None]
        self._gap = (mean[self._left] - mean[self._right])[:, None]
        self.average = float(mean[self._roots].sum())
        """The mean score of the training rows."""

    def _children(self, nodes: Ints) -> Ints:
        return np.concatenate([self._left[nodes], self._right[nodes]])

    def _batches(self, columns: Sequence[Column], size: int) -> Iterator[tuple[slice, Mask]]:
        """Some rows, and whether each would go left at each test."""
        count = len(columns[0].values)
        for start in range(0, count, size):
            rows = slice(start, min(start + size, count))
            goes_left = np.empty((self._tests[-1][0].stop, rows.stop - start), bool)
            for place, (span, rule, missing_left) in zip(self._places, self._tests, strict=True):
                values, own = columns[place].values[rows], goes_left[span]
                if rule.ndim == 3:
                    np.any(values == rule, axis=0, out=own)
                    continue
                np.less_equal(values, rule, out=own)
                if (missing := np.isnan(values)).any():
                    own |= missing_left[:, None] & missing
            yield rows, goes_left

    def leaves(self, columns: Sequence[Column]) -> Iterator[tuple[slice, NDArray[np.uint8]]]:
        """Some rows, and the leaf that each reaches in each tree, where no value is unknown.

        Every node holds a bit for every row: whether the row reaches it. That is more arithmetic than
        following each row down, but it runs along whole arrays, 8 rows to a byte, in a fraction of the time.
        """
        splits, trees = len(self._left), len(self._roots)
        for rows, goes_left in self._batches(columns, max(4 * BYTES_AT_A_TIME // (splits + 8 * trees), 512)):
            passes, count = np.packbits(goes_left, axis=1), goes_left.shape[1]
            present = np.zeros((splits + (trees << self._leaf_bits), passes.shape[1]), np.uint8)
            present[self._roots] = 255
            for nodes in self._depths:
                here = present.take(nodes, axis=0)
                present[self._line[self._left[nodes]]] = left = here & passes.take(self._test[nodes], axis=0)
                present[self._line[self._right[nodes]]] = here ^ left
            # A leaf's number is read bit by bit: is the row in the upper half of the leaves that remain?
            remaining = present[splits:].reshape(trees, -1, passes.shape[1])
            reached = np.zeros((trees, count), np.uint8)
            for _ in range(self._leaf_bits):
                lower, upper = np.split(remaining, 2, axis=1)
                reached += reached + np.unpackbits(np.bitwise_or.reduce(upper, axis=1), axis=1, count=count)
                remaining = lower | upper
            yield rows, reached

    def add_scores(self, columns: Sequence[Column], total: Floats) -> None:
        """For rows with no unknown value."""
        for rows, leaves in self.leaves(columns):
            total[rows] += _in_order(self._value.take(self._first_leaf[:, None] + leaves))

    def add_contributions(self, columns: Sequence[Column], totals: Floats) -> None:
        """For rows with no unknown value. A leaf's path sets them, so they are summed once for each leaf."""
        own_column = np.repeat(np.arange(len(self._places)), [span.stop - span.start for span in self._spans])
        pairs, pair = np.unique(self._owner * len(self._places) + own_column, return_inverse=True)
        tree, column = np.divmod(pairs, len(self._places))
        slot = np.arange(len(pairs)) - np.searchsorted(tree, tree)  # a column's place among its tree's
        moved = np.zeros((len(self._mean), slot.max() + 1))
        for nodes in self._depths:
            for children in (self._left[nodes], self._right[nodes]):
                moved[children] = moved[nodes]
                moved[children, slot[pair[nodes]]] += self._mean[children] - self._mean[nodes]
        moved = moved[len(self._left) :].T.ravel()
        first = (slot * len(self._value) + self._first_leaf[tree])[:, None]
        users = np.split(np.argsort(column, kind="stable"), np.cumsum(np.bincount(column))[:-1])
        for rows, leaves in self.leaves(columns):
            for place, own in zip(self._places, users, strict=True):
                totals[place, rows] += _in_order(moved.take(first[own] + leaves[tree[own]]))

    def _shares(self, columns: Sequence[Column]) -> Iterator[tuple[slice, Floats]]:
        """Some rows, and how much of each goes left. An unknown value divides as training rows did."""
        for rows, goes_left in self._batches(columns, max(BYTES_AT_A_TIME // (8 * len(self._left)), 64)):
            share = goes_left[self._test].astype(np.float64)
            for place, span in zip(self._places, self._spans, strict=True):
                if (unknown := columns[place].unknown) is not None:
                    np.copyto(share[span], self._usual[span], where=unknown[rows])
            yield rows, share

    def add_expected_scores(self, columns: Sequence[Column], total: Floats) -> None:
        """For any rows, more slowly."""
        for rows, share in self._shares(columns):
            value = np.empty((len(share) + len(self._value), share.shape[1]))
            value[len(share) :] = self._value[:, None]
            for nodes in reversed(self._depths):
                own = share[nodes]
                value[nodes] = own * value[self._left[nodes]] + (1 - own) * value[self._right[nodes]]
            total[rows] += _in_order(value[self._roots])

    def add_expected_contributions(self, columns: Sequence[Column], totals: Sequence[Floats]) -> None:
        """Add to the total of each split's column how far the split moves a row's expected value."""
        for rows, share in self._shares(columns):
            present = np.ones_like(share)
            for nodes in self._depths[:-1]:
                left, right = self._left[nodes], self._right[nodes]
                above, below = nodes[left < len(share)], left[left < len(share)]
                present[below] = present[above] * share[above]
                above, below = nodes[right < len(share)], right[right < len(share)]
                present[below] = present[above] * (1 - share[above])
            share -= self._usual
            share *= present
            share *= self._gap
            for place, span in zip(self._places, self._spans, strict=True):
                totals[place][rows] += share[span].sum(axis=0)


def _in_order(values: Floats) -> Floats:
    """Sums down the columns. NumPy would add a lone column in pairs, and so round it otherwise."""
    return values.sum(axis=0) if values.shape[1] > 1 else values.cumsum()[-1:]


def _rules(rules: Sequence) -> Floats | Ints:
    """One column's tests as thresholds; or as sets of levels, filled to one size by repeating the first."""
    if not isinstance(rules[0], tuple):
        return np.array(rules)[:, None]
    most = max(map(len, rules))
    levels = np.array([each + each[:1] * (most - len(each)) for each in rules])
    return levels.T[:, :, None].astype(np.min_scalar_type(-1 - levels.max()))
