"""Mending a model's calibration on new rows, by as little as they call for."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from msgspec import UNSET, structs

from costfit.assess.calibrators import Calibrator
from costfit.assess.choice import FoldLosses, choose_simplest
from costfit.assess.judgement import FEW_CASES
from costfit.assess.resampling import Resamples
from costfit.assess.tallies import Tally
from costfit.columns.describe import row_notices
from costfit.columns.folds import assign_folds
from costfit.columns.sample import Sample, take_rows
from costfit.errors import CostfitError, Notice
from costfit.learners.protocol import OutOfFold
from costfit.losses import Loss
from costfit.model.fitted import Model
from costfit.model.prediction import surprise_notices
from costfit.model.predictor import Predictor
from costfit.model.profiling import profile_of
from costfit.policies.policy import Policy, Scored
from costfit.report.after_fit.summary import Gain, UpdateSummary, about
from costfit.sources.memory import MemorySource
from costfit.support.arrays import Floats, Ints
from costfit.support.json_data import plain
from costfit.support.wording import listed
from costfit.tables.cells import quote
from costfit.tables.table import Table
from costfit.tasks.saved import roles_of, saved_settings, task_of
from costfit.tasks.task import Task
from costfit.workflow.after_fit.check import held_out
from costfit.workflow.after_fit.drift import DriftTally
from costfit.workflow.after_fit.new_rows import read_new_rows

FOLDS = 10
UPDATES = ("none", "intercept", "recalibration")  # the simplest first
MIN_OF_A_CLASS = 3  # one to judge by, one to choose by, and one to fit to


@dataclass(frozen=True)
class Mender:
    task: Task
    old: Calibrator
    loss: Loss

    def fit(self, update: str, rows: OutOfFold) -> Calibrator:
        return (
            self.old
            if update == "none"
            else self.task.mended(self.old, rows, self.loss, update != "intercept")
        )

    def choose(self, rows: OutOfFold) -> tuple[Calibrator, dict[str, Any]]:
        """The simplest update within one paired standard error of the best, by cross-validation."""
        rows, losses = self.task.settled(rows), {}
        for update in UPDATES:
            predictions = np.empty(rows.score.shape)
            for fold in np.unique(rows.fold):
                own = rows.fold == fold
                predictions[own] = _predict(self.fit(update, _take(rows, ~own)), _take(rows, own))
            losses[update] = FoldLosses.of(self.losses(rows.y, predictions), rows.weight, rows.fold)
        choice = choose_simplest(losses)
        return self.fit(choice["chosen"], rows), choice

    def losses(self, y: Floats, predictions: Floats) -> Floats:
        return self.task.held_out_losses(y, predictions, self.loss)

    def held_out(self, rows: OutOfFold) -> Floats:
        """Each row's prediction from an update that was chosen and fitted without its fold."""
        predictions = np.empty(rows.score.shape)
        for own in (rows.fold // 2 == pair for pair in np.unique(rows.fold // 2)):
            predictions[own] = _predict(self.choose(_take(rows, ~own))[0], _take(rows, own))
        return predictions


def _take(rows: OutOfFold, which: np.ndarray) -> OutOfFold:
    return OutOfFold(
        **{name: take_rows(values, np.flatnonzero(which)) for name, values in vars(rows).items()}
    )


def _predict(calibrator: Calibrator, rows: OutOfFold) -> Floats:
    return calibrator.apply(rows.score) * (1.0 if rows.offset is None else np.exp(rows.offset))


def update_model(model: Model, table: Table, seed: int) -> tuple[Model, UpdateSummary]:
    task, before = task_of(model, seed), Predictor(model.scorer, model.shift, model.calibrator)
    roles = roles_of(model, task, table)
    table.find(model.target.name)
    sample, findings = read_new_rows(table, model, roles)
    score = before.scored(sample.features, sample.amounts).score
    usable = np.flatnonzero(~np.isnan(sample.y + (score if score.ndim == 1 else 0)))
    sample, score = sample.take(usable), score[usable]
    model.target.check_variation(table, sample.y)
    if sample.surveyed:
        sample = replace(sample, weight=sample.weight / sample.weight.mean())
    source = task.population(MemorySource(sample, model.target.classes))
    fold = _folds(source, task, table.name)
    rows = OutOfFold(
        score, sample.y, sample.weight, fold, sample.amounts, sample.offset, sample.duration, sample.competing
    )
    mender = Mender(task, model.calibrator, list(task.training_losses(source).values())[-1])
    calibrator, choice = mender.choose(rows)
    after = replace(before, calibrator=calibrator)
    policy: Policy = model.decision
    notices = [*table.notices, *row_notices(findings), *surprise_notices(findings), *_cautions(model, sample)]
    if choice["chosen"] != "none":
        policy, about_policy = task.decide(after, rows, source)
        notices += about_policy
    old = held_out(sample, Scored(_predict(model.calibrator, rows), score, sample.amounts), model.decision)
    new = held_out(sample, Scored(mender.held_out(rows), score, sample.amounts), policy)
    metrics = task.judge().monitor(new)
    profile = profile_of(sample, after, policy, metrics, saved_settings(task.settings, roles))
    if model.profile:
        profile = structs.replace(profile, settings=model.profile.settings)
    summary = UpdateSummary(
        **about(model, table.name, len(sample), notices),
        update=choice["chosen"],
        choices={"update": choice},
        calibrator=calibrator,
        threshold=policy.threshold,
        validation={"rows": len(sample), "metrics": metrics},
        **_gains(mender, task.settled(old), task.settled(new)),
    )
    return structs.replace(model, calibrator=calibrator, decision=policy, profile=profile), summary


def _folds(source: MemorySource, task: Task, name: str) -> Ints:
    known = replace(source, sample=task.settled(source.sample)).census
    if known.cases < FEW_CASES or known.scarce_groups < MIN_OF_A_CLASS or known.groups < FOLDS:
        raise CostfitError(
            f"{name} has too few rows with a target to choose an update by. Bring at least {FEW_CASES} cases "
            f"in {FOLDS} groups, with {MIN_OF_A_CLASS} of each outcome; a hundred events make it reliable."
        )
    return assign_folds(source.sample, FOLDS, task.settings.seed, stratify=source.classes > 0)


def _cautions(model: Model, sample: Sample) -> list[Notice]:
    tally, notices = DriftTally(model), []
    tally.add(sample)
    if drifted := [quote(each.column) for each in tally.columns() if each.drifted]:
        message = f"{listed(drifted)} moved from training. Later checks will take these rows for the normal."
        advice = (
            "If that is a fault in the data, such as another unit, correct it and update the first model."
        )
        notices.append(Notice("inputs_drifted", message, advice))
    if model.ranges is not UNSET:
        message = "The ranges move with the predictions, but keep the widths that training gave them."
        notices.append(Notice("ranges_kept", message, "Fit again if values now vary more."))
    return notices


def _gains(mender: Mender, old: Any, new: Any) -> dict[str, Any]:
    """Each figure before and after, with their paired change; and observed against predicted by decile."""
    task, resamples = mender.task, Resamples.draw(old.weight, old.group, 0, old.cases)
    with np.errstate(all="ignore"):
        draws = [
            task.judge().watched(each, resamples)
            | {"loss": resamples.mean(mender.losses(each.y, each.prediction))}
            for each in (old, new)
        ]
        labels = {"loss": "Loss"} | {
            each.metric: each.label for each in task.watched if each.aspect != "ranking"
        }
        gains = [
            Gain(name, label, *plain([resamples.estimate(each) for each in (was, now, now - was)]))
            for name, label in labels.items()
            for was, now in [(draws[0][name], draws[1][name])]
        ]
    if old.prediction.ndim > 1:
        return {"gains": gains, "deciles": None}
    tenth = np.unique(Tally.of(old.prediction, old.y, old.weight).equal_bins(10), return_inverse=True)[1]
    means = {"observed": old.y, "before": old.prediction, "after": new.prediction}
    size = np.bincount(tenth, old.weight)
    deciles = {
        name: (np.bincount(tenth, old.weight * values) / size).tolist() for name, values in means.items()
    }
    return {"gains": gains, "deciles": deciles}
