"""The summary of a fit or an audit, and its sections on the trained model."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np
from msgspec import UNSET, defstruct, to_builtins
from msgspec.structs import asdict

from costfit.assess.choice import Choice
from costfit.assess.judgement import Sections
from costfit.columns.exclusions import with_exclude_flags
from costfit.columns.sample import Census
from costfit.errors import Notice
from costfit.learners.catalogue import MODELS
from costfit.learners.protocol import Tuned
from costfit.learners.scorer import all_terms, term_names
from costfit.model.drivers import drivers_of, pairs_of
from costfit.model.fitted import Model
from costfit.options.calls import Settings
from costfit.report.equation import equation_of
from costfit.report.notices import leading_warnings, ranked, warning_lines
from costfit.report.summary import (
    BlendMember,
    Convergence,
    DataSection,
    LeftOut,
    ModelSection,
    ModelWords,
    RunSection,
    Summary,
)
from costfit.support.arrays import plain
from costfit.support.checks import as_share
from costfit.support.wording import listed
from costfit.tables.cells import quote
from costfit.workflow.pipeline import Job
from costfit.workflow.plan import Plan
from costfit.workflow.procedure import Candidate, Trained

TRACE_POINTS = 1_000  # more than a chart has pixels


def summarise(
    job: Job[Any],
    model: Model,
    run: RunSection,
    notices: Iterable[Notice],
    independent_cases: float = np.inf,
    /,
    **sections: Any,
) -> Summary:
    """The task's type of summary: what every one says, and the caller's `sections`."""
    notices = [with_exclude_flags(each, job.prepared.schema) for each in notices]
    task, notices = job.task, ranked([*notices, *job.prepared.notices])
    # A task may use another's type of summary, under its own name.
    kind: Any = defstruct("Summary", [], bases=(task.presentation.summary_type,), tag=task.name)
    summary: Summary = kind(
        task=task.label,
        threshold=model.decision.threshold,
        cost_unit=model.cost_unit,
        cases_per_year=task.settings.cases_per_year,
        costs_stated=model.costs_stated,
        labels=job.labels,
        warnings=warning_lines(notices),
        worries=leading_warnings(notices, min(job.source.census.scarce_cases, independent_cases)),
        run=run,
        action=task.action(job.source),
        equation=equation_of(model.scorer, model.shift, model.calibrator, job.prepared.target.class_labels),
        **sections,
    )
    summary.quote_cutoffs(model.decision, model.calibrator)
    return summary


def describe_data(job: Job[Any]) -> DataSection:
    census, roles, target = job.source.census, job.roles, job.prepared.target
    return DataSection(
        name=job.name,
        rows=census.rows,
        weight=census.cases,
        groups=census.groups,
        events=round(census.events, 6) if census.classes and not census.class_cases else None,
        target=target.name,
        positive=target.positive,
        group=roles.group,
        sampling_weight=roles.weight if roles.surveyed else None,
        baseline=roles.baseline,
        prevalence=as_share("prevalence", job.task.settings.prevalence),
        simulated=False,
        credit=None,
        excluded=job.prepared.excluded,
        read=job.prepared.rows_read,
        left_out=_left_out(job),
    )


def _left_out(job: Job[Any]) -> list[LeftOut]:
    """The rows that were neither excluded nor used, by the first reason that each met."""
    prepared, roles = job.prepared, job.roles
    named = {"missing_target": "no target", "missing_time": "no time", "missing_score": "no score"}
    found = [LeftOut(named[code], rows) for (code, _), rows in prepared.findings.items() if code in named]
    gone = sum(it.rows for it in prepared.excluded) + sum(it.rows for it in found)
    rest = prepared.rows_read - job.source.census.rows - gone
    zeros = ["a weight of 0"] if roles.weight else []
    zeros += ["an exposure of 0" for each in roles.reader.companions if each.role == "exposure"]
    return [each for each in (*found, LeftOut(" or ".join([*zeros, "an empty row"]), rest)) if each.rows]


def describe_terms(best: Candidate, classes: Sequence[str]) -> Sections:
    """The score's terms. The intercept has the cost shift taken out."""
    intercept, coefficients, by_class = best.tuned.scorer.intercept(), {}, {}
    for label, part in zip(classes or [""], best.tuned.scorer.parts, strict=True):
        terms = all_terms(part)
        for name, term in zip(term_names(terms), terms, strict=True):
            coefficients[f"{label}: {name}" if classes else name] = term.value
        if classes:
            by_class[label] = part.intercept()
    return {
        "intercept": None if intercept is None else intercept - best.predictor.shift,
        "coefficients": coefficients,
        **({"intercepts": by_class} if classes else {}),
    }


def describe_choices(trained: Trained) -> dict[str, Choice]:
    """What was chosen, and among what."""
    choices = {**trained.best.choices, "model": trained.choice}
    if _training_loss(trained.best) is None:
        del choices["training_loss"]
    return choices


def _training_loss(best: Candidate) -> str | None:
    """What --training-loss came to. It has a choice to make only for a single risk."""
    chosen = best.choices["training_loss"].chosen
    return chosen if chosen in ("weighted", "plain") and len(best.tuned.scorer.parts) == 1 else None


def describe_model(trained: Trained, settings: Settings, grouped: bool) -> ModelSection:
    best = trained.best
    folds = f"{trained.folds}-fold cross-validation" + (", keeping each group whole" if grouped else "")
    of_loss = {name: value for name, value in vars(best.loss).items() if name in ("delta", "power")}
    return ModelSection(
        kind=trained.choice.chosen,
        loss=best.loss.name,
        l1_ratio=settings.l1_ratio,
        penalty_rule=settings.penalty if isinstance(settings.penalty, str) else "fixed",
        folds=trained.folds,
        training_loss=_training_loss(best),
        shift=best.predictor.shift,
        settings={**best.tuned.settings, **of_loss},
        calibrator=to_builtins(best.predictor.calibrator, enc_hook=plain),
        description=ModelWords(**asdict(best.learner.describe(best.tuned, folds))),
        members=[BlendMember(**each) for each in to_builtins(best.tuned.members, enc_hook=plain) or ()]
        or UNSET,
        directions=dict(trained.directions),
        interactions=pairs_of(best.tuned.scorer.parts[0]),
    )


def describe_convergence(tuned: Tuned, solver: str) -> Convergence | None:
    if (found := tuned.solution) is None:
        return None
    steps = np.linspace(0, len(found.trace) - 1, min(len(found.trace), TRACE_POINTS)).round().astype(np.int64)
    trace = found.trace[steps].tolist()
    return Convergence(solver, (steps + 1).tolist(), trace, found.converged, found.stopped, found.violation)


def training_notices(trained: Trained, plan: Plan, census: Census) -> Iterator[Notice]:
    """Where training could not do what was asked."""
    yield from plan.notices
    yield from _trend_notices(trained.best, plan)
    if uncut := [quote(name) for name, each in trained.best.tuned.scorer.bands().items() if not each.cuts]:
        message = f"--bands found no cut in {listed(uncut, 20)} with enough cases and events on both sides."
        yield Notice(
            "unused_setting", message, "Its values have no effect. Give the cuts, or leave it unbanded."
        )
    tuned, wanted = trained.best.tuned, plan.settings.folds
    if trained.folds < wanted and census.grouped and trained.folds == census.groups:
        message = f"There are only {census.groups} groups, so tuning used as many folds, and not {wanted}."
        yield Notice("few_groups", message, "Treat every figure as rough, or add more groups.")
    elif trained.folds < wanted:
        code, cases = ("few_events", "cases of the rarer class") if census.classes else ("few_rows", "cases")
        message = f"There are too few independent {cases} for {wanted} folds, so {trained.folds} were used."
        yield Notice(code, message, "Treat every figure as rough, and collect more rows.")
    if tuned.solution is not None and not tuned.solution.converged:
        message = (
            f"The optimiser stopped after {len(tuned.solution.trace):,} steps, short of the optimum: the "
            f"optimality conditions are off by {tuned.solution.violation:.2g}, where 0 is optimal."
        )
        own = plan.settings.solver != "auto"
        advice = "Allow more --steps, or leave out --solver." if own else "Try a larger --penalty."
        yield Notice("not_converged", message, advice)
    elif not tuned.tuning_converged:
        message = "Some of the fits that chose the penalty stopped short of their optimum."
        yield Notice(
            "not_converged", message, "The saved model did converge; its penalty may be a little off."
        )


def _trend_notices(best: Candidate, plan: Plan) -> Iterator[Notice]:
    """Of dates that got no trend, and of a trend that the model cannot extend."""
    scorer, shape = best.tuned.scorer, plan.shape
    if not MODELS[best.learner.name].additive:
        if shape.time is not None and shape.time in scorer.columns:
            message = (
                f"The target moves with {quote(shape.time)}, and this kind of model levels off after the "
                "last time that it saw. Its forecasts fall behind a trend that goes on."
            )
            yield Notice("trend_levels_off", message, "Refit often, or give --model linear or splines.")
    elif shape.dates:
        drivers = [drivers_of(part) for part in scorer.parts]
        flat = [
            quote(name)
            for name in shape.dates
            if all(name in each and (line := each[name].line) and line.value == 0 for each in drivers)
        ]
        if flat:
            message = f"No clear trend was found in {listed(flat, 20)}, so the model has none."
            yield Notice("no_trend", message, "To fit one all the same, pass the column to --numeric.")
