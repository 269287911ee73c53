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

from ..kernels.jit import implements, kernel, routine
from ..kernels.maths import add, copy, fill
from ..kernels.products import add_product, affine, pack, pack_transposed, panels_for
from ..kernels.simd import LANES, aligned, load, store
from .base import Arrays, Offset, State
from .cells import CELLS
from .cells.base import step, step_back
from .network import Layout, Network, Slot, forward
from .rbm_head import Hidden, Tables, add_hidden_terms, hidden_terms_backward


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
    w: np.ndarray  # this and the other matrices are packed
    w_back: np.ndarray  # Wᵀ
    w_in: np.ndarray
    b: np.ndarray
    w_y: np.ndarray
    b_y: np.ndarray
    head: Any  # None, or the RBM head's (w_a, b_a, Tables)


class RecurrentTape(NamedTuple):
    inputs: np.ndarray  # (T, B)
    state: State  # one array, (B, L, states·H)
    keep: np.ndarray  # (L, B, H), the dropout factors
    states: np.ndarray  # (L, N + B, states·H), before each step and after the last
    memos: np.ndarray  # (L, N, slots·H)
    outputs: np.ndarray  # (L, N, H), after dropout
    drive: np.ndarray  # (N, gates·H), u of the upper layers
    d_output: np.ndarray  # (N, H)
    d_state: np.ndarray  # (B, states·H)
    hidden: Hidden
    scores: np.ndarray  # (N, V)


@routine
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
            copy(memos[row + b][z_from:z_to], net.b[layer])
        rows = slice(row, row + streams)
        add_product(memos[rows, z_from:z_to], states[rows], net.w[layer])
        for b in range(streams):
            n, x = row + b, tape.inputs[t, b]
            u = tape.drive[n] if layer else net.fresh if x == start else net.table[x]
            new = states[n + streams]
            step(cell, u, memos[n], states[n], new)
            for j in range(0, cell.width, LANES):
                store(outputs[n], j, load(new, j) * load(tape.keep[layer, b], j))
    for b in range(streams):
        copy(tape.state[0][b, layer], states[steps * streams + b])


@routine
def _add_rbm_terms(head: Any, top: np.ndarray, tape: RecurrentTape) -> None:
    if head is not None:  # decided at compile time
        w_a, b_a, tables = head
        affine(tape.hidden.a, top, w_a[0], b_a[0])
        add_hidden_terms(tape.scores, tape.hidden, tables)


@implements(forward, RecurrentWeights)
def _forward(net: RecurrentWeights, tape: RecurrentTape) -> None:
    for layer in range(len(net.w)):
        if layer:
            for n in range(len(tape.drive)):
                fill(tape.drive[n], 0.0)
            add_product(tape.drive, tape.outputs[layer - 1], net.w_in[layer - 1])
        _run_layer(net, tape, layer)
    affine(tape.scores, tape.outputs[-1], net.w_y[0], net.b_y[0])
    _add_rbm_terms(net.head, tape.outputs[-1], tape)


@kernel
def _layer_backward(
    net: RecurrentWeights,
    tape: RecurrentTape,
    layer: int,
    d_b: np.ndarray,
    d_table: np.ndarray,
    d_fresh: np.ndarray,
) -> None:
    """From `tape.d_output`, leave the gradients of u and z in the layer's memos."""
    cell, start = net.cell, len(net.table)
    steps, streams = tape.inputs.shape
    memos, d = tape.memos[layer], tape.d_state
    z_from = cell.z_slot * cell.width
    z_to = z_from + cell.gates * cell.width
    for t in range(steps - 1, -1, -1):
        row = t * streams
        for b in range(streams):
            n, x, d_h = row + b, tape.inputs[t, b], d[b][: cell.width]
            if t == steps - 1 or tape.inputs[t + 1, b] == start:
                fill(d[b], 0.0)
            for j in range(0, cell.width, LANES):
                from_above = load(tape.d_output[n], j) * load(tape.keep[layer, b], j)
                store(d_h, j, load(d_h, j) + from_above)
            step_back(cell, memos[n], tape.states[layer, n], d[b])
            add(d_b, memos[n][z_from:z_to])
            if layer == 0:
                add(d_fresh if x == start else d_table[x], memos[n])
        if t:
            d_z = memos[row : row + streams, z_from:z_to]
            add_product(d[:, : cell.width], d_z, net.w_back[layer])


class Recurrent(Network):
    kind = "recurrent"
    Shape = RecurrentShape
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
        pack(net.w, named["W"])
        pack_transposed(net.w_back, named["W"])
        pack(net.w_in, named["W_in"])
        pack(net.w_y, named["W_y"])
        if net.head:
            w_a, _, tables = net.head
            pack(w_a, named["W_a"])
            tables.refresh(named["U"])

    def visible_bias(self, tape: RecurrentTape) -> np.ndarray:
        return tape.outputs[-1] @ self.weights["W_y"][0] + self.weights["b_y"]

    def _allocate_packed(self) -> RecurrentWeights:
        named, head = self.weights, None
        if self.is_rbm:
            head = panels_for(named["W_a"].shape), named["b_a"], Tables.allocate(*named["U"].shape)
        return RecurrentWeights(
            CELLS[self.shape.cell](self.shape.width),
            named["table"],
            named["fresh"],
            panels_for(named["W"].shape),
            panels_for(named["W"].transpose(0, 2, 1).shape),
            panels_for(named["W_in"].shape),
            named["b"],
            panels_for(named["W_y"].shape),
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
            aligned((count, cell.width)),
            aligned((streams, cell.states * cell.width)),
            Hidden.allocate(count, self.shape.rbm_width),
            aligned((count, self.symbols)),
        )

    def _backward(self, tape: RecurrentTape, gradient: Arrays) -> None:
        net, named = self.packed, self.weights
        for name in ("table", "fresh", "b"):
            gradient[name].fill(0)
        self._head_backward(tape, gradient)
        width, gates = named["W"].shape[1:]
        for layer in reversed(range(self.shape.layers)):
            d_b = gradient["b"][layer]
            _layer_backward(net, tape, layer, d_b, gradient["table"], gradient["fresh"])
            d_u = tape.memos[layer, :, :gates]
            d_z = tape.memos[layer, :, net.cell.z_slot * width :][:, :gates]
            np.matmul(tape.states[layer, : len(d_z), :width].T, d_z, out=gradient["W"][layer])
            if layer:
                np.matmul(tape.outputs[layer - 1].T, d_u, out=gradient["W_in"][layer - 1])
                np.matmul(d_u, named["W_in"][layer - 1].T, out=tape.d_output)

    def _head_backward(self, tape: RecurrentTape, gradient: Arrays) -> None:
        top, d_scores, d_top = tape.outputs[-1], tape.scores, tape.d_output
        np.matmul(top.T, d_scores, out=gradient["W_y"][0])
        np.matmul(d_scores, self.weights["W_y"][0].T, out=d_top)
        if not self.is_rbm:
            d_scores.sum(axis=0, out=gradient["b_y"][0])
            return
        d_u, d_b_y, d_a = gradient["U"], gradient["b_y"], tape.hidden.a
        d_u.fill(0)
        d_b_y.fill(0)
        hidden_terms_backward(d_scores, tape.hidden, self.packed.head[2], d_u, d_b_y)
        np.matmul(top.T, d_a, out=gradient["W_a"][0])
        d_a.sum(axis=0, out=gradient["b_a"][0])
        d_top += d_a @ self.weights["W_a"][0].T
