"""A score that is a weighted mean of other models' scores."""

import math
from collections.abc import Iterator

import numpy as np
import polars as pl

from costfit.columns.encoding import MISSING_LEVEL, Encoding
from costfit.learners.curve_points import CurvePoints, Grids
from costfit.learners.linear_scorer import LinearScorer
from costfit.learners.network.scorer import NetworkScorer
from costfit.learners.scorer import Curve, EncodedScorer, Scorer
from costfit.learners.splines.scorer import SplineScorer
from costfit.learners.trees.scorer import TreeScorer
from costfit.support.arrays import Floats

Member = LinearScorer | SplineScorer | TreeScorer | NetworkScorer


class BlendScorer(EncodedScorer, frozen=True, tag="blend"):
    """With several scores a row, `score` has a column for each class."""

    encoding: Encoding
    members: tuple[tuple[Member, ...], ...]
    """Each is one scorer, or one for each class. A network gives all the classes at once."""
    shares: tuple[float, ...]
    grids: Grids
    importances: tuple[tuple[float, ...], ...]
    """For each score and each column, the standard deviation of its contribution."""

    def __post_init__(self) -> None:
        if len(self.shares) != len(self.members) or not math.isclose(sum(map(abs, self.shares)), 1):
            raise ValueError("each member needs a share, and the shares must add up to 1")
        if not self.importances or any(len(_parts(own)) != len(self.importances) for own in self.members):
            raise ValueError("each member must give every score")
        if any(set(each.columns) != set(self.columns) for own in self.members for each in own):
            raise ValueError("the members must read the same columns")
        for own in self.importances:
            CurvePoints(self.encoding, self.grids).check(own)

    @property
    def parts(self) -> tuple[Scorer, ...]:
        if len(self.importances) == 1:
            return (self,)
        return tuple(
            BlendScorer(self.encoding, tuple((each,) for each in members), self.shares, self.grids, (own,))
            for own, *members in zip(self.importances, *map(_parts, self.members), strict=True)
        )

    def weighted(self) -> Iterator[tuple[float, Member]]:
        """The members of a blend that gives one score."""
        return ((share, member) for share, (member,) in zip(self.shares, self.members, strict=True))

    def score(self, features: pl.DataFrame) -> Floats:
        scores = np.zeros((features.height, len(self.importances)))
        for share, own in zip(self.shares, self.members, strict=True):
            scores += share * np.column_stack([each.score(features) for each in own])
        return scores if len(self.importances) > 1 else scores[:, 0]

    @property
    def average(self) -> float:
        return sum(share * member.average for share, member in self.weighted())

    def contributions(self, features: pl.DataFrame) -> dict[str, Floats]:
        totals = {name: np.zeros(features.height) for name in self.columns}
        for share, member in self.weighted():
            for name, part in member.contributions(features).items():
                totals[name] += share * part
        return totals

    def curves(self) -> list[Curve]:
        """The weighted mean of the members' curves, lines and levels."""
        points = CurvePoints(self.encoding, self.grids)
        flat = {place: np.zeros(len(values)) for place, values in enumerate(points.values)}
        shown = {curve.column: curve for curve in points.curves(flat, self.importances[0])}
        totals = dict(zip(self.columns, flat.values(), strict=True))
        for share, member in self.weighted():
            for own in (*member.curves(), *self._terms_as_curves(member)):
                if own.column in shown:
                    totals[own.column] += share * _at(own, shown[own.column])
        return points.curves(flat, self.importances[0])

    def _terms_as_curves(self, member: Member) -> Iterator[Curve]:
        numbers = {
            each.name: (each, grid) for each, grid in zip(self.encoding.numbers, self.grids, strict=True)
        }
        levels: dict[str, list[tuple[str, float, float]]] = {}
        for term in member.coefficients():
            if term.kind == "number":
                number, grid = numbers[term.column]
                yield Curve(term.column, grid, tuple(term.value * (x - number.centre) for x in grid), 0.0)
            elif term.kind == "level":
                level = MISSING_LEVEL if term.level is None else term.level
                levels.setdefault(term.column, []).append((level, term.value, term.share))
        for column, own in levels.items():
            names, values, shares = zip(*own, strict=True)
            yield Curve(column, names, tuple(np.subtract(values, np.dot(values, shares))), 0.0, shares)


def _parts(scorers: tuple[Member, ...]) -> list[Member]:
    return [part for each in scorers for part in each.parts]  # type: ignore[misc]


def _at(curve: Curve, wanted: Curve) -> Floats:
    if not wanted.shares:
        return np.interp(np.array(wanted.x, dtype=float), np.array(curve.x, dtype=float), curve.effect)
    effects = dict(zip(curve.x, curve.effect, strict=True))
    return np.array([effects.get(level, 0.0) for level in wanted.x])
