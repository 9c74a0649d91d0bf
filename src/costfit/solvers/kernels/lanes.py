"""Lanes: twelve numbers that a kernel treats as one, held in vector registers.

The fit on all rows and the fits of ten folds read the same rows. With one fit in each lane, a cell of
X is loaded once and serves them all. Lanes add, subtract, multiply and divide like numbers, also
with numbers; LLVM maps them to whatever vector instructions the machine has.
"""

import math
import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import extending, types
from numba.core import cgutils
from numba.extending import models, overload, register_model

from costfit.solvers.kernels.compiling import subroutine

_WIDTH, _VECTORS = 4, 3  # four floats fill a 256-bit register, and three registers hold eleven fits
LANES = _WIDTH * _VECTORS

_VECTOR = ir.VectorType(ir.DoubleType(), _WIDTH)
_BUNDLE = ir.ArrayType(_VECTOR, _VECTORS)

Lanes = Any  # exists only inside compiled code
intrinsic: Any = extending.intrinsic  # its stub counts the typing context among the arguments


class _LanesType(types.Type):
    pass


_lanes = _LanesType("Lanes")
register_model(_LanesType)(lambda manager, kind: models.PrimitiveModel(manager, kind, _BUNDLE))


def _vectors(context: Any, builder: Any, value: Any, kind: Any) -> list[Any]:
    """The vectors that make up lanes, or that repeat one number in every lane."""
    if kind == _lanes:
        return [builder.extract_value(value, index) for index in range(_VECTORS)]
    number = context.cast(builder, value, kind, types.float64)
    first = builder.insert_element(_VECTOR(ir.Undefined), number, ir.IntType(32)(0))
    return [builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), _WIDTH)(None))] * _VECTORS


def _lanewise(emit: Callable[..., Any], *kinds: Any) -> tuple[Any, Any]:
    """The signature and code of an operation that `emit` writes for one vector of each argument."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        arguments = [_vectors(context, builder, *pair) for pair in zip(values, signature.args, strict=True)]
        return cgutils.pack_array(builder, [emit(builder, *each) for each in zip(*arguments, strict=True)])

    return _lanes(*kinds), generate


def _unary(emit: Callable[..., Any]) -> Any:
    return intrinsic(lambda typing, a: _lanewise(emit, a))


def _binary(emit: Callable[..., Any]) -> Any:
    return intrinsic(lambda typing, a, b: _lanewise(emit, a, b))


def _choice(comparison: str) -> Any:
    def emit(builder: Any, a: Any, b: Any, then: Any, otherwise: Any) -> Any:
        return builder.select(builder.fcmp_ordered(comparison, a, b), then, otherwise)

    return intrinsic(lambda typing, a, b, then, otherwise: _lanewise(emit, a, b, then, otherwise))


def _llvm_function(name: str) -> Callable[..., Any]:
    def emit(builder: Any, vector: Any) -> Any:
        kind = ir.FunctionType(_VECTOR, [_VECTOR])
        function = cgutils.get_or_insert_function(builder.module, kind, f"llvm.{name}.v{_WIDTH}f64")
        return builder.call(function, [vector])

    return emit


def _emit_power_of_two(builder: Any, whole: Any) -> Any:
    """2ᵏ, by writing k into a float's exponent bits."""
    words = ir.VectorType(ir.IntType(64), _WIDTH)
    exponent = builder.sext(builder.fptosi(whole, ir.VectorType(ir.IntType(32), _WIDTH)), words)
    biased = builder.add(exponent, words([1023] * _WIDTH))
    return builder.bitcast(builder.shl(biased, words([52] * _WIDTH)), _VECTOR)


def _define_operator(symbols: tuple[Any, ...], emit: Callable[..., Any]) -> None:
    operation = _binary(emit)
    for symbol in symbols:
        overload(symbol)(lambda a, b: (lambda a, b: operation(a, b)) if _lanes in (a, b) else None)


_define_operator((operator.add, operator.iadd), ir.IRBuilder.fadd)
_define_operator((operator.sub,), ir.IRBuilder.fsub)
_define_operator((operator.mul,), ir.IRBuilder.fmul)
_define_operator((operator.truediv,), ir.IRBuilder.fdiv)

repeat = _unary(lambda builder, vector: vector)
magnitude = _unary(_llvm_function("fabs"))
if_above = _choice(">")  # if_above(a, b, then, otherwise)
if_equal = _choice("==")
_nearest_whole = _unary(_llvm_function("rint"))
_power_of_two = _unary(_emit_power_of_two)


def _addresses(context: Any, builder: Any, signature: Any, values: Any) -> list[Any]:
    start = context.make_array(signature.args[0])(context, builder, values[0]).data
    row = context.cast(builder, values[1], signature.args[1], types.intp)
    first = builder.gep(builder.bitcast(start, _BUNDLE.as_pointer()), [row])
    return [cgutils.gep_inbounds(builder, first, 0, index) for index in range(_VECTORS)]


@intrinsic
def load(typing: Any, table: Any, row: Any) -> Any:
    """One row of a C-ordered table of floats that is LANES wide."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        addresses = _addresses(context, builder, signature, values)
        return cgutils.pack_array(builder, [builder.load(at, align=8, typ=_VECTOR) for at in addresses])

    return _lanes(table, row), generate


@intrinsic
def store(typing: Any, table: Any, row: Any, lanes: Any) -> Any:
    """Overwrite one row of such a table."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        for index, address in enumerate(_addresses(context, builder, signature, values)):
            builder.store(builder.extract_value(values[2], index), address, align=8)

    return types.void(table, row, lanes), generate


@intrinsic
def prefetch(typing: Any, array: Any, index: Any) -> Any:
    """Start to fetch array[index] from memory, and do not wait. An index out of range is harmless."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        start = context.make_array(signature.args[0])(context, builder, values[0]).data
        address, word = builder.bitcast(builder.gep(start, [values[1]]), cgutils.voidptr_t), ir.IntType(32)
        kind = ir.FunctionType(ir.VoidType(), [address.type, word, word, word])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        to_read, second_cache, as_data = word(0), word(2), word(1)
        builder.call(function, [address, to_read, second_cache, as_data])

    return types.void(array, types.intp), generate


_LOG_2 = math.log(2)
_EXP_SERIES = tuple(1 / math.factorial(power) for power in range(12, -1, -1))
_EXPM1_SERIES = _EXP_SERIES[1:-1]
_ATANH_SERIES = tuple(2 / (2 * power + 1) for power in range(9, -1, -1))


@subroutine
def exp_minus(x: Lanes) -> Lanes:
    """e⁻ˣ for x ≥ 0, as 2ᵏ·eʳ with |r| ≤ log(2) / 2, where 13 terms of the series reach rounding."""
    x = if_above(x, 700.0, 700.0, x)
    k = _nearest_whole(x * (-1 / _LOG_2))
    r = k * -_LOG_2 - x
    total = repeat(_EXP_SERIES[0])
    for term in _EXP_SERIES[1:]:
        total = total * r + term
    return total * _power_of_two(k)


@subroutine
def exp_less(x: Lanes, one: float, most: float) -> Lanes:
    """eˣ − `one`, which is 0 or 1, with x held to `most`. Near x = 0, eˣ − 1 keeps its digits."""
    x = if_above(x, most, most, if_above(x, -700.0, x, -700.0))
    k = _nearest_whole(x * (1 / _LOG_2))
    r = x - k * _LOG_2
    total = repeat(_EXP_SERIES[0])
    for term in _EXPM1_SERIES:
        total = total * r + term
    total = total * r
    return if_equal(k, 0.0 if one else 0.5, total, (total + 1.0) * _power_of_two(k) - one)


@subroutine
def log_one_plus(x: Lanes) -> Lanes:
    """log(1 + x) for 0 ≤ x ≤ 1, by the series of 2·atanh; past √2, 1 + x is halved first."""
    turn = math.sqrt(2) - 1
    t = (x - if_above(x, turn, 1.0, 0.0)) / (x + if_above(x, turn, 3.0, 2.0))
    square, total = t * t, repeat(_ATANH_SERIES[0])
    for term in _ATANH_SERIES[1:]:
        total = total * square + term
    return total * t + if_above(x, turn, _LOG_2, 0.0)
