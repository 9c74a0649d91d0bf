"""A model in a few lines, for a notebook."""

from collections.abc import Iterator
from html import escape

from costfit.columns.labels import name_target
from costfit.model.saved import SavedModel
from costfit.policies.choosing import Choosing
from costfit.policies.flagging import DECISION_KEYWORDS, Flagging
from costfit.support.wording import clipped, listed, percent, short


def as_html(model: SavedModel) -> str:
    left = 'style="text-align: left; vertical-align: top; padding-right: 1em"'
    rows = "".join(
        f"<tr><th {left}>{name}</th><td {left}>{escape(clipped(text, 400))}</td></tr>"
        for name, text in _facts(model)
        if text
    )
    return (
        f"<div><p><b>A costfit model</b></p><table>{rows}</table>"
        "<p><code>model.predict(table)</code> applies it, and <code>model.explain()</code> says what it "
        "found.</p></div>"
    )


def _facts(model: SavedModel) -> Iterator[tuple[str, str]]:
    target, decision, labels = model.target, model.decision, model.labels
    name = name_target(target.name, target.positive, labels)
    if isinstance(decision, Flagging):
        by = "" if target.horizon is None else f" by {target.duration} = {short(target.horizon, 6)}"
        yield "Predicts", f"the risk of {name}{by}"
        if (threshold := decision.threshold) is None:
            yield "Flags", "a case whose own costs make acting pay"
        elif decision.cutoff and threshold == decision.least_risk_with_room:
            yield "Flags", f"a risk above {percent(threshold)}"
        else:
            yield "Flags", "no case" if threshold == 1 else f"a risk of {percent(threshold)} or more"
    elif isinstance(decision, Choosing):
        yield "Predicts", f"the risk of each class of {name}: {listed(decision.classes, 8)}"
        yield "Chooses", f"the cheapest of {listed(decision.actions, 8)}"
    else:
        yield "Predicts", name
    yield "From", listed([labels.column(column) for column in model.scorer.columns], 12)
    costs = [
        f"{keyword}={value if isinstance(value, str) else short(value, 9)}"
        for keyword in (*DECISION_KEYWORDS, "under_cost", "over_cost")
        if (value := getattr(decision, keyword, None)) is not None
    ]
    yield "Costs", "; ".join(costs)
    yield "Not for", listed([each.rule for each in model.exclusions])
