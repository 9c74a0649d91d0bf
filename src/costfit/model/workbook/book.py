"""The sheets of the workbook, and the typical case with which it opens."""

import io
import math
import os
import warnings
from collections.abc import Sequence
from datetime import datetime, timedelta
from pathlib import Path
from typing import TYPE_CHECKING, Any

import polars as pl
from msgspec import UNSET
from msgspec.structs import replace
from xlsxwriter import Workbook
from xlsxwriter.utility import xl_col_to_name

from costfit.columns.exclusions import Exclusion
from costfit.columns.schema import CategoryRule, ColumnRule, DateRule, NumberRule
from costfit.errors import CostfitError, CostfitWarning
from costfit.learners.hazard_scorer import HazardScorer
from costfit.learners.points.scorer import PointsScorer
from costfit.model.effect_table import Additive
from costfit.model.explanations import as_ratio
from costfit.model.sql.query import results_of
from costfit.model.workbook.about import about
from costfit.model.workbook.effects import lines_of
from costfit.model.workbook.formulas import SHEET, Cells
from costfit.model.workbook.inputs import SheetColumns
from costfit.support.files import replacing
from costfit.support.links import HAZARD
from costfit.tables.writing import CELL_CHARACTERS, SHEET_COLUMNS, SHEET_ROWS

if TYPE_CHECKING:
    from costfit.model.fitted import Model

SCORECARD = {
    "Base score": 600.0,
    "Odds against the event at that score": 50.0,
    "Points to double the odds": 20.0,
}
SOME_DAY = 19_723  # 2024-01-01, for a date of which the model keeps only the weekday, month or hour
_ENTRY, _HEADING = {"font_color": "#0000FF"}, {"bold": True, "bottom": 1, "text_wrap": True}
_STYLES: dict[str, dict[str, Any]] = {
    "plain": {},
    "heading": _HEADING | {"bg_color": "#DDE6F0"},
    "figure heading": _HEADING | {"bg_color": "#DDE6F0", "align": "right"},
    "result heading": _HEADING | {"bg_color": "#E2EFDA", "align": "right"},
    "working": {"font_color": "#777777"},
    "number": _ENTRY,
    "level": _ENTRY | {"num_format": "@", "align": "right"},  # as text, so that 007 keeps its zeros
    "date": _ENTRY | {"num_format": "yyyy-mm-dd"},
    "count": {"num_format": "#,##0"},
    "tenths": {"num_format": "#,##0.0"},
    "figure": {"num_format": "#,##0.0000"},
    "coefficient": {"num_format": "[>=0.001]0.0000;[<=-0.001]-0.0000;General"},
    "note": {"indent": 1, "font_color": "#555555"},
    "ruled": {"top": 1, "top_color": "#BBBBBB"},
    "left": {"align": "left"},
}


class Sheet:
    def __init__(self, book: Any, name: str, styles: dict[str, Any]) -> None:
        self.own, self.styles = book.add_worksheet(name), styles
        self.own.set_landscape()

    def put(self, row: int, column: int, value: Any, style: str = "plain") -> None:
        """Text is never written as a formula or a link."""
        if row >= SHEET_ROWS or column >= SHEET_COLUMNS:
            raise SHEET.refusal(f"it needs more than {SHEET_ROWS:,} rows or {SHEET_COLUMNS:,} columns")
        look = self.styles[style]
        if not isinstance(value, str):
            self.own.write(row, column, value, look)
        elif len(value.encode("utf-16-le")) > 2 * CELL_CHARACTERS:
            raise SHEET.refusal(f"a name or a level has more than {CELL_CHARACTERS:,} characters")
        elif value.startswith("<r>"):  # XlsxWriter would take it for its own markup
            self.own.write_rich_string(row, column, value[0], look, value[1:], look)
        elif value:
            self.own.write_string(row, column, value, look)

    def formula(self, row: int, column: int, text: str, style: str, value: Any = None) -> None:
        """With no stored value, LibreOffice works the cell out on opening. It would trust a stored 0."""
        self.own.write_formula(row, column, f"={text}", self.styles[style], "" if value is None else value)


def write_workbook(model: "Model", path: str | os.PathLike[str]) -> None:
    if Path(path).suffix.lower() != ".xlsx":  # Excel opens no workbook under another ending
        raise CostfitError(f"{path} is no name for a workbook. Give one that ends in .xlsx.")
    scorers, content = _additive(model), io.BytesIO()
    book = Workbook(content, {"in_memory": True})
    styles = {name: book.add_format(style) for name, style in _STYLES.items()}
    sheets = [Sheet(book, name, styles) for name in ("Calculator", "Effects", "About", "Lookups")]
    _calculator(sheets[0], sheets[3], model)
    _effects(sheets[1], model, scorers[: len(model.scorer.parts)])
    _about(sheets[2], model, scorers)
    book.close()
    with replacing(Path(path)) as file:
        file.write(content.getvalue())


def _additive(model: "Model") -> list[Additive]:
    scorers: list[Additive] = []
    for each in model.scorer.causes if isinstance(model.scorer, HazardScorer) else model.scorer.parts:
        if not isinstance(each, Additive):
            raise CostfitError(
                f"A model of the kind {each.__struct_config__.tag!r} cannot be written as a workbook. Score "
                "the rows with costfit predict, or fit with --model linear, splines or points."
            )
        scorers.append(each)
    return scorers


def _calculator(sheet: Sheet, lookups: Sheet, model: "Model") -> None:
    amounts = [*model.calibrator.columns, *model.decision.columns]
    rules: dict[str, ColumnRule] = dict(model.schema.inputs)
    for rule in (*map(NumberRule, amounts), *(each.column for each in model.exclusions)):
        rules.setdefault(rule.name, rule)
    case = _typical_case(model, rules)
    with warnings.catch_warnings(action="ignore", category=CostfitWarning):
        frame = pl.DataFrame({name: [value] for name, value in case.items()})
        # Like the query, the sheet leaves out the interval of a risk.
        stored = replace(model, risk_interval=UNSET).predict(frame).row(0, named=True)

    note = len(rules) + len(stored)
    cells = Cells(list(rules), note + 1)
    inputs = SheetColumns(cells, model.schema)
    results = {name: cells.write(value.node) for name, value in results_of(model, inputs).items()}
    notes = cells.joined(inputs.notes(amounts))
    if model.exclusions:
        notes = f'IF(ISNA({results["excluded"]}),{notes},"The model is not for this row.")'
    # Without its working columns, a row would take each of them for 0.
    is_cut = f"ISBLANK({xl_col_to_name(note + len(cells.working))}2)"
    for place, (name, rule) in enumerate(rules.items()):
        style = {CategoryRule: "level", DateRule: "date"}.get(type(rule), "number")
        sheet.put(0, place, name, "figure heading")
        sheet.put(1, place, case[name], style)
        sheet.own.set_column(place, place, _width([name, str(case[name])[:12]]), sheet.styles[style])
        if isinstance(rule, CategoryRule) and (levels := _levels(model, rule)):
            choice = {"validate": "list", "source": f"={cells.table(levels)[0]}", "show_error": False}
            sheet.own.data_validation(1, place, SHEET_ROWS - 1, place, choice)
    for place, (name, value) in enumerate(stored.items(), len(rules)):
        style = "count" if isinstance(value, int) else "figure"
        sheet.put(0, place, name, "result heading")
        sheet.formula(1, place, f'IF({is_cut},"",_xlfn.IFNA({results[name]},""))', style, value)
        sheet.own.set_column(place, place, _width([name]))
    sheet.put(0, note, "note", "heading")
    sheet.formula(
        1, note, f'IF({is_cut},"Fill down the whole row, with its grey steps.",TRIM({notes}))', "note"
    )
    sheet.own.set_column(note, note, 60)
    for place, (text, (role, _)) in enumerate(cells.working.items(), note + 1):
        sheet.put(0, place, f"step {place - note}: {role}", "working")
        sheet.formula(1, place, text, "working")
    sheet.own.set_column(note + 1, note + len(cells.working), 18)
    sheet.own.freeze_panes(1, 0)

    lookups.put(0, 0, "What the formulas of Calculator look up", "heading")
    lookups.put(0, 1, "Its code or its part of the score", "heading")
    lookups.own.set_column(0, 1, 50)
    for row, pair in enumerate(cells.lookups, 1):
        for column, value in enumerate(pair):
            lookups.put(row, column, value, "left")
    lookups.own.hide()


def _levels(model: "Model", rule: CategoryRule) -> list[str]:
    """For the drop-down list."""
    scorer = _additive(model)[0]
    own = [level for each in scorer.encoding.categories if each.name == rule.name for level in each.levels]
    excluded = [level for each in model.exclusions if each.column.name == rule.name for level in each.levels]
    return list(dict.fromkeys(filter(None, [*own, *excluded])))


def _typical_case(model: "Model", rules: dict[str, ColumnRule]) -> dict[str, Any]:
    """Medians and commonest levels, one unit of exposure, and middling costs."""
    costs = model.profile.decision_inputs if model.profile else ()
    known: dict[str, Any] = {each.column.name: _admitted(each) for each in model.exclusions}
    known |= dict.fromkeys(model.decision.columns, 1.0)
    known |= {each.name: each.cuts[len(each.cuts) // 2] for each in costs if each.cuts}
    known |= dict.fromkeys(model.calibrator.columns, 1.0) | model.scorer.typical()
    case = {name: known.get(name, SOME_DAY) for name in rules}
    for name, value in case.items():
        if isinstance(rules[name], DateRule) and value is not None:
            case[name] = datetime(1970, 1, 1) + timedelta(days=math.floor(value))
    return case


def _admitted(exclusion: Exclusion) -> str | float | None:
    """A value that the rule does not exclude."""
    if exclusion.sign == "!=":
        kept: tuple[str | float, ...] = exclusion.levels or exclusion.numbers
        return kept[0] if kept else None
    if exclusion.sign == "=" and not exclusion.blank:
        return None
    if isinstance(exclusion.column, CategoryRule):
        return "(any other)"
    return max(exclusion.numbers, default=0) + (-1 if ">" in exclusion.sign else 1)


def _effects(sheet: Sheet, model: "Model", scorers: Sequence[Additive]) -> None:
    target, table = model.target, model.effects
    link = HAZARD if isinstance(model.scorer, HazardScorer) else model.calibrator.scale
    events = f"total {target.name}" if target.is_measured else "events"
    styles = {
        **({"class": "plain"} if target.class_labels else {}),
        **{"column": "plain", "level": "plain", "cases": "count"},
        **({"exposure": "tenths"} if model.calibrator.columns else {}),
        **{events: "count", "observed": "figure"},
        **dict.fromkeys(["coefficient", "95% low", "95% high"], "coefficient"),
        **dict.fromkeys([link.ratio, "ratio 95% low", "ratio 95% high"] if link.ratio else [], "figure"),
        **({"card points": "count"} if isinstance(model.scorer, PointsScorer) else {}),
        **({"points": "tenths"} if target.task == "classification" else {}),
        "note": "note",
    }
    if link == HAZARD:  # events over cases would ignore how long each was followed
        del styles["observed"]
    rows: list[dict[str, Any]] = []
    for place, scorer in enumerate(scorers):
        for line in lines_of(model, scorer, place):
            row: dict[str, Any] = {
                "column": line.column,
                "level": line.level,
                "note": line.note,
                "card points": line.card_points,
            }
            row["class"] = target.class_labels[place] if target.class_labels else None
            if len(tally := line.tally) > 2 + place:
                row |= {"cases": tally[0], "exposure": tally[1], events: tally[2 + place]}
                row["observed"] = tally[2 + place] / size if (size := tally[1] or tally[0]) else None
            ends = table.interval(place, line.term, line.coefficient) if table else None
            figures = [line.coefficient, *(ends or ())]
            row |= zip(["coefficient", "95% low", "95% high"], figures, strict=False)
            row |= zip([link.ratio, "ratio 95% low", "ratio 95% high"], map(as_ratio, figures), strict=False)
            rows.append(row)

    for column, (name, style) in enumerate(styles.items()):
        is_text = style in ("plain", "note")
        sheet.put(0, column, name, "heading" if is_text else "figure heading")
        sheet.own.set_column(column, column, _width([it[name] for it in rows]) if is_text else 14)
        for at, row in enumerate(rows, 1):
            sheet.put(at, column, row.get(name), style)
    starts = {"type": "formula", "criteria": "=$A2<>$A1", "format": sheet.styles["ruled"]}
    sheet.own.conditional_format(1, 0, len(rows), len(styles) - 1, starts)
    if "points" in styles:
        _scorecard(sheet, list(styles), [row["coefficient"] for row in rows])
    sheet.own.freeze_panes(1, list(styles).index("cases"))
    sheet.own.repeat_rows(0)
    sheet.own.fit_to_pages(1, 0)


def _scorecard(sheet: Sheet, headings: list[str], coefficients: Sequence[float]) -> None:
    """A case's score is the sum of its points. More points mean less risk. The base is the first row."""
    column, source = len(headings) + 1, xl_col_to_name(headings.index("coefficient"))
    sheet.put(0, column, "Scorecard: change these", "heading")
    sheet.put(0, column + 1, None, "heading")
    sheet.own.set_column(column, column, 36)
    for row, (name, value) in enumerate(SCORECARD.items(), 1):
        sheet.put(row, column, name)
        sheet.put(row, column + 1, value, "number")
    score, odds, doubling = (f"${xl_col_to_name(column + 1)}${row}" for row in (2, 3, 4))
    at_base, usual_odds, usual_doubling = SCORECARD.values()
    for row, coefficient in enumerate(coefficients, 1):
        text, value = f"-{source}{row + 1}*{doubling}/LN(2)", -coefficient * usual_doubling / math.log(2)
        if row == 1:
            text = f"{score}-LN({odds})*{doubling}/LN(2){text}"
            value += at_base - math.log2(usual_odds) * usual_doubling
        sheet.formula(row, headings.index("points"), text, "tenths", value)


def _about(sheet: Sheet, model: "Model", scorers: Sequence[Additive]) -> None:
    row = 0
    for heading, rows in about(model, scorers).items():
        for column, value in enumerate([heading, None, None, None]):
            sheet.put(row, column, value, "heading")
        for at, values in enumerate(rows, row + 1):
            for column, cell in enumerate(values):
                sheet.put(at, column, cell, "left")
        row += len(rows) + 2
    sheet.own.set_column(0, 0, 48)
    sheet.own.set_column(1, 3, 30)
    sheet.own.fit_to_pages(1, 0)


def _width(texts: Sequence[str]) -> int:
    return min(max(10, *map(len, texts)) + 2, 60)
