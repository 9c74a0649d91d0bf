"""The labels of a target: counting them, and telling which spellings are one label."""

import re
from collections.abc import Collection, Sequence

import polars as pl

from costfit.errors import Notice
from costfit.support.limits import FEWEST_PEOPLE
from costfit.tables.cells import MISSING_VALUES, count_rows, quote, quote_some, tidy
from costfit.tables.levels import as_category, level_names, read_levels, spell
from costfit.tables.table import Table

TRUTH = {"1": 1.0, "true": 1.0, "yes": 1.0, "0": 0.0, "false": 0.0, "no": 0.0}
NO_LABEL = MISSING_VALUES - {"-", "--", "–", "—"}  # a test result may well be + or -

Labels = dict[str, dict[str, int]]
"""For each label's key, its spellings and their numbers of rows."""


def has_label(table: Table, column: str, label: object) -> pl.Series:
    """Which rows hold this label, matched as --positive is."""
    return holds_any(read_levels(table, column), [spell(label)])


def holds_any(levels: pl.Series, labels: Collection[str]) -> pl.Series:
    keys = set(map(label_key, labels))
    return levels.is_in([name for name in level_names(levels) if label_key(name) in keys]).fill_null(False)


def list_labels(table: Table, column: str) -> str:
    """The target's commonest labels with their counts, for a message."""
    counts = [
        (sum(spellings.values()), commonest(spellings)) for spellings in count_labels(table, column).values()
    ]
    counts.sort(key=lambda entry: (-entry[0], entry[1]))
    listed = ", ".join(f"{quote(label)} ({count_rows(count)})" for count, label in counts[:10])
    return listed + (f" and {len(counts) - 10:,} more" if len(counts) > 10 else "") or "(none)"


def spelling_of(labels: Labels, truth: float) -> str | None:
    """How a column spells 1, or 0."""
    return min((commonest(labels[key]) for key in labels if TRUTH.get(key) == truth), default=None)


def differ_by_zeros(table: Table, column: str) -> bool:
    """Whether two labels are one number written to different decimals, as the diagnoses 250.1 and 250.10."""
    cells = table.distinct(column).cells
    if cells.dtype != pl.String or column in table.value_labels:
        return False
    decimals = {text for text in map(tidy, cells.drop_nulls()) if re.fullmatch(r"\d+\.\d+", text)}
    numbers = set(map(spell, decimals))
    return len(numbers) < len(decimals) and not numbers <= {"0", "1"}


def spelled(label: object, keep_zeros: bool) -> str:
    return tidy(str(label)) if keep_zeros else spell(label)


def read_labels(table: Table, column: str, keep_zeros: bool) -> pl.Series:
    if not keep_zeros:
        return read_levels(table, column)
    found = table.distinct(column)
    return found.spread(as_category(found.cells.cast(pl.String).str.strip_chars()))


def level_counts(levels: pl.Series) -> dict[str, int]:
    return dict(sorted(levels.drop_nulls().alias("label").value_counts().rows()))


def near_misses(table: Table, column: str, event: str) -> list[Notice]:
    """A warning where a label that is not the event differs from it in punctuation alone."""

    def bare(label: str) -> str:  # signs such as < and + are kept: they carry meaning
        return re.sub(r"""[\s_'"‘’“”`!?*,;:()\[\]\\]|(?<=[^\W\d])[-.](?=[^\W\d])""", "", label_key(label))

    labels = level_names(read_levels(table, column))
    if not (
        near := [
            label for label in labels if bare(label) == bare(event) and label_key(label) != label_key(event)
        ]
    ):
        return []
    message = f"In column {quote(column)}, the event is {quote(event)}, and not {quote_some(near)}."
    return [Notice("similar_levels", message, "If they mean the same, spell them one way.")]


def merged_spellings(table: Table, column: str, named: Sequence[str]) -> list[Notice]:
    """A warning where labels that differ in letter case, spacing or a final full stop were taken for one."""
    cells = table.cells(column)
    if cells.dtype != pl.String:
        return []
    spellings: dict[str, dict[str, int]] = {}
    for cell, count in level_counts(cells).items():
        spellings.setdefault(label_key(spell(cell)), {})[cell] = count
    merged = [
        quote_some(same)
        for key, same in spellings.items()
        if len(same) > 1
        and key not in NO_LABEL
        and (sum(same.values()) >= FEWEST_PEOPLE or key in map(label_key, named))
    ]
    if not merged:
        return []
    message = f"In column {quote(column)}, spellings were merged into one label: {'; '.join(merged[:5])}."
    return [Notice("merged_labels", message, "If they mean different things, rename them.")]


def count_labels(table: Table, column: str, *named: str) -> Labels:
    """One like NA counts only if it is `named`."""
    labels: Labels = {}
    for label, count in level_counts(read_labels(table, column, differ_by_zeros(table, column))).items():
        key = label_key(label)
        if key not in NO_LABEL or key in map(label_key, named):
            labels.setdefault(key, {})[label] = count
    return labels


def commonest(spellings: dict[str, int]) -> str:
    return max(sorted(spellings), key=spellings.__getitem__)


def plain_words(name: str) -> str:
    """A name such as `timeTo_event` as words in lower case."""
    return re.sub(r"(?<=[a-z])(?=[A-Z])|[\W_]+", " ", name).lower().strip()


def match_label(label: str, among: Sequence[str]) -> int | None:
    """The place of a label among others: as written or, failing that, as the same number."""
    for key in (label_key, lambda each: label_key(spell(each))):
        if key(label) in (keys := list(map(key, among))):
            return keys.index(key(label))
    return None


def label_key(label: str) -> str:
    key = " ".join(label.casefold().split())
    return key if key in MISSING_VALUES else key.rstrip(". ") or key
