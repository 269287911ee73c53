"""Operands rounded to bfloat16, for the large products of training. Sums stay float32.

A Zen 4 or 5 multiplies pairs of them twice as fast as floats, in an instruction that equals two
fused multiply-adds, the high halves first. There, two terms of a sum share a word. Any other
processor gets the same bits from the rounded operands and the float32 tiles.
"""

from typing import Any

import numpy as np
from llvmlite import ir

from moby_rnn.kernels.jit import inline, routine
from moby_rnn.kernels.processor import FEATURES, IMITATING
from moby_rnn.kernels.simd import LANES, VECTOR, Vec, call, load, primitive, store_whole, vec

PAIRED = "+avx512bf16" in FEATURES and "+sse4a" in FEATURES  # the gain is measured only on AMD's
WORTH_IT = 384  # a matrix's longer side; below it, rounding takes too large a share of the time
_WORDS = ir.VectorType(ir.IntType(32), LANES)
_HIGH = -(1 << 16)


class _Bfloat(ir.Type):
    def _to_string(self) -> str:
        return "bfloat"


_PAIRS = ir.VectorType(_Bfloat(), 32)


@primitive(vec)
def _rounded(builder: ir.IRBuilder, x: Vec) -> Vec:
    """To 8 bits, and to 0 below 2^−55: then no sum is subnormal, which the instruction flushes."""
    bits = builder.add(builder.bitcast(x, _WORDS), _WORDS(1 << 15))
    tiny = builder.icmp_signed("<", builder.and_(bits, _WORDS(0xFF << 23)), _WORDS(127 - 55 << 23))
    return builder.bitcast(
        builder.select(tiny, _WORDS(0), builder.and_(bits, _WORDS(_HIGH))), VECTOR
    )


@primitive(vec)
def _paired(builder: ir.IRBuilder, first: Vec, second: Vec) -> Vec:
    high, low = (builder.bitcast(x, _WORDS) for x in (first, second))
    return builder.bitcast(builder.or_(high, builder.lshr(low, _WORDS(16))), VECTOR)


@primitive(vec)
def _neighbours_paired(builder: ir.IRBuilder, x: Vec, y: Vec) -> Vec:
    halves = (builder.shuffle_vector(x, y, _WORDS([*range(n, 2 * LANES, 2)])) for n in (0, 1))
    return _paired(builder, *halves)


def emit_pair_product(builder: ir.IRBuilder, a: ir.Value, w: ir.Value, sums: ir.Value) -> Any:
    """Emit sums + a.high·w.high + a.low·w.low, on 16 words: VDPBF16PS."""
    if not IMITATING:
        pairs = (builder.bitcast(x, _PAIRS) for x in (a, w))
        return call(builder, "llvm.x86.avx512bf16.dpbf16ps.512", sums.type, sums, *pairs)
    words = ir.VectorType(ir.IntType(32), 16)
    for half, by in (builder.and_, _HIGH), (builder.shl, 16):
        parts = (
            builder.bitcast(half(builder.bitcast(x, words), words(by)), a.type) for x in (a, w)
        )
        sums = call(builder, "llvm.fmuladd.{}", sums.type, *parts, sums)
    return sums


@inline
def words(terms: int) -> int:
    """The words that hold so many rounded terms."""
    return (terms + 1) // 2 if PAIRED else terms


@routine
def round_panel(panel: np.ndarray, depth: int) -> None:
    """Round the first rows of a panel (K, LANES), in place."""
    terms = panel[:depth]
    for k in range(words(depth)):
        if PAIRED:
            first, second = load(terms, 2 * k * LANES), load(terms, (2 * k + 1) * LANES)
            store_whole(panel, k * LANES, _paired(_rounded(first), _rounded(second)))
        else:
            store_whole(panel, k * LANES, _rounded(load(terms, k * LANES)))


@inline
def round_row(out: np.ndarray, row: np.ndarray) -> None:
    """Round a row of a left operand into `out`, whose length is a multiple of LANES."""
    for j in range(0, words(len(row)), LANES):
        if PAIRED:
            x, y = load(row, 2 * j), load(row, 2 * j + LANES)
            store_whole(out, j, _neighbours_paired(_rounded(x), _rounded(y)))
        else:
            store_whole(out, j, _rounded(load(row, j)))
