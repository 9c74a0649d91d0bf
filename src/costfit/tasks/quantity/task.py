"""How a quantity is trained on, calibrated and compared."""

from copy import copy
from functools import partial
from typing import Any, ClassVar, Self

import numpy as np
import polars as pl
from msgspec.structs import replace

from costfit.assess.calibration import Calibration
from costfit.assess.calibrators import Calibrator, Offset, Rate
from costfit.assess.choice import Choice
from costfit.assess.judgement import Judge
from costfit.columns.response import ResponseReader
from costfit.columns.sample import Census, Sample
from costfit.columns.target import Target
from costfit.errors import Refusal
from costfit.learners.protocol import Binning, OutOfFold, Source
from costfit.losses import Absolute, Huber, Loss, Squared
from costfit.options.calls import Settings
from costfit.policies.forecasting import Forecasting
from costfit.report.presentation import Presentation
from costfit.support.arrays import Floats, Ints
from costfit.support.numerics import weighted_quantile
from costfit.tasks.baseline import BaselineForecast
from costfit.tasks.quantity.diagnostics import QuantityDiagnostics
from costfit.tasks.quantity.errors import errors_with_ties
from costfit.tasks.quantity.huber import huber_delta
from costfit.tasks.quantity.judging import QuantityJudge
from costfit.tasks.quantity.line import refitted_line
from costfit.tasks.quantity.presentation import QuantityPresentation
from costfit.tasks.task import Diagnostics, Predict, ReferenceModels, Task, constant

BINS_A_UNIT = 32  # of the logarithm of an error's size: within a bin, errors differ by 3%
# Without a penalty, a quantile takes time as the cube of its columns. With more, it would outlast the fit.
MOST_UNPENALISED = 500
_NOT_FOR_THE_ABSOLUTE_LOSS = (
    Refusal(
        "solver",
        "it cannot minimise the absolute loss, whose slope jumps at the optimum",
        "Leave --solver out, or give --loss huber.",
    ),
    Refusal(
        "cluster",
        "the absolute loss, which a cost without --loss asks for too, needs the rows in memory",
        "Give --loss squared or --loss huber, or fit on one machine.",
    ),
)


class ErrorBins:
    """Errors by their sign and size, since a quantity's losses depend on nothing else."""

    note = ""

    def place(self, y: Floats, score: Floats) -> tuple[Floats, Floats, Floats]:
        error = y - score
        return np.sign(error), np.floor(np.log(np.abs(error).clip(min=1e-300)) * BINS_A_UNIT), error

    def as_rows(self, side: Floats, place: Ints, total: Floats, weight: Floats) -> tuple[Floats, Floats]:
        return np.zeros(len(side)), total / weight


class QuantityTask(Task):
    name, label = "quantity", "regression"
    losses: ClassVar[tuple[str, ...]] = ("squared", "absolute", "huber")
    uncalibrated: Offset | Rate = Offset()
    binning: Binning | None = ErrorBins()
    keywords: ClassVar[tuple[str, ...]] = ("under_cost", "over_cost", "loss", "interval")
    noun = "a quantity"
    presentation: ClassVar[type[Presentation]] = QuantityPresentation
    refuses: tuple[Refusal, ...] = (
        Refusal(
            "calibration",
            "it is for a yes-or-no outcome",
            "Leave it out, or name the event's label with --positive.",
            ("platt", "isotonic"),
        ),
    )
    policy: Forecasting

    def __init__(self, settings: Settings) -> None:
        super().__init__(settings)
        self.policy = Forecasting.of(settings.under_cost, settings.over_cost)
        priced = _is_priced(settings)
        # A cost for each unit of error calls for the absolute loss.
        self.loss_name = settings.loss or ("absolute" if priced else "squared")
        if self.loss_name == "absolute":
            self.refuses = (*self.refuses, *_NOT_FOR_THE_ABSOLUTE_LOSS)
        self.wants_mean = not priced and self.loss_name not in ("absolute", "huber")

    @classmethod
    def is_asked_for(cls, settings: Settings) -> bool:
        by_cost = cls is QuantityTask and settings.loss is None and _is_priced(settings)
        return by_cost or settings.loss in cls.losses

    def reader(self) -> ResponseReader:
        return ResponseReader(quantity=True)

    def for_target(self, target: Target) -> Self:
        task = copy(self)
        if isinstance(self.uncalibrated, Offset) and self.settings.calibration != "none":
            task.uncalibrated = replace(self.uncalibrated, never_negative=target.never_negative)
        return task

    def training_losses(self, source: Source) -> dict[str, Loss]:
        name, prices = self.loss_name, (self.policy.under_cost, self.policy.over_cost)
        if name == "huber":
            return {name: Huber(huber_delta(source), *prices)}
        return {name: {"squared": Squared, "absolute": Absolute}[name](*prices)}

    def calibrate(self, held: OutOfFold, loss: Loss, census: Census) -> Calibration:
        if self.settings.calibration == "auto" and loss.is_pinball:
            share, cases = self.policy.quantile, census.independent_cases
            return correct_coverage(
                held.score, held.y, held.weight, share, cases, self.uncalibrated.never_negative
            )
        return super().calibrate(held, loss, census)

    def recalibrated(self, calibrator: Any, held: OutOfFold, loss: Loss, with_slope: bool) -> Calibrator:
        intercept, slope = refitted_line(held, loss, None if with_slope else calibrator.slope)
        never_negative = calibrator.never_negative and bool(held.y.min() >= 0)
        return replace(calibrator, offset=intercept, slope=slope, never_negative=never_negative)

    def reference_models(self, training: Source, loss: Loss) -> ReferenceModels:
        as_it_is = Offset(never_negative=self.uncalibrated.never_negative)
        least_squares = replace(self.untuned(training, Squared()), calibrator=as_it_is)
        steps = {"Least squares, no penalty": least_squares}
        if not loss.constant_hessian and (loss.smooth or training.inspect(_width) <= MOST_UNPENALISED):
            steps["Chosen loss, no penalty"] = self.untuned(training, loss)
        share, cheapest = self.policy.quantile, training.census.mean
        if not self.wants_mean:
            cheapest = training.inspect(lambda rows: float(weighted_quantile(rows.y, rows.weight, share)))
        benchmarks: dict[str, Predict] = {"constant": constant(cheapest), "least_squares": least_squares}
        if baseline := training.inspect(partial(BaselineForecast.learn, loss=loss)):
            benchmarks["baseline"] = baseline
        return ReferenceModels(benchmarks, steps)

    def diagnostics(self) -> Diagnostics:
        return QuantityDiagnostics(bool(self.settings.loss) or _is_priced(self.settings))

    def judge(self) -> Judge:
        return QuantityJudge(
            self.policy, self.loss_name == "absolute", self.wants_mean, self.loss_name == "huber"
        )


def _width(sample: Sample) -> int:
    """Numbers and levels. Absent levels count too, so that every split of a table agrees."""
    return sum(len(kind.categories) if isinstance(kind, pl.Enum) else 1 for kind in sample.features.dtypes)


def _is_priced(settings: Settings) -> bool:
    return (settings.under_cost, settings.over_cost) != (None, None)


def correct_coverage(
    score: Floats, y: Floats, weight: Floats, quantile: float, cases: float, never_negative: bool = False
) -> Calibration:
    """Shift a quantile model if the share of outcomes below it is off by over two standard errors.

    `cases` is the number of independent cases. An outcome equal to its prediction counts on either side.
    """
    unshifted = Offset(never_negative=never_negative)
    error = errors_with_ties(y, unshifted.apply(score), weight)
    below, not_above = np.average(error < 0, weights=weight), np.average(error <= 0, weights=weight)
    slack = 2 * np.sqrt(quantile * (1 - quantile) / cases)
    holds = below - slack <= quantile <= not_above + slack
    shift = 0.0 if holds else float(weighted_quantile(errors_with_ties(y, score, weight), weight, quantile))
    offset = replace(unshifted, offset=shift)
    return Calibration(offset, offset.apply(score), Choice("none" if holds else "offset", []))


TASK = QuantityTask
