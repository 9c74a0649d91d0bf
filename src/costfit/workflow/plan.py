"""From the user's settings to the objects that carry them out."""

from dataclasses import dataclass, fields

from costfit import solvers
from costfit.errors import CostfitError, Notice
from costfit.learners.catalogue import MODELS, learners_for, notices_for
from costfit.learners.penalised import PenaltyChoice
from costfit.learners.protocol import Learner
from costfit.learners.shape import Shape
from costfit.solvers.problem import Solver
from costfit.support.checks import flag
from costfit.tasks.settings import Settings
from costfit.tasks.task import Task

# By name, so that a default fit imports none of them.
SOLVERS = {
    "gd": "GradientDescent",
    "momentum": "Momentum",
    "sgd": "StochasticDescent",
    "cd": "CoordinateDescent",
    "exact": "LeastSquares",
}


@dataclass(frozen=True)
class Plan:
    """Everything that the procedure needs besides rows."""

    task: Task
    shape: Shape
    learners: list[Learner]
    notices: list[Notice]
    """What was asked for, and the learners cannot do."""
    indicators: int = 0
    """As in `PenaltyChoice`."""

    @classmethod
    def of(cls, task: Task, shape: Shape, unpenalized: tuple[str, ...] = (), indicators: int = 0) -> "Plan":
        settings = task.settings
        penalty = PenaltyChoice(
            settings.penalty, settings.l1_ratio, unpenalized, _solver(settings), indicators
        )
        own = {name: getattr(settings, name) for name in MODELS[settings.model].keywords}
        learners = learners_for(settings.model, penalty, shape, settings.seed, **own)
        return cls(task, shape, learners, notices_for(settings.model, penalty), indicators)

    @property
    def settings(self) -> Settings:
        return self.task.settings


def _solver(settings: Settings) -> Solver | None:
    options = {name: getattr(settings, name) for name in ("rate", "decay", "steps", "batch_size")}
    options = {name: value for name, value in options.items() if value is not None}
    for name in (name for name in options if name not in MODELS[settings.model].keywords):
        takers = [solver for solver in SOLVERS if name in _options_of(solver)]
        if settings.solver not in takers:
            raise CostfitError(
                f"{flag(name)} means nothing to --solver {settings.solver}. "
                f"Leave it out, or give --solver {' or '.join(takers)}."
            )
    if settings.solver == "auto":
        return None
    options = {name: value for name, value in options.items() if name in _options_of(settings.solver)}
    if "seed" in _options_of(settings.solver):
        options["seed"] = settings.seed
    solver: Solver = getattr(solvers, SOLVERS[settings.solver])(**options)
    return solver


def _options_of(solver: str) -> set[str]:
    return {field.name for field in fields(getattr(solvers, SOLVERS[solver]))}
