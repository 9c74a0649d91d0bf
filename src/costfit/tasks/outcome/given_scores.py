"""Judging a score that some other model made, as it is and once recalibrated."""

from dataclasses import replace
from typing import Any

import numpy as np

from costfit.assess.held_out import HeldOut
from costfit.assess.judgement import Judgement
from costfit.assess.resampling import Resamples
from costfit.columns.sample import Sample
from costfit.errors import Notice
from costfit.policies.flagging import Flagging
from costfit.support.arrays import Floats
from costfit.support.json_data import plain
from costfit.support.wording import count, fixed, short
from costfit.tasks.outcome import ranking
from costfit.tasks.outcome.baseline import BaselineRule, recalibrate
from costfit.tasks.outcome.decisions import admit
from costfit.tasks.outcome.judging import RiskJudge
from costfit.tasks.outcome.top_cases import top_of_the_list

_RECALIBRATE = "Pass them through the recalibration in model.json, with costfit predict."


def judge_risks(sample: Sample, risk: Floats, mended: Floats, policy: Flagging, seed: int) -> Judgement:
    """Every figure is for `risk` as given; the calibration section and the steps set `mended` beside it."""
    as_given, about_baseline = _held_out(sample, risk, risk, policy, seed)
    found = RiskJudge(policy).judge(as_given, seed)
    steps = {"As given": risk, "Recalibrated": mended}
    after = RiskJudge(policy).judge(replace(as_given, prediction=mended, subgroups=None, steps=steps), seed)
    sections = found.sections | {key: after.sections[key] for key in ("calibration", "steps")}
    notices = [
        replace(notice, advice=_RECALIBRATE) if notice.code == "miscalibrated" else notice
        for notice in _with_direction(found.notices, found.metrics["auc"])
    ]
    return Judgement(found.metrics, sections, [*notices, *_certain(sample, risk), *about_baseline])


def judge_ranking(sample: Sample, score: Floats, mended: Floats, policy: Flagging, seed: int) -> Judgement:
    """For a score that is no risk: its own ranking measures, and all else for the risks made from it."""
    held, about_baseline = _held_out(sample, mended, score, policy, seed)
    found = RiskJudge(policy).judge(held, seed)
    resamples = Resamples.draw(sample.weight, sample.group, seed, sample.cases)
    with np.errstate(all="ignore"):
        draws = {"auc": ranking.auc_draws(sample.y, score, resamples)}
        if held.baseline is not None:
            draws["baseline_auc"] = ranking.auc_draws(sample.y, held.baseline, resamples)
            draws["auc_gain"] = draws["auc"] - draws["baseline_auc"]
        metrics = plain({name: resamples.estimate(values) for name, values in draws.items()})
        ranked = {
            "discrimination": ranking.discrimination(sample.y, score, sample.weight),
            "capacity": top_of_the_list(held, score, policy, resamples),
        }
    message = (
        f"The score runs from {short(score.min())} to {short(score.max())}, so it is not a risk. Only its "
        "ranking is judged as given; costs and calibration are those of the recalibrated score."
    )
    advice = "If it is a percentage, divide it by 100 to have it judged as a risk."
    notices = [Notice("not_a_risk", message, advice), *_with_direction(found.notices, metrics["auc"])]
    return Judgement(metrics, found.sections | plain(ranked), [*notices, *about_baseline])


def _held_out(
    sample: Sample, risk: Floats, score: Floats, policy: Flagging, seed: int
) -> tuple[HeldOut, tuple[Notice, ...]]:
    """The rows to judge, and warnings about the baseline. Each score fills the capacity on these rows."""
    held = HeldOut.of(sample, risk)
    ranked = {"model": (risk, score)}
    if baseline := BaselineRule.learn(sample, policy, seed):
        today = baseline.score(sample)
        # Out of fold, since the baseline has no other training rows than these.
        mended = recalibrate(sample, today, baseline.is_risk, seed)[0].out_of_fold
        held, ranked["baseline"] = replace(held, baseline=today, rivals={"baseline": mended}), (mended, today)
    if share := policy.capacity:
        held = replace(
            held, admitted={name: admit(held, *pair, policy, share) for name, pair in ranked.items()}
        )
    return held, baseline.notices if baseline else ()


def _with_direction(notices: list[Notice], auc: dict[str, Any]) -> list[Notice]:
    """A score that runs backwards knows something, but no calibrator may turn it round."""
    if auc["high"] is None or auc["high"] >= 0.5:
        return notices
    message = f"Higher scores go with fewer events: the AUC is {fixed(auc['value'])}, and chance gives 0.5."
    advice = "Check --positive. If the score is meant to run this way, reverse it and audit again."
    others = [notice for notice in notices if notice.code != "nothing_learned"]
    return [Notice("reversed_score", message, advice), *others]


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
