"""Working out what the columns mean, on one worker, from rows drawn out of every partition."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import polars as pl

from costfit.arrays import Ints, Mask
from costfit.cluster import sizes
from costfit.cluster.hashing import chance
from costfit.cluster.layout import Block, Layout, Types
from costfit.cluster.reading import Reading
from costfit.cluster.rounds import Pool
from costfit.data.cells import is_blank
from costfit.data.inference import category_rule
from costfit.data.levels import spell
from costfit.data.notation import HEAD_ROWS, Notation
from costfit.data.numbers import read_numbers
from costfit.data.prepare import Prepared, Roles, Target, prepare
from costfit.data.sample import Sample
from costfit.data.table import Table

_LABELS_A_PIECE = 8  # a target with more is a quantity, or needs --positive
_SALT = 2**41


@dataclass(frozen=True)
class Survey:
    reading: Reading
    prepared: Prepared
    """Without its rows. Its counts are those of the rows that were looked at."""
    complete: bool
    """Whether those were all rows."""


def survey(pool: Pool, layout: Layout, header: Table, roles: Roles) -> Survey:
    """One round. `roles` are spelled as in the table, and `header` is the table without its rows."""
    rate = sizes.sample_rows(len(layout.types)) / layout.rows
    draw = partial(_draw, layout.types, header.notation, roles, rate)
    return pool.add_up(layout.shards, draw, then=partial(_settle, header, roles, rate >= 1))


def notation_of(frame: pl.DataFrame, decimal: str | None) -> Notation:
    """What a table's text shows about its decimal mark, in a few cells like 9.999,99 that hold no data."""
    shapes = []
    for cells in frame.head(HEAD_ROWS):
        if cells.dtype in (pl.String, pl.Categorical, pl.Enum):
            text = cells.alias("").cast(pl.String)
            text = text.filter(text.str.contains(r"^[^\p{L}]*[.,]\d[^\p{L}]*$"))
            # A leading zero is kept: 0,125 cannot be thousands.
            text = text.str.replace_all(r"(^|[^\d.,])0", "${1}o").str.replace_all(r"\d", "9")
            shapes.append(text.str.replace_all("o", "0").unique().sort().alias(cells.name))
    height = max(map(len, shapes), default=0)
    padded = {own.name: own.alias("").extend_constant(None, height - len(own)) for own in shapes if len(own)}
    return Notation(pl.DataFrame(padded), decimal)


def _draw(types: Types, notation: Notation, roles: Roles, rate: float, block: Block) -> list[tuple]:
    drawn = []
    for piece in block.pieces:
        table = piece.read(types, notation)
        rows = piece.rows_of(table)
        taken = chance(rows, _SALT) < rate
        if not taken.all():
            taken[_witnesses(table, roles, taken)] = True
        drawn.append((table.frame[np.flatnonzero(taken)], rows[taken]))
    return drawn


def _witnesses(table: Table, roles: Roles, taken: Mask) -> Ints:
    """Rows that chance might miss: one for each label of the target, and one where each column is filled."""
    labels = table.cells(roles.target)
    if roles.weight is not None:
        weight = read_numbers(table, roles.weight).checked(table, roles.weight)
        labels = labels.zip_with((weight > 0).fill_null(False), labels.clear(len(labels)))
    found = [labels.arg_unique().head(_LABELS_A_PIECE).to_numpy()]
    if roles.positive is not None and len(found[0]) == _LABELS_A_PIECE:
        event = Target(roles.target, "classification", spell(roles.positive)).read(table) == 1
        found.append((event & labels.is_not_null()).arg_true().head(1).to_numpy())
    for cells in table.frame:
        if not cells.dtype.is_nested():
            filled = ~is_blank(cells.alias("")).to_numpy()
            if not filled[taken].any():
                found.append(np.flatnonzero(filled)[:1])
    return np.concatenate(found).astype(np.int64)


def _settle(header: Table, roles: Roles, complete: bool, drawn: list[tuple]) -> Survey:
    frames, rows = zip(*drawn, strict=True)
    frame = pl.concat(frames, rechunk=True)
    notation = notation_of(frame, header.notation.decimal)
    name = header.name if complete else f"{header.name} (a sample of its rows)"
    table = Table(frame, name, (), np.concatenate(rows), notation)
    prepared = prepare(table, roles)
    group = None if roles.group is None else category_rule(table, roles.group)
    reading = Reading(dict(frame.schema), notation, roles, prepared.target, prepared.schema, group)
    no_rows = Sample(pl.DataFrame(), np.empty(0), np.empty(0))
    return Survey(reading, replace(prepared, sample=no_rows), complete)
