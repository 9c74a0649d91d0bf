"""An update: a fit whose scorer is frozen. Its calibration changes by as little as the new rows call for."""

from typing import Any

import numpy as np
from msgspec import UNSET, Struct
from msgspec.structs import replace

from costfit.assess.calibrators import Calibrator, Offset, Rate
from costfit.assess.choice import Choice, FoldLosses, choose_simplest
from costfit.assess.coverage import too_few_for_ranges
from costfit.assess.held_out import HeldOut
from costfit.assess.judgement import FEW_CASES, Metrics
from costfit.assess.resampling import Resamples
from costfit.assess.tallies import Tally
from costfit.assess.verdicts import above
from costfit.assess.watching import OF_A_COST
from costfit.columns.describe import row_notices
from costfit.columns.exclusions import without_excluded
from costfit.columns.folds import assign_folds
from costfit.columns.prepare import Prepared
from costfit.columns.response import Response
from costfit.columns.roles import Roles
from costfit.columns.sample import Sample
from costfit.errors import CostfitError, Notice
from costfit.learners.protocol import OutOfFold
from costfit.losses import Loss
from costfit.model.fitted import Model
from costfit.model.predictor import Predictor
from costfit.model.profile import surprise_notices
from costfit.model.profiling import moments_of, spread_of
from costfit.options.groups import Acting
from costfit.policies.flagging import Flagging
from costfit.policies.policy import Scored
from costfit.report.after_fit.summary import BeforeAndAfter, CheckSummary, Rule, UpdateSummary, about
from costfit.report.after_fit.words import CheckWords
from costfit.sources.memory import MemorySource
from costfit.support.arrays import Floats, Ints, Mask, plain
from costfit.support.numerics import independent_cases
from costfit.support.wording import listed, number, percent
from costfit.tables.cells import quote
from costfit.tables.table import Table
from costfit.tasks.outcome.acting import acted_of
from costfit.tasks.saved import roles_of, task_of
from costfit.tasks.task import Task
from costfit.workflow.after_fit.acting import can_undo
from costfit.workflow.after_fit.check import check_model
from costfit.workflow.after_fit.drift import BROKEN, DriftTally
from costfit.workflow.after_fit.new_rows import held_out, read_new_rows, unbounded_score, wild_rows
from costfit.workflow.pipeline import Calibrated, Job, build_model, never_seen, with_metrics
from costfit.workflow.ranges import refitted_ranges

FOLDS = 10
UPDATES = ("none", "intercept", "recalibration")  # the simplest first
MIN_OF_A_CLASS = 3  # one to judge by, one to choose by, and one to fit to
FLAT, FLATTER = 0.25, 0.6  # of the predictions' spread: less is refused, or told
OF_ACTING = ("high_risks_acted", "prevents_differs", "trial_imbalance")
FIT_AGAIN = "An update cannot improve the ranking of cases. Fit again on recent rows."


class Recalibrator(Struct, frozen=True):
    task: Task
    old: Calibrator
    loss: Loss
    updates: tuple[str, ...] = UPDATES

    def fit(self, update: str, rows: OutOfFold) -> Calibrator:
        return (
            self.old
            if update == "none"
            else self.task.recalibrated(self.old, rows, self.loss, update != "intercept")
        )

    def choose(self, rows: OutOfFold) -> tuple[Calibrator, Choice]:
        """The simplest update within one paired standard error of the best, by cross-validation."""
        rows, losses = self.task.censoring_weighted(rows), {}
        for update in self.updates:
            predictions = np.empty(rows.score.shape)
            for fold in np.unique(rows.fold):
                own = rows.fold == fold
                predictions[own] = _predict(self.fit(update, rows.take(~own)), rows.take(own))
            losses[update] = FoldLosses.of(self.losses(rows.y, predictions), rows.weight, rows.fold)
        choice = choose_simplest(losses)
        return self.fit(choice.chosen, rows), choice

    def losses(self, y: Floats, predictions: Floats) -> Floats:
        return self.task.held_out_losses(y, predictions, self.loss)

    def held_out(self, rows: OutOfFold) -> Floats:
        """Each row's prediction from an update that was chosen and fitted without its fold."""
        predictions = np.empty(rows.score.shape)
        for own in (rows.fold // 2 == pair for pair in np.unique(rows.fold // 2)):
            predictions[own] = _predict(self.choose(rows.take(~own))[0], rows.take(own))
        return predictions


def _predict(calibrator: Calibrator, rows: OutOfFold) -> Floats:
    return calibrator.apply(rows.score) * (1.0 if rows.offset is None else np.exp(rows.offset))


def update_model(model: Model, table: Table, seed: int, acting: Acting) -> tuple[Model, UpdateSummary]:
    task, before = task_of(model, seed, acting), Predictor(model.scorer, model.shift, model.calibrator)
    table.find(model.target.name)
    found = check_model(model, [table], None, acting)
    table = without_excluded(table, model.exclusions)[0]
    roles = roles_of(model, task, table)
    sample, score, notices = _usable_rows(model, table, roles)
    prepared = Prepared(sample, model.schema, model.target, (), (), exclusions=model.exclusions)
    job: Job[MemorySource] = Job.of(table.name, task, roles, prepared, model.labels)
    source = job.source
    notices += _about_inputs(found, table.name)
    speak, about_acting = _allow_for_acting(task, sample, found)
    notices += about_acting
    # The risks are learned from the rows that speak for them, and the capacity is filled from all.
    evidence = (
        source.sample if speak.all() else replace(source.sample, response=Response(sample.y)).take(speak)
    )
    fold = _folds(replace(source, sample=evidence), task, table.name)
    rows, everyone = (
        never_seen(evidence, score[speak], fold),
        never_seen(sample, score, np.zeros(len(sample), int)),
    )
    in_folds = replace(source, sample=replace(evidence, fold=fold))
    recalibrator = Recalibrator(task, model.calibrator, list(task.training_losses(in_folds).values())[-1])
    if found.action and found.action.acted and not _calls_for_change(model, evidence, found):
        recalibrator = replace(recalibrator, updates=UPDATES[:1])
    calibrator, choice = recalibrator.choose(rows)
    if (kept := _spread_kept(model.calibrator, calibrator, rows)) < FLAT:
        if any(each.worse for each in found.compared):
            raise CostfitError(
                f"In {table.name}, column {quote(model.target.name)} no longer rises with the predictions: "
                "an update would give every row much the same one. See whether its codes are swapped or its "
                "rows are out of order; if the change is real, fit again."
            )
        recalibrator = replace(recalibrator, updates=UPDATES[:2])  # so few rows may show no slope by chance
        calibrator, choice = recalibrator.choose(rows)
    elif kept < FLATTER:
        message = f"The updated predictions vary only {percent(kept)} as much as before."
        notices.append(Notice("update_falls_short", message, FIT_AGAIN))

    after, updated, old = replace(before, calibrator=calibrator), model, model
    # A sound model keeps what it learned from more rows than these.
    is_kept = (
        choice.chosen == "none"
        and found.status == "fine"
        and task.policy == model.decision
        and model.profile is not None
        and "cost" in model.profile.validated
        and independent_cases(sample.weight, sample.cases) < model.profile.cases / 2
    )
    renewed = []
    if not is_kept:
        ranges = None
        if model.ranges is not UNSET:
            assert isinstance(calibrator, Offset | Rate)
            ranges = refitted_ranges(model.ranges, sample, after(sample), calibrator.never_negative)
        if model.risk_interval is not UNSET:
            message = "The updated model gives no low and high: their interval was that of the earlier risks."
            notices.append(Notice("interval_left_out", message, "To have them, fit again with --interval."))
        settings = model.profile.settings if model.profile else None
        updated, about_policy = build_model(
            job, Calibrated(after, everyone, ranges, model.directions), settings
        )
        updated = replace(updated, cost_unit=model.cost_unit, costs_stated=model.costs_stated)
        notices += [*about_policy, *too_few_for_ranges(len(sample), ranges.share if ranges else None)]
        # The old risks get the same places on these rows, or the comparison would be of capacities.
        old = replace(model, decision=task.decide(before, everyone, source)[0])
        parts = {"cutoff": updated.decision.is_rationed, "ranges": ranges is not None, "profile": True}
        renewed = [name for name, is_new in parts.items() if is_new]
    was, new = (
        held_out(evidence, Scored(prediction, rows.score, evidence.decision_inputs), each)
        for prediction, each in (
            (_predict(model.calibrator, rows), old),
            (recalibrator.held_out(rows), updated),
        )
    )
    metrics = task.judge().monitor(new)
    if not speak.all():  # the cost of a part is not that of the whole
        metrics["cost"] = {"value": None, "low": None, "high": None}
        found.compared = [each for each in found.compared if each.ideal is not None]
    if not is_kept:
        if task.policy == model.decision:
            notices += _still_dearer(found, metrics)
        # Calibration is held to the ideal: a fault that these rows could not mend is no excuse later.
        excuses = {each.metric for each in found.compared if each.ideal is not None}
        validated = {name: each for name, each in metrics.items() if name not in excuses}
        updated = with_metrics(updated, validated)
    summary = UpdateSummary(
        **about(model, table.name, len(sample), found.data["excluded"], dict.fromkeys(notices)),
        update=choice.chosen,
        renewed=renewed,
        choices={"update": choice},
        calibrator=calibrator,
        threshold=updated.decision.threshold,
        rules=_rules(model, updated, sample, score),
        action=found.action,
        validation={"rows": len(evidence), "metrics": metrics},
        **_gains(recalibrator, was, new, found),
    )
    return updated, summary


def _allow_for_acting(task: Task, sample: Sample, found: CheckSummary) -> tuple[Mask, list[Notice]]:
    """The rows that speak for their risks. The task's policy takes the share that a trial measured."""
    told = {each.code: Notice(each.code, each.message, each.advice) for each in found.warnings}
    if short := told.get("flagged_fall_short"):
        raise CostfitError(f"{short.message} An update would unlearn the high risks. {short.advice}")
    if found.action is None:
        return np.ones(len(sample), bool), []
    policy = task.policy
    assert isinstance(policy, Flagging)
    prevents = None if "prevents_differs" in told else policy.prevents
    if (measured := found.action.prevents) is not None:
        task.policy = policy.preventing(measured["value"] or 0.0)
        prevents = None  # the estimate's noise would pass for a fault in the high risks
        told = {code: each for code, each in told.items() if code == "trial_imbalance"}
    if not (speak := can_undo(prevents) | (acted_of(sample) == 0)).any():
        raise CostfitError(
            "Every case with an outcome was acted on, so none shows the risk if nothing is done. Add cases "
            "that were left alone, or fit with --prevents."
        )
    return speak, [told[code] for code in OF_ACTING if code in told]


def _calls_for_change(model: Model, evidence: Sample, found: CheckSummary) -> bool:
    """Acting leaves fewer events to learn from. Following their noise would cost a sound model each round."""
    cases = independent_cases(evidence.weight, evidence.cases)
    knows_more = model.profile is None or cases > 2 * model.profile.cases
    return knows_more or any(each.worse for each in found.compared if each.ideal is not None)


def _rules(old: Model, new: Model, sample: Sample, score: Floats) -> dict[str, Rule] | None:
    rules = {}
    for name, model in {"before": old, "after": new}.items():
        if not isinstance(policy := model.decision, Flagging):
            return None
        flags = policy.flags(Scored(model.calibrator.apply(score), score, sample.decision_inputs))
        rules[name] = Rule(policy.threshold, float(np.average(flags, weights=sample.weight)), policy.prevents)
    return rules


def _usable_rows(model: Model, table: Table, roles: Roles) -> tuple[Sample, Floats, list[Notice]]:
    """The rows to learn from, their scores, and warnings that count the others."""
    sample, findings = read_new_rows(table, model, roles)
    rows = Predictor(model.scorer, model.shift, model.calibrator).scored(
        sample.features, sample.decision_inputs
    )
    usable = np.flatnonzero(~np.isnan(sample.y + (rows.score if rows.score.ndim == 1 else 0)))
    model.target.check_variation(table, sample.y[usable], sample.response.events_suffice)
    unbounded = unbounded_score(model, sample, rows)[usable]
    held, sample, tally = (
        HeldOut.of(sample, rows.prediction).take(usable),
        sample.take(usable),
        DriftTally(model),
    )
    wild, notices = wild_rows(model, held, unbounded, tally.add(sample), tally.names)
    sample = sample.take(np.flatnonzero(~wild))
    if sample.surveyed:
        sample = replace(sample, weight=sample.weight / sample.weight.mean())
    notices += [*table.notices, *model.target.new_label_notices(table)]
    return sample, rows.score[usable][~wild], [*notices, *row_notices(findings), *surprise_notices(findings)]


def _spread_kept(old: Calibrator, new: Calibrator, rows: OutOfFold) -> float:
    """The standard deviation of the new predictions as a share of the old, on the scale of the score."""
    spreads = []
    for each in (old, new):
        scores = np.atleast_2d(each.scale.to_score(each.apply(rows.score)).T)
        if len(scores) > 1:  # only differences between classes matter
            scores = scores - scores.mean(axis=0)
        spreads.append(float(np.linalg.norm(spread_of(moments_of(scores, rows.weight)))))
    return spreads[1] / spreads[0] if spreads[0] > 1e-9 else 1.0


def _folds(source: MemorySource, task: Task, name: str) -> Ints:
    known = replace(source, sample=task.censoring_weighted(source.sample)).census
    if known.cases < FEW_CASES or known.scarce_groups < MIN_OF_A_CLASS or known.groups < FOLDS:
        raise CostfitError(
            f"{name} has too few rows with a target to choose an update by. Bring at least {FEW_CASES} cases "
            f"in {FOLDS} groups, with {MIN_OF_A_CLASS} of each outcome; a hundred events make it reliable."
        )
    return assign_folds(source.sample, FOLDS, task.settings.seed, stratify=source.classes > 0)


def _about_inputs(found: CheckSummary, name: str) -> list[Notice]:
    """An update moves all predictions alike, so it cannot mend one column, and would hide its fault."""
    drifted, words = [each for each in found.drift if each.drifted], CheckWords(found)
    for each in drifted:
        is_blank = each.cause == "blank" and each.now - each.before > BROKEN
        if is_blank or (each.cause == "out_of_range" and each.column not in found.dates):
            raise CostfitError(
                f"In {name}, column {quote(each.column)} {words.change(each)}. An update would build that "
                "into the model. Record it as in training; if the change is real, fit again."
            )
    if not drifted:
        return []
    names = listed([quote(each.column) for each in drifted])
    message = f"{names} moved from training. Later checks will take these rows for the normal."
    advice = "If that is a fault in the data, correct it and update the first model."
    return [Notice("inputs_drifted", message, advice)]


def _still_dearer(found: CheckSummary, metrics: Metrics) -> list[Notice]:
    for each in found.compared:
        if each.worse and each.ideal is None and each.validated is not None:
            now = metrics[each.metric]
            if above(now, each.validated * (1 + OF_A_COST)):
                message = (
                    f"{each.label} is still {number(now['value'])}, where validation gave "
                    f"{number(each.validated)}. Later checks will take that for the normal."
                )
                return [Notice("update_falls_short", message, FIT_AGAIN)]
    return []


def _gains(recalibrator: Recalibrator, old: HeldOut, new: HeldOut, found: CheckSummary) -> dict[str, Any]:
    """Each figure before and after, with their paired change; and observed against predicted by decile."""
    task, rooms = recalibrator.task, {f"old {name}": each for name, each in old.admitted.items()}
    # Settled once, so that both have the same weights.
    new = task.censoring_weighted(replace(new, steps={"old": old.prediction}, admitted=new.admitted | rooms))
    rooms = {name: new.admitted[f"old {name}"] for name in old.admitted}
    old = replace(new, prediction=new.steps["old"], admitted=rooms)
    resamples = Resamples.draw(old.weight, old.group, 0, old.cases)
    with np.errstate(all="ignore"):
        draws = [
            task.judge().watched(each, resamples)
            | {"loss": resamples.mean(recalibrator.losses(each.y, each.prediction))}
            for each in (old, new)
        ]
        labels = {"loss": "Loss"} | {
            each.metric: each.label
            for each in found.compared
            if each.aspect != "ranking" and each.metric in draws[0]
        }
        gains = [
            BeforeAndAfter(name, label, *plain([resamples.estimate(each) for each in (was, now, now - was)]))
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
