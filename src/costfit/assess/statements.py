"""The decision in sentences that an analyst can read aloud, for the terminal and the page alike."""

from typing import Any

from costfit.assess.wording import (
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
    parts = (verdict_lines, rule_lines, saving_lines, accuracy_lines)
    return [line for part in parts for line in part(summary)]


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
    opening = it.capitalize()
    beaten = [rule_name(summary, name) for name in decision["rules"] if name != "least_squares"]
    lines = [
        {
            "unknown": f"The held-out rows are too few, or too alike, to judge {it}.",
            "nothing_learned": f"Nothing was learned: {it} does not predict clearly better than chance.",
            "no_saving": f"{opening} does not beat {rival} at these costs.",
            "unproven": f"{opening} does not clearly beat {rival}: its saving could be chance.",
            "saves": f"{opening} beats {listed(beaten)} by more than chance explains.",
        }[decision["verdict"]]
    ]
    if has_warning(summary, "reversed_score"):
        lines = ["The score runs backwards: higher values go with fewer events."]
    if has_warning(summary, "leak"):
        lines.append("A column may give the answer away. Trust none of these figures until that is settled.")
    if has_warning(summary, "miscalibrated"):
        lines.append("Its predictions are miscalibrated, and should be corrected before anyone acts on them.")
    return lines


def rule_lines(summary: Summary) -> list[str]:
    """Whom do we flag, or what do we predict?"""
    costs = summary["costs"]
    if summary["task"] == "regression":
        under, over = short(costs["under"], 6), short(costs["over"], 6)
        prices = f"Each unit too low costs {under}, and each unit too high {over}."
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
    return f"That is {gap} than {rival}, which costs {cost}."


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


def _coverage_lines(coverage: dict[str, Any] | None) -> list[str]:
    if not coverage:
        return []
    found = with_span(coverage["after"], share)
    if coverage["promised"] is None:
        return [f"Of the held-out values, {found} fell at or below their prediction."]
    promised = percent(coverage["promised"])
    return [f"So {promised} of values should fall at or below their prediction, and {found} did."]


def _interval(estimate: dict[str, Any]) -> str:
    return span(estimate) if estimate["low"] is None else f"95% interval {span(estimate)}"
