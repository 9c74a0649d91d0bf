"""How a target of several classes is trained on, calibrated and compared."""

from copy import copy
from functools import partial
from typing import Any, Self

import numpy as np

from costfit.assess.calibration import Calibration
from costfit.assess.calibrators import Calibrator, Softmax
from costfit.assess.judgement import Judge
from costfit.columns.inference import Evidence
from costfit.columns.response import ResponseReader
from costfit.columns.sample import Census, Sample
from costfit.columns.target import Target
from costfit.columns.target_inference import infer_classes
from costfit.errors import Notice, Refusal
from costfit.learners.protocol import OutOfFold, Source
from costfit.losses import Loss, Multinomial
from costfit.options.calls import Settings
from costfit.policies.choosing import Choosing
from costfit.policies.cost_matrix import CostMatrix
from costfit.support.arrays import Floats
from costfit.tasks.classes.calibration import calibrate_classes, fit_softmax
from costfit.tasks.classes.cells import BaselineRisks, base_rates
from costfit.tasks.classes.diagnostics import ClassDiagnostics
from costfit.tasks.classes.judging import ClassJudge
from costfit.tasks.classes.presentation import ClassPresentation
from costfit.tasks.task import Diagnostics, Predict, ReferenceModels, Task


class ClassReader(ResponseReader, frozen=True, kw_only=True):
    priced: tuple[str, ...] = ()
    """The classes of any cost matrix, in its order."""

    has_labels = True

    def infer(self, evidence: Evidence, column: str, positive: object) -> tuple[Target, list[Notice]]:
        return infer_classes(evidence.table, column, positive, self.priced), []


class ClassTask(Task):
    """The costs play no part in training: they are applied once, in choosing the action."""

    name, label, noun = "classes", "multiclass", "a target of several classes"
    keywords = ("classes", "cost_matrix")
    uncalibrated = Softmax()
    presentation = ClassPresentation
    refuses = (
        *(
            Refusal(
                name,
                "one risk falls as another rises",
                "Leave it out, or fit one class against the rest with --positive.",
            )
            for name in ("increasing", "decreasing")
        ),
        Refusal("calibration", "it bends one risk alone", "Give auto, none or platt.", ("isotonic",)),
        Refusal("training_loss", "the costs play no part in training", "Give auto or plain.", ("weighted",)),
        Refusal("solver", "the optimisers to watch fit one score a row"),
    )
    policy: Choosing

    def __init__(self, settings: Settings) -> None:
        super().__init__(settings)
        self.matrix = None if settings.cost_matrix is None else CostMatrix.read(settings.cost_matrix)
        self.policy = Choosing.equal(())

    @classmethod
    def is_asked_for(cls, settings: Settings) -> bool:
        return any(map(settings.states, cls.keywords))

    def reader(self) -> ResponseReader:
        return ClassReader(priced=self.matrix.names if self.matrix else self.policy.classes)

    def for_target(self, target: Target) -> Self:
        task, labels = copy(self), target.class_labels
        task.policy = self.matrix.for_classes(labels) if self.matrix else Choosing.equal(labels)
        return task

    def training_losses(self, source: Source) -> dict[str, Loss]:
        return {"plain": Multinomial()}

    def calibrate(self, held: OutOfFold, loss: Loss, census: Census) -> Calibration:
        return calibrate_classes(held, self.settings.calibration)

    def recalibrated(self, calibrator: Any, held: OutOfFold, loss: Loss, with_slope: bool) -> Calibrator:
        before = np.zeros(held.score.shape[1]) + (calibrator.intercepts or 0.0)
        line = fit_softmax(calibrator.slope * held.score + before, held.y, held.weight, with_slope)
        return Softmax(line.slope * calibrator.slope, tuple((line.slope * before + line.intercepts).tolist()))

    def reference_models(self, training: Source, loss: Loss) -> ReferenceModels:
        benchmarks: dict[str, Predict] = {"constant": partial(_same_for_all, training.inspect(base_rates))}
        if baseline := training.inspect(BaselineRisks.learn):
            benchmarks["baseline"] = baseline
        return ReferenceModels(benchmarks, {"No penalty": self.untuned(training, loss)})

    def diagnostics(self) -> Diagnostics:
        return ClassDiagnostics(
            self.policy.classes, bool(self.matrix and self.matrix.is_turned(self.policy.classes))
        )

    def judge(self) -> Judge:
        return ClassJudge(self.policy)


def _same_for_all(risks: Floats, sample: Sample) -> Floats:
    return np.tile(risks, (len(sample), 1))


TASK = ClassTask
