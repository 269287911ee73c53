"""One CD-k update of Bernoulli RBMs whose visible layer is v = (context c, character x):

    ΔW = rate · Σ_rows (v₀ᵀ·h₀ − vₖᵀ·hₖ)

h₀ are the data's mean hiddens, and vₖ, hₖ are the means after k steps that each draw h.
"""

from typing import NamedTuple

import numpy as np

from ..kernels.jit import kernel, routine
from ..kernels.maths import add, copy, fill, squash
from ..kernels.packing import pack_one, pack_one_transposed, panels_for
from ..kernels.products import add_outer, add_product, affine, outer_scratch
from ..kernels.simd import LANES, aligned, exceeds, load, splat, store, total


class Layers(NamedTuple):
    """The RBMs' weights, or changes to them. The first axis is the position."""

    W: np.ndarray
    U: np.ndarray
    b_c: np.ndarray
    b_v: np.ndarray
    b_h: np.ndarray


class Chain(NamedTuple):
    """What the layers are given, (T, B, …)."""

    seen: np.ndarray  # the character; an id past the alphabet is a row of zeros
    context: np.ndarray
    a: np.ndarray  # context·W + b_h


class Scratch(NamedTuple):
    """One layer's units, with the data's B rows above the model's B, and its packed matrices."""

    c: np.ndarray  # (2B, H)
    x: np.ndarray  # (2B, V)
    h: np.ndarray  # (2B, H)
    drawn: np.ndarray  # (B, H)
    w_down: np.ndarray  # Wᵀ
    u_up: np.ndarray
    u_down: np.ndarray
    panels: np.ndarray  # for `add_outer`

    @classmethod
    def allocate(cls, rows: int, width: int, symbols: int) -> "Scratch":
        units = (2 * rows, width), (2 * rows, symbols), (2 * rows, width), (rows, width)
        matrices = (width, width), (symbols, width), (width, symbols)
        return cls._make([*map(aligned, units), *map(panels_for, matrices), outer_scratch()])


@routine
def _phases(
    rbm: Layers, p: int, w_up: np.ndarray, chain: Chain, t: int, noise: np.ndarray, s: Scratch
) -> None:
    """Fill the units of layer t, whose RBM is p. `noise` is (k, B, H)."""
    rows = len(s.drawn)
    h0, c, x, h = s.h[:rows], s.c[rows:], s.x[rows:], s.h[rows:]
    for n in range(rows):
        copy(s.c[n], chain.context[t, n])
        fill(s.x[n], 0.0)
        copy(h0[n], chain.a[t, n])
        if chain.seen[t, n] < x.shape[1]:
            s.x[n, chain.seen[t, n]] = 1
            add(h0[n], rbm.U[p, chain.seen[t, n]])
    squash(h0)
    for step in range(len(noise)):
        means = h if step else h0
        for j in range(0, h.size, LANES):
            store(s.drawn, j, exceeds(load(means, j), load(noise[step], j)))
        affine(c, s.drawn, s.w_down, rbm.b_c[p])
        affine(x, s.drawn, s.u_down, rbm.b_v[p])
        squash(c)
        squash(x)
        affine(h, c, w_up, rbm.b_h[p])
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
    rbm: Layers,
    w_up: np.ndarray,
    chain: Chain,
    first: int,
    noise: np.ndarray,
    rate: float,
    out: Layers,
    s: Scratch,
) -> float:
    """Add to `out` the changes of len(noise) layers from `first`; return Σ (x₀ − xₖ)².

    `w_up` is W packed. For a stack, `out` may be `rbm` itself, since no layer is visited twice.
    """
    error, rows = 0.0, len(s.drawn)
    for t in range(first, first + len(noise)):
        p = t % len(rbm.W)
        if t == first or len(rbm.W) > 1:
            pack_one_transposed(s.w_down, rbm.W[p])
            pack_one_transposed(s.u_down, rbm.U[p])
            pack_one(s.u_up, rbm.U[p], 0)
        _phases(rbm, p, w_up[p], chain, t, noise[t - first], s)
        error += _move_bias(out.b_v[p], s.x, rate)
        _move_bias(out.b_c[p], s.c, rate)
        for n in range(2 * rows):  # with the model's rows negated, one product gives the difference
            for j in range(0, s.h.shape[1], LANES):
                store(s.h[n], j, load(s.h[n], j) * (rate if n < rows else -rate))
        add_outer(out.W[p], out.b_h[p], s.c, s.h, 0, s.panels)
        add_outer(out.U[p], out.b_h[p][:0], s.x, s.h, 0, s.panels)
    return error
