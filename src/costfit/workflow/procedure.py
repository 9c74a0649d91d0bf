"""The method, from training rows to a calibrated model. Validation repeats all of it.

1. Deal the rows into folds.
2. For each kind of model and each training loss: tune by held-out loss, take the cost back out of the
   score, and calibrate on out-of-fold scores.
3. Keep the first choice unless another is better by more than one paired standard error.
4. Where ranges are asked for, learn them from its out-of-fold errors.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace

from costfit.assess.choice import Choice, FoldLosses, choose_simplest
from costfit.columns.sample import Census
from costfit.errors import CostfitError
from costfit.learners.protocol import Learner, OutOfFold, Source, Tuned
from costfit.losses import Loss
from costfit.model.predictor import Predictor
from costfit.model.ranges import Ranges
from costfit.support.progress import Progress
from costfit.workflow.pipeline import Calibrated
from costfit.workflow.plan import Plan
from costfit.workflow.ranges import RangeFitter


@dataclass(frozen=True)
class Candidate:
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


@dataclass(frozen=True)
class Trained:
    """The best candidate of each kind, and which kind won."""

    candidates: Mapping[str, Candidate]
    choice: Choice
    folds: int
    directions: Mapping[str, int]
    ranges: Ranges | None = None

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


def train(source: Source, plan: Plan, progress: Progress) -> Trained:
    """Run the whole method on a source's rows, and on nothing else."""
    count = fold_count(source.census, plan.settings.folds)
    return train_on_folds(source.with_folds(count, plan.settings.seed), plan, progress)


def train_on_folds(source: Source, plan: Plan, progress: Progress) -> Trained:
    """The method for rows that are already in folds."""
    losses = plan.task.training_losses(source)
    candidates = {
        learner.name: _best_loss(learner, losses, source, plan, stretch)
        for learner, stretch in zip(plan.learners, progress.divide([1] * len(plan.learners)), strict=True)
    }
    trained = Trained(candidates, _choose(candidates), source.fold_count, plan.shape.directions)
    if plan.settings.interval is None or plan.task.policy.takes == "risk":
        return trained
    best = trained.best
    # The fitter travels to a cluster's worker, and the ridge fit holds the source, which cannot.
    fitter = RangeFitter(plan, best.learner, best.loss, replace(best.tuned, ridge=None), best.predictor)
    return replace(trained, ranges=fitter.fit(source))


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
    by_loss = {
        name: _candidate(learner, loss, source, plan, stretch)
        for (name, loss), stretch in zip(losses.items(), progress.divide([1] * len(losses)), strict=True)
    }
    choice = _choose(by_loss)
    best = by_loss[choice.chosen]
    return replace(best, choices={**best.choices, "training_loss": choice})


def _candidate(learner: Learner, loss: Loss, source: Source, plan: Plan, progress: Progress) -> Candidate:
    tuned, held = plan.task.tune(learner, source, loss, progress)
    shift = loss.score_shift
    held = replace(held, score=held.score - shift)
    known = plan.task.censoring_weighted(held)
    calibration = plan.task.calibrate(known, loss, source.census)
    row_losses = plan.task.held_out_losses(known.y, calibration.out_of_fold, loss)
    return Candidate(
        learner,
        loss,
        tuned,
        Predictor(tuned.scorer, shift, calibration.calibrator),
        held,
        FoldLosses.of(row_losses, known.weight, known.fold),
        {"calibration": calibration.choice},
    )


def _choose(candidates: Mapping[str, Candidate]) -> Choice:
    return choose_simplest({name: candidate.held_out for name, candidate in candidates.items()})
