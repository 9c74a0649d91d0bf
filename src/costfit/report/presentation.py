"""What a task tells the terminal and the page about its summary: three records, one for each reader."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, ClassVar, NamedTuple

import msgspec
from msgspec import Struct

from costfit.errors import CostfitError
from costfit.report.names import Names, Statistic, Style
from costfit.report.recommendation import Recommendation
from costfit.report.summary import Summary


class Section(NamedTuple):
    template: str
    """Without ".html". It is also the section's id."""
    title: str
    needs: str
    """The key of the summary without which it is left out."""


class Contents(Struct, kw_only=True):
    """What the page's shared sections take from the task, and the sections that it adds."""

    step_statistics: tuple[Statistic, Statistic]
    """A score and a loss, by which the steps of a fit are compared."""
    subgroup_statistics: Sequence[Statistic]
    main_subgroup_statistic: Statistic
    """The only one that part one shows."""
    gap_sentences: dict[str, tuple[str, Style]]
    """For each of the judge's gap measures, a sentence with {where}, {own} and {rest}, and their style."""
    part_one: Sequence[Section] = ()
    part_two: Sequence[Section] = ()
    kind_of_run: str = "report"
    title: str = "Forecasting"
    """The words before the target."""
    predicted: str = "prediction"
    cost_heading: str
    """Of the `cost` among the metrics."""
    mean_target: str = "mean of the target"
    profile_bars: str = "where the training cases lie"


class MethodSentences(Struct, kw_only=True):
    """A task's part of the methods paragraph."""

    target: str
    decision: list[str]
    """How the costs entered, and how predictions were calibrated."""
    measures: str
    """What follows "We report"."""
    sample_size: str = ""


class Presentation(ABC):
    """A subclass's `templates` folder is searched before the shared one, and its templates see it as `p`."""

    summary_type: ClassVar[type[Summary]]
    chart_module: ClassVar[str] = "costfit.report.charts.fit"
    """Imported, with those of base classes, only when a page is drawn."""

    def __init__(self, summary: dict[str, Any]) -> None:
        self.data = summary
        # A task may use another's presentation, and so its type of summary.
        tag = {"target_kind": self.summary_type.__struct_config__.tag}
        try:
            self.s = msgspec.convert(summary | tag, self.summary_type)
        except msgspec.ValidationError as error:
            raise CostfitError(
                f"The summary is not as costfit wrote it: {error}. Undo that change."
            ) from error
        self.names = Names(self.s)

    @abstractmethod
    def recommendation(self) -> Recommendation:
        """For the terminal, and the top of the page."""

    @abstractmethod
    def contents(self) -> Contents:
        """For the rest of the page."""

    @abstractmethod
    def methods(self) -> MethodSentences:
        """For the methods paragraph."""

    @property
    def target(self) -> str:
        return self.names.column(self.s.data.target)

    def cost_heading(self, unpriced: str) -> str:
        """Of the `cost` among the metrics. `unpriced` is what it comes to where no cost was given."""
        if not self.s.costs_stated:
            return unpriced
        return f"Cost a case ({self.s.cost_unit})" if self.s.cost_unit else "Cost a case"

    def data_note(self) -> str:
        """What must be added about the rows."""
        return ""

    def closing_lines(self) -> list[str]:
        """What the terminal says at the end."""
        return self.recommendation().closing_lines()
