"""How a yes-or-no outcome is trained on, calibrated and compared."""

import math
from functools import partial

import numpy as np

from costfit.assess.calibration import Calibration, calibrate
from costfit.assess.calibrators import Uncalibrated
from costfit.assess.judgement import Judge
from costfit.assess.sample_size import Requirement
from costfit.columns.census import Census
from costfit.columns.sample import Sample
from costfit.errors import Notice
from costfit.learners.protocol import OutOfFold, Source
from costfit.losses import Logistic, Loss
from costfit.policies.flagging import Flagging
from costfit.support.arrays import Floats, Ints
from costfit.tasks.outcome.judging import RiskJudge
from costfit.tasks.outcome.leaks import outcome_leaks
from costfit.tasks.outcome.one_column import best_rule
from costfit.tasks.outcome.presentation import OutcomePresentation
from costfit.tasks.outcome.riley import riley_requirement
from costfit.tasks.settings import Settings
from costfit.tasks.task import Task, Yardsticks, constant

BINS_A_UNIT = 128  # of log odds: within a bin, odds differ by under 1%
_SUREST = 50.0  # no risk is told apart beyond these log odds


class ScoreBins:
    """Scores by class."""

    note = f"Calibration used scores in bins of 1/{BINS_A_UNIT} log odds."

    def place(self, y: Floats, score: Floats) -> tuple[Floats, Floats, Floats]:
        return y, np.floor(score.clip(-_SUREST, _SUREST) * BINS_A_UNIT), score

    def as_rows(self, side: Floats, place: Ints, total: Floats, weight: Floats) -> tuple[Floats, Floats]:
        # Both classes share one score, or a calibrator could tell them apart within a bin.
        shared = np.unique(place, return_inverse=True)[1]
        return (np.bincount(shared, total) / np.bincount(shared, weight))[shared], side


class OutcomeTask(Task):
    name, label, weighs_costs = "outcome", "classification", True
    uncalibrated, binning = Uncalibrated(), ScoreBins()
    presentation = OutcomePresentation
    policy: Flagging

    def __init__(self, settings: Settings) -> None:
        super().__init__(settings)
        self.policy = Flagging.of(settings.miss_cost, settings.false_alarm_cost)

    @property
    def _weighted(self) -> Logistic | None:
        """The loss that weighs each class by its cost; None where they cost the same."""
        miss, false_alarm = self.policy.miss_cost, self.policy.false_alarm_cost
        return None if miss == false_alarm else Logistic(miss, false_alarm)

    def training_losses(self, source: Source) -> dict[str, Loss]:
        wanted = self.settings.training_loss
        if self._weighted is None or wanted == "plain":
            return {"plain": Logistic()}
        return {"weighted": self._weighted} | ({} if wanted == "weighted" else {"plain": Logistic()})

    def shift(self, loss: Loss) -> float:
        """Weighting the classes adds log(w₁ / w₀) to every log odds."""
        assert isinstance(loss, Logistic)
        return math.log(loss.miss / loss.false_alarm)

    def calibrate(self, held: OutOfFold, loss: Loss, census: Census) -> Calibration:
        return calibrate(held.score, held.y, held.weight, held.fold, self.settings.calibration)

    def yardsticks(self, training: Source, loss: Loss) -> Yardsticks:
        steps = {"Plain loss, no penalty": self.untuned(training, Logistic())}
        if self._weighted is not None:
            steps["Weighted loss, no penalty"] = self.untuned(training, self._weighted)
        rule = training.inspect(partial(best_rule, policy=self.policy))
        rivals = {"constant": constant(training.census.mean), "one_column": rule.risk}
        return Yardsticks(rivals, steps, {"one_column": {"column": rule.column}})

    def judge(self, loss: Loss) -> Judge:
        return RiskJudge(self.policy)

    def leaks(self, sample: Sample, grouped: bool) -> list[Notice]:
        return outcome_leaks(sample, grouped)

    def sample_size(self, census: Census, parameters: int, size: str) -> Requirement:
        return riley_requirement(census, parameters, size)


TASK = OutcomeTask
