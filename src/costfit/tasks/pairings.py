"""What combines with what. Tasks and models declare their own refusals, and one function applies them all."""

from collections.abc import Iterator
from dataclasses import fields

from costfit import solvers
from costfit.errors import CostfitError, Refusal
from costfit.learners.catalogue import MODELS
from costfit.options.calls import Settings
from costfit.options.declaring import options_of
from costfit.support.checks import flag
from costfit.tasks.task import Task

# By name, so that a default fit imports none of them.
SOLVERS = {
    "gd": "GradientDescent",
    "momentum": "Momentum",
    "sgd": "StochasticDescent",
    "cd": "CoordinateDescent",
    "exact": "LeastSquares",
}
SOLVER_KEYWORDS = ("rate", "decay", "steps", "batch_size")
SOLVER_REFUSES = tuple(
    Refusal(name, "the optimisers to watch know no bounds", "Leave --solver out.")
    for name in ("increasing", "decreasing")
)
CLUSTER_REFUSES = (
    Refusal(
        "model",
        "it needs the rows in memory",
        "Give linear or splines, or fit on one machine.",
        tuple(name for name, model in MODELS.items() if not model.on_cluster),
    ),
    Refusal("solver", "it needs the rows in memory", "Leave it out, or fit on one machine."),
    *(Refusal(name, "it needs the rows in memory", "Fit on one machine.") for name in ("acted", "trial")),
    Refusal("time", "its rows are in no order", "Validate with --validation holdout, or fit on one machine."),
    Refusal("test", "it holds one table", "Predict that table and audit the result, or fit on one machine."),
)


def refuse_pairings(task: Task, on_cluster: bool = False) -> None:
    """Raise for the first option that the task, the model, the optimiser or the cluster cannot take."""
    for refused, by, refusal in conflicts(task, on_cluster):
        raise CostfitError(f"{refused} is not for {by}: {refusal.reason}. {refusal.advice}")
    ways = [
        _as_typed(task.settings, name)
        for name in ("test", "time", "validation")
        if task.settings.states(name)
    ]
    if len(ways) > 1:
        raise CostfitError(f"{' and '.join(ways)} each say how to validate. Give one of them.")


def conflicts(task: Task, on_cluster: bool = False) -> Iterator[tuple[str, str, Refusal]]:
    """Each option that was given and is refused, what refuses it, and why."""
    settings = task.settings
    parts = {
        task.noun: _of_task(task),
        f"--model {settings.model}": _of_model(settings.model),
        f"--solver {settings.solver}": _of_solver(settings),
        "a cluster": CLUSTER_REFUSES if on_cluster else (),
    }
    for by, refusals in parts.items():
        for refusal in refusals:
            name = refusal.option
            is_given = on_cluster if name == "cluster" else settings.states(name)
            if is_given and (not refusal.values or getattr(settings, name) in refusal.values):
                yield _as_typed(settings, name), by, refusal


def solver_keywords(solver: str) -> set[str]:
    """What a named optimiser can be told."""
    return {field.name for field in fields(getattr(solvers, SOLVERS[solver]))}


def _of_task(task: Task) -> Iterator[Refusal]:
    for name, model in MODELS.items():
        if model.only_for and model.only_for[0] != task.name:
            yield Refusal("model", model.only_for[1], "Give another --model.", (name,))
    yield from task.refuses
    for name, option in options_of(Settings).items():
        if option.only_for and name not in task.keywords:
            yield Refusal(name, f"it is for {option.only_for}", "Do not mix the two.")


def _of_model(name: str) -> Iterator[Refusal]:
    yield from MODELS[name].refuses
    for other, model in MODELS.items():
        for keyword in model.keywords:
            if keyword not in (*MODELS[name].keywords, *SOLVER_KEYWORDS):
                yield Refusal(keyword, "it is another model's own", f"Add --model {other}, or leave it out.")


def _of_solver(settings: Settings) -> Iterator[Refusal]:
    if settings.solver != "auto":
        yield from SOLVER_REFUSES
    for name in SOLVER_KEYWORDS:
        if settings.states(name) and name not in MODELS[settings.model].keywords:
            takers = [solver for solver in SOLVERS if name in solver_keywords(solver)]
            if settings.solver not in takers:
                advice = f"Leave it out, or give --solver {' or '.join(takers)}."
                yield Refusal(name, "it means nothing to that optimiser", advice)


def _as_typed(settings: Settings, name: str) -> str:
    """The flag, with its value where that is one of a few choices."""
    has_choices = name in vars(settings) and options_of(Settings)[name].choices
    return f"{flag(name)} {getattr(settings, name)}" if has_choices else flag(name)
