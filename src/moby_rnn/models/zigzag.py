"""Draw one stream from recurrent.py's network, reading half of W at each step.

A single stream waits for its weights, not for arithmetic. So each weight that is read serves two
steps. Cut the units into blocks of LANES, and W into squares W[m, n] from block m to block n. One
step goes up through the blocks, and the next goes down. At block n:

    z[n]  += Σ h[m]·W[m, n]            over the m already passed; the step before added the others
    h'[n]  = cell(u[n], z[n])
    z'[n]  = b[n] + Σ h'[m]·W[m, n]    over the same m, so with the same reading of W[m, n]

A step up also takes W[n, n], for itself and then for the next step. Only the order of the sums
differs from that of several streams.
"""

from typing import Any, NamedTuple

import numpy as np

from ..kernels.jit import implements, inline
from ..kernels.maths import copy, fill
from ..kernels.simd import LANES, aligned, blocks, load_whole, store_whole
from ..kernels.tiles import ROOMY, tile
from .base import State
from .cells import CELLS
from .cells.base import step
from .compiled import forward
from .rbm_head import Hidden, add_hidden_terms

UP, DOWN, UNPREPARED = 0, 1, 2
_row = tile(1, 4, ordered=False)


class Zigzag(NamedTuple):
    """Weights for `forward`, which then takes one step. H must be a multiple of LANES."""

    net: Any  # RecurrentWeights


class ZigzagTape(NamedTuple):
    """An axis of 2 is for the steps UP and DOWN."""

    inputs: np.ndarray  # (1, 1)
    state: State  # one array, (1, L, states·H)
    ways: np.ndarray  # (L,), of each layer's next step; UNPREPARED for a state just loaded
    h: np.ndarray  # (L, 2, H), what the step reads
    memos: np.ndarray  # (L, H / LANES, 2, slots·LANES), each block's own, with its z
    scratch: np.ndarray  # for a block's u, old state and new state
    drive: np.ndarray  # (1, gates·H), u of the upper layers
    hidden: Hidden
    scores: np.ndarray  # (1, V)

    @classmethod
    def allocate(cls, cell: Any, shape: Any) -> "ZigzagTape":
        return cls(
            np.empty((1, 1), np.int32),
            (aligned((1, shape.layers, cell.states * cell.width)),),
            np.full(shape.layers, UNPREPARED),
            aligned((shape.layers, 2, cell.width)),
            aligned((shape.layers, cell.width // LANES, 2, cell.slots * LANES)),
            aligned(3 * cell.slots * LANES),
            aligned((1, cell.gates * cell.width)),
            Hidden.allocate(1, shape.rbm_width),
            aligned((1, shape.symbols)),
        )


def _sweep(cell: Any, net: Any, tape: ZigzagTape, layer: int, u: np.ndarray) -> None:
    """In kernels: take one step of a layer."""
    raise NotImplementedError


@inline
def _gather(out: np.ndarray, row: np.ndarray, j: int, width: int, parts: int) -> None:
    """Put side by side the block of units from j in each part of a row."""
    for part in range(parts):
        store_whole(out, part * LANES, load_whole(row, part * width + j))


def _implement_sweep(block: Any) -> None:
    """For the kind of this cell, which is one block wide. Its sizes become constants."""
    gates, states, size = block.gates, block.states, block.slots * LANES
    z_from, z_to = block.z_slot * LANES, (block.z_slot + gates) * LANES
    together = min(gates, 4 if ROOMY else 2)
    one_step, both_steps = (tile(rows, together, ordered=False) for rows in (1, 2))

    @inline
    def add_own(z: np.ndarray, h: np.ndarray, w: np.ndarray, way: int, j: int) -> None:
        for gate in range(0, gates, together):
            one_step(z, h, w, z, way, gate, j, j + LANES)

    @inline
    def add_others(z: np.ndarray, h: np.ndarray, w: np.ndarray, start: int, stop: int) -> None:
        for gate in range(0, gates if start < stop else 0, together):
            both_steps(z, h, w, z, 0, gate, start, stop)

    @implements(_sweep, type(block))
    def sweep(cell: Any, net: Any, tape: ZigzagTape, layer: int, u: np.ndarray) -> None:
        w, b, state = net.w.ahead[layer], net.b[layer], tape.state[0][0, layer]
        h, memos, way = tape.h[layer], tape.memos[layer], tape.ways[layer]
        width, count = cell.width, len(memos)
        if way == UNPREPARED:  # do what a step down would have done for this one
            way = UP
            copy(h[UP], state)
            for n in range(count):
                _gather(memos[n, UP][z_from:], b, n * LANES, width, gates)
                add_others(memos[n, :, z_from:z_to], h, w[n::count], (n + 1) * LANES, width)
        tape.ways[layer] = back = 1 - way
        drive, old, new = blocks(tape.scratch, 3, size)
        for passed in range(count):
            n = passed if way == UP else count - 1 - passed
            j, z, panels = n * LANES, memos[n, :, z_from:z_to], w[n::count]
            _gather(memos[n, back][z_from:], b, j, width, gates)
            if way == UP:
                add_own(z, h, panels, UP, j)
            first = 0 if way == UP else j + LANES
            add_others(z, h, panels, first, first + passed * LANES)
            _gather(drive, u, j, width, gates)
            _gather(old, state, j, width, states)
            step(block, drive, memos[n, way], old, new)
            store_whole(h[back], j, load_whole(new, 0))
            for part in range(states):
                store_whole(state, part * width + j, load_whole(new, part * LANES))
            if way == UP:
                add_own(z, h, panels, DOWN, j)


for _kind in CELLS.values():
    _implement_sweep(_kind(LANES))


@inline
def _project(out: np.ndarray, state: np.ndarray, w: np.ndarray, bias: np.ndarray) -> None:
    """out (1, M) = h·W + bias, where h leads the state's one row, and `bias` has a row or none."""
    for p in range(0, len(w), 4):
        _row(out, state, w, bias, 0, p, 0, w.shape[1])


@inline
def _add_rbm_terms(head: Any, top: np.ndarray, tape: ZigzagTape) -> None:
    if head is not None:  # decided at compile time
        w_a, b_a, tables = head
        _project(tape.hidden.a, top, w_a.ahead[0], b_a)
        add_hidden_terms(tape.scores, tape.hidden, tables)


@implements(forward, Zigzag)
def _forward(weights: Zigzag, tape: ZigzagTape) -> None:
    net, x, state = weights.net, tape.inputs[0, 0], tape.state[0]
    fresh = x == len(net.table)
    for layer in range(len(net.b)):
        if fresh:
            fill(state[0, layer], 0.0)
            tape.ways[layer] = UNPREPARED
        if layer:
            _project(tape.drive, state[:, layer - 1], net.w_in.ahead[layer - 1], net.b[:0])
        u = tape.drive[0] if layer else net.fresh if fresh else net.table[x]
        _sweep(net.cell, net, tape, layer, u)
    _project(tape.scores, state[:, -1], net.w_y.ahead[0], net.b_y)
    _add_rbm_terms(net.head, state[:, -1], tape)
