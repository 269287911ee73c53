"""Layers of one kind of cell, under a softmax or an RBM.

    u = table[x]  in the first layer,   u = (output below)·W_in  in the others
    h' = cell(u, z = h·W + b, state)
    score = h·W_y + b_y                                             the softmax head
    score = h·W_y + b_y + Σ_j softplus(h·W_a + b_a + U[k])_j        the RNN-RBM's head

The input `start` zeroes the state and has its own row of the table: that is the fresh state.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from moby_rnn.kernels.jit import implements, inline, routine
from moby_rnn.kernels.maths import add, copy, fill
from moby_rnn.kernels.packing import Packed
from moby_rnn.kernels.products import (
    add_outer,
    add_product,
    affine,
    multiply,
    outer_scratch,
    product,
)
from moby_rnn.kernels.simd import LANES, aligned, load, store
from moby_rnn.models.base import Offset, State
from moby_rnn.models.compiled import forward
from moby_rnn.models.network import Layout, Network, Slot, backward
from moby_rnn.models.rbm.head import Hidden, Tables, add_hidden_terms, hidden_terms_backward
from moby_rnn.models.recurrent.cells import CELLS
from moby_rnn.models.recurrent.cells.base import step, step_back


@dataclass(frozen=True)
class RecurrentShape:
    symbols: int
    width: int
    cell: str
    layers: int = 1
    rbm_width: int = 0  # hidden units of the RBM head; with none, it is a softmax

    def layout(self) -> Layout:
        v, h, layers = self.symbols, self.width, self.layers
        gates = CELLS[self.cell](h).gates * h
        layout = {
            "W": Slot((layers, h, gates), "recurrent"),
            "W_in": Slot((layers - 1, h, gates), "between"),
            "table": Slot((v, gates), "table", 0),
            "W_y": Slot((1, h, v), "output", 2),
            "b": Slot((layers, gates), "bias"),
            "b_y": Slot((1, v), "bias", 1),
            "fresh": Slot((gates,), "bias"),
        }
        if self.rbm_width:
            layout["W_a"] = Slot((1, h, self.rbm_width), "between")
            layout["b_a"] = Slot((1, self.rbm_width), "bias")
            layout["U"] = Slot((1, v, self.rbm_width), "output", 1)
        return layout


class RecurrentWeights(NamedTuple):
    cell: Any
    table: np.ndarray
    fresh: np.ndarray
    w: Packed
    w_in: Packed
    b: np.ndarray
    w_y: Packed
    b_y: np.ndarray
    head: Any  # None, or the RBM head's (Packed W_a, b_a, Tables)


class RecurrentTape(NamedTuple):
    inputs: np.ndarray  # (T, B)
    state: State  # one array, (B, L, states·H)
    keep: np.ndarray  # (L, B, H), the dropout factors
    states: np.ndarray  # (L, N + B, states·H), before each step and after the last
    memos: np.ndarray  # (L, N, slots·H)
    outputs: np.ndarray  # (L, N, H), after dropout; the backward pass leaves their gradient
    drive: np.ndarray  # (N, gates·H), u of the upper layers
    d_state: np.ndarray  # (B, states·H)
    hidden: Hidden
    scores: np.ndarray  # (N, V)
    panels: np.ndarray  # scratch for `add_outer`


class RecurrentGradient(NamedTuple):
    flat: np.ndarray
    W: np.ndarray
    W_in: np.ndarray
    table: np.ndarray
    W_y: np.ndarray
    b: np.ndarray
    b_y: np.ndarray
    fresh: np.ndarray
    W_a: Any = None  # these three are the RBM head's
    b_a: Any = None
    U: Any = None


@inline
def _run_layer(net: RecurrentWeights, tape: RecurrentTape, layer: int) -> None:
    cell, start = net.cell, len(net.table)
    steps, streams = tape.inputs.shape
    states, memos, outputs = tape.states[layer], tape.memos[layer], tape.outputs[layer]
    z_from = cell.z_slot * cell.width
    z_to = z_from + cell.gates * cell.width
    for b in range(streams):
        copy(states[b], tape.state[0][b, layer])
    for t in range(steps):
        row = t * streams
        for b in range(streams):
            if tape.inputs[t, b] == start:
                fill(states[row + b], 0.0)
        rows = slice(row, row + streams)
        z, h = memos[rows, z_from:z_to], states[rows, : cell.width]
        affine(z, h, net.w.ahead[layer], net.b[layer])
        for b in range(streams):
            n, x = row + b, tape.inputs[t, b]
            u = tape.drive[n] if layer else net.fresh if x == start else net.table[x]
            new = states[n + streams]
            step(cell, u, memos[n], states[n], new)
            for j in range(0, cell.width, LANES):
                store(outputs[n], j, load(new, j) * load(tape.keep[layer, b], j))
    for b in range(streams):
        copy(tape.state[0][b, layer], states[steps * streams + b])


@inline
def _add_rbm_terms(head: Any, top: np.ndarray, tape: RecurrentTape) -> None:
    if head is not None:  # decided at compile time
        w_a, b_a, tables = head
        affine(tape.hidden.a, top, w_a.ahead[0], b_a[0])
        add_hidden_terms(tape.scores, tape.hidden, tables)


@implements(forward, RecurrentWeights)
def _forward(net: RecurrentWeights, tape: RecurrentTape) -> None:
    for layer in range(len(net.b)):
        if layer:
            product(tape.drive, tape.outputs[layer - 1], net.w_in.ahead[layer - 1])
        _run_layer(net, tape, layer)
    affine(tape.scores, tape.outputs[-1], net.w_y.ahead[0], net.b_y[0])
    _add_rbm_terms(net.head, tape.outputs[-1], tape)


@routine
def _layer_backward(
    net: RecurrentWeights, tape: RecurrentTape, layer: int, gradient: RecurrentGradient
) -> None:
    """From the gradient of its outputs, leave the gradients of u and z in the layer's memos."""
    cell, start = net.cell, len(net.table)
    steps, streams = tape.inputs.shape
    states, memos, d_outputs = tape.states[layer], tape.memos[layer], tape.outputs[layer]
    d = tape.d_state
    z_from = cell.z_slot * cell.width
    z_to = z_from + cell.gates * cell.width
    for t in range(steps - 1, -1, -1):
        row = t * streams
        for b in range(streams):
            n, x, d_h = row + b, tape.inputs[t, b], d[b][: cell.width]
            if t == steps - 1 or tape.inputs[t + 1, b] == start:
                fill(d[b], 0.0)
            for j in range(0, cell.width, LANES):
                from_above = load(d_outputs[n], j) * load(tape.keep[layer, b], j)
                store(d_h, j, load(d_h, j) + from_above)
            step_back(cell, memos[n], states[n], d[b])
            if layer == 0:
                add(gradient.fresh if x == start else gradient.table[x], memos[n])
        if t:
            d_old, d_z = d[:, : cell.width], memos[row : row + streams, z_from:z_to]
            earlier = slice(row - streams, row)
            soon = memos[earlier], d_outputs[earlier], states[earlier]
            multiply(d_old, d_z, net.w.back[layer], d_old, soon)
    add_outer(gradient.W[layer], gradient.b[layer], states, memos, z_from, tape.panels)


@routine
def _head_backward(
    head: Any, w_y: Packed, tape: RecurrentTape, gradient: RecurrentGradient
) -> None:
    """Add the gradients of the head's weights, and replace the top outputs by theirs."""
    top = tape.outputs[-1]
    if head is None:  # decided at compile time
        add_outer(gradient.W_y[0], gradient.b_y[0], top, tape.scores, 0, tape.panels)
        product(top, tape.scores, w_y.back[0])
    else:
        (w_a, _, tables), d_a = head, tape.hidden.a
        hidden_terms_backward(tape.scores, tape.hidden, tables, gradient.U, gradient.b_y)
        add_outer(gradient.W_y[0], gradient.b_y[0][:0], top, tape.scores, 0, tape.panels)
        add_outer(gradient.W_a[0], gradient.b_a[0], top, d_a, 0, tape.panels)
        product(top, tape.scores, w_y.back[0])
        add_product(top, d_a, w_a.back[0])


@implements(backward, RecurrentWeights)
def _backward(net: RecurrentWeights, tape: RecurrentTape, gradient: RecurrentGradient) -> None:
    _head_backward(net.head, net.w_y, tape, gradient)
    for layer in range(len(net.b) - 1, -1, -1):
        _layer_backward(net, tape, layer, gradient)
        if layer:
            below, memos = tape.outputs[layer - 1], tape.memos[layer]
            add_outer(gradient.W_in[layer - 1], gradient.b[layer][:0], below, memos, 0, tape.panels)
            product(below, memos[:, : net.b.shape[1]], net.w_in.back[layer - 1])


class Recurrent(Network):
    kind = "recurrent"
    Shape, Gradient = RecurrentShape, RecurrentGradient
    symbol_bias = "b_y"

    def initialise(self, rng: np.random.Generator) -> None:
        by_fan_in = 0.5 / np.sqrt(self.shape.width)
        for name, slot in self.layout.items():
            if slot.role != "bias":
                spread = 0.5 if slot.role == "table" else by_fan_in
                self.weights[name][:] = rng.standard_normal(slot.shape, np.float32) * spread

    def new_state(self, streams: int, offset: Offset = 0) -> State:
        size = self.packed.cell.states * self.shape.width
        return (np.zeros((streams, self.shape.layers, size), np.float32),)

    def repack(self) -> None:
        net, named = self.packed, self.weights
        net.w.refresh(named["W"], self.learns)
        net.w_in.refresh(named["W_in"], self.learns)
        net.w_y.refresh(named["W_y"], self.learns)
        if net.head:
            w_a, _, tables = net.head
            w_a.refresh(named["W_a"], self.learns)
            tables.refresh(named["U"], self.learns)

    def visible_bias(self, tape: RecurrentTape) -> np.ndarray:
        return tape.outputs[-1] @ self.weights["W_y"][0] + self.weights["b_y"]

    def _allocate_packed(self) -> RecurrentWeights:
        named, head = self.weights, None
        if self.is_rbm:
            head = (
                Packed.allocate(named["W_a"].shape),
                named["b_a"],
                Tables.allocate(*named["U"].shape),
            )
        return RecurrentWeights(
            CELLS[self.shape.cell](self.shape.width),
            named["table"],
            named["fresh"],
            Packed.allocate(named["W"].shape),
            Packed.allocate(named["W_in"].shape),
            named["b"],
            Packed.allocate(named["W_y"].shape),
            named["b_y"],
            head,
        )

    def _allocate_tape(self, steps: int, streams: int) -> RecurrentTape:
        cell, layers, count = self.packed.cell, self.shape.layers, steps * streams
        return RecurrentTape(
            np.empty((steps, streams), np.int32),
            self.new_state(streams),
            np.ones((layers, streams, cell.width), np.float32),
            aligned((layers, count + streams, cell.states * cell.width)),
            aligned((layers, count, cell.slots * cell.width)),
            aligned((layers, count, cell.width)),
            aligned((count if layers > 1 else 0, cell.gates * cell.width)),
            aligned((streams, cell.states * cell.width)),
            Hidden.allocate(count, self.shape.rbm_width),
            aligned((count, self.symbols)),
            outer_scratch(),
        )
