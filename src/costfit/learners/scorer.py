"""What every fitted kind of model can do, and the names of its terms.

Scorers are plain data, and are saved in model.json.
"""

import json
from collections import Counter
from collections.abc import Sequence
from typing import Any, Literal

import numpy as np
import polars as pl
from msgspec import Struct

from costfit.columns.encoding import MISSING_LEVEL, CategoryEncoding, Encoding
from costfit.errors import Findings
from costfit.support.arrays import Floats, Ints


class Coefficient(Struct, frozen=True, gc=False):
    """One term of a score that is a sum of straight lines and levels, in the table's own units."""

    column: str
    kind: Literal["number", "level", "missing", "product"]
    value: float
    spread: float
    """The standard deviation, over training rows, of what the value multiplies."""
    level: str | None = None
    share: float = 1.0
    """The share of training rows that have this level, or this gap."""
    fractional: bool = False
    """Whether a number takes values other than whole ones."""
    factors: tuple["Coefficient", ...] = ()
    """The two numbers or levels that a product multiplies."""
    is_base: bool = False
    """Whether the column's other levels are compared with this one, though it may not be the commonest."""


class Curve(Struct, frozen=True):
    """How the score moves with one column, measured from the score of an average row."""

    column: str
    x: tuple[float, ...] | tuple[str, ...]
    effect: tuple[float, ...]
    importance: float
    """The standard deviation of the column's contribution over training rows."""
    shares: tuple[float, ...] = ()
    """For a category, the share of training rows at each level."""


class Scorer(Struct, frozen=True, tag_field="kind", forbid_unknown_fields=True):
    """Typed columns in, a raw score out: a log odds for an outcome, the prediction for a quantity.

    A subclass checks in `__post_init__` that its fields agree, so that a damaged file fails on loading.
    """

    @property
    def columns(self) -> list[str]:
        """The names of the columns that it reads."""
        raise NotImplementedError

    @property
    def parts(self) -> tuple["Scorer", ...]:
        """A scorer for each score that a row has."""
        return (self,)

    def score(self, features: pl.DataFrame) -> Floats:
        raise NotImplementedError

    @classmethod
    def score_by_fold(cls, refits: Sequence[Any], fold: Ints, features: pl.DataFrame) -> Floats:
        """Each row's score from the refit of its own fold. A subclass may know a quicker way."""
        rows = [np.flatnonzero(fold == number) for number in range(len(refits))]
        found = np.concatenate([each.score(features[own]) for each, own in zip(refits, rows, strict=True)])
        return found[np.argsort(np.concatenate(rows))]

    def from_parts(self, scores: Floats) -> Floats:
        """The scores that go with those of `parts`, which stand in a column each."""
        return scores

    @property
    def average(self) -> float:
        """The mean score of the training rows. Contributions and curves are measured from it."""
        return 0.0

    def contributions(self, features: pl.DataFrame) -> dict[str, Floats]:
        """How far each column moves each row's score from that of an average row."""
        raise NotImplementedError

    def typical(self) -> dict[str, float | str | None]:
        """Each column's median, or its commonest level, in training."""
        return {}

    def bands(self) -> dict[str, CategoryEncoding]:
        """The numbers that it reads in bands."""
        return {name: each for part in self.parts if part is not self for name, each in part.bands().items()}

    def surprises(self, features: pl.DataFrame) -> Findings:
        """Rows that hold what training never saw, counted by warning code and column."""
        return Counter()

    def intercept(self) -> float | None:
        """The constant that goes with `coefficients`, if the score has one."""
        return None

    def coefficients(self) -> list[Coefficient]:
        """The terms that one number describes."""
        return []

    def products(self) -> list[Coefficient]:
        """The terms by which one column's effect differs with another's value."""
        return []

    def curves(self) -> list[Curve]:
        """The effects that need a picture. Refits of one model use the same `x`."""
        return []


class EncodedScorer(Scorer, frozen=True):
    """A scorer that reads its columns through an `encoding`."""

    @property
    def encoding(self) -> Encoding:
        raise NotImplementedError

    @property
    def columns(self) -> list[str]:
        return self.encoding.names

    def typical(self) -> dict[str, float | str | None]:
        return self.encoding.typical()

    def bands(self) -> dict[str, CategoryEncoding]:
        return {each.name: each for each in self.encoding.categories if each.cuts is not None}

    def surprises(self, features: pl.DataFrame) -> Findings:
        return self.encoding.surprises(features)


def indicator_spread(share: float) -> float:
    """The standard deviation of a 0/1 column that is 1 in this share of rows."""
    return max(share * (1 - share), 0.0) ** 0.5


def all_terms(scorer: Scorer) -> list[Coefficient]:
    return [*scorer.coefficients(), *scorer.products()]


def term_names(terms: Sequence[Coefficient]) -> list[str]:
    """A distinct name for each term: `age`, `ward=B`, `sodium=(missing)`, `age:ward=B`.

    Where a column called `a=b` meets level b of a, the level is quoted.
    """
    taken = {term.column for term in terms if term.kind == "number"}
    names = []
    for term in terms:
        name = term.column
        if term.kind == "product":
            name = ":".join(term_names(term.factors))
            while name in taken:
                name = json.dumps(name, ensure_ascii=False)
            taken.add(name)
        elif term.kind != "number":
            level = MISSING_LEVEL if term.level is None else term.level
            while (name := f"{term.column}={level}") in taken:
                level = json.dumps(level, ensure_ascii=False)
            taken.add(name)
        names.append(name)
    return names
