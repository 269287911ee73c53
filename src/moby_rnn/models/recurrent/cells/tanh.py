"""The plain recurrent cell: h' = tanh(u + z)."""

from typing import NamedTuple

import numpy as np

from moby_rnn.kernels.jit import implements
from moby_rnn.kernels.maths import tanh
from moby_rnn.kernels.simd import LANES, load, store
from moby_rnn.models.recurrent.cells.base import step, step_back


class Tanh(NamedTuple):
    width: int
    gates: int = 1
    states: int = 1
    slots: int = 1
    z_slot: int = 0


@implements(step, Tanh)
def _step(cell: Tanh, u: np.ndarray, memo: np.ndarray, old: np.ndarray, new: np.ndarray) -> None:
    for j in range(0, cell.width, LANES):
        h = tanh(load(u, j) + load(memo, j))
        store(memo, j, h)
        store(new, j, h)


@implements(step_back, Tanh)
def _step_back(cell: Tanh, memo: np.ndarray, old: np.ndarray, d: np.ndarray) -> None:
    for j in range(0, cell.width, LANES):
        h = load(memo, j)
        store(memo, j, load(d, j) * (1.0 - h * h))
        store(d, j, 0.0)
