"""The sentences of the sections on drivers, effects and subgroups, and how much of each fits."""

from costfit.assess.subgroups import Gap, Subgroup, SubgroupLine
from costfit.report.names import Names
from costfit.report.presentation import Contents
from costfit.report.summary import DriverLine, Summary
from costfit.support.wording import listed

DRIVERS = 6
GAPS = 4
LEVELS = 6
LEVELS_IN_ALL = 4_000
"""In the second part's tables of effects. This keeps the page under 3 MB."""
LEVELS_A_COLUMN = 1_000


def leading_drivers(s: Summary) -> list[DriverLine]:
    """One for each leading column: of several classes, that whose risk it moves furthest."""

    def reach(driver: DriverLine) -> float:
        return (driver.highest.prediction or 0) - (driver.lowest.prediction or 0)

    by_column: dict[str, list[DriverLine]] = {}
    for driver in filter(reach, s.drivers or []):
        by_column.setdefault(driver.column, []).append(driver)
    return [max(own, key=reach) for own in by_column.values()][:DRIVERS]


def driver_sentence(names: Names, predicted: str, driver: DriverLine) -> str:
    low, high = (
        f"{names.prediction(end.prediction)} if it is {names.value(driver.column, end.value)}"
        for end in (driver.lowest, driver.highest)
    )
    return (
        f"{names.column(driver.column)}{names.of_class(driver.of_class)}: the {predicted} is {low}, "
        f"and {high}."
    )


def direction_sentence(names: Names, predicted: str, most: int | None = None) -> str:
    """It names every column, unless there is room only for `most` in each direction."""
    directions, parts = names.s.model.directions if names.s.model else {}, []
    for sign, moves in ((1, "falls"), (-1, "rises")):
        if held := [names.quoted(name) for name, own in directions.items() if own == sign]:
            which = held[0] if len(held) == 1 else f"any of {listed(held, most or len(held))}"
            parts.append(f"never {moves} as {which} rises")
    if not parts:
        return ""
    return f"By design, the {predicted} {', and '.join(parts)}, for any case, the rest held equal."


def curve_sentences(s: Summary) -> dict[tuple[str, str | None], str]:
    """What `explain` says of each column that has a curve, by column and class."""
    return {(curve.column, curve.of_class): curve.sentence for curve in s.curves or []}


def drivers_with_levels(names: Names) -> list[tuple[DriverLine, int]]:
    """Each column, and how many of its levels there is room for."""
    found, room = [], LEVELS_IN_ALL
    for driver in names.s.drivers or []:
        shown = driver.levels[: max(0, min(room, LEVELS_A_COLUMN))]
        found.append((driver, len(shown)))
        # A name of many bytes takes the room of several.
        room -= sum(1 + len(names.value(driver.column, each.level).encode()) // 100 for each in shown)
    return found


def gap_sentence(names: Names, contents: Contents, table: Subgroup, gap: Gap) -> str:
    words, style = contents.gap_sentences[gap.measure]
    where = names.condition(table.column, gap.level)
    return words.format(where=where, own=style(gap.own), rest=style(gap.rest))


def gap_conclusions(names: Names, contents: Contents) -> list[tuple[str, list[str]]]:
    """Conclusions, each with the gaps that it is about."""
    tables = names.s.subgroups or []
    if not (comparisons := tables[0].comparisons):
        return [("The subgroups are too small to compare.", [])]
    gaps = sorted(((gap, table) for table in tables for gap in table.gaps), key=lambda each: each[0].p_value)
    worse, doubtful, better = (
        [gap_sentence(names, contents, table, gap) for gap, table in gaps if (gap.clear, gap.worse) == kind]
        for kind in ((True, True), (False, True), (True, False))
    )
    among = f", allowing for the {comparisons:,} comparisons that were made" if comparisons > 1 else ""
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


def inputs_sentence(names: Names) -> str:
    """Whether the model sees the columns that it is compared by."""
    used, unused = (
        [names.quoted(each.column) for each in names.s.subgroups or [] if each.is_input is side]
        for side in (True, False)
    )
    parts = []
    if used:
        parts.append(f"The model uses {listed(used)} as {'an input' if len(used) == 1 else 'inputs'}")
    if unused:
        parts.append(
            f"{listed(unused)} {'is' if len(unused) == 1 else 'are'} not among the model's inputs, though "
            "other columns may stand in"
        )
    return "; ".join(parts) + "." if parts else ""


def largest_levels(table: Subgroup) -> list[SubgroupLine]:
    """Those that a gap names, and then the largest."""
    named = {gap.level for gap in table.gaps if gap.worse}
    shown = sorted(table.levels, key=lambda line: (line.level not in named, -line.cases))[:LEVELS]
    return sorted(shown, key=lambda line: -line.cases)
