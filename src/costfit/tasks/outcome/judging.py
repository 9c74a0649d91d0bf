"""Judging held-out risks and the flags that follow from them."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import partial

import numpy as np
from msgspec.structs import replace

from costfit.assess.estimates import standard_error
from costfit.assess.held_out import HeldOut
from costfit.assess.judgement import FEW_CASES, Draws, Judge, Judgement, Metrics, Sections
from costfit.assess.resampling import Resamples
from costfit.assess.subgroups import GapMeasure
from costfit.assess.verdicts import Decision, above, savings
from costfit.assess.watching import IN_LOG_ODDS, OF_A_COST, SURELY_SOME, Outcomes, Promise
from costfit.columns.sample import Sample
from costfit.errors import CostfitError, Notice
from costfit.options.calls import Settings
from costfit.policies.flagging import Flagging
from costfit.support.arrays import Floats
from costfit.support.numerics import sigmoid
from costfit.support.wording import fixed, with_span
from costfit.tables.cells import quote
from costfit.tasks.outcome import decisions, ranking, reliability
from costfit.tasks.outcome.acting import (
    Acted,
    acted_of,
    if_nothing_done,
    reweighted,
    standing_for_all,
    unspoken,
)
from costfit.tasks.outcome.decisions import top_of_the_list
from costfit.tasks.outcome.summary import CalibrationSection, FlagDecision, Reliability, RiskLine
from costfit.tasks.outcome.trial import Costing, Trial


@dataclass(frozen=True)
class RiskJudge(Judge):
    policy: Flagging
    trial: Trial | None = field(default=None, kw_only=True)

    @property
    def prevents(self) -> float | None:
        return self.policy.prevents if self.trial is None else float(self.trial.draws[0])

    def without_action(self, held: HeldOut) -> HeldOut:
        """The rows as if none had been acted on."""
        if isinstance(own := held.response, Acted):
            held = replace(held, extras=held.extras | {"acted": own.acted, "place": own.place})
        return if_nothing_done(held, self.prevents)

    def resamples(self, held: HeldOut, seed: int) -> Resamples:
        """The trial's own, if these rows are among its rows and weigh as they did there."""
        if self.trial is None:
            return super().resamples(held, seed)
        if self.prevents == 1 or held.extras["place"].min() < 0:
            return super().resamples(held, seed + 1)
        return self.trial.resamples.take(held.extras["place"].astype(np.int64))

    def monitor(self, held: HeldOut) -> Metrics:
        return super().monitor(self.without_action(held))

    def judge(self, held: HeldOut, seed: int = 0) -> Judgement:
        if not len(known := self.without_action(held)):
            raise CostfitError(
                "Every held-out case was acted on, so none shows the risk of doing nothing. Give --prevents, "
                "below 1, with --event-cost and --action-cost, or validate in another way."
            )
        found = super().judge(known, seed)
        decision = found.sections["decision"]
        if self.trial and decision.verdict == "saves" and not above(self.trial.prevents, 0):
            decision.verdict, decision.rival = "unproven", "nobody"
        if self.flags_unspoken(held):
            decision.verdict = "unknown"
            return replace(found, notices=[each for each in found.notices if each.code != "nothing_learned"])
        return found

    def flags_unspoken(self, held: HeldOut) -> bool:
        """Whether the data say nothing of the highest risks, and few flags or none go to other cases."""
        if self.prevents not in (None, 1) or not acted_of(held).any():
            return False
        flagged = held.weight * decisions.flags_of(held, held.prediction, self.policy, "model")
        top = unspoken(acted_of(held), held.uncalibrated, held.weight)
        return bool(top.any() and flagged @ top >= flagged.sum() / 2)

    def measure(self, held: HeldOut, prediction: Floats, resamples: Resamples) -> Draws:
        return {
            "auc": ranking.auc_draws(held.y, prediction, resamples),
            "log_loss": resamples.mean(reliability.log_losses(held.y, prediction)),
            "brier": resamples.mean(reliability.squared_errors(held.y, prediction)),
            "cost": self._cost(held, prediction, resamples),
        }

    def watched(self, held: HeldOut, resamples: Resamples) -> Draws:
        return self.measure(held, held.prediction, resamples) | {
            "calibration_slope": reliability.slope_draws(held.y, held.prediction, resamples),
            "calibration_intercept": reliability.intercept_draws(held.y, held.prediction, resamples),
            "observed_over_expected": resamples.total(held.y) / resamples.total(held.prediction),
        }

    def of_all_rows(self, sample: Sample, held: HeldOut, settings: Settings) -> Judgement:
        """What an audit, which judges the rows of known outcome, learns only from all of them."""
        return Judgement({}, {}, [])

    def _cost(self, held: HeldOut, risk: Floats, resamples: Resamples, name: str | None = None) -> Floats:
        costing, flag = Costing(self.trial), decisions.flags_of(held, risk, self.policy, name)
        return costing.mean(costing.terms(held, self.policy.at(held.decision_inputs), flag), resamples)

    def _showing_calibration(self, held: HeldOut, resamples: Resamples) -> tuple[HeldOut, Resamples]:
        """In a trial, the cases left alone: the level of the others' risks rests on the measured share."""
        acted = held.extras.get("acted")
        if self.trial is None or acted is None or acted.all():
            return held, resamples
        alone = reweighted(held, standing_for_all(acted, held.prediction, held.weight))
        return alone, Resamples.draw(alone.weight, alone.group, 0, alone.cases)

    def figures(self, held: HeldOut, resamples: Resamples) -> tuple[Metrics, Sections]:
        y, risk, weight, policy = held.y, held.prediction, held.weight, self.policy
        alone, of_alone = self._showing_calibration(held, resamples)
        after = reliability.reliability(alone.y, alone.prediction, of_alone)
        unchanged = np.array_equal(risk, held.uncalibrated)
        before = after if unchanged else reliability.reliability(alone.y, alone.uncalibrated, of_alone)
        flag, prices = decisions.flags_of(held, risk, policy, "model"), policy.at(held.decision_inputs)
        draws = self.measure(held, risk, resamples)
        metrics = {name: resamples.estimate(values) for name, values in draws.items()}
        metrics |= {"calibration_slope": after.slope, "calibration_intercept": after.intercept}
        metrics["gini"] = resamples.estimate(2 * draws["auc"] - 1)
        metrics["ks"] = resamples.estimate(ranking.ks_draws(y, risk, resamples))

        if held.baseline is not None:
            today = ranking.auc_draws(y, held.baseline, resamples)
            metrics["baseline_auc"] = resamples.estimate(today)
            metrics["auc_gain"] = resamples.estimate(draws["auc"] - today)
        costing = Costing(self.trial)
        cost = partial(costing.terms, held, prices)
        benchmarks = {
            "nobody": cost(0.0),
            "random" if policy.capacity else "everybody": cost(policy.capacity or 1.0),
            **{
                name: cost(decisions.flags_of(held, other, policy, name))
                for name, other in held.benchmarks.items()
                if name != "constant"
            },
        }
        base_rate = held.benchmarks.get("constant", np.full(len(y), after.event_rate))
        gain = resamples.mean(reliability.log_losses(y, base_rate)) - draws["log_loss"]
        sections: Sections = {
            "decision": FlagDecision(
                per_1000=decisions.per_thousand(y, flag, weight),
                counts=decisions.whole_cases(y, flag, weight),
                **decisions.flag_rates(y, flag, resamples),
                **savings(cost(flag), benchmarks, resamples, partial(costing.mean, resamples=resamples)),
                gain_over_constant=resamples.estimate(gain),
            ),
            "calibration": CalibrationSection(before, after, changed=not unchanged),
            "cost_ratios": decisions.decision_curve(held, policy, resamples, costing),
        }
        if y.min() < y.max():
            sections["discrimination"] = ranking.discrimination(y, risk, weight)
            sections["capacity"] = top_of_the_list(held, risk, policy, resamples, costing)
        return metrics, sections

    def subgroup_line(self, level: str, held: HeldOut, resamples: Resamples) -> RiskLine:
        y, risk, cases = held.y, held.prediction, resamples.cases
        alone, of_alone = self._showing_calibration(held, resamples)
        return RiskLine(
            level=level,
            cases=cases.sum(),
            events=float(cases @ y),
            few=bool(min(cases @ y, cases @ (1 - y)) < FEW_CASES),
            mean_risk=float(np.average(risk, weights=held.weight)),
            **decisions.flag_rates(y, decisions.flags_of(held, risk, self.policy, "model"), resamples),
            auc=resamples.estimate(ranking.auc_draws(y, risk, resamples)),
            calibration_slope=of_alone.estimate(reliability.slope_draws(alone.y, alone.prediction, of_alone)),
            calibration_intercept=of_alone.estimate(
                reliability.intercept_draws(alone.y, alone.prediction, of_alone)
            ),
            cost=resamples.estimate(self._cost(held, risk, resamples, "model")),
        )

    def gap_measures(self, held: HeldOut) -> dict[str, GapMeasure]:
        y, flag = held.y, decisions.flags_of(held, held.prediction, self.policy, "model")
        return {
            "sensitivity": GapMeasure(flag, y, "lower"),
            "false_alarm_rate": GapMeasure(flag, 1 - y, "higher"),
            "risk_error": GapMeasure(y - held.prediction, np.ones(len(y)), "further from 0"),
        }

    def promises(self, rows: Outcomes) -> Iterator[Promise]:
        y, risk = rows.held.y, rows.held.prediction
        yield from risk_promises(y, risk, rows)
        yield rows.known("auc", "AUC", "ranking")
        yield rows.known("cost", "Cost a case", "cost", OF_A_COST)
        yield rows.skill(
            reliability.log_losses(y, risk), reliability.log_losses(y, np.full(len(y), rows.mean(y)))
        )

    def chances(self, held: HeldOut, spread: float) -> tuple[Floats, dict[int, Floats]]:
        return np.sign(held.y), {1: held.prediction, 0: 1 - held.prediction}

    def learned(self, metrics: Metrics, decision: Decision) -> bool | None:
        if (auc := metrics["auc"])["low"] is None:
            return None
        # Cross-validated AUCs of noise stray further than their intervals say, so a narrow win counts only
        # where the log loss agrees.
        wide_win = auc["low"] - 0.5 > (auc["value"] - auc["low"]) / 2
        return wide_win or (above(auc, 0.5) and (decision.gain_over_constant["value"] or 0) > 0)

    def against_constant(self, metrics: Metrics) -> str:
        return f"The held-out AUC is {with_span(metrics['auc'], fixed)}, and chance gives 0.5"

    def miscalibration(self, sections: Sections) -> list[Notice]:
        found: Reliability = sections["calibration"].after
        if not found.miscalibrated:
            return []
        advice = "Recalibrate on recent rows before acting on the risks: costfit audit does that."
        return [Notice("miscalibrated", reliability.miscalibration(found), advice)]


def risk_promises(y: Floats, risk: Floats, rows: Outcomes, label: str | None = None) -> Iterator[Promise]:
    key, words = ("", "") if label is None else (f"_{label}", f" of {quote(label)}")
    now, log_odds = (
        rows.estimate(reliability.intercept_draws(y, risk, rows.resamples)),
        reliability.log_odds_of(risk),
    )
    if now["value"] is not None:
        # Midway between the errors at the observed and at the promised rate, as a likelihood ratio goes.
        observed, promised = (rows.mean(p * (1 - p)) for p in (sigmoid(log_odds + now["value"]), risk))
        error = standard_error(now) * (observed / promised) ** 0.25
        names = f"calibration_intercept{key}", f"Calibration intercept{words}"
        yield Promise(*names, "calibration", now, IN_LOG_ODDS, 0.0, error)
    if min(rows.resamples.cases @ y, rows.resamples.cases @ (1 - y)) >= SURELY_SOME:
        yield rows.slope(reliability.slope_draws(y, risk, rows.resamples), rows.spread(log_odds), key, words)
