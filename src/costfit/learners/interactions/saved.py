"""A fitted interaction, as it is saved in model.json."""

from itertools import product
from math import prod, sqrt

import numpy as np
import polars as pl
from msgspec import Struct

from costfit.columns.encoding import UNSEEN, CategoryEncoding, Encoding, NumberEncoding
from costfit.learners.scorer import Coefficient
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
