"""One tree as flat arrays, and how rows pass through it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from costfit.support.arrays import Floats, Ints, Mask

MAX_NODES = 255  # a node's number fits in a byte, which is what makes routing quick


@dataclass(frozen=True)
class Column:
    """Numbers with NaN where missing, or places among a category's levels."""

    values: Floats | Ints
    unknown: Mask | None = None
    """Rows whose value says nothing, such as a level that training never saw."""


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
        if any(min(pair) <= split for split, pair in enumerate(zip(self.left, self.right, strict=True))):
            raise ValueError("a node must come after its parent")
        if not (min(self.weight) > 0 and math.isfinite(2 * sum(self.weight))):
            raise ValueError("each leaf needs a weight above 0, and their sum must be finite")

    def leaves(self, columns: Sequence[Column]) -> NDArray[np.uint8]:
        """The leaf that each row reaches, where no value is unknown.

        Every split is tested on every row, from the leaves up. That is more arithmetic than following each
        row down, but all of it runs along whole arrays of bytes, so it takes a fraction of the time.
        """
        splits = len(self.column)
        reached: list[NDArray[np.uint8]] = [*np.arange(-splits, splits + 1).astype(np.uint8)]
        for split in reversed(range(splits)):
            left, right = reached[self.left[split]], reached[self.right[split]]
            goes_left = self._goes_left(split, columns[self.column[split]]).view(np.uint8)
            reached[split] = right ^ (goes_left * (left ^ right))  # np.where, without its branches
        return reached[0]

    def add_contributions(self, columns: Sequence[Column], totals: Sequence[Floats]) -> None:
        """Add to the total of each split's column how far the split moves a row's expected value.

        A row whose value is unknown goes both ways, in the shares that training rows did, and is not moved.
        """
        weight, mean = self.node_averages()
        present: dict[int, Floats | float] = {0: 1.0}
        for split, (place, left, right) in enumerate(zip(self.column, self.left, self.right, strict=True)):
            column, usual = columns[place], weight[left] / weight[split]
            share = self._goes_left(split, column).astype(np.float64)
            if column.unknown is not None:
                share[column.unknown] = usual
            here = present.pop(split)
            present[left] = here * share
            present[right] = here - present[left]
            totals[place][:] += (present[left] - here * usual) * (mean[left] - mean[right])

    def node_averages(self) -> tuple[list[float], list[float]]:
        """For each node, the weight of the training rows that reached it and their mean value."""
        blank = [0.0] * len(self.column)
        weight, mean = [*blank, *self.weight], [*blank, *self.value]
        for split in reversed(range(len(blank))):
            left, right = self.left[split], self.right[split]
            weight[split] = weight[left] + weight[right]
            mean[split] = mean[right] + (mean[left] - mean[right]) * (weight[left] / weight[split])
        return weight, mean

    def _goes_left(self, split: int, column: Column) -> Mask:
        rule, values = self.rule[split], column.values
        if not isinstance(rule, tuple):
            return ~(values > rule) if self.missing_left[split] else values <= rule
        found = values == rule[0]
        for level in rule[1:]:
            found |= values == level
        return found
