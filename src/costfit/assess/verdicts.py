"""From the figures to a verdict on the model, and to the warnings that they call for."""

from typing import Any

from costfit.assess.resampling import Estimate
from costfit.errors import Notice
from costfit.support.wording import fixed, percent, with_span

FEW_GROUPS = 20
# A quantile's coverage may miss by this share of its smaller tail before that matters.
TOLERATED_COVERAGE = 0.1


def verdict(metrics: dict[str, Estimate], decision: dict[str, Any]) -> dict[str, str]:
    """The verdict, and the simple rule that it rests on.

    "unknown": the rows cannot tell. "nothing_learned": no better than a constant. "no_saving": a simple
    rule costs no more. "unproven": the saving on one could be chance. "saves": it beats them all.
    """
    rules = decision["rules"]
    # Least squares is a model too: matching it is no failure, though losing to it is.
    simple = [name for name, rule in rules.items() if name != "least_squares" or _below(rule["saving"], 0)]
    cheapest = min(simple, key=lambda name: rules[name]["cost"]["value"] or 0)
    doubtful = [name for name in simple if not _above(rules[name]["saving"], 0)]
    if metrics.get("auc", metrics["cost"])["low"] is None:
        return {"verdict": "unknown", "rival": cheapest}
    if not _learned(metrics, decision):
        return {"verdict": "nothing_learned", "rival": cheapest}
    if rules[cheapest]["saving"]["value"] <= 0:
        return {"verdict": "no_saving", "rival": cheapest}
    if doubtful:
        return {"verdict": "unproven", "rival": min(doubtful, key=lambda name: rules[name]["cost"]["value"])}
    return {"verdict": "saves", "rival": cheapest}


def notices(metrics: dict[str, Estimate], sections: dict[str, Any], groups: int | None) -> list[Notice]:
    """What the held-out rows give cause to warn of."""
    found = []
    if sections["decision"]["verdict"] == "unknown":
        message = "The held-out rows are too few, or all of one outcome, so some figures cannot be given."
        found.append(Notice("cannot_validate", message, "Validate on more rows before using the model."))
    elif groups is not None and groups < FEW_GROUPS:
        message = f"The intervals rest on only {groups} held-out groups, and may be too narrow."
        found.append(Notice("few_groups", message, "Treat them as rough, or validate on more groups."))
    if sections["decision"]["verdict"] == "nothing_learned":
        found.append(_nothing_learned(metrics))
    if "calibration" in sections and sections["calibration"]["after"]["miscalibrated"]:
        advice = "Recalibrate on recent rows before acting on the risks: costfit audit does that."
        found.append(Notice("miscalibrated", miscalibration(sections["calibration"]["after"]), advice))
    if "coverage" in sections and _misses_quantile(coverage := sections["coverage"]):
        message = (
            f"{with_span(coverage['after'], percent)} of held-out values fell at or below their prediction, "
            f"where the costs call for {percent(coverage['promised'])}."
        )
        found.append(Notice("miscalibrated", message, "Refit on rows like those you will predict."))
    return found


def miscalibration(found: dict[str, Any]) -> str:
    """How a set of risks goes wrong, in a sentence."""
    faults = []
    if _above(found["intercept"], 0) or _below(found["intercept"], 0):
        side = "low" if found["intercept"]["value"] > 0 else "high"
        faults.append(
            f"too {side} (they average {percent(found['mean_risk'])}, and {percent(found['event_rate'])} "
            "of cases had the outcome)"
        )
    if _above(found["slope"], 1) or _below(found["slope"], 1):
        kind = "cautious" if found["slope"]["value"] > 1 else "extreme"
        faults.append(f"too {kind} (calibration slope {fixed(found['slope']['value'], 2)}, where 1 is right)")
    how = " and ".join(faults) or f"off by {percent(found['mean_gap'])} of cases on average"
    return f"The risks do not mean what they say: they are {how}."


def _learned(metrics: dict[str, Estimate], decision: dict[str, Any]) -> bool:
    gain = decision["gain_over_constant"]
    if "auc" not in metrics:
        return _above(gain, 0) or _above(decision["rules"]["constant"]["saving"], 0)
    # Cross-validated AUCs of noise stray further than their intervals say. So a narrow win must be
    # seconded by the log loss.
    auc = metrics["auc"]
    wide_win = auc["low"] - 0.5 > (auc["value"] - auc["low"]) / 2
    return wide_win or (_above(auc, 0.5) and gain["value"] > 0)


def _nothing_learned(metrics: dict[str, Estimate]) -> Notice:
    if "auc" in metrics:
        evidence = f"The held-out AUC is {with_span(metrics['auc'], fixed)}, and chance gives 0.5"
    else:
        evidence = "On held-out rows the predictions are not clearly better than a constant"
    return Notice(
        "nothing_learned",
        f"{evidence}: as far as these rows can show, nothing was learned.",
        "Do not act on this model. Look for columns that bear on the target, or for more rows.",
    )


def _misses_quantile(coverage: dict[str, Any]) -> bool:
    """Values equal to their prediction may count on either side."""
    if (share := coverage["promised"]) is None:
        return False
    slack = TOLERATED_COVERAGE * min(share, 1 - share)
    return _below(coverage["after"], share - slack) or _above(coverage["strictly_below"], share + slack)


def _above(estimate: Estimate, mark: float) -> bool:
    return estimate["low"] is not None and estimate["low"] > mark


def _below(estimate: Estimate, mark: float) -> bool:
    return estimate["high"] is not None and estimate["high"] < mark
