"""The compiled passes of the recurrent RBM, whose equations are in model.py."""

from collections import namedtuple
from typing import NamedTuple

import numpy as np

from moby_rnn.kernels.jit import implements, kernel, routine
from moby_rnn.kernels.maths import add, copy, quick_sigmoid
from moby_rnn.kernels.packing import Packed
from moby_rnn.kernels.products import add_outer, affine, product
from moby_rnn.kernels.simd import LANES, load, store
from moby_rnn.models.base import State
from moby_rnn.models.compiled import forward
from moby_rnn.models.rbm.head import Hidden, Tables, add_hidden_terms, hidden_terms_backward
from moby_rnn.models.rbm.positions import Counting, arrange, together

RbmGradient = namedtuple("RbmGradient", "W U b_h b_v b_c fresh")


class RbmWeights(NamedTuple):
    w: Packed
    u: np.ndarray
    b_h: np.ndarray
    b_v: np.ndarray
    fresh: np.ndarray
    tables: Tables
    centre: float  # the context is σ + centre·(σ − 1)
    counting: Counting


class RbmTape(NamedTuple):
    inputs: np.ndarray  # (T, B)
    state: State  # a (B, H) and the counter (B,)
    context: np.ndarray  # (N, H), by row
    hidden: Hidden
    scores: np.ndarray  # (N, V), by step
    carry: np.ndarray  # (B, H), scratch for the backward pass
    panels: np.ndarray  # and more, for `add_outer`


@implements(forward, RbmWeights)
def _forward(rbm: RbmWeights, tape: RbmTape) -> None:
    (steps, streams), (_, start, width) = tape.inputs.shape, rbm.u.shape
    (last_a, counters), a, order = tape.state, tape.hidden.a, tape.hidden.order
    arrange(order, rbm.counting, tape.inputs, counters)
    for t in range(steps):
        first, stop = t * streams, (t + 1) * streams
        for n in range(first, stop):  # c = σ(a + U[x])
            x, c = tape.inputs[t, n - first], tape.context[order.row[n]]
            copy(c, rbm.fresh if x == start else a[order.row[n - streams]] if t else last_a[n])
            if x != start:
                add(c, rbm.u[order.before[n], x])
            for j in range(0, width, LANES):
                store(c, j, quick_sigmoid(load(c, j)) * (1 + rbm.centre) - rbm.centre)
        for row in order.row[first:stop]:  # a = c·W + b_h
            end, p = together(order, row, first, stop), order.position[row]
            if end > row:
                affine(a[row:end], tape.context[row:end], rbm.w.ahead[p], rbm.b_h[p])
    for b in range(streams):
        copy(last_a[b], a[order.row[(steps - 1) * streams + b]])
    for row in range(len(a)):
        copy(tape.scores[order.step[row]], rbm.b_v[order.position[row]])
    add_hidden_terms(tape.scores, tape.hidden, rbm.tables)


@routine
def _back_through_time(rbm: RbmWeights, tape: RbmTape, gradient: RbmGradient) -> None:
    """Add to the head's gradient of each `a` what it owes to later steps."""
    (steps, streams), (_, start, width) = tape.inputs.shape, rbm.u.shape
    d_a, order = tape.hidden.a, tape.hidden.order
    for t in range(steps - 1, -1, -1):
        first, stop = t * streams, (t + 1) * streams
        for leader in order.row[first:stop]:
            end = together(order, leader, first, stop)
            if end > leader:
                w = rbm.w.back[order.position[leader]]
                product(tape.carry[: end - leader], d_a[leader:end], w)
            for row in range(leader, end):
                n, d = order.step[row], tape.carry[row - leader]
                for j in range(0, width, LANES):
                    c = load(tape.context[row], j)
                    store(d, j, load(d, j) * (c + rbm.centre) * (1.0 - c) * (1 / (1 + rbm.centre)))
                x = tape.inputs[t, n - first]
                add(gradient.fresh if x == start else gradient.U[order.before[n], x], d)
                if t and x != start:
                    add(d_a[order.row[n - streams]], d)


@kernel
def backward(rbm: RbmWeights, tape: RbmTape, gradient: RbmGradient, through_time: bool) -> None:
    hidden_terms_backward(tape.scores, tape.hidden, rbm.tables, gradient.U, gradient.b_v)
    if through_time:
        _back_through_time(rbm, tape, gradient)
    first = 0
    for p in range(len(rbm.u)):
        rows = slice(first, tape.hidden.order.ends[p])
        d_a, first = tape.hidden.a[rows], rows.stop
        add_outer(gradient.W[p], gradient.b_h[p], tape.context[rows], d_a, 0, tape.panels)
