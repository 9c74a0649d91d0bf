"""How many rows, events and groups a selection has."""

from typing import Self

import numpy as np
from msgspec import Struct
from msgspec.structs import astuple

from costfit.columns.sample import Census
from costfit.sources.cluster.folds import COUNTED_GROUPS, LISTED_GROUPS, Keys, KeySketch
from costfit.sources.cluster.reading import BlockReader, Typed
from costfit.support.arrays import Floats, Ints


class Count(Struct, frozen=True):
    """A census, with what dealing and sampling need besides. For a quantity, no row is an event."""

    census: Census
    event_rows: int
    event_groups: Keys
    """All of them where they are few, and else none."""
    other_groups: Keys


class PartialCount(Struct, frozen=True):
    """The part of a count that adds up."""

    rows: Ints
    """Without the event, and with it."""
    sums: Floats
    """Σ weight, Σ weight · target, Σ cases and Σ cases · target; then each of several classes' cases."""
    groups: KeySketch
    other_groups: KeySketch
    event_groups: KeySketch

    @classmethod
    def of(cls, typed: Typed, reading: BlockReader) -> Self:
        y, weight, cases = typed.sample.y, typed.sample.weight, typed.sample.cases
        event = (y == 1) & (reading.target.classes == 2)
        return cls(
            np.bincount(event, minlength=2),
            np.array([weight.sum(), weight @ y, cases.sum(), cases @ y, *typed.sample.class_cases]),
            KeySketch.of(typed.key if reading.group else typed.key[:0], COUNTED_GROUPS),
            KeySketch.of(typed.key[~event], LISTED_GROUPS),
            KeySketch.of(typed.key[event], LISTED_GROUPS),
        )

    def __add__(self, other: Self) -> Self:
        pairs = zip(astuple(self), astuple(other), strict=True)
        return type(self)(*(mine + theirs for mine, theirs in pairs))

    def count(self, reading: BlockReader) -> Count:
        rows, grouped = int(self.rows.sum()), reading.group is not None
        groups = scarce = min(self.groups.count, rows) if grouped else rows
        if (classes := reading.target.classes) == 2:
            scarce = (
                min(self.other_groups.count, self.event_groups.count) if grouped else int(self.rows.min())
            )
        weight, total, cases, events, *class_cases = self.sums.tolist()
        columns = len(reading.schema.columns)
        census = Census(
            rows,
            columns,
            weight,
            total / weight,
            groups,
            grouped,
            min(scarce, groups),
            cases,
            events,
            classes,
            tuple(class_cases),
        )
        return Count(census, int(self.rows[1]), self.event_groups.listed, self.other_groups.listed)
