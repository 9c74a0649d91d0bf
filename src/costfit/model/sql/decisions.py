"""From risks to decisions: the flag, and the cheapest action."""

from collections.abc import Sequence

from costfit.model.sql.inputs import QueryColumns
from costfit.model.sql.steps import Steps
from costfit.model.sql.values import Operand, Value, case, double, least, total
from costfit.policies.capacity import _ROUNDING
from costfit.policies.choosing import Choosing
from costfit.policies.flagging import Cost, Flagging


def flag_results(decision: Flagging, risk: Value, score: Value, inputs: QueryColumns) -> dict[str, Value]:
    def price(cost: Cost) -> Value:
        return inputs.amount(cost) if isinstance(cost, str) else double(cost or 0.0)

    if decision.prices_actions:
        false_alarm = price(decision.action_cost)
        miss = price(decision.prevents) * price(decision.event_cost) - false_alarm
    else:
        miss, false_alarm = price(decision.miss_cost), price(decision.false_alarm_cost)
    saving = risk * miss - (1.0 - risk) * false_alarm

    if decision.columns:
        saving, stake = inputs.steps.let("saving", saving), inputs.steps.let("stake", false_alarm + miss)
        # With nothing at stake, acting never pays: no risk reaches 2.
        threshold = case([(false_alarm.equals(0), 0.0), (stake > 0, false_alarm / stake)], 2.0)
        unknown, flagged = saving.is_null(), risk >= threshold
    else:
        unknown, flagged = risk.is_null(), risk >= min(float(decision.at({}).threshold), 2.0)
    if decision.prevents == 0:
        flagged = risk >= 2.0
    if cutoff := decision.cutoff:
        admitted = score - cutoff.score > _ROUNDING * abs(cutoff.score)
        lead, slack = (
            (saving if decision.columns else double(0.0)) - cutoff.saving,
            _ROUNDING * abs(cutoff.saving),
        )
        if decision.columns or cutoff.saving:
            admitted = (lead > slack) | ((lead >= -slack) & admitted)
        flagged = flagged & admitted
    results = {"risk": risk, "flag": case([(unknown, None), (flagged, 1)], 0)}
    return results | ({"expected_saving": saving} if decision.columns or decision.capacity else {})


def choice_results(decision: Choosing, risks: Sequence[Value], steps: Steps) -> dict[str, Value]:
    costs = [
        steps.let("cost", total([risk * cost for risk, cost in zip(risks, column, strict=True) if cost]))
        for column in zip(*decision.costs, strict=True)
    ]
    cheapest = steps.let("cheapest", least(*costs) if len(costs) > 1 else costs[0])
    branches: list[tuple[Operand, Operand]] = [
        (cost, steps.dialect.text(action)) for cost, action in zip(costs, decision.actions, strict=True)
    ]
    results = {f"risk_{label}": risk for label, risk in zip(decision.classes, risks, strict=True)}
    return results | {"action": case(branches, of=cheapest)}
