"""A tree as terms of a sum."""

from collections.abc import Callable, Sequence

from costfit.columns.encoding import UNSEEN
from costfit.learners.trees.forest import Tree
from costfit.model.sql.values import Operand, Value, case, double

# SQL Server nests CASE 10 deep, and SQLite's parser holds about as much. Deeper branches get their own term.
DEEPEST = 6

Path = tuple[tuple[int, bool], ...]
"""The splits on the way to a node, each with whether the way goes left."""


class TreeTerms:
    """A split of a number is a CASE. One of a category weighs both sides, as an unseen level takes both."""

    def __init__(self, tree: Tree, column: Callable[[int], Value]) -> None:
        self._tree, self._column = tree, column
        self._splits = len(tree.column)
        self._weight = tree.node_weights()
        self._leaves = [1] * (2 * self._splits + 1)
        for split in reversed(range(self._splits)):
            self._leaves[split] = self._leaves[tree.left[split]] + self._leaves[tree.right[split]]
        self._waiting: list[tuple[int, Path]] = []

    def terms(self) -> Sequence[Value]:
        terms, self._waiting = [], [(0, ())]
        while self._waiting:
            node, path = self._waiting.pop()
            term = self._branch(node, path, 0)
            term = term if isinstance(term, Value) else double(term)
            for split, left in path:
                term = term * self._share(split, left)
            terms.append(term)
        return terms

    def _branch(self, node: int, path: Path, depth: int) -> Value | float:
        if node >= self._splits:
            return float(self._tree.value[node - self._splits])
        if depth == DEEPEST:
            self._waiting.append((node, path))
            return 0.0
        if not self._splits_a_number(node):
            first, second = (
                self._share(node, left)
                * self._branch(self._child(node, left), (*path, (node, left)), depth + 1)
                for left in (True, False)
            )
            return first + second
        branches: list[tuple[Operand, Operand]] = []
        while self._splits_a_number(node):  # the smaller side nests, and the larger goes on in this CASE
            left = self._leaves[self._tree.left[node]] <= self._leaves[self._tree.right[node]]
            inner = self._branch(self._child(node, left), (*path, (node, left)), depth + 1)
            branches.append((self._goes(node, left), inner))
            node, path = self._child(node, not left), (*path, (node, not left))
        return case(branches, self._branch(node, path, depth + 1))

    def _splits_a_number(self, node: int) -> bool:
        return node < self._splits and not isinstance(self._tree.rule[node], tuple)

    def _child(self, split: int, left: bool) -> int:
        return (self._tree.left if left else self._tree.right)[split]

    def _goes(self, split: int, left: bool) -> Value:
        x, rule = self._column(self._tree.column[split]), self._tree.rule[split]
        assert not isinstance(rule, tuple)
        goes = x <= float(rule) if left else x > float(rule)
        return goes | x.is_null() if self._tree.missing_left[split] == left else goes

    def _share(self, split: int, left: bool) -> Value:
        """How much of a row goes this way."""
        rule = self._tree.rule[split]
        if not isinstance(rule, tuple):
            return case([(self._goes(split, left), 1)], 0)
        code = self._column(self._tree.column[split])
        usual = self._weight[self._child(split, left)] / self._weight[split]
        return case([(code.among(rule), int(left)), (code.equals(UNSEEN), double(usual))], int(not left))
