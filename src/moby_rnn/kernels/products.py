"""Products with a weight matrix that is packed once and then used at every step of a window.

BLAS packs its operands at each call, which costs as much as the product itself when there are
only a few streams. Large one-off products (weight gradients, Muon) still go to BLAS.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from .jit import Function, kernel, routine
from .maths import copy
from .simd import LANES, VECTOR, aligned, broadcast, call, emit_load, emit_store, load, store

_ROWS, _DEPTH = 48, 256  # a block of the left operand that stays in the cache


def panels_for(shape: tuple[int, ...]) -> np.ndarray:
    """Allocate the packed form of matrices (..., K, M): (..., ⌈M / LANES⌉, K, LANES)."""
    *stack, depth, width = shape
    return aligned((*stack, -(-width // LANES), depth, LANES))


@routine
def pack_one(panels: np.ndarray, matrix: np.ndarray) -> None:
    """Cut a matrix (K, M) into contiguous panels of LANES columns."""
    for p in range(len(panels)):
        for k in range(len(matrix)):
            store(panels[p], k * LANES, load(matrix[k], p * LANES))


@routine
def pack_one_transposed(panels: np.ndarray, matrix: np.ndarray) -> None:
    """The same for the transpose of a matrix (M, K)."""
    for column in range(len(matrix)):
        source, panel, lane = matrix[column], panels[column // LANES], column % LANES
        for k in range(len(source)):
            panel[k, lane] = source[k]


@kernel
def pack(panels: np.ndarray, matrices: np.ndarray) -> None:
    for n in range(len(matrices)):
        pack_one(panels[n], matrices[n])


@kernel
def pack_transposed(panels: np.ndarray, matrices: np.ndarray) -> None:
    for n in range(len(matrices)):
        pack_one_transposed(panels[n], matrices[n])


def _tile(rows: int, panels: int) -> Function:
    """Build the code for `rows` × `panels` vectors of the result, all held in registers.

    tile(out, a, w, i, p, start, stop) adds a[i:, start:stop] · w[p:, start:stop] to `out`, from
    row i and panel p. Each sum runs in the order of k, so the tile's shape cannot change it.
    """
    cells = [(r, c) for r in range(rows) for c in range(panels)]

    def emit(context: Any, builder: ir.IRBuilder, sig: Any, args: Any) -> ir.Value:
        arrays = [context.make_array(sig.args[n])(context, builder, args[n]) for n in range(3)]
        i, p, start, stop = args[3:]

        def at(operand: int, *index: ir.Value) -> ir.Value:
            kind = sig.args[operand]
            return cgutils.get_item_pointer(context, builder, kind, arrays[operand], index)

        row = [builder.add(i, i.type(r)) for r in range(rows)]
        panel = [builder.add(p, p.type(c)) for c in range(panels)]
        column = [builder.mul(index, p.type(LANES)) for index in panel]
        left = [builder.sub(builder.extract_value(arrays[0].shape, 1), j) for j in column]
        sums = {cell: cgutils.alloca_once(builder, VECTOR) for cell in cells}

        for r, c in cells:
            before = emit_load(builder, at(0, row[r], column[c]), left[c], VECTOR(0))
            builder.store(before, sums[r, c])
        with cgutils.for_range(builder, stop, start=start) as loop:
            pointers = [at(2, index, loop.index, i.type(0)) for index in panel]
            w = [builder.load(builder.bitcast(x, VECTOR.as_pointer()), align=4) for x in pointers]
            for r, c in cells:
                a = broadcast(builder, builder.load(at(1, row[r], loop.index)))
                so_far = builder.load(sums[r, c])
                builder.store(call(builder, "llvm.fmuladd.{}", VECTOR, a, w[c], so_far), sums[r, c])
        for r, c in cells:
            emit_store(builder, at(0, row[r], column[c]), left[c], builder.load(sums[r, c]))
        return context.get_dummy_value()

    @intrinsic
    def tile(context: Any, out: Any, a: Any, w: Any, i: Any, p: Any, start: Any, stop: Any) -> Any:
        return types.none(out, a, w, *[types.intp] * 4), emit

    return tile


_six_rows, _four_rows, _four_panels, _one = _tile(6, 1), _tile(4, 1), _tile(1, 4), _tile(1, 1)


@routine
def add_product(out: np.ndarray, a: np.ndarray, w: np.ndarray) -> None:
    """out (N, M) += a (N, K) · W, where `w` is W packed. The rows of `out` must be contiguous."""
    panels, depth, _ = w.shape
    for top in range(0, len(a), _ROWS):
        count = min(_ROWS, len(a) - top)
        tiled = count - count % 2 if count >= 4 else 0
        fours = (0, 2, 1)[tiled % 6 // 2]  # every even number from 4 up is sixes and fours
        middle = top + tiled - 4 * fours
        for start in range(0, depth, _DEPTH):
            stop = min(start + _DEPTH, depth)
            for p in range(panels if tiled else 0):
                for i in range(top, middle, 6):
                    _six_rows(out, a, w, i, p, start, stop)
                for i in range(middle, top + tiled, 4):
                    _four_rows(out, a, w, i, p, start, stop)
            for i in range(top + tiled, top + count):
                for p in range(0, panels - 3, 4):
                    _four_panels(out, a, w, i, p, start, stop)
                for p in range(panels - panels % 4, panels):
                    _one(out, a, w, i, p, start, stop)


@routine
def affine(out: np.ndarray, a: np.ndarray, w: np.ndarray, bias: np.ndarray) -> None:
    """out = a·W + bias"""
    for n in range(len(out)):
        copy(out[n], bias)
    add_product(out, a, w)
