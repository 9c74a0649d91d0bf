"""Training rows in this process's memory."""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Self

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from costfit.columns.encoding import Summaries, summarise
from costfit.columns.folds import assign_folds, group_numbers
from costfit.columns.sample import Census, Sample
from costfit.learners.protocol import Objective, OutOfFold, PenaltyRule, T
from costfit.learners.scorer import Scorer
from costfit.solvers.choose import method_for_problem, minimise
from costfit.solvers.problem import Solver, Start
from costfit.solvers.results import Search, Solution
from costfit.solvers.signs import HeldFit, minimise_holding
from costfit.sources.penalty_search import search_penalties
from costfit.support.arrays import Floats, Ints, Mask
from costfit.support.progress import Progress
from costfit.support.threads import workers

# Fewer rows are solved from nothing in a few milliseconds, and the report can then show the descent.
ROWS_FOR_A_START = 20_000


class MemorySource(Struct, frozen=True, dict=True):
    """A sample behind the `Source` protocol."""

    sample: Sample
    classes: int
    """How many classes y numbers, to be spread evenly over folds; 0 for a quantity."""
    caveat: str = ""

    @cached_property
    def census(self) -> Census:
        sample, group = self.sample, group_numbers(self.sample)
        groups = scarce_groups = int(group.max(initial=-1)) + 1
        if self.classes:
            holding = [np.count_nonzero(np.bincount(group[sample.y == y])) for y in range(self.classes)]
            scarce_groups = int(holding[1] if sample.response.events_suffice else sorted(holding)[-2])
        weight = float(sample.weight.sum())
        mean = float(sample.weight @ sample.y) / weight
        grouped = sample.group is not None
        counts = groups, grouped, scarce_groups, float(sample.cases.sum()), float(sample.cases @ sample.y)
        return Census(
            len(sample),
            sample.features.width,
            weight,
            mean,
            *counts,
            self.classes,
            tuple(sample.class_cases.tolist()),
        )

    @property
    def fold(self) -> Ints:
        assert self.sample.fold is not None, "deal the rows first"
        return self.sample.fold

    @property
    def fold_count(self) -> int:
        return int(self.fold.max()) + 1

    def with_folds(self, count: int, seed: int) -> Self:
        fold = assign_folds(self.sample, count, seed, stratify=self.classes > 0)
        in_folds = replace(self, sample=replace(self.sample, fold=fold))
        # Folds do not change the summaries, and the benchmarks need them too.
        vars(in_folds)["_summaries"] = self._summaries
        return in_folds

    def where(self, rows: Mask) -> Self:
        """Some of the rows."""
        return replace(self, sample=self.sample.take(np.flatnonzero(rows)))

    def split(self, fold: int) -> tuple[Self, Self]:
        return self.where(self.fold != fold), self.where(self.fold == fold)

    def reweighted(self, class_weights: Floats) -> Self:
        return replace(self, sample=self.sample.reweighted(class_weights))

    def changed(self, change: Callable[[Sample], Sample]) -> Self:
        return replace(self, sample=change(self.sample))

    def summaries(self) -> Summaries:
        return self._summaries

    @cached_property
    def _summaries(self) -> Summaries:
        return summarise(self.sample)

    def search(
        self, objective: Objective, rule: PenaltyRule, progress: Progress, exact: bool = True
    ) -> Search:
        with workers():
            method = method_for_problem(objective.problem(self.sample), self.fold, compiled=False)
            return search_penalties(method, rule, progress, exact)

    def minimise(
        self,
        objective: Objective,
        penalty: float,
        solver: Solver | None = None,
        start: Start | None = None,
        exact: bool = True,
    ) -> Solution:
        if not (penalty > 0 and len(self.sample) > max(len(objective.basis.standardize), ROWS_FOR_A_START)):
            start = None
        return minimise(objective.problem(self.sample), penalty, solver, start, exact)

    def minimise_holding(self, objective: Objective, penalty: float, held: Mask) -> HeldFit:
        return minimise_holding(objective.problem(self.sample), penalty, held)

    def out_of_fold(self, refits: Sequence[Scorer]) -> OutOfFold:
        return score_out_of_fold(self.sample, self.fold, refits)

    def inspect(self, look: Callable[[Sample], T]) -> T:
        return look(self.sample)


def score_out_of_fold(sample: Sample, fold: Ints, refits: Sequence[Scorer]) -> OutOfFold:
    """Each row's score from the refit that left its fold out."""
    score = refits[0].score_by_fold(refits, fold, sample.features)
    return OutOfFold(score, sample.response, sample.weight, fold, sample.decision_inputs)
