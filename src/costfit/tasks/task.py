"""What the workflow asks of a kind of target.

A `Task` trains. It hands each other caller a part of its own: a `ResponseReader` to the code that reads
tables, a `Judge` to validation and `check`, `Diagnostics` to the summary, and a `Presentation` to the report.

A task is a folder in `tasks/` whose task.py defines `TASK`. It declares the options that it takes in
`keywords`, and those that it cannot honour in `refuses`. Its templates go in its own `templates` folder, and
name columns, codes and costs through `names`, which applies labels and the unit.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, ClassVar, Self, TypeVar

import numpy as np
import polars as pl
from msgspec import Struct, field
from msgspec.structs import replace

from costfit.assess.calibration import Calibration
from costfit.assess.calibrators import Calibrator
from costfit.assess.judgement import Judge, Sections
from costfit.assess.sample_size import Requirement, rule_of_thumb
from costfit.columns.response import ResponseReader
from costfit.columns.roles import Roles
from costfit.columns.sample import AnyRows, Census, Sample
from costfit.columns.target import Target
from costfit.errors import Notice, Refusal
from costfit.learners.linear import fit_unpenalised
from costfit.learners.protocol import Binning, Learner, OutOfFold, Source, Tuned
from costfit.losses import Loss
from costfit.model.predictor import Predictor
from costfit.options.calls import Settings
from costfit.policies.policy import Policy
from costfit.report.presentation import Presentation
from costfit.report.summary import ActionSection
from costfit.support.arrays import Floats
from costfit.support.progress import Progress

Predict = Callable[[Sample], Floats]
AnySource = TypeVar("AnySource", bound=Source)


class ReferenceModels(Struct, frozen=True):
    """What a trained model is set beside, all fitted on its own training rows."""

    benchmarks: Mapping[str, Predict]
    """The simple rules that it must beat."""
    steps: Mapping[str, Predict]
    """The models that the method would give if it stopped early, by a label for the reader."""
    sections: Mapping[str, Any] = field(default_factory=dict)
    """What the summary says of the benchmarks."""
    admitted: Mapping[str, Predict] = field(default_factory=dict)
    """Under a capacity, the room that each benchmark's own cut-off leaves for a row."""
    baseline: Predict | None = None
    """The score in use today, turned so that it rises with the target."""
    notices: tuple[Notice, ...] = ()
    choice: str | None = None
    """What the benchmarks chose. Of several splits, `sections` come from one that chose as most did."""


class Diagnostics(ABC):
    """What the training rows show of themselves, for the summary and its warnings."""

    @abstractmethod
    def leaks(self, sample: Sample, grouped: bool) -> list[Notice]:
        """Warnings of columns that say too much about the target."""

    def sample_size(self, census: Census, parameters: int, size: str) -> Requirement:
        return rule_of_thumb(census, parameters, size)

    def examine(
        self, sample: Sample, model: Predictor, census: Census, folds: int
    ) -> tuple[Sections, list[Notice]]:
        """Sections of the summary, and warnings, on how the rows suit the method."""
        return {}, []

    def response_columns(self, sample: Sample, target: Target) -> dict[str, pl.Series]:
        """The response as columns of the cohort table. The target's levels split that table."""
        if target.is_measured:
            return {target.name: pl.Series(sample.y)}
        outcomes = target.class_labels or ("No event", "Event")
        return {target.name: pl.Series(outcomes, dtype=pl.Enum(outcomes)).gather(sample.y.astype(int))}

    def as_one_number(self, sample: Sample) -> Sample:
        """The rows with a target whose mean across a column is worth drawing."""
        return sample


class Task(ABC):
    """A kind of target, and how a model of it is trained and calibrated."""

    name: ClassVar[str]
    """Its folder in tasks/, and `target_kind` in the summary."""
    label: ClassVar[str]
    """How its column is read, and `task` in the summary."""
    losses: ClassVar[tuple[str, ...]] = ()
    """The values of --loss that ask for it."""
    keywords: ClassVar[tuple[str, ...]] = ()
    """Which it takes of the options that only some tasks take."""
    refuses: tuple[Refusal, ...] = ()
    """What it cannot do of the options that every task takes."""
    noun: ClassVar[str]
    """Its target, in a message."""
    presentation: ClassVar[type[Presentation]]
    uncalibrated: Calibrator
    """What turns a score into a prediction where nothing is corrected."""
    binning: Binning | None = None
    """How a cluster sums out-of-fold scores; with None, it takes a sample of them."""
    policy: Policy

    def __init__(self, settings: Settings) -> None:
        self.settings = settings

    @classmethod
    def is_asked_for(cls, settings: Settings) -> bool:
        """Whether a flag chooses this task, whatever the target's values."""
        return settings.loss in cls.losses

    def roles(self, given: Roles) -> Roles:
        """The user's roles, and what else must be known to read the table for this task."""
        return replace(
            given, decision_inputs=self.policy.columns | self.uncalibrated.columns, reader=self.reader()
        )

    @abstractmethod
    def reader(self) -> ResponseReader: ...

    @abstractmethod
    def judge(self) -> Judge: ...

    @abstractmethod
    def diagnostics(self) -> Diagnostics: ...

    def for_target(self, target: Target) -> Self:
        """The task, once its target has been read."""
        return self

    def population(self, source: AnySource) -> AnySource:
        """The rows, weighted to stand for the cases that the model will meet."""
        return source

    def with_trial(self, source: AnySource) -> tuple[Self, AnySource]:
        """The task with what a trial among these rows measured, and the rows with their places in it."""
        return self, source

    def action(self, source: Source) -> ActionSection | None:
        """What the summary says of the cases that were acted on."""
        return None

    def without_action(self, source: AnySource, risk: Predict) -> AnySource:
        """The rows, weighted as if none had been acted on."""
        return source

    @abstractmethod
    def training_losses(self, source: Source) -> dict[str, Loss]:
        """The losses that compete, by name. The first is kept unless another is clearly better."""

    def tune(
        self, learner: Learner, source: Source, loss: Loss, progress: Progress
    ) -> tuple[Tuned, OutOfFold]:
        """The learner's model, and its out-of-fold scores."""
        tuned = learner.tune(source, loss, progress)
        return tuned, source.out_of_fold(tuned.refits)

    def censoring_weighted(self, rows: AnyRows, score: Floats | None = None) -> AnyRows:
        """The rows whose target is known, weighted to stand for all."""
        return rows

    def calibrate(self, held: OutOfFold, loss: Loss, census: Census) -> Calibration:
        """The map from scores, less the shift, to predictions."""
        return Calibration(self.uncalibrated, self.uncalibrated.apply(held.score))

    @abstractmethod
    def recalibrated(self, calibrator: Any, held: OutOfFold, loss: Loss, with_slope: bool) -> Calibrator:
        """The calibrator with a new intercept, or a new slope too, that suits these rows' scores."""

    def held_out_losses(self, y: Floats, prediction: Floats, loss: Loss) -> Floats:
        """Each row's loss once calibrated, by which candidates are compared."""
        return loss.value(y, loss.link.to_score(prediction))

    def decide(self, model: Predictor, held: OutOfFold, source: Source) -> tuple[Policy, list[Notice]]:
        """The policy, with whatever it learns from a model's out-of-fold scores, less the shift."""
        return self.policy, []

    @abstractmethod
    def reference_models(self, training: Source, loss: Loss) -> ReferenceModels: ...

    def extra_predictions(self, model: Predictor, sample: Sample) -> dict[str, Floats]:
        """What its judge needs of a model beside the prediction, as `HeldOut.extras`."""
        return {}

    def untuned(self, training: Source, loss: Loss) -> Predictor:
        """The textbook model: linear, with no penalty and no calibration."""
        return Predictor(fit_unpenalised(training, loss), loss.score_shift, self.uncalibrated)


def constant(value: float) -> Predict:
    """The same prediction for every row."""
    return partial(_constant, value)


def _constant(value: float, sample: Sample) -> Floats:
    return np.full(len(sample), value)
