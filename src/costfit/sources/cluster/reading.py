"""Turning a block's cells into typed rows, by rules that were settled for the whole table."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import polars as pl

from costfit.columns.prepare import Roles, Target
from costfit.columns.roles import with_subgroups
from costfit.columns.rows import read_rows, weighted_rows
from costfit.columns.sample import Sample
from costfit.columns.schema import CategoryRule, Findings, Schema, empty_placeholders
from costfit.sources.cluster.hashing import Keys, group_keys
from costfit.sources.cluster.layout import Block, Piece, Types
from costfit.support.arrays import Ints, Mask
from costfit.tables.levels import as_category
from costfit.tables.notation import Notation


@dataclass(frozen=True)
class Typed:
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

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        if len(parts) == 1:
            return parts[0]
        fields = {name: [vars(part.sample)[name] for part in parts] for name in vars(parts[0].sample)}
        sample = Sample(**{name: join_rows(values) for name, values in fields.items()})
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
    subgroups: tuple[CategoryRule, ...] = ()

    def read(self, block: Block) -> tuple[Typed, Findings]:
        """The rows with a target and a weight above 0, and what was found on the way."""
        parts, findings = zip(*map(self._read_piece, block.pieces), strict=True)
        return Typed.join(parts), sum(findings, Counter())

    def _read_piece(self, piece: Piece) -> tuple[Typed, Findings]:
        table, weight = weighted_rows(piece.read(self.types, self.notation), self.roles)
        table = empty_placeholders(table, self.schema.measures)
        rows = read_rows(table, weight, self.roles, self.target, self.group)
        rows = rows.with_features(self.schema, self.roles, training=True)
        sample = replace(rows.sample, weight=rows.sample.weight / self.weight_unit)
        sample = with_subgroups(sample, rows.table, self.subgroups)
        places = piece.rows_of(rows.table)
        return Typed(sample, group_keys(rows.group_labels, places), places), rows.findings


def join_rows(values: Sequence[Any]) -> Any:
    """One field of several samples. A field that has no value for each row is the same in all."""
    if isinstance(values[0], dict):
        return {key: np.concatenate([each[key] for each in values]) for key in values[0]}
    if isinstance(values[0], pl.DataFrame):
        return _stacked(values)
    return np.concatenate(values) if isinstance(values[0], np.ndarray) else values[0]


def _stacked(frames: Sequence[pl.DataFrame]) -> pl.DataFrame:
    """Concatenate frames whose Enum columns have different levels."""

    def column(name: str) -> pl.Series:
        parts = [frame.get_column(name).alias("") for frame in frames]
        if parts[0].dtype.is_float():
            return pl.concat(parts, rechunk=True)
        return as_category(pl.concat([part.cast(pl.String) for part in parts], rechunk=True))

    return pl.DataFrame({name: column(name) for name in frames[0].columns})
