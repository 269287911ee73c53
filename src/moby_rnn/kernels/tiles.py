"""The innermost loop of a matrix product: a few rows and panels of the result, held in registers.

    tile(out, a, w, base, i, p, k, depth):   out = base + a[:, :depth] · W[k : k + depth]

It covers the rows from i and the panels from p, where `w` is W cut into panels of LANES columns.
A `base` of one row serves every row, and a base of none is zero. All rows must be contiguous.
Each sum runs in the order of k, so the shape of a tile cannot change it.
"""

from itertools import product
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils

from moby_rnn.kernels.bfloat import emit_pair_product
from moby_rnn.kernels.jit import Function, emitter
from moby_rnn.kernels.simd import LANES, LINE, broadcast, call, emit_load, emit_prefetch, emit_store

ROOMY = LANES == 32  # whether the registers hold the sums of eight rows, or panels
_UNROLL = 4
_HALF = LANES // 2  # of a panel: a tile at the right edge may need only the first
_SUM = ir.VectorType(ir.FloatType(), _HALF)
_INDEX = cgutils.intp_t
Pointers = list[ir.Value]
Sums = dict[tuple[int, int], ir.Value]  # by row and half panel


def _pointers(
    builder: ir.IRBuilder, data: ir.Value, stride: ir.Value, first: ir.Value, count: int
) -> Pointers:
    """To `count` rows from row `first`. Stepping is quicker than indexing each of them."""
    at = builder.gep(builder.bitcast(data, cgutils.voidptr_t), [builder.mul(first, stride)])
    found = []
    for _ in range(count):
        found.append(builder.bitcast(at, data.type))
        at = builder.gep(at, [stride])
    return found


def _add_term(
    builder: ir.IRBuilder, paired: bool, sums: Sums, a: Pointers, w: Pointers, *at: ir.Value
) -> None:
    """sums[r, c] += a[r][at[0]] · w[c][at[1] : at[1] + _HALF]"""
    places = [builder.bitcast(builder.gep(half, at[1:]), _SUM.as_pointer()) for half in w]
    vectors = [builder.load(place, align=4) for place in places]
    factors = [broadcast(builder, builder.load(builder.gep(row, at[:1])), _HALF) for row in a]
    for (r, c), total in sums.items():
        terms = factors[r], vectors[c], builder.load(total)
        more = (
            emit_pair_product(builder, *terms)
            if paired
            else call(builder, "llvm.fmuladd.{}", _SUM, *terms)
        )
        builder.store(more, total)


def _sums(
    builder: ir.IRBuilder,
    a: Pointers,
    w: Pointers,
    a_step: int,
    depth: Any,
    unroll: int,
    paired: bool,
) -> Sums:
    """Emit the loop over k. The terms of a row of `a` are `a_step` floats apart."""
    cells = product(range(len(a)), range(len(w)))
    sums = {cell: cgutils.alloca_once_value(builder, _SUM(0)) for cell in cells}
    rest = builder.sub(depth, builder.urem(depth, _INDEX(unroll)))
    for first, last, step in (_INDEX(0), rest, unroll), (rest, depth, 1):
        with cgutils.for_range_slice(builder, first, last, _INDEX(step)) as (index, _):
            for n in range(step):
                k = builder.add(index, _INDEX(n))
                in_a, in_w = builder.mul(k, _INDEX(a_step)), builder.mul(k, _INDEX(LANES))
                _add_term(builder, paired, sums, a, w, in_a, in_w)
    return sums


def _write(
    builder: ir.IRBuilder, sums: Sums, out: Pointers, base: Pointers, based: Any, width: ir.Value
) -> None:
    """Store `width` columns of the sums, plus those of `base` if the tile is `based` on any."""

    def place(rows: Pointers, r: int, c: int) -> tuple[ir.Value, ir.Value]:
        return builder.gep(rows[r], [_INDEX(c * _HALF)]), builder.sub(width, _INDEX(c * _HALF))

    with builder.if_then(based):
        for cell, total in sums.items():
            before = emit_load(builder, *place(base, *cell), _SUM(0))
            builder.store(builder.fadd(before, builder.load(total)), total)
    for cell, total in sums.items():
        emit_store(builder, *place(out, *cell), builder.load(total))


def tile(rows: int, panels: int, *, transposed: bool = False, paired: bool = False) -> Function:
    """Build a tile for kernels to call. If `transposed`, its `a` is a panel (K, LANES) of aᵀ.

    If `paired`, each word of `a` and `w` holds two terms: see bfloat.py.
    """

    def emit(context: Any, builder: ir.IRBuilder, sig: Any, args: Any) -> ir.Value:
        out, a, w, base = (
            context.make_array(sig.args[n])(context, builder, args[n]) for n in range(4)
        )
        i, p, start, depth = args[4:]
        get, column = builder.extract_value, builder.mul(p, _INDEX(LANES))
        targets = _pointers(builder, builder.gep(out.data, [column]), get(out.strides, 0), i, rows)
        row_bytes = _INDEX(4) if transposed else get(a.strides, 0)
        left = _pointers(builder, a.data, row_bytes, i, rows)
        first = builder.gep(w.data, [builder.mul(start, _INDEX(LANES))])
        right = _pointers(builder, first, get(w.strides, 0), p, panels)
        halves = [builder.gep(panel, [_INDEX(j)]) for panel in right for j in (0, _HALF)]
        width, whole = builder.sub(get(out.shape, 1), column), _INDEX(panels * LANES)
        for c in range(2, len(halves)):  # a half past the last repeats the first, and is not stored
            exists = builder.icmp_signed(">", width, _INDEX(c * _HALF))
            halves[c] = builder.select(exists, halves[c], halves[0])
        for target, j in product(targets, range(0, LANES, LINE)):
            emit_prefetch(builder, builder.gep(target, [_INDEX(j)]))

        def write(sums: Sums, width: ir.Value) -> None:
            height = get(base.shape, 0)
            based, many = (builder.icmp_signed(">", height, _INDEX(n)) for n in (0, 1))
            stride = builder.select(many, get(base.strides, 0), _INDEX(0))
            sources = _pointers(builder, builder.gep(base.data, [column]), stride, i, rows)
            _write(builder, sums, targets, sources, based, width)

        a_step, half = LANES if transposed else 1, _INDEX(panels * _HALF)
        with builder.if_else(builder.icmp_signed(">", width, half), True) as (wide, narrow):
            with wide:
                sums = _sums(builder, left, halves, a_step, depth, _UNROLL, paired)
                with builder.if_else(builder.icmp_signed(">=", width, whole), True) as (full, part):
                    with full:
                        write(sums, whole)
                    with part:
                        write(sums, width)
            with narrow:
                write(_sums(builder, left, halves[:panels], a_step, depth, 2, paired), width)
        return context.get_dummy_value()

    @emitter
    def run(
        context: Any, out: Any, a: Any, w: Any, base: Any, i: Any, p: Any, start: Any, depth: Any
    ) -> Any:
        return types.none(out, a, w, base, *[types.intp] * 4), emit

    return run
