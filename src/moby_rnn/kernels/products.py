"""Products with a weight matrix that is packed once and then used at every step of a window.

BLAS packs its operands at each call, which costs as much as the product itself when there are
only a few streams. Weight gradients are here too, so that a whole backward pass is one kernel and
its thread never waits for the GIL.
"""

from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from .jit import Function, kernel, routine
from .maths import copy, fill
from .simd import LANES, VECTOR, aligned, broadcast, call, emit_load, emit_store, load, store

_ROWS, _DEPTH = 48, 128  # a block of the left operand that stays in the cache
_COLUMNS = 256  # of each operand of `add_outer`, packed at a time


def panels_for(shape: tuple[int, ...]) -> np.ndarray:
    """Allocate the packed form of matrices (..., K, M): (..., ⌈M / LANES⌉, K, LANES)."""
    *stack, depth, width = shape
    return aligned((*stack, -(-width // LANES), depth, LANES))


@routine
def pack_one(panels: np.ndarray, matrix: np.ndarray, first: int) -> None:
    """Cut a matrix (K, M), from the column `first`, into contiguous panels of LANES columns."""
    for k in range(len(matrix)):
        for p in range(len(panels)):
            store(panels[p], k * LANES, load(matrix[k], first + p * LANES))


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
        pack_one(panels[n], matrices[n], 0)


@kernel
def pack_transposed(panels: np.ndarray, matrices: np.ndarray) -> None:
    for n in range(len(matrices)):
        pack_one_transposed(panels[n], matrices[n])


class Packed(NamedTuple):
    """A stack of matrices (L, K, M), packed for the forward pass and for the backward one."""

    ahead: np.ndarray
    back: np.ndarray  # their transposes

    @classmethod
    def allocate(cls, shape: tuple[int, ...]) -> "Packed":
        count, depth, width = shape
        return cls(panels_for(shape), panels_for((count, width, depth)))

    def refresh(self, matrices: np.ndarray) -> None:
        pack(self.ahead, matrices)
        pack_transposed(self.back, matrices)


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

        for cell in cells:
            builder.store(VECTOR(0), sums[cell])
        with cgutils.for_range(builder, stop, start=start) as loop:
            pointers = [at(2, index, loop.index, i.type(0)) for index in panel]
            w = [builder.load(builder.bitcast(x, VECTOR.as_pointer()), align=4) for x in pointers]
            for r, c in cells:
                a = broadcast(builder, builder.load(at(1, row[r], loop.index)))
                so_far = builder.load(sums[r, c])
                builder.store(call(builder, "llvm.fmuladd.{}", VECTOR, a, w[c], so_far), sums[r, c])
        for r, c in cells:  # last, so that the sums do not wait for memory
            target = at(0, row[r], column[c])
            before = emit_load(builder, target, left[c], VECTOR(0))
            emit_store(builder, target, left[c], builder.fadd(before, builder.load(sums[r, c])))
        return context.get_dummy_value()

    @intrinsic
    def tile(context: Any, out: Any, a: Any, w: Any, i: Any, p: Any, start: Any, stop: Any) -> Any:
        return types.none(out, a, w, *[types.intp] * 4), emit

    return tile


_six_rows, _four_rows, _four_panels, _one = _tile(6, 1), _tile(4, 1), _tile(1, 4), _tile(1, 1)


@routine
def add_product(out: np.ndarray, a: np.ndarray, w: np.ndarray) -> None:
    """out (N, M) += a (N, K) · W, where `w` is W packed. The rows of `out` must be contiguous."""
    panels, depth = len(w), a.shape[1]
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


@routine
def product(out: np.ndarray, a: np.ndarray, w: np.ndarray) -> None:
    """out = a·W"""
    fill(out, 0.0)
    add_product(out, a, w)


def outer_scratch() -> np.ndarray:
    """Room for `add_outer` to pack a block of each operand."""
    return panels_for((2, _DEPTH, _COLUMNS))


@routine
def add_outer(
    out: np.ndarray, a: np.ndarray, d: np.ndarray, skip: int, scratch: np.ndarray
) -> None:
    """out (K, M) += a[:, :K]ᵀ · d[:, skip : skip + M]: the gradient of W in a·W, given d."""
    for first in range(0, len(d), _DEPTH):
        rows = slice(first, min(first + _DEPTH, len(d)))
        for top in range(0, out.shape[0], _COLUMNS):
            left = scratch[0][: -(-min(_COLUMNS, out.shape[0] - top) // LANES)]
            pack_one(left, a[rows], top)
            for column in range(0, out.shape[1], _COLUMNS):
                block = out[top : top + _COLUMNS, column : column + _COLUMNS]
                right = scratch[1][: -(-block.shape[1] // LANES)]
                pack_one(right, d[rows], skip + column)
                for p in range(len(left)):
                    part = block[p * LANES : (p + 1) * LANES]
                    add_product(part, left[p, : rows.stop - first, : len(part)].T, right)
