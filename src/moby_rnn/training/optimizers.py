"""Adam, Adagrad and Muon, on a network's flat vector of weights."""

import math
from typing import NamedTuple

import numpy as np

from moby_rnn.kernels.jit import kernel
from moby_rnn.kernels.simd import (
    LANES,
    accumulate,
    aligned,
    at_least,
    at_most,
    load,
    splat,
    sqrt,
    store,
    total,
)
from moby_rnn.models.network import Network
from moby_rnn.support import threads
from moby_rnn.training.newton_schulz import orthogonalise

BETA1, BETA2, MOMENTUM = 0.9, 0.99, 0.95
TABLE_BOOST = 7.0  # few characters touch a row of a table, so Adam moves it faster
_BLOCK = 1 << 17  # weights in one thread's task


class Step(NamedTuple):
    rate: float
    decay: float = 0.0  # decoupled: the weights shrink by rate · decay
    scale: float = 1.0  # on the gradient, for clipping its norm


@kernel
def adam(w: np.ndarray, g: np.ndarray, m: np.ndarray, v: np.ndarray, step: Step, n: int) -> None:
    """Update number n, counted from 1."""
    rate, shrink = step.rate / (1 - BETA1**n), 1 - step.rate * step.decay
    unbias = 1 / (1 - BETA2**n)
    for j in range(0, len(w), LANES):
        gradient = load(g, j) * step.scale
        # The tiny terms keep the moments of unused rows from decaying into slow subnormals.
        mean = BETA1 * load(m, j) + (1 - BETA1) * gradient + 1e-30
        square = BETA2 * load(v, j) + (1 - BETA2) * gradient * gradient + 1e-30
        store(m, j, mean)
        store(v, j, square)
        store(w, j, load(w, j) * shrink - rate * mean / (sqrt(square * unbias) + 1e-8))


@kernel
def adagrad(w: np.ndarray, g: np.ndarray, memory: np.ndarray, step: Step, clip: float) -> None:
    """As in min-char-rnn, where each element of the gradient is first clipped to ±clip."""
    shrink = 1 - step.rate * step.decay
    for j in range(0, len(w), LANES):
        gradient = at_most(at_least(load(g, j) * step.scale, -clip), clip)
        squares = load(memory, j) + gradient * gradient
        store(memory, j, squares)
        store(w, j, load(w, j) * shrink - step.rate * gradient / sqrt(squares + 1e-8))


@kernel
def _nesterov(g: np.ndarray, m: np.ndarray, scale: float) -> None:
    """Advance the momentum m, and replace g by the look-ahead direction."""
    for j in range(0, len(g), LANES):
        gradient = load(g, j) * scale
        momentum = MOMENTUM * load(m, j) + gradient
        store(m, j, momentum)
        store(g, j, gradient + MOMENTUM * momentum)


@kernel
def _descend(w: np.ndarray, direction: np.ndarray, step: Step) -> None:
    for j in range(0, len(w), LANES):
        shrunk = load(w, j) * (1 - step.rate * step.decay)
        store(w, j, shrunk - (step.rate * step.scale) * load(direction, j))


@kernel
def _sum_shards(shards: np.ndarray, start: int, stop: int) -> float:
    """Add the other rows to the first, in order, and return the sum's squared norm."""
    first, squares = shards[0][:stop], splat(0.0)
    for j in range(start, stop, LANES):
        gradient = load(first, j)
        for shard in range(1, len(shards)):
            gradient += load(shards[shard][:stop], j)
        store(first, j, gradient)
        squares = accumulate(squares, gradient * gradient)
    return total(squares)


def _blocks(span: slice) -> list[slice]:
    return [slice(j, min(j + _BLOCK, span.stop)) for j in range(span.start, span.stop, _BLOCK)]


def sum_shards(shards: np.ndarray) -> float:
    """Leave the sum of the shards' gradients in the first, and return its norm."""
    blocks = _blocks(slice(0, shards.shape[1]))
    return math.sqrt(
        math.fsum(threads.each(lambda b: _sum_shards(shards, b.start, b.stop), blocks))
    )


class Optimizer:
    """`muon` takes the square and wide inner matrices, and leaves the rest to Adam."""

    def __init__(
        self, network: Network, name: str, rate: float, muon_rate: float, decay: float
    ) -> None:
        self.network, self.name, self.muon_rate, self.decay = network, name, muon_rate, decay
        self.moments = aligned((2, len(network.flat)))
        self.matrices: list[tuple[slice, tuple[int, ...]]] = []
        self.tasks: list[tuple[slice, float, float]] = []
        for key, weight in network.layout(network.shape).items():
            span = network.spans[key]
            if name == "muon" and weight.role in ("recurrent", "inner"):
                size = math.prod(weight.shape[-2:])
                starts = range(span.start, span.stop, size)
                self.matrices += [(slice(j, j + size), weight.shape[-2:]) for j in starts]
            else:
                boost = TABLE_BOOST if weight.role == "table" and name != "adagrad" else 1
                shrink = 0.0 if weight.role == "bias" else decay / boost
                self.tasks += [(block, rate * boost, shrink) for block in _blocks(span)]
        self.worth_threads = sum(part.stop - part.start for part, _, _ in self.tasks) > _BLOCK

    def update(self, gradient: np.ndarray, number: int, pace: float, scale: float) -> None:
        """Apply `scale` times the gradient, which is overwritten, at `pace` times the rates."""
        w, (m, v) = self.network.flat, self.moments

        def pointwise(task: tuple[slice, float, float]) -> None:
            part, rate, decay = task
            step = Step(rate * pace, decay, scale)
            if self.name == "adagrad":
                adagrad(w[part], gradient[part], v[part], step, math.inf)
            else:
                adam(w[part], gradient[part], m[part], v[part], step, number)

        threads.each(pointwise, self.tasks, worth_it=self.worth_threads)
        for part, (rows, columns) in self.matrices:
            _nesterov(gradient[part], m[part], scale)
            direction = orthogonalise(gradient[part].reshape(rows, columns)).ravel()
            step = Step(self.muon_rate * pace, self.decay, math.sqrt(columns / rows))
            _descend(w[part], direction, step)
