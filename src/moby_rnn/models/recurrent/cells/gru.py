"""The gated recurrent unit, with the reset gate applied after the product, as in cuDNN.

    r = σ(u_r + z_r)     k = σ(u_k + z_k)     n = tanh(u_n + r·z_n)     h' = k·h + (1 − k)·n

u is ordered (n, r, k) and z is ordered (r, k, n), so their gradients share two of four slots.
"""

from typing import NamedTuple

import numpy as np

from moby_rnn.kernels.jit import implements
from moby_rnn.kernels.maths import quick_sigmoid, tanh
from moby_rnn.kernels.simd import LANES, blocks, load, store
from moby_rnn.models.recurrent.cells.base import step, step_back


class Gru(NamedTuple):
    width: int
    gates: int = 3
    states: int = 1
    slots: int = 4
    z_slot: int = 1


@implements(step, Gru)
def _step(cell: Gru, u: np.ndarray, memo: np.ndarray, old: np.ndarray, new: np.ndarray) -> None:
    w = cell.width
    u_n, u_r, u_k = blocks(u, 3, w)
    ns, rs, ks, z_n = blocks(memo, 4, w)
    for j in range(0, w, LANES):
        store(rs, j, quick_sigmoid(load(u_r, j) + load(rs, j)))
        store(ks, j, quick_sigmoid(load(u_k, j) + load(ks, j)))
    for j in range(0, w, LANES):
        n = tanh(load(u_n, j) + load(rs, j) * load(z_n, j))
        store(ns, j, n)
        store(new, j, n + load(ks, j) * (load(old, j) - n))


@implements(step_back, Gru)
def _step_back(cell: Gru, memo: np.ndarray, old: np.ndarray, d: np.ndarray) -> None:
    ns, rs, ks, z_n = blocks(memo, 4, cell.width)
    for j in range(0, cell.width, LANES):
        n, r, k, d_h = load(ns, j), load(rs, j), load(ks, j), load(d, j)
        d_n = d_h * (1.0 - k) * (1.0 - n * n)
        store(ns, j, d_n)
        store(rs, j, d_n * load(z_n, j) * r * (1.0 - r))
        store(ks, j, d_h * (load(old, j) - n) * k * (1.0 - k))
        store(z_n, j, d_n * r)
        store(d, j, d_h * k)
