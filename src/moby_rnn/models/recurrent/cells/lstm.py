"""Long short-term memory. With (i, f, g, o) the four blocks of u + z, and the state (h, c):

c' = σ(f)·c + σ(i)·tanh(g)        h' = σ(o)·tanh(c')
"""

from typing import NamedTuple

import numpy as np

from moby_rnn.kernels.jit import implements
from moby_rnn.kernels.maths import quick_sigmoid, tanh
from moby_rnn.kernels.simd import LANES, blocks, load, store
from moby_rnn.models.recurrent.cells.base import step, step_back


class Lstm(NamedTuple):
    width: int
    gates: int = 4
    states: int = 2
    slots: int = 5  # the four gates and tanh(c')
    z_slot: int = 0


@implements(step, Lstm)
def _step(cell: Lstm, u: np.ndarray, memo: np.ndarray, old: np.ndarray, new: np.ndarray) -> None:
    w = cell.width
    u_i, u_f, u_g, u_o = blocks(u, 4, w)
    i, f, g, o, squashed = blocks(memo, 5, w)
    (_, old_c), (h, c) = blocks(old, 2, w), blocks(new, 2, w)
    for j in range(0, w, LANES):
        store(i, j, quick_sigmoid(load(u_i, j) + load(i, j)))
        store(f, j, quick_sigmoid(load(u_f, j) + load(f, j)))
        store(g, j, tanh(load(u_g, j) + load(g, j)))
        store(o, j, quick_sigmoid(load(u_o, j) + load(o, j)))
    for j in range(0, w, LANES):
        new_c = load(f, j) * load(old_c, j) + load(i, j) * load(g, j)
        tanh_c = tanh(new_c)
        store(c, j, new_c)
        store(squashed, j, tanh_c)
        store(h, j, load(o, j) * tanh_c)


@implements(step_back, Lstm)
def _step_back(cell: Lstm, memo: np.ndarray, old: np.ndarray, d: np.ndarray) -> None:
    w = cell.width
    gate_i, gate_f, gate_g, gate_o, squashed = blocks(memo, 5, w)
    (_, old_c), (d_hs, d_cs) = blocks(old, 2, w), blocks(d, 2, w)
    for j in range(0, w, LANES):
        i, f, g, o = load(gate_i, j), load(gate_f, j), load(gate_g, j), load(gate_o, j)
        tanh_c, d_h = load(squashed, j), load(d_hs, j)
        d_c = load(d_cs, j) + d_h * o * (1.0 - tanh_c * tanh_c)
        store(gate_i, j, d_c * g * i * (1.0 - i))
        store(gate_f, j, d_c * load(old_c, j) * f * (1.0 - f))
        store(gate_g, j, d_c * i * (1.0 - g * g))
        store(gate_o, j, d_h * tanh_c * o * (1.0 - o))
        store(d_hs, j, 0.0)
        store(d_cs, j, d_c * f)
