"""The parts of summary.json that describe the trained model."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from costfit.columns.census import Census
from costfit.errors import Notice
from costfit.learners.protocol import Tuned
from costfit.learners.scorer import all_terms, term_names
from costfit.model.drivers import pairs_of
from costfit.support.arrays import Floats
from costfit.workflow.plan import Plan
from costfit.workflow.procedure import Trained
from costfit.workflow.trends import trend_notices

TRACE_POINTS = 1_000  # more than a chart has pixels


def headline(trained: Trained, plan: Plan, classes: Sequence[str]) -> dict[str, Any]:
    """The model in a few numbers. The intercept has the cost shift taken out."""
    best = trained.best
    intercept, coefficients, by_class = best.tuned.scorer.intercept(), {}, {}
    for label, part in zip(classes or [""], best.tuned.scorer.parts, strict=True):
        terms = all_terms(part)
        for name, term in zip(term_names(terms), terms, strict=True):
            coefficients[f"{label}: {name}" if classes else name] = term.value
        if classes:
            by_class[label] = part.intercept()
    return {
        "task": plan.task.label,
        "target_kind": plan.task.name,
        "link": best.loss.link.name,
        "penalty": best.tuned.settings.get("penalty"),
        "intercept": None if intercept is None else intercept - best.predictor.shift,
        "coefficients": coefficients,
        **({"intercepts": by_class} if classes else {}),
    }


def describe_training(trained: Trained, plan: Plan, grouped: bool) -> dict[str, Any]:
    """What was chosen, among what, and how the optimiser fared."""
    best, settings = trained.best, plan.settings
    choices = {**best.choices, "model": trained.choice}
    if not plan.task.weighs_costs:
        del choices["training_loss"]
    folds = f"{trained.folds}-fold cross-validation" + (", keeping each group whole" if grouped else "")
    model = {
        "kind": trained.choice["chosen"],
        "loss": best.loss.name,
        "l1_ratio": settings.l1_ratio,
        "penalty_rule": settings.penalty if isinstance(settings.penalty, str) else "fixed",
        "folds": trained.folds,
        "training_loss": choices["training_loss"]["chosen"] if plan.task.weighs_costs else None,
        "shift": best.predictor.shift,
        "settings": {
            **best.tuned.settings,
            **{k: v for k, v in vars(best.loss).items() if k in ("delta", "power")},
        },
        "calibrator": best.predictor.calibrator,
        "directions": dict(plan.shape.directions),
        "interactions": pairs_of(best.tuned.scorer.parts[0]),
        "description": best.learner.describe(best.tuned, folds),
        **({"members": best.tuned.members} if best.tuned.members else {}),
    }
    return {
        "costs": plan.task.policy.prices,
        "model": model,
        "choices": choices,
        "tuning": best.tuned.tuning,
        "convergence": _convergence(best.tuned, settings.solver),
    }


def _convergence(tuned: Tuned, solver: str) -> dict[str, Any] | None:
    if (solution := tuned.solution) is None:
        return None
    steps = _steps_to_show(solution.trace)
    return {
        "solver": solver,
        "steps": steps + 1,
        "trace": solution.trace[steps],
        "converged": solution.converged,
        "stopped": solution.stopped,
        "violation": solution.violation,
    }


def _steps_to_show(trace: Floats) -> Any:
    return np.linspace(0, len(trace) - 1, min(len(trace), TRACE_POINTS)).round().astype(np.int64)


def training_notices(trained: Trained, plan: Plan, census: Census) -> Iterator[Notice]:
    """Where training could not do what was asked."""
    yield from plan.notices
    yield from trend_notices(trained.best, plan)
    tuned, wanted = trained.best.tuned, plan.settings.folds
    if trained.folds < wanted:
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
