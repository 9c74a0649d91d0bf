"""The linear model: one column for each number, gap and level, and a penalty chosen by cross-validation."""

from collections.abc import Mapping
from functools import cached_property, partial
from typing import Self

import numpy as np
import polars as pl
import scipy.sparse as sp
from msgspec import Struct, field
from msgspec.structs import replace

from costfit.columns.encoding import UNSEEN, CategoryEncoding, Encoding, NumberEncoding, Summaries
from costfit.columns.sample import Sample
from costfit.learners.bands import Steps, learn_bands
from costfit.learners.interactions import Products, learn_products
from costfit.learners.linear_scorer import LinearScorer
from costfit.learners.penalised import PenaltyChoice, scorer_of, tune_penalty
from costfit.learners.protocol import Description, Objective, Shape, Source, Tuned
from costfit.learners.scorer import Coefficient, Scorer
from costfit.learners.trends import Trend, find_trends
from costfit.losses import Loss
from costfit.solvers.design import Design
from costfit.support.arrays import Floats, Ints, Mask
from costfit.support.progress import Progress

# Divided by the number of rows. Too small to move an estimate, it keeps separated classes and twin columns
# finite.
SLIGHT_PENALTY_IN_ROWS = 0.01


class LinearBasis(Struct, frozen=True, dict=True):
    """Centred numbers, an indicator for each that had gaps, steps of bands, levels, and any products."""

    encoding: Encoding
    """Of the columns that are not in bands."""
    unpenalized: tuple[str, ...] = ()
    standardize_levels: bool = False
    directions: Mapping[str, int] = field(default_factory=dict)
    products: tuple[Products, ...] = ()
    trends: Mapping[str, Trend | None] = field(default_factory=dict)
    """What each tested date showed. With None, its slope stays at 0."""
    steps: tuple[Steps, ...] = ()
    centre_levels: bool = False
    """Whether a level that most rows have is measured from 1. That saves cells, and moves the intercept."""

    @classmethod
    def shaped(
        cls, source: Source, loss: Loss, penalty: PenaltyChoice, shape: Shape, curves: bool = False
    ) -> Self:
        summaries, found = source.summaries(), {}
        if dates := {name: month for name, month in shape.dates.items() if name in summaries}:
            found = source.inspect(partial(find_trends, dates=dates, loss=loss, curves=curves))
        trends = {name: found.get(name) for name in dates}
        basis = cls.learn(
            {name: each for name, each in summaries.items() if name not in shape.bands}, penalty
        )
        categories = basis.encoding.categories
        bands = source.inspect(partial(learn_bands, wanted=shape.bands, loss=loss)) if shape.bands else ()
        if loss.variance_power is not None and (categories or bands):
            categories, bands = (source.inspect(partial(_with_bases, each)) for each in (categories, bands))
        encoding = Encoding(basis.encoding.numbers, categories)
        basis = replace(basis, encoding=encoding, steps=tuple(map(Steps.of, bands)))
        products = learn_products(source, basis._with_bands, shape.interactions)
        # Only a ridge on every level makes the optimum unique, and keeps its covariance well conditioned.
        is_tuned_ridge = isinstance(penalty.rule, str) and not (penalty.l1_ratio or penalty.unpenalized)
        centre = is_tuned_ridge and penalty.solver is None and _suits_centring(loss)
        return replace(
            basis, directions=shape.directions, products=products, trends=trends, centre_levels=centre
        )

    @classmethod
    def learn(cls, summaries: Summaries, penalty: PenaltyChoice) -> Self:
        encoding = Encoding.learn(summaries)
        if not penalty.indicators:
            return cls(encoding, penalty.unpenalized)
        # The missing level, which comes last, is a row of zeros. It has no column of its own.
        categories = tuple(
            CategoryEncoding(each.name, each.levels[:size], each.shares[:size])
            for each in encoding.categories
            if (size := len(each.levels) - (None in each.levels))
        )
        return cls(Encoding(encoding.numbers, categories), penalty.unpenalized, standardize_levels=True)

    @property
    def _with_gaps(self) -> list[NumberEncoding]:
        return [number for number in self.encoding.numbers if number.missing_share > 0]

    @property
    def _with_bands(self) -> Encoding:
        return Encoding(
            self.encoding.numbers, (*self.encoding.categories, *(each.bands for each in self.steps))
        )

    @property
    def _step_count(self) -> int:
        return sum(map(len, self.steps))

    @property
    def _sizes(self) -> list[int]:
        return [len(category.levels) for category in self.encoding.categories]

    @cached_property
    def _usual(self) -> list[int]:
        """For each category, the place of the level that is measured from 1, or −1."""
        return [each.majority() if self.centre_levels else -1 for each in self.encoding.categories]

    @property
    def product_count(self) -> int:
        return sum(map(len, self.products))

    @property
    def standardize(self) -> Mask:
        levels = self._step_count + sum(self._sizes)
        sizes = [len(self.encoding.numbers), len(self._with_gaps), levels, *map(len, self.products)]
        of_products = [each.of_numbers or self.standardize_levels for each in self.products]
        return np.repeat([True, False, self.standardize_levels, *of_products], sizes)

    @property
    def penalty_factor(self) -> Floats:
        owners = [number.name for number in (*self.encoding.numbers, *self._with_gaps)]
        owners += [each.bands.name for each in self.steps for _ in range(len(each))]
        owners += [category.name for category in self.encoding.categories for _ in category.levels]
        penalised = [name not in self.unpenalized for name in owners]
        for each in self.products:
            penalised += [any(name not in self.unpenalized for name in each.names)] * len(each)
        return np.array(penalised, dtype=np.float64)

    @property
    def signs(self) -> Floats:
        signs = [self.directions.get(each.name, 0) for each in self.encoding.numbers]
        signs += [0] * len(self._with_gaps)
        for each in self.steps:
            signs += each.signs(self.directions.get(each.bands.name, 0))
        return np.pad(np.array(signs, dtype=np.float64), (0, len(self.standardize) - len(signs)))

    def design(self, features: pl.DataFrame) -> Design:
        numbers, with_gaps = self.encoding.numbers, self._with_gaps
        start = len(numbers) + len(with_gaps)
        dense = np.empty((features.height, start + self._step_count), order="F")
        for steps in self.steps:
            dense[:, start : start + len(steps)] = steps.columns(features)
            start += len(steps)
        for some, block in self.encoding.centred(features):
            dense[:, : len(numbers)][:, some] = block.T
        for index, number in enumerate(with_gaps, start=len(numbers)):
            dense[:, index] = number.missing(features)
        dense[
            :, [index for index, each in enumerate(numbers) if self.trends.get(each.name, "line") is None]
        ] = 0
        design = Design.from_codes(dense, self.encoding.codes(features), self._sizes, self._usual)
        if not self.products:
            return design
        blocks = [design.sparse, *(each.columns(features) for each in self.products)]
        return replace(design, sparse=sp.hstack(blocks, format="csr"))

    def scorer(self, intercept: float, coef: Floats) -> LinearScorer:
        scorer, start = self._additive(intercept, coef), len(coef) - self.product_count
        for each in self.products:
            scorer = each.added_to(scorer, coef[start : start + len(each)])
            start += len(each)
        return scorer

    def plain_terms(self, coef: Floats) -> list[Coefficient]:
        mixed = {name for each in self.products for name in each.names}
        mixed |= {each.bands.name for each in self.steps}
        return [term for term in self._additive(0.0, coef).coefficients() if term.column not in mixed]

    def _additive(self, intercept: float, coef: Floats) -> LinearScorer:
        numbers = self.encoding.numbers
        ends = np.cumsum([len(numbers), len(self._with_gaps), *map(len, self.steps), *self._sizes])
        slopes, gap_effects, *rest = (tuple(part.tolist()) for part in np.split(coef, ends)[:-1])
        of_bands = (each.effects(np.array(own)) for each, own in zip(self.steps, rest, strict=False))
        level_effects = (*rest[len(self.steps) :], *of_bands)
        gap_effect = iter(gap_effects)
        missing_effects = tuple(next(gap_effect) if number.missing_share > 0 else 0.0 for number in numbers)
        intercept -= sum(
            own[usual] for own, usual in zip(level_effects, self._usual, strict=False) if usual >= 0
        )
        return LinearScorer(self._with_bands, float(intercept), slopes, missing_effects, level_effects)


def _suits_centring(loss: Loss) -> bool:
    """It takes an intercept. And the methods for a quantile are quicker on columns of 0 and 1."""
    return loss.has_intercept and not loss.is_pinball


def _with_bases(categories: tuple[CategoryEncoding, ...], sample: Sample) -> tuple[CategoryEncoding, ...]:
    """Each with the level that has most exposure as its base."""
    if sample.offset is None or np.ptp(sample.offset) == 0:
        return categories
    exposure = sample.weight * np.exp(sample.offset)

    def base(codes: Ints) -> int:
        return int(np.bincount(codes.clip(0), exposure * (codes != UNSEEN)).argmax())

    return tuple(replace(each, base=base(each.codes(sample.features))) for each in categories)


class LinearLearner(Struct, frozen=True):
    """Ridge, lasso or elastic net on the columns as they are."""

    penalty: PenaltyChoice
    name: str = "linear"
    shape: Shape = field(default_factory=Shape)

    def tune(self, source: Source, loss: Loss, progress: Progress) -> Tuned:
        basis = LinearBasis.shaped(source, loss, self.penalty, self.shape)
        extra = basis.product_count + sum(len(each.bands.cuts or ()) - 1 for each in basis.steps)
        return replace(self._tune(source, basis, loss, progress), extra_parameters=extra)

    def _tune(self, source: Source, basis: LinearBasis, loss: Loss, progress: Progress) -> Tuned:
        tuned_deviance = loss.variance_power is not None and isinstance(self.penalty.rule, str)
        if not (tuned_deviance and basis.encoding.categories) or basis.standardize_levels:
            return tune_penalty(source, basis, loss, self.penalty, progress)
        # Noisy amounts need a heavy penalty on numbers, which would flatten unscaled levels. So try both.
        fits = [
            tune_penalty(source, replace(basis, standardize_levels=scaled), loss, self.penalty, stretch)
            for scaled, stretch in zip((False, True), progress.divide([1, 1]), strict=True)
        ]
        scaled = int(np.argmin([tuned.tuning.held_out_loss.min() for tuned in fits]))
        return replace(fits[scaled], settings={**fits[scaled].settings, "levels_standardised": scaled})

    def describe(self, tuned: Tuned, folds: str) -> Description:
        description = self.penalty.describe("a linear model", tuned, folds)
        if not self.shape.bands:
            return description
        bands = "Numbers in bands had a coefficient for the step at each cut, and blanks were a band."
        if not all(self.shape.bands.values()):
            bands += (
                " Cuts that were not given were round values that left enough training cases in each band."
            )
        return replace(description, columns=f"{bands} {description.columns}")


def fit_unpenalised(source: Source, loss: Loss, exact: bool = False) -> Scorer:
    """The textbook model, as a yardstick for what tuning buys."""
    basis = LinearBasis(Encoding.learn(source.summaries()), centre_levels=_suits_centring(loss))
    penalty = SLIGHT_PENALTY_IN_ROWS / source.census.weight
    solution = source.minimise(Objective(basis, loss, 0.0), penalty, exact=exact)
    return scorer_of(basis, solution.intercept, solution.coef)
