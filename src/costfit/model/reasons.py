"""Why a row got its prediction: as numbers for an analyst, and as words for the person concerned."""

import numpy as np
import polars as pl

from costfit.columns.encoding import CategoryEncoding
from costfit.columns.labels import Labels
from costfit.columns.schema import Rule
from costfit.learners.points.scorer import PointsScorer
from costfit.learners.scorer import Scorer
from costfit.model.card import in_points
from costfit.model.drivers import typical_rows
from costfit.model.saved import SavedModel
from costfit.policies.choosing import Choosing
from costfit.policies.policy import Policy
from costfit.support.arrays import Floats, Ints, Mask

CONTRIBUTIONS = 3
# A column that moves the score by less than this share of the row's largest move is no reason.
NEGLIGIBLE = 1e-6

Cell = float | str | None


class WeightedClasses(Scorer, frozen=True):
    """For the rows of one batch: a sum of the classes' scores, with each row's own weights."""

    whole: Scorer
    weights: Floats

    def for_rows(self, rows: Ints) -> "WeightedClasses":
        return WeightedClasses(self.whole, self.weights[rows])

    def score(self, features: pl.DataFrame) -> Floats:
        return np.vecdot(self.whole.score(features), self.weights)

    def contributions(self, features: pl.DataFrame) -> dict[str, Floats]:
        totals = {name: np.zeros(features.height) for name in self.whole.columns}
        for number, part in enumerate(self.whole.parts):
            for name, contributions in part.contributions(features).items():
                totals[name] += contributions * self.weights[:, number]
        return totals

    def typical(self) -> dict[str, float | str | None]:
        return self.whole.typical()


def largest_contributions(scorer: Scorer, features: pl.DataFrame, prediction: Floats) -> list[pl.Series]:
    """For each row, the columns that move its score furthest from an average row's, and by how much."""
    if prediction.ndim == 2:  # the likeliest class, above the mean of all
        classes = prediction.shape[1]
        scorer = WeightedClasses(scorer, np.eye(classes)[prediction.argmax(axis=1)] - 1 / classes)
    parts = scorer.contributions(features)
    if not parts:
        return []
    names, contributions = pl.Series(list(parts)), np.column_stack(list(parts.values()))
    largest = np.argsort(-np.abs(contributions), axis=1, kind="stable")[:, :CONTRIBUTIONS]
    columns = []
    for rank, places in enumerate(largest.T, start=1):
        columns.append(names.gather(places).alias(f"reason_{rank}"))
        columns.append(pl.Series(f"contribution_{rank}", contributions[np.arange(len(places)), places]))
    return columns


def reasons_for(
    model: SavedModel, decision: Policy, features: pl.DataFrame, prediction: Floats, count: int
) -> list[pl.Series]:
    """`why_1` onwards: what raises each row's prediction most or, of classes, speaks most for its action."""
    scorer: Scorer = model.scorer
    if isinstance(decision, Choosing) and scorer.columns:
        usual = model.calibrator.apply(scorer.score(typical_rows(scorer)) - model.shift)
        scorer = WeightedClasses(scorer, decision.case_for_actions(prediction, usual))
    if isinstance(scorer, PointsScorer):
        names, chosen = _scoring_columns(scorer, features, count)
    else:
        names, chosen = _adverse_columns(scorer, features, count)
    bands = model.scorer.bands()
    rules, typical, columns = {rule.name: rule for rule in model.schema.columns}, scorer.typical(), []
    for number, places in enumerate(chosen.T, start=1):
        texts = np.full(features.height, None, dtype=object)
        for place in np.unique(places[places >= 0]):
            name, rows = names[place], np.flatnonzero(places == place)
            values = features.get_column(name).alias("").gather(rows)
            if isinstance(scorer, PointsScorer):
                phrases = _with_points(rules[name], model.labels, values.unique(), scorer)
            elif name in bands:
                phrases = _in_bands(model.labels, values.unique(), bands[name])
            else:
                phrases = _with_typical(rules[name], model.labels, values.unique(), typical[name])
            texts[rows] = [phrases[cell] for cell in values.to_list()]
        columns.append(pl.Series(f"why_{number}", texts.tolist(), pl.String))
    return columns


def _spelled(rule: Rule, labels: Labels, value: Cell) -> str:
    return "missing" if value is None else labels.value(rule.name, rule.spell(value))


def _with_typical(rule: Rule, labels: Labels, values: pl.Series, typical: Cell) -> dict[Cell, str]:
    usual = _spelled(rule, labels, typical)
    words = {cell: _spelled(rule, labels, cell) for cell in values.to_list()}
    words |= {
        cell: f"{cell:.10g}" for cell, text in words.items() if text == usual and isinstance(cell, float)
    }
    return {cell: f"{labels.column(rule.name)} is {text} (typical: {usual})" for cell, text in words.items()}


def _in_bands(labels: Labels, values: pl.Series, bands: CategoryEncoding) -> dict[Cell, str]:
    name, usual = labels.column(bands.name), bands.band_of(bands.median)
    return {
        cell: f"{name} is {'missing' if cell is None else bands.band_of(cell)} (typical: {usual})"
        for cell in values.to_list()
    }


def _with_points(rule: Rule, labels: Labels, values: pl.Series, card: PointsScorer) -> dict[Cell, str]:
    least = min(card.possible_points(rule.name))
    beside = f"; the least is {least}" if least else ""
    return {
        cell: f"{labels.column(rule.name)} is {_spelled(rule, labels, cell)} ({in_points(points)}{beside})"
        for cell, points in zip(values.to_list(), card.points_for(values).tolist(), strict=True)
    }


def _scoring_columns(card: PointsScorer, features: pl.DataFrame, count: int) -> tuple[list[str], Ints]:
    """For each row, up to `count` columns by their points above the least that they can give, then −1."""
    names = list(dict.fromkeys(condition.column for condition in card.conditions))
    points = np.zeros((features.height, max(count, len(names))), int)
    for place, name in enumerate(names):
        points[:, place] = card.points_for(features.get_column(name)) - min(card.possible_points(name))
    order = np.argsort(-points, axis=1, kind="stable")[:, :count]
    return names, np.where(np.take_along_axis(points, order, axis=1) > 0, order, -1)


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
        own = scorer.for_rows(rows) if isinstance(scorer, WeightedClasses) else scorer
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
