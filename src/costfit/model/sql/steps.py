"""A query in steps: a value that is used twice is computed once, in a step before its uses."""

import re
from collections.abc import Iterable, Mapping
from itertools import islice
from typing import Any

from sqlglot import TokenType, exp, tokenize
from sqlglot.generator import Generator

from costfit.errors import CostfitError
from costfit.model.sql.dialects import Dialect
from costfit.model.sql.values import Value, case
from costfit.tables.cells import quote

MOST_NODES_TO_INDENT = 10_000  # about a thousand lines; beyond that, indents only add bytes
_TERMS = (TokenType.VAR, TokenType.IDENTIFIER, TokenType.NUMBER, TokenType.STRING, TokenType.NATIONAL_STRING)
_PART = r'"(?:[^"]|"")+"|[^."][^.]*'


class Steps:
    """Each named value goes into the first step that can hold it, and is carried to its last use."""

    def __init__(self, dialect: Dialect, table: str) -> None:
        self.dialect = dialect
        self._table = _table(table)
        self._prefix = "step_"
        while self._prefix in table.lower():  # a step would hide a table of its name
            self._prefix += "_"
        self._formulas: dict[str, Any] = {}
        self._step: dict[str, int] = {}

    def given(self, name: str) -> Value:
        """A column of the table, for `let` alone. Unqualified, SQLite would take a missing one for text."""
        column = exp.Column(this=_identifier(name), table=exp.to_identifier("given"))
        self.dialect.check_name(name)
        return Value(column)

    def let(self, role: str, value: Value) -> Value:
        """The value as a column, named after its role."""
        if isinstance(value.node, exp.Column) and not value.node.table:
            return value
        name = f"{role}_{len(self._formulas) + 1}"
        self._formulas[name] = value.node
        self._step[name] = self._first_step([value.node])
        return Value(exp.column(name))

    def clip(self, value: Value, low: float, high: float) -> Value:
        """NULL stays NULL."""
        value = self.let("unclipped", value)
        return case([(value < low, low), (value > high, high)], value)

    def select(self, results: Mapping[str, Value]) -> str:
        for name in results:
            self.dialect.check_name(name)
        columns: list[Any] = [
            exp.Alias(this=value.node, alias=_identifier(name)) for name, value in results.items()
        ]
        last = max(self._first_step(columns) - 1, 1)
        query, steps = self._reading(last, columns), []
        for step in range(last, 0, -1):
            columns = [
                exp.Alias(this=self._formulas[name], alias=exp.to_identifier(name))
                if self._step[name] == step
                else exp.column(name)
                for name in _names_in(columns)
            ] or [exp.alias_(exp.Literal.number(1), "one")]
            steps.append((step, self._reading(step - 1, columns)))
        for step, body in reversed(steps):
            if self.dialect.merges_steps:
                body = body.offset(0, copy=False)
            query = query.with_(f"{self._prefix}{step}", body, copy=False)
        text = query.sql(self.dialect.name, pretty=_suits_indenting(query))
        self._check_size(text)
        return text

    def _check_size(self, query: str) -> None:
        dialect = self.dialect
        if (size := len(query.encode())) > dialect.most_bytes:
            raise dialect.refusal(f"the query has {size:,} bytes, of at most {dialect.most_bytes:,}")
        if size > dialect.most_terms:  # each takes a byte at least
            terms = sum(token.token_type in _TERMS for token in tokenize(query, dialect.name))
            if terms > dialect.most_terms:
                raise dialect.refusal(
                    f"the query has {terms:,} identifiers and constants, of at most {dialect.most_terms:,}"
                )

    def _first_step(self, nodes: Iterable[Any]) -> int:
        return 1 + max((self._step[name] for name in _names_in(nodes)), default=0)

    def _reading(self, step: int, columns: list[Any]) -> exp.Select:
        if len(columns) > (most := self.dialect.most_columns):
            raise self.dialect.refusal(f"a step needs {len(columns):,} columns, of at most {most:,}")
        source = exp.table_(f"{self._prefix}{step}") if step else self._table
        return exp.Select(expressions=columns).from_(source, copy=False)


def _suits_indenting(query: exp.Select) -> bool:
    """Whether a person might read it, and no name or level holds what sqlglot takes for a line's end."""
    nodes = list(islice(query.walk(), MOST_NODES_TO_INDENT))
    texts = (node.this for node in nodes if isinstance(node.this, str))
    return len(nodes) < MOST_NODES_TO_INDENT and all(
        text.isprintable() and Generator.SENTINEL_LINE_BREAK not in text for text in texts
    )


def _names_in(nodes: Iterable[Any]) -> list[str]:
    found = (column for node in nodes for column in node.find_all(exp.Column, bfs=False))
    return list(dict.fromkeys(column.name for column in found if not column.table))


def _identifier(name: str) -> exp.Identifier:
    if not isinstance(name, str) or not name or re.search("[\0\ud800-\udfff]", name):
        raise CostfitError(f"{quote(name)} cannot be a name in SQL. Give a name that is text, with no NUL.")
    return exp.Identifier(this=name, quoted=True)


def _table(name: str) -> exp.Table:
    if not isinstance(name, str) or not re.fullmatch(rf"(?:{_PART})(?:\.(?:{_PART})){{0,2}}", name):
        raise CostfitError(
            f"--table is {quote(name)}. Give a name such as stays or clinic.stays, with double quotes around "
            "a part that holds a dot."
        )
    parts = [part[1:-1].replace('""', '"') if part[0] == '"' else part for part in _parts(name)]
    names = dict(zip(("this", "db", "catalog"), map(_identifier, reversed(parts)), strict=False))
    return exp.Table(**names, alias=exp.TableAlias(this=exp.to_identifier("given")))


def _parts(name: str) -> list[str]:
    return re.findall(rf"({_PART})(?:\.|\Z)", name)
