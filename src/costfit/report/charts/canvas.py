"""What all charts share: colours, axes, and the rule that a user's text is never markup."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.ticker import FuncFormatter, LogLocator, MaxNLocator, NullLocator

from costfit.errors import CostfitError
from costfit.support.arrays import Floats
from costfit.support.links import LINKS, Link
from costfit.support.wording import clipped, short, tick_label

# From Okabe and Ito's palette for colour-blind readers. Lines also differ in their dashes, for print.
BLUE, ORANGE, GREEN, PINK, SKY, AMBER = "#0072b2", "#d55e00", "#009e73", "#cc79a7", "#56b4e9", "#e69f00"
PALETTE = (BLUE, ORANGE, GREEN, PINK, SKY, AMBER)
GREY, PALE = "#5f6b76", "#c9d1d8"
GUIDE: dict[str, Any] = {"color": GREY, "linewidth": 0.9, "linestyle": (0, (4, 3))}


def summary_of(source: Any) -> dict[str, Any]:
    """The summary itself, given either it or a result that holds it."""
    summary = getattr(source, "summary", source)
    if not isinstance(summary, dict):
        raise CostfitError(
            f"A plot needs the result of fit or audit, or its summary, not {type(source).__name__}."
        )
    return summary


def section(source: Any, key: str) -> Any:
    """One entry of the summary."""
    if not (found := summary_of(source).get(key)):
        raise CostfitError(
            f"This summary has no '{key}' to plot. It may belong to another task or kind of model, "
            "or to a fit that was not validated."
        )
    return found


def link_of(source: Any) -> Link:
    """The scale of a summary's scores."""
    return LINKS[section(source, "link")]


def for_column(source: Any, key: str, column: str) -> dict[str, Any]:
    """The entry for one column in a list of the summary."""
    entries = {entry["column"]: entry for entry in section(source, key)}
    if column not in entries:
        raise CostfitError(
            f"The summary's {key} have no column '{column}'. They have {clipped(', '.join(entries), 300)}."
        )
    return entries[column]


def axes(ax: Axes | None, x: str, y: str) -> Axes:
    """The given axes or a new figure's, labelled and lightly ruled."""
    if ax is None:
        import matplotlib.pyplot as plt  # only here: the report itself must not start a window system

        ax = plt.subplots(figsize=(5.6, 4), layout="constrained")[1]
    ax.set_xlabel(literal(x, 70))
    ax.set_ylabel(literal(y, 50))
    ax.spines[["top", "right"]].set_visible(False)
    ax.grid(color=PALE, linewidth=0.5, alpha=0.6)
    ax.set_axisbelow(True)
    for axis in (ax.xaxis, ax.yaxis):
        axis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10]))
        axis.set_major_formatter(FuncFormatter(lambda value, _: tick_label(value)))
    return ax


def literal(text: str, most: int = 28) -> str:
    """Text that matplotlib shows as it is, with no formula between dollar signs."""
    return "".join(c if c.isprintable() else " " for c in clipped(text, most)).replace("$", r"\$")


def floats(values: Any) -> Floats:
    """Numbers of the summary, with NaN, which is not drawn, for None."""
    return np.array(values, dtype=float)


def band(ax: Axes, x: Sequence[float] | Floats, estimate: dict[str, Any], label: str | None = None) -> None:
    """A curve inside its interval."""
    ax.fill_between(x, floats(estimate["low"]), floats(estimate["high"]), color=BLUE, alpha=0.16, linewidth=0)
    ax.plot(x, floats(estimate["value"]), color=BLUE, linewidth=1.8, label=label)


def dots(ax: Axes, x: Sequence[float], estimate: dict[str, Any], label: str | None = None) -> None:
    """Points with their intervals."""
    ax.vlines(x, floats(estimate["low"]), floats(estimate["high"]), color=ORANGE, linewidth=1.1, zorder=3)
    ax.plot(x, floats(estimate["value"]), "o", color=ORANGE, markersize=4, label=label, zorder=3)


def name_rows(ax: Axes, names: Sequence[str]) -> None:
    """Label rows 0, 1, 2… from the top down."""
    ax.set_yticks(range(len(names)), [literal(name) for name in names])
    ax.set_ylim(len(names) - 0.4, -0.6)
    ax.grid(axis="y", visible=False)


def as_percent(*scales: Axis) -> None:
    """Label shares as percentages."""
    for axis in scales:
        axis.set_major_formatter(FuncFormatter(lambda x, _: short(round(100 * x, 9), 6) + "%"))


def log_x(ax: Axes, values: Sequence[float]) -> None:
    """A logarithmic x axis labelled with ordinary numbers."""
    ax.set_xscale("log")
    narrow = max(values) < 500 * min(values)
    ax.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5)) if narrow else LogLocator(numticks=7))
    ax.xaxis.set_minor_locator(NullLocator())
    ax.xaxis.set_major_formatter(FuncFormatter(lambda x, _: short(x) if 1e-4 <= x < 1e5 else short(x, 1)))


def named_legend(ax: Axes, lines: Sequence[Any], names: Sequence[str], **place: Any) -> None:
    """A key of the user's own names. They are set afterwards, since a legend drops any that start with _."""
    key = ax.legend(lines, ["name"] * len(lines), frameon=False, fontsize="small", **place)
    for text, name in zip(key.get_texts(), names, strict=True):
        text.set_text(name)


def legend(ax: Axes) -> None:
    """A key in one row above the plot, where it can hide nothing."""
    ax.legend(
        loc="lower left",
        bbox_to_anchor=(0, 1),
        ncols=4,
        frameon=False,
        borderaxespad=0.1,
        borderpad=0.2,
        handlelength=1.5,
        handletextpad=0.5,
        columnspacing=1.1,
    )
