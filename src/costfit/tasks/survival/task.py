"""How a time to an event is trained on. Its risk at the horizon is then treated as an outcome's is."""

from numbers import Real
from typing import Any

import numpy as np
from msgspec.structs import replace

from costfit.assess.calibration import Calibration, calibrate
from costfit.assess.diagnostics import MIN_CASES
from costfit.assess.judgement import Judge
from costfit.columns.response import Companion, ResponseReader
from costfit.columns.sample import AnyRows, Census, Sample
from costfit.errors import CostfitError, Refusal
from costfit.learners.hazard_scorer import HazardScorer
from costfit.learners.linear import fit_unpenalised
from costfit.learners.protocol import Learner, OutOfFold, Source, Tuned
from costfit.losses import Cox, Loss
from costfit.model.predictor import Predictor
from costfit.options.calls import Settings
from costfit.policies.flagging import DECISION_KEYWORDS
from costfit.support.arrays import Floats
from costfit.support.checks import within
from costfit.support.progress import Progress
from costfit.support.wording import plain_number
from costfit.tasks.outcome.reliability import log_losses
from costfit.tasks.outcome.task import RAREST, OutcomeTask
from costfit.tasks.survival.baseline_hazard import with_baseline
from costfit.tasks.survival.censoring import (
    MOSTLY_CENSORED,
    UNRESOLVED,
    FollowUp,
    LifeTable,
    at_horizon,
    censoring_weights,
)
from costfit.tasks.survival.diagnostics import (
    SurvivalDiagnostics,
    later_events_mislead,
)
from costfit.tasks.survival.judging import SurvivalJudge, chart_times
from costfit.tasks.survival.presentation import SurvivalPresentation
from costfit.tasks.survival.reading import FollowUpReader
from costfit.tasks.task import AnySource, Diagnostics, ReferenceModels


class SurvivalTask(OutcomeTask):
    name, label, noun = "survival", "survival", "a time to an event"
    presentation = SurvivalPresentation
    keywords = (*DECISION_KEYWORDS, "prevalence", "interval")
    refuses = (
        Refusal("solver", "the optimisers to watch take one row at a time"),
        Refusal("training_loss", "Cox's loss has no classes to weigh", values=("weighted",)),
        Refusal(
            "cluster",
            "each risk set needs all rows",
            "Take a random sample of the rows, or fit on one machine.",
        ),
    )

    def __init__(self, settings: Settings) -> None:
        super().__init__(settings)
        if settings.duration is None or settings.horizon is None:
            raise CostfitError(
                "A time to an event needs both --duration, the column that says how long each case was "
                "followed, and --horizon, the time by which the risk is wanted. Give both."
            )
        if not within(settings.horizon, Real, 0) or settings.horizon == 0:
            raise CostfitError(
                f"--horizon is {settings.horizon!r}. Give a number above 0, in the duration's unit, or in "
                "days where that is a length of time."
            )
        self.duration, self.horizon = settings.duration, float(settings.horizon)

    @classmethod
    def is_asked_for(cls, settings: Settings) -> bool:
        return any(each is not None for each in (settings.duration, settings.horizon, settings.competing))

    def reader(self) -> ResponseReader:
        if self.duration in self.policy.columns:
            raise CostfitError(
                f"{self.duration!r} is the --duration, so it is not known in time to be a cost."
            )
        duration = Companion("duration", self.duration, "how long each case was followed")
        return FollowUpReader((duration,), horizon=self.horizon, competing=self.settings.competing)

    def population(self, source: AnySource) -> AnySource:
        table = source.inspect(LifeTable.of)
        self._check_horizon(table)
        if (prevalence := self.prevalence) is None:
            return source

        def excess(log_factor: float) -> float:
            risk = replace(table, events=table.events * np.exp(log_factor)).incidence(self.horizon)
            return float(risk) - prevalence

        reach = -2 * np.log(RAREST)
        if excess(-reach) * excess(reach) > 0:
            raise CostfitError(
                f"No weighting of the events gives a risk of {prevalence:g} by the horizon. Check "
                "--prevalence."
            )
        from scipy.optimize import brentq  # slow to import, and every fit imports this module

        factors = np.array([1, np.exp(brentq(excess, -reach, reach))])
        return source.reweighted(factors / (factors @ [1 - source.census.mean, source.census.mean]))

    def _check_horizon(self, table: LifeTable) -> None:
        horizon = f"--horizon is {plain_number(self.horizon)}"
        if self.horizon > table.times[-1]:
            raise CostfitError(
                f"{horizon}, and the longest time in {self.duration!r} is {plain_number(table.times[-1])}. "
                "Give a horizon within follow-up, in the same unit."
            )
        if not table.incidence(self.horizon):
            first = table.times[np.argmax(table.events > 0)]
            raise CostfitError(
                f"{horizon}, and the first event comes at {plain_number(first)}. Give a later horizon, in "
                f"the unit of {self.duration!r}."
            )

    def training_losses(self, source: Source) -> dict[str, Loss]:
        if not source.inspect(LifeTable.of).incidence(self.horizon):
            raise CostfitError(
                "So few events come by the horizon that the rows to train on hold none. Give a later "
                "--horizon."
            )
        return {"cox": Cox("efron")}

    def tune(
        self, learner: Learner, source: Source, loss: Loss, progress: Progress
    ) -> tuple[Tuned, OutOfFold]:
        causes = _by_cause(source)
        # A competing event takes risk away, so its hazard is held to the opposite directions.
        learners = [learner, _reversed(learner) if self.settings.direction_flag else learner][: len(causes)]
        fits = [
            self._tuned(own, each, loss, stretch)
            for own, each, stretch in zip(learners, causes, progress.divide([1] * len(causes)), strict=True)
        ]
        helds = [source.out_of_fold(fit.refits) for fit in fits]
        averages = np.array([[refit.average for refit in fit.refits] for fit in fits])
        # Out of fold, because training rows' own scores rank them better than new rows' will.
        log_hazards = np.array([held.score for held in helds]) - averages[:, helds[0].fold]
        scorer = with_baseline([fit.scorer for fit in fits], log_hazards, helds[0], self.horizon)
        refits = [replace(scorer, causes=own) for own in zip(*(fit.refits for fit in fits), strict=True)]
        converged = all(fit.tuning_converged for fit in fits)
        tuned = replace(fits[0], scorer=scorer, refits=refits, tuning_converged=converged)
        tuned = replace(tuned, competing=fits[1].ridge if len(fits) > 1 else None)
        return tuned, replace(helds[0], score=scorer.log_odds(log_hazards))

    def _tuned(self, learner: Learner, source: Source, loss: Loss, progress: Progress) -> Tuned:
        """Where effects change over time, events after the horizon would mislead, and are not fitted."""
        tuned = learner.tune(source, loss, progress)
        if source.inspect(lambda sample: later_events_mislead(sample, tuned.scorer, self.horizon)):
            return learner.tune(source.changed(self._without_later_events), loss, Progress())
        return tuned

    def _without_later_events(self, sample: Sample) -> Sample:
        own = FollowUp.of(sample)
        return replace(sample, response=replace(own, y=own.y * (own.duration <= self.horizon)))

    def censoring_weighted(self, rows: AnyRows, score: Floats | None = None) -> AnyRows:
        weights = None if score is None else censoring_weights(rows, self.horizon, score)[0]
        return at_horizon(rows, self.horizon, weights)

    def calibrate(self, held: OutOfFold, loss: Loss, census: Census) -> Calibration:
        # A calibrator cannot speak for a range of risks in which few were followed to the horizon.
        partial = self.settings.calibration == "auto" and held.weight.sum() < (1 - UNRESOLVED) * census.weight
        if partial or min(held.y.sum(), (1 - held.y).sum()) < MIN_CASES:
            return Calibration(self.uncalibrated, self.uncalibrated.apply(held.score))
        # Hazards are fitted to all follow-up, not to the horizon, so leaving them alone gets no preference.
        # It does where a few rows stand for many, since a calibrator could win by their luck.
        errors = 1 if MOSTLY_CENSORED * held.weight.max() > np.median(held.weight) else 0
        return calibrate(held.score, held.y, held.weight, held.fold, self.settings.calibration, errors=errors)

    def held_out_losses(self, y: Floats, prediction: Floats, loss: Loss) -> Floats:
        return log_losses(y, prediction)

    def reference_models(self, training: Source, loss: Loss) -> ReferenceModels:
        untuned = self.untuned(training, loss)
        known = training.changed(lambda sample: self.censoring_weighted(sample, untuned(sample)))
        return self._beside_rules({"No penalty": untuned}, known)

    def untuned(self, training: Source, loss: Loss) -> Predictor:
        causes = [fit_unpenalised(each, loss) for each in _by_cause(training)]

        def complete(sample: Sample) -> HazardScorer:
            log_hazards = np.array([cause.score(sample.features) - cause.average for cause in causes])
            return with_baseline(causes, log_hazards, sample, self.horizon)

        return Predictor(training.inspect(complete), 0.0, self.uncalibrated)

    def extra_predictions(self, model: Predictor, sample: Sample) -> dict[str, Floats]:
        assert isinstance(model.scorer, HazardScorer)
        return {"over_time": model.scorer.carried(sample.features, model(sample), chart_times(self.horizon))}

    def diagnostics(self) -> Diagnostics:
        return SurvivalDiagnostics(self.horizon, self.settings)

    def judge(self) -> Judge:
        return SurvivalJudge(self.policy, self.horizon)


def _reversed(learner: Any) -> Any:
    return replace(learner, shape=learner.shape.reversed())


def _by_cause(source: Source) -> list[Source]:
    """The rows with the event as their target; and with the competing event, if that occurs."""
    if not source.inspect(lambda sample: FollowUp.of(sample).competing.any()):
        return [source]
    return [source, source.changed(_with_causes_swapped)]


def _with_causes_swapped(sample: Sample) -> Sample:
    own = FollowUp.of(sample)
    return replace(sample, response=FollowUp(own.competing, own.duration, own.y))


TASK = SurvivalTask
