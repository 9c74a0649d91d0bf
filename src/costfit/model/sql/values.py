"""Arithmetic and conditions on sqlglot's expressions.

Its own operators copy both sides, which takes quadratic time in a long sum. These share them.
"""

import math
from collections.abc import Iterable, Sequence
from functools import reduce
from typing import Any

from msgspec import Struct
from sqlglot import exp

from costfit.errors import CostfitError

# Terms between one pair of brackets. SQLite limits both the depth of a sum and the nesting of brackets.
TERMS_IN_A_BRACKET = 32
_BINDING = {exp.Or: 1, exp.And: 2, exp.Add: 4, exp.Sub: 4, exp.Mul: 5, exp.Div: 5}
_COMPARISON, _ATOM = 3, 6


class Value(Struct, frozen=True, eq=False):
    """One value for each row. A Python float is written as a double, and an int as a whole number."""

    node: Any

    def __add__(self, other: "Operand") -> "Value":
        return _binary(exp.Add, self, other)

    def __radd__(self, other: float) -> "Value":
        return _binary(exp.Add, other, self)

    def __sub__(self, other: "Operand") -> "Value":
        return _binary(exp.Sub, self, other)

    def __rsub__(self, other: float) -> "Value":
        return _binary(exp.Sub, other, self)

    def __mul__(self, other: "Operand") -> "Value":
        return _binary(exp.Mul, self, other)

    def __rmul__(self, other: float) -> "Value":
        return _binary(exp.Mul, other, self)

    def __truediv__(self, other: "Operand") -> "Value":
        return _binary(exp.Div, self, other, typed=True)

    def __rtruediv__(self, other: float) -> "Value":
        return _binary(exp.Div, other, self, typed=True)

    def __lt__(self, other: "Operand") -> "Value":
        return _binary(exp.LT, self, other)

    def __le__(self, other: "Operand") -> "Value":
        return _binary(exp.LTE, self, other)

    def __gt__(self, other: "Operand") -> "Value":
        return _binary(exp.GT, self, other)

    def __ge__(self, other: "Operand") -> "Value":
        return _binary(exp.GTE, self, other)

    def __and__(self, other: "Value") -> "Value":
        return _binary(exp.And, self, other)

    def __or__(self, other: "Value") -> "Value":
        return _binary(exp.Or, self, other)

    def __invert__(self) -> "Value":
        return Value(exp.Not(this=exp.Paren(this=self.node)))

    def equals(self, other: "Operand") -> "Value":
        return _binary(exp.EQ, self, other)

    def like(self, pattern: str) -> "Value":
        return Value(exp.Like(this=self.node, expression=exp.Literal.string(pattern)))

    def among(self, options: "Iterable[Operand]") -> "Value":
        return Value(exp.In(this=self.node, expressions=list(map(node_of, options))))

    def is_null(self) -> "Value":
        return Value(exp.Is(this=self.node, expression=exp.Null()))

    def otherwise(self, fallback: "Operand") -> "Value":
        return Value(exp.Coalesce(this=self.node, expressions=[node_of(fallback)]))


Operand = Value | float | None


def node_of(operand: Operand) -> Any:
    if isinstance(operand, Value):
        return operand.node
    if operand is None:
        return exp.Null()
    if not math.isfinite(operand):
        raise CostfitError("The model holds a number too large for SQL. Rescale its columns, and fit again.")
    digits = str(abs(operand)) if isinstance(operand, int) else repr(abs(float(operand)))
    # Without an exponent, DuckDB and SQL Server read a decimal of fixed precision.
    literal = exp.Literal.number(digits if isinstance(operand, int) or "e" in digits else f"{digits}e0")
    return exp.Neg(this=literal) if operand < 0 else literal


def _binding(node: Any) -> int:
    return _BINDING.get(type(node), _COMPARISON if isinstance(node, exp.Predicate) else _ATOM)


def _binary(kind: Any, left: Operand, right: Operand, **arguments: Any) -> Value:
    own, first, second = _BINDING.get(kind, _COMPARISON), node_of(left), node_of(right)
    first = exp.Paren(this=first) if _binding(first) < own else first
    second = exp.Paren(this=second) if _binding(second) <= own else second
    return Value(kind(this=first, expression=second, **arguments))


def double(operand: Operand) -> Value:
    return Value(exp.Cast(this=node_of(operand), to=exp.DataType(this=exp.DataType.Type.DOUBLE)))


def call(function: str, *arguments: Operand) -> Value:
    """A function that needs no translation."""
    return Value(exp.Anonymous(this=function, expressions=list(map(node_of, arguments))))


def exponential(value: Value) -> Value:
    return call("EXP", value)


def logarithm(value: Value) -> Value:
    return Value(exp.Ln(this=value.node))


def greatest(first: Value, *others: Operand) -> Value:
    """Only for values that are never NULL, which dialects treat differently."""
    return Value(exp.Greatest(this=first.node, expressions=list(map(node_of, others)), ignore_nulls=True))


def least(first: Value, *others: Operand) -> Value:
    """Only for values that are never NULL."""
    return Value(exp.Least(this=first.node, expressions=list(map(node_of, others)), ignore_nulls=True))


def case(
    branches: Sequence[tuple[Operand, Operand]], default: Operand = None, of: Value | None = None
) -> Value:
    """The result of the first branch whose condition holds or, with `of`, whose value equals it."""
    # PostgreSQL would add up a choice among literals as decimals, which is slow.
    if isinstance(default, float) and not any(isinstance(result, Value) for _, result in branches):
        default = double(default)
    if not branches:
        return Value(node_of(default))
    ifs = [exp.If(this=node_of(when), true=node_of(result)) for when, result in branches]
    fallback = None if default is None else node_of(default)
    return Value(exp.Case(this=None if of is None else of.node, ifs=ifs, default=fallback))


def total(terms: Sequence[Value]) -> Value:
    while len(terms) > TERMS_IN_A_BRACKET:
        starts = range(0, len(terms), TERMS_IN_A_BRACKET)
        terms = [total(terms[start : start + TERMS_IN_A_BRACKET]) for start in starts]
    return reduce(Value.__add__, terms) if terms else double(0.0)
