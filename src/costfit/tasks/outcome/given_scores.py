"""Judging a score that some other model made, as it is and once recalibrated."""

import numpy as np
from msgspec.structs import replace

from costfit.assess.held_out import HeldOut
from costfit.assess.judgement import Judgement
from costfit.assess.resampling import Resamples
from costfit.assess.verdicts import below
from costfit.columns.sample import Sample
from costfit.errors import Notice
from costfit.policies.flagging import Flagging
from costfit.policies.policy import Scored
from costfit.support.arrays import Floats, plain
from costfit.support.wording import count, fixed, short
from costfit.tasks.outcome import ranking, reliability
from costfit.tasks.outcome.acting import if_nothing_done
from costfit.tasks.outcome.benchmarks import BaselineRule
from costfit.tasks.outcome.decisions import top_of_the_list
from costfit.tasks.outcome.judging import RiskJudge
from costfit.tasks.outcome.trial import Costing

_RECALIBRATE = "Pass them through the recalibration in model.json, with costfit predict."
_BEYOND_REPAIR = "Do not act on them: no recalibration makes a score rank better."


def as_decided(sample: Sample, saved: Scored, policy: Flagging) -> HeldOut:
    """The rows with the risks and the flags that `predict` gives them."""
    flags, room = policy.flags(saved).astype(float), policy.admitted(saved).astype(float)
    return replace(HeldOut.of(sample, saved.prediction), flags=flags, admitted={"model": room})


def judge_risks(
    sample: Sample, held: HeldOut, risk: Floats, recalibrated: Floats, judge: RiskJudge, seed: int
) -> Judgement:
    """The metrics are those of `risk` as given. The flags, and what they cost, are the saved model's."""
    held, about_baseline = _with_baseline(sample, held, judge.policy, seed)
    held = replace(held, uncalibrated=risk)
    found = judge.judge(replace(held, prediction=risk), seed)
    steps = {"As given": risk, "Recalibrated": recalibrated}
    after = judge.judge(replace(held, prediction=recalibrated, subgroups=None, steps=steps), seed)
    sections = found.sections | {key: after.sections[key] for key in ("calibration", "steps", "cost_ratios")}
    if below(found.metrics["auc"], 0.5):  # the saved model turns the score round
        sections["decision"] = after.sections["decision"]
    if judge.policy.columns:  # the list goes by expected saving, which the recalibration changes
        sections["capacity"] = after.sections["capacity"]
    metrics = found.metrics | {"cost": sections["steps"][0].metrics["cost"]}
    advice = _BEYOND_REPAIR if sections["decision"].verdict == "nothing_learned" else _RECALIBRATE
    notices = [
        replace(notice, advice=advice) if notice.code == "miscalibrated" else notice
        for notice in found.notices
    ]
    return Judgement(metrics, sections, [*notices, *_certain(sample, risk), *about_baseline])


def judge_ranking(
    sample: Sample, held: HeldOut, score: Floats, recalibrated: Floats, judge: RiskJudge, seed: int
) -> Judgement:
    """For a score that is no risk: its own ranking measures, and all else for the risks made from it."""
    held, about_baseline = _with_baseline(sample, held, judge.policy, seed)
    held = replace(held, prediction=recalibrated, uncalibrated=recalibrated)
    found = judge.judge(held, seed)
    resamples = judge.resamples(held, seed)
    with np.errstate(all="ignore"):
        draws = {"auc": ranking.auc_draws(held.y, score, resamples)}
        draws |= {"gini": 2 * draws["auc"] - 1, "ks": ranking.ks_draws(held.y, score, resamples)}
        if held.baseline is not None:
            draws["baseline_auc"] = ranking.auc_draws(held.y, held.baseline, resamples)
            draws["auc_gain"] = draws["auc"] - draws["baseline_auc"]
        metrics = plain({name: resamples.estimate(values) for name, values in draws.items()})
        ranked = {
            "discrimination": ranking.discrimination(held.y, score, held.weight),
            "capacity": top_of_the_list(held, score, judge.policy, resamples, Costing(judge.trial)),
        }
    message = (
        f"The score runs from {short(score.min())} to {short(score.max())}, so it is not a risk. Only its "
        "ranking is judged as given; costs and calibration are those of the recalibrated score."
    )
    advice = "If it is a percentage, divide it by 100 to have it judged as a risk."
    notices = [Notice("not_a_risk", message, advice), *found.notices]
    return Judgement(metrics, found.sections | plain(ranked), [*notices, *about_baseline])


def _with_baseline(
    sample: Sample, held: HeldOut, policy: Flagging, seed: int
) -> tuple[HeldOut, tuple[Notice, ...]]:
    """The rows to judge, and warnings about the baseline, which is calibrated and cut on them too."""
    if not (baseline := BaselineRule.learn(sample, policy, seed)):
        return held, ()
    benchmarks, room = {"baseline": baseline.risk(sample)}, {"baseline": baseline.admitted(sample)}
    held = replace(
        held, baseline=baseline.score(sample), benchmarks=benchmarks, admitted=held.admitted | room
    )
    return held, baseline.notices


def runs_backwards(sample: Sample, score: Floats, seed: int) -> list[Notice]:
    """A warning if higher scores clearly go with fewer events."""
    resamples = Resamples.draw(sample.weight, sample.group, seed, sample.cases)
    with np.errstate(all="ignore"):
        auc = plain(resamples.estimate(ranking.auc_draws(sample.y, score, resamples)))
    if not below(auc, 0.5):
        return []
    message = (
        f"Higher scores go with fewer events: the AUC is {fixed(auc['value'])}, and chance gives 0.5. The "
        "saved model turns the score round."
    )
    return [Notice("reversed_score", message, "If it is not meant to run this way, check --positive.")]


def is_calibrated(sample: Sample, risk: Floats, prevents: float | None, seed: int) -> bool:
    """Whether chance explains the gap between these risks and the events of rows that were acted on."""
    held = if_nothing_done(HeldOut.of(sample, risk), prevents)
    resamples = Resamples.draw(held.weight, held.group, seed, held.cases)
    with np.errstate(all="ignore"):
        return (reliability.reliability(held.y, held.prediction, resamples).p_value or 0) >= 0.05


def _certain(sample: Sample, risk: Floats) -> list[Notice]:
    certain = (risk == 0) | (risk == 1)
    if not certain.any():
        return []
    cases, wrong = sample.cases @ certain, sample.cases @ (certain & (risk != sample.y))
    message = (
        f"Cases with a risk of exactly 0 or 1: {count(cases)}, of which {count(wrong)} proved wrong. To keep "
        "the log loss and the calibration slope finite, such risks are moved in by one rounding step."
    )
    return [Notice("certain_risks", message, "Give the risks unrounded, if you have them so.")]
