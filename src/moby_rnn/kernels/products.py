"""Products with a weight matrix that is packed once and then used at every step of a window.

BLAS packs its operands at each call, which costs as much as the product itself when there are
only a few streams. Weight gradients are here too, so that a whole backward pass is one kernel and
its thread never waits for the GIL.
"""

from typing import Any

import numpy as np

from moby_rnn.kernels.jit import Function, inline, routine
from moby_rnn.kernels.packing import pack_one, panels_for
from moby_rnn.kernels.simd import LANES, LINE, load, prefetch, splat, store, store_whole
from moby_rnn.kernels.tiles import ROOMY, tile

_ROWS, _DEPTH = 48, 128  # a block of the left operand that stays in the cache
_COLUMNS = 256  # of the left operand of `add_outer`, packed at a time
_FETCH = 16  # cache lines to ask for at once
_one, _one_t = tile(1, 4), tile(1, 1, transposed=True)


def _tallest(*, transposed: bool) -> Function:
    """Build a tile that takes some of an even number of rows and says how many, never leaving 2."""
    eight, six, four = (tile(rows, 1, transposed=transposed) for rows in (8, 6, 4))

    @inline
    def run(rows: int, *args: Any) -> int:
        if ROOMY:  # noqa: SIM102 (decided at compile time)
            if rows == 8 or rows > 10:
                eight(*args)
                return 8
        if rows == 6 or rows > 8:
            six(*args)
            return 6
        four(*args)
        return 4

    return run


_many, _many_t = _tallest(transposed=False), _tallest(transposed=True)


@inline
def _tiled(rows: int) -> int:
    """How many of so many rows the tall tiles can cover."""
    return rows - rows % 2 if rows >= 4 else 0


@inline
def _fetch(soon: Any, turn: int) -> int:
    """Start to load the next few cache lines of these arrays. Return the next turn."""
    if soon is not None:  # decided at compile time
        at = turn * _FETCH * LINE
        for array in soon:
            if 0 <= at < array.size:
                for line in range(_FETCH):
                    prefetch(array, at + line * LINE)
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
        tiled = top + _tiled(count)
        for p in range(panels if tiled > top else 0):
            for start in range(0, depth, _DEPTH):
                stop, so_far = min(start + _DEPTH, depth), out if start else base
                i = top
                while i < tiled:
                    turn = _fetch(soon, turn)
                    i += _many(tiled - i, out, a, w, so_far, i, p, start, stop)
        for i in range(tiled, top + count):
            for start in range(0, depth, _DEPTH):
                stop, so_far = min(start + _DEPTH, depth), out if start else base
                for p in range(0, panels, 4):
                    _one(out, a, w, so_far, i, p, start, stop)


@inline
def _multiply(out: np.ndarray, a: np.ndarray, w: np.ndarray, base: np.ndarray) -> None:
    """To Numba, slices of columns are all of one type, so the product is compiled only once."""
    multiply(out[:, :], a[:, :], w, base[:, :], None)


@inline
def add_product(out: np.ndarray, a: np.ndarray, w: np.ndarray) -> None:
    """out += a·W"""
    _multiply(out, a, w, out)


@inline
def affine(out: np.ndarray, a: np.ndarray, w: np.ndarray, bias: np.ndarray) -> None:
    """out = a·W + bias"""
    _multiply(out, a, w, bias[None, :])


@inline
def product(out: np.ndarray, a: np.ndarray, w: np.ndarray) -> None:
    """out = a·W"""
    _multiply(out, a, w, out[:0])


def outer_scratch() -> np.ndarray:
    """Room for `add_outer`. The spare row keeps the panels from sharing sets of the cache."""
    return panels_for((_DEPTH + 1, _COLUMNS + LANES))


@routine
def _add_panel(
    out: np.ndarray,
    bias: np.ndarray,
    left: np.ndarray,
    right: np.ndarray,
    d: np.ndarray,
    column: int,
) -> None:
    """out (K, LANES) += aᵀ · d[:, column : column + LANES], where `left` is `a` packed.

    Those columns are packed into `right`, and their sums are added to `bias` on the way.
    """
    depth, width = d.shape
    sums = splat(0.0)
    for k in range(depth):
        row = load(d[k], column)
        store_whole(right, k * LANES, row)
        sums += row
    store(bias, 0, load(bias, 0) + sums)
    for p in range(len(left)):
        for k in range(p * _FETCH, min((p + 1) * _FETCH, depth)):
            prefetch(d, k * width + column + LANES)
        part, strip = out[p * LANES : (p + 1) * LANES], left[p]
        i, tiled = 0, _tiled(len(part))
        while i < tiled:
            i += _many_t(tiled - i, part, strip, right, part, i, 0, 0, depth)
        for i in range(tiled, len(part)):
            _one_t(part, strip, right, part, i, 0, 0, depth)


@routine
def add_outer(
    out: np.ndarray, bias: np.ndarray, a: np.ndarray, d: np.ndarray, skip: int, scratch: np.ndarray
) -> None:
    """Add the gradients of W (K, M) and b in a[:, :K]·W + b, given g = d[:, skip : skip + M].

    out += a[:, :K]ᵀ · g, and bias += the sum of g's rows. Where there is no b, `bias` is empty.
    """
    for first in range(0, len(d), _DEPTH):
        rows = slice(first, min(first + _DEPTH, len(d)))
        for top in range(0, out.shape[0], _COLUMNS):
            left = scratch[: -(-min(_COLUMNS, out.shape[0] - top) // LANES)]
            pack_one(left, a[rows], top)
            for column in range(0, out.shape[1], LANES):
                block = out[top : top + _COLUMNS, column : column + LANES]
                sums = bias[column : 0 if top else column + LANES]
                _add_panel(block, sums, left, scratch[-1:], d[rows], skip + column)
