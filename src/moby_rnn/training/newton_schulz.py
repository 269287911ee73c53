"""Muon's step: push the singular values of a wide matrix X towards 1, by a few rounds of

    X ← Z·X,   Z = a + b·R + c·R²,   R = X·Xᵀ.

The rounds run on the small square R, and their product is applied to X once. Until then every
matrix is a polynomial in the first R, so it is symmetric, and half of each product is enough.
"""

import math
from functools import reduce

import numpy as np

from moby_rnn.kernels.jit import kernel
from moby_rnn.kernels.packing import pack_one, pack_one_transposed, panels_for, transpose
from moby_rnn.kernels.products import product
from moby_rnn.kernels.simd import LANES
from moby_rnn.support import threads

QUINTIC = 3.4445, -4.7750, 2.0315  # Jordan et al.'s a, b and c, from "Muon" (2024)
ROUNDS = 3
_WORTH_THREADS = 224**3  # multiply-adds


def orthogonalise(x: np.ndarray) -> np.ndarray:
    scratch = panels_for((2 * max(1, len(x) // 256), max(x.shape), LANES))

    def times(a: np.ndarray, b: np.ndarray, symmetric: bool = True) -> np.ndarray:
        out = np.empty((len(a), len(a) if symmetric else b.shape[1]), np.float32)
        if a.size * out.shape[1] < _WORTH_THREADS:
            _columns(out, a, b, symmetric, scratch[0], 0, 1)
        else:
            parts = len(scratch)
            threads.each(
                lambda n: _columns(out, a, b, symmetric, scratch[n], n, parts), range(parts)
            )
        return out

    a, b, c = QUINTIC
    r = times(x, x)
    norm = math.sqrt((r * r).sum()) + 1e-20  # at least the square of the top singular value
    r /= norm
    factors = []
    for done in range(ROUNDS):
        z = _plus_diagonal(times(r, _plus_diagonal(c * r, b)), a)
        factors.append(z if done else z / math.sqrt(norm))
        if done < ROUNDS - 1:
            r = times(times(z, r), z)
    return times(reduce(times, factors), x, symmetric=False)


def _plus_diagonal(square: np.ndarray, value: float) -> np.ndarray:
    square.ravel()[:: len(square) + 1] += value
    return square


@kernel
def _columns(
    out: np.ndarray,
    a: np.ndarray,
    b: np.ndarray,
    symmetric: bool,
    panel: np.ndarray,
    part: int,
    parts: int,
) -> None:
    """One thread's panels of out = a·b, or of out = a·bᵀ where that is `symmetric`."""
    for left in range(part * LANES, out.shape[1], parts * LANES):
        right, rows = left + LANES, left + LANES if symmetric else len(a)
        if symmetric:
            pack_one_transposed(panel, b[left:right])
        else:
            pack_one(panel, b, left)
        product(out[:rows, left:right], a[:rows], panel)
        if symmetric:
            transpose(out[left:right, :left], out[:left, left:right])
            for i in range(left, min(right, len(out))):  # so that LANES cannot show in the rounding
                for j in range(left, i):
                    out[i, j] = out[j, i]
