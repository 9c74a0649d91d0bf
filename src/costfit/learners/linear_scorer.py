"""A score that adds up one straight line for each number and one effect for each level."""

from collections import Counter
from collections.abc import Iterator

import numpy as np
import polars as pl

from costfit.columns.encoding import UNSEEN, Encoding
from costfit.learners.interactions.saved import Interaction
from costfit.learners.scorer import Coefficient, Scorer
from costfit.support.arrays import Floats


class LinearScorer(Scorer, frozen=True, tag="linear"):
    """base + Σ slope · (x − centre) + Σ missing and level effects, in the encoding's order, + Σ products."""

    encoding: Encoding
    base: float
    slopes: tuple[float, ...]
    missing_effects: tuple[float, ...]
    level_effects: tuple[tuple[float, ...], ...]
    interactions: tuple[Interaction, ...] = ()

    def __post_init__(self) -> None:
        if not len(self.slopes) == len(self.missing_effects) == len(self.encoding.numbers):
            raise ValueError("each number needs one slope and one missing effect")
        if list(map(len, self.level_effects)) != [len(each.levels) for each in self.encoding.categories]:
            raise ValueError("each level needs one effect")
        for each in self.interactions:
            each.check(self.encoding)

    @property
    def columns(self) -> list[str]:
        return self.encoding.names

    def score(self, features: pl.DataFrame) -> Floats:
        score = np.full(features.height, self.base)
        for part in self._number_parts(features):
            score += part
        for category, effects in zip(self.encoding.categories, self.level_effects, strict=True):
            score += _look_up(effects)[category.codes(features)]
        for each in self.interactions:
            score += each.at(self.encoding, features)
        return score

    @property
    def average(self) -> float:
        levels = sum(term.value * term.share for term in self.coefficients() if term.kind != "number")
        return self.base + levels + sum(each.mean for each in self.interactions)

    def contributions(self, features: pl.DataFrame) -> dict[str, Floats]:
        parts = {}
        numbers = zip(self.encoding.numbers, self.missing_effects, self._number_parts(features), strict=True)
        for number, effect, part in numbers:
            parts[number.name] = part - effect * number.missing_share
        for category, effects in zip(self.encoding.categories, self.level_effects, strict=True):
            centred = np.array(effects) - np.dot(effects, category.shares)
            parts[category.name] = _look_up(centred)[category.codes(features)]
        for each in self.interactions:
            half = (each.at(self.encoding, features) - each.mean) / 2
            for name in each.columns:
                parts[name] += half
        return parts

    def _number_parts(self, features: pl.DataFrame) -> Iterator[Floats]:
        for some, parts in self.encoding.centred(features):
            parts *= np.array(self.slopes[some])[:, None]
            if any(effects := self.missing_effects[some]):
                for part, effect, number in zip(parts, effects, self.encoding.numbers[some], strict=True):
                    if effect and features.get_column(number.name).null_count():
                        part += effect * number.missing(features)
            yield from parts

    def typical(self) -> dict[str, float | str | None]:
        return self.encoding.typical()

    def surprises(self, features: pl.DataFrame) -> Counter[tuple[str, str]]:
        return self.encoding.surprises(features)

    def intercept(self) -> float:
        return self.base - float(np.dot(self.slopes, [number.centre for number in self.encoding.numbers]))

    def coefficients(self) -> list[Coefficient]:
        terms = []
        for number, slope, gap in zip(self.encoding.numbers, self.slopes, self.missing_effects, strict=True):
            terms.append(
                Coefficient(number.name, "number", slope, number.spread, fractional=number.fractional)
            )
            if share := number.missing_share:
                terms.append(Coefficient(number.name, "missing", gap, _spread(share), share=share))
        for category, effects in zip(self.encoding.categories, self.level_effects, strict=True):
            terms += [
                Coefficient(category.name, "level", effect, _spread(share), level, share)
                for level, effect, share in zip(category.levels, effects, category.shares, strict=True)
            ]
        return terms

    def products(self) -> list[Coefficient]:
        return [term for each in self.interactions for term in each.terms(self.encoding)]


def _look_up(effects: Floats | tuple[float, ...]) -> Floats:
    """Effects by code, with none for an unseen level."""
    table = np.empty(len(effects) + 1)
    table[:-1], table[UNSEEN] = effects, 0.0
    return table


def _spread(share: float) -> float:
    return max(share * (1 - share), 0.0) ** 0.5
