"""Why a row got its prediction: as numbers for an analyst, and as words for the person concerned."""

import numpy as np
import polars as pl

from costfit.columns.labels import Labels
from costfit.columns.schema import Rule, Schema
from costfit.learners.scorer import Scorer
from costfit.support.arrays import Floats, Ints, Mask

CONTRIBUTIONS = 3
# A column that moves the score by less than this share of the row's largest move is no reason.
NEGLIGIBLE = 1e-6


class LikeliestClass(Scorer, frozen=True):
    """For the rows of one batch: the score of each row's own class, above the mean of all classes."""

    whole: Scorer
    picked: Ints

    def for_rows(self, rows: Ints) -> "LikeliestClass":
        return LikeliestClass(self.whole, self.picked[rows])

    def score(self, features: pl.DataFrame) -> Floats:
        scores = self.whole.score(features)
        return scores[np.arange(len(scores)), self.picked] - scores.mean(axis=1)

    def contributions(self, features: pl.DataFrame) -> dict[str, Floats]:
        totals = {name: np.zeros(features.height) for name in self.whole.columns}
        for number, part in enumerate(self.whole.parts):
            for name, amounts in part.contributions(features).items():
                totals[name] += amounts * ((self.picked == number) - 1 / len(self.whole.parts))
        return totals

    def typical(self) -> dict[str, float | str | None]:
        return self.whole.typical()


def largest_contributions(scorer: Scorer, features: pl.DataFrame) -> list[pl.Series]:
    """For each row, the columns that move its score furthest from an average row's, and by how much."""
    parts = scorer.contributions(features)
    if not parts:
        return []
    names, amounts = pl.Series(list(parts)), np.column_stack(list(parts.values()))
    largest = np.argsort(-np.abs(amounts), axis=1, kind="stable")[:, :CONTRIBUTIONS]
    columns = []
    for rank, places in enumerate(largest.T, start=1):
        columns.append(names.gather(places).alias(f"reason_{rank}"))
        columns.append(pl.Series(f"contribution_{rank}", amounts[np.arange(len(places)), places]))
    return columns


def reasons_for(
    scorer: Scorer, schema: Schema, labels: Labels, features: pl.DataFrame, count: int
) -> list[pl.Series]:
    """`why_1` onwards: what raises each row's prediction most, with its value and the typical one."""
    typical, rules = scorer.typical(), {rule.name: rule for rule in schema.columns}
    names, chosen = _adverse_columns(scorer, features, count)
    columns = []
    for number, places in enumerate(chosen.T, start=1):
        texts = np.full(features.height, None, dtype=object)
        for place in np.unique(places[places >= 0]):
            name, rows = names[place], np.flatnonzero(places == place)
            texts[rows] = _phrases(rules[name], labels, features.get_column(name).gather(rows), typical[name])
        columns.append(pl.Series(f"why_{number}", texts.tolist(), pl.String))
    return columns


def _phrases(rule: Rule, labels: Labels, values: pl.Series, typical: float | str | None) -> list[str]:
    def spelled(value: float | str | None) -> str:
        return "missing" if value is None else labels.value(rule.name, rule.spell(value))

    cells, usual = values.to_list(), spelled(typical)
    words = {cell: spelled(cell) for cell in set(cells)}
    words |= {
        cell: f"{cell:.10g}" for cell, text in words.items() if text == usual and isinstance(cell, float)
    }
    phrases = {
        cell: f"{labels.column(rule.name)} is {text} (typical: {usual})" for cell, text in words.items()
    }
    return [phrases[cell] for cell in cells]


def _adverse_columns(scorer: Scorer, features: pl.DataFrame, count: int) -> tuple[list[str], Ints]:
    """For each row, up to `count` columns by their contribution, and −1 beyond those.

    A column counts only if the score would also fall were its value the typical one.
    """
    chosen = np.full((features.height, count), -1)
    if not (parts := scorer.contributions(features)) or not features.height:
        return [], chosen
    names, left = list(parts), np.column_stack(list(parts.values()))
    least, score = NEGLIGIBLE * np.abs(left).max(axis=1), scorer.score(features)
    found, rows = np.zeros(features.height, int), np.arange(features.height)
    while len(rows := rows[(found[rows] < count) & (left[rows].max(axis=1) > least[rows])]):
        best, tried, typical = left[rows].argmax(axis=1), features[rows], scorer.typical()
        swapped = {name: tried.get_column(name) for name in tried.columns}
        for place in np.unique(best):
            swapped[names[place]] = _set_where(swapped[names[place]], best == place, typical[names[place]])
        own = scorer.for_rows(rows) if isinstance(scorer, LikeliestClass) else scorer
        adverse = score[rows] - own.score(pl.DataFrame(swapped)) > least[rows]
        chosen[rows[adverse], found[rows[adverse]]] = best[adverse]
        found[rows[adverse]] += 1
        left[rows, best] = 0
    return names, chosen


def _set_where(column: pl.Series, rows: Mask, value: float | str | None) -> pl.Series:
    column = column.alias("")
    if isinstance(column.dtype, pl.Enum) and value is not None and value not in column.dtype.categories:
        column = column.cast(pl.Enum([*column.dtype.categories, str(value)]))
    return (
        pl.Series([value], dtype=column.dtype).new_from_index(0, len(rows)).zip_with(pl.Series(rows), column)
    )
