"""A vector of LANES float32 values for kernels, with `+ - * /`, loads and stores.

LLVM maps it to whatever registers the processor has (AVX2, AVX-512, NEON). Loads and stores stop
at the end of their row, so `for j in range(0, len(row), LANES)` suits rows of any length. A
contiguous array of more dimensions counts as one long row. Every row must be contiguous.
"""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils, imputils
from numba.extending import lower_builtin, models, register_model, type_callable

from moby_rnn.kernels.jit import Function, emitter
from moby_rnn.kernels.processor import FEATURES

LANES = 32 if "+avx512f" in FEATURES else 16  # two registers on x86, four on Arm
SUMMED = 16  # lanes that hold a running sum, on every processor
LINE = 16  # floats in a cache line

Vec = Any  # for annotations: the type exists only in compiled code
VECTOR = ir.VectorType(ir.FloatType(), LANES)
_INT = ir.IntType(32)
_INTS = ir.VectorType(_INT, LANES)


class _VecType(types.Type):
    pass


vec = _VecType("Vec")
register_model(_VecType)(lambda manager, kind: models.PrimitiveModel(manager, kind, VECTOR))


def aligned(shape: int | tuple[int, ...]) -> np.ndarray:
    """Return float32 zeros that start on a cache line."""
    size = int(np.prod(shape))
    raw = np.zeros(size + LINE, np.float32)
    skip = -raw.ctypes.data // 4 % LINE
    return raw[skip : skip + size].reshape(shape)


def broadcast(builder: ir.IRBuilder, scalar: ir.Value, lanes: int = LANES) -> ir.Value:
    """Emit a vector with `scalar` in each lane."""
    empty = ir.VectorType(scalar.type, lanes)(ir.Undefined)
    first = builder.insert_element(empty, scalar, _INT(0))
    return builder.shuffle_vector(first, empty, ir.VectorType(_INT, lanes)(0))


def _first_lanes(builder: ir.IRBuilder, count: ir.Value, lanes: int) -> ir.Value:
    limit = broadcast(builder, builder.trunc(count, _INT), lanes)
    return builder.icmp_signed("<", limit.type(list(range(lanes))), limit)


def _half(builder: ir.IRBuilder, x: ir.Value, first: int) -> ir.Value:
    lanes = list(range(first, first + LANES // 2))
    return builder.shuffle_vector(x, x, ir.VectorType(_INT, len(lanes))(lanes))


def call(builder: ir.IRBuilder, name: str, result: ir.Type, *args: ir.Value) -> ir.Value:
    """Emit a call to an LLVM intrinsic; `{}` in its name stands for the vector that it returns."""
    kind = ir.FunctionType(result, [arg.type for arg in args])
    name = name.format(f"v{getattr(result, 'count', 0)}f32")
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), args)


def emit_load(builder: ir.IRBuilder, at: ir.Value, count: ir.Value, fill: ir.Value) -> ir.Value:
    """Emit a load of at most `count` floats; the other lanes come from `fill`."""
    kind, size = fill.type, fill.type.count
    at, result = builder.bitcast(at, kind.as_pointer()), cgutils.alloca_once(builder, kind)
    with builder.if_else(builder.icmp_signed(">=", count, count.type(size)), True) as (full, part):
        with full:
            builder.store(builder.load(at, align=4), result)
        with part:
            mask = _first_lanes(builder, count, size)
            value = call(builder, "llvm.masked.load.{}.p0", kind, at, _INT(4), mask, fill)
            builder.store(value, result)
    return builder.load(result)


def emit_store(builder: ir.IRBuilder, at: ir.Value, count: ir.Value, value: ir.Value) -> None:
    """Emit a store of at most `count` floats. It masks one half at most: on AMD that is slow."""
    size = value.type.count
    place = builder.bitcast(at, value.type.as_pointer())
    with builder.if_else(builder.icmp_signed(">=", count, count.type(size)), True) as (full, part):
        with full:
            builder.store(value, place, align=4)
        with part, builder.if_then(builder.icmp_signed(">", count, count.type(0))):
            if size < LANES:
                mask = _first_lanes(builder, count, size)
                name = f"llvm.masked.store.v{size}f32.p0"
                call(builder, name, ir.VoidType(), value, place, _INT(4), mask)
            else:
                for first in 0, LANES // 2:
                    rest = builder.gep(at, [_INT(first)]), builder.sub(count, count.type(first))
                    emit_store(builder, *rest, _half(builder, value, first))


def emit_prefetch(builder: ir.IRBuilder, at: ir.Value) -> None:
    """Emit a hint that the cache line at this address will soon be needed."""
    call(builder, "llvm.prefetch.p0", ir.VoidType(), at, _INT(0), _INT(2), _INT(1))


def _operand(context: Any, builder: ir.IRBuilder, kind: types.Type, value: ir.Value) -> Any:
    """Numbers become vectors, and never widen them to float64. Arrays become (data, size)."""
    if isinstance(kind, types.Array):
        row = context.make_array(kind)(context, builder, value)
        return row.data, row.nitems
    if isinstance(kind, types.Float):
        return broadcast(builder, context.cast(builder, value, kind, types.float32))
    if isinstance(kind, types.Integer):
        return context.cast(builder, value, kind, types.intp)
    return value


def _accepts(kind: types.Type) -> bool:
    if isinstance(kind, types.Array):
        return kind.dtype == types.float32 and (kind.layout == "C" or kind.ndim == 1)
    return kind == vec or isinstance(kind, types.Number)


def primitive(result: types.Type) -> Callable[[Function], Function]:
    """Turn a function that emits LLVM code into an operation that kernels can call."""

    def register(emit: Function) -> Function:
        def typer(a: Any, b: Any = None, c: Any = None) -> types.Type | None:
            return result if all(_accepts(kind) for kind in (a, b, c) if kind is not None) else None

        def lower(context: Any, builder: ir.IRBuilder, sig: Any, args: Any) -> ir.Value:
            pairs = zip(sig.args, args, strict=True)
            value = emit(builder, *(_operand(context, builder, *pair) for pair in pairs))
            return context.get_dummy_value() if result == types.none else value

        type_callable(emit)(lambda context: typer)
        lower_builtin(emit, types.VarArg(types.Any))(lower)
        return emit

    return register


def _arithmetic(operation: Function, instruction: str) -> None:
    def typer(a: types.Type, b: types.Type) -> types.Type | None:
        floats = all(kind == vec or isinstance(kind, types.Float) for kind in (a, b))
        return vec if floats and vec in (a, b) else None

    def lower(context: Any, builder: ir.IRBuilder, sig: Any, args: Any) -> ir.Value:
        a, b = (_operand(context, builder, *pair) for pair in zip(sig.args, args, strict=True))
        return getattr(builder, instruction)(a, b)

    type_callable(operation)(lambda context: typer)
    for kinds in ((_VecType, _VecType), (_VecType, types.Float), (types.Float, _VecType)):
        lower_builtin(operation, *kinds)(lower)


_arithmetic(operator.add, "fadd")
_arithmetic(operator.iadd, "fadd")
_arithmetic(operator.sub, "fsub")
_arithmetic(operator.mul, "fmul")
_arithmetic(operator.imul, "fmul")
_arithmetic(operator.truediv, "fdiv")


@emitter
def blocks(context: Any, row: Any, count: Any, width: Any) -> Any:
    """blocks(row, count, width): the first `count` slices of a row, which must all exist.

    Unlike Python's slices, these are known to be equally long, so a loop tests for their end once.
    """

    def emit(context: Any, builder: ir.IRBuilder, sig: Any, args: Any) -> ir.Value:
        width, parts = args[2], []
        for n in range(count.literal_value):
            part = context.make_array(row)(context, builder, args[0])
            part.data = builder.gep(part.data, [builder.mul(width, width.type(n))])
            part.nitems, part.shape = width, cgutils.pack_array(builder, [width])
            parts.append(part._getvalue())
        views = context.make_tuple(builder, sig.return_type, parts)
        return imputils.impl_ret_borrowed(context, builder, sig.return_type, views)

    return types.UniTuple(row, count.literal_value)(row, count, types.intp), emit


@primitive(vec)
def splat(builder: ir.IRBuilder, x: Vec) -> Vec:
    """splat(x): the float x in each lane."""
    return x


@primitive(vec)
def load(builder: ir.IRBuilder, row: Any, j: Any, fill: Vec = None) -> Vec:
    """load(row, j[, fill]): row[j : j + LANES], with `fill` (or 0) past the row's end."""
    data, length = row
    return emit_load(builder, builder.gep(data, [j]), builder.sub(length, j), fill or VECTOR(0))


@primitive(vec)
def load_whole(builder: ir.IRBuilder, array: Any, j: Any) -> Vec:
    """load_whole(array, j): array.flat[j : j + LANES], which must all exist."""
    return builder.load(builder.bitcast(builder.gep(array[0], [j]), VECTOR.as_pointer()), align=4)


@primitive(vec)
def load_one(builder: ir.IRBuilder, row: Any, j: Any) -> Vec:
    """load_one(row, j): row[j] in each lane. Unlike indexing, it has no test for j < 0."""
    return broadcast(builder, builder.load(builder.gep(row[0], [j])))


@primitive(types.none)
def store(builder: ir.IRBuilder, row: Any, j: Any, x: Vec) -> None:
    """store(row, j, x): row[j : j + LANES] = x, as far as the row goes."""
    data, length = row
    emit_store(builder, builder.gep(data, [j]), builder.sub(length, j), x)


@primitive(types.none)
def store_whole(builder: ir.IRBuilder, array: Any, j: Any, x: Vec) -> None:
    """store_whole(array, j, x): array.flat[j : j + LANES] = x, which must all exist."""
    builder.store(x, builder.bitcast(builder.gep(array[0], [j]), VECTOR.as_pointer()), align=4)


@primitive(types.none)
def prefetch(builder: ir.IRBuilder, array: Any, j: Any) -> None:
    """prefetch(array, j): start to bring array.flat[j], which need not exist, into the cache."""
    emit_prefetch(builder, builder.gep(array[0], [j]))


@primitive(vec)
def fma(builder: ir.IRBuilder, a: Vec, b: Vec, c: Vec) -> Vec:
    """fma(a, b, c): a·b + c, rounded once. Nothing else is ever fused."""
    return call(builder, "llvm.fmuladd.{}", VECTOR, a, b, c)


@primitive(vec)
def at_least(builder: ir.IRBuilder, x: Vec, low: Vec) -> Vec:
    """at_least(x, low): the larger in each lane. A NaN in x stays."""
    return builder.select(builder.fcmp_ordered(">", low, x), low, x)


@primitive(vec)
def at_most(builder: ir.IRBuilder, x: Vec, high: Vec) -> Vec:
    """at_most(x, high): the smaller in each lane. A NaN in x stays."""
    return builder.select(builder.fcmp_ordered("<", high, x), high, x)


@primitive(vec)
def exceeds(builder: ir.IRBuilder, x: Vec, y: Vec) -> Vec:
    """exceeds(x, y): 1 where x > y, else 0."""
    return builder.select(builder.fcmp_ordered(">", x, y), VECTOR(1), VECTOR(0))


@primitive(vec)
def sqrt(builder: ir.IRBuilder, x: Vec) -> Vec:
    """sqrt(x)."""
    return call(builder, "llvm.sqrt.{}", VECTOR, x)


@primitive(vec)
def nearest(builder: ir.IRBuilder, x: Vec) -> Vec:
    """nearest(x): the nearest whole numbers."""
    return call(builder, "llvm.rint.{}", VECTOR, x)


@primitive(vec)
def power_of_two(builder: ir.IRBuilder, n: Vec) -> Vec:
    """power_of_two(n): 2^n, for whole n from -126 to 127."""
    biased = builder.bitcast(builder.fadd(n, VECTOR(2**23 + 127)), _INTS)  # n + 127, in low bits
    return builder.bitcast(builder.shl(biased, _INTS(23)), VECTOR)


@primitive(vec)
def exponent(builder: ir.IRBuilder, x: Vec) -> Vec:
    """exponent(x): e, where a positive x is m·2^e with 1 ≤ m < 2."""
    biased = builder.lshr(builder.bitcast(x, _INTS), _INTS(23))
    return builder.sitofp(builder.sub(biased, _INTS(127)), VECTOR)


@primitive(vec)
def mantissa(builder: ir.IRBuilder, x: Vec) -> Vec:
    """mantissa(x): m, where a positive x is m·2^e with 1 ≤ m < 2."""
    fraction = builder.and_(builder.bitcast(x, _INTS), _INTS(2**23 - 1))
    return builder.bitcast(builder.or_(fraction, _INTS(127 << 23)), VECTOR)


def _turned(builder: ir.IRBuilder, x: Vec, by: int) -> Vec:
    return builder.shuffle_vector(x, x, _INTS([(lane + by) % LANES for lane in range(LANES)]))


def _fold(builder: ir.IRBuilder, x: Vec, combine: Function, lanes: int) -> ir.Value:
    while lanes := lanes // 2:
        x = combine(x, _turned(builder, x, lanes))
    return builder.extract_element(x, _INT(0))


@primitive(vec)
def accumulate(builder: ir.IRBuilder, sums: Vec, x: Vec) -> Vec:
    """accumulate(sums, x): add a row's next vector, in an order that does not depend on LANES."""
    for first in range(0, LANES, SUMMED):
        sums = builder.fadd(sums, _turned(builder, x, first))
    return sums


@primitive(types.float32)
def total(builder: ir.IRBuilder, sums: Vec) -> ir.Value:
    """total(sums): the sum of all that `accumulate` was given."""
    return _fold(builder, sums, builder.fadd, SUMMED)


@primitive(types.float32)
def largest(builder: ir.IRBuilder, x: Vec) -> ir.Value:
    """largest(x): the greatest lane."""
    return _fold(builder, x, lambda a, b: at_least(builder, a, b), LANES)
