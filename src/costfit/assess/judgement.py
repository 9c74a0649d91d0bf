"""Held-out predictions in; metrics, the sections of the report and what they give cause to warn of, out."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from typing import Any, ClassVar

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from costfit.assess.estimates import Estimate, Interval
from costfit.assess.held_out import HeldOut
from costfit.assess.resampling import Resamples
from costfit.assess.subgroups import Breakdown, GapMeasure, Subgroup, SubgroupLine, find_gaps, levels_of
from costfit.assess.verdicts import Decision, verdict
from costfit.assess.watching import Outcomes, Promise
from costfit.errors import Notice
from costfit.support.arrays import Floats, Ints, plain

Draws = dict[str, Floats]
Metrics = dict[str, Estimate]
Sections = dict[str, Any]
"""Top-level entries of summary.json."""

FEW_GROUPS = 20  # with fewer, a bootstrap of groups covers clearly less often than it claims
FEW_CASES = 20  # a subgroup with fewer is marked as too small to judge
FEWEST_SHOWN = 3  # the figures of a smaller subgroup would give away one person's target


class Comparison(Struct):
    name: str
    metrics: dict[str, Interval]
    change: dict[str, Interval] | None


class Judgement(Struct, frozen=True):
    """Python numbers in structs, with None for whatever these rows cannot tell."""

    metrics: Metrics
    sections: Sections
    notices: list[Notice]

    def joined(self, other: "Judgement") -> "Judgement":
        return Judgement(
            self.metrics | other.metrics, self.sections | other.sections, self.notices + other.notices
        )


class Judge(ABC):
    """The steps of judging that all tasks share. A subclass supplies the figures."""

    peers: ClassVar[tuple[str, ...]] = ()
    """Benchmarks that are models too: matching one is no failure, though losing to it is."""

    @abstractmethod
    def measure(self, held: HeldOut, prediction: Floats, resamples: Resamples) -> Draws:
        """Draws of the metrics by which one set of predictions is compared with another."""

    @abstractmethod
    def figures(self, held: HeldOut, resamples: Resamples) -> tuple[Metrics, Sections]:
        """The metrics, and the task's own sections, among them the `decision` with its `rules`."""

    @abstractmethod
    def subgroup_line(self, level: str, held: HeldOut, resamples: Resamples) -> SubgroupLine:
        """One line of a subgroup's table."""

    @abstractmethod
    def gap_measures(self, held: HeldOut) -> dict[str, GapMeasure]:
        """The ways in which a subgroup may be served worse, the one that matters most first."""

    @abstractmethod
    def learned(self, metrics: Metrics, decision: Decision) -> bool | None:
        """Whether the predictions clearly beat a constant; None where these rows cannot tell."""

    @abstractmethod
    def promises(self, rows: Outcomes) -> Iterator[Promise]:
        """What `check` holds a model to on new rows. Some may have no value on these."""

    def chances(self, held: HeldOut, spread: float) -> tuple[Floats, dict[int, Floats]]:
        """Each row's kind of outcome, and the model's chance of each kind. `spread` is training's."""
        return held.y, {}

    def against_constant(self, metrics: Metrics) -> str:
        """The evidence that nothing was learned."""
        return "On held-out rows the predictions are not clearly better than a constant"

    def miscalibration(self, sections: Sections) -> list[Notice]:
        """A warning where the predictions do not mean what they say."""
        return []

    def watched(self, held: HeldOut, resamples: Resamples) -> Draws:
        """Draws of the metrics by which a model in use is followed."""
        return self.measure(held, held.prediction, resamples)

    def monitor(self, held: HeldOut) -> Metrics:
        """Those metrics alone, which is far quicker than `judge`."""
        if not len(held):  # as where every case of a site was acted on
            return {}
        resamples = Resamples.draw(held.weight, held.group, 0, held.cases)
        with np.errstate(all="ignore"):
            return plain(
                {name: resamples.estimate(each) for name, each in self.watched(held, resamples).items()}
            )

    def resamples(self, held: HeldOut, seed: int) -> Resamples:
        return Resamples.draw(held.weight, held.group, seed, held.cases)

    def judge(self, held: HeldOut, seed: int = 0) -> Judgement:
        resamples = replace(self.resamples(held, seed), widening=held.widening)
        # A figure that these rows cannot give comes out as 0 / 0, and becomes None.
        with np.errstate(all="ignore"):
            metrics, sections = self.figures(held, resamples)
            sections["steps"] = self._compare(held, held.steps, resamples, with_previous=True)
            sections["candidates"] = self._compare(held, held.candidates, resamples, with_previous=False)
            columns = [] if held.subgroups is None else held.subgroups.columns
            sections["subgroups"] = self.by_subgroup(dict.fromkeys(columns, (held, resamples)))
        metrics, sections = plain(metrics), plain(sections)
        decision: Decision = sections["decision"]
        decision.verdict, decision.rival = verdict(
            decision.rules, self.learned(metrics, decision), self.peers
        )
        groups = None if held.group is None else resamples.bundles
        notices = [*self._doubts(decision.verdict, metrics, groups), *self.miscalibration(sections)]
        return Judgement(metrics, sections, notices)

    def _doubts(self, found: str, metrics: Metrics, groups: int | None) -> Iterator[Notice]:
        if found == "unknown":
            message = "The held-out rows are too few, or all of one outcome, so some figures cannot be given."
            yield Notice("cannot_validate", message, "Validate on more rows before using the model.")
        elif groups is not None and groups < FEW_GROUPS:
            message = f"The intervals rest on only {groups} held-out groups, and may be too narrow."
            yield Notice("few_groups", message, "Treat them as rough, or validate on more groups.")
        if found == "nothing_learned":
            yield Notice(
                "nothing_learned",
                f"{self.against_constant(metrics)}: as far as these rows can show, nothing was learned.",
                "Do not act on this model. Look for columns that bear on the target, or for more rows.",
            )

    def _compare(
        self, held: HeldOut, predictions: dict[str, Floats], resamples: Resamples, with_previous: bool
    ) -> list[Comparison]:
        """The metrics of each prediction, and their paired change from the previous one or from the first."""
        lines = []
        reference: Draws = {}
        for name, prediction in predictions.items():
            draws = self.measure(held, prediction, resamples)
            metrics = {key: resamples.estimate(draws[key]) for key in draws}
            change = {key: resamples.estimate(draws[key] - reference[key]) for key in reference}
            lines.append(Comparison(name, metrics, change or None))
            if with_previous or not reference:
                reference = draws
        return lines

    def by_subgroup(self, columns: Mapping[str, tuple[HeldOut, Resamples]]) -> list[Subgroup[SubgroupLine]]:
        """A table for each column, from the rows given: a line for each level, and one for everyone."""

        def line(level: str, rows: Ints, held: HeldOut, resamples: Resamples) -> SubgroupLine:
            within = resamples.take(rows)
            if within.bundles == 1 < resamples.bundles:  # within one group, its cases are what varies
                within = Resamples.draw(within.weight, None, 0, within.cases)
            return self.subgroup_line(level, held.take(rows), within)

        breakdowns = {}
        for name, (held, resamples) in columns.items():
            assert held.subgroups is not None
            levels = dict(levels_of(held.subgroups.get_column(name), held.weight))
            breakdowns[name] = Breakdown(levels, self.gap_measures(held), resamples)
        gaps, comparisons = find_gaps(breakdowns)
        return [
            Subgroup(
                column=name,
                levels=[
                    line(level, rows, held, resamples)
                    for level, rows in breakdowns[name].levels.items()
                    if resamples.cases[rows].sum() >= FEWEST_SHOWN
                ],
                everyone=line("Everyone", np.arange(len(held.y)), held, resamples),
                gaps=gaps[name],
                comparisons=comparisons,
            )
            for name, (held, resamples) in columns.items()
        ]
