"""Figures for each part of the held-out rows, a site or a period, and the range to expect at a new site.

Sites are pooled by a random-effects meta-analysis (Riley and others, 2016), on a scale where the figure is
nearly normal. With k sites, the range is the pooled mean ± t · √(τ² + that mean's variance), with t on k −
1 degrees of freedom. The estimate of τ² is often 0 where sites differ a little, and the range would then be
too narrow. So τ² has a floor, which was chosen by simulation.
"""

from collections.abc import Sequence
from typing import Literal

import numpy as np
from msgspec import Struct
from msgspec.structs import replace
from scipy.special import expit, logit, stdtrit

from costfit.assess.estimates import Estimate, Interval, standard_error
from costfit.assess.held_out import HeldOut
from costfit.assess.judgement import FEWEST_SHOWN, Judge, Metrics, Sections
from costfit.assess.resampling import Z_95
from costfit.support.arrays import Floats, plain

Scale = Literal["plain", "log", "logit"]

# The scale on which each figure is nearest to normal across sites (Snell and others 2018).
# A target's main figures are the first three that it has.
SCALES: dict[str, Scale] = {
    "auc": "logit",
    "calibration_slope": "plain",
    "observed_over_expected": "log",
    "total_ratio": "log",
    "gini": "plain",
    "accuracy": "logit",
    "log_loss": "log",
    "mae": "log",
    "mean_error": "plain",
    "rmse": "log",
}
MAIN_FIGURES = 3
FEWEST_POOLED = 3  # two sites say next to nothing of how sites differ
MOST_WHERE_NONE = 3.69  # the upper 95% limit of a Poisson mean, where no event was seen


class Site(Struct):
    site: str
    rows: int
    metrics: dict[str, Interval]


class ValidatedPeriod(Struct):
    first: str
    last: str
    rows: int
    metrics: dict[str, Interval]


def main_figures(parts: Sequence[Site | ValidatedPeriod]) -> list[str]:
    return [name for name in SCALES if any(name in part.metrics for part in parts)][:MAIN_FIGURES]


def figures_of(judge: Judge, part: HeldOut) -> Metrics:
    """None for a part so small that they would give away one person's target."""
    cases = part.weight if part.cases is None else part.cases
    if cases.sum() < FEWEST_SHOWN:
        return {}
    metrics = judge.monitor(part)
    if (ratio := metrics.get("observed_over_expected")) and ratio["value"] == 0:
        # Resampling cannot move a count of 0.
        ratio["high"] = MOST_WHERE_NONE / float(cases @ part.prediction)
    return metrics


def judge_sites(judge: Judge, held: HeldOut, labels: Sequence[str]) -> Sections:
    """`labels` are in the order of the groups' numbers. Within a site, its cases are what varies."""
    assert held.group is not None
    parts = {label: held.take(held.group == number) for number, label in enumerate(labels)}
    sites = [
        Site(label, len(part), figures_of(judge, replace(part, group=None))) for label, part in parts.items()
    ]
    ranges = {
        name: new_site_range([site.metrics[name] for site in sites if name in site.metrics], SCALES[name])
        for name in main_figures(sites)
    }
    return {"sites": sites, "new_site": ranges}


def judge_periods(judge: Judge, parts: Sequence[HeldOut], spans: Sequence[tuple[str, str]]) -> Sections:
    periods = zip(spans, parts, strict=True)
    return {"periods": [ValidatedPeriod(*span, len(part), figures_of(judge, part)) for span, part in periods]}


def new_site_range(estimates: Sequence[Estimate], scale: Scale) -> Interval:
    """The mean of a random-effects model, and its 95% prediction interval."""
    values, variances = _on_scale(estimates, scale)
    known = np.isfinite(values) & np.isfinite(variances) & (variances > 0)
    if (count := int(known.sum())) < FEWEST_POOLED:
        return {"value": None, "low": None, "high": None}
    values, variances = values[known], variances[known]
    between = between_variance(values, variances)
    # An estimate near 0 cannot tell alike sites from ones that differ a little, and its range covers as
    # little as 84%. So it is kept to half of its own standard error, or less where t widens the range.
    t, error = stdtrit(count - 1, 0.975), np.sqrt(2 / ((variances + between) ** -2).sum())
    between = max(between, error / 2 * (Z_95 / t) ** 2)
    weight = 1 / (variances + between)
    mean = np.average(values, weights=weight)
    reach = t * np.sqrt(between + 1 / weight.sum())
    ends = mean + reach * np.array([0, -1, 1])
    value, low, high = plain(expit(ends) if scale == "logit" else np.exp(ends) if scale == "log" else ends)
    return {"value": value, "low": low, "high": high}


def _on_scale(estimates: Sequence[Estimate], scale: Scale) -> tuple[Floats, Floats]:
    """Values and their variances, by the delta method."""
    value = np.array([each["value"] for each in estimates], dtype=float)
    error = np.array([standard_error(each) for each in estimates])
    with np.errstate(all="ignore"):
        if scale == "logit":
            return logit(value), (error / (value * (1 - value))) ** 2
        if scale == "log":
            # A site with no event counts as having half of one: leaving it out would hide how sites differ.
            half = np.array([each["high"] for each in estimates], dtype=float) * 0.5 / MOST_WHERE_NONE
            return np.log(np.where(value == 0, half, value)), np.where(value == 0, 2, (error / value) ** 2)
    return value, error**2


def between_variance(values: Floats, variances: Floats) -> float:
    """By restricted maximum likelihood, on a grid, since that likelihood may have two peaks."""
    between = np.linspace(0, np.ptp(values), 2001) ** 2
    weight = 1 / (variances + between[:, None])
    total = weight.sum(axis=1)
    errors = values - (weight @ values / total)[:, None]
    deviance = (weight * errors**2 - np.log(weight)).sum(axis=1) + np.log(total)
    return float(between[deviance.argmin()])
