"""Columns that name people. None is a predictor, and one whose ids repeat becomes the group.

It is the group even if `--drop` names it. `--categorical` makes a predictor of a column that was taken for
people by mistake, but not of addresses or under a plain name like `patient_id`: those must be renamed.
"""

from functools import partial

import numpy as np
import polars as pl
from msgspec import Struct
from msgspec.structs import replace

from costfit.columns.codes import IDENTIFIER, PERSON, SUBJECT, SUBJECTS, are_whole, is_named
from costfit.columns.inference import NEARLY_ALL, category_rule
from costfit.columns.roles import Roles
from costfit.errors import Notice
from costfit.support.arrays import Ints
from costfit.tables.cells import quote
from costfit.tables.levels import level_names
from costfit.tables.table import Table, name_key

_ADDRESS = r"^\s*[^@\s]+@[^@\s]+\.[^@\s]+\s*$"
_PHONE = r"^\s*(\+\d([ ().-]*\d){9,14}|\(?\d{3}\)?[ .-]?\d{3}[ .-]\d{4}|0\d{2,4} \d{3,4} ?\d{3,4})\s*$"
_SERIAL = r"^\p{L}+[-_ ]?\d+$|^[0-9a-f-]{16,}$"
_FULL_NAME = r"^\p{Lu}[\p{L}'.-]*(,? [\p{L}'.-]+){0,2},? \p{Lu}[\p{L}'.-]*$"
_CONTACT = (
    rf"((contact|{SUBJECTS}) ?)?name|login|contact"
    r"|(.* )?((tele)?phone|mobile|tel)|(home |street )?address"
)
_ROWS_A_PLACE = 50
_SITES = range(5, 31)
_MANY = 50  # different words under a bare name like client; fewer may be kinds of client


class Ids(Struct, frozen=True):
    column: str
    certain: bool
    """Whether --categorical cannot make a predictor of them."""
    count: int
    repeat: bool


def find_ids(table: Table, roles: Roles) -> list[Ids]:
    """The columns that name people, the one with most ids first."""
    taken = {*map(name_key, (*roles.special(), *roles.numeric, *roles.decision_inputs))}
    columns = [it for it in table.frame.columns if name_key(it) not in taken]
    found = table.for_columns(partial(_as_ids, table, target=roles.target), columns)
    kept = (ids for ids in found if ids and (ids.certain or ids.column not in roles.categorical))
    return sorted(kept, key=lambda ids: -ids.count)


def with_group(table: Table, roles: Roles, found: list[Ids], whole: bool) -> tuple[Roles, list[Notice]]:
    """Roles with a group where ids repeat. Unless the table is `whole`, they may repeat in its other rows."""
    if roles.group is not None or not (names := [ids.column for ids in found if ids.repeat or not whole]):
        return roles, []
    group = names[0]
    for name in names[1:]:  # as a household holds its members
        pairs = pl.DataFrame({"inner": table.cells(group), "outer": table.cells(name)}).unique()
        if not pairs["outer"].has_nulls() and pairs["inner"].is_unique().all():
            group = name
    message = (
        f"Column {quote(group)} names people who may have several rows, so it is no predictor, and each "
        "one's rows were kept together in training and validation."
    )
    certain = any(ids.certain for ids in found if ids.column == group)
    way_out = "rename it" if certain else "pass it to --categorical or --numeric"
    advice = f"Name another column with --group. If it does not name people, {way_out}."
    return replace(roles, group=group), [Notice("repeated_ids", message, advice)]


def are_places(column: str | None, group: Ints) -> bool:
    """Whether groups are centres or the like: each is large, and their column is not named for people."""
    is_personal = column is None or is_named(PERSON, column) or is_named(SUBJECT, column)
    return not is_personal and bool(np.median(np.unique_counts(group).counts) >= _ROWS_A_PLACE)


def site_labels(table: Table, roles: Roles, labels: pl.Series) -> tuple[str, ...]:
    """The groups' labels, if they are a few large places. Shared files quote these, so never people's."""
    column, names = roles.group, labels.drop_nulls().unique().sort()
    if column is None or len(names) not in _SITES or labels.count() < _ROWS_A_PLACE * len(names):
        return ()
    if is_named(PERSON, column) or is_named(SUBJECT, column) or _as_ids(table, column, roles.target):
        return ()
    return tuple(names)


def group_numbers(labels: pl.Series) -> Ints:
    """In the order of the labels. A row without a label is a group of its own."""
    group = labels.to_physical().cast(pl.Int64).fill_null(-1).to_numpy(writable=True)
    alone = group < 0
    group[alone] = group.max() + 1 + np.arange(alone.sum())
    return group


def id_numbers(table: Table, column: str) -> Ints:
    return group_numbers(category_rule(table, column).levels(table, column))


def _as_ids(table: Table, column: str, target: str) -> Ids | None:
    kind, certain = table.frame.get_column(column).dtype, is_named(PERSON, column)
    named = certain or is_named(SUBJECT, column)
    is_decimal = kind == pl.String and table.notation.is_plain(column)
    if is_decimal and not are_whole(_numbers_among(table.cells(column).head(100))):
        return None  # spares finding the distinct cells of measurements, which are many
    if kind in (pl.String, pl.Categorical, pl.Enum):
        cells = table.distinct(column).cells
        certain |= 2 * cells.str.contains(_ADDRESS).sum() > len(cells)
        named &= len(cells) >= _MANY or 2 * cells.str.contains(r"\d").sum() > len(cells)
        if is_named(_CONTACT, column) and len(cells) >= _MANY:
            named = 2 * cells.str.contains(r"\p{L}{3}|(\d\D*){7}").sum() > len(cells)
        named |= 2 * cells.str.contains(_PHONE).sum() > len(cells)
        could_be_ids = cells.str.contains(f"{_SERIAL}|{_FULL_NAME}").sum() >= NEARLY_ALL * len(cells)
    elif kind.is_numeric():
        could_be_ids = False
    else:
        return None
    could_be_ids |= is_named(f"{IDENTIFIER}|.*name", column)
    if not (certain or named or (could_be_ids and _each_has_one_outcome(table, column, target))):
        return None
    levels = category_rule(table, column).levels(table, column)
    names = level_names(levels)
    if len(names) < (3 if certain else 10) or not are_whole(_numbers_among(names)):
        return None
    return Ids(column, certain, len(names), len(names) < levels.count())


def _numbers_among(names: pl.Series) -> np.ndarray:
    return names.filter(names.str.contains(r"^-?\d+\.\d+$")).cast(pl.Float64).to_numpy()


def _each_has_one_outcome(table: Table, column: str, target: str) -> bool:
    """Whether many values recur, each with one outcome, as the ids of cases do."""
    ids = table.distinct(column)
    if not _MANY <= len(ids.cells) < len(table):
        return False
    if len((outcomes := table.distinct(target)).cells) != 2:
        return False
    rows = pl.DataFrame({"id": ids.places, "y": outcomes.places.cast(pl.Float64)}).drop_nulls()
    _, size, share = rows.group_by("id").agg(pl.len(), pl.mean("y")).filter(pl.col("len") > 1)
    rate, sizes = rows["y"].to_numpy().mean(), size.to_numpy()
    mixed_by_chance = (1 - rate**sizes - (1 - rate) ** sizes).sum()
    return bool(20 * (int(share.is_between(0, 1, closed="none").sum()) + 0.5) <= mixed_by_chance)
