"""Turning a block's cells into typed rows, by rules that hold for the whole table, and selecting rows."""

from collections import Counter
from collections.abc import Callable
from typing import Self
from uuid import uuid4

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from costfit.columns.exclusions import Exclusion, without_excluded
from costfit.columns.roles import Roles, with_subgroups
from costfit.columns.rows import read_rows
from costfit.columns.sample import Sample, join_rows
from costfit.columns.schema import CategoryRule, Schema
from costfit.columns.target import Target
from costfit.errors import Findings
from costfit.sources.cluster.folds import FoldAssignment, Keys, group_keys
from costfit.sources.cluster.layout import Block, Piece, Types
from costfit.sources.cluster.scratch import T
from costfit.support.arrays import Floats, Ints, Mask
from costfit.tables.notation import Notation


class Typed(Struct, frozen=True):
    """Usable rows, with the keys by which they are assigned to folds and drawn into samples."""

    sample: Sample
    key: Keys
    """The hash of each row's group."""
    row: Ints
    """Each row's place in the whole table."""

    def __len__(self) -> int:
        return len(self.row)

    def where(self, wanted: Mask) -> Self:
        if wanted.all():
            return self
        rows = np.flatnonzero(wanted)
        return type(self)(self.sample.take(rows), self.key[rows], self.row[rows])


class BlockReader(Struct, frozen=True):
    """All that a worker needs in order to read any block as the others do."""

    types: Types
    notation: Notation
    roles: Roles
    target: Target
    schema: Schema
    group: CategoryRule | None
    weight_unit: float = 1.0
    """What weights are divided by, so that sampling weights average about 1."""
    subgroups: tuple[CategoryRule, ...] = ()
    exclusions: tuple[Exclusion, ...] = ()

    def read(self, block: Block) -> tuple[Typed, Findings]:
        """The rows with a target and a weight above 0, and what was found on the way."""
        parts, findings = zip(*map(self._read_piece, block.pieces), strict=True)
        return join_rows(parts), sum(findings, Counter())

    def _read_piece(self, piece: Piece) -> tuple[Typed, Findings]:
        table, excluded = without_excluded(piece.read(self.types, self.notation), self.exclusions)
        rows = read_rows(table, self.roles, self.target, self.schema, training=True, group=self.group)
        sample = replace(rows.sample, weight=rows.sample.weight / self.weight_unit)
        sample = with_subgroups(sample, rows.table, self.subgroups)
        places = piece.rows_of(rows.table)
        return Typed(sample, group_keys(rows.group_labels, places), places), rows.findings + excluded


class Selection(Struct, frozen=True):
    reading: BlockReader
    cuts: tuple[tuple[FoldAssignment, int, bool], ...] = ()
    """Each keeps the rows inside, or outside, one fold of an assignment to folds."""
    class_weights: Floats | None = None

    def cut(self, assignment: FoldAssignment, fold: int, inside: bool) -> Self:
        return replace(self, cuts=(*self.cuts, (assignment, fold, inside)))

    def rows(self, block: Block) -> Typed:
        typed, _ = self._typed(block)
        for assignment, fold, inside in self.cuts:
            typed = typed.where((assignment.folds(typed.key) == fold) == inside)
        if self.class_weights is None:
            return typed
        return replace(typed, sample=typed.sample.reweighted(self.class_weights))

    def findings(self, block: Block) -> Findings:
        return self._typed(block)[1]

    def _typed(self, block: Block) -> tuple[Typed, Findings]:
        return block.cached("typed", "rows", lambda: self.reading.read(block))

    def asking(self, ask: Callable[[Typed], T]) -> Callable[[Block], T | None]:
        """Wrap a function of rows so that it runs on a block. It returns None where no row is selected."""
        return lambda block: ask(typed) if len(typed := self.rows(block)) else None

    def working_copy(self, build: Callable[[Typed], T]) -> Callable[[Block], T | None]:
        """Like `asking`, but each worker caches the result until the next working copy is made."""
        version, ask = uuid4().hex, self.asking(build)
        return lambda block: block.cached("work", version, lambda: ask(block))
