"""The exact conditional of an RBM whose visible layer is one character.

With hidden input a (H,) and character weights U (V, H), summing out the hidden units gives

    score[k] = b_v[k] + Σ_j softplus(a[j] + U[k, j]),        p(k) = softmax(score)[k].

With s = σ(a), q = σ(−a) and E = exp(U), softplus(a + U) = softplus(a) + ln(q + s·E). The first
term is the same for every k, so one logarithm of a product replaces H softpluses.
"""

from typing import NamedTuple

import numpy as np

from ..kernels.jit import inline, kernel, routine
from ..kernels.maths import LN2, add, exp, fill, log_mantissa
from ..kernels.products import pack_transposed, panels_for
from ..kernels.simd import (
    LANES,
    Vec,
    aligned,
    exponent,
    load,
    load_one,
    load_whole,
    mantissa,
    splat,
    store,
)

WEIGHT_LIMIT = 20.0  # on |U|, so that a product of four factors fits a float32
_RUN = 16  # characters that share one pass over E
_BLOCK = 20  # rows of E that stay in the cache for that pass


class Tables(NamedTuple):
    exp_u: np.ndarray  # (P, V, H)
    panels: np.ndarray  # its transpose, packed, with H rounded up to a multiple of 4

    @classmethod
    def allocate(cls, positions: int, symbols: int, width: int) -> "Tables":
        padded = -(-width // 4) * 4
        return cls(aligned((positions, symbols, width)), panels_for((positions, padded, symbols)))

    def refresh(self, u: np.ndarray) -> None:
        """Hold U (P, V, H) to its limit, in place, and tabulate exp(U)."""
        np.clip(u, -WEIGHT_LIMIT, WEIGHT_LIMIT, out=u)
        _exponentials(self.exp_u.ravel(), u.ravel())
        pack_transposed(self.panels, self.exp_u)


class Hidden(NamedTuple):
    """The hidden layer before it has seen the character, for each of N characters."""

    a: np.ndarray  # (N, H)
    position: np.ndarray  # (N,), which of the P RBMs
    s: np.ndarray  # (_RUN, padded H), scratch for σ(a)
    q: np.ndarray  # the same for σ(−a); in the padding, q + s·E = 1

    @classmethod
    def allocate(cls, count: int, width: int) -> "Hidden":
        s, q = (aligned((_RUN, -(-width // 4) * 4)) for _ in range(2))
        q += 1
        return cls(aligned((count, width)), np.zeros(count, np.int32), s, q)


@kernel
def _exponentials(out: np.ndarray, values: np.ndarray) -> None:
    for j in range(0, len(values), LANES):
        store(out, j, exp(load(values, j)))


@inline
def end_of_run(position: np.ndarray, first: int, limit: int) -> int:
    """The end of the rows from `first` that share its position, at most `limit`."""
    last = first + 1
    while last < limit and position[last] == position[first]:
        last += 1
    return last


@routine
def _next_run(hidden: Hidden, first: int) -> int:
    """Fill s and q for the run of characters that starts at `first`, and return its end."""
    last = end_of_run(hidden.position, first, min(first + _RUN, len(hidden.a)))
    for n in range(first, last):
        a = hidden.a[n]
        s, q = hidden.s[n - first][: len(a)], hidden.q[n - first][: len(a)]
        for j in range(0, len(a), LANES):
            odds = exp(load(a, j))
            off = 1.0 / (1.0 + odds)  # not 1 − s, which cancels
            store(q, j, off)
            store(s, j, odds * off)
    return last


@inline
def _factor(s: np.ndarray, q: np.ndarray, panel: np.ndarray, j: int) -> Vec:
    return load_one(q, j) + load_one(s, j) * load_whole(panel, j * LANES)


@routine
def add_hidden_terms(scores: np.ndarray, hidden: Hidden, tables: Tables) -> None:
    """scores[n, k] += ln Π_j (q[n, j] + s[n, j]·E[k, j]), for LANES symbols at a time."""
    first = 0
    while first < len(scores):
        last = _next_run(hidden, first)
        panels = tables.panels[hidden.position[first]]
        for p in range(len(panels)):
            e = panels[p]
            for n in range(first, last):
                s, q = hidden.s[n - first], hidden.q[n - first]
                product, twos = splat(1.0), splat(0.0)  # product · 2^twos cannot overflow
                for j in range(0, len(s), 4):
                    pair = _factor(s, q, e, j) * _factor(s, q, e, j + 1)
                    product *= pair * (_factor(s, q, e, j + 2) * _factor(s, q, e, j + 3))
                    twos += exponent(product)
                    product = mantissa(product)
                k = p * LANES
                store(scores[n], k, load(scores[n], k) + twos * LN2 + log_mantissa(product))
        first = last


@routine
def hidden_terms_backward(
    d_scores: np.ndarray, hidden: Hidden, tables: Tables, d_u: np.ndarray, d_bias: np.ndarray
) -> None:
    """Replace `hidden.a` by its gradient, and add those of U (P, V, H) and b_v (P, V).

    ∂score[k]/∂a[j] = ∂score[k]/∂U[k, j] = σ(a[j] + U[k, j]) = s·E / (q + s·E).
    """
    symbols, width = d_u.shape[1:]
    first = 0
    while first < len(d_scores):
        last = _next_run(hidden, first)
        p = hidden.position[first]
        e, d_e = tables.exp_u[p], d_u[p]
        for n in range(first, last):
            fill(hidden.a[n], 0.0)
            add(d_bias[p], d_scores[n])
        for block in range(0, symbols, _BLOCK):
            for n in range(first, last):
                g, d_a = d_scores[n], hidden.a[n]
                for j in range(0, width, LANES):
                    s, q = load(hidden.s[n - first], j), load(hidden.q[n - first], j, 1.0)
                    d = load(d_a, j)
                    for k in range(block, min(block + _BLOCK, symbols)):
                        at = k * width + j  # lanes past the row's end have s = 0 and add nothing
                        on = s * load(e, at)
                        share, g_k = on / (q + on), load_one(g, k)
                        d += g_k * share
                        store(d_e, at, load(d_e, at) + g_k * share)
                    store(d_a, j, d)
        first = last
