"""Judging held-out risks and the flags that follow from them."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from costfit.assess.estimates import standard_error
from costfit.assess.held_out import HeldOut
from costfit.assess.judgement import FEW_CASES, Draws, Judge, Judgement, Metrics, Sections
from costfit.assess.resampling import Resamples
from costfit.assess.subgroups import GapMeasure
from costfit.assess.verdicts import Decision, above, savings
from costfit.assess.watching import IN_LOG_ODDS, OF_A_COST, SURELY_SOME, Outcomes, Promise
from costfit.columns.sample import Sample
from costfit.errors import Notice
from costfit.options.calls import Settings
from costfit.policies.flagging import Flagging
from costfit.support.arrays import Floats
from costfit.support.numerics import sigmoid
from costfit.support.wording import fixed, with_span
from costfit.tables.cells import quote
from costfit.tasks.outcome import decisions, ranking, reliability
from costfit.tasks.outcome.acting import if_nothing_done
from costfit.tasks.outcome.decisions import top_of_the_list
from costfit.tasks.outcome.summary import CalibrationSection, FlagDecision, Reliability, RiskLine


@dataclass(frozen=True)
class RiskJudge(Judge):
    policy: Flagging

    def monitor(self, held: HeldOut) -> Metrics:
        return super().monitor(if_nothing_done(held, self.policy.prevents))

    def judge(self, held: HeldOut, seed: int = 0) -> Judgement:
        return super().judge(if_nothing_done(held, self.policy.prevents), seed)

    def measure(self, held: HeldOut, prediction: Floats, resamples: Resamples) -> Draws:
        return {
            "auc": ranking.auc_draws(held.y, prediction, resamples),
            "log_loss": resamples.mean(reliability.log_losses(held.y, prediction)),
            "brier": resamples.mean(reliability.squared_errors(held.y, prediction)),
            "cost": resamples.mean(self._cost(held, prediction)),
        }

    def watched(self, held: HeldOut, resamples: Resamples) -> Draws:
        return self.measure(held, held.prediction, resamples) | {
            "calibration_slope": reliability.slope_draws(held.y, held.prediction, resamples),
            "calibration_intercept": reliability.intercept_draws(held.y, held.prediction, resamples),
        }

    def of_all_rows(self, sample: Sample, held: HeldOut, settings: Settings) -> Judgement:
        """What an audit, which judges the rows of known outcome, learns only from all of them."""
        return Judgement({}, {}, [])

    def _cost(self, held: HeldOut, risk: Floats, name: str | None = None) -> Floats:
        return self.policy.at(held.decision_inputs).cost(
            held.y, decisions.flags_of(held, risk, self.policy, name)
        )

    def figures(self, held: HeldOut, resamples: Resamples) -> tuple[Metrics, Sections]:
        y, risk, weight, policy = held.y, held.prediction, held.weight, self.policy
        after = reliability.reliability(y, risk, resamples)
        unchanged = np.array_equal(risk, held.uncalibrated)
        before = after if unchanged else reliability.reliability(y, held.uncalibrated, resamples)
        flag, prices = decisions.flags_of(held, risk, policy, "model"), policy.at(held.decision_inputs)
        draws = self.measure(held, risk, resamples)
        metrics = {name: resamples.estimate(values) for name, values in draws.items()}
        metrics |= {"calibration_slope": after.slope, "calibration_intercept": after.intercept}

        if held.baseline is not None:
            today = ranking.auc_draws(y, held.baseline, resamples)
            metrics["baseline_auc"] = resamples.estimate(today)
            metrics["auc_gain"] = resamples.estimate(draws["auc"] - today)
        benchmarks = {
            "nobody": prices.cost(y, 0.0),
            "random" if policy.capacity else "everybody": prices.cost(y, policy.capacity or 1.0),
            **{
                name: self._cost(held, other, name)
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
                **savings(prices.cost(y, flag), benchmarks, resamples),
                gain_over_constant=resamples.estimate(gain),
            ),
            "calibration": CalibrationSection(before, after, changed=not unchanged),
            "cost_ratios": decisions.decision_curve(held, policy, resamples),
        }
        if y.min() < y.max():
            sections["discrimination"] = ranking.discrimination(y, risk, weight)
            sections["capacity"] = top_of_the_list(held, risk, policy, resamples)
        return metrics, sections

    def subgroup_line(self, level: str, held: HeldOut, resamples: Resamples) -> RiskLine:
        y, risk, cases = held.y, held.prediction, resamples.cases
        return RiskLine(
            level=level,
            cases=cases.sum(),
            events=float(cases @ y),
            few=bool(min(cases @ y, cases @ (1 - y)) < FEW_CASES),
            mean_risk=float(np.average(risk, weights=held.weight)),
            **decisions.flag_rates(y, decisions.flags_of(held, risk, self.policy, "model"), resamples),
            auc=resamples.estimate(ranking.auc_draws(y, risk, resamples)),
            calibration_slope=resamples.estimate(reliability.slope_draws(y, risk, resamples)),
            calibration_intercept=resamples.estimate(reliability.intercept_draws(y, risk, resamples)),
            cost=resamples.estimate(resamples.mean(self._cost(held, risk, "model"))),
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
