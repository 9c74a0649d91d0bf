"""The columns of a penalised problem that stand for an interaction."""

from functools import partial
from math import prod
from typing import Self

import numpy as np
import polars as pl
import scipy.sparse as sp
from msgspec import Struct
from msgspec.structs import replace

from costfit.columns.encoding import UNSEEN, CategoryEncoding, Encoding, NumberEncoding
from costfit.columns.sample import Sample
from costfit.errors import CostfitError
from costfit.learners.linear_scorer import Interaction, LinearScorer, Side, cells_of, sides_of, size_of
from costfit.learners.protocol import Source
from costfit.support.arrays import Floats
from costfit.tables.cells import quote

MAX_PRODUCTS = 2_000  # with more, nobody can read the effects, and few have the rows to be estimated


class Products(Struct, frozen=True):
    """A column for each pair of levels, which holds the product of the standardised numbers, if any."""

    sides: list[Side]
    shares: Floats
    means: Floats
    """Over the training rows, of what each effect multiplies."""

    @classmethod
    def learn(cls, sides: list[Side], sample: Sample) -> Self:
        cell, value = cells_of(sides, sample.features)
        share, size = sample.weight / sample.weight.sum() * (cell != UNSEEN), prod(map(size_of, sides))
        shares, means = (
            np.bincount(cell.clip(0), each, size).astype(float) for each in (share, share * value)
        )
        return cls(sides, shares, means)

    def __len__(self) -> int:
        return len(self.shares)

    @property
    def names(self) -> tuple[str, str]:
        return self.sides[0].name, self.sides[1].name

    @property
    def of_numbers(self) -> bool:
        return all(isinstance(side, NumberEncoding) for side in self.sides)

    @property
    def _unit(self) -> float:
        return prod(side.spread or 1.0 for side in self.sides if isinstance(side, NumberEncoding))

    def columns(self, features: pl.DataFrame) -> sp.csr_array:
        cell, value = cells_of(self.sides, features)
        known = cell != UNSEEN
        entries = value[known] / self._unit, cell[known], np.append(0, np.cumsum(known))
        return sp.csr_array(entries, shape=(features.height, len(self)))

    def added_to(self, scorer: LinearScorer, coef: Floats) -> LinearScorer:
        """The scorer with this interaction.

        What the effects have in common over a category's levels moves to the other column's own terms. That
        changes no score, and makes each of those terms the effect on average over the category.
        """
        encoding, table = scorer.encoding, (coef / self._unit).reshape([size_of(side) for side in self.sides])
        base, slopes, levels = scorer.base, list(scorer.slopes), list(scorer.level_effects)
        for side, other in (self.sides, self.sides[::-1]):
            if isinstance(side, CategoryEncoding):
                common = np.array(side.shares) @ table
                table = table - common
                if isinstance(other, NumberEncoding):
                    slopes[encoding.numbers.index(other)] += float(common[0])
                else:
                    place, mean = encoding.categories.index(other), float(common @ other.shares)
                    levels[place] = tuple((levels[place] + common - mean).tolist())
                    base += mean  # so that an unseen level of either column keeps it
            table = table.T
        effects = table.ravel()
        own = Interaction(
            self.names, tuple(effects.tolist()), tuple(self.shares.tolist()), float(effects @ self.means)
        )
        return replace(
            scorer,
            base=base,
            slopes=tuple(slopes),
            level_effects=tuple(levels),
            interactions=(*scorer.interactions, own),
        )


def learn_products(
    source: Source, encoding: Encoding, pairs: tuple[tuple[str, str], ...]
) -> tuple[Products, ...]:
    sides = [sides_of(encoding, pair) for pair in pairs]
    sizes = [prod(map(size_of, each)) for each in sides]
    if sum(sizes) > MAX_PRODUCTS:
        first, second = pairs[int(np.argmax(sizes))]
        raise CostfitError(
            f"--interact asks for {sum(sizes):,} product columns, and the limit is {MAX_PRODUCTS:,}. "
            f"{quote(first)} with {quote(second)} makes {max(sizes):,} of them. "
            "Merge rare levels, leave a pair out, or give --model trees, which finds interactions itself."
        )
    return tuple(source.inspect(partial(Products.learn, each)) for each in sides)
