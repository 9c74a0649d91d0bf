"""What all charts share: colours, axes, and the rule that a user's text is never markup."""

import textwrap
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.ticker import FuncFormatter, LogLocator, MaxNLocator, NullLocator
from matplotlib.transforms import ScaledTranslation

from costfit.columns.labels import Labels
from costfit.errors import CostfitError
from costfit.support.arrays import Floats
from costfit.support.links import LINKS, Link
from costfit.support.wording import clipped, short, tick_label

# From Okabe and Ito's palette for colour-blind readers. Lines also differ in their dashes, for print.
BLUE, ORANGE, GREEN, PINK, SKY, AMBER = "#0072b2", "#d55e00", "#009e73", "#cc79a7", "#56b4e9", "#e69f00"
PALETTE = (BLUE, ORANGE, GREEN, PINK, SKY, AMBER)
GREY, PALE = "#5f6b76", "#c9d1d8"
GUIDE: dict[str, Any] = {"color": GREY, "linewidth": 0.9, "linestyle": (0, (4, 3))}
LINE = 0.17  # inches, for a line of text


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


def labels_of(source: Any) -> Labels:
    """What --labels calls the columns and their levels."""
    return Labels(**summary_of(source).get("labels", {}))


def term_label(source: Any, term: str) -> str:
    """A term such as `ward=428` or `age:ward=428`, in the words of the labels."""
    labels = labels_of(source)

    def factor(text: str) -> str:
        for column in labels.columns | labels.values:
            if text.startswith(f"{column}=") and text not in labels.columns:
                return f"{labels.column(column)}={labels.value(column, text[len(column) + 1 :])}"
        return labels.column(text)

    by_factor = ":".join(map(factor, term.split(":")))
    return factor(term) if by_factor == term else by_factor  # a name may itself hold a colon


def class_label(source: Any, name: str) -> str:
    return labels_of(source).value(section(source, "data")["target"], name)


def in_cost_unit(source: Any, label: str) -> str:
    """An axis's label, with the user's unit of cost."""
    unit = summary_of(source).get("cost_unit")
    return f"{label} ({unit})" if unit else label


def for_column(source: Any, key: str, column: str) -> dict[str, Any]:
    """The entry for one column in a list of the summary."""
    entries = {entry["column"]: entry for entry in section(source, key)}
    if column not in entries:
        raise CostfitError(
            f"The summary's {key} have no column '{column}'. They have {clipped(', '.join(entries), 300)}."
        )
    return entries[column]


def axes(ax: Axes | None, x: str, y: str, height: float = 4) -> Axes:
    """The given axes or a new figure's, labelled and lightly ruled."""
    if ax is None:
        import matplotlib.pyplot as plt  # only here: the report itself must not start a window system

        ax = plt.subplots(figsize=(5.6, height), layout="constrained")[1]
    ax.set_xlabel(literal(x, 52))
    ax.set_ylabel(literal(y, 38))
    ax.spines[["top", "right"]].set_visible(False)
    ax.grid(color=PALE, linewidth=0.5, alpha=0.6)
    ax.set_axisbelow(True)
    for axis in (ax.xaxis, ax.yaxis):
        axis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10]))
        axis.set_major_formatter(FuncFormatter(lambda value, _: tick_label(value)))
    return ax


def literal(text: str, width: int = 30) -> str:
    """Text that matplotlib shows as it is, wrapped, and with no formula between dollar signs."""
    printable = "".join(c if c.isprintable() else " " for c in clipped(text, 600))
    return textwrap.fill(printable, width).replace("$", r"\$")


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


def named_rows(ax: Axes | None, x: str, y: str, names: Sequence[str]) -> Axes:
    """Axes whose rows 0, 1, 2… are labelled from the top down."""
    wrapped = [literal(name) for name in names]
    tallest = max(name.count("\n") for name in wrapped) + 1.3
    ax = axes(ax, x, y, max(4, 0.8 + LINE * tallest * len(names)))
    ax.set_xlabel(literal(x, 36))  # the names leave the plot narrow
    ax.set_yticks(range(len(names)), wrapped)
    ax.set_ylim(len(names) - 0.4, -0.6)
    ax.grid(axis="y", visible=False)
    return ax


def as_percent(*scales: Axis) -> None:
    """Label shares as percentages."""
    for axis in scales:
        axis.set_major_formatter(FuncFormatter(lambda x, _: short(round(100 * x, 9), 6) + "%"))


def log_x(ax: Axes, values: Sequence[float]) -> None:
    """A logarithmic x axis labelled with ordinary numbers."""
    ax.set_xscale("log")
    if max(values) < 10 * min(values):
        ax.xaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
    elif max(values) < 500 * min(values):
        ax.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
    else:
        ax.xaxis.set_major_locator(LogLocator(numticks=7))
    ax.xaxis.set_minor_locator(NullLocator())
    ax.xaxis.set_major_formatter(FuncFormatter(lambda x, _: tick_label(x) if x >= 1e-4 else short(x, 1)))


def height_with_key(names: Sequence[str]) -> float:
    """Of a new figure that has a `named_legend`."""
    return 4 + LINE * sum(literal(name, 60).count("\n") + 1 for name in names)


def named_legend(ax: Axes, lines: Sequence[Any], names: Sequence[str]) -> None:
    """A key of the user's own names, below the plot."""
    key = ax.legend(
        lines,
        ["name"] * len(lines),  # a legend drops any name that starts with _, so they are set afterwards
        loc="upper center",
        bbox_to_anchor=(0.43, 0),
        bbox_transform=ax.transAxes + ScaledTranslation(0, -0.45, ax.figure.dpi_scale_trans),
        ncols=2 if max(map(len, names)) <= 28 else 1,
        frameon=False,
        fontsize="small",
        columnspacing=1.0,
        handlelength=1.6,
    )
    for text, name in zip(key.get_texts(), names, strict=True):
        text.set_text(literal(name, 60))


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
