"""The cells of a row, read as `predict` reads them, and what a reader should be told of them."""

import re
from collections.abc import Sequence

from costfit.columns.encoding import UNSEEN
from costfit.columns.schema import OTHER, CategoryRule, Schema
from costfit.model.sql.inputs import QueryColumns
from costfit.model.sql.values import Operand, Value, call, case
from costfit.model.workbook.formulas import SHEET, Cells
from costfit.tables.cells import MISSING_LEVELS, MISSING_VALUES

_TEXT_WITH_DIGIT = "AND(ISTEXT(x),SUMPRODUCT(ISNUMBER(FIND({0,1,2,3,4,5,6,7,8,9},x))*1)>0)"
_TIDY = 'TRIM(SUBSTITUTE(SUBSTITUTE(SUBSTITUTE(x,_xlfn.UNICHAR(160)," "),CHAR(9)," "),CHAR(10)," "))'
_VALUE = '_xlfn.NUMBERVALUE(x,".")'
_PADDED_DECIMAL = (
    f'AND(RIGHT(x)="0",ISNUMBER({_VALUE}),IFERROR(FIND(".",x)>1,FALSE),ISERROR(SEARCH("e",x)),'
    'OR(LEFT(x)<>"0",LEFT(x,2)="0."))'
)


class SheetColumns(QueryColumns):
    def __init__(self, cells: Cells, schema: Schema) -> None:
        super().__init__(cells, schema)
        self._levels: dict[str, Value] = {}

    def _read(self, formula: str, name: str) -> Value:
        given = self.steps.given(name)
        value = self.steps.let(name, SHEET.apply(formula, given))
        self._unread[name] = value.is_null() & SHEET.apply(_TEXT_WITH_DIGIT, given)
        return value

    def _level(self, rule: CategoryRule, levels: Sequence[str]) -> Value:
        cell = self.steps.let("text", SHEET.apply(SHEET.as_text, self.steps.given(rule.name)))
        if not rule.keep_spaces:
            cell = self.steps.let("text", SHEET.apply(_TIDY, cell))
        missing = (
            self._is_marker(cell, MISSING_VALUES - {""})
            if rule.codes
            else cell.among(map(SHEET.text, sorted(MISSING_LEVELS - {""})))
        )
        branches: list[tuple[Operand, Operand]] = [(missing, SHEET.text(""))]
        if {"true", "false"} & set(levels):
            branches.append((self._is_marker(cell, {"true", "false"}), call("LOWER", cell)))
        if any(re.fullmatch(r"-?[0-9.]+", level) for level in levels):
            padded = SHEET.apply(_PADDED_DECIMAL, cell)
            if rule.keep_zeros:
                padded = padded & SHEET.apply(f"IFERROR(MOD({_VALUE},1)=0,FALSE)", cell)
            branches.append((padded, SHEET.apply(f'SUBSTITUTE({_VALUE},",",".")', cell)))
        self._levels[rule.name] = self.steps.let(rule.name, case(branches, cell))
        return self._levels[rule.name]

    def _key(self, cell: Value, letters: str) -> Value:
        key = self.steps.let("key", SHEET.apply('SUBSTITUTE(LOWER(x)," ","")', cell))
        return self.steps.let("key", SHEET.apply('IF(RIGHT(x)=".",LEFT(x,LEN(x)-1),x)', key))

    def notes(self, amounts: Sequence[str]) -> list[Value]:
        """For each column that was read, a sentence where it is blank or unknown, and otherwise no text."""
        notes: dict[str, list[tuple[Value, str]]] = {}
        for rule, number in self._numbers.items():
            blank = "is blank, and is treated as missing"
            if rule.name in amounts:
                number, blank = self.amount(rule.name), "needs a number of 0 or more"
            unread = self._unread[rule.name], "is text: give a number or a date alone"
            notes[rule.name] = [unread, (number.is_null(), blank)]
        for (name, levels), code in self._codes.items():
            if name in self._levels:
                own = notes[name] = [
                    (self._levels[name].equals(SHEET.text("")), "is blank, and is treated as missing")
                ]
                own.append((code.equals(UNSEEN), "is an unknown level, which has no effect"))
                if OTHER in levels:
                    own.append((code.equals(levels.index(OTHER)), f"is a rare or unknown level: {OTHER}"))
        return [
            case([(test, SHEET.text(f"{name} {words}. ")) for test, words in own], SHEET.text(""))
            for name, own in notes.items()
        ]
