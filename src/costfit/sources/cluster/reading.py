"""Turning a block's cells into typed rows, by rules that were settled for the whole table."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl

from costfit.columns.prepare import Roles, Target
from costfit.columns.roles import read_subgroups, read_weights
from costfit.columns.sample import Sample
from costfit.columns.schema import CategoryRule, Findings, Schema
from costfit.sources.cluster.hashing import Keys, group_keys
from costfit.sources.cluster.layout import Block, Piece, Types
from costfit.support.arrays import Ints, Mask
from costfit.tables.header import blank_rows
from costfit.tables.levels import as_category
from costfit.tables.notation import Notation


@dataclass(frozen=True)
class Typed:
    """Rows that count, with what places each in folds and samples."""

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

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        if len(parts) == 1:
            return parts[0]
        samples = [part.sample for part in parts]
        subgroups = [sample.subgroups for sample in samples if sample.subgroups is not None]
        sample = Sample(
            _stacked([sample.features for sample in samples]),
            np.concatenate([sample.y for sample in samples]),
            np.concatenate([sample.weight for sample in samples]),
            subgroups=_stacked(subgroups) if subgroups else None,
            surveyed=samples[0].surveyed,
        )
        return cls(sample, np.concatenate([p.key for p in parts]), np.concatenate([p.row for p in parts]))


@dataclass(frozen=True)
class Reading:
    """All that a worker needs in order to read any block as the others do."""

    types: Types
    notation: Notation
    roles: Roles
    target: Target
    schema: Schema
    group: CategoryRule | None
    weight_unit: float = 1.0
    """What weights are divided by, so that sampling weights average about 1."""

    def read(self, block: Block) -> tuple[Typed, Findings]:
        """The rows with a target and a weight above 0, and what was found on the way."""
        findings: Findings = Counter()
        return Typed.join([self._read_piece(piece, findings) for piece in block.pieces]), findings

    def _read_piece(self, piece: Piece, findings: Findings) -> Typed:
        table = piece.read(self.types, self.notation)
        table = table.keep(~blank_rows(table.frame))
        y = self.target.read(table)
        findings["missing_target", self.target.name] += y.null_count()
        table, y = table.keep(y.is_not_null()), y.drop_nulls()
        weight = read_weights(table, self.roles.weight)
        table, counted = table.keep(pl.Series(weight > 0)), weight > 0
        features, found = self.schema.read(table, training=True)
        findings.update(found)
        findings.update({("missing", column.name): column.null_count() for column in features})
        labels = None
        if self.group is not None:
            labels = self.group.levels(table, self.group.name)
            findings["missing_group", self.group.name] += labels.null_count()
        weight = weight[counted] / self.weight_unit
        subgroups = read_subgroups(table, self.roles.subgroup)
        sample = Sample(
            features, y.to_numpy()[counted], weight, subgroups=subgroups, surveyed=self.roles.surveyed
        )
        rows = piece.rows_of(table)
        return Typed(sample, group_keys(labels, rows), rows)


def _stacked(frames: Sequence[pl.DataFrame]) -> pl.DataFrame:
    """One frame below another, where each has its own levels."""

    def column(name: str) -> pl.Series:
        parts = [frame.get_column(name).alias("") for frame in frames]
        if parts[0].dtype.is_float():
            return pl.concat(parts, rechunk=True)
        return as_category(pl.concat([part.cast(pl.String) for part in parts], rechunk=True))

    return pl.DataFrame({name: column(name) for name in frames[0].columns})
