"""The solvers' `Rows` on a cluster: each block computes its sums as in memory, and the sums are added."""

from collections.abc import Callable
from typing import Any

from costfit.learners.protocol import Objective
from costfit.solvers.design.in_memory import LocalRows
from costfit.solvers.design.sums import ColumnScaler, Curvature, LogTotals, Moments, Sums
from costfit.solvers.problem import ProblemForm
from costfit.solvers.scaling import compiled_rows
from costfit.sources.cluster.folds import FoldAssignment
from costfit.sources.cluster.reading import Selection, Typed
from costfit.sources.cluster.rounds import add_each
from costfit.support.arrays import Floats, Ints


class ClusterRows:
    """The selected rows under one objective. Each call is one round of work on the cluster."""

    def __init__(
        self,
        objective: Objective,
        selection: Selection,
        assignment: FoldAssignment | None,
        add_up: Callable[..., Any],
    ) -> None:
        basis, loss = objective.basis, objective.loss

        def local_rows(typed: Typed) -> LocalRows:
            fold, count = (
                (assignment.folds(typed.key), assignment.count) if assignment else (typed.row * 0, 1)
            )
            return compiled_rows(objective.problem(typed.sample), fold, count)

        self.objective = objective
        classes = objective.classes(selection.reading.target.classes)
        self.settings = ProblemForm(
            loss, objective.l1_ratio, basis.standardize, basis.penalty_factor, classes=classes
        )
        self._rows_of, self._add_up = selection.working_copy(local_rows), add_up
        self._moments, self.cells = self.ask(lambda rows: (rows.moments(), rows.cells), add_each)

    def moments(self) -> Moments:
        return self._moments

    def log_totals(self) -> LogTotals:
        return self.ask(lambda rows: rows.log_totals())

    def sums(self, scaler: ColumnScaler, coefs: Floats, left_out: Ints, single: bool = False) -> Sums:
        return self.ask(lambda rows: rows.sums(scaler, coefs, left_out, single))

    def curvature(self, scaler: ColumnScaler, coef: Floats, core: Ints) -> Curvature:
        return self.ask(lambda rows: rows.curvature(scaler, coef, core))

    def ask(self, function: Callable[[LocalRows], Any], *add: Callable[[Any, Any], Any]) -> Any:
        """Run a function on each block's rows, and add up the results."""
        local = self._rows_of
        return self._add_up(lambda block: None if (rows := local(block)) is None else function(rows), *add)
