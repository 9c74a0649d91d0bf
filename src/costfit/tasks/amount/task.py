"""How a count or an amount is trained on, calibrated and compared."""

from functools import partial
from typing import Any, ClassVar

import numpy as np

from costfit.assess.calibration import Calibration
from costfit.assess.calibrators import Calibrator, Rate
from costfit.assess.choice import Choice
from costfit.assess.judgement import Judge
from costfit.columns.response import Companion, ResponseReader
from costfit.columns.sample import Census, Sample
from costfit.errors import CostfitError
from costfit.learners.protocol import OutOfFold, Source
from costfit.losses import Deviance, Gamma, Loss, Poisson, Tweedie
from costfit.options.calls import Settings
from costfit.support.arrays import Floats
from costfit.support.checks import flag
from costfit.support.links import LOG
from costfit.tasks.amount.diagnostics import AmountDiagnostics
from costfit.tasks.amount.judging import AmountJudge
from costfit.tasks.amount.presentation import AmountPresentation
from costfit.tasks.amount.reading import AmountReader, exposure_of
from costfit.tasks.baseline import BaselineForecast
from costfit.tasks.quantity.line import refitted_line
from costfit.tasks.quantity.task import QuantityTask
from costfit.tasks.task import Diagnostics, Predict, ReferenceModels


class AmountTask(QuantityTask):
    name, losses = "amount", ("poisson", "gamma", "tweedie")
    binning = None
    keywords: ClassVar[tuple[str, ...]] = ("loss", "power", "exposure", "interval")
    noun = "a count or an amount"
    presentation = AmountPresentation
    uncalibrated: Rate

    def __init__(self, settings: Settings) -> None:
        self.loss = _loss_of(settings)
        super().__init__(settings)
        self.uncalibrated = Rate(exposure=settings.exposure)

    @classmethod
    def is_asked_for(cls, settings: Settings) -> bool:
        return settings.loss in cls.losses or settings.states("exposure") or settings.states("power")

    def reader(self) -> ResponseReader:
        if (name := self.settings.exposure) is None:
            return AmountReader(loss=self.loss_name)
        exposure = Companion("exposure", name, "predictions are in proportion to it")
        return AmountReader((exposure,), loss=self.loss_name)

    def training_losses(self, source: Source) -> dict[str, Loss]:
        return {self.loss_name: self.loss}

    def calibrate(self, held: OutOfFold, loss: Loss, census: Census) -> Calibration:
        mean = self.uncalibrated.apply(held.score if held.offset is None else held.score + held.offset)
        factor = 1.0
        if self.settings.calibration == "auto":
            # On a cluster the rows may be a sample.
            cases = census.independent_cases * held.weight.sum() / census.weight
            factor = total_correction(held.y, mean, held.weight, cases)
        choice = Choice("none" if factor == 1 else "factor", [])
        return Calibration(Rate(factor, self.settings.exposure), factor * mean, choice)

    def recalibrated(self, calibrator: Any, held: OutOfFold, loss: Loss, with_slope: bool) -> Calibrator:
        intercept, slope = refitted_line(held, loss, None if with_slope else calibrator.slope)
        return Rate(float(LOG.to_prediction(np.asarray(intercept))), calibrator.exposure, slope)

    def reference_models(self, training: Source, loss: Loss) -> ReferenceModels:
        common = training.inspect(lambda rows: loss.best_intercept(rows.y, rows.weight, rows.offset))
        benchmarks: dict[str, Predict] = {"constant": partial(_at_one_rate, float(np.exp(common)))}
        if baseline := training.inspect(partial(BaselineForecast.learn, loss=self.loss)):
            benchmarks["baseline"] = baseline
        return ReferenceModels(
            benchmarks,
            {"One rate for everyone": benchmarks["constant"], "No penalty": self.untuned(training, loss)},
        )

    def diagnostics(self) -> Diagnostics:
        return AmountDiagnostics()

    def judge(self) -> Judge:
        return AmountJudge(self.policy, self.loss)


def _at_one_rate(rate: float, sample: Sample) -> Floats:
    return rate * exposure_of(sample)


def _loss_of(settings: Settings) -> Deviance:
    if settings.power is not None and settings.loss != "tweedie":
        raise CostfitError("--power is for --loss tweedie. Give that loss, or leave out --power.")
    if settings.loss not in AmountTask.losses:
        raise CostfitError(
            "--exposure is for a count or an amount. Give --loss poisson, gamma or tweedie, or leave it out."
        )
    if not isinstance(settings.exposure, str | None):
        raise CostfitError(
            "--exposure takes the name of a column. Put the exposures in the table, and name it."
        )
    for name in filter(settings.states, ("under_cost", "over_cost")):
        raise CostfitError(
            f"{flag(name)} asks for the cheapest forecast, and --loss {settings.loss} for the mean. Give one "
            "of them."
        )
    if settings.loss != "tweedie":
        return Poisson() if settings.loss == "poisson" else Gamma()
    try:
        return Tweedie() if settings.power is None else Tweedie(settings.power)
    except CostfitError as error:
        raise CostfitError(
            f"--power is {settings.power!r}. Give a number between 1 and 2, such as 1.5; for 1 give --loss "
            "poisson, and for 2 --loss gamma."
        ) from error


def total_correction(y: Floats, mean: Floats, weight: Floats, cases: float) -> float:
    """The observed total over the predicted one, if they differ by over two standard errors; else 1."""
    observed, predicted = np.average(y, weights=weight), np.average(mean, weights=weight)
    spread = np.sqrt(np.average((y - mean) ** 2, weights=weight))
    is_off = observed > 0 and abs(observed - predicted) > 2 * spread / np.sqrt(cases)
    return float(observed / predicted) if is_off else 1.0


TASK = AmountTask
