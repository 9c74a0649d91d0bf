"""A time to an event's summary in words."""

from costfit.support.wording import count, fixed, hundredths, percent, plain_number, short
from costfit.tasks.outcome.audit_presentation import AuditPresentation
from costfit.tasks.outcome.presentation import OutcomePresentation
from costfit.tasks.survival.summary import SurvivalSummary


class SurvivalPresentation(OutcomePresentation):
    s: SurvivalSummary
    summary_type, chart_module = SurvivalSummary, "costfit.tasks.survival.charts"
    sections = (("follow_up", "Follow-up, and risk over time", "follow_up"), *OutcomePresentation.sections)
    headline_metrics = (
        ("auc", "AUC", fixed),
        ("calibration_slope", "calibration slope", hundredths),
        ("observed_over_expected", "observed over expected", hundredths),
    )
    measures = (
        "time-dependent AUC, Brier score, calibration, net benefit and cost at the horizon, weighting each "
        "case of known fate by the inverse of its Kaplan–Meier chance of remaining uncensored, within "
        "ranges of risk where censoring differed"
    )
    calibrator_rule = "the one with the lowest cross-validated loss"
    mean_target = "share with the outcome by the horizon"

    @property
    def horizon(self) -> str:
        return f"{self.names.column(self.s.follow_up.duration)} = {short(self.s.follow_up.horizon, 6)}"

    @property
    def target(self) -> str:
        return f"{super().target}, by {self.horizon}"

    def data_note(self) -> str:
        found = self.s.follow_up
        return (
            f"By {self.horizon}, {count(found.events)} cases had the outcome, "
            + f"{count(found.competing)} a competing one, " * (found.competing_label is not None)
            + f"and {count(found.followed)} were still followed without it; {count(found.censored)} had left "
            f"follow-up. Allowing for those, the risk is {percent(found.risk)}."
        )

    def closing_lines(self) -> list[str]:
        return [*super().closing_lines(), self.data_note()]

    def target_sentence(self) -> str:
        data, found = self.s.data, self.s.follow_up
        competing = f", with {found.competing_label} as a competing event" * (
            found.competing_label is not None
        )
        median = "" if found.median is None else f" Median follow-up was {plain_number(found.median)}."
        return (
            f"The outcome was the time ({found.duration}) to {data.target} = {data.positive}{competing}; "
            f"other cases were censored. {self.data_note()}{median}"
        )

    def _weighting(self) -> str:
        risk = "cumulative incidence from a model of each cause" if self.s.follow_up.competing else "risk"
        return (
            f"Hazards were taken as proportional, with Efron's method for ties, and the {risk} came from a "
            "baseline hazard that was estimated on out-of-fold scores."
        )


class SurvivalAuditPresentation(SurvivalPresentation, AuditPresentation):
    """Of a risk by the horizon that some other model made."""
