"""The ranges around predictions, in words."""

from costfit.report.summary import RangeLine, Summary
from costfit.support.wording import number, percent, share, with_span


def range_lines(s: Summary) -> list[str]:
    """What the ranges promise, and what they did."""
    if s.interval is None:
        return []
    promise = f"Each prediction has a range that should hold {percent(s.interval)} of real values."
    if not s.ranges:
        return [promise]
    found = s.ranges.overall
    return [
        f"{promise} On cases that the model had not seen, the ranges held "
        f"{with_span(found.coverage, share)}, and were {number(found.width['value'])} wide on average."
    ]


def falls_short(line: RangeLine, promised: float) -> bool:
    """Whether coverage is below the promise by more than chance, and by over two points."""
    high, value = line.coverage["high"], line.coverage["value"]
    return not line.few and high is not None and high < promised and (value or 0) < promised - 0.02


def range_method(s: Summary) -> str:
    """For the methods paragraph."""
    if s.interval is None:
        return ""
    return (
        f"Prediction intervals of {percent(s.interval)} were conformal. Out-of-fold errors were divided by "
        "their expected absolute size, from the prediction and a second model of the same kind with a log "
        "link, and their lower and upper quantiles were taken within bands of the prediction."
    ) + " Their coverage and mean width were measured on the held-out rows." * bool(s.ranges)
