"""What the workflow asks of a kind of target."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, ClassVar, Self, TypeVar

import numpy as np

from costfit.assess.calibration import Calibration
from costfit.assess.calibrators import Calibrator
from costfit.assess.judgement import Judge, Sections
from costfit.assess.sample_size import Requirement, rule_of_thumb
from costfit.columns.census import Census
from costfit.columns.response import ResponseReader
from costfit.columns.roles import Roles
from costfit.columns.sample import AnyRows, Sample
from costfit.columns.target import Target
from costfit.errors import CostfitError, Notice
from costfit.learners.linear import fit_unpenalised
from costfit.learners.protocol import Binning, Learner, OutOfFold, Source, Tuned
from costfit.losses import Loss
from costfit.model.predictor import Predictor
from costfit.policies.flagging import DECISION_KEYWORDS
from costfit.policies.policy import Policy
from costfit.report.presentation import Presentation
from costfit.support.arrays import Floats
from costfit.support.checks import flag
from costfit.support.progress import Progress
from costfit.tasks.settings import Settings

Predict = Callable[[Sample], Floats]
AnySource = TypeVar("AnySource", bound=Source)

_OUTCOME = "a yes-or-no outcome (name its label with --positive)"
_QUANTITY = "a quantity (price its errors with --under-cost and --over-cost)"
TASK_KEYWORDS = {
    **dict.fromkeys((*DECISION_KEYWORDS, "prevalence"), _OUTCOME),
    **dict.fromkeys(("under_cost", "over_cost", "loss", "interval"), _QUANTITY),
    "power": "--loss tweedie",
    "exposure": "a count or an amount (give --loss poisson, gamma or tweedie)",
    **dict.fromkeys(("classes", "cost_matrix"), "a target of several classes"),
}
"""The keywords that only some tasks take, and what each is for."""


@dataclass(frozen=True)
class Yardsticks:
    """What a trained model is set beside, all fitted on its own training rows."""

    rivals: Mapping[str, Predict]
    """The simple rules that it must beat."""
    steps: Mapping[str, Predict]
    """The models that the method would give if it stopped early, by a label for the reader."""
    sections: Mapping[str, Any] = field(default_factory=dict)
    """What the summary says of the rivals."""
    admitted: Mapping[str, Predict] = field(default_factory=dict)
    """Under a capacity, the room that each rival's own cut-off leaves for a row."""
    baseline: Predict | None = None
    """The score in use today, turned so that it rises with the target."""
    notices: tuple[Notice, ...] = ()
    choice: str | None = None
    """What the rivals chose. Of several splits, `sections` come from one that chose as most did."""


class Task(ABC):
    """A kind of target. Making one checks the settings, and refuses those that belong to another kind."""

    name: ClassVar[str]
    """Its folder in tasks/, and `target_kind` in the summary."""
    label: ClassVar[str]
    """How its column is read, and `task` in the summary."""
    losses: ClassVar[tuple[str, ...]] = ()
    """The values of --loss that ask for it."""
    keywords: ClassVar[tuple[str, ...]] = ()
    """Which of TASK_KEYWORDS it takes. The others are refused."""
    noun: ClassVar[str]
    """Its target, in a message."""
    weighs_costs: ClassVar[bool] = False
    """Whether --training-loss has a choice to make."""
    has_direction: ClassVar[bool] = True
    """Whether its prediction is one number, which can be said to rise or fall."""
    presentation: ClassVar[type[Presentation]]
    uncalibrated: Calibrator
    """What turns a score into a prediction where nothing is corrected."""
    binning: Binning | None = None
    """How a cluster sums out-of-fold scores; with None, it takes a sample of them."""
    policy: Policy

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        if settings.model == "points" and self.name != "outcome":
            raise CostfitError(
                f"--model points is for a yes-or-no outcome, and not for {self.noun}. Give another --model."
            )
        if settings.direction_flag and not self.has_direction:
            raise CostfitError(
                f"{settings.direction_flag} is not for {self.noun}, where one risk falls as another rises. "
                "Leave it out, or fit one class against the rest with --positive."
            )
        for name, home in TASK_KEYWORDS.items():
            if name not in self.keywords and settings.states(name):
                raise CostfitError(
                    f"{flag(name)} is for {home}, and not for {self.noun}. Do not mix the two."
                )

    @classmethod
    def is_asked_for(cls, settings: Settings) -> bool:
        """Whether a flag chooses this task, whatever the target's values."""
        return settings.loss in cls.losses

    @classmethod
    def present(cls, summary: dict[str, Any]) -> Presentation:
        return cls.presentation(summary)

    def roles(self, given: Roles) -> Roles:
        """The user's roles, and what else must be known to read the table for this task."""
        return replace(given, amounts=self.policy.columns | self.uncalibrated.columns, reader=self.reader())

    @abstractmethod
    def reader(self) -> ResponseReader: ...

    def for_target(self, target: Target) -> Self:
        """The task, once its target has been read."""
        return self

    def population(self, source: AnySource) -> AnySource:
        """The rows, weighted to stand for the cases that the model will meet."""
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

    def settled(self, rows: AnyRows, score: Floats | None = None) -> AnyRows:
        """The rows whose target is known, weighted to stand for all."""
        return rows

    def shift(self, loss: Loss) -> float:
        """How far training on this loss raises every score above a calibrated one."""
        return 0.0

    def calibrate(self, held: OutOfFold, loss: Loss, census: Census) -> Calibration:
        """The map from scores, less the shift, to predictions."""
        return Calibration(self.uncalibrated, self.uncalibrated.apply(held.score))

    @abstractmethod
    def mended(self, calibrator: Any, held: OutOfFold, loss: Loss, with_slope: bool) -> Calibrator:
        """The calibrator with a new intercept, or a new slope too, that suits these rows' scores."""

    def held_out_losses(self, y: Floats, prediction: Floats, loss: Loss) -> Floats:
        """Each row's loss once calibrated, by which candidates are compared."""
        return loss.value(y, loss.link.to_score(prediction))

    def decide(self, model: Predictor, held: OutOfFold, source: Source) -> tuple[Policy, list[Notice]]:
        """The policy, with whatever it learns from a model's out-of-fold scores, less the shift."""
        return self.policy, []

    @abstractmethod
    def yardsticks(self, training: Source, loss: Loss) -> Yardsticks: ...

    @abstractmethod
    def judge(self) -> Judge: ...

    @abstractmethod
    def leaks(self, sample: Sample, grouped: bool) -> list[Notice]:
        """Warnings of columns that say too much about the target."""

    def sample_size(self, census: Census, parameters: int, size: str) -> Requirement:
        return rule_of_thumb(census, parameters, size)

    def census_notices(self, census: Census, folds: int) -> list[Notice]:
        """Warnings that the counts alone give cause for."""
        return []

    def target_notices(self, sample: Sample) -> list[Notice]:
        """Warnings that the target's values call for another method."""
        return []

    def extra_predictions(self, model: Predictor, sample: Sample) -> dict[str, Floats]:
        """What its judge needs of a model beside the prediction, as `HeldOut.extras`."""
        return {}

    def examine(self, sample: Sample, model: Predictor) -> tuple[Sections, list[Notice]]:
        """Sections of the summary, and warnings, on how the training rows suit the method."""
        return {}, self.target_notices(sample)

    def as_one_number(self, sample: Sample) -> Sample:
        """The rows with a target whose mean across a column is worth drawing."""
        return sample

    def cluster_refusals(self) -> list[tuple[str, str]]:
        """What was asked that a cluster cannot do, each with the way out."""
        return []

    def untuned(self, training: Source, loss: Loss) -> Predictor:
        """The textbook model: linear, with no penalty and no calibration."""
        return Predictor(fit_unpenalised(training, loss), self.shift(loss), self.uncalibrated)


def constant(value: float) -> Predict:
    """The same prediction for every row."""
    return partial(_constant, value)


def _constant(value: float, sample: Sample) -> Floats:
    return np.full(len(sample), value)
