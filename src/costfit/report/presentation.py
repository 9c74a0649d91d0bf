"""The decision in sentences that an analyst can read aloud, for the terminal and the page alike."""

from typing import Any

from costfit.support.wording import (
    clipped,
    count,
    fixed,
    hundredths,
    listed,
    number,
    percent,
    share,
    short,
    span,
    with_span,
)

Summary = dict[str, Any]


def closing_lines(summary: Summary) -> list[str]:
    """The verdict first, then the rule, what it does, and what it saves."""
    parts = (verdict_lines, rule_lines, saving_lines, accuracy_lines, differing_choices)
    return [line for part in parts for line in part(summary)]


DOUBTS = {
    "leak": "A column may give the answer away. Trust none of these figures until that is settled.",
    "copies_across_folds": "Held-out rows have copies in training, so these figures flatter the model.",
    "weights_not_counts": "The weights do not look like counts, so these figures may claim too many cases.",
    "miscalibrated": "Its predictions are miscalibrated, and should be corrected before anyone acts on them.",
}
"""The warnings under which a saving does not count, and what the verdict then adds."""

_CHOICES = {
    "model": ("kind of model", {}),
    "training_loss": ("training loss", {}),
    "calibration": ("calibrator", {"platt": "Platt", "offset": "an offset"}),
}


def differing_choices(summary: Summary, *names: str) -> list[str]:
    """Where the fits that were validated chose otherwise than the saved model did."""
    lines = []
    for name, picks in ((summary.get("validation") or {}).get("choices") or {}).items():
        saved = (summary["choices"].get(name) or {}).get("chosen", picks[0])
        others = [pick for pick in picks if pick != saved]
        if others and name in (names or _CHOICES):
            noun, words = _CHOICES[name]
            fits = "the fit" if len(picks) == 1 else f"{len(others)} of the {len(picks)} fits"
            chosen = " or ".join(words.get(pick, pick) for pick in dict.fromkeys(others))
            lines.append(
                f"The saved model's {noun} is {words.get(saved, saved)}, but {fits} that the held-out "
                f"figures come from chose {chosen}."
            )
    return lines


def is_unpriced(summary: Summary) -> bool:
    """Whether a mean was judged by its squared error, since no cost was given."""
    return (summary.get("decision") or {}).get("measure") == "squared_error"


def has_warning(summary: Summary, code: str) -> bool:
    """Whether the run gave a warning with this code."""
    return any(warning["code"] == code for warning in summary.get("warnings", []))


def rule_name(summary: Summary, rule: str) -> str:
    """A simple rule as a sentence names it."""
    if rule == "one_column":
        column = (summary.get("one_column") or {}).get("column")
        return f"the best rule on one column ({clipped(column)})" if column else "the best rule on one column"
    names = {"constant": "a constant forecast", "least_squares": "plain least squares"}
    return names.get(rule, f"flagging {rule}")


def subject(summary: Summary) -> str:
    """What is being judged."""
    if "audit" not in summary:
        return "the model"
    return "the score" if summary["audit"]["is_risk"] else "the recalibrated score"


def verdict_lines(summary: Summary) -> list[str]:
    """Should we use it?"""
    if not (decision := summary.get("decision")):
        return ["The model was not validated, so nothing here says how well it predicts new cases."]
    it, rival = subject(summary), rule_name(summary, decision["rival"])
    opening, measure = it.capitalize(), "in squared error" if is_unpriced(summary) else "at these costs"
    beaten = [rule_name(summary, name) for name in decision["rules"] if name != "least_squares"]
    lines = [
        {
            "unknown": f"The held-out rows are too few, or too alike, to judge {it}.",
            "nothing_learned": f"Nothing was learned: {it} does not predict clearly better than chance.",
            "no_saving": f"{opening} does not beat {rival} {measure}.",
            "unproven": f"{opening} does not clearly beat {rival}: its saving could be chance.",
            "saves": f"{opening} beats {listed(beaten)} by more than chance explains.",
        }[decision["verdict"]]
    ]
    if has_warning(summary, "reversed_score"):
        lines = ["The score runs backwards: higher values go with fewer events."]
    return lines + [line for code, line in DOUBTS.items() if has_warning(summary, code)]


def rule_lines(summary: Summary) -> list[str]:
    """Whom do we flag, or what do we predict?"""
    costs = summary["costs"]
    if summary["task"] == "regression":
        under, over = short(costs["under"], 6), short(costs["over"], 6)
        prices = f"Each unit too low costs {under}, and each unit too high {over}."
        if is_unpriced(summary):
            prices = "No cost was given, so the model predicts the mean and is judged by its squared error."
        return [prices, *_coverage_lines(summary.get("coverage"))]
    lines = [
        f"Flag a case when its risk is {percent(summary['threshold'])} or more, since a miss costs "
        f"{short(costs['miss'], 6)} and a false alarm {short(costs['false_alarm'], 6)}."
    ]
    if decision := summary.get("decision"):
        each = {name: count(value) for name, value in decision["per_1000"].items()}
        lines.append(
            f"Of 1,000 cases, {each['flagged']} are flagged. Of those with the outcome, "
            f"{each['caught']} are caught and {each['missed']} are missed."
        )
    return lines


def saving_lines(summary: Summary) -> list[str]:
    """What does it save?"""
    if not (decision := summary.get("decision")):
        return []
    return [cost_line(summary), *(saving_line(summary, rule) for rule in decision["rules"])]


def cost_line(summary: Summary) -> str:
    """What the model's own mistakes cost."""
    if summary["task"] == "classification":
        return f"Mistakes cost {number(summary['decision']['cost_per_1000']['value'])} for 1,000 cases."
    if is_unpriced(summary):
        return f"The mean squared error is {number(summary['decision']['cost']['value'])}."
    return f"Errors cost {number(summary['decision']['cost']['value'])} a case."


def saving_line(summary: Summary, name: str) -> str:
    """How that cost compares with one simple rule's."""
    suffix = "_per_1000" if summary["task"] == "classification" else ""
    rule, rival = summary["decision"]["rules"][name], rule_name(summary, name)
    saving, cost = rule["saving" + suffix], number(rule["cost" + suffix]["value"])
    if not saving["value"]:
        return f"That is the same as {rival}."
    side = "less" if saving["value"] > 0 else "more"
    if side == "more" and saving["low"] is not None:
        saving = saving | {"low": -saving["high"], "high": -saving["low"]}
    gap = f"{number(abs(saving['value']))} {side} ({_interval(saving)})"
    return f"That is {gap} than {rival}, which {'has' if is_unpriced(summary) else 'costs'} {cost}."


def accuracy_lines(summary: Summary) -> list[str]:
    """How good are the predictions themselves?"""
    metrics = (summary.get("validation") or {}).get("metrics") or {}
    styles = {
        "auc": ("AUC", fixed),
        "calibration_slope": ("calibration slope", hundredths),
        "mae": ("mean absolute error", number),
        "r2": ("R²", fixed),
    }
    figures = [
        f"{label} {with_span(metrics[name], style)}"
        for name, (label, style) in styles.items()
        if name in metrics and metrics[name]["value"] is not None
    ]
    lines = (
        [f"{'As given' if 'audit' in summary else 'On held-out rows'}: {', '.join(figures)}."]
        if figures
        else []
    )
    return lines + recalibration_lines(summary)


def recalibration_lines(summary: Summary) -> list[str]:
    """What an audit's recalibration is worth."""
    if not (audit := summary.get("audit")):
        return []
    if not audit["is_risk"]:
        return ["The score is not a risk between 0 and 1. The saved recalibration turns it into one."]
    if audit["method"] == "none":
        return ["No recalibration clearly improves these risks, so the saved one leaves them as they are."]
    given, mended = (step["metrics"] for step in summary["steps"])
    return [
        f"Judged by cross-validation, the saved recalibration takes the log loss from "
        f"{number(given['log_loss']['value'], 4)} to {number(mended['log_loss']['value'], 4)}, and the cost "
        f"a case from {number(given['cost']['value'])} to {number(mended['cost']['value'])}."
    ]


def has_ties(coverage: dict[str, Any]) -> bool:
    """Whether enough values equal their prediction to show in a share."""
    return coverage["after"]["value"] - coverage["strictly_below"]["value"] >= 0.01


def _coverage_lines(coverage: dict[str, Any] | None) -> list[str]:
    if not coverage:
        return []
    found = with_span(coverage["after"], share)
    if coverage["promised"] is None:
        return [f"Of the held-out values, {found} fell at or below their prediction."]
    promised = percent(coverage["promised"])
    if has_ties(coverage):
        return [
            f"So {promised} should lie between the share of values below their prediction, "
            f"{with_span(coverage['strictly_below'], share)}, and the share at or below it, {found}."
        ]
    return [f"So {promised} of values should fall at or below their prediction, and {found} did."]


def _interval(estimate: dict[str, Any]) -> str:
    return span(estimate) if estimate["low"] is None else f"95% interval {span(estimate)}"
