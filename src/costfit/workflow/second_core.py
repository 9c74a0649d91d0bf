"""When parts of a linear fit may run at once without raising its peak memory by much."""

from costfit.assess.sample_size import count_parameters
from costfit.columns.encoding import Encoding
from costfit.learners.protocol import Source
from costfit.solvers.newton.hessian import core_limit
from costfit.solvers.problem import CELLS_A_ROW
from costfit.sources.memory import MemorySource
from costfit.support.threads import LONG_ROWS, thread_count
from costfit.workflow.plan import Plan

CELLS_AN_ENTRY = 0.6  # measured: with more cells for each entry of the matrices, the designs make the peak
FORK_CELLS = 1_000_000  # a fit this small loads no kernels, and a second process takes less than they would


def has_room_to_fork(source: MemorySource, plan: Plan) -> bool:
    """Whether the fit is small enough to share with the second process.

    Its jobs must be short too, since it finishes the one in hand even if the command is killed.
    """
    settings, census = plan.settings, source.census
    if (settings.model, settings.solver) != ("linear", "auto") or census.rows >= LONG_ROWS:
        return False
    coefficients = count_parameters(source.sample.features) * max(census.classes - 1, 1)
    return census.rows * (coefficients + CELLS_A_ROW) <= FORK_CELLS


def has_room_to_overlap(source: Source, plan: Plan) -> bool:
    """Whether a second design takes about as much memory as the matrices of the levels will anyway.

    Only Newton's method has those matrices, and can be stopped between its passes. A lasso's are its peak.
    """
    settings, census = plan.settings, source.census
    if not isinstance(source, MemorySource) or census.rows < LONG_ROWS or thread_count() < 2:
        return False
    if (settings.model, settings.solver, settings.l1_ratio) != ("linear", "auto", 0):
        return False
    if any(loss.is_pinball for loss in plan.task.training_losses(source).values()):
        return False
    categories = Encoding.learn(source.summaries()).categories
    levels = sum(len(each.levels) for each in categories)
    unstored = sum(max(each.shares) for each in categories if each.majority() >= 0)  # see `centre_levels`
    return census.rows * (census.columns - unstored) <= CELLS_AN_ENTRY * min(levels, core_limit(1)) ** 2
