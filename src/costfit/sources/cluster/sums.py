"""The solvers' `Rows`, on a cluster: each block answers as it would in memory, and the answers add up."""

from collections.abc import Callable
from typing import Any

from costfit.learners.protocol import Objective
from costfit.solvers.design.in_memory import LocalRows
from costfit.solvers.design.moments import Moments
from costfit.solvers.design.sums import Curvature, Frame, Sums
from costfit.solvers.problem import ProblemForm
from costfit.sources.cluster.folds import Deal
from costfit.sources.cluster.reading import Typed
from costfit.sources.cluster.selection import Selection
from costfit.support.arrays import Floats, Ints


class ClusterRows:
    """An objective posed on a selection. Each call is one round."""

    def __init__(
        self, objective: Objective, selection: Selection, deal: Deal | None, add_up: Callable[..., Any]
    ) -> None:
        basis, loss = objective.basis, objective.loss

        def pose(typed: Typed) -> LocalRows:
            sample = typed.sample
            fold, count = (deal.folds(typed.key), deal.count) if deal else (typed.row * 0, 1)
            v = loss.row_weights(sample.y, sample.weight)
            return LocalRows(basis.design(sample.features), sample.y, v, loss, fold, count)

        self.objective = objective
        self.settings = ProblemForm(loss, objective.l1_ratio, basis.standardize, basis.penalty_factor)
        self._posed, self._add_up = selection.working_copy(pose), add_up
        self._moments, self.cells = self.ask(lambda rows: (rows.moments(), rows.cells), _add_pairs)

    def moments(self) -> Moments:
        return self._moments

    def sums(self, frame: Frame, coefs: Floats, left_out: Ints) -> Sums:
        return self.ask(lambda rows: rows.sums(frame, coefs, left_out))

    def curvature(self, frame: Frame, coef: Floats, core: Ints) -> Curvature:
        return self.ask(lambda rows: rows.curvature(frame, coef, core))

    def ask(self, question: Callable[[LocalRows], Any], *add: Callable[[Any, Any], Any]) -> Any:
        """The sum of any question's answers over the blocks."""
        posed = self._posed
        return self._add_up(lambda block: None if (rows := posed(block)) is None else question(rows), *add)


def _add_pairs(first: tuple[Moments, int], second: tuple[Moments, int]) -> tuple[Moments, int]:
    return first[0] + second[0], first[1] + second[1]
