"""Charts that any task may have: how the model was found, and how sure its predictions are."""

import re
from itertools import product
from typing import Any

import numpy as np

from costfit.report.charts.chart import (
    DASHED,
    DOTTED,
    GREY,
    GUIDE,
    ORANGE,
    PALETTE,
    SKY,
    Axis,
    Chart,
    Line,
    Rule,
    band,
    dots,
    floats,
    points,
    spans,
)
from costfit.report.charts.reading import (
    class_label,
    link_of,
    section,
    summary_of,
    term_label,
)

# Six colours, each solid and dashed. No more paths than these are drawn.
_PATH_STYLES: list[dict[str, Any]] = [
    {"dashes": dashes, "colour": colour} for dashes, colour in product(((), (3, 1.5)), PALETTE)
]


def tuning(summary: Any) -> Chart:
    found = section(summary, "tuning")
    loss, error = floats(found["held_out_loss"]), floats(found["held_out_error"])
    estimate = {"value": loss, "low": loss - error, "high": loss + error}
    interval, held_out = band(found["values"], estimate, "Held out, ± 1 s.e.")
    training = Line(found["values"], found["training_loss"], colour=ORANGE, dashes=DASHED, label="Training")
    if len(loss) == 1:
        held_out.marker = training.marker = "o"
    return _against_setting(found, "Loss").add(interval, held_out, training)


def coefficient_path(summary: Any) -> Chart:
    found = section(summary, "tuning")
    chart = _against_setting(found, "Standardised coefficient").add(Rule("y", 0, colour=GREY, width=0.6))
    chart.key_below = True
    for (term, path), style in zip(section(found, "coefficient_paths").items(), _PATH_STYLES, strict=False):
        chart.add(Line(found["values"], path, width=1.3, label=_path_label(summary, term), **style))
    return chart


def _path_label(summary: Any, term: str) -> str:
    classes = list(summary_of(summary).get("intercepts", ()))
    if classes and (found := re.fullmatch(r"class (\d+): (.*)", term, re.DOTALL)):
        of_class = class_label(summary, classes[int(found[1]) - 1])
        return f"{term_label(summary, found[2])} → {of_class}"
    return term_label(summary, term)


def _against_setting(found: dict[str, Any], label: str) -> Chart:
    log = found["setting"] == "penalty" and 0 < min(found["values"]) < max(found["values"])
    chosen = Rule("x", found["chosen"], colour=GREY, width=1, dashes=DOTTED)
    return Chart(Axis(f"{found['setting'].capitalize()} (dotted: chosen)", log=log), Axis(label), [chosen])


def convergence(source: Any, label: str | None = None, earlier: int = 0) -> Chart:
    """The line differs in style from those that were drawn earlier."""
    found = {"trace": source.trace} if hasattr(source, "trace") else section(source, "convergence")
    trace = floats(found["trace"])
    steps = found.get("steps", np.arange(1, len(trace) + 1))
    style = _PATH_STYLES[earlier % len(_PATH_STYLES)]
    # The last digits of a cost that hardly moved are not worth an axis.
    x, y = (
        Axis("Step", whole=True),
        Axis("Cost (the objective)", reaches=trace[-1] * floats([0.9999, 1.0001])),
    )
    if len(trace) == 1 and not earlier:
        x.reaches, y.reaches = (0, 2), (0,)
    return Chart(x, y, [Line(steps, trace, marker="o" if len(trace) <= 30 else "", label=label, **style)])


def prediction_stability(summary: Any) -> Chart:
    """How far single predictions move when the model is refitted without a part of the rows."""
    cases, shares = section(summary, "prediction_stability")["points"], link_of(summary).gives_shares
    prediction, low, high = (
        floats([case[key] for case in cases]) for key in ("prediction", "least", "greatest")
    )
    x, y = Axis("Prediction of the saved model", shares), Axis("Change in refits, least to most", shares)
    changes = spans(prediction, low - prediction, high - prediction, opacity=0.5, width=1)
    return Chart(x, y, [changes, Rule("y", 0, **GUIDE)])


def ranges_and_values(summary: Any) -> Chart:
    """Some held-out cases in the order of their predictions, each with its range and its real value."""
    cases = section(summary, "ranges")["points"]
    low, high, actual = (floats(cases[key]) for key in ("lower", "upper", "actual"))
    place, inside = np.arange(len(actual)), (low <= actual) & (actual <= high)
    return Chart(Axis("Cases, from the lowest prediction to the highest", ticks=()), Axis("Actual")).add(
        spans(place, low, high, colour=SKY, opacity=0.6, width=2.2, label="Range"),
        points(place[inside], actual[inside], size=3.6, label="Inside"),
        points(place[~inside], actual[~inside], "x", colour=ORANGE, label="Outside"),
    )


def range_coverage(summary: Any) -> Chart:
    """The share of held-out values inside their range, by the size of the prediction."""
    lines, share = section(summary, "ranges")["by_size"], section(summary, "interval")
    coverage = {key: [line["coverage"][key] for line in lines] for key in ("value", "low", "high")}
    lowest = np.nanmin(floats([*coverage["low"], *coverage["value"], share - 0.15]))
    y = Axis("Share inside the range", percent=True, limits=(max(0, lowest - 0.03), 1.005))
    return Chart(Axis("Predicted"), y).add(
        *dots([line["predicted"] for line in lines], coverage, "Held out"),
        Rule("y", share, label="Asked for", **GUIDE),
    )
