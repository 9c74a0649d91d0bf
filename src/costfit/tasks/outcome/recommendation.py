"""Whom to flag and what that saves, in words."""

import math
from collections.abc import Sequence
from typing import Any, ClassVar

from costfit.assess.verdicts import Decision, above, below
from costfit.policies.flagging import Prices
from costfit.report.names import Names, Statistic
from costfit.report.recommendation import Answer, Recommendation, SimpleRule, flags_in_doubt
from costfit.support.wording import capital, count, fixed, number, percent, share, short, with_span
from costfit.tasks.outcome.summary import AuditSection, OneColumnSection, OutcomeSummary
from costfit.tasks.outcome.trial import trial_finding

LEVELS_NAMED = 4
_BACKWARDS = "The score runs backwards: higher values go with fewer events."


def recommend_flags(
    s: OutcomeSummary, names: Names, statistics: Sequence[Statistic], risk: str
) -> Recommendation:
    what = "Events and actions" if "event" in s.costs else "Mistakes"
    found = (_AuditRecommendation if s.audit else _FlagRecommendation)(
        names=names,
        rule=_whom_to_flag(s, names, risk),
        benchmarks=_benchmarks(s, names),
        cost_sentence=what + " cost {} for 1,000 cases.",
        cost_flags="--miss-cost and --false-alarm-cost, or --event-cost, --action-cost and --prevents",
        statistics=statistics,
        suffix="_per_1000",
        unit_note=_unit_note(names),
        baseline_note=Recommendation.baseline_note
        + (" Its ties may leave places empty." if s.costs.get("capacity") else ""),
    )
    if s.audit:
        found.subject = "the score" if s.audit.method == "none" else "the corrected score"
    return found


class _FlagRecommendation(Recommendation):
    s: OutcomeSummary
    doubts: ClassVar = Recommendation.doubts | {
        "trial_imbalance": "The arms of the trial differed beforehand, so it may not show what acting does.",
        "high_risks_acted": "Nearly all the highest risks were acted on, so the data cannot speak for them.",
    }

    def _trial_lines(self) -> list[str]:
        return [trial_finding(self.s.action.prevents)] if self.s.action and self.s.action.prevents else []

    def _verdict(self) -> Answer:
        answer = super()._verdict()
        if not (prevents := self.s.action and self.s.action.prevents):
            return answer
        if above(prevents, 0):
            return answer._replace(lines=[*answer.lines, *self._trial_lines()])
        answer = answer._replace(lines=[*self._trial_lines(), *answer.lines])
        return answer._replace(short="No: acting does harm", tone="bad") if self._does_harm else answer

    @property
    def _does_harm(self) -> bool:
        return bool(self.s.action and self.s.action.prevents and below(self.s.action.prevents, 0))

    @property
    def is_no(self) -> bool:
        return self._does_harm or super().is_no

    def _instead(self) -> Answer:
        answer = super()._instead()
        if self._does_harm:
            return answer._replace(short="Stop acting", lines=["Flag nobody, and stop giving the action."])
        return answer

    def _quality(self) -> list[Answer]:
        return [self._ranking(), self._calibration()]

    def _ranking(self) -> Answer:
        auc = self.s.validation.metrics["auc"]
        lines = [
            f"The {'score' if self.s.audit else 'model'} puts a case with the outcome above one without "
            f"{with_span(auc, share)} of the time; a coin would do so half of the time."
        ]
        if self.s.has_warning("reversed_score"):
            lines.insert(0, _BACKWARDS)
        room = self.s.costs.get("capacity")
        for top in self.s.capacity or []:
            if room and math.isclose(top.top, 100 * room):
                caught = with_span(top.sensitivity, share)
                lines.append(f"The top {percent(room)} of its list holds {caught} of those with the outcome.")
        doubts = self._doubts()
        return Answer(
            "How well does it rank?",
            f"{share(auc['value'])} right",
            [*lines, *doubts],
            tone="doubtful" if doubts else "",
        )

    def _calibration(self) -> Answer:
        assert self.s.calibration is not None
        found = self.s.calibration.before if self.s.audit else self.s.calibration.after
        line = f"Its risks averaged {share(found.mean_risk)}, and {share(found.event_rate)} had the outcome."
        return Answer(
            "Does it mean what it says?", "No" if found.miscalibrated else "No sign otherwise", [line]
        )

    def _needs_costs(self) -> Answer:
        answer = super()._needs_costs()
        meanwhile = "Until then, the flags of predict count a miss as one false alarm."
        trial = self._trial_lines() if self.s.decision and self.s.decision.verdict != "unknown" else []
        return answer._replace(lines=[*trial, *answer.lines, meanwhile, *flags_in_doubt(self.s)])

    def accuracy_lines(self) -> list[str]:
        if _is_unspoken(self.s):
            return []
        metrics, lines = self.s.validation.metrics, super().accuracy_lines()
        if "auc_gain" in metrics and metrics["auc_gain"]["value"] is not None:
            lines.append(
                f"The baseline's AUC is {fixed(metrics['baseline_auc']['value'])}, so the gain is "
                f"{with_span(metrics['auc_gain'], fixed)}."
            )
        return lines

    def _finding(self, decision: Decision) -> tuple[str, str, str]:
        if _is_unspoken(self.s):
            return "Cannot tell", "doubtful", "What flagging saves cannot be told from these cases."
        if decision.verdict not in ("no_saving", "unproven") or not self.s.has_warning("tie_at_cutoff"):
            return super()._finding(decision)
        line = (
            f"{capital(self.subject)} tells cases apart, but ties leave places on the list empty. Until they "
            f"are filled, it shows no clear saving on {self.benchmarks[decision.rival].name}."
        )
        return "Not yet", "doubtful", line

    def _saving(self) -> Answer:
        answer = super()._saving()
        if _is_unspoken(self.s):
            line = "Too few of the cases that it flags were left alone to show what would have happened."
            return Answer(answer.question, "Unknown", [line])
        return answer

    def _with_unit(self, value: float | None) -> str:
        return self.names.cost(value) if self.s.cost_unit else f"{number(value)} units"


class _AuditRecommendation(_FlagRecommendation):
    """Of a score that some other model made."""

    statistics_are_from: ClassVar = "As given"
    doubts: ClassVar = _FlagRecommendation.doubts | {
        "miscalibrated": "As given, its risks run too high or too low: act only on those of the saved model."
    }

    @property
    def audit(self) -> AuditSection:
        assert self.s.audit is not None
        return self.s.audit

    def accuracy_lines(self) -> list[str]:
        return super().accuracy_lines() + ([] if self.is_no else [self.recalibration_line()])

    def recalibration_line(self) -> str:
        """What the recalibration is worth."""
        if not self.audit.is_risk:
            return "The score is not a risk between 0 and 1. The saved recalibration turns it into one."
        if self.audit.method == "none":
            return "No recalibration clearly improves these risks, so the saved one leaves them as they are."
        given, corrected = (step.metrics for step in self.s.steps or [])
        losses = " to ".join(number(each["log_loss"]["value"], 4) for each in (given, corrected))
        costs = " to ".join(self.names.cost(each["cost"]["value"]) for each in (given, corrected))
        also = f", and the cost a case from {costs}" if self.is_priced else ""
        return f"Judged by cross-validation, the saved recalibration takes the log loss from {losses}{also}."

    def _finding(self, decision: Decision) -> tuple[str, str, str]:
        answer, tone, line = super()._finding(decision)
        if self.s.has_warning("reversed_score"):
            line = _BACKWARDS
        return answer, tone, line

    def _saving(self) -> Answer:
        answer = super()._saving()
        if self.audit.is_risk and self.audit.method != "none":
            cost = self._with_unit(1000 * (self.s.validation.metrics["cost"]["value"] or 0))
            answer.lines.append(f"Acting on the score as given, with no correction, would cost {cost}.")
        return answer

    def _calibration(self) -> Answer:
        answer = super()._calibration()
        if not self.audit.is_risk:
            answer = answer._replace(short="Not a risk", lines=[])
        if self.audit.method != "none":
            answer.lines.append("The saved model corrects the score, so that it can be read as a risk.")
        return answer


def _is_unspoken(s: OutcomeSummary) -> bool:
    """Whether the figures leave out most of the cases that are flagged."""
    return bool(s.decision and s.decision.verdict == "unknown" and s.has_warning("high_risks_acted"))


def _whom_to_flag(s: OutcomeSummary, names: Names, risk: str) -> Answer:
    is_full = s.threshold is not None and _is_cut_by_capacity(s.costs, s.threshold)
    if s.threshold is None:
        answer = "Where it pays most" if s.costs.get("capacity") else "Where it pays"
    elif s.costs.get("prevents") == 0 or (
        s.decision and not (s.decision.flag_rate["value"] or _is_unspoken(s))
    ):
        answer = "Nobody"
    else:
        answer = f"Risk {'>' if is_full else '≥'} {percent(s.threshold)}"
    flag = f"Flag a case {stated_rule(s.costs, s.threshold, risk)}."
    if s.audit and s.audit.method != "none":
        flag = f"Flag a case {stated_rule(s.costs, s.threshold, 'corrected ' + risk)}."
        if (lowest := s.audit.lowest_flagged) is not None:
            flag += f" That is where {names.quoted(s.audit.score)} is {short(lowest, 4)} or more."
    lines = ["Flag nobody." if s.costs.get("prevents") == 0 else flag]
    if ties := [each.message for each in s.warnings if each.code == "tie_at_cutoff"]:
        lines += [*ties, "To fill them, use predict --top N."]
    elif is_full and s.choices["calibration"].chosen == "isotonic":
        lines.append("Many cases have just that risk, and of those the highest scores are flagged too.")
    lines.append(f"{capital(stated_costs(names))}.")
    if s.action:
        lines.append(
            f"{count(s.action.acted)} cases got the action; risks and counts are those of doing nothing."
        )
    if s.decision and not _is_unspoken(s):
        lines.append(_what_happens(s.decision.counts))
    return Answer("Whom do we flag?", answer, lines)


def _benchmarks(s: OutcomeSummary, names: Names) -> dict[str, SimpleRule]:
    name, note = "the best rule on one column", ""
    if s.one_column:
        name += f" ({names.column(s.one_column.column)})" if s.one_column.column else ""
        note = _one_column_rule(s.one_column, names, by_row=s.threshold is None)
    by_lot = "As many cases as there is room for, drawn by lot."
    return {
        "nobody": SimpleRule("flagging nobody", is_blind=True),
        "everybody": SimpleRule("flagging everybody", is_blind=True),
        "random": SimpleRule("flagging at random", by_lot, is_blind=True),
        "one_column": SimpleRule(name, note),
    }


def _unit_note(names: Names) -> str:
    costs, unit = names.s.costs, names.unit_note()
    if "event" in costs:
        return unit
    if costs["false_alarm"] == 1 and not names.s.cost_unit:
        unit = "One unit is the cost of a false alarm."
    return (
        "A miss is a case with the outcome that is not flagged; a false alarm is a flag on a case "
        f"without it. {unit}"
    ).strip()


def stated_costs(names: Names, past: bool = False) -> str:
    """A clause with no capital and no full stop."""
    costs = names.s.costs
    cost, prevent = ("cost", "prevented") if past else ("costs", "prevents")

    def price(key: str) -> str:
        given = costs[key]
        return f"the row's {names.quoted(given)}" if isinstance(given, str) else names.price(given)

    if "event" not in costs:
        return f"a miss {cost} {price('miss')} and a false alarm {price('false_alarm')}"
    return (
        f"an event {cost} {price('event')}, and acting {cost} {price('action')} and {prevent} "
        f"{percent(costs['prevents'])} of events"
    )


def _is_cut_by_capacity(costs: dict[str, Any], threshold: float) -> bool:
    """Whether the list ends for lack of room, before acting stops paying."""
    paying = Prices(0.0, costs["miss"], costs["false_alarm"]).threshold
    return "capacity" in costs and bool(threshold > paying)


def stated_rule(costs: dict[str, Any], threshold: float | None, risk: str = "risk") -> str:
    """Which cases are flagged: what follows "Flag a case"."""
    capacity = costs.get("capacity")
    if threshold is None:
        room = f", taking the greatest savings first, up to {percent(capacity)} of cases" if capacity else ""
        return f"when acting is expected to save at least what it costs{room}"
    room = f", which keeps to the room for {percent(capacity)} of cases" if capacity else ""
    if _is_cut_by_capacity(costs, threshold):
        return f"when its {risk} is above {percent(threshold)}{room}"
    return f"when its {risk} is {percent(threshold)} or more{room}"


def _what_happens(counts: dict[str, int]) -> str:
    of, events, flagged, caught, missed, others = (
        f"{counts[key]:,}" for key in ("of", "events", "flagged", "caught", "missed", "false_alarms")
    )
    if not counts["flagged"]:
        return (
            f"Of every {of} cases, {events} have the outcome. None are flagged, so all {events} are missed."
        )
    return (
        f"Of every {of} cases, {events} have the outcome. We flag {flagged} cases: {caught} with the "
        f"outcome, and {others} without. The other {missed} with the outcome are missed."
    )


def _one_column_rule(rule: OneColumnSection, names: Names, by_row: bool) -> str:
    """The best rule on one column, so that someone could follow it."""
    if rule.column is None or rule.flag_rate == 0 or rule.flag_rate >= 1 - 1e-9:
        return f"No column helps here, so it flags {'everybody' if rule.flag_rate else 'nobody'}."
    if not rule.flagged:
        return "It cannot tell enough cases apart, so it flags by cost alone."
    cells = {level: names.value(rule.column, level) for level in rule.flagged}
    if (cut := rule.cut) is not None and cut % 1 == 0.5:
        cells |= {
            "low": f"{names.value(rule.column, cut - 0.5)} or less",
            "high": f"{names.value(rule.column, cut + 0.5)} or more",
        }
    elif cut is not None:
        cells |= {
            "low": f"at most {names.value(rule.column, cut)}",
            "high": f"above {names.value(rule.column, cut)}",
        }
    shown = " or ".join(cells[level] for level in rule.flagged[:LEVELS_NAMED])
    where = f"{names.quoted(rule.column)} is {shown}"
    if len(rule.flagged) > LEVELS_NAMED:
        where += ", or one of some rarer values"
    if by_row:
        return f"Count the risk as high when {where}, and flag where that pays."
    return f"Flag when {where}."
