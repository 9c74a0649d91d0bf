"""What the report's first part says of drivers and subgroups, and how much of each fits on its two pages."""

from costfit.report.presentation import Presentation
from costfit.report.summary import DriverLine, Gap, Subgroup, SubgroupLine
from costfit.support.wording import capital, listed

DRIVERS = 6
GAPS = 4
LEVELS = 6
LEVELS_IN_ALL = 4_000
"""In the second part's tables of effects. This keeps the page under 3 MB."""
LEVELS_A_COLUMN = 1_000


def leading_drivers(p: Presentation) -> list[DriverLine]:
    """One for each leading column: of several classes, that whose risk it moves furthest."""

    def reach(driver: DriverLine) -> float:
        return (driver.highest.prediction or 0) - (driver.lowest.prediction or 0)

    by_column: dict[str, list[DriverLine]] = {}
    for driver in filter(reach, p.s.drivers or []):
        by_column.setdefault(driver.column, []).append(driver)
    return [max(own, key=reach) for own in by_column.values()][:DRIVERS]


def driver_sentence(p: Presentation, driver: DriverLine) -> str:
    low, high = (
        f"{p.prediction_style(end.prediction)} if it is {p.names.value(driver.column, end.value)}"
        for end in (driver.lowest, driver.highest)
    )
    return (
        f"{p.names.column(driver.column)}{p.names.of_class(driver.of_class)}: the {p.predicted} is {low}, "
        f"and {high}."
    )


def curve_sentences(p: Presentation) -> dict[tuple[str, str | None], str]:
    """What `explain` says of each column that has a curve, by column and class."""
    return {(curve.column, curve.of_class): curve.sentence for curve in p.s.curves or []}


def drivers_with_levels(p: Presentation) -> list[tuple[DriverLine, int]]:
    """Each column, and how many of its levels there is room for."""
    found, room = [], LEVELS_IN_ALL
    for driver in p.s.drivers or []:
        shown = driver.levels[: max(0, min(room, LEVELS_A_COLUMN))]
        found.append((driver, len(shown)))
        # A name of many bytes takes the room of several.
        room -= sum(1 + len(p.names.value(driver.column, each.level).encode()) // 100 for each in shown)
    return found


def gap_sentence(p: Presentation, table: Subgroup, gap: Gap) -> str:
    words, style = p.gap_words[gap.measure]
    where = p.names.condition(table.column, gap.level)
    return words.format(where=where, own=style(gap.own), rest=style(gap.rest))


def subgroup_findings(p: Presentation) -> list[tuple[str, list[str]]]:
    """Conclusions, each with the gaps that it is about."""
    tables = p.s.subgroups or []
    if not (comparisons := tables[0].comparisons):
        return [("The subgroups are too small to compare.", [])]
    gaps = sorted(((gap, table) for table in tables for gap in table.gaps), key=lambda each: each[0].p_value)
    worse, doubtful, better = (
        [gap_sentence(p, table, gap) for gap, table in gaps if (gap.clear, gap.worse) == kind]
        for kind in ((True, True), (False, True), (True, False))
    )
    among = f", allowing for the {comparisons:,} comparisons that were made" * (comparisons > 1)
    found = [(f"Served worse by more than chance explains{among}:", worse[:GAPS])]
    if not worse:
        found = [
            (
                f"No group is served worse by more than chance could explain{among}. That does not prove "
                "equal service.",
                [],
            )
        ]
    room = GAPS - len(worse)
    for words, lines in (
        ("To watch, since they stand out, though they could be chance:", doubtful),
        ("Treated differently, by more than chance explains:", better),
    ):
        if lines and room > 0:
            found.append((words, lines[:room]))
            room -= len(lines)
    return found


def inputs_sentence(p: Presentation) -> str:
    """Whether the model sees the columns that it is compared by."""
    used, unused = (
        [p.names.quoted(each.column) for each in p.s.subgroups or [] if each.is_input is side]
        for side in (True, False)
    )
    parts = [f"the model uses {listed(used)} as {'an input' if len(used) == 1 else 'inputs'}"] * bool(used)
    parts += [
        f"{listed(unused)} {'is' if len(unused) == 1 else 'are'} not among the model's inputs, though other "
        "columns may stand in"
    ] * bool(unused)
    text = "; ".join(parts)
    return f"{capital(text) if used else text}." if parts else ""


def largest_levels(table: Subgroup) -> list[SubgroupLine]:
    """Those that a gap names, and then the largest."""
    named = {gap.level for gap in table.gaps if gap.worse}
    shown = sorted(table.levels, key=lambda line: (line.level not in named, -line.cases))[:LEVELS]
    return sorted(shown, key=lambda line: -line.cases)
