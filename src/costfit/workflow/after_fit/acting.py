"""New rows of which some were acted on: which of them speak for the risks, and what the action did."""

import math

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from costfit.assess.held_out import HeldOut
from costfit.assess.judgement import FEW_CASES
from costfit.assess.resampling import Resamples
from costfit.assess.trial import arm_rates
from costfit.assess.watching import OF_A_TOTAL, SURELY_SOME, clearly
from costfit.errors import Notice
from costfit.learners.protocol import OutOfFold
from costfit.policies.flagging import Flagging, mean_price
from costfit.report.after_fit.summary import Programme
from costfit.solvers.dense import fit_dense
from costfit.support.arrays import Floats, plain
from costfit.support.wording import count, percent
from costfit.tasks.outcome.acting import Acted, acted_of, unspoken_notices
from costfit.tasks.outcome.decisions import flags_of
from costfit.tasks.outcome.reliability import EPSILON, log_losses, log_odds_of, regress
from costfit.workflow.after_fit.outcomes import Verdict, Watch

STEP_RATE = 0.004  # of false alarms, on both sides
HINT_RATE = 0.05  # where a second sign agrees
BENEFIT_OF_DOUBT = 0.5  # in log likelihood: unlearning a sound model is the worse mistake
MOST_UNDONE = 0.9  # if more is prevented, the acted cases keep too few events to speak for their risks


class Evidence(Struct, frozen=True):
    """The verdict on the risks, and the watch that gave it."""

    watch: Watch
    verdict: Verdict
    notices: list[Notice]


def can_undo(prevents: float | None) -> bool:
    return prevents is not None and 0 < prevents < MOST_UNDONE


def weigh(watch: Watch, held: HeldOut) -> Evidence:
    """Judge by all the rows, unless an action of unknown effect has changed the outcomes of some."""
    policy, known = watch.model.decision, held.take(~np.isnan(held.y))
    if watch.task.name != "outcome" or not isinstance(policy, Flagging) or not len(known):
        return Evidence(watch, watch.over(held), [])
    if not isinstance(known.response, Acted):
        flags = flags_of(known, known.prediction, policy)
        if notices := _shortfall(known, flags, watch.profile.cases):
            watch = replace(watch, leaves_out=lambda rows: flags_of(rows, rows.prediction, policy))
        return Evidence(watch, watch.over(held), notices)
    acted, untouched = acted_of(known), replace(watch, leaves_out=acted_of)
    if not acted.any():
        return Evidence(watch, watch.over(held), [])
    if not can_undo(policy.prevents):
        scored = OutOfFold(known.prediction, known.response, known.weight, np.zeros(len(known), int))
        return Evidence(untouched, untouched.over(held), unspoken_notices(scored))
    assert policy.prevents is not None
    verdict, y = watch.over(held), known.y / (1 - policy.prevents * acted)
    if not acted.all() and known.y.any():
        resamples = Resamples.draw(known.weight, known.group, 0, known.cases)
        gap = abs(_errors_from_zero([acted], y, known, resamples))
        if gap > clearly(HINT_RATE if verdict.is_worse else STEP_RATE, resamples.bundles):
            rest = untouched.over(held)
            if rest.compared and not rest.is_worse:
                return Evidence(untouched, rest, [_other_share(known, policy.prevents)])
    return Evidence(watch, verdict, [])


def _errors_from_zero(columns: list[Floats], y: Floats, held: HeldOut, resamples: Resamples) -> float:
    """The last column's effect in standard errors, when they and an intercept are added to the log odds."""
    basis = np.column_stack([np.ones(len(y)), *columns])
    draws = regress(basis, y, resamples, log_odds_of(held.prediction)).draws[:, -1]
    return float(draws[0] / (draws[1:].std() or math.inf))


def _shortfall(held: HeldOut, flags: Floats, training_cases: float) -> list[Notice]:
    """A notice if events drop at the cut-off, in a way that no shift, slope or bend of the risks explains."""
    y, risk, weight = held.y, held.prediction, held.weight
    cases = weight if held.cases is None else held.cases
    seen, expected = float(weight @ (flags * y)), float(weight @ (flags * risk))
    if cases @ (1 - flags) < FEW_CASES or cases @ (flags * risk) < SURELY_SOME:
        return []
    # With no event anywhere, the outcomes are more likely not in.
    if seen > (1 - OF_A_TOTAL) * expected or not (1 - flags) @ y:
        return []
    resamples = Resamples.draw(weight, held.group, 0, held.cases)
    clear, hint = (clearly(rate, resamples.bundles) for rate in (STEP_RATE, HINT_RATE))

    def errors_short(among: Floats) -> float:
        short = resamples.total(among * (risk - y))
        if_right = math.sqrt(weight**2 / np.maximum(cases, 1) @ (among * risk * (1 - risk)))
        return float(short[0] / max(short[1:].std(), if_right))

    if (short := errors_short(flags)) < clear:
        return []
    score = log_odds_of(risk)
    bend = flags * (score - score[flags > 0].min())
    line, bent = (
        fit_dense(np.column_stack(each), y, weight, score).objective
        for each in ([np.ones(len(y)), score], [bend])
    )
    step = weight @ log_losses(y, risk * (1 - flags * (1 - seen / expected)))
    others_too = errors_short(1 - flags) > hint and weight @ ((1 - flags) * (y - (1 - OF_A_TOTAL) * risk)) < 0
    beyond_training = short > clear * math.sqrt(1 + cases.sum() / training_cases)  # which was noisy too
    is_alone = beyond_training and step < min(line, bent) + BENEFIT_OF_DOUBT and not others_too
    if not (is_alone or _errors_from_zero([score, bend, flags], y, held, resamples) < -clear):
        return []
    message = (
        f"The flagged cases had {percent(1 - seen / expected)} fewer events than predicted, and the drop "
        "begins at the cut-off. Acting on them would do that, so they cannot speak for their risks."
    )
    advice = (
        "Name the column that says who got the action with --acted, or with --trial if chance decided. "
        "If nobody did, fit again."
    )
    return [Notice("flagged_fall_short", message, advice)]


def _other_share(held: HeldOut, prevents: float) -> Notice:
    weight = held.weight * acted_of(held)
    seen, expected = float(weight @ held.y), float(weight @ held.prediction) * (1 - prevents)
    message = (
        f"The cases that were acted on had {count(round(seen))} events, where the saved --prevents of "
        f"{percent(prevents)} gives {count(round(expected))}. The others were as predicted, so the risks "
        "rest on those."
    )
    advice = "update --trial saves a measured share. Where there is no trial, predict --hold-back makes one."
    return Notice("prevents_differs", message, advice)


def programme(held: HeldOut, policy: Flagging, acted: float, settled: float, by_chance: bool) -> Programme:
    """`acted` counts the cases that got the action, and `settled` those of them whose outcome is in."""
    found = Programme(int(acted) if acted.is_integer() else acted, None, policy.prevents)
    held = held.take(~np.isnan(held.y))
    if not by_chance or not isinstance(held.response, Acted) or not len(held):
        return found
    arm, risk = held.response.arm, np.maximum(held.prediction, EPSILON)
    resamples = Resamples.draw(held.weight, held.group, 0, held.cases)
    with_action, without = arm_rates(held.y, arm, risk, resamples)
    found.prevents = plain(resamples.estimate(1 - with_action / without))
    weight, drawn = held.weight * (arm == 1), held.weight * np.isfinite(arm)
    # The rates are those of both arms' mean risk.
    relative = np.average(risk, weights=weight) / np.average(risk, weights=drawn)
    events = settled * relative * (without - with_action)
    found.events_prevented = plain(resamples.estimate(events))
    prices = policy.at(held.decision_inputs)
    spent = settled * mean_price(prices.false_alarm, weight)
    found.saved = plain(resamples.estimate(events * mean_price(prices.event, weight * risk) - spent))
    return found
