"""A time to an event's summary in words."""

import re

from costfit.report.names import Statistic
from costfit.report.presentation import Contents, MethodSentences, Section
from costfit.report.recommendation import Recommendation
from costfit.support.wording import capital, count, hundredths, percent, plain_number, short
from costfit.tasks.outcome.presentation import OutcomePresentation
from costfit.tasks.survival.summary import SurvivalSummary

_TIME_UNITS = {"minute", "hour", "day", "week", "month", "year"}


class SurvivalPresentation(OutcomePresentation):
    s: SurvivalSummary
    summary_type, chart_module = SurvivalSummary, "costfit.tasks.survival.charts"
    statistics = (
        *OutcomePresentation.statistics,
        Statistic("observed_over_expected", "observed over expected", hundredths),
    )
    calibrator_rule = "the one with the lowest cross-validated loss"

    @property
    def horizon(self) -> str:
        return f"{self.names.column(self.s.follow_up.duration)} = {short(self.s.follow_up.horizon, 6)}"

    @property
    def target(self) -> str:
        return f"{super().target}, {self.by_horizon}"

    @property
    def by_horizon(self) -> str:
        """ "within 365 days", where the column's name gives the unit."""
        found = self.s.follow_up
        units = {
            word.removesuffix("s") for word in re.findall("[a-z]+", found.duration.lower())
        } & _TIME_UNITS
        if len(units) != 1:
            return f"by {self.horizon}"
        return f"within {short(found.horizon, 6)} {units.pop()}{'' if found.horizon == 1 else 's'}"

    @property
    def risk(self) -> str:
        return f"risk {self.by_horizon}"

    def recommendation(self) -> Recommendation:
        found = super().recommendation()
        found.opening = (
            f"The risk of {super().target} {self.by_horizon} is {percent(self.s.follow_up.risk)} overall."
        )
        return found

    def data_note(self) -> str:
        found = self.s.follow_up
        competing = "" if found.competing_label is None else f"{count(found.competing)} a competing one, "
        return (
            f"{capital(self.by_horizon)}, {count(found.events)} cases had the outcome, {competing}and "
            f"{count(found.followed)} were still followed without it; {count(found.censored)} had left "
            f"follow-up. Allowing for those, the risk is {percent(found.risk)}."
        )

    def contents(self) -> Contents:
        contents = super().contents()
        follow_up = Section("follow_up", "Follow-up, and risk over time", "follow_up")
        contents.part_two = [follow_up, *contents.part_two]
        contents.mean_target += " by the horizon"
        return contents

    def methods(self) -> MethodSentences:
        data, found, methods = self.s.data, self.s.follow_up, super().methods()
        cause = found.competing_label
        other = "" if cause is None else f", with {cause} as a competing event"
        median = "" if found.median is None else f" Median follow-up was {plain_number(found.median)}."
        methods.target = (
            f"The outcome was the time ({found.duration}) to {data.target} = {data.positive}{other}; "
            f"other cases were censored. {self.data_note()}{median}"
        )
        methods.measures = (
            "time-dependent AUC, Brier score, calibration, net benefit and cost at the horizon, weighting "
            "each case of known fate by the inverse of its Kaplan–Meier chance of remaining uncensored, "
            "within ranges of risk where censoring differed"
        )
        return methods

    def _training(self) -> str:
        risk = "cumulative incidence from a model of each cause" if self.s.follow_up.competing else "risk"
        return (
            f"Hazards were taken as proportional, with Efron's method for ties, and the {risk} came from a "
            "baseline hazard that was estimated on out-of-fold scores."
        )
