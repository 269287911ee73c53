"""The compiled passes of a recurrent network, whose equations are in model.py."""

from collections import namedtuple
from typing import Any, NamedTuple

import numpy as np

from moby_rnn.kernels.jit import implements, inline, kernel, routine
from moby_rnn.kernels.maths import add, copy, fill
from moby_rnn.kernels.packing import Packed
from moby_rnn.kernels.products import (
    add_outer,
    add_product,
    affine,
    product,
)
from moby_rnn.kernels.simd import LANES, load, store
from moby_rnn.models.base import State
from moby_rnn.models.compiled import forward
from moby_rnn.models.rbm.head import Hidden, add_hidden_terms, hidden_terms_backward
from moby_rnn.models.recurrent.cells.base import step, step_back

# The last three are the RBM head's.
RecurrentGradient = namedtuple(
    "RecurrentGradient", "W W_in table W_y b b_y fresh W_a b_a U", defaults=(None, None, None)
)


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
    net: RecurrentWeights,
    tape: RecurrentTape,
    layer: int,
    gradient: RecurrentGradient,
    through_time: bool,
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
            if t == steps - 1 or tape.inputs[t + 1, b] == start or not through_time:
                fill(d[b], 0.0)
            for j in range(0, cell.width, LANES):
                from_above = load(d_outputs[n], j) * load(tape.keep[layer, b], j)
                store(d_h, j, load(d_h, j) + from_above)
            step_back(cell, memos[n], states[n], d[b])
            if layer == 0:
                add(gradient.fresh if x == start else gradient.table[x], memos[n])
        if t and through_time:
            d_old, d_z = d[:, : cell.width], memos[row : row + streams, z_from:z_to]
            add_product(d_old, d_z, net.w.back[layer])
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


@kernel
def backward(
    net: RecurrentWeights, tape: RecurrentTape, gradient: RecurrentGradient, through_time: bool
) -> None:
    _head_backward(net.head, net.w_y, tape, gradient)
    for layer in range(len(net.b) - 1, -1, -1):
        _layer_backward(net, tape, layer, gradient, through_time)
        if layer:
            below, memos = tape.outputs[layer - 1], tape.memos[layer]
            add_outer(gradient.W_in[layer - 1], gradient.b[layer][:0], below, memos, 0, tape.panels)
            product(below, memos[:, : net.b.shape[1]], net.w_in.back[layer - 1])
