"""The levels that a model keeps: one spelling of each, and none that stands for one or two people.

A level's people are its groups or ids; else the sum of its whole weights, or of its large Poisson counts;
else its rows. Where most rows of a column with 50 or more levels would be pooled, a level needs 10 people.
"""

import re
from collections import defaultdict
from itertools import combinations

import numpy as np
import polars as pl
from msgspec.structs import replace

from costfit.columns.encoding import enum_codes
from costfit.columns.inference import Evidence
from costfit.columns.schema import OTHER, CategoryRule
from costfit.errors import Findings, Notice
from costfit.support.arrays import Floats, Ints
from costfit.support.numerics import variance_of
from costfit.tables.cells import count_rows, quote, quote_some
from costfit.tables.levels import level_key, renamed, spell

_MANY_LEVELS = 50
_MORE_THAN_ONE_PERSON = 10  # rows, in a column where most levels are one person's
_CLEARLY = 4  # standard errors between the targets of two spellings


def with_known_levels(
    evidence: Evidence, rule: CategoryRule, y: Floats, merge: bool = True
) -> tuple[CategoryRule, list[Notice]]:
    """The rule with training's levels and the codes of their labels."""
    table, column = evidence.table, rule.name
    levels = rule.levels(table, column)
    merged = _merged_spellings(levels, y, evidence.weight) if merge else {}
    names, codes = enum_codes(renamed(levels, merged) if merged else levels)
    people = evidence.people(codes, len(names) + 1)[:-1]
    kept = people >= evidence.fewest_people
    if len(names) >= _MANY_LEVELS and people[~kept].sum() > people[kept].sum():
        kept = people >= _MORE_THAN_ONE_PERSON
    known = tuple(name for name, is_kept in zip(names, kept, strict=True) if is_kept)
    labels = {spell(code): " ".join(spell(it).split()) for code, it in table.labels_in_use(column).items()}
    labels = {code: level for code, it in labels.items() if (level := merged.get(it, it)) in known}
    notices = []
    if shown := sorted({*merged.values()}.intersection(known)):
        message = f"In column {quote(column)}, other spellings of {quote_some(shown)} were read as the same."
        advice = "If letter case or spacing matters there, pass the column to --categorical."
        notices.append(Notice("similar_levels", message, advice))
    return replace(rule, known=known, labels=labels, pooled=not kept.all()), notices


def pooling_notices(findings: Findings) -> list[Notice]:
    if not (rows := {name: count for (code, name), count in findings.items() if code == "pooled_level"}):
        return []
    places = [f"{count_rows(count)} of {quote(name)}" for name, count in rows.items()]
    more = f" and {len(places) - 20:,} more columns" if len(places) > 20 else ""
    message = (
        f"Levels that may stand for one or two people were pooled as {OTHER!r}, so that no saved file names "
        f"them: {', '.join(places[:20])}{more}."
    )
    return [Notice("pooled_level", message, "If a row stands for many people, count them with --weight.")]


def _merged_spellings(levels: pl.Series, y: Floats, weight: Floats) -> dict[str, str]:
    """The commonest spelling for each of the others."""
    names, codes = enum_codes(levels)
    alike = defaultdict(list)
    for place, name in enumerate(names):
        alike[level_key(name)].append(place)
    if len(alike) == len(names):
        return {}
    size, sets = np.bincount(codes, weight), [places for places in alike.values() if len(places) > 1]
    if _case_matters(names, sets, codes, y, weight):
        return {}
    commonest = ((places, max(places, key=size.__getitem__)) for places in sets)
    return {names[place]: names[best] for places, best in commonest for place in places if place != best}


def _case_matters(names: list[str], sets: list[list[int]], codes: Ints, y: Floats, weight: Floats) -> bool:
    """Whether spellings are genotypes such as Aa and AA, or short codes with clearly different targets."""
    size = np.bincount(codes, weight)
    means = np.bincount(codes, weight * y) / np.where(size > 0, size, 1)
    variance = variance_of(y, weight)
    for places in sets:
        if any(re.fullmatch(r"([a-z])\1", names[it].lower()) and names[it].istitle() for it in places):
            return True
        short = [it for it in places if len(names[it]) <= 3 or re.search(r"[a-z][A-Z]", names[it])]
        for one, other in combinations(short, 2):
            if (means[one] - means[other]) ** 2 > _CLEARLY**2 * variance * (1 / size[one] + 1 / size[other]):
                return True
    return False
