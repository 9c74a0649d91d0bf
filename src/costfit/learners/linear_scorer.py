"""A score that adds up a straight line for each number, an effect for each level, and any interactions."""

from collections.abc import Iterator, Sequence
from itertools import product
from math import prod, sqrt
from typing import Any

import numpy as np
import polars as pl
from msgspec import Struct

from costfit.columns.encoding import UNSEEN, CategoryEncoding, Encoding, NumberEncoding
from costfit.learners.scorer import Coefficient, EncodedScorer, indicator_spread
from costfit.support.arrays import Floats, Ints

Side = NumberEncoding | CategoryEncoding


def sides_of(encoding: Encoding, columns: tuple[str, str]) -> list[Side]:
    sides: list[Side] = [*encoding.numbers, *encoding.categories]
    return [side for name in columns for side in sides if side.name == name]


def size_of(side: Side) -> int:
    return len(side.levels) if isinstance(side, CategoryEncoding) else 1


def cells_of(sides: list[Side], features: pl.DataFrame) -> tuple[Ints, Floats]:
    """Each row's place among the pairs of levels, or UNSEEN, and the product of its centred numbers."""
    cell, value = np.zeros(features.height, np.int32), np.ones(features.height)
    for side in sides:
        if isinstance(side, CategoryEncoding):
            codes = side.codes(features)
            cell = np.where((cell == UNSEEN) | (codes == UNSEEN), UNSEEN, cell * len(side.levels) + codes)
        else:
            value *= side.filled(features) - side.centre
    return cell, value


class Interaction(Struct, frozen=True, forbid_unknown_fields=True):
    """The effect at a row's levels, times its centred numbers. A row with an unseen level gets nothing."""

    columns: tuple[str, str]
    effects: tuple[float, ...]
    """One for each pair of levels, the second column's changing fastest. A number counts as one level."""
    shares: tuple[float, ...]
    """Of the training rows, at each of those."""
    mean: float
    """Of its part in the score, over the training rows."""

    def check(self, encoding: Encoding) -> None:
        sides = sides_of(encoding, self.columns)
        if len({side.name for side in sides}) != 2:
            raise ValueError("an interaction needs two of the model's columns")
        if not len(self.effects) == len(self.shares) == prod(map(size_of, sides)) or min(self.shares) < 0:
            raise ValueError("an interaction needs an effect and a share for each pair of levels")

    def at(self, encoding: Encoding, features: pl.DataFrame) -> Floats:
        cell, value = cells_of(sides_of(encoding, self.columns), features)
        return np.where(cell == UNSEEN, 0.0, np.array(self.effects)[cell] * value)

    def terms(self, encoding: Encoding) -> list[Coefficient]:
        sides = sides_of(encoding, self.columns)
        spread = prod(side.spread for side in sides if isinstance(side, NumberEncoding))
        pairs = product(*map(_factors, sides))
        return [
            Coefficient(self.columns[0], "product", effect, spread * sqrt(share), share=share, factors=pair)
            for pair, effect, share in zip(pairs, self.effects, self.shares, strict=True)
        ]


def _factors(side: Side) -> list[Coefficient]:
    if isinstance(side, NumberEncoding):
        return [Coefficient(side.name, "number", 1.0, side.spread, fractional=side.fractional)]
    return [Coefficient(side.name, "level", 1.0, 0.0, level) for level in side.levels]


class LinearScorer(EncodedScorer, frozen=True, tag="linear"):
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

    def score(self, features: pl.DataFrame) -> Floats:
        score = np.full(features.height, self.base)
        for part in self._number_parts(features):
            score += part
        for codes, effects in zip(self.encoding.codes_in_turn(features), self.level_effects, strict=True):
            score += _look_up(effects)[codes]
        for each in self.interactions:
            score += each.at(self.encoding, features)
        return score

    @classmethod
    def score_by_fold(cls, refits: Sequence[Any], fold: Ints, features: pl.DataFrame) -> Floats:
        """Refits that share an encoding read each column once."""
        encoding = refits[0].encoding
        if not all(
            type(each) is cls and each.encoding == encoding and not each.interactions for each in refits
        ):
            return super().score_by_fold(refits, fold, features)
        score = np.array([each.base for each in refits])[fold]
        slopes, gaps = np.array([(each.slopes, each.missing_effects) for each in refits]).transpose(1, 2, 0)
        for some, parts in encoding.centred(features):
            score += (parts * slopes[some][:, fold]).sum(axis=0)
        for place in np.flatnonzero(gaps.any(axis=1)).tolist():
            score += gaps[place, fold] * encoding.numbers[place].missing(features)
        for place, codes in enumerate(encoding.codes_in_turn(features)):
            score += np.array([_look_up(each.level_effects[place]) for each in refits])[fold, codes]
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

    def intercept(self) -> float:
        return self.base - float(np.dot(self.slopes, [number.centre for number in self.encoding.numbers]))

    def coefficients(self) -> list[Coefficient]:
        terms = []
        for number, slope, gap in zip(self.encoding.numbers, self.slopes, self.missing_effects, strict=True):
            terms.append(
                Coefficient(number.name, "number", slope, number.spread, fractional=number.fractional)
            )
            if share := number.missing_share:
                terms.append(Coefficient(number.name, "missing", gap, indicator_spread(share), share=share))
        for category, effects in zip(self.encoding.categories, self.level_effects, strict=True):
            name, base, levels = (
                category.name,
                category.base,
                zip(category.levels, effects, category.shares, strict=True),
            )
            terms += [
                Coefficient(
                    name, "level", effect, indicator_spread(share), level, share, is_base=place == base
                )
                for place, (level, effect, share) in enumerate(levels)
            ]
        return terms

    def products(self) -> list[Coefficient]:
        return [term for each in self.interactions for term in each.terms(self.encoding)]


def _look_up(effects: Floats | tuple[float, ...]) -> Floats:
    """Effects by code, with none for an unseen level."""
    table = np.empty(len(effects) + 1)
    table[:-1], table[UNSEEN] = effects, 0.0
    return table
