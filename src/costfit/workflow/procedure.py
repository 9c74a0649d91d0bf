"""The method, from training rows to a calibrated model. Validation repeats it on fewer rows.

1. Deal the rows into folds.
2. For each kind of model and each training loss: tune by held-out loss, take the cost back out of the
   score, and calibrate on out-of-fold scores.
3. Keep the first choice unless another is better by more than one paired standard error.
4. Where ranges are asked for, learn them from its out-of-fold errors.
"""

from collections.abc import Mapping
from typing import Self

import numpy as np
from msgspec import Struct, field
from msgspec.structs import replace

from costfit.assess.choice import Choice, FoldLosses, choose_simplest
from costfit.columns.sample import Census
from costfit.errors import CostfitError
from costfit.learners.catalogue import MODELS
from costfit.learners.penalised import for_judging
from costfit.learners.protocol import Learner, OutOfFold, Source, Tuned
from costfit.losses import Loss
from costfit.model.predictor import Predictor
from costfit.model.ranges import Ranges
from costfit.sources.memory import MemorySource
from costfit.support.progress import Progress
from costfit.tasks.task import AnySource
from costfit.workflow.pipeline import Calibrated
from costfit.workflow.plan import Plan
from costfit.workflow.ranges import RangeFitter


class Candidate(Struct, frozen=True):
    """One kind of model, trained on one loss and calibrated."""

    learner: Learner
    loss: Loss
    tuned: Tuned
    predictor: Predictor
    out_of_fold: OutOfFold
    """The scores that it was calibrated on, less the shift."""
    held_out: FoldLosses
    """The calibrated model's cross-validated loss, with no weighting by cost."""
    choices: Mapping[str, Choice]
    by_loss: Mapping[str, "Candidate"] = field(default_factory=dict)
    """Those of its kind that it was chosen from."""


class Trained(Struct, frozen=True):
    """The best candidate of each kind, and which kind won."""

    candidates: Mapping[str, Candidate]
    choice: Choice
    folds: int
    directions: Mapping[str, int]
    ranges: Ranges | None = None
    sizes: Tuned | None = None
    """The model of the errors' size that the ranges use."""

    @property
    def best(self) -> Candidate:
        return self.candidates[self.choice.chosen]

    @property
    def calibrated(self) -> Calibrated:
        return Calibrated(self.best.predictor, self.best.out_of_fold, self.ranges, self.directions)

    @property
    def chosen(self) -> dict[str, str]:
        """The option that won each choice."""
        return {name: each.chosen for name, each in {"model": self.choice, **self.best.choices}.items()}

    def refit(self, fold: int) -> Self:
        """With each scorer replaced by its refit that never saw this fold."""
        candidates = {
            name: replace(each, predictor=replace(each.predictor, scorer=each.tuned.refits[fold]))
            for name, each in self.candidates.items()
        }
        if not (self.ranges and self.sizes):
            return replace(self, candidates=candidates)
        spread = replace(self.ranges.spread, scorer=self.sizes.refits[fold])
        return replace(self, candidates=candidates, ranges=replace(self.ranges, spread=spread))


def train(source: Source, plan: Plan, progress: Progress) -> Trained:
    """Run the whole method on a source's rows, and on nothing else."""
    return train_on_folds(deal_folds(source, plan), plan, progress)


def deal_folds(source: AnySource, plan: Plan) -> AnySource:
    """The rows in the folds that the method tunes on."""
    return source.with_folds(fold_count(source.census, plan.settings.folds), plan.settings.seed)


def train_on_folds(source: Source, plan: Plan, progress: Progress) -> Trained:
    """The method for rows that are already in folds."""
    losses = plan.task.training_losses(source)
    candidates = {
        learner.name: _best_loss(learner, losses, source, plan, stretch)
        for learner, stretch in zip(plan.learners, progress.divide([1] * len(plan.learners)), strict=True)
    }
    return _finish(candidates, source, plan, None)


def choose_again(trained: Trained, source: MemorySource, plan: Plan) -> Trained:
    """Every step that follows the tuning, on some of the folds that `trained` was tuned on."""

    def again(each: Candidate) -> Candidate:
        held = each.out_of_fold.take(np.isin(each.out_of_fold.fold, source.fold))
        return _calibrated(each.learner, each.loss, each.tuned, held, source, plan)

    candidates = {
        kind: _best_of({name: again(each) for name, each in best.by_loss.items()})
        for kind, best in trained.candidates.items()
    }
    return _finish(candidates, source, plan, trained.sizes)


def _finish(candidates: Mapping[str, Candidate], source: Source, plan: Plan, sizes: Tuned | None) -> Trained:
    trained = Trained(candidates, _choose(candidates), source.fold_count, plan.shape.directions)
    if plan.settings.interval is None or plan.task.policy.takes == "risk":
        return trained
    best = trained.best
    # The fitter travels to a cluster's worker, and the ridge fit holds the source, which cannot.
    fitter = RangeFitter(
        plan, best.learner, best.loss, replace(best.tuned, ridge=None), best.predictor, sizes
    )
    ranges, sizes = fitter.fit(source)
    return replace(trained, ranges=ranges, sizes=sizes)


def fold_count(census: Census, wanted: int) -> int:
    """As many folds as were asked for, if each can have a case of the scarcer class."""
    if census.scarce_groups < 2:
        unit = "group" if census.grouped else "row"
        what = f"There is only 1 {unit}" if census.groups < 2 else f"Only 1 {unit} holds the rarer class"
        raise CostfitError(
            f"{what}, so nothing can be held out to tune a model on. Bring at least 2, and many more for a "
            "model that can be trusted" + (", or leave out --group." if census.grouped else ".")
        )
    return min(wanted, census.scarce_groups)


def _best_loss(
    learner: Learner, losses: Mapping[str, Loss], source: Source, plan: Plan, progress: Progress
) -> Candidate:
    if "plain" in losses and learner.name in MODELS and MODELS[learner.name].flexible:
        losses = {"plain": losses["plain"]}
    # The first loss is usually kept, so a later one is solved in full only if it wins.
    learners = [learner, *[for_judging(learner)] * (len(losses) - 1)]
    stretches = progress.divide([1] * len(losses))
    by_loss = {
        name: _candidate(own, loss, source, plan, stretch)
        for (name, loss), own, stretch in zip(losses.items(), learners, stretches, strict=True)
    }
    rough = {name for name, each in by_loss.items() if each.learner != learner}
    while (winner := _choose(by_loss).chosen) in rough:
        rough.remove(winner)
        by_loss[winner] = _candidate(learner, losses[winner], source, plan, Progress())
    return _best_of(by_loss)


def _best_of(by_loss: Mapping[str, Candidate]) -> Candidate:
    choice = _choose(by_loss)
    best = by_loss[choice.chosen]
    return replace(best, choices={**best.choices, "training_loss": choice}, by_loss=by_loss)


def _candidate(learner: Learner, loss: Loss, source: Source, plan: Plan, progress: Progress) -> Candidate:
    tuned, held = plan.task.tune(learner, source, loss, progress)
    return _calibrated(learner, loss, tuned, replace(held, score=held.score - loss.score_shift), source, plan)


def _calibrated(
    learner: Learner, loss: Loss, tuned: Tuned, held: OutOfFold, source: Source, plan: Plan
) -> Candidate:
    known = plan.task.censoring_weighted(held)
    calibration = plan.task.calibrate(known, loss, source.census)
    row_losses = plan.task.held_out_losses(known.y, calibration.out_of_fold, loss)
    return Candidate(
        learner,
        loss,
        tuned,
        Predictor(tuned.scorer, loss.score_shift, calibration.calibrator),
        held,
        FoldLosses.of(row_losses, known.weight, known.fold),
        {"calibration": calibration.choice},
    )


def _choose(candidates: Mapping[str, Candidate]) -> Choice:
    return choose_simplest({name: candidate.held_out for name, candidate in candidates.items()})
