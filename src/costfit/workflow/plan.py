"""From the user's settings to the objects that carry them out."""

from dataclasses import dataclass

from costfit import solvers
from costfit.errors import Notice
from costfit.learners.catalogue import MODELS, learners_for, notices_for
from costfit.learners.penalised import PenaltyChoice
from costfit.learners.protocol import Learner, Shape
from costfit.options.calls import Settings
from costfit.solvers.problem import Solver
from costfit.tasks.pairings import SOLVER_KEYWORDS, SOLVERS, solver_keywords
from costfit.tasks.task import Task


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
    if settings.solver == "auto":
        return None
    names = solver_keywords(settings.solver) & {*SOLVER_KEYWORDS, "seed"}
    options = {name: value for name in names if (value := getattr(settings, name)) is not None}
    solver: Solver = getattr(solvers, SOLVERS[settings.solver])(**options)
    return solver
