"""Matrices cut into contiguous panels of LANES columns, which is how products read them."""

from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils

from moby_rnn.kernels.bfloat import WORTH_IT, round_panel
from moby_rnn.kernels.jit import emitter, inline, kernel, routine
from moby_rnn.kernels.simd import LANES, aligned, load, store_whole


def panels_for(shape: tuple[int, ...]) -> np.ndarray:
    """Allocate the packed form of matrices (..., K, M): (..., ⌈M / LANES⌉, K + 1, LANES).

    The spare row keeps panels from sharing sets of the cache, and says whether they are rounded.
    """
    *stack, depth, width = shape
    return aligned((*stack, -(-width // LANES), depth + 1, LANES))


@inline
def is_rounded(panels: np.ndarray) -> bool:
    return panels[0, -1, 0] != 0


@routine
def pack_one(panels: np.ndarray, matrix: np.ndarray, first: int) -> None:
    """Cut a matrix (K, M), from the column `first`, into contiguous panels of LANES columns."""
    for k in range(len(matrix)):
        for p in range(len(panels)):
            store_whole(panels[p], k * LANES, load(matrix[k], first + p * LANES))


@emitter
def _turn_square(context: Any, out: Any, matrix: Any, row: Any, k: Any) -> Any:
    """out[k : k + 4, row : row + 4] = matrix[row : row + 4, k : k + 4]ᵀ"""

    def emit(context: Any, builder: ir.IRBuilder, sig: Any, args: Any) -> ir.Value:
        def place(array: int, down: ir.Value, n: int, across: ir.Value) -> ir.Value:
            kind, index = sig.args[array], [builder.add(down, down.type(n)), across]
            view = context.make_array(kind)(context, builder, args[array])
            at = cgutils.get_item_pointer(context, builder, kind, view, index)
            return builder.bitcast(at, ir.VectorType(ir.FloatType(), 4).as_pointer())

        row, k = args[2:]
        rows = [builder.load(place(1, row, n, k), align=4) for n in range(4)]
        orders = [ir.VectorType(ir.IntType(32), 4)([j, j + 4, j + 1, j + 5]) for j in (0, 2)]
        for _ in range(2):  # interleaving the two halves twice is a transpose
            rows = [builder.shuffle_vector(*rows[n::2], order) for n in (0, 1) for order in orders]
        for n, turned in enumerate(rows):
            builder.store(turned, place(0, k, n, row), align=4)
        return context.get_dummy_value()

    return types.none(out, matrix, types.intp, types.intp), emit


@inline
def transpose(out: np.ndarray, matrix: np.ndarray) -> None:
    """out[:K, :M] = matrixᵀ, for a matrix (M, K). All rows must be contiguous."""
    height, depth = matrix.shape
    for k in range(0, depth - 3, 4):
        for row in range(0, height - 3, 4):
            _turn_square(out, matrix, row, k)
    for row in range(height):  # the edges
        for k in range(depth - depth % 4 if row < height - height % 4 else 0, depth):
            out[k, row] = matrix[row, k]


@routine
def pack_one_transposed(panels: np.ndarray, matrix: np.ndarray) -> None:
    """Pack the transpose of a matrix (M, K)."""
    for p in range(len(panels)):
        transpose(panels[p], matrix[p * LANES : (p + 1) * LANES])


@kernel
def pack(panels: np.ndarray, matrices: np.ndarray, transposed: bool, rounded: bool) -> None:
    for n in range(len(matrices)):
        if transposed:
            pack_one_transposed(panels[n], matrices[n])
        else:
            pack_one(panels[n], matrices[n], 0)
        panels[n, 0, -1, 0] = rounded
        for p in range(len(panels[n]) if rounded else 0):
            round_panel(panels[n, p], panels.shape[2] - 1)


class Packed(NamedTuple):
    """A stack of matrices (L, K, M), packed for the forward pass and for the backward one."""

    ahead: np.ndarray
    back: np.ndarray  # their transposes

    @classmethod
    def allocate(cls, shape: tuple[int, ...]) -> "Packed":
        count, depth, width = shape
        return cls(panels_for(shape), panels_for((count, width, depth)))

    def refresh(self, matrices: np.ndarray, learning: bool) -> None:
        rounded = learning and max(matrices.shape[1:]) >= WORTH_IT
        pack(self.ahead, matrices, False, rounded)
        if learning:
            pack(self.back, matrices, True, rounded)
