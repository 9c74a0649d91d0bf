"""What charts read from a summary: its sections, and the user's names for things."""

from typing import Any

from costfit.columns.labels import Labels
from costfit.errors import CostfitError
from costfit.support.links import LINKS, Link
from costfit.support.wording import clipped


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
