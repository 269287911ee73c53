"""Products with a weight matrix that is packed once and then used at every step of a window.

BLAS packs its operands at each call, which costs as much as the product itself when there are
only a few streams. Weight gradients are here too, so that a whole backward pass is one kernel and
its thread never waits for the GIL.
"""

from typing import Any

import numpy as np
from numba import types
from numba.core import cgutils
from numba.core.typing import signature
from numba.np.arrayobj import populate_array

from moby_rnn.kernels.bfloat import PAIRED, WORTH_IT, round_panel, round_row, words
from moby_rnn.kernels.jit import Function, emitter, inline, shared
from moby_rnn.kernels.packing import is_rounded, pack_one, panels_for
from moby_rnn.kernels.simd import LANES, load, prefetch, splat, store, store_whole
from moby_rnn.kernels.tiles import ROOMY, tile

_ROWS, _DEPTH = 48, 128  # a block of the left operand that stays in the cache
_COLUMNS = 256  # of the left operand of `add_outer`, packed at a time
_MATRIX, _ROW = types.float32[:, :], types.float32[::1]  # a matrix's rows must be contiguous
_PANELS = types.float32[:, :, ::1]


def _tiling(*, transposed: bool, paired: bool) -> Function:
    """Build the loop that covers a block of the result with the tallest tiles that fit."""
    eight, six, four = (tile(n, 1, transposed=transposed, paired=paired) for n in (8, 6, 4))
    across = 1 if transposed else 4  # panels, for a row on its own
    one = tile(1, across, transposed=transposed, paired=paired)

    @inline
    def cover(out: Any, a: Any, w: Any, base: Any, start: int, depth: int) -> None:
        tall = len(out) - len(out) % 2 if len(out) >= 4 else 0
        for p in range(len(w) if tall else 0):
            i = 0
            while i < tall:
                left = tall - i  # which must never become 2
                if ROOMY:  # noqa: SIM102 (decided at compile time)
                    if left == 8 or left > 10:
                        eight(out, a, w, base, i, p, start, depth)
                        i += 8
                        continue
                if left == 6 or left > 8:
                    six(out, a, w, base, i, p, start, depth)
                    i += 6
                else:
                    four(out, a, w, base, i, p, start, depth)
                    i += 4
        for i in range(tall, len(out)):
            for p in range(0, len(w), across):
                one(out, a, w, base, i, p, start, depth)

    return cover


_cover, _cover_pairs = (_tiling(transposed=False, paired=paired) for paired in (False, True))
_cover_t, _cover_pairs_t = (_tiling(transposed=True, paired=paired) for paired in (False, True))


@emitter
def _room_for_a_block(context: Any) -> Any:
    """An array (_ROWS, _DEPTH) on the stack."""

    def emit(context: Any, builder: Any, sig: Any, args: Any) -> Any:
        data = cgutils.alloca_once(builder, context.get_value_type(types.float32), _ROWS * _DEPTH)
        data.align, room = 64, context.make_array(sig.return_type)(context, builder)
        shape, strides = (
            [*map(cgutils.intp_t, pair)] for pair in ((_ROWS, _DEPTH), (4 * _DEPTH, 4))
        )
        populate_array(room, data, shape, strides, itemsize=4, meminfo=None)
        return room._getvalue()

    return signature(_MATRIX), emit


@shared(_MATRIX, _MATRIX, _PANELS, _MATRIX)
def _multiply(out: np.ndarray, a: np.ndarray, w: np.ndarray, base: np.ndarray) -> None:
    """out (N, M) = base + a (N, K) · W, where `w` is W packed. `base` has N rows, one or none."""
    room, rounded = _room_for_a_block(), is_rounded(w)
    for top in range(0, len(a), _ROWS):
        rows = slice(top, top + _ROWS)
        so_far = base[rows] if len(base) > 1 else base
        for start in range(0, a.shape[1], _DEPTH):
            block = a[rows, start : start + _DEPTH]
            depth = block.shape[1]
            if rounded:
                for i in range(len(block)):
                    round_row(room[i], block[i])
                block = room
            if PAIRED:  # noqa: SIM102 (decided at compile time)
                if rounded:
                    _cover_pairs(out[rows], block, w, so_far, words(start), words(depth))
                    so_far = out[rows]
                    continue
            _cover(out[rows], block, w, so_far, start, depth)
            so_far = out[rows]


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


def outer_scratch(may_round: bool = True) -> np.ndarray:
    """Room for `add_outer`."""
    scratch = panels_for((_DEPTH, _COLUMNS + LANES))
    scratch[0, -1, 0] = may_round
    return scratch


@shared(_MATRIX, _ROW, _MATRIX, _MATRIX, types.intp, _PANELS)
def add_outer(
    out: np.ndarray, bias: np.ndarray, a: np.ndarray, d: np.ndarray, skip: int, scratch: np.ndarray
) -> None:
    """Add the gradients of W (K, M) and b in a[:, :K]·W + b, given g = d[:, skip : skip + M].

    out += a[:, :K]ᵀ · g, and bias += the sum of g's rows. Where there is no b, `bias` is empty.
    """
    rounded, right = is_rounded(scratch) and max(out.shape) >= WORTH_IT, scratch[-1:]
    for first in range(0, len(d), _DEPTH):
        depth = min(_DEPTH, len(d) - first)
        for top in range(0, len(out), _COLUMNS):
            left = scratch[: -(-min(_COLUMNS, len(out) - top) // LANES)]
            pack_one(left, a[first : first + depth], top)
            for p in range(len(left) if rounded else 0):
                round_panel(left[p], depth)
            for column in range(0, out.shape[1], LANES):
                sums = splat(0.0)
                for k in range(depth):
                    row = load(d[first + k], skip + column)
                    store_whole(right, k * LANES, row)
                    sums += row
                if not top:
                    store(bias, column, load(bias, column) + sums)
                if rounded:
                    round_panel(right[0], depth)
                for p in range(len(left)):
                    for k in range(p * 16, min((p + 1) * 16, depth)):
                        prefetch(d[first + k], skip + column + LANES)
                    part = out[top + p * LANES : top + (p + 1) * LANES, column : column + LANES]
                    if PAIRED:  # noqa: SIM102 (decided at compile time)
                        if rounded:
                            _cover_pairs_t(part, left[p], right, part, 0, words(depth))
                            continue
                    _cover_t(part, left[p], right, part, 0, depth)
