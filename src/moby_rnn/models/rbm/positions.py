"""Which RBM of a stack predicts each character, and an order that brings each RBM's together.

Products are quick on many rows at once. So a tape's rows are sorted by position, then by step.
"""

from typing import NamedTuple

import numpy as np

from moby_rnn.kernels.jit import inline, routine


class Counting(NamedTuple):
    """A stream's counter grows by 1 at each step. An axis of V + 1 runs over the inputs."""

    positions: int  # P
    restarts: np.ndarray  # (V + 1,), whether an input returns the counter to 0
    wraps: bool  # the position is the counter modulo P; otherwise it stops at P − 1
    reset_every: int  # if not 0, the context is fresh at each multiple of this count


class Order(NamedTuple):
    """A step is numbered t·B + b, and a row is its place once sorted. Each array is (N,)."""

    row: np.ndarray  # of each step
    step: np.ndarray  # of each row
    position: np.ndarray  # of each row
    before: np.ndarray  # for each step, the position that predicted its input
    ends: np.ndarray  # but (P,): of each position's rows

    @classmethod
    def allocate(cls, count: int, positions: int) -> "Order":
        """As for one position, where nothing moves."""
        steps, zeros = (
            np.tile(np.arange(count, dtype=np.int32), (2, 1)),
            np.zeros((2, count), np.int32),
        )
        return cls._make([*steps, *zeros, np.full(positions, count, np.int32)])


@inline
def _position(counting: Counting, counter: int) -> int:
    if counting.wraps:
        return counter % counting.positions
    return max(0, min(counter, counting.positions - 1))


@routine
def arrange(order: Order, counting: Counting, inputs: np.ndarray, counters: np.ndarray) -> None:
    """Fill the order for inputs (T, B), and move the counters (B,) on."""
    (steps, streams), ends = inputs.shape, order.ends
    for p in range(len(ends)):
        ends[p] = 0
    for b in range(streams):
        counter, p = counters[b], _position(counting, counters[b] - 1)
        for t in range(steps):
            order.before[t * streams + b] = p
            if counting.restarts[inputs[t, b]]:
                counter = 0
            if counting.reset_every and counter % counting.reset_every == 0:
                inputs[t, b] = len(counting.restarts) - 1
            p = order.row[t * streams + b] = _position(counting, counter)
            ends[p] += 1
            counter += 1
        counters[b] = counter if counting.wraps else min(counter, counting.positions)
    first = 0
    for p in range(len(ends)):
        ends[p], first = first, first + ends[p]
    for step in range(inputs.size):
        p = order.row[step]
        order.row[step], order.step[ends[p]], order.position[ends[p]] = ends[p], step, p
        ends[p] += 1


@inline
def together(order: Order, row: int, first: int, stop: int) -> int:
    """The end of the rows of the steps `first` to `stop` at this row's position, if it leads them.

    For a row that does not, it is the row itself.
    """
    p = order.position[row]
    if row and order.position[row - 1] == p and order.step[row - 1] >= first:
        return row
    while row < order.ends[p] and order.step[row] < stop:
        row += 1
    return row
