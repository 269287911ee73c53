"""Moby RNN: a chain of RBMs, each of which passes its mean hiddens on as the next one's context.

At position p, with context c (H,) and character x:

    a  = c·W[p] + b_h[p]                    what the context tells the hidden units
    p(x | c)                                from a, U[p] and b_v[p]: see rbm_head.py
    c' = σ(a + U[p, x])                     the next context

A stack has P = temporal_depth RBMs and wraps round; a shared RBM has P = 1. The fresh context is
σ(fresh). The state is `a` and the position of the next prediction.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from moby_rnn.kernels.jit import implements, inline, routine
from moby_rnn.kernels.maths import add, copy, gate
from moby_rnn.kernels.packing import Packed
from moby_rnn.kernels.products import add_outer, affine, outer_scratch, product
from moby_rnn.kernels.simd import LANES, aligned, load, store
from moby_rnn.models.base import Offset, State
from moby_rnn.models.compiled import forward
from moby_rnn.models.network import Layout, Network, Slot, backward
from moby_rnn.models.rbm.head import (
    Hidden,
    Tables,
    add_hidden_terms,
    end_of_run,
    hidden_terms_backward,
)


@dataclass(frozen=True)
class RbmShape:
    symbols: int
    width: int
    positions: int = 1
    reset_every: int = 0  # if not 0, the context is fresh at each multiple of this offset
    lines: bool = False  # `start` also returns to offset 0
    bernoulli: bool = False  # trained with independent visible units, the context's included
    centred: bool = False  # W and b_h expect 2c − 1, which trains better; never saved

    def layout(self) -> Layout:
        p, v, h = self.positions, self.symbols, self.width
        return {
            "W": Slot((p, h, h), "recurrent"),
            "U": Slot((p, v, h), "table", 1),
            "b_h": Slot((p, h), "bias"),
            "b_v": Slot((p, v), "bias", 1),
            "b_c": Slot((p, h), "bias"),  # the context's visible bias, which only CD uses
            "fresh": Slot((h,), "bias"),
        }


class RbmWeights(NamedTuple):
    w: Packed
    u: np.ndarray
    b_h: np.ndarray
    b_v: np.ndarray
    fresh: np.ndarray
    tables: Tables
    centre: float  # the context is σ + centre·(σ − 1)
    reset_every: int
    lines: bool


class RbmTape(NamedTuple):
    inputs: np.ndarray  # (T, B)
    state: State  # a (B, H) and the offset (B,)
    context: np.ndarray  # (N, H)
    hidden: Hidden
    scores: np.ndarray  # (N, V)
    carry: np.ndarray  # (B, H), scratch for the backward pass
    panels: np.ndarray  # and more, for `add_outer`


class RbmGradient(NamedTuple):
    flat: np.ndarray
    W: np.ndarray
    U: np.ndarray
    b_h: np.ndarray
    b_v: np.ndarray
    b_c: np.ndarray
    fresh: np.ndarray


@inline
def _chain(rbm: RbmWeights, tape: RbmTape) -> None:
    """Fill the tape's contexts and hidden inputs."""
    steps, streams = tape.inputs.shape
    positions, start, width = rbm.u.shape
    last_a, offset = tape.state
    a, position = tape.hidden.a, tape.hidden.position
    for t in range(steps):
        row = t * streams
        for b in range(streams):
            if rbm.lines and tape.inputs[t, b] == start:
                offset[b] = 0
            if rbm.reset_every and offset[b] % rbm.reset_every == 0:
                tape.inputs[t, b] = start
            x, p, c = tape.inputs[t, b], offset[b] % positions, tape.context[row + b]
            copy(c, rbm.fresh if x == start else a[row - streams + b] if t else last_a[b])
            if x != start:
                add(c, rbm.u[p - 1, x])  # x was read by the RBM before this one
            for j in range(0, width, LANES):
                store(c, j, gate(load(c, j)) * (1 + rbm.centre) - rbm.centre)
            position[row + b] = p
            offset[b] += 1
        first = row
        while first < row + streams:
            p, last = position[first], end_of_run(position, first, row + streams)
            affine(a[first:last], tape.context[first:last], rbm.w.ahead[p], rbm.b_h[p])
            first = last
    for b in range(streams):
        copy(last_a[b], a[(steps - 1) * streams + b])


@implements(forward, RbmWeights)
def _forward(rbm: RbmWeights, tape: RbmTape) -> None:
    _chain(rbm, tape)
    for n in range(len(tape.scores)):
        copy(tape.scores[n], rbm.b_v[tape.hidden.position[n]])
    add_hidden_terms(tape.scores, tape.hidden, rbm.tables)


@routine
def _chain_backward(rbm: RbmWeights, tape: RbmTape, gradient: RbmGradient) -> None:
    """Add to the head's gradient of each `a` what it owes to later steps."""
    steps, streams = tape.inputs.shape
    _, start, width = rbm.u.shape
    d_a, position, d_c = tape.hidden.a, tape.hidden.position, tape.carry
    for t in range(steps - 1, -1, -1):
        row = t * streams
        first = row
        while first < row + streams:
            last = end_of_run(position, first, row + streams)
            product(d_c[first - row : last - row], d_a[first:last], rbm.w.back[position[first]])
            first = last
        for b in range(streams):
            x, d = tape.inputs[t, b], d_c[b]
            for j in range(0, width, LANES):
                c = load(tape.context[row + b], j)
                store(d, j, load(d, j) * (c + rbm.centre) * (1.0 - c) * (1 / (1 + rbm.centre)))
            if x == start:
                add(gradient.fresh, d)
            else:
                add(gradient.U[position[row + b] - 1, x], d)
                if t:
                    add(d_a[row - streams + b], d)


@implements(backward, RbmWeights)
def _backward(rbm: RbmWeights, tape: RbmTape, gradient: RbmGradient) -> None:
    hidden_terms_backward(tape.scores, tape.hidden, rbm.tables, gradient.U, gradient.b_v)
    _chain_backward(rbm, tape, gradient)
    d_a, position, first = tape.hidden.a, tape.hidden.position, 0
    while first < len(d_a):
        last = end_of_run(position, first, len(d_a))
        d_w, d_b = gradient.W[position[first]], gradient.b_h[position[first]]
        add_outer(d_w, d_b, tape.context[first:last], d_a[first:last], 0, tape.panels)
        first = last


class Rbm(Network):
    kind = "rbm"
    Shape, Gradient = RbmShape, RbmGradient
    symbol_bias = "b_v"

    def initialise(self, rng: np.random.Generator) -> None:
        w, u = self.weights["W"], self.weights["U"]
        w[:] = rng.standard_normal(w.shape, np.float32) / np.sqrt(self.shape.width)
        u[:] = rng.standard_normal(u.shape, np.float32) * 0.1

    def new_state(self, streams: int, offset: Offset = 0) -> State:
        return np.zeros((streams, self.shape.width), np.float32), np.full(streams, offset, np.int64)

    def repack(self) -> None:
        self.packed.w.refresh(self.weights["W"], self.learns)
        self.packed.tables.refresh(self.weights["U"], self.learns)

    def visible_bias(self, tape: RbmTape) -> np.ndarray:
        return self.weights["b_v"][tape.hidden.position]

    def recast(self, *, positions: int, centred: bool) -> "Rbm":
        """The same model, with one RBM copied to each position or the context's origin moved."""
        other = Rbm(replace(self.shape, positions=positions, centred=centred))
        for name, target in other.weights.items():
            target[:] = self.weights[name]
        w, b_h = other.weights["W"], other.weights["b_h"]
        if self.shape.centred and not centred:  # (2c − 1)·W + b = c·2W + (b − ΣW)
            b_h -= w.sum(axis=1)
            w *= 2
        elif centred and not self.shape.centred:
            w /= 2
            b_h += w.sum(axis=1)
        other.repack()
        return other

    def _allocate_packed(self) -> RbmWeights:
        shape, named = self.shape, self.weights
        return RbmWeights(
            Packed.allocate(named["W"].shape),
            named["U"],
            named["b_h"],
            named["b_v"],
            named["fresh"],
            Tables.allocate(*named["U"].shape),
            float(shape.centred),
            shape.reset_every,
            shape.lines,
        )

    def _allocate_tape(self, steps: int, streams: int) -> RbmTape:
        count, width = steps * streams, self.shape.width
        return RbmTape(
            np.empty((steps, streams), np.int32),
            self.new_state(streams),
            aligned((count, width)),
            Hidden.allocate(count, width),
            aligned((count, self.symbols)),
            aligned((streams, width)),
            outer_scratch(),
        )
