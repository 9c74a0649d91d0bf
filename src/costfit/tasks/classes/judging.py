"""Judging held-out risks of several classes, and the actions that follow from them."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from costfit.assess.held_out import HeldOut
from costfit.assess.judgement import FEW_CASES, Draws, Judge, Metrics, Sections
from costfit.assess.resampling import Resamples
from costfit.assess.subgroups import GapMeasure
from costfit.assess.verdicts import Decision, above, savings
from costfit.assess.watching import OF_A_COST, OF_A_LOSS, Outcomes, Promise
from costfit.errors import Notice
from costfit.policies.choosing import Choosing
from costfit.support.arrays import Floats
from costfit.support.numerics import sum_by
from costfit.support.wording import listed, percent
from costfit.tables.cells import quote
from costfit.tasks.classes.summary import ActionDecision, ActionLine, ClassLine, Confusion
from costfit.tasks.outcome.judging import risk_promises
from costfit.tasks.outcome.ranking import auc_draws
from costfit.tasks.outcome.reliability import SIGNIFICANCE, reliability


@dataclass(frozen=True)
class ClassJudge(Judge):
    policy: Choosing

    peers = ("likeliest",)

    def measure(self, held: HeldOut, prediction: Floats, resamples: Resamples) -> Draws:
        own = _risk_of_truth(held, prediction)
        return {
            "log_loss": resamples.mean(-np.log(own)),
            "brier": resamples.mean((prediction**2).sum(axis=1) - 2 * own + 1),
            "accuracy": resamples.mean((prediction.argmax(axis=1) == held.y).astype(float)),
            "cost": resamples.mean(self.policy.cost(held.y, prediction)),
        }

    def figures(self, held: HeldOut, resamples: Resamples) -> tuple[Metrics, Sections]:
        y, risks, policy = held.y, held.prediction, self.policy
        draws, constant = self.measure(held, risks, resamples), held.benchmarks["constant"]
        benchmarks = {name: policy.cost(y, other) for name, other in held.benchmarks.items()}
        benchmarks["likeliest"] = policy.cost(y, np.eye(len(policy.classes))[risks.argmax(axis=1)])
        gain = resamples.mean(-np.log(_risk_of_truth(held, constant))) - draws["log_loss"]
        sections = {
            "decision": ActionDecision(
                **savings(policy.cost(y, risks), benchmarks, resamples),
                gain_over_constant=resamples.estimate(gain),
                single_action=policy.actions[np.bincount(policy.choose(constant)).argmax()],
            ),
            "confusion": self._confusion(held),
            "by_class": [
                _one_class(label, (y == number).astype(float), risks[:, number], resamples)
                for number, label in enumerate(policy.classes)
            ],
        }
        return {name: resamples.estimate(values) for name, values in draws.items()}, sections

    def _confusion(self, held: HeldOut) -> Confusion:
        """True class × action."""
        policy, costs = self.policy, np.array(self.policy.costs)
        cell = held.y.astype(int) * len(policy.actions) + policy.choose(held.prediction)
        per_1000 = 1000 * np.bincount(cell, held.weight, costs.size).reshape(costs.shape) / held.weight.sum()
        return Confusion(
            classes=list(policy.classes),
            actions=list(policy.actions),
            price=costs.tolist(),
            per_1000=per_1000.tolist(),
            cost_per_1000=(per_1000 * costs).tolist(),
            actions_per_1000=per_1000.sum(axis=0).tolist(),
        )

    def subgroup_line(self, level: str, held: HeldOut, resamples: Resamples) -> ActionLine:
        draws = self.measure(held, held.prediction, resamples)
        return ActionLine(
            level=level,
            cases=resamples.cases.sum(),
            few=resamples.cases.sum() < FEW_CASES,
            **{name: resamples.estimate(each) for name, each in draws.items()},
        )

    def gap_measures(self, held: HeldOut) -> dict[str, GapMeasure]:
        return {"cost": GapMeasure(self.policy.cost(held.y, held.prediction), np.ones(len(held.y)), "higher")}

    def promises(self, rows: Outcomes) -> Iterator[Promise]:
        y, risks = rows.held.y.astype(int), rows.held.prediction
        for number, label in enumerate(self.policy.classes):
            yield from risk_promises((y == number).astype(float), risks[:, number], rows, label)
        yield rows.known("log_loss", "Log loss", "cost", OF_A_LOSS)
        yield rows.known("accuracy", "Accuracy", "ranking")
        yield rows.known("cost", "Cost a case", "cost", OF_A_COST)
        shares = sum_by(y, rows.held.weight) / rows.held.weight.sum()
        yield rows.skill(-np.log(risks[np.arange(len(y)), y]), -np.log(shares[y]))

    def chances(self, held: HeldOut, spread: float) -> tuple[Floats, dict[int, Floats]]:
        return held.y, dict(enumerate(held.prediction.T))

    def learned(self, metrics: Metrics, decision: Decision) -> bool | None:
        return None if metrics["log_loss"]["low"] is None else above(decision.gain_over_constant, 0)

    def miscalibration(self, sections: Sections) -> list[Notice]:
        """Bonferroni's bound allows for the number of classes."""
        lines: list[ClassLine] = sections["by_class"]
        off = {
            quote(line.label): percent(line.calibration.mean_gap)
            for line in lines
            if line.calibration.miscalibrated and (line.calibration.p_value or 0) < SIGNIFICANCE / len(lines)
        }
        how = f"they are off by {listed([*off.values()], len(off))} of cases on average"
        message = f"The risks of {listed([*off], len(off))} do not mean what they say: {how}."
        return (
            [Notice("miscalibrated", message, "Try --model splines or trees, or refit on recent rows.")]
            if off
            else []
        )


def _risk_of_truth(held: HeldOut, risks: Floats) -> Floats:
    return risks[np.arange(len(risks)), held.y.astype(int)]


def _one_class(label: str, y: Floats, risk: Floats, resamples: Resamples) -> ClassLine:
    return ClassLine(
        label=label,
        cases=float(resamples.cases @ y),
        auc=resamples.estimate(auc_draws(y, risk, resamples)),
        calibration=reliability(y, risk, resamples),
    )
