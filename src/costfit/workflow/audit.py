"""An audit: a fit whose scorer is given, as a column of scores.

`validation.metrics` are those of the score as given. The threshold and the decision are those of the saved
model, which recalibrates it. A score that runs backwards is judged as given, and the saved model turns it
round.
"""

import numpy as np
from msgspec.structs import replace

from costfit.columns.cases import group_copies, weight_notices
from costfit.columns.prepare import Prepared, prepare
from costfit.columns.roles import Roles
from costfit.errors import CostfitError, Findings, Notice
from costfit.learners.saved import GivenScore
from costfit.model.fitted import Model
from costfit.model.predictor import Predictor
from costfit.policies.flagging import Flagging
from costfit.report.summary import RunSection, Summary, ValidationSection
from costfit.tables.cells import count_rows, quote
from costfit.tables.numbers import read_numbers
from costfit.tables.table import Table
from costfit.tasks.outcome.acting import acted_of
from costfit.tasks.outcome.benchmarks import recalibrate
from costfit.tasks.outcome.diagnostics import cost_leaks
from costfit.tasks.outcome.given_scores import (
    as_decided,
    is_calibrated,
    judge_ranking,
    judge_risks,
    runs_backwards,
)
from costfit.tasks.outcome.judging import RiskJudge
from costfit.tasks.outcome.summary import AuditSection
from costfit.workflow.pipeline import Calibrated, build_model, never_seen, with_metrics
from costfit.workflow.plan import Request
from costfit.workflow.summary import describe_data, summarise


def audit_score(request: Request, score: str, run: RunSection) -> tuple[Model, Summary]:
    """The recalibration of a column of scores, and a summary that judges them as given."""
    table = request.read(score)
    request, score = replace(request, roles=request.roles.resolve(table)), table.find(score)
    job = request.job(table.name, request.task, _scored_rows(table, request.roles, score))
    task, everyone, seed = job.task, job.source.sample, request.settings.seed
    judge, some_acted = task.judge(), request.settings.some_acted
    assert isinstance(judge, RiskJudge)  # an audit has no flag that asks for another kind of target
    all_values = everyone.features.get_column(score).to_numpy()
    sample = task.censoring_weighted(everyone, all_values)

    values = sample.features.get_column(score).to_numpy()
    backwards = runs_backwards(sample, values, seed)
    scorer = GivenScore(score, bool(values.min() >= 0 and values.max() <= 1), reversed=bool(backwards))
    scores = scorer.score(sample.features)
    # The chance in a trial's estimate must not pass for a fault in the score.
    undoes = some_acted and judge.prevents not in (None, 1)
    used = acted_of(everyone) == 0 if undoes and judge.trial else np.ones(len(sample), bool)
    is_log_odds = scorer.is_risk and not backwards
    # Weights that undo an action hide some of its noise from the folds, so a risk must first fail a test.
    is_sound = (
        undoes and not judge.trial and is_log_odds and is_calibrated(everyone, values, judge.prevents, seed)
    )
    calibration, folds = recalibrate(
        sample.take(used),
        scores[used],
        is_log_odds,
        seed,
        "none" if is_sound else "auto",
        not some_acted,
    )
    corrected = calibration.calibrator.apply(scores)
    corrected[used] = calibration.out_of_fold
    predictor, method = Predictor(scorer, 0.0, calibration.calibrator), calibration.choice.chosen
    held = never_seen(everyone, scorer.score(everyone.features), np.zeros(len(everyone), int))
    model, about_policy = build_model(job, Calibrated(predictor, held))

    policy = model.decision
    assert isinstance(policy, Flagging)
    saved = predictor.scored(sample.features, sample.decision_inputs)
    recalibrated = values if method == "none" else corrected
    decided = as_decided(everyone, predictor.scored(everyone.features, everyone.decision_inputs), policy)
    # Where the share prevented is known, the judge undoes the action in its own way.
    rows = judge.without_action(decided) if undoes else as_decided(sample, saved, policy)
    judged = (judge_risks if scorer.is_risk else judge_ranking)(
        sample, rows, values, recalibrated, RiskJudge(policy, trial=judge.trial), seed
    )
    if judge.flags_unspoken(decided):
        judged.sections["decision"].verdict = "unknown"
    as_given = replace(decided, prediction=all_values) if scorer.is_risk else decided
    judged = judged.joined(judge.of_all_rows(everyone, as_given, request.settings))
    # The saved model is the recalibration, so its figures are those of the recalibrated risks.
    model = with_metrics(model, judge.monitor(decided))

    found = [each for each in judged.notices if not (backwards and each.code == "nothing_learned")]
    flagged, data = values[policy.flags(saved)], describe_data(job)
    lowest_flagged = flagged.min() if len(flagged) and not (policy.columns or backwards) else None
    return model, summarise(
        job,
        model,
        run,
        [*backwards, *found, *about_policy, *cost_leaks(sample)],
        link=calibration.calibrator.scale.name,
        costs=policy.prices,
        data=data,
        validation=ValidationSection("as_given", data.rows, data.groups, judged.metrics),
        choices={"calibration": calibration.choice},
        audit=AuditSection(score, scorer.is_risk, method, folds, model.costs_stated, lowest_flagged),
        **judged.sections,
    )


def _scored_rows(table: Table, roles: Roles, score: str) -> Prepared:
    """The rows that have an outcome and a score. No other column is looked at."""
    if role := roles.special().get(score):
        raise CostfitError(
            f"Column {quote(score)} is given to both --score and {roles.flag(role)}. Choose one."
        )
    where = f"Column {quote(score)} of {table.name}"
    if len(table) and not read_numbers(table, score).present.any():
        raise CostfitError(f"{where} holds no numbers. Give --score a column of risks or scores.")
    others = [name for name in table.frame.columns if name not in (score, roles.target)]
    prepared = prepare(table, replace(roles, drop=others, score=score))
    if prepared.target.is_measured:
        raise CostfitError(
            f"Column {quote(roles.target)} of {table.name} is a quantity, and audit judges risks of a "
            "yes-or-no outcome. Name the value that is the event with --positive."
        )
    missing = np.isnan(prepared.sample.features.get_column(score).to_numpy())
    sample = prepared.sample.take(np.flatnonzero(~missing))
    if not sample.y.any() or (sample.y.all() and not sample.response.events_suffice):
        raise CostfitError(f"{where} must have scores for rows with and without the event. Fill them in.")
    notices = [notice for notice in prepared.notices if notice.code != "constant_column"]
    if missing.any():
        message = f"Left out {count_rows(int(missing.sum()))} with no score in column {quote(score)}."
        notices.append(Notice("missing_score", message, "The figures say nothing about such cases."))
    sample, copies = group_copies(sample)
    findings = prepared.findings + Findings({("missing_score", score): int(missing.sum())})
    notices = [*weight_notices(sample, roles.weight), *copies, *notices]
    return replace(prepared, sample=sample, notices=tuple(notices), findings=findings)
