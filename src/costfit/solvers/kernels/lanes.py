"""Lanes: a dozen or more numbers that a kernel treats as one, held in vector registers.

The fit on all rows and the fits of ten folds read the same rows. With one fit in each lane, a cell of
X is loaded once and serves them all. Lanes add, subtract, multiply and divide like numbers, also
with numbers; LLVM maps them to whatever vector instructions the machine has.

Lanes take their precision from the table that they are loaded from, so one kernel serves both.
"""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import extending, types
from numba.core import cgutils
from numba.extending import models, overload, register_model

from costfit.support.arrays import Floats, Ints

LANES = 12
"""The most fits in one pass, and the width of a table in double precision."""
SINGLE_LANES = 16
"""The width of a table in single precision: a row is then one cache line."""

Lanes = Any  # exists only inside compiled code
intrinsic: Any = extending.intrinsic  # its stub counts the typing context among the arguments


def in_lanes(values: Floats | Ints, single: bool = False) -> Floats:
    """`values`, whose first axis runs over at most LANES fits, as tables with a fit in each lane."""
    width, kind = (SINGLE_LANES, np.float32) if single else (LANES, np.float64)
    tables = np.zeros((*values.shape[1:], width), kind)
    tables[..., : len(values)] = values.transpose(*range(1, values.ndim), 0)
    return tables


class _LanesType(types.Type):
    def __init__(self, dtype: Any) -> None:
        super().__init__(f"Lanes({dtype})")
        self.dtype = dtype


def _vector_types(kind: Any) -> list[Any]:
    if kind.dtype == types.int32:
        return [ir.VectorType(ir.IntType(32), SINGLE_LANES)]
    if kind.dtype == types.float32:
        return [ir.VectorType(ir.FloatType(), SINGLE_LANES)]
    return [ir.VectorType(ir.DoubleType(), width) for width in (8, LANES - 8)]


register_model(_LanesType)(
    lambda manager, kind: models.PrimitiveModel(manager, kind, ir.LiteralStructType(_vector_types(kind)))
)


def _vectors(context: Any, builder: Any, value: Any, kind: Any, lanes: _LanesType) -> list[Any]:
    """The vectors that make up lanes, or that repeat one number in every lane."""
    if kind == lanes:
        return [builder.extract_value(value, index) for index in range(len(value.type))]
    number, word, vectors = context.cast(builder, value, kind, lanes.dtype), ir.IntType(32), []
    for vector in _vector_types(lanes):
        first = builder.insert_element(vector(ir.Undefined), number, word(0))
        vectors.append(builder.shuffle_vector(first, first, ir.VectorType(word, vector.count)(None)))
    return vectors


def _lanewise(emit: Callable[..., Any], *kinds: Any) -> tuple[Any, Any]:
    """The signature and code of an operation that `emit` writes for one vector of each argument."""
    lanes = next(kind for kind in kinds if isinstance(kind, _LanesType))

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        arguments = [_vectors(context, builder, *pair, lanes) for pair in zip(values, kinds, strict=True)]
        results = [emit(builder, *each) for each in zip(*arguments, strict=True)]
        return cgutils.make_anonymous_struct(builder, results)

    return lanes(*kinds), generate


def _unary(emit: Callable[..., Any]) -> Any:
    return intrinsic(lambda typing, a: _lanewise(emit, a))


def _choice(comparison: str) -> Any:
    def emit(builder: Any, a: Any, b: Any, then: Any, otherwise: Any) -> Any:
        return builder.select(builder.fcmp_ordered(comparison, a, b), then, otherwise)

    return intrinsic(lambda typing, a, b, then, otherwise: _lanewise(emit, a, b, then, otherwise))


def _layout(vector: Any) -> tuple[int, int, int]:
    """The bits of each float in a vector, those of its fraction, and the bias of its exponent."""
    return (32, 23, 127) if vector.type.element == ir.FloatType() else (64, 52, 1023)


def _llvm_function(name: str) -> Callable[..., Any]:
    def emit(builder: Any, vector: Any) -> Any:
        kind = ir.FunctionType(vector.type, [vector.type])
        full_name = f"llvm.{name}.v{vector.type.count}f{_layout(vector)[0]}"
        return builder.call(cgutils.get_or_insert_function(builder.module, kind, full_name), [vector])

    return emit


def _emit_power_of_two(builder: Any, whole: Any) -> Any:
    """2ᵏ, by writing k into a float's exponent bits."""
    (bits, fraction, bias), count = _layout(whole), whole.type.count
    words = ir.VectorType(ir.IntType(bits), count)
    exponent = builder.sext(builder.fptosi(whole, ir.VectorType(ir.IntType(32), count)), words)
    biased = builder.add(exponent, words([bias] * count))
    return builder.bitcast(builder.shl(biased, words([fraction] * count)), whole.type)


def _emit_exponent(builder: Any, vector: Any) -> Any:
    """⌊log₂ x⌋ for x > 0, read from a float's exponent bits."""
    (bits, fraction, bias), count = _layout(vector), vector.type.count
    words, halves = ir.VectorType(ir.IntType(bits), count), ir.VectorType(ir.IntType(32), count)
    biased = builder.trunc(builder.lshr(builder.bitcast(vector, words), words([fraction] * count)), halves)
    return builder.sitofp(builder.sub(biased, halves([bias] * count)), vector.type)


def _emit_add_pairs(builder: Any, total: Any, a: Any, b: Any) -> Any:
    """In the form that LLVM turns into one instruction, where the machine has one."""
    count = 2 * total.type.count
    halves, words = (ir.VectorType(ir.IntType(bits), count) for bits in (16, 32))
    products = builder.mul(*(builder.sext(builder.bitcast(each, halves), words) for each in (a, b)))
    even, odd = (
        builder.shuffle_vector(products, products, total.type(list(range(k, count, 2)))) for k in (0, 1)
    )
    return builder.add(total, builder.add(even, odd))


def _define_operator(symbols: tuple[Any, ...], emit: Callable[..., Any]) -> None:
    @intrinsic
    def operation(typing: Any, a: Any, b: Any) -> Any:
        return _lanewise(emit, a, b)

    for symbol in symbols:
        overload(symbol)(
            lambda a, b: (lambda a, b: operation(a, b)) if _LanesType in (type(a), type(b)) else None
        )


_define_operator((operator.add, operator.iadd), ir.IRBuilder.fadd)
_define_operator((operator.sub,), ir.IRBuilder.fsub)
_define_operator((operator.mul,), ir.IRBuilder.fmul)
_define_operator((operator.truediv,), ir.IRBuilder.fdiv)

magnitude = _unary(_llvm_function("fabs"))
square_root = _unary(_llvm_function("sqrt"))
if_above = _choice(">")  # if_above(a, b, then, otherwise)
if_equal = _choice("==")
nearest_whole = _unary(_llvm_function("rint"))
power_of_two = _unary(_emit_power_of_two)
exponent = _unary(_emit_exponent)
# total + a₀·b₀ + a₁·b₁, where each 32-bit integer of a and b holds a pair of 16 bits each
add_pairs = intrinsic(lambda typing, total, a, b: _lanewise(_emit_add_pairs, total, a, b))


@intrinsic
def repeat(typing: Any, number: Any, like: Any) -> Any:
    """One number in every lane, in the precision of a table or of other lanes."""
    lanes = _LanesType(like.dtype)

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return cgutils.make_anonymous_struct(builder, _vectors(context, builder, values[0], number, lanes))

    return lanes(number, like), generate


@intrinsic
def any_nonzero(typing: Any, lanes: Any) -> Any:
    """Whether some lane holds anything but 0."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        found = cgutils.false_bit
        for vector in _vectors(context, builder, values[0], lanes, lanes):
            bits = ir.IntType(vector.type.count)
            mask = builder.bitcast(builder.fcmp_unordered("!=", vector, vector.type(None)), bits)
            found = builder.or_(found, builder.icmp_unsigned("!=", mask, bits(0)))
        return found

    return types.boolean(lanes), generate


@intrinsic
def by_precision(typing: Any, like: Any, double: Any, single: Any) -> Any:
    """One of two values, chosen while compiling by the precision of a table or of lanes."""
    index, kind = (2, single) if like.dtype == types.float32 else (1, double)
    return kind(like, double, single), lambda context, builder, signature, values: values[index]


def _addresses(context: Any, builder: Any, signature: Any, values: Any) -> list[Any]:
    table = signature.args[0]
    vectors, start = _vector_types(table), context.make_array(table)(context, builder, values[0]).data
    row = context.cast(builder, values[1], signature.args[1], types.intp)
    at, addresses = builder.gep(start, [builder.mul(row, row.type(sum(v.count for v in vectors)))]), []
    for vector in vectors:
        addresses.append(builder.bitcast(at, vector.as_pointer()))
        at = builder.gep(at, [row.type(vector.count)])
    return addresses


@intrinsic
def load(typing: Any, table: Any, row: Any) -> Any:
    """One row of a C-ordered table that is LANES wide, or SINGLE_LANES in single precision."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        pairs = zip(_addresses(context, builder, signature, values), _vector_types(table), strict=True)
        vectors = [builder.load(at, align=4, typ=vector) for at, vector in pairs]
        return cgutils.make_anonymous_struct(builder, vectors)

    return _LanesType(table.dtype)(table, row), generate


@intrinsic
def store(typing: Any, table: Any, row: Any, lanes: Any) -> Any:
    """Overwrite one row of such a table."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        for index, address in enumerate(_addresses(context, builder, signature, values)):
            builder.store(builder.extract_value(values[2], index), address, align=4)

    return (types.void(table, row, lanes), generate) if lanes == _LanesType(table.dtype) else None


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
