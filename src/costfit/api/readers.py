"""Reading an estimator's X, a frame or an array, into features and costs."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import polars as pl
from msgspec import Struct, field
from msgspec.structs import replace
from scipy.sparse import issparse

from costfit.columns.decision_inputs import read_decision_inputs
from costfit.columns.placeholders import (
    Placeholders,
    find_placeholders,
    implausible_values,
    placeholder_notices,
)
from costfit.columns.prepare import prepare
from costfit.columns.response import ResponseReader
from costfit.columns.roles import Roles
from costfit.columns.sample import DecisionInputs
from costfit.columns.schema import NumberRule, Schema
from costfit.errors import CostfitError, Findings, Notice
from costfit.support.arrays import Floats, Ints
from costfit.support.limits import check_memory
from costfit.tables.cells import quote
from costfit.tables.frames import is_stream, read_stream
from costfit.tables.reading import read_table
from costfit.tables.table import Table

BATCH_CELLS = 2**24  # 128 MB once dense
COPIES_IN_A_FIT = 3  # the features, the design, and the solver's copy


class FrameReader(Struct, frozen=True):
    """Reads by the rules that a training frame showed. A later array has that frame's columns."""

    schema: Schema
    columns: list[str]

    def features(self, X: Any) -> tuple[pl.DataFrame, Findings]:
        return self.schema.read(self._table(X))

    def batches(self, X: Any) -> Iterator[tuple[pl.DataFrame, Findings]]:
        yield self.features(X)

    def decision_inputs(self, X: Any, flags: Mapping[str, str]) -> tuple[DecisionInputs, Findings]:
        return read_decision_inputs(self._table(X), flags, self.schema) if flags else ({}, Counter())

    def _table(self, X: Any) -> Table:
        return read_table(X if hasattr(X, "columns") else dict(zip(self.columns, X.T, strict=True)))


class ArrayReader(Struct, frozen=True):
    """Reads numbers, dense or in CSR form, as the columns x0, x1, …"""

    width: int
    placeholders: dict[str, Placeholders] = field(default_factory=dict)

    @property
    def schema(self) -> Schema:
        names = map(column_name, range(self.width))
        return Schema(tuple(NumberRule(name, placeholders=self.placeholders.get(name)) for name in names))

    def features(self, X: Any) -> tuple[pl.DataFrame, Findings]:
        if issparse(X):
            check_dense_fit(X.shape[0], self.width)
        return self._read(X)

    def batches(self, X: Any) -> Iterator[tuple[pl.DataFrame, Findings]]:
        rows = max(BATCH_CELLS // self.width, 1)
        for first in range(0, X.shape[0], rows):
            yield self._read(X[first : first + rows])

    def _read(self, X: Any) -> tuple[pl.DataFrame, Findings]:
        frame, findings, emptied = number_frame(X, range(self.width)), Findings(), []
        for name, rule in self.placeholders.items():
            if (blank := rule.among(frame[name].to_numpy())).any():
                findings["placeholder_value", name] = int(blank.sum())
                emptied.append(frame[name].set(pl.Series(blank), None))
        return frame.with_columns(emptied), findings

    def decision_inputs(self, X: Any, flags: Mapping[str, str]) -> tuple[DecisionInputs, Findings]:
        if not flags:
            return {}, Counter()
        places = {column_name(place): place for place in range(self.width)}
        for name, flag in flags.items():
            if name not in places:
                raise CostfitError(
                    f"{flag} is {quote(name)}, which is neither a number nor a column of X. Pass X as a "
                    f"frame, or name one of the array's columns, x0 to x{self.width - 1}."
                )
        wanted = [places[name] for name in flags]
        return read_decision_inputs(Table(number_frame(X[:, wanted], wanted), "X"), flags, Schema(()))


def collected(X: Any) -> Any:
    """An Arrow stream as a frame, since X is looked at more than once. Anything else stays as it is."""
    return read_stream(X) if is_stream(X) else X


def learn_reader(
    X: Any, y: Floats, weight: Floats, group: Ints | None, given: Roles, trend_only: Sequence[str]
) -> tuple[FrameReader | ArrayReader, Ints | None, list[Notice]]:
    """The reader for a training X, its groups, and what looks wrong."""
    if not hasattr(X, "columns"):
        reader, notices = _learn_array(X, weight)
        return reader, group, notices
    table = read_table(X)
    # Roles are inferred beside a target, weights and groups, so lend the frame those, under unused names.
    target, weights, groups = (name + "'" * max(map(len, table.frame.columns)) for name in "ywg")
    varied = y if np.ptp(y[weight > 0]) else np.arange(len(y))
    lent = [pl.Series(target, varied), pl.Series(weights, weight)]
    lent += [] if group is None else [pl.Series(groups, group)]
    roles = Roles(
        target,
        group=None if group is None else groups,
        numeric=[target],
        weight=weights,
        drop=list(given.reader.flags),
        reader=ResponseReader(quantity=True),
        decision_inputs=given.decision_inputs,
        trend_only=trend_only,
    )
    prepared = prepare(replace(table, frame=table.frame.hstack(lent)), roles)
    # The parts of a date are in `coef_names_`, and an estimator has no --drop to advise.
    notices = [it for it in prepared.notices if it.code != "date_parts" and quote(target) not in it.message]
    if group is None and prepared.sample.group is not None:
        group = np.zeros(len(y), np.int64)
        group[weight > 0] = prepared.sample.group
    return FrameReader(prepared.schema, table.frame.columns), group, notices


def _learn_array(X: Any, weight: Floats) -> tuple[ArrayReader, list[Notice]]:
    """Only plain codes such as -999 are blank, since an array has no --numeric to keep other values."""
    columns = _varied_columns(X, weight)
    rules = {name: it for name, values in columns.items() if (it := find_placeholders(values, strict=True))}
    seen = {name: (rule, columns[name], False) for name, rule in rules.items() if rule.seen}
    notices = [replace(it, advice="If it is real, rescale the column.") for it in placeholder_notices(seen)]
    columns |= {name: values[~rule.among(values)] for name, (rule, values, _) in seen.items()}
    return ArrayReader(X.shape[1], rules), notices + implausible_values(columns)


def _varied_columns(X: Any, weight: Floats) -> dict[str, Floats]:
    """The rows that count, without a sparse matrix's columns of 0 and 1."""
    places: Any = range(X.shape[1])
    if issparse(X):
        places = np.flatnonzero(~are_indicators(X))
        check_dense_fit(X.shape[0], len(places))
        X = X[:, places].toarray(order="F")
    return {column_name(place): column[weight > 0] for place, column in zip(places, X.T, strict=True)}


def are_indicators(X: Any) -> Any:
    """For each column of a CSR matrix without repeated entries, whether it holds only 0 and 1."""
    return np.bincount(X.indices[(X.data != 0) & (X.data != 1)], minlength=X.shape[1]) == 0


def column_name(place: int) -> str:
    return f"x{place}"


def number_frame(X: Any, places: Any) -> pl.DataFrame:
    """Every column of X, under the name of its place."""
    values = X.toarray(order="F") if issparse(X) else X
    return pl.DataFrame(dict(zip(map(column_name, places), values.T, strict=True)), nan_to_null=True)


def check_dense_fit(rows: int, columns: int) -> None:
    check_memory(
        COPIES_IN_A_FIT * 8 * rows * columns,
        f"Making {columns:,} sparse columns dense",
        "Only one-hot columns stay compact, in linear and spline models. Keep fewer columns, pass the "
        "categories as text in a frame, or use costfit.cv_path.",
    )
