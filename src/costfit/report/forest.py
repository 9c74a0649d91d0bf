"""The forest plot of sites or periods, and the sentence on a new site."""

import math
from collections.abc import Sequence

from msgspec import Struct

from costfit.assess.estimates import Interval
from costfit.assess.parts import SCALES, Site, ValidatedPeriod, main_figures
from costfit.report.charts import svg
from costfit.report.names import Style
from costfit.report.summary import Summary
from costfit.support.wording import hundredths, listed, number, share, span

# A heading, words for part one, a style, and the value of a calibrated model.
_FIGURES: dict[str, tuple[str, str, Style, float | None]] = {
    "auc": ("AUC", "an AUC of {} (chance gives 0.5)", hundredths, None),
    "calibration_slope": ("Calibration slope", "a calibration slope of {} (1 is right)", hundredths, 1),
    "observed_over_expected": ("Observed over expected", "{} times the events predicted", hundredths, 1),
    "total_ratio": ("Predicted over observed", "a predicted total of {} times the true one", hundredths, 1),
    "gini": ("Gini", "a Gini of {}", hundredths, None),
    "accuracy": ("Accuracy", "an accuracy of {}", share, None),
    "log_loss": ("Log loss", "a log loss of {}", number, None),
    "mae": ("Mean absolute error", "a mean absolute error of {}", number, None),
    "mean_error": ("Mean error", "a mean error of {} (0 is right)", number, 0),
    "rmse": ("Root mean squared error", "a root mean squared error of {}", number, None),
}
MARGIN = 0.5  # intervals are cut this many times the range of the values beyond it


class Panel(Struct, frozen=True):
    """One figure's column of the plot."""

    key: str
    heading: str
    style: Style
    guide: float | None
    scale: svg.Scale

    def x(self, value: float) -> float:
        """In percent of the width."""
        return self.scale(_placed(self.key, value))


def _placed(key: str, value: float) -> float:
    """Ratios lie on a log scale, with 0 off its left end."""
    if SCALES[key] != "log":
        return value
    return math.log(value) if value > 0 else -math.inf


def panels(parts: Sequence[Site | ValidatedPeriod], pooled: dict[str, Interval]) -> list[Panel]:
    found = []
    for key in main_figures(parts):
        heading, _, style, ideal = _FIGURES[key]
        own = [part.metrics[key] for part in parts if key in part.metrics]
        overall = pooled.get(key, {"value": None, "low": None, "high": None})
        guide = overall["value"] if ideal is None else ideal
        inner = _extent(key, [guide, overall["low"], overall["high"], *(each["value"] for each in own)])
        outer = _extent(key, [end for each in own for end in (each["low"], each["high"])])
        room = MARGIN * (inner.high - inner.low)
        low = min(inner.low, max(outer.low, inner.low - room))
        high = max(inner.high, min(outer.high, inner.high + room))
        found.append(Panel(key, heading, style, guide, svg.Scale(low, high, 4, 96)))
    return found


def _extent(key: str, values: Sequence[float | None]) -> svg.Scale:
    places = (_placed(key, each) for each in values if each is not None)
    return svg.scale(place for place in places if math.isfinite(place))


def new_site_sentence(s: Summary) -> str:
    ranges = [
        _FIGURES[key][1].format(span(found, _FIGURES[key][2]))
        for key, found in (s.new_site or {}).items()
        if found["low"] is not None and found["high"] is not None
    ]
    if not ranges:
        return "Too few sites have figures of their own to say what to expect at a new one."
    return f"At a new site like these {len(s.sites or [])}, expect {listed(ranges)}."
