"""Some of the table's rows, described rather than copied: a training set, or the rows held out from it."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Self
from uuid import uuid4

from costfit.columns.schema import Findings
from costfit.sources.cluster.folds import Deal
from costfit.sources.cluster.layout import Block
from costfit.sources.cluster.reading import Reading, Typed
from costfit.sources.cluster.scratch import T
from costfit.support.arrays import Floats


@dataclass(frozen=True)
class Selection:
    reading: Reading
    cuts: tuple[tuple[Deal, int, bool], ...] = ()
    """Each keeps the rows inside, or outside, one fold of an assignment to folds."""
    class_weights: Floats | None = None

    def cut(self, deal: Deal, fold: int, inside: bool) -> Self:
        return replace(self, cuts=(*self.cuts, (deal, fold, inside)))

    def rows(self, block: Block) -> Typed:
        typed, _ = self._typed(block)
        for deal, fold, inside in self.cuts:
            typed = typed.where((deal.folds(typed.key) == fold) == inside)
        if self.class_weights is None:
            return typed
        return replace(typed, sample=typed.sample.reweighted(self.class_weights))

    def findings(self, block: Block) -> Findings:
        return self._typed(block)[1]

    def _typed(self, block: Block) -> tuple[Typed, Findings]:
        return block.cached("typed", "rows", lambda: self.reading.read(block))

    def asking(self, ask: Callable[[Typed], T]) -> Callable[[Block], T | None]:
        """Wrap a function of rows so that it runs on a block. It returns None where no row is selected."""
        return lambda block: ask(typed) if len(typed := self.rows(block)) else None

    def working_copy(self, build: Callable[[Typed], T]) -> Callable[[Block], T | None]:
        """Like `asking`, but each worker caches the result until the next working copy is made."""
        version, ask = uuid4().hex, self.asking(build)
        return lambda block: block.cached("work", version, lambda: ask(block))
