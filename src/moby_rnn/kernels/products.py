"""Products with a weight matrix that is packed once and then used at every step of a window.

BLAS packs its operands at each call, which costs as much as the product itself when there are
only a few streams. Weight gradients are here too, so that a whole backward pass is one kernel and
its thread never waits for the GIL.
"""

from typing import Any, NamedTuple

import numpy as np

from .jit import inline, kernel, routine
from .simd import LANES, aligned, load, prefetch, store_whole
from .tiles import tile

_ROWS, _DEPTH = 48, 128  # a block of the left operand that stays in the cache
_COLUMNS = 256  # of the left operand of `add_outer`, packed at a time
_LINE, _FETCH = 16, 16  # floats in a cache line, and lines to ask for at once


def panels_for(shape: tuple[int, ...]) -> np.ndarray:
    """Allocate the packed form of matrices (..., K, M): (..., ⌈M / LANES⌉, K, LANES)."""
    *stack, depth, width = shape
    return aligned((*stack, -(-width // LANES), depth, LANES))


@routine
def pack_one(panels: np.ndarray, matrix: np.ndarray, first: int) -> None:
    """Cut a matrix (K, M), from the column `first`, into contiguous panels of LANES columns."""
    for k in range(len(matrix)):
        for p in range(len(panels)):
            store_whole(panels[p], k * LANES, load(matrix[k], first + p * LANES))


@routine
def pack_one_transposed(panels: np.ndarray, matrix: np.ndarray) -> None:
    """The same for the transpose of a matrix (M, K)."""
    for p in range(len(panels)):
        for start in range(0, matrix.shape[1], _DEPTH):  # as much of a panel as stays in the cache
            block = panels[p, start : start + _DEPTH]
            for lane in range(min(LANES, len(matrix) - p * LANES)):
                source = matrix[p * LANES + lane, start : start + _DEPTH]
                for k in range(len(source)):
                    block[k, lane] = source[k]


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


_TALL = 8 if LANES == 32 else 6  # rows of sums that the registers hold, or that repay holding
_tall, _four, _one = tile(_TALL, 1), tile(4, 1), tile(1, 4)
_tall_t, _four_t, _one_t = (tile(rows, 1, transposed=True) for rows in (_TALL, 4, 1))


@inline
def _cut(top: int, count: int) -> tuple[int, int]:
    """Where the tall tiles end, and those of four rows. They leave as few rows as they can."""
    tall = count - count % _TALL
    if tall and (count - tall + _TALL) % 4 < (count - tall) % 4:
        tall -= _TALL
    return top + tall, top + count - (count - tall) % 4


@inline
def _fetch(soon: Any, turn: int) -> int:
    """Start to load the next few cache lines of these arrays. Return the next turn."""
    if soon is not None:  # decided at compile time
        at = turn * _FETCH * _LINE
        for array in soon:
            if 0 <= at < array.size:
                for line in range(_FETCH):
                    prefetch(array, at + line * _LINE)
            at -= array.size
    return turn + 1


@routine
def multiply(out: np.ndarray, a: np.ndarray, w: np.ndarray, base: np.ndarray, soon: Any) -> None:
    """out (N, M) = base + a (N, K) · W, where `w` is W packed. All rows must be contiguous.

    `base` has N rows, one or none. `soon` is None, or a tuple of arrays that the caller will need
    next: they come into the cache while the processor is busy multiplying.
    """
    panels, depth, turn = len(w), a.shape[1], 0
    for top in range(0, len(a), _ROWS):
        count = min(_ROWS, len(a) - top)
        talls, fours = _cut(top, count)
        for p in range(panels if fours > top else 0):
            for start in range(0, depth, _DEPTH):
                stop, so_far = min(start + _DEPTH, depth), out if start else base
                for i in range(top, talls, _TALL):
                    turn = _fetch(soon, turn)
                    _tall(out, a, w, so_far, i, p, start, stop)
                for i in range(talls, fours, 4):
                    turn = _fetch(soon, turn)
                    _four(out, a, w, so_far, i, p, start, stop)
        for i in range(fours, top + count):
            for start in range(0, depth, _DEPTH):
                stop, so_far = min(start + _DEPTH, depth), out if start else base
                for p in range(0, panels, 4):
                    _one(out, a, w, so_far, i, p, start, stop)


@inline
def add_product(out: np.ndarray, a: np.ndarray, w: np.ndarray) -> None:
    """out += a·W"""
    multiply(out, a, w, out, None)


@inline
def affine(out: np.ndarray, a: np.ndarray, w: np.ndarray, bias: np.ndarray) -> None:
    """out = a·W + bias"""
    multiply(out, a, w, bias[None, :], None)


@inline
def product(out: np.ndarray, a: np.ndarray, w: np.ndarray) -> None:
    """out = a·W"""
    multiply(out, a, w, out[:0], None)


def outer_scratch() -> np.ndarray:
    """Room for `add_outer`. The spare row keeps the panels from sharing sets of the cache."""
    return panels_for((_DEPTH + 1, _COLUMNS + LANES))


@routine
def _add_panel(
    out: np.ndarray, left: np.ndarray, right: np.ndarray, d: np.ndarray, column: int
) -> None:
    """out (K, LANES) += aᵀ · d[:, column : column + LANES], where `left` is `a` packed."""
    depth, width = d.shape
    pack_one(right, d, column)
    for p in range(len(left)):
        for k in range(p * _FETCH, min((p + 1) * _FETCH, depth)):
            prefetch(d, k * width + column + LANES)
        part, strip = out[p * LANES : (p + 1) * LANES], left[p]
        talls, fours = _cut(0, len(part))
        for i in range(0, talls, _TALL):
            _tall_t(part, strip, right, part, i, 0, 0, depth)
        for i in range(talls, fours, 4):
            _four_t(part, strip, right, part, i, 0, 0, depth)
        for i in range(fours, len(part)):
            _one_t(part, strip, right, part, i, 0, 0, depth)


@routine
def add_outer(
    out: np.ndarray, a: np.ndarray, d: np.ndarray, skip: int, scratch: np.ndarray
) -> None:
    """out (K, M) += a[:, :K]ᵀ · d[:, skip : skip + M]: the gradient of W in a·W, given d."""
    for first in range(0, len(d), _DEPTH):
        rows = slice(first, min(first + _DEPTH, len(d)))
        for top in range(0, out.shape[0], _COLUMNS):
            left = scratch[: -(-min(_COLUMNS, out.shape[0] - top) // LANES)]
            pack_one(left, a[rows], top)
            for column in range(0, out.shape[1], LANES):
                block = out[top : top + _COLUMNS, column : column + LANES]
                _add_panel(block, left, scratch[-1:], d[rows], skip + column)
