"""How a yes-or-no outcome is trained on, calibrated and compared."""

from collections.abc import Iterator, Mapping
from copy import copy
from functools import partial
from typing import Any, ClassVar, Self

import numpy as np
from msgspec.structs import replace

from costfit.assess.calibration import Calibration, calibrate, recalibrated_risks
from costfit.assess.calibrators import Calibrator, Uncalibrated
from costfit.assess.judgement import Judge
from costfit.columns.response import ResponseReader
from costfit.columns.sample import AnyRows, Census, Sample
from costfit.columns.target import Target
from costfit.errors import CostfitError, Notice, Refusal
from costfit.learners.protocol import Learner, OutOfFold, Source, Tuned
from costfit.losses import Logistic, Loss
from costfit.model.predictor import Predictor
from costfit.options.calls import Settings
from costfit.policies.capacity import Cutoff
from costfit.policies.flagging import DECISION_KEYWORDS, Flagging
from costfit.policies.policy import Policy, Scored
from costfit.report.summary import ActionSection
from costfit.support.arrays import Floats, Ints
from costfit.support.checks import as_share, is_a_ratio
from costfit.support.progress import Progress
from costfit.tasks.outcome.acting import (
    Acted,
    acted_of,
    check_left_alone,
    if_nothing_done,
    reweighted,
    unspoken_notices,
)
from costfit.tasks.outcome.benchmarks import BaselineRule, best_rule
from costfit.tasks.outcome.cutoffs import cutoffs_on, decision_notices, with_cutoffs
from costfit.tasks.outcome.diagnostics import OutcomeDiagnostics
from costfit.tasks.outcome.judging import RiskJudge
from costfit.tasks.outcome.presentation import OutcomePresentation
from costfit.tasks.outcome.reading import OutcomeReader
from costfit.tasks.outcome.trial import Trial
from costfit.tasks.pairings import refuse_pairings
from costfit.tasks.task import AnySource, Diagnostics, Predict, ReferenceModels, Task, constant

RAREST = 1e-8  # keeps the classes' weights within MAX_COST_RATIO of each other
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
    name, label = "outcome", "classification"
    uncalibrated, binning = Uncalibrated(), ScoreBins()
    keywords: ClassVar[tuple[str, ...]] = (*DECISION_KEYWORDS, "prevalence", "acted", "trial", "interval")
    noun = "a yes-or-no outcome"
    presentation = OutcomePresentation
    policy: Flagging
    trial: Trial | None = None

    def __init__(self, settings: Settings) -> None:
        super().__init__(settings)
        self.policy = Flagging.among(vars(settings))
        self.prevalence = as_share("prevalence", settings.prevalence)
        if self.prevalence is not None and not RAREST <= self.prevalence <= 1 - RAREST:
            raise CostfitError(
                f"--prevalence is {settings.prevalence}, which leaves only one outcome. Give the event's "
                "true rate, such as 0.05."
            )
        if settings.acted is not None and settings.trial is not None:
            raise CostfitError(
                "--acted and --trial each say who got the action. Give --trial if chance decided, and "
                "--acted if not."
            )
        # Any table is first read by this task, so a target that no flag speaks for may yet be a quantity.
        own = ("positive", "duration", *DECISION_KEYWORDS, "prevalence", "acted", "trial")
        if any(map(settings.states, own)):
            self.refuses = (*self.refuses, *_without_interval(settings))

    def for_target(self, target: Target) -> Self:
        task = copy(self)
        task.refuses = (*self.refuses, *_without_interval(self.settings))
        refuse_pairings(task)
        return task

    @property
    def prevents(self) -> float | None:
        """The share of events that the action took from the rows that got it, where that is known."""
        return RiskJudge(self.policy, trial=self.trial).prevents

    def with_trial(self, source: AnySource) -> tuple[Self, AnySource]:
        task = copy(self)
        if self.settings.trial is not None:
            task.trial = source.inspect(partial(Trial.of, seed=self.settings.seed))
            task.policy, source = task.trial.priced(self.policy), source.changed(_numbered)
        if self.settings.some_acted and task.prevents in (None, 1):
            source.inspect(check_left_alone)
        return task, source

    def action(self, source: Source) -> ActionSection | None:
        if not self.settings.some_acted:
            return None
        acted = source.inspect(lambda sample: round(float(sample.cases @ acted_of(sample)), 6))
        return ActionSection(acted if acted % 1 else int(acted), self.trial.prevents if self.trial else None)

    def without_action(self, source: AnySource, risk: Predict) -> AnySource:
        if not self.settings.some_acted:
            return source
        return source.changed(lambda sample: self.censoring_weighted(sample, risk(sample)))

    def reader(self) -> ResponseReader:
        return OutcomeReader(acted=self.settings.acted, trial=self.settings.trial)

    def censoring_weighted(self, rows: AnyRows, score: Floats | None = None) -> AnyRows:
        return if_nothing_done(rows, self.prevents, score)

    def population(self, source: AnySource) -> AnySource:
        if self.prevalence is None:
            return source
        return source.reweighted(source.census.class_weights(self.prevalence))

    def _plain(self, census: Census) -> Logistic:
        """The loss in which every observed case counts alike, so that oversampled events are all used."""
        if self.prevalence is None:
            return Logistic()
        others, events = census.class_weights(census.events / census.cases).tolist()
        return Logistic(events, others)

    def _weighted(self, source: Source) -> Logistic | None:
        """The loss that weighs each class by its mean cost; None where that would change nothing."""
        if self.policy.columns:
            miss, false_alarm = source.inspect(
                lambda rows: self.policy.at(rows.decision_inputs).means(rows.weight)
            )
        else:
            miss, false_alarm = self.policy.at({}).means(np.ones(1))
        return Logistic(miss, false_alarm) if is_a_ratio(miss, false_alarm) and miss != false_alarm else None

    def training_losses(self, source: Source) -> dict[str, Loss]:
        wanted, plain = self.settings.training_loss, self._plain(source.census)
        # With costs by row there is no one threshold for the weights to aim at.
        if wanted == "plain" or (wanted == "auto" and self.policy.columns):
            return {"plain": plain}
        if (weighted := self._weighted(source)) is None:
            return {"plain": plain}
        return {"weighted": weighted} | ({} if wanted == "weighted" else {"plain": plain})

    def tune(
        self, learner: Learner, source: Source, loss: Loss, progress: Progress
    ) -> tuple[Tuned, OutOfFold]:
        """The scores are those of all rows, acted on or not, so that cut-offs suit all."""
        if not self.settings.some_acted:
            return super().tune(learner, source, loss, progress)
        if self.prevents in (None, 1):
            known = source.changed(lambda sample: reweighted(sample, 1 - acted_of(sample)))
        else:  # the weights need the order of the risks, which a first fit gives
            first, progress = progress.divide([1, 1])
            pilot = learner.tune(source.changed(self.censoring_weighted), loss, first)
            known = self.without_action(source, lambda _: source.out_of_fold(pilot.refits).score)
        tuned = learner.tune(known, loss, progress)
        return tuned, source.out_of_fold(tuned.refits)

    def calibrate(self, held: OutOfFold, loss: Loss, census: Census) -> Calibration:
        method, steps = self.settings.calibration, not self.settings.some_acted
        return calibrate(held.score, held.y, held.weight, held.fold, method, allow_steps=steps)

    def recalibrated(self, calibrator: Any, held: OutOfFold, loss: Loss, with_slope: bool) -> Calibrator:
        return recalibrated_risks(calibrator, held.score, held.y, held.weight, with_slope)

    def decide(self, model: Predictor, held: OutOfFold, source: Source) -> tuple[Policy, list[Notice]]:
        policy, cases = self.policy, source.census.cases

        def look(sample: Sample) -> tuple[list[Cutoff], float]:
            rows = model.scored(sample.features, sample.decision_inputs)
            paying = np.average(policy.at(rows.decision_inputs).pays(rows.prediction), weights=sample.weight)
            return cutoffs_on(policy, rows, sample.weight), float(paying)

        own, paying = source.inspect(look)
        out_of_fold = own  # a cluster's bins hold no costs, and its tables are too large to be overfitted
        if held.decision_inputs or not policy.columns:
            rows = Scored(model.calibrator.apply(held.score), held.score, held.decision_inputs)
            out_of_fold = cutoffs_on(policy, rows, held.weight)
        decided = with_cutoffs(policy, out_of_fold, own, cases)
        notices = [] if self.trial and not policy.prevents else decision_notices(decided, paying, cases)
        if self.settings.some_acted and self.prevents in (None, 1):
            notices += unspoken_notices(held)
        return decided, [*notices, *(self.trial.notices(self.settings) if self.trial else ())]

    def reference_models(self, training: Source, loss: Loss) -> ReferenceModels:
        if self.settings.some_acted:
            pilot = self.untuned(training.changed(self.censoring_weighted), Logistic())
            training = self.without_action(training, pilot)
        steps = {"Plain loss, no penalty": self.untuned(training, self._plain(training.census))}
        if not self.policy.columns and (weighted := self._weighted(training)):
            steps["Weighted loss, no penalty"] = self.untuned(training, weighted)
        return self._beside_rules(steps, training)

    def _beside_rules(self, steps: Mapping[str, Predict], training: Source) -> ReferenceModels:
        column = training.inspect(partial(best_rule, policy=self.policy))
        baseline = training.inspect(partial(BaselineRule.learn, policy=self.policy, seed=self.settings.seed))
        rules: dict[str, Any] = {"one_column": column} | ({"baseline": baseline} if baseline else {})
        return ReferenceModels(
            {"constant": constant(training.census.mean)} | {name: rule.risk for name, rule in rules.items()},
            steps,
            {"one_column": column.statement},
            {name: rule.admitted for name, rule in rules.items() if self.policy.is_rationed},
            baseline.score if baseline else None,
            baseline.notices if baseline else (),
            column.column,
        )

    def diagnostics(self) -> Diagnostics:
        return OutcomeDiagnostics()

    def judge(self) -> Judge:
        return RiskJudge(self.policy, trial=self.trial)


def _without_interval(settings: Settings) -> Iterator[Refusal]:
    """The fits whose risks have no honest interval."""
    if settings.model not in ("linear", "splines"):
        reason = f"with --model {settings.model}, a risk has no standard error"
        yield Refusal("interval", reason, "Give --model linear or splines, or leave --interval out.")
    if settings.l1_ratio and settings.penalty != 0:
        reason = "with --l1-ratio above 0, a risk has no standard error"
        yield Refusal("interval", reason, "Leave one of them out.")


def _numbered(sample: Sample) -> Sample:
    assert isinstance(sample.response, Acted)
    return replace(sample, response=replace(sample.response, place=np.arange(len(sample), dtype=float)))


TASK = OutcomeTask
