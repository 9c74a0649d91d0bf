"""The types of the summary.json of a count or an amount."""

from collections.abc import Sequence
from typing import ClassVar, Literal

from msgspec import Struct

from costfit.assess.estimates import Band, Interval, Number, Numbers
from costfit.assess.subgroups import Subgroup, SubgroupLine
from costfit.assess.verdicts import Decision
from costfit.report.summary import Summary


class AmountDecision(Decision):
    measure: Literal["deviance"]


class TotalsByRate(Struct):
    """Groups of about equal exposure, the lowest predicted rates first."""

    cases: Numbers
    exposure: Numbers
    predicted: Numbers
    observed: Band
    ratio: Band


class TotalsSection(Struct):
    """Each ratio is predicted over observed."""

    observed: Number
    predicted: Number
    ratio: Interval
    deciles: TotalsByRate
    halves: TotalsByRate


class Lorenz(Struct):
    """Running shares, the lowest predicted rates first."""

    exposure: Numbers
    observed: Numbers
    gini: Interval
    top_fifth: Number


class AmountLine(SubgroupLine):
    observed: Number
    predicted: Number
    total_ratio: Interval
    deviance: Interval
    mae: Interval


class AmountSummary(Summary, kw_only=True, tag="amount"):
    judged_sections: ClassVar[tuple[str, ...]] = (*Summary.judged_sections, "totals", "lorenz")

    decision: AmountDecision | None = None
    subgroups: Sequence[Subgroup[AmountLine]] | None = None
    totals: TotalsSection | None = None
    lorenz: Lorenz | None = None
