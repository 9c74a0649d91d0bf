"""One tree as flat arrays."""

import math

from msgspec import Struct

MAX_NODES = 255  # a node's number fits in a byte, which is what makes routing quick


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

    def node_weights(self) -> list[float]:
        """For each node, the weight of the training rows that reached it."""
        weight = [0.0] * len(self.column) + list(self.weight)
        for split in reversed(range(len(self.column))):
            weight[split] = weight[self.left[split]] + weight[self.right[split]]
        return weight
