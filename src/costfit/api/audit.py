"""`costfit.audit`: judge any model's risks, and recalibrate them."""

from dataclasses import replace
from typing import Any

import numpy as np

from costfit.api.result import Result, describe_run
from costfit.columns.cases import group_copies, weight_notices
from costfit.columns.folds import group_numbers
from costfit.columns.labels import read_labels
from costfit.columns.prepare import Prepared, Roles, prepare
from costfit.errors import CostfitError, Notice
from costfit.learners.protocol import OutOfFold
from costfit.learners.saved import GivenScore
from costfit.model.fitted import assemble_model
from costfit.model.predictor import Predictor
from costfit.model.profiling import profile_of
from costfit.options.calls import AuditOptions, ReadOptions, Settings
from costfit.options.declaring import options_of, takes
from costfit.options.groups import FlagCosts
from costfit.policies.flagging import Flagging
from costfit.report.notices import describe_notices
from costfit.sources.memory import MemorySource
from costfit.tables.cells import count_rows, quote
from costfit.tables.numbers import read_numbers
from costfit.tables.reading import Table, read_table
from costfit.tasks.catalogue import first_task, roles_for
from costfit.tasks.outcome.benchmarks import recalibrate
from costfit.tasks.outcome.diagnostics import cost_leaks
from costfit.tasks.outcome.given_scores import as_decided, judge_ranking, judge_risks, runs_backwards
from costfit.tasks.outcome.task import OutcomeTask
from costfit.tasks.saved import saved_settings


@takes(AuditOptions)
def audit(options: AuditOptions) -> Result:
    """Judge the risks in column `score` against the outcome in `target`, without retraining anything.

    The keywords are the flags of `costfit audit`.

    Returns
    -------
    Result
        Its model is a recalibration, which turns new values of the score into risks and flags. The summary's
        metrics are those of the score as given, and its decision is that model's.

    Examples
    --------
    >>> import costfit
    >>> from costfit.demos.cohort import simulate_cohort
    >>> result = costfit.audit(simulate_cohort(), target="readmitted", score="age", miss_cost=4)
    >>> result.model.predict({"age": [50, 90]}).columns
    ['risk', 'flag']
    """
    settings, score, seed = Settings.among(options), options.score, options.seed
    task = first_task(settings)
    assert isinstance(task, OutcomeTask)  # an audit has no flag that asks for another kind
    roles = roles_for(task, options.target)
    all_labels, unit = read_labels(options.labels), options.cost_unit
    rows = read_table(options.table, wanted=[options.target, score], **vars(ReadOptions.among(options)))
    roles = roles.resolve(rows)
    score = rows.find(score)
    prepared = _scored_rows(rows, roles, score)
    roles = replace(roles, group=prepared.group)
    source = task.population(MemorySource(prepared.sample, prepared.target.classes))
    everyone = source.sample
    sample = task.censoring_weighted(everyone, everyone.features.get_column(score).to_numpy())

    values = sample.features.get_column(score).to_numpy()
    backwards = runs_backwards(sample, values, seed)
    scorer = GivenScore(score, bool(values.min() >= 0 and values.max() <= 1), reversed=bool(backwards))
    scores = scorer.score(sample.features)
    calibration, folds = recalibrate(sample, scores, scorer.is_risk and not backwards, seed)
    predictor = Predictor(scorer, 0.0, calibration.calibrator)
    # No model was fitted to these rows, so their scores are as good as out of fold.
    all_scores = scorer.score(everyone.features)
    held = OutOfFold(
        all_scores, everyone.response, everyone.weight, np.zeros(len(everyone), int), everyone.decision_inputs
    )
    policy, about_policy = task.decide(predictor, held, source)
    assert isinstance(policy, Flagging)
    method = calibration.choice["chosen"]
    recalibrated = values if method == "none" else calibration.out_of_fold
    saved = predictor.scored(sample.features, sample.decision_inputs)
    judgement = (judge_risks if scorer.is_risk else judge_ranking)(
        sample, values, recalibrated, saved, policy, seed
    )
    flagged = values[policy.flags(saved)]
    decided = as_decided(everyone, predictor.scored(everyone.features, everyone.decision_inputs), policy)
    risk = everyone.features.get_column(score).to_numpy() if scorer.is_risk else predictor(everyone)
    judgement = task.audited(judgement, everyone, replace(decided, prediction=risk))

    data = _describe_data(rows, roles, prepared)
    validation = {"method": "as_given", "rows": data["rows"], "groups": data["groups"]}
    named, unused = all_labels.for_columns(rows.frame.columns)
    found = [each for each in judgement.notices if not (backwards and each.code == "nothing_learned")]
    notices = [*backwards, *found, *about_policy, *cost_leaks(sample), *prepared.notices, *unused]
    summary = {
        "task": task.label,
        "target_kind": task.name,
        "link": calibration.calibrator.scale.name,
        "threshold": policy.threshold,
        **describe_notices(notices, source.census.scarce_cases),
        "labels": named,
        "cost_unit": unit,
        "audit": {
            "score": score,
            "is_risk": scorer.is_risk,
            "method": method,
            "folds": folds,
            "costs_stated": any(getattr(options, name) is not None for name in options_of(FlagCosts)),
            "lowest_flagged": flagged.min() if len(flagged) and not (policy.columns or backwards) else None,
        },
        "data": data | {"prevalence": task.prevalence},
        "costs": policy.prices,
        "validation": validation | {"metrics": judgement.metrics},
        **judgement.sections,
        "choices": {"calibration": calibration.choice},
        "run": describe_run("audit", options),
    }
    # The saved model is the recalibration, so its figures are those of the mended risks.
    metrics = task.judge().monitor(decided)
    profile = profile_of(everyone, predictor, policy, metrics, saved_settings(settings, roles))
    model = assemble_model(prepared.schema, prepared.target, policy, predictor, named, profile=profile)
    return Result(summary, model)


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
    return replace(
        prepared, sample=sample, notices=(*weight_notices(sample, roles.weight), *copies, *notices)
    )


def _describe_data(table: Table, roles: Roles, prepared: Prepared) -> dict[str, Any]:
    sample = prepared.sample
    return {
        "name": table.name,
        "rows": len(sample),
        "weight": sample.cases.sum(),
        "groups": group_numbers(sample).max() + 1,
        "events": sample.cases @ sample.y,
        "target": prepared.target.name,
        "positive": prepared.target.positive,
        "group": roles.group,
        "baseline": roles.baseline,
        "sampling_weight": roles.weight if roles.surveyed else None,
        "simulated": False,
        "credit": None,
    }
