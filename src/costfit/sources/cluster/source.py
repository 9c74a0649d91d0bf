"""Training rows on a cluster, behind the protocol that the procedure uses for rows in memory."""

from collections import Counter
from collections.abc import Callable, Sequence
from copy import copy
from functools import cached_property, partial
from typing import Any, Self

from distributed import Future
from msgspec.structs import replace

from costfit.columns.encoding import Summaries
from costfit.columns.sample import Census, Sample, join_rows
from costfit.errors import Findings
from costfit.learners.protocol import Binning, Objective, OutOfFold, PenaltyRule, T
from costfit.learners.scorer import Scorer
from costfit.solvers.choose import method_for_rows, minimise, minimise_rows
from costfit.solvers.design.sums import Rows
from costfit.solvers.problem import ProblemForm, Solver, Start
from costfit.solvers.results import Search, Solution
from costfit.solvers.signs import HeldFit
from costfit.sources.cluster.census import Count, PartialCount
from costfit.sources.cluster.folds import COUNTED_GROUPS, FoldAssignment
from costfit.sources.cluster.layout import Layout, sample_rows
from costfit.sources.cluster.out_of_fold import BinSums, sample_out_of_fold
from costfit.sources.cluster.reading import Selection
from costfit.sources.cluster.rounds import Pool
from costfit.sources.cluster.sampling import Draw
from costfit.sources.cluster.summaries import summarise
from costfit.sources.cluster.sums import ClusterRows
from costfit.sources.penalty_search import search_penalties
from costfit.support.arrays import Floats, Mask
from costfit.support.progress import Progress
from costfit.support.threads import workers


class _Facts:
    """What is known of a selection whatever its folds. Each fact costs rounds, and is fetched once."""

    def __init__(self, pool: Pool, layout: Layout, selection: Selection, seed: int) -> None:
        self.pool, self.layout, self.selection, self.seed = pool, layout, selection, seed
        self.add_up: Callable[..., Any] = partial(pool.add_up, layout.shards)
        self.sample_rows = sample_rows(len(selection.reading.schema.columns))

    @cached_property
    def count(self) -> Count:
        reading = self.selection.reading
        tally = self.selection.asking(partial(PartialCount.of, reading=reading))
        return self.add_up(tally, then=partial(PartialCount.count, reading=reading))

    @cached_property
    def summaries(self) -> Summaries:
        return summarise(self.selection, self.add_up)

    @cached_property
    def sample(self) -> Future:
        asking = self.selection.asking
        draw = Draw.of(self.count, self.sample_rows, self.seed, lambda ask: self.add_up(asking(ask)))
        return self.pool.hold(self.layout.shards, asking(draw.take), draw.join)


def _search_rows(
    rows: Rows, settings: ProblemForm, row_count: float, rule: PenaltyRule, exact: bool, progress: Progress
) -> Search:
    with workers():
        return search_penalties(method_for_rows(rows, settings, row_count), rule, progress, exact)


class ClusterSource:
    """A selection of the table's rows, which stay on the workers."""

    def __init__(
        self, pool: Pool, layout: Layout, selection: Selection, seed: int, binning: Binning | None
    ) -> None:
        self._facts = _Facts(pool, layout, selection, seed)
        self._binning = binning
        self.surveyed = selection.reading.roles.surveyed
        self._assignment: FoldAssignment | None = None
        self._rows: ClusterRows | None = None

    @property
    def census(self) -> Census:
        return self._facts.count.census

    @property
    def fold_count(self) -> int:
        return self._dealt.count

    @property
    def groups_are_estimated(self) -> bool:
        return self.census.grouped and self.census.groups > COUNTED_GROUPS

    @property
    def caveat(self) -> str:
        size, notes = self._facts.sample_rows, []
        if self.census.rows > size:
            notes.append(
                f"The model was fitted on all rows; held-out figures, column checks and benchmarks come "
                f"from random samples of at most about {size:,} rows, and the intervals allow for that."
            )
        if self._binning is None and self.census.rows > size:
            notes.append("Calibration used such a sample too.")
        elif self._binning and self._binning.note:
            notes.append(self._binning.note)
        if self.groups_are_estimated:
            notes.append("Numbers of groups are estimated to about 1%.")
        return " ".join(notes)

    def findings(self) -> Findings:
        """What reading found in all rows of the table."""
        return self._facts.add_up(self._facts.selection.findings) or Counter()

    def with_folds(self, count: int, seed: int) -> Self:
        known, in_folds = self._facts.count, copy(self)
        salts = seed, len(self._facts.selection.cuts)  # inner folds owe nothing to outer ones
        in_folds._assignment = FoldAssignment.of(count, salts, known.event_groups, known.other_groups)
        in_folds._rows = None
        return in_folds

    def split(self, fold: int) -> tuple[Self, Self]:
        outside, inside = (self._facts.selection.cut(self._dealt, fold, side) for side in (False, True))
        return self._of(outside), self._of(inside)

    def changed(self, change: Callable[[Sample], Sample]) -> Self:
        raise NotImplementedError("a task that changes all rows at once must refuse a cluster")

    def reweighted(self, class_weights: Floats) -> Self:
        return self._of(replace(self._facts.selection, class_weights=class_weights))

    def _of(self, selection: Selection) -> Self:
        facts = self._facts
        return type(self)(facts.pool, facts.layout, selection, facts.seed, self._binning)

    def summaries(self) -> Summaries:
        return self._facts.summaries

    def search(
        self, objective: Objective, rule: PenaltyRule, progress: Progress, exact: bool = True
    ) -> Search:
        rows, count = self._posed(objective), max(self.census.weight, self.census.rows)
        solve = partial(_search_rows, settings=rows.settings, row_count=count, rule=rule, exact=exact)
        search = (
            rows.ask(partial(solve, progress=Progress()))
            if self._is_one_block
            else solve(rows, progress=progress)
        )
        progress(1, 1)
        return search

    def minimise(
        self,
        objective: Objective,
        penalty: float,
        solver: Solver | None = None,
        start: Start | None = None,
        exact: bool = True,
    ) -> Solution:
        assert solver is None, "refused before any work starts"
        rows = self._posed(objective)
        solve = partial(minimise_rows, settings=rows.settings, penalty=penalty, exact=exact)
        return (
            rows.ask(solve)
            if self._is_one_block
            else solve(rows, start=start or self._from_sample(objective, penalty))
        )

    def minimise_holding(self, objective: Objective, penalty: float, held: Mask) -> HeldFit:
        solution = self.minimise(replace(objective, held=held) if held.any() else objective, penalty)
        rows = self._posed(objective)
        return HeldFit.on_rows(rows, rows.settings, penalty, solution)

    def out_of_fold(self, refits: Sequence[Scorer]) -> OutOfFold:
        assignment, binning, facts = self._dealt, self._binning, self._facts
        if binning is None:
            draw = partial(sample_out_of_fold, assignment, refits, facts.sample_rows / self.census.rows)
            return join_rows(facts.add_up(facts.selection.asking(draw)))
        bins = self._facts.selection.asking(
            lambda typed: BinSums.of(typed.sample, assignment.folds(typed.key), refits, binning)
        )
        return self._facts.add_up(bins).as_rows(binning)

    def inspect(self, look: Callable[[Sample], T]) -> T:
        return self._facts.pool.visit(self._facts.sample, look)

    @property
    def _dealt(self) -> FoldAssignment:
        assert self._assignment is not None, "deal the rows first"
        return self._assignment

    @property
    def _is_one_block(self) -> bool:
        """A pass over so few rows is quicker than a round, so the solver is sent to them."""
        return self._facts.layout.blocks == 1

    def _posed(self, objective: Objective) -> ClusterRows:
        if self._rows is None or self._rows.objective is not objective:
            self._rows = ClusterRows(objective, self._facts.selection, self._assignment, self._facts.add_up)
        return self._rows

    def _from_sample(self, objective: Objective, penalty: float) -> Start:
        """The sample's solution, which is near enough to save rounds."""
        # A penalty of 1 / rows keeps the effects of levels that are rare in the sample finite.
        rough = self.inspect(
            lambda sample: minimise(objective.problem(sample), max(penalty, 1 / len(sample)))
        )
        return rough.intercept, rough.coef
