"""The charts of the report."""

from typing import Any, Literal

from matplotlib.axes import Axes

from costfit.plots.drawing import draw
from costfit.report.charts import fit
from costfit.tasks.amount import charts as amount
from costfit.tasks.classes import charts as classes
from costfit.tasks.outcome import charts as outcome
from costfit.tasks.quantity import charts as quantity
from costfit.tasks.survival import charts as survival


def tuning(summary: Any, ax: Axes | None = None) -> Axes:
    """Training and held-out loss against the setting that was tuned, such as the penalty.

    Parameters
    ----------
    summary : Result or dict
        The result of `fit`, or its summary.
    ax : matplotlib.axes.Axes, optional
        Where to draw. By default, on a new figure.

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> from numpy.random import default_rng
    >>> from costfit import fit, plots
    >>> x, noise = default_rng(0).normal(size=(2, 300))  # simulated
    >>> result = fit({"x": x, "y": x + noise}, "y")
    >>> ax = plots.tuning(result)
    """
    return draw(fit.tuning(summary), ax)


def coefficient_path(summary: Any, ax: Axes | None = None) -> Axes:
    """The largest standardised coefficients as the penalty changes.

    Parameters
    ----------
    summary : Result or dict
        A `fit` of a penalised linear model, or its summary.
    ax : matplotlib.axes.Axes, optional
        Where to draw. By default, on a new figure.

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> from numpy.random import default_rng
    >>> from costfit import fit, plots
    >>> x, noise = default_rng(0).normal(size=(2, 300))  # simulated
    >>> result = fit({"x": x, "y": x + noise}, "y")
    >>> ax = plots.coefficient_path(result)
    """
    return draw(fit.coefficient_path(summary), ax)


def convergence(source: Any, ax: Axes | None = None, *, label: str | None = None) -> Axes:
    """The objective against the step, from a summary or from what `costfit.solve` returns.

    Call it again with the same axes and another `label` to compare optimisers.

    Parameters
    ----------
    source : Result or dict
        The result of `fit`, its summary, or what `costfit.solve` returns.
    ax : matplotlib.axes.Axes, optional
        Where to draw. By default, on a new figure.
    label : str, optional
        The line's name in the legend.

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> from numpy.random import default_rng
    >>> from costfit import fit, plots
    >>> x, noise = default_rng(0).normal(size=(2, 300))  # simulated
    >>> result = fit({"x": x, "y": x + noise}, "y")
    >>> ax = plots.convergence(result)
    """
    ax = draw(fit.convergence(source, label, earlier=len(ax.lines) if ax else 0), ax)
    if label:
        ax.legend(frameon=False)
    return ax


def reliability(summary: Any, ax: Axes | None = None, *, stage: Literal["before", "after"] = "after") -> Axes:
    """Observed rates against predicted risks, before or after calibration, over a histogram of the risks.

    Parameters
    ----------
    summary : Result or dict
        A validated `fit` or an `audit` of an outcome, or its summary.
    ax : matplotlib.axes.Axes, optional
        Where to draw. By default, on a new figure.
    stage : {"before", "after"}, default "after"
        Whether to draw the risks before or after calibration.

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> from numpy.random import default_rng
    >>> from costfit import fit, plots
    >>> x, noise = default_rng(0).normal(size=(2, 300))  # simulated
    >>> result = fit({"x": x, "y": x > noise}, "y", miss_cost=3)
    >>> ax = plots.reliability(result)
    """
    return draw(outcome.reliability(summary, stage), ax)


def cost_curve(summary: Any, ax: Axes | None = None) -> Axes:
    """The cost for 1,000 cases at other prices of a miss, beside flagging nobody and everybody.

    Parameters
    ----------
    summary : Result or dict
        A validated `fit` or an `audit` of an outcome, or its summary.
    ax : matplotlib.axes.Axes, optional
        Where to draw. By default, on a new figure.

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> from numpy.random import default_rng
    >>> from costfit import fit, plots
    >>> x, noise = default_rng(0).normal(size=(2, 300))  # simulated
    >>> result = fit({"x": x, "y": x > noise}, "y", miss_cost=3)
    >>> ax = plots.cost_curve(result)
    """
    return draw(outcome.cost_curve(summary), ax)


def decision_curve(summary: Any, ax: Axes | None = None) -> Axes:
    """Net benefit, the events caught less the false alarms at their price, at other prices of a miss.

    Where a miss costs r false alarms, it is (events caught − false alarms / r) / cases. See Vickers and
    Elkin (2006), "Decision curve analysis", Medical Decision Making 26, 565–574.

    Parameters
    ----------
    summary : Result or dict
        A validated `fit` or an `audit` of an outcome, or its summary.
    ax : matplotlib.axes.Axes, optional
        Where to draw. By default, on a new figure.

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> from numpy.random import default_rng
    >>> from costfit import fit, plots
    >>> x, noise = default_rng(0).normal(size=(2, 300))  # simulated
    >>> result = fit({"x": x, "y": x > noise}, "y", miss_cost=3)
    >>> ax = plots.decision_curve(result)
    """
    return draw(outcome.decision_curve(summary), ax)


def capacity(summary: Any, ax: Axes | None = None) -> Axes:
    """The share of events caught by following up only the cases of highest risk.

    Parameters
    ----------
    summary : Result or dict
        A validated `fit` or an `audit` of an outcome, or its summary.
    ax : matplotlib.axes.Axes, optional
        Where to draw. By default, on a new figure.

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> from numpy.random import default_rng
    >>> from costfit import fit, plots
    >>> x, noise = default_rng(0).normal(size=(2, 300))  # simulated
    >>> result = fit({"x": x, "y": x > noise}, "y", miss_cost=3)
    >>> ax = plots.capacity(result)
    """
    return draw(outcome.capacity(summary), ax)


def roc(summary: Any, ax: Axes | None = None) -> Axes:
    """Events caught against false alarms at every threshold, with the costs' own threshold marked.

    Parameters
    ----------
    summary : Result or dict
        A validated `fit` or an `audit` of an outcome, or its summary.
    ax : matplotlib.axes.Axes, optional
        Where to draw. By default, on a new figure.

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> from numpy.random import default_rng
    >>> from costfit import fit, plots
    >>> x, noise = default_rng(0).normal(size=(2, 300))  # simulated
    >>> result = fit({"x": x, "y": x > noise}, "y", miss_cost=3)
    >>> ax = plots.roc(result)
    """
    return draw(outcome.roc(summary), ax)


def precision_recall(summary: Any, ax: Axes | None = None) -> Axes:
    """How many flags are right against how many events are caught, at every threshold.

    Parameters
    ----------
    summary : Result or dict
        A validated `fit` or an `audit` of an outcome, or its summary.
    ax : matplotlib.axes.Axes, optional
        Where to draw. By default, on a new figure.

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> from numpy.random import default_rng
    >>> from costfit import fit, plots
    >>> x, noise = default_rng(0).normal(size=(2, 300))  # simulated
    >>> result = fit({"x": x, "y": x > noise}, "y", miss_cost=3)
    >>> ax = plots.precision_recall(result)
    """
    return draw(outcome.precision_recall(summary), ax)


def risks_by_outcome(summary: Any, ax: Axes | None = None) -> Axes:
    """The risks given to cases with the outcome and to those without, each as shares of its own kind.

    Parameters
    ----------
    summary : Result or dict
        A validated `fit` or an `audit` of an outcome, or its summary.
    ax : matplotlib.axes.Axes, optional
        Where to draw. By default, on a new figure.

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> from numpy.random import default_rng
    >>> from costfit import fit, plots
    >>> x, noise = default_rng(0).normal(size=(2, 300))  # simulated
    >>> result = fit({"x": x, "y": x > noise}, "y", miss_cost=3)
    >>> ax = plots.risks_by_outcome(result)
    """
    return draw(outcome.risks_by_outcome(summary), ax)


def predicted_against_actual(summary: Any, ax: Axes | None = None) -> Axes:
    """A sample of held-out cases, and the mean in each decile of the prediction.

    Parameters
    ----------
    summary : Result or dict
        A validated `fit` of a quantity, or its summary.
    ax : matplotlib.axes.Axes, optional
        Where to draw. By default, on a new figure.

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> from numpy.random import default_rng
    >>> from costfit import fit, plots
    >>> x, noise = default_rng(0).normal(size=(2, 300))  # simulated
    >>> result = fit({"x": x, "y": x + noise}, "y")
    >>> ax = plots.predicted_against_actual(result)
    """
    return draw(quantity.predicted_against_actual(summary), ax)


def residuals(summary: Any, ax: Axes | None = None) -> Axes:
    """Errors against predictions, with their median and middle 80% in each decile.

    An error is the actual value less the predicted one.

    Parameters
    ----------
    summary : Result or dict
        A validated `fit` of a quantity, or its summary.
    ax : matplotlib.axes.Axes, optional
        Where to draw. By default, on a new figure.

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> from numpy.random import default_rng
    >>> from costfit import fit, plots
    >>> x, noise = default_rng(0).normal(size=(2, 300))  # simulated
    >>> result = fit({"x": x, "y": x + noise}, "y")
    >>> ax = plots.residuals(result)
    """
    return draw(quantity.residuals(summary), ax)


def coverage(summary: Any, ax: Axes | None = None) -> Axes:
    """The share of values at or below their prediction, in each decile of the prediction.

    Parameters
    ----------
    summary : Result or dict
        A validated `fit` of a quantity, or its summary.
    ax : matplotlib.axes.Axes, optional
        Where to draw. By default, on a new figure.

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> from numpy.random import default_rng
    >>> from costfit import fit, plots
    >>> x, noise = default_rng(0).normal(size=(2, 300))  # simulated
    >>> result = fit({"x": x, "y": x + noise}, "y")
    >>> ax = plots.coverage(result)
    """
    return draw(quantity.coverage(summary), ax)


def totals_by_decile(summary: Any, ax: Axes | None = None) -> Axes:
    """Observed against predicted totals, in each decile of the predicted rate.

    Parameters
    ----------
    summary : Result or dict
        A validated `fit` of a count or an amount, or its summary.
    ax : matplotlib.axes.Axes, optional
        Where to draw. By default, on a new figure.

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> from numpy.random import default_rng
    >>> from costfit import fit, plots
    >>> x, noise = default_rng(0).normal(size=(2, 300))  # simulated
    >>> result = fit({"x": x, "y": abs(3 + x + noise).round()}, "y", loss="poisson")
    >>> ax = plots.totals_by_decile(result)
    """
    return draw(amount.totals_by_decile(summary), ax)


def lorenz(summary: Any, ax: Axes | None = None) -> Axes:
    """The share of the observed total against that of the exposure, lowest predicted rates first.

    The Gini index is twice the area between the curve and the diagonal.

    Parameters
    ----------
    summary : Result or dict
        A validated `fit` of a count or an amount, or its summary.
    ax : matplotlib.axes.Axes, optional
        Where to draw. By default, on a new figure.

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> from numpy.random import default_rng
    >>> from costfit import fit, plots
    >>> x, noise = default_rng(0).normal(size=(2, 300))  # simulated
    >>> result = fit({"x": x, "y": abs(3 + x + noise).round()}, "y", loss="poisson")
    >>> ax = plots.lorenz(result)
    """
    return draw(amount.lorenz(summary), ax)


def class_reliability(summary: Any, ax: Axes | None = None) -> Axes:
    """Observed shares against predicted risks, by decile, for the six commonest classes.

    Parameters
    ----------
    summary : Result or dict
        A validated `fit` of several classes, or its summary.
    ax : matplotlib.axes.Axes, optional
        Where to draw. By default, on a new figure.

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> from numpy.random import default_rng
    >>> from costfit import fit, plots
    >>> x, noise = default_rng(0).normal(size=(2, 300))  # simulated
    >>> result = fit({"x": x, "y": (x + noise).round().clip(-1, 1)}, "y", classes=True)
    >>> ax = plots.class_reliability(result)
    """
    return draw(classes.class_reliability(summary), ax)


def risk_over_time(source: Any, ax: Axes | None = None) -> Axes:
    """For groups of risk, the observed share with the event (steps) and the mean predicted risk (dashes).

    Parameters
    ----------
    source : Result or dict
        A validated `fit` or an `audit` of a time to an event, or its summary.
    ax : matplotlib.axes.Axes, optional
        Where to draw. By default, on a new figure.

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> from numpy.random import default_rng
    >>> from costfit import fit, plots
    >>> x, noise = default_rng(0).normal(size=(2, 300))  # simulated
    >>> result = fit({"x": x, "t": 2 ** (noise - x), "y": noise < 1}, "y", duration="t", horizon=1)
    >>> ax = plots.risk_over_time(result)
    """
    return draw(survival.risk_over_time(source), ax)
