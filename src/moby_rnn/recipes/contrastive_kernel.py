"""One CD-k update of Bernoulli RBMs whose visible layer is v = (context c, character x):

    ΔW = rate · Σ_rows (v₀ᵀ·h₀ − vₖᵀ·hₖ)

h₀ are the data's mean hiddens, and vₖ, hₖ are the means after k steps that each draw h.
"""

from typing import NamedTuple

import numpy as np

from moby_rnn.kernels.jit import kernel, routine
from moby_rnn.kernels.maths import add, copy, fill, squash
from moby_rnn.kernels.packing import pack_one, pack_one_transposed, panels_for
from moby_rnn.kernels.products import add_outer, add_product, affine, outer_scratch
from moby_rnn.kernels.simd import LANES, aligned, exceeds, load, splat, store, total


class Layers(NamedTuple):
    """The RBMs' weights, or changes to them. The first axis is the position."""

    W: np.ndarray
    U: np.ndarray
    b_c: np.ndarray
    b_v: np.ndarray
    b_h: np.ndarray


class Chain(NamedTuple):
    """The data's side of every layer."""

    seen: np.ndarray  # (T, B), the character; an id past the alphabet is a row of zeros
    contexts: np.ndarray  # (T + 1, B, H); a layer's h₀ is the next one's context


class Scratch(NamedTuple):
    """One layer's units, with the data's B rows above the model's B, and its packed matrices."""

    c: np.ndarray  # (2B, H)
    x: np.ndarray  # (2B, V)
    h: np.ndarray  # (2B, H)
    drawn: np.ndarray  # (B, H)
    w_up: np.ndarray
    w_down: np.ndarray  # Wᵀ
    u_up: np.ndarray
    u_down: np.ndarray
    panels: np.ndarray  # for `add_outer`

    @classmethod
    def allocate(cls, rows: int, width: int, symbols: int) -> "Scratch":
        units = (2 * rows, width), (2 * rows, symbols), (2 * rows, width), (rows, width)
        matrices = (width, width), (width, width), (symbols, width), (width, symbols)
        return cls._make([*map(aligned, units), *map(panels_for, matrices), outer_scratch()])


@kernel
def rise(rbm: Layers, chain: Chain, first: int, stop: int, s: Scratch) -> None:
    """Carry the chain through some layers: h₀ = σ(c·W + b_h + U[x])."""
    for t in range(first, stop):
        p, h0 = t % len(rbm.W), chain.contexts[t + 1]
        if t == first or len(rbm.W) > 1:
            pack_one(s.w_up, rbm.W[p], 0)
        affine(h0, chain.contexts[t], s.w_up, rbm.b_h[p])
        for n in range(len(h0)):
            if chain.seen[t, n] < rbm.U.shape[1]:
                add(h0[n], rbm.U[p, chain.seen[t, n]])
        squash(h0)


@routine
def _phases(rbm: Layers, p: int, chain: Chain, t: int, noise: np.ndarray, s: Scratch) -> None:
    """Fill the units of layer t, whose RBM is p. `noise` is (k, B, H)."""
    rows = len(s.drawn)
    h0, c, x, h = s.h[:rows], s.c[rows:], s.x[rows:], s.h[rows:]
    for n in range(rows):
        copy(s.c[n], chain.contexts[t, n])
        fill(s.x[n], 0.0)
        copy(h0[n], chain.contexts[t + 1, n])
        if chain.seen[t, n] < x.shape[1]:
            s.x[n, chain.seen[t, n]] = 1
    for step in range(len(noise)):
        means = h if step else h0
        for j in range(0, h.size, LANES):
            store(s.drawn, j, exceeds(load(means, j), load(noise[step], j)))
        affine(c, s.drawn, s.w_down, rbm.b_c[p])
        affine(x, s.drawn, s.u_down, rbm.b_v[p])
        squash(c)
        squash(x)
        affine(h, c, s.w_up, rbm.b_h[p])
        add_product(h, x, s.u_up)
        squash(h)


@routine
def _move_bias(bias: np.ndarray, units: np.ndarray, rate: float) -> float:
    """Add rate · Σ (data − model), and return Σ (data − model)²."""
    rows, squares = len(units) // 2, splat(0.0)
    for j in range(0, len(bias), LANES):
        change = splat(0.0)
        for n in range(rows):
            missed = load(units[n], j) - load(units[rows + n], j)
            change += missed
            squares += missed * missed
        store(bias, j, load(bias, j) + rate * change)
    return total(squares)


@kernel
def contrast(
    rbm: Layers, chain: Chain, first: int, noise: np.ndarray, rate: float, out: Layers, s: Scratch
) -> float:
    """Add to `out` the changes of len(noise) layers from `first`; return Σ (x₀ − xₖ)².

    For a stack, `out` may be `rbm` itself, since no layer is visited twice.
    """
    error, rows = 0.0, len(s.drawn)
    for t in range(first, first + len(noise)):
        p = t % len(rbm.W)
        if t == first or len(rbm.W) > 1:
            pack_one(s.w_up, rbm.W[p], 0)
            pack_one_transposed(s.w_down, rbm.W[p])
            pack_one_transposed(s.u_down, rbm.U[p])
            pack_one(s.u_up, rbm.U[p], 0)
        _phases(rbm, p, chain, t, noise[t - first], s)
        error += _move_bias(out.b_v[p], s.x, rate)
        _move_bias(out.b_c[p], s.c, rate)
        for n in range(2 * rows):  # with the model's rows negated, one product gives the difference
            for j in range(0, s.h.shape[1], LANES):
                store(s.h[n], j, load(s.h[n], j) * (rate if n < rows else -rate))
        add_outer(out.W[p], out.b_h[p], s.c, s.h, 0, s.panels)
        add_outer(out.U[p], out.b_h[p][:0], s.x[rows:], s.h[rows:], 0, s.panels)
        for n in range(rows):  # the data's x is one-hot
            if chain.seen[t, n] < s.x.shape[1]:
                add(out.U[p, chain.seen[t, n]], s.h[n])
    return error
