"""The exact conditional of an RBM whose visible layer is one character.

With hidden input a (H,) and character weights U (V, H), summing out the hidden units gives

    score[k] = b_v[k] + Σ_j softplus(a[j] + U[k, j]),        p(k) = softmax(score)[k].

With s = σ(a), q = σ(−a) and E = exp(U), softplus(a + U) = softplus(a) + ln(q + s·E). The first
term is the same for every k, so one logarithm of a product replaces H softpluses.
"""

from typing import NamedTuple

import numpy as np

from moby_rnn.kernels.jit import inline, kernel, routine
from moby_rnn.kernels.maths import LN2, add, exp, fill, log_mantissa
from moby_rnn.kernels.packing import pack_one_transposed, panels_for
from moby_rnn.kernels.simd import (
    LANES,
    Vec,
    aligned,
    at_most,
    exponent,
    fma,
    load,
    load_one,
    load_whole,
    mantissa,
    splat,
    store,
)
from moby_rnn.models.rbm.positions import Order

WEIGHT_LIMIT = 20.0  # on |U|, so that a product of four factors fits a float32
WORK_PER_WEIGHT = 4  # a weight of U costs as much as so many multiply-adds
_RUN = 16  # characters that share one pass over E
_BLOCK = 20  # rows of E that stay in the cache for that pass
_OFF = 33.0  # in gradients a ≥ −_OFF, so that two factors fit; σ(a + U) is then under 3e-6

_Rows = tuple[np.ndarray, np.ndarray, np.ndarray]


class Tables(NamedTuple):
    exp_u: np.ndarray  # (P, V, H)
    panels: np.ndarray  # its transpose, packed, with H rounded up to a multiple of 4
    zeros: np.ndarray  # (_BLOCK,)

    @classmethod
    def allocate(cls, positions: int, symbols: int, width: int) -> "Tables":
        padded = -(-width // 4) * 4
        panels = panels_for((positions, padded, symbols))
        return cls(aligned((positions, symbols, width)), panels, aligned(_BLOCK))

    def refresh(self, u: np.ndarray, back: bool) -> None:
        """Hold U (P, V, H) to its limit, in place, and tabulate exp(U).

        Only the way `back` needs all of `exp_u`. Memory that is never written costs nothing.
        """
        np.clip(u, -WEIGHT_LIMIT, WEIGHT_LIMIT, out=u)
        _tabulate(self, u, back)


class Hidden(NamedTuple):
    """The hidden layer before it has seen the character, for each of N characters."""

    a: np.ndarray  # (N, H), by row
    order: Order
    s: np.ndarray  # (_RUN, padded H), scratch for σ(a)
    q: np.ndarray  # the same for σ(−a); in the padding, q + s·E = 1
    t: np.ndarray  # (_RUN, H), scratch for e^−a

    @classmethod
    def allocate(cls, count: int, width: int, positions: int = 1) -> "Hidden":
        s, q = (aligned((_RUN, -(-width // 4) * 4)) for _ in range(2))
        q += 1
        order = Order.allocate(count, positions)
        return cls(aligned((count, width)), order, s, q, aligned((_RUN, width)))


@kernel
def _tabulate(tables: Tables, u: np.ndarray, back: bool) -> None:
    for p in range(len(u)):
        e = tables.exp_u[p if back else 0]
        for j in range(0, e.size, LANES):
            store(e, j, exp(load(u[p], j)))
        pack_one_transposed(tables.panels[p], e)


@inline
def _end_of_run(order: Order, first: int) -> int:
    return min(first + _RUN, order.ends[order.position[first]])


@routine
def _next_run(hidden: Hidden, first: int) -> int:
    """Fill s and q for the run of characters that starts at `first`, and return its end."""
    last = _end_of_run(hidden.order, first)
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
    return fma(load_one(s, j), load_whole(panel, j * LANES), load_one(q, j))


@routine
def add_hidden_terms(scores: np.ndarray, hidden: Hidden, tables: Tables) -> None:
    """scores[n, k] += ln Π_j (q[n, j] + s[n, j]·E[k, j]), for LANES symbols at a time."""
    first = 0
    while first < len(scores):
        last = _next_run(hidden, first)
        panels = tables.panels[hidden.order.position[first]]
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
                k, row = p * LANES, scores[hidden.order.step[n]]
                store(row, k, load(row, k) + twos * LN2 + log_mantissa(product))
        first = last


@routine
def hidden_terms_backward(
    d_scores: np.ndarray, hidden: Hidden, tables: Tables, d_u: np.ndarray, d_bias: np.ndarray
) -> None:
    """Replace `hidden.a` by its gradient, and add those of U (P, V, H) and b_v (P, V).

    ∂score[k]/∂a[j] = ∂score[k]/∂U[k, j] = σ(a[j] + U[k, j]) = E / (E + t), with t = e^−a.
    """
    symbols, width = d_u.shape[1:]
    first, t = 0, hidden.t
    while first < len(d_scores):
        last = _end_of_run(hidden.order, first)
        p, d_a = hidden.order.position[first], hidden.a[first:last]
        steps = hidden.order.step[first:last]
        for n in range(len(steps)):
            for j in range(0, width, LANES):
                store(t[n], j, exp(at_most(0.0 - load(d_a[n], j), _OFF)))
            fill(d_a[n], 0.0)
            add(d_bias[p], d_scores[steps[n]])
        for block in range(0, symbols, _BLOCK):
            e, d_e = tables.exp_u[p, block : block + _BLOCK], d_u[p, block : block + _BLOCK]
            for n in range(0, len(steps), 2):
                m = min(n + 1, len(steps) - 1)  # an odd one out pairs with itself, at no weight
                g_n = d_scores[steps[n]][block:]
                g_m = d_scores[steps[m]][block:] if m > n else tables.zeros
                _pair_backward(e, d_e, (t[n], g_n, d_a[n]), (t[m], g_m, d_a[m]))
        first = last


@inline
def _pair_backward(e: np.ndarray, d_e: np.ndarray, one: _Rows, two: _Rows) -> None:
    """Two characters, each (t, d_scores, d_a), share a division: E/f₁ = f₂·E/(f₁·f₂)."""
    (t_1, g_1, d_a_1), (t_2, g_2, d_a_2) = one, two
    for j in range(0, len(t_1), LANES):
        odds_1, odds_2 = load(t_1, j, 1.0), load(t_2, j, 1.0)
        d_1, d_2 = load(d_a_1, j), load(d_a_2, j)
        for k in range(len(e)):
            e_k, d_e_k = load(e[k], j), load(d_e[k], j)
            f_1, f_2 = e_k + odds_1, e_k + odds_2
            both = e_k / (f_1 * f_2)
            w_1, w_2 = load_one(g_1, k) * f_2, load_one(g_2, k) * f_1
            d_1, d_2 = fma(w_1, both, d_1), fma(w_2, both, d_2)
            store(d_e[k], j, fma(w_1 + w_2, both, d_e_k))
        store(d_a_2, j, d_2)
        store(d_a_1, j, d_1)
